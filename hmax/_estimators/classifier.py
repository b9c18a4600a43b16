"""HMAX features under a linear read-out, with the defaults that classify best."""

from collections.abc import Collection, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from hmax._checks import check_integer, check_number
from hmax._estimators.augmentation import AUGMENTATIONS, altered_copies, check_augmentations
from hmax._estimators.base import fitting
from hmax._estimators.classes import encode_labels, evenly_by_class, predicted_labels
from hmax._estimators.hierarchy import CascadeModel
from hmax._estimators.learned import HMAX, cascade_of
from hmax._estimators.patches import check_patches_fit, random_patches
from hmax._estimators.read_out import balanced_weights, fit_read_out
from hmax._estimators.whitening import whiten
from hmax._images.prepared import Prepared
from hmax._images.source import Images, Source, as_source
from hmax._threads import count_threads
from hmax.layers._layers import Layers, Match, check_layers
from hmax.layers._preparation import Preparation
from hmax.layers._presets import Preset, get_preset
from hmax.layers._prototypes import MAX_SIZE, Group, Prototypes

_PATCHES_A_PROTOTYPE = 20
_SOURCE_IMAGES = 400
_BACKGROUND_PATCHES = 8000
_COPIES = 1200
_IMAGE_SIZES = 48, 1024


