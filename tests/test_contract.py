"""What every model and workflow promises about its images, held to one test."""

import pickle
from functools import cache

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from sklearn.base import clone, is_classifier
from sklearn.utils import estimator_checks

import hmax
from hmax._images.source import Opener
from hmax.baselines import HOGWindowSVM, PixelWindowSVM
from hmax.face_patches import FacePatchModel, _model

SMALL = {"n_prototypes": 4, "patch_size": 3, "random_state": 0}
ESTIMATORS = {
    "standard": hmax.StandardHMAX(),
    "learned": hmax.HMAX(**SMALL),
    "stock": hmax.get_model("stock").set_params(preparation=hmax.Preparation(size=48)),
    "colour": hmax.get_model("colour").set_params(preparation=hmax.Preparation(size=32)),
    "hierarchy": hmax.Hierarchy(hmax.StandardHMAX("gabor").cascade),
    "selection": hmax.SelectPrototypes(hmax.HMAX(**SMALL), 2),
    "view-tuned": hmax.ViewTunedUnits("standard"),
    "classifier": hmax.HMAXClassifier(**SMALL, n_parts=4, augment=(), image_size=48),
    "pixel window": PixelWindowSVM(degree=1, n_scales=1, random_state=0),
    "hog window": HOGWindowSVM(n_scales=1, mining_rounds=0, augment=(), random_state=0),
    "face patches": FacePatchModel(n_components=2),
}
each_estimator = pytest.mark.parametrize("name", ESTIMATORS)

GREY = hmax.stimuli.scene_crops(6, 64, random_state=0)[:, :56]
RGB = np.stack([GREY, GREY[:, ::-1], 255 - GREY], axis=3)
LABELS = np.arange(6) % 2


@cache
def fitted(name):
    if name == "detector":
        detector = hmax.Detector((16,), window=26, n_steps=12, threshold=-3, random_state=0)
        return detector.fit(GREY[:1, 10:40, 10:40], GREY[1:])
    return clone(ESTIMATORS[name]).fit(X=RGB, y=LABELS)


def respond(model, images):
    if isinstance(model, hmax.Detector):
        return [max(score for _, score in model.detect(image)) for image in images]
    return (model.decision_function if is_classifier(model) else model.transform)(X=images)


def tensor(array):
    return pytest.importorskip("torch").tensor(array)


def as_files(folder, suffix="png"):
    for index, image in enumerate(RGB):
        path = folder / f"{index}.{suffix}"
        np.save(path, image) if suffix == "npy" else Image.fromarray(image).save(path)
    return sorted(folder.iterdir())


def opened_sideways(folder):
    exif = Image.Exif()
    exif[274] = 6
    for index, image in enumerate(RGB):
        Image.fromarray(np.rot90(image)).save(folder / f"{index}.png", exif=exif)
    return [Image.open(path) for path in sorted(folder.iterdir())]


def in_hdf5(folder):
    with h5py.File(folder / "a.h5", "w") as file:
        file["group/images"] = RGB
    return folder / "a.h5"


def in_matlab(folder):
    scipy.io.savemat(folder / "a.mat", {"images": np.moveaxis(RGB, 0, -1)})
    return folder / "a.mat"


def as_pages(folder):
    first, *others = map(Image.fromarray, RGB)
    first.save(folder / "a.tif", save_all=True, append_images=others)
    return folder / "a.tif"


