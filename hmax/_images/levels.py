"""An image's black and white, and the pixels that would mislead about them."""

import operator

import numpy as np

from hmax._images.resampling import strips

MAX_DEFECT = 4  # pixels in one hot or dead spot; a larger spot is part of the picture
# All but this fraction at each end are the bulk of an image. A defect lies beyond the bulk by
# more than the bulk's own range.
_TAIL = 0.001
# A bulk with fewer grey levels is an empty ground with JPEG noise, and single dots are the picture.
_LEAST_LEVELS = 32
_SAMPLE = 2**18  # pixels from which the bulk is judged
# Resampling undershoots black beside white, but by less than this fraction of the white.
_UNDERSHOOT = 0.3


def is_signed(image: np.ndarray) -> bool:
    """Whether an image's negative pixels are more than ringing or noise around black."""
    low, high = float(image.min()), float(image.max())
    if low < -_UNDERSHOOT * high:
        return True
    scaled = image / (high or 1)
    return bool(-scaled.clip(max=0).sum() > _UNDERSHOOT * scaled.clip(min=0).sum())


def mend_defects(image: np.ndarray, is_deep: bool = False) -> np.ndarray:
    """The image with a camera's hot and dead pixels replaced by the median around them.

    An image that has none, as nearly all do, is returned as it is. One that `is_deep` had more than
    8 bits, and so holds no JPEG noise.
    """
    if image.ndim == 3:
        planes = list(np.moveaxis(image, 2, 0).copy())
        mended_planes = [mend_defects(plane, is_deep) for plane in planes]
        return image if all(map(operator.is_, planes, mended_planes)) else np.dstack(mended_planes)
    extremes = [divmod(int(at), image.shape[1]) for at in (image.argmin(), image.argmax())]
    middle = sum(float(image[at]) / 2 for at in extremes)
    darkest, brightest = (_around(image, row, col, reach=2) for row, col in extremes)
    n_alike = np.count_nonzero(darkest < middle), np.count_nonzero(brightest > middle)
    if min(n_alike) > MAX_DEFECT:
        return image

    step = 1 + int((image.size / _SAMPLE) ** 0.5)
    ranked = np.sort(
        image[::step, ::step], axis=None, kind="stable" if image.itemsize == 1 else None
    )
    tail = max(MAX_DEFECT, int(_TAIL * ranked.size))
    bulk = ranked[tail:-tail]
    if np.count_nonzero(bulk[1:] != bulk[:-1]) < (1 if is_deep else _LEAST_LEVELS):
        return image
    low, high = float(bulk[0]), float(bulk[-1])
    lowest, highest = np.float64(low - (high - low)), np.float64(high + (high - low))
    if lowest <= image[extremes[0]] and image[extremes[1]] <= highest:
        return image
    is_outside = (image < lowest) | (image > highest)
    if np.count_nonzero(is_outside) > 2 * tail * step**2:  # a pattern that the sample fell between
        return image
    mended = image.copy()
    for row, col in np.argwhere(is_outside).tolist():
        if np.count_nonzero(_around(is_outside, row, col, reach=2)) <= MAX_DEFECT:
            sound = _around(image, row, col, reach=1)[~_around(is_outside, row, col, reach=1)]
            mended[row, col] = np.median(sound) if sound.size else low
    return mended


def stretch_to_bytes(image: np.ndarray, keep_black: bool) -> np.ndarray:
    """uint8 with the brightest pixel at 255, and the darkest at 0 unless black is kept."""
    black, white = float(image.min()), float(image.max())
    black = min(black, 0) if keep_black else black
    if image.dtype == np.uint8 and (black, white) == (0, 255):
        return image
    levels = np.empty(image.shape, np.uint8)
    half_range = (white / 2 - black / 2) or 1  # halved, since the range itself may overflow
    for rows in strips(image):
        levels[rows] = (image[rows] / np.float64(2) - black / 2) / half_range * 255 + 0.501
    return levels


def _around(image: np.ndarray, row: int, col: int, reach: int) -> np.ndarray:
    return image[max(0, row - reach) : row + reach + 1, max(0, col - reach) : col + reach + 1]
