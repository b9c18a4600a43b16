"""Presets: plain, immutable descriptions of S1 and C1."""

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from hmax._checks import check_choice, check_integer, check_number, set_field
from hmax.layers._filters import (
    FOUR_ANGLES,
    MAX_FILTER_SIZE,
    EdgeAndBarFilters,
    Filters,
    GaborFilters,
    GaussianFilters,
    check_sizes,
)
from hmax.layers._layers import (
    MAX_POOLING,
    PIXELS,
    Filter,
    Layer,
    Layers,
    Opponents,
    Pool,
    Pyramid,
)

FLOOR = 0.1  # enough for the noise that JPEG leaves on black


@dataclass(frozen=True)
class Band:
    """A scale band: C1 is the maximum of S1 over its filter sizes and a square of pixels.

    Parameters
    ----------
    sizes : sequence of int
        Odd filter sizes, in pixels.
    pooling : int
        The side of the square. Squares lie ``ceil(pooling / 2)`` pixels apart.
    """

    sizes: tuple[int, ...]
    pooling: int

    def __post_init__(self) -> None:
        set_field(self, "sizes", check_sizes(self.sizes))
        set_field(self, "pooling", check_integer("pooling", self.pooling, 1, MAX_POOLING))

    @property
    def stride(self) -> int:
        return (self.pooling + 1) // 2


