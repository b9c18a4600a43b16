"""Files that earlier releases saved must keep opening, and keep giving the same numbers.

When the format version rises, run this file as a script to add a folder for it. Never remake the
folder of a released version.
"""

from pathlib import Path

import numpy as np
import pytest

import hmax
from hmax.files.models import FORMAT_VERSION

SAVED = Path(__file__).parent / "saved"


def respond(model, images):
    return (getattr(model, "decision_function", None) or model.transform)(images)


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
@pytest.mark.parametrize("name", ["standard", "natural", "learned", "classifier"])
def test_a_saved_model_still_gives_its_numbers(version, name):
    folder = SAVED / f"format-{version}"
    with np.load(folder / "expected.npz") as expected:
        found = respond(hmax.load(folder / f"{name}.hmax"), expected["images"])
        np.testing.assert_allclose(found, expected[name], atol=1e-4)


if __name__ == "__main__":
    images = np.array([hmax.stimuli.render_head(person, size=64) for person in range(4)])
    filters = hmax.CustomFilters([hmax.GaborFilters(angles=(0, 60, 120))(7)])
    preset = hmax.Preset(filters, [hmax.Band([7], 8)])
    small = {"n_prototypes": 4, "patch_size": [2, 3], "random_state": 0}
    models = {
        "standard": hmax.StandardHMAX(),
        "natural": hmax.HMAX(prototypes="natural"),
        "learned": hmax.learn(images, hmax.HMAX(preset, locality=1.0, **small)),
        "classifier": hmax.HMAXClassifier(n_parts=4, C=10, **small).fit(images, list("abca")),
    }
    folder = SAVED / f"format-{FORMAT_VERSION}"
    folder.mkdir(parents=True)
    for name, model in models.items():
        hmax.save(model, folder / f"{name}.hmax")
    expected = {name: respond(model, images[:2]) for name, model in models.items()}
    np.savez_compressed(folder / "expected.npz", images=images[:2], **expected)
