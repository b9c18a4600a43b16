"""The figure of `hmax demo`."""

import numpy as np
from matplotlib.patches import Rectangle

from hmax.plots._figure import Figure
from hmax.plots._layers import draw_cells, draw_image


def plot_demo(
    examples: dict[str, np.ndarray],
    curves: dict[str, tuple[np.ndarray, np.ndarray]],
    areas: dict[str, float],
    prototypes: np.ndarray,
    boxes: np.ndarray,
) -> Figure:
    """Training faces, prototypes and their matches on test faces, beside the ROC curves."""
    figure = Figure(figsize=(11.5, 4.2), layout="constrained")
    halves = figure.add_gridspec(1, 2, width_ratios=(1.8, 1))
    pictures, graph = figure.add_subfigure(halves[0]), figure.add_subfigure(halves[1])
    rows = pictures.subplots(3, len(prototypes))
    for column, training, prototype, test, (x0, y0, x1, y1) in zip(
        rows.T, examples["training faces"], prototypes, examples["test faces"], boxes, strict=True
    ):
        draw_image(column[0], training)
        draw_cells(column[1], prototype)
        draw_image(column[2], test)
        column[2].add_patch(Rectangle((x0, y0), x1 - x0, y1 - y0, fill=False, color="C1", lw=1.5))
    for row, label in zip(
        rows, ("training faces", "learned features", "best matches"), strict=True
    ):
        row[0].text(
            -0.06, 0.5, label, rotation=90, ha="right", va="center", transform=row[0].transAxes
        )

    ax = graph.subplots()
    for name, curve in curves.items():
        ax.plot(*curve, lw=2, label=f"{name}: {areas[name]:.3f}")
    ax.plot([0, 1], [0, 1], ":", color="0.6")
    ax.set(xlabel="false alarms", ylabel="hits", title="Faces in clutter", aspect="equal")
    ax.legend(title="ROC area", loc="lower right", frameon=False)
    return figure
