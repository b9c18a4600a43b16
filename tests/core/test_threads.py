"""Threads, forks and Ctrl-C."""

import importlib.util
import signal
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import hmax
from hmax._backends.compiled import runtime, s2

posix_only = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and signals")
USE_OPENMP = "import sklearn.cluster; sklearn.cluster.k_means(np.random.rand(2000, 2), 2)"


@pytest.fixture(scope="module")
def images():
    rng = np.random.default_rng(0)
    return [rng.random(shape) for shape in [(64, 64)] * 5 + [(300, 280), (50, 90), (64, 64)]]


@pytest.fixture(params=["standard", "learned"])
def model(request, images):
    if request.param == "standard":
        return hmax.StandardHMAX()
    return hmax.HMAX(n_prototypes=70, patch_size=(3, 8), random_state=0).fit(images[:3])


def run_program(source):
    command = [sys.executable, "-c", textwrap.dedent(source)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("openmp", [True, False])
def test_threads_batches_and_order_change_nothing(model, images, openmp, monkeypatch):
    expected = np.concatenate([model.set_params(n_threads=1).transform([each]) for each in images])
    if not openmp:
        monkeypatch.setattr(runtime, "_openmp_is_safe", lambda pid: False)
    for n_threads in (2, 7):
        model.set_params(n_threads=n_threads)
        assert_array_equal(model.transform(images[::-1])[::-1], expected)
        assert_array_equal(model.transform(np.array(images[:5])), expected[:5])
        assert_array_equal(model.transform(images[5:6]), expected[5:6])


def test_python_threads_may_share_a_model(model, images):
    with ThreadPoolExecutor(4) as pool:
        rows = list(pool.map(lambda image: model.transform([image])[0], images * 3))
    assert_array_equal(rows, np.tile(model.transform(images), (3, 1)))


def test_one_seed_gives_one_dictionary(images):
    first, second, other = (
        hmax.HMAX(n_prototypes=40, n_threads=threads, random_state=seed).fit(images)
        for threads, seed in [(1, 0), (5, 0), (1, 1)]
    )
    assert_array_equal(first.prototypes_, second.prototypes_)
    assert_array_equal(first.alpha_, second.alpha_)
    assert not np.array_equal(first.prototypes_, other.prototypes_)


def test_the_environment_sets_the_variant_and_default_threads(monkeypatch):
    slowest = hmax.kernel_info()["available"][-1]
    monkeypatch.setenv("HMAX_KERNELS", slowest)
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    assert (hmax.kernel_info()["variant"], hmax.kernel_info()["threads"]) == (slowest, 3)
    monkeypatch.setenv("HMAX_KERNELS", "mmx")
    with pytest.raises(ValueError, match=f"HMAX_KERNELS.*{slowest}"):
        hmax.StandardHMAX().c1(np.ones((9, 9)))


@posix_only
@pytest.mark.parametrize("parent", ["work()", USE_OPENMP], ids=["after hmax", "before hmax"])
def test_a_forked_child_works(parent):
    run_program(f"""
        import os, signal, numpy as np
        def work():
            import hmax
            return hmax.HMAX(n_threads=2).c1(np.eye(300))[0].max()
        {parent}
        if os.fork() == 0:
            signal.alarm(200)
            os._exit(0 if work() > 0 else 1)
        assert os.wait()[1] == 0
    """)


@pytest.mark.slow
@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs PyTorch")
@pytest.mark.parametrize(
    "imports", ["torch, hmax._estimators.standard", "hmax._estimators.standard, torch"]
)
def test_it_works_beside_pytorch(imports):
    run_program(f"""
        import {imports}
        images, model = torch.rand(8, 64, 64), hmax.StandardHMAX(n_threads=2)
        before = model.transform(images)
        torch.set_num_threads(2)
        torch.nn.functional.conv2d(images[:, None], torch.rand(8, 1, 5, 5))
        assert (model.transform(images.numpy()) == before).all()
    """)


@posix_only
def test_ctrl_c_stops_one_long_call_and_leaves_the_library_usable(images, monkeypatch):
    # Random prototypes of this size keep the kernels busy for minutes on this one image.
    rng = np.random.default_rng(0)
    model = hmax.HMAX("contrast", [rng.random((2000, 4, 30, 30))], matching="correlation")
    expected = model.transform([images[5]])
    image = rng.integers(0, 255, (4000, 4000), dtype=np.uint8)
    search = s2.nearest_distances

    def search_with_alarm(*arguments):
        # Only now, since on a busy machine S1 and C1 alone can outlast the timer.
        signal.setitimer(signal.ITIMER_REAL, 0.7)
        return search(*arguments)

    monkeypatch.setattr(s2, "nearest_distances", search_with_alarm)
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt) as caught:
            model.transform([image])
    finally:
        monkeypatch.undo()
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    assert "nearest_distances" in [frame.name for frame in caught.traceback]
    assert_array_equal(model.transform([images[5]]), expected)
