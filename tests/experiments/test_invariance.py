import json

import numpy as np
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose

import hmax
from hmax.cli import main
from hmax.experiments.invariance import _run
from hmax.experiments.invariance._ranges import measure, span
from hmax.stimuli import render_paperclip


def test_a_paperclip_turns_scales_and_moves_as_a_solid():
    clip = render_paperclip(3)
    assert max(np.ptp(np.argwhere(clip > 127), axis=0)) == pytest.approx(66, abs=2)
    assert_allclose(render_paperclip(3, yaw=180), clip[:, ::-1], atol=1)
    assert_allclose(render_paperclip(3, shift=(9, -4)), np.roll(clip, (-4, 9), (0, 1)), atol=1)
    assert render_paperclip(3, width=16).sum() == pytest.approx(clip.sum() / 16, rel=0.1)
    assert np.corrcoef(clip.ravel(), render_paperclip(4).ravel())[0, 1] < 0.3


@pytest.mark.parametrize(
    ("curve", "expected"),
    [
        ([0.9, 0.9, 1, 0.9, 0.9], (8, 8)),
        ([0.9, 0, 1, 0.75, 0.25], (4, 2)),  # what lies beyond a gap does not count
        ([np.nan, 0.5, 1, 0, np.nan], (3, 0)),
        ([0.9, 0.9, 0.5, 0.9, 0.9], (0, 0)),
    ],
)
def test_a_range_ends_where_the_curve_meets_the_best_distractor(curve, expected):
    assert span((-4, -2, 0, 2, 4), np.array(curve), 0.5) == pytest.approx(expected)


def test_units_on_c1_do_not_tolerate_a_move():
    c1 = hmax.Hierarchy(hmax.get_preset("serre2002").layers)
    on_c1, on_c2 = (measure(m, range(3), range(3, 13)) for m in (c1, hmax.get_model("serre2002")))
    assert not on_c1["pixels"]["tested_ranges"].any()
    assert on_c2["pixels"]["tested_ranges"].min() == 92


def test_a_claim_needs_its_whole_interval():
    intervals = {"a": {"degrees": [31, 40], "octaves": [1.9, 2.4]}}
    intervals["b"] = {"degrees": [10, 29], "octaves": [2.0, 2.4]}
    means = dict.fromkeys(intervals, {"degrees": 99, "octaves": 9})  # noqa: RUF024
    assert [claim.held for claim in _run.claims(means, intervals)] == [True, None, False, True]


def test_view_tuned_units_are_gaussians_on_their_strongest_afferents():
    views = [render_paperclip(clip) for clip in range(4)]
    features = hmax.StandardHMAX().transform(views).astype(float)
    responses = hmax.ViewTunedUnits("standard", 40, sigma=0.2).fit(views).transform(views)
    strongest = np.argsort(-features[1], kind="stable")[:40]
    squared = np.square(features - features[1])[:, strongest].sum(axis=1)
    assert_allclose(responses[:, 1], np.exp(-squared / 0.08), atol=1e-6)


@pytest.mark.slow
def test_the_command(tmp_path, monkeypatch):
    monkeypatch.setattr(_run, "MODELS", ["riesenhuber1999"])
    result = CliRunner().invoke(main, ["reproduce", "invariance", "--out", str(tmp_path)])
    assert result.exit_code == 0, result.output
    found = json.loads((tmp_path / "results.json").read_text())["invariance"]["riesenhuber1999"]
    assert found["octaves"] >= 2
    assert found["degrees"] >= 30
