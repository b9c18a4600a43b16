"""Writing labelled matrices as MATLAB's level 5 files.

SciPy's writer needs each matrix in memory twice, and Octave cuts its non-ASCII text short.
"""

import math
import struct
from collections.abc import Mapping, Sequence
from typing import Any, BinaryIO

import numpy as np

from hmax.files.arrays import Matrix, spans

MAX_VARIABLE_BYTES = 2**31 - 2**10  # MATLAB's own limit, less room for the header

_INT8, _INT32, _UINT32, _MATRIX, _UTF16, _UTF32 = 1, 5, 6, 14, 17, 18
_CELL, _CHAR = 1, 4
_CLASS_AND_TYPE = {"float32": (7, 7), "float64": (6, 9)}


def write_mat(stream: BinaryIO, variables: Mapping[str, Any]) -> None:
    """Write floating-point matrices, strings, and lists of strings as column cell arrays."""
    stream.write(b"MATLAB 5.0 MAT-file, written by hmax".ljust(116) + bytes(8) + b"\x00\x01IM")
    for name, value in variables.items():
        _write_variable(stream, name, value)


def _write_variable(stream: BinaryIO, name: str, value: str | Sequence[str] | Matrix) -> None:
    if isinstance(value, str):
        # Readers disagree on the length of a character that takes two UTF-16 units.
        kind, codec = (
            (_UTF16, "utf-16-le") if max(value + " ") <= "\uffff" else (_UTF32, "utf-32-le")
        )
        body = _header(name, _CHAR, (1, len(value))) + _element(kind, value.encode(codec))
        stream.write(_element(_MATRIX, body))
        return
    stream.write(bytes(8))  # the tag, once the size is known
    start = stream.tell()
    if isinstance(value, Sequence):
        stream.write(_header(name, _CELL, (len(value), 1)))
        for item in value:
            _write_variable(stream, "", item)
    else:
        matlab_class, stored_as = _CLASS_AND_TYPE[value.dtype.name]
        size = math.prod(value.shape) * value.dtype.itemsize
        stream.write(_header(name, matlab_class, value.shape) + struct.pack("<II", stored_as, size))
        for columns in spans(value.shape[1], value.shape[0]):
            stream.write(np.asarray(value[:, columns], value.dtype.newbyteorder("<")).tobytes("F"))
        stream.write(bytes(-size % 8))
    end = stream.tell()
    stream.seek(start - 8)
    stream.write(struct.pack("<II", _MATRIX, end - start))
    stream.seek(end)


def _header(name: str, matlab_class: int, shape: tuple[int, ...]) -> bytes:
    flags = _element(_UINT32, struct.pack("<II", matlab_class, 0))
    return flags + _element(_INT32, struct.pack("<ii", *shape)) + _element(_INT8, name.encode())


def _element(kind: int, content: bytes) -> bytes:
    return struct.pack("<II", kind, len(content)) + content + bytes(-len(content) % 8)