class HMAXClassifier(ClassifierMixin, CascadeModel):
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
    preparation : Preparation, optional
        What is done to images before they are brought to `image_size`.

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
        preparation: Preparation | None = None,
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
        self.preparation = preparation

    @fitting
    def fit(self, X: Images, y: Any) -> Self:
        """Learn both dictionaries and the read-out.

        Parameters
        ----------
        X : images
            Whatever `hmax.open_images` takes.
        y : one label for each image
            Two or more classes.
        """
        check_number("C", self.C, 1e-9, 1e6)
        check_number("whitening", self.whitening, 0, 1e6)
        check_integer("n_prototypes", self.n_prototypes, 1, 10_000)
        check_integer("n_parts", self.n_parts, 0, 10_000)
        kinds, rng = check_augmentations(self.augment), check_random_state(self.random_state)
        source = as_source(X)
        self.classes_, labels = encode_labels(y, source)
        self.preparation_ = self._preparation(source)
        images = self._gather(source).images
        self._check_patches_fit(min((image.shape for image in images), key=min))

        chosen = evenly_by_class(labels, min(len(images), _SOURCE_IMAGES), rng)
        sources = Prepared.unnamed(images[i] for i in chosen)
        templates = self._learn_templates(sources, Prepared.unnamed(images), rng)
        self.cascade_ = classifier_cascade(templates, self._learn_parts(sources, rng))
        weights = balanced_weights(labels)
        if kinds:
            count = max(len(images), min(10 * len(images), _COPIES))
            originals = evenly_by_class(labels, count, rng)
            images += altered_copies([images[i] for i in originals], images, kinds, rng)
            weights = np.r_[weights, balanced_weights(labels[originals])]
            labels = np.r_[labels, labels[originals]]
        distances = self._distances(Prepared.unnamed(images))
        self.coef_, self.intercept_ = fit_read_out(distances, labels, weights, self.C)
        return self

    def preprocess(self, X: Images) -> list[np.ndarray]:
        """The images as S1 gets them: resized, and stretched over the range of uint8."""
        check_is_fitted(self)
        return self._gather(as_source(X)).images

    def decision_function(self, X: Images) -> np.ndarray:
        """A column of scores per class. Two classes have one, which is positive for the second."""
        scores = self._distances(as_source(X)) @ self.coef_.T + self.intercept_
        return scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Images) -> np.ndarray:
        """The class of each image."""
        return predicted_labels(self.decision_function(X), self.classes_)

    @property
    def image_size_(self) -> int | None:
        return self.preparation_.thumbnail

    @property
    def features_(self) -> HMAX | None:
        return self._stream(0)

    @property
    def parts_(self) -> HMAX | None:
        return self._stream(1)

    def _stream(self, index: int) -> HMAX | None:
        found = [layer.prototypes for layer in self.cascade_ if isinstance(layer, Match)]
        if index >= len(found):
            return None
        return HMAX._holding(found[index], output="distance", n_threads=self.n_threads)

    def _cascade(self, wanted: Collection[str] | None = None) -> Layers:
        check_is_fitted(self, "cascade_")
        return self.cascade_

    def _distances(self, source: Source) -> np.ndarray:
        return np.hstack(list(self.responses(source, self._output_layers).values()))

    def _own_preparation(self, source: Source | None) -> Preparation:
        size = self.image_size
        if size is None:
            size = 128 if source is None else self._usual_size(source)
        size = check_integer("image_size", size, *_IMAGE_SIZES)
        return Preparation(levels="stretched", thumbnail=size)

    def _usual_size(self, source: Source) -> int:
        """128, unless the images are so small that enlarging them would show only blur."""
        sample = source.select(np.unique(np.linspace(0, len(source) - 1, 25).astype(int)))
        as_given = Preparation(signed="allow").updated(self.preparation)
        chunks = sample.chunks(as_given, count_threads(self.n_threads))
        sides = [image.size**0.5 for chunk in chunks for image in chunk]
        return int(np.clip(2 * np.median(sides), 64, 128))

    def _check_patches_fit(self, shape: tuple[int, int]) -> None:
        layers = get_preset(self.preset).layers
        for size in np.ravel(self.patch_size).tolist():
            size = check_integer("patch_size", size, 1, MAX_SIZE)
            check_patches_fit(layers, size, shape, "at this image_size, an image")

    def _learn_templates(
        self, sources: Prepared, images: Prepared, rng: np.random.RandomState
    ) -> Prototypes:
        settings: dict[str, Any] = {
            name: getattr(self, name) for name in ("preset", "patch_size", "matching", "locality")
        }
        learned = self._learn(sources, self.n_prototypes, rng, **settings)
        if not self.whitening or self.matching != "correlation":
            return learned
        layers, n_threads = get_preset(self.preset).layers, count_threads(self.n_threads)
        picks, groups = rng.randint(len(images), size=_BACKGROUND_PATCHES), []
        for group in learned.groups:
            background = random_patches(images, picks, layers, group.size, rng, n_threads)
            values = whiten(group.values, background, self.whitening)
            groups.append(Group(values, group.places, group.locality))
        return learned.replace(groups=groups)

    def _learn_parts(self, sources: Prepared, rng: np.random.RandomState) -> Prototypes | None:
        if not self.n_parts:
            return None
        gabor = get_preset("gabor")
        preset = gabor.replace(bands=gabor.bands[1::2])
        return self._learn(sources, self.n_parts, rng, preset=preset, patch_size=4, patch_band=0)

    def _learn(
        self, images: Prepared, count: int, rng: np.random.RandomState, **settings: Any
    ) -> Prototypes:
        enough = -(-count * _PATCHES_A_PROTOTYPE // len(images))
        learner = HMAX(
            n_prototypes=count,
            patches_per_image=enough if self.patches_per_image is None else self.patches_per_image,
            alpha=1.0,  # Distances need none to be fitted.
            n_threads=self.n_threads,
            random_state=rng.randint(2**31),
            **settings,
        )
        return learner.fit(images).prototypes_

    def _learned(self) -> dict[str, Any] | None:
        if not hasattr(self, "cascade_"):
            return None
        read_out = {"weights": self.coef_, "intercepts": self.intercept_, "classes": self.classes_}
        return {"preparation": self.preparation_, "layers": self.cascade_, **read_out}

    def _restore(self, learned: dict[str, Any]) -> None:
        self.preparation_, self.cascade_ = learned["preparation"], check_layers(learned["layers"])
        self.coef_, self.intercept_ = learned["weights"], learned["intercepts"]
        self.classes_ = learned["classes"]
        check_integer("its image size", self.image_size_, *_IMAGE_SIZES)
        matches = (layer for layer in self.cascade_ if isinstance(layer, Match))
        width = sum(len(layer.prototypes.alpha) for layer in matches)
        height = 1 if len(self.classes_) == 2 else len(self.classes_)
        if (self.coef_.shape, self.intercept_.shape) != ((height, width), (height,)):
            raise ValueError("its read-out does not fit its prototypes and classes")


def classifier_cascade(templates: Prototypes, parts: Prototypes | None) -> Layers:
    """The layers s1 to c2 of the templates, and s1_parts to c2_parts of the parts."""
    beside = () if parts is None else cascade_of(parts, "distance", "_parts")
    return *cascade_of(templates, "distance"), *beside
