"""Opening model files of format 1, and pickles of that time. Both held classes' attributes."""

import dataclasses
import inspect
from typing import Any

import numpy as np

from hmax._estimators.learned import cascade_of
from hmax._files.records import TYPES
from hmax._files.shipped import read_shipped
from hmax._saving.kinds import assemble, class_of
from hmax.detection._stage import C1_LAYERS as DETECTOR_LAYERS
from hmax.face_patches._fields import C1_LAYERS as FACE_PATCH_LAYERS
from hmax.layers._layers import PIXELS
from hmax.layers._preparation import Preparation
from hmax.layers._presets import get_preset
from hmax.layers._prototypes import Group, Prototypes

Fields = dict[str, Any]

_VALUES = {
    "hmax.Preset": "preset",
    "hmax.Band": "band",
    "hmax.GaborFilters": "gabor filters",
    "hmax.GaussianFilters": "gaussian filters",
    "hmax.CustomFilters": "custom filters",
}


def upgrade(name: str, parameters: Fields, state: Fields) -> Any:
    """The value or the estimator that a class of format 1 stands for."""
    if name in _VALUES:
        return TYPES[_VALUES[name]](**parameters)
    kind, convert = _ESTIMATORS[name]
    # Only the workflows applied this, and they attached it from outside.
    given = Preparation(**state.pop("preparation_", {}))
    if given.given() and kind != "selection":
        parameters["preparation"] = given
    if kind == "learned":
        _free_natural(parameters)
    return assemble(kind, parameters, convert(parameters, state, given) if state else None)


def upgrade_pickled(kind: type, attributes: Fields) -> Fields:
    """The attributes that an estimator of this class, or of a subclass, has now."""
    names = {name.rpartition(".")[2]: name for name in _ESTIMATORS}
    name = next(names[base.__name__] for base in kind.__mro__ if base.__name__ in names)
    own = inspect.signature(class_of(_ESTIMATORS[name][0])).parameters
    parameters = {key: value for key, value in attributes.items() if key in own}
    state = {key: value for key, value in attributes.items() if key.endswith("_")}
    others = {key: value for key, value in attributes.items() if key not in parameters | state}
    return others | vars(upgrade(name, parameters, state))


def _free_natural(parameters: Fields) -> None:
    """Format 1 let "natural" stand on any filters. As bare arrays, it still can."""
    is_natural = isinstance(parameters["prototypes"], str) and parameters["prototypes"] == "natural"
    if is_natural and parameters["preset"] not in ("gabor", "serre2007"):
        parameters["prototypes"] = read_shipped("natural").replace(learned_on=None)


def _learned(parameters: Fields, state: Fields, given: Preparation) -> Fields:
    preset, locality = get_preset(parameters["preset"]), parameters["locality"]
    places = state["places_"] or [None] * len(state["prototypes_"])
    groups = [Group(*pair, locality) for pair in zip(state["prototypes_"], places, strict=True)]
    settings = parameters["matching"], preset.overhang, preset.layers, given
    return {"prototypes": Prototypes(tuple(groups), state["alpha_"], *settings)}


def _selection(parameters: Fields, state: Fields, given: Preparation) -> Fields:
    model = state["model_"]
    model.prototypes_ = model.prototypes_.replace(preparation=given)
    return {"model": model, "scores": state["scores_"], "support": state["support_"]}


def _classifier(parameters: Fields, state: Fields, given: Preparation) -> Fields:
    layers = cascade_of(state["features_"].prototypes_, "distance")
    for layer in cascade_of(state["parts_"].prototypes_, "distance") if state["parts_"] else ():
        source = PIXELS if layer.input == PIXELS else f"{layer.input}_parts"
        layers += (dataclasses.replace(layer, name=f"{layer.name}_parts", input=source),)
    return {
        "preparation": Preparation(levels="stretched", thumbnail=state["image_size_"]).updated(
            given
        ),
        "layers": layers,
        "weights": state["coef_"],
        "intercepts": state["intercept_"],
        "classes": state["classes_"],
    }


def _detector(parameters: Fields, state: Fields, given: Preparation) -> Fields:
    def ungrouped(array: np.ndarray) -> np.ndarray:
        """Prototypes lay in groups of 16, with a group's members on the last axis."""
        return np.moveaxis(array, -1, 1).reshape(-1, *array.shape[1:-1])

    arrays = "prototypes", "biases", "weights"
    stages = [
        stage | {name: ungrouped(stage[name]) for name in arrays} for stage in state["stages_"]
    ]
    preparation = Preparation(levels="brightened")
    return {"preparation": preparation, "layers": DETECTOR_LAYERS, "stages": stages}


def _face_patches(parameters: Fields, state: Fields, given: Preparation) -> Fields:
    is_c1 = parameters["features"] == "c1"
    preparation = Preparation(levels="mended", signed="warn" if is_c1 else "allow").updated(given)
    layers = FACE_PATCH_LAYERS if is_c1 else ()
    return _without_underscores(state) | {"preparation": preparation, "layers": layers}


def _window(parameters: Fields, state: Fields, given: Preparation) -> Fields:
    preparation = Preparation(levels="stretched", thumbnail=128).updated(given)
    return _without_underscores(state) | {"preparation": preparation}


def _without_underscores(state: Fields) -> Fields:
    return {name.removesuffix("_"): value for name, value in state.items()}


_ESTIMATORS: dict[str, tuple[str, Any]] = {
    "hmax.StandardHMAX": ("standard", lambda *_: {}),
    "hmax.HMAX": ("learned", _learned),
    "hmax.SelectPrototypes": ("selection", _selection),
    "hmax.HMAXClassifier": ("classifier", _classifier),
    "hmax.Detector": ("detector", _detector),
    "hmax.face_patches.FacePatchModel": ("face patches", _face_patches),
    "hmax.baselines.PixelWindowSVM": ("pixel window", _window),
    "hmax.baselines.HOGWindowSVM": ("hog window", _window),
}
NAMES = {*_VALUES, *_ESTIMATORS}
