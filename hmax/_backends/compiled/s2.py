"""S2 fused into C2, as squared distances."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np

from hmax._backends.compiled.dictionary import Bundles, Dictionary
from hmax._backends.compiled.packed import Packed, new_cells, pooling_records
from hmax._backends.compiled.runtime import current_variant, run
from hmax.layers._geometry import Grids, window_starts
from hmax_core.s2 import STRIP_ROWS, MapTask
from hmax_core.search import SearchTask
from hmax_core.sparse import SparseTask
from hmax_core.standard import SHARE_SIZE, StandardTask

REGION = np.dtype([(field, np.int32) for field in ("band", "top", "left", "rows", "cols")])
REGION_COLS = 68
REGIONS_A_SHARE = 128
# Work in one item, in multiply-adds a position: it bounds the wait for Ctrl-C.
_ITEM_WORK = 500_000
# Multiples of it, modulo 1, keep falling into the widest gap that the earlier ones left.
_GOLDEN_RATIO = 0.618034


def standard_distances(c1: Packed, n_threads: int) -> np.ndarray:
    """The least squared distance of each hard-wired unit: (image, unit)."""
    count, records = c1.grids[0].channels, c1.records
    n_shares = -(-int((records["rows"] * records["cols"]).max()) // SHARE_SIZE)
    shares = np.empty((len(c1.cells), n_shares, count**2, count**2), np.float32)
    run(StandardTask(current_variant(), records, c1.cells, count, shares), n_threads)
    return shares.min(axis=1).reshape(len(c1.cells), -1)


def nearest_distances(c1: Packed, plan: Dictionary, overhang: bool, n_threads: int) -> np.ndarray:
    """The least squared distance to each prototype: (image, prototype)."""
    return _search(c1, plan, overhang, n_threads)[0].min(axis=1)


def nearest_positions(
    c1: Packed, plan: Dictionary, overhang: bool, n_threads: int
) -> list[np.ndarray]:
    """The least squared distances, and the map, row and column of the cell at their top left."""
    best, where = _search(c1, plan, overhang, n_threads)
    where = np.take_along_axis(where, best.argmin(axis=1)[:, None, :, None], axis=1)[:, 0]
    regions = _regions(c1.grids, plan.size, overhang)[where[..., 0]]
    cols, rows = np.divmod(where[..., 1], STRIP_ROWS)
    return [best.min(axis=1), regions["band"], regions["top"] + rows, regions["left"] + cols]


def distance_maps(c1: Packed, plan: Dictionary, overhang: bool, n_threads: int) -> list[np.ndarray]:
    """The squared distances: an (image, prototype, row, column) array for each map of C1."""
    regions = _regions(c1.grids, plan.size, overhang)
    no_limits = np.full(plan.count, np.inf, np.float32)
    images = [Packed(c1.grids, cells[None]) for cells in c1.cells]
    maps = []
    for band, grid in enumerate(c1.grids):
        rows, cols = (window_starts(length, plan.size, overhang) for length in grid.shape[1:])
        maps.append(np.empty((len(images), plan.count, len(rows), len(cols)), np.float32))
        own = regions[regions["band"] == band]
        for image, out in zip(images, maps[-1], strict=True):
            run(
                MapTask(current_variant(), image, own, plan, -rows.start, no_limits, out), n_threads
            )
    return maps


def sparse_matches(
    source: Packed,
    plan: Bundles,
    alphas: np.ndarray | None,
    grids: Grids,
    pools: Sequence[Any],
    n_threads: int,
) -> np.ndarray:
    """The cells of the best match in each of `pools`, the windows down and across `grids`.

    They are responses or, without `alphas`, squared distances.
    """
    records, n_cells = pooling_records(grids[0].channels, pools)
    cells = new_cells(len(source.cells), n_cells)
    counts = np.array([grid.shape[1:] for grid in grids], np.int32)
    run(SparseTask(current_variant(), source, plan, alphas, counts, records, cells), n_threads)
    return cells


def _search(
    c1: Packed, plan: Dictionary, overhang: bool, n_threads: int
) -> tuple[np.ndarray, np.ndarray]:
    regions = _regions(c1.grids, plan.size, overhang)
    n_images, n_shares = len(c1.cells), -(-len(regions) // REGIONS_A_SHARE)
    best = np.full((n_images, n_shares, plan.count), np.inf, np.float32)
    where = np.zeros((*best.shape, 2), np.int32)
    # Each part projects the windows again, so prototypes are split only to keep threads busy.
    n_parts = max(n_threads // (n_images * n_shares), -(-plan.rows.size // _ITEM_WORK))
    task = SearchTask(current_variant(), c1, regions, plan, REGIONS_A_SHARE, n_parts, best, where)
    run(task, n_threads)
    return best, where


@lru_cache(maxsize=128)
def _regions(grids: Grids, size: int, overhang: bool) -> np.ndarray:
    """Every position of a patch, in strips. They are scattered, so that good matches come early."""
    records = []
    for band, grid in enumerate(grids):
        down = _cut(window_starts(grid.down.n_units, size, overhang), STRIP_ROWS)
        across = _cut(window_starts(grid.across.n_units, size, overhang), REGION_COLS)
        records += [
            (band, top, left, rows, cols) for (top, rows), (left, cols) in product(down, across)
        ]
    scattered = np.argsort((np.arange(len(records)) * _GOLDEN_RATIO + 0.5) % 1)
    return np.array(records, REGION)[scattered]


def _cut(starts: range, longest: int) -> list[tuple[int, int]]:
    return [(start, min(longest, starts.stop - start)) for start in starts[::longest]]
