"""Opening a file so that whatever its decoder raises becomes one clear error."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

StrPath = str | os.PathLike[str]


class RefusalError(ValueError):
    """A reader's own objection to a file: the cause and the remedy, without the file's name."""


def suffix_of(path: StrPath) -> str:
    return Path(path).suffix.lower()


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Say how to install an optional package, if the import within the block fails."""
    try:
        yield
    except ImportError:
        raise RefusalError(
            f'{purpose} need the "{extra}" extra; in the folder that you installed hmax from, run '
            f'pip install ".[{extra}]"'
        ) from None


@contextmanager
def reading(path: StrPath, kind: str) -> Iterator[BinaryIO]:
    """Open `path`, and report any failure within the block as a ValueError that names it."""
    if not stat.S_ISREG(Path(path).stat().st_mode):  # opening a pipe would wait for ever
        raise ValueError(f"{path}: expected {kind}, but this is a folder or a special file")
    with Path(path).open("rb") as stream:
        try:
            yield stream
        except RefusalError as error:
            raise ValueError(f"{path}: {error}") from None
        except Exception as error:  # decoders raise almost anything on damaged input
            if isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM:
                raise MemoryError(
                    f"{path}: there is not enough memory to read it; close other programs, or use "
                    "fewer threads"
                ) from None
            cause = str(error)[:200] or type(error).__name__
            raise ValueError(
                f"{path}: cannot be read as {kind} ({cause}). It is damaged or of another kind; "
                "save or copy it again"
            ) from error
