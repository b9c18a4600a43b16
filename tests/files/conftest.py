import shutil
import subprocess

import pytest


@pytest.fixture
def octave(tmp_path):
    """Run Octave code in `tmp_path`, and return what it prints."""
    if not shutil.which("octave"):
        pytest.skip("Octave is not installed")

    def run(code):
        command = ["octave", "--no-gui", "--quiet", "--norc", "--eval", code]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8")
        assert result.returncode == 0, result.stderr
        return result.stdout

    return run
