"""The dictionaries that ship with hmax. data/dictionaries.md says how each was made."""

from functools import cache
from importlib.resources import as_file, files
from typing import Any

import numpy as np

from hmax._files.records import read_archive
from hmax.layers._presets import get_preset
from hmax.layers._prototypes import Prototypes

DICTIONARIES = ("stock", "colour", "natural")


@cache
def read_shipped(name: str) -> Any:
    """The `Prototypes` of one of `DICTIONARIES`, or the layers of "pnas2007"."""
    with as_file(files("hmax") / "data" / f"{name}.npz") as path:
        if name != "natural":
            with read_archive(path) as value:
                return value
        with np.load(path) as stored:
            groups: Any = [stored[f"levels_{size}"] * stored["step"] for size in stored["sizes"]]
            return Prototypes(groups, stored["alpha"], learned_on=get_preset("gabor").layers)
