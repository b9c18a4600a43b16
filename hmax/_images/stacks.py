"""Finding the images among the arrays of a .npy, .npz, .mat or HDF5 file."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from hmax._files.arrays import StoredArray, check_size
from hmax._files.containers import open_arrays
from hmax._files.reading import RefusalError, suffix_of
from hmax._images.layouts import check_layout, image_layout, plausible_layouts, stored_layout
from hmax._images.parts import ArrayPart, FilePart, check_numbers

MAX_STACK_BYTES = 2**31  # for .npz and the older .mat, which load whole
MAX_IMAGES = 10_000_000

_KIND = "a stack of images"
_CELLS = "cells"
_IMAGES_PER_MAPPING = 64
_NAME_OF_IMAGES = re.compile(r"(im(g|age|s$|$)|stim|frame|pic|x$)", re.IGNORECASE)


@dataclass(frozen=True)
class StackFile(FilePart):
    """The array `key` of a file. The `layout` of a MATLAB cell array of images is "cells"."""

    key: str
    layout: str
    n_images: int

    @property
    def is_one_image(self) -> bool:
        return self.layout != _CELLS and "n" not in self.layout

    def blocks(self, indices: Sequence[int]) -> Iterator[np.ndarray]:
        with open_arrays(self.path, _KIND, MAX_STACK_BYTES) as arrays:
            stored = arrays[self.key]
            if self.layout == _CELLS:
                cells = stored.load()
                yield from (_cell(cells[index], index) for index in indices)
            elif suffix_of(self.path) == ".npy":
                # Pages that were read count as memory until their mapping is dropped.
                for start in range(0, len(indices), _IMAGES_PER_MAPPING):
                    own = indices[start : start + _IMAGES_PER_MAPPING]
                    yield from map(np.array, ArrayPart(stored.load(), self.layout).blocks(own))
            else:
                yield from ArrayPart(stored.load(), self.layout).blocks(indices)

    def state(self) -> str:
        return f"{super().state()} {self.key} {self.layout}"


def open_stack(
    path: str, key: str | None = None, layout: str | None = None, one_image: bool = False
) -> StackFile:
    """Find the images in a file without loading them. What is ambiguous is an error."""
    with open_arrays(path, _KIND, MAX_STACK_BYTES) as arrays:
        key = _choose_key(arrays, key)
        stored = arrays[key]
        if not stored.is_readable:
            stored.load()  # which says why not
        if stored.first_cell is not None:
            layout, n_images = _CELLS, stored.shape[0]
        else:
            check_numbers(stored.dtype)
            if layout is None and one_image:
                layout = image_layout(stored.shape)
            is_matlab = suffix_of(path) == ".mat"
            layout = layout or stored_layout(stored.shape, "hwn" if is_matlab else "nhw")
            check_layout(layout, stored.shape)
            n_images = stored.shape[layout.index("n")] if "n" in layout else 1
        if not 1 <= n_images <= MAX_IMAGES:
            raise RefusalError(
                f"{key or 'it'} has {n_images:,} images; a stack has 1 to {MAX_IMAGES:,}"
            )
        if suffix_of(path) == ".npz":
            remedy = "save it as .npy or HDF5, which are read piece by piece"
            check_size(stored.nbytes, MAX_STACK_BYTES, remedy)
        return StackFile(path, key, layout, n_images)


def _cell(cell: np.ndarray | None, index: int) -> np.ndarray:
    try:
        if cell is None:
            raise RefusalError("is not an array of real numbers; remove it")
        layout = image_layout(cell.shape)
        check_layout(layout, cell.shape)
        return next(ArrayPart(cell, layout).blocks([0]))
    except RefusalError as error:
        raise RefusalError(f"cell {index + 1} {error}") from None


def _choose_key(arrays: dict[str, StoredArray], key: str | None) -> str:
    if key is not None and key.strip("/") in arrays:
        return key.strip("/")
    if list(arrays) == [""] or (key is None and len(arrays) == 1):
        return next(iter(arrays))
    # A key may also name a struct or a group, of which one field holds the images.
    inside = [name for name in arrays if key is None or name.startswith((f"{key}.", f"{key}/"))]
    likely = [name for name in inside if _may_be_images(arrays[name])]
    rivals = [name for name in inside if not arrays[name].is_readable]
    if len(likely) == 1 and not rivals:
        return likely[0]
    # Among other things, a stack is taken only if its name says so and the rest are matrices.
    stacks = [name for name in likely if len(arrays[name].shape) != 2]
    named = [name for name in stacks + rivals if _NAME_OF_IMAGES.match(name)]
    if len(stacks) == 1 and named == stacks and arrays[named[0]].first_cell is None:
        return named[0]
    listing = ", ".join(
        f"{name} {array.shape if array.is_readable else '(unreadable)'}"
        for name, array in list(arrays.items())[:20]
    )
    cause = "it is unclear which array holds the images" if inside else f"has no array {key!r}"
    raise RefusalError(f"{cause}; name one with `key`. It holds: {listing or 'no numbers'}")


def _may_be_images(array: StoredArray) -> bool:
    if array.first_cell is not None:
        return len(array.first_cell) > 1 and min(array.first_cell[:2]) > 1
    return array.dtype.kind in "buif" and bool(plausible_layouts(array.shape))
