"""Files that earlier releases saved must keep opening, and keep giving the same numbers.

Each folder of `saved` holds the files of one format, and in expected.npz the answers that they gave
when they were saved. Never remake the folder of a released format.
"""

import warnings
from pathlib import Path

import joblib
import numpy as np
import pytest

import hmax

SAVED = Path(__file__).parent / "saved"


def respond(name, model, images):
    if name == "detector":
        return [[*found.box, found.score] for image in images for found in model.detect(image)[:1]]
    if name == "resized":
        return hmax.features(images, model=model).values
    if name == "trained":
        return hmax.predict(model, images).scores[:, 1]
    if name == "unfitted":
        return model.fit(images).transform(images)
    return (getattr(model, "decision_function", None) or model.transform)(images)


@pytest.mark.parametrize(
    "path", sorted(SAVED.glob("*/*.hmax")), ids=lambda path: f"{path.parent.name}/{path.stem}"
)
def test_a_saved_model_still_gives_its_numbers(path, monkeypatch, tmp_path):
    monkeypatch.chdir(path.parent)  # one names a patch file beside it
    with np.load("expected.npz") as expected:
        found = respond(path.stem, hmax.load(path), expected["images"])
        np.testing.assert_allclose(found, expected[path.stem], atol=1e-4)
        hmax.save(hmax.load(path), tmp_path / "again.hmax")
        found = respond(path.stem, hmax.load(tmp_path / "again.hmax"), expected["images"])
        np.testing.assert_allclose(found, expected[path.stem], atol=1e-4)


def test_the_pickles_of_the_first_release_give_their_numbers_too():
    folder = SAVED / "format-1"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of another version of scikit-learn
        models = joblib.load(folder / "pickles.joblib")
    with np.load(folder / "expected.npz") as expected:
        for name, model in models.items():
            found = respond(name, model, expected["images"])
            np.testing.assert_allclose(found, expected[name], atol=1e-4)


def test_a_classifier_of_the_first_design_says_what_it_lacks():
    model = hmax.load(SAVED / "format-1/trained.hmax")
    image = hmax.stimuli.scene_crops(1, 64, random_state=0)[0]
    assert not hasattr(model, "predict_proba")
    assert hmax.predict(model, [image]).probabilities is None
    with pytest.raises(ValueError, match="train it again"):
        model.evidence(image)


@pytest.mark.parametrize("name", ["stock", "colour", "pnas2007", "natural", "standard"])
def test_a_name_never_changes_its_numbers(name):
    with np.load(SAVED / "named.npz") as expected:
        found = hmax.get_model(name).transform(expected["images"])
        np.testing.assert_allclose(found[:, ::8], expected[name], atol=1e-4)
