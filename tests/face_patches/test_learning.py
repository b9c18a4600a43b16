import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hmax import face_patches as fp
from hmax.stimuli import photographs


def book_with(spreads, n_frames=20, n_features=50, seed=0):
    """A book, and its principal components."""
    rng = np.random.default_rng(seed)
    left, right = (
        np.linalg.qr(rng.normal(size=(n, len(spreads))))[0] for n in (n_frames, n_features)
    )
    return left * spreads @ right.T, right.T


@given(n_frames=st.integers(3, 30), n_features=st.integers(3, 30), seed=st.integers(0, 99))
def test_pca_finds_the_components_in_order_and_invents_none(n_frames, n_features, seed):
    book, expected = book_with([3, 1], n_frames, n_features, seed)
    (found,) = fp.learn_templates([book], "pca", 3)
    np.testing.assert_allclose(np.abs(found[:2] @ expected.T), np.eye(2), atol=1e-6)
    assert not found[2].any()


@pytest.mark.parametrize(("rule", "n"), [("oja", 1), ("sanger", 3)])
def test_hebbian_rules_converge_on_books_of_any_size_and_gain(rule, n):
    cases = [
        book_with(np.multiply([4, 2, 1, 0.3], gain), frames)
        for gain, frames in [(1e3, 9), (1e-3, 20)]
    ]
    learned = fp.learn_templates([book for book, _ in cases], rule, 3, n_steps=4000, random_state=0)
    for found, (_, expected) in zip(learned, cases, strict=True):
        assert np.abs((found * expected[:n]).sum(axis=1)).min() > 0.99


def test_sanger_takes_the_textbook_steps_in_the_full_space():
    book = book_with([2, 1, 0.5], 4)[0]
    book /= np.linalg.norm(book, axis=1).max()
    (w,) = fp.learn_templates([book], "random", 2, random_state=0)
    for x, rate in zip([*book, *book[::-1]], np.linspace(0.7, 0.01, 8), strict=True):
        y = w @ x
        w = w + rate * (np.outer(y, x) - np.tril(np.outer(y, y)) @ w)
    (found,) = fp.learn_templates([book], "sanger", 2, n_steps=8, random_state=0)
    np.testing.assert_allclose(found, w / np.linalg.norm(w, axis=1, keepdims=True), atol=1e-5)


def test_foldiak_binds_frames_that_follow_one_another():
    (units,) = fp.learn_templates([np.eye(24)], "foldiak", 3, n_steps=2000, random_state=0)
    assert np.count_nonzero(np.diff(units.argmax(axis=0))) <= 3
    assert (units > 0.1).sum(axis=1).min() > 3


def test_ica_unmixes_sources():
    rng = np.random.default_rng(0)
    sources = rng.laplace(size=(2000, 3))
    book = sources @ rng.normal(size=(3, 10))
    (filters,) = fp.learn_templates([book], "ica", 3, random_state=0)
    assert np.abs(np.corrcoef(sources.T, filters @ book.T)[:3, 3:]).max(axis=1).min() > 0.99


@pytest.mark.parametrize("rule", ["pca", "oja", "sanger", "frames", "foldiak", "ica", "random"])
def test_blank_and_single_frame_books_give_finite_templates(rule):
    for templates in fp.learn_templates([np.zeros((4, 9)), np.ones((1, 9))], rule, n_steps=20):
        assert templates.shape[1] == 9
        assert np.isfinite(templates).all()


@given(direction=st.integers(5, 175), wavelength=st.integers(4, 10), phase=st.floats(0, 6))
def test_a_gabor_is_recovered(direction, wavelength, phase):
    row, column = np.indices((21, 25))
    x, y, angle = column - 13, 9 - row, np.radians(direction)
    across, along = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    envelope = np.exp(-((across / 3) ** 2 + (along / 4) ** 2) / 2)
    fit = fp.fit_gabor(5 * envelope * np.cos(2 * np.pi * across / wavelength + phase))
    found = fit.r_squared, fit.direction, fit.wavelength, fit.sigma_across, fit.sigma_along
    assert found == pytest.approx((1, direction, wavelength, 3, 4), abs=0.01)


def test_noise_is_not_a_gabor():
    assert fp.fit_gabor(np.random.default_rng(0).normal(size=(19, 19))).r_squared < 0.2


@pytest.mark.parametrize("direction", [45, 135])
def test_oja_behind_an_aperture_learns_stripes_across_the_drift(direction):
    frames = fp.aperture_frames(photographs("test"), direction, random_state=0)
    (weights,) = fp.learn_templates([frames.reshape(2000, -1)], "oja", n_steps=4000, random_state=0)
    fit = fp.fit_gabor(weights.reshape(19, 19))
    assert fit.r_squared > 0.9
    assert fit.direction == pytest.approx(direction, abs=35)
