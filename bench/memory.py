"""The time and peak memory of large jobs: the table in docs/large-runs.md. Needs Linux.

python bench/memory.py [N_PHOTOGRAPHS]
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

import hmax

N_DISTINCT = 20


def write_inputs(folder: Path, n_photographs: int) -> None:
    crops = hmax.stimuli.scene_crops(3 * N_DISTINCT, 500, random_state=0)
    for index in range(n_photographs):
        path = folder / "photos" / "ab"[index % 2] / f"{index}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        if index < N_DISTINCT:
            colours = np.dstack(crops[3 * index : 3 * index + 3])
            Image.fromarray(colours).resize((4000, 3000)).save(path, quality=90)
        else:
            os.link(path.with_stem(str(index % N_DISTINCT)), path)
    np.save(folder / "92.npy", hmax.stimuli.scene_crops(92, 175, random_state=0))


def measure(folder: Path, command: str) -> None:
    start, words = time.perf_counter(), [*command.split(), "--overwrite"]
    child = subprocess.Popen([sys.executable, "-m", "hmax", *words], cwd=folder, stdout=sys.stderr)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0
    seconds, megabytes = time.perf_counter() - start, usage.ru_maxrss / 1e3
    print(f"| `hmax {command}` | {seconds:.0f} s | {megabytes:.0f} MB |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write_inputs(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 1000)
        for job in [
            "rdm 92.npy --layer s1 -o r.npz",
            "rdm 92.npy --layer s2 -o r.npz",
            "rdm 92.npy --layer s2 -m natural -o r.npz",
            "features photos/a/0.jpg --layer c1 -m natural -o f.npz",
            "train photos -o m.hmax",
        ]:
            measure(Path(scratch), job)
