"""Files to a feature file, against the same images already in memory. Needs Linux or macOS.

    python bench/streaming.py                        the stock model on 1,000 images
    python bench/streaming.py -n 100000 --side 64    memory and rate at scale
    python bench/streaming.py --model standard       a model so fast that decoding dominates

Each measurement runs in a fresh process, so that its peak memory is its own. Times leave out the
imports, and include listing the folder and flushing the result to disk.
"""

import argparse
import os
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import hmax
from hmax._workflows.features import write_features

N_DISTINCT = 200
MAX_IN_MEMORY = 2000  # enough for a steady rate


def make_model(name: str) -> hmax.HMAX | hmax.StandardHMAX:
    crops = hmax.stimuli.scene_crops(20, random_state=1)
    model = {
        "stock": hmax.get_model("stock"),
        "natural": hmax.get_model("natural"),
        "learned": hmax.HMAX(random_state=0),
        "standard": hmax.StandardHMAX(),
    }[name]
    model.fit(crops).transform(crops[:2])
    return model


def write_stimuli(folder: Path, pixels: np.ndarray, count: int, suffix: str) -> None:
    for index in range(count):
        path = folder / str(index // 1000) / f"{index}.{suffix}"
        path.parent.mkdir(parents=True, exist_ok=True)
        if index < N_DISTINCT:
            Image.fromarray(pixels[index]).save(path)
        else:
            os.link(folder / "0" / f"{index % N_DISTINCT}.{suffix}", path)


def in_memory(name: str, pixels: np.ndarray, count: int) -> float:
    model, images = make_model(name), np.resize(pixels, (count, *pixels.shape[1:]))
    start = time.perf_counter()
    model.transform(images)
    return count / (time.perf_counter() - start)


def streamed(name: str, folder: Path, out: str) -> tuple[float, float]:
    model = make_model(name)
    start = time.perf_counter()
    count, _ = write_features(folder, out, model=model)
    rate = count / (time.perf_counter() - start)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return rate, peak * (1 if sys.platform == "darwin" else 1024) / 1e6


def in_fresh_process(function: Callable[..., Any], *arguments: object) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("-n", type=int, default=1000, help="images")
    parser.add_argument("--side", type=int, default=128)
    parser.add_argument(
        "--model", nargs="+", default=["stock"], help="or natural, learned, standard"
    )
    parser.add_argument("--input", default="png")
    parser.add_argument("--output", default="h5")
    args = parser.parse_args()
    pixels = hmax.stimuli.scene_crops(N_DISTINCT, args.side, random_state=0)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "stimuli")
        write_stimuli(folder, pixels, args.n, args.input)
        for name in args.model:
            baseline = in_fresh_process(in_memory, name, pixels, min(args.n, MAX_IN_MEMORY))
            rate, peak = in_fresh_process(streamed, name, folder, f"{scratch}/{name}.{args.output}")
            print(
                f"{name}: {baseline:,.0f} images/s in memory, {rate:,.0f} streamed "
                f"({rate / baseline:.0%}), peak {peak:.0f} MB"
            )


if __name__ == "__main__":
    main()
