"""Build hmax in the checkout's own environment, .venv, then run the demo or the tests."""

import argparse
import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
BUILD_INPUTS = ["pyproject.toml", "setup.py", "hmax_core/**/*.p[xy][dx]", "hmax_core/**/*.[ch]"]


def fingerprint() -> str:
    """Changes whenever the installation would. Python files are used where they lie."""
    digest = hashlib.sha256(f"{ROOT} {os.environ.get('HMAX_OPENMP')}".encode())
    for path in sorted(path for pattern in BUILD_INPUTS for path in ROOT.glob(pattern)):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def set_up() -> None:
    stamp, wanted = ENVIRONMENT / "hmax-build", fingerprint()
    if PYTHON.exists() and stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"Installing into {ENVIRONMENT} and compiling; this takes a minute or two.", flush=True)
    if not stamp.exists() or not PYTHON.exists():
        venv.create(ENVIRONMENT, symlinks=os.name != "nt", with_pip=True)
    if subprocess.call([PYTHON, "-m", "pip", "install", "--quiet", "-e", ".[test]"], cwd=ROOT):
        sys.exit("The installation failed; docs/install.md lists what it needs.")
    stamp.write_text(wanted)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["demo", "test"])
    parser.add_argument("options", nargs=argparse.REMAINDER, help="for `hmax demo` or pytest")
    arguments = parser.parse_args()
    if sys.version_info < (3, 11):  # noqa: UP036 (any Python may start this script)
        sys.exit(f"hmax needs Python 3.11 or newer, but this is {sys.version.split()[0]}.")
    set_up()
    if arguments.action == "demo":
        return subprocess.call([PYTHON, "-m", "hmax", "demo", *arguments.options])
    return subprocess.call([PYTHON, "-m", "pytest", *arguments.options], cwd=ROOT)


if __name__ == "__main__":
    sys.exit(main())
