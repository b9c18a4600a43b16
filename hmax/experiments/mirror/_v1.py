"""The prediction for V1: Sanger's rule, behind a small aperture, learns Gabor filters."""

from typing import Any

import numpy as np

from hmax import face_patches as fp
from hmax.stimuli import photographs

DIRECTIONS = np.arange(0, 180, 22.5)
N_FILTERS = 2  # For each direction: a pair in quadrature.


def learn_filters(transient: bool) -> np.ndarray:
    """(direction, filter, rows, cols) weights."""
    scenes = [photo for photo in photographs("train") if min(photo.shape) >= 128]
    movies = np.array(
        [fp.aperture_frames(scenes, d, transient=transient, random_state=0) for d in DIRECTIONS]
    )
    books = movies.reshape(*movies.shape[:2], -1)
    weights = fp.learn_templates(books, "sanger", N_FILTERS, n_steps=6000, random_state=0)
    return np.reshape(weights, (len(DIRECTIONS), N_FILTERS, *movies.shape[2:]))


def smooth_noise(like: np.ndarray) -> np.ndarray:
    """Random filters behind the same aperture: single frames, from which nothing was learned."""
    n_directions, n_filters, size, _ = like.shape
    noise = [np.random.default_rng(0).normal(size=(256, 256))]
    frames = fp.aperture_frames(noise, 0, size=size, n_frames=200, transient=False, random_state=0)
    return frames[:: 200 // (n_directions * n_filters)][: n_directions * n_filters].reshape(
        like.shape
    )


def describe(filters: np.ndarray) -> dict[str, Any]:
    fits = [fp.fit_gabor(weights) for weights in filters.reshape(-1, *filters.shape[2:])]
    directions = np.array([fit.direction for fit in fits])
    errors = np.abs((directions - np.repeat(DIRECTIONS, N_FILTERS) + 90) % 180 - 90)
    r_squared = [fit.r_squared for fit in fits]
    return {
        "median_r_squared": np.median(r_squared),
        "worst_r_squared": min(r_squared),
        "median_degrees_from_drift": np.median(errors),
        "median_wavelength": np.median([fit.wavelength for fit in fits]),
        "median_cycles_per_sigma": np.median([fit.sigma_across / fit.wavelength for fit in fits]),
        "fits": np.reshape([fit.image for fit in fits], filters.shape),
    }
