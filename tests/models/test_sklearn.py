"""The transformers as scikit-learn estimators."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn.utils import estimator_checks

import hmax

# check_estimator runs almost nothing on estimators of images, so its checks are called by name.
CHECKS_WITHOUT_DATA = [
    "check_estimator_cloneable",
    "check_estimator_repr",
    "check_no_attributes_set_in_init",
    "check_parameters_default_constructible",
    "check_get_params_invariance",
    "check_set_params",
    "check_valid_tag_types",
    "check_mixin_order",
]
CHECKS_WITH_DATA = [
    "check_estimators_fit_returns_self",
    "check_estimators_overwrite_params",
    "check_dont_overwrite_parameters",
    "check_dict_unchanged",
    "check_estimators_dtypes",
    "check_readonly_memmap_input",
    "check_pipeline_consistency",
    "check_fit_idempotent",
    "check_fit_score_takes_y",
    "check_methods_subset_invariance",
    "check_methods_sample_order_invariance",
]


def as_images(rows):
    """An image for each row of the tables that scikit-learn's checks make."""
    return np.cos(
        np.asarray(rows, float).sum(axis=1)[:, None, None] * np.outer(*[np.arange(24)] * 2)
    )


class OnTables:
    def fit(self, X, y=None):
        return super().fit(as_images(X), y)

    def transform(self, X):
        return super().transform(as_images(X))

    def fit_transform(self, X, y=None):
        return self.fit(X, y).transform(X)


class StandardOnTables(OnTables, hmax.StandardHMAX):
    pass


class LearnedOnTables(OnTables, hmax.HMAX):
    pass


@pytest.mark.parametrize("check", CHECKS_WITHOUT_DATA)
@pytest.mark.parametrize(
    "model", [hmax.StandardHMAX(), hmax.HMAX(), hmax.HMAXClassifier()], ids=repr
)
def test_conventions(model, check):
    getattr(estimator_checks, check)(type(model).__name__, clone(model))


@pytest.mark.parametrize("check", CHECKS_WITH_DATA)
@pytest.mark.parametrize("model", [StandardOnTables(), LearnedOnTables(n_prototypes=3)], ids=repr)
def test_behaviour(model, check):
    getattr(estimator_checks, check)(type(model).__name__, clone(model))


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
