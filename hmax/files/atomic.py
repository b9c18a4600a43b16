"""Writing a file whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a scratch file that takes the place of `path` once the block ends without an error."""
    target = Path(path).resolve()
    scratch = target.with_name(f".hmax-{secrets.token_hex(8)}.tmp")
    try:
        with scratch.open("x+b") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        if target.exists():
            scratch.chmod(target.stat().st_mode)
        scratch.replace(target)
    except OSError as error:
        if error.errno is None or error.filename not in (None, str(scratch)):
            raise
        message = f"cannot write {path}: {error.strerror}. Check the folder and its free space"
        raise OSError(error.errno, message) from error
    finally:
        scratch.unlink(missing_ok=True)
