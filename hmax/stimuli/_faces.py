"""Sets of rendered faces, after those of Serre, Riesenhuber, Louie and Poggio (2002)."""

from typing import Any

import numpy as np

from hmax._checks import check_choice
from hmax.stimuli._render import render_head
from hmax.stimuli._scenes import Seed, empty_stack, generator, scene_crops

_SIZE = 128
# Far from the small numbers that people pass to `render_head` themselves.
_IDENTITIES = {"train": (2**32, 2**33), "test": (2**33, 2**34), "all": (2**32, 2**34)}


def faces(
    n: int, kind: str = "plain", *, split: str = "train", random_state: Seed = None
) -> np.ndarray:
    """Near-frontal faces of random people, with about 34 pixels between the eyes.

    Parameters
    ----------
    n : int
        How many.
    kind : {"plain", "cluttered", "difficult"}
        "plain" heads are bare and centred on a flat grey. "cluttered" ones are off centre on a
        photograph. "difficult" ones also have hair and expressions, and a harsh lamp 35 to 85
        degrees from the camera.
    split : {"train", "test", "all"}
        "train" and "test" share no person and no photograph.
    random_state : int, Generator or RandomState, optional

    Returns
    -------
    (n, 128, 128) uint8 array
    """
    images = empty_stack(n, _SIZE)
    check_choice("kind", kind, ("plain", "cluttered", "difficult"))
    rng = generator(random_state)
    identities = rng.integers(*_IDENTITIES[check_choice("split", split, _IDENTITIES)], size=n)
    if kind == "plain":
        images[:] = rng.integers(10, 130, (n, 1, 1))
    else:
        images = scene_crops(n, _SIZE, split=split, random_state=rng)
    for image, identity in zip(images, identities, strict=True):
        image[:] = render_head(identity, background=image, **_draw(kind, rng))
    return images


def _draw(kind: str, rng: np.random.Generator) -> dict[str, Any]:
    yaw, pitch, roll = rng.uniform(-1, 1, 3) * [8, 6, 3]
    settings = {
        "yaw": yaw,
        "pitch": pitch,
        "roll": roll,
        "eye_distance": rng.uniform(32, 36),
        "shift": rng.uniform(-1, 1, 2) * (2 if kind == "plain" else 10),
        "light": rng.uniform([-30, -5], [30, 30]),
        "ambient": rng.uniform(0.25, 0.5),
    }
    if kind == "difficult":
        off_axis, around = np.radians(rng.uniform([35, 0], [85, 360]))
        x, y = np.sin(off_axis) * np.cos(around), np.sin(off_axis) * np.sin(around)
        settings["light"] = np.degrees([np.arctan2(x, np.cos(off_axis)), np.arcsin(y)])
        settings |= {"ambient": rng.uniform(0.04, 0.15), "hair": True, "smile": rng.random() ** 4}
    return settings
