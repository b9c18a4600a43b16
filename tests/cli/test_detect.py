import csv
import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import hmax
from hmax import stimuli
from hmax._workflows.faces import face_detector
from hmax.cli import main


def detect(*arguments):
    return CliRunner().invoke(main, ["detect", *arguments], catch_exceptions=False)


@pytest.fixture(autouse=True)
def _photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("photos/more").mkdir(parents=True)
    faces = stimuli.faces(2, "cluttered", split="test", random_state=0)
    for name, face in zip(("=a.png", "more/=a.png"), faces, strict=True):
        Image.fromarray(face).save(f"photos/{name}")
    Image.new("L", (80, 80)).save("blank.png")


def test_json_is_what_the_library_finds():
    ((box, score),) = hmax.detect_faces("photos/=a.png")
    assert json.loads(detect("photos/=a.png", "blank.png", "--json").stdout) == [
        {"image": "photos/=a.png", "box": list(box), "score": round(score, 3)}
    ]
    assert json.loads(detect("blank.png", "--json").stdout) == []


@pytest.mark.parametrize("option", [("--min-size", "500"), ("--threshold", "500")])
def test_options_reach_the_detector(option):
    assert detect("photos", "--json", *option).stdout == "[]\n"


def test_csv_keeps_names_as_text_and_files_are_not_replaced_unasked():
    assert detect("photos", "-o", "faces.csv").exit_code == 0
    rows = list(csv.DictReader(Path("faces.csv").read_text().splitlines()))
    assert [row["image"] for row in rows] == ["'=a.png", "more/=a.png"]
    assert int(rows[0]["x1"]) == hmax.detect_faces("photos/=a.png")[0].box[2]
    assert "already exists" in detect("photos", "-o", "faces.csv").stderr
    assert "must end in .json" in detect("photos", "--json", "-o", "other.csv").stderr


def test_each_image_gets_its_own_drawing():
    assert detect("photos", "--draw", "out").exit_code == 0
    first, second = (np.asarray(Image.open(f"out/=a-boxes{end}.png")) for end in ("", "-2"))
    assert first.shape == (128, 128, 3) and np.ptp(first, axis=2).any() and (first != second).any()
    assert "already exists" in detect("photos", "--draw", "out").stderr


def test_a_bad_file_is_named_and_the_rest_are_reported():
    Path("photos/bad.png").write_text("no picture")
    result = detect("photos", "--json")
    assert result.exit_code == 1 and "bad.png" in result.stderr
    assert len(json.loads(result.stdout)) == 2


def test_a_saved_detector_is_used_and_other_models_are_refused():
    hmax.save(face_detector().set_params(threshold=500), "strict.hmax")
    assert detect("photos", "--json", "-m", "strict.hmax").stdout == "[]\n"
    for model in hmax.StandardHMAX(), hmax.Detector():
        hmax.save(model, "other.hmax")
        assert "no fitted detector" in detect("photos", "-m", "other.hmax").stderr
