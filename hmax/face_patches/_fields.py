"""Receptive fields: horizontal strips of an input map, which may slide a little."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from hmax.face_patches._arrays import normalise
from hmax.layers._presets import get_preset

_MAX_POSITIONS = 7  # Along each axis.
_N_BANDS = 3  # Coarser bands have too few cells to place a face by.
_GABOR = get_preset("gabor")
C1_LAYERS = _GABOR.replace(bands=_GABOR.bands[:_N_BANDS]).layers


@dataclass(frozen=True)
class Field:
    """A window on one band's (image, channel, row, column) maps, and how far it slides."""

    band: int
    top: int
    height: int
    width: int
    slack: int

    def view(self, bands: list[np.ndarray], down: int = 0, right: int = 0) -> np.ndarray:
        """The window's contents, moved by some cells, as one normalised row for each image."""
        top, left = self.top + down, self.slack + right
        return normalise(bands[self.band][..., top : top + self.height, left : left + self.width])

    def dot_products(self, bands: list[np.ndarray], weights: np.ndarray) -> Iterator[np.ndarray]:
        """(image, unit) responses at each position. Positions are symmetric about the middle."""
        steps = np.unique(np.linspace(-self.slack, self.slack, _MAX_POSITIONS).round().astype(int))
        for down, right in product(steps, steps):
            yield self.view(bands, down, right) @ weights.reshape(len(weights), -1).T


def lay_out(shapes: list[tuple[int, ...]], n_strips: int, max_shift: float) -> list[Field]:
    """Strips that overlap by half, in each band.

    They run the whole width because a turn of the head moves its features sideways, never up or
    down, and because reflection then maps each strip onto itself.
    """
    fields = []
    for band, (*_, rows, columns) in enumerate(shapes):
        slack = min(int(max_shift * min(rows, columns) + 0.5), (min(rows, columns) - 1) // 2)
        height = max(1, round(2 * (rows - 2 * slack) / (n_strips + 1)))
        tops = np.linspace(slack, rows - slack - height, n_strips).round().astype(int)
        fields += [Field(band, top, height, columns - 2 * slack, slack) for top in tops.tolist()]
    return fields
