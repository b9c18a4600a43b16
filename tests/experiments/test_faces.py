import json

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from sklearn.metrics import roc_auc_score

import hmax
from hmax import stimuli
from hmax.cli import main
from hmax.experiments._report import interval
from hmax.experiments.faces import _run, reproduce
from hmax.experiments.faces._claims import claims
from hmax.experiments.faces._data import PAPER_COUNTS, hard_backgrounds, read_data, rendered_data
from hmax.experiments.faces._paper import PaperSystems
from hmax.experiments.faces._roc import Roc

SYSTEMS = ["standard", "learned", "ai", "hog", "best"]


@pytest.fixture(scope="module")
def sets():
    return rendered_data(dict.fromkeys(PAPER_COUNTS, 10)).sets


scores = st.lists(st.integers(0, 5), min_size=1, max_size=20).map(np.array)


@given(scores, scores)
def test_areas_are_scikit_learn_s(faces, nonfaces):
    is_face = np.arange(len(faces) + len(nonfaces)) < len(faces)
    assert Roc(faces, nonfaces).area == pytest.approx(roc_auc_score(is_face, [*faces, *nonfaces]))


def test_at_chance_the_interval_is_that_of_the_mann_whitney_statistic():
    rng = np.random.default_rng(0)
    low, high = interval(Roc(rng.random(200), rng.random(600)).resampled_areas)
    assert high - low == pytest.approx(2 * 1.96 * np.sqrt(801 / (12 * 200 * 600)), rel=0.1)


def test_hard_backgrounds_are_the_most_face_like(sets):
    hidden = np.array(sets["train_faces"][:2])
    crops = np.concatenate([stimuli.scene_crops(18, split="test", random_state=0), hidden])
    found = hard_backgrounds(crops, sets["train_faces"][2:], sets["train_nonfaces"])
    assert {image.tobytes() for image in found} == {image.tobytes() for image in hidden}


@pytest.mark.parametrize(("lead", "held"), [(1, True), (0.01, False), (-1, False)])
def test_a_claim_holds_only_beyond_the_noise(lead, held):
    noise = np.random.default_rng(0).normal(size=(2, 200))
    rocs = {name: {"all": Roc(*noise)} for name in SYSTEMS}
    rocs["learned"] = {"all": Roc(np.roll(noise[0], 1) + lead, np.roll(noise[1], 1))}
    auc = {name: dict.fromkeys(["cluttered", "difficult", "all"], 0.9) for name in SYSTEMS}
    verdicts = [claim.held for claim in claims({"auc": auc}, rocs)]
    assert verdicts == [False, held, held, *[None] * 11, False]


def test_folders_and_arrays_give_the_same_sets(sets, tmp_path):
    np.savez(tmp_path / "sets.npz", **sets, notes=np.arange(3))
    for name, images in sets.items():
        (tmp_path / name).mkdir()
        for index, image in enumerate(images, 1):
            Image.fromarray(image).save(tmp_path / name / f"{index}.png")
    for path in tmp_path, tmp_path / "sets.npz":
        np.testing.assert_equal(read_data(path).sets, sets)


@pytest.mark.parametrize(
    ("images", "cause"),
    [
        (None, "lacks test_difficult"),
        (np.zeros((0, 64, 64)), "test_difficult has 0"),
        (np.zeros((2, 64, 64, 7)), "unclear which axis"),
        (np.zeros((2, 19, 19)), r"test_difficult\[0\] is 19 x 19"),
        (np.full((2, 64, 64), np.nan), r"test_difficult\[0\] holds NaN"),
    ],
)
def test_unusable_data_is_named(sets, tmp_path, images, cause):
    changed = sets | {"test_difficult": images}
    np.savez(tmp_path / "bad.npz", **{name: v for name, v in changed.items() if v is not None})
    with pytest.raises(ValueError, match=f"bad.npz: .*{cause}"):
        reproduce(tmp_path / "out", tmp_path / "bad.npz")
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_the_quick_command(sets, tmp_path):
    np.savez(tmp_path / "<b>.npz", **sets, test_photos=sets["test_nonfaces"])
    arguments = ["--quick", "--data", str(tmp_path / "<b>.npz"), "--out", str(tmp_path)]
    result = CliRunner().invoke(main, ["reproduce", "faces", *arguments])
    assert result.exit_code == 0, result.output
    auc = json.loads((tmp_path / "results.json").read_text())["auc"]
    assert list(auc) == SYSTEMS
    assert auc["best"]["cluttered"] > 0.95
    for areas in auc.values():
        assert areas["all"] == pytest.approx((areas["cluttered"] + areas["difficult"]) / 2)
        assert areas["photos"] == pytest.approx(0.5, abs=0.05)  # They are the non-faces.
    assert "&lt;b&gt;.npz" in (tmp_path / "report.html").read_text()


@pytest.mark.slow
def test_the_full_run_judges_every_claim(tmp_path, monkeypatch):
    counts = dict.fromkeys(PAPER_COUNTS, 6)
    monkeypatch.setattr(_run, "rendered_data", lambda: rendered_data(counts))
    monkeypatch.setattr(_run, "DICTIONARY_SIZES", (4, 30, 100))
    monkeypatch.setattr(_run, "COVERAGES", (0.1, 2.0))
    results = reproduce(tmp_path, progress=False)
    assert {run["p"] for run in results["n_sweep"]} == {2, 5, 7, 10, 15, 20}
    assert [run["m"] for run in results["coverage_sweep"] if run["p"] in (2, 20)] == [102, 1, 20]
    saved = json.loads((tmp_path / "results.json").read_text())
    assert all(isinstance(claim["held"], bool) for claim in saved["claims"])
    assert "faces are renders too" in (tmp_path / "report.html").read_text()


@pytest.mark.slow
def test_the_figures_on_real_faces(data_dir):
    data = read_data(data_dir / "faces2002.npz")
    paper = PaperSystems(data, 2)
    assert paper.learned(paper.model())["cluttered"].area >= 0.99
    best = _run.train_and_test(hmax.HMAXClassifier(random_state=0), data)
    for name, target in {"cluttered": 0.999, "difficult": 0.997, "photos": 0.99}.items():
        assert best[name].area >= target
