"""Many different scenes without faces, made from a few."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from face_training import drawings
from face_training.portraits import X, Y
from face_training.variety import CROP
from face_training.wear import Rng, centre, covered, pick, resized, to_bytes, worn

SCENE = 384


def _jumble(faces: Sequence[np.ndarray], rng: Rng) -> np.ndarray:
    """Scraps of faces: skin, hair, ears and single eyes, which scenes without people lack."""
    picture = Image.new("L", (SCENE, SCENE), 128)
    for _ in range(250):
        side, (left, top) = int(rng.integers(30, 110)), rng.integers(0, CROP - 22, 2)
        scrap = Image.fromarray(faces[rng.integers(len(faces))][top : top + 22, left : left + 22])
        mask = Image.radial_gradient("L").resize((side, side)).point(lambda r: 4 * (180 - r))
        scrap = scrap.resize((side, side), Image.Resampling.BICUBIC)
        scrap = scrap.rotate(rng.choice([0, 0, 90, 180, 270]))
        picture.paste(scrap, tuple(rng.integers(-40, SCENE - 20, 2).tolist()), mask)
    return np.asarray(picture, np.float32) / 255


def _decoys(crops: Sequence[np.ndarray], patches: np.ndarray, rng: Rng) -> np.ndarray:
    """Heads with no face, and discs. Without them any oval would pass for a face."""
    radius = np.hypot(X / 0.8, (Y - 0.45) / 0.95)[4:-4, 4:-4]

    def decoy() -> np.ndarray:
        head, filling = pick(crops, rng), pick(patches, rng)[4:-4, 4:-4]
        if rng.random() < 0.3:
            filling = np.rot90(pick(crops, rng), rng.integers(1, 4))
        filling = centre(head).mean() + (filling - filling.mean()) * rng.uniform(0.2, 1)
        if rng.random() < 0.3:
            ground = 0.3 * pick(patches, rng)[4:-4, 4:-4] + 0.7 * rng.random()
            disc = np.hypot(X / rng.uniform(1, 1.4), (Y - 0.4) / 1.4)[4:-4, 4:-4]
            return covered(ground, filling, 12 * (1 - disc))
        return covered(head, filling, 4 * (1.4 - radius))

    return np.block([[decoy() for _ in range(SCENE // CROP)] for _ in range(SCENE // CROP)])


def scene(
    photographs: Sequence[np.ndarray], crops: Sequence[np.ndarray], patches: np.ndarray, rng: Rng
) -> np.ndarray:
    """One uint8 picture with no face in it."""
    source = rng.random()
    if source > 0.94:
        return to_bytes(_decoys(crops, patches, rng))
    if source < 0.05:
        image = drawings.page(SCENE, rng)
    elif source < 0.13:
        image = drawings.doodle(SCENE, rng)
    elif source < 0.19:
        image = _jumble(crops, rng)
    else:
        image = pick(photographs, rng)
        image = np.rot90(image, rng.choice([0, 0, 1, 2, 3]))
        zoom = min(rng.uniform(0.6, 1.3), 1.5 * SCENE / max(image.shape))
        shape = np.multiply(image.shape, zoom * rng.uniform(0.8, 1.25, 2)).clip(CROP)
        image = resized(image, tuple(shape.astype(int)))
    if rng.random() < 0.4:
        tilted = Image.fromarray(image).rotate(rng.uniform(-45, 45), Image.Resampling.BILINEAR)
        image = np.asarray(tilted)
    if rng.random() < 0.25:
        image = 1 - image
    return worn(image.clip(0, 1), rng.uniform(0.7, 1.5), rng)
