"""From folders of images to a dictionary, or to a classifier and its score."""

import copy
import logging
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Any, Unpack

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.base import clone
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from hmax._checks import check_integer
from hmax._estimators.base import ImageEstimator
from hmax._estimators.classifier import HMAXClassifier
from hmax._estimators.learned import HMAX
from hmax._estimators.selection import SelectPrototypes
from hmax._files.reading import StrPath
from hmax._files.tables import csv_line, write_csv_text
from hmax._images.prepared import Prepared
from hmax._images.source import Images, ImageSource
from hmax._threads import count_threads
from hmax._workflows.settings import (
    ReadingOptions,
    images_for,
    open_model,
    preparation_of,
    progress_bar,
    split_options,
    with_threads,
)
from hmax._workflows.training_set import open_training_set
from hmax.layers._preparation import Preparation

_logger = logging.getLogger("hmax")


@dataclass(frozen=True, eq=False)
class Training:
    """A trained classifier, and how well such a classifier does on images that it has not seen.

    Attributes
    ----------
    model : estimator
        Fitted to all of the images or, where the folders are a split, to those in train/.
    score : float
        Balanced accuracy: the mean over classes of the fraction that is labelled correctly. It
        comes from cross-validation, or from the images in test/. Chance is one over the number of
        classes. NaN without folds.
    names, labels : list of str, array
        Each image that was scored, and its class.
    held_out : array or None
        The class that each was given by a classifier that did not train on it.
    folds : int
        0 if there was no cross-validation.
    n_trained : int
        How many images `model` was fitted to.
    """

    model: Any
    score: float
    names: list[str] = field(repr=False)
    labels: np.ndarray = field(repr=False)
    held_out: np.ndarray | None = field(repr=False)
    folds: int
    n_trained: int
    inputs: Sequence[Any] = field(default=(), repr=False)  # the files that were read

    @property
    def confusion(self) -> np.ndarray:
        """How many images of each class (rows) were given each class (columns), as in `classes`."""
        if self.held_out is None:
            raise ValueError("nothing was scored; set `folds` to 2 or more, or add a test folder")
        return confusion_matrix(self.labels, self.held_out, labels=self.classes)

    @property
    def classes(self) -> np.ndarray:
        """The model's classes, sorted."""
        return self.model.classes_

    @property
    def by_class(self) -> dict[str, np.ndarray]:
        """Each class's number of scored "images", "recall" and "precision". NaN if there are none.

        Recall is the fraction of its images that were given it. Precision is the fraction of the
        images given it that belong to it.
        """
        counts = self.confusion
        with np.errstate(invalid="ignore"):
            recall, precision = (counts.diagonal() / counts.sum(axis) for axis in (1, 0))
        return {"images": counts.sum(axis=1), "recall": recall, "precision": precision}

    def save_confusion(self, path: StrPath, *, overwrite: bool = False) -> None:
        """Write a .csv file with a row for each class: its scores, then its row of `confusion`."""
        scores = self.by_class
        lines = [csv_line(["class", *scores, *(f"given_{label}" for label in self.classes)])]
        for label, row in zip(self.classes, np.c_[*scores.values(), self.confusion], strict=True):
            lines.append(",".join([csv_line([str(label)]), *map("{:.6g}".format, row)]))
        write_csv_text("\n".join(lines) + "\n", path, overwrite, self.inputs)


def learn(
    images: Images,
    model: Any = None,
    *,
    n_threads: int | None = None,
    progress: bool = False,
    **options: Unpack[ReadingOptions],
) -> Any:
    """Learn a dictionary of prototypes from images.

    Parameters
    ----------
    images, n_threads, progress, **options
        As for `features`.
    model : HMAX, optional
        The settings to learn with; it is not changed. The default is ``HMAX(random_state=0)``.

    Returns
    -------
    HMAX
        A fitted copy. From now on it prepares every image as these were prepared.
    """
    model = HMAX(random_state=0) if model is None else open_model(model)
    opener, changes = split_options(options)
    learner = _unfitted(model, changes, n_threads)
    source = copy.copy(opener.open(images))
    with progress_bar(progress, unit="image") as bar:
        source.on_read = bar.update
        is_ours = isinstance(learner, ImageEstimator)
        given = source if is_ours else list(_read(source, learner, n_threads))
        return _finished(learner.fit(given), model)


