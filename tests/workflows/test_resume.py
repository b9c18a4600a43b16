import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import hmax
from hmax._files import atomic, journal
from hmax._files.tables import Labels
from hmax._images import prepared, source
from hmax._workflows import extraction
from hmax._workflows.features import write_features


@pytest.fixture
def computed(monkeypatch):
    """Makes batches of two, each checkpointed, and lists the names of the images computed."""
    monkeypatch.setattr(journal, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(prepared, "_CHUNK_IMAGES", 2)
    monkeypatch.setattr(source, "_PIECE_IMAGES", 1)
    names, rows = [], extraction.Readout.rows

    def recording(self, batch):
        names.extend(batch.names)
        return rows(self, batch)

    monkeypatch.setattr(extraction.Readout, "rows", recording)
    return names


@pytest.fixture
def run(folder, model):
    def run(name, **options):
        write_features(folder, folder.parent / name, **{"model": model, "n_threads": 2, **options})
        return (folder.parent / name).read_bytes()

    return run


@pytest.fixture
def interrupt(run, computed, monkeypatch):
    """Run, and press Ctrl-C after four rows."""

    def append(self, rows, original=journal.Journal.append):
        original(self, rows)
        if self.n_done == 4:
            raise KeyboardInterrupt

    def interrupt(name, **options):
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(journal.Journal, "append", append)
            run(name, **options)
        computed.clear()

    return interrupt


@pytest.mark.parametrize("suffix", [".h5", ".npz", ".mat", ".csv"])
def test_a_resumed_run_does_only_the_rest_and_gives_the_same_file(
    run, interrupt, computed, tmp_path, suffix
):
    interrupt(f"a{suffix}")
    assert not (tmp_path / f"a{suffix}").exists()
    resumed = run(f"a{suffix}")
    assert len(computed) == 8
    assert resumed == run(f"b{suffix}", n_threads=1)
    assert not list(tmp_path.glob("*.partial"))


def repaint(path):
    before = path.stat()
    Image.open(path).transpose(Image.Transpose.ROTATE_90).save(path)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda folder: repaint(folder / "across/9.png"), "across/9.png"),
        (lambda folder: repaint(folder / "down/13.png"), "down/13.png"),
        (lambda folder: (folder / "down/8.png").unlink(), "had 12 images"),
        (lambda folder: os.truncate(folder.parent / "a.h5.partial/features.h5", 99), "damaged"),
        (lambda folder: {"size": 50}, "size"),
        (lambda folder: {"layer": "c1"}, "layer"),
        (lambda folder: {"model": hmax.StandardHMAX()}, "model"),
    ],
)
def test_a_changed_run_is_refused_unless_told_to_start_afresh(
    run, interrupt, folder, change, cause
):
    interrupt("a.h5")
    options = change(folder) or {}
    with pytest.raises(ValueError, match=f"cannot resume.*{cause}"):
        run("a.h5", **options)
    assert run("a.h5", **options, overwrite=True) == run("b.h5", **options)


def test_a_changed_patch_file_is_a_changed_model(run, interrupt, model, tmp_path):
    from_file = hmax.HMAX(prototypes=tmp_path / "p.mat")
    hmax.write_patches(model.prototypes_, tmp_path / "p.mat")
    interrupt("a.h5", model=from_file)
    hmax.write_patches([model.prototypes_[0][::-1]], tmp_path / "p.mat")
    with pytest.raises(ValueError, match=r"cannot resume.*model"):
        run("a.h5", model=from_file)


def test_removing_the_bad_file_that_stopped_a_run_keeps_its_rows(run, computed, folder):
    (folder / "down/12.png").write_text("junk")
    with pytest.raises(ValueError, match=r"12\.png"):
        run("a.h5")
    (folder / "down/12.png").unlink()
    computed.clear()
    resumed = run("a.h5")
    assert computed == ["down/13.png"]
    assert resumed == run("b.h5")


def test_two_runs_cannot_mix_their_rows(tmp_path):
    def start(setting):
        labels = Labels(["a"], ["u"], {"x": setting})
        return journal.Journal(tmp_path / "a.h5", labels, np.ones(1), True)

    with start(1) as first:
        with pytest.raises(FileExistsError, match="another run"), start(2):
            pass
        first.append(np.ones((1, 1)))
        first.finish()
    assert [path.name for path in tmp_path.iterdir()] == ["a.h5"]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("spoiled", ["across/9.png", "down/12.png"])
@pytest.mark.parametrize("options", [{}, {"overwrite": True}, {"overwrite": True, "size": 50}])
def test_a_failing_command_leaves_an_unfinished_run_as_it_was(
    run, interrupt, computed, folder, tmp_path, spoiled, options
):
    interrupt("a.h5")
    before, sound = contents(tmp_path / "a.h5.partial"), (folder / spoiled).read_bytes()
    (folder / spoiled).write_text("junk")
    with pytest.raises(ValueError):
        run("a.h5", **options)
    assert contents(tmp_path / "a.h5.partial") == before
    (folder / spoiled).write_bytes(sound)
    computed.clear()
    run("a.h5")
    assert len(computed) == 8


def test_new_permissions_and_times_do_not_block_resuming(run, interrupt, computed, folder):
    interrupt("a.h5")
    (folder / "across/9.png").chmod(0o400)
    (folder / "down/9.png").touch()
    run("a.h5")
    assert len(computed) == 8


def test_a_record_of_progress_that_is_held_open_does_not_stop_a_run(
    run, interrupt, tmp_path, monkeypatch
):
    def as_on_windows(original):
        def operation(*paths, **options):
            if any(os.path.basename(path) == "progress.json" for path in paths):  # noqa: PTH119
                raise PermissionError(13, "The file is being used by another process")
            return original(*paths, **options)

        return operation

    expected = run("b.h5")
    interrupt("a.h5")
    monkeypatch.setattr(atomic, "_PAUSES", ())
    monkeypatch.setattr(os, "replace", as_on_windows(os.replace))
    monkeypatch.setattr(os, "unlink", as_on_windows(os.unlink))
    assert run("a.h5") == expected


KILLED_RUN = """
import os, sys
from hmax._files import journal
from hmax._images import prepared
from hmax._workflows import features

def append(self, rows, original=journal.Journal.append):
    journal.CHECKPOINT_SECONDS = 0 if self.n_done < 3 else 1000
    original(self, rows)
    if self.n_done == 7:
        os.kill(os.getpid(), 9)

prepared._CHUNK_IMAGES, journal.Journal.append = 1, append
features.write_features(*sys.argv[1:], layer="c1", n_threads=1)
"""


@pytest.mark.slow
def test_a_killed_process_resumes_from_its_last_checkpoint(run, computed, folder, tmp_path):
    assert subprocess.run([sys.executable, "-c", KILLED_RUN, folder, tmp_path / "a.h5"]).returncode
    resumed = run("a.h5", model=None, layer="c1")
    assert len(computed) == 9
    assert resumed == run("b.h5", model=None, layer="c1")
