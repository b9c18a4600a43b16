"""Real and rendered faces, all framed alike."""

from pathlib import Path

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter
from skimage.feature import match_template

from face_training.wear import Rng, resized
from hmax.stimuli import render_head

SIDE = 72
EYES = 20  # Pixels between the eyes. They lie 0.47 of this above the centre.
# Where each pixel of a portrait lies, in eye distances from the point between the eyes.
Y, X = (np.mgrid[:SIDE, :SIDE].astype(np.float32) + 0.5 - SIDE / 2) / EYES
Y += 0.47


def head(identity: int, yaw: float = 0, pitch: float = 0, **settings: object) -> np.ndarray:
    """A render that keeps the face, not the skull, near the centre as the head turns."""
    shift = EYES * np.sin(np.radians([-yaw, pitch]))
    return render_head(
        identity, yaw=yaw, pitch=pitch, shift=shift, size=SIDE, eye_distance=EYES, **settings
    )


def random_lamp(rng: Rng) -> dict[str, object]:
    azimuth, elevation = rng.normal([0, 22], [35, 22]).clip([-85, -35], [85, 70])
    return {"light": (azimuth, elevation), "ambient": rng.uniform(0.1, 0.7)}


def rendered(n: int, scenes: np.ndarray, rng: Rng) -> np.ndarray:
    """Heads of random people, poses and skin tones, in front of (n, SIDE, SIDE) `scenes`."""
    return np.array([
        head(
            int(rng.integers(2**32, 2**33)),
            yaw=np.clip(rng.normal(0, 17), -42, 42),
            pitch=np.clip(rng.normal(-2, 10), -25, 25),
            skin=rng.uniform(0.12, 0.5) if rng.random() < 0.25 else None,
            hair=rng.random() < 0.95,
            smile=rng.random() ** 2,
            background=scenes[rng.integers(len(scenes))],
            **random_lamp(rng),
        )
        for _ in range(n)
    ])  # fmt: skip


def shadings(n: int, rng: Rng) -> np.ndarray:
    """Factors that change an evenly lit frontal face into one lit by a random lamp."""
    even = {"light": (0, 10), "ambient": 0.7}
    ratios = [
        (head(person, **random_lamp(rng)) + 5.0) / (head(person, **even) + 5.0)
        for person in range(n)
    ]
    return gaussian_filter(np.array(ratios, np.float32), (0, 0.8, 0.8))


def photographed(data: Path) -> np.ndarray:
    """The faces of ORL, and those of Pointing'04 that are turned by 30 degrees at most."""
    orl = np.load(data / "orl.npz")["images"]
    pointing = np.load(data / "pointing04/pointing04_level_100.npz")
    templates = {yaw: _template(yaw) for yaw in range(-30, 31, 15)}
    faces = [_framed(face, [templates[yaw] for yaw in (-15, 0, 15)], 0.6) for face in orl]
    for view, pan in enumerate(pointing["pan"]):
        if abs(pan) <= 30:
            views = pointing["images"][:, :, view].reshape(-1, 100, 100)
            faces += [_framed(face, [templates[-pan]], 0.55) for face in views]
    return np.array(faces)


def _detail(image: np.ndarray) -> np.ndarray:
    return gaussian_filter(image, 1) / (gaussian_filter(image, 4) + 5)


def _template(yaw: float) -> np.ndarray:
    mean = np.mean([head(person, yaw, light=(0, 30)) for person in range(20)], axis=0)
    return _detail(mean)[16:-16, 20:-20]


def _framed(face: np.ndarray, templates: list[np.ndarray], level: float) -> np.ndarray:
    """Shift and scale `face` to where it best matches an average rendered face.

    Its centre is expected at about `level` of its height.
    """
    best, framed = -1.0, face
    for eyes in 31, 33, 35, 37:
        small = resized(face, tuple(round(side * EYES / eyes) for side in face.shape))
        for template in templates:
            match = match_template(_detail(small), template)
            rows = np.arange(len(match)) + len(template) / 2
            match -= 0.003 * (rows[:, None] - level * len(small)) ** 2
            if match.max() > best:
                best = match.max()
                corner = np.unravel_index(match.argmax(), match.shape)
                top, left = np.add(corner, np.array(template.shape) // 2) + SIDE // 2
                framed = np.pad(small, SIDE, "edge")[top : top + SIDE, left : left + SIDE]
    return np.asarray(Image.fromarray(framed).convert("L"))
