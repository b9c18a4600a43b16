"""The face-patch model of Leibo, Anselmi, Mutch, Ebihara, Freiwald and Poggio."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from hmax import cascade
from hmax._arrays import Array, library, like, reduce_runs, root, widened
from hmax._backends.compiled import Compiled
from hmax._backends.maps import Maps
from hmax._checks import check_choice, check_integer, check_number
from hmax._estimators.base import (
    LayeredModel,
    Responses,
    Watch,
    as_fitted,
    check_one_shape,
    fitting,
)
from hmax._images.prepared import Prepared
from hmax._images.source import Images, Source
from hmax._threads import count_threads
from hmax.face_patches import _signature
from hmax.face_patches._arrays import normalise
from hmax.face_patches._fields import C1_LAYERS, Field, lay_out
from hmax.face_patches._learning import RULES, learn_templates
from hmax.face_patches._nesting import frames_and_labels, unnest
from hmax.layers import _geometry
from hmax.layers._layers import PIXELS, check_layers
from hmax.layers._preparation import Preparation, Shape
from hmax.layers._units import Block, Frame, describe_grids

_NONLINEARITIES: dict[str, Callable[[Array], Array]] = {
    "abs": lambda x: abs(x),
    "square": lambda x: x * x,
    "none": lambda x: x,
}
_POOLINGS = ("mean", "max", "energy")
_MIN_SIDE = 8
_LEARNED = "preparation books image_shape template_books frames templates unit_means changes"


class FacePatchModel(ClassNamePrefixFeaturesOutMixin, TransformerMixin, LayeredModel):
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
    preparation : Preparation, optional
        How images are resized. They must all end up with one shape.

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
        preparation: Preparation | None = None,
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
        self.preparation = preparation

    @classmethod
    def tolerant(cls, **changes: Any) -> Self:
        """The variant that copes with heads off centre, and best tells unseen faces apart.

        It has C1 input, four strips that shift by up to 0.1, reflected books and a whitened
        signature. `changes` set any parameter otherwise.
        """
        model = cls("c1", signature="whitened", reflect=True, n_strips=4, max_shift=0.1)
        return model.set_params(**changes)

    @fitting
    def fit(self, X: Images, y: Any = None) -> Self:
        """Learn from the familiar faces.

        Parameters
        ----------
        X : images, all of one size
            With `y`, whatever `hmax.open_images` takes. Without it, a sequence of books, each a
            (frames, rows, cols) array, a list of frames, a folder or a movie.
        y : (n,) array, optional
            The book of each frame. Frames keep their order within a book.
        """
        self._check_parameters()
        source, labels = frames_and_labels(X, y)
        self.preparation_ = self._preparation(source)
        self.cascade_ = C1_LAYERS if self.features == "c1" else ()
        prepared = self._gather(source)
        check_one_shape(prepared, prepared.names[0], prepared.first_shape, "face-patch")
        if min(prepared.first_shape) < _MIN_SIDE:
            raise ValueError(f"{prepared.names[0]} must be at least {_MIN_SIDE} pixels a side")
        frames = _as_stack(prepared)
        names, books = np.unique(labels, return_inverse=True)
        if self.signature != "raw" and len(names) < 3:
            raise ValueError(f"signature={self.signature!r} needs three or more templatebooks")
        stored = np.concatenate([frames, frames[..., ::-1]]) if self.reflect else frames
        stored_books = np.resize(books, len(stored))
        members = [np.flatnonzero(stored_books == book) for book in range(len(names))]

        bands = self._input_maps(stored)
        fields = lay_out([band.shape for band in bands], self.n_strips, self.max_shift)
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

    def transform(self, X: Images) -> np.ndarray:
        """The signatures of images: the "am" of `responses`."""
        return self.responses(X, ["am"])["am"]

    @property
    def layers(self) -> list[str]:
        """The names of its stages, from the bottom up."""
        return ["input", "ml_mf", "al", "am"]

    @as_fitted
    def responses(self, X: Images, layers: Sequence[str] | None = None) -> dict[str, np.ndarray]:
        """Record from every unit.

        Parameters
        ----------
        X : (..., rows, cols) array, nested sequences of images, or what `hmax.open_images` takes
            Colour channels go last. Wrap an array that has them first in `hmax.open_images`.
        layers : sequence of {"input", "ml_mf", "al", "am"}, optional

        Returns
        -------
        dict of (..., units) float32 arrays
            One for each stage. Units run over receptive fields, then books, then templates. So
            (identity, view, rows, cols) images give the arrays that the analyses take.
        """
        check_is_fitted(self)
        source, nest = unnest(X)
        found = super().responses(source, layers)
        return {name: values.reshape(*nest, -1) for name, values in found.items()}

    def _own_preparation(self, source: Source | None) -> Preparation:
        return Preparation(levels="mended", signed="warn" if self.features == "c1" else "allow")

    def _check_shape(self, layer: str, shape: Shape, name: str) -> None:
        check_is_fitted(self)
        rows, columns = self.image_shape_
        if shape != (rows, columns):
            raise ValueError(
                f"images must be {rows} x {columns} pixels, like the templatebooks, but {name} is "
                f"{shape[0]} x {shape[1]}; give `size`"
            )

    def _blocks(self, layer: str, shape: Shape, frame: Frame) -> list[Block]:
        grids = _geometry.lay_out(self.cascade_, shape)["c1" if self.cascade_ else PIXELS]
        if layer == "input":
            return describe_grids(layer, grids, frame)
        counts = {"ml_mf": len(self.frames_[0]), "al": len(self.templates_[0])}
        count, blocks = counts.get(layer, len(self.books_)), []
        fields = lay_out([grid.shape for grid in grids], self.n_strips, self.max_shift)
        for index, field in enumerate(fields):
            grid, slack = grids[field.band], field.slack
            down = grid.down.windows(field.top - slack, field.height + 2 * slack, 1, 1)
            across = grid.across.windows(0, field.width + 2 * slack, 1, 1)
            whole = _geometry.Grid(
                count, down, across, field.band, "prototype", (0,), index * count
            )
            [block] = describe_grids(layer, (whole,), frame)
            names = [f"{layer}_f{index}_{unit}" for unit in range(count)]
            blocks.append(Block((names, [""], [""]), block.fields))
        return blocks

    def _respond(self, chunk: Prepared, layers: list[str]) -> Responses:
        for name, image in zip(chunk.names, chunk, strict=True):
            self._check_shape(layers[0], image.shape[:2], name)
        yield slice(len(chunk)), self._record(self._input_maps(_as_stack(chunk)), layers)

    def _above(self, maps: dict[str, Maps], watch: Watch) -> dict[str, Array]:
        """What lies above the cascade, for its PyTorch module."""
        self._check_shape("am", maps[PIXELS].grids[0].shape[1:], "each image")
        found = self._record(list(maps["c1" if self.cascade_ else PIXELS].arrays), self.layers)
        return {name: watch(name, rows) for name, rows in found.items()}

    def _record(self, bands: list[Array], stages: Sequence[str]) -> dict[str, Array]:
        xp = library(bands[0])
        fields = lay_out([band.shape for band in bands], self.n_strips, self.max_shift)
        units = {"input": xp.hstack([normalise(band) for band in bands])}
        if "ml_mf" in stages:
            units["ml_mf"] = xp.hstack(
                [
                    reduce(xp.maximum, field.dot_products(bands, frames))
                    for field, frames in zip(fields, self.frames_, strict=True)
                ]
            )
        al, am = zip(*(self._al_and_am(bands, *pair) for pair in enumerate(fields)), strict=True)
        units["al"], units["am"] = xp.hstack(al), xp.hstack(am)
        if self.signature != "raw":
            units["am"] = _signature.centre(xp.stack(am, axis=1), self.unit_means_)
        if self.signature == "whitened":
            units["am"] = _signature.whiten(units["am"], self.changes_)
        return {stage: units[stage] for stage in stages}

    def _al_and_am(self, bands: list[Array], index: int, field: Field) -> tuple[Array, Array]:
        """One field's AL and AM. AM pools at each position, so that it judges one alignment."""
        _, starts, counts = np.unique(self.template_books_, return_index=True, return_counts=True)
        xp, sizes = library(bands[0]), like(counts, widened(bands[0][:1, :1, :1]))
        best_al = best_am = like(np.array(-np.inf), bands[0])
        for products in field.dot_products(bands, self.templates_[index]):
            al = _NONLINEARITIES[self.nonlinearity](products)
            if self.pooling == "max":
                am = reduce_runs(al, starts, greatest=True)
            elif self.pooling == "mean":
                am = reduce_runs(al, starts, greatest=False) / sizes
            else:
                am = root(reduce_runs(al * al, starts, greatest=False) / sizes)
            best_al, best_am = xp.maximum(best_al, al), xp.maximum(best_am, am)
        return best_al, best_am

    def _input_maps(self, images: np.ndarray) -> list[np.ndarray]:
        if not self.cascade_:
            return [images[:, None]]
        backend = Compiled(count_threads(self.n_threads))
        return list(cascade.run(self.cascade_, images[:, None], ["c1"], backend)["c1"].arrays)

    def _learned(self) -> dict[str, Any] | None:
        if not hasattr(self, "books_"):
            return None
        arrays = {name: getattr(self, f"{name}_", None) for name in _LEARNED.split()}
        return arrays | {"layers": self.cascade_}

    def _restore(self, learned: dict[str, Any]) -> None:
        self._check_parameters()
        self.cascade_ = learned["layers"] and check_layers(learned["layers"])
        for name in _LEARNED.split():
            if learned.get(name) is not None:
                setattr(self, f"{name}_", learned[name])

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


def _as_stack(images: Prepared) -> np.ndarray:
    """float32. The model ignores gain, so floats are scaled to keep their squares in range."""
    scaled = (x if x.dtype == np.uint8 else x / (np.abs(x).max() or 1) for x in images)
    return np.array(list(scaled), np.float32)
