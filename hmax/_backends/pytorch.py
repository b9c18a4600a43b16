"""The plain back end on PyTorch tensors.

A maximum passes its gradient to its winner alone. So pools find their winners without gradients,
and then compute only those again. That saves most of the time and memory of a backward pass.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hmax._arrays import like, pad
from hmax._backends import formulas
from hmax._backends.compiled import Compiled
from hmax._backends.compiled.runtime import current_variant, run
from hmax._backends.compiled.winners import find_winners
from hmax._backends.maps import Formula, Formulas, Maps
from hmax._backends.plain import Plain
from hmax.layers._geometry import CORNERS_SIZE, Grids, Windows, by_band, by_group, overhang_cells
from hmax.layers._layers import Corners, Filter, Layer, Match
from hmax.layers._prototypes import standardise
from hmax_core.slopes import SlopeTask

# Pooled values below this are rounding error, as in the compiled kernels. So flat regions give 0.
NOISE_FLOOR = 2e-6


class Searched(Maps):
    """The maps of an S layer, and what a search for their winners needs."""

    def __init__(self, layer: Any, source: Maps, whole: Maps) -> None:
        super().__init__(whole.grids, lambda: whole.arrays)
        self.layer, self.source, self.whole = layer, source, whole

    def for_the_core(self) -> Maps | None:
        """Its input as NumPy arrays, if the compiled core can find the winners."""
        arrays = self.source.arrays
        if not arrays[0].is_cpu or arrays[0].dtype != torch.float32:
            return None
        return Maps(self.source.grids, [array.detach().numpy() for array in arrays])


class PyTorch(Plain):
    """`tensors` gives a layer's numbers, and `frozen` the layer with those numbers in it."""

    def __init__(
        self,
        tensors: Callable[[Layer], Mapping[str, Tensor]],
        frozen: Callable[[Layer], Any],
    ) -> None:
        self.tensors, self.frozen = tensors, frozen

    def filter(self, layer: Filter, source: Maps, grids: Grids) -> Maps:
        return Searched(layer, source, super().filter(layer, source, grids))

    def match(self, layer: Match, source: Maps, grids: Grids) -> Maps:
        return Searched(layer, source, super().match(layer, source, grids))

    def corners(self, layer: Corners, source: Maps, grids: Grids) -> Maps:
        return Searched(layer, source, super().corners(layer, source, grids))

    def global_pool(self, source: Maps, grids: Grids, least: bool) -> Maps:
        if not isinstance(source, Searched) or isinstance(source.layer, Filter):
            return super().global_pool(source, grids, least)
        layer, winners = source.layer, self._winners(source)
        if isinstance(layer, Corners):
            return Maps(grids, [_best_corners(source.source, winners[0])])
        cells = formulas.matched_cells(source.source, layer.prototypes.matching)
        return Maps(
            grids,
            [
                self._best_matches(layer, number, cells, source.grids[indices[0] :], places)
                for number, (indices, places) in enumerate(
                    zip(by_group(source.grids), winners, strict=True)
                )
            ],
        )

    @torch.no_grad()
    def _winners(self, source: Searched) -> list[Tensor]:
        """For each group, the band, row and column of each unit's best match: (3, image, unit)."""
        layer, cells = source.layer, source.source
        if isinstance(layer, Match) and (arrays := source.for_the_core()):
            found = find_winners(self.frozen(layer), arrays, source.grids, torch.get_num_threads())
            return [torch.from_numpy(np.array(places, np.int64)) for _, *places in found]
        if isinstance(layer, Corners):
            maps: Iterable[Tensor] = map(formulas.corner_distances, cells.arrays)
        else:
            squared = Match(layer.name, layer.input, layer.prototypes, "squared")
            each = Plain.match(self, squared, cells, source.grids)
            assert isinstance(each, Formulas)
            maps = (formula.evaluate() for formula in each)
        remaining = iter(maps)
        return [_least([next(remaining) for _ in group]) for group in by_group(source.grids)]

    def _best_matches(
        self, layer: Match, number: int, cells: Maps, grids: Grids, winners: Tensor
    ) -> Tensor:
        """Term by term, since the expanded square is least exact at the best match."""
        prototypes, numbers, sample = layer.prototypes, self.numbers(layer), cells.arrays[0]
        group, columns = prototypes.groups[number], prototypes.columns[number]
        values = like(numbers[f"prototypes_{number}"], sample)
        if group.mask is None:
            mask = np.indices(group.values.shape[1:]).reshape(3, -1).T
            mask = torch.tensor(
                mask + np.array([group.first_channel or 0, 0, 0]), device=sample.device
            )
        else:
            mask = numbers[f"mask_{number}"]
        margins = overhang_cells(group.size, prototypes.overhang)
        windows = _read(cells, winners, mask, prototypes.stride, margins)
        windows = standardise(windows.flatten(0, 1), prototypes.matching).view(windows.shape)
        gaps = windows - standardise(values, prototypes.matching).flatten(1)
        fractions = []
        for at, axis in zip(winners[1:], ("down", "across"), strict=True):
            axes = [getattr(grid, axis) for grid in grids[: len(cells.grids)]]
            table = np.array([(a.start + a.span / 2, a.stride) for a in axes]) / axes[0].extent
            first, step = like(table, sample)[winners[0]].unbind(-1)
            fractions.append((first + step * at)[..., None, None])
        away = formulas.from_places(group.locality, numbers.get(f"places_{number}"), *fractions)
        squared = gaps.square().sum(-1)[..., None, None] + away
        return formulas.tuned(layer, squared, like(numbers["alpha"][columns], sample))

    def numbers(self, layer: Layer) -> Mapping[str, Tensor]:
        return self.tensors(layer)

    def correlate(
        self, cells: Tensor, weights: Tensor, stride: int = 1, spacing: int = 1
    ) -> Tensor:
        cudnn = torch.backends.cudnn
        # By default, a GPU would round the factors to 10 bits.
        with cudnn.flags(cudnn.enabled, cudnn.benchmark, None, cudnn.deterministic, False):
            return functional.conv2d(cells, weights, stride=stride, dilation=spacing)

    def spread(self, values: Tensor, mask: Tensor, window: tuple[int, int, int]) -> Tensor:
        weights = values.new_zeros(len(values), int(np.prod(window)))
        return weights.scatter_add(1, _flat(mask, *window[1:]), values).view(-1, *window)

    def window_maxima(self, source: Maps, squares: Sequence[Sequence[Windows]]) -> list[Tensor]:
        if isinstance(source, Searched):
            if isinstance(source.layer, Filter) and (images := source.for_the_core()):
                return list(self._pooled_filters(source, images, squares))
            source = source.whole
        as_they_are = (Formula(torch.positive, [a[:, None]]) for a in _lazily(source))
        each = source if isinstance(source, Formulas) else as_they_are
        return [_pooled(formula, *square) for formula, square in zip(each, squares, strict=True)]

    def _pooled_filters(
        self, source: Searched, images: Maps, squares: Sequence[Sequence[Windows]]
    ) -> Iterator[Tensor]:
        """For each size, S1 where it wins a window of its band, and otherwise zero."""
        layer, core = source.layer, Compiled(torch.get_num_threads())
        whole = core.filter(self.frozen(layer), images, source.grids).arrays
        inputs = (each for a in source.source.arrays for each in self._filter_inputs(layer, a))
        for band in by_band(source.grids):
            sizes, (down, across) = [torch.from_numpy(whole[i]) for i in band], squares[band[0]]
            winners = _window_winners(reduce(torch.maximum, sizes), down, across)
            best = torch.stack([_take(cells, winners) for cells in sizes]).argmax(0)
            for index, (filters, pixels, least_energy, _) in zip(
                range(len(band)), inputs, strict=False
            ):
                # As indices of the padded pixels, whose rows are longer.
                places = winners + winners // sizes[0].shape[3] * (filters.shape[1] - 1)
                is_live = (best == index) & (_take(sizes[index], winners) > 0)
                places = places.where(is_live, -1).unflatten(1, (pixels.shape[1], -1))
                responses = _filter_at(places, pixels, filters)
                energies = _filter_at(places, pixels**2, torch.ones_like(filters)) + least_energy
                cells = formulas.simple_cells(layer, responses, energies, 1).flatten(1, 2)
                yield _filled(cells, down, across)


