"""Each compiled task on each kernel variant, on one thread: `pytest bench/test_kernels.py`."""

import numpy as np
import pytest

import hmax
from hmax import cascade
from hmax._backends.compiled import Compiled
from hmax._backends.compiled.dictionary import Dictionary
from hmax._backends.compiled.s2 import distance_maps, nearest_distances, standard_distances
from hmax._estimators.kmeans import kmeans
from hmax.layers._presets import PRESETS


def compute_c1(preset):
    planes = IMAGES[:, None].repeat(3 if preset.colour else 1, axis=1)
    return cascade.run(preset.layers, planes, ["c1"], Compiled(1))["c1"]


IMAGES = hmax.stimuli.scene_crops(4, 256, split="test", random_state=0)
C1 = compute_c1(PRESETS["gabor"])
NATURAL = {group.size: group for group in hmax.get_model("natural").fit(IMAGES).prototypes_.groups}


@pytest.fixture(autouse=True, params=hmax.kernel_info()["available"])
def variant(request, monkeypatch):
    monkeypatch.setenv("HMAX_KERNELS", request.param)


@pytest.mark.parametrize("preset", PRESETS)
def test_s1_and_c1(benchmark, preset):
    benchmark.group = f"S1 and C1, {preset}"
    assert benchmark(compute_c1, PRESETS[preset]).rows().any()


def test_standard_s2_and_c2(benchmark):
    benchmark.group = "S2 and C2, hard-wired"
    assert benchmark(standard_distances, C1, 1).shape == (4, 256)


@pytest.mark.parametrize("prune", [True, False], ids=["bounded", "dense"])
@pytest.mark.parametrize("size", [2, 8, 16])
def test_learned_s2_and_c2(benchmark, size, prune):
    benchmark.group = f"S2 and C2, 400 prototypes of {size} x {size}"
    dictionary = Dictionary(NATURAL[size], prune=prune)
    assert benchmark(nearest_distances, C1, dictionary, False, 1).shape == (4, 400)


def test_s2_maps(benchmark):
    benchmark.group = "S2 maps, 400 prototypes of 4 x 4"
    assert len(benchmark(distance_maps, C1, Dictionary(NATURAL[4]), False, 1)) == 8


def test_sparse_s2_and_c2(benchmark):
    benchmark.group = "the deep hierarchy"
    model = hmax.get_model("pnas2007").set_params(n_threads=1)
    assert benchmark(model.transform, IMAGES[:1]).shape == (1, 4016)


def test_kmeans(benchmark):
    benchmark.group = "k-means, 5,000 points to 100"
    points = np.random.default_rng(0).random((5000, 100))
    assert len(benchmark(lambda: kmeans(points, 100, np.random.RandomState(0), 1))) == 100
