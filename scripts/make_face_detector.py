"""Train the face detector that ships as hmax/data/face_detector.hmax.

    python scripts/make_face_detector.py DATA

DATA holds `scenes/` (photographs without faces), `orl.npz` and `pointing04/`, as
hmax/data/face_detector.md describes. It takes about 20 minutes on one core, and 4 GB.
"""

import argparse
from pathlib import Path

import numpy as np
from face_training import clutter, portraits, variety
from PIL import Image
from tqdm import trange

import hmax
from hmax import stimuli

N_RENDERS, N_CROPS, N_SCENES = 8000, 120_000, 2000
THRESHOLD = 1.0
MODEL = Path(__file__).parents[1] / "hmax/data/face_detector.hmax"


def training_set(data: Path) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Crops of faces, and scenes without any."""
    rng = np.random.default_rng(0)
    photographs = [np.asarray(Image.open(p).convert("L")) for p in sorted(data.glob("scenes/*"))]
    photographs += stimuli.photographs("train")
    patches = stimuli.scene_crops(4000, portraits.SIDE, scenes=photographs, random_state=rng)
    sources = variety.Sources(
        portraits.photographed(data),
        portraits.rendered(N_RENDERS, patches, rng),
        portraits.shadings(300, rng),
        patches,
    )
    crops = [variety.face_crop(sources, rng) for _ in trange(N_CROPS, disable=None)]
    return crops, [clutter.scene(photographs, crops, patches, rng) for _ in range(N_SCENES)]


def main() -> None:
    parser = argparse.ArgumentParser(description="Train the shipped face detector.")
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, default=MODEL)
    arguments = parser.parse_args()
    detector = hmax.Detector((16, 48, 256), margin=0.1, n_steps=10_000, random_state=0)
    detector.fit(*training_set(arguments.data))
    hmax.save(detector.set_params(threshold=THRESHOLD), arguments.out)


if __name__ == "__main__":
    main()
