import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hmax.detection._boxes import areas, intersections, suppress
from hmax.detection._scan import _spans, _with_neighbours


@given(st.integers(0, 3000), st.sampled_from([22, 38, 62]))
def test_each_window_lies_in_exactly_one_tile(extra, window):
    length = window + extra
    places = [
        place
        for span in _spans(length, window)
        for place in range(span.start, min(span.stop, length) - window + 1, 2)
    ]
    assert places == list(range(0, extra + 1, 2))


def test_neighbours_stay_on_the_map():
    near = _with_neighbours(np.array([0, 2 * 20 + 4], np.int32), 3, 5, 20)
    assert near.tolist() == [0, 1, 20, 21, 23, 24, 43, 44]


@given(st.integers(0, 10**6), st.integers(1, 80))
def test_suppression_keeps_what_comparing_all_pairs_keeps(seed, n):
    rng = np.random.default_rng(seed)
    corners, scores = rng.uniform(0, 200, (n, 2)), rng.uniform(-3, 3, n)
    boxes = np.hstack([corners, corners + 10 * 16 ** rng.random((n, 1)) * [1, 1.5]])
    kept = []
    for i in np.argsort(-scores):
        smaller = np.minimum(areas(boxes[i]), areas(boxes[kept]))
        if (intersections(boxes[i], boxes[kept]) <= smaller / 2).all():
            kept.append(i)
    # With twelve copies of each box, a winner's score is its own.
    found = suppress(boxes.repeat(12, axis=0), scores.repeat(12), -3)
    assert [score for _, score in found] == pytest.approx(scores[kept])


def test_agreeing_boxes_are_averaged_and_outrank_a_lone_one():
    boxes = np.array([[0, 0, 40, 40], [4, 0, 44, 40], [5, 5, 15, 15], [38, 0, 78, 40.0]])
    scores = np.array([9, 9, 8, 15.0])
    found = [(box.tolist(), score) for box, score in suppress(boxes, scores, -3)]
    assert found == [([2, 0, 42, 40], -1), ([38, 0, 78, 40], -1.5)]
    assert len(suppress(boxes, scores, -1.2)) == 1
