"""Figures for the face-patch model. Each takes plain arrays and returns a Matplotlib Figure."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from hmax.plots._figure import Figure

_WIDTH = 7.5


def _panels(rows: int, columns: int, height: float, **shared: bool) -> tuple[Figure, np.ndarray]:
    figure = Figure(figsize=(_WIDTH, height), layout="constrained")
    axes = figure.subplots(rows, columns, squeeze=False, **shared)  # type: ignore[call-overload]
    for panel in axes.flat:
        panel.spines[["top", "right"]].set_visible(False)
        panel.tick_params(labelsize=8)
    return figure, axes


def _label(panel: Axes, title: str, x: str = "", y: str = "") -> None:
    panel.set_title(title, fontsize=10, parse_math=False)
    panel.set_xlabel(x, fontsize=9)
    panel.set_ylabel(y, fontsize=9)


def tiles(
    images: np.ndarray,
    *,
    signed: bool = False,
    row_labels: Sequence[str] = (),
    column_labels: Sequence[str] = (),
    notes: np.ndarray | None = None,
) -> Figure:
    """A (row, column, height, width) grid of images, with a number from `notes` on each.

    `signed` images are weights: each is scaled by its own peak, with zero in the middle.
    """
    n_rows, n_columns, height, width = images.shape
    if signed:
        images = images / np.abs(images).max(axis=(2, 3), keepdims=True).clip(1e-30)
    size = _WIDTH * n_rows * height / (n_columns * width)
    figure, ((panel,),) = _panels(1, 1, min(0.92 * size + 0.4, 10))
    mosaic = images.swapaxes(1, 2).reshape(n_rows * height, n_columns * width)
    low, high, colours = (-1, 1, "RdBu_r") if signed else (0, None, "gray")
    panel.imshow(mosaic, colours, vmin=low, vmax=high, extent=(0, n_columns, n_rows, 0))
    panel.set_aspect(height / width)
    panel.set_xticks(np.arange(len(column_labels)) + 0.5, column_labels)
    panel.set_yticks(np.arange(len(row_labels)) + 0.5, row_labels)
    panel.tick_params(length=0)
    panel.spines[:].set_visible(False)
    panel.hlines(range(1, n_rows), 0, n_columns, "white")
    panel.vlines(range(1, n_columns), 0, n_rows, "white")
    for (row, column), note in np.ndenumerate(np.empty((0, 0)) if notes is None else notes):
        box = {"facecolor": "white", "alpha": 0.8, "pad": 1, "linewidth": 0}
        panel.text(column + 0.04, row + 0.04, f"{note:+.2f}", fontsize=7, va="top", bbox=box)
    return figure


def tuning(cells: Mapping[str, np.ndarray], yaws: ArrayLike) -> Figure:
    """A row of cells for each patch, from (identity, view, cell) arrays; a line an identity."""
    n_cells = max(units.shape[2] for units in cells.values())
    figure, axes = _panels(len(cells), n_cells, 1.45 * len(cells) + 0.3, sharex=True)
    for row, (name, units) in zip(axes, cells.items(), strict=True):
        for panel, cell in zip(row, units.T, strict=False):
            panel.plot(yaws, cell, linewidth=1.2)
            panel.locator_params(nbins=4)
            panel.set_xticks(np.asarray(yaws)[[0, -1]].tolist() + [0])  # noqa: RUF005
        _label(row[0], "", y=name)
    figure.supxlabel("yaw (degrees)", fontsize=9)
    return figure


def similarity(matrices: Mapping[str, np.ndarray], views: Sequence[str]) -> Figure:
    """Population similarity matrices, ordered by view and then identity."""
    figure, (axes,) = _panels(1, len(matrices), _WIDTH / max(len(matrices), 2) + 0.7)
    for panel, (name, matrix) in zip(axes, matrices.items(), strict=True):
        image = panel.imshow(matrix, "magma", extent=(0, len(views), len(views), 0))
        panel.set_xticks(np.arange(len(views)) + 0.5, views)
        panel.set_yticks(np.arange(len(views)) + 0.5, views)
        _label(panel, name)
        bar = figure.colorbar(image, ax=panel, location="bottom", shrink=0.75, pad=0.03)
        bar.ax.tick_params(labelsize=7)
        bar.ax.locator_params(nbins=4)
    return figure


def curves(
    panels: Mapping[str, Mapping[str, ArrayLike]],
    x: ArrayLike,
    x_label: str,
    y_label: str,
    *,
    log_x: bool = False,
) -> Figure:
    """Panels side by side, each with named curves over `x`."""
    figure, (axes,) = _panels(1, len(panels), 2.7, sharey=True)
    for panel, (title, lines) in zip(axes, panels.items(), strict=True):
        for name, values in lines.items():
            panel.plot(x, values, marker="o", markersize=3, label=name)
        panel.set_xscale("log" if log_x else "linear")
        panel.grid(alpha=0.25)
        _label(panel, title, x_label, y_label if panel is axes[0] else "")
    axes[-1].legend(fontsize=8, frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    return figure
