"""Assemble the steps of S1 into the tables that hmax_core.c1 runs."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from hmax._backends.compiled.factor import Factors, factor
from hmax._backends.compiled.runtime import odd_lines
from hmax._backends.compiled.spectral import Transform, choose_length, plan_transform
from hmax._backends.compiled.steps import PIXELS, SQUARES, Step, choose_method, write_steps
from hmax.layers._layers import Filter
from hmax_core.c1 import FORMS
from hmax_core.dispatch import OVERRUN_VECTORS

TILE_SHAPE = (128, 128)
SOURCES: dict[Hashable, int] = {PIXELS: 1, SQUARES: 2}  # 0 is the columns

# `offsets`, `weights` and `outputs` index the program's tables. `operand` is the energy column of
# a rectifying step, or the band of a pooling step.
_FIELDS = "form source n_taps offsets weights outputs accumulate halo inset operand area"
STEP = np.dtype([(field, np.int32) for field in _FIELDS.split()])


@dataclass(frozen=True)
class Program:
    steps: np.ndarray
    offsets: np.ndarray
    weights: np.ndarray
    n_orientations: int
    mirror: bool
    negative_slope: float
    contrast_window: int
    tile_shape: tuple[int, int]
    radius: int  # of the largest filter
    n_spectral: int  # steps, before those that do without the transform
    transform: Transform | None
    margin: int  # pixels read around a tile
    pixel_step: int  # floats from one row of a tile to the next
    column_margin: int  # spare rows above and below a column
    columns_size: int


def program_for(layer: Filter, pooling: int, lanes: int, n_rows: int) -> Program:
    """`pooling` is the widest window that C1 takes."""
    factors, has_spectral = _factor_all(layer)
    length = choose_length(n_rows, max(factors) // 2) if has_spectral else 0
    return _assemble(layer, pooling, lanes, length)


@lru_cache(maxsize=32)
def _factor_all(layer: Filter) -> tuple[dict[int, Factors], bool]:
    """The factors of each size, and whether any would gain from a Fourier transform."""
    factors = {size: factor(layer.filters(size)) for band in layer.sizes for size in band}
    return factors, any(choose_method(*pair, length=1) == "spectral" for pair in factors.items())


@lru_cache(maxsize=32)
def _assemble(layer: Filter, pooling: int, lanes: int, length: int) -> Program:
    factors = _factor_all(layer)[0]
    radius = max(factors) // 2
    transform = plan_transform(length, radius) if length else None
    spectral, direct = (
        write_steps(layer, factors, length) if length else [],
        write_steps(layer, factors, 0),
    )
    tile_shape = (2 * transform.half, TILE_SHAPE[1]) if transform else TILE_SHAPE
    margin = radius + 2 * (layer.contrast_window // 2)
    column_margin = max(radius * (1 + bool(length)), pooling)
    pixel_step = odd_lines(TILE_SHAPE[1] + 2 * margin)
    column_rows = tile_shape[0] + 2 * column_margin + 2 * OVERRUN_VECTORS
    column_size = odd_lines(column_rows * lanes)

    def offset(slots: dict[Hashable, int], name: Hashable, shift: int = 0) -> int:
        if name in SOURCES:
            return shift
        return slots[name] * column_size + (column_margin + shift) * lanes

    records, weights, n_weights, n_columns = [], [], 0, 0
    offsets: list[int] = []
    for steps in filter(None, (spectral, direct)):
        slots = _allocate(steps)
        n_columns = max(n_columns, max(slots.values()) + 1)
        for step in steps:
            operand = offset(slots, step.energy) if step.energy else step.band
            head = FORMS[step.form], SOURCES.get(step.taps[0][0][0], 0), len(step.taps)
            inputs = [offset(slots, *term) for tap in step.taps for term in tap]
            if len(step.taps[0]) == 4:
                inputs = (np.array(inputs) // lanes).astype(np.uint16).view(np.int32).tolist()
            starts = len(offsets), n_weights, len(offsets) + len(inputs)
            tail = step.accumulate, step.halo, step.inset, operand, step.area
            records.append((*head, *starts, *tail))
            offsets += inputs + [offset(slots, name) for name in step.outputs]
            weights.append(np.ravel(step.weights))
            n_weights += len(weights[-1])
    return Program(
        steps=np.array(records, STEP),
        offsets=np.array(offsets, np.int32),
        weights=np.concatenate(weights, dtype=np.float32),
        n_orientations=len(layer.filters(min(factors))),
        mirror=layer.border == "mirror",
        negative_slope=-1.0 if layer.rectification == "full" else 0.0,
        contrast_window=layer.contrast_window,
        tile_shape=tile_shape,
        radius=radius,
        n_spectral=len(spectral),
        transform=transform,
        margin=margin,
        pixel_step=pixel_step,
        column_margin=column_margin,
        columns_size=n_columns * column_size,
    )


def _allocate(steps: list[Step]) -> dict[Hashable, int]:
    """Give each column a slot. One that is no longer read hands its slot on, warm in the cache."""
    last_use = {name: index for index, step in enumerate(steps) for name in _columns(step)}
    slots: dict[Hashable, int] = {}
    free = list(reversed(range(len(last_use))))
    for index, step in enumerate(steps):
        names = dict.fromkeys(_columns(step))
        slots |= {name: free.pop() for name in names if name not in slots}
        free += [slots[name] for name in names if last_use[name] == index]
    return slots


def _columns(step: Step) -> Iterator[Hashable]:
    yield from (name for tap in step.taps for name, _ in tap if name not in SOURCES)
    yield from step.outputs
    if step.energy:
        yield step.energy
