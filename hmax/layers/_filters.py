"""Banks of S1 filters. A bank, called with an odd size n, gives an (orientation, n, n) array.

Angles are those of the preferred edge as displayed: 0 is horizontal, 45 is `/` and 90 is vertical.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hmax._arrays import Array, root
from hmax._checks import check_integer, check_number, set_field

MAX_ORIENTATIONS = 32
MAX_FILTER_SIZE = 127
FOUR_ANGLES = (0.0, 45.0, 90.0, 135.0)


@dataclass(frozen=True)
class GaborFilters:
    """The Gabor filters of Serre et al. (2007), inside a circular mask.

    Parameters
    ----------
    angles : sequence of float
        Preferred orientations in degrees, anticlockwise from horizontal.
    aspect_ratio : float
        The envelope's width over its length.
    wavelengths : dict, optional
        The wavelength in pixels for each filter size, such as ``{11: 3.5}``. By default it is
        about half the size. The envelope's sigma is always 0.8 wavelengths.
    """

    angles: tuple[float, ...] = FOUR_ANGLES
    aspect_ratio: float = 0.3
    wavelengths: Any = ()

    def __post_init__(self) -> None:
        set_field(self, "angles", check_angles(self.angles))
        check_number("aspect_ratio", self.aspect_ratio, 0, 10)
        pairs = (
            (check_sizes([size])[0], check_number("each wavelength", length, 2, MAX_FILTER_SIZE))
            for size, length in dict(self.wavelengths).items()
        )
        set_field(self, "wavelengths", tuple(sorted(pairs)))

    def wavelength(self, size: int) -> float:
        """That of the filters of one size, in pixels."""
        return dict(self.wavelengths).get(size, 2 * size / (4 - 0.025 * (size - 7)))

    def __call__(self, size: int) -> np.ndarray:
        across, along = _rotated_grid(size, self.angles)
        wavelength = self.wavelength(size)
        sigma = 0.8 * wavelength
        envelope = np.exp(-(across**2 + (self.aspect_ratio * along) ** 2) / (2 * sigma**2))
        inside = across**2 + along**2 <= size**2 / 4
        return unit_filters(envelope * np.cos(2 * np.pi * across / wavelength) * inside)


@dataclass(frozen=True)
class GaussianFilters:
    """Derivatives of a Gaussian whose sigma is a quarter of the size.

    Parameters
    ----------
    order : {1, 2}
        Which derivative.
    angles : sequence of float
        Preferred orientations in degrees, anticlockwise from horizontal.
    resampled : bool
        Make the four orientations as the 1999 code did, by turning one filter 45 degrees at a
        time with bilinear interpolation, instead of from the formula.
    """

    order: int = 1
    angles: tuple[float, ...] = FOUR_ANGLES
    resampled: bool = False

    def __post_init__(self) -> None:
        set_field(self, "angles", check_angles(self.angles))
        check_integer("order", self.order, 1, 2)
        if self.resampled and self.angles != FOUR_ANGLES:
            raise ValueError(f"resampled filters have the angles {FOUR_ANGLES}; leave out `angles`")

    def __call__(self, size: int) -> np.ndarray:
        if not self.resampled:
            return unit_filters(self._derivative(size, self.angles, sigma=size / 4))
        wide = math.ceil(size * math.sqrt(2)) | 1
        turns = [self._derivative(wide, (0.0,), sigma=size / 4)[0]]
        for _ in range(4):
            turns.append(_turn_45_degrees(turns[-1]))
        centre = slice((wide - size) // 2, (wide + size) // 2)
        return unit_filters(np.array(turns)[[4, 1, 2, 3], centre, centre])

    def _derivative(self, size: int, angles: tuple[float, ...], sigma: float) -> np.ndarray:
        across, along = _rotated_grid(size, angles)
        profile = -across if self.order == 1 else (across / sigma) ** 2 - 1
        return profile * np.exp(-(across**2 + along**2) / (2 * sigma**2))


@dataclass(frozen=True)
class EdgeAndBarFilters:
    """An edge filter at each angle, and then a bar filter at each angle.

    The edges are first derivatives of a Gaussian, two pixels narrower than the size. The bars are
    Gabors.

    Parameters
    ----------
    angles : sequence of float
        Preferred orientations in degrees, anticlockwise from horizontal.
    """

    angles: tuple[float, ...] = FOUR_ANGLES

    def __post_init__(self) -> None:
        set_field(self, "angles", check_angles(self.angles))
        check_integer("the number of angles", len(self.angles), 1, MAX_ORIENTATIONS // 2)

    def __call__(self, size: int) -> np.ndarray:
        check_integer("the size of edge and bar filters", size, 5, MAX_FILTER_SIZE)
        edges = np.pad(GaussianFilters(1, self.angles)(size - 2), ((0, 0), (1, 1), (1, 1)))
        return np.concatenate([edges, GaborFilters(self.angles)(size)])


@dataclass(frozen=True, init=False, repr=False, eq=False)
class CustomFilters:
    """Your own filters. Each is used with its mean removed and at unit length.

    Parameters
    ----------
    stacks : sequence of arrays
        One (orientation, n, n) array for each odd size n that the preset's bands name.
    """

    stacks: tuple[np.ndarray, ...]

    def __init__(self, stacks: Iterable[ArrayLike]) -> None:
        arrays = tuple(np.array(stack, dtype=np.float64) for stack in stacks)
        for index, stack in enumerate(arrays):
            if stack.ndim != 3 or stack.shape[1] != stack.shape[2] or stack.shape[1] % 2 == 0:
                raise ValueError(
                    f"stacks[{index}] has shape {stack.shape}; give (orientation, n, n) with n odd"
                )
            check_integer("the number of orientations", len(stack), 1, MAX_ORIENTATIONS)
            if not (np.isfinite(stack).all() and np.ptp(stack, axis=(1, 2)).all()):
                raise ValueError(
                    f"stacks[{index}] holds a constant or non-finite filter; remove it"
                )
            stack.setflags(write=False)
        if len({len(stack) for stack in arrays}) != 1:
            raise ValueError(
                "stacks must hold arrays that all have the same number of orientations"
            )
        if len({stack.shape for stack in arrays}) != len(arrays):
            raise ValueError("stacks holds two arrays of one size; join them into one")
        set_field(self, "stacks", arrays)

    def __call__(self, size: int) -> np.ndarray:
        for stack in self.stacks:
            if stack.shape[-1] == size:
                return unit_filters(stack / np.abs(stack).max(axis=(1, 2), keepdims=True))
        raise ValueError(f"a band needs filters of size {size}, which {self} lacks; add them")

    def __repr__(self) -> str:
        return f"CustomFilters(sizes {[stack.shape[-1] for stack in self.stacks]})"

    def __hash__(self) -> int:
        return hash(tuple(stack.shape for stack in self.stacks))

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, CustomFilters)
            and len(self.stacks) == len(other.stacks)
            and all(map(np.array_equal, self.stacks, other.stacks))
        )


Filters = GaborFilters | GaussianFilters | EdgeAndBarFilters | CustomFilters


def check_filters(filters: Any) -> None:
    if not isinstance(filters, Filters):
        raise TypeError(
            "filters must be GaborFilters, GaussianFilters, EdgeAndBarFilters or CustomFilters, "
            f"not {type(filters).__name__}; wrap your own arrays in hmax.CustomFilters"
        )


def check_sizes(sizes: Any) -> tuple[int, ...]:
    """The filter sizes of one band, in order."""
    if not isinstance(sizes, Iterable):
        raise ValueError(f"sizes must be a sequence, such as (7, 9), not {sizes!r}")
    checked = {check_integer("each of sizes", size, 3, MAX_FILTER_SIZE) for size in sizes}
    if not checked or any(size % 2 == 0 for size in checked):
        raise ValueError(f"sizes must be one or more odd numbers, not {sizes!r}")
    return tuple(sorted(checked))


@lru_cache(maxsize=256)
def preferences(filters: Filters, sizes: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Each channel's preferred angle in degrees, and its wavelength in pixels over these sizes.

    Where a bank does not state them, they are those of the grating that drives a filter most.
    """
    angles, wavelengths = zip(*(_best_gratings(filters(size)) for size in sizes), strict=True)
    if isinstance(filters, GaborFilters):
        wavelengths = tuple(np.full(len(filters.angles), filters.wavelength(n)) for n in sizes)
    stated = getattr(filters, "angles", angles[-1])
    return np.resize(stated, len(angles[-1])), np.exp(np.log(wavelengths).mean(axis=0))


