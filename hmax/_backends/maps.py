"""What a layer gives, and what the next one takes."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

from hmax._arrays import Array, library
from hmax.layers._geometry import Grids

Arrays = Sequence[Array]


class Maps:
    """A layer's responses: an (image, channel, row, column) array for each of its grids.

    Given a function, it makes the arrays only when they are asked for. A later layer that can do
    without them then saves the work.
    """

    def __init__(self, grids: Grids, arrays: Arrays | Callable[[], Arrays]) -> None:
        self.grids, self._arrays = grids, arrays

    @property
    def arrays(self) -> Arrays:
        if callable(self._arrays):
            self._arrays = self._arrays()
        return self._arrays

    def in_bands(self, grids: Grids) -> list[Array]:
        """The arrays that have the same bands as the grids of another layer."""
        bands = [own.band for own in self.grids]
        return [self.arrays[bands.index(grid.band)] for grid in grids]

    def rows(self) -> Array:
        """All the responses to each image, as (image, unit)."""
        rows = [array.reshape(len(array), math.prod(array.shape[1:])) for array in self.arrays]
        return rows[0] if len(rows) == 1 else library(rows[0]).hstack(rows)


class Deferred(Maps):
    """The `whole` maps of an S layer, and what they come from, which a pool may use instead."""

    def __init__(self, layer: Any, source: Maps, whole: Maps) -> None:
        super().__init__(whole.grids, lambda: whole.arrays)
        self.layer, self.source, self.whole = layer, source, whole


class OnDemand(Sequence[Array]):
    """Arrays that are each made when first read, for layers whose readers skip some bands."""

    def __init__(self, make: Callable[[int], Array], count: int) -> None:
        self._make, self._indices = cache(make), range(count)

    def __len__(self) -> int:
        return len(self._indices)

    def __getitem__(self, index: Any) -> Any:
        return self._make(self._indices[index])


class Formula(NamedTuple):
    """One map as a function, place by place, of arrays that broadcast together.

    They are (image, plane, channel, row, column); the map's channels are those of each plane.
    """

    function: Callable[..., Array]
    parts: Arrays

    def evaluate(self) -> Array:
        cells = self.function(*self.parts)
        return cells.reshape(len(cells), cells.shape[1] * cells.shape[2], *cells.shape[3:])


class Formulas(Maps):
    """The maps of an S layer. Gradients need each formula only where it wins a pool."""

    def __init__(self, grids: Grids, formulas: Callable[[], Iterable[Formula]]) -> None:
        super().__init__(grids, lambda: [formula.evaluate() for formula in formulas()])
        self._formulas = formulas

    def __iter__(self) -> Iterator[Formula]:
        return iter(self._formulas())
