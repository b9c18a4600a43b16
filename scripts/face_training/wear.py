"""What cameras, printers, scanners and television do to a picture. Grey levels run from 0 to 1."""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

Rng = np.random.Generator


def pick(items: Sequence[np.ndarray] | np.ndarray, rng: Rng) -> np.ndarray:
    """A random picture, mirrored half of the time."""
    item = items[rng.integers(len(items))]
    item = item[:, :: rng.choice([-1, 1])]
    return item / np.float32(255) if item.dtype == np.uint8 else item


def covered(image: np.ndarray, cover: np.ndarray | float, share: np.ndarray) -> np.ndarray:
    return image + share.clip(0, 1) * (cover - image)


def resized(image: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    picture = Image.fromarray(image.astype(np.float32, copy=False))
    return np.array(picture.resize((shape[1], shape[0]), Image.Resampling.BICUBIC))


def to_bytes(image: np.ndarray) -> np.ndarray:
    return (image.clip(0, 1) * 255 + 0.5).astype(np.uint8)


def centre(image: np.ndarray) -> np.ndarray:
    rows, cols = image.shape
    return image[rows // 4 : -rows // 4 : 2, cols // 4 : -cols // 4 : 2]


def blotches(shape: tuple[int, ...], spacing: float, rng: Rng) -> np.ndarray:
    """Smooth noise of about unit strength that varies over `spacing` pixels."""
    return resized(rng.normal(size=[int(side / spacing) + 2 for side in shape]), shape)


def sketched(image: np.ndarray, unit: float, rng: Rng) -> np.ndarray:
    """Dark detail as ink on paper, with a wash of the original tones."""
    surround = gaussian_filter(image, unit * rng.uniform(0.8, 2.5))
    ink = ((surround - image) / (surround + 0.05) - rng.uniform(0, 0.04)) * rng.uniform(3, 10)
    return (1 - ink.clip(0, 1)) * (1 - rng.uniform(0, 0.5) * (1 - image))


def worn(image: np.ndarray, unit: float, rng: Rng) -> np.ndarray:
    """A poor copy of `image`, in which `unit` pixels make one pixel of the detector's window."""
    if rng.random() < 0.6:
        image = image * np.exp(blotches(image.shape, 30 * unit, rng) * rng.uniform(0, 0.35))
    if rng.random() < 0.05:
        image = sketched(image, unit, rng)
    low, middle, high = np.quantile(centre(image), [0.02, rng.uniform(0.15, 0.6), 0.98])
    if rng.random() < 0.25:  # Burnt highlights and blocked shadows.
        steepness = 1.5 * 10 ** rng.random() ** 2 / (high - low + 0.02)
        image = 0.5 + 0.5 * np.tanh((image - float(middle)) * float(steepness))
    else:
        black, white = low * rng.random(), (high + 0.02) * rng.uniform(0.8, 1.2)
        image = ((image - float(black)) / float(white - black + 0.02)).clip(0, 1)
        image = image ** float(np.exp(rng.normal(0, 0.4)))
    focus = rng.random()
    if focus < 0.4:
        image = gaussian_filter(image, unit * rng.uniform(0.3, 1.0) * rng.uniform(0.8, 1.2, 2))
    elif focus < 0.6:
        image = image + rng.uniform(0.3, 1.5) * (image - gaussian_filter(image, 1.5 * unit))
    if rng.random() < 0.5:
        grain = blotches(image.shape, unit * rng.uniform(0.6, 2), rng)
        image = image + grain * 0.09 * rng.random() ** 2
    contrast = 1 - 0.75 * rng.random() ** 3
    levels = to_bytes(image.clip(0, 1) * contrast + (1 - contrast) * rng.random())
    if rng.random() < 0.15:
        stream = io.BytesIO()
        Image.fromarray(levels).save(stream, "JPEG", quality=int(rng.integers(15, 60)))
        levels = np.asarray(Image.open(stream))
    return levels
