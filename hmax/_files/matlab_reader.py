"""Reading MATLAB's level 5 files (-v6 and -v7) with SciPy, in a process of its own.

SciPy trusts the types and sizes that a file states, so one wrong byte can crash the interpreter.
This file is also the program that the other process runs, and so imports nothing from hmax.
"""

import math
import os
import pickle
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

# An array; a list of the arrays in a cell array, or in one field of a struct array; or None for
# what cannot be read. Text is kept only if it is a variable of its own.
Variable = np.ndarray | list[np.ndarray | None] | str | None

_SPARE_MEMORY = 2**31  # for the interpreter and its libraries


def read_variables(path: str, limit: int) -> dict[str, Variable] | int:
    """The variables, with a struct's fields as "name.field". Past `limit` bytes, their size."""
    command = [sys.executable, "-P", __file__, path, str(limit)]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    child = subprocess.run(command, env=environment, capture_output=True, check=False)
    if child.returncode:
        last_line = child.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        if "MemoryError" in last_line:
            raise MemoryError
        raise ValueError(last_line or "the reader crashed on it")
    return pickle.loads(child.stdout)


def _load(path: str, limit: int) -> dict[str, Variable] | int:
    import scipy.io

    listing = scipy.io.whosmat(path)
    widths = {"logical": 1, "single": 4, "char": 4, "sparse": 0}
    n_bytes = sum(
        math.prod(shape) * (np.dtype(kind).itemsize if "int" in kind else widths.get(kind, 8))
        for _, shape, kind in listing
    )
    if n_bytes > limit:
        return n_bytes
    # Cells do not state their size beforehand.
    with suppress(ImportError, ValueError, OSError):
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (3 * limit + _SPARE_MEMORY,) * 2)
    variables = scipy.io.loadmat(path)
    for name, _, kind in listing:
        if kind in ("double", "single", "logical") and _is_real(variables.get(name)):
            # MATLAB stores whole numbers in the narrowest type that fits.
            variables[name] = variables[name].astype(
                bool if kind == "logical" else kind, copy=False
            )
    named = (name for name in variables if not name.startswith("__"))
    return dict(pair for name in named for pair in _flatten(name, variables[name]))


def _is_real(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "buif"


def _flatten(name: str, value: Any) -> Iterator[tuple[str, Variable]]:
    if type(value) is not np.ndarray:  # an object, a function or a sparse matrix
        yield name, None
    elif value.dtype.names:
        for field in value.dtype.names:
            column = value[field]
            yield from _flatten(f"{name}.{field}", column.item() if column.size == 1 else column)
    elif value.dtype.hasobject:
        cells = value.ravel("F").tolist()
        if any(map(_is_real, cells)):
            yield name, [cell if _is_real(cell) else None for cell in cells]
        elif not all(isinstance(cell, np.ndarray) and cell.dtype.kind == "U" for cell in cells):
            yield name, None
    else:
        yield name, "".join(value.ravel().tolist()) if value.dtype.kind == "U" else value


if __name__ == "__main__":
    pickle.dump(_load(sys.argv[1], int(sys.argv[2])), sys.stdout.buffer, protocol=5)
