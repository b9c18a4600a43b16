"""Labelled matrices as .npz, .mat, .csv and .h5, written a block at a time."""

import csv
import io
import json
import math
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.lib import format as npy

from hmax._files.arrays import Matrix, spans
from hmax._files.atomic import atomic_write, check_output
from hmax._files.matlab_writer import MAX_VARIABLE_BYTES, Column, write_mat
from hmax._files.reading import StrPath, suffix_of
from hmax.layers._units import FIELDS, Names, Units

SUFFIXES = (".npz", ".mat", ".csv", ".h5")

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


class Labels(NamedTuple):
    """What goes with a matrix. An RDM has no `columns`, since `names` label both of its axes."""

    names: Sequence[str]
    columns: Sequence[str] | None
    parameters: dict[str, Any]
    units: Units | None = None

    @property
    def key(self) -> str:
        return "rdm" if self.columns is None else "features"

    @property
    def longest_column(self) -> int:
        if isinstance(self.columns, Names):
            return self.columns.longest
        return max((len(column.encode()) for column in self.columns or ()), default=1)

    def unit_fields(self) -> Iterator[tuple[str, Column]]:
        """Each field of the unit table, under its name in a file."""
        for name in self.units or ():
            assert self.units is not None
            dtype, length = np.dtype(FIELDS[name][0]), len(self.units.names)
            yield f"unit_{name}", Column(dtype, length, self.units.pieces(name))


def name_blocks(names: Iterable[str]) -> Iterator[list[str]]:
    """Millions of names, a modest number at a time."""
    remaining = iter(names)
    while block := list(islice(remaining, 2**16)):
        yield block


def check_suffix(path: StrPath, suffixes: Sequence[str]) -> None:
    if suffix_of(path) not in suffixes:
        raise ValueError(f"{path}: the name must end in {' or '.join(suffixes)}, for the format")


def check_table_output(
    path: StrPath, overwrite: bool, n_bytes: int = 0, inputs: Sequence[StrPath | None] = ()
) -> None:
    """Refuse a file that cannot or may not take a matrix of `n_bytes`."""
    check_suffix(path, SUFFIXES)
    if suffix_of(path) == ".mat" and n_bytes > MAX_VARIABLE_BYTES:
        raise ValueError(
            f"{path}: the matrix takes {n_bytes / 2**30:.1f} GiB, past the 2 GiB of a .mat file; "
            "write .h5, which MATLAB opens with h5read"
        )
    check_output(path, overwrite, inputs)
    if suffix_of(path) == ".csv":
        check_output(_sidecar(path), overwrite, inputs)


def write_table(values: Matrix, labels: Labels, path: StrPath, overwrite: bool) -> None:
    """Write a matrix, whole or not at all, in the format that the end of `path` names."""
    check_table_output(path, overwrite, math.prod(values.shape) * values.dtype.itemsize)
    with atomic_write(path) as stream:
        match suffix_of(path):
            case ".npz":
                _write_npz(stream, values, labels)
            case ".mat":
                _write_mat(stream, values, labels)
            case ".h5":
                _write_hdf5(stream, values, labels)
            case ".csv":
                _write_csv(stream, values, labels)
                stream.flush()  # so that a full disk stops us before the old sidecar is replaced
                with atomic_write(_sidecar(path)) as sidecar:
                    _write_sidecar(sidecar, labels)


def write_rows(stream: Any, values: Matrix, n_rows: int | None = None) -> None:
    """Write the first `n_rows` rows, or all of them, as plain bytes."""
    for rows in spans(values.shape[0] if n_rows is None else n_rows, values.shape[1]):
        stream.write(values[rows].tobytes())


def csv_line(texts: Iterable[str]) -> str:
    """Join cells so that a spreadsheet runs none of them as a formula. No line ending is added."""
    line = io.StringIO()
    safe = (f"'{t}" if _FORMULA.match(t) and not _NUMBER.fullmatch(t) else t for t in texts)
    # Quoting all keeps a name whole in spreadsheets that split at semicolons.
    csv.writer(line, quoting=csv.QUOTE_ALL, lineterminator="").writerow(safe)
    return line.getvalue()


