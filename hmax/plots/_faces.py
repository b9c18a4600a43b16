"""Figures for the face experiments. Each takes plain data and returns a Matplotlib Figure."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps

from hmax.plots._figure import Figure
from hmax.plots._layers import draw_cells, draw_image

_WIDTH = 9.5
_STYLES: dict[str, dict[str, Any]] = {
    "standard": {"color": "0.55"},
    "learned": {"color": "#0072b2"},
    "ai": {"color": "#e69f00"},
    "ai_linear": {"color": "#e69f00", "linestyle": ":"},
    "ai_augmented": {"color": "#e69f00", "linestyle": "--"},
    "hog": {"color": "#009e73"},
    "best": {"color": "#b2182b", "linewidth": 2.2},
}


def plot_rocs(curves: Mapping[str, Mapping[str, tuple[np.ndarray, np.ndarray]]]) -> Figure:
    """``curves[test set][system]`` is (false alarms, hits), drawn on a linear and a log axis."""
    figure, panels = _panels(2, len(curves), 5.4)
    for (linear, log), (name, systems) in zip(panels.T, curves.items(), strict=True):
        linear.plot([0, 1], [0, 1], color="0.85", linewidth=0.8)
        for system, curve in systems.items():
            linear.plot(*curve, **_STYLES.get(system, {}))
            log.plot(*curve, label=system, **_STYLES.get(system, {}))
        linear.set(title=name, xlim=(-0.02, 1), ylim=(0, 1.02))
        log.set(xlabel="false alarms", xscale="log", xlim=(1e-3, 1))
    for panel in panels[:, 0]:
        panel.set_ylabel("hits")
    _legend(figure, panels[-1, -1])
    return figure


def plot_sweep(runs: Sequence[Mapping[str, Any]], key: str, label: str) -> Figure:
    """``run["auc"][test set]`` against ``run[key]``: a panel a test set, a line a patch size."""
    names, sizes = list(runs[0]["auc"]), sorted({run["p"] for run in runs})
    figure, (panels,) = _panels(1, len(names), 3.2)
    colours = colormaps["viridis"](np.linspace(0, 0.9, len(sizes)))
    for panel, name in zip(panels, names, strict=True):
        for p, colour in zip(sizes, colours, strict=True):
            points = [(run[key], run["auc"][name]) for run in runs if run["p"] == p]
            panel.plot(*zip(*points, strict=True), ".-", color=colour, label=f"p = {p}")
        panel.set(title=name, xlabel=label, xscale="log")
    panels[0].set_ylabel("ROC area")
    _legend(figure, panels[0])
    return figure


def plot_stimuli(sets: Mapping[str, Sequence[np.ndarray]]) -> Figure:
    """A row of images for each named set."""
    n_columns = max(map(len, sets.values()))
    figure = Figure(figsize=(_WIDTH, _WIDTH * 0.82 / n_columns * len(sets)))
    margins = {"left": 0.18, "right": 1, "bottom": 0.005, "top": 0.995}
    grid = figure.add_gridspec(len(sets), n_columns, **margins, wspace=0.03, hspace=0.03)
    for row, (name, images) in enumerate(sets.items()):
        figure.text(0.17, 1 - (row + 0.5) / len(sets), name, ha="right", va="center", size=9)
        for column, image in enumerate(images):
            draw_image(figure.add_subplot(grid[row, column]), image)
    return figure


def plot_c1(images: Sequence[np.ndarray], bands: Sequence[np.ndarray]) -> Figure:
    """One band of C1 as oriented ellipses over each image."""
    figure = Figure(figsize=(_WIDTH, _WIDTH / len(images)), layout="constrained")
    for index, (image, cells) in enumerate(zip(images, bands, strict=True), 1):
        panel = figure.add_subplot(1, len(images), index)
        draw_image(panel, image, fade=0.6)
        draw_cells(panel, cells, (0, 0, image.shape[1], image.shape[0]), colour="darkred")
    return figure


def _panels(rows: int, columns: int, height: float) -> tuple[Figure, np.ndarray]:
    figure = Figure(figsize=(_WIDTH, height), layout="constrained")
    panels = figure.subplots(rows, columns, squeeze=False, sharey=True)
    for panel in panels.flat:
        panel.spines[["top", "right"]].set_visible(False)
        panel.tick_params(labelsize=8)
    return figure, panels


def _legend(figure: Figure, panel: Any) -> None:
    handles, labels = panel.get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=len(labels), frameon=False)
