"""Learning a dictionary (Serre et al. 2002, section 2.4), and the widths of its Gaussians."""

from typing import Any

import numpy as np

from hmax._estimators.kmeans import kmeans
from hmax._images.labels import check_labels
from hmax.layers._prototypes import Prototypes, standardise

# The patches held for k-means take at most 1 GB; beyond that, a random share of them is used.
MAX_PATCH_VALUES = 2**28


def choose_images(y: Any, n_images: int, learn_from: Any) -> np.ndarray:
    """The indices of the images that patches come from."""
    if y is None and learn_from not in ("auto", "all"):
        raise ValueError(f'learn_from={learn_from!r} needs labels; pass y, or use "all"')
    if y is None or learn_from == "all":
        return np.arange(n_images)
    if learn_from == "auto":
        # Of two names, neither is known to be the positive one.
        labels = np.asarray(y)
        if labels.ndim != 1 or labels.dtype.kind not in "buif" or len(np.unique(labels)) != 2:
            return np.arange(n_images)
        learn_from = labels.max()
    chosen = np.flatnonzero(check_labels(y, n_images) == learn_from)
    if not len(chosen):
        raise ValueError(
            f'learn_from={learn_from!r} is not a label in y; give one that is, or "all"'
        )
    return chosen


def choose_sources(
    images: np.ndarray, n_patches: int, n_needed: int, patch_values: int, rng: np.random.RandomState
) -> np.ndarray:
    """The image of each patch, in order: all images alike, and any remainder at random."""
    if n_needed * patch_values > MAX_PATCH_VALUES:
        raise ValueError("the prototypes would take over 1 GB; lower n_prototypes or patch_size")
    each, rest = divmod(
        max(n_needed, min(n_patches, MAX_PATCH_VALUES // patch_values)), len(images)
    )
    return np.sort(np.r_[np.repeat(images, each), rng.permutation(images)[:rest]])


def cluster_patches(
    patches: np.ndarray,
    places: np.ndarray,
    count: int,
    matching: str,
    locality: float,
    rng: np.random.RandomState,
    n_threads: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Prototypes and their places, by k-means under the distance that matching will use."""
    values = standardise(patches, matching).astype(np.float32, copy=False)
    points, scale = values.reshape(len(values), -1), np.float32(locality**0.5)
    centres = kmeans(np.c_[points, scale * places] if locality else points, count, rng, n_threads)
    prototypes = centres[:, : points.shape[1]].reshape(count, *patches.shape[1:])
    return prototypes, centres[:, -2:] / scale if locality else np.zeros((count, 2), np.float32)


def fit_alpha(squared_distances: np.ndarray, prototypes: Prototypes) -> np.ndarray:
    """Each prototype's mean squared distance, so that its responses lie around 1/e.

    A prototype that the training images match exactly gets a small share of the dictionary's own
    spread instead, so that it still responds to other images.
    """
    groups = (standardise(group, prototypes.matching) for group in prototypes)
    floors = [np.full(len(group), 0.02 * group.var(axis=0).sum() + 1e-6) for group in groups]
    means = squared_distances.mean(axis=0, dtype=np.float64)
    return np.maximum(means, np.concatenate(floors)).astype(np.float32)
