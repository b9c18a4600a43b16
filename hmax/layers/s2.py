"""S2 and C2, as squared distances."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import product

import numpy as np

from hmax.layers.c1 import C1Stack
from hmax.layers.dictionary import Dictionary
from hmax.layers.grid import lay_out, smallest_image
from hmax.layers.presets import Preset
from hmax.layers.runtime import current_variant, run
from hmax_core.s2 import STRIP_ROWS, MapTask
from hmax_core.search import SearchTask
from hmax_core.standard import SHARE_SIZE, StandardTask

REGION = np.dtype([(field, np.int32) for field in ("band", "top", "left", "rows", "cols")])
REGION_COLS = 68
REGIONS_A_SHARE = 128
# Work in one item, in multiply-adds a position: it bounds the wait for Ctrl-C.
_ITEM_WORK = 500_000


def standard_distances(c1: C1Stack, n_threads: int) -> np.ndarray:
    """The least squared distance of each hard-wired unit: (image, unit)."""
    count = c1.preset.n_orientations
    n_shares = -(-int((c1.grids["rows"] * c1.grids["cols"]).max()) // SHARE_SIZE)
    shares = np.empty((len(c1), n_shares, count**2, count**2), np.float32)
    run(StandardTask(current_variant(), c1.grids, c1.cells, count, shares), n_threads)
    return shares.min(axis=1).reshape(len(c1), -1)


def standard_maps(band: np.ndarray) -> Iterator[np.ndarray]:
    """The squared distances of the hard-wired units on one band: a (row, column) map of each."""
    costs = np.square(band - 1)
    pairs = [left[:, :-2] + right[:, 2:] for right, left in product(costs, repeat=2)]
    return (top[:-2] + bottom[2:] for bottom, top in product(pairs, repeat=2))


def nearest_distances(c1: C1Stack, dictionary: Dictionary, n_threads: int) -> np.ndarray:
    """The least squared distance to each prototype: (image, prototype)."""
    return _search(c1, dictionary, n_threads)[0].min(axis=1)


def nearest_positions(c1: C1Stack, dictionary: Dictionary, n_threads: int) -> list[np.ndarray]:
    """The least squared distances, and their bands, rows and columns, each (image, prototype)."""
    best, where = _search(c1, dictionary, n_threads)
    where = np.take_along_axis(where, best.argmin(axis=1)[:, None, :, None], axis=1)[:, 0]
    regions = _regions(c1.preset, c1.image_shape, dictionary.size)[where[..., 0]]
    cols, rows = np.divmod(where[..., 1], STRIP_ROWS)
    return [best.min(axis=1), regions["band"], regions["top"] + rows, regions["left"] + cols]


def distance_maps(c1: C1Stack, dictionary: Dictionary, n_threads: int) -> list[np.ndarray]:
    """The squared distances on the first image: one (prototype, row, column) array a band."""
    regions = _regions(c1.preset, c1.image_shape, dictionary.size)
    no_limits = np.full(dictionary.count, np.inf, np.float32)
    maps = []
    for band, grid in enumerate(c1.grids):
        rows, cols = (_starts(c1.preset, grid[axis], dictionary.size) for axis in ("rows", "cols"))
        maps.append(np.empty((dictionary.count, len(rows), len(cols)), np.float32))
        own = regions[regions["band"] == band]
        task = MapTask(current_variant(), c1, own, dictionary, -rows.start, no_limits, maps[-1])
        run(task, n_threads)
    return maps


def check_fits(
    preset: Preset, size: int, overhang: bool, shape: tuple[int, int], name: str
) -> None:
    """Refuse an image on which no band holds a unit that is `size` cells wide."""
    needed = smallest_image(preset, size - sum(_overhang(size)) * overhang)
    if min(shape) < needed:
        raise ValueError(
            f"{name} is {shape[0]} x {shape[1]} pixels, too small for S2 units {size} cells wide; "
            f"the minimum is {needed} x {needed}. Enlarge the image, or use smaller patches"
        )


def _search(c1: C1Stack, dictionary: Dictionary, n_threads: int) -> tuple[np.ndarray, np.ndarray]:
    regions = _regions(c1.preset, c1.image_shape, dictionary.size)
    n_shares = -(-len(regions) // REGIONS_A_SHARE)
    best = np.full((len(c1), n_shares, dictionary.count), np.inf, np.float32)
    where = np.zeros((*best.shape, 2), np.int32)
    # Each part projects the windows again, so prototypes are split only to keep threads busy.
    n_parts = max(n_threads // (len(c1) * n_shares), -(-dictionary.rows.size // _ITEM_WORK))
    task = SearchTask(
        current_variant(), c1, regions, dictionary, REGIONS_A_SHARE, n_parts, best, where
    )
    run(task, n_threads)
    return best, where


@lru_cache(maxsize=128)
def _regions(preset: Preset, shape: tuple[int, int], size: int) -> np.ndarray:
    """Every position of a patch, in strips. They are scattered, so that good matches come early."""
    records = []
    for band, (n_rows, n_cols, *_) in enumerate(lay_out(preset, shape)[0].tolist()):
        down = _cut(_starts(preset, n_rows, size), STRIP_ROWS)
        across = _cut(_starts(preset, n_cols, size), REGION_COLS)
        records += [
            (band, top, left, rows, cols) for (top, rows), (left, cols) in product(down, across)
        ]
    return np.array(records, REGION)[np.argsort((np.arange(len(records)) * 0.618034 + 0.5) % 1)]


def _cut(starts: range, longest: int) -> list[tuple[int, int]]:
    return [(start, min(longest, starts.stop - start)) for start in starts[::longest]]


def _starts(preset: Preset, n_cells: int, size: int) -> range:
    before, after = _overhang(size) if preset.overhang else (0, 0)
    return range(-before, n_cells + after - size + 1)


def _overhang(size: int) -> tuple[int, int]:
    return max(size // 2 - 1, 0), size // 2
