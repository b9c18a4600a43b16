"""The image sets of the face experiments: rendered, or read from the user's files."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sklearn.svm import SVC

from hmax import stimuli
from hmax._files.containers import open_arrays
from hmax._files.reading import StrPath
from hmax._images.resampling import resize
from hmax._images.source import ImageSource, Opener
from hmax._images.stacks import MAX_STACK_BYTES
from hmax._threads import count_threads
from hmax.experiments.faces._roc import Roc
from hmax.layers._preparation import Preparation

PAPER_COUNTS = {
    "train_faces": 200,
    "train_nonfaces": 1000,
    "test_cluttered": 900,
    "test_difficult": 400,
    "test_nonfaces": 1845,
}
_NAMES = (*PAPER_COUNTS, "test_photos")
_MIN_SIDE = 64  # The largest patches of the sweeps need it.
_MAX_PIXELS = 2**28
_CANDIDATES = 10  # Random crops for each hard background.

ImageSets = dict[str, list[np.ndarray]]


@dataclass(frozen=True)
class FaceData:
    """Image sets under the names of `PAPER_COUNTS`, and perhaps "test_photos"."""

    sets: ImageSets
    source: str | None  # None for the rendered sets.

    @property
    def train(self) -> list[np.ndarray]:
        return self.sets["train_faces"] + self.sets["train_nonfaces"]

    @property
    def is_face(self) -> np.ndarray:
        """The labels of `train`."""
        return np.arange(len(self.train)) < len(self.sets["train_faces"])

    @property
    def test(self) -> list[np.ndarray]:
        return [image for name in self._test_names for image in self.sets[name]]

    @property
    def in_clutter(self) -> tuple[list[np.ndarray], np.ndarray]:
        """The cluttered faces and the test non-faces, and which are faces."""
        images = self.sets["test_cluttered"] + self.sets["test_nonfaces"]
        return images, np.arange(len(images)) < len(self.sets["test_cluttered"])

    def rocs(self, scores: np.ndarray) -> dict[str, Roc]:
        """From the scores of `test`, each set of faces against the non-faces."""
        ends = np.cumsum([len(self.sets[name]) for name in self._test_names])
        cluttered, difficult, nonfaces, *photos = np.split(scores, ends[:-1])
        faces = {"cluttered": cluttered, "difficult": difficult, "all": scores[: ends[1]]}
        faces |= {"photos": photos[0]} if photos else {}
        return {name: Roc(own, nonfaces) for name, own in faces.items()}

    @property
    def _test_names(self) -> list[str]:
        return [name for name in _NAMES if name.startswith("test") and name in self.sets]


def rendered_data(counts: dict[str, int] = PAPER_COUNTS) -> FaceData:
    """Sets like the paper's. Training and test share no person and no photograph."""
    sets = {
        "train_faces": stimuli.faces(counts["train_faces"], random_state=0),
        "train_nonfaces": stimuli.scene_crops(counts["train_nonfaces"], random_state=1),
    }
    for seed, kind in enumerate(("cluttered", "difficult"), 2):
        name = f"test_{kind}"
        sets[name] = stimuli.faces(counts[name], kind, split="test", random_state=seed)
    crops = stimuli.scene_crops(_CANDIDATES * counts["test_nonfaces"], split="test", random_state=4)
    sets["test_nonfaces"] = hard_backgrounds(crops, sets["train_faces"], sets["train_nonfaces"])
    return FaceData({name: list(images) for name, images in sets.items()}, None)


def hard_backgrounds(crops: np.ndarray, faces: np.ndarray, nonfaces: np.ndarray) -> np.ndarray:
    """The tenth of `crops` that a linear SVM on 19 x 19 pixels finds most like a face."""
    is_face = np.arange(len(faces) + len(nonfaces)) < len(faces)
    svm = SVC(kernel="linear").fit(_thumbnails(np.concatenate([faces, nonfaces])), is_face)
    ranking = np.argsort(-_thumbnails(crops) @ svm.coef_[0], kind="stable")
    return crops[ranking[: len(crops) // _CANDIDATES]]


def _thumbnails(images: np.ndarray) -> np.ndarray:
    """The middle of each square uint8 image, centred and of nearly unit length."""
    near, far = 0.2 * images.shape[1], 0.8 * images.shape[1]
    rows = np.array([resize(image, (19, 19), (near, near, far, far)).ravel() for image in images])
    rows = rows - rows.mean(axis=1, keepdims=True)
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 20)


def read_data(path: StrPath) -> FaceData:
    """Read a file of (n, rows, cols) arrays, or a folder of folders, with the sets' names."""
    path = Path(path)
    found = _open_sets(path)
    if missing := [name for name in PAPER_COUNTS if name not in found]:
        raise ValueError(
            f"{path}: lacks {', '.join(missing)}. It needs arrays or folders named "
            f"{', '.join(PAPER_COUNTS)}, and may have test_photos"
        )
    sets: ImageSets = {name: [] for name in found}
    n_pixels = 0
    for name, source in found.items():
        if len(source) < 2:
            raise ValueError(f"{path}: {name} has {len(source)} image(s); give at least 2")
        if not path.is_dir():
            source.names = [f"{path}: {name}[{index}]" for index in range(len(source))]
        chunks = source.chunks(Preparation(levels="mended"), count_threads(None))
        for label, image in (pair for c in chunks for pair in zip(c.names, c, strict=True)):
            n_pixels += image.size
            if min(image.shape) < _MIN_SIDE or n_pixels > _MAX_PIXELS:
                raise ValueError(
                    f"{label} is {image.shape[0]} x {image.shape[1]}. Sides must "
                    f"be at least {_MIN_SIDE}, and all images together at most {_MAX_PIXELS:,} "
                    "pixels; resize them to about 128 x 128"
                )
            sets[name].append(image)
    return FaceData(sets, path.resolve().name)


def _open_sets(path: Path) -> dict[str, ImageSource]:
    if path.is_dir():
        return {name: Opener().open(path / name) for name in _NAMES if (path / name).is_dir()}
    with open_arrays(path, "a file of image sets", MAX_STACK_BYTES) as arrays:
        shapes = {name: arrays[name].shape for name in _NAMES if name in arrays}
    # The images of a grey set are on its first axis, however many they are.
    layouts = {name: "nhw" if len(shape) == 3 else None for name, shape in shapes.items()}
    return {name: Opener(name, layout).open(path) for name, layout in layouts.items()}
