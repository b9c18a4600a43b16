"""The face detector beside OpenCV's Haar cascade, and the conditions in which it fails.

python bench/detection.py accuracy    faces found in the CMU+MIT photographs, under HMAX_DATA
python bench/detection.py speed       time on the same photographs, or else on shipped ones
python bench/detection.py large       time and memory on 24 megapixels
python bench/detection.py limits      rendered faces found, by pose, size, light and skin
"""

import argparse
import os
import resource
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

import hmax
from hmax import stimuli
from hmax.detection._boxes import areas, intersections

WANTED_WIDTH = 48  # of a head's box in the ground truth
# Both detectors search from this size. The cascade finds fewer of the wanted faces at larger ones.
MIN_SIZE = 32
Found = list[tuple[tuple[int, ...], float]]


def overlaps(box: tuple[int, ...], boxes: np.ndarray) -> np.ndarray:
    shared = intersections(np.array(box), boxes)
    return shared / (areas(np.array(box)) + areas(boxes) - shared)


def haar(n_threads: int) -> Callable[[np.ndarray], Found]:
    """The `alt2` cascade, scored by how many of its windows agree."""
    import cv2

    cv2.setNumThreads(n_threads)
    cascade = cv2.CascadeClassifier(cv2.data.haarcascades + "haarcascade_frontalface_alt2.xml")

    def detect(image: np.ndarray) -> Found:
        boxes, votes = cascade.detectMultiScale2(image, 1.1, 1, minSize=(MIN_SIZE, MIN_SIZE))
        return [((x, y, x + w, y + h), n) for (x, y, w, h), n in zip(boxes, votes, strict=True)]

    return detect


def ours(n_threads: int, threshold: float | None = None) -> Callable[[np.ndarray], Found]:
    return lambda image: hmax.detect_faces(
        image, min_size=MIN_SIZE, threshold=threshold, n_threads=n_threads
    )


def cmu_mit() -> list[tuple[np.ndarray, np.ndarray]]:
    """Each photograph with the boxes of its faces."""
    folder, boxes = Path(os.environ["HMAX_DATA"], "cmu_mit"), defaultdict(list)
    for line in (folder / "ground_truth_bboxes.txt").read_text().splitlines():
        name, *box = line.split()
        boxes[Path(name).stem].append(list(map(float, box)))
    return [
        (np.asarray(Image.open(path).convert("L")), np.reshape(boxes[path.stem], (-1, 4)))
        for path in sorted((folder / "images").iterdir())
    ]


def is_wanted(faces: np.ndarray) -> np.ndarray:
    return faces[:, 2] - faces[:, 0] >= WANTED_WIDTH


def judge(found: Found, faces: np.ndarray) -> list[tuple[float, bool]]:
    """Each score, and whether it is a hit. Detections of faces that are too small are left out."""
    wanted = is_wanted(faces)
    unmatched, verdicts = wanted.copy(), []
    for box, score in sorted(found, key=lambda detection: -detection[1]):
        overlap = overlaps(box, faces)
        if is_hit := (overlap[unmatched] >= 0.3).any():
            unmatched[np.argmax(overlap * unmatched)] = False
        if is_hit or not (overlap[~wanted] >= 0.3).any():
            verdicts.append((score, is_hit))
    return verdicts


def accuracy() -> None:
    photographs = cmu_mit()
    n_faces = sum(is_wanted(faces).sum() for _, faces in photographs)
    print(f"{n_faces} faces of {WANTED_WIDTH} px or more in {len(photographs)} photographs")
    for name, detect in ("Haar", haar(1)), ("hmax", ours(1, -3)):
        judged = [each for image, faces in photographs for each in judge(detect(image), faces)]
        scores, is_hit = map(np.array, zip(*judged, strict=True))
        false = np.r_[np.sort(scores[~is_hit])[::-1], [-np.inf] * 100]
        hits = {n: int((scores[is_hit] > false[n]).sum()) for n in (0, 5, 10, 30, 100)}
        print(f"{name}: hits for each number of false alarms allowed: {hits}")
    judged = [hit for image, faces in photographs for _, hit in judge(ours(1)(image), faces)]
    print(f"hmax at its default threshold: {sum(judged)} hits, {judged.count(False)} false alarms")


def seconds(detect: Callable[[np.ndarray], Found], images: list[np.ndarray]) -> float:
    detect(images[0])
    start = time.perf_counter()
    for image in images:
        detect(image)
    return time.perf_counter() - start


def speed() -> None:
    has_data = os.environ.get("HMAX_DATA")
    images = [image for image, _ in cmu_mit()] if has_data else stimuli.photographs()
    print(f"{len(images)} photographs, {sum(image.size for image in images) / 1e6:.1f} megapixels")
    for n_threads in 1, 2:
        detectors = haar(n_threads), ours(n_threads)
        theirs, own = (seconds(detect, images) for detect in detectors)
        print(f"{n_threads} threads: Haar {theirs:.2f} s, hmax {own:.2f} s, {theirs / own:.1f}x")


def large() -> None:
    tiles = stimuli.scene_crops(24 * 16, 250, random_state=0)
    tiles[::4, 61:189, 61:189] = stimuli.faces(96, "cluttered", split="test", random_state=0)
    image = np.block([list(row) for row in tiles.reshape(16, 24, 250, 250)])
    hmax.detect_faces(image[:100, :100])
    start = time.perf_counter()
    count = len(hmax.detect_faces(image))
    elapsed, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(f"96 faces, {count} detections, {elapsed:.2f} s, {peak / 1024:.0f} MB at the peak")


def found_share(setting: str, value: float, n: int = 100) -> float:
    """Of unseen people on unseen scenes, with angles to either side in turn."""
    rng, n_found = np.random.default_rng(0), 0
    for index, scene in enumerate(stimuli.scene_crops(n, 128, split="test", random_state=0)):
        signed = value * (-1) ** index
        settings = {"eye_distance": rng.uniform(22, 28), "smile": rng.random() ** 2} | {
            "yaw": {"yaw": signed},
            "pitch": {"pitch": value},
            "roll": {"roll": signed},
            "width": {"eye_distance": value / 2.56},
            "lamp from the side": {"light": (signed, 10), "ambient": 0.1},
            "lamp from above": {"light": (0, value), "ambient": 0.1},
            "skin": {"skin": value},
            "skin, lamp at 60": {"skin": value, "light": (60 * (-1) ** index, 10), "ambient": 0.1},
        }[setting]
        image = stimuli.render_head(2**33 + index, hair=True, background=scene, **settings)
        face = 64 + 1.28 * settings["eye_distance"] * np.array([[-1, -1, 1, 1]])
        n_found += any(overlaps(box, face) >= 0.3 for box, _ in hmax.detect_faces(image))
    return n_found / n


def limits() -> None:
    for setting, values in {
        "yaw": (0, 30, 45, 60, 90),
        "pitch": (-45, -30, 0, 30, 45),
        "roll": (0, 15, 25, 35, 45),
        "width": (20, 24, 28, 32, 100),
        "lamp from the side": (0, 45, 60, 75, 90),
        "lamp from above": (-60, -30, 30, 60, 80),
        "skin": (0.05, 0.1, 0.2, 0.5, 0.9),
        "skin, lamp at 60": (0.05, 0.1, 0.2, 0.5, 0.9),
    }.items():
        print(
            setting, *(f"{value}: {found_share(setting, value):.0%}" for value in values), sep=" | "
        )


if __name__ == "__main__":
    measures = {measure.__name__: measure for measure in (accuracy, speed, large, limits)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("measure", choices=measures)
    measures[parser.parse_args().measure]()
