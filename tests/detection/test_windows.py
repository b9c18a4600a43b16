"""The compiled window loops, against plain NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

import hmax
from hmax._backends.compiled.runtime import current_variant, run
from hmax.detection._stage import C1_LAYERS, Stage, c1_cells
from hmax_core.windows import GradientTask


def random_case(seed, n_images, share):
    rng = np.random.default_rng(seed)
    groups, down, across = rng.integers(1, 4, 3)
    spare = rng.integers(0, 9, 2)
    shapes = (groups, 4, 4, 12, 16), (groups, 16), (groups, down, across, 16)
    stage = Stage(*(rng.normal(0, 0.2, shape).astype("f4") for shape in shapes), 0.5, 0.0)
    c1 = rng.random((n_images, 2 * down + 5 + spare[0], 2 * across + 5 + spare[1], 12), "f4")
    live = np.zeros(c1.shape[:3], bool)
    live[:, : spare[0] + 1, : spare[1] + 1] = rng.random((n_images, *(spare + 1))) < share
    return stage, c1, np.flatnonzero(live).astype(np.int32)


def reference_scores(stage, c1, windows):
    patches = sliding_window_view(c1.astype(float), (4, 4), axis=(1, 2))
    s2 = np.einsum("nyxcij,gijcm->nyxgm", patches, stage.prototypes, optimize=True) + stage.biases
    c2 = sliding_window_view(s2.clip(0), (4, 4), axis=(1, 2)).max(axis=(-2, -1))
    down, across = stage.weights.shape[1:3]
    return stage.intercept + np.array([
        np.einsum("yxgm,gyxm", c2[n, y::2, x::2][:down, :across], stage.weights)
        for n, y, x in zip(*np.unravel_index(windows, c1.shape[:3]), strict=True)
    ])  # fmt: skip


@given(st.integers(0, 10**6), st.integers(1, 3), st.sampled_from([0, 0.05, 0.4, 1]))
def test_scores_match_the_reference(variant, seed, n_images, share):
    case = random_case(seed, n_images, share)
    scores = Stage.score(*case)
    np.testing.assert_allclose(scores, reference_scores(*case), atol=2e-4)


@pytest.mark.parametrize("seed", range(4))
def test_gradients_match_finite_differences(variant, seed):
    stage, c1, windows = random_case(seed, 2, 0.5)
    rng, groups = np.random.default_rng(seed), len(stage.biases)
    errors = rng.normal(size=len(windows)).astype("f4")
    shapes = (groups, 16, 4, 48), (groups, 16), (groups, stage.weights[0].size // 16, 16)
    slopes = [np.zeros(shape, "f4") for shape in shapes]
    run(GradientTask(current_variant(), c1, windows, stage, errors, slopes), 2)
    slopes[0] = np.moveaxis(slopes[0], 1, -1)
    before = reference_scores(stage, c1, windows)
    for name, slope in zip(Stage._fields, slopes, strict=False):
        direction = rng.normal(size=getattr(stage, name).shape)
        nudged = stage._replace(**{name: getattr(stage, name) + 1e-8 * direction})
        change = errors @ (reference_scores(nudged, c1, windows) - before) / 1e-8
        assert slope.ravel() @ direction.ravel() == pytest.approx(change, rel=1e-3, abs=1e-3)


def test_cells_are_the_c1_of_the_preset():
    image = np.random.default_rng(0).integers(256, size=(41, 50), dtype=np.uint8)
    (band,) = hmax.Hierarchy(C1_LAYERS).c1(image)
    np.testing.assert_array_equal(c1_cells(image[None])[0], band.transpose(1, 2, 0)[2:-2, 2:-2])
