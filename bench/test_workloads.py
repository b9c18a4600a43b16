"""The four workloads beside the PyTorch baseline: `pytest bench/test_workloads.py`."""

import pytest
import workloads


@pytest.mark.parametrize("side", ["ours", "theirs"], ids=["hmax", "PyTorch"])
@pytest.mark.parametrize("n_threads", [1, 2])
@pytest.mark.parametrize("name", workloads.NAMES)
def test_workload(benchmark, name, n_threads, side):
    workload = workloads.build(name)
    workloads.set_threads(workload, n_threads)
    benchmark.group = f"{name}, {len(workload.images)} images, threads: {n_threads}"
    assert len(benchmark(getattr(workload, side), workload.images)) == len(workload.images)
