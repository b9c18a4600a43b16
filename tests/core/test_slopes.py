"""Filtering at chosen places, and its two gradients."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose

from hmax._backends.compiled.runtime import current_variant, run
from hmax_core.slopes import SlopeTask


@given(st.integers(1, 9), st.integers(0, 6), st.integers(0, 6), st.integers(0, 20))
def test_each_slope_gives_the_same_sum(size, spare_rows, spare_cols, count):
    rng = np.random.default_rng(0)
    shapes = (2, size + spare_rows, size + spare_cols), (2, 3, size, size), (2, 3, count)
    pixels, filters, values = three = [rng.random(shape, np.float32) for shape in shapes]
    rows, cols = (rng.integers(spare + 1, size=values.shape) for spare in (spare_rows, spare_cols))
    is_used = rng.random(values.shape) < 0.8
    places = np.where(is_used, rows * pixels.shape[2] + cols, -1).astype(np.int64)
    windows = sliding_window_view(pixels, (size, size), (1, 2))[np.c_[:2][..., None], rows, cols]
    expected = np.einsum("pfnvu,pfvu,pfn->", windows, filters, values * is_used)
    for wanted in range(3):
        arrays = [np.zeros_like(each) if i == wanted else each for i, each in enumerate(three)]
        run(SlopeTask(current_variant(), places, wanted, *arrays), 2)
        assert_allclose(np.vdot(arrays[wanted], three[wanted]), expected, rtol=1e-4)
