"""Every layer in plain float64 NumPy: slow, short, and meant to be read beside the papers.

The tests hold the compiled back end to this one, and this one to other implementations.
"""

from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from hmax.layers._geometry import (
    Grids,
    Windows,
    by_band,
    by_group,
    merged_scales,
    overhang_cells,
    pooled_grids,
    pooling_windows,
    region_bins,
    shrinking,
    window_starts,
)
from hmax.layers._layers import (
    CONTRAST_FLOOR,
    DARK_LEVEL,
    LENGTH_FLOOR,
    ROOT_FLOOR,
    Compete,
    Corners,
    Edges,
    Filter,
    Match,
    Pool,
    RegionPool,
)
from hmax.layers._prototypes import RELATIVE_FLOOR, RELATIVE_LEVEL, Group, standardise

LUMA = np.array([0.299, 0.587, 0.114])  # ITU-R BT.601, as in Pillow and MATLAB's rgb2gray
RED_GREEN, YELLOW_BLUE = np.array([0.5, -0.5, 0]), np.array([0.25, 0.25, -0.5])

Arrays = Sequence[np.ndarray]


class Maps:
    """A layer's responses: an (image, channel, row, column) array for each of its grids.

    Given a function, it makes the arrays only when they are asked for. A later layer that can do
    without them then saves the work.
    """

    def __init__(self, grids: Grids, arrays: Arrays | Callable[[], Arrays]) -> None:
        self.grids, self._arrays = grids, arrays

    @property
    def arrays(self) -> Arrays:
        if callable(self._arrays):
            self._arrays = self._arrays()
        return self._arrays

    def in_bands(self, grids: Grids) -> list[np.ndarray]:
        """The arrays that have the same bands as the grids of another layer."""
        by_number = {own.band: array for own, array in zip(self.grids, self.arrays, strict=True)}
        return [by_number[grid.band] for grid in grids]

    def rows(self) -> np.ndarray:
        """All the responses to each image, as (image, unit)."""
        rows = [array.reshape(len(array), array[0].size) for array in self.arrays]
        return rows[0] if len(rows) == 1 else np.hstack(rows)


