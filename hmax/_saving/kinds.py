"""The kinds of model that a file can hold."""

from importlib import import_module
from typing import Any

from hmax.layers._presets import PRESETS

# The only estimators that a file can name. The names on the left are part of the format.
KINDS = {
    "standard": "hmax.StandardHMAX",
    "learned": "hmax.HMAX",
    "hierarchy": "hmax.Hierarchy",
    "selection": "hmax.SelectPrototypes",
    "classifier": "hmax.HMAXClassifier",
    "view-tuned units": "hmax.ViewTunedUnits",
    "detector": "hmax.Detector",
    "face patches": "hmax.face_patches.FacePatchModel",
    "pixel window": "hmax.baselines.PixelWindowSVM",
    "hog window": "hmax.baselines.HOGWindowSVM",
}


def assemble(kind: str, settings: dict[str, Any], learned: dict[str, Any] | None) -> Any:
    """The estimator that a file describes."""
    if kind == "classifier":  # the first design had these too; a fit's layers say all they did
        settings = {k: v for k, v in settings.items() if k not in ("preset", "matching")}
    if "preset" in settings:
        names = (name for name, preset in PRESETS.items() if preset == settings["preset"])
        settings["preset"] = next(names, settings["preset"])
    model = class_of(kind)(**settings)
    if learned is not None:
        model._restore(learned)
        model._note_parameters()
    return model


def class_of(kind: str) -> Any:
    module, _, name = KINDS[kind].rpartition(".")
    return getattr(import_module(module), name)
