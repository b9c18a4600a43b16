"""Named images, from any mix of files, folders, stacks and arrays, read only when needed."""

import os
import zlib
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path
from typing import TypedDict

import numpy as np
from PIL import Image, ImageOps

from hmax._checks import check_integer, check_number
from hmax.files.folders import list_images
from hmax.files.images import read_image, to_grey
from hmax.files.reading import StrPath, suffix_of
from hmax.files.stacks import STACK_SUFFIXES, Stack, open_stack

MAX_SIDE = 10_000

Source = StrPath | np.ndarray  # a file, a folder, a stack, or a 2-D array of real numbers
Images = Source | Iterable[Source]
Item = str | np.ndarray  # an image file's absolute path, or pixels


class ReadingOptions(TypedDict, total=False):
    """The keywords that every workflow takes. `hmax.features` describes them."""

    size: int | tuple[int, int] | None
    crop: bool | None
    background: float | None
    key: str | None
    layout: str | None


@dataclass(frozen=True)
class Preparation:
    """How a stored picture becomes the grey array that a model sees."""

    size: int | tuple[int, int] | None = None
    crop: bool = False
    background: float = 0.5

    def __post_init__(self) -> None:
        object.__setattr__(self, "background", check_number("background", self.background, 0, 1))
        if self.size is not None:
            sides = self.size if isinstance(self.size, Sequence) else (self.size, self.size)
            if len(sides) != 2:
                raise ValueError(f"size must be a number or (rows, columns), not {self.size!r}")
            checked = tuple(check_integer("size", side, 1, MAX_SIDE) for side in sides)
            object.__setattr__(self, "size", checked)
        elif self.crop:
            raise ValueError("cropping needs a size; give --size (size=) too")

    def __call__(self, name: str, item: Item) -> np.ndarray:
        if isinstance(item, str):
            grey = read_image(item, background=self.background)
        else:
            try:
                grey = to_grey(item, self.background)
            except ValueError as error:
                raise ValueError(f"{name}: {error}") from None
        if not isinstance(self.size, tuple) or grey.shape == self.size:
            return grey
        # In floating point, so that every bit depth of a picture shrinks to the same numbers.
        image = Image.fromarray(unit_scale(grey))
        resize = ImageOps.fit if self.crop else Image.Image.resize
        return np.asarray(resize(image, self.size[::-1], Image.Resampling.BILINEAR))


def unit_scale(grey: np.ndarray) -> np.ndarray:
    """A prepared image as float32, with the white of 8-bit images at 1."""
    return grey / np.float32(255) if grey.dtype == np.uint8 else grey


class ImageSet:
    """The images that the user named, in order.

    `names` has one entry for each image. `counts` says how many came from each path or array.
    """

    def __init__(
        self, given: Sequence[Source], key: str | None = None, layout: str | None = None
    ) -> None:
        self.names: list[str] = []
        self.counts: list[int] = []
        self._sources: list[Item | Stack] = []
        for source in given:
            if isinstance(source, str | os.PathLike):
                self._add_path(Path(source), len(given) == 1, key, layout)
            else:
                self.names.append(f"images[{len(self)}]")
                self.counts.append(1)
                self._sources.append(np.asarray(source))

    def __len__(self) -> int:
        return len(self.names)

    def items(self, start: int = 0) -> Generator[tuple[str, Item]]:
        """Yield each name from `start` on, with its file's path or its pixels."""
        for rows, source in self._rows():
            if wanted := rows[max(0, start - rows.start) :]:
                found = (
                    source.images(wanted[0] - rows[0]) if isinstance(source, Stack) else [source]
                )
                yield from zip((self.names[row] for row in wanted), found, strict=True)

    def locations(self) -> list[str]:
        """The absolute path of each image that is a file, and the name of any other."""
        return [
            source if isinstance(source, str) else self.names[row]
            for rows, source in self._rows()
            for row in rows
        ]

    def stamps(self) -> np.ndarray:
        """One number an image, which changes when its name or its contents do."""
        stamps = np.empty(len(self), np.uint64)
        for rows, source in self._rows():
            state = _state(source)
            for row in rows:
                digest = blake2b(f"{self.names[row]} {state}".encode(), digest_size=8).digest()
                stamps[row] = int.from_bytes(digest)
        return stamps

    def _rows(self) -> Iterator[tuple[range, Item | Stack]]:
        end = 0
        for source in self._sources:
            start, end = end, end + (source.n_images if isinstance(source, Stack) else 1)
            yield range(start, end), source

    def _add_path(self, path: Path, alone: bool, key: str | None, layout: str | None) -> None:
        shown, absolute = path.as_posix(), path.absolute()
        if not path.exists():
            raise FileNotFoundError(f"{path}: there is no such file or folder")
        if path.is_dir():
            found = list_images(path)
            names = found if alone else [f"{shown}/{name}" for name in found]
            self._sources += [f"{absolute}{os.sep}{name}" for name in found]
        elif suffix_of(path) in STACK_SUFFIXES:
            stack = open_stack(absolute, key, layout)
            indices = range(stack.n_images)
            has_many = stack.layout == "cells" or "n" in stack.layout
            names = [f"{shown}[{index}]" for index in indices] if has_many else [shown]
            self._sources.append(stack)
        else:
            names = [shown]
            self._sources.append(str(absolute))
        # A file's name may hold bytes that are not text, which no output format can store.
        self.counts.append(len(names))
        self.names += [os.fsencode(name).decode(errors="backslashreplace") for name in names]


def _state(source: Item | Stack) -> str:
    if isinstance(source, Stack):
        return f"{_state(str(source.path))} {source.key} {source.layout}"
    if isinstance(source, np.ndarray):
        return f"{source.shape} {source.dtype} {zlib.crc32(np.ascontiguousarray(source).data)}"
    status = os.stat(source)  # noqa: PTH116, since a Path for each file would double the time
    # Copying and unzipping restore the modification time, but not the change time.
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
