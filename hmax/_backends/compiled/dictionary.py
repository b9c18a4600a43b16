"""A group of prototypes, laid out for the kernels."""

from typing import Any

import numpy as np

from hmax._backends.compiled.runtime import aligned_zeros
from hmax._backends.compiled.screen import build_screen
from hmax.layers._prototypes import MATCHING_FLOORS, Group, standardise
from hmax_core.search import MAX_SCREENED_CHANNELS
from hmax_core.sparse import BUNDLE_SIZE


def plan_for(group: Group, matching: str, stride: int = 1) -> Any:
    """The group's `Dictionary` or `Bundles`, which it keeps."""
    if (matching, stride) not in group.plans:
        plan = Dictionary(group, matching) if group.mask is None else Bundles(group, stride)
        group.plans[matching, stride] = plan
    return group.plans[matching, stride]


class Dictionary:
    """Dense prototypes. Without `prune`, the search measures every position, to the same end."""

    def __init__(self, group: Group, matching: str = "euclidean", prune: bool = True) -> None:
        self.count, self.n_orientations, self.size, _ = group.values.shape
        self.first_channel = group.first_channel or 0
        width = group.values[0].size
        centred = matching == "correlation"
        self.contrast_floor = width * MATCHING_FLOORS[matching] ** 2 if centred else 0
        self.place_scale = group.locality**0.5
        values = standardise(group.values, matching).astype(np.float32)
        places = np.empty((self.count, 0)) if group.places is None else group.places
        places = self.place_scale * places
        self.rows = aligned_zeros((self.count, width + 2))
        self.rows[:, : width + places.shape[1]] = np.c_[values.reshape(self.count, -1), places]
        prune = prune and self.n_orientations <= MAX_SCREENED_CHANNELS
        self.screen = build_screen(values.astype(float), places.astype(float), centred, prune)


class Bundles:
    """Sparse prototypes. Neighbours that have the same mask are computed together.

    With a `stride`, they read an input that `packed.split_phases` has rearranged.
    """

    def __init__(self, group: Group, stride: int) -> None:
        assert group.mask is not None
        count, n_cells = group.values.shape
        self.floor = n_cells * MATCHING_FLOORS["cosine"] ** 2
        changes = (group.mask[1:] != group.mask[:-1]).any(axis=(1, 2))
        ends = [*(1 + np.flatnonzero(changes)), count]
        runs = zip([0, *ends], ends, strict=False)
        firsts = np.concatenate([np.arange(start, end, BUNDLE_SIZE) for start, end in runs])
        self.firsts = np.append(firsts, count).astype(np.int32)
        channels, rows, cols = np.moveaxis(group.mask[firsts], 2, 0)
        phases = (channels * stride + rows % stride) * stride + cols % stride
        self.masks = np.ascontiguousarray(np.dstack([phases, rows // stride, cols // stride]))
        values = standardise(group.values, "cosine")
        self.ceilings = (4 + np.square(values).sum(axis=1)).astype(np.float32)
        members = np.minimum(firsts[:, None] + np.arange(BUNDLE_SIZE), count - 1)
        self.weights = np.ascontiguousarray(values[members].swapaxes(1, 2), np.float32)
