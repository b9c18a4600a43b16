"""Pictures of a head in any pose and light."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hmax._checks import check_integer, check_number
from hmax.stimuli._mesh import rotation, z_buffer
from hmax.stimuli._person import person
from hmax_core import raster

MAX_SIZE = 2048
EYE_DISTANCE = 34 / 128  # As a share of the image's side.
_SAMPLES = 2  # Along each side of a pixel.
_GLOSS = 0.12
_SHADOW_REACH = 3.2  # From the middle of the face, in distances between the eyes.


def render_head(
    identity: int,
    *,
    yaw: float = 0.0,
    pitch: float = 0.0,
    roll: float = 0.0,
    size: int = 128,
    eye_distance: float | None = None,
    shift: tuple[float, float] = (0.0, 0.0),
    light: tuple[float, float] = (0.0, 20.0),
    ambient: float = 0.35,
    skin: float | None = None,
    hair: bool = False,
    smile: float = 0.0,
    asymmetry: float = 1.0,
    background: ArrayLike = 90,
) -> np.ndarray:
    """Render a 3D head.

    Parameters
    ----------
    identity : int
        Any whole number from 0 up. Each is a different person.
    yaw, pitch, roll : float
        Degrees by which the head turns to the image's right, looks up, and tilts anticlockwise.
    size : int
        The side of the image in pixels.
    eye_distance : float, optional
        Pixels between the eyes, seen from the front. By default 34 for each 128 of `size`, so that
        the face fills the image. At 22 for each 128 the whole head fits.
    shift : (float, float)
        Pixels by which the head moves right and down from the centre.
    light : (float, float)
        The lamp's direction in degrees: to the right of the camera, and above it. It casts shadows.
    ambient : float
        The share of the light that comes from all round instead of from the lamp, from 0 to 1.
    skin : float, optional
        The skin's reflectance, from 0 to 1. Identities given one value also share the tones of
        brows, eyes and lips, and so differ in shape alone. By default each has its own tones.
    hair : bool
        Give the identity its own hair, beard and shirt, instead of a bare head.
    smile : float
        From 0 to 1.
    asymmetry : float
        1 is natural, and up to 3 exaggerates it. At 0, opposite yaws give exact mirror images,
        provided that roll, shift, light and background are mirrored too.
    background : float or (size, size) array
        A grey level or an image, from 0 to 255.

    Returns
    -------
    (size, size) uint8 array
    """
    size = check_integer("size", size, 8, MAX_SIZE)
    if eye_distance is None:
        eye_distance = EYE_DISTANCE * size
    eye_distance = check_number("eye_distance", eye_distance, 1, MAX_SIZE)
    angles = {"yaw": yaw, "pitch": pitch, "roll": roll}
    pose = rotation(*(check_number(name, angle, -360, 360) for name, angle in angles.items()))
    right, down = _check_pair("shift", shift, MAX_SIZE)
    lamp_view = rotation(*_check_pair("light", light, 360))
    ambient = check_number("ambient", ambient, 0, 1)
    backdrop = _check_background(background, size)
    head = person(
        check_integer("identity", identity, 0, 2**63 - 1),
        None if skin is None else check_number("skin", skin, 0, 1),
        bool(hair),
        check_number("asymmetry", asymmetry, 0, 3),
        check_number("smile", smile, 0, 1),
    )

    # What the lamp sees is lit. Points are tested just off the surface, lest they shade themselves.
    resolution = float(np.clip(eye_distance, 24, 160))
    to_lamp = pose.T @ lamp_view * resolution
    side = 2 * round(_SHADOW_REACH * resolution)
    shadow_depth, _ = z_buffer(head.points @ to_lamp, head.triangles, (side, side))
    lit_points = (head.points + head.normals * (1.2 / resolution)) @ to_lamp

    points = (head.points @ (pose.T * eye_distance) + [right, -down, 0]) * _SAMPLES
    _, owner = z_buffer(points, head.triangles, (size * _SAMPLES, size * _SAMPLES))
    surface = np.hstack([head.normals @ pose.T, lit_points, head.paint])
    lamp = lamp_view[:, 2].copy()
    halfway = lamp + np.array([0, 0, 1])
    halfway /= max(float(np.linalg.norm(halfway)), 1e-9)
    total = np.zeros((size, size))
    raster.shade(
        points, head.triangles, owner, surface, head.albedo, shadow_depth,
        lamp, halfway, ambient, _GLOSS, backdrop, total,
    )  # fmt: skip
    return (total / _SAMPLES**2).round().astype(np.uint8)


def _check_pair(name: str, value: Any, limit: float) -> tuple[float, float]:
    try:
        first, second = value
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be a pair of numbers, not {value!r}") from None
    return check_number(name, first, -limit, limit), check_number(name, second, -limit, limit)


def _check_background(background: ArrayLike, size: int) -> np.ndarray:
    levels = np.asarray(background)
    if levels.dtype.kind not in "uif" or levels.shape not in ((), (size, size)):
        raise ValueError(
            f"background must be a grey level or a {size} x {size} array of them, "
            f"not {levels.dtype} of shape {levels.shape}"
        )
    if not (levels.min() >= 0 and levels.max() <= 255):
        raise ValueError("background must hold grey levels from 0 to 255")
    return np.full((size, size), levels, float)
