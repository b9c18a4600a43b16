"""On a real Dask cluster of two processes, on this machine only."""

import os

import numpy as np
import pytest

from hmax._files import journal
from hmax._workflows import extraction
from hmax._workflows.features import features, write_features

distributed = pytest.importorskip("distributed")
psutil = pytest.importorskip("psutil")
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def client():
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_a_bad_file_is_named_from_a_worker(client, folder, model):
    (folder / "down/9.png").write_text("junk")
    with pytest.raises(ValueError, match=r"9\.png: is not a PNG"):
        features(folder, model=model, scheduler=client)


def test_killing_a_worker_midway_changes_nothing(client, folder, gratings, model, monkeypatch):
    np.save(folder / "stack.npy", np.tile(gratings, (10, 1, 1)) + np.arange(120)[:, None, None])
    images, here, there = [folder, folder / "stack.npy"], folder / "a.h5", folder / "b.h5"
    write_features(images, here, model=model)
    pids = client.run(os.getpid)

    def append(self, rows, original=journal.Journal.append):
        original(self, rows)
        if self.n_done in (10, 70):  # both in turn, so that every copy of the model is lost
            psutil.Process(pids.popitem()[1]).kill()

    monkeypatch.setattr(journal.Journal, "append", append)
    monkeypatch.setattr(extraction, "_TASK_IMAGES", 2)
    write_features(images, there, model=model, scheduler=client.scheduler.address)
    assert not pids
    assert there.read_bytes() == here.read_bytes()
