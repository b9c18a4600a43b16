"""How many threads there are, and the one way in which Python code uses them."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache, lru_cache
from itertools import chain, islice
from typing import Any, TypeVar

from hmax._checks import check_integer

MAX_THREADS = 1024

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_THREAD_NAME = "hmax-worker"


def count_threads(n_threads: int | None) -> int:
    """None and -1 mean OMP_NUM_THREADS, as joblib and schedulers set it, or else every core."""
    if n_threads is not None and n_threads != -1:
        return check_integer("n_threads", n_threads, 1, MAX_THREADS)
    wanted = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(int(wanted), MAX_THREADS) if wanted.isdecimal() and int(wanted) else _count_cores()


def thread_map(
    function: Callable[[_Item], _Result], items: Iterable[_Item], n_threads: int
) -> Generator[_Result]:
    """Like `map`, for work that releases the GIL. It runs at most two items per thread ahead."""
    # A worker that waited for other workers could wait for ever.
    if n_threads == 1 or threading.current_thread().name.startswith(_THREAD_NAME):
        yield from map(function, items)
        return
    items = iter(items)
    first_two = list(islice(items, 2))
    if len(first_two) < 2:
        yield from map(function, first_two)
        return
    pool = _pool(n_threads, os.getpid())
    pending: deque[Future[_Result]] = deque()
    try:
        for item in chain(first_two, items):
            pending.append(pool.submit(function, item))
            if len(pending) == 2 * n_threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def one_blas_thread() -> AbstractContextManager[Any]:
    """Within it, matrix products round alike whatever the number of cores."""
    return _thread_pools().limit(limits=1, user_api="blas")


@cache
def _thread_pools() -> Any:
    """Kept, since finding the libraries takes milliseconds."""
    import scipy.linalg  # noqa: F401, which has a BLAS of its own to be found
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@cache
def _count_cores() -> int:
    from joblib import cpu_count

    return min(cpu_count(), MAX_THREADS)


@lru_cache(maxsize=4)
def _pool(n_threads: int, pid: int) -> ThreadPoolExecutor:
    """Kept, so that the threads' scratch stays warm. Threads do not survive a fork."""
    return ThreadPoolExecutor(n_threads, thread_name_prefix=_THREAD_NAME)
