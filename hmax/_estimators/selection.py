"""Keeping only the prototypes that tell the classes apart."""

from collections.abc import Collection
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.feature_selection import mutual_info_classif
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from hmax._checks import check_choice, check_integer
from hmax._estimators.base import fitting
from hmax._estimators.classes import encode_labels
from hmax._estimators.hierarchy import FeatureModel
from hmax._estimators.learned import HMAX
from hmax._images.source import Images, Source, as_source
from hmax._roc import roc_area
from hmax.layers._layers import Layers
from hmax.layers._preparation import Preparation


class SelectPrototypes(FeatureModel):
    """Fit an `HMAX`, and shrink its dictionary to the most discriminant prototypes.

    The others are dropped, not masked, so `transform` spends no time on them.

    Parameters
    ----------
    model : HMAX
        A copy of it is fitted. To start from a dictionary that you have, give it as the model's
        `prototypes`.
    n_prototypes : int
        How many to keep, over all patch sizes.
    criterion : {"roc", "mutual_information"}
        "roc" is a feature's ROC area for the class that it best tells from the rest, whether by
        responding more or less. "mutual_information" is that with the labels, in nats.

    Attributes
    ----------
    model_ : HMAX
        The smaller model, ready to use or save. Its columns keep their order.
    scores_ : array
        The criterion for each of the original prototypes.
    support_ : boolean array
        Which of them were kept.
    """

    def __init__(self, model: HMAX, n_prototypes: int = 100, criterion: str = "roc") -> None:
        self.model = model
        self.n_prototypes = n_prototypes
        self.criterion = criterion

    @fitting
    def fit(self, X: Images, y: Any) -> Self:
        """Fit the model, and rank its features on the same images."""
        if not isinstance(self.model, HMAX):
            raise TypeError(f"model must be an hmax.HMAX, not {type(self.model).__name__}")
        by_roc = check_choice("criterion", self.criterion, ("roc", "mutual_information")) == "roc"
        source = as_source(X)
        _, labels = encode_labels(y, source)
        full = clone(self.model).set_output(transform="default")
        features = full.fit_transform(source, y)
        count = check_integer("n_prototypes", self.n_prototypes, 1, features.shape[1])
        if by_roc:
            self.scores_ = selectivity(features, labels)
        else:
            self.scores_ = mutual_info_classif(features, labels, random_state=0)
        best = np.sort(np.argsort(-self.scores_, kind="stable")[:count])
        self.support_ = np.isin(np.arange(len(self.scores_)), best)
        live = {"output": full.output, "n_threads": full.n_threads}
        self.model_ = HMAX._holding(full.prototypes_.take(best.tolist()), **live)
        return self

    @property
    def n_threads(self) -> int | None:  # type: ignore[override]
        return self._current.n_threads

    @property
    def _current(self) -> HMAX:
        return self.model_ if hasattr(self, "model_") else self.model

    def _cascade(self, wanted: Collection[str] | None = None) -> Layers:
        check_is_fitted(self)
        return self.model_._cascade()

    def _preparation(self, source: Source | None = None) -> Preparation:
        return self._current._preparation(source)

    def _learned(self) -> dict[str, Any] | None:
        if not hasattr(self, "model_"):
            return None
        return {"model": self.model_, "scores": self.scores_, "support": self.support_}

    def _restore(self, learned: dict[str, Any]) -> None:
        self.model_, self.scores_ = learned["model"], learned["scores"]
        self.support_ = learned["support"]
        if len(self.model_.alpha_) != self.support_.sum():
            raise ValueError("its prototypes are not those that it selected")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def selectivity(features: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each column's ROC area, from 0.5 to 1, for the class that it best tells from the rest."""
    members = (labels == label for label in np.unique(labels))
    areas = np.array([roc_area(features[own], features[~own]) for own in members])
    return 0.5 + abs(areas - 0.5).max(axis=0)
