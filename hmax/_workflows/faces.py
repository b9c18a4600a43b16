"""The face detector that ships with the package."""

import copy
from functools import cache
from importlib.resources import as_file, files
from typing import Any

from hmax._saving.model_files import load
from hmax.detection._boxes import Detection
from hmax.detection._detector import Detector


def face_detector() -> Detector:
    """A copy of the shipped model, whose parameters the caller may set."""
    return copy.copy(_load())


@cache
def _load() -> Detector:
    with as_file(files("hmax") / "data/face_detector.hmax") as path:
        return load(path)


def detect_faces(
    image: Any,
    *,
    min_size: float | None = None,
    threshold: float | None = None,
    n_threads: int | None = None,
) -> list[Detection]:
    """Find the upright, roughly frontal faces in a photograph.

    Parameters
    ----------
    image : path, array or Pillow image
        Grey or colour.
    min_size : float, optional
        The width in pixels of the smallest face to look for, from 12 up; by default about 30.
        Time falls with its square.
    threshold : float, optional
        The lowest score to report, from -3 up; by default 1. Lower finds more, true and false.
    n_threads : int, optional
        By default every core. Results do not depend on it.

    Returns
    -------
    list of Detection
        Each has a `box` (x0, y0, x1, y1) and a `score`. The surest comes first.
    """
    detector = face_detector()
    detector.n_threads = n_threads
    return detector.detect(image, min_size=min_size, threshold=threshold)
