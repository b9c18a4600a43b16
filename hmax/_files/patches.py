"""Patch files: dictionaries of prototypes as the MATLAB HMAX and pytorch_hmax store them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from hmax._files.atomic import atomic_write
from hmax._files.containers import open_arrays
from hmax._files.reading import RefusalError, StrPath
from hmax._files.records import from_text, to_text
from hmax.layers._prototypes import Group, Prototypes

MAX_PATCH_BYTES = 2**28

_CELL_NAMES = ["patches", "cPatches"]
# A variable that other tools ignore, with all that a Prototypes knows beside its values.
_RECORD = "hmax"
_RECORDED = ("alpha", "matching", "overhang", "learned_on", "preparation")


def read_patches(path: StrPath) -> Prototypes:
    """Read a MATLAB patch file such as ``universal_patch_set.mat``.

    Parameters
    ----------
    path : path
        A .mat file with a cell array ``patches`` or ``cPatches``: one (4 p^2, n) matrix a size.

    Returns
    -------
    Prototypes
        It reads like a list of (n, 4, p, p) float32 arrays: prototype, orientation, row and
        column, in the file's order. If hmax wrote the file, it also has their widths and layers.
    """
    with open_arrays(path, "a MATLAB patch file", MAX_PATCH_BYTES, ".mat") as variables:
        cell = next((variables[name] for name in _CELL_NAMES if name in variables), None)
        if cell is None or cell.first_cell is None:
            raise RefusalError(
                "a patch file needs a cell array named 'patches' or 'cPatches', with one matrix "
                "of real numbers for each patch size"
            )
        matrices = cell.load()
        groups: Any = [_unflatten(matrices[index], index + 1) for index in range(len(matrices))]
        # Without this check, 8 x 2 patches, or 2 x 2 with 16 orientations, would pass for 4 x 4.
        if "patchSizes" in variables and variables["patchSizes"].shape == (4, len(groups)):
            stated, found = np.asarray(variables["patchSizes"].load())[:3], _patch_sizes(groups)[:3]
            if not np.array_equal(stated, found):
                raise RefusalError(
                    f"'patchSizes' gives sizes {stated.T.tolist()}, but the matrices hold "
                    f"{found.T.tolist()}; patches must be square, with 4 orientations"
                )
        if _RECORD not in variables:
            return Prototypes(groups)
        record = from_text(variables[_RECORD].load().item())
        if record.pop("counts") != [len(group) for group in groups]:
            raise RefusalError(
                f"its variable '{_RECORD}' describes other patches than it now holds; clear that "
                "variable, and give the patches' `preset` yourself"
            )
        placed: Any = list(map(Group, groups, record.pop("places"), record.pop("locality")))
        return Prototypes(placed, **record)


def write_patches(prototypes: Sequence[np.ndarray], path: StrPath) -> None:
    """Write prototypes as a patch file that MATLAB and pytorch_hmax read.

    Parameters
    ----------
    prototypes : Prototypes, or list of arrays of shape (n, 4, p, p)
        Such as `HMAX.prototypes_`, whose widths and layers go into a variable of their own.
    path : path
        The .mat file. One that exists is replaced, atomically.
    """
    import scipy.io

    groups = [np.asarray(group, np.float64) for group in prototypes]
    if not groups or any(g.ndim != 4 or g.shape[1:3] != (4, g.shape[3]) for g in groups):
        raise ValueError(
            "prototypes must be a list of (n, 4, p, p) arrays, "
            f"not of shapes {[group.shape for group in groups[:8]]}"
        )
    cell = np.empty((1, len(groups)), object)  # pytorch_hmax needs a row
    for index, group in enumerate(groups):
        cell[0, index] = group.transpose(1, 3, 2, 0).reshape(-1, len(group))
    variables = {"patches": cell, "patchSizes": _patch_sizes(groups)}
    if isinstance(prototypes, Prototypes):
        record = {name: getattr(prototypes, name) for name in _RECORDED}
        record["counts"] = [len(group) for group in prototypes.groups]
        record["places"] = [group.places for group in prototypes.groups]
        record["locality"] = [group.locality for group in prototypes.groups]
        variables[_RECORD] = np.array(to_text(record))
    with atomic_write(path) as stream:
        scipy.io.savemat(stream, variables)


def _patch_sizes(groups: list[np.ndarray]) -> np.ndarray:
    return np.array([group.shape[::-1] for group in groups]).T


def _unflatten(matrix: Any, number: int) -> np.ndarray:
    matrix = np.asarray(matrix)
    if matrix.ndim != 2 or matrix.dtype.kind not in "fiu":
        raise RefusalError(f"cell {number} must be a matrix of real numbers, one column a patch")
    length, count = matrix.shape
    side = math.isqrt(length // 4)
    if length != 4 * side**2 or not matrix.size:
        raise RefusalError(
            f"cell {number} is {length} x {count}, but n patches of side p make (4 p^2) x n"
        )
    if not (np.abs(matrix) <= np.finfo(np.float32).max).all():
        raise RefusalError(f"cell {number} holds NaN or infinite values; remove those patches")
    patches = matrix.reshape(4, side, side, count).transpose(3, 0, 2, 1)
    return np.ascontiguousarray(patches, np.float32)
