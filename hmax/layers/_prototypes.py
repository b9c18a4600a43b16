"""Prototypes: the patterns that learned S units prefer, with all that gives them meaning."""

import dataclasses
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, groupby, pairwise
from typing import Any

import numpy as np

from hmax._arrays import Array, root, widened
from hmax._checks import check_choice, check_integer, check_number, set_field
from hmax.layers._layers import Filter, Layers, Opponents, Pool, check_layers
from hmax.layers._preparation import Preparation

MAX_PROTOTYPES = 100_000
MAX_SIZE = 32
MAX_VALUE = 1e12
MATCHINGS = ("euclidean", "relative", "correlation", "cosine")
# The Gaussian of Serre et al. (2007), exp(-d^2 / 2), for prototypes that bring no width.
DEFAULT_ALPHA = 2.0
# Correlation and cosine matching do not amplify cells, or differences among them, below these.
MATCHING_FLOORS = {"correlation": 0.01, "cosine": 0.001}
# Relative matching brings an image's C1 to the level that photographs have anyway.
RELATIVE_LEVEL = 0.1
# It does not amplify a level below this, which is less than one grey level in 255.
RELATIVE_FLOOR = 1e-4


@dataclass(frozen=True, eq=False, repr=False)
class Group:
    """Prototypes of one size.

    Parameters
    ----------
    values : (n, channel, p, p) array
        Or (n, k), for sparse prototypes that read only the cells of their `mask`.
    places : (n, 2) array, optional
        Each prototype's row and column, as fractions of the image. `locality` needs them.
    locality : float
        The squared distance of a match grows by this times its squared distance from the place.
    mask : (n, k, 3) array of int, optional
        The channel, row and column of each value of a sparse prototype.
    size : int, optional
        The side p of sparse prototypes.
    first_channel : int, optional
        Dense prototypes that read only some channels of their input read them from this one on.
    """

    values: np.ndarray
    places: np.ndarray | None = None
    locality: float = 0.0
    mask: np.ndarray | None = None
    size: int = 0
    first_channel: int | None = None
    # Laying prototypes out for the kernels takes longer than a search, so back ends keep it here.
    plans: dict[Any, Any] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        values = np.asarray(self.values)
        if self.mask is None:
            if values.ndim != 4 or values.shape[2] != values.shape[3] or not values.size:
                raise ValueError(
                    f"prototypes have shape {values.shape}; give (n, channels, p, p), that is "
                    "(prototype, orientation, row, column)"
                )
            set_field(self, "size", values.shape[2])
        check_integer("the side of a prototype", self.size, 1, MAX_SIZE)
        check_integer("the number of prototypes of one size", len(values), 1, MAX_PROTOTYPES)
        if values.dtype.kind not in "buif" or not np.all(np.abs(values, dtype=float) <= MAX_VALUE):
            raise ValueError(
                f"prototypes must hold real numbers within +-{MAX_VALUE:g}, and no NaN"
            )
        set_field(self, "values", frozen(values, np.float32))
        set_field(self, "locality", check_number("locality", self.locality, 0, 1e6))
        set_field(self, "places", self._checked_places() if self.locality else None)
        if self.first_channel is not None:
            check_integer("first_channel", self.first_channel, 0, MAX_PROTOTYPES)
        if self.mask is not None:
            set_field(self, "mask", self._checked_mask())

    def __len__(self) -> int:
        return len(self.values)

    def __repr__(self) -> str:
        return f"{len(self)} of {self.size} x {self.size}"

    def __reduce__(self) -> tuple[Any, ...]:
        return Group, (
            self.values,
            self.places,
            self.locality,
            self.mask,
            self.size,
            self.first_channel,
        )

    @cached_property
    def n_channels(self) -> int:
        """How many channels their input needs."""
        if self.mask is not None:
            return int(self.mask[..., 0].max()) + 1
        return (self.first_channel or 0) + self.values.shape[1]

    @property
    def reads_all_channels(self) -> bool:
        return self.mask is None and self.first_channel is None

    def equals(self, other: "Group") -> bool:
        """Whether both hold the same numbers."""
        pairs = zip(self.__reduce__()[1], other.__reduce__()[1], strict=True)
        return self is other or all(np.array_equal(mine, theirs) for mine, theirs in pairs)

    def take(self, rows: list[int]) -> "Group":
        """The prototypes in these rows."""
        places, mask = (None if a is None else a[rows] for a in (self.places, self.mask))
        return dataclasses.replace(self, values=self.values[rows], places=places, mask=mask)

    def _checked_places(self) -> np.ndarray:
        places = np.asarray(() if self.places is None else self.places, np.float32)
        if places.shape != (len(self), 2) or not (abs(places) <= 100).all():
            raise ValueError(
                f"places must have the shape ({len(self)}, 2): each prototype's row and column as "
                "fractions of the image. Give them, or set locality=0"
            )
        return frozen(places, np.float32)

    def _checked_mask(self) -> np.ndarray:
        mask = np.asarray(self.mask)
        fits = self.values.ndim == 2 and mask.shape == (*self.values.shape, 3) and mask.size
        if not fits or mask.dtype.kind not in "iu" or self.locality or self.first_channel:
            raise ValueError(
                "sparse prototypes need values of shape (n, k), a mask of whole numbers of shape "
                "(n, k, 3), and neither locality nor first_channel"
            )
        if mask.min() < 0 or mask[..., 1:].max() >= self.size or mask.max() >= MAX_PROTOTYPES:
            raise ValueError(f"a mask names a cell outside the {self.size} x {self.size} window")
        return frozen(mask, np.int32)


