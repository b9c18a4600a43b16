"""Images and templatebooks as users pass them, as arrays of one size."""

import os
from typing import Any

import numpy as np

from hmax.face_patches._arrays import real_array
from hmax.files.images import read_image

_MIN_SIDE = 8  # Also keeps a last axis of colours from passing for columns.


def image_stack(images: Any, name: str, axes: str, ndims: tuple[int, ...]) -> np.ndarray:
    """Grey images, or paths, in nested sequences, as one float32 array."""
    stack = real_array(name, _read_paths(images), axes, ndims)
    if min(stack.shape[-2:]) < _MIN_SIDE:
        raise ValueError(
            f"{name} must be a {axes} array of grey images at least {_MIN_SIDE} pixels a side, "
            f"but its shape is {stack.shape}. Convert colour to grey first"
        )
    if stack.dtype.kind == "f":  # The model ignores gain, and squares must fit in float32.
        peaks = np.abs(stack).max(axis=(-2, -1), keepdims=True)
        stack = stack / np.where(peaks > 0, peaks, 1)
    return stack.astype(np.float32)


def frames_and_labels(images: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
    """All the frames of some templatebooks, and the label of each one's book."""
    if y is not None:
        frames, labels = image_stack(images, "images", "(n, rows, cols)", (3,)), np.asarray(y)
        if labels.shape != (len(frames),):
            raise ValueError(f"y must hold one label for each of the {len(frames)} images")
        return frames, labels
    if not isinstance(images, list | tuple | np.ndarray) or not len(images):
        raise ValueError("images must be a non-empty sequence of templatebooks")
    name = "without y, each templatebook in images"
    books = [image_stack(book, name, "(frames, rows, cols)", (3,)) for book in images]
    if len({book.shape[1:] for book in books}) > 1:
        raise ValueError("the frames of the templatebooks differ in size; resize them to one")
    return np.concatenate(books), np.repeat(np.arange(len(books)), [len(book) for book in books])


def _read_paths(images: Any) -> Any:
    if isinstance(images, str | os.PathLike):
        return read_image(images)
    if isinstance(images, list | tuple) or getattr(images, "dtype", np.dtype(int)).kind in "OU":
        return [_read_paths(item) for item in images]
    return images
