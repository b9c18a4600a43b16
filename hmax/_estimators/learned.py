"""HMAX with learned S2 units (Serre et al. 2002, 2007)."""

import dataclasses
import os
from collections.abc import Collection, Sequence
from typing import Any, Self

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, check_random_state

from hmax._backends.formulas import tuned
from hmax._checks import check_choice, check_integer, check_number
from hmax._estimators import learning
from hmax._estimators.base import fitting
from hmax._estimators.hierarchy import FeatureModel, Hierarchy, preparation_for
from hmax._estimators.patches import sample_patches
from hmax._files.patches import read_patches
from hmax._files.shipped import DICTIONARIES, read_shipped
from hmax._images.labels import one_for_each
from hmax._images.prepared import Prepared
from hmax._images.source import Images, Source, as_source, is_path
from hmax._threads import count_threads
from hmax.layers._geometry import lay_out
from hmax.layers._layers import PIXELS, GlobalPool, Layers, Match
from hmax.layers._preparation import MAX_SIDE, Preparation
from hmax.layers._presets import Preset, get_preset
from hmax.layers._prototypes import MAX_PROTOTYPES, MAX_SIZE, Group, Prototypes

DEFAULT_PRESET = "robust_gabor"

_MATCHINGS = ("euclidean", "relative", "correlation")


