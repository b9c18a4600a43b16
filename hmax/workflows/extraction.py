"""One row of numbers for each of many images: what features, RDMs and predictions share."""

import dataclasses
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

import hmax
from hmax.files.image_set import Images, Preparation, ReadingOptions, unit_scale
from hmax.layers.presets import get_preset
from hmax.layers.runtime import count_threads
from hmax.models.images import c1_batches
from hmax.models.learned import HMAX
from hmax.workflows.batches import BATCH_PIXELS, Batch, Named, decoded_batches, naming_images
from hmax.workflows.settings import (
    describe,
    open_images,
    progress_bar,
    with_prototypes_read,
    with_threads,
)

MAX_BYTES_IN_MEMORY = 2**33
_TASK_IMAGES = 64


@dataclass(frozen=True)
class Readout:
    """Turns images into rows: a layer of `model`, or its "scores". It can be sent to a worker."""

    model: Any
    layer: str
    prepare: Preparation
    first_name: str
    first_shape: tuple[int, ...]

    def __call__(self, items: list[Named]) -> np.ndarray:
        return self.rows([(name, self.prepare(name, item)) for name, item in items])

    def rows(self, batch: Batch) -> np.ndarray:
        with naming_images([name for name, _ in batch]):
            return self._compute([image for _, image in batch])

    def _compute(self, images: list[np.ndarray]) -> np.ndarray:
        if self.layer == "c2":
            return self.model.transform(images)
        if self.layer == "scores":
            return self.model.decision_function(images).reshape(len(images), -1)
        for index, image in enumerate(images):
            if image.shape != self.first_shape:
                raise ValueError(
                    f"images[{index}] is {_size(image.shape)} pixels, but {self.first_name} is "
                    f"{_size(self.first_shape)}, and {self.layer} vectors need images of one size; "
                    "give --size (size=)"
                )
        if self.layer == "c1":
            return self._c1(images)
        respond = unit_scale if self.layer == "pixels" else getattr(self.model, self.layer)
        return np.array([_flatten(respond(image)) for image in images])

    def _c1(self, images: list[np.ndarray]) -> np.ndarray:
        preset, n_threads = get_preset(self.model.preset), count_threads(self.model.n_threads)
        found: dict[int, np.ndarray] = {}
        for indices, c1 in c1_batches(images, preset, n_threads):
            length = sum(band[0].size for band in c1.bands)
            found.update(zip(indices.tolist(), c1.cells[:, :length], strict=True))
        return np.array([found[index] for index in range(len(images))])


class Extraction:
    """A layer of a model, read out on a set of images."""

    def __init__(
        self, images: Images, model: Any, layer: str, n_threads: int | None, reading: ReadingOptions
    ) -> None:
        self.images, self._prepare = open_images(images, reading, model)
        self.names = self.images.names
        self._first = self.image(0)
        n_threads = getattr(model, "n_threads", None) if n_threads is None else n_threads
        self._n_threads = count_threads(n_threads)
        model = with_threads(model, n_threads)
        if isinstance(model, HMAX) and layer in ("s2", "c2"):
            model = with_prototypes_read(model)
        self._readout = Readout(model, layer, self._prepare, self.names[0], self._first.shape)

    def image(self, row: int) -> np.ndarray:
        """An image as the model sees it."""
        with closing(self.images.items(row)) as items:
            return self._prepare(*next(items))

    def columns(self) -> list[str]:
        """The names of the units of C1 or C2."""
        model = self._readout.model
        if self._readout.layer == "c2":
            return model.get_feature_names_out().tolist()
        return [
            f"c1_b{band}_o{orientation}_r{row}_c{column}"
            for band, cells in enumerate(model.c1(self._first))
            for orientation, row, column in product(*map(range, cells.shape))
        ]

    def parameters(self) -> dict[str, Any]:
        return {
            "hmax": hmax.__version__,
            "layer": self._readout.layer,
            "model": describe(self._readout.model),
            **dataclasses.asdict(self._prepare),
        }

    def blocks(self, start: int, scheduler: Any, progress: bool) -> Generator[np.ndarray]:
        """Yield the rows from `start` on, some at a time."""
        with (
            progress_bar(progress, total=len(self.names), initial=start, unit="image") as bar,
            closing(self.images.items(start)) as items,
            closing(self._compute(items, scheduler)) as blocks,
        ):
            for rows in blocks:
                yield rows
                bar.update(len(rows))

    def gather(self, scheduler: Any, progress: bool) -> np.ndarray:
        """All the rows."""
        matrix, n_done = np.empty(0), 0
        if self._readout.layer in ("s1", "s2"):  # so large that one batch could be too much
            self._allocate(self._readout.rows([(self.names[0], self._first)])[0])
        with closing(self.blocks(0, scheduler, progress)) as blocks:
            for rows in blocks:
                if not n_done:
                    matrix = self._allocate(rows[0])
                matrix[n_done : n_done + len(rows)] = rows
                n_done += len(rows)
        return matrix

    def _allocate(self, row: np.ndarray) -> np.ndarray:
        if (n_bytes := len(self.names) * row.nbytes) > MAX_BYTES_IN_MEMORY:
            raise ValueError(
                f"{self._readout.layer} of {len(self.names):,} images would take "
                f"{n_bytes / 2**30:,.1f} GiB of memory, past the limit of "
                f"{MAX_BYTES_IN_MEMORY >> 30} GiB; use fewer or smaller images. "
                "`hmax features` (hmax.write_features) writes C1 or C2 to a file without limit"
            )
        return np.empty((len(self.names), len(row)), row.dtype)

    def _compute(self, items: Iterator[Named], scheduler: Any) -> Generator[np.ndarray]:
        readout = self._readout
        if scheduler is None:
            with closing(decoded_batches(items, self._prepare, self._n_threads)) as batches:
                yield from map(readout.rows, batches)
            return
        from hmax.workflows.cluster import rows_from_cluster

        # Dask gives each of a worker's threads a task of its own.
        readout = dataclasses.replace(readout, model=with_threads(readout.model, 1))
        task_length = int(np.clip(BATCH_PIXELS // self._first.size, 1, _TASK_IMAGES))
        yield from rows_from_cluster(readout, items, task_length, scheduler)


def _size(shape: tuple[int, ...]) -> str:
    return " x ".join(map(str, shape))


def _flatten(nested: Any) -> np.ndarray:
    return np.concatenate([*map(_flatten, nested)]) if isinstance(nested, list) else nested.ravel()
