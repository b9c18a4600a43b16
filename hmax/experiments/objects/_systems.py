"""The systems that are compared. Each gives the class of every test image."""

from collections.abc import Callable
from contextlib import closing

import numpy as np
from skimage.feature import hog
from sklearn.linear_model import RidgeClassifierCV
from sklearn.preprocessing import StandardScaler

from hmax._estimators.classifier import HMAXClassifier
from hmax._estimators.named import get_model
from hmax._images.source import ImageSource
from hmax._threads import thread_map
from hmax.layers._preparation import Preparation

SYSTEMS = {
    "standard": "standard HMAX, with its 256 hard-wired units",
    "natural": "3,200 Gabor prototypes, as in Serre et al. (2007)",
    "pnas2007": "the deep hierarchy of Serre, Oliva and Poggio (2007)",
    "hog": "histograms of oriented gradients",
    "classifier": "HMAXClassifier with its defaults",
}
# A thumbnail limits the side ratio, so that thin images still hold the largest prototypes.
_FOR_HMAX = Preparation(levels="stretched", thumbnail=160)
_FOR_HOG = Preparation(size=128, levels="stretched")

Classify = Callable[[np.ndarray, np.ndarray], np.ndarray]  # from training rows and test rows


def system_for(name: str, images: ImageSource, labels: np.ndarray, n_threads: int) -> Classify:
    """Features that need no learning are computed here, once for all sizes of training set."""
    if name == "classifier":
        model = HMAXClassifier(random_state=0, n_threads=n_threads)
        return lambda seen, unseen: model.fit(images.select(seen), labels[seen]).predict(
            images.select(unseen)
        )
    if name == "hog":
        with closing(images.chunks(_FOR_HOG, n_threads)) as chunks:
            each = (image for chunk in chunks for image in chunk)
            features = np.array(list(thread_map(_hog, each, n_threads)), np.float32)
    else:
        model = get_model(name).set_params(n_threads=n_threads, preparation=_FOR_HMAX)
        features = model.transform(images)

    def classify(seen: np.ndarray, unseen: np.ndarray) -> np.ndarray:
        scaled = StandardScaler().fit(features[seen]).transform(features.astype(float))
        ridge = RidgeClassifierCV(alphas=np.logspace(-1, 5, 13), class_weight="balanced")
        return ridge.fit(scaled[seen], labels[seen]).predict(scaled[unseen])

    return classify


def _hog(image: np.ndarray) -> np.ndarray:
    return hog(image, 9, (16, 16), (2, 2), transform_sqrt=True)
