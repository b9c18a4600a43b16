import numpy as np

from hmax.plots.boxes import draw_boxes


def test_the_outline_lies_on_the_box_and_the_rest_is_the_image():
    picture = np.asarray(draw_boxes(np.full((100, 120), 0.5), [((30, 40, 90, 80), 2.5)]))
    changed = (picture != 128).any(axis=2)
    assert np.flatnonzero(changed[60]).tolist() == [30, 31, 88, 89]
    assert np.flatnonzero(changed[:, 80]).tolist() == [40, 41, 78, 79]
    assert changed[:40, 30:50].any()
