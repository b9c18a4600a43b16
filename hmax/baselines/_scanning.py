"""Training and scanning a window classifier, whatever describes the window."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable
from itertools import chain
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.svm import SVC
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from hmax._checks import check_integer, check_number
from hmax._estimators.augmentation import altered_copies, check_augmentations
from hmax._estimators.base import LayeredModel, Responses, fitting
from hmax._estimators.classes import encode_labels, predicted_labels
from hmax._images.prepared import Prepared
from hmax._images.resampling import resize
from hmax._images.source import Images, Source, as_source
from hmax._threads import count_threads, one_blas_thread, thread_map
from hmax.layers._preparation import Preparation, Shape
from hmax.layers._units import Block, Frame

_IMAGE_SIZE = 128
_PYRAMID_STEP = 1.2
_RANDOM_WINDOWS = 2  # From each image without the object, before any are mined.
_COPIES = 3  # Altered ones, of each image with the object.
_MAX_WINDOWS = 10_000  # Of each class, in one fit. The kernel matrix grows with their square.


class WindowSVM(ClassifierMixin, LayeredModel, ABC):
    """Scores an image by its best window over positions and scales."""

    object_size: float
    n_scales: int
    C: float
    mining_rounds: int
    augment: Collection[str]
    random_state: Any

    _side: int  # Of the window, in pixels of the resized image.
    _stride: int
    _arrays: tuple[str, ...]  # The fitted attributes that `_fit_svm` sets, as a file names them.

    @abstractmethod
    def _windows(self, level: np.ndarray) -> np.ndarray:
        """The (windows, features) of one resized image, in reading order."""

    @abstractmethod
    def _fit_svm(self, windows: np.ndarray, is_object: np.ndarray) -> None: ...

    @abstractmethod
    def _score(self, windows: np.ndarray) -> np.ndarray: ...

    @fitting
    def fit(self, X: Images, y: Any) -> Self:
        """Train on images with the object in the middle, and images without it.

        Parameters
        ----------
        X : images
            Whatever `hmax.open_images` takes.
        y : (n,) array
            Two classes. The one that sorts last, such as 1 or True, has the object.
        """
        check_number("object_size", self.object_size, 0.2, 1)
        check_integer("n_scales", self.n_scales, 1, 9)
        check_number("C", self.C, 1e-9, 1e9)
        rounds = check_integer("mining_rounds", self.mining_rounds, 0, 100)
        kinds = check_augmentations(self.augment)
        source, rng = as_source(X), check_random_state(self.random_state)
        classes, labels = encode_labels(y, source)
        if len(classes) > 2:
            raise ValueError(f"y has {len(classes)} classes; a detector takes only two")
        self.preparation_ = self._preparation(source)
        images = self._gather(source)
        objects = [images[i] for i in np.flatnonzero(labels)]
        scenes = [images[i] for i in np.flatnonzero(labels == 0)]
        if kinds:
            objects += altered_copies(objects * _COPIES, scenes, kinds, rng)

        positives = np.array(self._map(self._middle_window, objects))
        picks = rng.random_sample((len(scenes), _RANDOM_WINDOWS))
        negatives = np.vstack(self._map(self._some_windows, scenes, picks))
        for round_ in range(rounds + 1):
            if round_:
                negatives = np.vstack([negatives, *chain(*self._map(self._false_alarms, scenes))])
            kept = [rng.permutation(each)[:_MAX_WINDOWS] for each in (negatives, positives)]
            with one_blas_thread():
                self._fit_svm(np.vstack(kept), np.repeat([0, 1], list(map(len, kept))))
        self.classes_ = classes
        return self

    def decision_function(self, X: Images) -> np.ndarray:
        """The score of each image's best window: above 0 where the object is found."""
        return self.responses(X)["score"][:, 0].astype(float)

    def predict(self, X: Images) -> np.ndarray:
        """The class of each image."""
        return predicted_labels(self.decision_function(X), self.classes_)

    @property
    def layers(self) -> list[str]:
        """Its one layer, which is the score."""
        return ["score"]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _own_preparation(self, source: Source | None) -> Preparation:
        return Preparation(levels="stretched", thumbnail=_IMAGE_SIZE)

    def _respond(self, chunk: Prepared, layers: list[str]) -> Responses:
        check_is_fitted(self, "classes_")
        yield slice(len(chunk)), {"score": np.array(self._map(self._best_score, chunk))[:, None]}

    def _blocks(self, layer: str, shape: Shape, frame: Frame) -> list[Block]:
        return [Block(([layer],), {})]

    def _learned(self) -> dict[str, Any] | None:
        names = "preparation", "classes", *self._arrays
        is_fitted = hasattr(self, "classes_")
        return {name: getattr(self, f"{name}_") for name in names} if is_fitted else None

    def _restore(self, learned: dict[str, Any]) -> None:
        for name in "preparation", "classes", *self._arrays:
            setattr(self, f"{name}_", learned[name])

    def _dual(self, kernel: np.ndarray, is_object: np.ndarray) -> tuple[np.ndarray, float]:
        """The SVM's signed weight on each training window, and its intercept."""
        svm = SVC(C=self.C, kernel="precomputed", class_weight="balanced").fit(kernel, is_object)
        weights = np.zeros(len(kernel), np.float32)
        weights[svm.support_] = svm.dual_coef_[0]
        return weights, float(svm.intercept_[0])

    def _best_score(self, image: np.ndarray) -> float:
        return self._best_window(image)[0]

    def _middle_window(self, image: np.ndarray) -> np.ndarray:
        windows = self._windows(self._level(image, self.object_size))
        return windows[len(windows) // 2].copy()

    def _some_windows(self, image: np.ndarray, picks: np.ndarray) -> np.ndarray:
        windows = self._windows(self._level(image, self.object_size))
        return windows[(picks * len(windows)).astype(int)]

    def _false_alarms(self, image: np.ndarray) -> list[np.ndarray]:
        """The image's best window, if it lies inside the SVM's margin."""
        score, window = self._best_window(image)
        return [window.copy()] if score > -1 else []

    def _best_window(self, image: np.ndarray) -> tuple[float, np.ndarray]:
        steps = np.arange(self.n_scales) - (self.n_scales - 1) // 2
        winners = []
        for size in np.unique(np.minimum(self.object_size * _PYRAMID_STEP**steps, 1)):
            windows = self._windows(self._level(image, size))
            scores = self._score(windows)
            winners.append((float(scores.max()), windows[scores.argmax()]))
        return max(winners, key=lambda winner: winner[0])

    def _level(self, image: np.ndarray, size: float) -> np.ndarray:
        """The image, resized so that a window covers `size` of its shorter side.

        It is trimmed evenly, so that one window lies in the very middle.
        """
        shape = np.array(image.shape)
        zoom = self._side / (size * shape.min())
        spare = np.maximum(shape * zoom - self._side, 0)
        resized = self._side + (spare // (2 * self._stride)).astype(int) * 2 * self._stride
        top, left = np.maximum(shape - resized / zoom, 0) / 2
        box = left, top, shape[1] - left, shape[0] - top
        return resize(image / np.float32(255), resized.tolist(), box)

    def _map(self, function: Callable[..., Any], *columns: Iterable[Any]) -> list[Any]:
        rows, n_threads = zip(*columns, strict=True), count_threads(self.n_threads)
        with one_blas_thread():
            return list(thread_map(lambda row: function(*row), rows, n_threads))
