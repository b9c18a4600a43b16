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
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV

import hmax
from hmax import stimuli
from hmax._estimators import read_out
from hmax._estimators.augmentation import AUGMENTATIONS, altered_copies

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


@pytest.mark.slow
@pytest.mark.parametrize(
    ("angles", "count"),
    [((-45, 45), 10), ((-12, 12), 10), ((0, 60, 120), 10), ((-60, -12, 12, 60), 8)],
)
def test_defaults_tell_tilts_apart_at_any_image_size(angles, count):
    y = np.tile(angles, count)
    model = hmax.HMAXClassifier(random_state=0).fit(gratings(y), y)
    for shape in (64, 64), (32, 32), (150, 260):
        assert model.score(gratings(y, shape, seed=1), y) == 1


@pytest.mark.slow
def test_defaults_read_tiny_digits():
    images, y = (digits := load_digits()).images, digits.target
    model = hmax.HMAXClassifier(random_state=0).fit(images[:300], y[:300])
    assert model.image_size_ == 96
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
    assert model.score(images[60:], y[60:]) > 0.98
    assert model.locality_ < 0.5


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
    images, people, seen = orl["images"], orl["subject"], np.arange(400) % 10 < 3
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


def test_scores_are_a_linear_read_out_of_its_features(fitted):
    pooled = hmax.features(IMAGES, model=fitted).values
    np.testing.assert_allclose(
        pooled @ fitted.coef_[0] + fitted.intercept_, fitted.decision_function(IMAGES), atol=1e-5
    )


def test_colour_alone_tells_classes_apart():
    grey = stimuli.scene_crops(24, 48, random_state=0)[..., None]
    tints = np.array([[1, 0.6, 0.8], [0.7, 0.75, 0.8]])  # of about one luminance
    y = np.arange(24) % 2
    images = grey * tints[y, None, None]
    assert clone(SMALL).fit(images[:12], y[:12]).score(images[12:], y[12:]) == 1


def test_place_alone_tells_classes_apart_unless_locality_is_zero():
    rng, y = np.random.default_rng(0), np.arange(60) % 2
    images = np.zeros((60, 64, 64))
    for image, label in zip(images, y, strict=True):
        top, left = rng.integers(24, 32), rng.integers(14, 20) + 22 * label
        image[top : top + 8, left : left + 8] = 1
    chosen, blind = (
        clone(SMALL).set_params(locality=locality).fit(images[:20], y[:20])
        for locality in (None, 0)
    )
    assert chosen.score(images[20:], y[20:]) == 1
    units = hmax.features(images[:1], model=blind)
    assert not blind.coef_[0, [name.startswith("c2") for name in units.columns]].any()


def test_weights_decide_between_labels_that_disagree():
    images, y = [*IMAGES, *IMAGES], np.r_[TILTS, -TILTS]
    for weights, expected in ([9, 1], TILTS), ([1, 9], -TILTS):
        model = clone(SMALL).fit(images, y, sample_weight=np.repeat(weights, 8))
        np.testing.assert_array_equal(model.predict(IMAGES), expected)


def test_a_weight_of_zero_leaves_an_image_out_and_the_unit_of_weights_is_free(fitted):
    images, y = [*IMAGES, IMAGES[0], IMAGES[1]], [*TILTS, 30, 77]
    model = clone(SMALL).fit(images, y, sample_weight=[1e-30] * 8 + [0, 0])
    np.testing.assert_array_equal(model.decision_function(IMAGES), fitted.decision_function(IMAGES))


@pytest.mark.parametrize("weights", [[1] * 7, [0] * 8, [1, -1] * 4, [1, np.inf] * 4, ["1"] * 8])
def test_bad_weights_are_explained(weights):
    with pytest.raises(ValueError, match="sample_weight"):
        clone(SMALL).fit(IMAGES, TILTS, sample_weight=weights)


@pytest.mark.parametrize("wrong", [0, 0.35])
def test_probabilities_are_as_sure_as_the_labels_allow(wrong):
    rng, y = np.random.default_rng(0), np.arange(600) % 3
    images = gratings(60 * y, (24, 24))
    y = np.where(rng.random(600) < wrong, (y + rng.integers(1, 3, 600)) % 3, y)
    model = clone(SMALL).set_params(augment=()).fit(images[:300], y[:300])
    odds = model.predict_proba(images[300:])
    np.testing.assert_allclose(odds.sum(axis=1), 1)
    np.testing.assert_array_equal(odds.argmax(axis=1), model.predict(images[300:]))
    assert odds.max(axis=1).mean() == pytest.approx(np.mean(odds.argmax(1) == y[300:]), abs=0.07)


