"""The named arrays in a .npy, .npz, .mat or HDF5 file."""

import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, BinaryIO

import numpy as np

from hmax._files.arrays import StoredArray, check_size, npy_array, npz_arrays, unreadable
from hmax._files.matlab_reader import Variable, read_variables
from hmax._files.reading import RefusalError, StrPath, reading, suffix_of

HDF5_SUFFIXES = (".h5", ".hdf5", ".hdf")
CONTAINER_SUFFIXES = (".npy", ".npz", ".mat", *HDF5_SUFFIXES)

_KEPT_BYTES = 2**27  # a .mat file up to this size is remembered, since reading starts a process
_OBJECTS = "objects, nested cells or a sparse matrix, which cannot be read"


@contextmanager
def open_arrays(
    path: StrPath, kind: str, limit: int, suffix: str | None = None
) -> Iterator[dict[str, StoredArray]]:
    """A file's arrays. A .mat file before -v7.3 loads whole, and may take `limit` bytes."""
    with reading(path, kind) as stream:
        suffix = suffix or suffix_of(path)
        if suffix in (".npy", ".npz"):
            yield {"": npy_array(stream)} if suffix == ".npy" else npz_arrays(stream)
        elif suffix in HDF5_SUFFIXES or _matlab_version(stream) == 2:
            import h5py

            with h5py.File(stream) as file:
                yield _hdf5_arrays(file)
        else:
            status = os.fstat(stream.fileno())
            read = _mat_arrays if status.st_size <= _KEPT_BYTES else _mat_arrays.__wrapped__
            stream.seek(0)
            yield read(os.path.abspath(path), limit, checksum(stream))  # noqa: PTH100


def checksum(stream: BinaryIO) -> str:
    """Changes with a file's contents. Time stamps do not: copying restores them."""
    total = length = 0
    while data := stream.read(2**20):
        total, length = zlib.crc32(data, total), length + len(data)
    return f"{length} {total}"


def _matlab_version(stream: BinaryIO) -> int:
    version = {b"\0\1IM": 1, b"\1\0MI": 1, b"\0\2IM": 2, b"\2\0MI": 2}.get(stream.read(128)[124:])
    if version is None:
        raise RefusalError(
            "is not a MATLAB file (Octave's text format is not read); in MATLAB or Octave, save "
            "it with the -v7 option"
        )
    return version


@lru_cache(maxsize=1)
def _mat_arrays(path: str, limit: int, contents: str) -> dict[str, StoredArray]:
    variables = read_variables(path, limit)
    if isinstance(variables, int):
        check_size(variables, limit, "save less in it, or use -v7.3, which is read piece by piece")
    assert isinstance(variables, dict)
    return {name: _describe(value) for name, value in variables.items()}


def _describe(value: Variable) -> StoredArray:
    if value is None:
        return unreadable((), _OBJECTS)
    if isinstance(value, list):
        first = next(cell for cell in value if cell is not None)
        return StoredArray((len(value),), np.dtype(object), lambda: value, first.shape)
    array = np.asarray(value)
    return StoredArray(array.shape, array.dtype, lambda: array)


def _hdf5_arrays(file: Any) -> dict[str, StoredArray]:
    import h5py

    arrays: dict[str, StoredArray] = {}

    def visit(name: str, node: Any) -> None:
        if not isinstance(node, h5py.Dataset) or name.startswith("#") or node.shape is None:
            return
        is_cell = h5py.check_ref_dtype(node.dtype) is not None
        if not is_cell and "MATLAB_class" not in node.attrs:
            is_text = h5py.check_string_dtype(node.dtype) is not None
            dtype = np.dtype(str) if is_text else node.dtype
            arrays[name] = StoredArray(node.shape, dtype, lambda: node)
        elif stored := _matlab_cells(node) if is_cell else _matlab_array(node):
            arrays[name.replace("/", ".")] = stored

    file.visititems(visit)
    return arrays


def _matlab_array(node: Any) -> StoredArray | None:
    if "MATLAB_object_decode" in node.attrs:
        return unreadable((), _OBJECTS)
    if "MATLAB_empty" in node.attrs:
        return None
    if node.attrs["MATLAB_class"] in (b"char", "char"):
        return StoredArray((), np.dtype(str), lambda: np.array(node[()].tobytes().decode("utf-16")))
    return StoredArray(node.shape[::-1], node.dtype, lambda: _Reversed(node))


def _matlab_cells(node: Any) -> StoredArray | None:
    cells = _Cells(node)
    stored = map(cells.stored, range(len(cells)))
    first = next((cell for cell in stored if cell and cell.dtype.kind != "U"), None)
    if first is None or not first.is_readable:
        return first
    return StoredArray((len(cells),), np.dtype(object), lambda: cells, first.shape)


class _Reversed:
    """A dataset with its axes in MATLAB's order."""

    def __init__(self, dataset: Any) -> None:
        self._dataset, self.shape, self.dtype = dataset, dataset.shape[::-1], dataset.dtype

    def __getitem__(self, index: tuple[slice, ...]) -> np.ndarray:
        return self._dataset[index[::-1]].T

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[()], dtype)


class _Cells:
    """A cell array of MATLAB's -v7.3 format. Each cell is read when it is sliced."""

    def __init__(self, dataset: Any) -> None:
        self._file, self._references = dataset.file, dataset[()].ravel()

    def __len__(self) -> int:
        return len(self._references)

    def __getitem__(self, index: int) -> Any:
        stored = self.stored(index)
        return stored.load() if stored and stored.is_readable else None

    def stored(self, index: int) -> StoredArray | None:
        node = self._file[self._references[index]]
        is_array = hasattr(node, "dtype") and not node.dtype.hasobject
        return _matlab_array(node) if is_array else unreadable((), _OBJECTS)
