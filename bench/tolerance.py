"""What a model's features tolerate, and how like IT they are: the table in docs/models.md.

    python bench/tolerance.py DATA [MODEL ...]

DATA holds objects92.npz and caltech101/train, neither of which can ship.
"""

import argparse
import io
import string
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

import hmax

GREY, SIDE = 128, 175


def validation_objects(folder: Path) -> np.ndarray:
    """Four objects from each of 46 classes, taken off their white grounds and put on grey."""
    objects = []
    for kind in sorted(path for path in folder.iterdir() if "BACKGROUND" not in path.name):
        found = [x for x in map(cut_out, sorted(kind.iterdir())) if x is not None]
        objects += found[:4] if len(found) >= 4 else []
    return np.array(objects[: 4 * 46])


def cut_out(path: Path) -> np.ndarray | None:
    picture = Image.open(path)
    grey, rim = np.asarray(picture.convert("L")), np.ones(picture.size[::-1], bool)
    rim[1:-1, 1:-1] = False
    regions, _ = ndimage.label(grey > 232)
    inside = ndimage.binary_erosion(~np.isin(regions, regions[rim & (regions > 0)]))
    if (grey[rim] > 240).mean() < 0.93 or not 0.15 < inside.mean() < 0.8:
        return None
    [box] = ndimage.find_objects(inside.astype(int))
    pixels = np.where(inside[..., None], np.asarray(picture.convert("RGB")), GREY)[box]
    return on_grey(pixels.astype(np.uint8), 168 / max(pixels.shape[:2]))


def on_grey(image: np.ndarray, zoom: float, shift: int = 0) -> np.ndarray:
    size = round(image.shape[1] * zoom), round(image.shape[0] * zoom)
    frame = Image.new("RGB", (SIDE, SIDE), (GREY,) * 3)
    corner = (SIDE - size[0]) // 2 + shift, (SIDE - size[1]) // 2 + shift
    frame.paste(Image.fromarray(image).resize(size, Image.Resampling.LANCZOS), corner)
    return np.asarray(frame)


def letters() -> tuple[list[Image.Image], list[Image.Image]]:
    """White on black, and the same after JPEG at quality 95."""
    clean, packed = [], []
    for letter in string.ascii_uppercase:
        image, file = Image.new("L", (128, 128)), io.BytesIO()
        ImageDraw.Draw(image).text((64, 64), letter, 255, ImageFont.load_default(90), anchor="mm")
        image.save(file, "JPEG", quality=95)
        clean.append(image)
        packed.append(Image.open(file))
    return clean, packed


def nearest_own(model: Any, originals: Any, altered: Any) -> float:
    count = len(originals)
    distances = hmax.rdm([*originals, *altered], model=model).values[count:, :count]
    return float(np.mean(distances.argmin(axis=1) == np.arange(count)))


def tolerance(model: Any, objects: np.ndarray) -> dict[str, float]:
    larger = [Image.fromarray(x).resize((3 * SIDE,) * 2, Image.Resampling.LANCZOS) for x in objects]
    deep = 4 * objects.astype(np.uint16)
    hot = deep.copy()
    hot[:, 40, 60] = 65535
    pairs = {
        "half contrast": (objects, GREY + (objects - float(GREY)) / 2),
        "a third of the contrast": (objects, GREY + (objects - float(GREY)) / 3),
        "half size": (objects, [on_grey(x, 0.5) for x in objects]),
        "moved": ([on_grey(x, 0.75) for x in objects], [on_grey(x, 0.75, 20) for x in objects]),
        "three times the resolution": (objects, larger),
        "a hot pixel": (deep, hot),
        "a pedestal": (deep, deep + 10_000),
    }
    return {name: nearest_own(model, *pair) for name, pair in pairs.items()}


def measure(model: Any, validation: np.ndarray, test: Any) -> dict[str, float]:
    halves = [tolerance(model, validation[start::2]) for start in (0, 1)]
    found = {f"validation: {name}": np.mean([each[name] for each in halves]) for name in halves[0]}
    pairs, kinds = np.triu_indices(len(validation), 1), np.arange(len(validation)) // 4
    distances = hmax.rdm(validation, model=model).values[pairs]
    found["validation: same class, ROC area"] = roc_auc_score(
        (kinds[:, None] == kinds)[pairs], -distances
    )
    found |= tolerance(model, test["images"])
    found["JPEG letters"] = nearest_own(model, *letters())
    pairs = np.triu_indices(len(test["images"]), 1)
    distances = hmax.rdm(test["images"], model=model).values[pairs]
    return found | {"Spearman with monkey IT": spearmanr(distances, test["monkey_it"][pairs])[0]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("models", nargs="*", default=["stock", "colour", "pnas2007", "natural"])
    arguments = parser.parse_args()
    validation = validation_objects(arguments.data / "caltech101" / "train")
    test = dict(np.load(arguments.data / "objects92.npz"))
    columns = [measure(model, validation, test) for model in arguments.models]
    print("| |", " | ".join(arguments.models), "|")
    for row in columns[0]:
        print(f"| {row} |", " | ".join(f"{column[row]:.3f}" for column in columns), "|")


if __name__ == "__main__":
    main()