class _Slope(torch.autograd.Function):
    """One slope of the sum in `hmax_core.slopes`. Its gradients are the other two."""

    @staticmethod
    def forward(context: Any, places: Tensor, wanted: int, *three: Tensor) -> Tensor:
        context.save_for_backward(places, *three)
        context.wanted = wanted
        arrays = [each.detach().contiguous().numpy() for each in three]
        arrays[wanted] = np.zeros_like(arrays[wanted])
        run(SlopeTask(current_variant(), places.numpy(), wanted, *arrays), torch.get_num_threads())
        return torch.from_numpy(arrays[wanted])

    @staticmethod
    def backward(context: Any, slopes: Tensor) -> tuple[Tensor | None, ...]:
        places, *three = context.saved_tensors
        three[context.wanted] = slopes
        needed = [
            need and i != context.wanted for i, need in enumerate(context.needs_input_grad[2:])
        ]
        return (
            None,
            None,
            *(_Slope.apply(places, i, *three) if needed[i] else None for i in range(3)),
        )


def _filter_at(places: Tensor, pixels: Tensor, filters: Tensor) -> Tensor:
    """The dot products of windows at (image, plane, filter, row, column) places."""
    flat, planes = places.flatten(0, 1).flatten(2).contiguous(), pixels.flatten(0, 1)
    each = filters.expand(len(planes), -1, -1, -1)
    return _Slope.apply(flat, 2, planes, each, planes.new_empty(flat.shape)).view(places.shape)


