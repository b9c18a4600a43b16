"""Writing a file whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


def check_output(path: str | os.PathLike[str], overwrite: bool) -> None:
    """Refuse a file that could not or should not be written, before any work is spent on it."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: its folder does not exist; create it first")
    if not os.access(target.parent, os.W_OK):
        raise PermissionError(f"cannot write {path}: its folder is read-only; choose another")
    if target.exists() and not target.is_file():
        raise FileExistsError(f"cannot write {path}: it is a folder or a device; name a file")
    if target.exists() and not overwrite:
        raise FileExistsError(
            f"{path} already exists. Choose another name, or pass --overwrite (overwrite=True)"
        )


@contextmanager
def writing(path: str | os.PathLike[str]) -> Iterator[None]:
    """Say which file was being written when the system refuses, as it does on a full disk."""
    try:
        yield
    except OSError as error:
        if error.errno is None or error.filename is not None:
            raise
        message = f"cannot write: {error.strerror}. Check the folder and its free space"
        raise OSError(error.errno, message, os.fspath(path)) from error


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a scratch file that takes the place of `path` once the block ends without an error."""
    check_output(path, overwrite=True)
    scratch = Path(path).resolve().with_name(f".hmax-{secrets.token_hex(8)}.tmp")
    try:
        with writing(path), scratch.open("x+b") as stream:
            yield stream
            flush_to_disk(stream)
        move_into_place(scratch, path)
    finally:
        scratch.unlink(missing_ok=True)


def flush_to_disk(stream: BinaryIO) -> None:
    """Return only when what was written would survive a power cut."""
    stream.flush()
    os.fsync(stream.fileno())


def move_into_place(finished: Path, path: str | os.PathLike[str]) -> None:
    """Replace `path` in one step, keeping its permissions and any link that points to it."""
    target = Path(path).resolve()
    if target.exists():
        finished.chmod(target.stat().st_mode)
    finished.replace(target)
