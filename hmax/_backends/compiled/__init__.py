"""The back end that runs on the compiled core, in float32.

An S layer returns maps that are not made yet. The C layer above it sees what they would be made
from, and has the core do both at once, so that the whole S maps never exist.
"""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from PIL import Image

from hmax._backends.compiled import s2
from hmax._backends.compiled.c1 import filter_and_pool
from hmax._backends.compiled.dictionary import plan_for
from hmax._backends.compiled.packed import pack
from hmax._backends.plain import Maps, Plain, matched_cells, tuned
from hmax._threads import thread_map
from hmax.layers._geometry import Grid, Grids, Windows, by_group, pooled_grids, pooling_windows
from hmax.layers._layers import Filter, Match, Pool

# How to pool one of a layer's maps: the windows down and across.
Pooling = Callable[[Grid], Sequence[Windows]]

_SINGLE_PIXELS = Pool("s1", "s1", window=1, grid="corner")


class Deferred(Maps):
    """The maps of an S layer. `layer` is None for the hard-wired units."""

    def __init__(self, layer: Any, source: Maps, grids: Grids, make: Callable[[], Any]) -> None:
        super().__init__(grids, make)
        self.layer, self.source = layer, source


class Compiled(Plain):
    """What it does not override is cheap enough in NumPy."""

    def __init__(self, n_threads: int) -> None:
        self.n_threads = n_threads

    def pyramid(self, source: Maps, grids: Grids) -> Maps:
        [images] = source.arrays

        def shrink(plane: np.ndarray) -> list[np.ndarray]:
            picture = Image.fromarray(plane.astype(np.float32, copy=False))
            sizes = (grid.shape[:0:-1] for grid in grids[1:])
            return [np.asarray(picture.resize(size, Image.Resampling.BILINEAR)) for size in sizes]

        planes = thread_map(shrink, images.reshape(-1, *images.shape[2:]), self.n_threads)
        shapes = ((len(images), *grid.shape) for grid in grids[1:])
        return Maps(grids, [images, *map(np.reshape, zip(*planes, strict=True), shapes)])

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

        return Deferred(layer, source, grids, lambda: list(unpooled()))

    def match(self, layer: Match, source: Maps, grids: Grids) -> Maps:
        cells = pack(matched_cells(source, layer.prototypes.matching))
        return Deferred(layer, cells, grids, lambda: self._matches(layer, cells, grids, _unpooled))

    def corners(self, source: Maps, grids: Grids) -> Maps:
        return Deferred(None, source, grids, lambda: Plain.corners(self, source, grids).arrays)

    def pool(self, layer: Pool, source: Maps, grids: Grids) -> Maps:
        below: Any = getattr(source, "layer", None)
        is_sparse = isinstance(below, Match) and below.prototypes.matching == "cosine"
        if not isinstance(source, Deferred) or not (is_sparse or isinstance(below, Filter)):
            return super().pool(layer, source, grids)

        def squares(grid: Grid) -> list[Windows]:
            return [pooling_windows(layer, grid.band, length) for length in grid.shape[1:]]

        unmerged = grids if layer.n_scales == 1 else pooled_grids(layer, source.grids)
        if is_sparse:
            arrays = self._matches(below, source.source, source.grids, squares)
            pooled = Maps(unmerged, [np.sqrt(array) if layer.sqrt else array for array in arrays])
        else:
            pooled = filter_and_pool(below, layer, source.source, unmerged, self.n_threads)
        return self.merge_scales(layer, pooled, grids)

    def global_pool(self, source: Maps, grids: Grids, least: bool) -> Maps:
        if not isinstance(source, Deferred) or isinstance(source.layer, Filter):
            return super().global_pool(source, grids, least)
        layer, cells = source.layer, pack(source.source)
        if layer is None:
            squared = s2.standard_distances(cells, self.n_threads)
            return Maps(grids, [np.exp(squared / -2)[..., None, None]])
        if layer.prototypes.matching == "cosine":
            in_each_band = self._matches(layer, cells, source.grids, _everything)
            return super().global_pool(Maps(source.grids, in_each_band), grids, least)
        prototypes, maps = layer.prototypes, []
        for group, columns in zip(prototypes.groups, prototypes.columns, strict=True):
            plan = plan_for(group, prototypes.matching)
            squared = s2.nearest_distances(cells, plan, prototypes.overhang, self.n_threads)
            maps.append(tuned(layer, squared[..., None, None], columns))
        return Maps(grids, maps)

    def _matches(self, layer: Match, source: Maps, grids: Grids, pooling: Pooling) -> list[Any]:
        """The maps of a Match. Only sparse prototypes can be pooled on the way."""
        prototypes, cells, maps = layer.prototypes, pack(source), []
        for group, columns, indices in zip(
            prototypes.groups, prototypes.columns, by_group(grids), strict=True
        ):
            plan = plan_for(group, prototypes.matching)
            if group.mask is None:
                squared = s2.distance_maps(cells, plan, prototypes.overhang, self.n_threads)
            else:
                pools: Any = [pooling(grids[index]) for index in indices]
                squared = s2.sparse_distances(cells, plan, pools, self.n_threads)
            maps += [tuned(layer, each, columns) for each in squared]
        return maps


def _unpooled(grid: Grid) -> list[Windows]:
    return [Windows(length, length, 0, 1, 1) for length in grid.shape[1:]]


def _everything(grid: Grid) -> list[Windows]:
    return [Windows(1, 1, 0, length, 1) for length in grid.shape[1:]]
