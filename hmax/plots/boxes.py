"""Detections drawn on their image."""

from collections.abc import Iterable

import numpy as np
from PIL import Image, ImageDraw

_COLOUR = (255, 200, 0)


def draw_boxes(
    image: np.ndarray, detections: Iterable[tuple[tuple[int, int, int, int], float]]
) -> Image.Image:
    """Outline each detection and write its score, on a copy of the image at its full size.

    Parameters
    ----------
    image : (rows, cols) or (rows, cols, 3) array
        uint8, or other numbers with white at 1 or at their maximum, whichever is higher.
    detections : iterable of (box, score)
        As `hmax.detect_faces` returns them.

    Returns
    -------
    PIL.Image.Image
    """
    if image.dtype != np.uint8:
        gain = np.float32(255 / max(float(image.max()), 1))
        image = (image * gain + 0.5).clip(0, 255).astype(np.uint8)
    picture = Image.fromarray(image).convert("RGB")
    draw = ImageDraw.Draw(picture)
    for (x0, y0, x1, y1), score in detections:
        size = max(10, (x1 - x0) // 7)
        draw.rectangle((x0, y0, max(x0, x1 - 1), max(y0, y1 - 1)), None, _COLOUR, size // 5)
        place, text = (x0 + 1, max(y0, size)), f"{score:.1f}"
        draw.rectangle(draw.textbbox(place, text, anchor="ld", font_size=size), "black")
        draw.text(place, text, _COLOUR, anchor="ld", font_size=size)
    return picture