class Plain:
    """One method for each kind of layer. `grids` are those of the maps that it returns."""

    def opponents(self, source: Maps, grids: Grids) -> Maps:
        red_green_blue = np.moveaxis(source.arrays[0], 1, -1).astype(np.float64)
        luminance = red_green_blue @ LUMA
        middle = typical_level(luminance, axis=(1, 2))
        colours = [middle + red_green_blue @ weights for weights in (RED_GREEN, YELLOW_BLUE)]
        return Maps(grids, [np.stack([luminance, *colours], axis=1)])

    def receptors(self, source: Maps, grids: Grids) -> Maps:
        return Maps(grids, [compressed(source.arrays[0].astype(np.float64))])

    def pyramid(self, source: Maps, grids: Grids) -> Maps:
        [images] = source.arrays
        down = (_shrinking(images.shape[2], grid.down.n_units) for grid in grids)
        across = (_shrinking(images.shape[3], grid.across.n_units) for grid in grids)
        return Maps(grids, [a @ images @ b.T for a, b in zip(down, across, strict=True)])

    def filter(self, layer: Filter, source: Maps, grids: Grids) -> Maps:
        sizes = [size for band in layer.sizes for size in band]
        return Maps(grids, [simple_cells(layer, a, size) for a in source.arrays for size in sizes])

    def edges(self, layer: Edges, source: Maps, grids: Grids) -> Maps:
        return Maps(grids, [edge_cells(layer, pixels) for pixels in source.arrays])

    def pool(self, layer: Pool, source: Maps, grids: Grids) -> Maps:
        pooled = []
        for indices in by_band(source.grids):
            cells = reduce(np.maximum, (source.arrays[index] for index in indices))
            band = source.grids[indices[0]].band
            for axis in (2, 3):
                windows = pooling_windows(layer, band, cells.shape[axis])
                cells = (_window_means if layer.average else _window_maxima)(cells, axis, windows)
            pooled.append(rooted(layer, cells))
        return self.merge_scales(layer, Maps(pooled_grids(layer, source.grids), pooled), grids)

    def merge_scales(self, layer: Pool, pooled: Maps, grids: Grids) -> Maps:
        if layer.n_scales == 1:
            return pooled
        merged = []
        for finest, *coarser in merged_scales(layer, pooled.grids):
            cells, grid = pooled.arrays[finest], pooled.grids[finest]
            for index in (index for index in coarser if pooled.grids[index].n_units):
                rows = pooled.grids[index].down.nearest_to(grid.down)
                cols = pooled.grids[index].across.nearest_to(grid.across)
                cells = np.maximum(cells, pooled.arrays[index].take(rows, 2).take(cols, 3))
            merged.append(cells)
        return Maps(grids, merged)

    def match(self, layer: Match, source: Maps, grids: Grids) -> Maps:
        prototypes, maps = layer.prototypes, []
        cells = matched_cells(source, prototypes.matching).arrays
        for group, columns, indices in zip(
            prototypes.groups, prototypes.columns, by_group(grids), strict=True
        ):
            for array, grid in zip(cells, (grids[index] for index in indices), strict=True):
                squared = squared_distances(array, group, prototypes.matching, prototypes.overhang)
                squared = squared[..., :: prototypes.stride, :: prototypes.stride]
                if group.places is not None:
                    down = grid.down.centres / grid.down.extent - group.places[:, :1]
                    across = grid.across.centres / grid.across.extent - group.places[:, 1:]
                    squared += group.locality * (down[:, :, None] ** 2 + across[:, None] ** 2)
                maps.append(tuned(layer, squared, columns))
        return Maps(grids, maps)

    def compete(self, layer: Compete, source: Maps, grids: Grids) -> Maps:
        book, maps = layer.codebook, []
        for cells, grid in zip(source.in_bands(grids), grids, strict=True):
            stride, taps = layer.stride(grid.band), layer.spacing * np.arange(book.size)
            rows, cols = (stride * np.arange(count)[:, None] + taps for count in grid.shape[1:])
            windows = cells[:, :, rows[:, None, :, None], cols[:, None]].astype(np.float64)
            windows = np.moveaxis(windows, 1, 3)  # image, row, column, and the window's own axes
            windows /= np.sqrt(np.square(windows).sum((3, 4, 5), keepdims=True) + layer.floor)
            projected = np.einsum("nyxcvu,dcvu->nyxd", windows - book.mean, book.axes)
            responses = np.moveaxis(projected @ book.prototypes.T, 3, 1).clip(min=0)
            strongest = responses.max(axis=1, keepdims=True)
            maps.append((responses - layer.inhibition * strongest).clip(min=0))
        return Maps(grids, maps)

    def region_pool(self, layer: RegionPool, source: Maps, grids: Grids) -> Maps:
        maps = []
        for cells in source.arrays:
            for axis in (2, 3):
                bins = region_bins(cells.shape[axis], layer.n_regions + 1)
                members = (
                    np.flatnonzero((bins == i) | (bins == i + 1)) for i in range(layer.n_regions)
                )
                cells = np.stack(
                    [cells.take(own, axis).max(axis, initial=0) for own in members], axis
                )
            maps.append(unit_length(cells))
        return Maps(grids, maps)

    def corners(self, layer: Corners, source: Maps, grids: Grids) -> Maps:
        return Maps(grids, [np.exp(corner_distances(cells) / -2) for cells in source.arrays])

    def global_pool(self, source: Maps, grids: Grids, least: bool) -> Maps:
        best, maps = np.min if least else np.max, []
        for indices in by_group(source.grids):
            bands = (source.arrays[index] for index in indices if source.grids[index].n_units)
            maps.append(best([best(band, axis=(2, 3), keepdims=True) for band in bands], axis=0))
        return Maps(grids, maps)


