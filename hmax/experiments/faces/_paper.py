"""The paper's HMAX systems.

What the paper leaves open was settled on validation data: see docs/reproduce-faces.md.
"""

from typing import Any

import numpy as np
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from hmax._estimators.kmeans import kmeans
from hmax._estimators.learned import HMAX
from hmax._estimators.patches import random_patches
from hmax._estimators.selection import SelectPrototypes, selectivity
from hmax._estimators.standard import StandardHMAX
from hmax._images.prepared import Prepared
from hmax.experiments.faces._data import FaceData
from hmax.experiments.faces._roc import Roc
from hmax.layers._presets import Preset, get_preset

PRESET = get_preset("serre2002")
_UNSUPERVISED_PATCHES = 10_000  # Of faces, and as many of non-faces.

Rocs = dict[str, Roc]  # By test set.


class PaperSystems:
    """Trains and tests SVMs on C2 features."""

    def __init__(self, data: FaceData, n_threads: int, preset: Preset = PRESET) -> None:
        self.data, self.n_threads, self.preset = data, n_threads, preset
        self.finest = preset.replace(bands=preset.bands[:1])
        self.train, self.test = Prepared.unnamed(data.train), Prepared.unnamed(data.test)

    def standard(self) -> Rocs:
        model = StandardHMAX(self.preset, self.n_threads)
        return self.classify(model.transform(self.train), model.transform(self.test))

    def model(self, n: int = 480, p: int = 5, m: int = 120, **changes: Any) -> HMAX:
        """The paper's learner, which takes patches from the finest band and searches that band."""
        model = HMAX(self.finest, None, n, p, m, n_threads=self.n_threads, random_state=0)
        return model.set_params(**changes)

    def learned(self, model: HMAX | SelectPrototypes, sharpness: float = 3, **svm: Any) -> Rocs:
        """Fit `model`, and classify with its fitted alpha divided by `sharpness`."""
        train = model.fit_transform(self.train, self.data.is_face)
        return self.classify(train**sharpness, model.transform(self.test) ** sharpness, **svm)

    def classify(self, train: np.ndarray, test: np.ndarray, kernel: str = "linear") -> Rocs:
        scaler = StandardScaler().fit(train)
        train, test = (scaler.transform(each) / train.shape[1] ** 0.5 for each in (train, test))
        svm = SVC(kernel=kernel, class_weight="balanced").fit(train, self.data.is_face)
        # libsvm would go through every support vector.
        scores = test @ svm.coef_[0] if kernel == "linear" else svm.decision_function(test)
        return self.data.rocs(scores)

    def unsupervised(self) -> dict[str, Rocs]:
        """200 features from faces and non-faces alike, the best 100 of them, and a control."""
        rng, is_face = np.random.RandomState(0), self.data.is_face
        sources = np.r_[
            np.resize(np.flatnonzero(is_face), _UNSUPERVISED_PATCHES),
            np.resize(np.flatnonzero(~is_face), _UNSUPERVISED_PATCHES),
        ]
        patches = random_patches(self.train, sources, self.finest.layers, 5, rng, self.n_threads)
        centres = kmeans(patches.reshape(len(patches), -1), 200, rng, self.n_threads)
        mixed = self.model(prototypes=[centres.reshape(-1, *patches.shape[1:])], alpha="fit")
        models: dict[str, HMAX | SelectPrototypes] = {
            "faces_only": self.model(n=200, m=100),
            "mixed": mixed,
            "roc": SelectPrototypes(mixed, 100, "roc"),
            "mutual_information": SelectPrototypes(mixed, 100, "mutual_information"),
        }
        return {name: self.learned(model) for name, model in models.items()}

    def unit_selectivity(self, learned: HMAX) -> dict[str, float]:
        """The median ROC area of single units, for cluttered faces against non-faces."""
        images, is_face = self.data.in_clutter
        standard = StandardHMAX(self.preset, self.n_threads)
        units = {
            "c1": np.array([_middle(standard.c1(image)[1]) for image in images]),
            "standard": standard.transform(images),
            "learned": learned.transform(images),
        }
        return {name: float(np.median(selectivity(each, is_face))) for name, each in units.items()}


def _middle(band: np.ndarray) -> np.ndarray:
    """The 20 x 20 cells in the middle, which images of any allowed size have."""
    top, left = band.shape[1] // 2 - 10, band.shape[2] // 2 - 10
    return band[:, top : top + 20, left : left + 20].ravel()
