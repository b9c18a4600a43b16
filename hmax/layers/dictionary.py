"""Prototypes of one size, laid out for the kernels."""

import numpy as np

from hmax.layers.runtime import aligned_zeros
from hmax.layers.screen import build_screen

# Under correlation matching, variation among a window's cells below this is not amplified.
CORRELATION_FLOOR = 0.01


class Dictionary:
    """`prototypes` is (n, orientation, p, p); `places` is (n, 2), as shares of height and width.

    Without `prune`, the search computes every position: the same answers, more slowly.
    """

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
        values = (standardise(prototypes) if centred else prototypes).astype(np.float32)
        spots = np.zeros((self.count, 2), np.float32)
        if places is not None:
            spots[:] = self.place_scale * places
        self.rows = aligned_zeros((self.count, width + 2))
        self.rows[:] = np.c_[values.reshape(self.count, -1), spots]
        counted = spots[:, : 2 * (locality > 0)]
        self.screen = build_screen(values.astype(float), counted.astype(float), centred, prune)


def standardise(patches: np.ndarray) -> np.ndarray:
    """(n, ...) patches as correlation matching sees them: centred, and of nearly unit length."""
    rows = patches.reshape(len(patches), -1)
    rows = rows - rows.mean(axis=1, keepdims=True, dtype=np.float64)
    lengths = np.sqrt(np.square(rows).sum(axis=1) + rows.shape[1] * CORRELATION_FLOOR**2)
    return (rows / lengths[:, None]).reshape(patches.shape)
