"""Training images for the shipped dictionaries, made from the photographs that ship with hmax."""

import numpy as np
from scipy import ndimage

from hmax.stimuli import scene_crops


def cut_outs(count: int, side: int, seed: int) -> np.ndarray:
    """Crops of photographs. Three in four are cut to a random blob on grey, like many stimuli."""
    rng = np.random.default_rng(seed)
    crops = scene_crops(count, side, split="train", random_state=seed)
    down, right = np.mgrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j]
    for crop in crops[: count * 3 // 4]:
        angle, elongation = rng.uniform(0, np.pi), np.exp(rng.uniform(0, 0.8))
        along = right * np.cos(angle) + down * np.sin(angle)
        across = (down * np.cos(angle) - right * np.sin(angle)) * elongation
        crop[np.hypot(along, across) + 0.15 * _smooth_noise(side, rng) > rng.uniform(0.5, 0.9)] = (
            128
        )
    return crops[rng.permutation(count)]


def tinted(images: np.ndarray, seed: int) -> np.ndarray:
    """Grey images in invented colours, since the shipped photographs are grey.

    Light and dark parts get a hue each, as different surfaces would, and patches of a third hue
    add borders that luminance does not show. The grey ground stays grey, as do one image in five.
    """
    rng = np.random.default_rng(seed)
    coloured = np.repeat(images[..., None] / 255, 3, axis=3)
    for image, colour in zip(images, coloured, strict=True):
        if rng.random() < 0.2:
            continue
        is_light = ndimage.gaussian_filter(image.astype(float), 1.5) > np.median(
            image[image != 128]
        )
        surfaces = np.where(_smooth_noise(len(image), rng) > 0.7, 2, is_light)
        gains = np.exp(rng.normal(0, rng.uniform(0.1, 0.5), (3, 3)))
        gains /= (gains @ [0.299, 0.587, 0.114])[:, None]
        is_ground = ndimage.minimum_filter(image == 128, 3)
        colour *= np.where(is_ground[..., None], 1, gains[surfaces])
    return (255 * coloured.clip(0, 1)).round().astype(np.uint8)


def _smooth_noise(side: int, rng: np.random.Generator) -> np.ndarray:
    return ndimage.zoom(rng.normal(size=(6, 6)), side / 6, order=3)
