"""Pictures of a model, and of what it makes of images. Each function returns a Figure."""

import copy
from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np
from matplotlib.figure import Figure

from hmax._checks import check_integer
from hmax.files.image_set import Images, ReadingOptions
from hmax.layers.presets import get_preset
from hmax.models.learned import HMAX
from hmax.models.standard import StandardHMAX
from hmax.plots.layers import plot_layers
from hmax.plots.prototypes import plot_matches, plot_prototypes
from hmax.plots.rdm import plot_rdm
from hmax.workflows.batches import naming_images
from hmax.workflows.extraction import Extraction
from hmax.workflows.rdms import RDM
from hmax.workflows.settings import open_hierarchy, open_images, open_model, with_prototypes_read

MAX_UNITS = 200
_MATCHES_SHOWN = 4


def layers(image: Any, *, model: Any = None, **options: Unpack[ReadingOptions]) -> Figure:
    """One image beside its S1, its C1 as oriented ellipses, and its C2.

    Parameters
    ----------
    image : path or 2-D array
    model, **options
        As for `hmax.features`.
    """
    model = open_hierarchy(model)
    images, prepare = open_images([image], options, model)
    if len(images) > 1:
        raise ValueError(f"{image} holds {len(images):,} images; give a single one")
    [grey] = (prepare(*item) for item in images.items())
    with naming_images(images.names):
        c2 = model.transform([grey])[0]
    # Only the finest band is drawn, and S1 of them all is 64 times the size of the image.
    preset = get_preset(model.preset)
    finest = StandardHMAX(preset.replace(bands=preset.bands[:1]), model.n_threads)
    return plot_layers(grey, finest.s1(grey), model.c1(grey), c2, _angles(model))


def prototypes(model: Any = None, *, units: Sequence[int] | None = None) -> Figure:
    """Prototypes, each as a grid of oriented ellipses.

    Parameters
    ----------
    model
        As for `hmax.features`, or a trained `HMAXClassifier`.
    units : sequence of int, optional
        Their columns in C2. The default is 32, evenly spaced.
    """
    model = None if model is None else open_model(model)
    model = _with_prototypes(getattr(model, "features_", model))
    _, chosen, titles = _choose(model, units, 32)
    return plot_prototypes(chosen, titles, _angles(model))


def matches(
    images: Images,
    *,
    model: Any = None,
    units: Sequence[int] | None = None,
    n_threads: int | None = None,
    progress: bool = False,
    **options: Unpack[ReadingOptions],
) -> Figure:
    """Prototypes above the patches that match them best, each from a different image.

    Parameters
    ----------
    images, model, n_threads, progress, **options
        As for `hmax.features`.
    units : sequence of int, optional
        The prototypes' columns in C2. The default is 8, evenly spaced.
    """
    model = _with_prototypes(model)
    units, chosen, titles = _choose(model, units, 8)
    model = _only(model, units, chosen)
    job = Extraction(images, model, "c2", n_threads, options)
    closest = job.gather(None, progress).argsort(axis=0, kind="stable")[:_MATCHES_SHOWN]
    greys = {row: job.image(row) for row in np.unique(closest).tolist()}
    boxes = {row: model.best_matches(grey).box for row, grey in greys.items()}
    found = [
        [(greys[row], tuple(boxes[row][unit])) for row in rows]
        for unit, rows in enumerate(closest.T)
    ]
    return plot_matches(chosen, titles, found, _angles(model))


def rdm(result: RDM) -> Figure:
    """An RDM from `hmax.rdm`, as a heat map."""
    label = "{} distance at {}".format(result.parameters["metric"], result.parameters["layer"])
    return plot_rdm(result.values, result.names, label)


def _angles(model: Any) -> Sequence[float] | None:
    return getattr(get_preset(model.preset).filters, "angles", None)


def _with_prototypes(model: Any) -> HMAX:
    model = open_hierarchy(model)
    if not isinstance(model, HMAX):
        raise ValueError("the standard units are hard-wired; give a model that has prototypes")
    return with_prototypes_read(model)


def _choose(
    model: HMAX, units: Sequence[int] | None, default_count: int
) -> tuple[list[int], list[np.ndarray], list[str]]:
    every = [prototype for group in model.prototypes_ for prototype in group]
    if units is None:
        count = min(default_count, len(every))
        units = range(0, len(every), len(every) // count)[:count]
    check_integer("the number of units", len(units), 1, MAX_UNITS)
    units = [check_integer("each unit", unit, 0, len(every) - 1) for unit in units]
    names = model.get_feature_names_out()
    return units, [every[unit] for unit in units], [names[unit] for unit in units]


def _only(model: HMAX, units: list[int], chosen: list[np.ndarray]) -> HMAX:
    """The same model with just these units, giving distances."""
    few = copy.copy(model)
    few.output, few.alpha_ = "distance", model.alpha_[units]
    few.prototypes_ = [prototype[None] for prototype in chosen]
    if model.places_ is not None:
        few.places_ = list(np.concatenate(model.places_)[units, None])
    return few