@dataclass(frozen=True, eq=False, repr=False)
class Prototypes(Sequence[np.ndarray]):
    """A dictionary of prototypes. It cannot be changed, and reads like a list of arrays.

    ``prototypes[i]`` is the (n, channel, p, p) array of the i-th size.

    Parameters
    ----------
    groups : list of (n, channel, p, p) arrays, or of Group
    alpha : float, or one for each prototype
        The width of the Gaussian ``exp(-d**2 / alpha)``.
    matching : {"euclidean", "relative", "correlation", "cosine"}
        How a window is compared with a prototype. See `hmax.HMAX`.
    overhang : bool
        Whether windows may hang over the edge of their input, onto zeros.
    learned_on : list of layers, optional
        The layers whose output the prototypes were cut from. Other filters are then refused.
    preparation : Preparation, optional
        How their images were prepared.
    stride : int
        Sparse prototypes are matched at every so many rows and columns.
    """

    groups: tuple[Group, ...]
    alpha: Any = DEFAULT_ALPHA
    matching: str = "euclidean"
    overhang: bool = False
    learned_on: Layers | None = None
    preparation: Preparation | None = None
    stride: int = 1

    def __post_init__(self) -> None:
        given: Any = [self.groups] if getattr(self.groups, "ndim", 0) == 4 else self.groups
        if not isinstance(given, Sequence) or not len(given):
            raise ValueError("prototypes must be a list of (n, channels, p, p) arrays")
        groups = tuple(each if isinstance(each, Group) else Group(each) for each in given)
        set_field(self, "groups", groups)
        set_field(self, "alpha", _check_alpha(self.alpha, sum(map(len, groups))))
        check_choice("matching", self.matching, MATCHINGS)
        if any((group.mask is None) == (self.matching == "cosine") for group in groups):
            raise ValueError('matching must be "cosine" for sparse prototypes, and for no others')
        set_field(self, "stride", check_integer("stride", self.stride, 1, 8))
        if self.overhang if self.is_sparse else self.stride > 1:
            raise ValueError("only sparse prototypes take a stride, and only dense ones overhang")
        if self.learned_on is not None:
            set_field(self, "learned_on", check_layers(self.learned_on))
        Preparation().updated(self.preparation)

    def __len__(self) -> int:
        return len(self.groups)

    def __getitem__(self, index: Any) -> Any:
        return [group.values for group in self.groups][index]

    def __repr__(self) -> str:
        return f"Prototypes({', '.join(map(repr, self.groups))})"

    def __deepcopy__(self, memo: Any) -> "Prototypes":
        return self  # so that a clone of an estimator keeps the plans

    @property
    def is_sparse(self) -> bool:
        return self.matching == "cosine"

    @property
    def columns(self) -> list[slice]:
        """Where each group's units lie among them all."""
        ends = accumulate(map(len, self.groups), initial=0)
        return [slice(start, stop) for start, stop in pairwise(ends)]

    def replace(self, **changes: Any) -> "Prototypes":
        """A copy with some fields changed."""
        return dataclasses.replace(self, **changes)

    def take(self, units: Iterable[int]) -> "Prototypes":
        """The prototypes of these columns of C2, in this order, with their widths and places."""
        units = [check_integer("each unit", unit, 0, len(self.alpha) - 1) for unit in units]
        starts = [columns.start for columns in self.columns]
        runs = groupby(units, lambda unit: int(np.searchsorted(starts, unit, "right")) - 1)
        groups = [self.groups[i].take([unit - starts[i] for unit in run]) for i, run in runs]
        return self.replace(groups=groups, alpha=self.alpha[units])

    def check_input(self, layers: Layers) -> None:
        """Refuse layers whose numbers mean something else than those that were learned on."""
        if self.learned_on is None:
            return
        own, given = _meaning(self.learned_on), _meaning(layers)
        if differing := [name for name in own if own[name] != given[name]]:
            name = differing[0]
            raise ValueError(
                f"these prototypes were learned with {name}={own[name]!r}, and would mean nothing "
                f"with {name}={given[name]!r}. Leave out `preset` to use their own filters, or "
                "learn new prototypes"
            )


def standardise(patches: Array, matching: str = "correlation") -> Array:
    """(n, ...) patches as a way of matching compares them."""
    if matching not in MATCHING_FLOORS:
        return patches
    rows = widened(patches.reshape(len(patches), -1))
    if matching == "correlation":
        rows = rows - rows.mean(axis=1, keepdims=True)
    lengths = root((rows**2).sum(axis=1) + rows.shape[1] * MATCHING_FLOORS[matching] ** 2)
    return (rows / lengths[:, None]).reshape(patches.shape)


def _meaning(layers: Layers) -> dict[str, Any]:
    """What decides the meaning of a channel. Bands, borders and scales do not."""
    s1 = next((layer for layer in layers if isinstance(layer, Filter)), None)
    names = "filters", "contrast_window", "rectification"
    return {name: getattr(s1, name, None) for name in names} | {
        "sqrt": any(layer.sqrt for layer in layers if isinstance(layer, Pool)),
        "colour": any(isinstance(layer, Opponents) for layer in layers),
    }


def frozen(array: np.ndarray, dtype: type) -> np.ndarray:
    copy: np.ndarray = np.array(array, dtype, order="C")
    copy.setflags(write=False)
    return copy


def _check_alpha(alpha: Any, count: int) -> np.ndarray:
    values = np.asarray(alpha)
    if (
        values.dtype.kind not in "uif"
        or values.shape not in ((), (count,))
        or not np.all((values >= 1e-30) & (values <= 1e30))
    ):
        raise ValueError(
            f'alpha must be None, "fit", a positive number, or one for each of {count} prototypes'
        )
    return frozen(np.broadcast_to(values, count), np.float32)
