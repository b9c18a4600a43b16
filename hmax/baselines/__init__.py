"""Machine-vision detectors to compare HMAX with: a window, scanned, that feeds an SVM."""

from hmax.baselines._hog import HOGWindowSVM
from hmax.baselines._pixels import PixelWindowSVM

__all__ = ["HOGWindowSVM", "PixelWindowSVM"]
