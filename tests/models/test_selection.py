import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import hmax
from hmax._estimators.selection import SelectPrototypes, selectivity

Y = np.arange(24) % 2
IMAGES = np.random.default_rng(0).uniform(50, 90, (24, 48, 48))
IMAGES[Y == 1, 20:26] = 255  # A horizontal bar.


@given(arrays(np.int8, (12, 3), elements=st.integers(0, 4)), st.integers(2, 4))
def test_selectivity_is_the_most_telling_roc_area(features, n_classes):
    labels = np.arange(12) % n_classes
    areas = np.array(
        [[roc_auc_score(labels == k, f) for f in features.T] for k in range(n_classes)]
    )
    np.testing.assert_allclose(selectivity(features, labels), np.maximum(areas, 1 - areas).max(0))


@pytest.mark.parametrize("criterion", ["roc", "mutual_information"])
def test_the_prototype_of_the_bar_is_kept(criterion):
    bar = hmax.HMAX().c1(IMAGES[1])[0][:, 4:7, 4:7]
    blanks = np.zeros((3, 4, 1, 1))
    model = hmax.HMAX(prototypes=[blanks, np.array([0 * bar, bar])], alpha="fit")
    with_blank = np.pad(IMAGES, [(0, 0), (0, 0), (0, 48)], constant_values=70)
    selector = SelectPrototypes(model, 1, criterion).fit(with_blank, Y)
    assert selector.support_.tolist() == [False] * 4 + [True]
    np.testing.assert_array_equal(selector.model_.prototypes_, [[bar]])


@pytest.mark.parametrize("settings", [{}, {"locality": 2, "matching": "correlation"}])
def test_the_smaller_model_gives_the_kept_columns(settings, tmp_path):
    model = hmax.HMAX(n_prototypes=6, patch_size=(2, 3), random_state=0, **settings)
    selector = SelectPrototypes(model, 8).fit(IMAGES, Y)
    assert not hasattr(model, "prototypes_")
    assert selector.scores_[selector.support_].min() >= selector.scores_[~selector.support_].max()
    assert len(selector.get_feature_names_out()) == 8
    hmax.save(selector.model_, tmp_path / "small.hmax")
    expected = model.fit_transform(IMAGES, Y)[:, selector.support_]
    for small in selector, hmax.load(tmp_path / "small.hmax"):
        np.testing.assert_allclose(small.transform(IMAGES), expected, atol=1e-5)


def test_it_is_a_step_of_a_pipeline():
    selector = SelectPrototypes(hmax.HMAX(n_prototypes=10, patch_size=3, random_state=0), 2)
    assert cross_val_score(make_pipeline(selector, SVC()), IMAGES, Y, cv=2).min() == 1


@pytest.mark.parametrize(
    ("arguments", "y", "cause"),
    [((5,), Y, "n_prototypes .* to 4"), ((2, "auc"), Y, "criterion"), ((2,), 0 * Y, "one class")],
)
def test_bad_input_is_explained(arguments, y, cause):
    with pytest.raises(ValueError, match=cause):
        SelectPrototypes(hmax.HMAX(n_prototypes=4, patch_size=2), *arguments).fit(IMAGES, y)
