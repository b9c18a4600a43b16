"""Whitening: making prototypes selective against the common run of patches."""

import numpy as np
from scipy.linalg import solve
from threadpoolctl import threadpool_limits

from hmax.layers._prototypes import standardise


def whiten(prototypes: np.ndarray, background: np.ndarray, strength: float) -> np.ndarray:
    """Turn each prototype into the linear discriminant between it and patches at large.

    Neighbouring C1 cells are so correlated that a raw prototype matches any strong contour. The
    discriminant discounts what all patches share (Hariharan, Malik and Ramanan 2012).
    """
    patches = standardise(background).reshape(len(background), -1)
    mean = patches.mean(axis=0)
    patches -= mean
    offsets = standardise(prototypes).reshape(len(prototypes), -1) - mean
    with threadpool_limits(1):  # BLAS rounds differently on other thread counts.
        scatter = patches.T @ patches
        scatter *= strength / max(scatter.diagonal().mean(), 1e-12)
        weights = solve(scatter + np.eye(len(mean)), offsets.T, assume_a="pos").T
    # Of unit spread, which is far above the floor of correlation matching.
    weights /= np.maximum(weights.std(axis=1, keepdims=True), 1e-12)
    return weights.reshape(prototypes.shape).astype(np.float32)
