"""Patch files: dictionaries of prototypes as the MATLAB HMAX and pytorch_hmax store them."""

import math
from collections.abc import Sequence
from functools import cache, partial
from importlib.resources import files
from typing import Any

import numpy as np

from hmax.files.arrays import check_size
from hmax.files.atomic import atomic_write
from hmax.files.matlab_reader import mat_arrays
from hmax.files.reading import RefusalError, StrPath, reading

MAX_PATCH_BYTES = 2**28

_CELL_NAMES = ["patches", "cPatches"]


def read_patches(path: StrPath) -> list[np.ndarray]:
    """Read a MATLAB patch file such as ``universal_patch_set.mat``.

    Parameters
    ----------
    path : path
        A .mat file with a cell array ``patches`` or ``cPatches``: one (4 p^2, n) matrix a size.

    Returns
    -------
    list of float32 arrays of shape (n, 4, p, p)
        Indexed by prototype, orientation, row and column, in the file's order.
    """
    with reading(path, "a MATLAB patch file") as stream:
        check = partial(check_size, limit=MAX_PATCH_BYTES, remedy="keep fewer patches in it")
        variables = mat_arrays(stream, check)
        cell = next((variables[name] for name in _CELL_NAMES if name in variables), None)
        if cell is None or cell.dtype != object or min(cell.shape) != 1 or len(cell.shape) != 2:
            raise RefusalError(
                "a patch file needs a row or column cell array named 'patches' or 'cPatches', "
                "with one matrix for each patch size"
            )
        groups = [_unflatten(matrix, number) for number, matrix in enumerate(cell.load().flat, 1)]
        # Without this check, 8 x 2 patches, or 2 x 2 with 16 orientations, would pass for 4 x 4.
        if "patchSizes" in variables and variables["patchSizes"].shape == (4, len(groups)):
            stated, found = variables["patchSizes"].load()[:3], _patch_sizes(groups)[:3]
            if not np.array_equal(stated, found):
                raise RefusalError(
                    f"'patchSizes' gives sizes {stated.T.tolist()}, but the matrices hold "
                    f"{found.T.tolist()}; patches must be square, with 4 orientations"
                )
        return groups


def write_patches(prototypes: Sequence[np.ndarray], path: StrPath) -> None:
    """Write prototypes as a patch file that MATLAB and pytorch_hmax read.

    Parameters
    ----------
    prototypes : list of arrays of shape (n, 4, p, p)
        Such as `HMAX.prototypes_`. The format has no place for the widths, `alpha_`.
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
    with atomic_write(path) as stream:
        scipy.io.savemat(stream, {"patches": cell, "patchSizes": _patch_sizes(groups)})


@cache
def read_natural() -> tuple[list[np.ndarray], np.ndarray]:
    """The stock dictionary and its alpha, one a prototype. See data/natural.md."""
    with (files("hmax") / "data" / "natural.npz").open("rb") as stream, np.load(stream) as stored:
        groups = [stored[f"levels_{size}"] * stored["step"] for size in stored["sizes"]]
        alpha = stored["alpha"]
    for array in (*groups, alpha):
        array.setflags(write=False)  # they are shared by every caller
    return groups, alpha


def _patch_sizes(groups: list[np.ndarray]) -> np.ndarray:
    return np.array([group.shape[::-1] for group in groups]).T


def _unflatten(matrix: Any, number: int) -> np.ndarray:
    if not isinstance(matrix, np.ndarray) or matrix.ndim != 2 or matrix.dtype.kind not in "fiu":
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
