import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import arrays
from scipy.stats import rankdata
from skimage.feature import hog
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import roc_auc_score
from sklearn.svm import SVC

import hmax
from hmax import stimuli
from hmax.baselines import HOGWindowSVM, PixelWindowSVM
from hmax.baselines._hog import hog_blocks
from hmax_core.equalise import equalise

MODELS = [PixelWindowSVM(), PixelWindowSVM(1), HOGWindowSVM()]


@pytest.fixture(scope="module")
def training():
    images = [*stimuli.faces(15, random_state=0), *stimuli.scene_crops(30, random_state=0)]
    return images, np.arange(45) < 15


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_faces_are_found_away_from_the_middle(model, training, tmp_path):
    model = clone(model).set_params(random_state=0, n_threads=1).fit(*training)
    scenes = stimuli.scene_crops(30, split="test", random_state=1)
    faces = [
        stimuli.render_head(i, shift=(22 * (-1) ** i, 12), eye_distance=29 + i, background=scene)
        for i, scene in enumerate(scenes[:10])
    ]
    images = [*faces, *scenes, np.zeros((20, 300))]
    scores = model.decision_function(images)
    assert roc_auc_score(np.arange(41) < 10, scores) > 0.95
    np.testing.assert_array_equal(model.predict(images), scores > 0)

    again = clone(model).set_params(n_threads=3).fit(*training)
    hmax.save(again, tmp_path / "m.hmax")
    np.testing.assert_array_equal(hmax.load(tmp_path / "m.hmax").decision_function(images), scores)


@pytest.mark.parametrize("degree", [1, 2])
def test_the_multiplied_out_svm_is_libsvm_s(degree):
    windows = np.random.default_rng(0).normal(0, 0.3, (60, 10)).astype(np.float32)
    is_object = windows[:40, 0] ** 2 + windows[:40, 1] > 0.2
    model = PixelWindowSVM(degree)
    model._fit_svm(windows[:40], is_object)
    svm = SVC(kernel="poly", degree=degree, gamma=1, coef0=1, class_weight="balanced")
    expected = svm.fit(windows[:40], is_object).decision_function(windows)
    np.testing.assert_allclose(model._score(windows), expected, atol=5e-3)


def test_a_window_ignores_gain_a_brightness_plane_and_its_corners():
    window = np.random.default_rng(0).random((19, 19), np.float32)
    changed = 0.5 * window + np.tensordot([0.03, -0.02], np.indices(window.shape), 1)
    changed[0, 0] = changed[-1, -1] = 9
    first, second = (PixelWindowSVM()._windows(w.astype(np.float32)) for w in (window, changed))
    assert np.vdot(first, second) == pytest.approx(1, abs=1e-3)


@given(arrays(np.uint8, (3, 40)))
def test_equalising_gives_centred_ranks(levels):
    windows = levels.astype(np.float32)
    equalise(windows, np.zeros(3, np.float32), np.full(3, 255, np.float32))
    expected = (rankdata(levels, axis=1) - 20.5) / 40 * np.sqrt(12 / 40)
    np.testing.assert_allclose(windows, expected, atol=1e-6)


def test_blocks_are_scikit_image_s():
    image = np.random.default_rng(0).random((48, 66), np.float32)
    expected = hog(image, 9, (6, 6), (2, 2), transform_sqrt=True, feature_vector=False)
    np.testing.assert_allclose(hog_blocks(image), expected.reshape(7, 10, 36), atol=1e-5)


@pytest.mark.parametrize(
    ("model", "y", "cause"),
    [
        (HOGWindowSVM(), [0, 1, 2], "3 classes"),
        (HOGWindowSVM(object_size=0), [0, 1, 1], "object_size"),
        (PixelWindowSVM(3), [0, 1, 1], "degree"),
        (PixelWindowSVM(n_scales=0), [0, 1, 1], "n_scales"),
    ],
)
def test_bad_input_is_explained(model, y, cause, training):
    with pytest.raises(ValueError, match=cause):
        model.fit(training[0][:3], y)
    with pytest.raises(NotFittedError):
        model.predict(training[0][:3])
