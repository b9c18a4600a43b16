"""S1 fused into C1."""

from functools import lru_cache

import numpy as np

from hmax._backends.compiled.packed import Packed, new_cells, pooling_records
from hmax._backends.compiled.program import program_for
from hmax._backends.compiled.runtime import current_variant, run
from hmax._backends.compiled.spectral import DARKEST, LEAST_RADIUS
from hmax._backends.maps import Maps
from hmax.layers._geometry import Grids, pooling_windows
from hmax.layers._layers import CONTRAST_FLOOR, Filter, Pool
from hmax_core.c1 import C1Task
from hmax_core.tiles import sum_pixels


def filter_and_pool(layer: Filter, pool: Pool, source: Maps, grids: Grids, n_threads: int) -> Maps:
    """The pooled maps, before any scales are merged, for each scale of the `source` images."""
    n_bands, scales = len(layer.sizes), []
    for scale, images in enumerate(source.arrays):
        n_images, n_planes, rows, cols = images.shape
        planes = np.ascontiguousarray(images).reshape(-1, rows, cols)
        cells = _one_scale(layer, pool, scale * n_bands, planes, n_threads)
        own = grids[scale * n_bands : (scale + 1) * n_bands]
        if n_planes > 1:  # each was filtered like an image of its own
            own = tuple(grid._replace(channels=grid.channels // n_planes) for grid in own)
        scales.append(Packed(own, cells))
    if len(scales) == 1 and n_planes == 1:
        return scales[0]
    arrays = (array for scale in scales for array in scale.arrays)
    return Maps(grids, list(map(np.reshape, arrays, ((n_images, *grid.shape) for grid in grids))))


def _one_scale(
    layer: Filter, pool: Pool, first_band: int, images: np.ndarray, n_threads: int
) -> np.ndarray:
    """`images` is a finite, C-contiguous (n, rows, cols) array of uint8, float32 or float64."""
    variant, (n_images, rows, cols) = current_variant(), images.shape
    program = program_for(layer, max(pool.window), variant.lanes, rows)
    bands = range(first_band, first_band + len(layer.sizes))
    records, n_cells = _lay_out(pool, bands, program.n_orientations, rows, cols)
    cells = new_cells(n_images, n_cells)
    if rows > program.tile_shape[0] or cols > program.tile_shape[1]:
        cells[:] = 0  # tiles share the cells on their rims

    levels = _levels(layer, images, wants_peaks=program.n_spectral > 0)
    run(C1Task(variant, program, records, images, *levels, cells), n_threads)
    return np.sqrt(cells, out=cells) if pool.sqrt else cells


def _levels(layer: Filter, images: np.ndarray, wants_peaks: bool) -> np.ndarray:
    """Four rows: each image's gain, its two floors, and the least energy of a lit window."""
    levels = np.zeros((4, len(images)))
    gains, contrast_floors, floors, least_energies = levels
    gains[:] = 1
    if images.dtype != np.uint8 or wants_peaks:
        peaks = np.maximum(images.max(axis=(1, 2)), -images.min(axis=(1, 2)).astype(float))
        if images.dtype != np.uint8:
            # Powers of two that bring each peak near 2^50: S1 is unchanged, and squares fit.
            exponents = np.minimum(50 - np.frexp(peaks)[1], np.finfo(images.dtype).maxexp - 1)
            gains[:] = np.ldexp(1.0, exponents)
        least_energies[:] = (peaks * gains * DARKEST) ** 2
    if layer.floor or layer.contrast_window:
        sums = np.empty((len(images), 2))
        sum_pixels(images.reshape(len(images), -1), gains, sums)
        magnitudes, squares = sums.T
        floors[:] = (layer.floor * squares / np.where(magnitudes > 0, magnitudes, 1)) ** 2
        contrast_floors[:] = CONTRAST_FLOOR**2 * squares / images[0].size
        # The floor lights every window, and so do pixels that are normalised to lie around 2.
        light = np.inf if layer.contrast_window else floors * (2 * LEAST_RADIUS + 1) ** 2
        least_energies[:] = np.maximum(least_energies - light, 0)
    return levels


@lru_cache(maxsize=256)
def _lay_out(
    pool: Pool, bands: range, channels: int, rows: int, cols: int
) -> tuple[np.ndarray, int]:
    pools = [(pooling_windows(pool, b, rows), pooling_windows(pool, b, cols)) for b in bands]
    return pooling_records(channels, pools)
