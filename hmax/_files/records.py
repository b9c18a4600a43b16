"""Layers, prototypes and plain values as JSON, with their arrays on the side. No pickle."""

import dataclasses
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

import hmax
from hmax import layers
from hmax._files.arrays import check_size, npz_arrays
from hmax._files.atomic import atomic_write
from hmax._files.reading import RefusalError, StrPath, reading
from hmax.layers import _filters
from hmax.layers._preparation import Preparation
from hmax.layers._presets import Band, Preset

FORMAT_VERSION = 2
MAX_MODEL_BYTES = 2**30
MAX_DESCRIPTION_BYTES = 2**24

# The names on the left, and the fields of these classes, are the file format. A field may be
# added, if its default keeps the numbers of the files that lack it.
TYPES: dict[str, Any] = {
    "opponents": layers.Opponents,
    "pyramid": layers.Pyramid,
    "filter": layers.Filter,
    "pool": layers.Pool,
    "match": layers.Match,
    "corners": layers.Corners,
    "global pool": layers.GlobalPool,
    "receptors": layers.Receptors,
    "edges": layers.Edges,
    "compete": layers.Compete,
    "region pool": layers.RegionPool,
    "codebook": layers.Codebook,
    "prototypes": layers.Prototypes,
    "group": layers.Group,
    "gabor filters": _filters.GaborFilters,
    "gaussian filters": _filters.GaussianFilters,
    "edge and bar filters": _filters.EdgeAndBarFilters,
    "custom filters": _filters.CustomFilters,
    "preset": Preset,
    "band": Band,
    "preparation": Preparation,
}
_TYPE_NAMES = {kind: name for name, kind in TYPES.items()}
_DESCRIPTION = "hmax_model"


class Encoder:
    """Turns a value into JSON, and gathers its arrays. A subclass can add other kinds of value."""

    def __init__(self) -> None:
        self.arrays: dict[str, Any] = {}

    def __call__(self, value: Any) -> Any:
        if type(value) in _TYPE_NAMES:
            names = (field.name for field in dataclasses.fields(value) if field.init)
            fields = {name: self(getattr(value, name)) for name in names}
            return {"type": _TYPE_NAMES[type(value)], "fields": fields}
        match value:
            case np.ndarray() if value.dtype.hasobject:
                return {"objects": self(value.ravel().tolist()), "shape": value.shape}
            case np.ndarray() | np.generic():
                key = str(len(self.arrays))
                self.arrays[key] = np.asarray(value)
                return {"array" if isinstance(value, np.ndarray) else "scalar": key}
            case None | bool() | int() | float() | str():
                return value
            case list():
                return [self(item) for item in value]
            case tuple() | range():
                return {"tuple": self(list(value))}
            case dict():
                return {"dict": [self(list(pair)) for pair in value.items()]}
            case os.PathLike():
                return {"path": Path(value).as_posix()}
            case np.random.RandomState():
                return {"random_state": self(value.get_state(legacy=False))}
        return self.other(value)

    def other(self, value: Any) -> Any:
        raise TypeError(
            f"cannot save a {type(value).__name__}: a model file holds only hmax's own "
            "estimators, arrays and plain values. Use joblib.dump for anything else"
        )


class Decoder:
    """The reverse of an `Encoder`."""

    def __init__(self, arrays: dict[str, np.ndarray]) -> None:
        self._arrays = arrays

    def __call__(self, node: Any) -> Any:
        match node:
            case list():
                return [self(item) for item in node]
            case {"array": key}:
                # Each serves once, so that a small file cannot stand for a vast model.
                return self._arrays.pop(key)
            case {"scalar": key}:
                return self._arrays.pop(key)[()]
            case {"objects": items, "shape": shape}:
                return np.fromiter(self(items), object).reshape(shape)
            case {"tuple": items}:
                return tuple(self(items))
            case {"dict": pairs}:
                return dict(self(pairs))
            case {"path": text}:
                return Path(text)
            case {"random_state": state}:
                return _random_state(self(state))
            case {"type": name, "fields": fields} if name in TYPES:
                return TYPES[name](**self.values(fields))
            case dict():
                return self.other(node)
        return node

    def values(self, nodes: dict[str, Any]) -> dict[str, Any]:
        return {name: self(node) for name, node in nodes.items()}

    def other(self, node: dict[str, Any]) -> Any:
        name = node.get("type") or node.get("kind") or node.get("class")
        raise RefusalError(f"holds a {name!r}, which is no model of hmax {hmax.__version__}")


def to_text(value: Any) -> str:
    """A small value as one JSON text, arrays included."""
    encoder = Encoder()
    node = encoder(value)
    arrays = {key: array.tolist() for key, array in encoder.arrays.items()}
    return json.dumps(_describe(node) | {"arrays": arrays})


def from_text(text: str) -> Any:
    description = _check_version(json.loads(text))
    arrays = {key: np.array(values) for key, values in description["arrays"].items()}
    return Decoder(arrays)(description["model"])


def write_archive(path: StrPath, value: Any, encoder: Encoder, save: Any = np.savez) -> None:
    """A .npz file of plain arrays, one of which is the JSON."""
    description = json.dumps(_describe(encoder(value)))
    arrays = {_DESCRIPTION: np.array(description.encode()), **encoder.arrays}
    _check_sizes(arrays)
    with atomic_write(path) as stream:
        save(stream, **arrays)


@contextmanager
def read_archive(path: StrPath, decoder: Callable[[Any], Decoder] = Decoder) -> Iterator[Any]:
    """The value in an archive. An error within the block is reported as the file's."""
    with reading(path, "an hmax model file") as stream:
        stored = npz_arrays(stream)
        if _DESCRIPTION not in stored:
            raise RefusalError("holds no model; make one with hmax.save, hmax.learn or hmax.train")
        _check_sizes(stored)
        description = _check_version(json.loads(stored.pop(_DESCRIPTION).load().item()))
        yield decoder({key: array.load() for key, array in stored.items()})(description["model"])


def _describe(node: Any) -> dict[str, Any]:
    return {"format": FORMAT_VERSION, "hmax": hmax.__version__, "model": node}


def _check_version(description: dict[str, Any]) -> dict[str, Any]:
    if description["format"] not in range(1, FORMAT_VERSION + 1):
        raise RefusalError(
            f"is in format {description['format']!r}, from hmax {description['hmax']}, which "
            f"hmax {hmax.__version__} cannot read; upgrade hmax"
        )
    return description


def _check_sizes(arrays: dict[str, Any]) -> None:
    remedy = "that is more than a model file may hold"
    check_size(arrays[_DESCRIPTION].nbytes, MAX_DESCRIPTION_BYTES, remedy)
    check_size(sum(array.nbytes for array in arrays.values()), MAX_MODEL_BYTES, remedy)


def _random_state(state: dict[str, Any]) -> np.random.RandomState:
    if not 0 <= state["state"]["pos"] <= 624:  # NumPy indexes with it, unchecked
        raise ValueError("its random state is invalid")
    random_state = np.random.RandomState()
    random_state.set_state(state)
    return random_state
