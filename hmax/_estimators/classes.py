"""Classes as indices, the way every classifier here works with them."""

from typing import Any

import numpy as np
from sklearn.utils.multiclass import check_classification_targets

from hmax._images.labels import one_for_each
from hmax._images.source import Source


def encode_labels(y: Any, source: Source) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and each image's index among them."""
    labels = one_for_each(y, source)
    check_classification_targets(labels)
    classes, indices = np.unique(labels, return_inverse=True)
    if len(classes) < 2:
        raise ValueError(f"y has one class, {classes.tolist()[0]!r}; give images of two or more")
    return classes, indices


def predicted_labels(scores: np.ndarray, classes: np.ndarray) -> np.ndarray:
    return classes[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)]


def evenly_by_class(labels: np.ndarray, count: int, rng: np.random.RandomState) -> np.ndarray:
    """At least `count` indices, as many of each class, repeating only what a class lacks."""
    n_classes = labels.max() + 1
    members = (rng.permutation(np.flatnonzero(labels == label)) for label in range(n_classes))
    return np.concatenate([np.resize(own, -(-count // n_classes)) for own in members])
