"""Reading numeric arrays, and cell arrays of them, from MATLAB's level 5 files (-v6 and -v7).

SciPy's reader trusts the types and sizes that a file states: one wrong byte can crash the
interpreter, and a small compressed file can fill the memory. This one checks each before use.
"""

import math
import os
import struct
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import BinaryIO

import numpy as np

from hmax.files.arrays import StoredArray
from hmax.files.reading import RefusalError

MAX_ENTRIES = 200_000  # variables in a file, or cells in a variable

_MATRIX, _COMPRESSED = 14, 15
_INTEGERS = ["i1", "u1", "i2", "u2", "i4", "u4"]
_STORED_AS = dict(enumerate(_INTEGERS, 1)) | {7: "f4", 9: "f8", 12: "i8", 13: "u8"}
_CLASSES = {1: "O"} | dict(enumerate(["f8", "f4", *_INTEGERS, "i8", "u8"], 6))
_COMPLEX, _LOGICAL = 0x800, 0x200
_HEAD = 4096  # bytes that surely hold a variable's class, shape and name

_Elements = Iterator[tuple[int, memoryview]]
_SizeCheck = Callable[[int], None]


def mat_arrays(stream: BinaryIO, check_size: _SizeCheck) -> dict[str, StoredArray]:
    """Describe the real arrays and cell arrays of a .mat file.

    Loading one first passes the bytes needed to `check_size`, which may raise. A cell that holds
    anything but real numbers loads as None.
    """
    if stream.read(128)[124:] != b"\x00\x01IM":
        raise RefusalError(
            "is not a MATLAB level 5 file (the -v7.3 and Octave text formats are not read); "
            "in MATLAB or Octave, save it with the -v7 option"
        )
    start, end = stream.tell(), stream.seek(0, os.SEEK_END)
    arrays: dict[str, StoredArray] = {}
    for _ in range(MAX_ENTRIES):
        if start == end:
            return arrays
        stream.seek(start)
        kind, size = struct.unpack("<II", stream.read(8))
        if kind not in (_MATRIX, _COMPRESSED) or start + 8 + size > end:
            raise ValueError("it ends in the middle of a variable")
        head, full_size = stream.read(min(size, _HEAD)), size
        if kind == _COMPRESSED:
            head = zlib.decompressobj().decompress(head, _HEAD)
            head, (_, full_size) = head[8:], struct.unpack_from("<II", head)
        if header := _header(_elements(memoryview(head))):
            name, shape, dtype = header
            load = partial(_load, stream, start, full_size, check_size)
            arrays[name] = StoredArray(shape, dtype, load)
        start += 8 + size
    raise RefusalError(f"holds {MAX_ENTRIES:,} variables or more; save just those needed")


def _load(stream: BinaryIO, start: int, full_size: int, check_size: _SizeCheck) -> np.ndarray:
    stream.seek(start)
    kind, size = struct.unpack("<II", stream.read(8))
    check_size(max(size, full_size))
    body = memoryview(stream.read(size))
    if kind == _COMPRESSED:
        inflater = zlib.decompressobj()
        body = memoryview(inflater.decompress(body, full_size + 16))[8:]
        if not inflater.eof:  # the checksum is compared only at the end
            raise ValueError("a variable is not of its stated length")
    elements = _elements(body)
    header = _header(elements)
    assert header is not None
    _, shape, dtype = header
    if not dtype.hasobject:
        check_size(math.prod(shape) * dtype.itemsize)
        return _numbers(elements, shape, dtype)

    if math.prod(shape) > MAX_ENTRIES:
        raise RefusalError(f"holds over {MAX_ENTRIES:,} cells; split it into several files")
    cells, total = np.empty(math.prod(shape), object), 0
    for index in range(len(cells)):
        cell = _elements(next(elements)[1])
        if (header := _header(cell)) and not header[2].hasobject:
            _, cell_shape, cell_dtype = header
            total += math.prod(cell_shape) * cell_dtype.itemsize
            check_size(total)
            cells[index] = _numbers(cell, cell_shape, cell_dtype)
    return cells.reshape(shape, order="F")


def _elements(data: memoryview) -> _Elements:
    """Split bytes into (type, content) pairs."""
    while len(data):
        kind, size = struct.unpack_from("<II", data)
        if kind >> 16:  # four bytes or fewer share eight with their tag
            yield kind & 0xFFFF, data[4:8][: kind >> 16]
            data = data[8:]
        else:
            yield kind, data[8 : 8 + size]
            data = data[8 + size + -size % 8 :]


def _header(elements: _Elements) -> tuple[str, tuple[int, ...], np.dtype] | None:
    """The name, shape and type of a matrix, or None if it is text, a structure or the like."""
    first = next(elements, None)
    flags = struct.unpack_from("<I", first[1])[0] if first else 0
    if flags & _COMPLEX or flags & 0xFF not in _CLASSES:
        return None
    shape = tuple(np.frombuffer(next(elements)[1][:_HEAD], "<u4").tolist())
    name = str(next(elements)[1][:_HEAD], "latin-1")
    return name, shape, np.dtype(bool if flags & _LOGICAL else _CLASSES[flags & 0xFF])


def _numbers(elements: _Elements, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    kind, data = next(elements)  # MATLAB stores whole numbers in the narrowest type that fits
    stored = np.frombuffer(data, "<" + _STORED_AS[kind]).reshape(shape, order="F")
    return stored.astype(dtype, copy=False)
