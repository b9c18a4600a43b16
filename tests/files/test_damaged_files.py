"""Truncated, garbled and oversized files, read in a child process with little memory or time."""

import io
import json
import struct
import subprocess
import sys
import zipfile
import zlib

import numpy as np
import pytest
import scipy.io
import tifffile
from PIL import Image

import hmax
from hmax._files.patches import write_patches
from hmax._saving.model_files import save

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")

# Prints, for each file, "ok" or the message of the error. Anything else ends the child.
READER = """
import json, os, resource, signal, sys, warnings
from pathlib import Path
import hmax, imagecodecs, tifffile

hmax.HMAXClassifier, imagecodecs.png_decode, imagecodecs.lzw_decode
readers = {
    "model": hmax.load,
    "patches": hmax.read_patches,
    "stack": lambda path: hmax.open_images(path).read(hmax.Preparation()),
    "image": hmax.read_image,
}
warnings.simplefilter("ignore")
in_use = int(Path("/proc/self/statm").read_text().split()[0]) * os.sysconf("SC_PAGE_SIZE")
resource.setrlimit(resource.RLIMIT_AS, (in_use + 2**28,) * 2)
outcomes = {}
for path in sorted(Path(sys.argv[1]).iterdir()):
    signal.setitimer(signal.ITIMER_PROF, 5)  # seconds of processor time
    print(path.name, file=sys.stderr)
    try:
        readers[path.name.split("-")[0]](path)
        outcomes[path.name] = "ok"
    except (ValueError, MemoryError) as error:
        outcomes[path.name] = str(error)
print(json.dumps(outcomes))
"""


def read_all(folder):
    child = subprocess.run([sys.executable, "-c", READER, folder], capture_output=True, text=True)
    assert child.returncode == 0, child.stderr[-2000:]
    outcomes = json.loads(child.stdout)
    for name, outcome in outcomes.items():
        assert outcome == "ok" or name in outcome
    return outcomes


def write_sound_files(folder):
    rng = np.random.default_rng(0)
    pixels = rng.integers(0, 256, (2, 16, 17), np.uint8)
    prototypes = [rng.random((2, 4, 2, 2)), rng.random((1, 4, 3, 3))]
    save(hmax.HMAX(prototypes=prototypes).fit([rng.random((48, 48))] * 2), folder / "model-a.hmax")
    write_patches(prototypes, folder / "patches-a.mat")
    np.save(folder / "stack-a.npy", pixels)
    np.savez(folder / "stack-a.npz", x=pixels)
    np.savez_compressed(folder / "stack-b.npz", x=pixels)
    scipy.io.savemat(folder / "stack-a.mat", {"x": pixels})
    scipy.io.savemat(folder / "stack-b.mat", {"x": pixels}, do_compression=True)
    tifffile.imwrite(folder / "image-b.tif", pixels[0] / 255)
    for suffix in ("png", "jpg", "tif", "bmp", "gif", "pgm", "webp"):
        Image.fromarray(pixels[0]).save(folder / f"image-a.{suffix}")


@pytest.mark.slow
def test_truncated_garbled_and_misnamed_files_give_errors_that_name_them(tmp_path):
    write_sound_files(tmp_path)
    sound = {path: path.read_bytes() for path in sorted(tmp_path.iterdir())}
    rng = np.random.default_rng(0)
    for path, content in sound.items():
        every = 40 if path.suffix == ".mat" else 1  # each of those starts a process
        for number, other in list(enumerate(sound.values()))[::every]:
            path.with_stem(f"{path.stem}-other{number}").write_bytes(other)
        for length in np.linspace(0, len(content) - 30, 25, dtype=int)[:: min(every, 12)]:
            path.with_stem(f"{path.stem}-cut{length}").write_bytes(content[:length])
        for position in [*range(0, 260), *rng.integers(0, len(content), 60)][::every]:
            garbled = bytearray(content)
            garbled[position % len(content)] = rng.choice([0, 0x13, 0x7F, 0xFF])
            path.with_stem(f"{path.stem}-garbled{position}").write_bytes(garbled)
    outcomes = read_all(tmp_path)
    assert all(outcomes[path.name] == "ok" for path in sound)
    assert not [name for name, outcome in outcomes.items() if "-cut" in name and outcome == "ok"]


def npy_header(shape, descr="<f4"):
    header = io.BytesIO()
    fields = {"descr": descr, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(header, fields)
    return header.getvalue()


def write_vast_npz(path, **members):
    """An archive whose members claim, consistently, to unpack to just under 4 GiB."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, header in members.items():
            archive.writestr(f"{name}.npy", header + bytes(2**16))
            archive.getinfo(f"{name}.npy").file_size = 2**32 - 2


def write_vast_mat(path, matlab_class, shape, stated_size):
    body = struct.pack(f"<6I{len(shape)}I", 6, 8, matlab_class, 0, 5, 4 * len(shape), *shape)
    body += bytes(-len(body) % 8) + struct.pack("<II8s", 1, 7, b"patches")
    packed = zlib.compress(struct.pack("<II", 14, stated_size) + body + bytes(2**20))
    path.write_bytes(b" " * 124 + b"\0\1IM" + struct.pack("<II", 15, len(packed)) + packed)


def test_oversized_files_are_refused_before_anything_is_allocated(tmp_path):
    write_vast_npz(tmp_path / "stack-memory.npz", x=npy_header((1000, 999, 999)))
    write_vast_npz(tmp_path / "stack-pixels.npz", x=npy_header((20_000, 20_000)))
    write_vast_npz(tmp_path / "model-memory.1", hmax_model=npy_header((), "|S1000000000"))
    write_vast_npz(
        tmp_path / "model-memory.2", hmax_model=npy_header((), "|S9"), x=npy_header((10**9,))
    )
    (tmp_path / "stack-short.npy").write_bytes(npy_header((10**6, 999, 999)))
    (tmp_path / "stack-pickled.npy").write_bytes(npy_header((10**9,), "|O"))
    write_vast_mat(tmp_path / "stack-memory.mat", 6, (999, 999, 1000), 2**21)
    write_vast_mat(tmp_path / "patches-memory.mat", 1, (1, 2**31 - 1), 2**21)
    for name, outcome in read_all(tmp_path).items():
        cause = name.split("-")[1].split(".")[0]
        assert cause in outcome.split(name)[1]
        assert "MemoryError" not in outcome


def test_a_mat_file_that_crashes_scipy_is_only_an_error(tmp_path):
    path = tmp_path / "a.mat"
    scipy.io.savemat(path, {"x": np.ones((20, 20))})
    content = bytearray(path.read_bytes())
    content[176:178] = b"\xff\x7f"  # the type of the numbers, with which SciPy indexes a table
    path.write_bytes(content)
    with pytest.raises(ValueError, match=r"a\.mat.*damaged"):
        hmax.open_images(path)
