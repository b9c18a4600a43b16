"""S1 and C1 on every kernel variant: against the reference, and against what they mean."""

from functools import cache

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import hmax
from hmax import reference
from hmax.layers._presets import PRESETS

pytestmark = pytest.mark.usefixtures("variant")

seeds = st.integers(0, 2**32 - 1)
sides = st.one_of(st.integers(1, 40), st.sampled_from([70, 127, 128, 129, 150]))
small_shapes = st.tuples(st.integers(1, 70), st.integers(1, 70))


@st.composite
def presets(draw):
    sizes = st.lists(st.sampled_from([3, 5, 7, 9, 15, 21]), min_size=1, max_size=3)
    bands = draw(st.lists(st.builds(hmax.Band, sizes, st.integers(1, 21)), min_size=1, max_size=3))
    angles = draw(st.sampled_from([(0, 45, 90, 135), (10,), (0, 30, 60, 90, 120, 150)]))
    rng = np.random.default_rng(draw(seeds))
    stacks = [rng.normal(size=(len(angles), n, n)) for n in {n for b in bands for n in b.sizes}]
    banks = [
        hmax.GaborFilters(angles),
        hmax.GaussianFilters(1, angles),
        hmax.GaussianFilters(2, angles),
        hmax.GaussianFilters(1, resampled=True),
        hmax.CustomFilters(stacks),
    ]
    border = draw(st.sampled_from(["mirror", "zero", "blank"]))
    window = draw(st.sampled_from([0, 3, 9])) if border == "mirror" else 0
    return hmax.Preset(
        draw(st.sampled_from(banks)),
        bands,
        border,
        grid=draw(st.sampled_from(["centred", "corner", "closed"])),
        contrast_window=window,
        floor=0 if window else draw(st.sampled_from([0, 0, 0.001, 0.1])),
        rectification=draw(st.sampled_from(["full", "half"])),
        sqrt=draw(st.booleans()),
    )


@st.composite
def images(draw, shapes):
    """Noise with a black block, in many types and memory layouts."""
    rows, cols = draw(shapes)
    pixels = np.random.default_rng(draw(seeds)).integers(0, 128, (2 * rows, 2 * cols))
    pixels[: draw(st.integers(0, 2 * rows)), : draw(st.integers(0, 2 * cols))] = 0
    dtype = draw(
        st.sampled_from(["u1", "i1", "u2", ">i4", "i8", "f2", "f4", ">f4", "f8", "g", "?"])
    )
    pixels = pixels.astype(dtype, order=draw(st.sampled_from("CF")))
    layouts = [np.s_[:rows, :cols], np.s_[::2, ::2], np.s_[::-2, : cols - 1 : -1]]
    return pixels[draw(st.sampled_from(layouts))]


def unprepared(preset):
    return hmax.HMAX(preset, preparation=hmax.Preparation(levels="kept", signed="allow"))


def c1(image, preset="gabor"):
    return unprepared(preset).c1(image)


def assert_bands_close(found, expected, power=1):
    for ours, theirs in zip(found, expected, strict=True):
        assert ours.dtype == np.float32
        assert ours.shape == theirs.shape
        assert_allclose(ours**power, theirs**power, atol=1e-5, rtol=0)


@given(presets(), images(st.tuples(sides, sides)))
def test_any_preset_agrees_with_the_reference(preset, image):
    assert_bands_close(c1(image, preset), reference.c1(image, preset), power=1 + preset.sqrt)


@pytest.mark.parametrize("name", [name for name in PRESETS if name != "colour"])
@pytest.mark.parametrize("shape", [(19, 19), (45, 141), (133, 40)])
def test_named_presets_agree_with_the_reference(name, shape):
    image, preset = np.random.default_rng(0).normal(size=shape), hmax.get_preset(name)
    assert_bands_close(c1(image, name), reference.c1(image, preset), power=1 + preset.sqrt)


def test_the_largest_filters_and_pooling_agree_with_the_reference():
    image = np.random.default_rng(0).random((100, 20))
    bands = [hmax.Band((127,), 128), hmax.Band((3,), 1)]
    preset = hmax.Preset(hmax.GaborFilters((20, 90)), bands, contrast_window=63)
    assert_bands_close(c1(image, preset), reference.c1(image, preset))


@given(presets(), images(small_shapes))
def test_s1_agrees_with_the_reference(preset, image):
    expected = [np.array([reference.s1(image, n, preset) for n in b.sizes]) for b in preset.bands]
    assert_bands_close(unprepared(preset).s1(image), expected)


@given(small_shapes, st.floats(-1e30, 1e30), st.sampled_from(["gabor", "contrast"]))
@example((300, 257), 128.0, "gabor")
def test_a_flat_image_gives_no_response(shape, level, preset):
    assert not any(band.any() for band in c1(np.full(shape, level), preset))


@given(images(st.tuples(sides, sides)), st.sampled_from([0, 1]))
def test_a_mirrored_image_gives_mirrored_c1(image, axis):
    expected = [np.flip(band, axis + 1)[[0, 3, 2, 1]] for band in c1(image)]
    assert_bands_close(c1(np.flip(image, axis)), expected)


@pytest.mark.parametrize(
    "dtype, gain", [("f4", 1e-36), ("f4", 1e38), ("f8", 1e-300), ("f8", -1e307)]
)
@pytest.mark.parametrize("preset", ["serre2002", "contrast", "robust_gabor"])
def test_a_gain_changes_nothing(dtype, gain, preset):
    image = np.random.default_rng(0).uniform(0.1, 1, (40, 50))
    gain = abs(gain) if preset == "contrast" else gain
    assert_bands_close(c1((image * gain).astype(dtype), preset), c1(image, preset), power=2)


@cache
def darkened(rows, darkness, floor):
    image = np.random.default_rng(0).uniform(0.8, 1, (rows, 20))
    image[rows // 3 : rows // 3 + 40, 5:] *= darkness
    preset = hmax.Preset(hmax.GaborFilters(), [hmax.Band((15,), 2), hmax.Band((37,), 2)])
    preset = preset.replace(floor=floor)
    return image, preset, reference.c1(image, preset)


# These heights take every length of Fourier transform, and several tiles of one.
@pytest.mark.parametrize("rows", [56, 128, 200, 256, 450])
@pytest.mark.parametrize("darkness", [0, 1e-20, 1e-4, 0.01])
@pytest.mark.parametrize("floor", [0, 0.01])
def test_a_dark_region_is_as_accurate_as_a_bright_one(rows, darkness, floor):
    image, preset, expected = darkened(rows, darkness, floor)
    assert_bands_close(c1(image, preset), expected)


@pytest.mark.parametrize("preset", ["gabor", "serre2002", "riesenhuber1999", "serre2007"])
def test_channels_are_horizontal_rising_vertical_and_falling(preset):
    y, x = np.mgrid[:96, :96]
    for channel, across in enumerate([y, (x + y) / 2**0.5, x, (x - y) / 2**0.5]):
        cells = c1(2 + np.cos(across * 2 * np.pi / 7), preset)[1]
        assert cells[:, 5:-5, 5:-5].mean(axis=(1, 2)).argmax() == channel


def test_an_earlier_image_leaves_no_trace():
    small = np.random.default_rng(0).random((23, 31))
    before = c1(small)
    c1(np.random.default_rng(1).normal(size=(200, 200)), "serre2007")
    for first, second in zip(before, c1(small), strict=True):
        assert_array_equal(first, second)
