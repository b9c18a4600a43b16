import copy
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image, ImageDraw
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.exceptions import NotFittedError
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV

import hmax
from hmax import stimuli
from hmax._backends.compiled.dictionary import standardise
from hmax._estimators.augmentation import AUGMENTATIONS, altered_copies
from hmax._estimators.whitening import whiten

SMALL = hmax.HMAXClassifier(
    n_prototypes=8, patch_size=4, n_parts=8, image_size=48, n_threads=1, random_state=0
)


def gratings(angles, shape=(64, 64), seed=0):
    rng = np.random.default_rng(seed)
    rows, cols = np.indices(shape) / np.sqrt(np.prod(shape))
    return np.array([
        np.sin(rng.uniform(30, 60) * (cols * np.cos(a) + rows * np.sin(a)) + rng.uniform(0, 7))
        + rng.normal(0, 0.3, shape)
        for a in np.radians(angles)
    ])  # fmt: skip


TILTS = np.resize([-30, 30], 8)
IMAGES = gratings(TILTS)


@pytest.fixture(scope="module")
def fitted():
    return clone(SMALL).fit(IMAGES, TILTS)


@pytest.mark.parametrize("angles", [(-45, 45), (-12, 12), (0, 60, 120)])
def test_defaults_tell_tilts_apart_at_any_image_size(angles):
    y = np.tile(angles, 10)
    model = hmax.HMAXClassifier(random_state=0).fit(gratings(y), y)
    for shape in (64, 64), (32, 32), (150, 260):
        assert model.score(gratings(y, shape, seed=1), y) == 1


def test_defaults_read_tiny_digits():
    images, y = (digits := load_digits()).images, digits.target
    model = hmax.HMAXClassifier(random_state=0).fit(images[:300], y[:300])
    assert model.image_size_ == 64
    assert model.score(images[1400:], y[1400:]) > 0.88  # An RBF SVM on the pixels gets 0.879.


@pytest.mark.slow
def test_defaults_find_small_shapes_anywhere():
    rng, y = np.random.default_rng(1), np.arange(150) % 3
    images = rng.normal(0, 5, (len(y), 100, 100))
    for image, label in zip(images, y, strict=True):
        picture = Image.new("L", (100, 100), 60)
        circle = *rng.uniform(18, 82, 2), rng.uniform(10, 16)
        ImageDraw.Draw(picture).regular_polygon(circle, (3, 4, 30)[label], rng.uniform(0, 360), 180)
        image += np.asarray(picture)
    model = hmax.HMAXClassifier(random_state=0).fit(images[:60], y[:60])
    assert model.score(images[60:], y[60:]) > 0.9


@pytest.mark.slow
def test_plain_faces_teach_it_harshly_lit_ones_whichever_label_sorts_last():
    train = [*stimuli.faces(30, random_state=0), *stimuli.scene_crops(60, random_state=0)]
    model = hmax.HMAXClassifier(random_state=0).fit(train, ["face"] * 30 + ["scene"] * 60)
    faces = stimuli.faces(50, "difficult", split="test", random_state=1)
    scenes = stimuli.scene_crops(100, split="test", random_state=1)
    assert roc_auc_score(np.arange(150) >= 50, model.decision_function([*faces, *scenes])) > 0.98


@pytest.mark.slow
def test_defaults_recognise_forty_people(data_dir):
    orl = np.load(data_dir / "orl.npz")
    images, people, seen = orl["images"], orl["subject"], np.arange(400) % 2 == 1
    model = hmax.HMAXClassifier(random_state=0).fit(images[seen], people[seen])
    assert model.score(images[~seen], people[~seen]) > 0.95


def test_scores_depend_on_the_seed_but_not_on_threads_or_company(fitted):
    scores = fitted.decision_function(IMAGES)
    again = clone(SMALL).set_params(n_threads=3).fit(list(IMAGES), TILTS)
    np.testing.assert_array_equal(again.decision_function(IMAGES), scores)
    np.testing.assert_allclose(
        fitted.decision_function([np.ones((9, 90)), IMAGES[3]])[1], scores[3]
    )
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(fitted)).predict(IMAGES), TILTS)
    other = clone(SMALL).set_params(random_state=1).fit(IMAGES, TILTS)
    assert (other.decision_function(IMAGES) != scores).all()


