from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hmax.stimuli import render_head
from hmax.stimuli._mesh import vertex_normals, z_buffer


def coverage(identity=0, **settings):
    """The share of each pixel that the head covers."""
    on_white = render_head(identity, background=255, **settings).astype(float)
    return 1 - (on_white - render_head(identity, background=0, **settings)) / 255


def test_the_model_is_under_two_megabytes():
    assert len((files("hmax") / "data/head.npz").read_bytes()) < 2_000_000


def test_z_buffer_keeps_the_nearest_front_facing_triangle():
    corners = np.array([[-9.0, -9, 0], [9, -9, 0], [9, 9, 0]])
    tilted = corners + corners[:, :1] * [0, 0, 1]
    points = np.vstack([corners, tilted, corners + [0, 0, 99]])  # noqa: RUF005
    triangles = np.array([[0, 1, 2], [3, 4, 5], [8, 7, 6]], np.intc)
    depth, owner = z_buffer(points, triangles, (4, 4))
    assert owner.tolist() == [[-1, -1, -1, 1], [-1, -1, 1, 1], [-1, 0, 1, 1], [0, 0, 1, 1]]
    np.testing.assert_allclose(depth[3], [0, 0, 0.5, 1.5])
    expected = [[0, 0, 1], [-(0.5**0.5), 0, 0.5**0.5], [0, 0, -1]]
    np.testing.assert_allclose(vertex_normals(points, triangles)[::3], expected)


@given(
    identity=st.integers(0, 10**6),
    angles=st.tuples(*[st.integers(-100, 100)] * 4),
    size=st.integers(16, 80),
    hair=st.booleans(),
)
def test_symmetric_heads_give_exact_mirror_images(identity, angles, size, hair):
    yaw, pitch, roll, lamp = angles
    left, right = (
        render_head(
            identity, yaw=sign * yaw, pitch=pitch, roll=sign * roll, light=(sign * lamp, 10),
            shift=(sign * 1.5, 2), size=size, hair=hair, asymmetry=0,
        )
        for sign in (-1, 1)
    )  # fmt: skip
    np.testing.assert_array_equal(left, right[:, ::-1])


def test_natural_asymmetry_is_real_but_smaller_than_differences_between_people():
    heads = np.array([render_head(i, skin=0.7) for i in range(8)], float)
    to_mirror = np.abs(heads - heads[..., ::-1]).mean(axis=(1, 2))
    assert to_mirror.min() > 0.5
    assert to_mirror.mean() < np.abs(np.diff(heads, axis=0)).mean() / 2


def test_pose_directions():
    def dark_features(**pose):
        image = render_head(1, skin=0.9, light=(0, 0), background=255, eye_distance=22, **pose)
        return np.argwhere(image < 70).mean(axis=0)

    row, column = dark_features()
    assert dark_features(yaw=25)[1] > column + 3
    assert dark_features(pitch=25)[0] < row - 3
    assert np.argwhere(coverage(roll=30, eye_distance=22)[:30] > 0.5)[:, 1].mean() < 55


def test_shift_and_eye_distance_move_and_scale_the_head():
    centred = coverage(eye_distance=10)
    np.testing.assert_allclose(
        coverage(eye_distance=10, shift=(5, -3)), np.roll(centred, (-3, 5), (0, 1)), atol=0.01
    )
    assert coverage(eye_distance=5).sum() == pytest.approx(centred.sum() / 4, rel=0.02)


def test_pupils_are_eye_distance_apart():
    image = render_head(0, size=400, eye_distance=100, skin=0.9, ambient=1, asymmetry=0)
    pupil = np.flatnonzero(image[153, 240:260] < 20) + 240.5
    assert pupil.mean() == pytest.approx(250, abs=1)


def test_the_lamp_lights_its_own_side_and_casts_shadows():
    side = render_head(0, light=(80, 0), ambient=0, background=0)
    assert side[:, 64:].mean() > 5 * side[:, :64].mean()
    # The throat faces a lamp 45 degrees up, so only the chin's shadow can blacken it.
    throat = np.s_[102:106, 62:66]
    settings = {"eye_distance": 22, "ambient": 0}
    assert render_head(0, light=(0, 45), **settings)[throat].max() == 0
    assert render_head(0, light=(0, -10), **settings)[throat].min() > 40


def test_one_skin_tone_gives_one_brightness():
    foreheads = [render_head(i, skin=0.6)[24:30, 60:68].mean() for i in range(10)]
    assert np.ptp(foreheads) < 12
    assert np.ptp([render_head(i)[24:30, 60:68].mean() for i in range(10)]) > 50


def test_background_shows_only_round_the_head():
    scene = np.random.default_rng(0).integers(0, 256, (128, 128), np.uint8)
    image, covered = render_head(0, background=scene), coverage()
    np.testing.assert_array_equal(image[covered == 0], scene[covered == 0])
    np.testing.assert_array_equal(image[covered == 1], render_head(0)[covered == 1])
    assert covered[20:100, 45:83].min() == 1


def test_threads_render_the_same_pictures():
    def render(identity):
        return render_head(identity, hair=True, smile=0.5, size=48)

    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(render, range(24))), [*map(render, range(24))])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("identity", -1), ("identity", 1.5), ("yaw", np.nan), ("size", 10**6), ("light", 30),
        ("shift", (1, np.inf)), ("skin", 200), ("background", np.zeros((4, 4))),
        ("background", np.nan), ("background", "grey"), ("eye_distance", 0),
    ],
)  # fmt: skip
def test_bad_arguments_are_named(name, value):
    with pytest.raises(ValueError, match=name):
        render_head(**{"identity": 0, name: value})
