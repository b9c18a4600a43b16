"""Assemble the steps of S1 into the tables that hmax_core.c1 runs."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from hmax_core.c1 import FORMS

from hmax.layers.presets import Preset
from hmax.layers.steps import PIXELS, SQUARES, Step, write_steps
from hmax_core.dispatch import OVERRUN_VECTORS

TILE_SHAPE = (128, 128)
SOURCES: dict[Hashable, int] = {PIXELS: 1, SQUARES: 2}  # 0 is the columns

# `offsets`, `weights` and `outputs` index the program's tables. `operand` is the energy column of
# a rectifying step, or the band of a pooling step.
_FIELDS = "form source n_taps offsets weights outputs accumulate halo inset operand"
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
    margin: int  # pixels read around a tile
    pixel_step: int  # floats from one row of a tile to the next
    column_margin: int  # spare rows above and below a column
    columns_size: int


@lru_cache(maxsize=32)
def assemble(preset: Preset, lanes: int) -> Program:
    steps = write_steps(preset)
    radius = max(band.sizes[-1] for band in preset.bands) // 2
    margin = radius + 2 * (preset.contrast_window // 2)
    column_margin = max(radius, *(band.pooling for band in preset.bands))
    # Odd lengths, in cache lines, spread rows and columns over the sets of the cache.
    pixel_step = 16 * (-(-(TILE_SHAPE[1] + 2 * margin) // 16) | 1)
    column_rows = TILE_SHAPE[0] + 2 * column_margin + 2 * OVERRUN_VECTORS
    column_size = 16 * (-(-column_rows * lanes // 16) | 1)
    slots = _allocate(steps)

    def offset(name: Hashable, shift: int = 0) -> int:
        if name in SOURCES:
            return shift
        return slots[name] * column_size + (column_margin + shift) * lanes

    records = []
    offsets: list[int] = []
    weights: list[float] = []
    for step in steps:
        operand = offset(step.energy) if step.energy else step.band
        head = FORMS[step.form], SOURCES.get(step.taps[0][0][0], 0), len(step.taps)
        inputs = [offset(*term) for tap in step.taps for term in tap]
        if len(step.taps[0]) == 4:
            inputs = (np.array(inputs) // lanes).astype(np.uint16).view(np.int32).tolist()
        starts = len(offsets), len(weights), len(offsets) + len(inputs)
        records.append((*head, *starts, step.accumulate, step.halo, step.inset, operand))
        offsets += inputs + [offset(name) for name in step.outputs]
        weights += np.ravel(step.weights).tolist()
    return Program(
        steps=np.array(records, STEP),
        offsets=np.array(offsets, np.int32),
        weights=np.array(weights, np.float32),
        n_orientations=preset.n_orientations,
        mirror=preset.border == "mirror",
        negative_slope=-1.0 if preset.rectification == "full" else 0.0,
        contrast_window=preset.contrast_window,
        tile_shape=TILE_SHAPE,
        margin=margin,
        pixel_step=pixel_step,
        column_margin=column_margin,
        columns_size=(max(slots.values()) + 1) * column_size,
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
