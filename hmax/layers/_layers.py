"""The kinds of layer. Each is a frozen description; `hmax.cascade` runs a list of them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from hmax._checks import check_choice, check_integer, check_number, set_field
from hmax.layers._filters import FOUR_ANGLES, Filters, check_angles, check_filters, check_sizes

if TYPE_CHECKING:
    from hmax.layers._codebook import Codebook
    from hmax.layers._prototypes import Prototypes

PIXELS = "pixels"  # the input of a first layer
MAX_LAYERS = 64
MAX_SIZES = 64
MAX_POOLING = 128
# Under a contrast window, contrast below this fraction of the image's RMS is not amplified.
CONTRAST_FLOOR = 0.04
# Receptors see black as this fraction of the brightest pixel, so noise on black is not magnified.
DARK_LEVEL = 0.02
# The square root of an average is sqrt(x + this) - sqrt(this), whose slope at 0 is finite.
ROOT_FLOOR = 1e-4
# A RegionPool does not amplify a map whose squared length is below this.
LENGTH_FLOOR = 1e-4

_CELLS = ("Filter", "Edges", "Pool", "Match", "Compete", "Corners")


@dataclass(frozen=True)
class Layer:
    """What every layer has: its own `name`, and that of its `input`, a layer or "pixels"."""

    name: str
    input: str

    _reads: ClassVar[tuple[str, ...]] = ()  # the kinds of layer that may be its input


@dataclass(frozen=True)
class Opponents(Layer):
    """Colour as three planes: luminance, red against green, and yellow against blue.

    The two colour planes are differences around the image's brightness, so in a grey image
    they are flat, and filters do not respond to them.
    """

    _reads = (PIXELS,)


@dataclass(frozen=True)
class Receptors(Layer):
    """The square root of each pixel's fraction of the brightest, which lifts detail in shadow.

    With `colour`, red, green and blue stay apart, as three planes.
    """

    colour: bool = True

    _reads = (PIXELS,)


@dataclass(frozen=True)
class Pyramid(Layer):
    """The image at `n_scales` sizes, each `step` times smaller than the last."""

    n_scales: int
    step: float = 2**0.25

    _reads = (PIXELS, "Opponents", "Receptors")

    def __post_init__(self) -> None:
        set_field(self, "n_scales", check_integer("n_scales", self.n_scales, 1, 32))
        set_field(self, "step", check_number("step", self.step, 1.01, 4))


@dataclass(frozen=True)
class Filter(Layer):
    """Simple cells (S1): a filter's rectified response, over the length of the pixels under it.

    Parameters
    ----------
    filters : GaborFilters, GaussianFilters, EdgeAndBarFilters or CustomFilters
    sizes : sequence of sequences of int
        The odd filter sizes of each band, such as ``[(7, 9), (11, 13)]``.
    border, contrast_window, rectification, floor
        As in `hmax.Preset`.
    """

    filters: Filters
    sizes: tuple[tuple[int, ...], ...]
    border: str = "mirror"
    contrast_window: int = 0
    rectification: str = "full"
    floor: float = 0.0

    _reads = (PIXELS, "Opponents", "Pyramid")

    def __post_init__(self) -> None:
        check_filters(self.filters)
        bands = self.sizes if isinstance(self.sizes, Iterable) else ()
        set_field(self, "sizes", tuple(map(check_sizes, bands)))
        check_integer("the number of filter sizes", sum(map(len, self.sizes)), 1, MAX_SIZES)
        check_choice("border", self.border, ("mirror", "zero", "blank"))
        check_choice("rectification", self.rectification, ("full", "half"))
        set_field(self, "floor", check_number("floor", self.floor, 0, 10))
        width = check_integer("contrast_window", self.contrast_window, 0, 63)
        if width and (width % 2 == 0 or width < 3 or self.border != "mirror" or self.floor):
            raise ValueError(
                'contrast_window must be 0, or odd and above 1 with border="mirror" and floor=0'
            )


@dataclass(frozen=True)
class Edges(Layer):
    """Sharply tuned simple cells (S1), on the gradient of each square of 2 x 2 pixels.

    A cell gives the gradient's length times the eighth power of its cosine with the cell's own
    direction, in whichever colour plane that is greatest.

    Parameters
    ----------
    signed : bool
        Whether dark-to-light and light-to-dark edges have channels of their own.
    angles : sequence of float
        Preferred orientations in degrees, anticlockwise from horizontal.
    """

    signed: bool = False
    angles: tuple[float, ...] = FOUR_ANGLES

    _reads = ("Receptors", "Pyramid")

    def __post_init__(self) -> None:
        set_field(self, "signed", bool(self.signed))
        set_field(self, "angles", check_angles(self.angles))

    @property
    def normals(self) -> np.ndarray:
        """The (right, down) unit vector across an edge of each angle."""
        return np.c_[np.sin(np.radians(self.angles)), np.cos(np.radians(self.angles))]


@dataclass(frozen=True)
class Pool(Layer):
    """Complex cells (C1, or a local C2): the maximum over a band's sizes and a square of places.

    Parameters
    ----------
    window : int or sequence of int
        The side of the square, in units of the input. Give one, or one for each band of filters.
    stride : int or sequence of int, optional
        The distance between squares. By default half the window, rounded up.
    grid, sqrt
        As in `hmax.Preset`.
    n_scales : int
        How many neighbouring bands each unit also pools. Of each coarser band, it takes the
        square nearest to its own.
    average : bool
        Take a mean over the square, weighted towards its middle, instead of the maximum.
    """

    window: Any
    stride: Any = None
    grid: str = "centred"
    sqrt: bool = False
    n_scales: int = 1
    average: bool = False

    _reads = _CELLS

    def __post_init__(self) -> None:
        windows = _one_for_each_band("window", self.window)
        halves = tuple((window + 1) // 2 for window in windows)
        strides = halves if self.stride is None else _one_for_each_band("stride", self.stride)
        strides = strides * len(windows) if len(strides) == 1 else strides
        if len(strides) != len(windows) or any(map(int.__gt__, strides, windows)):
            raise ValueError("give one stride, or one for each window, and none above its window")
        set_field(self, "window", windows)
        set_field(self, "stride", strides)
        check_choice("grid", self.grid, ("centred", "corner", "closed"))
        if self.average and self.grid == "closed":
            raise ValueError('an average needs the grid "centred" or "corner"')
        set_field(self, "n_scales", check_integer("n_scales", self.n_scales, 1, 32))

    def square(self, band: int) -> tuple[int, int]:
        """The window and stride of a band. Each scale of a pyramid goes through them again."""
        return self.window[band % len(self.window)], self.stride[band % len(self.window)]


@dataclass(frozen=True)
class Match(Layer):
    """Learned simple cells (S2, S3): a Gaussian of each window's distance from a prototype.

    Parameters
    ----------
    prototypes : Prototypes
    output : {"response", "distance", "squared"}
        ``exp(-d**2 / alpha)``, the distance d itself, or its square.
    """

    prototypes: "Prototypes"
    output: str = "response"

    _reads = ("Pool",)

    def __post_init__(self) -> None:
        if not hasattr(self.prototypes, "groups"):
            raise TypeError("prototypes must be hmax.layers.Prototypes; wrap your arrays in that")
        check_choice("output", self.output, ("response", "distance", "squared"))


@dataclass(frozen=True)
class Compete(Layer):
    """Learned simple cells (S2, S3) that inhibit each other, so that few respond in each place.

    A window x is divided by ``sqrt(|x|**2 + floor)`` and matched with the codebook. Each response
    then loses `inhibition` times the strongest in its place, and is rectified.

    Parameters
    ----------
    codebook : Codebook
    strides : int or sequence of int
        The distance between windows, in cells. Give one, or one for each band; 0 skips a band.
    spacing : int
        The distance between the cells that a window reads.
    floor, inhibition : float
    """

    codebook: "Codebook"
    strides: Any = 1
    spacing: int = 1
    floor: float = 1.0
    inhibition: float = 0.6

    _reads = ("Pool", "Receptors", "Pyramid")

    def __post_init__(self) -> None:
        if not hasattr(self.codebook, "axes"):
            raise TypeError("codebook must be an hmax.layers.Codebook; wrap your arrays in that")
        set_field(self, "strides", _one_for_each_band("stride", self.strides, least=0))
        set_field(self, "spacing", check_integer("spacing", self.spacing, 1, 8))
        set_field(self, "floor", check_number("floor", self.floor, 1e-6, 1e6))
        set_field(self, "inhibition", check_number("inhibition", self.inhibition, 0, 1))

    def stride(self, band: int) -> int:
        return self.strides[band % len(self.strides)]


@dataclass(frozen=True)
class Corners(Layer):
    """The hard-wired S2 of standard HMAX: four channels at the corners of 3 x 3 cells."""

    _reads = ("Pool",)


@dataclass(frozen=True)
class GlobalPool(Layer):
    """Each channel's best response over all places and bands (C2). Of distances, the least."""

    _reads = _CELLS


