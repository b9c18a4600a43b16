"""Tables of class labels, as spreadsheets save them."""

import csv
import io
import re
from collections.abc import Callable
from itertools import islice
from typing import Any, NamedTuple

from hmax._files.reading import RefusalError, StrPath, reading, suffix_of

MAX_TABLE_BYTES = 2**27
SPREADSHEET_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", *SPREADSHEET_SUFFIXES)
BLANKS = " \t\n\0\xa0\u200b\ufeff"

_FILE_HEADINGS = {"file", "filename", "filepath", "path", "name", "image", "imagename", "stimulus"}
_FILE_HEADINGS |= {"imagefile", "imagepath", "picture"}
_LABEL_HEADINGS = {"label", "class", "category", "condition", "target"}
_TITLE_ROWS = 50  # how far down the header may be


class LabelRow(NamedTuple):
    place: str  # for errors, such as "labels.csv, line 7"
    name: str
    label: Any


_Rows = list[tuple[int, list[str]]]


def read_labels(
    path: StrPath,
    is_image: Callable[[str], bool],
    column: str | None = None,
    other: str | None = None,
) -> list[LabelRow]:
    """Read a UTF-8 table with a column of file names and a column of labels.

    The labels are in `column`, or under a usual heading, or else the only column left. `other` is
    the heading of one that is not meant. Without a usual heading, `is_image` finds the names.
    """
    with reading(path, "a table of labels") as stream:
        data = stream.read(MAX_TABLE_BYTES + 1)
        if suffix_of(path) in SPREADSHEET_SUFFIXES or data.startswith(b"PK\3\4"):
            raise RefusalError(
                "is a spreadsheet; save its sheet as 'CSV UTF-8', and give that file"
            )
        if len(data) > MAX_TABLE_BYTES:
            raise RefusalError(f"is past the limit of {MAX_TABLE_BYTES >> 20} MiB; split it")
        try:
            text = data.decode("utf-8-sig")
        except UnicodeDecodeError:
            raise RefusalError("is not UTF-8 text; save it as 'CSV UTF-8'") from None
        header, rows = _split(text, is_image)
        file_at, label_at = _choose_columns(header, rows, is_image, column, other)
        table = []
        for line, cells in rows:
            if any(cells[len(header) :]):
                raise RefusalError(f"line {line} has more cells than the header; quote its text")
            cells += [""] * len(header)
            if not cells[file_at] or not cells[label_at]:
                missing = "label" if cells[file_at] else "file name"
                raise RefusalError(f"line {line} has no {missing}; fill it in or remove the row")
            if "\n" in cells[label_at]:
                raise RefusalError(f"line {line} ends a label of several lines; close its quote")
            name = cells[file_at].replace("\\", "/")
            table.append(LabelRow(f"{path}, line {line}", name, cells[label_at]))
    return table


def _heading(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell).casefold()


def _split(text: str, is_image: Callable[[str], bool]) -> tuple[list[str], _Rows]:
    """Find the header, and with it the delimiter. Return it and the numbered rows below it."""
    for by_heading in (True, False):
        for delimiter in ",;\t|":
            lines = io.StringIO(text, newline=None)
            reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
            stripped = ([cell.strip(BLANKS) for cell in cells] for cells in reader)
            rows = ((reader.line_num, cells) for cells in stripped if any(cells))
            above: list[str] = []
            for line, cells in islice(rows, _TITLE_ROWS):
                headings = {_heading(cell) for cell in cells} - {""}
                names_an_image = len(headings) > 1 and any(map(is_image, cells))
                if by_heading and names_an_image:
                    break
                if by_heading and len(headings) > 1 and headings & _FILE_HEADINGS:
                    return cells, _below(cells, list(rows))
                if names_an_image:
                    # pandas leaves the heading of its index empty.
                    has_header = len(above) >= len(cells) and sum(map(bool, above)) >= 1 + bool(
                        above[0]
                    )
                    header = above if has_header else [""] * len(cells)
                    return header, _below(header, [(line, cells), *rows])
                above = cells
    raise RefusalError("has no header, and names no image; start it with the row: file,label")


def _below(header: list[str], rows: _Rows) -> _Rows:
    """Tables that were joined end to end repeat their header."""
    if not (rows := [row for row in rows if row[1] != header]):
        raise RefusalError("has no rows below its header")
    return rows


def _choose_columns(
    header: list[str],
    rows: _Rows,
    is_image: Callable[[str], bool],
    column: str | None,
    other: str | None,
) -> tuple[int, int]:
    def under(headings: set[str]) -> list[int]:
        return [index for index, cell in enumerate(header) if _heading(cell) in headings]

    first = rows[0][1][: len(header)]
    set_aside = under({_heading(other)}) if other else []
    labels = under({_heading(column)} if column else _LABEL_HEADINGS)
    if column and not labels:
        raise RefusalError(f"has no column {column!r}; its headings are {header}")
    files = [index for index in under(_FILE_HEADINGS) if index not in labels + set_aside]
    by_content = [
        index for index, cell in enumerate(first) if is_image(cell) and index not in labels
    ]
    plain_files = [index for index in files if _heading(header[index]) in ("file", "filename")]
    # "name" beside a column of files is a person's or a thing's.
    if plain_files or len(by_content) == 1:
        files = plain_files or by_content
    if len(files) != 1:
        raise RefusalError(f"it is unclear which of {header} holds the files; call that one 'file'")
    if not labels:
        filled = header if any(header) else first
        labels = [i for i, cell in enumerate(filled) if cell and i not in files + set_aside]
    if len(labels) != 1:
        raise RefusalError(
            f"it is unclear which of {header} holds the labels; name one with `label_column`"
        )
    return files[0], labels[0]
