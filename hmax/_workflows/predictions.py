"""A trained classifier's answers for new images."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Unpack

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from hmax._estimators.classifier import HMAXClassifier
from hmax._files.reading import StrPath
from hmax._files.tables import csv_line, write_csv_text
from hmax._images.source import Images, is_path
from hmax._workflows.extraction import Extraction
from hmax._workflows.settings import ReadingOptions, files_behind, open_model


@dataclass(frozen=True, eq=False)
class Predictions:
    """A classifier's answer for each image.

    Attributes
    ----------
    names : list of str
    labels : array
        The predicted class.
    scores : array of shape (images, classes)
        The decision value for each of `classes`; the highest wins. They are not probabilities.
    classes : array
    probabilities : array of shape (images, classes), or None
        Those of an `HMAXClassifier`, as from its `predict_proba`.
    """

    names: list[str]
    labels: np.ndarray
    scores: np.ndarray = field(repr=False)
    classes: np.ndarray
    inputs: Sequence[Any] = field(default=(), repr=False)  # the files that `save` will not replace
    probabilities: np.ndarray | None = field(default=None, repr=False)

    def to_csv(self, probabilities: bool = False) -> str:
        """The table as text: name, label, and score_CLASS or else probability_CLASS."""
        kind, values = (
            ("probability", self.probabilities) if probabilities else ("score", self.scores)
        )
        if values is None:
            raise ValueError("this model gives no probabilities; train a new HMAXClassifier")
        lines = [csv_line(["name", "label", *(f"{kind}_{label}" for label in self.classes)])]
        for name, label, row in zip(self.names, self.labels, values.tolist(), strict=True):
            lines.append(",".join([csv_line([name, str(label)]), *map("{:.6g}".format, row)]))
        return "\n".join(lines) + "\n"

    def save(self, path: StrPath, *, overwrite: bool = False, probabilities: bool = False) -> None:
        """Write the table as a .csv file."""
        write_csv_text(self.to_csv(probabilities), path, overwrite, self.inputs)


def predict(
    model: Any,
    images: Images,
    *,
    n_threads: int | None = None,
    scheduler: Any = None,
    progress: bool = False,
    **options: Unpack[ReadingOptions],
) -> Predictions:
    """Classify images, resized as the training images were.

    Parameters
    ----------
    model : classifier or path
        A fitted classifier, or a file that holds one.
    images, n_threads, scheduler, progress, **options
        As for `features`.

    Returns
    -------
    Predictions
    """
    classifier = open_model(model)
    if not is_classifier(classifier):
        name = model if is_path(model) else "model"
        raise ValueError(f"{name} is not a classifier; train one first")
    check_is_fitted(classifier)
    job = Extraction(images, classifier, n_threads, options)
    scores = job.gather(scheduler, progress)
    if scores.shape[1] == 1:
        scores = np.hstack([-scores, scores])
    classes = classifier.classes_
    inputs = [*dict.fromkeys(job.source.paths), *files_behind(model)]
    has_odds = isinstance(classifier, HMAXClassifier) and hasattr(classifier, "predict_proba")
    odds = classifier._probabilities(scores) if has_odds else None
    return Predictions(job.names, classes[scores.argmax(axis=1)], scores, classes, inputs, odds)
