"""A feature file that grows row by row in a folder beside its destination, and survives a kill.

OUT.partial/ holds features.h5, the result so far; stamps.npy, a number for each input; and
progress.json, which counts only the rows that are safely on disk. While a run is replacing another,
that one's files wait in OUT.partial/earlier/.
"""

import json
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO, Self

import h5py
import numpy as np
from filelock import FileLock, Timeout

from hmax._files.arrays import npy_array
from hmax._files.atomic import atomic_write, flush_to_disk, move_into_place, writing
from hmax._files.hdf5 import start_features
from hmax._files.reading import StrPath, reading, suffix_of
from hmax._files.tables import Labels, check_table_output, write_rows, write_table

CHECKPOINT_SECONDS = 1.0

_FEATURES, _STAMPS, _PROGRESS = _FILES = "features.h5", "stamps.npy", "progress.json"
_BAD_INPUT = (ValueError, FileNotFoundError, PermissionError)


class Journal:
    """Within a `with` block, `append` the rows from `n_done` on, then `finish`.

    An earlier run's rows are kept if it had the same `stamps` and parameters. If it did not, it is
    replaced when `overwrite` is set, and otherwise that is an error.
    """

    def __init__(self, path: StrPath, labels: Labels, stamps: np.ndarray, overwrite: bool) -> None:
        self._row_bytes = 4 * len(labels.columns or ())
        check_table_output(path, overwrite, len(labels.names) * self._row_bytes)
        self._path, self._labels, self._stamps, self._overwrite = path, labels, stamps, overwrite
        self._parameters = json.loads(json.dumps(labels.parameters))
        self._folder = Path(f"{Path(path).resolve()}.partial")
        self._earlier = self._folder / "earlier"
        self._stream: BinaryIO
        self.n_done = self._n_kept = 0

    def __enter__(self) -> Self:
        self._folder.mkdir(exist_ok=True)
        with ExitStack() as resources:
            self._lock(resources)
            resources.push(self._tidy)
            if not _holds_a_run(self._folder):
                self._bring_back_earlier()  # a kill came between two runs
            if not self._resume():
                self._lay_out()
            self._stream = (self._folder / _FEATURES).open("r+b")
            resources.push(self._close)
            with h5py.File(self._stream) as file:
                offset = file["features"].id.get_offset()
            self._stream.seek(offset + self._row_bytes * self.n_done)
            self._saved_at = time.monotonic()
            self._resources = resources.pop_all()
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: None) -> None:
        self._resources.__exit__(kind, error, traceback)

    def append(self, rows: np.ndarray) -> None:
        with writing(self._path):
            self._stream.write(rows.astype(np.float32, copy=False).tobytes())
            self.n_done += len(rows)
            if time.monotonic() - self._saved_at >= CHECKPOINT_SECONDS:
                self._checkpoint()

    def finish(self) -> None:
        """Turn the journal into the file that was asked for."""
        with writing(self._path):
            self._checkpoint()
        self._stream.close()
        features = self._folder / _FEATURES
        if suffix_of(self._path) == ".h5":
            check_table_output(self._path, self._overwrite)
            move_into_place(features, self._path)
        else:
            with features.open("rb") as stream, h5py.File(stream) as file:
                write_table(file["features"], self._labels, self._path, self._overwrite)
        _remove_run(self._earlier)
        _remove_run(self._folder)

    def _lock(self, resources: ExitStack) -> None:
        lock = self._folder / "lock"
        try:
            held = FileLock(lock, timeout=0).acquire()
        except Timeout:
            raise FileExistsError(
                f"another run is writing {self._path}; wait for it, or give each its own name"
            ) from None

        @resources.callback
        def remove() -> None:
            with suppress(OSError):  # the folder stays while it holds a run
                lock.unlink(missing_ok=True)
                self._folder.rmdir()

        resources.push(held)

    def _resume(self) -> bool:
        """Set `n_done` from an unfinished run. Returns whether its file can serve as it is."""
        if not _holds_a_run(self._folder):
            return False
        try:
            n_done, failed = self._compare_with_unfinished()
        except (ValueError, FileNotFoundError) as error:
            if self._overwrite:
                return False
            raise ValueError(
                f"cannot resume the unfinished run in {self._folder}: {error}. To start afresh, "
                "delete that folder or set `overwrite`"
            ) from None
        self.n_done = self._n_kept = n_done
        return not failed

    def _compare_with_unfinished(self) -> tuple[int, bool]:
        with reading(self._folder / _PROGRESS, "a record of progress") as stream:
            progress = json.load(stream)
            n_done, failed = int(progress["rows"]), progress["failed"]
            changed = [k for k, v in self._parameters.items() if progress["parameters"].get(k) != v]
        with reading(self._folder / _STAMPS, "a list of inputs") as stream:
            stamps = np.array(npy_array(stream).load())
        with reading(self._folder / _FEATURES, "a feature file") as stream:
            h5py.File(stream).close()  # which fails if the file has been cut short
        if changed:
            raise ValueError(f"its settings differ ({', '.join(changed)})")
        # After a bad image, the images that were not reached may have been mended or removed.
        compared = slice(n_done if failed else None)
        before, now = stamps[compared], self._stamps[compared]
        if len(before) != len(now):
            raise ValueError(
                f"it had {len(stamps):,} images, and there are now {len(self._stamps):,}"
            )
        if (before != now).any():
            first = self._labels.names[int(np.argmax(before != now))]
            raise ValueError(f"its images have changed, first {first}")
        return n_done, failed

    def _lay_out(self) -> None:
        """Start a new file, with any rows that are kept copied into it."""
        if _holds_a_run(self._folder):
            _remove_run(self._earlier)
            self._earlier.mkdir(exist_ok=True)
            for name in reversed(_FILES):
                with suppress(FileNotFoundError):
                    move_into_place(self._folder / name, self._earlier / name)
        with atomic_write(self._folder / _FEATURES) as stream:
            stream.seek(start_features(stream, self._labels))
            if self.n_done:
                with (self._earlier / _FEATURES).open("rb") as old, h5py.File(old) as file:
                    write_rows(stream, file["features"], self.n_done)
        with atomic_write(self._folder / _STAMPS) as stream:
            np.save(stream, self._stamps)

    def _checkpoint(self, failed: bool = False) -> None:
        flush_to_disk(self._stream)
        progress = {"rows": self.n_done, "failed": failed, "parameters": self._parameters}
        # Another program may hold the old record open. It is still true, only less far on.
        with suppress(PermissionError), atomic_write(self._folder / _PROGRESS) as stream:
            stream.write(json.dumps(progress).encode())
        self._saved_at = time.monotonic()

    def _close(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if self._stream.closed:  # by `finish`
            return
        with suppress(OSError), self._stream:  # the first error is the one to report
            if isinstance(error, _BAD_INPUT) and _holds_a_run(self._folder):
                self._checkpoint(failed=True)

    def _tidy(self, kind: object, error: BaseException | None, traceback: object) -> None:
        """Leave what can be resumed. Bad input brings back the run that this one replaced."""
        was_replacing = self._earlier.exists() and not self._n_kept and self.n_done
        if not _holds_a_run(self._folder) or (was_replacing and isinstance(error, _BAD_INPUT)):
            _remove_run(self._folder)
            self._bring_back_earlier()
        elif self.n_done:
            _remove_run(self._earlier)

    def _bring_back_earlier(self) -> None:
        if (self._earlier / _PROGRESS).exists():
            for name in _FILES:
                with suppress(FileNotFoundError):
                    move_into_place(self._earlier / name, self._folder / name)
        _remove_run(self._earlier)


def _holds_a_run(folder: Path) -> bool:
    progress = folder / _PROGRESS
    return progress.exists() and progress.stat().st_size > 0 and (folder / _FEATURES).exists()


def _remove_run(folder: Path) -> None:
    """By name, so that nothing of the user's can go with them."""
    if not folder.exists():
        return
    try:
        (folder / _PROGRESS).unlink(missing_ok=True)
    except PermissionError:  # Windows lets a file that is open elsewhere be emptied, not removed
        (folder / _PROGRESS).write_bytes(b"")
    for file in (folder / _FEATURES, folder / _STAMPS, *folder.glob(".hmax-*.tmp")):
        file.unlink(missing_ok=True)
    with suppress(OSError):
        folder.rmdir()
