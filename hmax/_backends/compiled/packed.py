"""Maps as the core holds them: all the cells of an image in one row."""

from collections.abc import Sequence
from functools import lru_cache, partial
from itertools import accumulate, pairwise

import numpy as np

from hmax._backends.maps import Maps
from hmax.layers._geometry import Grids, Windows

# Cell i of an axis pools `window` inputs from origin + i * stride. Cells past `live` pool nothing.
# The map's (channel, row, column) array begins at `start` in an image's row.
_FIELDS = "rows cols start stride live_rows row_origin row_window live_cols col_origin col_window"
GRID = np.dtype([(field, np.int32) for field in _FIELDS.split()])
MAP = np.dtype(
    [(field, np.int32) for field in ("rows", "cols", "start")]
    + [(field, np.float32) for field in ("y", "row_stride", "x", "col_stride")]
)

MAX_CELLS = 2**31 - 1024
SPARE_CELLS = 64  # kernels read whole blocks of vectors past the last cell


class Packed(Maps):
    """Its arrays are views of `cells`, an (image, cell) float32 array."""

    def __init__(self, grids: Grids, cells: np.ndarray) -> None:
        super().__init__(grids, partial(_views, grids, cells))
        self.cells = cells

    def rows(self) -> np.ndarray:
        return self.cells[:, : _starts(self.grids)[-1]]

    @property
    def records(self) -> np.ndarray:
        """One MAP record for each map."""
        return _map_records(self.grids)


def new_cells(n_images: int, n_cells: int) -> np.ndarray:
    """Room for the cells of some images. Only the spare cells are set."""
    if n_cells > MAX_CELLS:
        raise ValueError(
            f"an image would give {n_cells:,} cells in one layer, above the limit of "
            f"{MAX_CELLS:,}; resize or crop it"
        )
    cells = np.empty((n_images, n_cells + SPARE_CELLS), np.float32)
    cells[:, n_cells:] = 0
    return cells


def pack(maps: Maps) -> Packed:
    if isinstance(maps, Packed):
        return maps
    packed = Packed(maps.grids, new_cells(len(maps.arrays[0]), _starts(maps.grids)[-1]))
    for target, array in zip(packed.arrays, maps.arrays, strict=True):
        target[...] = array
    return packed


def split_phases(maps: Maps, stride: int) -> Packed:
    """Give each phase of rows and columns its own channel, so strided windows are adjacent."""
    if stride == 1:
        return pack(maps)
    grids, arrays = [], []
    for grid, array in zip(maps.grids, maps.arrays, strict=True):
        down, across = (
            a._replace(n_units=-(-a.n_units // stride)) for a in (grid.down, grid.across)
        )
        grids.append(grid._replace(channels=grid.channels * stride**2, down=down, across=across))
        padded = np.pad(array, [(0, 0), (0, 0), *((0, -n % stride) for n in array.shape[2:])])
        cells = padded.reshape(*array.shape[:2], down.n_units, stride, across.n_units, stride)
        arrays.append(cells.transpose(0, 1, 3, 5, 2, 4).reshape(len(array), *grids[-1].shape))
    return pack(Maps(tuple(grids), arrays))


def pooling_records(
    channels: int, pools: Sequence[tuple[Windows, Windows]]
) -> tuple[np.ndarray, int]:
    """One GRID record for each map's windows down and across, and the number of cells in all."""
    records, start = [], 0
    for down, across in pools:
        shape = down.n_cells, across.n_cells
        axes = [n for axis in (down, across) for n in (axis.n_live, axis.origin, axis.width)]
        records.append((*shape, min(start, MAX_CELLS), down.stride, *axes))
        start += channels * shape[0] * shape[1]
    return np.array(records, GRID), start


def _views(grids: Grids, cells: np.ndarray) -> list[np.ndarray]:
    spans = zip(pairwise(_starts(grids)), grids, strict=True)
    return [cells[:, start:end].reshape(len(cells), *grid.shape) for (start, end), grid in spans]


def _starts(grids: Grids) -> list[int]:
    return list(accumulate((grid.n_units for grid in grids), initial=0))


@lru_cache(maxsize=256)
def _map_records(grids: Grids) -> np.ndarray:
    records = []
    for start, grid in zip(_starts(grids), grids, strict=False):
        places = [
            length / axis.extent
            for axis in (grid.down, grid.across)
            for length in (axis.start + axis.span / 2, axis.stride)
        ]
        records.append((*grid.shape[1:], start, *places))
    return np.array(records, MAP)
