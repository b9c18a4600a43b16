"""The `Detector` estimator."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from hmax._checks import check_integer, check_number
from hmax._estimators.base import ImageEstimator, as_fitted, fitting
from hmax._images.decoding import MAX_PIXELS
from hmax._images.source import Images, Source, as_source, one_image
from hmax._threads import count_threads
from hmax.detection._boxes import LOWEST_SCORE, Detection, suppress
from hmax.detection._scan import scan
from hmax.detection._stage import C1_LAYERS, Stage, regions_for, window_shape
from hmax.detection._training import Trainer, padded
from hmax.layers._geometry import lay_out
from hmax.layers._layers import check_layers
from hmax.layers._preparation import Preparation
from hmax.layers._units import Frame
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
    preparation : Preparation, optional
        What is done to images first. Boxes are always in the pixels of the image as you gave it.

    Attributes
    ----------
    stages_ : list of dict
        Each stage's prototypes and read-out.
    """

    _live_parameters = ("n_threads", "threshold", "margin")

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
        preparation: Preparation | None = None,
    ) -> None:
        self.n_prototypes = n_prototypes
        self.window = window
        self.margin = margin
        self.mirror = mirror
        self.n_steps = n_steps
        self.threshold = threshold
        self.n_threads = n_threads
        self.random_state = random_state
        self.preparation = preparation

    @fitting
    def fit(self, crops: Images, scenes: Images) -> Self:
        """Learn the object, mining `scenes` for the windows that look most like it.

        Parameters
        ----------
        crops : images
            One object each, framed alike, in any form that `hmax.open_images` takes.
        scenes : images
            Pictures that hold no such object, of the kind that will be searched.
        """
        sizes = self._check_sizes()
        side = check_integer("window", self.window, 26, 128)
        n_steps = check_integer("n_steps", self.n_steps, 12, 10**6)
        n_threads = count_threads(self.n_threads)
        self._check_reporting(None)
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31, size=4))

        self.preparation_, self.cascade_ = self._preparation(), C1_LAYERS
        crops = self._gather(as_source(crops, "crops"))
        scenes = self._gather(as_source(scenes, "scenes"))
        aspect = float(np.median([crop.shape[1] / crop.shape[0] for crop in crops]))
        if not 1 / MAX_ASPECT <= aspect <= MAX_ASPECT:
            raise ValueError(
                f"crops are typically {aspect:.2g} times as wide as they are high; neither side "
                f"may be over {MAX_ASPECT} times the other, so crop less tightly"
            )
        regions = regions_for(side / math.sqrt(aspect)), regions_for(side * math.sqrt(aspect))
        rows, cols = window_shape(regions)
        for name, scene in zip(scenes.names, scenes, strict=True):
            if scene.shape[0] < rows or scene.shape[1] < cols:
                raise ValueError(
                    f"{name} is {scene.shape[0]} x {scene.shape[1]}, smaller than the "
                    f"{rows} x {cols} window; leave it out, and give whole photographs"
                )
        crops = [padded(crop, (rows, cols)) for crop in crops]
        trainer = Trainer(crops, scenes, regions, bool(self.mirror), n_steps, n_threads, rng)
        self.stages_ = [stage._asdict() for stage in trainer.cascade(sizes)]
        return self

    @as_fitted
    def detect(
        self, image: Any, *, min_size: float | None = None, threshold: float | None = None
    ) -> list[Detection]:
        """Find the objects in one image.

        Parameters
        ----------
        image : path, array or Pillow image
            Grey or colour.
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
        source, window = one_image(image), stages[0].window
        preparation = self._preparation(source)
        [pixels] = source.read(preparation)
        zoom = _zoom(window[1] * (1 - 2 * margin), min_size, pixels.size)
        found = [
            (hits.boxes(window, margin), hits.scores)
            for hits in scan(pixels, stages, zoom, count_threads(self.n_threads), self.cascade_)
        ]
        if not found or pixels.min() == pixels.max():
            return []
        boxes, scores = map(np.concatenate, zip(*found, strict=True))
        is_resized = preparation.size or preparation.area
        frame = Frame.of(preparation, source.first_shape) if is_resized else Frame(0, 0, 1, 1)
        detections = []
        for box, score in suppress(boxes, scores, threshold):
            x0, y0, x1, y1 = box.clip(0, pixels.shape[::-1] * 2).tolist()
            corners = frame.x(x0), frame.y(y0), frame.x(x1), frame.y(y1)
            detections.append(Detection(tuple(map(round, corners)), score))
        return detections

    def _own_preparation(self, source: Source | None) -> Preparation:
        return Preparation(levels="stretched")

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

    def _learned(self) -> dict[str, Any] | None:
        if not hasattr(self, "stages_"):
            return None
        stages = [Stage(**stage).to_plain() for stage in self.stages_]
        return {"preparation": self.preparation_, "layers": self.cascade_, "stages": stages}

    def _restore(self, learned: dict[str, Any]) -> None:
        self.preparation_, self.cascade_ = learned["preparation"], check_layers(learned["layers"])
        stages = list(map(Stage.from_plain, learned["stages"]))
        self.stages_ = [stage._asdict() for stage in stages]
        own, usual = (lay_out(layers, (99, 99))["c1"] for layers in (self.cascade_, C1_LAYERS))
        if [grid[:3] for grid in own] != [grid[:3] for grid in usual]:
            raise ValueError("its C1 does not fit its stages")
        if self.preparation_.levels not in ("brightened", "stretched"):
            raise ValueError("its preparation does not give bytes")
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
