"""Arrays in files: sized before they are loaded, and handled piece by piece."""

import math
import os
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO, Any, BinaryIO, NamedTuple, Protocol

import numpy as np
from numpy.lib import format as npy

from hmax._files.reading import RefusalError

BLOCK_NUMBERS = 2**22
_PICKLED = "pickled objects, which are unsafe to read"


class Matrix(Protocol):
    """A 2-D array, in memory or in an HDF5 file."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype: ...
    def __getitem__(self, index: Any) -> Any: ...


def spans(count: int, numbers_each: int) -> Iterator[slice]:
    """Split `count` rows or columns into runs that take a modest amount of memory."""
    step = max(1, BLOCK_NUMBERS // max(1, numbers_each))
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


class StoredArray(NamedTuple):
    """An array that is still in its file. `load` works while the file stays open.

    It gives something that is sliced like an array, or for MATLAB's cells a sequence of arrays.
    """

    shape: tuple[int, ...]
    dtype: np.dtype
    load: Callable[[], Any]
    first_cell: tuple[int, ...] | None = None  # the shape of what the first of its cells holds

    @property
    def is_readable(self) -> bool:
        return not self.dtype.hasobject or self.first_cell is not None

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


def check_size(n_bytes: int, limit: int, remedy: str) -> None:
    """Refuse to load more than `limit` bytes."""
    if n_bytes > limit:
        raise RefusalError(
            f"would take {n_bytes >> 20:,} MiB of memory, past the limit of {limit >> 20:,} MiB; "
            + remedy
        )


def unreadable(shape: tuple[int, ...], what: str) -> StoredArray:
    """An entry that is listed, so that no other is taken in its place, but cannot be loaded."""

    def refuse() -> None:
        raise RefusalError(f"holds {what}; save plain arrays of numbers")

    return StoredArray(shape, np.dtype(object), refuse)


def npy_array(stream: BinaryIO) -> StoredArray:
    """Describe a .npy file. Each `load` maps it anew, and reads only what is then used."""
    shape, order, dtype = _read_header(stream, os.fstat(stream.fileno()).st_size)
    if dtype.hasobject:
        return unreadable(shape, _PICKLED)
    return StoredArray(
        shape, dtype, partial(np.memmap, stream, dtype, "r", stream.tell(), shape, order)
    )


def npz_arrays(stream: BinaryIO) -> dict[str, StoredArray]:
    """Describe the arrays of a .npz file."""
    archive = zipfile.ZipFile(stream)

    def load(member: zipfile.ZipInfo) -> np.ndarray:
        with archive.open(member) as content:
            return npy.read_array(content, allow_pickle=False)

    arrays = {}
    for member in archive.infolist():
        # zipfile puts no bound on how far its other methods expand.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError("it is not compressed as NumPy does it")
        with archive.open(member) as content:
            shape, _, dtype = _read_header(content, member.file_size)
        stored = StoredArray(shape, dtype, partial(load, member))
        name = member.filename.removesuffix(".npy")
        arrays[name] = unreadable(shape, _PICKLED) if dtype.hasobject else stored
    return arrays


def _read_header(stream: IO[bytes], file_size: int) -> tuple[tuple[int, ...], str, np.dtype]:
    # Later versions serve only records with very long or non-ASCII field names.
    if npy.read_magic(stream) != (1, 0):
        raise ValueError("it does not hold a plain array")
    shape, fortran_order, dtype = npy.read_array_header_1_0(stream)
    n_bytes = math.prod(shape) * max(1, dtype.itemsize)
    if not dtype.hasobject and (min(shape, default=0) < 0 or stream.tell() + n_bytes > file_size):
        raise ValueError(f"it is too short for an array of shape {shape}")
    return shape, "F" if fortran_order else "C", dtype
