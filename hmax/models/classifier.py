"""HMAX features under a linear read-out, with the defaults that classify best."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from hmax._checks import check_integer, check_number
from hmax.layers.presets import Preset, get_preset
from hmax.layers.runtime import count_threads
from hmax.layers.s2 import check_fits
from hmax.models.augmentation import AUGMENTATIONS, altered_copies, check_augmentations
from hmax.models.base import ImageEstimator
from hmax.models.images import Images, check_images
from hmax.models.labels import encode_labels, evenly_by_class, predicted_labels
from hmax.models.learned import HMAX
from hmax.models.patches import random_patches
from hmax.models.pixels import resized_images, usual_size
from hmax.models.read_out import balanced_weights, fit_read_out
from hmax.models.whitening import whiten
from hmax_core.s2 import MAX_SIZE

_PATCHES_A_PROTOTYPE = 20
_SOURCE_IMAGES = 400
_BACKGROUND_PATCHES = 8000
_COPIES = 1200
_IMAGE_SIZES = 48, 1024


class HMAXClassifier(ClassifierMixin, ImageEstimator):
    """An image classifier: S1, C1, S2, C2 and a linear read-out.

    Two dictionaries are learned, from all classes alike. *Templates* are large, bear changes of
    lighting, and look near their own place: they suit objects that are roughly centred. *Parts*
    are small, classic HMAX units that look everywhere. A least-squares SVM weighs both, after
    training on the images and on altered copies of them.

    Parameters
    ----------
    preset : str or Preset
        S1 and C1 of the templates.
    n_prototypes : int
        How many templates, for each patch size.
    patch_size : int or sequence of int
        Their side, in C1 cells.
    patches_per_image : int, optional
        How many k-means gets from each of up to 400 images. By default, 20 in all a prototype.
    matching : {"correlation", "euclidean"}
    locality : float
        How near its place a template stays; 0 lets it look everywhere. See `HMAX`.
    whitening : float
        How strongly templates discount what all patches share; 0 for not at all. It applies to
        correlation matching only.
    n_parts : int
        How many parts; 0 for none.
    augment : tuple of {"pose", "lighting", "clutter", "blur"}
        How the copies are altered; () for no copies. Leave out what tells your classes apart.
    image_size : int, optional
        Every image is resized to the area of a square with this side. By default 128, or for
        small training images twice their side, and at least 64.
    C : float
        The SVM's penalty on errors. Lower is more strongly regularised.
    n_threads : int, optional
        By default, every core. Results do not depend on it.
    random_state : int or RandomState, optional

    Attributes
    ----------
    classes_ : array
    image_size_ : int
    features_, parts_ : HMAX
        The templates, and the parts or None. Both take images as `preprocess` gives them.
    coef_, intercept_ : arrays
        The read-out of their distances, templates first: a row a class, or one for two classes.
    """

    def __init__(
        self,
        preset: str | Preset = "contrast",
        n_prototypes: int = 256,
        patch_size: int | Sequence[int] = 9,
        patches_per_image: int | None = None,
        *,
        matching: str = "correlation",
        locality: float = 3.0,
        whitening: float = 1.0,
        n_parts: int = 256,
        augment: Collection[str] = AUGMENTATIONS,
        image_size: int | None = None,
        C: float = 0.1,
        n_threads: int | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.preset = preset
        self.n_prototypes = n_prototypes
        self.patch_size = patch_size
        self.patches_per_image = patches_per_image
        self.matching = matching
        self.locality = locality
        self.whitening = whitening
        self.n_parts = n_parts
        self.augment = augment
        self.image_size = image_size
        self.C = C
        self.n_threads = n_threads
        self.random_state = random_state

    def fit(self, images: Images, y: Any) -> Self:
        """Learn both dictionaries and the read-out, from two or more classes."""
        check_number("C", self.C, 1e-9, 1e6)
        check_number("whitening", self.whitening, 0, 1e6)
        check_integer("n_prototypes", self.n_prototypes, 1, 10_000)
        check_integer("n_parts", self.n_parts, 0, 10_000)
        kinds, rng = check_augmentations(self.augment), check_random_state(self.random_state)
        images = check_images(images)
        classes, labels = encode_labels(y, len(images))
        size = usual_size(images) if self.image_size is None else self.image_size
        size = check_integer("image_size", size, *_IMAGE_SIZES)
        images = resized_images(images, size, count_threads(self.n_threads))
        self._check_patches_fit(min((image.shape for image in images), key=min))

        chosen = evenly_by_class(labels, min(len(images), _SOURCE_IMAGES), rng)
        sources = [images[i] for i in chosen]
        streams = self._learn_templates(sources, images, rng), self._learn_parts(sources, rng)
        weights = balanced_weights(labels)
        if kinds:
            count = max(len(images), min(10 * len(images), _COPIES))
            originals = evenly_by_class(labels, count, rng)
            images += altered_copies([images[i] for i in originals], images, kinds, rng)
            weights = np.r_[weights, balanced_weights(labels[originals])]
            labels = np.r_[labels, labels[originals]]
        distances = self._distances(streams, images)
        self.coef_, self.intercept_ = fit_read_out(distances, labels, weights, self.C)
        self.classes_, self.image_size_, (self.features_, self.parts_) = classes, size, streams
        return self

    def preprocess(self, images: Images) -> list[np.ndarray]:
        """The images as S1 gets them: resized, and stretched over the range of uint8."""
        check_is_fitted(self)
        return resized_images(check_images(images), self.image_size_, count_threads(self.n_threads))

    def decision_function(self, images: Images) -> np.ndarray:
        """Scores: a column a class or, with two classes, one that is positive for the second."""
        images = self.preprocess(images)
        distances = self._distances((self.features_, self.parts_), images)
        scores = distances @ self.coef_.T + self.intercept_
        return scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, images: Images) -> np.ndarray:
        """The class of each image."""
        return predicted_labels(self.decision_function(images), self.classes_)

    def _check_state(self) -> None:
        if not hasattr(self, "classes_"):
            return
        check_integer("image_size_", self.image_size_, *_IMAGE_SIZES)
        width = sum(len(model.alpha_) for model in (self.features_, self.parts_) if model)
        height = 1 if len(self.classes_) == 2 else len(self.classes_)
        if (self.coef_.shape, self.intercept_.shape) != ((height, width), (height,)):
            raise ValueError("its read-out does not fit its prototypes and classes")

    def _check_patches_fit(self, shape: tuple[int, int]) -> None:
        for size in np.ravel(self.patch_size).tolist():
            size = check_integer("patch_size", size, 1, MAX_SIZE)
            check_fits(get_preset(self.preset), size, False, shape, "at this image_size, an image")

    def _learn_templates(
        self, sources: list[np.ndarray], images: list[np.ndarray], rng: np.random.RandomState
    ) -> HMAX:
        settings: dict[str, Any] = {
            name: getattr(self, name) for name in ("preset", "patch_size", "matching", "locality")
        }
        learned = self._learn(sources, self.n_prototypes, rng, **settings)
        groups = list(learned.prototypes_)
        if self.whitening and self.matching == "correlation":
            preset, n_threads = get_preset(self.preset), count_threads(self.n_threads)
            picks = rng.randint(len(images), size=_BACKGROUND_PATCHES)
            for index, group in enumerate(groups):
                background = random_patches(images, picks, preset, group.shape[3], rng, n_threads)
                groups[index] = whiten(group, background, self.whitening)
        return learned.set_params(prototypes=groups, places=learned.places_).fit(sources)

    def _learn_parts(self, sources: list[np.ndarray], rng: np.random.RandomState) -> HMAX | None:
        if not self.n_parts:
            return None
        gabor = get_preset("gabor")
        preset = gabor.replace(bands=gabor.bands[1::2])
        return self._learn(sources, self.n_parts, rng, preset=preset, patch_size=4, patch_band=0)

    def _learn(
        self, images: list[np.ndarray], count: int, rng: np.random.RandomState, **settings: Any
    ) -> HMAX:
        enough = -(-count * _PATCHES_A_PROTOTYPE // len(images))
        return HMAX(
            n_prototypes=count,
            patches_per_image=enough if self.patches_per_image is None else self.patches_per_image,
            output="distance",
            alpha=1.0,  # Distances need none to be fitted.
            n_threads=self.n_threads,
            random_state=rng.randint(2**31),
            **settings,
        ).fit(images)

    def _distances(self, streams: Iterable[HMAX | None], images: list[np.ndarray]) -> np.ndarray:
        models = [model.set_params(n_threads=self.n_threads) for model in streams if model]
        return np.hstack([model.transform(images) for model in models])
