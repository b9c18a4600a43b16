import json

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import hmax
from hmax.cli import main
from hmax.experiments.objects import _run, _systems
from hmax.stimuli import render_paperclip


@pytest.mark.parametrize(("count", "n_tested"), [(2, 1), (9, 3), (30, 10), (31, 1), (80, 20)])
def test_a_class_keeps_thirty_images_for_training_if_it_has_more(count, n_tested):
    ranks, is_test = _run.split(np.repeat(["a", "b"], [count, 40]), None)
    assert is_test[:count].sum() == n_tested
    assert sorted(ranks[:count][~is_test[:count]]) == list(range(count - n_tested))


def test_a_lead_must_hold_in_nearly_every_resample():
    noise = np.random.default_rng(0).normal(0, 0.02, (5, 1000))
    draws = dict(zip(_systems.SYSTEMS, noise + np.c_[[0.3, 0.1, 0.49, 0.7, 0.5]], strict=True))
    assert [claim.held for claim in _run.claims(draws)] == [False, True, True, None, False]


@pytest.mark.slow
def test_the_command(tmp_path, monkeypatch):
    def small(**settings):
        return hmax.HMAXClassifier(n_prototypes=32, n_parts=32, image_size=64, **settings)

    monkeypatch.setattr(_systems, "HMAXClassifier", small)
    for part, yaws in ("train", (-6, 0, 6, 12)), ("test", (3, 9)):
        for clip in range(3):
            (folder := tmp_path / "data" / part / f"clip{clip}").mkdir(parents=True)
            for yaw in yaws:
                Image.fromarray(render_paperclip(clip, yaw=yaw)).save(folder / f"{yaw}.png")
    arguments = ["reproduce", "objects", "--data", tmp_path / "data", "--out", tmp_path / "out"]
    result = CliRunner().invoke(main, list(map(str, arguments)))
    assert result.exit_code == 0, result.output
    found = json.loads((tmp_path / "out/results.json").read_text())
    assert (found["images_per_class"], found["n_test_images"]) == ([1, 3, 4], 6)
    assert found["accuracy"] == pytest.approx(dict.fromkeys(_systems.SYSTEMS, 1))
