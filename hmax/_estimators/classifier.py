"""HMAX features under a linear read-out, with the defaults that classify best."""

from collections.abc import Callable, Collection, Generator, Sequence
from contextlib import closing
from itertools import chain
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from hmax._arrays import Array, library
from hmax._backends.maps import Maps
from hmax._checks import check_integer, check_number
from hmax._estimators.augmentation import AUGMENTATIONS, altered_copies, check_augmentations
from hmax._estimators.base import Watch, fitting, new_matrix
from hmax._estimators.classes import (
    balanced_weights,
    check_weights,
    encode_labels,
    evenly_by_class,
    predicted_labels,
)
from hmax._estimators.codebooks import FRONT, Stream, learn_cascade, streams
from hmax._estimators.evidence import evidence_map
from hmax._estimators.hierarchy import CascadeModel, run_cascade
from hmax._estimators.patches import check_patches_fit
from hmax._estimators.read_out import WHITE, ReadOut, TrainingFeatures
from hmax._images.prepared import Prepared
from hmax._images.source import Images, Source, as_source, one_image
from hmax._threads import count_threads, one_blas_thread, thread_map
from hmax.layers._geometry import Grid, lay_out
from hmax.layers._layers import GlobalPool, Layers, RegionPool, check_layers, leading_to
from hmax.layers._preparation import MAX_SIDE, Preparation
from hmax.layers._units import Frame

Split = tuple[np.ndarray, np.ndarray]  # the rows that train, and those that are scored

MAX_CLASSES = 2000
_IMAGE_SIZES = 48, 1024
_USUAL_SIZES = 96, 180
_SOURCE_IMAGES = 400  # that prototypes come from
_COPIES, _COPIES_OF_EACH = 1200, 10  # at most
_LEAST_COPY_WEIGHT = 0.25
_IMAGES_AT_ONCE = 16  # on one thread
_RIDGE = 0.005  # at C=1, with one image in each class


