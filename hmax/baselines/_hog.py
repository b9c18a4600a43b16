"""Histograms of oriented gradients (Dalal and Triggs 2005) in a window, and a linear SVM."""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from skimage.feature import hog

from hmax.baselines._scanning import WindowSVM
from hmax.layers._preparation import Preparation

_CELL = 6
_CELLS = 8


class HOGWindowSVM(WindowSVM):
    """A scanned window of HOG features, and a linear SVM.

    The window has 8 x 8 cells of 6 pixels, with 9 orientations. An image scores as its best window.

    Parameters
    ----------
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

    _side = _CELL * _CELLS
    _stride = _CELL
    _arrays = "coef", "intercept"

    def __init__(
        self,
        *,
        object_size: float = 0.5,
        n_scales: int = 3,
        C: float = 0.01,
        mining_rounds: int = 1,
        augment: Collection[str] = ("lighting", "clutter", "blur"),
        n_threads: int | None = None,
        random_state: Any = None,
        preparation: Preparation | None = None,
    ) -> None:
        self.object_size = object_size
        self.n_scales = n_scales
        self.C = C
        self.mining_rounds = mining_rounds
        self.augment = augment
        self.n_threads = n_threads
        self.random_state = random_state
        self.preparation = preparation

    def _windows(self, level: np.ndarray) -> np.ndarray:
        blocks = hog_blocks(level)
        windows = sliding_window_view(blocks, (_CELLS - 1, _CELLS - 1), axis=(0, 1))
        return windows.reshape(-1, windows[0, 0].size)

    def _fit_svm(self, windows: np.ndarray, is_object: np.ndarray) -> None:
        weights, self.intercept_ = self._dual(windows @ windows.T, is_object)
        self.coef_ = weights @ windows

    def _score(self, windows: np.ndarray) -> np.ndarray:
        return windows @ self.coef_ + self.intercept_


def hog_blocks(image: np.ndarray) -> np.ndarray:
    """scikit-image's HOG with 2 x 2 cells a block and L2-Hys, as (rows, cols, 36).

    Its loop over blocks takes most of its time, so it is asked for one block of all the cells.
    """
    grid = image.shape[0] // _CELL, image.shape[1] // _CELL
    cells = hog(np.sqrt(image.clip(min=0)), 9, (_CELL, _CELL), grid, "L2", feature_vector=False)[
        0, 0
    ]
    blocks = np.concatenate([cells[:-1, :-1], cells[:-1, 1:], cells[1:, :-1], cells[1:, 1:]], -1)
    return _unit(np.minimum(_unit(blocks), 0.2))


def _unit(blocks: np.ndarray) -> np.ndarray:
    return blocks / np.sqrt(np.square(blocks).sum(axis=-1, keepdims=True) + 1e-10)
