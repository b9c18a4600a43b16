"""Time and memory of the PyTorch module on the universal workload: `python bench/gradients.py`."""

import tracemalloc
from collections.abc import Callable

import baseline_torch as baseline
import torch
import workloads
from torch.profiler import ProfilerActivity, profile

import hmax


def peak_bytes(call: Callable[[], object]) -> int:
    """The most that PyTorch holds at once during a call, plus the most that NumPy does."""
    tracemalloc.start()
    call()
    in_arrays = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as recorded:
        call()
    events = recorded.profiler.kineto_results.events()
    changes = sorted(
        (each.start_ns(), each.nbytes()) for each in events if each.name() == "[memory]"
    )
    return in_arrays + int(torch.tensor([size for _, size in changes]).cumsum(0).max())


def main() -> None:
    workload = workloads.build("universal")
    module, images = hmax.to_torch(workload.model), workload.images[:4]
    tensors = torch.tensor(images[:, None] / 255, dtype=torch.float32)
    error = abs(module(tensors).numpy() - workload.model.transform(images)).max()
    print(f"largest difference from the compiled model: {error:.1g}")

    def both_ways(batch: torch.Tensor) -> None:
        module(batch.clone().requires_grad_()).sum().backward()

    for n_threads in 1, 2:
        workloads.set_threads(workload, n_threads)
        theirs = baseline.best_ms(lambda: workload.theirs(images), 3) / len(images)
        singly = baseline.best_ms(lambda: [both_ways(x[None]) for x in tensors], 3) / len(images)
        batched = baseline.best_ms(lambda: both_ways(tensors), 3) / len(images)
        print(
            f"{n_threads} thread(s): the baseline's forward pass {theirs:.0f} ms; forward and "
            f"backward {singly:.0f} ms ({singly / theirs:.2f} of it), in a batch {batched:.0f} ms "
            f"({batched / theirs:.2f})"
        )
    for batch in tensors[:1], tensors:
        peak = peak_bytes(lambda batch=batch: both_ways(batch)) / len(batch)
        print(f"peak memory, in a batch of {len(batch)}: {peak / 1e6:.0f} MB for each image")


if __name__ == "__main__":
    main()
