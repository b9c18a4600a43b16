"""The commands, as a user runs them."""

import csv
import json
import os
import shlex
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import hmax
from hmax.cli import main


@pytest.fixture
def run(folder, monkeypatch):
    monkeypatch.chdir(folder.parent)

    def run(line, fails=False):
        result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
        assert bool(result.exit_code) == fails, result.output
        return result.output

    return run


def test_help_imports_nothing_heavy():
    code = "import sys, hmax.cli; print({'numpy', 'sklearn', 'PIL'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_features_and_rdm(run, gratings):
    assert "12 images x 256" in run("features classes --prototypes standard -o f.npz")
    with np.load("f.npz") as file:
        np.testing.assert_array_equal(file["features"], hmax.StandardHMAX().transform(gratings))
        assert file["names"][-1] == "down/13.png"
    assert "--overwrite" in run("features classes -o f.npz", fails=True)
    run("rdm classes --layer C1 --size 40x30 --metric cosine -o f.npz --overwrite")
    with np.load("f.npz") as file:
        assert file["rdm"][0, 1:6].max() < file["rdm"][0, 6:].min()
        assert json.loads(str(file["parameters"]))["size"] == [30, 40]


def test_a_learned_dictionary_serves_as_a_model_or_a_patch_file(run):
    for name in ("d.hmax", "d.mat"):
        assert "10 prototypes" in run(f"learn classes -n 5 --patch-size 2,3 -o {name}")
    run("features classes -m d.hmax -o a.npz")
    run("features classes --prototypes d.mat --distance -o b.npz")
    with np.load("a.npz") as responses, np.load("b.npz") as distances:
        expected = np.exp(-(distances["features"] ** 2) / hmax.load("d.hmax").alpha_)
        np.testing.assert_allclose(responses["features"], expected, rtol=1e-5)


def test_a_patch_file_gives_the_numbers_of_pytorch_hmax(run, golden, tmp_path):
    theirs, sizes = golden["serre2007"], (2, 4, 5, 8, 12, 16)
    hmax.write_patches([theirs[f"patches/{size}"] for size in sizes], "patches.mat")
    (tmp_path / "stimuli").mkdir()
    for name, image in golden["images"].items():
        Image.fromarray(image).save(f"stimuli/{name}.png")
    run("features stimuli --prototypes patches.mat --preset serre2007 --distance -o f.npz")
    with np.load("f.npz") as ours:
        expected = [theirs[f"distance/{name[:-4]}"].ravel() for name in ours["names"]]
        np.testing.assert_allclose(ours["features"] ** 2, np.square(expected), atol=1e-4)


def test_train_then_predict(run, tmp_path):
    report = run("train classes -n 8 --patch-size 3 --folds 2 -o m.hmax --confusion c.csv")
    assert "Classes: across, down" in report
    assert "down: 6 of 6 correct (recall 1.00, precision 1.00)" in report
    assert report.split()[-8:] == ["1", "across", "6", "0", "2", "down", "0", "6"]
    assert (tmp_path / "c.csv").read_text().splitlines()[-1] == '"down",6,1,1,0,6'
    assert "classes: across, down" in run("info m.hmax")
    for picture in "prototypes", "matches classes", "layers classes/down/8.png":
        run(f"show {picture} -m m.hmax -o picture.svg --overwrite")
    run("show evidence classes/down/8.png -m m.hmax --label across -o evidence.svg")
    assert "evidence for across" in (tmp_path / "evidence.svg").read_text()
    [row] = csv.DictReader(run("predict m.hmax classes/down/8.png --probabilities").splitlines())
    assert float(row["probability_down"]) == pytest.approx(1 - float(row["probability_across"]))
    assert float(row["probability_down"]) > 0.8
    printed = run("predict m.hmax classes")
    assert all(row["name"].startswith(row["label"]) for row in csv.DictReader(printed.splitlines()))
    assert len(printed.splitlines()) == 13
    run("predict m.hmax classes -o p.csv")
    assert (tmp_path / "p.csv").read_text() == printed


@pytest.mark.parametrize(
    "what",
    ["layers classes/down/8.png", "prototypes", "matches classes --units 0,4", "rdm classes"],
)
def test_show_draws_a_picture(run, model, what):
    hmax.save(model, "d.hmax")
    run(f"show {what} -m d.hmax -o picture.png")
    assert np.asarray(Image.open("picture.png").convert("L")).std() > 20


