import csv
import json

import h5py
import numpy as np
import pytest
import scipy.io

import hmax
from hmax._files import arrays
from hmax._files.tables import SUFFIXES, Labels, check_table_output, write_table

NAMES = ["a.png", "été/顔.png", 'say "x", y;z.png', "😀.png", "line\nbreak.png"]
VALUES = np.random.default_rng(0).normal(size=(5, 3)).astype(np.float32)
FEATURES = Labels(NAMES, ["u", "v", "w"], {"layer": "c2", "size": [3, 4]})
DISTANCES = np.linalg.norm(VALUES[:, None] - VALUES, axis=2).astype(float)
RDM = Labels(NAMES, None, {"layer": "c1", "metric": "euclidean"})


def read_back(path):
    if path.suffix == ".npz":
        with np.load(path) as file:
            return file["features"], file["names"], file["columns"], str(file["parameters"])
    if path.suffix == ".mat":
        file = scipy.io.loadmat(path, simplify_cells=True)
        return file["features"], file["names"], file["columns"], file["parameters"]
    if path.suffix == ".h5":
        with h5py.File(path) as file:
            texts = (file[key].asstr()[:] for key in ("names", "columns"))
            return file["features"][:], *texts, file.attrs["parameters"]
    with path.open(encoding="utf-8-sig", newline="") as stream:
        cells = np.array(list(csv.reader(stream)))
    sidecar = path.with_suffix(".csv.json").read_text()
    return cells[1:, 1:].astype(np.float32), cells[1:, 0], cells[0, 1:], sidecar


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("block", [arrays.BLOCK_NUMBERS, 7])
def test_labels_and_parameters_travel_with_exact_numbers(tmp_path, monkeypatch, suffix, block):
    monkeypatch.setattr(arrays, "BLOCK_NUMBERS", block)
    write_table(VALUES, FEATURES, tmp_path / f"f{suffix}", overwrite=False)
    values, names, columns, parameters = read_back(tmp_path / f"f{suffix}")
    np.testing.assert_array_equal(values, VALUES, strict=True)
    assert (list(names), list(columns), json.loads(parameters)) == FEATURES[:3]


def test_names_stay_text_in_a_spreadsheet(tmp_path):
    names = ["=1+1.png", "+a.png", "-45.png", "@a.png", " =a.png"]
    write_table(DISTANCES, RDM._replace(names=names), tmp_path / "r.csv", overwrite=False)
    header, *rows = csv.reader((tmp_path / "r.csv").read_text().splitlines())
    assert header[1:] == [row[0] for row in rows] == [f"'{name}" for name in names]


def test_octave_reads_the_mat_files(tmp_path, octave):
    write_table(VALUES, FEATURES, tmp_path / "f.mat", overwrite=False)
    write_table(DISTANCES, RDM, tmp_path / "r.mat", overwrite=False)
    printed = octave(
        "load f.mat; printf('%s|', names{:}, columns{:}, parameters); load r.mat;"
        "printf('%.17g ', features(2, :), rdm(4, :))"
    )
    *texts, numbers = printed.split("|")
    assert texts == [*NAMES, "u", "v", "w", json.dumps(FEATURES.parameters)]
    assert list(map(float, numbers.split())) == [*VALUES[1], *DISTANCES[3]]


def test_rsatoolbox_reads_the_rdm(tmp_path):
    rsatoolbox = pytest.importorskip("rsatoolbox")
    write_table(DISTANCES, RDM, tmp_path / "r.h5", overwrite=False)
    rdms = rsatoolbox.rdm.load_rdm(str(tmp_path / "r.h5"))
    np.testing.assert_array_equal(rdms.get_matrices(), [DISTANCES])
    assert rdms.pattern_descriptors["name"] == NAMES
    assert rdms.rdm_descriptors["layer"] == ["c1"]
    assert rdms.dissimilarity_measure == "euclidean"


def test_rsatoolbox_compares_rdms_that_carry_their_units(tmp_path):
    rsatoolbox = pytest.importorskip("rsatoolbox")
    hmax.rdm(hmax.stimuli.scene_crops(4, random_state=0), model="standard").save(tmp_path / "r.h5")
    rdms = rsatoolbox.rdm.load_rdm(str(tmp_path / "r.h5"))
    assert rdms.descriptors["unit_prototype"].tolist() == list(range(256))
    np.testing.assert_allclose(rsatoolbox.rdm.compare(rsatoolbox.rdm.concat(rdms, rdms), rdms), 1)


@pytest.mark.parametrize(("name", "precious"), [("f.npz", "f.npz"), ("f.csv", "f.csv.json")])
def test_nothing_is_overwritten_unasked(tmp_path, name, precious):
    (tmp_path / precious).write_text("mine")
    with pytest.raises(FileExistsError, match="overwrite"):
        write_table(VALUES, FEATURES, tmp_path / name, overwrite=False)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    write_table(VALUES, FEATURES, tmp_path / name, overwrite=True)
    np.testing.assert_array_equal(read_back(tmp_path / name)[0], VALUES)


def test_outputs_that_cannot_work_are_refused_in_advance(tmp_path):
    (tmp_path / "folder.npz").mkdir()
    for name, cause in [
        ("f.xlsx", "must end in"),
        ("f.mat", "2 GiB"),
        ("absent/f.npz", "does not exist"),
        ("folder.npz", "is a folder"),
    ]:
        with pytest.raises((ValueError, OSError), match=cause):
            check_table_output(tmp_path / name, True, n_bytes=2**31)
