"""The shipped face model, on people and scenes that it was not trained on."""

from importlib.resources import files

import numpy as np
import pytest
import skimage.data
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import hmax
from hmax import stimuli

ASTRONAUT = skimage.data.astronaut()
GREY = np.asarray(Image.fromarray(ASTRONAUT).convert("L"))


def centre(box):
    return np.reshape(box, (2, 2)).mean(axis=0)


def test_a_real_face_is_boxed():
    (face,) = hmax.detect_faces(ASTRONAUT)
    np.testing.assert_allclose(face.box, (172, 68, 276, 172), atol=14)


def test_saved_detectors_keep_their_meaning():
    """Files do not store S1 and C1, so a change to those would quietly spoil every saved model."""
    assert hmax.detect_faces(ASTRONAUT)[0].score == pytest.approx(10.6, abs=0.1)


def test_a_crowd_is_found_once_each_across_tiles_on_any_threads():
    faces = stimuli.faces(49, "cluttered", split="test", random_state=0)
    crowd = np.block([list(row) for row in faces.reshape(7, 7, 128, 128)])
    found = hmax.detect_faces(crowd, n_threads=1)
    assert sorted(tuple(centre(box) // 128) for box, _ in found) == list(np.ndindex(7, 7))
    assert found == sorted(found, key=lambda face: -face.score)
    assert found == hmax.detect_faces(crowd, n_threads=3)


def test_unseen_scenes_hold_few_false_faces():
    assert sum(len(hmax.detect_faces(photo)) for photo in stimuli.photographs("test")) <= 2


def test_a_face_that_fills_the_frame_is_found_inside_it():
    ((box, _),) = hmax.detect_faces(GREY[75:170, 177:272])
    assert min(box) >= 0 and max(box) <= 95 and box[2] - box[0] > 80


def test_min_size_and_threshold():
    small = np.asarray(Image.fromarray(GREY).reduce(5))
    ((box, score),) = hmax.detect_faces(small, min_size=18)
    np.testing.assert_allclose(centre(box), (45, 24), atol=3)
    assert hmax.detect_faces(small, min_size=40) == []
    assert hmax.detect_faces(small, min_size=18, threshold=score + 0.01) == []


def test_any_storage_of_a_picture_gives_the_same_faces(tmp_path):
    grey = GREY[:250, 100:350]
    Image.fromarray(grey).save(tmp_path / "a.png")
    forms = [
        grey / 255, grey.astype("f4"), grey * 1e300, grey.astype("u2") * 16, grey.astype(int),
        np.dstack([grey] * 3), np.asfortranarray(grey), Image.fromarray(grey), tmp_path / "a.png",
        Image.fromarray(grey).convert("RGB"),
    ]  # fmt: skip
    expected = hmax.detect_faces(grey)
    assert len(expected) == 1
    assert [hmax.detect_faces(form) for form in forms] == [expected] * len(forms)


@given(st.integers(1, 120), st.integers(1, 120), st.sampled_from([0, 0.5, 255, -1]), st.booleans())
def test_blank_and_tiny_images_give_an_empty_list(rows, cols, level, magnify):
    settings = {"min_size": 12 if magnify else None, "threshold": -3}
    assert hmax.detect_faces(np.full((rows, cols), level), **settings) == []
    assert hmax.detect_faces(GREY[: rows % 10 + 1, :cols], **settings) == []


@pytest.mark.parametrize(
    ("image", "settings", "message"),
    [
        (np.zeros((0, 5)), {}, "0 x 5"),
        (np.zeros((0, 5, 3)), {}, "0 x 5"),
        (np.zeros((9, 50, 50)), {}, "shape"),
        (np.full((50, 50), np.nan), {}, "NaN"),
        (np.full((50, 50, 3), np.inf), {}, "NaN"),
        (GREY, {"min_size": 0}, "min_size"),
        (GREY, {"threshold": np.nan}, "threshold"),
        (GREY, {"n_threads": 0}, "n_threads"),
        (np.zeros((8000, 8000), np.uint8), {"min_size": 12}, "raise it to 18"),
    ],
)
def test_bad_input_is_named(image, settings, message):
    with pytest.raises(ValueError, match=message):
        hmax.detect_faces(image, **settings)


def test_the_model_is_small():
    assert len((files("hmax") / "data/face_detector.hmax").read_bytes()) < 2_000_000
