"""A matrix that is too large for memory, in a temporary file."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np

from hmax._files.atomic import writing

MAX_BYTES_IN_MEMORY = 2**28


@contextmanager
def matrix_for(n_rows: int, n_columns: int) -> Iterator[Any]:
    """A float32 matrix that is written by rows, and read by columns."""
    n_bytes = 4 * n_rows * n_columns
    if n_bytes <= MAX_BYTES_IN_MEMORY:
        yield np.empty((n_rows, n_columns), np.float32)
        return
    folder = tempfile.gettempdir()
    if n_bytes > shutil.disk_usage(folder).free:
        raise ValueError(
            f"the responses take {n_bytes / 2**30:,.1f} GiB, for which {folder} has no room; use "
            "fewer or smaller images, or point the environment variable TMPDIR at a larger disk"
        )
    with tempfile.TemporaryFile(buffering=0) as stream:
        yield _OnDisk(stream, (n_rows, n_columns))


class _OnDisk:
    """It reads and writes, because the pages of a memory map would count as memory."""

    dtype = np.dtype(np.float32)

    def __init__(self, stream: IO[bytes], shape: tuple[int, int]) -> None:
        self._stream, self.shape = stream, shape

    def __setitem__(self, rows: slice, values: np.ndarray) -> None:
        self._stream.seek(4 * rows.start * self.shape[1])
        with writing(tempfile.gettempdir()):
            values.astype(self.dtype, copy=False).tofile(self._stream)

    def __getitem__(self, index: tuple[slice, slice]) -> np.ndarray:
        _, columns = index
        block = np.empty((self.shape[0], columns.stop - columns.start), self.dtype)
        for row, out in enumerate(block):
            self._stream.seek(4 * (row * self.shape[1] + columns.start))
            self._stream.readinto(out)  # type: ignore[attr-defined]
        return block
