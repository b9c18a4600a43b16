"""Giving each image its label: by position, or by name from a table, a Series or a dict."""

import logging
import posixpath
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

import numpy as np

from hmax._files.label_tables import BLANKS, LabelRow
from hmax._images.source import Source

# How R, pandas and spreadsheets write a cell that has no value.
_MISSING = re.compile(
    r"|NA|N/A|n/a|<NA>|NaN|nan|NULL|#N/A( N/A)?|#NA|#NV|#(REF|VALUE|NUM|NULL|DIV/0)!|#NAME\?"
)
_NUMBER = re.compile(r"[+-]?\d{1,30}(\.\d{0,30})?")
_SHORTEST_WORD = 3  # shorter labels, such as "a" and "A", may be told apart by their case
_logger = logging.getLogger("hmax")


class Finder:
    """Finds an image by its name, or else by any ending of its full path.

    The ending may be in another case, and may lack the extension.
    """

    def __init__(self, source: Source) -> None:
        self._names = source.names
        self._exact: dict[str, list[int]] = defaultdict(list)
        self._by_tail: dict[str, list[tuple[int, str]]] = defaultdict(list)
        for index, (name, path) in enumerate(zip(source.names, source.paths, strict=True)):
            self._exact[_comparable(name)].append(index)
            full_path = _comparable(name if path is None or name.endswith("]") else path).casefold()
            forms = (
                {full_path} if name.endswith("]") else {full_path, posixpath.splitext(full_path)[0]}
            )
            for form in forms:
                # Indexed by two parts too, since thousands of folders may each hold a "1.png".
                for tail in {_last_parts(form, 1), _last_parts(form, 2)}:
                    self._by_tail[tail].append((index, f"/{form}"))

    def find(self, name: str) -> list[int]:
        # hmax's own tables put an apostrophe before a name that looks like a formula.
        ending = _comparable(name.removeprefix("'")).casefold()
        near = self._by_tail.get(_last_parts(ending, 2), ())
        endings = f"/{ending}"
        return self._exact.get(_comparable(name)) or [i for i, f in near if f.endswith(endings)]

    def match(self, table: Sequence[LabelRow]) -> dict[int, Any]:
        """The label of each image that the table lists, by the image's index, in order."""
        indices = []
        for place, name, _ in table:
            if len(found := self.find(name)) != 1:
                cause = (
                    f"could be {self._names[found[0]]} or {self._names[found[1]]}; say which"
                    if found
                    else f"matches no image; their names look like {self._names[0]!r}"
                )
                raise ValueError(f"{place}: {name!r} {cause}")
            indices += found
        check_rows(table, indices)
        return dict(sorted(zip(indices, (row.label for row in table), strict=True)))


def check_rows(table: Sequence[LabelRow], images: Sequence[Any]) -> None:
    """Refuse a missing label, and an image listed twice, which could be trained and tested on."""
    places: dict[Any, str] = {}
    for (place, name, label), image in zip(table, images, strict=True):
        if image in places:
            raise ValueError(f"{place}: {name!r} is also at {places[image]}; keep one")
        places[image] = place
        _check_present(label, f"{place}: {name!r}")


def by_name(labels: Any, source: Source, argument: str) -> dict[int, Any] | None:
    """Match a dict, or a Series that is indexed by image names. Other labels give None."""
    if not hasattr(labels, "items") or getattr(labels, "ndim", 1) != 1:
        return None
    table = [LabelRow(argument, str(key), label) for key, label in labels.items()]
    if isinstance(labels, Mapping):
        return Finder(source).match(table)
    if labels.index.dtype.kind in "iuf":  # row numbers, even where the files are numbered too
        return None
    finder = Finder(source)
    names_images = any(finder.find(row.name) for row in table)
    return finder.match(table) if names_images or len(table) != len(source) else None


def one_for_each(labels: Any, source: Source, argument: str = "y") -> np.ndarray:
    """One label for each image, none of them missing."""
    if (named := by_name(labels, source, argument)) is not None:
        if unlisted := [name for index, name in enumerate(source.names) if index not in named]:
            raise ValueError(f"{argument} has no label for {unlisted[0]}; add one")
        return np.array(list(named.values()))
    # As objects, since beside text NumPy would turn NaN into "nan".
    objects = check_labels(np.asarray(labels, dtype=object), len(source), argument)
    for name, label in zip(source.names, objects.tolist(), strict=True):
        _check_present(label, f"{argument}: {name}")
    return np.asarray(labels)


def check_labels(y: Any, n_images: int, argument: str = "y") -> np.ndarray:
    labels = np.asarray(y)
    if labels.shape != (n_images,):
        raise ValueError(
            f"{argument} has shape {labels.shape}; give one label for each of the "
            f"{n_images:,} images"
        )
    return labels


def one_spelling(labels: Sequence[Any]) -> np.ndarray:
    """Give labels that differ only in how they were typed the commonest of their spellings."""
    if not any(isinstance(label, str) for label in labels):
        return np.array(labels)
    texts = [" ".join(unicodedata.normalize("NFC", str(x)).strip(BLANKS).split()) for x in labels]
    usual: dict[Any, str] = {}
    spellings = {}
    for text, _ in Counter(texts).most_common():
        is_word = len(text) >= _SHORTEST_WORD
        folded = unicodedata.normalize("NFKC", text).casefold().rstrip(".") if is_word else text
        spellings[text] = usual.setdefault(_value_of(text) or folded, text)
        if spellings[text] != text:
            _logger.warning("The label %r is taken for %r", text, spellings[text])
    return np.array([spellings[text] for text in texts])


def _value_of(text: str) -> tuple[Decimal] | None:
    """Whole numbers, such as 1, 01 and 1.0. With a fraction, 1.10 may well not be 1.1."""
    is_whole = _NUMBER.fullmatch(text) and not text.partition(".")[2].strip("0")
    return (Decimal(text),) if is_whole else None


def _check_present(label: Any, where: str) -> None:
    is_absent = label is None or (
        not isinstance(label, str) and str(label) in ("nan", "<NA>", "NaT")
    )
    if is_absent or (isinstance(label, str) and _MISSING.fullmatch(label.strip(BLANKS))):
        raise ValueError(
            f"{where} has a missing label ({label!r}, which stands for None or NaN); give it one, "
            "or leave that image out"
        )


def _comparable(name: str) -> str:
    return posixpath.normpath(unicodedata.normalize("NFC", name.replace("\\", "/")))


def _last_parts(name: str, count: int) -> str:
    return "/".join(name.split("/")[-count:])
