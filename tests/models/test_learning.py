"""Learning prototypes and their widths."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances_argmin_min, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import hmax
from hmax._estimators.kmeans import kmeans


@pytest.fixture(scope="module")
def crops():
    return hmax.stimuli.scene_crops(12, 64, random_state=0)


def test_kmeans_is_as_good_as_scikit_learns(variant):
    rng = np.random.RandomState(0)
    points = rng.normal(size=(3000, 6)) @ rng.normal(size=(6, 21)) + rng.randint(3, size=(3000, 1))
    distances = pairwise_distances_argmin_min(points, kmeans(points, 50, rng, 2))[1]
    assert np.sum(distances**2) < 1.02 * KMeans(50, random_state=0).fit(points).inertia_


def test_kmeans_finds_every_point_when_there_are_too_few_distinct_ones():
    points = np.repeat(np.eye(3), 10, axis=0)
    centres = kmeans(points, 8, np.random.RandomState(0), 1)
    assert_allclose(np.unique(centres.round(5), axis=0), np.eye(3)[::-1])


@pytest.mark.parametrize("options", [{}, {"matching": "correlation", "locality": 3}])
def test_sampled_patches_are_found_again_in_their_images(crops, options):
    model = hmax.HMAX(n_prototypes=30, patch_size=(3, 6), learning="sample", output="distance")
    distances = model.set_params(random_state=0, **options).fit_transform(crops)
    assert [group.shape for group in model.prototypes_] == [(30, 4, 3, 3), (30, 4, 6, 6)]
    assert distances.min(axis=0).max() < 1e-4 < np.median(distances)
    assert_array_equal(distances, model.transform(crops))


def test_best_matches_point_at_the_pixels_that_matter():
    image = np.full((90, 120), 100.0)
    image[50:62, 80:92] = np.random.default_rng(0).uniform(0, 255, (12, 12))
    cells = hmax.HMAX().c1(image)[0]
    matches = hmax.HMAX(prototypes=[cells[None, :, 12:16, 20:24]]).best_matches(image)
    assert (matches.distance[0], matches.band[0], matches.row[0], matches.col[0]) == (0, 0, 12, 20)
    assert matches.box.tolist() == [[78, 45, 98, 65]]


@pytest.mark.parametrize(
    "labels, learn_from, from_flat_images",
    [
        ([0, 1], "auto", "none"),
        ([True, False], "auto", "all"),
        (["face", "other"], "auto", "some"),
        (["face", "other"], "face", "all"),
        ([0, 1], "all", "some"),
    ],
)
def test_patches_come_from_the_positive_class(crops, labels, learn_from, from_flat_images):
    images = [np.ones((64, 64)), np.random.default_rng(0).random((64, 64))]
    model = hmax.HMAX(n_prototypes=10, learning="sample", learn_from=learn_from)
    blank = ~model.fit(images, labels).prototypes_[0].any(axis=(1, 2, 3))
    assert {0: "none", 5: "some", 10: "all"}[blank.sum()] == from_flat_images


def test_alpha_spreads_the_responses_at_every_patch_size(crops):
    responses = hmax.HMAX(n_prototypes=8, patch_size=(2, 12), random_state=0).fit_transform(crops)
    assert_allclose(np.log(responses).mean(axis=0), -1, atol=0.3)


def test_one_training_image_is_enough(crops):
    model = hmax.HMAX(learning="sample", random_state=0).fit(crops[:1])
    assert 0 < np.median(model.transform(crops[1:])) < 1


def test_given_prototypes_keep_their_order_and_alpha(crops):
    rng = np.random.default_rng(0)
    groups = [rng.random((n, 4, p, p)) / 8 for n, p in [(3, 6), (2, 2), (1, 6)]]
    model = hmax.HMAX(prototypes=groups)
    singles = [hmax.HMAX(prototypes=[one[None]], output="distance") for g in groups for one in g]
    distances = np.hstack([single.transform(crops) for single in singles])
    assert_allclose(model.transform(crops), np.exp(-(distances**2) / 2), rtol=1e-5)
    assert_array_equal(model.transform(crops), model.fit_transform(crops))
    assert model.get_feature_names_out()[[0, 3, 5]].tolist() == ["c2_p6_0", "c2_p2_3", "c2_p6_5"]
    fitted = model.set_params(alpha="fit").fit(crops).alpha_
    assert_allclose(fitted, (distances**2).mean(axis=0), rtol=1e-5)


def test_prototypes_cannot_be_changed_but_given_arrays_can(crops):
    learned = hmax.HMAX(n_prototypes=4).fit(crops).prototypes_
    with pytest.raises(ValueError, match="read-only"):
        learned[0][:] = 0
    given = hmax.HMAX(prototypes=[learned[0].copy()], output="distance")
    assert given.transform([np.ones((64, 64))]).all()
    given.prototypes[0][:] = 0
    assert not given.transform([np.ones((64, 64))]).any()


@pytest.mark.slow
def test_learned_features_find_faces_in_clutter_and_standard_ones_do_not(data_dir):
    data = np.load(data_dir / "faces2002.npz")
    train, test = (
        np.r_[data[faces], data[others]]
        for faces, others in [
            ("train_faces", "train_nonfaces"),
            ("test_cluttered", "test_nonfaces"),
        ]
    )
    learned, standard = (
        roc_auc_score(
            np.arange(len(test)) < 900,
            make_pipeline(features, StandardScaler(), LinearSVC(C=0.01))
            .fit(train, np.arange(len(train)) < 200)
            .decision_function(test),
        )
        for features in (hmax.HMAX("serre2002", random_state=0), hmax.StandardHMAX())
    )
    assert standard < 0.9 < 0.99 <= learned
