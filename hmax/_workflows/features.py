"""From a folder of stimuli to labelled features."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, Unpack

import numpy as np

from hmax._checks import check_choice
from hmax._files.reading import StrPath
from hmax._files.tables import Labels, check_table_output, write_table
from hmax._images.source import Images
from hmax._workflows.extraction import Recording
from hmax._workflows.settings import ReadingOptions
from hmax.layers._units import Units

_MOST_LISTED_COLUMNS = 100_000


@dataclass(frozen=True, eq=False)
class Features:
    """Features with their labels. ``np.asarray(features)`` gives `values`.

    Attributes
    ----------
    values : float32 array of shape (images, units)
    names : list of str
        The image of each row.
    columns : list of str
        The unit of each column. Past 100,000 units it is a sequence that makes names on demand.
    parameters : dict
        The model and the settings that made them.
    units : mapping of arrays
        Each column's position and preference, as from a model's `units`, for the first image.
    """

    values: np.ndarray
    names: list[str] = field(repr=False)
    columns: Sequence[str] = field(repr=False)
    parameters: dict[str, Any] = field(repr=False)
    units: Units | None = field(default=None, repr=False)
    inputs: Sequence[Any] = field(default=(), repr=False)  # the files that `save` will not replace

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.values, dtype) if copy else np.asarray(self.values, dtype)

    @property
    def layers(self) -> list[str]:
        """The names of the layers whose units stand side by side in `values`."""
        return list(self.parameters["n_units"])

    def layer(self, name: str) -> "Features":
        """The features of one of `layers`."""
        columns, parameters, units = self._part(name)
        assert units is not None
        values = self.values[:, columns.start : columns.stop]
        return Features(values, self.names, _columns(units), parameters, units, self.inputs)

    def _part(self, name: str | None) -> tuple[range, dict[str, Any], Units | None]:
        """The columns, parameters and units of one layer, or with None of them all."""
        if name is None:
            return range(self.values.shape[1]), self.parameters, self.units
        widths = self.parameters["n_units"]
        before = self.layers[: self.layers.index(check_choice("layer", name, widths))]
        start = sum(widths[layer] for layer in before)
        columns = range(start, start + widths[name])
        parameters = self.parameters | {"layer": name, "n_units": {name: widths[name]}}
        return columns, parameters, self.units and self.units.part(columns)

    def save(self, path: StrPath, *, overwrite: bool = False) -> None:
        """Write a .npz, .mat, .csv or .h5 file."""
        check_table_output(path, overwrite, inputs=self.inputs)
        labels = Labels(self.names, self.columns, self.parameters, self.units)
        write_table(self.values, labels, path, overwrite)


def features(
    images: Images,
    *,
    model: Any = None,
    layer: str | Iterable[str] | None = None,
    n_threads: int | None = None,
    scheduler: Any = None,
    progress: bool = False,
    **options: Unpack[ReadingOptions],
) -> Features:
    """Compute labelled features of images. No training is needed.

    Parameters
    ----------
    images : path, array, or sequence of paths, arrays and Pillow images
        Image files, movies, folders (searched to any depth, in natural order), stacks, or arrays.
        See `open_images`.
    model : estimator, name or path, optional
        Any model with layers, a name that `get_model` knows, or a model file. By default "stock".
    layer : str or list of str, optional
        Any of the model's `layers`, "all", or "pixels". Several stand side by side. By default the
        top: C2 for most models. Layers whose units have places need images of one shape.
    n_threads : int, optional
        The default is the model's own setting.
    scheduler : str, Dask cluster or Dask client, optional
        Compute there. The workers must see image files at the same paths.
    progress : bool
        Show a progress bar, if on a terminal.
    size : int, (rows, columns) or "native", optional
        Resize every image, or with "native" leave it as it is. This and the next three default to
        the model's own preparation.
    crop : bool, default False
        Trim the longer side to the shape of `size` instead of stretching.
    background : float, default 0.5
        The grey under transparent parts, from 0 to 1.
    pixel_range : (black, white), optional
        The numbers that stand for black and white, such as (-1, 1) for signed stimuli.
    key, layout, step
        As for `open_images`.

    Returns
    -------
    Features
    """
    job = Recording(images, model, layer, n_threads, options)
    values = job.gather(scheduler, progress)
    return Features(values, job.names, _columns(job.units), job.parameters(), job.units, job.inputs)


def write_features(
    images: Images,
    path: StrPath,
    *,
    overwrite: bool = False,
    model: Any = None,
    layer: str | Iterable[str] | None = None,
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
    from hmax._files.journal import Journal

    check_table_output(path, overwrite=True)
    job = Recording(images, model, layer, n_threads, options)
    check_table_output(path, overwrite, inputs=job.inputs)
    labels = Labels(job.names, _columns(job.units), job.parameters(), job.units)
    with (
        Journal(path, labels, job.source.stamps(), overwrite) as journal,
        closing(job.blocks(journal.n_done, scheduler, progress)) as blocks,
    ):
        for rows in blocks:
            journal.append(rows)
        journal.finish()
    return len(job.names), sum(job.widths)


def _columns(units: Units) -> Sequence[str]:
    return units.names if len(units.names) > _MOST_LISTED_COLUMNS else list(units.names)
