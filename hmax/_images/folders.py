"""Finding the images in a folder, in the order that a person would list them."""

import logging
import os
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

from hmax._files.reading import StrPath
from hmax._images.decoding import HEIF_SUFFIXES, KINDS, VIDEO_SUFFIXES

# The PNG text that marks a picture which hmax drew, so that it never passes for a stimulus.
OWN_PICTURE = "Software", "hmax"

_STILL = (".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".bmp", ".pbm", ".pgm", ".ppm", ".pnm")
_MAY_MOVE = (".gif", ".tif", ".tiff", ".webp", ".avif", ".apng", *VIDEO_SUFFIXES)
PICTURE_SUFFIXES = (*_STILL, *HEIF_SUFFIXES, *_MAY_MOVE)
# Notes, scripts and results often lie beside stimuli. Any other file might be a picture.
_EXPECTED = re.compile(
    r"\.(txt|md|csv|tsv|xlsx?|json|py|m|r|db|ini|mat|npz|h5|hmax|pdf|svg|html)$|^readme|^licen[cs]e",
    re.IGNORECASE,
)
# What file servers and operating systems keep beside a user's files.
_SYSTEM_FOLDER = re.compile(
    r"@eaDir|@__thumb|[@#]recycle|@Recently-Snapshot|[#~]snapshot|\$RECYCLE\.BIN|RECYCLE[RD]"
    r"|__MACOSX|System Volume Information|Network Trash Folder|lost\+found|.*\.partial",
    re.IGNORECASE,
)
# A minus sign counts only where it cannot be a hyphen, and a point only if it is the number's one.
_NUMBER = re.compile(r"((?:(?<![^_ =(])-)?(?:(?<![.\d])\d+\.\d+(?![.\d])|\d+))")
_PNG_HEAD = 512  # bytes in which a PNG file says who drew it, and whether it moves
_logger = logging.getLogger("hmax")


class Listing(NamedTuple):
    """Paths within a folder, with forward slashes and in natural order (2 before 10)."""

    images: list[str]
    may_move: set[str]  # the images that may have several frames
    subfolders: list[str]


def list_folder(folder: StrPath) -> Listing:
    """The image files in and below a folder. Where there are none, its .npy files."""
    listing, arrays, others = Listing([], set(), []), [], []
    for name in _walk(os.fspath(folder), "", frozenset()):
        lower = name.lower()
        head = _head(f"{folder}/{name}") if lower.endswith(".png") else b""
        if name.endswith("/"):
            listing.subfolders.append(name[:-1])
        elif "\0".join(OWN_PICTURE).encode() in head:
            continue
        elif lower.endswith(PICTURE_SUFFIXES):
            listing.images.append(name)
            if lower.endswith(_MAY_MOVE) or b"acTL" in head:
                listing.may_move.add(name)
        elif lower.endswith(".npy"):
            arrays.append(name)
        elif not _EXPECTED.search(name.rpartition("/")[2]):
            others.append(name)
    (others if listing.images else listing.images).extend(arrays)
    if not listing.images:
        raise ValueError(
            f"{folder}: holds no {KINDS} files, movies or .npy images. Stacks (.npz, .mat, HDF5) "
            "are read only when you name the files themselves"
        )
    if others:
        _logger.warning(
            "%s: left out %d file(s) that are not images of a known type, such as %s",
            *(folder, len(others), others[0]),
        )
    return listing


def _head(path: str) -> bytes:
    # Without waiting, in case it is a pipe. What is wrong with a file is reported when it is read.
    with suppress(OSError):
        descriptor = os.open(path, getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0))
        try:
            return os.read(descriptor, _PNG_HEAD)
        finally:
            os.close(descriptor)
    return b""


def _walk(folder: str, prefix: str, ancestors: frozenset[Path]) -> Iterator[str]:
    """Hidden files and folders are skipped, and links are followed. Folders end in a slash."""
    real = Path(folder).resolve()
    if real in ancestors:  # a link back up the tree
        return
    if prefix:
        yield prefix
    with os.scandir(folder) as entries:
        visible = [(e.name, e.is_dir()) for e in entries if not e.name.startswith(".")]
    for name, is_folder in sorted(visible, key=lambda entry: _natural_key(*entry)):
        if not is_folder:
            yield prefix + name
        elif not _SYSTEM_FOLDER.fullmatch(name):
            yield from _walk(f"{folder}/{name}", f"{prefix}{name}/", ancestors | {real})


def _natural_key(name: str, is_folder: bool) -> tuple[list[Any], str]:
    """Sort by the value of numbers, whatever the case or the file system's Unicode form."""
    stem = name if is_folder else name.rpartition(".")[0] or name
    pieces: list[Any] = _NUMBER.split(unicodedata.normalize("NFC", stem).casefold())
    pieces[1::2] = map(Decimal, pieces[1::2])
    # Text that leads to a number sorts as if a digit followed it.
    pieces[:-1:2] = (text + "0" for text in pieces[:-1:2])
    return pieces, name
