"""Pictures of the layers' responses to one image."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection

from hmax.plots._figure import Figure

Box = tuple[float, float, float, float]  # x0, y0, x1, y1, with pixel (0, 0) from 0 to 1

_MAX_CELLS = 64  # along one side; more would blur into a tint


def draw_image(axes: Axes, image: np.ndarray, *, fade: float = 0) -> None:
    """Show a grey image without axes, washed towards white by `fade` (0 to 1)."""
    rows, columns = image.shape
    axes.imshow(image, cmap="gray", alpha=1 - fade, extent=(0, columns, rows, 0))
    axes.set(xticks=[], yticks=[])


def draw_cells(
    axes: Axes,
    cells: np.ndarray,
    box: Box | None = None,
    *,
    angles: Sequence[float] | None = None,
    colour: str = "black",
) -> None:
    """Draw C1 cells, or a prototype, as one ellipse for each orientation in each place.

    Parameters
    ----------
    axes : matplotlib Axes
    cells : array of shape (orientations, rows, columns)
        A stronger response makes a longer and more opaque ellipse.
    box : (x0, y0, x1, y1), optional
        Spread the cells over this part of an image that `draw_image` drew. By default they fill
        the axes.
    angles : sequence of float, optional
        In degrees anticlockwise from horizontal. By default they are evenly spaced from 0.
    colour : str
    """
    cells = _pool_to_fit(cells)
    count, rows, columns = cells.shape
    if box is None:
        box = (0, 0, columns, rows)
        axes.set(xlim=(0, columns), ylim=(rows, 0), xticks=[], yticks=[], aspect="equal")
    x0, y0, x1, y1 = box
    width, height = (x1 - x0) / columns, (y1 - y0) / rows
    orientation, row, column = np.indices(cells.shape).reshape(3, -1)
    strength = np.clip(cells.ravel() / (cells.max() or 1), 0, 1)
    length = 1.05 * min(width, height) * strength
    degrees = np.arange(count) * 180 / count if angles is None else np.asarray(angles)
    ellipses = EllipseCollection(
        length,
        length / 4.5,
        degrees[orientation],
        units="x",  # with angles as displayed, although the y axis points down
        offsets=np.column_stack([x0 + (column + 0.5) * width, y0 + (row + 0.5) * height]),
        offset_transform=axes.transData,
        facecolors=colour,
        linewidths=0,
        alpha=strength,
    )
    axes.add_collection(ellipses, autolim=False)


def plot_layers(
    image: np.ndarray,
    s1: Sequence[np.ndarray],
    c1: Sequence[np.ndarray],
    c2: np.ndarray,
    angles: Sequence[float] | None = None,
) -> Figure:
    """The image and its finest S1 maps, up to five of its C1 bands, and its C2 vector."""
    figure = Figure(figsize=(10, 6.2), layout="constrained")
    grid = figure.add_gridspec(3, 5, height_ratios=[1, 1, 0.7])
    rows, columns = image.shape
    draw_image(figure.add_subplot(grid[0, 0], title="image"), image)
    finest = s1[0][0]
    n_distinct = len(finest) if angles is None else len(set(angles))
    for place, index in enumerate(_spread(n_distinct, 4), 1):
        title = f"S1, filter {index}" if angles is None else f"S1, {angles[index]:g}°"
        axes = figure.add_subplot(grid[0, place], title=title, xticks=[], yticks=[])
        axes.imshow(finest[index], cmap="magma", vmin=0, vmax=finest.max() or 1)
    for place, band in enumerate(_spread(len(c1), 5)):
        axes = figure.add_subplot(grid[1, place], title=f"C1, band {band}")
        draw_image(axes, image, fade=0.65)
        draw_cells(axes, c1[band], (0, 0, columns, rows), angles=angles, colour="darkred")
    axes = figure.add_subplot(grid[2, :], xlabel="unit", ylabel="C2")
    axes.plot(c2, ".", markersize=2, color="darkred")
    axes.margins(x=0.005)
    return figure


def _spread(count: int, at_most: int) -> list[int]:
    return np.linspace(0, count - 1, min(count, at_most)).round().astype(int).tolist()


def _pool_to_fit(cells: np.ndarray) -> np.ndarray:
    step = -(-max(cells.shape[1:]) // _MAX_CELLS)
    for axis in (1, 2):
        cells = np.maximum.reduceat(cells, np.arange(0, cells.shape[axis], step), axis)
    return cells