@given(arrays(np.uint8, (20, 24)), st.sampled_from([1 / 255, 257, 1e300]), st.integers(-300, 300))
def test_gain_and_offset_change_nothing(fitted, image, gain, offset):
    first, second = fitted.preprocess([image, (image + float(offset)) * gain])
    np.testing.assert_array_equal(first, second)


def test_scores_are_a_linear_read_out_of_c2(fitted):
    images = fitted.preprocess(IMAGES)
    c2 = np.hstack([fitted.features_.transform(images), fitted.parts_.transform(images)])
    np.testing.assert_allclose(
        c2 @ fitted.coef_[0] + fitted.intercept_, fitted.decision_function(IMAGES)
    )


def test_a_rare_class_is_still_predicted():
    y = np.array([-30] * 40 + [30] * 2)
    assert clone(SMALL).fit(gratings(y), y).score(IMAGES, TILTS) == 1


def test_flat_images_give_finite_scores():
    flat = np.zeros((4, 16, 16))
    assert np.isfinite(clone(SMALL).fit(flat, [0, 1, 0, 1]).decision_function(IMAGES)).all()


@pytest.mark.parametrize(
    "change",
    [
        {"matching": "euclidean"},
        {"locality": 0},
        {"whitening": 0},
        {"n_parts": 0},
        {"augment": ()},
        {"augment": "blur"},
        {"preset": "gabor"},
        {"patch_size": (2, 5)},
        {"patches_per_image": 3},
        {"C": 10},
    ],
)
def test_each_option_has_an_effect(fitted, change):
    model = clone(SMALL).set_params(**change).fit(IMAGES, TILTS)
    assert model.score(IMAGES, TILTS) == 1
    assert (model.decision_function(IMAGES) != fitted.decision_function(IMAGES)).all()


def test_a_file_whose_read_out_does_not_fit_is_refused(fitted, tmp_path):
    broken = copy.copy(fitted)
    broken.coef_ = fitted.coef_[:, 1:]
    hmax.save(broken, tmp_path / "m.hmax")
    with pytest.raises(ValueError, match="read-out does not fit"):
        hmax.load(tmp_path / "m.hmax")


def test_grid_search():
    assert GridSearchCV(SMALL, {"C": [0.05, 1]}, cv=2).fit(IMAGES, TILTS).best_score_ == 1


@pytest.mark.parametrize(
    ("change", "y", "cause"),
    [
        ({}, [1] * 8, "one class"),
        ({}, [0, 1], "one label for each"),
        ({}, [0, 1, np.nan, 1] * 2, "NaN"),
        ({}, ["a", None] * 4, "None"),
        ({}, np.linspace(0, 1, 8), "continuous"),
        ({"augment": ["mirror"]}, TILTS, "augment"),
        ({"augment": True}, TILTS, "augment"),
        ({"C": 0}, TILTS, "C must"),
        ({"image_size": 10**6}, TILTS, "image_size"),
        ({"patch_size": 30}, TILTS, "image_size"),
    ],
)
def test_bad_input_is_explained_and_leaves_it_unfitted(change, y, cause):
    model = clone(SMALL).set_params(**change)
    with pytest.raises(ValueError, match=cause):
        model.fit(IMAGES, y)
    with pytest.raises(NotFittedError):
        model.predict(IMAGES)


@pytest.mark.parametrize("image", [np.full((9, 9), np.nan), np.ones((7, 30)), np.ones((9, 9, 9))])
def test_a_bad_image_is_named(fitted, image):
    with pytest.raises(ValueError, match=r"images\[1\]"):
        fitted.predict([IMAGES[0], image])


@pytest.mark.parametrize("kind", AUGMENTATIONS)
def test_copies_differ_but_keep_left_and_right(kind):
    image = np.full((40, 60), 30, np.uint8)
    image[14:26, 20:27] = 255
    copies = altered_copies([image] * 20, [image * 0], [kind], np.random.RandomState(0))
    assert len({each.tobytes() for each in copies}) > 15
    assert np.mean(copies, axis=0)[:, :30].max() > 2 * np.mean(copies, axis=0)[:, 32:].max()


def test_whitening_discounts_what_varies_among_all_patches():
    rng = np.random.default_rng(0)
    common, telling = standardise(rng.normal(size=(2, 4, 3, 3)))
    background = rng.normal(size=(2000, 1, 1, 1)) * common + rng.normal(0, 0.05, (2000, 4, 3, 3))
    template = standardise(whiten((common + telling)[None], background, 1))[0]
    assert np.vdot(template, telling) > 0.9
    assert abs(np.vdot(template, common)) < 0.15
