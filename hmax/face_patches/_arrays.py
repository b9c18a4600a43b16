"""Checking and normalising the arrays that the face-patch code works on."""

import numpy as np
from numpy.typing import ArrayLike

from hmax._arrays import library, root


def real_array(
    name: str, value: ArrayLike, axes: str, ndims: tuple[int, ...], *, allow_nan: bool = False
) -> np.ndarray:
    """`value` as a non-empty array of finite numbers. Masked entries count as NaN."""
    try:
        array = np.asarray(value)
    except ValueError:
        raise ValueError(f"{name} must be a {axes} array, but its parts differ in size") from None
    if array.dtype.kind not in "buif" or array.ndim not in ndims or not array.size:
        raise ValueError(
            f"{name} must be a non-empty {axes} array of numbers, "
            f"not {array.dtype} of shape {array.shape}"
        )
    if isinstance(value, np.ma.MaskedArray):
        array = np.where(value.mask, np.nan, array)
    if (np.isinf(array) if allow_nan else ~np.isfinite(array)).any():
        raise ValueError(f"{name} holds {'' if allow_nan else 'NaN or '}infinity; replace it")
    return array


def unit_length(rows: np.ndarray) -> np.ndarray:
    """Each row scaled to length 1. A row of zeros stays so."""
    xp = library(rows)
    lengths = root(xp.einsum("...i,...i->...", rows, rows))[..., None]
    return rows / xp.where(lengths > 0, lengths, 1)


def normalise(maps: np.ndarray) -> np.ndarray:
    """Each of a stack of maps as one row, with mean 0 and length 1. A flat map gives zeros."""
    rows = maps.reshape(len(maps), -1)
    rows = rows - rows[:, :1]  # Leaves a flat map exactly zero, which its rounded mean would not.
    rows -= rows.sum(axis=1, keepdims=True) / rows.shape[1]
    return unit_length(rows)
