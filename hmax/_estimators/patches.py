"""Random patches of a layer."""

from collections.abc import Iterator, Sequence
from contextlib import closing

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from hmax._backends.formulas import matched_cells
from hmax._backends.maps import Maps
from hmax._estimators.hierarchy import run_cascade
from hmax._images.source import Source
from hmax.layers._geometry import Grids, check_fits
from hmax.layers._layers import Layers, Match
from hmax.layers._preparation import Preparation
from hmax.layers._prototypes import Group, Prototypes


def sample_patches(
    source: Source,
    rows: np.ndarray,
    layers: Layers,
    sizes: Sequence[int],
    rng: np.random.RandomState,
    n_threads: int,
    preparation: Preparation | None = None,
    band: int | str | list[int] | None = None,
    matching: str = "euclidean",
) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each size, a patch of the last layer from every image in the sorted `rows`.

    Gives (patch, channel, row, column) values, and the (row, column) places of their middles as
    fractions of the image. `band=None` is the second band, or the finest if only that fits.
    Of "all" bands or a list of them, each patch takes one at random among those where it fits.
    """
    # Drawn beforehand, so that the way in which images are batched changes nothing.
    draws = rng.random_sample((len(sizes), len(rows), 2))
    is_random = isinstance(band, str | list)
    band_draws = rng.random_sample(draws.shape[:2]) if is_random else np.zeros(draws.shape[:2])
    found: list[tuple[np.ndarray, np.ndarray]] = []
    for indices, maps in _maps(source, np.unique(rows), layers, max(sizes), preparation, n_threads):
        maps = matched_cells(maps, matching)
        found = found or [
            (
                np.empty((len(rows), maps.grids[0].channels, size, size), np.float32),
                np.empty((len(rows), 2), np.float32),
            )
            for size in sizes
        ]
        first, last = np.searchsorted(rows, [indices, indices + 1])
        slots = np.concatenate([np.arange(*span) for span in zip(first, last, strict=True)])
        images = np.repeat(np.arange(len(indices)), last - first)
        for number, (size, (patches, places)) in enumerate(zip(sizes, found, strict=True)):
            bands = _choose_bands(maps.grids, size, band)
            picks = (band_draws[number, slots] * len(bands)).astype(int)
            for pick, index in enumerate(bands):
                own, grid = slots[picks == pick], maps.grids[index]
                windows = sliding_window_view(maps.arrays[index], (size, size), axis=(2, 3))
                cells = (draws[number, own] * windows.shape[2:4]).astype(np.intp)
                patches[own] = windows[images[picks == pick], :, cells[:, 0], cells[:, 1]]
                for column, axis in enumerate((grid.down, grid.across)):
                    middles = axis.centres[cells[:, column]] + (size - 1) / 2 * axis.stride
                    places[own, column] = middles / axis.extent
    return found


def random_patches(
    source: Source,
    rows: np.ndarray,
    layers: Layers,
    size: int,
    rng: np.random.RandomState,
    n_threads: int,
) -> np.ndarray:
    """A patch from each of the images in `rows`, repeats allowed."""
    return sample_patches(source, np.sort(rows), layers, [size], rng, n_threads)[0][0]


def check_patches_fit(layers: Layers, size: int, shape: tuple[int, int], name: str) -> None:
    """Refuse an image from which no patch of this size can be cut."""
    any_patch = Group(np.zeros((1, 1)), mask=np.zeros((1, 1, 3), int), size=size)
    probe = Match("s2", layers[-1].name, Prototypes((any_patch,), matching="cosine"))
    check_fits((*layers, probe), shape, name)


def _maps(
    source: Source,
    rows: np.ndarray,
    layers: Layers,
    size: int,
    preparation: Preparation | None,
    n_threads: int,
) -> Iterator[tuple[np.ndarray, Maps]]:
    top, start = layers[-1].name, 0
    with closing(source.select(rows).chunks(preparation or Preparation(), n_threads)) as chunks:
        for chunk in chunks:
            names = {image.shape[:2]: name for image, name in zip(chunk, chunk.names, strict=True)}
            for shape, name in names.items():
                check_patches_fit(layers, size, shape, name)
            for own, maps in run_cascade(layers, chunk, [top], n_threads):
                yield rows[np.add(own, start)], maps[top]
            start += len(chunk)


def _choose_bands(grids: Grids, size: int, band: int | str | list[int] | None) -> list[int]:
    room = np.array([min(grid.shape[1:]) for grid in grids])
    if band is None:
        return [1 if len(room) > 1 and room[1] >= size else int(room.argmax())]
    if isinstance(band, str):
        return np.flatnonzero(room >= size).tolist()
    if isinstance(band, list):
        return [index for index in band if room[index] >= size] or [int(room.argmax())]
    if room[band] < size:
        raise ValueError(
            f"patch_band={band} is only {room[band]} cells wide on an image of "
            f"{grids[0].down.extent} x {grids[0].across.extent} pixels, too small for "
            f"patch_size={size}; choose a finer band or smaller patches"
        )
    return [band]
