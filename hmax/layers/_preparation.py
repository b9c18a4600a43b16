"""How a stored picture becomes the pixels that a model sees. `hmax._images` carries it out."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any

from hmax._checks import check_choice, check_integer, check_number, set_field

MAX_SIDE = 10_000
LEVELS = ("kept", "mended", "brightened", "stretched")

Shape = tuple[int, int]  # rows, columns


@dataclass(frozen=True, repr=False)
class Preparation:
    """What a model does to each image first. What you leave out stays as the model has it.

    Parameters
    ----------
    size : int, (rows, columns) or "native"
        Resize every image to this, or with "native" leave each at its own size.
    crop : bool
        Trim the longer side to the shape of `size`, instead of stretching.
    background : float
        The grey under transparent parts, from 0 to 1. By default 0.5.
    pixel_range : (black, white)
        The numbers that stand for black and white, such as (-1, 1) for signed stimuli.
    area : int
        Unless `size` is given, scale every image to this many pixels and keep its shape.
    levels : {"kept", "mended", "brightened", "stretched"}
        "mended" replaces hot and dead pixels. "brightened" does so, and scales the brightest
        pixel to white. "stretched" also makes the darkest black.
    signed : {"warn", "refuse", "allow"}
        What to do about an image with negative pixels, unless its levels are scaled.
    thumbnail : int
        Last of all, scale to the area of a square with this side, with a side ratio of at most
        4, as classifiers do.
    colour : bool
        Keep red, green and blue apart.

    Examples
    --------
    >>> model = hmax.StandardHMAX(preparation=hmax.Preparation(size=128, pixel_range=(-1, 1)))
    """

    size: Any = None
    crop: bool | None = None
    background: float | None = None
    pixel_range: tuple[float, float] | None = None
    _: dataclasses.KW_ONLY
    area: int | None = None
    levels: str | None = None
    signed: str | None = None
    thumbnail: int | None = None
    colour: bool | None = None

    def __post_init__(self) -> None:
        checks = {
            "size": _check_size,
            "crop": bool,
            "background": lambda value: check_number("background", value, 0, 1),
            "pixel_range": _check_range,
            "area": lambda value: check_integer("area", value, 1, MAX_SIDE**2),
            "levels": lambda value: check_choice("levels", value, LEVELS),
            "signed": lambda value: check_choice("signed", value, ("warn", "refuse", "allow")),
            "thumbnail": lambda value: check_integer("thumbnail", value, 8, MAX_SIDE),
            "colour": bool,
        }
        for name, value in self.given().items():
            set_field(self, name, checks[name](value))

    def __repr__(self) -> str:
        return f"Preparation({', '.join(f'{k}={v!r}' for k, v in self.given().items())})"

    def given(self) -> dict[str, Any]:
        """The fields that are set."""
        return {name: value for name, value in vars(self).items() if value is not None}

    def updated(self, changes: "Preparation | None") -> "Preparation":
        """A copy in which the fields that `changes` sets replace these."""
        if changes is None:
            return self
        if not isinstance(changes, Preparation):
            raise TypeError(f"preparation must be an hmax.Preparation, not {changes!r}")
        return dataclasses.replace(self, **changes.given())

    @property
    def resizes(self) -> bool:
        """Whether it may change an image's shape."""
        is_scaled = self.size != "native" and (self.size or self.area)
        return bool(is_scaled or self.crop or self.thumbnail)

    def resized_shape(self, shape: Shape) -> Shape:
        """The shape of an image once `size` or `area` has been applied."""
        if isinstance(self.size, tuple):
            return self.size
        if self.size == "native" or self.area is None:
            return shape
        zoom = math.sqrt(self.area / (shape[0] * shape[1]))
        rows, cols = (min(max(1, round(side * zoom)), self.area) for side in shape)
        return rows, cols

    def final_shape(self, shape: Shape) -> Shape:
        """The shape in which the model gets an image."""
        rows, cols = self.resized_shape(shape)
        if self.thumbnail is None:
            return rows, cols
        stretch = min(max(math.sqrt(rows / cols), 0.5), 2)
        return round(self.thumbnail * stretch), round(self.thumbnail / stretch)

    def kept_box(self, shape: Shape) -> tuple[float, float, float, float]:
        """The left, top, right and bottom of the part of an image that the model sees."""
        rows, cols = shape
        if not self.crop:
            return 0, 0, cols, rows
        if not isinstance(self.size, tuple):
            raise ValueError("`crop` needs a shape to crop to; give `size` too")
        ratio = self.size[1] / self.size[0]
        left, top = max(0, cols - rows * ratio) / 2, max(0, rows - cols / ratio) / 2
        return left, top, cols - left, rows - top


def _pair(value: Any) -> tuple[Any, ...]:
    return tuple(value) if hasattr(value, "__len__") and not isinstance(value, str) else ()


def _check_size(size: Any) -> Any:
    if isinstance(size, str) and size == "native":
        return size
    sides = _pair(size) if hasattr(size, "__len__") else (size, size)
    if len(sides) != 2:
        raise ValueError(f'size must be a number, (rows, columns) or "native", not {size!r}')
    return tuple(check_integer("size", side, 1, MAX_SIDE) for side in sides)


def _check_range(pixel_range: Any) -> tuple[float, ...]:
    ends = tuple(check_number("pixel_range", end, -1e30, 1e30) for end in _pair(pixel_range))
    if len(ends) != 2 or ends[0] >= ends[1]:
        raise ValueError(
            f"pixel_range must be (black, white) with black the lower, such as (-1, 1), not "
            f"{pixel_range!r}"
        )
    return ends
