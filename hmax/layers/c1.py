"""S1 and C1 of a stack of images of one size."""

from dataclasses import dataclass

import numpy as np

from hmax.layers.grid import lay_out
from hmax.layers.presets import Band, Preset
from hmax.layers.program import program_for
from hmax.layers.runtime import current_variant, run
from hmax.layers.spectral import DARKEST
from hmax_core.c1 import C1Task

# Local contrast below this share of the image's root mean square is not amplified.
CONTRAST_FLOOR = 0.04
_SPARE_CELLS = 32  # kernels read whole vectors past the last cell


@dataclass(frozen=True)
class C1Stack:
    """The C1 of images of one size: a row of `cells` an image, laid out by `grids`."""

    preset: Preset
    image_shape: tuple[int, int]
    grids: np.ndarray
    cells: np.ndarray

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def bands(self) -> list[np.ndarray]:
        """One (image, orientation, row, column) view a band."""
        count = self.preset.n_orientations
        return [
            self.cells[:, start : start + count * rows * cols].reshape(-1, count, rows, cols)
            for rows, cols, start, *_ in self.grids.tolist()
        ]

    def select(self, rows: slice | np.ndarray, preset: Preset) -> "C1Stack":
        """Some of the images, under a preset that may have fewer bands."""
        own = self.preset.bands
        if preset.replace(bands=own) != self.preset or not set(preset.bands) <= set(own):
            raise ValueError("this C1 was computed with another preset; compute it again")
        grids = self.grids[[own.index(band) for band in preset.bands]]
        return C1Stack(preset, self.image_shape, grids, self.cells[rows])


def compute_c1(preset: Preset, images: np.ndarray, n_threads: int) -> C1Stack:
    """`images` is a finite, C-contiguous (n, rows, cols) array of uint8, float32 or float64."""
    variant, shape = current_variant(), (images.shape[1], images.shape[2])
    grids, n_cells = lay_out(preset, shape)
    program = program_for(preset, variant.lanes, shape[0])
    one_tile = shape[0] <= program.tile_shape[0] and shape[1] <= program.tile_shape[1]
    cells = (np.empty if one_tile else np.zeros)((len(images), n_cells + _SPARE_CELLS), np.float32)
    gains = peaks = floors = np.ones(len(images))
    if images.dtype != np.uint8 or program.n_spectral:
        peaks = np.maximum(images.max(axis=(1, 2)), -images.min(axis=(1, 2)).astype(float))
    if images.dtype != np.uint8:
        # Powers of two that bring each peak near 2^50: S1 is unchanged, and squares fit float32.
        exponents = np.minimum(50 - np.frexp(peaks)[1], np.finfo(images.dtype).maxexp - 1)
        gains = np.ldexp(1.0, exponents)
    least_energies = (peaks * gains * DARKEST) ** 2
    if preset.contrast_window:
        # Normalised pixels lie around 2, so no window is dark.
        floors, least_energies = _contrast_floors(images, gains), np.zeros(len(images))
    run(C1Task(variant, program, grids, images, gains, floors, least_energies, cells), n_threads)
    if preset.sqrt:
        np.sqrt(cells, out=cells)
    return C1Stack(preset, shape, grids, cells)


def compute_s1(preset: Preset, image: np.ndarray, n_threads: int) -> list[np.ndarray]:
    """One (size, orientation, row, column) array a band. S1 is C1 that pools single pixels."""
    unpooled = (
        preset.replace(bands=[Band((size,), 1) for size in band.sizes], grid="corner", sqrt=False)
        for band in preset.bands
    )
    return [np.concatenate(compute_c1(each, image[None], n_threads).bands) for each in unpooled]


def _contrast_floors(images: np.ndarray, gains: np.ndarray) -> np.ndarray:
    squares = [
        np.square(image * gain.astype(np.result_type(image, np.float32))).mean(dtype=np.float64)
        for image, gain in zip(images, gains, strict=True)
    ]
    return CONTRAST_FLOOR**2 * np.array(squares)
