"""Where C2 units found their best matches."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from hmax._backends.compiled import Compiled
from hmax._backends.compiled.dictionary import plan_for
from hmax._backends.compiled.packed import pack
from hmax._backends.compiled.s2 import nearest_positions
from hmax._backends.plain import Maps, corner_distances, matched_cells
from hmax.layers._geometry import Grid, Grids, by_group, overhang_cells
from hmax.layers._layers import Corners, Match
from hmax.layers._units import Frame


class Matches(NamedTuple):
    """Arrays with one entry for each C2 unit.

    Attributes
    ----------
    distance : the Euclidean distance at the best match
    band, row, col : the C1 cell at its top left; negative where a unit hangs over the edge
    box : (unit, 4), the pixels x0, y0, x1, y1 of your image that its cells pool; it may cross
        the frame
    """

    distance: np.ndarray
    band: np.ndarray
    row: np.ndarray
    col: np.ndarray
    box: np.ndarray


def find_matches(
    layer: Match | Corners, cells: Maps, grids: Grids, frame: Frame, n_threads: int
) -> Matches:
    """The best matches of a layer with these `grids`, on the `cells` of one image."""
    found, stride = [], layer.prototypes.stride if isinstance(layer, Match) else 1
    for indices, (squared, maps, rows, cols, before) in zip(
        by_group(grids), _search(layer, cells, grids, n_threads), strict=True
    ):
        own = [grids[index] for index in indices]
        maps, rows, cols = (values.astype(np.int64) for values in (maps, rows, cols))
        box = boxes_at(own, maps, rows + before, cols + before, frame)
        found.append((np.sqrt(squared, dtype=np.float32), maps, stride * rows, stride * cols, box))
    return Matches(*map(np.concatenate, zip(*found, strict=True)))


def _search(layer: Match | Corners, cells: Maps, grids: Grids, n_threads: int) -> Iterator[tuple]:
    """For each group: squared distances, maps, rows, columns, and the cells that it overhangs."""
    if isinstance(layer, Corners):
        yield *least_places(corner_distances(array)[0] for array in cells.arrays), 0
    elif layer.prototypes.is_sparse:
        distances = dataclasses.replace(layer, output="squared")
        arrays = Compiled(n_threads).match(distances, cells, grids).arrays
        for indices in by_group(grids):
            yield *least_places(arrays[index][0] for index in indices), 0
    else:
        matching, overhang = layer.prototypes.matching, layer.prototypes.overhang
        packed = pack(matched_cells(cells, matching))
        for group in layer.prototypes.groups:
            found = nearest_positions(packed, plan_for(group, matching), overhang, n_threads)
            yield *(values[0] for values in found), overhang_cells(group.size, overhang)[0]


def least_places(maps: Iterable[np.ndarray]) -> list[np.ndarray]:
    """Each unit's least value over (unit, row, column) maps, and its map, row and column."""
    table = []
    for index, array in enumerate(maps):
        if array.size:
            flat = array.reshape(len(array), -1)
            place = np.divmod(flat.argmin(axis=1), array.shape[2])
            table.append([flat.min(axis=1), np.full(len(flat), index), *place])
    stacked = np.array(table)
    return list(np.take_along_axis(stacked, stacked[:, :1].argmin(axis=0)[None], axis=0)[0])


def boxes_at(
    grids: Sequence[Grid], maps: np.ndarray, rows: np.ndarray, cols: np.ndarray, frame: Frame
) -> np.ndarray:
    top, down, height = np.array([(g.down.start, g.down.stride, g.down.span) for g in grids])[
        maps
    ].T
    left, across, width = np.array(
        [(g.across.start, g.across.stride, g.across.span) for g in grids]
    )[maps].T
    x0, y0 = left + cols * across, top + rows * down
    corners = frame.x(x0), frame.y(y0), frame.x(x0 + width), frame.y(y0 + height)
    return np.column_stack(corners).round().astype(np.int64)