def simple_cells(layer: Filter, images: np.ndarray, size: int) -> np.ndarray:
    """Each filter's rectified response, over the length of the pixels under it."""
    pixels = images.astype(np.float64)
    if width := layer.contrast_window:
        detail = pixels - _squares(pixels, width, "mirror").mean(axis=(-2, -1))
        variance = _squares(detail**2, width, "mirror").mean(axis=(-2, -1))
        least = CONTRAST_FLOOR**2 * np.mean(pixels**2, axis=(2, 3), keepdims=True)
        pixels = 2 + _divide(detail, np.sqrt(variance + least))

    squares = _squares(pixels, size, layer.border)
    responses = np.einsum("ncyxvu,ovu->ncoyx", squares, layer.filters(size))
    floor = layer.floor * typical_level(pixels, axis=(2, 3))
    lengths = np.sqrt(np.einsum("ncyxvu,ncyxvu->ncyx", squares, squares) + (size * floor) ** 2)
    rectified = abs(responses) if layer.rectification == "full" else np.maximum(responses, 0)
    cells = _divide(rectified, lengths[:, :, None]).reshape(len(images), -1, *images.shape[2:])
    if layer.border == "blank":
        h = size // 2
        cells[:, :, : h + 1] = cells[:, :, -h:] = cells[..., : h + 1] = cells[..., -h:] = 0
    return cells


def compressed(pixels: np.ndarray) -> np.ndarray:
    """What receptors make of pixels."""
    pixels = pixels.clip(min=0)
    peaks = pixels.max(axis=(1, 2, 3), keepdims=True)
    return np.sqrt(pixels / np.where(peaks > 0, peaks, 1) + DARK_LEVEL)


def edge_cells(layer: Edges, pixels: np.ndarray) -> np.ndarray:
    """The length of each 2 x 2 gradient times its cosine with each direction, to the eighth."""
    right = np.diff(pixels[:, :, 1:] + pixels[:, :, :-1], axis=3)[:, :, None]
    down = np.diff(pixels[..., 1:] + pixels[..., :-1], axis=2)[:, :, None]
    normals = layer.normals[:, :, None, None]
    across = right * normals[:, 0] + down * normals[:, 1]
    across = np.concatenate([across, -across], 2).clip(min=0) if layer.signed else abs(across)
    return (across * _divide(across, np.hypot(right, down)) ** 7).max(axis=1)


def rooted(layer: Pool, cells: np.ndarray) -> np.ndarray:
    if not layer.sqrt:
        return cells
    return np.sqrt(cells + ROOT_FLOOR) - ROOT_FLOOR**0.5 if layer.average else np.sqrt(cells)


def unit_length(cells: np.ndarray) -> np.ndarray:
    """Each (channel, row, column) map over its length."""
    return cells / np.sqrt(np.square(cells).sum(axis=(-3, -2, -1), keepdims=True) + LENGTH_FLOOR)


def typical_level(values: np.ndarray, axis: int | tuple[int, ...]) -> np.ndarray:
    """The mean of the values, each weighted by itself, so that empty areas do not count."""
    squares = np.square(values).sum(axis, keepdims=True, dtype=np.float64)
    return _divide(squares, np.abs(values).sum(axis, keepdims=True, dtype=np.float64))


def matched_cells(source: Maps, matching: str) -> Maps:
    """The cells that prototypes are matched with. "relative" divides out the image's contrast."""
    if matching != "relative":
        return source
    gains = RELATIVE_LEVEL / (typical_level(source.rows(), axis=1) + RELATIVE_FLOOR)
    return Maps(source.grids, [a * gains[..., None, None].astype(a.dtype) for a in source.arrays])


