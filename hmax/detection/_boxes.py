"""From many overlapping windows to one box an object."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

LOWEST_SCORE = -3.0  # the last stage's floor; background above it counts as hard

_WITNESSES = 12
_SAME_OBJECT = 0.5  # the share of the smaller box that another must cover
_SAME_PLACE = 0.5  # the intersection over union of boxes that are averaged


class Detection(NamedTuple):
    """An object that was found.

    Attributes
    ----------
    box : (int, int, int, int)
        x0, y0, x1, y1 in pixels, within the image: the object is ``image[y0:y1, x0:x1]``.
    score : float
        Higher is surer.
    """

    box: tuple[int, int, int, int]
    score: float


def areas(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., 2:] - boxes[..., :2]).clip(0).prod(axis=-1)


def intersections(box: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    return areas(np.hstack([np.maximum(box[:2], boxes[:, :2]), np.minimum(box[2:], boxes[:, 2:])]))


def suppress(
    boxes: np.ndarray, scores: np.ndarray, threshold: float
) -> list[tuple[np.ndarray, float]]:
    """Non-maximum suppression, best first. Each winner is averaged with the boxes that agree.

    An object excites many windows round it, and a chance likeness few. So a winner's score is the
    mean of the best `_WITNESSES`, with any that are missing at the lowest score.
    """
    found = []
    sizes, index, left = areas(boxes), _Index(boxes), np.ones(len(boxes), bool)
    for winner in np.argsort(-scores, kind="stable")[: np.count_nonzero(scores >= threshold)]:
        if not left[winner]:
            continue
        near = index.near(winner)
        near = near[left[near]]
        shared = intersections(boxes[winner], boxes[near])
        left[near[shared > _SAME_OBJECT * np.minimum(sizes[winner], sizes[near])]] = False
        agree = near[shared > _SAME_PLACE * (sizes[winner] + sizes[near] - shared)]
        votes = np.exp(0.5 * (scores[agree] - scores[winner]))
        best = np.sort(scores[agree])[-_WITNESSES:]
        score = LOWEST_SCORE + float((best - LOWEST_SCORE).sum()) / _WITNESSES
        if score >= threshold:
            found.append((votes @ boxes[agree] / votes.sum(), score))
    return sorted(found, key=lambda detection: -detection[1])


class _Index:
    """Finds the boxes that may cover half of a box, or half of which it may cover.

    One of such a pair holds the other's centre. A tree for each octave of size keeps a crowd of
    small faces from costing the square of their number.
    """

    def __init__(self, boxes: np.ndarray) -> None:
        self._centres = (boxes[:, :2] + boxes[:, 2:]) / 2
        self._radii = (boxes[:, 2:] - self._centres).max(axis=1)
        bounds = 2 ** np.ceil(np.log2(self._radii))
        groups = {bound: np.flatnonzero(bounds == bound) for bound in np.unique(bounds)}
        self._trees = [(bound, own, KDTree(self._centres[own])) for bound, own in groups.items()]

    def near(self, box: int) -> np.ndarray:
        centre, radius = self._centres[box], self._radii[box]
        return np.concatenate([
            own[tree.query_ball_point(centre, max(bound, radius), p=np.inf)]
            for bound, own, tree in self._trees
        ])  # fmt: skip
