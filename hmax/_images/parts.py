"""The things that hold images: a file, a movie, an array, or a picture that Pillow opened."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from PIL import Image

from hmax._files.containers import checksum
from hmax._files.reading import RefusalError, reading
from hmax._images.decoding import decode_frames, decode_still, pixels_of

BLOCK_PIXELS = 2**18


class Part(Protocol):
    def blocks(self, indices: Sequence[int]) -> Iterator[np.ndarray]:
        """These images in order, a few at a time, as (image, rows, cols[, channel]) arrays."""

    def state(self) -> str:
        """A text that changes whenever the images do."""


@dataclass(frozen=True)
class FilePart:
    path: str  # absolute

    def state(self) -> str:
        with reading(self.path, "an image") as stream:
            return checksum(stream)


class StillFile(FilePart):
    def blocks(self, indices: Sequence[int]) -> Iterator[np.ndarray]:
        for _ in indices:
            yield decode_still(self.path)[None]


class MovieFile(FilePart):
    def blocks(self, indices: Sequence[int]) -> Iterator[np.ndarray]:
        return (frame[None] for frame in decode_frames(self.path, indices))


@dataclass(frozen=True)
class ArrayPart:
    """Anything that is sliced like an array: a tensor, or a dataset that is still on disk."""

    array: Any
    layout: str

    @property
    def n_images(self) -> int:
        return self.array.shape[self.layout.index("n")] if "n" in self.layout else 1

    def blocks(self, indices: Sequence[int]) -> Iterator[np.ndarray]:
        layout = self.layout
        order = [layout.index(axis) for axis in "nhwc" if axis in layout]
        area = self.array.shape[layout.index("h")] * self.array.shape[layout.index("w")]
        for run in _runs(indices, max(1, BLOCK_PIXELS // area)):
            index = tuple(run if axis == "n" else slice(None) for axis in layout)
            block = _to_numpy(self.array[index]).transpose(order)
            yield block if "n" in layout else block[None]

    def state(self) -> str:
        total = 0
        for block in self.blocks(range(self.n_images)):
            total = zlib.crc32(np.ascontiguousarray(block).data, total)
        return f"{tuple(self.array.shape)} {self.array.dtype} {total}"


@dataclass(frozen=True)
class OpenedPicture:
    image: Image.Image

    def blocks(self, indices: Sequence[int]) -> Iterator[np.ndarray]:
        try:
            pixels = pixels_of(self.image)
        except (OSError, SyntaxError, ValueError, AttributeError, AssertionError) as error:
            raise RefusalError(
                f"Pillow cannot give its pixels ({error}). If its file is closed, give the path"
            ) from error
        return (pixels[None] for _ in indices)

    def state(self) -> str:
        return ArrayPart(pixels := pixels_of(self.image), "hwc"[: pixels.ndim]).state()


def check_numbers(dtype: np.dtype) -> None:
    if dtype.kind not in "buif":
        raise RefusalError(f"holds values of type {dtype}, but pixels must be real numbers")


def _runs(indices: Sequence[int], longest: int) -> Iterator[slice]:
    """Consecutive indices, as slices."""
    if isinstance(indices, range) and indices.step == 1:
        yield from (slice(at, min(at + longest, indices.stop)) for at in indices[::longest])
        return
    start = 0
    for end in range(1, len(indices) + 1):
        if end == len(indices) or end - start == longest or indices[end] != indices[end - 1] + 1:
            yield slice(indices[start], indices[end - 1] + 1)
            start = end


def _to_numpy(array: Any) -> np.ndarray:
    if hasattr(array, "detach"):  # a PyTorch tensor, perhaps on a GPU or of a type NumPy lacks
        array = array.detach().cpu()
        array = array.float() if array.is_floating_point() and array.element_size() < 4 else array
    if np.ma.is_masked(array):
        raise RefusalError("has masked pixels; fill them with a grey level")
    array = np.asarray(array)
    check_numbers(array.dtype)
    return array
