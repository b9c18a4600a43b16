"""Bringing images to a common size and range of grey."""

import os
from collections.abc import Sequence

import numpy as np
from PIL import Image

from hmax.models.images import Images, image_batches

MIN_SIDE = 8

Box = tuple[float, float, float, float]  # left, top, right, bottom


def usual_size(images: Images) -> int:
    """128, unless checked `images` are so small that enlarging them would show only blur."""
    sample = np.unique(np.linspace(0, len(images) - 1, 25).astype(int))
    sides = [stack[0].size ** 0.5 for _, stack in image_batches(images, 1, sample) for _ in stack]
    return int(np.clip(2 * np.median(sides), 64, 128))


def resized_images(images: Images, size: int, n_threads: int) -> list[np.ndarray]:
    """Checked `images` as uint8 with `size` squared pixels, and a side ratio of at most 4."""
    resized = {}
    for indices, stack in image_batches(images, n_threads):
        if min(stack.shape[1:]) < MIN_SIDE:
            own = images[indices[0]]
            name = own if isinstance(own, str | os.PathLike) else f"images[{indices[0]}]"
            raise ValueError(
                f"{name} is {stack.shape[1]} x {stack.shape[2]} pixels, too small to classify; "
                f"the minimum is {MIN_SIDE} x {MIN_SIDE}"
            )
        stretch = np.clip(np.sqrt(stack.shape[1] / stack.shape[2]), 0.5, 2)
        shape = round(size * stretch), round(size / stretch)
        for index, image in zip(indices.tolist(), stack, strict=True):
            resized[index] = to_bytes(resize(to_unit_range(image), shape))
    return [resized[index] for index in range(len(images))]


def resize(image: np.ndarray, shape: Sequence[int], box: Box | None = None) -> np.ndarray:
    """Resample an image, or a box of it, without aliasing."""
    picture = Image.fromarray(image).resize((shape[1], shape[0]), Image.Resampling.BICUBIC, box)
    return np.asarray(picture)


def to_unit_range(image: np.ndarray) -> np.ndarray:
    """Stretch an image to float32 from 0 to 1. A flat one becomes black."""
    shifted = image / 2 - image.min() / 2  # Halved, since the range itself may overflow.
    return (shifted / (shifted.max() or 1)).astype(np.float32)


def to_bytes(image: np.ndarray) -> np.ndarray:
    # Ties between grey levels are common, so they are kept from hanging on rounding errors.
    return (image.clip(0, 1) * 255 + 0.4993).astype(np.uint8)