LISTS = {
    "arrays": lambda folder: list(RGB),
    "floats": lambda folder: list(RGB / 255),
    "16 bits, big-endian": lambda folder: [(257.0 * image).astype(">u2") for image in RGB],
    "opaque RGBA": lambda folder: [Image.fromarray(image).convert("RGBA") for image in RGB],
    "CMYK": lambda folder: [Image.fromarray(image).convert("CMYK") for image in RGB],
    "opened sideways": opened_sideways,
    "paths": as_files,
    "series of paths": lambda folder: pd.Series(map(str, as_files(folder)), index=range(9, 3, -1)),
}
WHOLES = {
    "tensor": lambda folder: tensor(RGB / 255).requires_grad_(),
    "h5py dataset": lambda folder: h5py.File(in_hdf5(folder))["group/images"],
    "folder": lambda folder: as_files(folder)[0].parent,
    "folder of arrays": lambda folder: as_files(folder, "npy")[0].parent,
    "HDF5 file": in_hdf5,
    "MATLAB file": in_matlab,
    "multi-page TIFF": as_pages,
    "named axes": lambda folder: hmax.open_images(RGB.transpose(2, 1, 3, 0), layout="whcn"),
}
CHANNELS_FIRST = {
    "channels first": lambda folder: RGB.transpose(0, 3, 1, 2),
    "tensors": lambda folder: list(tensor(RGB).permute(0, 3, 1, 2)),
}
FORMS = LISTS | WHOLES | CHANNELS_FIRST


@pytest.fixture(scope="module", params=FORMS)
def form(request, tmp_path_factory):
    return request.param, FORMS[request.param](tmp_path_factory.mktemp("images"))


@each_estimator
def test_a_model_answers_alike_to_every_form_of_the_same_pictures(name, form):
    kind, images = form
    if name == "face patches" and kind in CHANNELS_FIRST:  # there they would be three views
        images = hmax.open_images(images)
    assert_allclose(respond(fitted(name), images), respond(fitted(name), RGB), atol=2e-3)


def test_so_do_the_workflows_and_the_detector(form):
    kind, images = form
    model, classifier = fitted("learned"), fitted("classifier")
    assert_allclose(hmax.features(images, model=model), model.transform(RGB), atol=1e-4)
    assert_allclose(hmax.rdm(images, model=model), hmax.rdm(RGB, model=model), atol=1e-3)
    assert_array_equal(hmax.predict(classifier, images).labels, classifier.predict(RGB))
    learner = hmax.HMAX(**SMALL, learning="sample")
    assert_allclose(hmax.learn(images, learner).alpha_, learner.fit(RGB).alpha_, atol=1e-4)
    trained = hmax.train(images, LABELS, model=ESTIMATORS["pixel window"], folds=0).model
    assert_allclose(respond(trained, RGB), respond(fitted("pixel window"), RGB), atol=0.02)
    if kind not in WHOLES:
        assert_allclose(
            respond(fitted("detector"), images), respond(fitted("detector"), RGB), atol=0.02
        )


@pytest.mark.parametrize("name", [*ESTIMATORS, "detector"])
def test_grey_pictures_in_every_form(name):
    backwards = list(range(255, -1, -1))
    palettes = [Image.fromarray(image).convert("P").remap_palette(backwards) for image in GREY]
    expected = respond(fitted(name), GREY)
    for images in palettes, GREY[..., None], GREY.astype(int), hmax.open_images(GREY[:, None]):
        images = images.singly() if name == "detector" and hasattr(images, "names") else images
        assert_allclose(respond(fitted(name), images), expected, atol=2e-3)


@pytest.mark.parametrize("name", [*ESTIMATORS, "detector"])
def test_a_bad_image_is_named(name, tmp_path):
    (tmp_path / "junk.png").write_text("junk")
    for image, cause in (tmp_path / "junk.png", r"junk\.png"), (GREY[0] * np.nan, "image.* NaN"):
        with pytest.raises(ValueError, match=cause):
            respond(fitted(name), [GREY[0], image])


@pytest.mark.parametrize("name", [*ESTIMATORS, "detector"])
def test_a_model_survives_saving_pickling_and_new_parameters(name, tmp_path):
    changes = {
        "preset": "serre2002", "matching": "correlation", "locality": 5.0, "image_size": 90,
        "object_size": 0.9, "n_strips": 3, "nonlinearity": "square", "features": "c1", "sigma": 9,
        "window": 60, "model__preset": "contrast", "preparation": hmax.Preparation(size=70),
    }  # fmt: skip
    model, expected = pickle.loads(pickle.dumps(fitted(name))), respond(fitted(name), RGB)
    model.set_params(**{key: changes[key] for key in changes.keys() & model.get_params()})
    assert_array_equal(respond(model, RGB), expected)
    hmax.save(model, tmp_path / "m.hmax")
    loaded = hmax.load(tmp_path / "m.hmax")
    assert_array_equal(respond(loaded, RGB), expected)
    if name != "detector":
        recorded = (hmax.features(RGB, model=each).parameters for each in (model, fitted(name)))
        assert next(recorded) == next(recorded)
        assert_array_equal(respond(clone(loaded).fit(RGB, LABELS), RGB), expected)


