"""HMAX features under a linear support vector machine."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.svm import LinearSVC
from sklearn.utils.validation import check_is_fitted

from hmax.layers.presets import Preset
from hmax.models.base import ImageEstimator, check_labels
from hmax.models.images import Images, check_images
from hmax.models.learned import HMAX


class HMAXClassifier(ClassifierMixin, ImageEstimator):
    """Learn prototypes, then a linear SVM on their C2 responses. See `HMAX` for the parameters."""

    def __init__(
        self,
        preset: str | Preset = "gabor",
        n_prototypes: int = 480,
        patch_size: int = 5,
        patches_per_image: int = 120,
        C: float = 1.0,
        n_threads: int | None = None,
        random_state: int | None = None,
    ) -> None:
        self.preset = preset
        self.n_prototypes = n_prototypes
        self.patch_size = patch_size
        self.patches_per_image = patches_per_image
        self.C = C
        self.n_threads = n_threads
        self.random_state = random_state

    def fit(self, images: Images, y: Any) -> Self:
        images = check_images(images)
        labels = check_labels(y, len(images))
        self.features_ = HMAX(**{k: v for k, v in self.get_params().items() if k != "C"})
        svm = LinearSVC(C=self.C, dual=False).fit(self.features_.fit_transform(images, y), labels)
        self.classes_, self.coef_, self.intercept_ = svm.classes_, svm.coef_, svm.intercept_
        return self

    def decision_function(self, images: Images) -> np.ndarray:
        check_is_fitted(self)
        scores = self.features_.transform(images) @ self.coef_.T + self.intercept_
        return scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, images: Images) -> np.ndarray:
        scores = self.decision_function(images)
        return self.classes_[
            (scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)
        ]
