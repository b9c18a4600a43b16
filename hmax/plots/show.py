"""Pictures of a model, and of what it makes of images. Each function returns a Figure."""

import dataclasses
from collections.abc import Sequence
from contextlib import closing
from typing import Any, Unpack

import numpy as np
from matplotlib.figure import Figure

from hmax._checks import check_integer
from hmax._estimators.classes import predicted_labels
from hmax._estimators.classifier import HMAXClassifier
from hmax._estimators.evidence import strongest_places
from hmax._estimators.hierarchy import CascadeModel, Hierarchy
from hmax._estimators.learned import HMAX
from hmax._images.prepared import Prepared
from hmax._images.source import Images, one_image
from hmax._threads import count_threads, thread_map
from hmax._workflows.rdms import RDM
from hmax._workflows.settings import (
    ReadingOptions,
    open_layered,
    preparation_of,
    progress_bar,
    split_options,
)
from hmax.layers._filters import preferences
from hmax.layers._layers import Compete, Edges, Filter, Layers, Match, leading_to
from hmax.plots._layers import plot_layers
from hmax.plots._objects import plot_evidence
from hmax.plots._prototypes import plot_matches, plot_prototypes
from hmax.plots._rdm import plot_rdm

__all__ = ["evidence", "layers", "matches", "prototypes", "rdm"]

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
    model = _with_cascade(model)
    s2, units, cells, titles = _choose(model, units, 32)
    return plot_prototypes(cells, titles, _angles(leading_to(model.cascade, [s2.input])))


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
    s2, units, cells, titles = _choose(model, units, 8)
    below, (opener, changes) = leading_to(model.cascade, [s2.input]), split_options(options)
    source, preparation = opener.open(images), preparation_of(model).updated(changes)
    n_threads = count_threads(model.n_threads if n_threads is None else n_threads)

    def best(image: Prepared) -> tuple[np.ndarray, np.ndarray]:
        """How far each unit is from its best match, and the box of that."""
        if isinstance(s2, Compete):
            responses, boxes = strongest_places((*below, s2), image)
            return -responses[units], boxes[units]
        found = few.best_matches(image)
        return found.distance, found.box

    if isinstance(s2, Match):
        few = HMAX._holding(s2.prototypes.take(units).replace(learned_on=below), n_threads=1)
    with closing(source.chunks(preparation, n_threads, most=1)) as each:
        done = progress_bar(progress, thread_map(best, each, n_threads), total=len(source))
        distances, boxes = map(np.array, zip(*done, strict=True))
    closest = distances.argsort(axis=0, kind="stable")[:_MATCHES_SHOWN]
    rows = np.unique(closest).tolist()
    greys = dict(zip(rows, map(_grey, source.select(rows).read(preparation)), strict=True))
    found = [
        [(greys[row], tuple(boxes[row, unit])) for row in own] for unit, own in enumerate(closest.T)
    ]
    return plot_matches(cells, titles, found, _angles(below))


def evidence(
    image: Any, *, model: Any, label: Any = None, **options: Unpack[ReadingOptions]
) -> Figure:
    """One image, and where in it a classifier finds the evidence for a class.

    Parameters
    ----------
    image : path, array or Pillow image
    model : HMAXClassifier or path
    label : optional
        One of its classes. By default the one that it predicts.
    **options
        As for `hmax.features`.
    """
    model = open_layered(model)
    if not isinstance(model, HMAXClassifier):
        raise ValueError(f"a {type(model).__name__} has no classes; give a trained HMAXClassifier")
    opener, changes = split_options(options)
    pixels = one_image(opener.open([image])).read(preparation_of(model).updated(changes))
    scores = model.decision_function(pixels)
    [predicted] = predicted_labels(scores, model.classes_)
    label = predicted if label is None else label
    values = model.evidence(pixels, label)
    title = f"{predicted}, with probability {model._probabilities(scores).max():.2f}"
    return plot_evidence(pixels[0], values, title, str(label))


def rdm(result: RDM) -> Figure:
    """An RDM from `hmax.rdm`, as a heat map."""
    label = "{} distance at {}".format(result.parameters["metric"], result.parameters["layer"])
    return plot_rdm(result.values, result.names, label)


def _with_cascade(model: Any) -> Any:
    model = open_layered(model)
    if not isinstance(model, CascadeModel) or not {"s1", "c1"} <= set(model.layers):
        raise ValueError(f"this {type(model).__name__} has no S1 and C1 to draw; give an HMAX")
    return model


def _angles(layers: Layers) -> Sequence[float]:
    """Of each channel. The two colour planes repeat those of luminance."""
    s1 = next(layer for layer in layers if isinstance(layer, Filter | Edges))
    angles = s1.angles if isinstance(s1, Edges) else preferences(s1.filters, s1.sizes[0])[0]
    return np.tile(angles, 3).tolist()


def _grey(image: np.ndarray) -> np.ndarray:
    return image if image.ndim == 2 else image.mean(axis=2)


def _choose(
    model: Any, units: Sequence[int] | None, count: int
) -> tuple[Match | Compete, list[int], list[np.ndarray], list[str]]:
    """A model's first S2, and by default `count` of its units, with their cells and names."""
    s2 = next((layer for layer in model.cascade if isinstance(layer, Match | Compete)), None)
    if s2 is None or (isinstance(s2, Match) and s2.prototypes.is_sparse):
        raise ValueError("these units are hard-wired or sparse; give a model that has prototypes")
    groups = [s2.codebook.weights] if isinstance(s2, Compete) else s2.prototypes
    every = [prototype for group in groups for prototype in group]
    if units is None:
        units = range(0, len(every), len(every) // min(count, len(every)))[:count]
    check_integer("the number of units", len(units), 1, MAX_UNITS)
    units = [check_integer("each unit", unit, 0, len(every) - 1) for unit in units]
    titles = [f"c2_p{len(every[unit][0])}_{unit}" for unit in units]
    return s2, units, [every[unit] for unit in units], titles
