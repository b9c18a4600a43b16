"""What StandardHMAX and HMAX share: S1, C1, and their standing in scikit-learn."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags

from hmax.layers.c1 import C1Stack, compute_c1, compute_s1
from hmax.layers.presets import Preset, get_preset
from hmax.layers.runtime import count_threads
from hmax.models.images import ShapeCheck, check_image

MAX_MAP_BYTES = 2**32


class ImageEstimator(BaseEstimator):
    """An estimator whose samples are images."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        if tags.transformer_tags:
            tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


class Hierarchy(TransformerMixin, ImageEstimator):
    preset: str | Preset
    n_threads: int | None

    def s1(self, image: Any) -> list[np.ndarray]:
        """S1 of one image or path: a (filter size, orientation, row, column) array a band."""
        preset, pixels = get_preset(self.preset), check_image(image)
        n_filters = preset.n_orientations * sum(len(band.sizes) for band in preset.bands)
        check_map_size("S1", n_filters * pixels.size)
        return compute_s1(preset, pixels, count_threads(self.n_threads))

    def c1(self, image: Any) -> list[np.ndarray]:
        """C1 of one image or path: an (orientation, row, column) array a band."""
        return [band[0] for band in self._c1_of_one(image).bands]

    def _c1_of_one(self, image: Any, check_shape: ShapeCheck | None = None) -> C1Stack:
        pixels = check_image(image)
        if check_shape:
            check_shape((pixels.shape[0], pixels.shape[1]), "image")
        return compute_c1(get_preset(self.preset), pixels[None], count_threads(self.n_threads))


def check_map_size(layer: str, n_values: int) -> None:
    if 4 * n_values > MAX_MAP_BYTES:
        raise ValueError(
            f"the {layer} maps of this image would take {n_values / 2**28:,.0f} GiB, above the "
            f"limit of {MAX_MAP_BYTES >> 30} GiB; crop or resize it. `transform` needs no such maps"
        )


def check_labels(y: Any, n_images: int) -> np.ndarray:
    labels = np.asarray(y)
    if labels.shape != (n_images,):
        raise ValueError(
            f"y has shape {labels.shape}; give one label for each of {n_images} images"
        )
    return labels
