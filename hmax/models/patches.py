"""Random patches of C1."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from hmax.layers.c1 import C1Stack
from hmax.layers.presets import Preset
from hmax.models.images import Images, c1_batches


def sample_patches(
    batches: Iterable[tuple[np.ndarray, C1Stack]],
    sources: np.ndarray,
    sizes: Sequence[int],
    band: int | None,
    rng: np.random.RandomState,
) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each size, a patch of every image that the sorted `sources` names (repeats allowed).

    Gives (patch, orientation, row, column) values, and the (row, column) places of their middles
    as shares of the image. `band=None` is the second band, or the finest if only that fits.
    """
    # Drawn beforehand, so that the way in which images are batched changes nothing.
    draws = rng.random_sample((len(sizes), len(sources), 2))
    found: list[tuple[np.ndarray, np.ndarray]] = []
    for indices, c1 in batches:
        found = found or [
            (
                np.empty((len(sources), c1.preset.n_orientations, size, size), np.float32),
                np.empty((len(sources), 2), np.float32),
            )
            for size in sizes
        ]
        first, last = np.searchsorted(sources, [indices, indices + 1])
        rows = np.concatenate([np.arange(*span) for span in zip(first, last, strict=True)])
        images = np.repeat(np.arange(len(indices)), last - first)
        for size, draw, (patches, places) in zip(sizes, draws, found, strict=True):
            source = _choose_band(c1, size, band)
            windows = sliding_window_view(c1.bands[source], (size, size), axis=(2, 3))
            cells = (draw[rows] * windows.shape[2:4]).astype(np.intp)
            patches[rows] = windows[images, :, cells[:, 0], cells[:, 1]]
            grid = c1.grids[source]
            corner = [
                grid[f"{axis}_origin"] + grid[f"{axis}_window"] / 2 for axis in ("row", "col")
            ]
            places[rows] = (corner + (cells + (size - 1) / 2) * grid["stride"]) / c1.image_shape
    return found


def random_patches(
    images: Images,
    sources: np.ndarray,
    preset: Preset,
    size: int,
    rng: np.random.RandomState,
    n_threads: int,
) -> np.ndarray:
    """A patch of C1 from each of the checked `images` that `sources` names, repeats allowed."""
    batches = c1_batches(images, preset, n_threads, chosen=np.unique(sources))
    return sample_patches(batches, np.sort(sources), [size], None, rng)[0][0]


def _choose_band(c1: C1Stack, size: int, band: int | None) -> int:
    room = np.minimum(c1.grids["rows"], c1.grids["cols"])
    if band is None:
        return 1 if len(room) > 1 and room[1] >= size else int(room.argmax())
    if room[band] < size:
        raise ValueError(
            f"patch_band={band} is only {room[band]} cells wide on an image of "
            f"{c1.image_shape[0]} x {c1.image_shape[1]} pixels, too small for patch_size={size}; "
            "choose a finer band or smaller patches"
        )
    return band
