"""Many images in one .npy, .npz or .mat file."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np

from hmax.files.arrays import StoredArray, check_size, npy_array, npz_arrays
from hmax.files.images import MAX_PIXELS
from hmax.files.matlab_reader import mat_arrays
from hmax.files.reading import RefusalError, reading, suffix_of

STACK_SUFFIXES = (".npy", ".npz", ".mat")
MAX_STACK_BYTES = 2**31  # for .npz and .mat, which load whole
MAX_IMAGES = 10_000_000

# n counts images, h rows, w columns and c colour channels.
_USUAL_LAYOUTS = ("hw", "nhw", "hwn", "hwc", "nhwc", "nchw", "hwcn")
_SMALLEST_SIDE = 16  # a shorter axis is not taken for the side of a picture unless told
_KIND = "a stack of images"

_check_size = partial(
    check_size, limit=MAX_STACK_BYTES, remedy="save it as .npy, which is read piece by piece"
)


@dataclass(frozen=True)
class Stack:
    """Where a file keeps its images. A `layout` of "cells" is a MATLAB cell array of them."""

    path: Path
    key: str
    layout: str
    n_images: int

    def images(self, start: int = 0) -> Iterator[np.ndarray]:
        """Yield the images from `start` on, with any colour channels last."""
        with reading(self.path, _KIND) as stream:
            stored = _arrays(stream, self.path)[self.key]
            is_mapped = suffix_of(self.path) == ".npy"
            if not is_mapped:
                _check_size(stored.nbytes)
            images = self._arrange(stored.load())
            for index in range(start, self.n_images):
                # Pages that were read count as memory until their mapping is dropped.
                if is_mapped and index % 64 == 0:
                    images = self._arrange(stored.load())
                yield _checked(images[index], index)

    def _arrange(self, array: np.ndarray) -> np.ndarray:
        if self.layout == "cells":
            return array.ravel("F")
        array = array.transpose([self.layout.index(a) for a in "nhwc" if a in self.layout])
        return array if "n" in self.layout else array[None]


def open_stack(path: Path, key: str | None = None, layout: str | None = None) -> Stack:
    """Find the images in a file without loading them. What is ambiguous is an error."""
    with reading(path, _KIND) as stream:
        arrays = _arrays(stream, path)
        key = _choose_key(arrays, key)
        shape, dtype, _ = arrays[key]
        if dtype.hasobject:
            layout, sizes = "cells", {"n": math.prod(shape)}
        elif dtype.kind not in "buif":
            raise RefusalError(f"holds values of type {dtype}, but pixels must be real numbers")
        else:
            layout = layout or _infer_layout(shape, suffix_of(path))
            if len(layout) != len(shape) or sorted(layout) not in map(sorted, _USUAL_LAYOUTS):
                raise RefusalError(
                    f"layout {layout!r} does not describe an array of shape {shape}; give one "
                    "letter an axis: n (images), h (rows), w (columns) and c (colour)"
                )
            sizes = dict(zip(layout, shape, strict=True))
            _check_image_shape([sizes[axis] for axis in "hwc" if axis in sizes], "each image")
        n_images = sizes.get("n", 1)
        if not 1 <= n_images <= MAX_IMAGES:
            raise RefusalError(f"holds {n_images:,} images; a stack has 1 to {MAX_IMAGES:,}")
        return Stack(path, key, layout, n_images)


def _arrays(stream: BinaryIO, path: Path) -> dict[str, StoredArray]:
    match suffix_of(path):
        case ".npy":
            return {"": npy_array(stream)}
        case ".npz":
            return npz_arrays(stream)
    return mat_arrays(stream, _check_size)


def _choose_key(arrays: dict[str, StoredArray], key: str | None) -> str:
    if key in arrays:
        return key
    if list(arrays) == [""] or (key is None and len(arrays) == 1):
        return next(iter(arrays))
    # A cell array beside other variables is as likely to hold names as images.
    likely = [name for name, array in arrays.items() if _plausible_layouts(array.shape)]
    if key is None and len(likely) == 1 and not _cells_beside_a_matrix(arrays, likely[0]):
        return likely[0]
    listing = ", ".join(f"{name} {array.shape}" for name, array in list(arrays.items())[:20])
    cause = "it is unclear which array holds the images" if key is None else f"has no array {key!r}"
    raise RefusalError(f"{cause}; name one with --key (key=). It holds: {listing or 'no numbers'}")


def _cells_beside_a_matrix(arrays: dict[str, StoredArray], name: str) -> bool:
    return len(arrays[name].shape) == 2 and any(a.dtype.hasobject for a in arrays.values())


def _plausible_layouts(shape: tuple[int, ...]) -> list[str]:
    def is_plausible(sizes: dict[str, int]) -> bool:
        return min(sizes["h"], sizes["w"]) >= _SMALLEST_SIDE and sizes.get("c", 3) in channels

    channels = (1, 3, 4) if len(shape) == 4 else (3, 4)
    fitting = [layout for layout in _USUAL_LAYOUTS if len(layout) == len(shape)]
    return [layout for layout in fitting if is_plausible(dict(zip(layout, shape, strict=True)))]


def _infer_layout(shape: tuple[int, ...], suffix: str) -> str:
    layouts = _plausible_layouts(shape)
    if len(layouts) == 1:
        return layouts[0]
    # Two signs must agree: the format's custom, and that only this reading makes square images.
    square = [name for name in layouts if shape[name.index("h")] == shape[name.index("w")]]
    if square == ["hwn" if suffix == ".mat" else "nhw"]:
        return square[0]
    raise RefusalError(
        f"it is unclear which axis of its array, of shape {shape}, counts the images; say so with "
        f"--layout (layout=), such as {' or '.join(layouts or ['nhw', 'hwn'])}, where n counts "
        "images, h rows, w columns and c colour channels"
    )


def _check_image_shape(shape: list[int], which: str) -> None:
    if len(shape) not in (2, 3) or 0 in shape or max(shape[2:], default=1) > 4:
        raise RefusalError(f"{which} has shape {tuple(shape)}, which is not grey, RGB or RGBA")
    if shape[0] * shape[1] > MAX_PIXELS:
        raise RefusalError(f"{which} is past the limit of {MAX_PIXELS:,} pixels; scale it down")


def _checked(image: np.ndarray | None, index: int) -> np.ndarray:
    if image is None:
        raise RefusalError(f"cell {index + 1} is not an array of real numbers; remove it")
    _check_image_shape(list(image.shape), f"image {index}")
    return np.array(image, order="C")
