import copy
import pickle

import numpy as np
import pytest
from PIL import Image, ImageDraw
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import hmax
from hmax import stimuli

SCENES = stimuli.scene_crops(12, 160, random_state=0)


def with_sign(scene, x, y, width, mirrored=False):
    """Paste a sign that is half as high as it is wide, and unlike its mirror image."""
    sign = Image.new("L", (120, 60), 230)
    ImageDraw.Draw(sign).text((60, 30), "F4", 20, anchor="mm", font_size=60, stroke_width=1)
    if mirrored:
        sign = sign.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    picture = Image.fromarray(scene)
    picture.paste(sign.resize((width, width // 2)), (x, y))
    return np.asarray(picture)


CROPS = [with_sign(s, 10, 5, 80)[:50, :100] for s in stimuli.scene_crops(30, 100, random_state=1)]


@pytest.fixture(scope="module")
def signs():
    scenes = [*SCENES, with_sign(SCENES[0], 20, 40, 110, mirrored=True)]
    settings = {"margin": 0.1, "mirror": False, "n_threads": 1, "random_state": 0}
    return hmax.Detector((16, 16), n_steps=120, **settings).fit(CROPS, scenes)


@pytest.fixture(scope="module")
def street():
    scene = stimuli.scene_crops(1, 400, split="test", random_state=0)[0]
    scene = with_sign(with_sign(scene, 30, 40, 60), 180, 250, 170)
    return with_sign(scene, 220, 60, 100, mirrored=True)


def test_a_new_class_is_found_at_any_size_but_not_mirrored(signs, street):
    small, large = sorted(box for box, _ in signs.detect(street))
    np.testing.assert_allclose(small, (30, 40, 90, 70), atol=6)
    np.testing.assert_allclose(large, (180, 250, 350, 335), atol=17)


def test_copies_detect_alike(signs, street, tmp_path):
    hmax.save(signs, tmp_path / "signs.hmax")
    for twin in hmax.load(tmp_path / "signs.hmax"), pickle.loads(pickle.dumps(signs)):
        assert twin.detect(street) == signs.detect(street)
    with pytest.raises(NotFittedError):
        clone(signs).detect(street)


def test_one_seed_gives_one_model_on_any_threads():
    one, three = (
        hmax.Detector((16, 32), n_steps=12, n_threads=n, random_state=3).fit(CROPS, SCENES[:2])
        for n in (1, 3)
    )
    np.testing.assert_equal(one.stages_, three.stages_)


@pytest.mark.parametrize("shape", [(1, 1), (30, 90), (90, 30)])
def test_the_smallest_windows_and_blank_pictures_train_a_sound_model(shape, tmp_path):
    blank = np.zeros((1, 60, 60))
    detector = hmax.Detector((16,), window=26, n_steps=12).fit([np.zeros(shape)], blank)
    hmax.save(detector, tmp_path / "d.hmax")
    assert hmax.load(tmp_path / "d.hmax").detect(blank[0]) == []


@pytest.mark.parametrize(
    "damage",
    [
        lambda stage: stage.update(prototypes=stage["prototypes"][:, :, :, :8]),
        lambda stage: stage.update(biases=np.tile(stage["biases"], (2, 1))),
        lambda stage: stage.update(weights=np.tile(stage["weights"], (1, 2, 1, 1))),
        lambda stage: stage.update(weights=stage["weights"] * np.float32("nan")),
        lambda stage: stage.update(floor=None),
    ],
)
def test_a_damaged_model_file_is_refused(signs, damage, tmp_path):
    broken = copy.deepcopy(signs)
    damage(broken.stages_[1])
    hmax.save(broken, tmp_path / "broken.hmax")
    with pytest.raises(ValueError, match=r"broken\.hmax"):
        hmax.load(tmp_path / "broken.hmax")


@pytest.mark.parametrize(
    ("settings", "crops", "scenes", "message"),
    [
        ({"n_prototypes": 64}, CROPS, SCENES, "for each stage"),
        ({"n_prototypes": (16, 50)}, CROPS, SCENES, "multiples of 16"),
        ({"n_prototypes": ()}, CROPS, SCENES, "number of stages"),
        ({"window": 8}, CROPS, SCENES, "window"),
        ({"margin": 0.5}, CROPS, SCENES, "margin"),
        ({"n_steps": 0}, CROPS, SCENES, "n_steps"),
        ({}, [], SCENES, "crops is empty"),
        ({}, CROPS, [], "scenes is empty"),
        ({}, CROPS, np.ones(30), r"scenes\[0\] has shape"),
        ({}, [np.full((30, 30), np.nan)], SCENES, r"crops\[0\] holds NaN"),
        ({}, [np.ones((10, 80))], SCENES, "8 times as wide"),
        ({}, CROPS, [SCENES[0], np.ones((20, 90))], r"scenes\[1\] is 20 x 90"),
    ],
)
def test_bad_training_input_is_named(settings, crops, scenes, message):
    with pytest.raises(ValueError, match=message):
        hmax.Detector(**settings).fit(crops, scenes)
