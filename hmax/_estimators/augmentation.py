"""Altered copies of training images, which teach a classifier what to ignore.

Nothing is mirrored, since left and right may be what tells the classes apart.
"""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from PIL import Image
from scipy.special import expit

from hmax._checks import check_choice
from hmax._images.resampling import resize, to_bytes, to_unit_range

AUGMENTATIONS = ("pose", "lighting", "clutter", "blur")


def check_augmentations(kinds: Any) -> tuple[str, ...]:
    if isinstance(kinds, str):
        kinds = [kinds]
    if not isinstance(kinds, Collection):
        raise ValueError(f"augment must be a tuple of names, or () for none, not {kinds!r}")
    return tuple(check_choice("each of augment", kind, AUGMENTATIONS) for kind in kinds)


def altered_copies(
    images: Sequence[np.ndarray],
    clutter: Sequence[np.ndarray],
    kinds: Collection[str],
    random_state: np.random.RandomState,
) -> list[np.ndarray]:
    """A randomly altered copy of each of `images`. They, `clutter` and the copies are uint8."""
    rng = np.random.default_rng(random_state.randint(2**31))
    surrounds = (clutter[index] for index in rng.integers(len(clutter), size=len(images)))
    copies = []
    for image, surround in zip(images, surrounds, strict=True):
        planes = _alter(_planes(image), _planes(surround), kinds, rng)
        planes = to_bytes(to_unit_range(planes))
        copies.append(np.broadcast_to(np.moveaxis(planes, 0, 2), np.atleast_3d(image).shape))
    return [copy.reshape(image.shape) for copy, image in zip(copies, images, strict=True)]


def _planes(image: np.ndarray) -> np.ndarray:
    """(plane, row, column) from 0 to 1. A grey picture has one plane, however it came."""
    planes = np.moveaxis(np.atleast_3d(image), 2, 0).copy()
    return (planes[:1] if (planes == planes[0]).all() else planes) / np.float32(255)


def _resized(planes: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    return np.array([resize(plane, shape) for plane in planes])


def _alter(
    image: np.ndarray, clutter: np.ndarray, kinds: Collection[str], rng: np.random.Generator
) -> np.ndarray:
    _, rows, cols = image.shape
    down = np.linspace(-1, 1, rows, dtype=np.float32)[:, None]
    across = np.linspace(-1, 1, cols, dtype=np.float32)
    if "pose" in kinds:
        image = _move(image, rng)
    if "lighting" in kinds:
        image = _relight(image, down, across, rng)
    if "clutter" in kinds:
        radius = rng.uniform(0.5, 1.0)
        kept = np.clip(6 - 6 / radius * np.sqrt((down / 1.1) ** 2 + (across / 0.9) ** 2), 0, 1)
        # On its side, the other image is poor evidence for its own class.
        clutter = clutter if len(image) > 1 else clutter.mean(axis=0, keepdims=True)
        image = kept * image + (1 - kept) * _resized(np.rot90(clutter, axes=(1, 2)), (rows, cols))
    if "blur" in kinds:
        image = _degrade(image, rng)
    return np.clip(image, 0, 1)


def _move(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Turn by up to 11 degrees, zoom by up to 20% and shift by up to 5%."""
    angle, log_zoom, *shift = rng.uniform(-1, 1, 4) * [0.2, 0.18, 0.05, 0.05]
    cos, sin = np.cos(angle), np.sin(angle)
    turn = np.exp(log_zoom) * np.array([[cos, -sin], [sin, cos]])
    size = np.array(image.shape[:0:-1])
    margin = size.max() // 4
    offset = margin + size / 2 - turn @ (size * (0.5 + np.array(shift)))
    how = Image.Transform.AFFINE, np.c_[turn, offset].ravel().tolist(), Image.Resampling.BILINEAR
    padded = (Image.fromarray(np.pad(plane, margin, mode="reflect")) for plane in image)
    return np.array([plane.transform(image.shape[:0:-1], *how) for plane in padded])


def _relight(
    image: np.ndarray, down: np.ndarray, across: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Change the gamma and, most times, cast a shadow with a straight edge."""
    angle, edge, sharpness, log_shade, log_gamma = rng.uniform(
        [0, -0.3, 2, -3.5, -0.5], [2 * np.pi, 0.3, 20, 1.5, 0.5]
    ).astype(np.float32)
    lit = expit(sharpness * (across * np.cos(angle) + down * np.sin(angle) - edge))
    shade = np.exp(log_shade.clip(max=0))
    return image.clip(min=0) ** np.exp(log_gamma) * (shade + (1 - shade) * lit)


def _degrade(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Pass through a noisy camera with down to a quarter of the resolution."""
    coarseness = max(1.0, np.exp(rng.uniform(-0.5, 1.3)))
    small = _resized(image, [max(1, round(side / coarseness)) for side in image.shape[1:]])
    noise = rng.standard_normal(small.shape[1:], np.float32) * rng.uniform(0, 0.12) * small.std()
    return _resized(small + noise, image.shape[1:])
