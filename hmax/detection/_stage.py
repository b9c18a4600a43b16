"""One stage of the cascade: an HMAX that scores windows of pixels."""

from typing import Any, NamedTuple

import numpy as np

from hmax import cascade
from hmax._backends.compiled import Compiled
from hmax._backends.compiled.runtime import current_variant, run
from hmax.layers._filters import CustomFilters
from hmax.layers._layers import PIXELS, Filter, Layers, Pool
from hmax_core.windows import GROUP_SIZE, REGION_SIZE, REGION_STEP, ScoreTask, channels_last

CELL = 2  # pixels from one C1 cell to the next
PATCH = 4  # cells along a prototype's side
RIM = 2  # cells round a window that only feed its filters


def _filters() -> np.ndarray:
    """Edges at four angles and bars at two, each in both polarities: eyes are dark, not light."""
    down, right = np.mgrid[-3:4, -3:4]

    def envelope(sigma: float) -> np.ndarray:
        return np.exp(-(down**2 + right**2) / (2 * sigma**2))

    edges = [across * envelope(0.9) for across in (down, down + right, right, right - down)]
    bars = [((across / 1.2) ** 2 - 1) * envelope(1.2) for across in (down, right)]
    return np.concatenate([edges, bars, np.negative(edges), np.negative(bars)])


C1_LAYERS: Layers = (
    Filter(
        "s1", PIXELS, CustomFilters([_filters()]), ((7,),), contrast_window=7, rectification="half"
    ),
    Pool("c1", "s1", window=3, stride=CELL, grid="corner"),
)
N_CHANNELS = len(_filters())
_ARRAYS = "prototypes", "biases", "weights"


class Stage(NamedTuple):
    """Its arrays hold prototypes in groups, with a group's members on the last axis."""

    prototypes: np.ndarray  # group, row, column, channel, member
    biases: np.ndarray  # group, member
    weights: np.ndarray  # group, row and column of the C2 region, member
    intercept: float
    floor: float  # windows that score less go no further

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> "Stage":
        """The reverse of `to_plain`."""
        groups = {
            name: plain[name].reshape(-1, GROUP_SIZE, *plain[name].shape[1:]) for name in _ARRAYS
        }
        return cls(**plain | {name: np.moveaxis(a, 1, -1).copy() for name, a in groups.items()})

    def to_plain(self) -> dict[str, Any]:
        """Its fields, with one prototype after another on the first axis of each array."""
        fields = self._asdict()
        members = {name: np.moveaxis(fields[name], -1, 1) for name in _ARRAYS}
        return fields | {name: a.reshape(-1, *a.shape[2:]) for name, a in members.items()}

    @property
    def window(self) -> tuple[int, int]:
        return window_shape(self.weights.shape[1:3])

    def score(self, c1: np.ndarray, windows: np.ndarray, n_threads: int = 1) -> np.ndarray:
        """`windows` are ascending int32 indices of top-left cells among all the cells of `c1`."""
        scores = np.full(len(windows), self.intercept, np.float32)
        # Windows of one image share their maps, and so stay together.
        together = max(1, len(windows)) if len(c1) == 1 else 4
        run(ScoreTask(current_variant(), c1, windows, self, scores, together), n_threads)
        return scores

    def is_sound(self) -> bool:
        """Whether the compiled loops may trust the arrays, which can come from a file."""
        arrays = self.prototypes, self.biases, self.weights
        return (
            all(isinstance(a, np.ndarray) and a.dtype == np.float32 and a.size for a in arrays)
            and [array.ndim for array in arrays] == [5, 2, 4]
            and {(len(a), a.shape[-1]) for a in arrays} == {(len(self.biases), GROUP_SIZE)}
            and self.prototypes.shape[1:4] == (PATCH, PATCH, N_CHANNELS)
            and all(isinstance(number, float) for number in (self.intercept, self.floor))
            and all(np.all(np.abs(part) < 1e6) for part in self)
        )


def window_shape(regions: tuple[int, ...]) -> tuple[int, int]:
    """The pixels of a window with this grid of C2 regions."""
    rows, cols = (
        CELL * (REGION_STEP * (count - 1) + REGION_SIZE + PATCH - 1 + 2 * RIM) for count in regions
    )
    return rows, cols


def regions_for(side: float) -> int:
    """How many C2 regions bring a window's side nearest to `side` pixels."""
    return max(1, 1 + round((side - window_shape((1, 1))[0]) / (CELL * REGION_STEP)))


def c1_cells(images: np.ndarray, n_threads: int = 1, layers: Layers = C1_LAYERS) -> np.ndarray:
    """C1 without its rim, as (image, row, column, channel)."""
    [planes] = cascade.run(layers, images[:, None], ["c1"], Compiled(n_threads))["c1"].arrays
    planes = planes[:, :, RIM:-RIM, RIM:-RIM]
    cells = np.empty((len(planes), *planes.shape[2:], planes.shape[1]), np.float32)
    channels_last(planes, cells)
    return cells


def whole_images(c1: np.ndarray) -> np.ndarray:
    """The windows of a stack in which each image is one window."""
    return np.arange(len(c1), dtype=np.int32) * (c1.shape[1] * c1.shape[2])
