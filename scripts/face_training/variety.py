"""Many different faces, made from a few."""

from typing import NamedTuple

import numpy as np
from numpy.linalg import norm
from scipy.ndimage import map_coordinates

from face_training import drawings
from face_training.portraits import EYES, SIDE, X, Y
from face_training.wear import Rng, blotches, centre, covered, pick, resized, worn

CROP = 64  # 3.2 eye distances.


class Sources(NamedTuple):
    """Stacks of (SIDE, SIDE) pictures."""

    real: np.ndarray
    renders: np.ndarray
    shadings: np.ndarray
    scenes: np.ndarray


def _hair(rng: Rng) -> np.ndarray:
    strands = resized(rng.normal(size=rng.integers([4, 12], [16, 40])), (SIDE, SIDE))
    return (0.03 + 0.7 * rng.random() ** 3) * (1 + rng.uniform(0.05, 0.35) * strands).clip(0)


def _beyond_oval(width: float, above: float, below: float, rng: Rng) -> np.ndarray:
    """A soft mask of what lies outside a ragged oval round the face."""
    down = Y - 0.3
    radius = np.hypot((X - rng.normal(0, 0.08)) / width, down / np.where(down < 0, above, below))
    radius += blotches(radius.shape, 12, rng) * rng.uniform(0, 0.08)
    return 0.5 + (radius - 1) * rng.uniform(5, 14)


def _dressed(face: np.ndarray, scenes: np.ndarray, new_ground: bool, rng: Rng) -> np.ndarray:
    """Give a face other surroundings, hair, headgear, glasses, a grin or make-up."""
    between = rng.uniform
    if new_ground:
        outside = _beyond_oval(between(1.05, 1.4), between(1.4, 2), between(1.5, 1.9), rng)
        face = covered(face, pick(scenes, rng), outside)
    if rng.random() < 0.35:
        outside = _beyond_oval(between(0.95, 1.25), between(0.6, 1.5), between(1.5, 2.2), rng)
        face = covered(face, _hair(rng), np.minimum(outside, 3 * (between(0, 3) - Y)))
    if rng.random() < 0.15:
        brim = (rng.normal(0, 0.2) * X - between(0.25, 0.9) - Y) * 10
        face = covered(face, _hair(rng) if rng.random() < 0.5 else pick(scenes, rng), brim)
    if rng.random() < 0.08:
        face = covered(face, 0.5 * rng.random() ** 3, drawings.glasses(rng))
    if rng.random() < 0.2:  # An open mouth, dark or with teeth.
        width, height, level = between([0.3, 0.06, 1.02], [0.55, 0.16, 1.15])
        bend = between(0, 0.6) * X**2
        for size, tone in (1.4, 0.5), (1.0, rng.choice([0.2, 1.3])):
            radius = np.hypot(X / width, (Y - level + bend) / height)
            face = covered(face, tone * face[30:44, 24:48].mean(), 2.5 * (size - radius))
    if rng.random() < 0.15:  # Make-up, or deep eye sockets.
        eyes = np.hypot((abs(X) - 0.5) / between(0.25, 0.5), Y / between(0.12, 0.3))
        lips = np.hypot(X / 0.42, (Y - 1.05) / 0.17)
        for radius in eyes, lips:
            face = covered(face, face * between(0.3, 1), 1.5 * (1.3 - radius))
    return face


def _half_plane(distance: float, sharpness: float, rng: Rng) -> np.ndarray:
    angle = rng.uniform(0, 2 * np.pi)
    edge = X * np.cos(angle) + (Y - 0.4) * np.sin(angle) + 0.1 * blotches(X.shape, 20, rng)
    return (edge - distance) * sharpness


def _obscured(face: np.ndarray, scenes: np.ndarray, rng: Rng) -> np.ndarray:
    """Cast a shadow on a face, hide part of it, or lose its outline."""
    between = rng.uniform
    if rng.random() < 0.15:
        shadow = _half_plane(between(-0.3, 0.5), between(1, 8), rng)
        face = covered(face, face * between(0.1, 0.7), shadow)
    hindrance, skin = rng.random(), centre(face).mean()
    if hindrance < 0.12:
        face = covered(face, pick(scenes, rng), _half_plane(between(0.7, 1.4), 15, rng))
    elif hindrance < 0.24:
        x, y, width, height = between([-1, -0.6, 0.15, 0.15], [1, 1.6, 0.6, 0.6])
        radius = np.hypot((X - x) / width, (Y - y) / height)
        face = covered(face, pick(scenes, rng) * between(1, 3) * skin, 5 * (1.1 - radius))
    elif hindrance < 0.32:
        outside = _beyond_oval(between(0.9, 1.1), between(0.9, 1.4), between(1.15, 1.5), rng)
        face = covered(face, skin * (0.85 + 0.5 * pick(scenes, rng)), 0.6 * outside)
    return face


def _warped(face: np.ndarray, rng: Rng) -> np.ndarray:
    """Tilt, stretch and gently distort a portrait, and cut out its middle."""
    roll, stretch = np.radians(np.clip(rng.normal(0, 9), -25, 25)), np.exp(rng.normal(0, 0.05))
    y, x = np.mgrid[:CROP, :CROP] - (CROP - 1) / 2
    rows = (y * np.cos(roll) - x * np.sin(roll)) * stretch
    cols = (x * np.cos(roll) + y * np.sin(roll)) / stretch
    # Rounder or narrower cheeks, and a longer or shorter jaw, as children and old people have.
    cols *= 1 + rng.normal(0, 0.07) * (cols / EYES) ** 2 / (1 + (cols / EYES) ** 2) * 2
    rows += rng.normal(0, 0.08) * rows.clip(0)
    wobble = rng.uniform(0, 1.3)
    places = [at + (SIDE - 1) / 2 + wobble * blotches(x.shape, 18, rng) for at in (rows, cols)]
    return map_coordinates(face.astype(np.float32), places, order=1, mode="nearest")


def face_crop(sources: Sources, rng: Rng) -> np.ndarray:
    """One (CROP, CROP) uint8 picture of a face that nobody has."""
    real, renders, shadings, scenes = sources
    source = rng.random()
    if source < 0.04:
        face = drawings.drawn_face(rng)
    elif source < 0.4:
        face = _dressed(pick(renders, rng), scenes, False, rng)
    else:
        face = pick(real, rng)
        if rng.random() < 0.4:
            face = face + rng.uniform(0.2, 0.5) * (pick(real, rng) - face)
        if rng.random() < 0.5:
            face = face * pick(shadings, rng) ** rng.uniform(0.4, 1.1)
        face = _dressed(face, scenes, rng.random() < 0.85, rng)
    face = _warped(_obscured(face, scenes, rng), rng)
    crop = worn(face, CROP / 40, rng)
    # A face that has been worn away would teach the detector to accept blobs.
    before, after = _features(face), _features(crop)
    is_left = after.std() > 4 and before @ after > 0.65 * norm(before) * norm(after)
    return crop if is_left else face_crop(sources, rng)


def _features(crop: np.ndarray) -> np.ndarray:
    """The horizontal edges of the eyes, nose and mouth."""
    middle = centre(crop).astype(np.float32)
    return np.diff(middle[:, 2:-2:2] + middle[:, 3:-2:2], axis=0).ravel() / 2
