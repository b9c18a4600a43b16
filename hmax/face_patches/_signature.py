"""Normalising AM's signatures, which are (image, field, book) arrays, by the familiar faces.

A familiar face matches its own book as no new face could, so that entry is left out throughout.
"""

import numpy as np

from hmax._arrays import library
from hmax.face_patches._arrays import unit_length


def without_own_book(signatures: np.ndarray, books: np.ndarray) -> np.ndarray:
    own = books[:, None, None] == np.arange(signatures.shape[2])
    return np.where(own, np.nan, signatures)


def centre(signatures: np.ndarray, unit_means: np.ndarray) -> np.ndarray:
    """Take away what a unit gives for any face, and what a face gives in any unit of a field."""
    xp, deviations = library(signatures), signatures - unit_means
    deviations = deviations - xp.nanmean(deviations, axis=2, keepdims=True)
    return unit_length(xp.nan_to_num(deviations).reshape(len(signatures), -1))


def changes_within_books(centred: np.ndarray, books: np.ndarray) -> np.ndarray:
    """The directions in which signatures change while one face turns, as rows for `whiten`.

    Whitening multiplies by (1 + C / mean variance) ** -0.5, with C the covariance within books.
    The 1 shrinks C halfway to a sphere, as a few familiar faces estimate it only roughly.
    """
    means = np.array([centred[books == book].mean(axis=0) for book in range(books.max() + 1)])
    _, singular_values, directions = np.linalg.svd(centred - means[books], full_matrices=False)
    variances = unit_length(singular_values) ** 2 * centred.shape[1]
    return directions * np.sqrt(1 - (1 + variances) ** -0.5)[:, None]


def whiten(centred: np.ndarray, changes: np.ndarray) -> np.ndarray:
    return centred - centred @ changes.T @ changes
