"""The classifier's layers: edge cells fused into an average, and competing units into bins."""

from functools import lru_cache

import numpy as np

from hmax._backends.compiled.runtime import aligned_zeros, current_variant, run
from hmax._backends.formulas import rooted
from hmax._backends.maps import Maps
from hmax.layers._codebook import Codebook
from hmax.layers._geometry import Grid, Grids, pooling_windows, region_bins
from hmax.layers._layers import Compete, Edges, Pool
from hmax_core.competing import CompeteTask
from hmax_core.dispatch import GROUP_SIZE
from hmax_core.edges import EdgesTask


def averaged_edges(
    layer: Edges, pool: Pool, pixels: np.ndarray, grid: Grid, n_threads: int
) -> np.ndarray:
    """One map of a Pool that averages, from one scale of (image, plane, row, column) pixels."""
    cells = np.empty((len(pixels), *grid.shape), np.float32)
    if cells.size:
        plan = _edges_plan(layer, pool, grid.band, pixels.shape[2:])
        pixels = np.ascontiguousarray(pixels, np.float32)
        run(EdgesTask(current_variant(), pixels, *plan, cells), n_threads)
    return rooted(pool, cells)


def binned_maxima(
    layer: Compete, source: Maps, grids: Grids, n_bins: int | None, n_threads: int
) -> list[np.ndarray]:
    """The (image, prototype, row, column) maxima in n_bins x n_bins equal parts of each grid.

    With None, each position is a bin of its own.
    """
    if "compiled" not in layer.codebook.plans:
        layer.codebook.plans["compiled"] = _Plan(layer.codebook)
    plan, found = layer.codebook.plans["compiled"], []
    for cells, grid in zip(source.in_bands(grids), grids, strict=True):
        bins = (n_bins, n_bins) if n_bins else grid.shape[1:]
        out = np.zeros((len(cells), *bins, len(plan.prototypes) * GROUP_SIZE), np.float32)
        if grid.n_units:
            cells = np.ascontiguousarray(cells, np.float32)
            places = layer.stride(grid.band), *_bins(grid.shape[1:], bins)
            run(CompeteTask(current_variant(), cells, layer, plan, *places, out), n_threads)
        found.append(out.transpose(0, 3, 1, 2)[:, : grid.channels])
    return found


class _Plan:
    """A codebook, padded with zeros to whole groups and laid out for `dot_products`."""

    def __init__(self, codebook: Codebook) -> None:
        axes = codebook.axes.reshape(len(codebook.axes), -1)
        self.axes, self.prototypes = _in_groups(axes), _in_groups(codebook.prototypes)
        shifts = axes @ codebook.mean.ravel().astype(np.float64)
        self.shifts = np.pad(shifts, (0, -len(axes) % GROUP_SIZE)).astype(np.float32)
        self.counting = np.arange(len(axes), dtype=np.int32)


def _in_groups(rows: np.ndarray) -> np.ndarray:
    padded = np.pad(rows, ((0, -len(rows) % GROUP_SIZE), (0, 0)))
    groups = aligned_zeros((len(padded) // GROUP_SIZE, rows.shape[1], GROUP_SIZE))
    groups[:] = padded.reshape(len(groups), GROUP_SIZE, -1).swapaxes(1, 2)
    return groups


@lru_cache(maxsize=4096)
def _bins(counts: tuple[int, int], bins: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """Where each row of bins begins, and the bin of each column."""
    down, across = map(region_bins, counts, bins)
    return np.searchsorted(down, range(bins[0] + 1)).astype(np.int32), across.astype(np.int32)


@lru_cache(maxsize=4096)
def _edges_plan(layer: Edges, pool: Pool, band: int, shape: tuple[int, ...]) -> tuple:
    down, across = (pooling_windows(pool, band, side - 1) for side in shape)
    weights = [axis.weights.astype(np.float32) for axis in (down, across)]
    return layer.normals.astype(np.float32), down, across, weights
