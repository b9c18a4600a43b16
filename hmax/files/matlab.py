"""MATLAB .mat files."""

from typing import Any, BinaryIO

import scipy.io


def load_variables(stream: BinaryIO, names: list[str]) -> dict[str, Any]:
    """Read the named variables, where present."""
    return scipy.io.loadmat(stream, variable_names=names)
