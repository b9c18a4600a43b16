"""Settling what a workflow runs: the model, its threads, and how the images are read."""

import copy
import dataclasses
import os
from collections.abc import Iterable
from typing import Any, TypedDict

import numpy as np
from sklearn.base import BaseEstimator
from tqdm import tqdm

from hmax._estimators.base import ImageEstimator, LayeredModel
from hmax._estimators.hierarchy import CascadeModel
from hmax._estimators.named import MODELS, get_model
from hmax._images.prepared import Prepared
from hmax._images.source import Opener, Source, is_path
from hmax._saving.model_files import fingerprint, load
from hmax.layers._codebook import Codebook
from hmax.layers._preparation import Preparation
from hmax.layers._prototypes import Prototypes

DEFAULT_MODEL = "stock"

_LEARNING = "n_prototypes patch_size patches_per_image learning learn_from patch_band random_state"


class ReadingOptions(TypedDict, total=False):
    """The keywords that every workflow takes. `hmax.features` describes them."""

    size: int | tuple[int, int] | str | None
    crop: bool | None
    background: float | None
    pixel_range: tuple[float, float] | None
    key: str | None
    layout: str | None
    step: int | None


def split_options(options: ReadingOptions) -> tuple[Opener, Preparation]:
    """How to find the images, and what to change in the model's preparation."""
    if unknown := options.keys() - ReadingOptions.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    finding = {name: given.pop(name) for name in ("key", "layout", "step") if name in given}
    return Opener(**finding), Preparation(**given)


def open_model(model: Any) -> Any:
    """The estimator that `model` is or names, or that its file holds."""
    if isinstance(model, str) and not os.path.isfile(model):  # noqa: PTH113, it may be no path
        if model in MODELS:
            return get_model(model)
        raise FileNotFoundError(
            f"{model}: there is no such model file, and no such name ({', '.join(MODELS)})"
        )
    if is_path(model):
        return load(model)
    if not isinstance(model, BaseEstimator):
        raise TypeError(
            f"model must be an hmax estimator, its name or its file, not {type(model).__name__}"
        )
    return model


def open_layered(model: Any) -> Any:
    """Like `open_model`, for what has layers."""
    model = open_model(DEFAULT_MODEL if model is None else model)
    if not isinstance(model, LayeredModel):
        raise ValueError(
            f"a {type(model).__name__} has no layers to record from; give another model, such as "
            f'"{DEFAULT_MODEL}"'
        )
    return model


def files_behind(model: Any) -> list[Any]:
    """The files that a `model` argument reads."""
    return list(filter(is_path, (model, getattr(model, "prototypes", None))))


def preparation_of(model: Any, source: Source | None = None) -> Preparation:
    """What a workflow does to images for a model, unless it is told otherwise."""
    if isinstance(model, ImageEstimator):
        return model._as_fitted()._preparation(source)
    # Any hmax estimators within a Pipeline go on to prepare the images themselves.
    inner = (each for each in model.get_params().values() if isinstance(each, ImageEstimator))
    in_colour = any(preparation_of(each).colour for each in inner)
    neutral = Preparation(signed="allow", colour=in_colour or None)
    return neutral.updated(getattr(model, "preparation_", None))


def images_for(model: Any, images: Prepared) -> Any:
    """Prepared images, in the form that a model takes."""
    return images if isinstance(model, ImageEstimator) else list(images)


def with_threads(model: Any, n_threads: int | None) -> Any:
    """A copy that shares the model's arrays, in which every estimator has `n_threads`."""
    if type(model) in (list, tuple):
        return type(model)(with_threads(item, n_threads) for item in model)
    if not isinstance(model, BaseEstimator):
        return model
    model = copy.copy(model)
    for name, value in vars(model).items():
        vars(model)[name] = n_threads if name == "n_threads" else with_threads(value, n_threads)
    return model


def describe(model: Any) -> dict[str, Any]:
    """A model's class, fingerprint and the settings that it runs with, as JSON can hold them."""
    model = model._as_fitted()
    settings = model.get_params(deep=False)
    unused = ["n_threads", "preparation", "cascade"]
    if settings.get("prototypes") is not None:
        unused += _LEARNING.split()
    # None stands for what the prototypes bring, or a fit chose. The layers say what that is.
    used = {k: v for k, v in settings.items() if k not in unused and v is not None}
    if isinstance(model, CascadeModel):
        used["layers"] = model._layers_so_far()
    return {"class": type(model).__name__, "fingerprint": fingerprint(model)} | plain(used)


def progress_bar(shown: bool, iterable: Iterable[Any] | None = None, **settings: Any) -> tqdm:
    """A bar that appears only on a terminal, and only if the work is not over at once."""
    return tqdm(iterable, disable=None if shown else True, delay=0.3, leave=False, **settings)


def plain(value: Any) -> Any:
    """A summary of a setting, in the types that JSON has."""
    match value:
        case Prototypes():
            groups = [
                {"count": len(g), "size": g.size, "locality": g.locality} for g in value.groups
            ]
            return {"groups": groups, "matching": value.matching, "overhang": value.overhang}
        case Codebook():
            return {"count": len(value), "size": value.size}
        case np.ndarray() if value.size > 64:
            return f"array of shape {value.shape}"
        case np.ndarray() | np.generic():
            return plain(value.tolist())
        case dict():
            return {name: plain(item) for name, item in value.items()}
        case list() | tuple() | range():
            return [plain(item) for item in value]
        case None | bool() | int() | float() | str():
            return value
    if dataclasses.is_dataclass(value):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return {"class": type(value).__name__} | plain(fields)
    return os.fspath(value) if isinstance(value, os.PathLike) else type(value).__name__
