"""Tuning curves of view-tuned units."""

from collections.abc import Mapping, Sequence

import numpy as np

from hmax.plots._figure import Figure


def plot_tuning(
    curves: Mapping[str, tuple[Sequence[float], Mapping[str, np.ndarray]]],
    thresholds: Mapping[str, np.ndarray],
) -> Figure:
    """A column for each axis label, with its values, and a row for each model's (unit, value)."""
    figure = Figure(figsize=(7.5, 2 * len(thresholds)), layout="constrained")
    grid = figure.subplots(len(thresholds), len(curves), sharex="col", sharey=True, squeeze=False)
    for row, (model, lowest) in zip(grid, thresholds.items(), strict=True):
        row[0].set_ylabel(model, fontsize=9)
        for panel, (label, (values, by_model)) in zip(row, curves.items(), strict=True):
            scaled = (by_model[model].T - lowest) / (1 - lowest)
            panel.plot(values, scaled, color="darkred", alpha=0.4, linewidth=0.8)
            panel.axhline(0, color="black", linewidth=0.8)
            panel.set(ylim=(-0.6, 1.05), xlabel=label)
            panel.label_outer()
    return figure
