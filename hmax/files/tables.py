"""Labelled matrices as .npz, .mat, .csv and .h5, written a block at a time."""

import csv
import io
import json
import math
import re
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.lib import format as npy

from hmax.files.arrays import Matrix, spans
from hmax.files.atomic import atomic_write, check_output
from hmax.files.matlab_writer import MAX_VARIABLE_BYTES, write_mat
from hmax.files.reading import StrPath, suffix_of

SUFFIXES = (".npz", ".mat", ".csv", ".h5")

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


class Table(NamedTuple):
    """Features, or an RDM. An RDM has no `columns`, since `names` label both of its axes."""

    values: Matrix
    names: Sequence[str]
    columns: Sequence[str] | None
    parameters: dict[str, Any]

    @property
    def key(self) -> str:
        return "rdm" if self.columns is None else "features"

    @property
    def labels(self) -> dict[str, Any]:
        columns = {} if self.columns is None else {"columns": self.columns}
        return {"names": self.names, **columns, "parameters": json.dumps(self.parameters)}


def check_suffix(path: StrPath, suffixes: Sequence[str]) -> None:
    if suffix_of(path) not in suffixes:
        raise ValueError(f"{path}: the name must end in {' or '.join(suffixes)}, for the format")


def check_table_output(path: StrPath, overwrite: bool, n_bytes: int = 0) -> None:
    """Refuse a file that cannot or may not take a matrix of `n_bytes`."""
    check_suffix(path, SUFFIXES)
    if suffix_of(path) == ".mat" and n_bytes > MAX_VARIABLE_BYTES:
        raise ValueError(
            f"{path}: the matrix takes {n_bytes / 2**30:.1f} GiB, past the 2 GiB of a .mat file; "
            "write .h5, which MATLAB opens with h5read"
        )
    check_output(path, overwrite)
    if suffix_of(path) == ".csv":
        check_output(_sidecar(path), overwrite)


def write_table(table: Table, path: StrPath, overwrite: bool) -> None:
    """Write a table, whole or not at all, in the format that the end of `path` names."""
    check_table_output(path, overwrite, math.prod(table.values.shape) * table.values.dtype.itemsize)
    with atomic_write(path) as stream:
        match suffix_of(path):
            case ".npz":
                _write_npz(stream, table)
            case ".mat":
                write_mat(stream, {table.key: table.values, **table.labels})
            case ".h5":
                _write_hdf5(stream, table)
            case ".csv":
                _write_csv(stream, table)
                stream.flush()  # so that a full disk stops us before the old sidecar is replaced
                with atomic_write(_sidecar(path)) as sidecar:
                    sidecar.write(json.dumps(table.parameters, indent=2).encode())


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


def _sidecar(path: StrPath) -> str:
    """CSV has no place for parameters that would not trip up its readers."""
    return f"{Path(path)}.json"


def _write_npz(stream: BinaryIO, table: Table) -> None:
    values = table.values
    with zipfile.ZipFile(stream, "w") as archive:
        with archive.open(f"{table.key}.npy", "w", force_zip64=True) as member:
            header = {"descr": values.dtype.str, "fortran_order": False, "shape": values.shape}
            npy.write_array_header_1_0(member, header)
            write_rows(member, values)
        for name, text in table.labels.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                npy.write_array(member, np.array(text), allow_pickle=False)


def _write_hdf5(stream: BinaryIO, table: Table) -> None:
    from hmax.files import hdf5

    if table.columns is None:
        hdf5.write_rdm(stream, table.values, table.names, table.parameters)
    else:
        stream.seek(hdf5.start_features(stream, table.names, table.columns, table.parameters))
        write_rows(stream, table.values)


def _write_csv(stream: BinaryIO, table: Table) -> None:
    n_rows, n_columns = table.values.shape
    header = csv_line(["name", *(table.columns or table.names)])
    stream.write(csv_start(table.names) + f"{header}\n".encode())
    exact = b",%.9g" if table.values.dtype == np.float32 else b",%.17g"
    numbers = exact * n_columns + b"\n"
    for rows in spans(n_rows, n_columns):
        for name, row in zip(table.names[rows], table.values[rows], strict=True):
            stream.write(csv_line([name]).encode() + numbers % tuple(row.tolist()))
