"""Any list of layers, on the compiled back end and on plain arrays."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import hmax
from hmax import reference
from hmax.layers import (
    Codebook,
    Compete,
    Corners,
    Edges,
    Filter,
    GlobalPool,
    Group,
    Match,
    Opponents,
    Pool,
    Prototypes,
    Pyramid,
    Receptors,
    RegionPool,
)
from hmax.layers._geometry import check_fits

S1 = Filter("s1", "pixels", hmax.GaussianFilters(), [(5,)], floor=0.1)
C1 = Pool("c1", "s1", 4)
DENSE = Prototypes([np.ones((2, 4, 2, 2))])
BOOK = Codebook(np.ones((2, 1)), np.ones((1, 3, 2, 2)), np.zeros((3, 2, 2)))


def assert_equals_the_reference(model, image, names, atol):
    found = model.responses([image], names)
    for name in names:
        expected = np.concatenate(reference.responses(model.cascade, image, name), axis=None)
        assert_allclose(found[name][0], expected, atol=atol, rtol=1e-5, err_msg=name)


@st.composite
def pools(draw, name, source, n_scales):
    window = draw(st.integers(1, 7))
    grid = draw(st.sampled_from(["centred", "corner", "closed"]))
    return Pool(name, source, window, draw(st.integers(1, window)), grid, n_scales=n_scales)


@st.composite
def matches(draw, name, source, channels, most_sizes):
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    matching = draw(st.sampled_from(["cosine", "cosine", "euclidean", "relative", "correlation"]))
    groups = []
    for size in draw(st.lists(st.integers(1, 4), min_size=1, max_size=most_sizes)):
        count, n_cells = draw(st.sampled_from([1, 7, 16, 19, 70])), draw(st.integers(1, 12))
        if matching == "cosine":
            masks = rng.integers([channels, size, size], size=(3, n_cells, 3))
            mask = masks[np.sort(rng.integers(3, size=count))]
            groups.append(Group(rng.random((count, n_cells)), mask=mask, size=size))
        else:
            values, places = rng.random((count, channels, size, size)) / 4, rng.random((count, 2))
            first = draw(st.none() | st.integers(0, channels - 1))
            locality = draw(st.sampled_from([0, 2]))
            groups.append(Group(values[:, first:], places, locality, first_channel=first))
    overhang = matching != "cosine" and draw(st.booleans())
    stride = draw(st.integers(1, 3)) if matching == "cosine" else 1
    return Match(name, source, Prototypes(groups, 1 + channels, matching, overhang, stride=stride))


@st.composite
def hierarchies(draw):
    layers = [Opponents("opponents", "pixels")] if draw(st.booleans()) else []
    channels, n_scales = 6 if layers else 2, draw(st.integers(1, 3))
    layers.append(Pyramid("pyramid", layers[-1].name if layers else "pixels", n_scales, 1.3))
    filters = hmax.GaussianFilters(angles=(0, 70))
    layers.append(Filter("s1", "pyramid", filters, [(3, 5), (7,)], floor=0.1))
    layers.append(draw(pools("c1", "s1", draw(st.integers(1, 2)))))
    s2 = draw(matches("s2", "c1", channels, most_sizes=1))
    c2 = draw(pools("c2", "s2", draw(st.integers(1, min(2, n_scales)))))
    s3 = draw(matches("s3", "c2", len(s2.prototypes.alpha), most_sizes=2))
    tops = [GlobalPool(f"best_{name}", name) for name in ("s1", "c1", "s2", "s3")]
    return [*layers, s2, c2, s3, *tops]


@pytest.mark.usefixtures("variant")
@given(hierarchies(), st.tuples(st.integers(20, 60), st.integers(20, 60)), st.integers(1, 3))
def test_any_hierarchy_agrees_with_the_reference(layers, shape, n_threads):
    try:
        check_fits(tuple(layers), shape, "image")
    except ValueError:
        assume(False)
    image = np.random.default_rng(0).random((*shape, 3))
    image[: shape[0] // 3] = 0
    image = image if isinstance(layers[0], Opponents) else image[..., 0]
    model = hmax.Hierarchy(layers, n_threads=n_threads)
    assert_equals_the_reference(model, image, model.layers, atol=1e-4)


@st.composite
def competitions(draw, name, source, channels):
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    count, n_axes = draw(st.sampled_from([1, 16, 37])), draw(st.sampled_from([1, 5, 16, 35]))
    window = (channels, *[draw(st.integers(1, 4))] * 2)
    axes = rng.normal(size=(n_axes, *window)) / np.sqrt(n_axes)
    book = Codebook(rng.normal(size=(count, n_axes)), axes, rng.random(window) / 9)
    strides = [draw(st.integers(1, 3)), *draw(st.lists(st.integers(0, 3), max_size=2))]
    return Compete(name, source, book, strides, draw(st.integers(1, 3)), 0.5, draw(st.floats(0, 1)))


@st.composite
def competing_hierarchies(draw):
    colour, signed = draw(st.booleans()), draw(st.booleans())
    angles = draw(st.sampled_from([(0, 45, 90, 135), (20,), (10, 70, 130)]))
    window, grid = draw(st.integers(1, 9)), draw(st.sampled_from(["centred", "corner"]))
    stride, sqrt = draw(st.integers(1, window)), draw(st.booleans())
    s2 = draw(competitions("s2", "c1", len(angles) * (1 + signed)))
    return [
        Receptors("receptors", "pixels", colour),
        Pyramid("pyramid", "receptors", draw(st.integers(1, 3)), draw(st.floats(1.1, 4))),
        Edges("s1", "pyramid", signed, angles),
        Pool("c1", "s1", window, stride, grid, sqrt, average=True),
        s2,
        RegionPool("c2", "s2", draw(st.integers(1, 4))),
        RegionPool("c3", "c2", draw(st.integers(1, 2))),
        draw(competitions("s2_pixels", "pyramid", 3 if colour else 1)),
        RegionPool("c2_pixels", "s2_pixels", 3),
        Pool("local", "s2", 2),
        draw(competitions("s3", "local", len(s2.codebook))),
    ]


@pytest.mark.usefixtures("variant")
@given(competing_hierarchies(), st.integers(5, 130), st.integers(5, 60), st.integers(1, 3))
def test_competing_layers_agree_with_the_reference(layers, rows, cols, n_threads):
    image = np.random.default_rng(0).random((rows, cols, 3))
    image[: rows // 3] = 0
    image = image if layers[0].colour else image[..., 0]
    kept = hmax.Preparation(levels="kept")
    model = hmax.Hierarchy(layers, preparation=kept, n_threads=n_threads)
    assert_equals_the_reference(model, image, model.layers, atol=1e-4)


@pytest.mark.parametrize(("angle", "channel"), [(0, 0), (45, 1), (90, 2), (135, 3), (225, 5)])
def test_an_edge_cell_prefers_its_angle_and_side(angle, channel):
    down, right = np.mgrid[:20, :20]
    ramp = 40 + right * np.sin(np.radians(angle)) + down * np.cos(np.radians(angle))
    layers = [Receptors("receptors", "pixels", False), Edges("s1", "receptors", signed=True)]
    strengths = reference.responses(layers, ramp, "s1")[0].mean(axis=(1, 2))
    expected = np.cos(np.radians(45 * (np.arange(8) - channel))).clip(min=0) ** 8
    assert_allclose(strengths / strengths.max(), expected, atol=0.01)
    orientations = hmax.Hierarchy(layers).units("s1", (20, 20))["orientation"]
    assert orientations[channel * 19**2] == angle % 180


@pytest.mark.slow
@pytest.mark.parametrize("name", ["stock", "colour", "pnas2007"])
def test_the_named_models_agree_with_the_reference(name):
    model = hmax.get_model(name).set_params(preparation=hmax.Preparation(size="native"))
    image = hmax.stimuli.scene_crops(3, 56, random_state=0)
    image = np.moveaxis(image, 0, 2) / 255 if name == "colour" else image[0]
    assert_equals_the_reference(model, image, model.layers, atol=1e-4)


@pytest.mark.parametrize("name", ["stock", "pnas2007", "standard"])
def test_best_matches_are_where_the_features_come_from(name):
    model, image = hmax.get_model(name), np.full((300, 400), 128, np.uint8)
    image[200:264, 300:364] = hmax.stimuli.scene_crops(1, 64, random_state=0)[0]
    matches, features = model.best_matches(image), model.transform([image])[0]
    alphas = [layer.prototypes.alpha for layer in model.cascade if isinstance(layer, Match)]
    alpha = np.concatenate(alphas[-2:]) if alphas else 2
    assert_allclose(np.exp(-(matches.distance**2) / alpha), features, atol=1e-4)
    x0, y0, x1, y1 = matches.box.T
    assert np.mean((x0 < 380) & (x1 > 284) & (y0 < 280) & (y1 > 184)) > 0.9


def test_colour_sees_a_grating_of_even_luminance_and_grey_does_not():
    wave = 0.2 * np.cos(np.arange(192) * 2 * np.pi / 8)[:, None] * np.ones(192)
    image = 0.5 + wave[..., None] * [1, -0.299 / 0.587, 0]
    assert hmax.get_model("stock").c1(image)[0].max() < 0.01
    cells = hmax.get_model("colour").c1(image)[0].mean(axis=(1, 2))
    assert cells[:8].max() < 0.01 < 0.3 < cells.max()
    assert cells.argmax() in (8, 12)  # red against green, horizontal
    for name, low, high in ("stock", 0, 0.01), ("colour", 0.1, 1):
        across, down = hmax.get_model(name).transform([image, image.swapaxes(0, 1)])
        assert low <= abs(across - down).max() < high


def test_to_colour_a_grey_image_has_luminance_alone():
    image = hmax.stimuli.scene_crops(1, 192, random_state=0)[0]
    for cells, grey in zip(
        *(hmax.get_model(n).c1(image) for n in ("colour", "stock")), strict=True
    ):
        assert_allclose(cells[:8] ** 2, grey**2, atol=1e-5)
        assert not cells[8:].any()
    colour, stock = (
        hmax.get_model(name).transform([image, image.T]) for name in ("colour", "stock")
    )
    assert_allclose(colour[:, :1000], stock, atol=1e-3)
    assert_array_equal(*colour[:, 1000:1400])


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: [], "number of layers"),
        (lambda: [S1, "c1"], "layers must be"),
        (lambda: [C1], "the input of c1"),
        (lambda: [S1, S1], "its own name"),
        (lambda: [S1, Corners("s2", "s1")], "must be Pool"),
        (lambda: [S1, Pool("c1", "s1", 2, stride=3)], "none above its window"),
        (lambda: [S1, Pool("c1", "s1", 4, n_scales=2)], "does not fit the 1 bands"),
        (lambda: [S1, C1, Match("s2", "c1", [np.ones((2, 4, 2, 2))])], "wrap your arrays"),
        (lambda: [S1, C1, Match("s2", "c1", DENSE, "distance"), Pool("c2", "s2", 2)], "response"),
        (lambda: [S1, C1, Match("s2", "c1", Prototypes([np.ones((2, 5, 2, 2))]))], "5 channels"),
        (lambda: [Pyramid("p", "pixels", 2), Edges("s1", "p")], "put Receptors before p"),
        (lambda: [S1, C1, Compete("s2", "c1", BOOK)], "reads 3 channels"),
        (lambda: [Codebook(np.ones((2, 2)), BOOK.axes, BOOK.mean)], "a codebook needs"),
        (lambda: [Group([[1.0]], mask=[[[0, 0, 3]]], size=3)], "outside the 3 x 3"),
        (lambda: [Prototypes([Group([[1.0]], mask=[[[0, 0, 0]]], size=3)])], "cosine"),
    ],
)
def test_layers_that_do_not_fit_together_are_explained(make, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        hmax.Hierarchy(make()).transform([np.ones((40, 40))])


def test_threads_and_batches_change_nothing_in_the_deep_model():
    images = hmax.stimuli.scene_crops(3, 80, random_state=0)
    model = hmax.get_model("pnas2007").set_params(preparation=hmax.Preparation(size="native"))
    singly = [model.set_params(n_threads=1).transform([image])[0] for image in images]
    assert_array_equal(model.set_params(n_threads=3).transform(images), singly)


def test_the_reference_needs_neither_the_core_nor_scikit_learn():
    code = """if True:
        import sys
        sys.modules["hmax_core"] = sys.modules["sklearn"] = None
        import hmax, numpy
        assert hmax.reference.c1(numpy.eye(20), hmax.get_preset("stock"))[0].any()
    """
    subprocess.run([sys.executable, "-c", code], check=True)
