"""The `Detector` estimator."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
from PIL import Image
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from hmax._checks import check_integer, check_number
from hmax.detection._boxes import LOWEST_SCORE, Detection, suppress
from hmax.detection._scan import scan
from hmax.detection._stage import Stage, regions_for, window_shape
from hmax.detection._training import Trainer, padded
from hmax.files.images import MAX_PIXELS, to_grey
from hmax.layers.runtime import count_threads
from hmax.models.base import ImageEstimator
from hmax.models.images import Images, check_image, check_images
from hmax_core.windows import GROUP_SIZE

MAX_ASPECT = 3
MAX_STAGES = 8
SMALLEST_SIZE = 12


class Detector(ImageEstimator):
    """Finds one class of object in whole photographs, at any place and size.

    It is a cascade of HMAX models that share one C1. Each has its own S2 prototypes, pools them
    over a grid of regions of a window, and weighs the result. Later, larger stages see only the
    windows that earlier ones let through.

    Parameters
    ----------
    n_prototypes : sequence of int
        S2 prototypes in each stage, as multiples of 16.
    window : int
        About how many pixels wide a square crop is when the model sees it, from 26 to 128. Other
        shapes get about the same area.
    margin : float
        The share of a crop's width and height, on each side, that is the object's surroundings
        and is left out of its box. About 0.1 lets the model see the object's outline.
    mirror : bool
        Whether an object's mirror image is also one. Turn it off for letters and signs.
    n_steps : int
        Batches of 128 windows that each stage learns from.
    threshold : float
        The lowest score that `detect` reports unless told otherwise, from -3 up.
    n_threads : int, optional
        By default every core. Results do not depend on it.
    random_state : int or RandomState, optional

    Attributes
    ----------
    stages_ : list of dict
        Each stage's prototypes and read-out.
    """

    def __init__(
        self,
        n_prototypes: Sequence[int] = (16, 64),
        *,
        window: int = 38,
        margin: float = 0.0,
        mirror: bool = True,
        n_steps: int = 600,
        threshold: float = 0.0,
        n_threads: int | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_prototypes = n_prototypes
        self.window = window
        self.margin = margin
        self.mirror = mirror
        self.n_steps = n_steps
        self.threshold = threshold
        self.n_threads = n_threads
        self.random_state = random_state

    def fit(self, crops: Images, scenes: Images) -> Self:
        """Learn the object, mining `scenes` for the windows that look most like it.

        Parameters
        ----------
        crops : (n, rows, cols) array, or sequence of arrays or paths
            One object each, framed alike. Their sizes may differ.
        scenes : (n, rows, cols) array, or sequence of arrays or paths
            Pictures that hold no such object, of the kind that will be searched.
        """
        sizes = self._check_sizes()
        side = check_integer("window", self.window, 26, 128)
        n_steps = check_integer("n_steps", self.n_steps, 12, 10**6)
        n_threads = count_threads(self.n_threads)
        self._check_reporting(None)
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31, size=4))

        crops, scenes = _read_all(crops, "crops"), _read_all(scenes, "scenes")
        aspect = float(np.median([crop.shape[1] / crop.shape[0] for crop in crops]))
        if not 1 / MAX_ASPECT <= aspect <= MAX_ASPECT:
            raise ValueError(
                f"crops are typically {aspect:.2g} times as wide as they are high; neither side "
                f"may be over {MAX_ASPECT} times the other, so crop less tightly"
            )
        regions = regions_for(side / math.sqrt(aspect)), regions_for(side * math.sqrt(aspect))
        rows, cols = window_shape(regions)
        for index, scene in enumerate(scenes):
            if scene.shape[0] < rows or scene.shape[1] < cols:
                raise ValueError(
                    f"scenes[{index}] is {scene.shape[0]} x {scene.shape[1]}, smaller than the "
                    f"{rows} x {cols} window; leave it out, and give whole photographs"
                )
        crops = [padded(crop, (rows, cols)) for crop in crops]
        trainer = Trainer(crops, scenes, regions, bool(self.mirror), n_steps, n_threads, rng)
        self.stages_ = [stage._asdict() for stage in trainer.cascade(sizes)]
        return self

    def detect(
        self, image: Any, *, min_size: float | None = None, threshold: float | None = None
    ) -> list[Detection]:
        """Find the objects in one image.

        Parameters
        ----------
        image : path or array
            Grey (rows, cols), or RGB or RGBA with the channels last.
        min_size : float, optional
            The width in pixels of the smallest box to look for, from 12 up. Time falls with its
            square. By default, the size at which the model sees the image unscaled.
        threshold : float, optional
            The lowest score to report, from -3 up, instead of the detector's own.

        Returns
        -------
        list of Detection
            Each has a `box` (x0, y0, x1, y1) and a `score`. The surest comes first.
        """
        check_is_fitted(self)
        margin, threshold = self._check_reporting(threshold)
        stages = [Stage(**stage) for stage in self.stages_]
        window, pixels = stages[0].window, _as_bytes(image, "image")
        zoom = _zoom(window[1] * (1 - 2 * margin), min_size, pixels.size)
        found = [
            (hits.boxes(window, margin), hits.scores)
            for hits in scan(pixels, stages, zoom, count_threads(self.n_threads))
        ]
        if not found or pixels.min() == pixels.max():
            return []
        boxes, scores = map(np.concatenate, zip(*found, strict=True))
        frame = pixels.shape[::-1] * 2
        return [
            Detection(tuple(box.clip(0, frame).round().astype(int).tolist()), score)
            for box, score in suppress(boxes, scores, threshold)
        ]

    def _check_sizes(self) -> list[int]:
        if not isinstance(self.n_prototypes, Iterable):
            raise ValueError(
                f"n_prototypes must give a number for each stage, such as (16, 64), "
                f"not {self.n_prototypes!r}"
            )
        sizes = [check_integer("each of n_prototypes", n, 1, 2048) for n in self.n_prototypes]
        check_integer("the number of stages in n_prototypes", len(sizes), 1, MAX_STAGES)
        if any(size % GROUP_SIZE for size in sizes):
            raise ValueError(f"n_prototypes must be multiples of {GROUP_SIZE}, not {sizes}")
        return sizes

    def _check_reporting(self, threshold: float | None) -> tuple[float, float]:
        threshold = self.threshold if threshold is None else threshold
        return (
            check_number("margin", self.margin, 0, 0.3),
            check_number("threshold", threshold, LOWEST_SCORE, 1000),
        )

    def _check_state(self) -> None:
        stages = [Stage(**stage) for stage in self.stages_]
        is_sound = 0 < len(stages) <= MAX_STAGES and all(stage.is_sound() for stage in stages)
        if not is_sound or len({stage.window for stage in stages}) > 1:
            raise ValueError("its stages do not fit together")


def _zoom(box_width: float, min_size: float | None, n_pixels: int) -> float:
    """How much to magnify an image so that its smallest objects fill the window."""
    if min_size is None:
        return 1.0
    zoom = box_width / check_number("min_size", min_size, SMALLEST_SIZE, MAX_PIXELS)
    if n_pixels * zoom**2 > 2 * MAX_PIXELS:
        least = math.ceil(box_width * math.sqrt(n_pixels / (2 * MAX_PIXELS)))
        raise ValueError(
            f"min_size={min_size:g} would magnify this image past {2 * MAX_PIXELS:,} pixels; "
            f"raise it to {least}, or crop the image"
        )
    return zoom


def _read_all(images: Images, name: str) -> list[np.ndarray]:
    try:
        checked = check_images(images)
    except (TypeError, ValueError) as error:
        raise type(error)(str(error).replace("images", name, 1)) from None
    return [_as_bytes(image, f"{name}[{index}]") for index, image in enumerate(checked)]


def _as_bytes(image: Any, name: str) -> np.ndarray:
    """Grey levels with the brightest at 255, whatever their type and unit."""
    if isinstance(image, Image.Image) and image.mode in ("RGB", "RGBA"):
        image = np.asarray(image)
    is_colour = isinstance(image, np.ndarray) and image.ndim == 3 and image.shape[2] in (3, 4)
    if is_colour and image.dtype.kind in "buif":
        try:
            image = to_grey(image)
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None
    grey = check_image(image, name)
    black, white = min(float(grey.min()), 0), float(grey.max())
    if grey.dtype == np.uint8 and white == 255:
        return grey
    levels = np.empty(grey.shape, np.uint8)
    half_range, step = (white / 2 - black / 2) or 1, max(1, 2**15 // grey.shape[1])
    for top in range(0, len(grey), step):  # in strips, so that the copies stay in cache
        strip = grey[top : top + step] / np.float64(2) - black / 2
        levels[top : top + step] = strip / half_range * 255 + 0.501
    return levels
