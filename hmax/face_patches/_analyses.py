"""Analyses of (identity, view, unit) arrays, from a model or a recording. NaN marks a gap."""

import numpy as np
from numpy.typing import ArrayLike

from hmax._roc import roc_area
from hmax.face_patches._arrays import real_array, unit_length

_MAX_STIMULI = 20_000  # Every pair is compared, so memory grows with the square.


def tuning_curves(responses: ArrayLike) -> np.ndarray:
    """Each unit's mean response to each view.

    Parameters
    ----------
    responses : (identity, view, unit) array

    Returns
    -------
    (view, unit) array
    """
    return _mean(_checked(responses), axis=0)


def similarity_matrix(responses: ArrayLike) -> np.ndarray:
    """The Pearson correlation between the population's responses to each pair of stimuli.

    Each pair is compared on the units that were measured for both.

    Parameters
    ----------
    responses : (identity, view, unit) array

    Returns
    -------
    (view * identity, view * identity) array
        Ordered by view, then by identity. View tuning shows as blocks on the diagonal, mirror
        symmetry as blocks on the other diagonal, and view-invariant identity as thin stripes.
    """
    by_view = _checked(responses).swapaxes(0, 1)
    return _similarity(by_view.reshape(-1, by_view.shape[2]))


def mirror_index(responses: ArrayLike) -> float:
    """How nearly the population confuses each view with its mirror image (Farzmahdi et al. 2024).

    For one identity, take the dissimilarity of each pair of views, 1 minus Pearson's correlation.
    The index is the correlation between that matrix and itself with the columns reversed, leaving
    out the frontal column. Perfect mirror symmetry gives 1, and view tuning gives less than 0.

    Parameters
    ----------
    responses : (identity, view, unit) array
        At least three views, in order of yaw and symmetric about the front.

    Returns
    -------
    float
        The mean over the identities for which it is defined, or NaN if there is none.
    """
    responses = _checked(responses, min_views=3)
    views = np.arange(responses.shape[1])
    sides = views[views != views[::-1]]
    indices = []
    for identity in responses:
        # Rounding keeps float error in a view-blind population from passing for a pattern.
        matrix = (1 - _similarity(identity)[:, sides]).round(12)
        indices.append(_similarity(np.array([matrix.ravel(), matrix[:, ::-1].ravel()]))[0, 1])
    return float(_mean(np.array(indices)))


def identity_correlation(
    responses: ArrayLike, view_pairs: ArrayLike | None = None
) -> tuple[float, float]:
    """The mean correlation across views, for one identity and for two.

    Each unit is standardised first, so that its overall rate and gain count for nothing.

    Parameters
    ----------
    responses : (identity, view, unit) array
    view_pairs : (view, view) boolean array, optional
        As for `same_different_auc`.

    Returns
    -------
    same, different : float
        Their gap measures view-invariant coding of identity.
    """
    responses = _checked(responses, min_identities=2, min_views=2)
    deviations = responses - _mean(responses, axis=(0, 1))
    spread = np.sqrt(_mean(deviations**2, axis=(0, 1)))
    varies = np.fmax.reduce(responses, axis=(0, 1)) > np.fmin.reduce(responses, axis=(0, 1))
    scores = deviations / np.where(varies, spread, np.nan)
    same, different = _split_pairs(_pair_similarity(scores, centre=True), view_pairs)
    return float(_mean(same)), float(_mean(different))


def same_different_auc(responses: ArrayLike, view_pairs: ArrayLike | None = None) -> float:
    """The ROC area for telling whether two different views show one identity, by their cosine.

    Parameters
    ----------
    responses : (identity, view, unit) array
    view_pairs : (view, view) boolean array, optional
        The pairs of views to compare. By default all of them. A view is never paired with itself.

    Returns
    -------
    float
        0.5 is chance. NaN if no pair can be compared.
    """
    responses = _checked(responses, min_identities=2, min_views=2)
    return _auc(*_split_pairs(_pair_similarity(responses, centre=False), view_pairs))


