"""The "AI" system of the 2002 paper: grey values in a small window, and a polynomial SVM."""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from hmax._checks import check_integer
from hmax.baselines._scanning import WindowSVM
from hmax.layers._preparation import Preparation
from hmax_core.equalise import equalise

_SIDE = 19
_rows, _cols = np.mgrid[:_SIDE, :_SIDE].reshape(2, -1) - _SIDE // 2
_INSIDE = np.flatnonzero(np.hypot(_rows, _cols) < 10.5)
# An orthonormal basis of the brightness planes.
_PLANES = np.linalg.qr(np.c_[np.ones(_SIDE**2), _rows, _cols][_INSIDE])[0].astype(np.float32)


class PixelWindowSVM(WindowSVM):
    """The "AI" system: a scanned 19 x 19 window of grey values, and a polynomial SVM.

    Each window has its corners masked, its best-fitting brightness plane subtracted and its
    histogram equalised. An image scores as its best window.

    Parameters
    ----------
    degree : {2, 1}
        Of the SVM's kernel.
    object_size : float
        The window's side as a share of the image's shorter side. Training objects should fill it.
    n_scales : int
        How many window sizes are scanned, 1.2 times apart, around `object_size`.
    C : float
        The SVM's penalty on errors.
    mining_rounds : int
        How many times it is trained again with its false alarms on the training images.
    augment : tuple of {"pose", "lighting", "clutter", "blur"}
        Also train on copies of the objects, altered in these ways as `HMAXClassifier` does.
    n_threads : int, optional
        By default, every core.
    random_state : int or RandomState, optional
    preparation : Preparation, optional
        What is done to images before they are brought to the area of 128 x 128 pixels.
    """

    _side = _SIDE
    _stride = 1
    _arrays = "coef", "intercept", "quadratic"

    def __init__(
        self,
        degree: int = 2,
        *,
        object_size: float = 0.55,
        n_scales: int = 5,
        C: float = 1.0,
        mining_rounds: int = 0,
        augment: Collection[str] = (),
        n_threads: int | None = None,
        random_state: Any = None,
        preparation: Preparation | None = None,
    ) -> None:
        self.degree = degree
        self.object_size = object_size
        self.n_scales = n_scales
        self.C = C
        self.mining_rounds = mining_rounds
        self.augment = augment
        self.n_threads = n_threads
        self.random_state = random_state
        self.preparation = preparation

    def _windows(self, level: np.ndarray) -> np.ndarray:
        windows = sliding_window_view(level, (_SIDE, _SIDE)).reshape(-1, _SIDE**2)
        windows = windows.take(_INSIDE, axis=1)
        windows -= windows @ _PLANES @ _PLANES.T
        lows = windows.min(axis=1)
        # The floor keeps rounding errors in a flat window from being stretched into a pattern.
        equalise(windows, lows, np.maximum(windows.max(axis=1) - lows, 2e-3))
        return windows

    def _fit_svm(self, windows: np.ndarray, is_object: np.ndarray) -> None:
        degree = check_integer("degree", self.degree, 1, 2)
        weights, self.intercept_ = self._dual((windows @ windows.T + 1) ** degree, is_object)
        # Multiplied out, a window costs one quadratic form however many support vectors there are.
        self.quadratic_ = windows.T * weights @ windows if degree == 2 else None
        self.coef_ = degree * weights @ windows

    def _score(self, windows: np.ndarray) -> np.ndarray:
        scores = windows @ self.coef_ + self.intercept_
        if self.quadratic_ is not None:
            scores += np.einsum("ij,ij->i", windows @ self.quadratic_, windows)
        return scores
