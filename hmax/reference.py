"""HMAX in plain float64 NumPy, without the compiled core: slow, and there to check against.

The arithmetic is in `hmax/_backends/plain.py`, and the order of the layers in `hmax.cascade`.
Arrays of cells are indexed (orientation, row, column), and there is one for each band.
"""

import dataclasses
from collections.abc import Sequence

import numpy as np

from hmax import cascade
from hmax._backends import formulas, plain
from hmax._backends.maps import Maps
from hmax.layers._geometry import Axis, Grid, window_starts
from hmax.layers._layers import Filter, Layer, Match, check_layers
from hmax.layers._presets import Preset
from hmax.layers._prototypes import Group, Prototypes

__all__ = ["c1", "responses", "s1", "squared_distances", "standard_c2"]


def responses(layers: Sequence[Layer], image: np.ndarray, name: str) -> list[np.ndarray]:
    """The (channel, row, column) maps of the layer `name`, for one grey or RGB image.

    `layers` is a list such as a model's `cascade`. The image is used as it is, unprepared.
    """
    pixels = np.moveaxis(np.atleast_3d(np.asarray(image, np.float64)), 2, 0)
    maps = cascade.run(check_layers(layers), pixels[None], [name], plain.Plain())
    return [array[0] for array in maps[name].arrays]


def s1(image: np.ndarray, size: int, preset: Preset) -> np.ndarray:
    """Simple cells of one size: each filter's response over the length of the pixels under it."""
    layers = [
        dataclasses.replace(layer, sizes=((size,),)) if isinstance(layer, Filter) else layer
        for layer in preset.layers
    ]
    return responses(layers, image, "s1")[0]


def c1(image: np.ndarray, preset: Preset) -> list[np.ndarray]:
    """Complex cells: the maximum of S1 over a band's sizes and over a square of positions."""
    return responses(preset.layers, image, "c1")


def standard_c2(bands: list[np.ndarray]) -> np.ndarray:
    """The hard-wired units: Gaussians around four cells at 1, at their best over all positions."""
    maps = (formulas.corner_distances(cells[None].astype(np.float64))[0] for cells in bands)
    return np.exp(np.min([each.min(axis=(1, 2), initial=np.inf) for each in maps], axis=0) / -2)


def squared_distances(
    cells: np.ndarray, prototypes: np.ndarray, overhang: bool = False, matching: str = "euclidean"
) -> np.ndarray:
    """Learned units on one band, as (prototype, row, column). C2 takes the least of them all."""
    layer = Match("s2", "c1", Prototypes((Group(prototypes),), 1, matching, overhang), "squared")
    counts = (len(window_starts(n, prototypes.shape[2], overhang)) for n in cells.shape[1:])
    down, across = (Axis(count, 0, 1, 1, 1) for count in counts)
    grids = (Grid(len(prototypes), down, across),)
    return plain.Plain().match(layer, Maps(grids, [cells[None]]), grids).arrays[0][0]
