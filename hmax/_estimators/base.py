"""What every estimator of images shares."""

import copy
import functools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from importlib import import_module
from typing import Any, ClassVar, Self, TypeVar, cast

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils import Tags

from hmax._checks import check_choice, check_integer
from hmax._images.prepared import MAX_BYTES_IN_MEMORY, Prepared
from hmax._images.preparing import unit_scale
from hmax._images.source import Images, Source, as_source
from hmax._threads import count_threads
from hmax.layers._geometry import Axis, Grid
from hmax.layers._layers import PIXELS
from hmax.layers._preparation import Preparation, Shape
from hmax.layers._units import Block, Frame, Units, describe_grids

Method = TypeVar("Method", bound=Callable[..., Any])
# Some rows of a chunk of images, and their (image, unit) responses in each layer.
Responses = Iterator[tuple[Any, dict[str, np.ndarray]]]
# Is given a layer's name and responses, and returns the responses to go on with.
Watch = Callable[[str, Any], Any]


def fitting(method: Method) -> Method:
    """Fit a copy, and take over its results only if all goes well. Note the parameters used."""

    @functools.wraps(method)
    def fit(self: "ImageEstimator", *arguments: Any, **keywords: Any) -> Any:
        fresh = copy.copy(self)
        for name in _fitted_attributes(self):
            delattr(fresh, name)
        result = method(fresh, *arguments, **keywords)
        for name in _fitted_attributes(self):
            delattr(self, name)
        self.__dict__.update(vars(fresh))
        self._note_parameters()
        return self if result is fresh else result

    return cast(Method, fit)


def as_fitted(method: Method) -> Method:
    """Run with the parameters of the last fit, whatever `set_params` has changed since."""

    @functools.wraps(method)
    def run(self: "ImageEstimator", *arguments: Any, **keywords: Any) -> Any:
        return method(self._as_fitted(), *arguments, **keywords)

    return cast(Method, run)


class ImageEstimator(BaseEstimator):
    """An estimator whose samples are images. It owns their preparation."""

    n_threads: int | None
    preparation: Preparation | None

    # The parameters that take effect without a new fit.
    _live_parameters: ClassVar[tuple[str, ...]] = ("n_threads",)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        if tags.transformer_tags:
            tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def __setstate__(self, state: dict[str, Any]) -> None:
        keys = state.keys()
        if keys & {"n_threads", "model_"} and not keys & {"preparation", "_fitted_with"}:
            # By name, since that module stands above the estimators. It knows release 0.1.
            state = import_module("hmax._saving.format_1").upgrade_pickled(type(self), state)
        super().__setstate__(state)

    def _preparation(self, source: Source | None = None) -> Preparation:
        """What is done to each image. A fit may choose it by looking at its `source`."""
        if isinstance(source, Prepared):
            return source.preparation
        if "preparation_" in vars(self):
            return vars(self)["preparation_"]
        return self._own_preparation(source).updated(self.preparation)

    def _own_preparation(self, source: Source | None) -> Preparation:
        """The preparation before the user's changes."""
        return Preparation()

    def _chunks(self, source: Source) -> Any:
        return closing(source.chunks(self._preparation(source), count_threads(self.n_threads)))

    def _gather(self, source: Source) -> Prepared:
        with self._chunks(source) as chunks:
            return Prepared.gather(chunks)

    def _note_parameters(self) -> None:
        self._fitted_with = {
            name: clone(value) if isinstance(value, BaseEstimator) else value
            for name, value in self.get_params(deep=False).items()
            if name not in self._live_parameters
        }

    def _as_fitted(self) -> Self:
        used = getattr(self, "_fitted_with", {})
        if all(getattr(self, name) is value for name, value in used.items()):
            return self
        model = copy.copy(self)
        model.__dict__.update(used)
        return model

    def _settings(self) -> dict[str, Any]:
        """The parameters to save. They must not depend on any other file."""
        return self._as_fitted().get_params(deep=False)

    def _learned(self) -> dict[str, Any] | None:
        """What a fit found, as layers and plain arrays, under the names of the file format."""
        return None

    def _restore(self, learned: dict[str, Any]) -> None:
        """The reverse of `_learned`. What does not fit together is an error."""
        raise ValueError(f"a {type(self).__name__} learns nothing")


