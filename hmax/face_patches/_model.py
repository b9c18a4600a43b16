"""The face-patch model of Leibo, Anselmi, Mutch, Ebihara, Freiwald and Poggio."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from hmax._checks import check_choice, check_integer, check_number
from hmax.face_patches import _signature
from hmax.face_patches._arrays import normalise
from hmax.face_patches._fields import Field, c1_maps, lay_out
from hmax.face_patches._images import frames_and_labels, image_stack
from hmax.face_patches._learning import RULES, learn_templates

_NONLINEARITIES: dict[str, Callable] = {"abs": np.abs, "square": np.square, "none": np.positive}
_POOLINGS = ("mean", "max", "energy")
_BATCH = 256  # Images whose maps are held at once.


class FacePatchModel(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Responses of the macaque face patches ML/MF, AL and AM, learned from turning faces.

    A templatebook holds the frames of one familiar face. ML/MF units take normalised dot products
    with the frames. AL units take them with templates learned from each book, and rectify. AM units
    pool AL over a book, which gives any face a signature. The defaults are the published model;
    `FacePatchModel.tolerant()` is the variant for photographs and for recognising faces.

    Parameters
    ----------
    features : {"pixels", "c1"}
        The input. "c1" is the three finest bands of HMAX's "gabor" preset.
    templates : {"pca", "oja", "sanger", "frames", "foldiak", "ica", "random"}
        How AL's templates are learned: see `learn_templates`.
    n_components : int
        AL units for each book and receptive field.
    nonlinearity : {"abs", "square", "none"}
        What AL applies to its dot products.
    pooling : {"energy", "mean", "max"}
        How AM pools a book's AL units. "energy" is their root mean square.
    signature : {"raw", "centred", "whitened"}
        "centred" removes each AM unit's mean over the familiar faces, and the face's mean over
        units. "whitened" also damps the directions in which a familiar face's signature changes as
        it turns. Both need at least three books.
    reflect : bool
        Add each frame's mirror image to its book. The theory assumes such books, and filmed heads
        fall short of them. It supplies the symmetry: leave it off to ask where that comes from.
    n_strips : int
        Receptive fields in each band: overlapping horizontal strips, each with its own units.
    max_shift : float
        Every unit responds at its best position within this share of the image, up to 0.25.
    n_threads : int, optional
        Threads for C1. By default, every core.
    random_state : int or RandomState, optional
        Seeds the rules other than "pca" and "frames".

    Attributes
    ----------
    books_ : (books,) array
        The books' labels, in the order of the units.
    frames_, templates_ : list of (units, channels, rows, cols) arrays
        The weights of ML/MF and of AL, for each receptive field. Pixels have one channel.
    template_books_ : (units,) array
        For each AL unit of a field, the index of its book.
    image_shape_ : (2,) array
        The rows and columns that every image must have.
    """

    def __init__(
        self,
        features: str = "pixels",
        *,
        templates: str = "pca",
        n_components: int = 12,
        nonlinearity: str = "abs",
        pooling: str = "energy",
        signature: str = "raw",
        reflect: bool = False,
        n_strips: int = 1,
        max_shift: float = 0.0,
        n_threads: int | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.features = features
        self.templates = templates
        self.n_components = n_components
        self.nonlinearity = nonlinearity
        self.pooling = pooling
        self.signature = signature
        self.reflect = reflect
        self.n_strips = n_strips
        self.max_shift = max_shift
        self.n_threads = n_threads
        self.random_state = random_state

    @classmethod
    def tolerant(cls, **changes: Any) -> Self:
        """The variant that copes with heads off centre, and best tells unseen faces apart.

        It has C1 input, four strips that shift by up to 0.1, reflected books and a whitened
        signature. `changes` set any parameter otherwise.
        """
        model = cls("c1", signature="whitened", reflect=True, n_strips=4, max_shift=0.1)
        return model.set_params(**changes)

    def fit(self, images: Any, y: Any = None) -> Self:
        """Learn from the familiar faces.

        Parameters
        ----------
        images : arrays or paths, all of one size
            Without `y`, a sequence of books, each (frames, rows, cols). With it, (n, rows, cols).
        y : (n,) array, optional
            The book of each frame. Frames keep their order within a book.
        """
        self._check_parameters()
        frames, labels = frames_and_labels(images, y)
        names, books = np.unique(labels, return_inverse=True)
        if self.signature != "raw" and len(names) < 3:
            raise ValueError(f"signature={self.signature!r} needs three or more templatebooks")
        stored = np.concatenate([frames, frames[..., ::-1]]) if self.reflect else frames
        stored_books = np.resize(books, len(stored))
        members = [np.flatnonzero(stored_books == book) for book in range(len(names))]

        bands = self._input_maps(stored)
        fields = lay_out(bands, self.n_strips, self.max_shift)
        views = [field.view(bands) for field in fields]
        learned = learn_templates(
            [view[rows] for view in views for rows in members],
            self.templates,
            min(self.n_components, *(view.shape[1] for view in views)),
            random_state=self.random_state,
        )
        self.books_, self.image_shape_ = names, np.array(frames.shape[1:])
        self.template_books_ = np.repeat(np.arange(len(names)), [*map(len, learned[: len(names)])])
        self.frames_, self.templates_ = [], []
        for i, (field, view) in enumerate(zip(fields, views, strict=True)):
            shape = -1, bands[field.band].shape[1], field.height, field.width
            templates = learned[i * len(names) : (i + 1) * len(names)]
            self.frames_.append(view[np.concatenate(members)].reshape(shape))
            self.templates_.append(np.concatenate(templates, dtype=np.float32).reshape(shape))

        if self.signature != "raw":
            unreflected = [band[: len(frames)] for band in bands]
            pooled = [self._al_and_am(unreflected, *pair)[1] for pair in enumerate(fields)]
            familiar = _signature.without_own_book(np.stack(pooled, axis=1), books)
            self.unit_means_ = np.nanmean(familiar, axis=0)
            centred = _signature.centre(familiar, self.unit_means_)
            self.changes_ = _signature.changes_within_books(centred, books)
        return self

    def transform(self, images: Any) -> np.ndarray:
        """The signatures of `images`: the "am" of `responses`."""
        return self.responses(images, ["am"])["am"]

    def responses(
        self, images: Any, stages: Sequence[str] = ("input", "ml_mf", "al", "am")
    ) -> dict[str, np.ndarray]:
        """Record from every unit.

        Parameters
        ----------
        images : (..., rows, cols) array, or nested sequences of arrays or paths
        stages : sequence of {"input", "ml_mf", "al", "am"}

        Returns
        -------
        dict of (..., units) float32 arrays
            One for each stage. Units run over receptive fields, then books, then templates. So
            (identity, view, rows, cols) images give the arrays that the analyses take.
        """
        check_is_fitted(self)
        self._check_parameters()
        for stage in stages:
            check_choice("each of stages", stage, ("input", "ml_mf", "al", "am"))
        stack = image_stack(images, "images", "(..., rows, cols)", (2, 3, 4, 5))
        rows, columns = self.image_shape_
        if stack.shape[-2:] != (rows, columns):
            raise ValueError(
                f"images must be {rows} x {columns} pixels, like the templatebooks, "
                f"but their shape is {stack.shape}"
            )
        flat = stack.reshape(-1, rows, columns)
        batches = [self._respond(flat[i : i + _BATCH], stages) for i in range(0, len(flat), _BATCH)]
        return {
            stage: np.concatenate([batch[stage] for batch in batches], dtype=np.float32).reshape(
                *stack.shape[:-2], -1
            )
            for stage in stages
        }

    def _respond(self, images: np.ndarray, stages: Sequence[str]) -> dict[str, np.ndarray]:
        bands = self._input_maps(images)
        fields = lay_out(bands, self.n_strips, self.max_shift)
        units = {"input": np.hstack([normalise(band) for band in bands])}
        if "ml_mf" in stages:
            units["ml_mf"] = np.hstack(
                [
                    reduce(np.maximum, field.dot_products(bands, frames))
                    for field, frames in zip(fields, self.frames_, strict=True)
                ]
            )
        al, am = zip(*(self._al_and_am(bands, *pair) for pair in enumerate(fields)), strict=True)
        units["al"], units["am"] = np.hstack(al), np.hstack(am)
        if self.signature != "raw":
            units["am"] = _signature.centre(np.stack(am, axis=1), self.unit_means_)
        if self.signature == "whitened":
            units["am"] = _signature.whiten(units["am"], self.changes_)
        return {stage: units[stage] for stage in stages}

    def _al_and_am(
        self, bands: list[np.ndarray], index: int, field: Field
    ) -> tuple[np.ndarray, np.ndarray]:
        """One field's AL and AM. AM pools at each position, so that it judges one alignment."""
        _, starts, counts = np.unique(self.template_books_, return_index=True, return_counts=True)
        best_al = best_am = np.array(-np.inf, np.float32)
        for products in field.dot_products(bands, self.templates_[index]):
            al = _NONLINEARITIES[self.nonlinearity](products)
            if self.pooling == "max":
                am = np.maximum.reduceat(al, starts, axis=1)
            elif self.pooling == "mean":
                am = np.add.reduceat(al, starts, axis=1) / counts
            else:
                am = np.sqrt(np.add.reduceat(al * al, starts, axis=1) / counts)
            best_al, best_am = np.maximum(best_al, al), np.maximum(best_am, am)
        return best_al, best_am

    def _input_maps(self, images: np.ndarray) -> list[np.ndarray]:
        return [images[:, None]] if self.features == "pixels" else c1_maps(images, self.n_threads)

    def _check_parameters(self) -> None:
        check_choice("features", self.features, ("pixels", "c1"))
        check_choice("templates", self.templates, RULES)
        check_choice("nonlinearity", self.nonlinearity, _NONLINEARITIES)
        check_choice("pooling", self.pooling, _POOLINGS)
        check_choice("signature", self.signature, ("raw", "centred", "whitened"))
        check_integer("n_components", self.n_components, 1, 10_000)
        check_integer("n_strips", self.n_strips, 1, 32)
        check_number("max_shift", self.max_shift, 0, 0.25)
        if not isinstance(self.reflect, bool | np.bool_):
            raise ValueError(f"reflect must be True or False, not {self.reflect!r}")

    @property
    def _n_features_out(self) -> int:
        return len(self.templates_) * len(self.books_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
