"""Where C2 units found their best matches."""

from typing import NamedTuple

import numpy as np


class Matches(NamedTuple):
    """Arrays with one entry for each C2 unit.

    Attributes
    ----------
    distance : the Euclidean distance at the best match
    band, row, col : the C1 cell at its top left; negative where a unit hangs over the edge
    box : (unit, 4), the pixels x0, y0, x1, y1 that its cells pool; it may cross the frame
    """

    distance: np.ndarray
    band: np.ndarray
    row: np.ndarray
    col: np.ndarray
    box: np.ndarray


def collect_matches(
    grids: np.ndarray, size: int, squared_distances: np.ndarray, *cells: np.ndarray
) -> Matches:
    """`cells` is the bands, rows and columns of units that are `size` cells wide."""
    band, row, col = (values.astype(np.int64) for values in cells)
    grid = grids[band]
    x0, y0 = grid["col_origin"] + col * grid["stride"], grid["row_origin"] + row * grid["stride"]
    span = (size - 1) * grid["stride"]
    box = np.c_[x0, y0, x0 + span + grid["col_window"], y0 + span + grid["row_window"]]
    return Matches(np.sqrt(squared_distances, dtype=np.float32), band, row, col, box)
