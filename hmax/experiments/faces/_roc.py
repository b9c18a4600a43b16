"""ROC areas, with bootstrap intervals that are paired between systems."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sklearn.metrics import roc_curve

from hmax._roc import roc_area

_RESAMPLES = 1000


@dataclass(frozen=True)
class Roc:
    """The scores that one system gave to one set of faces, and to the non-faces."""

    faces: np.ndarray
    nonfaces: np.ndarray

    @property
    def area(self) -> float:
        return float(roc_area(self.faces, self.nonfaces))

    @property
    def curve(self) -> tuple[np.ndarray, np.ndarray]:
        """False-alarm rates and hit rates."""
        scores = np.r_[self.faces, self.nonfaces]
        false_alarms, hits, _ = roc_curve(np.arange(len(scores)) < len(self.faces), scores)
        return false_alarms, hits

    @cached_property
    def resampled_areas(self) -> np.ndarray:
        """The seed is fixed, so every system meets the same resamples of the images."""
        rng = np.random.default_rng(0)
        sizes = len(self.faces), len(self.nonfaces)
        draws = [
            [np.bincount(rng.integers(n, size=n), minlength=n) for n in sizes]
            for _ in range(_RESAMPLES)
        ]
        faces, nonfaces = map(np.array, zip(*draws, strict=True))
        return roc_area(self.faces, self.nonfaces, (faces, nonfaces))
