"""Pictures of a model, and of what it makes of images. Each function returns a Figure."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np
from matplotlib.figure import Figure

from hmax._checks import check_integer
from hmax._estimators.hierarchy import CascadeModel, Hierarchy
from hmax._estimators.learned import HMAX
from hmax._images.source import Images, one_image
from hmax._workflows.extraction import Recording
from hmax._workflows.rdms import RDM
from hmax._workflows.settings import ReadingOptions, open_layered, preparation_of, split_options
from hmax.layers._filters import preferences
from hmax.layers._layers import Filter, Layers, Match, leading_to
from hmax.layers._prototypes import Prototypes
from hmax.plots._layers import plot_layers
from hmax.plots._prototypes import plot_matches, plot_prototypes
from hmax.plots._rdm import plot_rdm

__all__ = ["layers", "matches", "prototypes", "rdm"]

MAX_UNITS = 200
_MATCHES_SHOWN = 4


def layers(image: Any, *, model: Any = None, **options: Unpack[ReadingOptions]) -> Figure:
    """One image beside its S1, its C1 as oriented ellipses, and its C2.

    Parameters
    ----------
    image : path, array or Pillow image
    model, **options
        As for `hmax.features`.
    """
    model = _with_cascade(model)
    opener, changes = split_options(options)
    source = one_image(opener.open([image]))
    pixels = source.read(preparation_of(model).updated(changes))
    c2 = np.hstack(list(model.responses(pixels, model._output_layers).values()))[0]
    front = leading_to(model.cascade, ["c1"])
    # Only the finest filters are drawn, and S1 of them all is 64 times the size of the image.
    finest = [
        dataclasses.replace(layer, sizes=(layer.sizes[0][:1],))
        if isinstance(layer, Filter)
        else layer
        for layer in leading_to(front, ["s1"])
    ]
    s1 = Hierarchy(finest, n_threads=model.n_threads).s1(pixels)
    c1 = Hierarchy(front, n_threads=model.n_threads).c1(pixels)
    return plot_layers(_grey(pixels[0]), s1, c1, c2, _angles(front))


def prototypes(model: Any = None, *, units: Sequence[int] | None = None) -> Figure:
    """Prototypes, each as a grid of oriented ellipses.

    Parameters
    ----------
    model
        As for `hmax.features`. Of a trained `HMAXClassifier`, it shows the templates.
    units : sequence of int, optional
        Their columns in C2. The default is 32, evenly spaced.
    """
    chosen, titles = _choose(_with_cascade(model), units, 32)
    return plot_prototypes(_each(chosen), titles, _angles(chosen.learned_on))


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
    model = _with_cascade(model)
    chosen, titles = _choose(model, units, 8)
    few = HMAX._holding(chosen.replace(preparation=preparation_of(model)), output="distance")
    job = Recording(images, few, "c2", n_threads, options)
    closest = job.gather(None, progress).argsort(axis=0, kind="stable")[:_MATCHES_SHOWN]
    rows = np.unique(closest).tolist()
    shown = job.source.select(rows).read(job.preparation)
    greys = {row: _grey(image) for row, image in zip(rows, shown, strict=True)}
    boxes = {row: few.best_matches(shown.select([i])).box for i, row in enumerate(rows)}
    found = [
        [(greys[row], tuple(boxes[row][unit])) for row in rows]
        for unit, rows in enumerate(closest.T)
    ]
    return plot_matches(_each(chosen), titles, found, _angles(chosen.learned_on))


def rdm(result: RDM) -> Figure:
    """An RDM from `hmax.rdm`, as a heat map."""
    label = "{} distance at {}".format(result.parameters["metric"], result.parameters["layer"])
    return plot_rdm(result.values, result.names, label)


def _with_cascade(model: Any) -> Any:
    model = open_layered(model)
    if not isinstance(model, CascadeModel) or not {"s1", "c1"} <= set(model.layers):
        raise ValueError(f"this {type(model).__name__} has no S1 and C1 to draw; give an HMAX")
    return model


def _angles(layers: Layers | None) -> Sequence[float]:
    """Of each channel. The two colour planes repeat those of luminance."""
    s1 = next(layer for layer in layers or () if isinstance(layer, Filter))
    return np.tile(preferences(s1.filters, s1.sizes[0])[0], 3).tolist()


def _grey(image: np.ndarray) -> np.ndarray:
    return image if image.ndim == 2 else image.mean(axis=2)


def _each(prototypes: Prototypes) -> list[np.ndarray]:
    return [prototype for group in prototypes for prototype in group]


def _choose(model: Any, units: Sequence[int] | None, count: int) -> tuple[Prototypes, list[str]]:
    """Some of the prototypes of a model's S2, by default `count` of them, and their names."""
    layers = model.cascade
    s2 = next((layer for layer in layers if isinstance(layer, Match)), None)
    if s2 is None or s2.prototypes.is_sparse:
        raise ValueError("these units are hard-wired or sparse; give a model that has prototypes")
    total = len(s2.prototypes.alpha)
    if units is None:
        units = range(0, total, total // min(count, total))[:count]
    check_integer("the number of units", len(units), 1, MAX_UNITS)
    chosen = s2.prototypes.take(units).replace(learned_on=leading_to(layers, [s2.input]))
    sizes = [len(prototype[0]) for prototype in _each(chosen)]
    return chosen, [f"c2_p{size}_{unit}" for size, unit in zip(sizes, units, strict=True)]