def train(
    images: Images,
    labels: Any = None,
    *,
    model: Any = None,
    folds: int = 5,
    groups: Any = None,
    label_column: str | None = None,
    n_threads: int | None = None,
    progress: bool = False,
    **options: Unpack[ReadingOptions],
) -> Training:
    """Train a classifier on labelled images, and score it by cross-validation.

    Parameters
    ----------
    images : path or sequence
        Without `labels`: a folder with a subfolder for each class, one folder or stack for each
        class, or a CSV file of image files and labels. With them: as for `features`. Folders
        named train and test are a split: the first is trained on, and the second gives the score.
    labels : path, sequence, dict or Series, optional
        A CSV file of image names and labels, one label for each image, or labels by image name.
    model : classifier, optional
        The settings to train with; it is not changed. The default is
        ``HMAXClassifier(random_state=0)``.
    folds : int
        No fold sees the labels of the images that score it. The folds of an `HMAXClassifier` share
        its prototypes, which need no labels. There are fewer folds if a class has fewer images; 0
        gives no score.
    groups : str, path, sequence, dict or Series, optional
        The person or object in each image, whose images then stay in one fold, as identical
        pictures always do. Give it like `labels`, or as the heading of a column of their table, or
        as "folder" for the name of the folder that each image lies in.
    label_column : str, optional
        The heading of the labels in the CSV file.
    n_threads, progress, **options
        As for `features`.

    Returns
    -------
    Training
    """
    model = HMAXClassifier(random_state=0) if model is None else open_model(model)
    if check_integer("folds", folds, 0, 1000) == 1:
        raise ValueError("folds must be 2 or more, or 0 for no cross-validation")
    opener, changes = split_options(options)
    learner = _unfitted(model, changes, n_threads)
    given = open_training_set(images, labels, label_column, groups, opener)
    y, names = given.labels, given.source.names
    is_test = np.zeros(len(y), bool) if given.is_test is None else given.is_test
    seen, unseen = np.flatnonzero(~is_test), np.flatnonzero(is_test)
    check_classes(y[seen], y[unseen], needs_two_each=bool(folds) and not len(unseen))
    with progress_bar(progress, total=len(y), unit="image") as bar:
        given.source.on_read = bar.update
        pixels = _read(given.source, learner, n_threads, seen)
    together = _together(pixels, given.groups)

    def fit(rows: np.ndarray) -> Any:
        fitted = clone(learner).fit(images_for(learner, pixels.select(rows)), y[rows])
        if not isinstance(fitted, ImageEstimator):
            fitted.preparation_ = changes  # which `predict` applies again
        return fitted

    def classify(fitted: Any, rows: np.ndarray) -> np.ndarray:
        return np.asarray(fitted.predict(images_for(learner, pixels.select(rows))))

    splits = _splits(y, together, folds) if folds and not len(unseen) else []
    with progress_bar(progress, total=len(splits) + 1, unit="fit") as bar:
        if type(learner) is HMAXClassifier:  # whose folds share their prototypes and features
            fitted, given_seen = clone(learner), (pixels.select(seen), y[seen], np.ones(len(seen)))
            held_out = fitted._fit_and_hold_out(*given_seen, together[seen], splits, bar.update)
        else:
            fitted, held_out = fit(seen), np.empty_like(y)
            for inside, outside in splits:
                bar.update()
                held_out[outside] = classify(fit(inside), outside)
    held_out = held_out if splits else None
    if len(unseen):
        _warn_of_leaks(together, is_test, names)
        held_out, y, names = classify(fitted, unseen), y[unseen], [names[row] for row in unseen]
    score = np.nan if held_out is None else _balanced_accuracy(y, held_out)
    fitted = _finished(fitted, model)
    return Training(fitted, score, names, y, held_out, len(splits), len(seen), given.inputs)


