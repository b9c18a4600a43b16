"""Model files: a .npz archive of plain arrays, one of which is a JSON description. No pickle."""

import dataclasses
import hashlib
import json
import os
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

import hmax
from hmax.files.arrays import check_size, npz_arrays
from hmax.files.atomic import atomic_write
from hmax.files.reading import RefusalError, StrPath, reading

FORMAT_VERSION = 1
MAX_MODEL_BYTES = 2**30
MAX_DESCRIPTION_BYTES = 2**24

_DESCRIPTION = "hmax_model"
# A file can name only the estimators and dataclasses that these modules export.
_PUBLIC_MODULES = ("hmax", "hmax.face_patches", "hmax.baselines")


def save(model: BaseEstimator, path: StrPath) -> None:
    """Save an hmax estimator, fitted or not.

    Parameters
    ----------
    model : estimator
        Any estimator of this package.
    path : path
        The file, by custom ending in ``.hmax``. One that exists is replaced in a single step, so
        a failure leaves it whole.
    """
    if not isinstance(model, BaseEstimator):
        raise TypeError(f"model must be an hmax estimator, not {type(model).__name__}")
    encoder = _Encoder()
    description = {"format": FORMAT_VERSION, "hmax": hmax.__version__, "model": encoder(model)}
    arrays = {_DESCRIPTION: np.array(json.dumps(description).encode()), **encoder.arrays}
    _check_sizes(arrays)
    with atomic_write(path) as stream:
        np.savez(stream, **arrays)


def load(path: StrPath) -> Any:
    """Load an estimator that `save` wrote. Nothing in the file is run as code.

    Parameters
    ----------
    path : path
        A model file from this release of hmax or an earlier one.

    Returns
    -------
    estimator
    """
    with reading(path, "an hmax model file") as stream:
        stored = npz_arrays(stream)
        if _DESCRIPTION not in stored:
            raise RefusalError(
                "holds no model; make one with hmax.save, `hmax learn` or `hmax train`"
            )
        _check_sizes(stored)
        description = json.loads(stored.pop(_DESCRIPTION).load().item())
        if description["format"] != FORMAT_VERSION:
            raise RefusalError(
                f"is in format {description['format']!r}, from hmax {description['hmax']}, which "
                f"hmax {hmax.__version__} cannot read; upgrade hmax"
            )
        model = _decode(description["model"], {key: array.load() for key, array in stored.items()})
        if not isinstance(model, BaseEstimator):
            raise ValueError("it holds no estimator")
        return model


def fingerprint(model: BaseEstimator) -> str:
    """A digest of all that decides a model's results."""
    encoder = _Encoder(skip={"n_threads"})
    digest = hashlib.sha256(json.dumps(encoder(model), sort_keys=True).encode())
    for array in encoder.arrays.values():
        digest.update(f"{array.dtype} {array.shape}".encode() + array.tobytes())
    return digest.hexdigest()


def _check_sizes(arrays: dict[str, Any]) -> None:
    remedy = "that is more than a model file may hold"
    check_size(arrays[_DESCRIPTION].nbytes, MAX_DESCRIPTION_BYTES, remedy)
    check_size(sum(array.nbytes for array in arrays.values()), MAX_MODEL_BYTES, remedy)


def _is_fitted_attribute(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


def _public_class(name: str) -> type | None:
    module_name, _, class_name = name.rpartition(".")
    if module_name not in _PUBLIC_MODULES or not find_spec(module_name):
        return None
    module = import_module(module_name)
    found = getattr(module, class_name) if class_name in getattr(module, "__all__", ()) else None
    is_allowed = isinstance(found, type) and (
        issubclass(found, BaseEstimator) or dataclasses.is_dataclass(found)
    )
    return found if is_allowed else None


class _Encoder:
    """Turns a value into JSON, and gathers its arrays on the side."""

    def __init__(self, skip: frozenset[str] | set[str] = frozenset()) -> None:
        self.arrays: dict[str, Any] = {}
        self._skip = skip

    def __call__(self, value: Any) -> Any:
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
        return self._instance(value)

    def _instance(self, value: Any) -> dict[str, Any]:
        names = (f"{module}.{type(value).__name__}" for module in _PUBLIC_MODULES)
        name = next((name for name in names if _public_class(name) is type(value)), None)
        if name is None:
            raise TypeError(
                f"cannot save a {type(value).__name__}: a model file holds only hmax's own "
                "estimators, arrays and plain values. Use joblib.dump for anything else"
            )
        if isinstance(value, BaseEstimator):
            parameters = value.get_params(deep=False)
            state = {key: item for key, item in vars(value).items() if _is_fitted_attribute(key)}
        else:
            fields = (field.name for field in dataclasses.fields(value) if field.init)
            parameters, state = {field: getattr(value, field) for field in fields}, {}
        return {
            "class": name,
            "parameters": {k: self(v) for k, v in parameters.items() if k not in self._skip},
            "state": {key: self(state[key]) for key in sorted(state)},
        }


def _decode(node: Any, arrays: dict[str, np.ndarray]) -> Any:
    match node:
        case list():
            return [_decode(item, arrays) for item in node]
        case {"array": key}:
            return arrays.pop(
                key
            )  # each serves once, so a small file cannot stand for a vast model
        case {"scalar": key}:
            return arrays.pop(key)[()]
        case {"objects": items, "shape": shape}:
            return np.fromiter(_decode(items, arrays), object).reshape(shape)
        case {"tuple": items}:
            return tuple(_decode(items, arrays))
        case {"dict": pairs}:
            return dict(_decode(pairs, arrays))
        case {"path": text}:
            return Path(text)
        case {"random_state": state}:
            random_state = np.random.RandomState()
            state = _decode(state, arrays)
            if not 0 <= state["state"]["pos"] <= 624:  # NumPy indexes with it, unchecked
                raise ValueError("its random state is invalid")
            random_state.set_state(state)
            return random_state
        case {"class": name, "parameters": parameters, "state": state}:
            return _decode_instance(name, parameters, state, arrays)
        case dict():
            raise ValueError(f"it holds an unknown kind of value, {list(node)}")
    return node


def _decode_instance(
    name: str, parameters: dict[str, Any], state: dict[str, Any], arrays: dict[str, np.ndarray]
) -> Any:
    cls = _public_class(name)
    if cls is None:
        raise RefusalError(f"holds a {name!r}, which is no model of hmax {hmax.__version__}")
    instance = cls(**{key: _decode(value, arrays) for key, value in parameters.items()})
    for key, value in state.items():
        if not _is_fitted_attribute(key):
            raise ValueError(f"{key!r} is not a fitted attribute")
        setattr(instance, key, _decode(value, arrays))
    if state and hasattr(instance, "_check_state"):
        instance._check_state()
    return instance
