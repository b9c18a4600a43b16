"""From whatever the user passes as `images` to checked stacks, and on to C1."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from dataclasses import dataclass
from typing import Any

import numpy as np

from hmax.files.images import MAX_PIXELS, read_image
from hmax.layers.c1 import C1Stack, compute_c1
from hmax.layers.presets import Preset, get_preset
from hmax.layers.runtime import count_threads, map_on_threads

# An (n, rows, cols) array, a sequence of 2-D arrays or paths, or a KeptC1.
Images = Any
ShapeCheck = Callable[[tuple[int, int], str], None]

_BATCH_IMAGES = 256
_BATCH_PIXELS = 2**20
_TO_GREY = "convert colour to grey first (skimage.color.rgb2gray), or pass the files' paths"


@dataclass(frozen=True)
class KeptC1:
    """C1 that was computed once, to be passed as `images` to models that differ only above it."""

    batches: list[tuple[np.ndarray, C1Stack]]

    def __len__(self) -> int:
        return sum(len(indices) for indices, _ in self.batches)


def keep_c1(images: Images, preset: str | Preset, n_threads: int | None = None) -> KeptC1:
    """The models that it is passed to may use any of the preset's bands."""
    batches = c1_batches(check_images(images), get_preset(preset), count_threads(n_threads))
    return KeptC1(list(batches))


def check_images(images: Images) -> Images:
    """A stack or a list that is not empty. Each image is checked when it is read."""
    if isinstance(images, KeptC1):
        return images
    if isinstance(images, str | bytes | os.PathLike):
        raise TypeError(f"images is one path, {images!r}; pass a list of image files")
    if not isinstance(images, Iterable) or isinstance(images, Mapping | Set):
        raise TypeError(
            f"images is a {type(images).__name__}; pass an (n, rows, cols) array, or a list of "
            "2-D arrays or paths"
        )
    shape = tuple(getattr(images, "shape", (0,)))
    if len(shape) not in (1, 3):
        remedy = _TO_GREY if len(shape) > 3 else "wrap one image in a list, or reshape flat rows"
        raise ValueError(f"images has shape {shape}, but must be (n, rows, cols): {remedy}")
    if len(shape) == 3 and shape[2] <= 4:
        raise ValueError(f"images has shape {shape}, which looks like one colour image: {_TO_GREY}")
    images = images if len(shape) == 3 else list(images)
    if len(images) == 0:
        raise ValueError("images is empty; pass at least one image")
    return images


def check_image(image: Any, name: str = "image") -> np.ndarray:
    """One image or path as a finite 2-D array of uint8, float32 or float64."""
    if isinstance(image, str | os.PathLike):
        return read_image(image)
    if getattr(image, "mode", None) == "P" or np.ma.is_masked(image):
        raise ValueError(f"{name} holds palette indices or masked pixels; pass its grey levels")
    try:
        array = np.asarray(image)
    except ValueError as error:
        raise ValueError(f"{name} has rows of unequal length; pass a 2-D array") from error
    if array.ndim != 2:
        remedy = _TO_GREY if array.ndim == 3 else "pass a 2-D array or a path"
        raise ValueError(f"{name} has shape {array.shape}, but must be (rows, cols): {remedy}")
    return _check_pixels(array[None], [name])[0]


def image_batches(
    images: Images, n_threads: int, chosen: np.ndarray | None = None
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The `chosen` of checked `images`, as (indices, stack) pairs of modest size, in any order."""
    indices = np.arange(len(images)) if chosen is None else chosen
    budget = _BATCH_PIXELS * min(n_threads, 4)
    if not isinstance(images, list):
        _check_size(images.shape[1:], "each of images")
        count = min(_BATCH_IMAGES, max(1, budget // (images.shape[1] * images.shape[2])))
        for start in range(0, len(indices), count):
            own = indices[start : start + count]
            stack = np.asanyarray(images[start : start + count] if chosen is None else images[own])
            yield own, _check_pixels(stack, [f"images[{index}]" for index in own.tolist()])
        return

    groups: dict[Any, dict[int, np.ndarray]] = {}
    n_pixels = n_images = 0
    for done, (index, image) in enumerate(_read_each(images, indices.tolist(), n_threads), 1):
        groups.setdefault((image.shape, image.dtype), {})[index] = image
        n_pixels, n_images = n_pixels + image.size, n_images + 1
        if n_pixels >= budget or n_images == _BATCH_IMAGES or done == len(indices):
            for group in groups.values():
                yield np.array(list(group)), np.array(list(group.values()))
            groups, n_pixels, n_images = {}, 0, 0


def c1_batches(
    images: Images,
    preset: Preset,
    n_threads: int,
    check_shape: ShapeCheck = lambda shape, name: None,
    chosen: np.ndarray | None = None,
) -> Iterator[tuple[np.ndarray, C1Stack]]:
    """The C1 of the `chosen` of checked `images`, as (indices, C1) pairs."""
    if isinstance(images, KeptC1):
        for indices, c1 in images.batches:
            rows = slice(None) if chosen is None else np.isin(indices, chosen)
            if len(indices[rows]):
                check_shape(c1.image_shape, f"images[{indices[rows][0]}]")
                yield indices[rows], c1.select(rows, preset)
        return
    for indices, stack in image_batches(images, n_threads, chosen):
        check_shape(stack.shape[1:], _name(images, indices[0]))
        yield indices, compute_c1(preset, stack, n_threads)


def _read_each(
    images: list[Any], indices: list[int], n_threads: int
) -> Iterator[tuple[int, np.ndarray]]:
    def read(index: int) -> tuple[int, np.ndarray]:
        return index, check_image(images[index], f"images[{index}]")

    count = n_threads if isinstance(images[0], str | os.PathLike) else 1
    for start in range(0, len(indices), count):
        yield from map_on_threads(read, indices[start : start + count])


def _name(images: Images, index: int) -> str:
    is_path = isinstance(images, list) and isinstance(images[index], str | os.PathLike)
    return str(images[index]) if is_path else f"images[{index}]"


def _check_size(shape: tuple[int, ...], name: str) -> None:
    if not 0 < shape[0] * shape[1] <= MAX_PIXELS:
        raise ValueError(
            f"{name} is {shape[0]} x {shape[1]}; an image must have from 1 to {MAX_PIXELS:,} "
            "pixels, so check its shape or resize it"
        )


def _check_pixels(stack: np.ndarray, names: list[str]) -> np.ndarray:
    _check_size(stack.shape[1:], names[0])
    if stack.dtype.kind not in "buif" or np.ma.is_masked(stack):
        raise TypeError(f"{names[0]} holds {stack.dtype} or masked values; pass real numbers")
    exact = np.uint8 if np.can_cast(stack.dtype, np.uint8) else np.result_type(stack, np.float32)
    stack = np.require(
        stack, exact if np.dtype(exact).itemsize <= 8 else np.float64, ["C", "A", "E"]
    )
    if stack.dtype != np.uint8 and not (finite := np.isfinite(stack).all(axis=(1, 2))).all():
        raise ValueError(
            f"{names[finite.argmin()]} holds NaN or infinity; replace those pixels, for "
            "example with numpy.nan_to_num"
        )
    return stack
