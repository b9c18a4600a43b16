"""The back end that runs on the compiled core, in float32.

An S layer returns maps that are not made yet. The C layer above it sees what they would be made
from, and has the core do both at once, so that the whole S maps never exist.
"""

import dataclasses
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from hmax._backends.compiled import s2
from hmax._backends.compiled.c1 import filter_and_pool
from hmax._backends.compiled.competing import averaged_edges, binned_maxima
from hmax._backends.compiled.dictionary import plan_for
from hmax._backends.compiled.packed import Packed, pack, split_phases
from hmax._backends.compiled.runtime import current_variant, run
from hmax._backends.formulas import compressed, matched_cells, tuned, unit_length
from hmax._backends.maps import Deferred, Maps, OnDemand
from hmax._backends.plain import Plain
from hmax.layers._geometry import (
    Grid,
    Grids,
    Windows,
    by_group,
    merged_scales,
    pooled_grids,
    pooling_windows,
    shrinking,
)
from hmax.layers._layers import Compete, Corners, Edges, Filter, Match, Pool, RegionPool
from hmax_core.scales import MergeTask, ShrinkTask

_SINGLE_PIXELS = Pool("s1", "s1", window=1, grid="corner")


class Compiled(Plain):
    """What it does not override is cheap enough in NumPy."""

    def __init__(self, n_threads: int) -> None:
        self.n_threads = n_threads

    def receptors(self, source: Maps, grids: Grids) -> Maps:
        [pixels] = source.arrays
        exact = np.float64 if pixels.dtype == np.float64 else np.float32
        return Maps(grids, [compressed(pixels.astype(exact, "C")).astype(np.float32, copy=False)])

    def pyramid(self, source: Maps, grids: Grids) -> Maps:
        scales = [images] = list(source.arrays)
        planes = np.ascontiguousarray(images, np.float32).reshape(-1, *images.shape[2:])
        for grid in grids[1:]:
            small = np.empty((len(planes), *grid.shape[1:]), np.float32)
            taps = map(shrinking, planes.shape[1:], small.shape[1:])
            down, across = ((starts, weights.astype(np.float32)) for starts, weights in taps)
            run(ShrinkTask(current_variant(), planes, down, across, small), self.n_threads)
            scales.append(small.reshape(len(images), *grid.shape))
        return Maps(grids, scales)

    def filter(self, layer: Filter, source: Maps, grids: Grids) -> Maps:
        def unpooled() -> Iterator[np.ndarray]:
            """S1 is the C1 that pools single pixels of single sizes."""
            remaining = iter(grids)
            for grid, images in zip(source.grids, source.arrays, strict=True):
                for band in layer.sizes:
                    apart = dataclasses.replace(layer, sizes=tuple((size,) for size in band))
                    own, scale = tuple(next(remaining) for _ in band), Maps((grid,), [images])
                    maps = filter_and_pool(apart, _SINGLE_PIXELS, scale, own, self.n_threads)
                    yield from maps.arrays

        return Deferred(layer, source, Maps(grids, lambda: list(unpooled())))

    def edges(self, layer: Edges, source: Maps, grids: Grids) -> Maps:
        return Deferred(layer, source, super().edges(layer, source, grids))

    def compete(self, layer: Compete, source: Maps, grids: Grids) -> Maps:
        whole = partial(binned_maxima, layer, source, grids, None, self.n_threads)
        return Deferred(layer, source, Maps(grids, whole))

    def region_pool(self, layer: RegionPool, source: Maps, grids: Grids) -> Maps:
        if isinstance(source, Deferred) and isinstance(source.layer, Compete):
            below = source.layer, source.source, source.grids
            cells = np.stack(binned_maxima(*below, layer.n_regions + 1, self.n_threads))
            cells = np.maximum(cells[..., 1:, :], cells[..., :-1, :])
            return Maps(grids, list(unit_length(np.maximum(cells[..., 1:], cells[..., :-1]))))
        if layer.n_regions == 1:
            peaks = (cells.max((2, 3), keepdims=True, initial=0) for cells in source.arrays)
            return Maps(grids, list(map(unit_length, peaks)))
        return super().region_pool(layer, source, grids)

    def match(self, layer: Match, source: Maps, grids: Grids) -> Maps:
        prototypes = layer.prototypes
        cells = split_phases(matched_cells(source, prototypes.matching), prototypes.stride)

        def dense() -> Iterator[np.ndarray]:
            for group, columns in zip(prototypes.groups, prototypes.columns, strict=True):
                plan = plan_for(group, prototypes.matching)
                for squared in s2.distance_maps(cells, plan, prototypes.overhang, self.n_threads):
                    yield tuned(layer, squared, prototypes.alpha[columns])

        if prototypes.is_sparse:
            unpooled = partial(self._sparse, layer, cells, grids, grids, _unpooled)
            return Deferred(layer, cells, Maps(grids, lambda: unpooled().arrays))
        return Deferred(layer, cells, Maps(grids, lambda: list(dense())))

    def corners(self, layer: Corners, source: Maps, grids: Grids) -> Maps:
        return Deferred(layer, source, super().corners(layer, source, grids))

    def pool(self, layer: Pool, source: Maps, grids: Grids) -> Maps:
        below: Any = getattr(source, "layer", None)
        is_fused = isinstance(below, Filter) or _is_sparse(below)
        is_fused = isinstance(below, Edges) if layer.average else is_fused
        if not isinstance(source, Deferred) or not is_fused:
            return super().pool(layer, source, grids)

        def squares(grid: Grid) -> list[Windows]:
            return [pooling_windows(layer, grid.band, length) for length in grid.shape[1:]]

        unmerged = grids if layer.n_scales == 1 else pooled_grids(layer, source.grids)
        if isinstance(below, Filter):
            pooled = filter_and_pool(below, layer, source.source, unmerged, self.n_threads)
        elif isinstance(below, Edges):
            scales = list(zip(source.source.arrays, unmerged, strict=True))
            average = partial(averaged_edges, below, layer, n_threads=self.n_threads)
            pooled = Maps(unmerged, OnDemand(lambda i: average(*scales[i]), len(scales)))
        else:
            pooled = self._sparse(below, source.source, source.grids, unmerged, squares)
            for array in pooled.arrays if layer.sqrt else ():
                np.sqrt(array, out=array)
        return self.merge_scales(layer, pooled, grids)

    def merge_scales(self, layer: Pool, pooled: Maps, grids: Grids) -> Maps:
        """In place, from fine to coarse, so that each map is read before it is raised."""
        if layer.n_scales == 1 or len(by_group(grids)) > 1:
            return super().merge_scales(layer, pooled, grids)
        packed = pack(pooled)
        flat = [array.reshape(len(array), -1) for array in packed.arrays]
        for finest, *coarser in merged_scales(layer, packed.grids):
            own = packed.grids[finest]
            for index in (i for i in coarser if own.n_units and packed.grids[i].n_units):
                other = packed.grids[index]
                rows, cols = other.down.nearest_to(own.down), other.across.nearest_to(own.across)
                nearest = (rows[:, None] * other.across.n_units + cols).ravel().astype(np.int32)
                run(
                    MergeTask(current_variant(), flat[finest], flat[index], nearest), self.n_threads
                )
        return Packed(grids, packed.cells)  # the coarsest maps stay behind, unused

    def global_pool(self, source: Maps, grids: Grids, least: bool) -> Maps:
        if not isinstance(source, Deferred) or not isinstance(source.layer, Match | Corners):
            return super().global_pool(source, grids, least)
        layer, cells = source.layer, pack(source.source)
        if isinstance(layer, Corners):
            squared = s2.standard_distances(cells, self.n_threads)
            return Maps(grids, [np.exp(squared / -2)[..., None, None]])
        if _is_sparse(layer):
            down, across = grids[0].down, grids[0].across
            each_band = tuple(grid._replace(down=down, across=across) for grid in source.grids)
            best = self._sparse(layer, cells, source.grids, each_band, _everything).arrays
            return super().global_pool(Maps(source.grids, best), grids, least)
        prototypes, maps = layer.prototypes, []
        for group, columns in zip(prototypes.groups, prototypes.columns, strict=True):
            plan = plan_for(group, prototypes.matching)
            squared = s2.nearest_distances(cells, plan, prototypes.overhang, self.n_threads)
            maps.append(tuned(layer, squared[..., None, None], prototypes.alpha[columns]))
        return Maps(grids, maps)

    def _sparse(
        self,
        layer: Match,
        source: Maps,
        grids: Grids,
        pooled: Grids,
        pooling: Callable[[Grid], Any],
    ) -> Maps:
        """Sparse units on `grids`, pooled over the windows that `pooling` gives for each."""
        prototypes, packed, groups = layer.prototypes, pack(source), []
        for group, columns, indices in zip(
            prototypes.groups, prototypes.columns, by_group(grids), strict=True
        ):
            own = slice(indices[0], indices[-1] + 1)
            plan = plan_for(group, prototypes.matching, prototypes.stride)
            pools = list(map(pooling, grids[own]))
            alphas = prototypes.alpha[columns] if layer.output == "response" else None
            cells = s2.sparse_matches(packed, plan, alphas, grids[own], pools, self.n_threads)
            groups.append(Packed(pooled[own], cells))
            if layer.output == "distance":
                np.sqrt(cells, out=cells)
        return (
            groups[0] if len(groups) == 1 else Maps(pooled, [a for g in groups for a in g.arrays])
        )


def _is_sparse(layer: Any) -> bool:
    return isinstance(layer, Match) and layer.prototypes.is_sparse


def _unpooled(grid: Grid) -> list[Windows]:
    return [Windows(length, length, 0, 1, 1) for length in grid.shape[1:]]


def _everything(grid: Grid) -> list[Windows]:
    return [Windows(1, 1, 0, length, 1) for length in grid.shape[1:]]
