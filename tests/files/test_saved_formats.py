"""Files that earlier releases saved must keep opening, and keep giving the same numbers.

Each folder of `saved` holds the files of one format, and in expected.npz the answers that they gave
when they were saved. Never remake the folder of a released format.
"""

from pathlib import Path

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
def test_a_saved_model_still_gives_its_numbers(path, monkeypatch):
    monkeypatch.chdir(path.parent)  # one names a patch file beside it
    with np.load("expected.npz") as expected:
        found = respond(path.stem, hmax.load(path), expected["images"])
        np.testing.assert_allclose(found, expected[path.stem], atol=1e-4)
