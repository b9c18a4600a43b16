"""Writing a file whole or not at all."""

import os
import secrets
import signal
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from hmax._files.reading import StrPath

# Windows refuses to replace a file while a virus scanner or an indexer has it open.
_PAUSES = (0.01, 0.05, 0.2, 0.5)  # seconds

_scratch_files: set[Path] = set()


def check_output(path: StrPath, overwrite: bool, inputs: Iterable[StrPath | None] = ()) -> None:
    """Refuse a file that could not or should not be written, before any work is spent on it."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: its folder does not exist; create it first")
    if not os.access(target.parent, os.W_OK):
        raise PermissionError(f"cannot write {path}: its folder is read-only; choose another")
    if not target.exists():
        return
    if not target.is_file():
        raise FileExistsError(f"cannot write {path}: it is a folder or a device; name a file")
    for given in filter(None, inputs):
        if Path(given).exists() and target.samefile(given):
            raise FileExistsError(f"cannot write {path}: it is also an input; choose another name")
    if not overwrite:
        raise FileExistsError(f"{path} already exists. Choose another name, or set `overwrite`")


@contextmanager
def writing(path: StrPath) -> Iterator[None]:
    """Say which file was being written when the system refuses, as it does on a full disk."""
    try:
        yield
    except OSError as error:
        if error.errno is None or error.filename is not None:
            raise
        message = f"cannot write: {error.strerror}. Check the folder and its free space"
        raise OSError(error.errno, message, os.fspath(path)) from error


@contextmanager
def atomic_write(path: StrPath) -> Iterator[BinaryIO]:
    """Open a scratch file that takes the place of `path` once the block ends without an error."""
    check_output(path, overwrite=True)
    scratch = Path(path).resolve().with_name(f".hmax-{secrets.token_hex(8)}.tmp")
    with _removed_in_the_end(scratch):
        with writing(path), scratch.open("x+b") as stream:
            yield stream
            flush_to_disk(stream)
        move_into_place(scratch, path)


def flush_to_disk(stream: BinaryIO) -> None:
    """Return only when what was written would survive a power cut."""
    stream.flush()
    os.fsync(stream.fileno())


def move_into_place(finished: Path, path: StrPath) -> None:
    """Replace `path` in one step, keeping its permissions and any link that points to it."""
    target = Path(path).resolve()
    with suppress(OSError):  # there is no old file, or its file system has no permissions
        finished.chmod(target.stat().st_mode)
    for pause in _PAUSES:
        with suppress(PermissionError):
            finished.replace(target)
            return
        time.sleep(pause)
    finished.replace(target)


@contextmanager
def _removed_in_the_end(scratch: Path) -> Iterator[None]:
    """Also at SIGTERM, which by default ends Python without running any `finally`."""
    may_handle = threading.current_thread() is threading.main_thread()
    handles = may_handle and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    _scratch_files.add(scratch)
    if handles:
        signal.signal(signal.SIGTERM, _tidy_and_end)
    try:
        yield
    finally:
        scratch.unlink(missing_ok=True)
        _scratch_files.discard(scratch)
        if handles:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _tidy_and_end(number: int, frame: Any) -> None:
    for scratch in list(_scratch_files):
        with suppress(OSError):
            scratch.unlink()
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
