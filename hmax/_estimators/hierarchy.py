"""Estimators that are a cascade of layers, run on the compiled back end."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from hmax import cascade
from hmax._backends.compiled import Compiled
from hmax._backends.maps import Maps
from hmax._estimators.base import LayeredModel, Responses, as_fitted, fitting
from hmax._estimators.matches import Matches, find_matches
from hmax._images.prepared import Prepared
from hmax._images.source import Images, Source, one_image
from hmax._threads import count_threads
from hmax.layers._geometry import by_band, by_group, check_fits, lay_out
from hmax.layers._layers import (
    PIXELS,
    Compete,
    Corners,
    GlobalPool,
    Layer,
    Layers,
    Match,
    Opponents,
    Pool,
    Pyramid,
    Receptors,
    RegionPool,
    check_layers,
    leading_to,
    sees_colour,
    top_layers,
)
from hmax.layers._preparation import MAX_SIDE, Preparation, Shape
from hmax.layers._units import Block, Frame, Units, describe_grids

MAX_MAP_BYTES = 2**32  # of one image

_CELLS_AT_ONCE = 2**23


class CascadeModel(LayeredModel):
    """A model whose `cascade` is a list of the layers in `hmax.layers`."""

    @property
    def layers(self) -> list[str]:
        """The names of its layers, from the bottom up."""
        images = (Opponents, Receptors, Pyramid)
        return [
            layer.name for layer in self._as_fitted()._cascade() if not isinstance(layer, images)
        ]

    @property
    def cascade(self) -> Any:
        """Its layers as data, for `hmax.Hierarchy` and `hmax.reference.responses`."""
        return self._as_fitted()._cascade()

    def _cascade(self, wanted: Collection[str] | None = None) -> Layers:
        """The layers. Those above `wanted` may be left out."""
        raise NotImplementedError

    def _layers_so_far(self) -> Layers:
        """All the layers, or before a fit those that need none."""
        try:
            return self._cascade()
        except NotFittedError:
            with suppress(NotFittedError):
                return self._cascade([PIXELS])
        return ()

    @property
    def _output_layers(self) -> list[str]:
        return top_layers(self._cascade())

    def _own_preparation(self, source: Source | None) -> Preparation:
        return preparation_for(self._cascade())

    def _has_places(self, layer: str) -> bool:
        kinds = {each.name: type(each) for each in self._cascade([layer])}
        return kinds.get(layer) not in (GlobalPool, RegionPool)

    def _blocks(self, layer: str, shape: Shape, frame: Frame) -> list[Block]:
        layers = leading_to(self._cascade([layer]), [layer])
        return describe_grids(layer, lay_out(layers, shape)[layer], frame)

    def _check_shape(self, layer: str, shape: Shape, name: str) -> None:
        check_fits(leading_to(self._cascade([layer]), [layer]), shape, name)

    def _respond(self, chunk: Prepared, layers: list[str]) -> Responses:
        for rows, maps in run_cascade(self._cascade(layers), chunk, layers, self.n_threads):
            yield rows, {name: maps[name].rows() for name in layers}

    def _maps_of_one(self, image: Any, layer: str) -> Maps:
        source = one_image(image)
        prepared = source.read(self._preparation(source))
        [(_, maps)] = run_cascade(self._cascade([layer]), prepared, [layer], self.n_threads)
        return maps[layer]


class FeatureModel(TransformerMixin, CascadeModel):
    """A cascade whose top layers are the features."""

    @as_fitted
    def transform(self, X: Images) -> np.ndarray:
        """The features of images: C2, or all the top layers side by side.

        Parameters
        ----------
        X : images
            Whatever `hmax.open_images` takes.

        Returns
        -------
        float32 array of shape (images, units)
        """
        first, *others = self.responses(X, self._output_layers).values()
        return np.hstack([first, *others]) if others else first

    @as_fitted
    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """A name for each column of `transform`, such as "c2_p5_17" or "c2_0312".

        A learned unit is named by its patch size and its column. A hard-wired unit is named by
        the orientations at its four corners.
        """
        names, size = self._output_layers, self._preparation().size
        if not isinstance(size, tuple) and any(map(self._has_places, names)):
            raise ValueError(
                "these features depend on the image's size; use `units`, or set a size"
            )
        shape = size if isinstance(size, tuple) else (MAX_SIDE, MAX_SIDE)
        blocks = [block for name in names for block in self._blocks(name, shape, Frame(0, 0, 1, 1))]
        return np.array(list(Units(blocks).names), dtype=object)

    @as_fitted
    def s1(self, image: Any) -> list[np.ndarray]:
        """S1 of one image or path: one (filter size, orientation, row, column) array per band."""
        maps = self._maps_of_one(image, *self._check_layers("s1"))
        return [np.concatenate([maps.arrays[i] for i in band]) for band in by_band(maps.grids)]

    @as_fitted
    def c1(self, image: Any) -> list[np.ndarray]:
        """C1 of one image or path: one (orientation, row, column) array per band."""
        return [band[0] for band in self._maps_of_one(image, *self._check_layers("c1")).arrays]

    @as_fitted
    def s2(self, image: Any) -> list[Any]:
        """S2 of one image or path: one (unit, row, column) array per band.

        For learned units there is such a list for each patch size.
        """
        maps = self._maps_of_one(image, *self._check_layers("s2"))
        groups = [[maps.arrays[i][0] for i in group] for group in by_group(maps.grids)]
        return groups[0] if maps.grids[0].tuning == "corners" else groups

    @as_fitted
    def best_matches(self, image: Any) -> Matches:
        """Where on one image or path each unit of `transform` found its best match."""
        layers, source = self._cascade(), one_image(image)
        by_name, preparation = {layer.name: layer for layer in layers}, self._preparation(source)
        tops = [by_name[name] for name in self._output_layers]
        pooled = [by_name.get(top.input) if isinstance(top, GlobalPool) else top for top in tops]
        searched = [layer for layer in pooled if isinstance(layer, Match | Corners)]
        if len(searched) < len(tops) or pooled == tops:
            raise ValueError("best matches need top layers that pool prototypes over the image")
        prepared, inputs = source.read(preparation), [layer.input for layer in searched]
        grids = check_fits(layers, prepared.first_shape, prepared.names[0])
        is_ready = isinstance(source, Prepared)
        frame = Frame(0, 0, 1, 1) if is_ready else Frame.of(preparation, source.first_shape)
        [(_, maps)] = run_cascade(layers, prepared, inputs, self.n_threads)
        n_threads = count_threads(self.n_threads)
        found = [
            find_matches(layer, maps[layer.input], grids[layer.name], frame, n_threads)
            for layer in searched
        ]
        return Matches(*map(np.concatenate, zip(*found, strict=True)))


class FixedModel(FeatureModel):
    """A cascade with nothing to learn."""

    @fitting
    def fit(self, X: Images, y: Any = None) -> Self:
        """Check the parameters. There is nothing to learn."""
        lay_out(self._cascade(), (MAX_SIDE, MAX_SIDE))
        self._preparation()
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags


class Hierarchy(FixedModel):
    """Any list of layers, as a model. Its features are those of the layers that no other reads.

    Parameters
    ----------
    cascade : list of the layers in `hmax.layers`
    preparation : Preparation, optional
    n_threads : int, optional
        By default, every core. Results do not depend on it.

    Examples
    --------
    >>> from hmax.layers import Filter, GlobalPool, Pool
    >>> s1 = Filter("s1", "pixels", hmax.GaborFilters(), [(7, 9)], floor=0.1)
    >>> model = hmax.Hierarchy([s1, Pool("c1", "s1", window=8), GlobalPool("peaks", "c1")])
    >>> model.transform(hmax.stimuli.scene_crops(2)).shape
    (2, 4)
    """

    cascade: Any = None  # a parameter here, and not worked out from others

    def __init__(
        self,
        cascade: Sequence[Layer],
        *,
        preparation: Preparation | None = None,
        n_threads: int | None = None,
    ) -> None:
        self.cascade = cascade
        self.preparation = preparation
        self.n_threads = n_threads

    def _cascade(self, wanted: Collection[str] | None = None) -> Layers:
        return check_layers(self.cascade)


def preparation_for(layers: Layers) -> Preparation:
    """What these layers need. The classic ones, without a floor, take pixels as they come."""
    has_floor = any(isinstance(layer, Receptors) or getattr(layer, "floor", 0) for layer in layers)
    return _preparation(sees_colour(layers), has_floor)


@cache
def _preparation(in_colour: bool, has_floor: bool) -> Preparation:
    careful = Preparation(levels="mended", signed="refuse") if has_floor else Preparation()
    return careful.updated(Preparation(colour=in_colour or None))


def run_cascade(
    layers: Layers, chunk: Prepared, wanted: Collection[str], n_threads: int | None
) -> Iterator[tuple[list[int], dict[str, Maps]]]:
    """The maps of the `wanted` layers, for a few rows of the chunk at a time."""
    backend, layers = Compiled(count_threads(n_threads)), leading_to(layers, wanted)
    in_colour = sees_colour(layers)
    # The core never holds an S layer whole, unless it is wanted or NumPy has to pool it.
    pooled = {layer.input for layer in layers if isinstance(layer, Pool)}
    held = [
        layer.name
        for layer in layers
        if layer.name in wanted
        or isinstance(layer, Pool)
        or (layer.name in pooled and _is_dense(layer))
    ]
    for rows, stack in chunk.stacks():
        if (stack.shape[1] == 3) != in_colour:
            raise ValueError("colour images need Opponents or Receptors, and the other way round")
        shape, name = (stack.shape[2], stack.shape[3]), chunk.names[rows[0]]
        grids = check_fits(layers, shape, name)
        sizes = {layer: sum(grid.n_units for grid in grids[layer]) for layer in held}
        if 4 * max(sizes.values()) > MAX_MAP_BYTES:
            largest = max(sizes, key=sizes.__getitem__)
            raise ValueError(
                f"the {largest.upper()} maps of {name} would take {sizes[largest] / 2**28:,.0f} "
                f"GiB, above the limit of {MAX_MAP_BYTES >> 30} GiB; crop or resize it"
            )
        count = max(1, _CELLS_AT_ONCE // sum(sizes.values()))
        for start in range(0, len(rows), count):
            some = slice(start, start + count)
            yield rows[some], cascade.run(layers, stack[some], wanted, backend)


def _is_dense(layer: Layer) -> bool:
    is_sparse = isinstance(layer, Match) and layer.prototypes.is_sparse
    return isinstance(layer, Match | Compete | Corners) and not is_sparse
