"""Finding the images in a folder, in the order that a person would list them."""

import logging
import os
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from hmax.files.reading import StrPath

_IMAGE = re.compile(r"\.(png|jpe?g|jpe|jfif|tiff?|bmp|p[bgpn]m|gif|webp)$", re.IGNORECASE)
# Notes, scripts and results often lie beside stimuli. Any other file might be a picture.
_EXPECTED = re.compile(
    r"\.(txt|md|csv|tsv|xlsx?|json|py|m|r|db|ini|mat|npz|h5|hmax)$|^readme|^licen[cs]e",
    re.IGNORECASE,
)
_logger = logging.getLogger("hmax")


def list_images(folder: StrPath) -> list[str]:
    """List the image files in and below a folder.

    Hidden files and folders are skipped, and links are followed.

    Returns
    -------
    list of str
        Paths relative to `folder`, with forward slashes, in natural order (2 before 10).
    """
    images, others = [], []
    for name in _walk(os.fspath(folder), "", frozenset()):
        if _IMAGE.search(name):
            images.append(name)
        elif not _EXPECTED.search(name.rpartition("/")[2]):
            others.append(name)
    if not images:
        raise ValueError(
            f"{folder}: holds no PNG, JPEG, TIFF, BMP, PGM, PPM, GIF or WebP files. "
            "Stacks (.npy, .npz, .mat) are read only when you name the files themselves"
        )
    if others:
        _logger.warning(
            "%s: left out %d file(s) of no known image type, such as %s",
            *(folder, len(others), others[0]),
        )
    return images


def _walk(folder: str, prefix: str, ancestors: frozenset[Path]) -> Iterator[str]:
    real = Path(folder).resolve()
    if real in ancestors:  # a link back up the tree
        return
    with os.scandir(folder) as entries:
        visible = [(e.name, e.is_dir()) for e in entries if not e.name.startswith(".")]
    for name, is_folder in sorted(visible, key=lambda entry: _natural_key(entry[0])):
        if is_folder:
            yield from _walk(f"{folder}/{name}", f"{prefix}{name}/", ancestors | {real})
        else:
            yield prefix + name


def _natural_key(name: str) -> str:
    """Sort by number within the stem, whatever the case or the file system's Unicode form."""
    stem = unicodedata.normalize("NFC", name.rpartition(".")[0] or name).casefold()
    return re.sub(r"\d+", _number_key, stem) + "\0" + name


def _number_key(digits: re.Match[str]) -> str:
    number = str(int(digits[0]))
    return f"0{chr(len(number))}{number}"  # shorter numbers first