def _lazily(maps: Maps) -> Iterable[Tensor]:
    yield from maps.arrays


def _pooled(formula: Formula, down: Windows, across: Windows) -> Tensor:
    n_images, n_planes, _, rows, cols = formula.parts[0].shape
    with torch.no_grad():
        winners = _window_winners(formula.evaluate(), down, across).unflatten(1, (n_planes, -1))
    parts = [
        _take(part.expand(n_images, n_planes, -1, rows, cols), winners) for part in formula.parts
    ]
    return _filled(Formula(formula.function, parts).evaluate(), down, across)


def _filled(maxima: Tensor, down: Windows, across: Windows) -> Tensor:
    """Without noise, and with the cells that pool nothing."""
    spare = 0, across.n_cells - across.n_live, 0, down.n_cells - down.n_live
    return functional.pad(functional.threshold(maxima, NOISE_FLOOR, 0), spare)


def _take(maps: Tensor, places: Tensor) -> Tensor:
    """The values at places in flattened maps. One channel may stand for them all."""
    flat = maps.flatten(-2)
    count = places.numel() // flat.shape[:-1].numel()
    return flat.gather(-1, places.reshape(*flat.shape[:-1], count)).view(places.shape)


def _window_winners(cells: Tensor, down: Windows, across: Windows) -> Tensor:
    """The place of each window's maximum in its flattened map: its column, and then its row."""
    if not (down.n_live and across.n_live):
        return cells.new_zeros((*cells.shape[:2], down.n_live, across.n_live), dtype=torch.long)
    starts = (axis.starts[: axis.n_live, None] + np.arange(axis.width) for axis in (down, across))
    rows, cols = (
        torch.tensor(each.clip(0, length - 1), device=cells.device)
        for each, length in zip(starts, cells.shape[2:], strict=True)
    )
    # Padded so that windows are evenly spaced. The copies are of cells in the same window.
    padded = cells.index_select(2, torch.cat([rows[:-1, : down.stride].flatten(), rows[-1]]))
    strips = padded.unfold(2, down.width, down.stride).transpose(3, 4).amax(3)
    # With columns first, each window's cells are whole rows, which is much faster.
    strips = strips.permute(3, 0, 1, 2).contiguous()
    best = strips[cols].max(1).indices.permute(1, 2, 3, 0)
    best_cols = cols[torch.arange(len(cols), device=cells.device), best]
    candidates = rows[:, None] * cells.shape[3] + best_cols[..., None]
    values = cells.flatten(2).gather(2, candidates.flatten(2)).view(candidates.shape)
    return candidates.gather(4, values.max(4, keepdim=True).indices)[..., 0]


def _least(bands: list[Tensor]) -> Tensor:
    """The band, row and column of each unit's least value, over (image, unit, row, column) maps."""
    lowest, places = [], []
    for index, cells in enumerate(bands):
        if cells.numel():
            values, at = cells.flatten(2).min(2)
            lowest.append(values)
            width = cells.shape[3]
            places.append(torch.stack([torch.full_like(at, index), at // width, at % width]))
    return torch.stack(places).take_along_dim(torch.stack(lowest).argmin(0)[None, None], 0)[0]


def _best_corners(cells: Maps, winners: Tensor) -> Tensor:
    count, far = cells.grids[0].channels, CORNERS_SIZE - 1
    channels = np.indices([count] * 4).reshape(4, -1)[::-1].T
    mask = np.dstack(np.broadcast_arrays(channels, [0, 0, far, far], [0, far, 0, far]))
    corners = _read(cells, winners, torch.tensor(mask, device=winners.device), 1, (0, 0))
    return torch.exp((corners - 1).square().sum(-1) / -2)[..., None, None]


def _read(
    cells: Maps, winners: Tensor, mask: Tensor, stride: int, margins: tuple[int, int]
) -> Tensor:
    """The (image, unit, cell) values that a (channel, row, column) mask reads at the winners."""
    bands = [pad(array, *margins) for array in cells.arrays]
    # One above the other, so that a mask has the same offsets in every band.
    width = max(band.shape[3] for band in bands)
    atlas = torch.cat([functional.pad(band, (0, width - band.shape[3])) for band in bands], 2)
    tops = torch.tensor(np.cumsum([0, *(band.shape[2] for band in bands)]), device=atlas.device)
    corners = (tops[winners[0]] + stride * winners[1]) * width + stride * winners[2]
    places = corners[..., None] + _flat(mask, *atlas.shape[2:])
    return atlas.flatten(1).gather(1, places.flatten(1)).view(places.shape)


def _flat(mask: Tensor, rows: int, cols: int) -> Tensor:
    channel, row, col = mask.long().unbind(-1)
    return (channel * rows + row) * cols + col