def squared_distances(cells: np.ndarray, group: Group, matching: str, overhang: bool) -> np.ndarray:
    """From every window of (image, channel, row, column) cells to every prototype."""
    sides = overhang_cells(group.size, overhang)
    rows, cols = (len(window_starts(n, group.size, overhang)) for n in cells.shape[2:])
    squared = np.empty((len(cells), len(group), rows, cols))
    if not squared.size:
        return squared
    read = cells[:, group.first_channel : group.n_channels]
    padded = np.pad(read.astype(np.float64), ((0, 0), (0, 0), sides, sides))
    windows = sliding_window_view(padded, (group.size, group.size), axis=(2, 3))
    windows = np.moveaxis(windows, 1, 3)  # image, row, column, and then the window's own axes
    if group.mask is None:
        compared = standardise(windows.reshape(len(cells) * rows * cols, -1), matching)
    for index, prototype in enumerate(standardise(group.values.astype(np.float64), matching)):
        if group.mask is not None:
            read = windows[(..., *group.mask[index].T)]
            compared = standardise(read.reshape(-1, len(prototype)), matching)
        gaps = compared - prototype.ravel()
        squared[:, index] = np.square(gaps).sum(axis=1).reshape(-1, rows, cols)
    return squared


def tuned(layer: Match, squared: np.ndarray, columns: slice) -> np.ndarray:
    """Turn (image, prototype, row, column) squared distances into the layer's output, in place."""
    if layer.output != "response":
        return squared if layer.output == "squared" else np.sqrt(squared, out=squared)
    with np.errstate(over="ignore", under="ignore"):
        squared /= -layer.prototypes.alpha[columns, None, None]
        return np.exp(squared, out=squared)


def corner_distances(cells: np.ndarray) -> np.ndarray:
    """The squared distance from 1 of each choice of channels at the corners of 3 x 3 cells.

    With four channels, unit a + 4b + 16c + 64d reads a at the top left, b at the top right, c at
    the bottom left and d at the bottom right.
    """
    costs = np.square(cells - 1)
    pairs = costs[:, None, :, :, :-2] + costs[:, :, None, :, 2:]
    pairs = pairs.reshape(len(cells), cells.shape[1] ** 2, *pairs.shape[3:])
    units = pairs[:, None, :, :-2] + pairs[:, :, None, 2:]
    return units.reshape(len(cells), cells.shape[1] ** 4, *units.shape[3:])


def _window_maxima(cells: np.ndarray, axis: int, windows: Windows) -> np.ndarray:
    cells = np.moveaxis(cells, axis, 0)
    maxima = np.zeros((windows.n_cells, *cells.shape[1:]), cells.dtype)
    for index in range(windows.n_live):
        start = windows.origin + index * windows.stride
        maxima[index] = cells[max(start, 0) : start + windows.width].max(axis=0)
    return np.moveaxis(maxima, 0, axis)


def _window_means(cells: np.ndarray, axis: int, windows: Windows) -> np.ndarray:
    """Beyond the edge of the input there are zeros."""
    starts = windows.origin + windows.stride * np.arange(windows.n_cells)
    weights = _banded(starts, windows.weights, cells.shape[axis])
    return weights @ cells if axis == 2 else cells @ weights.T


def _shrinking(length: int, count: int) -> np.ndarray:
    return _banded(*shrinking(length, count), length)


def _banded(starts: np.ndarray, weights: np.ndarray, length: int) -> np.ndarray:
    """The matrix whose row i has `weights` from column `starts[i]` on."""
    columns = starts[:, None] + np.arange(weights.shape[-1])
    matrix = np.zeros((len(starts), length + 1))  # the last column takes what falls outside
    np.put_along_axis(matrix, columns.clip(-1, length), weights, axis=1)
    return matrix[:, :-1]


def _squares(pixels: np.ndarray, size: int, border: str) -> np.ndarray:
    """The size x size square around each pixel."""
    margins = [(0, 0), (0, 0), (size // 2, size // 2), (size // 2, size // 2)]
    padded = np.pad(pixels, margins, "symmetric" if border == "mirror" else "constant")
    return sliding_window_view(padded, (size, size), axis=(2, 3))


def _divide(values: np.ndarray, by: np.ndarray) -> np.ndarray:
    return np.divide(values, by, out=np.zeros_like(values), where=by > 0)
