"""Keeping only the prototypes that tell the classes apart."""

from typing import Any, Self

import numpy as np
from scipy.stats import rankdata
from sklearn.base import TransformerMixin, clone
from sklearn.feature_selection import mutual_info_classif
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from hmax._checks import check_choice, check_integer
from hmax.models.base import ImageEstimator
from hmax.models.images import Images, check_images
from hmax.models.labels import encode_labels
from hmax.models.learned import HMAX


class SelectPrototypes(TransformerMixin, ImageEstimator):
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

    def fit(self, images: Images, y: Any) -> Self:
        """Fit the model, and rank its features on the same images."""
        if not isinstance(self.model, HMAX):
            raise TypeError(f"model must be an hmax.HMAX, not {type(self.model).__name__}")
        by_roc = check_choice("criterion", self.criterion, ("roc", "mutual_information")) == "roc"
        images = check_images(images)
        _, labels = encode_labels(y, len(images))
        full = clone(self.model)
        features = full.fit_transform(images, y)
        count = check_integer("n_prototypes", self.n_prototypes, 1, features.shape[1])
        if by_roc:
            self.scores_ = selectivity(features, labels)
        else:
            self.scores_ = mutual_info_classif(features, labels, random_state=0)
        self.support_ = rankdata(-self.scores_, method="ordinal") <= count

        kept = np.split(self.support_, np.cumsum(list(map(len, full.prototypes_)))[:-1])
        self.model_ = clone(self.model).set_params(
            prototypes=_take(full.prototypes_, kept),
            places=full.places_ and _take(full.places_, kept),
            alpha=full.alpha_[self.support_],
        )
        self.model_.fit(images)  # All is given, so this only sets the fitted attributes.
        return self

    def transform(self, images: Images) -> np.ndarray:
        """C2 of the kept prototypes."""
        check_is_fitted(self)
        return self.model_.transform(images)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of `model_`'s columns."""
        check_is_fitted(self)
        return self.model_.get_feature_names_out()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def selectivity(features: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each column's ROC area, from 0.5 to 1, for the class that it best tells from the rest."""
    ranks = rankdata(features, axis=0) - (len(labels) + 1) / 2
    members = (labels == label for label in np.unique(labels))
    return 0.5 + np.max([abs(ranks[own].mean(axis=0)) / (~own).sum() for own in members], axis=0)


def _take(groups: list[np.ndarray], kept: list[np.ndarray]) -> list[np.ndarray]:
    return [group[own] for group, own in zip(groups, kept, strict=True) if own.any()]