def test_info(run):
    assert hmax.kernel_info()["variant"] in run("info")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("features absent -o f.npz", "absent: there is no such"),
        ("features classes -o f.xlsx", "must end in"),
        ("features classes -o f.npz --size big", "WIDTHxHEIGHT"),
        ("features classes -o f.npz -m natural --size 16", "--size"),
        ("features classes -o f.npz --preset best", "preset must be one of"),
        ("features classes -o f.npz -m classes/down/8.png", "cannot be read as an hmax model"),
        ("features classes -o f.npz -m a.hmax --distance", "already fixes"),
        ("rdm classes/down/8.png -o r.npz", "2 to"),
        ("train classes -o m.hmax --folds 1", "folds"),
        ("show prototypes --units 9999 -o p.png", "0 to 999"),
        ("show prototypes --prototypes standard -o p.png", "hard-wired"),
    ],
)
def test_errors_come_without_tracebacks_or_leftovers(run, folder, line, cause):
    assert cause in run(line, fails=True)
    assert list(folder.parent.iterdir()) == [folder]


def test_several_layers_of_a_named_model(run, gratings):
    run("features classes -m standard --layer c2 --layer C1 -o f.npz")
    expected = hmax.StandardHMAX().responses(gratings, ["c2", "c1"])
    np.testing.assert_array_equal(np.load("f.npz")["features"], np.hstack([*expected.values()]))
    run("rdm classes -m standard --layer all -o r.npz")
    for layer in "s1", "c1", "s2", "c2":
        expected = hmax.rdm(gratings, model="standard", layer=layer)
        np.testing.assert_allclose(np.load(f"r-{layer}.npz")["rdm"], expected, atol=1e-9)


@pytest.mark.parametrize(
    "typed", ["--pixel-range -1,1", "--pixel-range -1 1", "--pixel-range=-1,1"]
)
def test_a_signed_stack_needs_its_range(run, gratings, typed):
    np.save("s.npy", gratings[:5] / 127.5 - 1)
    assert "--pixel-range" in run("features s.npy -o f.npz", fails=True)
    run(f"features {typed} s.npy -o f.npz")
    np.testing.assert_allclose(np.load("f.npz")["features"], hmax.features(gratings[:5]), atol=1e-3)


@pytest.mark.parametrize(
    ("line", "victim"),
    [
        ("features s.npz", "s.npz"),
        ("features link.npz", "s.npz"),
        ("rdm s.npz", "./classes/../s.npz"),
        ("learn s.npz", "s.npz"),
        ("features classes --prototypes p.mat", "p.mat"),
        ("train classes --labels labels.csv", "labels.csv"),
        ("train labels.csv --folds 0 -n 4", "classes/down/8.png"),
        ("predict labels.csv classes", "labels.csv"),
        ("show rdm classes", "classes/down/8.png"),
        ("show layers classes/down/8.png", "classes/down/8.png"),
    ],
)
def test_no_output_replaces_an_input(run, gratings, model, tmp_path, line, victim):
    np.savez("s.npz", images=gratings)
    os.link("s.npz", "link.npz")
    hmax.write_patches(model.prototypes_, "p.mat")
    (tmp_path / "labels.csv").write_text("file,label\nclasses/down/8.png,a\nclasses/across/8.png,b")
    before = (tmp_path / victim).read_bytes()
    assert "also an input" in run(f"{line} -o {victim} --overwrite", fails=True)
    assert (tmp_path / victim).read_bytes() == before


def test_nor_does_a_result_that_is_saved_later(gratings, model, tmp_path):
    np.savez(tmp_path / "s.npz", images=gratings)
    for function in hmax.features, hmax.rdm:
        with pytest.raises(FileExistsError, match="also an input"):
            function(tmp_path / "s.npz", model=model).save(tmp_path / "s.npz", overwrite=True)


def test_pictures_that_hmax_drew_are_no_stimuli(run, folder):
    run("detect classes --draw classes/boxed")
    hmax.show.prototypes(units=[0]).savefig(folder / "prototypes.PNG")
    assert len(hmax.open_images(folder)) == 12


def test_detections_survive_a_picture_that_cannot_be_drawn(run, monkeypatch, tmp_path):
    monkeypatch.setattr("hmax.plots.boxes.draw_boxes", lambda *arguments: 1 / 0)
    assert "12 of 12 images were not drawn" in run("detect classes --draw b -o d.csv", fails=True)
    assert (tmp_path / "d.csv").read_text().startswith("image,x0")


def test_piped_names_outside_the_code_page(tmp_path):
    Image.fromarray(hmax.stimuli.render_head(0, size=96)).save(tmp_path / "顔.png")
    command = [sys.executable, "-m", "hmax", "detect", tmp_path]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert "顔.png" in printed.decode()
