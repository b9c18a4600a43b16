"""Every layer on plain arrays: slow, short, and meant to be read beside the papers.

On NumPy it runs in float64. The tests hold the compiled back end to that, and that to other
implementations. On PyTorch, the package `pytorch` replaces the primitives at the end of `Plain`.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial, reduce

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from hmax._arrays import Array, inverse_root, library, like, pad, root, widened
from hmax._backends import formulas
from hmax._backends.maps import Formula, Formulas, Maps
from hmax.layers._filters import unit_filters
from hmax.layers._geometry import (
    Grid,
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
)
from hmax.layers._layers import (
    CONTRAST_FLOOR,
    Compete,
    Corners,
    Edges,
    Filter,
    Layer,
    Match,
    Pool,
    RegionPool,
)
from hmax.layers._numbers import numbers_of
from hmax.layers._prototypes import standardise

_SPARSE_AT_ONCE = 2**22  # weights, once sparse prototypes are spread over their whole window


class Plain:
    """One method for each kind of layer. `grids` are those of the maps that it returns."""

    def opponents(self, source: Maps, grids: Grids) -> Maps:
        return Maps(grids, [formulas.opponent_planes(widened(source.arrays[0]))])

    def receptors(self, source: Maps, grids: Grids) -> Maps:
        return Maps(grids, [formulas.compressed(widened(source.arrays[0]))])

    def pyramid(self, source: Maps, grids: Grids) -> Maps:
        images, scales = widened(source.arrays[0]), []
        for grid in grids[1:]:
            taps = map(shrinking, images.shape[2:], grid.shape[1:])
            scales.append(_resampled(images, *taps))
        return Maps(grids, [images, *scales])

    def filter(self, layer: Filter, source: Maps, grids: Grids) -> Maps:
        return Formulas(
            grids, lambda: (each for a in source.arrays for each in self._simple_cells(layer, a))
        )

    def edges(self, layer: Edges, source: Maps, grids: Grids) -> Maps:
        return Maps(grids, lambda: [formulas.edge_cells(layer, widened(a)) for a in source.arrays])

    def pool(self, layer: Pool, source: Maps, grids: Grids) -> Maps:
        squares = [
            [pooling_windows(layer, grid.band, length) for length in grid.shape[1:]]
            for grid in source.grids
        ]
        if layer.average:
            taps = ([(axis.starts, axis.weights) for axis in square] for square in squares)
            each = [_resampled(cells, *own) for cells, own in zip(source.arrays, taps, strict=True)]
        else:
            each = self.window_maxima(source, squares)
        bands = ([each[index] for index in indices] for indices in by_band(source.grids))
        pooled = [formulas.rooted(layer, reduce(library(a[0]).maximum, a)) for a in bands]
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
                cells = library(cells).maximum(cells, pooled.arrays[index][:, :, rows][..., cols])
            merged.append(cells)
        return Maps(grids, merged)

    def match(self, layer: Match, source: Maps, grids: Grids) -> Maps:
        def each_map() -> Iterator[Formula]:
            cells = formulas.matched_cells(source, layer.prototypes.matching).arrays
            for number, indices in enumerate(by_group(grids)):
                for array, index in zip(cells, indices, strict=True):
                    yield self._matches(layer, number, widened(array), grids[index])

        return Formulas(grids, each_map)

    def compete(self, layer: Compete, source: Maps, grids: Grids) -> Maps:
        maps = []
        for cells, grid in zip(map(widened, source.in_bands(grids)), grids, strict=True):
            book = {name: like(values, cells) for name, values in self.numbers(layer).items()}
            xp, steps = library(cells), (layer.stride(grid.band), layer.spacing)
            energies = self._slide(cells**2, xp.ones_like(book["mean"][None]), grid, *steps)
            projected = self._slide(cells, book["axes"], grid, *steps) / root(
                energies + layer.floor
            )
            projected = projected - (book["axes"] * book["mean"]).sum((1, 2, 3))[:, None, None]
            responses = xp.einsum("ndyx,kd->nkyx", projected, book["prototypes"]).clip(min=0)
            strongest = xp.amax(responses, axis=1, keepdims=True)
            maps.append((responses - layer.inhibition * strongest).clip(min=0))
        return Maps(grids, maps)

    def corners(self, layer: Corners, source: Maps, grids: Grids) -> Maps:
        def responses(cells: Array) -> Array:
            return library(cells).exp(formulas.corner_distances(cells) / -2)

        return Maps(grids, lambda: list(map(responses, source.arrays)))

    def region_pool(self, layer: RegionPool, source: Maps, grids: Grids) -> Maps:
        maps = []
        for cells in source.arrays:
            cells = _region_maxima(cells, layer.n_regions).swapaxes(2, 3)
            cells = _region_maxima(cells, layer.n_regions).swapaxes(2, 3)
            maps.append(formulas.unit_length(cells))
        return Maps(grids, maps)

    def global_pool(self, source: Maps, grids: Grids, least: bool) -> Maps:
        xp, maps = library(source.arrays[0]), []
        best = xp.amin if least else xp.amax
        for indices in by_group(source.grids):
            bands = (source.arrays[index] for index in indices if source.grids[index].n_units)
            peaks = [best(band, axis=(2, 3), keepdims=True) for band in bands]
            maps.append(best(xp.stack(peaks), axis=0))
        return Maps(grids, maps)

    def _simple_cells(self, layer: Filter, images: Array) -> Iterator[Formula]:
        """For each size, the filters' rectified responses over the length of the pixels."""
        for filters, pixels, least_energy, is_live in self._filter_inputs(layer, images):
            responses = self.correlate(pixels.reshape(-1, 1, *pixels.shape[2:]), filters[:, None])
            responses = responses.reshape(*pixels.shape[:2], *responses.shape[1:])
            energies = _box_sums(pixels**2, filters.shape[1])[:, :, None] + least_energy
            parts = responses, energies, is_live[None, None, None]
            yield Formula(partial(formulas.simple_cells, layer), parts)

    def _filter_inputs(self, layer: Filter, images: Array) -> Iterator[tuple[Array, ...]]:
        """For each size: filters, padded pixels, the floor's energy, and where S1 is not blank."""
        pixels = widened(images)
        if width := layer.contrast_window:
            detail = pixels - _local_mean(pixels, width)
            least = CONTRAST_FLOOR**2 * (pixels**2).mean(axis=(2, 3), keepdims=True)
            pixels = 2 + detail * inverse_root(_local_mean(detail**2, width) + least)
        floor = layer.floor * formulas.typical_level(pixels, axis=(2, 3))[:, :, None]
        banks = self.numbers(layer)
        for size in (size for band in layer.sizes for size in band):
            h, live = size // 2, np.ones(pixels.shape[2:], np.float32)
            if layer.border == "blank":
                live[: h + 1] = live[-h:] = live[:, : h + 1] = live[:, -h:] = 0
            filters = unit_filters(like(banks[f"size_{size}"], pixels))
            padded = pad(pixels, h, h, mirror=layer.border == "mirror")
            yield filters, padded, (size * floor) ** 2, like(live, pixels)

    def _matches(self, layer: Match, number: int, cells: Array, grid: Grid) -> Formula:
        """One group of prototypes on one band, from the sums that a squared distance expands to."""
        prototypes, numbers, xp = layer.prototypes, self.numbers(layer), library(cells)
        group, columns = prototypes.groups[number], prototypes.columns[number]
        values = standardise(like(numbers[f"prototypes_{number}"], cells), prototypes.matching)
        cells = cells[:, group.first_channel : group.n_channels]
        cells = pad(cells, *overhang_cells(group.size, prototypes.overhang))
        slide = partial(self._slide, grid=grid, stride=prototypes.stride)
        if group.mask is None:
            if prototypes.matching == "correlation" and grid.n_units:
                # It ignores an offset, and smaller numbers lose less when the sums cancel.
                cells = cells - cells.mean(axis=(1, 2, 3), keepdims=True)
            ones = xp.ones_like(values[:1])
            dots, energies, sums = slide(cells, values), slide(cells**2, ones), slide(cells, ones)
        else:
            window, mask = (group.n_channels, group.size, group.size), numbers[f"mask_{number}"]
            step = max(1, _SPARSE_AT_ONCE // int(np.prod(window)))
            batches = [slice(start, start + step) for start in range(0, len(group), step)]
            dots, energies = (
                xp.hstack([slide(of, self.spread(by[i], mask[i], window)) for i in batches])
                for of, by in ((cells, values), (cells**2, xp.ones_like(values)))
            )
            sums = energies
        rows, cols = (like(a.centres / a.extent, cells) for a in (grid.down, grid.across))
        places = numbers.get(f"places_{number}")
        away = formulas.from_places(group.locality, places, rows[None, :, None], cols[None, None])
        function = partial(formulas.matches, layer, values, like(numbers["alpha"][columns], cells))
        return Formula(function, [part[:, None] for part in (dots, energies, sums, away[None])])

    def _slide(
        self, cells: Array, weights: Array, grid: Grid, stride: int, spacing: int = 1
    ) -> Array:
        if not grid.n_units:
            return like(np.zeros((len(cells), len(weights), *grid.shape[1:])), cells)
        return self.correlate(cells, weights, stride, spacing)

    # The primitives.

    def numbers(self, layer: Layer) -> Mapping[str, Array]:
        """The filters or prototypes of a layer, by name."""
        return numbers_of(layer)

    def correlate(self, cells: Array, weights: Array, stride: int = 1, spacing: int = 1) -> Array:
        """The dot product of (unit, channel, p, p) weights with each whole window of the cells."""
        width = (weights.shape[2] - 1) * spacing + 1
        windows = sliding_window_view(cells, (width, width), axis=(2, 3))
        windows = windows[:, :, ::stride, ::stride, ::spacing, ::spacing]
        rows = zip(np.moveaxis(windows, 4, 0), np.moveaxis(weights, 2, 0), strict=True)
        by_row = (np.tensordot(a, b, ((1, 4), (1, 2))) for a, b in rows)
        return np.moveaxis(reduce(np.add, by_row), 3, 1)

    def spread(self, values: Array, mask: Array, window: tuple[int, int, int]) -> Array:
        """Sparse (unit, cell) values as (unit, channel, row, column) weights."""
        weights = np.zeros((len(values), *window))
        np.add.at(weights, (np.arange(len(values))[:, None], *np.moveaxis(mask, 2, 0)), values)
        return weights

    def window_maxima(self, source: Maps, squares: Sequence[Sequence[Windows]]) -> list[Array]:
        """For each map, the maximum in its windows down and across."""
        return [
            _window_maxima(_window_maxima(cells, 2, down), 3, across)
            for cells, (down, across) in zip(source.arrays, squares, strict=True)
        ]


def _window_maxima(cells: np.ndarray, axis: int, windows: Windows) -> np.ndarray:
    cells = np.moveaxis(cells, axis, 0)
    maxima = np.zeros((windows.n_cells, *cells.shape[1:]), cells.dtype)
    for index, start in enumerate(windows.starts[: windows.n_live].tolist()):
        maxima[index] = cells[max(start, 0) : start + windows.width].max(axis=0)
    return np.moveaxis(maxima, 0, axis)


def _region_maxima(cells: Array, n_regions: int) -> Array:
    """Down the rows. Each region is two neighbouring bins."""
    xp, nothing = library(cells), 0 * cells.sum(axis=2)
    bounds = np.searchsorted(region_bins(cells.shape[2], n_regions + 1), range(n_regions + 2))
    regions = (cells[:, :, start:stop] for start, stop in zip(bounds, bounds[2:], strict=False))
    return xp.stack([xp.amax(each, axis=2) if each.shape[2] else nothing for each in regions], 2)


def _local_mean(pixels: Array, width: int) -> Array:
    return _box_sums(pad(pixels, width // 2, width // 2, mirror=True), width) / width**2


def _box_sums(values: Array, size: int) -> Array:
    """The sum over each whole square. It only adds, so black regions give exactly zero."""
    return _run_sums(_run_sums(values, size).swapaxes(2, 3), size).swapaxes(2, 3)


def _run_sums(values: Array, size: int) -> Array:
    """The sum of each `size` rows, from runs of 1, 2, 4 and so on."""
    count, terms, done, width = values.shape[2] - size + 1, [], 0, 1
    while True:
        if size & width:
            terms.append(values[:, :, done : done + count])
            done += width
        if done == size:
            return sum(terms[1:], terms[0])
        values, width = values[:, :, width:] + values[:, :, :-width], 2 * width


def _resampled(cells: Array, *taps: tuple[np.ndarray, np.ndarray]) -> Array:
    """Along each axis, output i weighs the inputs from its start on, and zeros beyond them."""
    matrices = []
    for (starts, weights), length in zip(taps, cells.shape[2:], strict=True):
        columns = starts[:, None] + np.arange(weights.shape[-1])
        matrix = np.zeros((len(starts), length + 1))  # the last column takes what falls outside
        np.put_along_axis(matrix, columns.clip(-1, length), weights, axis=1)
        matrices.append(like(matrix[:, :-1], cells))
    return matrices[0] @ cells @ matrices[1].T
