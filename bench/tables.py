"""Measure hmax beside the PyTorch baseline, and rewrite the tables in docs/performance.md.

    python bench/tables.py [SECTION...]

Each section runs in a process of its own. Times are the best of several turns that alternate
between the things compared.
"""

import os
import platform
import re
import resource
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import hmax
from hmax import cascade
from hmax._backends.compiled import Compiled
from hmax._backends.compiled.dictionary import Dictionary
from hmax._backends.compiled.s2 import nearest_distances
from hmax.layers import Group

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
HELD_TO_AVX2 = {
    "HMAX_KERNELS": "avx2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}
Rows = Iterator[tuple[object, ...]]


def best_ms(*calls: Callable[[], object], turns: int = 5) -> np.ndarray:
    times = np.empty((turns, len(calls)))
    for turn, index in np.ndindex(times.shape):
        start = time.perf_counter()
        calls[index]()
        times[turn, index] = time.perf_counter() - start
    return 1e3 * times.min(axis=0)


def crops(count: int, size: int, split: str = "test") -> np.ndarray:
    return hmax.stimuli.scene_crops(count, size, split=split, random_state=0)


def compute_c1(preset: hmax.Preset, images: np.ndarray) -> Any:
    return cascade.run(preset.layers, images[:, None], ["c1"], Compiled(1))["c1"]


def peak_gflops() -> float:
    """The rate of a large float32 matrix product on one core."""
    from threadpoolctl import threadpool_limits

    matrix = np.ones((2048, 2048), np.float32)
    with threadpool_limits(1):
        return 2 * 2048**3 / best_ms(lambda: matrix @ matrix)[0] / 1e6


def plain_gflop(model: hmax.HMAX | hmax.StandardHMAX, image: np.ndarray) -> float:
    """The multiplications and additions of S1 and S2, computed as their formulas are written."""
    sizes = [size for band in hmax.get_preset(model.preset).bands for size in band.sizes]
    products = image.size * 4 * sum(size**2 for size in sizes)
    if hasattr(model, "prototypes_"):
        for group, maps in zip(model.prototypes_, model.s2(image), strict=True):
            products += group[0].size * sum(band.size for band in maps)
    return 2 * products / 1e9


def machine() -> Rows:
    import torch

    info = Path("/proc/cpuinfo")
    found = dict(
        re.findall(r"(model name|cpu family)\s*: (.*)", info.read_text() if info.exists() else "")
    )
    cpu = f"{found.get('model name', platform.processor())}, family {found.get('cpu family', '?')}"
    yield "CPU", "cores", "kernels", "peak of a core", "PyTorch"
    variant = hmax.kernel_info()["variant"]
    yield cpu, os.cpu_count(), variant, f"{peak_gflops():.0f} GFLOP/s", torch.__version__


def headline(n_threads: int = 1) -> Rows:
    import workloads

    yield "workload", "PyTorch, ms", "hmax, ms", "speed-up", "one image a call", "share of peak"
    peak = peak_gflops() * n_threads
    for name in workloads.NAMES:
        workload = workloads.build(name)
        workloads.set_threads(workload, n_threads)
        images = workload.images
        theirs = partial(workload.theirs, images)
        ours = partial(workload.ours, images)
        singly = partial(lambda call, xs: [call(x[None]) for x in xs], workload.ours, images)
        # The first call after the baseline's shares the cores with its spinning threads.
        times = best_ms(theirs, ours, ours, singly, turns=3 if name == "universal" else 7)
        base, batch, single = np.array([times[0], min(times[1:3]), times[3]]) / len(images)
        share = plain_gflop(workload.model, images[0]) / batch * 1e3 / peak
        yield (
            name,
            f"{base:.3g}",
            f"{batch:.3g}",
            f"**{base / batch:.1f}x**",
            f"{base / single:.1f}x",
            f"{share:.0%}",
        )


def presets() -> Rows:
    import workloads

    standard, images = workloads.build("standard"), crops(8, 256)
    workloads.set_threads(standard, 1)
    original = hmax.StandardHMAX("riesenhuber1999", n_threads=1)
    base, ours = best_ms(
        *(partial(f, standard.images) for f in (standard.theirs, original.transform))
    )
    yield "comparison", "ratio"
    yield '`"riesenhuber1999"` over the baseline\'s `standard`, speed', f"{base / ours:.1f}x"
    gabor, blanked = best_ms(
        *(partial(compute_c1, hmax.get_preset(name), images) for name in ("gabor", "serre2007"))
    )
    sizes = np.arange(7, 39, 2)
    area = np.average((1 - sizes / 256) ** 2, weights=sizes**2)
    yield '`"gabor"` over `"serre2007"`, time for C1 at 256 px', f"{gabor / blanked:.2f}"
    yield "the same, for each pixel filtered", f"{gabor / blanked * area:.2f}"


def threads() -> Rows:
    faces = hmax.HMAX("serre2002", random_state=0).fit(crops(50, 128, "train"))
    natural, large = hmax.HMAX(prototypes="natural"), crops(1, 1500)
    yield "job", "two threads over one"
    for label, model, images in [
        ("standard, 512 images of 128 px", hmax.StandardHMAX("serre2002"), crops(512, 128)),
        ("faces, 256 images of 128 px", faces, crops(256, 128)),
        ('`"natural"`, 16 images of 256 px', natural, crops(16, 256)),
        ("standard, one image of 1,500 px", hmax.StandardHMAX("serre2002"), large),
        ("faces, one image of 1,500 px", faces, large),
        ('`"natural"`, one image of 1,500 px', natural, large),
    ]:

        def run(n_threads: int, model=model, images=images) -> None:
            model.set_params(n_threads=n_threads).transform(images)

        one, two = best_ms(partial(run, 1), partial(run, 2), turns=4)
        yield label, f"{one / two:.2f}x"


def bound() -> Rows:
    rng, preset = np.random.default_rng(0), hmax.get_preset("gabor")
    sizes = (2, 4, 8, 16)
    model = hmax.HMAX(preset, None, 400, sizes, learning="sample", alpha=1.0, random_state=0)
    noise = rng.integers(0, 256, (9, 256, 256), dtype=np.uint8)
    photo_patches = model.fit(crops(50, 256, "train")).prototypes_
    grating = np.tile(2 + np.cos(np.arange(256) * np.pi / 2), (1, 256, 1))
    white = rng.random((1, 256, 256))
    yield "image", "prototypes", *(f"p = {size}" for size in sizes)
    for image_kind, images, patch_kind, patches in [
        ("photograph", crops(2, 256), "from photographs", photo_patches),
        ("noise", noise[:1], "from photographs", photo_patches),
        ("grating", grating, "from photographs", photo_patches),
        ("noise", noise[:1], "from noise", model.fit(noise[1:]).prototypes_),
        ("C1 itself noise", white, "noise", [rng.random(group.shape) for group in photo_patches]),
    ]:
        c1 = compute_c1(preset, images)
        if images is white:
            c1.cells[:] = rng.random(c1.cells.shape)
        ratios = []
        for group in patches:
            both = (Dictionary(Group(group), prune=prune) for prune in (True, False))
            bounded, dense = best_ms(
                *(partial(nearest_distances, c1, d, False, 1) for d in both), turns=3
            )
            ratios.append(f"{bounded / dense:.2f}")
        yield image_kind, patch_kind, *ratios


def learning() -> Rows:
    import baseline_torch
    import torch
    from sklearn.cluster import KMeans
    from sklearn.metrics import pairwise_distances_argmin_min

    faces = hmax.stimuli.faces(200, "plain", random_state=0)
    rng, found = np.random.default_rng(0), {}
    c1 = baseline_torch.C1((128, 128), gabor=False)

    def theirs() -> None:
        windows = (c1(face)[1][0].unfold(1, 5, 1).unfold(2, 5, 1) for face in faces)
        drawn = [w[:, *rng.integers(w.shape[1], size=(2, 120))].transpose(0, 1) for w in windows]
        found["patches"] = torch.cat(drawn).flatten(1).numpy()
        found["theirs"] = KMeans(480).fit(found["patches"]).cluster_centers_

    def ours() -> None:
        model = hmax.HMAX("serre2002", random_state=0).fit(faces)
        found["ours"] = model.prototypes_[0].reshape(480, -1)

    base, own = best_ms(theirs, ours, turns=3) / 1e3
    kept = found["patches"]
    from hmax._estimators.kmeans import kmeans

    inertias = [
        np.sum(pairwise_distances_argmin_min(kept, centres)[1] ** 2)
        for centres in (kmeans(kept, 480, np.random.RandomState(0), 2), found["theirs"])
    ]
    yield "baseline C1 and `KMeans`", "`HMAX.fit`", "share of the time", "inertia over `KMeans`'s"
    yield f"{base:.2f} s", f"{own:.2f} s", f"{own / base:.2f}", f"{inertias[0] / inertias[1]:.3f}"


def largest() -> Rows:
    faces = hmax.stimuli.faces(200, "plain", random_state=0)
    model = hmax.HMAX("serre2002", n_prototypes=3000, patches_per_image=750, random_state=0)
    seconds = best_ms(partial(model.fit, faces), turns=1)[0] / 1e3
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    yield "patches", "prototypes", "time", "peak memory of the process"
    yield "150,000", "3,000", f"{seconds:.1f} s", f"{megabytes:.0f} MB"


def sizes() -> Rows:
    faces = hmax.HMAX("serre2002", n_threads=1, random_state=0).fit(crops(50, 128, "train"))
    natural = hmax.HMAX(prototypes="natural", n_threads=1)
    yield "images", "standard", "faces", '`"natural"`', "its extra memory"
    for count, size in [
        (1, 19),
        (10_000, 19),
        (100, 64),
        (1, 256),
        (50, 256),
        (1, 1000),
        (1, 4000),
    ]:
        across = -(-size // 1000)  # a larger image is a mosaic
        pieces = np.resize(
            crops(min(count, 100) * across**2, size // across),
            (count, across, across, size // across, size // across),
        )
        images = pieces.swapaxes(2, 3).reshape(count, size, size)
        models = [hmax.StandardHMAX("serre2002", n_threads=1), faces, natural][
            : 3 if size >= 64 else 2
        ]
        turns = 2 if images.size > 3e6 else 5
        times = best_ms(*(partial(model.transform, images) for model in models), turns=turns)
        cells = [f"{1e6 * ms / images.size:.0f}" for ms in times]
        if natural in models:
            tracemalloc.start()
            output = natural.transform(images).nbytes
            cells.append(f"{(tracemalloc.get_traced_memory()[1] - output) / 1e6:.0f} MB")
            tracemalloc.stop()
        yield f"{count:,} of {size:,} px", *cells, *["too small"] * (4 - len(cells))


def dictionaries() -> Rows:
    images, others, counts = crops(8, 128), crops(100, 128, "train"), (4, 30, 480, 3000)
    yield "p", *(f"n = {count:,}" for count in counts)
    for size in (2, 3, 5, 7, 10, 15, 20):
        models = (
            hmax.HMAX(
                "serre2002",
                None,
                count,
                size,
                n_threads=1,
                random_state=0,
                learning="sample",
                alpha=1.0,
            )
            for count in counts
        )
        times = best_ms(
            *(partial(model.fit(others).transform, images) for model in models), turns=3
        )
        yield size, *(f"{ms / len(images):.2f}" for ms in times)


SECTIONS: dict[str, Callable[[], Rows]] = {
    "machine": machine,
    "one-thread": headline,
    "two-threads": partial(headline, 2),
    "avx2": headline,
    **{
        section.__name__: section
        for section in (presets, threads, bound, learning, largest, sizes, dictionaries)
    },
}


def main(arguments: list[str]) -> None:
    if arguments[:1] == ["--print"]:
        header, *rows = SECTIONS[arguments[1]]()
        for row in (header, ["---"] * len(header), *rows):
            print("| " + " | ".join(map(str, row)) + " |")
        return
    for name in arguments or SECTIONS:
        environment = os.environ | (HELD_TO_AVX2 if name == "avx2" else {})
        command = [sys.executable, __file__, "--print", name]
        table = subprocess.check_output(command, env=environment, text=True)
        print(f"{name}\n{table}", flush=True)
        before, start, rest = PAGE.read_text().partition(f"<!-- {name} -->\n")
        if not start:
            raise SystemExit(f"{PAGE} has no marker <!-- {name} -->")
        PAGE.write_text(before + start + table + rest[rest.index("<!-- end -->") :])


if __name__ == "__main__":
    main(sys.argv[1:])
