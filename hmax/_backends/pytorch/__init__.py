"""The plain back end on PyTorch tensors.

A maximum passes its gradient to its winner alone. So pools find their winners without gradients,
and then compute only those again. That saves most of the time and memory of a backward pass.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import reduce
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hmax._arrays import like
from hmax._backends import formulas
from hmax._backends.compiled import Compiled
from hmax._backends.compiled.winners import find_winners
from hmax._backends.maps import Deferred, Formula, Formulas, Maps
from hmax._backends.plain import Plain
from hmax._backends.pytorch.pooling import filled, filter_at, pool_formula, take, window_winners
from hmax._backends.pytorch.windows import best_corners, flat_offsets, read_windows
from hmax.layers._geometry import Grids, Windows, by_band, by_group, overhang_cells
from hmax.layers._layers import Corners, Filter, Layer, Match
from hmax.layers._prototypes import standardise


class PyTorch(Plain):
    """`tensors` gives a layer's numbers, and `frozen` the layer with those numbers in it."""

    def __init__(
        self,
        tensors: Callable[[Layer], Mapping[str, Tensor]],
        frozen: Callable[[Layer], Any],
    ) -> None:
        self.tensors, self.frozen = tensors, frozen

    def filter(self, layer: Filter, source: Maps, grids: Grids) -> Maps:
        return Deferred(layer, source, super().filter(layer, source, grids))

    def match(self, layer: Match, source: Maps, grids: Grids) -> Maps:
        return Deferred(layer, source, super().match(layer, source, grids))

    def corners(self, layer: Corners, source: Maps, grids: Grids) -> Maps:
        return Deferred(layer, source, super().corners(layer, source, grids))

    def global_pool(self, source: Maps, grids: Grids, least: bool) -> Maps:
        if not isinstance(source, Deferred) or isinstance(source.layer, Filter):
            return super().global_pool(source, grids, least)
        layer, winners = source.layer, self._winners(source)
        if isinstance(layer, Corners):
            return Maps(grids, [best_corners(source.source, winners[0])])
        cells = formulas.matched_cells(source.source, layer.prototypes.matching)
        firsts = [indices[0] for indices in by_group(source.grids)]
        best = [
            self._best_matches(layer, number, cells, source.grids[first:], winners[number])
            for number, first in enumerate(firsts)
        ]
        return Maps(grids, best)

    @torch.no_grad()
    def _winners(self, source: Deferred) -> list[Tensor]:
        """For each group, the band, row and column of each unit's best match: (3, image, unit)."""
        layer, cells = source.layer, source.source
        if isinstance(layer, Match) and (arrays := _for_the_core(source.source)):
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
        groups = (islice(remaining, len(group)) for group in by_group(source.grids))
        return [torch.stack(formulas.least_places(bands)[1:]) for bands in groups]

    def _best_matches(
        self, layer: Match, number: int, cells: Maps, grids: Grids, winners: Tensor
    ) -> Tensor:
        """Term by term, since the expanded square is least exact at the best match."""
        prototypes, numbers, sample = layer.prototypes, self.numbers(layer), cells.arrays[0]
        group, columns = prototypes.groups[number], prototypes.columns[number]
        values = like(numbers[f"prototypes_{number}"], sample)
        if group.mask is None:
            offsets = np.indices(group.values.shape[1:]).reshape(3, -1).T
            offsets[:, 0] += group.first_channel or 0
            mask = torch.tensor(offsets, device=sample.device)
        else:
            mask = numbers[f"mask_{number}"]
        margins = overhang_cells(group.size, prototypes.overhang)
        windows = read_windows(cells, winners, mask, prototypes.stride, margins)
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
        return weights.scatter_add(1, flat_offsets(mask, *window[1:]), values).view(-1, *window)

    def window_maxima(self, source: Maps, squares: Sequence[Sequence[Windows]]) -> list[Tensor]:
        if isinstance(source, Deferred):
            if isinstance(source.layer, Filter) and (images := _for_the_core(source.source)):
                return list(self._pooled_filters(source, images, squares))
            source = source.whole
        each: Iterable[Formula]
        if isinstance(source, Formulas):
            each = source
        else:
            each = (Formula(torch.positive, [cells[:, None]]) for cells in source.arrays)
        return [
            pool_formula(formula, *square) for formula, square in zip(each, squares, strict=True)
        ]

    def _pooled_filters(
        self, source: Deferred, images: Maps, squares: Sequence[Sequence[Windows]]
    ) -> Iterator[Tensor]:
        """For each size, S1 where it wins a window of its band, and otherwise zero."""
        layer, core = source.layer, Compiled(torch.get_num_threads())
        whole = core.filter(self.frozen(layer), images, source.grids).arrays
        inputs = (each for a in source.source.arrays for each in self._filter_inputs(layer, a))
        for band in by_band(source.grids):
            sizes, (down, across) = [torch.from_numpy(whole[i]) for i in band], squares[band[0]]
            winners = window_winners(reduce(torch.maximum, sizes), down, across)
            best = torch.stack([take(cells, winners) for cells in sizes]).argmax(0)
            for index, (filters, pixels, least_energy, _) in enumerate(islice(inputs, len(band))):
                # As indices of the padded pixels, whose rows are longer.
                places = winners + winners // sizes[0].shape[3] * (filters.shape[1] - 1)
                is_live = (best == index) & (take(sizes[index], winners) > 0)
                places = places.where(is_live, -1).unflatten(1, (pixels.shape[1], -1))
                responses = filter_at(places, pixels, filters)
                energies = filter_at(places, pixels**2, torch.ones_like(filters)) + least_energy
                cells = formulas.simple_cells(layer, responses, energies, 1).flatten(1, 2)
                yield filled(cells, down, across)


def _for_the_core(maps: Maps) -> Maps | None:
    """The maps as NumPy arrays, if the compiled core can find their winners."""
    if not maps.arrays[0].is_cpu or maps.arrays[0].dtype != torch.float32:
        return None
    return Maps(maps.grids, [array.detach().numpy() for array in maps.arrays])
