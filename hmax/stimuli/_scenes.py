"""Photographs without faces, and random crops of them."""

from collections.abc import Sequence
from functools import cache
from importlib.resources import files

import numpy as np
from PIL import Image

from hmax._checks import check_choice, check_integer
from hmax.stimuli._render import MAX_SIZE

SPLITS = ("train", "test", "all")
Seed = int | np.random.Generator | np.random.RandomState | None
_MAX_PIXELS = 2**32


def generator(random_state: Seed) -> np.random.Generator:
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(2**31, size=4))
    if random_state is not None and not isinstance(random_state, np.random.Generator):
        check_integer("random_state", random_state, 0, 2**63 - 1)
    return np.random.default_rng(random_state)


def empty_stack(n: int, size: int) -> np.ndarray:
    size = check_integer("size", size, 8, MAX_SIZE)
    return np.empty((check_integer("n", n, 0, _MAX_PIXELS // size**2), size, size), np.uint8)


@cache
def _decoded(split: str) -> list[np.ndarray]:
    if split == "all":
        return _decoded("train") + _decoded("test")
    photos = []
    for path in sorted((files("hmax") / "data/photos" / split).iterdir(), key=str):
        with path.open("rb") as stream:
            photos.append(np.asarray(Image.open(stream)))
    return photos


def photographs(split: str = "all") -> list[np.ndarray]:
    """The photographs that ship with the package: places, objects and textures, with no faces.

    Parameters
    ----------
    split : {"all", "train", "test"}
        No photograph is in both "train" and "test".

    Returns
    -------
    list of (rows, cols) uint8 arrays
    """
    return [photo.copy() for photo in _decoded(check_choice("split", split, SPLITS))]


def scene_crops(
    n: int,
    size: int = 128,
    *,
    scenes: Sequence[np.ndarray] | None = None,
    split: str = "train",
    random_state: Seed = None,
) -> np.ndarray:
    """Square crops of photographs, at random places and scales, half of them mirrored.

    Parameters
    ----------
    n : int
        How many.
    size : int
        Their side in pixels. Each covers from `size` pixels of its scene up to the shorter side.
    scenes : sequence of (rows, cols) uint8 arrays, optional
        Your own photographs, instead of those of `split`.
    split : {"train", "test", "all"}
        Which of the shipped `photographs` to crop.
    random_state : int, Generator or RandomState, optional

    Returns
    -------
    (n, size, size) uint8 array
    """
    crops = empty_stack(n, size)
    check_choice("split", split, SPLITS)
    pictures = [_picture(scene) for scene in (_decoded(split) if scenes is None else scenes)]
    if not pictures:
        raise ValueError("scenes is empty: pass at least one photograph, or None")
    rng = generator(random_state)
    for crop in crops:
        picture = pictures[rng.integers(len(pictures))]
        zoom, across, down, mirrored = rng.random(4)
        widest = min(picture.size)
        side = widest * min(size / widest, 1) ** zoom
        left, top = int(across * (picture.width - side)), int(down * (picture.height - side))
        box = left, top, left + side, top + side
        pixels = np.asarray(picture.resize((size, size), Image.Resampling.BICUBIC, box))
        crop[:] = pixels[:, ::-1] if mirrored < 0.5 else pixels
    return crops


def _picture(scene: np.ndarray) -> Image.Image:
    scene = np.asarray(scene)
    if scene.ndim != 2 or scene.dtype != np.uint8 or not scene.size:
        raise ValueError(
            "scenes must be a sequence of grey (rows, cols) uint8 images, "
            f"but one is {scene.dtype} of shape {scene.shape}"
        )
    return Image.fromarray(scene)
