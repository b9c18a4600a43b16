"""Print the validation tables of docs/classifier.md and docs/reproduce-faces.md.

HMAX_DATA=FOLDER python scripts/ablation.py {classifier,learned,baselines}
"""

import os
import sys
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from PIL import Image, ImageDraw
from sklearn.base import clone
from validation import validation_data

import hmax
from hmax._estimators import codebooks
from hmax._estimators.augmentation import AUGMENTATIONS
from hmax._threads import count_threads
from hmax.baselines import HOGWindowSVM, PixelWindowSVM
from hmax.experiments.faces._data import FaceData
from hmax.experiments.faces._paper import PRESET, PaperSystems, Rocs
from hmax.experiments.faces._run import train_and_test

FOLDER = Path(os.environ["HMAX_DATA"])
STREAMS = {
    "templates": "",
    "parts": "_parts",
    "signed parts": "_signed",
    "colour": "_colour",
    "texture": "_texture",
}
Task = tuple[
    np.ndarray, np.ndarray, np.ndarray, np.ndarray
]  # Training images and labels, and test.


def classifier(data: FaceData) -> None:
    variants: dict[str, dict] = {
        "defaults": {},
        "no copies": {"augment": ()},
        "no regions": {"locality": 0},
    }
    for name, settings in variants.items():
        classifier_row(name, data, **settings)
    for name, suffix in STREAMS.items():

        def others(*arguments: Any, suffix: str = suffix) -> list[codebooks.Stream]:
            return [each for each in codebooks.streams(*arguments) if each.suffix != suffix]

        with mock.patch("hmax._estimators.classifier.streams", others):
            classifier_row(f"no {name}", data)


def classifier_row(name: str, data: FaceData, **settings: Any) -> None:
    model = hmax.HMAXClassifier(random_state=0, **settings)
    tasks = orl(), shapes(), surroundings()
    accuracies = [clone(model).fit(*task[:2]).score(*task[2:]) for task in tasks]
    objects = hmax.train(FOLDER / "caltech101/train", model=model).score
    print_row(name, train_and_test(model, data), *accuracies, objects)


def learned(data: FaceData) -> None:
    paper = PaperSystems(data, count_threads(None))
    print_row("chosen", paper.learned(paper.model()))
    for band in range(3):
        model = paper.model(preset=PRESET, patch_band=band)
        print_row(f"all bands searched, patches from band {band}", paper.learned(model))
    print_row("alpha = the mean", paper.learned(paper.model(), sharpness=1))
    print_row("Gaussian kernel", paper.learned(paper.model(), kernel="rbf"))
    paper = PaperSystems(data, count_threads(None), PRESET.replace(border="mirror"))
    print_row("mirrored border", paper.learned(paper.model()))


def baselines(data: FaceData) -> None:
    for model in PixelWindowSVM(), HOGWindowSVM():
        variants = [
            {},
            {"n_scales": 3 if model.n_scales == 5 else 5},
            {"object_size": round(model.object_size - 0.05, 2)},
            {"object_size": round(model.object_size + 0.05, 2)},
            {"C": 3 * model.C},
            {"mining_rounds": 1 - model.mining_rounds},
            {"augment": ()}
            if model.augment
            else {"augment": AUGMENTATIONS[1:], "mining_rounds": 1},
        ]
        for settings in variants:
            variant = clone(model).set_params(**settings)
            print_row(f"`{variant}`", train_and_test(variant.set_params(random_state=0), data))


def orl() -> Task:
    """Forty people, from three photographs of each."""
    archive = np.load(FOLDER / "orl.npz")
    images, people, seen = archive["images"], archive["subject"], np.arange(400) % 10 < 3
    return images[seen], people[seen], images[~seen], people[~seen]


def shapes() -> Task:
    """Small triangles, squares and discs, anywhere and at any angle, from twenty of each."""
    rng, labels = np.random.default_rng(0), np.arange(360) % 3
    images = rng.normal(0, 10, (len(labels), 128, 128))
    for image, label in zip(images, labels, strict=True):
        picture = Image.new("L", (128, 128), 60)
        circle = *rng.uniform(20, 108, 2), rng.uniform(10, 18)
        ImageDraw.Draw(picture).regular_polygon(circle, (3, 4, 30)[label], rng.uniform(0, 360), 180)
        image += np.asarray(picture)
    return images[:60], labels[:60], images[60:], labels[60:]


def surroundings() -> Task:
    """Which of 60 scenes a tile is from. Training and test tiles alternate in a 5 x 4 grid."""
    tiles, labels, is_seen = [], [], []
    for label, path in enumerate(sorted(FOLDER.glob("scenes/*"))[:60]):
        scene = np.asarray(Image.open(path).convert("L").resize((640, 512)))
        for row, col in np.ndindex(4, 5):
            tiles.append(scene[128 * row :, 128 * col :][:128, :128])
            labels.append(label)
            is_seen.append((row + col) % 2 == 0)
    images, classes, seen = np.array(tiles), np.array(labels), np.array(is_seen)
    return images[seen], classes[seen], images[~seen], classes[~seen]


def print_row(name: str, rocs: Rocs, *others: float) -> None:
    areas = [rocs[name].area for name in ("cluttered", "difficult", "photos")]
    print("|", name, *(f"| {value:.3f}" for value in [*areas, *others]), "|", flush=True)


if __name__ == "__main__":
    tables = {table.__name__: table for table in (classifier, learned, baselines)}
    if len(sys.argv) != 2 or sys.argv[1] not in tables:
        sys.exit(__doc__)
    tables[sys.argv[1]](validation_data(FOLDER))
