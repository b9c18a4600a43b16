"""Tables of class labels, as spreadsheets save them."""

import csv
import io
import logging
import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from hmax.files.reading import RefusalError, StrPath, reading

MAX_TABLE_BYTES = 2**27

_FILE_HEADINGS = {"file", "filename", "filepath", "path", "name", "image", "imagename", "stimulus"}
_FILE_HEADINGS |= {"imagefile", "imagepath", "picture"}
_LABEL_HEADINGS = {"label", "class", "category", "condition", "target"}
_BLANKS = " \t\n\0\xa0\u200b\ufeff"
_TITLE_ROWS = 50  # how far down the header may be

_logger = logging.getLogger("hmax")


class LabelRow(NamedTuple):
    line: int
    name: str
    label: str


def read_labels(path: StrPath, column: str | None = None) -> list[LabelRow]:
    """Read a UTF-8 table with a column of file names and a column of labels.

    The labels are in `column`, or else under a usual heading, or else the only other column.
    """
    with reading(path, "a table of labels") as stream:
        data = stream.read(MAX_TABLE_BYTES + 1)
        if len(data) > MAX_TABLE_BYTES:
            raise RefusalError(f"is past the limit of {MAX_TABLE_BYTES >> 20} MiB; split it")
        try:
            text = data.decode("utf-8-sig")
        except UnicodeDecodeError:
            raise RefusalError("is not UTF-8 text; save it as 'CSV UTF-8'") from None
        header, rows = _split(text)
        file_at, label_at = _choose_columns(header, column)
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
            table.append(LabelRow(line, cells[file_at].replace("\\", "/"), cells[label_at]))
        if not table:
            raise RefusalError("has no rows below its header")
    _warn_of_near_twins(path, {row.label for row in table})
    return table


def match_rows(
    path: StrPath, table: list[LabelRow], names: list[str], locations: list[str]
) -> list[int]:
    """Find each row's image: by its name, or else by any ending of its full path.

    The ending may be in another case, and may lack the extension.
    """
    exact, by_file_name = defaultdict(list), defaultdict(list)
    full_paths = [_comparable(location).casefold() for location in locations]
    for index, (name, full_path) in enumerate(zip(names, full_paths, strict=True)):
        exact[_comparable(name)].append(index)
        for form in {full_path, posixpath.splitext(full_path)[0]}:
            # Indexed by two parts too, since thousands of folders may each hold a "1.png".
            for tail in {_last_parts(form, 1), _last_parts(form, 2)}:
                by_file_name[tail].append((index, f"/{form}"))
    indices = []
    for line, name, _ in table:
        # hmax's own tables put an apostrophe before a name that looks like a formula.
        ending = _comparable(name.removeprefix("'")).casefold()
        near = by_file_name[_last_parts(ending, 2)]
        found = exact[_comparable(name)] or [i for i, form in near if form.endswith(f"/{ending}")]
        if len(found) != 1:
            cause = (
                f"could be {names[found[0]]} or {names[found[1]]}; say which"
                if found
                else f"matches no image; their names look like {names[0]!r}"
            )
            raise ValueError(f"{path}, line {line}: {name!r} {cause}")
        indices += found
    refuse_repeats(path, table, indices)
    return indices


def refuse_repeats(path: StrPath, table: list[LabelRow], images: Sequence[Hashable]) -> None:
    """An image listed twice could be trained on and tested on."""
    lines: dict[Hashable, int] = {}
    for (line, name, _), image in zip(table, images, strict=True):
        if (first := lines.setdefault(image, line)) != line:
            raise ValueError(f"{path}, line {line}: {name!r} is also on line {first}; keep one")


def _comparable(name: str) -> str:
    return posixpath.normpath(unicodedata.normalize("NFC", name.replace("\\", "/")))


def _last_parts(name: str, count: int) -> str:
    return "/".join(name.split("/")[-count:])


def _heading(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell).casefold()


def _split(text: str) -> tuple[list[str], list[tuple[int, list[str]]]]:
    """Find the header, and with it the delimiter. Return it and the numbered rows below it."""
    for delimiter in ",;\t|":
        lines = io.StringIO(text, newline=None)
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        stripped = ([cell.strip(_BLANKS) for cell in cells] for cells in reader)
        rows = ((reader.line_num, cells) for cells in stripped if any(cells))
        for _, (_, header) in zip(range(_TITLE_ROWS), rows, strict=False):
            headings = {_heading(cell) for cell in header} - {""}
            if len(headings) > 1 and headings & _FILE_HEADINGS:
                # Tables that were joined end to end repeat their header.
                return header, [row for row in rows if row[1] != header]
    raise RefusalError("has no header; start it with a row that names two columns: file,label")


def _choose_columns(header: list[str], column: str | None) -> tuple[int, int]:
    def under(headings: set[str]) -> list[int]:
        return [index for index, cell in enumerate(header) if _heading(cell) in headings]

    labels = under({_heading(column)} if column else _LABEL_HEADINGS)
    files = [index for index in under(_FILE_HEADINGS) if index not in labels]
    if len(files) > 1:  # "name" beside "file" is a person's or a thing's
        files = under({"file", "filename"})
    if len(files) != 1:
        raise RefusalError(f"it is unclear which of {header} holds the files; call that one 'file'")
    if not labels and not column:
        labels = [index for index, cell in enumerate(header) if cell and index not in files]
    if len(labels) != 1:
        raise RefusalError(
            f"it is unclear which of {header} holds the labels; "
            "name one with --label-column (label_column=)"
        )
    return files[0], labels[0]


def _warn_of_near_twins(path: StrPath, labels: set[str]) -> None:
    """Labels that differ only in case may be a slip, or may be the letters "a" and "A"."""
    seen: dict[str, str] = {}
    for label in sorted(labels):
        twin = seen.setdefault(label.casefold(), label)
        if twin != label:
            _logger.warning("%s: %r and %r count as different classes", path, twin, label)
