from importlib.resources import files

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hmax.stimuli import faces, photographs, scene_crops


def test_splits_of_the_photographs_are_disjoint_and_complete():
    train, test, everything = (
        {photo.tobytes() for photo in photographs(split)} for split in ("train", "test", "all")
    )
    assert len(train) > len(test) >= 10
    assert not train & test
    assert train | test == everything


def test_every_photograph_is_credited():
    credits = (files("hmax") / "data/CREDITS.md").read_text(encoding="utf-8")
    for split in "train", "test":
        for path in (files("hmax") / "data/photos" / split).iterdir():
            assert f"{split}/{path.name.removesuffix('.jpg')}" in credits


def test_editing_a_photograph_does_not_spoil_the_next_call():
    photographs("test")[0][:] = 0
    assert photographs("test")[0].any()


@given(rows=st.integers(1, 200), columns=st.integers(1, 200), size=st.integers(8, 64))
def test_crops_stay_inside_their_scene(rows, columns, size):
    crops = scene_crops(5, size, scenes=[np.full((rows, columns), 77, np.uint8)], random_state=0)
    assert crops.shape == (5, size, size)
    assert (crops == 77).all()


@pytest.mark.parametrize("kind", ["plain", "cluttered", "difficult"])
def test_a_seed_gives_one_set_and_the_splits_differ(kind):
    train = faces(4, kind, random_state=1)
    assert (train.shape, train.dtype) == ((4, 128, 128), np.uint8)
    np.testing.assert_array_equal(train, faces(4, kind, random_state=1))
    middle = np.s_[:, 50:80, 50:80]
    test = faces(4, kind, split="test", random_state=1)
    assert (train[middle] != test[middle]).mean() > 0.8


def test_only_plain_faces_have_flat_grounds():
    assert not np.ptp(faces(6, random_state=0)[:, :8, :8], axis=(1, 2)).any()
    assert np.ptp(faces(6, "cluttered", random_state=0)[:, :8, :8], axis=(1, 2)).any()


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (lambda: faces(-1), "n must"),
        (lambda: faces(10**9), "n must"),
        (lambda: faces(1, "hard"), "kind"),
        (lambda: faces(1, random_state="a"), "random_state"),
        (lambda: photographs("val"), "split"),
        (lambda: scene_crops(1, scenes=[]), "scenes"),
        (lambda: scene_crops(1, scenes=[np.zeros((9, 9, 3), np.uint8)]), "scenes"),
    ],
)
def test_bad_arguments_are_named(call, name):
    with pytest.raises(ValueError, match=name):
        call()
