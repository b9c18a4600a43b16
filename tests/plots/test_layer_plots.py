import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from hmax.plots._layers import draw_cells
from hmax.plots._prototypes import plot_matches
from hmax.plots._rdm import plot_rdm


def render(figure):
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3]


@pytest.mark.parametrize("channel", range(4))
def test_an_ellipse_lies_where_its_cell_is_and_along_its_orientation(channel):
    cells = np.zeros((4, 2, 2))
    cells[channel, 0, 1] = 1
    figure = Figure(figsize=(2, 2), dpi=100)
    axes = figure.add_axes((0, 0, 1, 1), frameon=False)
    draw_cells(axes, cells)
    down, across = np.nonzero(render(figure)[..., 0] < 128)
    assert (down.mean(), across.mean()) == pytest.approx((50, 150), abs=2)
    longest = np.linalg.eigh(np.cov(across, -down))[1][:, -1]
    angle = np.radians(45 * channel)
    assert abs(longest @ [np.cos(angle), np.sin(angle)]) > 0.999


def test_a_match_shows_the_pixels_in_its_box():
    image = np.zeros((100, 100))
    image[10:30, 60:80] = 1
    figure = plot_matches([np.ones((4, 2, 2))], ["0"], [[(image, (60, 10, 80, 30))]])
    pixels, panel = render(figure), figure.axes[1].bbox
    row = pixels[len(pixels) - int(panel.y0 + panel.height / 2), :, 0]
    inside, outside = (int(panel.x0 + share * panel.width) for share in (0.5, 0.08))
    assert (row[inside], row[outside]) == (255, 0)


def test_names_on_an_rdm_stay_text():
    names = [r"$\nonsense$.png", "b.png"]
    figure = plot_rdm(1 - np.eye(2), names, "distance")
    render(figure)
    assert [label.get_text() for label in figure.axes[0].get_yticklabels()] == names
