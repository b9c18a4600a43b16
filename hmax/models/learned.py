"""HMAX with learned S2 units (Serre et al. 2002, 2007)."""

import os
from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, check_random_state

from hmax._checks import check_choice, check_integer, check_number
from hmax.layers.presets import Preset, get_preset
from hmax.layers.runtime import count_threads
from hmax.layers.s2 import check_fits, distance_maps, nearest_distances, nearest_positions
from hmax.models import learning
from hmax.models.base import Hierarchy, check_map_size
from hmax.models.images import Images, ShapeCheck, c1_batches, check_images
from hmax.models.matches import Matches, collect_matches
from hmax.models.patches import sample_patches
from hmax.models.prototypes import MAX_PROTOTYPES, Units, read_units
from hmax_core.s2 import MAX_SIZE


class HMAX(Hierarchy):
    """C2 features of prototypes that are learned from images, or given.

    An S2 unit responds with ``exp(-d**2 / alpha)``, where d is the distance between its prototype
    and a window of C1. C2 is its best response over all positions and bands.

    Parameters
    ----------
    preset : str or Preset
        "gabor", "serre2002", "riesenhuber1999", "serre2007", "contrast", or your own.
    prototypes : list of (n, orientation, p, p) arrays, path of a patch file, or "natural", optional
        If given, nothing is learned and `transform` needs no `fit`. Columns keep their order.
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
    patch_band : int, optional
        The band that patches come from, counted from 0. By default 1, or the finest if they do not
        fit there.
    alpha : float, one float a prototype, or "fit", optional
        By default fitted for learned prototypes, as shipped for "natural", and 2 for given ones.
    matching : {"euclidean", "correlation"}
        With "correlation", windows and prototypes are first centred and brought to unit length.
    locality : float
        Pool near each prototype's place: ``d**2`` grows by `locality` times the squared distance
        from it, in shares of the image's height and width.
    places : list of (n, 2) arrays, optional
        The (row, column) places of given prototypes, needed with `locality`.

    Attributes
    ----------
    prototypes_ : list of (n, orientation, p, p) float32 arrays
    places_ : list of (n, 2) float32 arrays, or None without `locality`
    alpha_ : float32 array, one a prototype
    """

    def __init__(
        self,
        preset: str | Preset = "gabor",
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
        patch_band: int | None = None,
        alpha: Any = None,
        matching: str = "euclidean",
        locality: float = 0.0,
        places: Sequence[np.ndarray] | None = None,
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

    def fit(self, images: Images, y: Any = None) -> Self:
        """Learn the prototypes, unless they are given, and their alpha."""
        self._fit(check_images(images), y)
        return self

    def fit_transform(self, images: Images, y: Any = None) -> np.ndarray:
        """`fit`, then `transform`, without searching the images twice."""
        images = check_images(images)
        squared = self._fit(images, y)
        return self.transform(images) if squared is None else self._output(squared, self.alpha_)

    def transform(self, images: Images) -> np.ndarray:
        """C2: an (image, prototype) float32 array."""
        units = self._units()
        return self._output(self._squared_distances(check_images(images), units), units.alpha)

    def s2(self, image: Any) -> list[list[np.ndarray]]:
        """S2 of one image or path: for each patch size, a (prototype, row, column) array a band."""
        units, n_threads = self._units(), count_threads(self.n_threads)
        c1 = self._c1_of_one(image, self._shape_check(units.sizes))
        check_map_size("S2", c1.cells.size // c1.preset.n_orientations * len(units.alpha))
        return [
            [
                self._output(band, units.alpha[columns, None, None])
                for band in distance_maps(c1, dictionary, n_threads)
            ]
            for dictionary, columns in zip(units.dictionaries, units.columns, strict=True)
        ]

    def best_matches(self, image: Any) -> Matches:
        """Where on one image or path each C2 unit found its best match."""
        units, n_threads = self._units(), count_threads(self.n_threads)
        c1 = self._c1_of_one(image, self._shape_check(units.sizes))
        found = [
            collect_matches(
                c1.grids, each.size, *(a[0] for a in nearest_positions(c1, each, n_threads))
            )
            for each in units.dictionaries
        ]
        return Matches(*map(np.concatenate, zip(*found, strict=True)))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Names such as "c2_p5_17": the patch size and the column."""
        sizes = [len(patch[0]) for group in self._units().prototypes for patch in group]
        return np.array([f"c2_p{size}_{i}" for i, size in enumerate(sizes)], dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = self.prototypes is None or self._fits_alpha()
        return tags

    def _fit(self, images: Images, y: Any) -> np.ndarray | None:
        """Returns the squared distances, if alpha needed them."""
        self._check_parameters()
        given = (self.prototypes, self.places)
        prototypes, places = self._learn(images, y) if self.prototypes is None else given
        units = self._read_units(prototypes, places, None if self._fits_alpha() else self.alpha)
        squared, alpha = None, units.alpha
        if self._fits_alpha():
            squared = self._squared_distances(images, units)
            alpha = learning.fit_alpha(squared, units.prototypes, self.matching)
        self.prototypes_, self.places_, self.alpha_ = units.prototypes, units.places, alpha
        return squared

    def _learn(self, images: Images, y: Any) -> tuple[list[np.ndarray], list[np.ndarray]]:
        preset, n_threads = get_preset(self.preset), count_threads(self.n_threads)
        given = (
            self.patch_size
            if isinstance(self.patch_size, Sequence | np.ndarray)
            else [self.patch_size]
        )
        sizes = [check_integer("patch_size", size, 1, MAX_SIZE) for size in given]
        check_integer("the number of patch sizes", len(sizes), 1, 64)
        count = check_integer("n_prototypes", self.n_prototypes, 1, MAX_PROTOTYPES)
        each = check_integer("patches_per_image", self.patches_per_image, 1, 1_000_000)
        clusters = check_choice("learning", self.learning, ("kmeans", "sample")) == "kmeans"
        if self.patch_band is not None:
            check_integer("patch_band", self.patch_band, 0, len(preset.bands) - 1)

        rng = check_random_state(self.random_state)
        chosen = learning.choose_images(y, len(images), self.learn_from)
        values = preset.n_orientations * sum(size * size for size in sizes)
        sources = learning.choose_sources(chosen, len(chosen) * each * clusters, count, values, rng)
        check_shape = self._shape_check(sizes, may_overhang=False)
        batches = c1_batches(images, preset, n_threads, check_shape, np.unique(sources))
        found = sample_patches(batches, sources, sizes, self.patch_band, rng)
        if clusters:
            metric = self.matching, self.locality
            found = [
                learning.cluster_patches(*pair, count, *metric, rng, n_threads) for pair in found
            ]
        return [prototypes for prototypes, _ in found], [places for _, places in found]

    def _squared_distances(self, images: Images, units: Units) -> np.ndarray:
        preset, n_threads = get_preset(self.preset), count_threads(self.n_threads)
        squared = np.empty((len(images), len(units.alpha)), np.float32)
        for indices, c1 in c1_batches(images, preset, n_threads, self._shape_check(units.sizes)):
            for dictionary, columns in zip(units.dictionaries, units.columns, strict=True):
                squared[indices, columns] = nearest_distances(c1, dictionary, n_threads)
        return squared

    def _output(self, squared: np.ndarray, alpha: np.ndarray) -> np.ndarray:
        if self.output == "distance":
            return np.sqrt(squared, out=squared)
        with np.errstate(over="ignore", under="ignore"):
            return np.exp(np.divide(squared, -alpha, out=squared), out=squared)

    def _units(self) -> Units:
        self._check_parameters()
        if hasattr(self, "prototypes_"):
            return self._read_units(self.prototypes_, self.places_, self.alpha_)
        if self.prototypes is None or self._fits_alpha():
            raise NotFittedError(
                'this HMAX is not fitted yet; call fit(images), or give prototypes="natural"'
            )
        return self._read_units(self.prototypes, self.places, self.alpha)

    def _read_units(self, prototypes: Any, places: Any, alpha: Any) -> Units:
        count = get_preset(self.preset).n_orientations
        return read_units(self, prototypes, places, alpha, count, self.matching, self.locality)

    def _fits_alpha(self) -> bool:
        if self.alpha is None:
            return self.prototypes is None
        return isinstance(self.alpha, str) and self.alpha == "fit"

    def _shape_check(self, sizes: list[int], may_overhang: bool = True) -> ShapeCheck:
        preset = get_preset(self.preset)
        return partial(check_fits, preset, max(sizes), preset.overhang and may_overhang)

    def _check_parameters(self) -> None:
        check_choice("output", self.output, ("response", "distance"))
        check_choice("matching", self.matching, ("euclidean", "correlation"))
        check_number("locality", self.locality, 0, 1e6)

    def _check_state(self) -> None:
        if hasattr(self, "prototypes_"):
            self._units()
