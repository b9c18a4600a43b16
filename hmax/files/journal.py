"""A feature file that grows row by row in a folder beside its destination, and survives a kill.

OUT.partial/ holds features.h5, the result so far; stamps.npy, a number for each input; and
progress.json, which counts only the rows that are safely on disk.
"""

import json
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, Self

import h5py
import numpy as np

from hmax.files.arrays import npy_array
from hmax.files.atomic import atomic_write, flush_to_disk, move_into_place, writing
from hmax.files.hdf5 import start_features
from hmax.files.reading import StrPath, reading, suffix_of
from hmax.files.tables import Table, check_table_output, write_rows, write_table

CHECKPOINT_SECONDS = 1.0

_BAD_INPUT = (ValueError, FileNotFoundError, PermissionError)


class Journal:
    """Within a `with` block, `append` the rows from `n_done` on, then `finish`.

    An earlier run's rows are kept if it had the same `stamps` and `parameters`. If it did not,
    they are dropped when `overwrite` is set, and otherwise it is an error.
    """

    def __init__(
        self,
        path: StrPath,
        names: Sequence[str],
        columns: Sequence[str],
        parameters: dict[str, Any],
        stamps: np.ndarray,
        overwrite: bool,
    ) -> None:
        check_table_output(path, overwrite, 4 * len(names) * len(columns))
        self._path, self._overwrite, self._stamps = path, overwrite, stamps
        self._labels = (names, columns, parameters)
        self._parameters = json.loads(json.dumps(parameters))
        self._folder = Path(f"{Path(path).resolve()}.partial")
        self._features = self._folder / "features.h5"
        self._stamp_file = self._folder / "stamps.npy"
        self._progress = self._folder / "progress.json"
        self._stream: BinaryIO
        self.n_done, self._has_same_inputs = 0, False
        if self._progress.exists() and self._features.exists():
            try:
                self._resume()
            except (ValueError, FileNotFoundError) as error:
                if not overwrite:
                    raise ValueError(
                        f"cannot resume the unfinished run in {self._folder}: {error}. To start "
                        "afresh, delete that folder or pass --overwrite (overwrite=True)"
                    ) from None

    def __enter__(self) -> Self:
        self._folder.mkdir(exist_ok=True)
        try:
            if not self._has_same_inputs:
                self._lay_out()
        except BaseException:
            self._remove_unless_resumable()
            raise
        self._stream = self._features.open("r+b")
        _, columns, _ = self._labels
        with h5py.File(self._stream) as file:
            offset = file["features"].id.get_offset()
        self._stream.seek(offset + 4 * len(columns) * self.n_done)
        self._saved_at = time.monotonic()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if self._stream.closed:  # by `finish`
            return
        is_ours = self._is_ours()
        with suppress(OSError), self._stream:  # the first error is the one to report
            if isinstance(error, _BAD_INPUT) and self._progress.exists():
                self._checkpoint(failed=True)
        if is_ours:
            self._remove_unless_resumable()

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
        if suffix_of(self._path) == ".h5":
            check_table_output(self._path, self._overwrite)
            move_into_place(self._features, self._path)
        else:
            with self._features.open("rb") as stream, h5py.File(stream) as file:
                write_table(Table(file["features"], *self._labels), self._path, self._overwrite)
        self._progress.unlink()
        self._remove_unless_resumable()

    def _resume(self) -> None:
        with reading(self._progress, "a record of progress") as stream:
            progress = json.load(stream)
            n_done, failed = int(progress["rows"]), progress["failed"]
            changed = [k for k, v in self._parameters.items() if progress["parameters"].get(k) != v]
        with reading(self._stamp_file, "a list of inputs") as stream:
            stamps = np.array(npy_array(stream).load())
        with reading(self._features, "a feature file") as stream:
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
            names, _, _ = self._labels
            raise ValueError(
                f"its images have changed, first {names[int(np.argmax(before != now))]}"
            )
        self.n_done, self._has_same_inputs = n_done, not failed

    def _lay_out(self) -> None:
        """Start a new file, with any rows that are kept copied into it."""
        if not self.n_done:
            self._progress.unlink(missing_ok=True)
        with atomic_write(self._features) as stream:
            stream.seek(start_features(stream, *self._labels))
            if self.n_done:
                with self._features.open("rb") as earlier, h5py.File(earlier) as file:
                    write_rows(stream, file["features"], self.n_done)
        with atomic_write(self._stamp_file) as stream:
            np.save(stream, self._stamps)

    def _checkpoint(self, failed: bool = False) -> None:
        if not self._is_ours():
            raise FileExistsError(
                f"another run has taken over {self._path}; give each its own name"
            )
        flush_to_disk(self._stream)
        progress = {"rows": self.n_done, "failed": failed, "parameters": self._parameters}
        with atomic_write(self._progress) as stream:
            stream.write(json.dumps(progress).encode())
        self._saved_at = time.monotonic()

    def _is_ours(self) -> bool:
        ours = os.fstat(self._stream.fileno())
        return self._features.exists() and os.path.samestat(ours, self._features.stat())

    def _remove_unless_resumable(self) -> None:
        if self._progress.exists():
            return
        # By name, so that nothing of the user's can go with them.
        for file in (self._features, self._stamp_file, *self._folder.glob(".hmax-*.tmp")):
            file.unlink(missing_ok=True)
        with suppress(OSError):
            self._folder.rmdir()
