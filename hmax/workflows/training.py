"""From folders of images to a dictionary, or to a classifier and its score."""

import dataclasses
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Unpack

import numpy as np
from sklearn.base import clone
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import StratifiedKFold

from hmax._checks import check_integer
from hmax.files.image_set import Images, Preparation, ReadingOptions
from hmax.layers.runtime import count_threads
from hmax.models.classifier import HMAXClassifier
from hmax.models.learned import HMAX
from hmax.workflows.batches import Named, decoded_batches, naming_images
from hmax.workflows.extraction import MAX_BYTES_IN_MEMORY
from hmax.workflows.labelling import Labels, labelled_images
from hmax.workflows.settings import open_images, open_model, progress_bar, with_threads


@dataclass(frozen=True, eq=False)
class Training:
    """A trained classifier, and how well such a classifier does on images that it has not seen.

    Attributes
    ----------
    model : estimator
        Fitted to all of the images.
    score : float
        Cross-validated balanced accuracy: the mean over classes of the share that is labelled
        correctly. Chance is one over the number of classes. NaN without folds.
    names, labels : list of str, array
        Each image and its class.
    held_out : array or None
        The class that each image was given by the fold that did not train on it.
    folds : int
    """

    model: Any
    score: float
    names: list[str] = field(repr=False)
    labels: np.ndarray = field(repr=False)
    held_out: np.ndarray | None = field(repr=False)
    folds: int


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
        A fitted copy. `features` and `rdm` resize images for it as they were resized here.
    """
    model = HMAX(random_state=0) if model is None else open_model(model)
    image_set, prepare = open_images(images, options)
    pixels = _pixels(image_set.items(), len(image_set), prepare, n_threads, progress)
    return _fit(model, pixels, None, image_set.names, prepare, n_threads)


def train(
    images: Images,
    labels: Labels | None = None,
    *,
    model: Any = None,
    folds: int = 5,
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
        class, or a CSV file of image files and labels. With them: as for `features`.
    labels : path or sequence, optional
        A CSV file of image names and labels, or one label for each image.
    model : classifier, optional
        The settings to train with; it is not changed. The default is
        ``HMAXClassifier(random_state=0)``.
    folds : int
        Each fold learns its own prototypes, so nothing leaks from the images that score it. There
        are fewer folds if a class has fewer images; 0 gives no score.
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
    image_set, prepare, labelled = labelled_images(images, labels, label_column, options)
    y, names = np.array(list(labelled.values())), [image_set.names[i] for i in labelled]
    counts = Counter(y.tolist())
    rarest, n_rarest = counts.most_common()[-1]
    if len(counts) < 2:
        raise ValueError(f"every image is of class {rarest!r}; a classifier needs two or more")
    if folds and n_rarest < 2:
        raise ValueError(
            f"class {rarest!r} has one image, too few to score; add more, or set folds to 0"
        )
    folds = min(folds, n_rarest)
    items = (item for index, item in enumerate(image_set.items()) if index in labelled)
    pixels = _pixels(items, len(y), prepare, n_threads, progress)

    with progress_bar(progress, total=folds + 1, unit="fit") as bar:
        fitted = _fit(model, pixels, y, names, prepare, n_threads)
        if not folds:
            return Training(fitted, np.nan, names, y, None, 0)
        held_out = np.empty_like(y)
        for seen, unseen in StratifiedKFold(folds, shuffle=True, random_state=0).split(y, y):
            bar.update()
            fold = _unfitted(model, n_threads).fit([pixels[i] for i in seen], y[seen])
            held_out[unseen] = fold.predict([pixels[i] for i in unseen])
    return Training(fitted, float(balanced_accuracy_score(y, held_out)), names, y, held_out, folds)


def _pixels(
    items: Iterator[Named], count: int, prepare: Preparation, n_threads: int | None, progress: bool
) -> list[np.ndarray]:
    """Decode once, since fitting passes over the images several times."""
    pixels, n_bytes = [], 0
    with progress_bar(progress, total=count, unit="image") as bar:
        for batch in decoded_batches(items, prepare, count_threads(n_threads)):
            pixels += [image for _, image in batch]
            n_bytes += sum(image.nbytes for _, image in batch)
            if n_bytes > MAX_BYTES_IN_MEMORY:
                raise ValueError(
                    f"the images take over {MAX_BYTES_IN_MEMORY >> 30} GiB of memory; "
                    "use fewer, or shrink them with --size (size=)"
                )
            bar.update(len(batch))
    return pixels


def _unfitted(model: Any, n_threads: int | None) -> Any:
    return clone(model) if n_threads is None else with_threads(clone(model), n_threads)


def _fit(
    model: Any,
    pixels: list[np.ndarray],
    y: np.ndarray | None,
    names: list[str],
    prepare: Preparation,
    n_threads: int | None,
) -> Any:
    with naming_images(names):
        fitted = _unfitted(model, n_threads).fit(pixels, y)
    fitted.preparation_ = dataclasses.asdict(prepare)
    # This run's threads should not bind the machine that later loads the model.
    return with_threads(fitted, getattr(model, "n_threads", None))
