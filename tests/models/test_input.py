"""What the estimators accept, and what they say about the rest."""

import io

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import hmax

IMAGE = np.random.default_rng(0).integers(0, 256, (40, 56), dtype=np.uint8)
PATCHES = [np.random.default_rng(1).random((3, 4, 5, 5))]


@pytest.fixture(params=["standard", "learned"])
def model(request):
    return hmax.StandardHMAX() if request.param == "standard" else hmax.HMAX(prototypes=PATCHES)


def closed_picture():
    file = io.BytesIO()
    Image.fromarray(IMAGE).save(file, "PNG")
    with Image.open(file) as picture:
        return picture


def spoiled(value):
    stack = np.ones((3, 40, 40))
    stack[2, 5, 5] = value
    return stack


@pytest.mark.parametrize(
    "images, message",
    [
        (spoiled(np.nan), r"images\[2\] holds NaN"),
        (list(spoiled(-np.inf)), r"images\[2\] holds NaN or infinity"),
        ([], "empty"),
        (np.empty((0, 40, 40)), "empty"),
        ([np.empty((0, 40))], r"images\[0\] is 0 x 40"),
        ([IMAGE, IMAGE[:4]], r"images\[1\] is 4 x 56 pixels, too small.*minimum is"),
        (IMAGE, "wrap one image in a list"),
        (np.ones((40, 40, 3)), "one colour image"),
        (np.ones((2, 3, 40, 3)), "unclear.*`layout`"),
        ([np.ones((40, 40, 7))], r"images\[0\]: it is unclear.*`layout`"),
        (np.broadcast_to(0.0, (2, 10**5, 10**5)), "100,000,000 pixels"),
        ([np.broadcast_to(0.0, (10**5, 10**5))], "100,000,000 pixels"),
        ("face.png", "face.png: there is no such"),
        (["missing.png"], "missing.png"),
        ([IMAGE, closed_picture()], r"images\[1\]: Pillow cannot"),
        (None, "NoneType"),
        ({"a": IMAGE}, "dict"),
        ([IMAGE.astype(complex)], "real numbers"),
        ([[[1, 2], [3]]], "unequal length"),
        (np.ma.masked_invalid(spoiled(np.nan)), "masked"),
    ],
)
def test_bad_images_are_named(model, images, message):
    with pytest.raises((ValueError, TypeError, OSError), match=message):
        model.transform(images)


@pytest.mark.parametrize("preset", ["gabor", "serre2002", "serre2007"])
@pytest.mark.parametrize("size", [5, 15])
def test_the_stated_minimum_is_the_true_one(preset, size):
    model = hmax.HMAX(preset, [np.ones((1, 4, size, size))], output="distance")
    with pytest.raises(ValueError, match="minimum is") as caught:
        model.transform([np.ones((1, 1))])
    side = int(str(caught.value).split("minimum is ")[1].split()[0])
    assert model.transform([np.zeros((side, side))]) == 2 * size
    with pytest.raises(ValueError, match="too small"):
        model.transform([np.ones((side - 1, 99))])


@pytest.mark.parametrize(
    "parameters, message",
    [
        ({"preset": "serre"}, "preset must be one of .*'gabor'"),
        ({"n_prototypes": 0}, "n_prototypes"),
        ({"n_prototypes": 10**5, "patch_size": 32}, "1 GB"),
        ({"patch_size": 2.5}, "patch_size"),
        ({"patch_size": []}, "patch sizes"),
        ({"patch_size": 12}, "too small"),
        ({"patch_band": 7}, "patch_band=7"),
        ({"patches_per_image": -1}, "patches_per_image"),
        ({"output": "c2"}, "output"),
        ({"learning": "hebb"}, "learning"),
        ({"learn_from": 1}, "needs labels"),
        ({"n_threads": 0}, "n_threads"),
        ({"alpha": -1.0}, "alpha"),
        ({"locality": np.nan}, "locality"),
        ({"prototypes": []}, "list of"),
        ({"prototypes": [np.ones((2, 5, 5, 4))]}, r"\(n, channels, p, p\)"),
        ({"prototypes": [np.full((2, 4, 5, 5), np.nan)]}, "NaN"),
        ({"prototypes": PATCHES, "locality": 1}, "places"),
    ],
)
def test_bad_parameters_are_named(parameters, message):
    with pytest.raises(ValueError, match=message):
        hmax.HMAX(**{"n_prototypes": 4, **parameters}).fit([IMAGE])


@pytest.mark.parametrize(
    "make, message",
    [
        (lambda: hmax.Band((8,), 4), "odd"),
        (lambda: hmax.Band(7, 4), "sequence"),
        (lambda: hmax.Preset(np.ones((4, 7, 7)), [hmax.Band((7,), 4)]), "CustomFilters"),
        (lambda: hmax.get_preset("gabor").replace(bands=[((7,), 4)]), "hmax.Band"),
        (lambda: hmax.get_preset("serre2002").replace(contrast_window=5), "mirror"),
        (lambda: hmax.CustomFilters([np.ones((4, 7, 7))]), "constant"),
        (lambda: hmax.CustomFilters([np.eye(7)[None]])(9), "size 9"),
        (lambda: hmax.GaborFilters(angles=8), "sequence of degrees"),
    ],
)
def test_bad_presets_are_named(make, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make()


@pytest.mark.parametrize("layer", ["s1", "s2"])
def test_maps_too_large_to_hold_are_refused(model, layer, monkeypatch):
    monkeypatch.setattr("hmax._estimators.hierarchy.MAX_MAP_BYTES", 1000)
    with pytest.raises(ValueError, match=r"maps of image .*crop or resize"):
        getattr(model, layer)(IMAGE)


def test_paths_arrays_and_sizes_may_be_mixed(model, tmp_path):
    Image.fromarray(IMAGE).save(tmp_path / "a.png")
    given = [tmp_path / "a.png", IMAGE.T, str(tmp_path / "a.png"), IMAGE / 255, IMAGE.tolist()]
    found = model.transform(iter(given))
    assert_allclose(found[[0, 2, 3, 4]], model.transform([IMAGE] * 4), atol=1e-6)
    assert_array_equal(found[1], model.transform([IMAGE.T])[0])


def test_many_images_keep_their_rows(model):
    stack = np.random.default_rng(0).integers(0, 256, (600, 19, 19), dtype=np.uint8)
    assert_array_equal(model.transform(stack)[::299], model.transform(stack[::299]))
    assert_array_equal(model.transform(list(stack)), model.transform(stack))
