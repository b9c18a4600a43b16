"""The transformers in pipelines. test_contract.py has scikit-learn's own checks."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import hmax


@pytest.fixture(scope="module")
def gratings():
    rng = np.random.default_rng(0)
    y, x = np.mgrid[:40, :40]
    labels = np.arange(18) % 3
    images = [2 + np.cos((y, x, x + y)[label] + rng.random() * 6) for label in labels]
    return [image + rng.normal(0, 0.3, image.shape) for image in images], labels


def test_grid_search_over_a_pipeline(gratings):
    pipeline = make_pipeline(
        hmax.HMAX(n_prototypes=9, random_state=0), LinearSVC(C=100, dual=False)
    )
    grid = {
        "hmax__patch_size": [2, (3, 4)],
        "hmax__preset": ["gabor", hmax.get_preset("serre2002")],
    }
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(*gratings)
    assert search.best_score_ == 1
    assert search.cv_results_["mean_test_score"].min() > 2 / 3


@pytest.mark.parametrize("model", [hmax.StandardHMAX(), hmax.HMAX(n_prototypes=5)], ids=repr)
def test_pickles_and_feature_names(model, gratings):
    features = model.fit_transform(gratings[0])
    assert_array_equal(pickle.loads(pickle.dumps(model)).transform(gratings[0]), features)
    assert features.dtype == np.float32
    assert len(set(model.get_feature_names_out())) == features.shape[1]


def test_a_pipeline_with_given_prototypes_needs_no_fit(gratings):
    assert make_pipeline(hmax.HMAX(prototypes=[np.ones((2, 4, 3, 3))])).transform(
        gratings[0]
    ).shape == (18, 2)
    with pytest.raises(NotFittedError, match="call fit"):
        hmax.HMAX().transform(gratings[0])