def csv_start(texts: Iterable[str]) -> bytes:
    """The byte-order mark, if Excel would otherwise garble `texts`."""
    return b"" if all(text.isascii() for text in texts) else "\ufeff".encode()


def write_csv_text(
    text: str, path: StrPath, overwrite: bool, inputs: Sequence[StrPath | None]
) -> None:
    check_suffix(path, [".csv"])
    check_output(path, overwrite, inputs)
    with atomic_write(path) as stream:
        stream.write(csv_start([text]) + text.encode())


def _sidecar(path: StrPath) -> str:
    """CSV has no place for parameters that would not trip up its readers."""
    return f"{Path(path)}.json"


def _write_npz(stream: BinaryIO, values: Matrix, labels: Labels) -> None:
    with zipfile.ZipFile(stream, "w", compresslevel=1) as archive:

        def add(name: str, dtype: Any, shape: tuple[int, ...], blocks: Iterable[Any]) -> None:
            header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape}
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                npy.write_array_header_1_0(member, header)
                for block in blocks:
                    member.write(np.asarray(block, dtype).tobytes())

        add(labels.key, values.dtype, values.shape, (values[rows] for rows in spans(*values.shape)))
        archive.compression = zipfile.ZIP_DEFLATED  # labels repeat themselves, and values do not
        for name, text in ("names", labels.names), ("parameters", json.dumps(labels.parameters)):
            array = np.array(text)
            add(name, array.dtype, array.shape, [array])
        if labels.columns is not None:
            shape = (len(labels.columns),)
            add("columns", f"U{labels.longest_column}", shape, name_blocks(labels.columns))
        for name, field in labels.unit_fields():
            add(name, field.dtype, (field.length,), field.pieces)


def _write_mat(stream: BinaryIO, values: Matrix, labels: Labels) -> None:
    variables = {labels.key: values, "names": labels.names}
    if labels.columns is not None:
        variables["columns"] = labels.columns
    variables |= dict(labels.unit_fields())
    write_mat(stream, variables | {"parameters": json.dumps(labels.parameters)})


def _write_hdf5(stream: BinaryIO, values: Matrix, labels: Labels) -> None:
    from hmax._files import hdf5

    if labels.columns is None:
        hdf5.write_rdm(stream, values, labels)
    else:
        stream.seek(hdf5.start_features(stream, labels))
        write_rows(stream, values)


def _write_csv(stream: BinaryIO, values: Matrix, labels: Labels) -> None:
    stream.write(csv_start(labels.names))
    for index, block in enumerate(name_blocks(chain(["name"], labels.columns or labels.names))):
        stream.write((b"," if index else b"") + csv_line(block).encode())
    exact = b",%.9g" if values.dtype == np.float32 else b",%.17g"
    for rows in spans(*values.shape):
        for name, row in zip(labels.names[rows], values[rows], strict=True):
            stream.write(b"\n" + csv_line([name]).encode())
            for part in np.array_split(row, 1 + len(row) // 2**16):
                stream.write(exact * len(part) % tuple(part.tolist()))
    stream.write(b"\n")


def _write_sidecar(stream: BinaryIO, labels: Labels) -> None:
    """The parameters, and then each field of the unit table as a list, a piece at a time."""
    stream.write(json.dumps(labels.parameters, indent=2).removesuffix("}").rstrip().encode())
    for name, field in labels.unit_fields():
        stream.write(f',\n  "{name}": ['.encode())
        for index, piece in enumerate(field.pieces):
            numbers = (b",%.7g" * len(piece) % tuple(piece.tolist())).replace(b"nan", b"null")
            stream.write(numbers if index else numbers[1:])
        stream.write(b"]")
    stream.write(b"\n}\n")
