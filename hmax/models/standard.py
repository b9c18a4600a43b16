"""Standard HMAX (Riesenhuber and Poggio 1999), whose S2 units are hard-wired."""

from itertools import product
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags

from hmax.layers.presets import Preset, get_preset
from hmax.layers.runtime import count_threads
from hmax.layers.s2 import check_fits, standard_distances, standard_maps
from hmax.models.base import Hierarchy, check_map_size
from hmax.models.images import Images, c1_batches, check_images
from hmax.models.matches import Matches, collect_matches

MAX_ORIENTATIONS = 8
_UNIT_SIZE = 3  # a unit reads the corners of a 3 x 3 square of cells


class StandardHMAX(Hierarchy):
    """C2 features of the 256 hard-wired S2 units. It needs no fitting.

    Unit ``a + 4b + 16c + 64d`` prefers orientations a, b, c and d at the top left, top right,
    bottom left and bottom right of a square of C1 cells.

    Parameters
    ----------
    preset : str or Preset
        "serre2002", "riesenhuber1999", "gabor", "serre2007", or your own.
    n_threads : int, optional
        By default, every core. Results do not depend on it.
    """

    def __init__(self, preset: str | Preset = "serre2002", n_threads: int | None = None) -> None:
        self.preset = preset
        self.n_threads = n_threads

    def fit(self, images: Images, y: Any = None) -> Self:
        """Check the parameters. There is nothing to learn."""
        self._checked_preset()
        return self

    def transform(self, images: Images) -> np.ndarray:
        """C2: an (image, unit) float32 array."""
        preset, n_threads = self._checked_preset(), count_threads(self.n_threads)
        images = check_images(images)
        features = np.empty((len(images), preset.n_orientations**4), np.float32)
        for indices, c1 in c1_batches(images, preset, n_threads, self._check_shape):
            features[indices] = np.exp(standard_distances(c1, n_threads) / -2)
        return features

    def s2(self, image: Any) -> list[np.ndarray]:
        """S2 of one image or path: a (unit, row, column) array a band."""
        count = self._checked_preset().n_orientations
        c1 = self._c1_of_one(image, self._check_shape)
        check_map_size("S2", c1.cells.size * count**3)
        return [np.exp(np.array(list(standard_maps(band[0]))) / -2) for band in c1.bands]

    def best_matches(self, image: Any) -> Matches:
        """Where on one image or path each C2 unit found its best match."""
        self._checked_preset()
        c1 = self._c1_of_one(image, self._check_shape)
        table = np.array(
            [
                [
                    (unit.min(), index, *divmod(unit.argmin(), unit.shape[1]))
                    for unit in standard_maps(band[0])
                ]
                for index, band in enumerate(c1.bands)
                if min(band.shape[2:]) >= _UNIT_SIZE
            ]
        )
        best = table[table[..., 0].argmin(axis=0), np.arange(table.shape[1])]
        return collect_matches(c1.grids, _UNIT_SIZE, *best.T)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Names such as "c2_0312": the orientations a, b, c and d."""
        units = product(map(str, range(self._checked_preset().n_orientations)), repeat=4)
        return np.array(["c2_" + "".join(reversed(unit)) for unit in units], dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags

    def _checked_preset(self) -> Preset:
        preset = get_preset(self.preset)
        if preset.n_orientations > MAX_ORIENTATIONS:
            raise ValueError(
                f"preset has {preset.n_orientations} orientations; StandardHMAX has a unit for "
                f"every four, so it takes at most {MAX_ORIENTATIONS}. Use HMAX instead"
            )
        return preset

    def _check_shape(self, shape: tuple[int, int], name: str) -> None:
        check_fits(get_preset(self.preset), _UNIT_SIZE, False, shape, name)
