"""Presets: plain, immutable descriptions of S1 and C1."""

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from hmax._checks import check_choice, check_integer
from hmax.layers.filters import MAX_FILTER_SIZE, Filters, GaborFilters, GaussianFilters

MAX_SIZES = 64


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
        if not isinstance(self.sizes, Iterable):
            raise ValueError(f"sizes must be a sequence, such as (7, 9), not {self.sizes!r}")
        sizes = {check_integer("each of sizes", size, 3, MAX_FILTER_SIZE) for size in self.sizes}
        if not sizes or any(size % 2 == 0 for size in sizes):
            raise ValueError(f"sizes must be one or more odd numbers, not {self.sizes!r}")
        object.__setattr__(self, "sizes", tuple(sorted(sizes)))
        object.__setattr__(self, "pooling", check_integer("pooling", self.pooling, 1, 128))

    @property
    def stride(self) -> int:
        return (self.pooling + 1) // 2


@dataclass(frozen=True)
class Preset:
    """Everything that decides C1. Vary one with `replace`.

    Parameters
    ----------
    filters : GaborFilters, GaussianFilters or CustomFilters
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
    """

    filters: Filters
    bands: tuple[Band, ...]
    border: str = "mirror"
    grid: str = "centred"
    overhang: bool = False
    contrast_window: int = 0
    rectification: str = "full"
    sqrt: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.filters, Filters):
            raise TypeError(
                "filters must be GaborFilters, GaussianFilters or CustomFilters, not "
                f"{type(self.filters).__name__}; wrap your own arrays in hmax.CustomFilters"
            )
        bands = tuple(self.bands) if isinstance(self.bands, Iterable) else ()
        if not bands or not all(isinstance(band, Band) for band in bands):
            raise TypeError(
                f"bands must be a sequence of one or more hmax.Band, not {self.bands!r}"
            )
        object.__setattr__(self, "bands", bands)
        check_integer("the number of filter sizes", sum(len(b.sizes) for b in bands), 1, MAX_SIZES)
        check_choice("border", self.border, ("mirror", "zero", "blank"))
        check_choice("grid", self.grid, ("centred", "corner", "closed"))
        check_choice("rectification", self.rectification, ("full", "half"))
        if check_integer("contrast_window", self.contrast_window, 0, 63) and (
            self.contrast_window % 2 == 0 or self.contrast_window < 3 or self.border != "mirror"
        ):
            raise ValueError('contrast_window must be 0, or odd and above 1 with border="mirror"')

    @cached_property
    def n_orientations(self) -> int:
        return len(self.filters(self.bands[0].sizes[0]))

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
PRESETS = {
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
    """The preset of a name: "gabor", "serre2002", "riesenhuber1999", "serre2007" or "contrast"."""
    return (
        preset if isinstance(preset, Preset) else PRESETS[check_choice("preset", preset, PRESETS)]
    )
