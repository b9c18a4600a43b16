"""The head renderer."""

from hmax import stimuli


def test_one_head(benchmark):
    benchmark(stimuli.render_head, 0, yaw=20)


def test_200_cluttered_faces(benchmark):
    benchmark.pedantic(stimuli.faces, (200, "cluttered"), {"random_state": 0}, rounds=2)
