"""Validation sets for the face experiments, made without any test image.

Each imitates the description of a test set. The sources lie in the folder that HMAX_DATA names:
the training faces, the scenes behind the training non-faces, ORL and Pointing'04.
"""

from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from hmax import stimuli
from hmax._images.resampling import resize
from hmax.experiments.faces._data import FaceData, hard_backgrounds

SIZE, EYES, EYE_DISTANCE = 128, np.array([48, 63.5]), 34
Face = tuple[
    np.ndarray, tuple[int, int], int
]  # Pixels, the point between the eyes, their distance.


def validation_data(folder: Path) -> FaceData:
    rng = np.random.default_rng(0)
    scenes = [np.asarray(Image.open(path).convert("L")) for path in sorted(folder.glob("scenes/*"))]
    seen, unseen = scenes[::2], scenes[1::2] + stimuli.photographs()
    faces = np.load(folder / "faces2002.npz")["train_faces"]
    nonfaces = stimuli.scene_crops(1000, scenes=seen, random_state=rng)
    crops = stimuli.scene_crops(11_000, scenes=unseen, random_state=rng)
    orl = [(image, (51, 46), 35) for image in np.load(folder / "orl.npz")["images"]]
    turning = np.load(folder / "pointing04/pointing04_level_100.npz")["images"][:, :, 4:9]
    real = orl[::2] + orl[1::8] + [(image, (39, 50), 31) for image in turning.reshape(-1, 100, 100)]
    sets = {
        "train_faces": faces,
        "train_nonfaces": nonfaces,
        "test_cluttered": [cluttered(scene, rng) for scene in crops[:200]],
        "test_difficult": [
            difficult(orl[i] if i % 2 else None, scene, rng)
            for i, scene in enumerate(crops[200:600])
        ],
        "test_photos": [photo(*pair, rng) for pair in zip(real, crops[600:1000], strict=True)],
        "test_nonfaces": hard_backgrounds(crops[1000:], faces, nonfaces),
    }
    return FaceData({name: list(images) for name, images in sets.items()}, "validation")


def cluttered(scene: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A rendered head, lit as in training, off centre on a scene."""
    yaw, pitch, roll = rng.uniform(-1, 1, 3) * [10, 6, 4]
    return stimuli.render_head(
        int(rng.integers(2**31)), yaw=yaw, pitch=pitch, roll=roll, background=scene,
        eye_distance=rng.uniform(31, 37), shift=rng.uniform(-16, 16, 2),
        light=rng.uniform([-30, -5], [30, 30]),
    )  # fmt: skip


def difficult(face: Face | None, scene: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The middle of a face under a lamp 35 to 85 degrees away, blended into a scene.

    A real `face` borrows the shading of a rendered one.
    """
    off_axis, around = np.radians(rng.uniform([35, 0], [85, 360]))
    x, y = np.sin(off_axis) * np.cos(around), 0.7 * np.sin(off_axis) * np.sin(around)
    lamp = np.degrees([np.arctan2(x, np.cos(off_axis)), np.arcsin(y)])
    identity, shift = int(rng.integers(2**31)), rng.uniform(-12, 12, 2)
    head = {"identity": identity, "shift": shift[::-1], "background": 30}
    lit = stimuli.render_head(**head, light=lamp, ambient=rng.uniform(0.03, 0.12)) + 2.0
    if face:
        even = stimuli.render_head(**head, light=(0, 0), ambient=0.7) + 2.0
        lit = _place(face, 1, 0, shift)[0] * ndimage.gaussian_filter(lit / even, 1.2)
    rows, cols = np.indices(scene.shape) - (SIZE / 2 + shift[:, None, None])
    oval = np.clip(5 - 5 * np.hypot(rows / 40, cols / 33), 0, 1)
    lit = lit * rng.uniform(0.6, 1.2) + rng.normal(size=lit.shape)
    return _bytes(oval * lit + (1 - oval) * scene)


def photo(face: Face, scene: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A real face, loosely framed, in a poor print of a scene."""
    pixels, mask = _place(face, rng.lognormal(0, 0.16), rng.normal(0, 8), rng.normal(0, 6, 2))
    mask = np.clip(2 * ndimage.gaussian_filter(mask, 3, mode="nearest") - 1, 0, 1)
    tones = (mask * pixels + (1 - mask) * scene - rng.uniform(0, 50)) / rng.uniform(150, 230)
    side = int(SIZE / np.exp(rng.uniform(0, 1.3)))
    small = resize(_bytes(255 * tones.clip(0, 1) ** rng.lognormal(0, 0.35)), (side, side))
    return resize(_bytes(small + rng.normal(0, rng.uniform(0, 12), small.shape)), (SIZE, SIZE))


def _place(face: Face, zoom: float, roll: float, shift: np.ndarray) -> list[np.ndarray]:
    """The face framed like the training faces, and how much of each pixel it covers."""
    pixels, eyes, eye_distance = face
    cos, sin = np.cos(np.radians(roll)), np.sin(np.radians(roll))
    turn = np.array([[cos, -sin], [sin, cos]]) * eye_distance / EYE_DISTANCE / zoom
    offset = eyes - turn @ (EYES + shift)
    return [
        ndimage.affine_transform(source, turn, offset, (SIZE, SIZE), order=1, mode=mode)
        for source, mode in [(pixels / 1.0, "nearest"), (np.ones(pixels.shape), "constant")]
    ]


def _bytes(image: np.ndarray) -> np.ndarray:
    return image.clip(0, 255).round().astype(np.uint8)
