"""Feeding images to a model in order and in bounded memory, decoding ahead of the computation."""

import re
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain, islice

import numpy as np

from hmax.files.image_set import Item, Preparation

Named = tuple[str, Item]
Batch = list[tuple[str, np.ndarray]]

# For each thread. With the stock dictionary, a batch then takes about a second.
BATCH_PIXELS = 2**19
BATCH_IMAGES = 128


def decoded_batches(
    items: Iterator[Named], prepare: Preparation, n_threads: int
) -> Generator[Batch]:
    """Yield batches of named grey images, each one read while the last is in use."""

    def decode(run: list[Named]) -> Batch:
        return [(name, prepare(name, item)) for name, item in run]

    def next_batch() -> Batch:
        batch: Batch = []
        n_pixels, run_length = 0, 1
        while len(batch) < BATCH_IMAGES * n_threads and n_pixels < BATCH_PIXELS * n_threads:
            runs = [list(islice(items, run_length)) for _ in range(n_threads)]
            if not runs[0]:
                break
            batch += chain.from_iterable(pool.map(decode, runs))
            n_pixels = sum(image.size for _, image in batch)
            # Small images go to the threads several at a time, to spread the cost of handing over.
            run_length = max(1, min(16, BATCH_PIXELS * len(batch) // n_pixels // 4))
        return batch

    with ThreadPoolExecutor(n_threads + 1) as pool:
        ahead = pool.submit(next_batch)
        while batch := ahead.result():
            ahead = pool.submit(next_batch)
            yield batch


@contextmanager
def naming_images(names: Sequence[str]) -> Iterator[None]:
    """A model knows an image that it refuses only by number. Put its name in the error."""
    try:
        yield
    except ValueError as error:
        message, count = re.subn(r"^images\[(\d+)\]", lambda m: names[int(m[1])], str(error))
        if not count:
            raise
        hint = ". --size (size=) resizes images" if "too small" in message else ""
        raise ValueError(message + hint) from None
