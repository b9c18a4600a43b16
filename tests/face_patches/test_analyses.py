from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from hmax import face_patches as fp

YAWS = np.linspace(-90, 90, 9)


def noise(shape, seed=0, gaps=0.0):
    rng = np.random.default_rng(seed)
    return np.where(rng.random(shape) < gaps, np.nan, rng.normal(size=shape))


def shared(a, b):
    both = np.isfinite(a + b)
    return a[both], b[both]


@given(seed=st.integers(0, 999), gaps=st.sampled_from([0, 0.2]))
def test_similarity_is_pearson_on_shared_units_ordered_by_view(seed, gaps):
    responses = 1e4 + noise((2, 3, 30), seed, gaps)
    rows = [responses[identity, view] for view, identity in product(range(3), range(2))]
    expected = [[np.corrcoef(*shared(a, b))[0, 1] for b in rows] for a in rows]
    np.testing.assert_allclose(fp.similarity_matrix(responses), expected, atol=1e-9)


@given(seed=st.integers(0, 999), gaps=st.sampled_from([0, 0.2]))
def test_same_different_is_the_roc_area_of_cosines_across_views(seed, gaps):
    responses = noise((3, 4, 20), seed, gaps) + noise((3, 1, 20), seed + 1) / 2
    labels, cosines = [], []
    for (v, w), i, j in product(combinations(range(4), 2), range(3), range(3)):
        a, b = shared(responses[i, v], responses[j, w])
        labels.append(i == j)
        cosines.append(a @ b / np.linalg.norm(a) / np.linalg.norm(b))
    assert fp.same_different_auc(responses) == pytest.approx(roc_auc_score(labels, cosines))


def test_mirror_index_of_known_populations():
    def tuned(angles):
        return np.exp(-(((angles[:, None] - np.linspace(-90, 90, 40)) / 30) ** 2))[None]

    assert fp.mirror_index(tuned(np.abs(YAWS))) == pytest.approx(1)
    assert fp.mirror_index(tuned(np.abs(np.delete(YAWS, 4)))) == pytest.approx(1)
    assert fp.mirror_index(tuned(YAWS)) < -0.2
    assert np.isnan(fp.mirror_index(tuned(0 * YAWS)))
    # Unrelated responses give -1 / (views - 1), not 0.
    assert fp.mirror_index(noise((50, 9, 2000))) == pytest.approx(-1 / 8, abs=0.01)


def test_missing_trials_units_and_identities_are_skipped():
    clean = noise((4, 9, 30)) + noise((4, 1, 30), 1)
    holed = np.pad(clean, [(0, 1), (0, 0), (0, 2)], constant_values=np.nan)
    masked = np.ma.array(np.nan_to_num(holed, nan=7), mask=np.isnan(holed))
    for measure in fp.mirror_index, fp.identity_correlation, fp.same_different_auc:
        assert measure(holed) == pytest.approx(measure(clean))
        assert measure(masked) == pytest.approx(measure(clean))
    np.testing.assert_allclose(fp.tuning_curves(holed)[:, :30], clean.mean(axis=0))


def test_identity_correlation_is_the_share_of_variance_that_identity_explains():
    responses = noise((40, 5, 500)) + noise((40, 1, 500), 1)
    same, different = fp.identity_correlation(responses)
    assert (same, different) == pytest.approx((0.5, 0), abs=0.03)
    rescaled = responses * np.arange(1, 501) + np.arange(500) ** 2
    with_dead_unit = np.pad(rescaled, [(0, 0), (0, 0), (0, 1)], constant_values=0.1)
    assert fp.identity_correlation(with_dead_unit) == pytest.approx((same, different))


def test_auc_falls_only_once_the_range_takes_in_uninformative_views():
    responses = noise((8, 1, 50)) + 0.1 * noise((8, 9, 50), 1)
    responses[:, [0, -1]] = noise((8, 2, 50), 2)
    ranges, areas = fp.auc_by_rotation(responses, YAWS)
    assert ranges.tolist() == [22.5, 45, 67.5, 90]
    assert areas[:3].tolist() == [1, 1, 1]
    assert areas[3] == fp.same_different_auc(responses) < 0.9


def test_parity_flips_columns_and_swaps_obliques():
    x = noise((4, 5, 6))
    mirrored = x[[0, 3, 2, 1], :, ::-1]
    np.testing.assert_allclose(fp.parity([x + mirrored, x - mirrored]), [1, -1])
    np.testing.assert_allclose(fp.parity([x[0] + x[0, :, ::-1], x[0] - x[0, :, ::-1]]), [1, -1])


@pytest.mark.parametrize(
    "responses",
    [np.ones((3, 4)), np.ones((3, 0, 2)), np.full((3, 3, 3), np.inf), [[[1]], [[1, 2]]], "rates",
     np.ones((1, 3, 2)), np.ones((20_000, 2, 1))],
)  # fmt: skip
def test_bad_responses_are_refused(responses):
    with pytest.raises(ValueError, match="responses"):
        fp.same_different_auc(responses)


@pytest.mark.slow
def test_recorded_am_gives_the_known_correlations(data_dir):
    rates = np.load(data_dir / "am_rates.npz")["rate_hz"].T
    not_back = np.arange(8) < 7
    measured = fp.identity_correlation(rates, np.outer(not_back, not_back))
    assert measured == pytest.approx((0.27, -0.03), abs=0.005)
