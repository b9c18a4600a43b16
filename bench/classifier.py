"""Time and memory of the default classifier, from files, each job in a process of its own.

python bench/classifier.py FOLDER [--large]

FOLDER has a subfolder for each class. --large adds ten times as many images: random crops of them.
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image


def job(name: str, folder: str, model: str) -> None:
    start = time.perf_counter()
    import hmax

    if name == "predict":
        classifier = hmax.load(model).set_params(n_threads=1)
        images = hmax.open_images(folder)
        images = images.select(range(0, len(images), 3))
        start = time.perf_counter()
        classifier.predict(images)
        print(f"predict, one thread: {len(images) / (time.perf_counter() - start):.0f} images/s")
        return
    result = hmax.train(folder, folds=0 if name == "fit" else 5)
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(f"{name}, {result.n_trained:,} images: {seconds:.0f} s, {peak / 2**20:.2f} GiB")
    hmax.save(result.model, model)


def write_crops(folder: Path, target: Path, count: int) -> None:
    rng = np.random.default_rng(0)
    for path in sorted(folder.glob("*/*")):
        (target / path.parent.name).mkdir(parents=True, exist_ok=True)
        with Image.open(path) as image:
            for index in range(count):
                box = (rng.uniform(0, 0.2, 4) + np.array([0, 0, 0.8, 0.8])) * (image.size * 2)
                name = target / path.parent.name / f"{path.stem}-{index}.jpg"
                image.convert("RGB").crop(tuple(box)).save(name)


def main(folder: str, *flags: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        jobs = [(name, folder) for name in ("fit", "predict", "fit and five folds")]
        if "--large" in flags:
            write_crops(Path(folder), Path(scratch, "large"), 10)
            jobs.append(("fit", f"{scratch}/large"))
        for name, images in jobs:
            command = [sys.executable, __file__, "--job", name, images, f"{scratch}/model.hmax"]
            subprocess.run(command, check=True)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    job(*sys.argv[2:]) if sys.argv[1] == "--job" else main(*sys.argv[1:])