class HMAXClassifier(ClassifierMixin, CascadeModel):
    """An image classifier: S1, C1, S2, C2, C3 and a linear read-out.

    It learns large *templates* and small *parts* of shape and colour from the images, without their
    labels. They compete at each place and scale, and are pooled in nine regions and over the whole
    image. The read-out is fitted to the images and to altered copies of them.

    Parameters
    ----------
    n_prototypes : int
        How many templates, for each patch size.
    patch_size : int or sequence of int
        Their side, in the C1 cells that they read, which are every second one.
    patches_per_image : int, optional
        How many random patches each of up to 400 images offers as prototypes. By default there
        are 20 for each prototype.
    n_parts : int
        How many parts on edges, and on signed edges; 0 for none. Colour and texture get half.
    locality : float, optional
        How much the regions count against the whole image; 0 ignores where things are. By default
        it is 4, 1.5 or 0.05, whichever best predicts training images that are left out.
    whitening : float
        How strongly prototypes discount what all patches share, from 0 to 2.
    augment : tuple of {"pose", "lighting", "clutter", "blur"}
        How the copies are altered; () for no copies. Leave out what tells your classes apart.
    image_size : int, optional
        Every image is resized to the area of a square with this side. By default 180, or for
        small training images twice their side, and at least 96.
    C : float
        The read-out's penalty on errors. Lower is more strongly regularised.
    n_threads : int, optional
        By default, every core. Results do not depend on it.
    random_state : int or RandomState, optional
    preparation : Preparation, optional
        What is done to images before they are brought to `image_size`.

    Attributes
    ----------
    classes_ : array
    image_size_ : int
    locality_ : float
    coef_, intercept_ : arrays
        The read-out of what `hmax.features` gives for this model: a row for each class, or one
        row for two classes.

    Examples
    --------
    >>> faces, scenes = hmax.stimuli.faces(5, random_state=0), hmax.stimuli.scene_crops(5)
    >>> model = hmax.HMAXClassifier(random_state=0).fit([*faces, *scenes], [1] * 5 + [0] * 5)
    >>> model.predict(hmax.stimuli.faces(2, random_state=1))
    array([1, 1])
    """

    def __init__(
        self,
        *,
        n_prototypes: int = 512,
        patch_size: int | Sequence[int] = 9,
        patches_per_image: int | None = None,
        n_parts: int = 512,
        locality: float | None = None,
        whitening: float = 1.0,
        augment: Collection[str] = AUGMENTATIONS,
        image_size: int | None = None,
        C: float = 0.1,
        n_threads: int | None = None,
        random_state: int | np.random.RandomState | None = None,
        preparation: Preparation | None = None,
    ) -> None:
        self.n_prototypes = n_prototypes
        self.patch_size = patch_size
        self.patches_per_image = patches_per_image
        self.n_parts = n_parts
        self.locality = locality
        self.whitening = whitening
        self.augment = augment
        self.image_size = image_size
        self.C = C
        self.n_threads = n_threads
        self.random_state = random_state
        self.preparation = preparation

    def fit(self, X: Images, y: Any, sample_weight: Any = None) -> Self:
        """Learn the prototypes and the read-out.

        Parameters
        ----------
        X : images
            Whatever `hmax.open_images` takes.
        y : one label for each image
            Two or more classes. Each has the same say, however many images it has.
        sample_weight : one number for each image, optional
            Multiplies an image's say. An image of weight 0 is left out.
        """
        source = as_source(X)
        weights = check_weights(sample_weight, source)
        if not weights.all():
            classes, labels = encode_labels(y, source)
            kept = np.flatnonzero(weights)
            source, y, weights = source.select(kept), classes[labels[kept]], weights[kept]
        self._fit_and_hold_out(source, y, weights, np.arange(len(source)), [])
        return self

    def preprocess(self, X: Images) -> list[np.ndarray]:
        """The images as the first layer gets them: resized, and stretched over all of uint8."""
        check_is_fitted(self)
        return self._gather(as_source(X)).images

    def decision_function(self, X: Images) -> np.ndarray:
        """A column of scores per class. Two classes have one, which is positive for the second."""
        check_is_fitted(self)
        with one_blas_thread(), closing(self._read(as_source(X))) as pieces:
            rows = thread_map(self._scores, pieces, count_threads(self.n_threads))
            scores = np.vstack(list(rows))
        return scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Images) -> np.ndarray:
        """The class of each image."""
        return predicted_labels(self.decision_function(X), self.classes_)

    def _is_calibrated(self) -> bool:
        if getattr(self, "sharpness_", 1) is None:
            raise AttributeError("a classifier from hmax 0.1 has no probabilities; train it again")
        return True

    @available_if(_is_calibrated)
    def predict_proba(self, X: Images) -> np.ndarray:
        """The probability of each class, as an (image, class) array.

        It is calibrated on training images that were left out, with all classes equally common.
        """
        return self._probabilities(self.decision_function(X))

    def evidence(self, image: Any, label: Any = None) -> np.ndarray:
        """Where in one image or path the evidence for a class lies.

        Parameters
        ----------
        image : path, array or Pillow image
        label : optional
            One of `classes_`. By default the class that is predicted.

        Returns
        -------
        array of the image's shape
            Positive where pixels speak for the class. It sums to the class's score less its
            intercept, with both taken relative to their mean over the classes.
        """
        check_is_fitted(self)
        source, names = one_image(image), list(map(str, self.classes_))
        prepared = source.read(self._preparation(source))
        label = self.predict(prepared)[0] if label is None else label
        if str(label) not in names:
            raise ValueError(f"`label` is {label!r}, but the classes are {', '.join(names)}")
        rows = np.vstack([-self.coef_, self.coef_]) if len(names) == 2 else self.coef_
        weights = rows[names.index(str(label))] - rows.mean(axis=0)
        shape, is_ready = source.first_shape, isinstance(source, Prepared)
        frame = Frame(0, 0, 1, 1) if is_ready else Frame.of(self.preparation_, shape)
        return evidence_map(self.cascade_, weights, prepared, frame, shape, self.n_threads)

    @property
    def image_size_(self) -> int | None:
        return self.preparation_.thumbnail

    @fitting
    def _fit_and_hold_out(
        self,
        source: Source,
        y: Any,
        weights: np.ndarray,
        groups: np.ndarray,
        splits: list[Split],
        on_step: Callable[[], Any] = lambda: None,
    ) -> np.ndarray:
        """Fit, and give the class that each split's own read-out gives its scored images."""
        ridge = _RIDGE / check_number("C", self.C, 1e-9, 1e6)
        if self.locality is not None:
            check_number("locality", self.locality, 0, 1e6)
        self.classes_, labels = encode_labels(y, source)
        check_integer("the number of classes", len(self.classes_), 2, MAX_CLASSES)
        self.preparation_ = self._preparation(source)
        with one_blas_thread():
            features, originals = self._learn_features(source, labels, groups)

            def read_out(is_seen: np.ndarray) -> ReadOut:
                own = balanced_weights(labels, weights * is_seen)
                shares = np.r_[own, _weights_of_copies(own, originals)]
                # More images can bear a stronger ridge, which helps on images unlike them.
                strength = ridge * np.sqrt(shares.sum() / len(self.classes_))
                every = np.r_[labels, labels[originals]]
                found = features.fit(every, shares, strength, self.locality, len(labels))
                on_step()
                return found

            held_out = np.zeros_like(labels)
            for seen, unseen in splits:
                fold = read_out(np.isin(np.arange(len(labels)), seen))
                held_out[unseen] = features.scores(fold, unseen).argmax(axis=1)
            found = read_out(np.ones(len(labels)))
        rows = slice(1, None) if len(self.classes_) == 2 else slice(None)
        self.coef_, self.intercept_ = found.weights[rows].copy(), found.intercepts[rows]
        self.sharpness_: float | None = found.sharpness
        self.locality_: float | None = found.locality
        return self.classes_[held_out]

    def _learn_features(
        self, source: Source, labels: np.ndarray, groups: np.ndarray
    ) -> tuple[TrainingFeatures, np.ndarray]:
        """Learn the layers. Give their responses to the images and copies, and each copy's row."""
        recipes, kinds = self._streams(), check_augmentations(self.augment)
        rng, n_threads = check_random_state(self.random_state), count_threads(self.n_threads)
        originals = np.zeros(0, int)
        if kinds:
            count = min(_COPIES_OF_EACH * len(source), _COPIES)
            originals = np.sort(evenly_by_class(labels, count, rng))
        copies = self._copies(source, originals, kinds, rng)
        chosen = np.sort(rng.permutation(len(source) + len(copies))[:_SOURCE_IMAGES])
        sample = self._gather(source.select(chosen[chosen < len(source)])).images
        sample += [copies[row - len(source)] for row in chosen[len(sample) :]]
        self.cascade_ = learn_cascade(
            recipes, Prepared.unnamed(sample), self.patches_per_image, rng, n_threads
        )

        grids_read = self._grids_read()
        widths = [grid.n_units for grid in grids_read]
        values = new_matrix("C2", len(source) + len(copies), sum(widths), np.uint16)
        with closing(self._read(source)) as pieces:
            end, every = 0, chain(pieces, self._read(copies))
            for rows in thread_map(self._features, every, n_threads):
                start, end = end, end + len(rows)
                values[start:end] = rows * WHITE + 0.5
        maps = np.hsplit(values, np.cumsum(widths)[:-1])
        is_regional = [grid.n_units > grid.channels for grid in grids_read]
        families = np.r_[groups, groups[originals]]
        return TrainingFeatures(maps, is_regional, families, n_threads), originals

    def _streams(self) -> list[Stream]:
        sizes = [check_integer("patch_size", p, 1, 16) for p in np.ravel(self.patch_size).tolist()]
        check_integer("the number of patch sizes", len(sizes), 1, 8)
        if self.patches_per_image is not None:
            check_integer("patches_per_image", self.patches_per_image, 1, 1_000_000)
        recipes = streams(
            check_integer("n_prototypes", self.n_prototypes, 1, 10_000),
            list(dict.fromkeys(sizes)),
            check_integer("n_parts", self.n_parts, 0, 10_000),
            check_number("whitening", self.whitening, 0, 2),
        )
        width = max(stream.width for stream in recipes if stream.input == "c1")
        shape = self.preparation_.final_shape((1, 1))
        check_patches_fit(leading_to(FRONT, ["c1"]), width, shape, "at this image_size, an image")
        return recipes

    def _copies(
        self, source: Source, rows: np.ndarray, kinds: Collection[str], rng: np.random.RandomState
    ) -> Prepared:
        """An altered copy of the image in each of the sorted `rows`."""
        distinct, indices = np.unique(rows, return_inverse=True)
        images = self._gather(source.select(distinct)).images if len(rows) else []

        def alter(batch: tuple[int, int]) -> list[np.ndarray]:
            start, seed = batch
            own = [images[index] for index in indices[start : start + _IMAGES_AT_ONCE]]
            return altered_copies(own, images, kinds, np.random.RandomState(seed))

        batches = [(start, rng.randint(2**31)) for start in range(0, len(rows), _IMAGES_AT_ONCE)]
        return Prepared.unnamed(chain(*thread_map(alter, batches, count_threads(self.n_threads))))

    def _read(self, source: Source) -> Generator[Prepared]:
        """Images of mixed shapes are small jobs, so each thread takes a few images of its own."""
        n_threads = count_threads(self.n_threads)
        most = min(_IMAGES_AT_ONCE, -(-len(source) // n_threads))
        return source.chunks(self.preparation_, n_threads, most)

    def _features(self, images: Prepared) -> np.ndarray:
        names = self._output_layers
        found: dict[int, np.ndarray] = {}
        for rows, maps in run_cascade(self.cascade_, images, names, 1):
            found.update(zip(rows, np.hstack([maps[name].rows() for name in names]), strict=True))
        return np.array([found[row] for row in range(len(images))])

    def _scores(self, images: Prepared) -> np.ndarray:
        """Row by row, so that the rounding does not depend on how images are batched."""
        products = [self.coef_ @ row for row in self._features(images)]
        return np.array(products, float) + self.intercept_

    def _above(self, maps: dict[str, Maps], watch: Watch) -> dict[str, Array]:
        """What lies above the cascade, for its PyTorch module."""
        rows = [maps[name].rows() for name in self._output_layers]
        scores = library(rows[0]).hstack(rows) @ self.coef_.T + self.intercept_
        return {"read_out": watch("read_out", scores)}

    def _probabilities(self, scores: np.ndarray) -> np.ndarray:
        scores = np.c_[-scores, scores] if scores.ndim == 1 else scores
        return softmax(self.sharpness_ * scores, axis=1)

    def _cascade(self, wanted: Collection[str] | None = None) -> Layers:
        check_is_fitted(self, "cascade_")
        return self.cascade_

    @property
    def _output_layers(self) -> list[str]:
        """Those that the read-out reads."""
        return [each.name for each in self._cascade() if isinstance(each, RegionPool | GlobalPool)]

    def _grids_read(self) -> list[Grid]:
        """Those of the output layers, whose sizes do not depend on the image's."""
        grids = lay_out(self.cascade_, (MAX_SIDE, MAX_SIDE))
        return [grid for name in self._output_layers for grid in grids[name]]

    def _own_preparation(self, source: Source | None) -> Preparation:
        size = self.image_size
        if size is None:
            size = _USUAL_SIZES[1] if source is None else self._usual_size(source)
        size = check_integer("image_size", size, *_IMAGE_SIZES)
        return Preparation(levels="stretched", thumbnail=size, colour=True)

    def _usual_size(self, source: Source) -> int:
        """The larger size, unless images are so small that enlarging would show only blur."""
        sample = source.select(np.unique(np.linspace(0, len(source) - 1, 25).astype(int)))
        as_given = Preparation(signed="allow").updated(self.preparation)
        chunks = sample.chunks(as_given, count_threads(self.n_threads))
        sides = [(len(image) * image.shape[1]) ** 0.5 for chunk in chunks for image in chunk]
        return int(np.clip(2 * np.median(sides), *_USUAL_SIZES))

    def _learned(self) -> dict[str, Any] | None:
        if not hasattr(self, "cascade_"):
            return None
        read_out = {"weights": self.coef_, "intercepts": self.intercept_, "classes": self.classes_}
        chosen = {"sharpness": self.sharpness_, "locality": self.locality_}
        return {"preparation": self.preparation_, "layers": self.cascade_, **read_out, **chosen}

    def _restore(self, learned: dict[str, Any]) -> None:
        self.preparation_, self.cascade_ = learned["preparation"], check_layers(learned["layers"])
        self.coef_, self.intercept_ = learned["weights"], learned["intercepts"]
        self.classes_ = learned["classes"]
        self.sharpness_, self.locality_ = learned.get("sharpness"), learned.get("locality")
        check_integer("its image size", self.image_size_, *_IMAGE_SIZES)
        width = sum(grid.n_units for grid in self._grids_read())
        height = 1 if len(self.classes_) == 2 else len(self.classes_)
        if (self.coef_.shape, self.intercept_.shape) != ((height, width), (height,)):
            raise ValueError("its read-out does not fit its prototypes and classes")


def _weights_of_copies(weights: np.ndarray, originals: np.ndarray) -> np.ndarray:
    """An image's copies share its weight. They count for less where real images are plentiful."""
    shared = np.minimum(weights[originals] / np.bincount(originals)[originals], 1)
    return shared * np.clip(_COPIES / len(weights), _LEAST_COPY_WEIGHT, 1)
