"""Representational dissimilarity matrices."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, Unpack

import numpy as np
from scipy.linalg.blas import dsyrk

from hmax._checks import check_choice
from hmax._files.arrays import Matrix, check_size, npz_arrays, spans
from hmax._files.reading import StrPath, reading, suffix_of
from hmax._files.spill import matrix_for
from hmax._files.tables import Labels, check_table_output, write_table
from hmax._images.source import Images
from hmax._workflows.extraction import Recording
from hmax._workflows.features import Features
from hmax._workflows.settings import ReadingOptions
from hmax.layers._units import Units

METRICS = ("correlation", "cosine", "euclidean")
MAX_RDM_IMAGES = 16_000  # a matrix of 2 GB, which still fits a .mat file


@dataclass(frozen=True, eq=False)
class RDM:
    """The dissimilarity of every pair of images. ``np.asarray(rdm)`` gives `values`.

    Attributes
    ----------
    values : float64 array of shape (images, images)
        Symmetric, with zeros on the diagonal.
    names : list of str
        The image of each row and column.
    parameters : dict
        The model and the settings that made it.
    units : mapping of arrays
        The units that were compared, as in `Features`.
    """

    values: np.ndarray
    names: list[str] = field(repr=False)
    parameters: dict[str, Any] = field(repr=False)
    inputs: Sequence[Any] = field(default=(), repr=False)  # the files that `save` will not replace
    units: Units | None = field(default=None, repr=False)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.values, dtype) if copy else np.asarray(self.values, dtype)

    def save(self, path: StrPath, *, overwrite: bool = False) -> None:
        """Write a .npz, .mat or .csv file, or a .h5 file for ``rsatoolbox.rdm.load_rdm``."""
        check_table_output(path, overwrite, inputs=self.inputs)
        labels = Labels(self.names, None, self.parameters, self.units)
        write_table(self.values, labels, path, overwrite)


def rdm(
    images: Images | Features,
    *,
    model: Any = None,
    layer: str | Iterable[str] | None = None,
    metric: str = "correlation",
    n_threads: int | None = None,
    scheduler: Any = None,
    progress: bool = False,
    **options: Unpack[ReadingOptions],
) -> Any:
    """Compute the representational dissimilarity matrix of images.

    Parameters
    ----------
    images : images or Features
        As for `features`, or what it returned.
    model, n_threads, scheduler, progress, **options
        As for `features`.
    layer : str or list of str, optional
        Any of the model's `layers`, or "pixels" as a control. By default the top: C2 for most
        models. A list, or "all", gives an RDM for each layer from one pass over the images.
    metric : {"correlation", "cosine", "euclidean"}
        One minus the Pearson correlation, one minus the cosine, or the plain distance.

    Returns
    -------
    RDM, or for a list of layers a dict of them
    """
    check_choice("metric", metric, METRICS)
    if isinstance(images, Features):
        if model is not None or options:
            raise ValueError("these are features already; give the model and options to `features`")
        _check_count(images.names)
        return _compare(images, layer, metric)
    job = Recording(images, model, layer, n_threads, options)
    _check_count(job.names)
    with (
        matrix_for(len(job.names), sum(job.widths)) as patterns,
        closing(job.blocks(0, scheduler, progress)) as blocks,
    ):
        end = 0
        for rows in blocks:
            start, end = end, end + len(rows)
            patterns[start:end] = rows
        recorded = Features(patterns, job.names, (), job.parameters(), job.units, job.inputs)
        return _compare(recorded, layer, metric)


def _check_count(names: list[str]) -> None:
    if not 2 <= len(names) <= MAX_RDM_IMAGES:
        raise ValueError(f"an RDM takes 2 to {MAX_RDM_IMAGES:,} images, not {len(names):,}")


def _compare(recorded: Features, layer: str | Iterable[str] | None, metric: str) -> Any:
    def of(name: str | None) -> RDM:
        columns, parameters, units = recorded._part(name)
        values = _dissimilarities(recorded.values, columns, metric, recorded.names)
        return RDM(values, recorded.names, parameters | {"metric": metric}, recorded.inputs, units)

    if layer is None or (isinstance(layer, str) and layer != "all"):
        return of(layer)
    wanted = [layer] if isinstance(layer, str) else list(layer)
    return {name: of(name) for name in (recorded.layers if "all" in wanted else wanted)}


def read_rdm(path: StrPath) -> RDM | None:
    """The RDM that was saved as this .npz file, or None if `path` is anything else."""
    if suffix_of(path) != ".npz":
        return None
    with reading(path, "an RDM") as stream:
        stored = npz_arrays(stream)
        stored = {key: array for key, array in stored.items() if not key.startswith("unit_")}
        if stored.keys() != {"rdm", "names", "parameters"}:
            return None
        check_size(sum(array.nbytes for array in stored.values()), 2**31, "no RDM is so large")
        values, names = stored["rdm"].load().astype(float, copy=False), stored["names"].load()
        parameters = json.loads(stored["parameters"].load().item())
        if values.shape != (len(names), len(names)) or not {"metric", "layer"} <= parameters.keys():
            raise ValueError("its parts do not belong together")
        return RDM(values, list(map(str, names)), parameters)


def _dissimilarities(patterns: Matrix, units: range, metric: str, names: list[str]) -> np.ndarray:
    """By matrix products in float64, many times faster than SciPy's loop over pairs."""

    def blocks() -> Iterator[np.ndarray]:
        for span in spans(len(units), count):
            yield patterns[:, units.start + span.start : units.start + span.stop].astype(np.float64)

    count = patterns.shape[0]
    if metric == "correlation":
        means = sum(block.sum(axis=1, keepdims=True) for block in blocks()) / len(units)
    products = np.zeros((count, count), order="F")
    for block in blocks():
        if metric == "correlation":
            block -= means
        elif metric == "euclidean":  # moving the origin among the points keeps the products small
            block -= block.mean(axis=0)
        # Adds block @ block.T to the upper triangle, in place.
        products = dsyrk(1.0, block.T, beta=1.0, c=products, trans=1, overwrite_c=True)
    squares = products.diagonal().copy()
    if metric != "euclidean" and not squares.all():
        raise ValueError(
            f"{names[int(squares.argmin())]}: its response is flat, so its {metric} with others is "
            "undefined; leave it out, or use the euclidean metric"
        )
    matrix = products.T  # C order, with the lower triangle filled
    for row, square in enumerate(squares):
        dots, others = matrix[row, : row + 1], squares[: row + 1]
        if metric == "euclidean":
            dots[:] = np.sqrt(np.maximum(square + others - 2 * dots, 0))
        else:
            dots[:] = np.clip(1 - dots / np.sqrt(square * others), 0, 2)
        dots[row] = 0
        matrix[: row + 1, row] = dots
    return matrix
