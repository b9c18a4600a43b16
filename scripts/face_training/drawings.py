"""Things drawn with a pen: glasses and simple faces, and text and doodles that are not faces."""

import string

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from face_training.portraits import EYES, SIDE
from face_training.wear import Rng

_FINE = 3  # Drawings are made this many times too large, to smooth their lines.


class _Pen:
    """Draws on a portrait, in eye distances from the point between the eyes."""

    def __init__(self, paper: int, width: float) -> None:
        self.picture = Image.new("L", (SIDE * _FINE,) * 2, paper)
        self.draw = ImageDraw.Draw(self.picture)
        self.width = max(1, round(width * EYES * _FINE))

    def arc(
        self,
        centre: tuple[float, float],
        radii: tuple[float, float],
        ink: int,
        span: tuple[float, float] = (0, 360),
        fill: int | None = None,
    ) -> None:
        angles = np.radians(np.linspace(*span, 24))
        points = np.c_[np.cos(angles), np.sin(angles)] * radii + centre - [0, 0.47]
        path = ((points * EYES + SIDE / 2) * _FINE).ravel().tolist()
        if fill is not None:
            self.draw.polygon(path, fill)
        self.draw.line(path, ink, self.width)

    def result(self) -> np.ndarray:
        return np.asarray(self.picture.reduce(_FINE), np.float32) / 255


def glasses(rng: Rng) -> np.ndarray:
    """How much of each pixel a pair of glasses covers."""
    pen = _Pen(0, rng.uniform(0.03, 0.09))
    width, height, drop = rng.uniform([0.34, 0.2, 0], [0.48, 0.38, 0.12])
    for side in -1, 1:
        pen.arc((0.53 * side, drop), (width, height), 255, fill=int(230 * rng.random() ** 3))
    pen.arc((0, 0), (0.55 - width, 0.06), 255, (180, 360))
    return pen.result()


def drawn_face(rng: Rng) -> np.ndarray:
    between = rng.uniform
    paper = int(between(170, 255))
    pen = _Pen(paper, between(0.04, 0.12))
    outline = between(0.95, 1.4), between(1.3, 1.7)
    pen.arc((0, 0.25), outline, 0, fill=int(paper * between(0.85, 1)))
    if rng.random() < 0.5:
        fringe = between(0.45, 0.9)
        pen.arc((0, -fringe), (outline[0], 0.9), 0, (180, 360), fill=int(between(0, paper)))
    eye, pupil, brow = between([0.12, 0.06], [0.28, 0.18]), between(0.03, 0.09), between(0.2, 0.4)
    has_lids, has_brows, has_nostrils = rng.random(3) < [0.75, 0.7, 0.5]
    for side in -1, 1:
        if has_lids:
            pen.arc((0.5 * side, 0), eye, 0)
        pen.arc((0.5 * side, 0), (pupil, pupil), 0, fill=0)
        if has_brows:
            pen.arc((0.52 * side, -brow), (0.28, between(0.03, 0.12)), 0, (200, 340))
    nose = between(0.5, 0.7)
    pen.arc((0, nose - 0.05), (between(0.1, 0.24), 0.08), 0, (0, 180))
    if not has_nostrils:
        pen.arc((0, nose), (between(0.08, 0.2), between(0.3, 0.6)), 0, (170, 260))
    mouth, width, smile = nose + between(0.28, 0.45), between(0.25, 0.6), between(-0.05, 0.25)
    pen.arc((0, mouth), (width, smile), 0, (10, 170))
    if rng.random() < 0.5:
        pen.arc((0, mouth), (width, smile - between(0.1, 0.2)), 0, (10, 170))
    return pen.result()


def page(side: int, rng: Rng) -> np.ndarray:
    """Lines of random text."""
    picture = Image.new("L", (side, side), 255)
    draw, top = ImageDraw.Draw(picture), 0.0
    letters = list(string.ascii_letters + string.digits + "aeoscg .,-=()  " * 2)
    while top < side:
        size = int(8 * 8 ** rng.random())
        font, bold = ImageFont.load_default(size), size * 0.06 * rng.random() ** 2
        for _ in range(rng.integers(1, 5)):
            text = "".join(rng.choice(letters, 3 * side // size))
            draw.text((0, top), text, 0, font, stroke_width=bold)
            top += size * rng.uniform(0.8, 1.3)
    return np.asarray(picture, np.float32) / 255


def doodle(side: int, rng: Rng) -> np.ndarray:
    """Overlapping shapes and strokes, in outline or in flat greys."""
    picture = Image.new("L", (2 * side, 2 * side), 255)
    draw, filled = ImageDraw.Draw(picture), rng.random()
    for _ in range(rng.integers(200, 900)):
        centre = rng.uniform(0, 2 * side, 2)
        radii = 4 * 20 ** rng.random() * rng.uniform(0.5, 1.5, 2)
        box, width = [*(centre - radii), *(centre + radii)], int(rng.integers(2, 7))
        fill = int(rng.integers(256)) if rng.random() < filled else None
        shape, ink = rng.random(), fill if rng.random() < filled else 0
        if shape < 0.35:
            draw.ellipse(box, fill, ink, width)
        elif shape < 0.45:
            draw.rectangle(box, fill, ink, width)
        elif shape < 0.8:
            draw.arc(box, *rng.uniform(0, 360, 2), fill or 0, width)
        else:
            draw.polygon((centre + rng.normal(size=(3, 2)) * radii).ravel().tolist(), fill, ink)
    return np.asarray(picture.reduce(2), np.float32) / 255
