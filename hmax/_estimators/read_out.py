"""The classifier's linear read-out."""

import numpy as np
from sklearn.linear_model import RidgeClassifier
from threadpoolctl import threadpool_limits


def balanced_weights(labels: np.ndarray) -> np.ndarray:
    """Weights that give each class the same say, and sum to 1."""
    counts = np.bincount(labels)
    return 1 / (len(counts) * counts[labels])


def fit_read_out(
    features: np.ndarray, labels: np.ndarray, weights: np.ndarray, penalty: float
) -> tuple[np.ndarray, np.ndarray]:
    """A least-squares SVM on standardised features, as weights on the raw ones."""
    features = features.astype(np.float64)
    scales = np.maximum(features.std(axis=0), 1e-4) * np.sqrt(features.shape[1])
    features /= scales
    svm = RidgeClassifier(alpha=0.5 / penalty, copy_X=False)
    with threadpool_limits(1):  # BLAS rounds differently on other thread counts.
        svm.fit(features, labels, sample_weight=weights / weights.mean())
    return np.atleast_2d(svm.coef_) / scales, np.atleast_1d(svm.intercept_)
