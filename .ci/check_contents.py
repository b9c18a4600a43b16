"""check_contents.py SDIST WHEEL: each holds the files of the checkout that it should, no others."""

import re
import subprocess
import sys
import tarfile
import zipfile


def matching(pattern: str, names: set[str]) -> set[str]:
    return {name for name in names if re.fullmatch(pattern, name)}


def compare(archive: str, found: set[str], wanted: set[str]) -> None:
    if found != wanted:
        sys.exit(f"{archive} lacks {sorted(wanted - found)} and has extra {sorted(found - wanted)}")
    print(f"{archive} holds the right {len(found)} files")


sdist, wheel = sys.argv[1:]
listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
sources = set(subprocess.check_output(listing, text=True).splitlines())

with tarfile.open(sdist) as archive:
    names = {member.name.partition("/")[2] for member in archive if member.isfile()}
compare(
    sdist,
    names - matching(r"PKG-INFO|setup\.cfg|hmax\.egg-info/.*", names),
    sources - matching(r"\..*", sources),
)

with zipfile.ZipFile(wheel) as archive:
    names = set(archive.namelist())
compiled = {name.replace(".pyx", ".abi3.so") for name in matching(r"hmax_core/.*\.pyx", sources)}
compare(
    wheel,
    names - matching(r".*/|hmax-.*\.dist-info/.*|hmax\.libs/libgomp.*", names),
    matching(r"hmax/.*|hmax_core/.*\.pyi?", sources) | compiled,
)
