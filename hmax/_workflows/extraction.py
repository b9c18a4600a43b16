"""One row of numbers for each of many images: what features, RDMs and predictions share."""

import dataclasses
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np

import hmax
from hmax._estimators.base import check_one_shape, new_matrix
from hmax._images.prepared import Prepared
from hmax._images.preparing import DEFAULT_BACKGROUND
from hmax._images.source import Images, ImageSource
from hmax._threads import count_threads
from hmax._workflows.settings import (
    ReadingOptions,
    describe,
    files_behind,
    images_for,
    open_layered,
    plain,
    preparation_of,
    progress_bar,
    split_options,
    with_threads,
)
from hmax.layers._preparation import Preparation, Shape
from hmax.layers._units import Units

_NUMBERS_AT_ONCE = 2**24
_TASK_IMAGES, _TASK_PIXELS = 64, 2**19


@dataclass(frozen=True)
class Readout:
    """Turns images into rows: some layers of a model, or a classifier's scores if there are none.

    It can be sent to a worker.
    """

    model: Any
    preparation: Preparation
    layers: Sequence[str] = ()
    # The first image's name and prepared shape, and a layer for which all must have that shape.
    one_shape: tuple[str, Shape, str] | None = None

    def __call__(self, images: ImageSource) -> np.ndarray:
        return self.rows(images.read(self.preparation))

    def rows(self, chunk: Prepared) -> np.ndarray:
        if not self.layers:
            scores = self.model.decision_function(images_for(self.model, chunk))
            return scores.reshape(len(chunk), -1)
        if self.one_shape:
            check_one_shape(chunk, *self.one_shape)
        first, *others = self.model.responses(chunk, self.layers).values()
        return np.hstack([first, *others]) if others else first


class Extraction:
    """A model, run over a set of images in order and in bounded memory."""

    def __init__(
        self, images: Images, model: Any, n_threads: int | None, options: ReadingOptions
    ) -> None:
        opener, changes = split_options(options)
        self.preparation = preparation_of(model).updated(changes)
        self.source = opener.open(images)
        self.names = self.source.names
        n_threads = getattr(model, "n_threads", None) if n_threads is None else n_threads
        self._n_threads = count_threads(n_threads)
        self._readout = Readout(with_threads(model, n_threads), self.preparation)
        self._most_images: int | None = None

    def blocks(self, start: int, scheduler: Any, progress: bool) -> Generator[np.ndarray]:
        """Yield the rows from `start` on, some at a time."""
        if start == len(self.names):
            return
        source = self.source.select(range(start, len(self.names))) if start else self.source
        with (
            progress_bar(progress, total=len(self.names), initial=start, unit="image") as bar,
            closing(self._compute(source, scheduler)) as blocks,
        ):
            for rows in blocks:
                yield rows
                bar.update(len(rows))

    def gather(self, scheduler: Any, progress: bool) -> np.ndarray:
        """All the rows."""
        matrix, n_done = np.empty(0), 0
        with closing(self.blocks(0, scheduler, progress)) as blocks:
            for rows in blocks:
                if not n_done:
                    what = " and ".join(self._readout.layers) or "the scores"
                    matrix = new_matrix(what, len(self.names), rows.shape[1], rows.dtype)
                matrix[n_done : n_done + len(rows)] = rows
                n_done += len(rows)
        return matrix

    def _compute(self, source: ImageSource, scheduler: Any) -> Generator[np.ndarray]:
        readout = self._readout
        if scheduler is None:
            chunks = source.chunks(self.preparation, self._n_threads, self._most_images)
            with closing(chunks):
                yield from map(readout.rows, chunks)
            return
        from hmax._workflows.cluster import rows_from_cluster

        # Dask gives each of a worker's threads a task of its own.
        readout = dataclasses.replace(readout, model=with_threads(readout.model, 1))
        most = min(_TASK_IMAGES, self._most_images or _TASK_IMAGES)
        tasks = source.pieces(self.preparation, _TASK_PIXELS, most)
        yield from rows_from_cluster(readout, tasks, scheduler)


class Recording(Extraction):
    """Some layers of a model, with the table of their units."""

    def __init__(
        self,
        images: Images,
        model: Any,
        layer: str | Iterable[str] | None,
        n_threads: int | None,
        options: ReadingOptions,
    ) -> None:
        given, model = model, open_layered(model)._as_fitted()
        if layer is None:
            self.layers = model._output_layers
        else:
            names = [layer] if isinstance(layer, str) else list(layer)
            every = (each for name in names for each in (model.layers if name == "all" else [name]))
            self.layers = model._check_layers(list(every))
        self._description = describe(model)
        super().__init__(images, model._self_contained(), n_threads, options)
        self.inputs = [*dict.fromkeys(self.source.paths), *files_behind(given)]

        model, shape = self._readout.model, self.source.first_shape
        first = shape, self.preparation, self.names[0]
        by_layer = [model._describe(name, *first) for name in self.layers]
        self.widths = [len(Units(blocks).names) for blocks in by_layer]
        self.units = Units([block for blocks in by_layer for block in blocks])
        self._most_images = max(1, _NUMBERS_AT_ONCE // sum(self.widths))
        local = next(filter(model._has_places, self.layers), None)
        one_shape = local and (self.names[0], self.preparation.final_shape(shape), local)
        self._readout = dataclasses.replace(self._readout, layers=self.layers, one_shape=one_shape)

    def parameters(self) -> dict[str, Any]:
        """What made the rows."""
        used = Preparation(crop=False, background=DEFAULT_BACKGROUND).updated(self.preparation)
        return {
            "hmax": hmax.__version__,
            "layer": self.layers[0] if len(self.layers) == 1 else self.layers,
            "n_units": dict(zip(self.layers, self.widths, strict=True)),
            "model": self._description,
            "first_image_shape": list(self.source.first_shape),
            **plain(dataclasses.asdict(used)),
        }
