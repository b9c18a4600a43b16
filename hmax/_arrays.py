"""What lets one formula serve NumPy arrays and PyTorch tensors.

The two share most of their functions, keywords included. Code calls them on `xp`, the library of
its array, and comes here for the few that differ or that need a finite gradient.
"""

import sys
from typing import Any

import numpy as np

Array = Any  # a NumPy array or a PyTorch tensor


def library(array: Array) -> Any:
    return np if isinstance(array, np.ndarray | np.generic) else sys.modules["torch"]


def like(values: Array, other: Array) -> Array:
    """Numbers, with the type and on the device of another array."""
    if library(other) is np:
        return np.asarray(values, other.dtype)
    return other.new_tensor(np.array(values)) if library(values) is np else values.to(other)


def widened(array: Array) -> Array:
    """NumPy works in float64. A tensor keeps the precision that its user chose."""
    return array.astype(np.float64, copy=False) if library(array) is np else array


def root(values: Array) -> Array:
    """The square root, whose slope at 0 is taken as 0."""
    xp = library(values)
    if xp is np:
        return np.sqrt(values)
    return xp.where(values > 0, values, 1).sqrt() * (values > 0)


def inverse_root(values: Array) -> Array:
    """One over the square root, or 0 for 0."""
    return library(values).where(values > 0, values, np.inf) ** -0.5


def divide(values: Array, by: Array) -> Array:
    """The quotient, or 0 where `by` is 0."""
    return values * ((by > 0) / library(by).where(by > 0, by, 1))


def pad(maps: Array, before: int, after: int, mirror: bool = False) -> Array:
    """Extend the last two axes at both ends, by zeros or by reflection."""
    if mirror:
        rows, cols = (np.pad(np.arange(n), (before, after), "symmetric") for n in maps.shape[-2:])
        return maps[..., rows, :][..., cols]
    if library(maps) is np:
        return np.pad(maps, [(0, 0)] * (maps.ndim - 2) + [(before, after)] * 2)
    return library(maps).nn.functional.pad(maps, (before, after) * 2)


def reduce_runs(values: Array, starts: np.ndarray, greatest: bool) -> Array:
    """The sum or the maximum of each run of columns, which begin at `starts`."""
    if library(values) is np:
        return (np.maximum if greatest else np.add).reduceat(values, starts, axis=1)
    runs = values.tensor_split(starts[1:].tolist(), 1)
    return library(values).stack([run.amax(1) if greatest else run.sum(1) for run in runs], 1)
