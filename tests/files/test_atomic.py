import errno
import os
import subprocess
import sys

import pytest

from hmax._files.atomic import atomic_write

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")

WRITE = """
import os, resource, sys
from hmax._files.atomic import atomic_write
resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
with atomic_write(sys.argv[1]) as stream:
    stream.write(bytes(20_000))
    stream.flush()
    {}
"""


def write_in_child(path, ending):
    command = [sys.executable, "-c", WRITE.format(ending), path]
    return subprocess.run(command, capture_output=True, text=True)


@posix_only
def test_a_kill_leaves_the_old_file_whole(tmp_path):
    (tmp_path / "a").write_text("old")
    assert write_in_child(tmp_path / "a", "os.kill(os.getpid(), 9)").returncode == -9
    assert (tmp_path / "a").read_text() == "old"


@posix_only
def test_running_out_of_space_leaves_the_old_file_whole_and_names_it(tmp_path):
    (tmp_path / "a").write_text("old")
    message = write_in_child(tmp_path / "a", "stream.write(bytes(90_000))").stderr.splitlines()[-1]
    assert f"[Errno {errno.EFBIG}] cannot write" in message
    assert str(tmp_path / "a") in message
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@posix_only
def test_links_and_permissions_survive_and_special_files_are_not_replaced(tmp_path):
    (tmp_path / "real").touch(0o640)
    (tmp_path / "link").symlink_to("real")
    with atomic_write(tmp_path / "link") as stream:
        stream.write(b"new")
    assert (tmp_path / "real").read_bytes() == b"new"
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o640
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(OSError, match="device"), atomic_write(tmp_path / "pipe"):
        pass


@posix_only
def test_sigterm_leaves_no_hidden_file(tmp_path):
    (tmp_path / "a").write_text("old")
    assert write_in_child(tmp_path / "a", "os.kill(os.getpid(), 15)").returncode == -15
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_file_that_is_held_open_for_a_moment_is_still_replaced(tmp_path, monkeypatch):
    refusals = iter([True, True])

    def replace(source, target, original=os.replace):
        if next(refusals, False):
            raise PermissionError(13, "The file is being used by another process")
        original(source, target)

    monkeypatch.setattr(os, "replace", replace)
    with atomic_write(tmp_path / "a") as stream:
        stream.write(b"new")
    assert (tmp_path / "a").read_bytes() == b"new"
