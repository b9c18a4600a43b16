"""Model files. Each holds a kind of model, its settings, and the layers and arrays it learned."""

import hashlib
import json
from typing import Any

from hmax._estimators.base import ImageEstimator
from hmax._files.reading import StrPath
from hmax._files.records import Decoder, Encoder, read_archive, write_archive
from hmax._saving.kinds import KINDS, assemble, class_of
from hmax.layers._presets import get_preset


def save(model: ImageEstimator, path: StrPath) -> None:
    """Save an hmax estimator, fitted or not.

    Parameters
    ----------
    model : estimator
        Any estimator of this package.
    path : path
        The file, by custom ending in ``.hmax``. One that exists is replaced in a single step, so
        a failure leaves it whole.
    """
    if not isinstance(model, ImageEstimator):
        raise TypeError(
            f"model must be an hmax estimator, not {type(model).__name__}; use joblib.dump for "
            "anything else"
        )
    write_archive(path, model, _ModelEncoder())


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
    with read_archive(path, _ModelDecoder) as model:
        if not isinstance(model, ImageEstimator):
            raise ValueError("it holds no estimator")
        return model


def fingerprint(model: Any) -> str:
    """A digest of all that decides a model's results."""
    encoder = _ModelEncoder(leave_out={"n_threads"})
    digest = hashlib.sha256(json.dumps(encoder(model), sort_keys=True).encode())
    for array in encoder.arrays.values():
        digest.update(f"{array.dtype} {array.shape}".encode() + array.tobytes())
    return digest.hexdigest()


class _ModelEncoder(Encoder):
    def __init__(self, leave_out: frozenset[str] | set[str] = frozenset()) -> None:
        super().__init__()
        self._leave_out = leave_out

    def other(self, value: Any) -> Any:
        kinds = (kind for kind, name in KINDS.items() if name.endswith(f".{type(value).__name__}"))
        kind = next((kind for kind in kinds if class_of(kind) is type(value)), None)
        if kind is None:
            return super().other(value)
        settings, learned = value._settings(), value._as_fitted()._learned()
        if settings.get("preset") is not None:
            settings["preset"] = get_preset(settings["preset"])
        return {
            "kind": kind,
            "settings": {k: self(v) for k, v in settings.items() if k not in self._leave_out},
            "learned": learned and {name: self(item) for name, item in learned.items()},
        }


class _ModelDecoder(Decoder):
    def other(self, node: dict[str, Any]) -> Any:
        match node:
            case {"kind": kind, "settings": settings, "learned": learned} if kind in KINDS:
                return assemble(kind, self.values(settings), learned and self.values(learned))
            case {"class": name, "parameters": parameters, "state": state}:
                from hmax._saving.format_1 import NAMES, upgrade  # which imports every estimator

                if name in NAMES:
                    return upgrade(name, self.values(parameters), self.values(state))
        return super().other(node)
