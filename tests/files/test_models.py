import json
import pickle

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline

import hmax
from hmax._saving.model_files import fingerprint, load, save

IMAGES = np.random.default_rng(0).integers(0, 256, (6, 48, 48), np.uint8)
SMALL = {"n_prototypes": 4, "patch_size": 3, "patches_per_image": 5, "random_state": 0}
OWN_PRESET = hmax.Preset(
    hmax.CustomFilters([np.random.default_rng(1).normal(size=(3, 5, 5))]), [hmax.Band([5], 4)]
)


def reloaded(model, tmp_path):
    save(model, tmp_path / "m.hmax")
    return load(tmp_path / "m.hmax")


@pytest.mark.parametrize(
    "model",
    [
        hmax.StandardHMAX("riesenhuber1999"),
        hmax.HMAX(**SMALL),
        hmax.HMAX(OWN_PRESET, **SMALL, locality=np.float32(2), output="distance"),
        hmax.HMAX(n_prototypes=4, patch_size=range(2, 4), random_state=np.random.RandomState(0)),
    ],
)
def test_a_loaded_model_gives_the_same_features(tmp_path, model):
    again = reloaded(model.fit(IMAGES), tmp_path)
    np.testing.assert_array_equal(again.transform(IMAGES), model.transform(IMAGES))
    assert fingerprint(again) == fingerprint(model)
    np.testing.assert_array_equal(again.fit_transform(IMAGES), model.fit_transform(IMAGES))


@pytest.mark.parametrize(
    "labels", [[0, 1], [True, False], ["é", "b", "c"], np.array(["a", "b"], object)]
)
def test_a_loaded_classifier_keeps_its_labels(tmp_path, labels):
    model = hmax.HMAXClassifier(**SMALL, n_parts=4, image_size=48).fit(IMAGES, np.resize(labels, 6))
    again = reloaded(model, tmp_path)
    np.testing.assert_array_equal(again.predict(IMAGES), model.predict(IMAGES), strict=True)
    np.testing.assert_array_equal(again.decision_function(IMAGES), model.decision_function(IMAGES))


def test_a_fitted_model_no_longer_needs_its_patch_file(tmp_path):
    hmax.write_patches([np.full((2, 4, 3, 3), 0.1)], tmp_path / "p.mat")
    model = hmax.HMAX(prototypes=tmp_path / "p.mat").fit(IMAGES)
    (tmp_path / "p.mat").unlink()
    np.testing.assert_array_equal(
        reloaded(model, tmp_path).transform(IMAGES), model.transform(IMAGES)
    )


def test_the_fingerprint_follows_the_numbers_but_not_the_threads():
    first, second = (hmax.HMAX(**SMALL, n_threads=count).fit(IMAGES) for count in (1, 2))
    assert fingerprint(first) == fingerprint(second)
    second.prototypes_ = second.prototypes_.replace(groups=[second.prototypes_[0] + 0.01])
    assert fingerprint(first) != fingerprint(second)


def test_what_cannot_be_saved_leaves_the_old_file(tmp_path):
    (tmp_path / "m.hmax").write_text("old")
    for model in (make_pipeline(hmax.HMAX()), hmax.HMAX(alpha=len), "model"):
        with pytest.raises(TypeError):
            save(model, tmp_path / "m.hmax")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_pickles_and_other_archives_are_refused(tmp_path):
    (tmp_path / "pickle.hmax").write_bytes(pickle.dumps(hmax.StandardHMAX()))
    np.savez(tmp_path / "objects.npz", hmax_model=np.array({}))
    for name in ("pickle.hmax", "objects.npz"):
        with pytest.raises(ValueError, match=name):
            load(tmp_path / name)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda d, a: d.update(format=99), "upgrade hmax"),
        (lambda d, a: d["model"].update(kind="pathlib.Path"), "no model of hmax"),
        (lambda d, a: d["model"]["learned"]["prototypes"].update(type="os"), "no model of hmax"),
        (lambda d, a: d["model"]["learned"].update(prototypes=1), "damaged"),
        (lambda d, a: d["model"]["settings"].update(colour=1), "colour"),
        (lambda d, a: a.update({"1": np.ones(3)}), "alpha"),
        (lambda d, a: a.update({"0": np.ones((4, 4, 3, 2))}), "shape"),
        (lambda d, a: a.update({"0": np.ones((4, 5, 3, 3))}), "channels"),
        (lambda d, a: a.update({"0": np.full((4, 4, 3, 3), np.nan)}), "NaN"),
        (lambda d, a: a.pop("1"), "damaged"),
    ],
)
def test_a_file_whose_parts_do_not_match_is_refused(tmp_path, change, cause):
    save(hmax.HMAX(**SMALL).fit(IMAGES), tmp_path / "m.npz")
    with np.load(tmp_path / "m.npz") as file:
        arrays = dict(file)
    description = json.loads(arrays["hmax_model"].item())
    change(description, arrays)
    np.savez(tmp_path / "m.npz", **{**arrays, "hmax_model": json.dumps(description).encode()})
    with pytest.raises(ValueError, match=f"m.npz: .*{cause}"):
        load(tmp_path / "m.npz")
