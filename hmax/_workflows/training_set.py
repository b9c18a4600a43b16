"""What `train` is given: images, their classes, their groups, and perhaps a split."""

import logging
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hmax._files.containers import CONTAINER_SUFFIXES
from hmax._files.label_tables import TABLE_SUFFIXES, LabelRow, read_labels
from hmax._files.reading import StrPath, suffix_of
from hmax._images.folders import PICTURE_SUFFIXES
from hmax._images.labels import Finder, by_name, check_rows, one_for_each, one_spelling
from hmax._images.source import Images, ImageSource, Opener, is_path

# The names of the folders of a split. Of those that score, the first that is there does.
_TRAINING = ("train", "training")
_SCORING = ("test", "testing", "val", "valid", "validation", "dev")
_logger = logging.getLogger("hmax")


@dataclass(frozen=True)
class TrainingSet:
    source: ImageSource
    labels: np.ndarray
    groups: np.ndarray | None
    is_test: np.ndarray | None  # of each image, where the folders are a split
    inputs: list[Any]  # every file that was read


def open_training_set(
    images: Images, labels: Any, column: str | None, groups: Any, opener: Opener
) -> TrainingSet:
    """Images without a label are left out, with a warning."""
    only = images[0] if isinstance(images, list | tuple) and len(images) == 1 else images
    group_column = groups if isinstance(groups, str) and not _is_table(groups) else None
    table, by_row = labels if is_path(labels) else None, None
    if labels is None and _is_table(only):
        table = only
        images, by_row = _listed_files(Path(table), column, group_column)
    if table is None and column is not None:
        raise ValueError("`label_column` needs a CSV file of labels; give one")
    source = opener.open(images)
    folders = _folders(source, opener) if by_row is None else [[] for _ in source.names]
    splits = _take_splits(folders)

    if by_row is not None:
        found = dict(enumerate(np.repeat(by_row, opener.counts).tolist()))
    elif labels is None:
        found = dict(enumerate(_classes_from_folders(folders, source, opener, splits is not None)))
    else:
        found = _given(labels, "labels", source, column, group_column)
    if unlisted := [name for index, name in enumerate(source.names) if index not in found]:
        message = "Left out %d image(s) that the labels do not list, such as %s"
        _logger.warning(message, len(unlisted), unlisted[0])
    rows, is_test = list(found), None
    if splits is not None:
        rows, is_test = _rows_of_split(rows, splits)
    inputs = [*source.paths, table, groups if _is_table(groups) else None]
    return TrainingSet(
        source.select(rows),
        one_spelling([found[row] for row in rows]),
        None if groups is None else _groups(groups, table, source, rows),
        is_test,
        inputs,
    )


def _is_table(value: Any) -> bool:
    return is_path(value) and suffix_of(value) in TABLE_SUFFIXES


def _listed_files(
    path: Path, column: str | None, other: str | None
) -> tuple[list[Path], list[str]]:
    table = read_labels(path, lambda cell: cell.lower().endswith(PICTURE_SUFFIXES), column, other)
    files = [path.parent / row.name for row in table]
    for row, file in zip(table, files, strict=True):
        if not file.is_file():
            raise ValueError(
                f"{row.place}: there is no image file {file}. If the images are elsewhere, give "
                "their folder, and this table as `labels`"
            )
    check_rows(table, [file.resolve() for file in files])
    return files, [row.label for row in table]


def _given(
    labels: Any, argument: str, source: ImageSource, column: str | None, other: str | None = None
) -> dict[int, Any]:
    """The label of each image that has one, by its index."""
    if not is_path(labels):
        named = by_name(labels, source, argument)
        return named or dict(enumerate(one_for_each(labels, source, argument).tolist()))
    finder = Finder(source)
    table: list[LabelRow] = read_labels(labels, lambda cell: bool(finder.find(cell)), column, other)
    return finder.match(table)


def _groups(groups: Any, table: StrPath | None, source: ImageSource, rows: list[int]) -> np.ndarray:
    if isinstance(groups, str) and groups == "folder":
        found: Any = [Path(path or "").parent.name for path in source.paths]
        found = dict(enumerate(found))
    elif isinstance(groups, str) and not _is_table(groups):
        if table is None:
            raise ValueError(
                f'`groups` is {groups!r}, but must be "folder", a CSV file, or a column of the '
                "table of labels"
            )
        found = _given(table, "groups", source, groups)
    else:
        found = _given(groups, "groups", source, None)
    if unlisted := [source.names[row] for row in rows if row not in found]:
        raise ValueError(f"`groups` has no group for {unlisted[0]}; add one")
    return one_spelling([found[row] for row in rows])


def _folders(source: ImageSource, opener: Opener) -> list[list[str]]:
    """For each image, the names of the folders that may say what it is, from the top down."""
    if not opener.given or not all(map(is_path, opener.given)):
        return [[] for _ in source.names]
    paths = [Path(os.path.abspath(path)) for path in opener.given]  # noqa: PTH100, links stay
    if len(paths) == 1:
        return [name.split("/")[:-1] if paths[0].is_dir() else [] for name in source.names]
    folders, files = [], iter(source.paths)
    for path, count in zip(paths, opener.counts, strict=True):
        is_folder = path.is_dir()
        top = path.stem if count > 1 and not is_folder else path.parent.name
        top = (
            path.name if is_folder else path.stem if suffix_of(path) in CONTAINER_SUFFIXES else top
        )
        for _, file in zip(range(count), files, strict=False):
            inside = Path(os.path.relpath(file or "", path)).parts[:-1] if is_folder else ()
            folders.append([top, *inside])
    return folders


def _take_splits(folders: list[list[str]]) -> list[str] | None:
    """If the top folders are a split, remove them and return each image's."""
    tops = [path[0].casefold() if path else "" for path in folders]
    names = set(tops)
    if not (names & set(_TRAINING) and names & set(_SCORING)) or names - {*_TRAINING, *_SCORING}:
        return None
    for path in folders:
        del path[0]
    return tops


def _rows_of_split(rows: list[int], splits: list[str]) -> tuple[list[int], np.ndarray]:
    scoring, *unused = (name for name in _SCORING if name in splits)
    if unused:
        _logger.warning("%s/ gives the score, so %s/ is not used", scoring, unused[0])
    rows = [row for row in rows if splits[row] not in unused]
    return rows, np.array([splits[row] == scoring for row in rows])


def _classes_from_folders(
    folders: list[list[str]], source: ImageSource, opener: Opener, is_split: bool
) -> list[str]:
    if not opener.given or not all(map(is_path, opener.given)):
        raise ValueError(f"give `labels`, with one label for each of the {len(source):,} images")
    if loose := [name for name, path in zip(source.names, folders, strict=True) if not path]:
        raise ValueError(
            f"{loose[0]} has no class. Put each image in a subfolder named after its class, or "
            "give a table as `labels`"
        )
    classes = [path[0] for path in folders]
    # Where several folders are given, they are the classes, or the halves of a split.
    depth = int(is_split) - (len(opener.given) > 1)
    known = set(classes)
    for parent, subfolder in opener.subfolders:
        if subfolder.count("/") == depth and subfolder.rpartition("/")[2] not in known:
            raise ValueError(
                f"{parent / subfolder} holds no images that can be read, so its class would be "
                "lost; convert its files, or move the folder away"
            )
    return classes
