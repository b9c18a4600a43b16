"""From the prototypes, places and widths that a user or a file supplies to checked S2 units."""

import os
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from hmax.files import patches as patch_files
from hmax.layers.dictionary import Dictionary
from hmax_core.s2 import MAX_SIZE

MAX_PROTOTYPES = 100_000
MAX_VALUE = 1e12
# The Gaussian of Serre et al. (2007), exp(-d^2 / 2), for prototypes that bring no width.
DEFAULT_ALPHA = 2.0


@dataclass(frozen=True)
class Units:
    """A model's S2 units, checked, with one entry of each list for each group of prototypes."""

    prototypes: list[np.ndarray]
    places: list[np.ndarray] | None
    alpha: np.ndarray
    dictionaries: list[Dictionary]

    @property
    def sizes(self) -> list[int]:
        return [dictionary.size for dictionary in self.dictionaries]

    @property
    def columns(self) -> list[slice]:
        ends = accumulate(map(len, self.prototypes), initial=0)
        return [slice(start, stop) for start, stop in pairwise(ends)]


# Laying out a dictionary takes longer than searching an image, so each model's last is kept, with
# a copy of what it came from. It is kept outside the model, which stays plain data.
_KEPT: WeakKeyDictionary[object, tuple[Any, Units]] = WeakKeyDictionary()


def read_units(
    owner: object,
    prototypes: Any,
    places: Any,
    alpha: Any,
    n_orientations: int,
    matching: str,
    locality: float,
) -> Units:
    own_alpha: Any = DEFAULT_ALPHA
    if isinstance(prototypes, str) and prototypes == "natural":
        prototypes, own_alpha = patch_files.read_natural()
    elif isinstance(prototypes, str | os.PathLike):
        prototypes = patch_files.read_patches(prototypes)
    alpha = own_alpha if alpha is None else alpha
    source = [prototypes, places if locality else None, n_orientations, matching, locality]
    kept_source, units = _KEPT.get(owner, (None, None))
    if units is None or not _same(source, kept_source):
        arrays = _check_prototypes(prototypes, n_orientations)
        spots = _check_places(places, arrays) if locality else None
        dictionaries = [
            Dictionary(group, matching, spots[index] if spots else None, locality)
            for index, group in enumerate(arrays)
        ]
        units = Units(arrays, spots, np.empty(0), dictionaries)
        _KEPT[owner] = deepcopy(source), units
    return replace(units, alpha=_check_alpha(alpha, sum(map(len, units.prototypes))))


def _same(first: Any, second: Any) -> bool:
    if isinstance(first, list | tuple) and isinstance(second, list | tuple):
        return len(first) == len(second) and all(map(_same, first, second))
    return np.array_equal(first, second)


def _check_prototypes(prototypes: Any, n_orientations: int) -> list[np.ndarray]:
    expected = f"(n, {n_orientations}, p, p)"
    if isinstance(prototypes, np.ndarray) and prototypes.ndim == 4:
        prototypes = [prototypes]
    if not isinstance(prototypes, Sequence) or not prototypes:
        raise ValueError(
            f'prototypes must be a list of {expected} arrays, a patch file or "natural"'
        )
    arrays = [np.asarray(group) for group in prototypes]
    for index, group in enumerate(arrays):
        shape = group.shape
        if len(shape) != 4 or shape[1] != n_orientations or shape[2] != shape[3]:
            raise ValueError(
                f"prototypes[{index}] has shape {shape}; this preset needs {expected}, that is "
                "(prototype, orientation, row, column)"
            )
        if not (1 <= shape[0] <= MAX_PROTOTYPES and 1 <= shape[2] <= MAX_SIZE):
            raise ValueError(
                f"prototypes[{index}] has shape {shape}; n must be from 1 to {MAX_PROTOTYPES:,} "
                f"and p from 1 to {MAX_SIZE}"
            )
        if group.dtype.kind not in "buif" or not np.all(np.abs(group, dtype=float) <= MAX_VALUE):
            raise ValueError(
                f"prototypes[{index}] must hold real numbers within +-{MAX_VALUE:g}, and no NaN"
            )
    return [group.astype(np.float32) for group in arrays]


def _check_places(places: Any, prototypes: list[np.ndarray]) -> list[np.ndarray]:
    arrays = (
        [np.array(group, np.float32) for group in places] if isinstance(places, Sequence) else []
    )
    shapes = [(len(group), 2) for group in prototypes]
    if [group.shape for group in arrays] != shapes or not all(
        (abs(a) <= 100).all() for a in arrays
    ):
        raise ValueError(
            f"places must be a list of arrays of shapes {shapes}: each prototype's row and column "
            "as shares of the image. Give them, or set locality=0"
        )
    return arrays


def _check_alpha(alpha: Any, count: int) -> np.ndarray:
    values = np.asarray(alpha)
    if (
        values.dtype.kind not in "uif"
        or values.shape not in ((), (count,))
        or not np.all((values >= 1e-30) & (values <= 1e30))
    ):
        raise ValueError(
            f'alpha must be None, "fit", a positive number, or one for each of {count} prototypes'
        )
    return np.full(count, values, np.float32)
