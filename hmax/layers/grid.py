"""Where the C1 cells of each band lie on an image."""

from functools import lru_cache

import numpy as np

from hmax.layers.presets import Band, Preset

# Cell i of an axis pools `window` pixels from origin + i * stride. Cells past `live` stay zero.
# The band's (orientation, row, column) array begins at `start` in an image's vector of cells.
_FIELDS = "rows cols start stride live_rows row_origin row_window live_cols col_origin col_window"
GRID = np.dtype([(field, np.int32) for field in _FIELDS.split()])

MAX_CELLS = 2**31 - 1024


@lru_cache(maxsize=256)
def lay_out(preset: Preset, shape: tuple[int, int]) -> tuple[np.ndarray, int]:
    """One GRID record a band, and the number of cells in all."""
    records, start = [], 0
    for band in preset.bands:
        (rows, *down), (cols, *across) = (_axis(preset.grid, band, size) for size in shape)
        records.append((rows, cols, start, band.stride, *down, *across))
        start += preset.n_orientations * rows * cols
    if start > MAX_CELLS:
        raise ValueError(
            f"a {shape[0]} x {shape[1]} image would give {start:,} cells, above the limit of "
            f"{MAX_CELLS:,}; resize or crop it"
        )
    return np.array(records, GRID), start


def smallest_image(preset: Preset, n_cells: int) -> int:
    """The side of the smallest image on which some band is `n_cells` wide."""
    stride = min(band.stride for band in preset.bands)
    return max(1, (n_cells - 1) * stride + (preset.grid != "closed"))


def _axis(grid: str, band: Band, size: int) -> tuple[int, int, int, int]:
    """The number of cells and of live cells, the origin and the window."""
    if grid == "closed":
        return size // band.stride + 1, size // band.stride, 0, band.pooling
    count = -(-size // band.stride)
    if grid == "corner":
        return count, count, 0, band.pooling
    # An odd excess cannot be shared by the two ends, so then every window takes one more pixel.
    excess = (count - 1) * band.stride + band.pooling - size
    return count, count, -((excess + 1) // 2), band.pooling + excess % 2
