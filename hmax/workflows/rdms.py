"""Representational dissimilarity matrices."""

import json
from dataclasses import dataclass, field
from typing import Any, Unpack

import numpy as np
from scipy.linalg.blas import dsyrk

from hmax._checks import check_choice
from hmax.files.arrays import check_size, npz_arrays, spans
from hmax.files.image_set import Images, ReadingOptions
from hmax.files.reading import StrPath, reading, suffix_of
from hmax.files.tables import Table, write_table
from hmax.workflows.extraction import Extraction
from hmax.workflows.settings import open_hierarchy

RDM_LAYERS = ("pixels", "s1", "c1", "s2", "c2")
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
    """

    values: np.ndarray
    names: list[str] = field(repr=False)
    parameters: dict[str, Any] = field(repr=False)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.values, dtype) if copy else np.asarray(self.values, dtype)

    def save(self, path: StrPath, *, overwrite: bool = False) -> None:
        """Write a .npz, .mat or .csv file, or a .h5 file for ``rsatoolbox.rdm.load_rdm``."""
        write_table(Table(self.values, self.names, None, self.parameters), path, overwrite)


def rdm(
    images: Images,
    *,
    model: Any = None,
    layer: str = "c2",
    metric: str = "correlation",
    n_threads: int | None = None,
    scheduler: Any = None,
    progress: bool = False,
    **options: Unpack[ReadingOptions],
) -> RDM:
    """Compute the representational dissimilarity matrix of images at one layer.

    Parameters
    ----------
    images, model, n_threads, scheduler, progress, **options
        As for `features`.
    layer : {"c2", "s2", "c1", "s1", "pixels"}
        All but C2 need images of one size.
    metric : {"correlation", "cosine", "euclidean"}
        One minus the Pearson correlation, one minus the cosine, or the plain distance.

    Returns
    -------
    RDM
    """
    check_choice("metric", metric, METRICS)
    check_choice("layer", layer, RDM_LAYERS)
    job = Extraction(images, open_hierarchy(model), layer, n_threads, options)
    if not 2 <= len(job.names) <= MAX_RDM_IMAGES:
        raise ValueError(f"an RDM takes 2 to {MAX_RDM_IMAGES:,} images, not {len(job.names):,}")
    values = _dissimilarities(job.gather(scheduler, progress), metric, job.names)
    return RDM(values, job.names, {**job.parameters(), "metric": metric})


def read_rdm(path: StrPath) -> RDM | None:
    """The RDM that was saved as this .npz file, or None if `path` is anything else."""
    if suffix_of(path) != ".npz":
        return None
    with reading(path, "an RDM") as stream:
        stored = npz_arrays(stream)
        if stored.keys() != {"rdm", "names", "parameters"}:
            return None
        check_size(sum(array.nbytes for array in stored.values()), 2**31, "no RDM is so large")
        values, names = stored["rdm"].load().astype(float, copy=False), stored["names"].load()
        parameters = json.loads(stored["parameters"].load().item())
        if values.shape != (len(names), len(names)) or not {"metric", "layer"} <= parameters.keys():
            raise ValueError("its parts do not belong together")
        return RDM(values, list(map(str, names)), parameters)


def _dissimilarities(patterns: np.ndarray, metric: str, names: list[str]) -> np.ndarray:
    """By matrix products in float64, many times faster than SciPy's loop over pairs."""
    count, length = patterns.shape
    means = patterns.mean(axis=1, dtype=np.float64, keepdims=True)
    products = np.zeros((count, count), order="F")
    for columns in spans(length, count):
        block = patterns[:, columns].astype(np.float64)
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