@dataclass(frozen=True)
class RegionPool(Layer):
    """Each channel's maximum in each of `n_regions` x `n_regions` parts of each band.

    Neighbouring regions overlap by half. Each band's map is then brought to unit length. Its size
    does not depend on the image's, and it is zero where the image holds no unit to pool.
    """

    n_regions: int = 1

    _reads = (*_CELLS, "RegionPool")

    def __post_init__(self) -> None:
        set_field(self, "n_regions", check_integer("n_regions", self.n_regions, 1, 16))


Layers = tuple[Layer, ...]


def check_layers(layers: Any) -> Layers:
    """A list of layers, each of which reads an earlier one of a kind that it can take."""
    if not isinstance(layers, Sequence) or not all(isinstance(each, Layer) for each in layers):
        raise TypeError("layers must be a list of the layers in hmax.layers")
    check_integer("the number of layers", len(layers), 1, MAX_LAYERS)
    earlier: dict[str, Any] = {PIXELS: None}
    for layer in layers:
        name = layer.name
        if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z]\w*", name) or name in earlier:
            raise ValueError(
                f"a layer cannot be named {name!r}; give each its own name, of letters and digits"
            )
        source = earlier[check_choice(f"the input of {name}", layer.input, earlier)]
        kind = PIXELS if source is None else type(source).__name__
        if kind not in layer._reads:
            raise ValueError(
                f"{name} cannot read {layer.input}: the input of a {type(layer).__name__} must "
                f"be {' or '.join(layer._reads)}"
            )
        if isinstance(layer, Pool | RegionPool) and gives_distances(source):
            raise ValueError(f'{name} pools {layer.input}, which so needs output="response"')
        below = leading_to(layers[: len(earlier) - 1], [layer.input])
        if isinstance(layer, Match):
            layer.prototypes.check_input(below)
        if isinstance(layer, Edges | Compete) and not any(map(_fixes_brightness, below)):
            raise ValueError(f"{name} depends on what white is; put Receptors before {layer.input}")
        earlier[name] = layer
    return tuple(layers)


def leading_to(layers: Sequence[Layer], names: Iterable[str]) -> Layers:
    """The layers of these names and all that they depend on, in order."""
    needed = set(names)
    for layer in reversed(layers):
        if layer.name in needed:
            needed.add(layer.input)
    return tuple(layer for layer in layers if layer.name in needed)


def top_layers(layers: Layers) -> list[str]:
    """The names of the layers that no other reads."""
    inputs = {layer.input for layer in layers}
    return [layer.name for layer in layers if layer.name not in inputs]


def sees_colour(layers: Iterable[Any]) -> bool:
    return any(isinstance(layer, Opponents) or getattr(layer, "colour", False) for layer in layers)


def _fixes_brightness(layer: Layer) -> bool:
    return isinstance(layer, Receptors | Filter)


def gives_distances(layer: Layer | None) -> bool:
    return isinstance(layer, Match) and layer.output != "response"


def _one_for_each_band(name: str, value: Any, least: int = 1) -> tuple[int, ...]:
    values = value if isinstance(value, Iterable) else [value]
    checked = tuple(check_integer(name, each, least, MAX_POOLING) for each in values)
    check_integer(f"the number of {name}s", len(checked), 1, MAX_SIZES)
    return checked
