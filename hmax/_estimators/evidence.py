"""Tracing a classifier's score back to the places whose responses won their pools."""

import numpy as np

from hmax._backends.formulas import least_places
from hmax._backends.maps import Maps
from hmax._estimators.hierarchy import run_cascade
from hmax._estimators.matches import boxes_at
from hmax._images.prepared import Prepared
from hmax.layers._geometry import Axis, region_bins
from hmax.layers._layers import Compete, Layers, RegionPool
from hmax.layers._preparation import Shape
from hmax.layers._units import Frame


def evidence_map(
    layers: Layers,
    weights: np.ndarray,
    image: Prepared,
    frame: Frame,
    shape: Shape,
    n_threads: int | None,
) -> np.ndarray:
    """Each pooled unit's response times its weight, spread over its winner's receptive field."""
    pools = [layer for layer in layers if isinstance(layer, RegionPool)]
    if not pools:
        raise ValueError("a classifier from hmax 0.1 cannot show its evidence; train it again")
    wanted = [layer.name for layer in layers if isinstance(layer, Compete | RegionPool)]
    [(_, maps)] = run_cascade(layers, image, wanted, n_threads)
    inputs = {pool.name: pool.input for pool in pools}
    downs, acrosses, end = [], [], 0
    for pool in pools:
        # The maximum of overlapping regions' maxima has the same winner as one large region.
        cells: Maps = maps[inputs.get(pool.input, pool.input)]
        for grid, responses, pooled in zip(
            cells.grids, cells.arrays, maps[pool.name].arrays, strict=True
        ):
            start, end = end, end + pooled.size
            if grid.n_units:
                terms = weights[start:end].reshape(pooled.shape[1:]) * pooled[0]
                down = _fields(grid.down, frame.top, frame.zoom_down, shape[0])
                downs.append(down.T @ _at_winners(responses[0], terms))
                acrosses.append(_fields(grid.across, frame.left, frame.zoom_across, shape[1]))
    return np.hstack(downs, dtype=np.float32) @ np.vstack(acrosses, dtype=np.float32)


def strongest_places(layers: Layers, image: Prepared) -> tuple[np.ndarray, np.ndarray]:
    """Each channel's greatest response in the last layer, and the box of pixels behind it."""
    [(_, maps)] = run_cascade(layers, image, [layers[-1].name], 1)
    [cells] = maps.values()
    negated, *places = least_places(-array for array in cells.arrays)
    bands, rows, cols = np.array(places, np.int64)[:, 0]
    return -negated[0], boxes_at(cells.grids, bands, rows, cols, Frame(0, 0, 1, 1))


def _at_winners(responses: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """The sum at each (row, column) of the (channel, region, region) terms that it won."""
    n_regions, (_, n_rows, n_cols) = terms.shape[1], responses.shape
    down, across = region_bins(n_rows, n_regions + 1), region_bins(n_cols, n_regions + 1)
    sums = np.zeros((n_rows, n_cols))
    for row, col in np.ndindex(n_regions, n_regions):
        inside = np.outer(np.isin(down, (row, row + 1)), np.isin(across, (col, col + 1)))
        if inside.any():
            winners = np.flatnonzero(inside)[responses[:, inside].argmax(axis=1)]
            np.add.at(sums.ravel(), winners, terms[:, row, col])
    return sums


def _fields(axis: Axis, start: float, zoom: float, length: int) -> np.ndarray:
    """A bell for each unit of an axis, over the pixels of the given image. Each sums to 1."""
    gaps = (np.arange(length) + 0.5 - start) / zoom - axis.centres[:, None]
    bells = np.exp(-0.5 * (gaps / (axis.span / 4 + 0.5 / zoom)) ** 2)
    return bells / bells.sum(axis=1, keepdims=True)
