"""Prototypes of one size, laid out for the kernels."""

import numpy as np

from hmax.layers.runtime import aligned_zeros
from hmax.layers.screen import build_screen, pack_groups
from hmax_core.dispatch import GROUP_SIZE

# Under correlation matching, variation among a window's cells below this is not amplified.
CORRELATION_FLOOR = 0.01


class Dictionary:
    """`prototypes` is (n, orientation, p, p); `places` is (n, 2), as shares of height and width.

    Without `prune`, the search computes every position: the same answers, more slowly.
    """

    # Bounds are lowered by this share of |x|^2 + |u|^2, which exceeds their rounding error.
    slack = 2.0**-14

    def __init__(
        self,
        prototypes: np.ndarray,
        matching: str = "euclidean",
        places: np.ndarray | None = None,
        locality: float = 0.0,
        prune: bool = True,
    ) -> None:
        self.count, self.n_orientations, self.size, _ = prototypes.shape
        width = prototypes[0].size
        centred = matching == "correlation"
        self.contrast_floor = width * CORRELATION_FLOOR**2 * centred
        self.place_scale = locality**0.5
        values = (standardise(prototypes) if centred else prototypes).astype(np.float64)
        spots = np.zeros((self.count, 2)) if places is None else self.place_scale * places

        # Projecting the windows pays only if several groups share it.
        max_width = max(8, width // 2) if prune and self.count > 2 * GROUP_SIZE and width > 8 else 0
        self.screen, order = build_screen(values, spots, centred, max_width)
        self.lane_of = np.unique(order, return_index=True)[1]
        rows = values[order].transpose(0, 2, 3, 1).reshape(len(order), self.size, -1)
        spots = spots[order]
        self.squared_norms = np.square(rows).sum(axis=(1, 2)) + np.square(spots).sum(axis=1)
        self.norms = ((1 - self.slack) * self.squared_norms).astype(np.float32)
        self.places = spots.astype(np.float32)
        self.prototypes = aligned_zeros((len(order), width))
        self.prototypes[:] = rows.reshape(len(order), -1)
        quads = np.pad(rows, ((0, 0), (0, 0), (0, -rows.shape[2] % 4))).reshape(len(order), -1)
        self.weights = pack_groups(np.c_[-2 * quads, np.ones(len(order)), -2 * spots])


def standardise(patches: np.ndarray) -> np.ndarray:
    """(n, ...) patches as correlation matching sees them: centred, and of nearly unit length."""
    rows = patches.reshape(len(patches), -1)
    rows = rows - rows.mean(axis=1, keepdims=True, dtype=np.float64)
    lengths = np.sqrt(np.square(rows).sum(axis=1) + rows.shape[1] * CORRELATION_FLOOR**2)
    return (rows / lengths[:, None]).reshape(patches.shape)
