"""Resizing an image, and changing the type of its pixels."""

from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image

Box = tuple[float, float, float, float]  # left, top, right, bottom


def resize(
    image: np.ndarray,
    shape: Sequence[int],
    box: Box | None = None,
    kernel: Image.Resampling = Image.Resampling.BICUBIC,
) -> np.ndarray:
    """Resample an image, or a box of it, without aliasing."""
    return np.asarray(Image.fromarray(image).resize((shape[1], shape[0]), kernel, box))


def to_unit_range(image: np.ndarray) -> np.ndarray:
    """Stretch an image to float32 from 0 to 1. A flat one becomes black."""
    # Halved, since the range itself may overflow.
    low, high = image.min() / 2, image.max() / 2
    stretched = np.empty(image.shape, np.float32)
    for rows in strips(image):
        stretched[rows] = (image[rows] / 2 - low) / ((high - low) or 1)
    return stretched


def to_bytes(image: np.ndarray) -> np.ndarray:
    # Ties between grey levels are common, so they are kept from hanging on rounding errors.
    return (image.clip(0, 1) * 255 + 0.4993).astype(np.uint8)


def strips(image: np.ndarray) -> Iterator[slice]:
    """Runs of rows whose floating-point copies stay in the cache."""
    step = max(1, 2**15 // image.shape[1])
    return (slice(top, top + step) for top in range(0, len(image), step))
