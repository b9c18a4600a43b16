"""Paperclips: bent wires, the stimuli of Logothetis et al. (1995)."""

import numpy as np

from hmax._checks import check_integer, check_number
from hmax.stimuli._render import MAX_SIZE

N_SEGMENTS = 5
_THICKNESS = 1 / 24  # of the wire, over the clip's width
_LEAST_BEND, _MOST_BEND = 30, 150  # degrees between one segment's direction and the next


def render_paperclip(
    identity: int,
    *,
    yaw: float = 0.0,
    width: float = 64.0,
    shift: tuple[float, float] = (0.0, 0.0),
    size: int = 160,
) -> np.ndarray:
    """A white wire of five equal segments, joined at random angles in 3D, on black.

    Parameters
    ----------
    identity : int
        Which paperclip. Every number from 0 gives another.
    yaw : float
        Its rotation in depth about the vertical axis, in degrees.
    width : float
        Its longer side at a yaw of 0, in pixels. The wire's thickness grows with it.
    shift : (right, down)
        How far it lies from the middle, in pixels.
    size : int
        The side of the image.

    Returns
    -------
    (size, size) uint8 array
    """
    joints = _joints(check_integer("identity", identity, 0, 2**63 - 1))
    size, width = check_integer("size", size, 8, MAX_SIZE), check_number("width", width, 1, 1e4)
    angle = np.radians(check_number("yaw", yaw, -360, 360))
    right, down = (check_number("each of shift", each, -1e4, 1e4) for each in shift)
    x = (joints[:, 0] * np.cos(angle) + joints[:, 2] * np.sin(angle)) * width + right
    points = x + 1j * (joints[:, 1] * width + down)

    offsets = np.arange(size) - (size - 1) / 2
    pixels = offsets + 1j * offsets[:, None]
    distances = np.full(pixels.shape, np.inf)
    for start, segment in zip(points, np.diff(points), strict=False):
        along = ((pixels - start) * segment.conjugate()).real / max(abs(segment) ** 2, 1e-12)
        distances = np.minimum(distances, abs(pixels - start - along.clip(0, 1) * segment))
    # The part of each pixel that the wire covers.
    radius = width * _THICKNESS / 2
    cover = np.minimum(distances + 0.5, radius) - np.maximum(distances - 0.5, -radius)
    return (255 * cover.clip(0, 1)).round().astype(np.uint8)


def _joints(identity: int) -> np.ndarray:
    """The (joint, xyz) of a clip whose front view is centred, and 1 along its longer side."""
    rng = np.random.default_rng(identity)
    directions: list[np.ndarray] = []
    while len(directions) < N_SEGMENTS:
        direction = rng.normal(size=3)
        direction /= np.linalg.norm(direction)
        bend = np.degrees(np.arccos(direction @ directions[-1])) if directions else 90
        if _LEAST_BEND < bend < _MOST_BEND:
            directions.append(direction)
    joints = np.cumsum([np.zeros(3), *directions], axis=0)
    joints -= (joints.min(axis=0) + joints.max(axis=0)) / 2
    return joints / np.ptp(joints[:, :2], axis=0).max()
