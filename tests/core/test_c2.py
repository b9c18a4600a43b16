"""S2 and C2 on every kernel variant. The search must find what measuring everything finds."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import gaussian_filter

import hmax
from hmax import cascade, reference
from hmax._backends.compiled import Compiled
from hmax._backends.compiled.dictionary import Dictionary
from hmax._backends.compiled.s2 import nearest_positions
from hmax.layers import Group

pytestmark = pytest.mark.usefixtures("variant")

seeds = st.integers(0, 2**32 - 1)
matchings = st.sampled_from(["euclidean", "correlation"])


def small_preset(n_orientations=4, overhang=False):
    filters = hmax.GaussianFilters(1, np.arange(n_orientations) * 180 / n_orientations)
    return hmax.Preset(filters, [hmax.Band((5,), 3), hmax.Band((7,), 8)], overhang=overhang)


def picture(kind, shape, rng):
    y, x = np.indices(shape)
    smooth = 1 + 3 * gaussian_filter(rng.normal(size=shape), 2)
    return {
        "smooth": smooth,
        "noise": rng.random(shape),
        "flat": np.ones(shape),
        "half flat": np.where(x < shape[1] // 2, 1, smooth),
        "grating": 2 + np.cos(x * np.pi / 2),
        "tiled": rng.random((8, 8))[y % 8, x % 8],
        "faint": 1 + 1e-4 * smooth,
    }[kind]


@st.composite
def searches(draw, most_prototypes, longest_side):
    """A preset, an image, and prototypes that include exact, near and repeated patches of it."""
    rng = np.random.default_rng(draw(seeds))
    size = draw(st.sampled_from([1, 2, 3, 4, 5, 7, 8, 12, 16, 20]))
    preset = small_preset(draw(st.sampled_from([4, 4, 1, 3, 6])), draw(st.booleans()))
    shape = [draw(st.integers(2 * size, 2 * size + longest_side)) for _ in range(2)]
    kinds = st.sampled_from(["smooth", "noise", "flat", "half flat", "grating", "tiled", "faint"])
    image = picture(draw(kinds), shape, rng)
    source = image if draw(st.booleans()) else picture(draw(kinds), shape, rng)
    cells = hmax.HMAX(preset).c1(source)[0]
    windows = sliding_window_view(cells, (len(cells), size, size))[0]
    count = draw(st.integers(1, most_prototypes))
    prototypes = windows[
        rng.integers(len(windows), size=count), rng.integers(windows.shape[1], size=count)
    ]
    noise = rng.choice([0, 0, 1e-7, 1e-3, 0.3], (count, 1, 1, 1)) * rng.normal(
        size=prototypes.shape
    )
    scale = draw(st.sampled_from([1, 1, 1, 1, 0, -1, 1e-20, 1e-4, 1e4, 1e11]))
    return (
        preset,
        image,
        (scale * (prototypes + noise)).astype(np.float32)[rng.integers(count, size=count)],
    )


@given(searches(120, 170), matchings, st.sampled_from([0, 0, 0.01, 4]), seeds)
def test_bounds_change_no_bit_of_the_answer(search, matching, locality, seed):
    preset, image, prototypes = search
    places = np.random.default_rng(seed).random((len(prototypes), 2))
    c1 = cascade.run(preset.layers, image[None, None], ["c1"], Compiled(1))["c1"]
    group = Group(prototypes, places, locality)
    pruned, dense = (
        nearest_positions(c1, Dictionary(group, matching, prune), preset.overhang, threads)
        for prune, threads in [(True, 3), (False, 1)]
    )
    assert_array_equal(pruned, dense)


@given(searches(20, 30), matchings)
def test_learned_units_agree_with_the_reference(search, matching):
    preset, image, prototypes = search
    model = hmax.HMAX(preset, [prototypes], output="distance", matching=matching)
    expected = [
        reference.squared_distances(band, prototypes, preset.overhang, matching)
        for band in model.c1(image)
    ]
    for found, wanted in zip(model.s2(image)[0], expected, strict=True):
        assert found.shape == wanted.shape
        assert_allclose(found.astype(float) ** 2, wanted, rtol=1e-5, atol=1e-5)
    least = np.min([maps.min(axis=(1, 2), initial=np.inf) for maps in expected], axis=0)
    assert_allclose(model.transform([image])[0].astype(float) ** 2, least, rtol=1e-5, atol=1e-5)


@given(st.integers(1, 5), st.tuples(st.integers(5, 90), st.integers(5, 90)), seeds)
def test_standard_units_agree_with_the_reference(n_orientations, shape, seed):
    model = hmax.StandardHMAX(small_preset(n_orientations))
    image = picture("smooth", shape, np.random.default_rng(seed))
    expected = reference.standard_c2(model.c1(image))
    assert_allclose(model.transform([image])[0], expected, atol=1e-6)
    best = np.max([maps.max(axis=(1, 2), initial=0) for maps in model.s2(image)], axis=0)
    assert_allclose(best, expected, atol=1e-6)
    assert_allclose(np.exp(-(model.best_matches(image).distance ** 2) / 2), expected, atol=1e-6)


def test_a_large_image_is_searched_to_its_far_corner():
    rng = np.random.default_rng(0)
    image, preset = 1 + 0.01 * rng.random((700, 650)), small_preset()
    image[-12:, -12:] = rng.random((12, 12))
    cells = hmax.HMAX(preset).c1(image)
    matches = hmax.HMAX(preset, [cells[0][None, :, -6:, -6:]]).best_matches(image)
    assert (matches.distance[0], matches.band[0], matches.row[0], matches.col[0]) == (
        0,
        0,
        344,
        319,
    )
    found = hmax.StandardHMAX(preset).transform([image])[0]
    assert_allclose(
        found, reference.standard_c2([band[:, -30:, -30:] for band in cells]), atol=1e-6
    )


def test_locality_adds_the_squared_distance_from_a_place():
    rng = np.random.default_rng(0)
    image, preset = picture("smooth", (60, 80), rng), small_preset()
    prototypes, places = [rng.random((3, 4, 4, 4)) / 4], [rng.random((3, 2))]
    free = hmax.HMAX(preset, prototypes, output="distance")
    tied = hmax.HMAX(preset, prototypes, output="distance", locality=5, places=places)
    costs = tied.s2(image)[0][1] ** 2 - free.s2(image)[0][1] ** 2
    # Cell i of this band is centred on pixel 4 i + 2, and a window on its cell 1.5.
    y, x = (np.indices(costs.shape[1:]) + 1.5) * 4 + 2
    expected = [5 * ((y / 60 - row) ** 2 + (x / 80 - col) ** 2) for row, col in places[0]]
    assert_allclose(costs, expected, atol=1e-4)
