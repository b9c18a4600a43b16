import json

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from hmax.cli import main
from hmax.experiments.mirror import _measure as measure
from hmax.experiments.mirror._files import read_heads, read_recordings
from hmax.experiments.mirror._heads import rendered_heads
from hmax.face_patches import FacePatchModel
from hmax.stimuli import render_head

VIEWS = ["up", "right profile", "right 3/4", "front", "left 3/4", "left profile"]


def write_people(folder, names, sessions=("",), n_people=6):
    """Each frame is flat, at ten times its place in `names`."""
    for person in range(n_people):
        for session in sessions:
            (folder / f"p{person}" / session).mkdir(parents=True)
            for level, name in enumerate(names):
                Image.new("L", (40, 40), 10 * level).save(folder / f"p{person}" / session / name)


@pytest.mark.parametrize(
    ("names", "widest"),
    [
        (["1.png", "2.png", "9.png", "10.png", "11.png"], 90),
        (["f-1.png", "f-2.png", "f-3.png", "f-4.png", "f-10.png"], 90),
        (["-60.png", "-30.png", "0.png", "30.png", "60.png"], 60),
        (
            [
                "s1_yaw-45.png",
                "s1_yaw-22.5.png",
                "s1_yaw+0.png",
                "s1_yaw+22.5.png",
                "s1_yaw+45.png",
            ],
            45,
        ),
    ],
)
def test_frames_are_ordered_as_their_names_mean(tmp_path, names, widest):
    write_people(tmp_path, names, sessions=("a", "b"))
    heads = read_heads(tmp_path)
    assert heads.images.shape == (6, 2, 5, 40, 40)
    np.testing.assert_allclose(heads.images[3, 1, :, 0, 0] * 255, [0, 10, 20, 30, 40], atol=1e-3)
    np.testing.assert_allclose(heads.yaws, np.linspace(-widest, widest, 5))


@pytest.mark.parametrize(
    ("names", "n_people", "message"),
    [
        (["L90.png", "L45.png", "F0.png", "R45.png", "R90.png"], 6, "order of the frames"),
        (["-30.png", "0.png", "30.png", "60.png", "90.png"], 6, "symmetric about 0"),
        ([f"{k}.png" for k in range(5)], 3, "at least 6 people"),
    ],
)
def test_unusable_folders_are_explained(tmp_path, names, n_people, message):
    write_people(tmp_path, names, n_people=n_people)
    with pytest.raises(ValueError, match=message):
        read_heads(tmp_path)


def test_a_missing_frame_names_its_sequence(tmp_path):
    write_people(tmp_path, [f"{k}.png" for k in range(6)])
    (tmp_path / "p4/2.png").unlink()
    with pytest.raises(ValueError, match="p4: its 5 views"):
        read_heads(tmp_path)


def test_an_archive_is_reduced_sorted_and_folded_over_people(tmp_path):
    images = np.ones((7, 5, 300, 150)) * np.arange(5)[:, None, None]
    np.savez(tmp_path / "heads.npz", images=images, yaws=[90, 45, 0, -45, -90])
    heads = read_heads(tmp_path)
    assert heads.images.shape == (7, 1, 5, 100, 50)
    np.testing.assert_allclose(heads.images[0, 0, :, 0, 0], [4, 3, 2, 1, 0], atol=1e-5)
    assert sorted(np.concatenate([unseen for _, unseen in heads.folds])) == list(range(7))
    for familiar, unseen in heads.folds:
        assert sorted([*familiar, *unseen]) == list(range(7))


def test_archives_of_the_wrong_kind_are_named(tmp_path):
    np.savez(tmp_path / "other.npz", x=[1])
    for read in read_heads, read_recordings:
        with pytest.raises(ValueError, match=r"other\.npz: needs"):
            read(tmp_path / "other.npz")


@pytest.mark.slow
def test_the_command_runs_on_a_folder_and_finds_the_recordings(tmp_path):
    data = tmp_path / "<heads>"
    for person in range(6):
        (data / str(person)).mkdir(parents=True)
        for yaw in range(-90, 91, 45):
            Image.fromarray(render_head(person, yaw=yaw, size=48)).save(
                data / f"{person}/{yaw}.png"
            )
    rates = np.random.default_rng(0).random((30, 1, 4)) + np.zeros((30, 6, 4))
    rates[:, 0] = np.nan
    np.savez(tmp_path / "am_rates.npz", rate_hz=rates, views=VIEWS)

    arguments = ["reproduce", "mirror", "--data", str(data), "--out", str(tmp_path / "out")]
    result = CliRunner().invoke(main, [*arguments, "--threads", "1"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    results = json.loads((tmp_path / "out/results.json").read_text())
    for name in "mirror_index", "same_different_auc":
        assert list(results[name]) == list(results["plain"][name]) == ["input", "ml_mf", "al", "am"]
    assert results["mirror_index"]["al"] > 0.8 > results["mirror_index"]["ml_mf"]
    assert results["identity_correlation"]["recorded"]["same"] == pytest.approx(1)
    assert "&lt;heads&gt;" in (tmp_path / "out/report.html").read_text(encoding="utf-8")


def tolerant_scores(heads):
    folds = []
    for fold in measure.each_fold(heads):
        model = measure.fit(FacePatchModel.tolerant(), fold)
        folds.append(measure.scores(model.responses(measure.unseen(fold))))
    scores = measure.mean_over(folds)
    return scores["mirror_index"], scores["same_different_auc"]


@pytest.mark.slow
def test_rendered_heads_reach_the_documented_level():
    index, auc = tolerant_scores(rendered_heads())
    assert index["ml_mf"] < 0
    assert index["al"] >= 0.95
    assert auc["am"] >= 0.98


@pytest.mark.slow
def test_real_heads_reach_the_documented_level(data_dir):
    index, auc = tolerant_scores(read_heads(data_dir / "pointing04"))
    assert index["ml_mf"] < 0
    assert index["al"] >= 0.8
    assert auc["am"] >= 0.8
