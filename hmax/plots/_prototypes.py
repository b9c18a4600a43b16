"""Pictures of S2 prototypes, and of the image patches that match them best."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.patches import Rectangle

from hmax.plots._figure import Figure
from hmax.plots._layers import Box, draw_cells, draw_image

_PER_ROW = 8


def plot_prototypes(
    prototypes: Sequence[np.ndarray], titles: Sequence[str], angles: Sequence[float] | None = None
) -> Figure:
    """A grid of (orientation, row, column) prototypes, each as oriented ellipses."""
    n_columns = min(_PER_ROW, len(prototypes))
    n_rows = -(-len(prototypes) // n_columns)
    figure = Figure(figsize=(1.25 * n_columns, 1.45 * n_rows))
    grid = figure.add_gridspec(n_rows, n_columns, **_margins(n_rows), hspace=0.25)
    for index, (prototype, title) in enumerate(zip(prototypes, titles, strict=True)):
        axes = figure.add_subplot(grid[index])
        axes.set_title(title, fontsize=8, pad=3)
        draw_cells(axes, prototype, angles=angles)
    return figure


def plot_matches(
    prototypes: Sequence[np.ndarray],
    titles: Sequence[str],
    matches: Sequence[Sequence[tuple[np.ndarray, Box]]],
    angles: Sequence[float] | None = None,
) -> Figure:
    """A column for each prototype: its ellipses, and below them its best-matching image patches.

    ``matches[i]`` lists, best first, the (image, box) pairs of prototype ``i``. Each box is shown
    with some of its surroundings.
    """
    n_rows = 1 + max(map(len, matches))
    figure = Figure(figsize=(1.25 * len(prototypes), 1.25 * n_rows + 0.2))
    grid = figure.add_gridspec(n_rows, len(prototypes), **_margins(n_rows), hspace=0.06)
    for column, (prototype, title, found) in enumerate(
        zip(prototypes, titles, matches, strict=True)
    ):
        axes = figure.add_subplot(grid[0, column])
        axes.set_title(title, fontsize=8, pad=3)
        draw_cells(axes, prototype, angles=angles)
        for row, (image, (x0, y0, x1, y1)) in enumerate(found, 1):
            axes = figure.add_subplot(grid[row, column], facecolor="0.9")
            margin = 0.3 * (x1 - x0)
            left, top = max(0, int(x0 - margin)), max(0, int(y0 - margin))
            draw_image(axes, image[top : int(y1 + margin) + 1, left : int(x1 + margin) + 1])
            x, y, width, height = x0 - left, y0 - top, x1 - x0, y1 - y0
            axes.add_patch(Rectangle((x, y), width, height, fill=False, edgecolor="gold"))
            axes.set(xlim=(x - margin, x + width + margin), ylim=(y + height + margin, y - margin))
    return figure


def _margins(n_rows: int) -> dict[str, Any]:
    """Fixed, since a layout engine takes longer than the drawing with this many panels."""
    return {
        "left": 0.01,
        "right": 0.99,
        "bottom": 0.04 / n_rows,
        "top": 1 - 0.17 / n_rows,
        "wspace": 0.06,
    }
