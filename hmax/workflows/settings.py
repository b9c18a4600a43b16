"""Settling what a workflow runs: the model, its threads, and how the images are read."""

import copy
import dataclasses
import os
from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import get_tags
from tqdm import tqdm

from hmax.files.image_set import Images, ImageSet, Preparation, ReadingOptions, Source
from hmax.files.models import fingerprint, load
from hmax.models.base import Hierarchy
from hmax.models.images import check_image, check_images
from hmax.models.learned import HMAX

_LEARNING = [
    "n_prototypes",
    "patch_size",
    "patches_per_image",
    "learning",
    "learn_from",
    "patch_band",
]


def open_model(model: Any) -> Any:
    """The estimator that `model` is, or that its file holds."""
    if isinstance(model, str | os.PathLike):
        return load(model)
    if not isinstance(model, BaseEstimator):
        raise TypeError(f"model must be an hmax estimator or its file, not {type(model).__name__}")
    return model


def open_hierarchy(model: Any) -> Any:
    """Like `open_model`, for what has layers: by default, the stock dictionary."""
    model = HMAX(prototypes="natural") if model is None else open_model(model)
    if not isinstance(model, Hierarchy):
        raise ValueError(
            f"the model's class, {type(model).__name__}, has no single C1 and C2; give an HMAX, "
            "such as `hmax learn` makes, or a StandardHMAX"
        )
    return model


def with_prototypes_read(model: HMAX) -> HMAX:
    """A fitted copy. A patch file is then read once, counts in the fingerprint, and can be sent."""
    model = copy.copy(model)
    if not hasattr(model, "prototypes_") and not get_tags(model).requires_fit:
        model.fit([np.zeros((1, 1))])  # with prototypes given, the images are not looked at
    model.get_feature_names_out()  # which raises if the model still needs fitting
    return model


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


def list_sources(images: Images) -> list[Source]:
    """The paths and arrays in `images`, the arrays checked as an estimator would check them."""
    sources = [images] if isinstance(images, str | os.PathLike) else list(check_images(images))
    for index, source in enumerate(sources):
        if not isinstance(source, str | os.PathLike):
            check_image(source, f"images[{index}]")
    return sources


def open_images(
    images: Images, reading: ReadingOptions, model: Any = None
) -> tuple[ImageSet, Preparation]:
    """Settings that are not given are those with which the model's own images were read."""
    if unknown := reading.keys() - ReadingOptions.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    given: dict[str, Any] = {name: value for name, value in reading.items() if value is not None}
    key, layout = given.pop("key", None), given.pop("layout", None)
    preparation = Preparation(**{**getattr(model, "preparation_", {}), **given})
    return ImageSet(list_sources(images), key, layout), preparation


def describe(model: BaseEstimator) -> dict[str, Any]:
    """A model's class, fingerprint and settings, as values that JSON can hold."""
    parameters = model.get_params(deep=False)
    unused = ["n_threads", *(_LEARNING if parameters.get("prototypes") is not None else ())]
    settings = {name: _plain(value) for name, value in parameters.items() if name not in unused}
    return {"class": type(model).__name__, "fingerprint": fingerprint(model), **settings}


def progress_bar(shown: bool, iterable: Iterable[Any] | None = None, **settings: Any) -> tqdm:
    """A bar that appears only on a terminal, and only if the work is not over at once."""
    return tqdm(iterable, disable=None if shown else True, delay=0.3, leave=False, **settings)


def _plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return {"class": type(value).__name__} | {k: _plain(v) for k, v in fields.items()}
    match value:
        case np.ndarray() if value.size > 64:
            return f"array of shape {value.shape}"
        case np.ndarray() | np.generic():
            return _plain(value.tolist())
        case list() | tuple() | range():
            return [_plain(item) for item in value]
        case None | bool() | int() | float() | str():
            return value
    return os.fspath(value) if isinstance(value, os.PathLike) else type(value).__name__
