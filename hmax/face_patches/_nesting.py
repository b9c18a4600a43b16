"""Images that come nested, by identity and view or by templatebook."""

import os
from typing import Any

import numpy as np
from PIL import Image

from hmax._images.labels import one_for_each
from hmax._images.layouts import MAX_CHANNELS
from hmax._images.source import Images, ImageSource, Source, as_source, is_path


def unnest(images: Images, name: str = "images") -> tuple[Source, tuple[int, ...]]:
    """All the images in order, and the shape of the nest. A lone image has the shape ()."""
    if isinstance(images, Source):
        return images, (len(images),)
    if is_path(images) or isinstance(images, Image.Image):
        source = as_source(images, name)
        is_lone = len(source) == 1 and not (is_path(images) and os.path.isdir(images))  # noqa: PTH112
        return source, () if is_lone else (len(source),)
    if _holds_numbers(images):
        array = images if hasattr(images, "shape") else np.asarray(images)
        shape = tuple(array.shape)
        n_own = 3 if len(shape) > 2 and shape[-1] <= MAX_CHANNELS else 2
        nest, own = shape[:-n_own], shape[-n_own:]
        flat = array if len(nest) == 1 else array[...].reshape(-1, *own)
        return as_source(flat, name), nest
    if not np.iterable(images):
        return as_source(images, name), ()  # which says what is wrong
    parts: list[Any] = [unnest(item, f"{name}[{index}]") for index, item in enumerate(images)]
    if len({nest for _, nest in parts}) != 1:
        raise ValueError(f"{name} is empty, or its parts differ in size; give each as many images")
    for index, (source, nest) in enumerate(parts):
        if not nest and source.paths == [None]:
            source.names = [f"{name}[{index}]"]
    return ImageSource.join([source for source, _ in parts]), (len(parts), *parts[0][1])


def frames_and_labels(images: Images, y: Any) -> tuple[Source, np.ndarray]:
    """All the frames of some templatebooks, and the label of each one's book."""
    if y is not None:
        source = as_source(images)
        return source, one_for_each(y, source)
    books: list[Any] = []
    if np.iterable(images) and not is_path(images):
        books = [unnest(book, f"images[{index}]") for index, book in enumerate(images)]
    if not books or any(len(nest) != 1 for _, nest in books):
        raise ValueError(
            "without y, images must be a non-empty sequence of templatebooks, each a "
            "(frames, rows, cols) array, a list of frames, a folder or a movie"
        )
    labels = np.repeat(np.arange(len(books)), [len(source) for source, _ in books])
    return ImageSource.join([source for source, _ in books]), labels


def _holds_numbers(images: Any) -> bool:
    """Whether it is an array of pixels, or the nested lists of one image."""
    if hasattr(images, "shape"):
        return (
            len(images.shape) > 1
            and getattr(getattr(images, "dtype", None), "kind", "f") not in "OU"
        )
    is_nested = isinstance(images, list) and images and isinstance(images[0], list) and images[0]
    return bool(is_nested) and isinstance(images[0][0], int | float)