def auc_by_rotation(responses: ArrayLike, yaws: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """`same_different_auc` as the range of rotation widens.

    Parameters
    ----------
    responses : (identity, view, unit) array
    yaws : (view,) array
        Each view's angle from the front.

    Returns
    -------
    ranges, areas : arrays
        For each range, the ROC area over the views with yaws from -range to +range.
    """
    responses = _checked(responses, min_identities=2, min_views=2)
    turns = np.abs(real_array("yaws", yaws, "(view,)", (1,)).astype(float))
    if len(turns) != responses.shape[1]:
        raise ValueError(f"yaws has {len(turns)} angles for {responses.shape[1]} views")
    cosines = _pair_similarity(responses, centre=False)
    widest = np.maximum.outer(turns, turns)
    ranges = np.unique(turns[turns > 0])
    return ranges, np.array([_auc(*_split_pairs(cosines, widest <= limit)) for limit in ranges])


def parity(templates: ArrayLike) -> np.ndarray:
    """The cosine between each template and its mirror image: 1 if it is even, -1 if odd.

    Parameters
    ----------
    templates : (n, rows, cols) or (n, orientation, rows, cols) array
        Orientations run evenly from horizontal, as in C1, so reflection also swaps the obliques.

    Returns
    -------
    (n,) array
    """
    maps = real_array("templates", templates, "(n, [orientation,] rows, cols)", (3, 4))
    mirrored = maps[..., ::-1]
    if maps.ndim == 4:
        mirrored = mirrored[:, -np.arange(maps.shape[1])]
    one, other = (unit_length(m.reshape(len(m), -1).astype(float)) for m in (maps, mirrored))
    return (one * other).sum(axis=1)


def _checked(responses: ArrayLike, min_identities: int = 1, min_views: int = 1) -> np.ndarray:
    array = real_array("responses", responses, "(identity, view, unit)", (3,), allow_nan=True)
    if array.shape[0] < min_identities or array.shape[1] < min_views:
        raise ValueError(
            f"responses must be (identity, view, unit) with at least {min_identities} identities "
            f"and {min_views} views, but its shape is {array.shape}"
        )
    return array.astype(float)


def _mean(values: np.ndarray, axis: int | tuple[int, ...] | None = None) -> np.ndarray:
    """`np.nanmean`, without its warning where nothing was measured."""
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis) / np.isfinite(values).sum(axis)


def _similarity(rows: np.ndarray, centre: bool = True) -> np.ndarray:
    """The correlation (or cosine) of each pair of rows, over the columns that both have."""
    if len(rows) > _MAX_STIMULI:
        raise ValueError(f"responses has {len(rows):,} stimuli; the limit is {_MAX_STIMULI:,}")
    present = np.isfinite(rows)
    if centre:
        rows = rows - np.fmin.reduce(rows, axis=1, keepdims=True)  # Flat rows become exactly 0.
        rows = rows - _mean(rows, axis=1)[:, None]
    rows = np.where(present, rows, 0)
    products = rows @ rows.T
    if present.all():
        squares = products.diagonal()[:, None]
    else:
        weights = present.astype(float)
        squares = rows**2 @ weights.T
        if centre:
            sums, counts = rows @ weights.T, np.maximum(weights @ weights.T, 1)
            products -= sums * sums.T / counts
            about_mean = squares - sums**2 / counts
            squares = np.where(about_mean > 1e-12 * squares, about_mean, 0)
    lengths = np.sqrt(np.where(squares > 0, squares, np.nan))
    return products / lengths / lengths.T


def _pair_similarity(responses: np.ndarray, centre: bool) -> np.ndarray:
    """Similarities as a (view, view, identity, identity) array."""
    matrix = _similarity(responses.reshape(-1, responses.shape[2]), centre)
    return matrix.reshape(responses.shape[:2] * 2).transpose(1, 3, 0, 2)


def _split_pairs(
    similarity: np.ndarray, view_pairs: ArrayLike | None
) -> tuple[np.ndarray, np.ndarray]:
    """The similarities across views of one identity, and of two."""
    n = len(similarity)
    wanted = np.ones((n, n), bool) if view_pairs is None else np.asarray(view_pairs)
    if wanted.shape != (n, n) or wanted.dtype != bool:
        raise ValueError(f"view_pairs must be a {n} x {n} array of True and False")
    across = similarity[np.triu(wanted | wanted.T, 1)]
    one = np.eye(similarity.shape[2], dtype=bool)
    same, different = across[:, one], across[:, ~one]
    return same[np.isfinite(same)], different[np.isfinite(different)]


def _auc(same: np.ndarray, different: np.ndarray) -> float:
    return float(roc_area(same, different)) if same.size and different.size else np.nan
