"""HMAX in plain float64 NumPy: slow, short, and meant to be read beside the papers.

The tests hold every compiled kernel to these functions, and these to other implementations.
Arrays of cells are indexed (orientation, row, column), and there is one for each band.
"""

import math
from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from hmax.layers.c1 import CONTRAST_FLOOR
from hmax.layers.dictionary import CORRELATION_FLOOR
from hmax.layers.presets import Band, Preset

__all__ = ["c1", "s1", "squared_distances", "standard_c2"]


def s1(image: np.ndarray, size: int, preset: Preset) -> np.ndarray:
    """Simple cells: each filter's response over the length of the pixels under it."""
    pixels = np.asarray(image, np.float64)
    if width := preset.contrast_window:
        detail = pixels - _squares(pixels, width, "mirror").mean(axis=(2, 3))
        variance = _squares(detail**2, width, "mirror").mean(axis=(2, 3))
        pixels = 2 + _divide(detail, np.sqrt(variance + CONTRAST_FLOOR**2 * np.mean(pixels**2)))

    squares = _squares(pixels, size, preset.border)
    responses = np.einsum("yxvu,ovu->oyx", squares, preset.filters(size))
    lengths = np.sqrt(np.einsum("yxvu,yxvu->yx", squares, squares))
    rectified = abs(responses) if preset.rectification == "full" else np.maximum(responses, 0)
    cells = _divide(rectified, lengths)
    if preset.border == "blank":
        h = size // 2
        cells[:, : h + 1] = cells[:, -h:] = cells[:, :, : h + 1] = cells[:, :, -h:] = 0
    return cells


def c1(image: np.ndarray, preset: Preset) -> list[np.ndarray]:
    """Complex cells: the maximum of S1 over a band's sizes and over a square of positions."""
    bands = []
    for band in preset.bands:
        cells = np.max([s1(image, size, preset) for size in band.sizes], axis=0)
        for axis in (1, 2):
            windows = _pooling_windows(cells.shape[axis], band, preset.grid)
            pooled = [
                cells.take(np.arange(cells.shape[axis])[max(start, 0) : stop], axis).max(
                    axis, initial=0
                )
                for start, stop in windows
            ]
            cells = np.stack(pooled, axis)
        bands.append(np.sqrt(cells) if preset.sqrt else cells)
    return bands


def standard_c2(bands: list[np.ndarray]) -> np.ndarray:
    """The hard-wired units: Gaussians around four cells at 1, at their best over all positions."""
    units = []
    for d, c, b, a in product(range(len(bands[0])), repeat=4):
        best = 0.0
        for cells in bands:
            corners = cells[a, :-2, :-2], cells[b, :-2, 2:], cells[c, 2:, :-2], cells[d, 2:, 2:]
            best = np.exp(-np.square(np.array(corners) - 1).sum(axis=0) / 2).max(initial=best)
        units.append(best)
    return np.array(units)


def squared_distances(
    cells: np.ndarray, prototypes: np.ndarray, overhang: bool = False, matching: str = "euclidean"
) -> np.ndarray:
    """Learned units on one band, as (prototype, row, column). C2 takes the least of them all."""
    size = prototypes.shape[-1]
    if overhang:
        sides = (max(size // 2 - 1, 0), size // 2)
        cells = np.pad(cells, ((0, 0), sides, sides))
    rows, cols = (max(0, length - size + 1) for length in cells.shape[1:])
    if rows == 0 or cols == 0:
        return np.empty((len(prototypes), rows, cols))
    windows = sliding_window_view(cells.astype(np.float64), prototypes.shape[1:])
    windows = windows.reshape(rows, cols, -1)
    patches = prototypes.astype(np.float64).reshape(len(prototypes), -1)
    if matching == "correlation":
        windows, patches = _standardise(windows), _standardise(patches)
    return np.array([np.square(windows - patch).sum(axis=-1) for patch in patches])


def _squares(pixels: np.ndarray, size: int, border: str) -> np.ndarray:
    """The size x size square around each pixel."""
    padded = np.pad(pixels, size // 2, "symmetric" if border == "mirror" else "constant")
    return sliding_window_view(padded, (size, size))


def _pooling_windows(length: int, band: Band, grid: str) -> list[tuple[int, int]]:
    starts = range(0, length, band.stride)
    if grid == "closed":
        return [(x, x + band.pooling) for x in starts[: length // band.stride]] + [(0, 0)]
    shift = (starts[-1] + band.pooling - length) / 2 if grid == "centred" else 0
    return [(math.floor(x - shift), math.ceil(x - shift + band.pooling)) for x in starts]


def _standardise(rows: np.ndarray) -> np.ndarray:
    centred = rows - rows.mean(axis=-1, keepdims=True)
    return centred / np.sqrt((centred**2 + CORRELATION_FLOOR**2).sum(axis=-1, keepdims=True))


def _divide(values: np.ndarray, by: np.ndarray) -> np.ndarray:
    return np.divide(values, by, out=np.zeros_like(values), where=by > 0)
