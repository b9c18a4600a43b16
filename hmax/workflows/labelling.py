"""Where training labels come from: folders, a table, or the caller."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hmax.files.image_set import Images, ImageSet, Preparation, ReadingOptions
from hmax.files.labels import match_rows, read_labels, refuse_repeats
from hmax.files.reading import StrPath, suffix_of
from hmax.files.stacks import STACK_SUFFIXES
from hmax.workflows.settings import list_sources, open_images

Labels = StrPath | Sequence[Any] | np.ndarray

_TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
_logger = logging.getLogger("hmax")


def labelled_images(
    images: Images, labels: Labels | None, column: str | None, reading: ReadingOptions
) -> tuple[ImageSet, Preparation, dict[int, Any]]:
    """Open the images. Also return the label of each one that has a label, by its index."""
    sources = list_sources(images)
    paths = [Path(source) for source in sources if isinstance(source, str | os.PathLike)]
    if labels is None and len(sources) == 1 and paths and suffix_of(paths[0]) in _TABLE_SUFFIXES:
        files, labels = _listed_files(paths[0], column)
        return *open_images(files, reading), dict(enumerate(labels))
    image_set, prepare = open_images(sources, reading)
    if isinstance(labels, str | os.PathLike):
        return image_set, prepare, _from_table(labels, column, image_set)
    if column is not None:
        raise ValueError("a label column needs a CSV file of labels; give one")
    if labels is None and len(paths) == len(sources):
        labels = _from_folders(paths, image_set)
    if labels is None or np.shape(labels) != (len(image_set),):
        raise ValueError(f"labels must hold one label for each of the {len(image_set):,} images")
    return image_set, prepare, dict(enumerate(labels))


def _listed_files(path: Path, column: str | None) -> tuple[list[Path], list[str]]:
    table = read_labels(path, column)
    files = [path.parent / row.name for row in table]
    for row, file in zip(table, files, strict=True):
        if not file.is_file() or suffix_of(file) in STACK_SUFFIXES:
            raise ValueError(
                f"{path}, line {row.line}: there is no image file {file}. If the images are "
                "elsewhere, give their folder, and this table as --labels (labels=)"
            )
    refuse_repeats(path, table, [file.resolve() for file in files])
    return files, [row.label for row in table]


def _from_table(path: StrPath, column: str | None, images: ImageSet) -> dict[int, str]:
    table = read_labels(path, column)
    indices = match_rows(path, table, images.names, images.locations())
    labels = {index: row.label for index, row in zip(indices, table, strict=True)}
    if missing := [name for index, name in enumerate(images.names) if index not in labels]:
        _logger.warning(
            "%s: left out %d image(s) that it does not list, such as %s",
            *(path, len(missing), missing[0]),
        )
    return dict(sorted(labels.items()))


def _from_folders(paths: list[Path], images: ImageSet) -> list[str]:
    if len(paths) > 1:
        return np.repeat([_class_of(path) for path in paths], images.counts).tolist()
    if loose := [name for name in images.names if "/" not in name or not paths[0].is_dir()]:
        raise ValueError(
            f"{loose[0]} has no class. Put each image in a subfolder named after its class, "
            "or give a table as --labels (labels=)"
        )
    return [name.partition("/")[0] for name in images.names]


def _class_of(path: Path) -> str:
    path = Path(os.path.abspath(path))  # noqa: PTH100, since a link's own name is the one meant
    if path.is_dir():
        return path.name
    return path.stem if suffix_of(path) in STACK_SUFFIXES else path.parent.name
