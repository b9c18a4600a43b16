"""Which kernels run, and on how many threads."""

import os
import threading
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from hmax._checks import check_choice
from hmax._threads import count_threads, thread_map
from hmax_core.dispatch import VARIANTS, Variant
from hmax_core.tasks import HAS_OPENMP, Task

_FASTEST = next(iter(VARIANTS.values()))
_local = threading.local()


def kernel_info() -> dict[str, Any]:
    """The kernel variant in use, those available, the default threads, and where they come from.

    The environment variable ``HMAX_KERNELS`` chooses another of the available variants.
    """
    return {
        "variant": current_variant().name,
        "available": list(VARIANTS),
        "threads": count_threads(None),
        "openmp": _openmp_is_safe(os.getpid()),
    }


def current_variant() -> Variant:
    name = os.environ.get("HMAX_KERNELS")
    return VARIANTS[check_choice("HMAX_KERNELS on this CPU", name, VARIANTS)] if name else _FASTEST


def run(task: Task, n_threads: int) -> None:
    """Do all of a task. Ctrl-C is seen between turns."""
    n_busy = max(1, min(n_threads, task.n_items))
    scratch = _scratch(type(task), n_busy, task.scratch_size)
    if n_busy == 1 or _openmp_is_safe(os.getpid()):
        while not task.finished:
            task.work(scratch)
        return
    try:
        while not task.finished:
            list(thread_map(task.work, scratch[:, None], n_threads))
    except BaseException:
        _local.__dict__.clear()  # the other threads may still be writing to this scratch
        raise


def odd_lines(n_floats: int) -> int:
    """Round up to an odd number of cache lines. Rows of that length spread over the cache."""
    return 16 * (-(-n_floats // 16) | 1)


def aligned_zeros(shape: tuple[int, ...]) -> np.ndarray:
    """float32 zeros that begin on a cache line, with one spare line for the kernels to overrun."""
    size = int(np.prod(shape))
    buffer = np.zeros(size + 32, np.float32)
    start = -buffer.ctypes.data % 64 // 4
    return buffer[start : start + size].reshape(shape)


def _scratch(kind: type, n_threads: int, size: int) -> np.ndarray:
    """Each Python thread keeps its scratch, since fresh pages cost more than a small image."""
    size = -(-max(size, 1) // 16) * 16
    kept = getattr(_local, kind.__name__, None)
    if kept is None or kept.size < n_threads * size:
        kept = aligned_zeros((n_threads * size,))
        setattr(_local, kind.__name__, kept)
    return kept[: n_threads * size].reshape(n_threads, size)


@cache
def _openmp_is_safe(pid: int) -> bool:
    """libgomp hangs in a forked child if the parent used it, even before hmax was imported."""
    forked_without_exec = 0x40  # PF_FORKNOEXEC, in the flags of proc_pid_stat(5)
    try:
        flags = int(Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6])
    except OSError:
        return False
    return HAS_OPENMP and not flags & forked_without_exec
