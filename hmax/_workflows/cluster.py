"""The same job on a Dask cluster."""

import copy
import logging
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack
from typing import Any

import numpy as np

import hmax
from hmax._files.reading import needs_extra
from hmax._images.source import ImageSource

Job = Callable[[ImageSource], np.ndarray]

_TIMEOUT = 10  # seconds
_TASKS_PER_THREAD = 4  # in flight, so that one slow task does not leave the other workers idle

_logger = logging.getLogger("hmax")


def rows_from_cluster(
    job: Job, tasks: Iterator[ImageSource], scheduler: Any
) -> Generator[np.ndarray]:
    """Yield `job`'s result for each of `tasks`, in order.

    `scheduler` is an address, a Dask cluster or a `distributed.Client`.
    """
    with needs_extra("dask", "clusters"):
        import distributed

    with ExitStack() as stack:
        client = scheduler
        if not isinstance(client, distributed.Client):
            # The client logs tracebacks for what is reported below in a sentence.
            client_log = logging.getLogger("distributed.client")
            stack.callback(client_log.setLevel, client_log.level)
            client_log.setLevel(logging.CRITICAL)
            try:
                client = distributed.Client(scheduler, timeout=_TIMEOUT, set_as_default=False)
            except OSError as error:
                raise ConnectionError(f"{error}. Is a Dask scheduler running there?") from error
            stack.enter_context(client)
        try:
            yield from _results_in_order(client, job, tasks)
        except distributed.KilledWorker as error:
            raise OSError(
                "several workers died on the same images; give each more memory, "
                "or shrink the images with `size`"
            ) from error
        except Exception as error:
            if client.status == "running" and not isinstance(error, CancelledError):
                raise
            raise ConnectionError(
                "the Dask scheduler went away; start it, and run the same command again"
            ) from error


def _results_in_order(client: Any, job: Job, tasks: Iterator[ImageSource]) -> Iterator[np.ndarray]:
    if not client.nthreads():
        _logger.warning("The cluster has no workers yet; waiting for one")
    # As the result of a task, unlike scattered data, the model outlives the worker that has it.
    shared = client.submit(copy.copy, job, pure=False)
    pending: deque[Any] = deque()
    while True:
        wanted = _TASKS_PER_THREAD * max(1, sum(client.nthreads().values()))
        while len(pending) < wanted and (run := next(tasks, None)):
            pending.append(client.submit(_Task(run), shared, pure=False))
        if not pending:
            return
        yield pending.popleft().result()


class _Task:
    """Hides the images from Dask, which would search a list of them for tasks and keys."""

    def __init__(self, run: ImageSource) -> None:
        self._run, self._version = run, hmax.__version__

    def __call__(self, job: Job) -> np.ndarray:
        if self._version != hmax.__version__:
            raise ValueError(f"a worker has hmax {hmax.__version__}; install {self._version} there")
        return job(self._run)