def _best_gratings(filters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    side = max(128, 4 * filters.shape[-1])
    spectra = np.abs(np.fft.fft2(filters, (side, side))).reshape(len(filters), -1)
    down, right = np.fft.fftfreq(side)[np.array(np.divmod(spectra.argmax(axis=1), side))]
    return np.degrees(np.arctan2(right, down)) % 180, 1 / np.hypot(down, right)


def check_angles(angles: Iterable[float]) -> tuple[float, ...]:
    if not isinstance(angles, Iterable):
        raise ValueError(f"angles must be a sequence of degrees, such as (0, 90), not {angles!r}")
    checked = tuple(check_number("each of angles", angle, -360, 360) for angle in angles)
    check_integer("the number of angles", len(checked), 1, MAX_ORIENTATIONS)
    return checked


def _rotated_grid(size: int, angles: tuple[float, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's offset across and along the preferred edge: two (angle, size, size) arrays."""
    down, right = np.mgrid[:size, :size] - size // 2
    radians = np.radians(angles)[:, None, None]
    sin, cos = np.sin(radians), np.cos(radians)
    return right * sin + down * cos, right * cos - down * sin


def _turn_45_degrees(square: np.ndarray) -> np.ndarray:
    from scipy.ndimage import map_coordinates

    points = np.concatenate(_rotated_grid(len(square), (45.0,))) + len(square) // 2
    return map_coordinates(square, points, order=1, mode="grid-constant")


def unit_filters(filters: Array) -> Array:
    """Each of (orientation, n, n) filters with its mean removed, and at unit length."""
    centred = filters - filters.mean(axis=(1, 2), keepdims=True)
    return centred / root((centred**2).sum(axis=(1, 2), keepdims=True))