class HMAX(FeatureModel):
    """C2 features of prototypes that are learned from images, or given.

    An S2 unit responds with ``exp(-d**2 / alpha)``, where d is the distance between its prototype
    and a window of C1. C2 is its best response over all positions and bands.

    Parameters
    ----------
    preset : str or Preset, optional
        S1 and C1. By default those that the `prototypes` were learned on, or else "robust_gabor".
    prototypes : Prototypes, list of (n, orientation, p, p) arrays, path or name, optional
        If given, nothing is learned and `transform` needs no `fit`. A path is a patch file. The
        names are "stock", "colour" and "natural". Columns keep their order.
    n_prototypes : int
        How many to learn, for each patch size.
    patch_size : int or sequence of int
        Their side, in C1 cells.
    patches_per_image : int
        How many random patches k-means gets from each image; more if it would have too few.
    output : {"response", "distance"}
        The Gaussian response, or the Euclidean distance d itself.
    n_threads : int, optional
        By default, every core. Results do not depend on it.
    random_state : int or RandomState, optional
    learning : {"kmeans", "sample"}
        Cluster the patches, or take random patches as they are.
    learn_from : "auto", "all" or a label
        Whose images give patches. "auto" is the greater of two numeric or boolean labels, else all.
    patch_band : int or "all", optional
        The band that patches come from, counted from 0. By default 1, or the finest if they do not
        fit there. With a pyramid, the default is "all".
    alpha : float, one float for each prototype, or "fit", optional
        By default it is fitted for learned prototypes. Given ones keep their own; arrays get 2.
    matching : {"relative", "euclidean", "correlation"}, optional
        "relative" divides C1 by its overall level, so that contrast matters little. "correlation"
        centres each window and prototype and brings it to unit length. Given prototypes keep their
        own. Learning uses "relative", or "euclidean" if you name a `preset`.
    locality : float, optional
        Pool near each prototype's place: ``d**2`` grows by `locality` times the squared distance
        from it, in fractions of the image's height and width. Given prototypes keep their own.
    places : list of (n, 2) arrays, optional
        The (row, column) places of given prototypes, needed with `locality`.
    preparation : Preparation, optional
        How images are resized, and what their pixels mean. Given prototypes bring their own.

    Attributes
    ----------
    prototypes_ : Prototypes
        It reads like a list of (n, orientation, p, p) float32 arrays.
    places_ : list of (n, 2) float32 arrays, or None without `locality`
    alpha_ : float32 array, one for each prototype
    """

    _live_parameters = ("n_threads", "output")

    def __init__(
        self,
        preset: str | Preset | None = None,
        prototypes: Sequence[np.ndarray] | str | os.PathLike[str] | None = None,
        n_prototypes: int = 480,
        patch_size: int | Sequence[int] = 5,
        patches_per_image: int = 120,
        output: str = "response",
        n_threads: int | None = None,
        random_state: int | np.random.RandomState | None = None,
        *,
        learning: str = "kmeans",
        learn_from: Any = "auto",
        patch_band: int | str | None = None,
        alpha: Any = None,
        matching: str | None = None,
        locality: float | None = None,
        places: Sequence[np.ndarray] | None = None,
        preparation: Preparation | None = None,
    ) -> None:
        self.preset = preset
        self.prototypes = prototypes
        self.n_prototypes = n_prototypes
        self.patch_size = patch_size
        self.patches_per_image = patches_per_image
        self.output = output
        self.n_threads = n_threads
        self.random_state = random_state
        self.learning = learning
        self.learn_from = learn_from
        self.patch_band = patch_band
        self.alpha = alpha
        self.matching = matching
        self.locality = locality
        self.places = places
        self.preparation = preparation

    @fitting
    def fit(self, X: Images, y: Any = None) -> Self:
        """Learn the prototypes, unless they are given, and their alpha.

        Parameters
        ----------
        X : images
            Whatever `hmax.open_images` takes.
        y : one label for each image, optional
            See `learn_from`.
        """
        self._fit(as_source(X), y)
        return self

    @fitting
    def fit_transform(self, X: Images, y: Any = None) -> np.ndarray:
        """`fit`, then `transform`, without searching the images twice."""
        source = as_source(X)
        squared = self._fit(source, y)
        if squared is None:
            return self.responses(source, ["c2"])["c2"]
        layer = Match("s2", "c1", self.prototypes_, self.output)
        return tuned(layer, squared[..., None, None], self.alpha_)[..., 0, 0]

    @property
    def alpha_(self) -> np.ndarray:
        return self.prototypes_.alpha

    @property
    def places_(self) -> list[np.ndarray | None] | None:
        places = [group.places for group in self.prototypes_.groups]
        return places if any(each is not None for each in places) else None

    @property
    def layers(self) -> list[str]:
        """The names of its layers, from the bottom up."""
        return ["s1", "c1", "s2", "c2"]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = self.prototypes is None or self._fits_alpha()
        return tags

    @classmethod
    def _holding(cls, prototypes: Prototypes, **parameters: Any) -> Self:
        """A fitted model with these prototypes, which know their layers."""
        model = cls(prototypes=prototypes, **parameters)
        model.prototypes_ = prototypes
        model._note_parameters()
        return model

    @property
    def _output_layers(self) -> list[str]:
        return ["c2"]

    def _cascade(self, wanted: Collection[str] | None = None) -> Layers:
        if hasattr(self, "prototypes_"):
            return cascade_of(self.prototypes_, self.output)
        if self.prototypes is not None and not self._fits_alpha():
            return cascade_of(self._given(), self.output)
        if wanted is None or set(wanted) - {PIXELS, "s1", "c1"}:
            raise NotFittedError(
                'this HMAX is not fitted yet; call fit(images), or use hmax.get_model("stock")'
            )
        return self._front()

    def _self_contained(self) -> Self:
        if hasattr(self, "prototypes_") or self.prototypes is None or self._fits_alpha():
            return self
        return self._holding(self._given(), output=self.output, n_threads=self.n_threads)

    def _front(self) -> Layers:
        """S1 and C1, before a fit."""
        if self.prototypes is None:
            return self._preset().layers
        return self._given().learned_on or ()

    def _preset(self) -> Preset:
        return get_preset(DEFAULT_PRESET if self.preset is None else self.preset)

    def _preparation(self, source: Source | None = None) -> Preparation:
        if hasattr(self, "prototypes_") and not isinstance(source, Prepared):
            return self.prototypes_.preparation or Preparation()
        return super()._preparation(source)

    def _own_preparation(self, source: Source | None) -> Preparation:
        if self.prototypes is None:
            return preparation_for(self._front())
        return self._given().preparation or Preparation()

    def _given(self) -> Prototypes:
        """The `prototypes` parameter, with what the other parameters change in it."""
        given: Any = self.prototypes
        if isinstance(given, str) and given in DICTIONARIES:
            given = read_shipped(given)
        elif is_path(given):
            given = read_patches(given)
        elif not isinstance(given, Prototypes):
            given = Prototypes(given)
        changes = {"groups": self._groups_of(given), "learned_on": given.learned_on}
        if self.preset is not None or given.learned_on is None:
            preset = self._preset()
            given.check_input(preset.layers)
            changes |= {"learned_on": preset.layers, "overhang": preset.overhang}
        if self.matching is not None:
            changes["matching"] = check_choice("matching", self.matching, _MATCHINGS)
        if self.alpha is not None and not self._fits_alpha():
            changes["alpha"] = self.alpha
        preparation = preparation_for(changes["learned_on"]).updated(given.preparation)
        return given.replace(**changes, preparation=preparation.updated(self.preparation))

    def _groups_of(self, given: Prototypes) -> list[Group]:
        """Groups that were used before are used again, since they keep their search plans."""
        groups = list(given.groups)
        if self.locality is not None or self.places is not None:
            own = [group.places for group in groups]
            places = own if self.places is None or not np.iterable(self.places) else self.places
            if len(places) != len(groups):
                raise ValueError(
                    f"places must be a list of {len(groups)} arrays, one for each size"
                )
            for index, (group, place) in enumerate(zip(groups, places, strict=True)):
                locality = group.locality if self.locality is None else self.locality
                groups[index] = dataclasses.replace(group, places=place, locality=locality)
        if given is not self.prototypes or groups != list(given.groups):
            kept = getattr(self, "_kept_groups", [])
            if len(kept) != len(groups) or not all(map(Group.equals, kept, groups)):
                self._kept_groups = kept = groups
            groups = kept
        return groups

    def _fit(self, source: Source, y: Any) -> np.ndarray | None:
        """Returns the squared distances, if alpha needed them."""
        check_choice("output", self.output, ("response", "distance"))
        preparation = self._preparation(source)
        prototypes = (
            self._learn(source, y, preparation) if self.prototypes is None else self._given()
        )
        prototypes = prototypes.replace(preparation=preparation)
        layers, squared = cascade_of(prototypes, "squared"), None
        lay_out(layers, (MAX_SIDE, MAX_SIDE))  # which checks the number of channels
        if self._fits_alpha():
            model = Hierarchy(layers, preparation=preparation, n_threads=self.n_threads)
            squared = model.responses(source, ["c2"])["c2"]
            prototypes = prototypes.replace(alpha=learning.fit_alpha(squared, prototypes))
        elif self.alpha is not None:
            prototypes = prototypes.replace(alpha=self.alpha)
        self.prototypes_ = prototypes
        return squared

    def _learn(self, source: Source, y: Any, preparation: Preparation) -> Prototypes:
        preset, n_threads = self._preset(), count_threads(self.n_threads)
        given: Any = self.patch_size if np.iterable(self.patch_size) else [self.patch_size]
        sizes = [check_integer("patch_size", size, 1, MAX_SIZE) for size in given]
        check_integer("the number of patch sizes", len(sizes), 1, 64)
        count = check_integer("n_prototypes", self.n_prototypes, 1, MAX_PROTOTYPES)
        each = check_integer("patches_per_image", self.patches_per_image, 1, 1_000_000)
        clusters = check_choice("learning", self.learning, ("kmeans", "sample")) == "kmeans"
        locality = check_number("locality", 0 if self.locality is None else self.locality, 0, 1e6)
        matching = self.matching or ("relative" if self.preset is None else "euclidean")
        check_choice("matching", matching, _MATCHINGS)
        band = "all" if self.patch_band is None and preset.n_scales > 1 else self.patch_band
        if band not in (None, "all"):
            check_integer("patch_band", band, 0, len(preset.bands) * preset.n_scales - 1)

        rng = check_random_state(self.random_state)
        labels = one_for_each(y, source) if hasattr(y, "keys") and np.ndim(y) < 2 else y
        chosen = learning.choose_images(labels, len(source), self.learn_from)
        values = preset.n_orientations * sum(size * size for size in sizes)
        rows = learning.choose_sources(chosen, len(chosen) * each * clusters, count, values, rng)
        found = sample_patches(
            source, rows, preset.layers, sizes, rng, n_threads, preparation, band, matching
        )
        if clusters:
            metric = matching, locality
            found = [
                learning.cluster_patches(*pair, count, *metric, rng, n_threads) for pair in found
            ]
        groups: Any = [Group(prototypes, places, locality) for prototypes, places in found]
        return Prototypes(
            groups, matching=matching, overhang=preset.overhang, learned_on=preset.layers
        )

    def _fits_alpha(self) -> bool:
        if self.alpha is None:
            return self.prototypes is None
        return isinstance(self.alpha, str) and self.alpha == "fit"

    def _settings(self) -> dict[str, Any]:
        settings = super()._settings()
        if settings["prototypes"] is not None:  # a path or a name would not hold the numbers
            is_fitted = hasattr(self, "prototypes_")
            settings["prototypes"] = _AS_LEARNED if is_fitted else self._given()
        return settings

    def _learned(self) -> dict[str, Any] | None:
        return {"prototypes": self.prototypes_} if hasattr(self, "prototypes_") else None

    def _restore(self, learned: dict[str, Any]) -> None:
        self.prototypes_ = learned["prototypes"]
        lay_out(self._cascade(), (MAX_SIDE, MAX_SIDE))
        if isinstance(self.prototypes, str) and self.prototypes == _AS_LEARNED:
            self.prototypes = self.prototypes_


_AS_LEARNED = "as learned"  # in a file, so that it does not hold given prototypes twice


def cascade_of(prototypes: Prototypes, output: str) -> Layers:
    """The layers that some prototypes were learned on, and then their S2 and C2."""
    front = prototypes.learned_on or ()
    return *front, Match("s2", front[-1].name, prototypes, output), GlobalPool("c2", "s2")
