"""Calls leave nothing behind. HMAX_LEAK_CALLS asks for a longer run."""

import gc
import itertools
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import hmax
from hmax.layers import Group, Match, Pool, Prototypes

N_CALLS = int(os.environ.get("HMAX_LEAK_CALLS", "50000"))


def mixed_calls():
    """Every kind of task that the layers run, and a refusal; the cheap ones more often."""
    preset = hmax.get_preset("gabor").replace(bands=[hmax.Band((3,), 4)])
    prototypes = [np.random.default_rng(0).random((3, 4, 2, 2))]
    standard = hmax.StandardHMAX(preset, n_threads=1)
    given = hmax.HMAX(preset, prototypes, n_threads=1)
    threaded = hmax.HMAX(preset, prototypes, matching="correlation", n_threads=2)
    learner = hmax.HMAX(preset, n_prototypes=2, patch_size=2, patches_per_image=4, n_threads=1)

    masked = Group(np.ones((2, 2)), mask=np.ones((2, 2, 3), int), size=2)
    s2 = Match("s2", "c1", Prototypes([masked], matching="cosine"))
    front = preset.replace(n_scales=2).layers
    sparse = hmax.Hierarchy([*front, s2, Pool("c2", "s2", 2, n_scales=2)], n_threads=1)

    def refuse(image):
        with pytest.raises(ValueError, match="NaN"):
            given.c1(image * np.nan)

    shares = {
        given.c1: 590,
        lambda image: sparse.transform([image]): 10,
        lambda image: standard.transform([image]): 150,
        lambda image: given.transform([image]): 100,
        given.s2: 50,
        given.best_matches: 50,
        refuse: 39,
        lambda image: threaded.transform([image, image]): 10,
        lambda image: learner.fit([image, image.T]): 1,
    }
    return [call for call, share in shares.items() for _ in range(share)]


def memory_after(calls, count):
    """Python's live blocks, and the resident bytes, which include what C allocates."""
    rng = np.random.default_rng(0)
    for call in itertools.islice(itertools.cycle(calls), count):
        call(rng.random((16, 16), np.float32))  # a new array, so that a leaked reference shows
    gc.collect()
    sys._clear_type_cache()  # it is bounded, but goes on filling with names for a long time
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return np.array([sys.getallocatedblocks(), pages * os.sysconf("SC_PAGE_SIZE")])


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads the resident size as Linux gives it")
def test_many_calls_leak_no_memory():
    # In a new process, since a leak could hide in the memory that other tests have freed.
    output = subprocess.check_output([sys.executable, __file__], text=True)
    blocks, resident = map(int, output.split())
    assert blocks < 40  # the rarest call is made 50 times or more
    assert resident < 2**20


if __name__ == "__main__":
    calls = mixed_calls()
    warm = memory_after(calls, 10_000)
    print(*memory_after(calls, N_CALLS) - warm)