@pytest.mark.parametrize("are_wrong", [False, True])
def test_copies_lose_their_weight_only_if_they_do_harm(are_wrong):
    rng, labels, families = np.random.default_rng(0), np.arange(240) % 3, np.arange(240) % 120
    shown = (labels + (np.arange(240) >= 120) * are_wrong) % 3
    values = rng.uniform(0, 2**15, (240, 60)) + 2**15 * (np.arange(60) % 3 == shown[:, None])
    features = read_out.TrainingFeatures([values.astype(np.uint16)] * 2, [True, False], families, 1)
    judged, unjudged = (features.fit(labels, np.ones(240), 0.5, 1, n) for n in (120, None))
    assert np.array_equal(judged.weights, unjudged.weights) != are_wrong
    assert np.mean(features.scores(judged, np.arange(120)).argmax(axis=1) == labels[:120]) > 0.95


def test_one_image_of_each_class_is_enough():
    model = clone(SMALL).fit(IMAGES[:2], TILTS[:2])
    assert model.score(IMAGES, TILTS) == 1
    assert 0.5 < model.predict_proba(IMAGES[2:3]).max() < 1


def test_the_evidence_lies_on_the_object_and_adds_up_to_the_score():
    def scene(angle, top, left, seed):
        image = np.zeros((120, 160))
        image[top : top + 40, left : left + 40] = gratings([angle], (40, 40), seed)[0] / 3
        return image

    places = np.random.default_rng(0).integers([80, 120], size=(12, 2))
    y = np.resize([-45, 45], 12)
    images = [scene(y[i], *places[i], i) for i in range(12)]
    model = clone(SMALL).set_params(image_size=96, n_parts=32, augment=()).fit(images, y)
    both = scene(45, 70, 10, 20) + scene(-45, 10, 110, 21)
    for label, sign, (row, col) in (45, 1, (90, 30)), (-45, -1, (30, 130)):
        evidence = model.evidence(both, label)
        assert evidence.shape == both.shape
        assert np.hypot(*np.subtract(np.divmod(evidence.argmax(), 160), (row, col))) < 25
        score = model.decision_function([both])[0] - model.intercept_[0]
        assert evidence.sum() == pytest.approx(sign * score, abs=1e-4)
    with pytest.raises(ValueError, match="the classes are -45, 45"):
        model.evidence(both, "cat")


@pytest.mark.parametrize(("block_rows", "tolerance"), [(5000, 1e-3), (25, 0.05)])
def test_the_read_out_is_ridge_regression_in_one_block_or_many(block_rows, tolerance, monkeypatch):
    monkeypatch.setattr(read_out, "BLOCK_ROWS", block_rows)
    rng, labels = np.random.default_rng(0), np.arange(90) % 3
    maps = [rng.integers(2**16, size=(90, width), dtype=np.uint16) for width in (200, 100)]
    weights = rng.uniform(0.5, 2, 90) * (np.arange(90) > 9)
    features = read_out.TrainingFeatures(maps, [True, False], np.arange(90), 2)
    found = features.fit(labels, weights, ridge=0.5, locality=3)
    scaled = [
        (each - each.mean(axis=0)) * np.sqrt(share / each.var(axis=0).sum())
        for each, share in zip(maps, (0.75, 0.25), strict=True)
    ]
    ridge = Ridge(alpha=0.5).fit(np.hstack(scaled), 2 * np.eye(3)[labels] - 1, weights)
    expected = ridge.predict(np.hstack(scaled))
    np.testing.assert_allclose(features.scores(found, np.arange(90)), expected, atol=tolerance)


def test_left_out_scores_are_those_of_a_fit_without_the_family():
    rng, labels, families = np.random.default_rng(0), np.arange(30) % 3, np.arange(30) % 12
    maps = [rng.integers(2**16, size=(30, 40), dtype=np.uint16) for _ in range(2)]
    features = read_out.TrainingFeatures(maps, [True, False], families, 1)
    targets = 2 * np.eye(3)[labels] - 2 / 3
    solver = read_out._Solver(features.blocks[0], 1.0, np.full(30, 0.5, np.float32))
    _, errors = features._left_out(solver, targets, labels)
    for family in 0, 11:
        own = np.flatnonzero(families == family)
        refitted = features.scores(features.fit(labels, 1.0 * (families != family), 0.5, 1), own)
        np.testing.assert_allclose((targets - errors)[own] - 1 / 3, refitted, atol=0.01)


def test_a_rare_class_is_still_predicted():
    y = np.array([-30] * 40 + [30] * 2)
    assert clone(SMALL).fit(gratings(y), y).score(IMAGES, TILTS) == 1


def test_flat_images_give_finite_scores():
    flat = np.zeros((4, 16, 16))
    assert np.isfinite(clone(SMALL).fit(flat, [0, 1, 0, 1]).decision_function(IMAGES)).all()


@pytest.mark.parametrize(
    "change",
    [
        {"locality": 0},
        {"whitening": 0},
        {"n_parts": 0},
        {"augment": ()},
        {"augment": "blur"},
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
        ({"patch_size": 15}, TILTS, "image_size"),
        ({"locality": -1}, TILTS, "locality"),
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