@dataclass(frozen=True)
class Preset:
    """Everything that decides C1. Vary one with `replace`.

    Parameters
    ----------
    filters : GaborFilters, GaussianFilters, EdgeAndBarFilters or CustomFilters
    bands : sequence of Band
    border : {"mirror", "zero", "blank"}
        Beyond the frame the image is mirrored, or is zero; or S1 is zero near the frame.
    grid : {"centred", "corner", "closed"}
        C1 cells lie symmetrically on the image, or hang from its top-left corner; "closed" also
        ends them with a row and a column of zeros.
    overhang : bool
        Whether learned S2 units may hang over the edge of C1, onto zeros.
    contrast_window : int
        If not 0, the odd side of the square over which contrast is normalised before S1.
    rectification : {"full", "half"}
        S1 takes the magnitude of a filter's response, or only its positive part.
    sqrt : bool
        Whether C1 is the square root of the pooled maximum.
    floor : float
        S1 divides as if every pixel also held this fraction of the image's brightness. Above 0,
        invisible noise on black is not magnified into a response.
    n_scales, scale_step : int, float
        The bands are applied to the image at this many sizes, each `scale_step` times smaller.
    colour : bool
        Whether the filters also see red against green, and yellow against blue.
    """

    filters: Filters
    bands: tuple[Band, ...]
    border: str = "mirror"
    grid: str = "centred"
    overhang: bool = False
    contrast_window: int = 0
    rectification: str = "full"
    sqrt: bool = False
    floor: float = 0.0
    n_scales: int = 1
    scale_step: float = 2**0.5
    colour: bool = False

    def __post_init__(self) -> None:
        bands = tuple(self.bands) if isinstance(self.bands, Iterable) else ()
        if not bands or not all(isinstance(band, Band) for band in bands):
            raise TypeError(
                f"bands must be a sequence of one or more hmax.Band, not {self.bands!r}"
            )
        set_field(self, "bands", bands)
        self.layers  # noqa: B018, since the layers check their own fields

    @cached_property
    def layers(self) -> Layers:
        """The layers that it stands for, up to "c1"."""
        layers: list[Layer] = []

        def add(kind: Any, name: str, *fields: Any) -> None:
            layers.append(kind(name, layers[-1].name if layers else PIXELS, *fields))

        if self.colour:
            add(Opponents, "opponents")
        if self.n_scales != 1:
            add(Pyramid, "pyramid", self.n_scales, self.scale_step)
        sizes = [band.sizes for band in self.bands]
        settings = self.border, self.contrast_window, self.rectification, self.floor
        add(Filter, "s1", self.filters, sizes, *settings)
        add(Pool, "c1", [band.pooling for band in self.bands], None, self.grid, bool(self.sqrt))
        return tuple(layers)

    @cached_property
    def n_orientations(self) -> int:
        """The number of channels in S1 and C1."""
        return len(self.filters(self.bands[0].sizes[0])) * (3 if self.colour else 1)

    @classmethod
    def from_wavelengths(
        cls, wavelengths: Iterable[float], angles: Iterable[float] = FOUR_ANGLES
    ) -> "Preset":
        """Gabor filters with one band for each wavelength, in pixels, from the shortest up.

        A filter is three wavelengths wide, and C1 pools over two.
        """
        if not isinstance(wavelengths, Iterable):
            raise ValueError(f"wavelengths must be a sequence, such as (4, 8), not {wavelengths!r}")
        longest = MAX_FILTER_SIZE // 3
        checked = {check_number("each wavelength in pixels", w, 2, longest) for w in wavelengths}
        by_size: dict[int, float] = {}
        for wavelength in sorted(checked):
            nearest_odd = 2 * round((3 * wavelength - 1) / 2) + 1
            by_size[max(nearest_odd, max(by_size, default=0) + 2)] = wavelength
        bands = tuple(Band((size,), round(2 * length)) for size, length in by_size.items())
        return cls(GaborFilters(tuple(angles), wavelengths=by_size), bands, floor=FLOOR)

    @classmethod
    def from_frequencies(
        cls,
        cycles_per_degree: Iterable[float],
        pixels_per_degree: float,
        angles: Iterable[float] = FOUR_ANGLES,
    ) -> "Preset":
        """Like `from_wavelengths`, for spatial frequencies on a stimulus of known visual angle."""
        scale = check_number("pixels_per_degree", pixels_per_degree, 1e-3, 1e6)
        if not isinstance(cycles_per_degree, Iterable):
            raise ValueError("cycles_per_degree must be a sequence, such as (1, 2, 4)")
        name = f"at {scale:g} pixels per degree, each of cycles_per_degree"
        lowest, highest = scale / (MAX_FILTER_SIZE // 3), scale / 2
        frequencies = [check_number(name, each, lowest, highest) for each in cycles_per_degree]
        return cls.from_wavelengths([scale / each for each in frequencies], angles)

    def replace(self, **changes: Any) -> "Preset":
        """A copy with some fields changed."""
        return dataclasses.replace(self, **changes)


_GABOR_BANDS = tuple(Band((7 + 4 * band, 9 + 4 * band), 8 + 2 * band) for band in range(8))
_GAUSSIAN_BANDS = (
    Band((7, 9), 4),
    Band((11, 13, 15), 6),
    Band((17, 19, 21), 9),
    Band((23, 25, 27, 29), 12),
)
_STOCK = Preset(
    EdgeAndBarFilters(), (Band((7,), 8),), overhang=True, sqrt=True, floor=FLOOR, n_scales=6
)
PRESETS = {
    "robust_gabor": Preset(GaborFilters(), _GABOR_BANDS, floor=FLOOR),
    "robust_gaussian": Preset(GaussianFilters(order=1), _GAUSSIAN_BANDS, floor=FLOOR),
    "stock": _STOCK,
    "colour": _STOCK.replace(colour=True),
    "gabor": Preset(GaborFilters(), _GABOR_BANDS),
    "serre2002": Preset(GaussianFilters(order=1), _GAUSSIAN_BANDS, "zero", "corner"),
    "riesenhuber1999": Preset(
        GaussianFilters(order=2, resampled=True), _GAUSSIAN_BANDS, "zero", "corner"
    ),
    "serre2007": Preset(GaborFilters(), _GABOR_BANDS, "blank", "closed", overhang=True),
    "contrast": Preset(
        GaussianFilters(order=1),
        (Band((7,), 6), Band((7,), 8), Band((9,), 10)),
        contrast_window=5,
        sqrt=True,
    ),
}


def get_preset(preset: str | Preset) -> Preset:
    """The `Preset` of a name, such as "robust_gabor" or "serre2002". An error lists them all."""
    return (
        preset if isinstance(preset, Preset) else PRESETS[check_choice("preset", preset, PRESETS)]
    )
