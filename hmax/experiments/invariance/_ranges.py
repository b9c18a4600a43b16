"""Invariance ranges: how far a unit's paperclip can change and still beat every distractor."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hmax._estimators.view_tuned import ViewTunedUnits
from hmax.stimuli import render_paperclip

WIDTH = 64


@dataclass(frozen=True)
class Change:
    """One way of changing a paperclip. At a value of 0 it is as the unit learned it."""

    name: str
    unit: str
    values: tuple[float, ...]  # ascending
    render: Callable[[int, float], np.ndarray]


CHANGES = (
    Change(
        "rotation in depth",
        "degrees",
        tuple(range(-88, 89, 4)),
        lambda clip, yaw: render_paperclip(clip, yaw=yaw),
    ),
    Change(
        "size",
        "octaves",
        (-2, -1.5, -1, -0.5, 0, 0.5, 1, float(np.log2(160 / WIDTH))),
        lambda clip, octaves: render_paperclip(clip, width=WIDTH * 2**octaves),
    ),
    # Along the diagonal, and by steps that are no multiple of any pooling grid's.
    Change(
        "position",
        "pixels",
        (-46, -23, 0, 23, 46),
        lambda clip, shift: render_paperclip(clip, shift=(shift, shift)),
    ),
)


def measure(model: Any, targets: Sequence[int], distractors: Sequence[int]) -> dict[str, Any]:
    """The best distractor's response and, by unit of change, the tuning curves and ranges."""
    units = ViewTunedUnits(model, n_threads=model.n_threads)
    units.set_output(transform="default").fit([render_paperclip(clip) for clip in targets])
    thresholds = units.transform([render_paperclip(clip) for clip in distractors]).max(axis=0)
    found: dict[str, Any] = {"thresholds": thresholds}
    for change in CHANGES:
        curves = _tuning_curves(units, targets, thresholds, change)
        spans = [span(change.values, *unit) for unit in zip(curves, thresholds, strict=True)]
        ranges, tested = np.transpose(spans)
        found[change.unit] = {"curves": curves, "ranges": ranges, "tested_ranges": tested}
    return found


def span(values: Sequence[float], curve: np.ndarray, threshold: float) -> tuple[float, float]:
    """The length of the unbroken run around 0 in which a tuning curve is above its threshold.

    The first figure ends where straight lines between the tested values cross the threshold. The
    second ends at the last tested values that are above it.
    """
    middle, between, tested = values.index(0), 0.0, 0.0
    if curve[middle] <= threshold:
        return 0, 0
    for side in slice(middle, None, -1), slice(middle, None):
        distances, responses = np.abs(values[side]), curve[side]
        n_above = int(np.cumprod(responses > threshold).sum())
        crossing = slice(n_above - 1, n_above + 1)
        between += np.interp(-threshold, -responses[crossing], distances[crossing])
        tested += distances[n_above - 1]
    return between, tested


def _tuning_curves(
    units: ViewTunedUnits, targets: Sequence[int], thresholds: np.ndarray, change: Change
) -> np.ndarray:
    """(unit, value) responses, out to the first that fails on each side. The rest are NaN."""
    curves, middle = np.full((len(targets), len(change.values)), np.nan), change.values.index(0)
    curves[:, middle] = 1
    for side in range(middle - 1, -1, -1), range(middle + 1, len(change.values)):
        going = np.flatnonzero(thresholds < 1)
        for step in side:
            if not len(going):
                break
            images = [change.render(targets[unit], change.values[step]) for unit in going.tolist()]
            curves[going, step] = units.transform(images)[np.arange(len(going)), going]
            going = going[curves[going, step] > thresholds[going]]
    return curves
