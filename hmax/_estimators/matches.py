"""Where C2 units found their best matches."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hmax._backends.compiled.winners import find_winners
from hmax._backends.maps import Maps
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
    found, stride, overhang = [], 1, False
    if isinstance(layer, Match):
        stride, overhang = layer.prototypes.stride, layer.prototypes.overhang
    winners = find_winners(layer, cells, grids, n_threads)
    for indices, (squared, *places) in zip(by_group(grids), winners, strict=True):
        own, (maps, rows, cols) = [grids[i] for i in indices], np.array(places, np.int64)[:, 0]
        before = overhang_cells(own[0].sizes[0], overhang)[0]
        corner = stride * rows - before, stride * cols - before
        box = boxes_at(own, maps, rows, cols, frame)
        found.append((np.sqrt(squared[0], dtype=np.float32), maps, *corner, box))
    return Matches(*map(np.concatenate, zip(*found, strict=True)))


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