def check_classes(seen: np.ndarray, unseen: np.ndarray, needs_two_each: bool) -> None:
    classes, counts = np.unique(seen, return_counts=True)
    rarest = classes.tolist()[counts.argmin()]
    if len(classes) < 2:
        raise ValueError(f"every image is of class {rarest!r}; a classifier needs two or more")
    if needs_two_each and counts.min() < 2:
        raise ValueError(
            f"class {rarest!r} has one image, too few to score; add more, or set `folds` to 0"
        )
    if untrained := np.setdiff1d(unseen, classes).tolist():
        raise ValueError(f"class {untrained[0]!r} has no training images; add some, or remove it")
    if len(unseen) and (untested := np.setdiff1d(classes, unseen).tolist()):
        _logger.warning("Class %r has no test images, so the score leaves it out", untested[0])


def _unfitted(model: Any, changes: Preparation, n_threads: int | None) -> Any:
    """A copy to fit, which owns the preparation that was asked for."""
    learner = clone(model) if n_threads is None else with_threads(clone(model), n_threads)
    owner = learner.model if isinstance(learner, SelectPrototypes) else learner
    if not isinstance(owner, ImageEstimator):
        learner.preparation_ = changes
    elif changes.given():
        owner.preparation = Preparation().updated(owner.preparation).updated(changes)
    return learner


def _finished(fitted: Any, model: Any) -> Any:
    """This run's threads should not bind the machine that later loads the model."""
    return with_threads(fitted, getattr(model, "n_threads", None))


def _read(
    source: ImageSource, learner: Any, n_threads: int | None, seen: np.ndarray | None = None
) -> Prepared:
    """Decode once for all the folds. Each image is reduced as it is read."""
    preparation = preparation_of(learner, source if seen is None else source.select(seen))
    with closing(source.chunks(preparation, count_threads(n_threads))) as chunks:
        return Prepared.gather(chunks)


def _together(pixels: Prepared, groups: np.ndarray | None) -> np.ndarray:
    """A number for each image, which it shares with its copies and the rest of its group."""
    digests = [f"{image.shape} {blake2b(image.tobytes()).hexdigest()}" for image in pixels]
    _, pictures = np.unique(digests, return_inverse=True)
    if groups is None:
        return pictures
    count, others = len(pictures), np.unique(groups, return_inverse=True)[1]
    links = coo_array((np.ones(count), (pictures, count + others)), shape=(2 * count,) * 2)
    return connected_components(links, directed=False)[1][pictures]


def _splits(y: np.ndarray, together: np.ndarray, folds: int) -> list[tuple[np.ndarray, np.ndarray]]:
    fewest, label = min((len(set(together[y == label])), label) for label in np.unique(y).tolist())
    if fewest < 2:
        raise ValueError(
            f"the images of class {label!r} are all copies of one picture, or all in one group, so "
            "none is left to score; add others, or set `folds` to 0"
        )
    if len(set(together)) == len(y):
        return list(StratifiedKFold(min(folds, fewest), shuffle=True, random_state=0).split(y, y))
    # Groups are dealt out in their order, so they are numbered at random.
    shuffled = np.random.RandomState(0).permutation(together.max() + 1)[together]
    splits = StratifiedGroupKFold(min(folds, fewest)).split(y, y, shuffled)
    return [(seen, unseen) for seen, unseen in splits if len(unseen)]


def _warn_of_leaks(together: np.ndarray, is_test: np.ndarray, names: list[str]) -> None:
    if (leaked := np.flatnonzero(is_test & np.isin(together, together[~is_test]))).size:
        message = "%d test image(s), such as %s, have a copy or their group among the training ones"
        _logger.warning(message, len(leaked), names[leaked[0]])


def _balanced_accuracy(labels: np.ndarray, guesses: np.ndarray) -> float:
    return float(
        np.mean([np.mean(guesses[labels == label] == label) for label in np.unique(labels)])
    )