class LayeredModel(ImageEstimator):
    """A model that can be recorded from, layer by layer."""

    @property
    def layers(self) -> list[str]:
        """The names of its layers, from the bottom up."""
        raise NotImplementedError

    @as_fitted
    def responses(self, X: Images, layers: Sequence[str] | None = None) -> dict[str, np.ndarray]:
        """Record from every unit of some layers, in one pass over the images.

        Parameters
        ----------
        X : images
            Whatever `hmax.open_images` takes.
        layers : list of str, optional
            Any of `layers`, or "pixels" for the prepared image. By default all of `layers`.

        Returns
        -------
        dict of float32 arrays of shape (images, units)
            One for each layer. `units` describes their columns.
        """
        names, source = self._check_layers(layers), as_source(X)
        local = [name for name in names if self._has_places(name)]
        found: dict[str, np.ndarray] = {}
        first, start = None, 0
        with self._chunks(source) as chunks:
            for chunk in chunks:
                first = first or (chunk.names[0], chunk.first_shape)
                if local:
                    check_one_shape(chunk, *first, local[0])
                for rows, responses in self._respond_or_copy(chunk, names):
                    for name, values in responses.items():
                        if name not in found:
                            found[name] = new_matrix(name, len(source), values.shape[1])
                        is_all = len(values) == len(chunk)  # a slice is the faster index
                        found[name][start:][slice(len(chunk)) if is_all else rows] = values
                start += len(chunk)
        return {name: found[name] for name in names}

    @as_fitted
    def units(self, layer: str, shape: tuple[int, int]) -> dict[str, np.ndarray]:
        """Where each unit of a layer looks, and what it prefers.

        Parameters
        ----------
        layer : str
        shape : (rows, columns)
            Of the images that you give. All lengths are in their pixels.

        Returns
        -------
        dict of arrays, each with one entry for each unit
            ``x`` and ``y`` are the middle of its receptive field, as a column and a row, and
            ``size`` is the side. ``scale`` counts bands from the finest. ``channel`` counts its
            filters or prototypes. ``orientation`` is in degrees anticlockwise from horizontal,
            ``wavelength`` is that of its filters, and ``prototype`` is its column in C2. What does
            not apply is NaN, or -1 for whole numbers.
        """
        [layer] = self._check_layers([layer])
        if np.shape(shape) != (2,):
            raise ValueError(f"shape must be (rows, columns), not {shape!r}")
        rows, cols = (check_integer("each side of shape", side, 1, 10**8) for side in shape)
        return dict(Units(self._describe(layer, (rows, cols), self._preparation())))

    @property
    def _output_layers(self) -> list[str]:
        """What it gives when no layer is named."""
        return self.layers[-1:]

    def _respond(self, chunk: Prepared, layers: list[str]) -> Responses:
        raise NotImplementedError

    def _blocks(self, layer: str, shape: Shape, frame: Frame) -> list[Block]:
        """The units of a layer, on prepared images of this shape."""
        raise NotImplementedError

    def _check_shape(self, layer: str, shape: Shape, name: str) -> None:
        """Refuse a prepared image that a layer cannot take."""

    def _self_contained(self) -> Self:
        """The same model, needing no file, so that it cannot change during a run."""
        return self

    def _has_places(self, layer: str) -> bool:
        """Whether a layer's units depend on the shape of the image."""
        return layer == PIXELS

    def _describe(
        self, layer: str, shape: Shape, preparation: Preparation, name: str = "an image"
    ) -> list[Block]:
        frame, prepared = Frame.of(preparation, shape), preparation.final_shape(shape)
        if layer != PIXELS:
            self._check_shape(layer, prepared, name)
            return self._blocks(layer, prepared, frame)
        down, across = (Axis(side, 0, 1, 1, side) for side in prepared)
        return describe_grids(layer, (Grid(3 if preparation.colour else 1, down, across),), frame)

    def _check_layers(self, layers: str | Iterable[str] | None) -> list[str]:
        names = self.layers if layers is None else [layers] if isinstance(layers, str) else layers
        choices = [*self.layers, PIXELS]
        checked = list(dict.fromkeys(check_choice("layer", name, choices) for name in names))
        if not checked:
            raise ValueError(f"name at least one layer, of {', '.join(choices)}")
        return checked

    def _respond_or_copy(self, chunk: Prepared, layers: list[str]) -> Responses:
        if PIXELS in layers:
            for rows, stack in chunk.stacks():
                yield rows, {PIXELS: unit_scale(stack).reshape(len(rows), -1)}
        if others := [name for name in layers if name != PIXELS]:
            yield from self._respond(chunk, others)


def check_one_shape(chunk: Prepared, first_name: str, first_shape: Shape, layer: str) -> None:
    for name, image in zip(chunk.names, chunk.images, strict=True):
        if image.shape[:2] != first_shape:
            raise ValueError(
                f"the model sees {name} as {image.shape[0]} x {image.shape[1]} pixels, but "
                f"{first_name} as {first_shape[0]} x {first_shape[1]}, and {layer} vectors need "
                "images of one size; give `size`"
            )


def new_matrix(layer: str, n_images: int, n_units: int, dtype: Any = np.float32) -> np.ndarray:
    if (n_bytes := n_images * n_units * np.dtype(dtype).itemsize) > MAX_BYTES_IN_MEMORY:
        raise ValueError(
            f"{layer} of {n_images:,} images would take {n_bytes / 2**30:,.1f} GiB of memory, past "
            f"the limit of {MAX_BYTES_IN_MEMORY >> 30} GiB; use fewer or smaller images. "
            "hmax.write_features writes to a file without limit"
        )
    return np.empty((n_images, n_units), dtype)


def _fitted_attributes(model: BaseEstimator) -> list[str]:
    is_fitted = re.compile(r"[^_].*_|_fitted_with").fullmatch
    return list(filter(is_fitted, vars(model)))
