"""The table of a layer's units: a name, a place and a preference for each."""

import math
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, islice, product
from typing import Any

import numpy as np

from hmax.layers._filters import preferences
from hmax.layers._geometry import Grid, Grids
from hmax.layers._preparation import Preparation, Shape

# The type of each field, and its value where it does not apply.
FIELDS: dict[str, tuple[type, float]] = {
    "x": (np.float32, math.nan),
    "y": (np.float32, math.nan),
    "size": (np.float32, math.nan),
    "scale": (np.int32, -1),
    "channel": (np.int32, -1),
    "orientation": (np.float32, math.nan),
    "wavelength": (np.float32, math.nan),
    "prototype": (np.int32, -1),
}


@dataclass(frozen=True)
class Block:
    """Units that fill an array. A large layer is millions of units, but only a few blocks.

    `labels` has the texts along each axis of the array, which join to a unit's name. Each of
    `fields` broadcasts to the array's shape.
    """

    labels: tuple[Sequence[str], ...]
    fields: dict[str, Any]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.labels))

    def field(self, name: str) -> np.ndarray:
        dtype, missing = FIELDS[name]
        return np.broadcast_to(np.asarray(self.fields.get(name, missing), dtype), self.shape)


class Units(Mapping[str, np.ndarray]):
    """One array for each field, with an entry for each unit. It is made when you ask for it."""

    def __init__(self, blocks: Sequence[Block]) -> None:
        self.blocks = [block for block in blocks if math.prod(block.shape)]
        self.names = Names(self.blocks)

    def __getitem__(self, name: str) -> np.ndarray:
        return np.concatenate(list(self.pieces(name)))

    def __iter__(self) -> Iterator[str]:
        return iter(FIELDS)

    def __len__(self) -> int:
        return len(FIELDS)

    def __repr__(self) -> str:
        return f"<{', '.join(self)} of {len(self.names):,} units>"

    def part(self, columns: range) -> "Units":
        """The units of whole blocks, such as those of one layer."""
        starts = accumulate((math.prod(block.shape) for block in self.blocks), initial=0)
        pairs = zip(starts, self.blocks, strict=False)
        return Units([block for start, block in pairs if start in columns])

    def pieces(self, name: str) -> Iterator[np.ndarray]:
        """A field, one block at a time."""
        return (block.field(name).ravel() for block in self.blocks)


class Names(Sequence[str]):
    """The units' names. As a list of strings they would take twenty times their responses."""

    def __init__(self, blocks: Sequence[Block]) -> None:
        self._blocks = blocks
        self._starts = list(accumulate((math.prod(block.shape) for block in blocks), initial=0))

    def __len__(self) -> int:
        return self._starts[-1]

    def __iter__(self) -> Iterator[str]:
        for block in self._blocks:
            yield from map("".join, product(*block.labels))

    def __getitem__(self, index: Any) -> Any:
        chosen = range(len(self))[index]
        if isinstance(chosen, range):
            return [self[each] for each in chosen]
        number = bisect_right(self._starts, chosen) - 1
        block = self._blocks[number]
        place = np.unravel_index(chosen - self._starts[number], block.shape)
        return "".join(texts[at] for texts, at in zip(block.labels, place, strict=True))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Sequence) or len(other) != len(self):
            return False
        return all(mine == theirs for mine, theirs in zip(self, other, strict=True))

    def __repr__(self) -> str:
        return f"[{', '.join(map(repr, islice(self, 3)))}, ... {len(self):,} names]"

    @cached_property
    def longest(self) -> int:
        """The length of the longest name."""
        return max(sum(max(map(len, texts)) for texts in block.labels) for block in self._blocks)


@dataclass(frozen=True)
class Frame:
    """Turns places in a prepared image back into places in the image as it was given."""

    left: float
    top: float
    zoom_across: float
    zoom_down: float

    @classmethod
    def of(cls, preparation: Preparation, shape: Shape) -> "Frame":
        left, top, right, bottom = preparation.kept_box(shape)
        rows, cols = preparation.final_shape(shape)
        return cls(left, top, (right - left) / cols, (bottom - top) / rows)

    def x(self, x: Any) -> Any:
        return self.left + x * self.zoom_across

    def y(self, y: Any) -> Any:
        return self.top + y * self.zoom_down


def describe_grids(layer: str, grids: Grids, frame: Frame) -> list[Block]:
    """A block for each of a layer's maps."""
    shares_bands = len({grid.band for grid in grids}) < len(grids)
    return [_describe(layer, grid, frame, shares_bands) for grid in grids]


def _describe(layer: str, grid: Grid, frame: Frame, shares_bands: bool) -> Block:
    channels = np.arange(grid.channels)[:, None, None]
    down, across = grid.down, grid.across
    height, width = down.span + down.reach, across.span + across.reach
    fields = {
        # Less a half, so that the middle of the first pixel is 0, as its index is.
        "x": frame.x(across.centres) - 0.5,
        "y": frame.y(down.centres)[:, None] - 0.5,
        "size": max(height * frame.zoom_down, width * frame.zoom_across),
        "scale": grid.band,
        "channel": channels,
    }
    if grid.filters is not None:
        angles, wavelengths = preferences(grid.filters, grid.sizes)
        zoom = grid.zoom * math.sqrt(frame.zoom_down * frame.zoom_across)
        fields["orientation"] = np.resize(angles, channels.shape)
        fields["wavelength"] = np.resize(wavelengths, channels.shape) * zoom
        if grid.band < 0:
            del fields["wavelength"]  # it pools them all
    elif grid.angles:
        fields["orientation"] = np.resize(grid.angles, channels.shape)
    elif grid.tuning != "pixel":
        fields["prototype"] = grid.first + channels

    if grid.band < 0:
        return Block(([f"{layer}_{name}" for name in _channel_names(grid)], [""], [""]), fields)
    size = f"n{grid.sizes[0]}_" if shares_bands and grid.filters is not None else ""
    names = [f"{layer}_b{grid.band}_{size}{name}" for name in _channel_names(grid)]
    rows = [f"_r{row}" for row in range(down.n_units)]
    return Block((names, rows, [f"_c{col}" for col in range(across.n_units)]), fields)


def _channel_names(grid: Grid) -> list[str]:
    if grid.tuning == "prototype":
        return [f"p{grid.sizes[0]}_{grid.first + index}" for index in range(grid.channels)]
    if grid.tuning == "corners":
        digits = "01234567"[: round(grid.channels**0.25)]
        return ["".join(reversed(corners)) for corners in product(digits, repeat=4)]
    return [f"o{index}" for index in range(grid.channels)]