@each_estimator
def test_features_and_rdms_of_every_layer(name):
    model = fitted(name)
    responses, found = model.responses(RGB[:3]), hmax.features(RGB[:3], model=model, layer="all")
    assert list(responses) == found.layers == model.layers
    assert len(set(found.columns)) == found.values.shape[1]
    rdms = hmax.rdm(found, layer="all", metric="euclidean")
    for layer, values in responses.items():
        assert_array_equal(found.layer(layer), values)
        assert_array_equal(model.responses(RGB[:3], [layer])[layer], values)
        assert rdms[layer].values[0, 1] == pytest.approx(
            np.linalg.norm(values[0] - values[1]), 1e-3
        )
        for field, column in model.units(layer, (56, 64)).items():
            assert column.shape == values.shape[1:]
            assert_array_equal(found.layer(layer).units[field], column)
    if not is_classifier(model):
        assert_array_equal(hmax.features(RGB, model=model), model.transform(RGB))


@each_estimator
def test_pandas_output(name):
    expected = respond(fitted(name), RGB)
    with sklearn.config_context(transform_output="pandas"):
        model = clone(ESTIMATORS[name]).fit(RGB, pd.Series(LABELS))
        found = respond(model, RGB)
        assert type(hmax.features(RGB, model=model).values) is np.ndarray
    assert_array_equal(found, expected)
    if not is_classifier(model):
        assert list(found.columns) == list(model.get_feature_names_out())


# check_estimator runs almost nothing on estimators of images, so its checks are called by name.
@pytest.mark.parametrize(
    "check",
    [
        "check_estimator_cloneable",
        "check_estimator_repr",
        "check_no_attributes_set_in_init",
        "check_get_params_invariance",
        "check_set_params",
        "check_valid_tag_types",
        "check_mixin_order",
    ],
)
@pytest.mark.parametrize(
    "model", [*ESTIMATORS.values(), hmax.Detector()], ids=[*ESTIMATORS, "detector"]
)
def test_the_conventions_of_scikit_learn(model, check):
    getattr(estimator_checks, check)(type(model).__name__, clone(model))


def as_images(rows):
    """An image for each row of the tables that scikit-learn's checks make."""
    phases = np.asarray(rows, float).sum(axis=1)[:, None, None] * np.outer(*[np.arange(24)] * 2)
    return 1 + np.cos(phases)


@pytest.mark.parametrize(
    "check",
    [
        "check_estimators_fit_returns_self",
        "check_estimators_overwrite_params",
        "check_dont_overwrite_parameters",
        "check_dict_unchanged",
        "check_readonly_memmap_input",
        "check_fit_score_takes_y",
        pytest.param("check_estimators_dtypes", marks=pytest.mark.slow),
        pytest.param("check_pipeline_consistency", marks=pytest.mark.slow),
        pytest.param("check_fit_idempotent", marks=pytest.mark.slow),
        pytest.param("check_methods_subset_invariance", marks=pytest.mark.slow),
        pytest.param("check_methods_sample_order_invariance", marks=pytest.mark.slow),
    ],
)
@pytest.mark.parametrize("name", [name for name in ESTIMATORS if name != "colour"])
def test_the_behaviour_that_scikit_learn_expects(name, check, monkeypatch):
    def open_table(opener, images, original=Opener.open):
        return original(opener, as_images(images) if np.ndim(images) == 2 else images)

    def unnest_table(images, original=_model.unnest):
        return original(as_images(images))

    monkeypatch.setattr(Opener, "open", open_table)
    monkeypatch.setattr(_model, "unnest", unnest_table)
    getattr(estimator_checks, check)(name, clone(ESTIMATORS[name]))
