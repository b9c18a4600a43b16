"""From a folder of stimuli to labelled features."""

from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, Unpack

import numpy as np

from hmax._checks import check_choice
from hmax.files.image_set import Images, ReadingOptions
from hmax.files.reading import StrPath
from hmax.files.tables import Table, check_table_output, write_table
from hmax.workflows.extraction import Extraction
from hmax.workflows.settings import open_hierarchy

FEATURE_LAYERS = ("c1", "c2")


@dataclass(frozen=True, eq=False)
class Features:
    """Features with their labels. ``np.asarray(features)`` gives `values`.

    Attributes
    ----------
    values : float32 array of shape (images, units)
    names : list of str
        The image of each row.
    columns : list of str
        The unit of each column.
    parameters : dict
        The model and the settings that made them.
    """

    values: np.ndarray
    names: list[str] = field(repr=False)
    columns: list[str] = field(repr=False)
    parameters: dict[str, Any] = field(repr=False)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.values, dtype) if copy else np.asarray(self.values, dtype)

    def save(self, path: StrPath, *, overwrite: bool = False) -> None:
        """Write a .npz, .mat, .csv or .h5 file."""
        write_table(Table(self.values, self.names, self.columns, self.parameters), path, overwrite)


def features(
    images: Images,
    *,
    model: Any = None,
    layer: str = "c2",
    n_threads: int | None = None,
    scheduler: Any = None,
    progress: bool = False,
    **options: Unpack[ReadingOptions],
) -> Features:
    """Compute labelled C1 or C2 features of images. No training is needed.

    Parameters
    ----------
    images : path, array, or sequence of paths and arrays
        Image files, folders (searched to any depth, in natural order), .npy, .npz or .mat stacks,
        or 2-D arrays.
    model : estimator or path, optional
        An `HMAX`, a `StandardHMAX`, or a file that holds one. The default is
        ``HMAX(prototypes="natural")``.
    layer : {"c2", "c1"}
        C1 needs images of one size.
    n_threads : int, optional
        The default is the model's own setting.
    scheduler : str, Dask cluster or Dask client, optional
        Compute there. The workers must see image files at the same paths.
    progress : bool
        Show a progress bar, if on a terminal.
    size : int or (rows, columns), optional
        Resize every image. This and the next two default to what `learn` or `train` was given.
    crop : bool, default False
        Trim the longer side to the shape of `size` instead of stretching.
    background : float, default 0.5
        The grey under transparent parts, from 0 to 1.
    key : str, optional
        The array to read from a stack that holds several.
    layout : str, optional
        A stack's axes, where they are ambiguous: n counts images, h rows, w columns and c colour
        channels, as in "nhw" or "hwcn".

    Returns
    -------
    Features
    """
    layer = check_choice("layer", layer, FEATURE_LAYERS)
    job = Extraction(images, open_hierarchy(model), layer, n_threads, options)
    return Features(job.gather(scheduler, progress), job.names, job.columns(), job.parameters())


def write_features(
    images: Images,
    path: StrPath,
    *,
    overwrite: bool = False,
    model: Any = None,
    layer: str = "c2",
    n_threads: int | None = None,
    scheduler: Any = None,
    progress: bool = False,
    **options: Unpack[ReadingOptions],
) -> tuple[int, int]:
    """Compute features straight into a file, in constant memory.

    Rows go to ``PATH.partial/`` as they are made, and the file appears when it is complete. If
    the run is stopped, the same call resumes it.

    Parameters
    ----------
    images, model, layer, n_threads, scheduler, progress, **options
        As for `features`.
    path : path
        A .npz, .mat, .csv or .h5 file. The last needs no conversion at the end.
    overwrite : bool
        Replace an existing file, and drop an unfinished run that had other images or settings.

    Returns
    -------
    (int, int)
        The numbers of rows and columns written.
    """
    from hmax.files.journal import Journal

    layer = check_choice("layer", layer, FEATURE_LAYERS)
    check_table_output(path, overwrite)
    job = Extraction(images, open_hierarchy(model), layer, n_threads, options)
    columns, stamps = job.columns(), job.images.stamps()
    with (
        Journal(path, job.names, columns, job.parameters(), stamps, overwrite) as journal,
        closing(job.blocks(journal.n_done, scheduler, progress)) as blocks,
    ):
        for rows in blocks:
            journal.append(rows)
        journal.finish()
    return len(job.names), len(columns)
