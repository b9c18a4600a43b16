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


def check_weights(sample_weight: Any, source: Source) -> np.ndarray:
    """A weight for each image, the greatest being 1."""
    if sample_weight is None:
        return np.ones(len(source))
    weights = one_for_each(sample_weight, source, "sample_weight")
    if weights.dtype.kind not in "buif" or not (np.isfinite(weights).all() and weights.any()):
        raise ValueError("sample_weight must hold finite numbers, and not only zeros")
    if weights.min() < 0:
        raise ValueError(f"sample_weight is negative for {source.names[weights.argmin()]}")
    return weights / float(weights.max())


def balanced_weights(labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """`weights` over the size of their class. Those that are not 0 have a mean of 1."""
    balanced = weights / np.maximum(np.bincount(labels, weights > 0), 1)[labels]
    return balanced / balanced[weights > 0].mean()


def predicted_labels(scores: np.ndarray, classes: np.ndarray) -> np.ndarray:
    return classes[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)]


def evenly_by_class(labels: np.ndarray, count: int, rng: np.random.RandomState) -> np.ndarray:
    """At least `count` indices, as many of each class, repeating only what a class lacks."""
    n_classes = labels.max() + 1
    members = (rng.permutation(np.flatnonzero(labels == label)) for label in range(n_classes))
    return np.concatenate([np.resize(own, -(-count // n_classes)) for own in members])
