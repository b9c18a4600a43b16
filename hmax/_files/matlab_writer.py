"""Writing labelled matrices as MATLAB's level 5 files.

SciPy's writer needs each matrix in memory twice, and Octave cuts its non-ASCII text short.
"""

import math
import struct
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from hmax._files.arrays import spans

MAX_VARIABLE_BYTES = 2**31 - 2**10  # MATLAB's own limit, less room for the header

_INT8, _INT32, _UINT32, _MATRIX, _COMPRESSED, _UTF16, _UTF32 = 1, 5, 6, 14, 15, 17, 18
_CELL, _CHAR = 1, 4
_CLASS_AND_TYPE = {"float32": (7, 7), "float64": (6, 9), "int32": (12, 5)}


class Column(NamedTuple):
    """A column vector that comes in pieces."""

    dtype: np.dtype
    length: int
    pieces: Iterable[np.ndarray]


def write_mat(stream: BinaryIO, variables: Mapping[str, Any]) -> None:
    """Write matrices, `Column`s, strings, and lists of strings as column cell arrays."""
    stream.write(b"MATLAB 5.0 MAT-file, written by hmax".ljust(116) + bytes(8) + b"\x00\x01IM")
    for name, value in variables.items():
        if isinstance(value, str):
            stream.write(_text(name, value))
        elif isinstance(value, Column):
            _compress(stream, _numbers(name, (value.length, 1), value.dtype, value.pieces))
        elif isinstance(value, Sequence):
            _compress(stream, _cells(name, value))
        else:
            pieces = (value[:, columns] for columns in spans(value.shape[1], value.shape[0]))
            stream.writelines(_numbers(name, value.shape, value.dtype, pieces))


def _text(name: str, text: str) -> bytes:
    # Readers disagree on the length of a character that takes two UTF-16 units.
    is_wide = not text.isascii() and max(text) > "\uffff"
    kind, codec = (_UTF32, "utf-32-le") if is_wide else (_UTF16, "utf-16-le")
    body = _header(name, _CHAR, (1, len(text))) + _element(kind, text.encode(codec))
    return _element(_MATRIX, body)


def _cells(name: str, texts: Sequence[str]) -> Iterator[bytes]:
    header = _header(name, _CELL, (len(texts), 1))
    size = len(header) + sum(len(_text("", text)) for text in texts)
    if size > MAX_VARIABLE_BYTES:
        raise ValueError(f"{len(texts):,} {name} are too many for a .mat file; write .h5 or .npz")
    return chain([struct.pack("<II", _MATRIX, size), header], (_text("", text) for text in texts))


def _numbers(
    name: str, shape: tuple[int, ...], dtype: np.dtype, pieces: Iterable[np.ndarray]
) -> Iterator[bytes]:
    matlab_class, stored_as = _CLASS_AND_TYPE[dtype.name]
    size = math.prod(shape) * dtype.itemsize
    header = _header(name, matlab_class, shape) + struct.pack("<II", stored_as, size)
    yield struct.pack("<II", _MATRIX, len(header) + size + -size % 8) + header
    for piece in pieces:
        yield np.asarray(piece, dtype.newbyteorder("<")).tobytes("F")
    yield bytes(-size % 8)


def _compress(stream: BinaryIO, variable: Iterable[bytes]) -> None:
    stream.write(bytes(8))  # the tag, once the size is known
    start, packer = stream.tell(), zlib.compressobj(1)
    stream.writelines(map(packer.compress, variable))
    stream.write(packer.flush())
    end = stream.tell()
    stream.seek(start - 8)
    stream.write(struct.pack("<II", _COMPRESSED, end - start))
    stream.seek(end)


@lru_cache(maxsize=256)
def _header(name: str, matlab_class: int, shape: tuple[int, ...]) -> bytes:
    flags = _element(_UINT32, struct.pack("<II", matlab_class, 0))
    return flags + _element(_INT32, struct.pack("<ii", *shape)) + _element(_INT8, name.encode())


def _element(kind: int, content: bytes) -> bytes:
    return struct.pack("<II", kind, len(content)) + content + bytes(-len(content) % 8)
