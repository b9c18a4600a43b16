"""Carrying out a `Preparation` on decoded pixels."""

import warnings
from collections.abc import Sequence

import numpy as np
from PIL import Image

from hmax._backends.formulas import LUMA
from hmax._checks import check_number
from hmax._files.reading import StrPath
from hmax._images.decoding import decode_still
from hmax._images.levels import is_signed, mend_defects, stretch_to_bytes
from hmax._images.resampling import resize, strips, to_bytes, to_unit_range
from hmax.layers._preparation import Preparation

DEFAULT_BACKGROUND = 0.5
MIN_THUMBNAIL_SOURCE = 8

_SIGNED = (
    "has negative pixels, but S1 takes 0 for black, and would give the same response at any "
    "contrast. Say what black and white are with `pixel_range`, such as -1 and 1. An estimator "
    "takes it as preparation=hmax.Preparation(pixel_range=(-1, 1))"
)


def read_image(path: StrPath, *, background: float = 0.5) -> np.ndarray:
    """Read an image file as grey levels, upright.

    Parameters
    ----------
    path : path
        A PNG, JPEG, TIFF, BMP, PGM, PPM, GIF, WebP, AVIF or HEIC file with one image.
    background : float
        The grey that shows through transparent parts, from 0 (black) to 1 (white).

    Returns
    -------
    float32 array of shape (rows, columns)
        Black is 0 and white is 1: whole numbers are divided by the largest that their type holds.
        A floating-point file keeps its numbers.
    """
    preparation = Preparation(background=check_number("background", background, 0, 1))
    grey = _flatten(decode_still(path), preparation, str(path))
    _check_finite(grey[None], [str(path)])
    return unit_scale(grey)


def unit_scale(image: np.ndarray) -> np.ndarray:
    """A prepared image as float32, with the white of 8-bit images at 1."""
    return image / np.float32(255) if image.dtype == np.uint8 else image.astype(np.float32)


def prepare(block: np.ndarray, preparation: Preparation, names: Sequence[str]) -> list[np.ndarray]:
    """Turn (image, rows, cols[, channel]) pixels into images of uint8, float32 or float64."""
    is_deep = block.dtype.kind in "iu" and block.dtype.itemsize in (2, 4)
    if not _is_flat(block, preparation):
        images = [_flatten(block[i], preparation, name) for i, name in enumerate(names)]
        block = images[0][None] if len(images) == 1 else np.array(images)
    has_negatives = _check_finite(block, names)
    levels, images = preparation.levels or "kept", []
    minds_sign = levels in ("kept", "mended") and preparation.signed != "allow"
    if levels == "kept" and not (preparation.resizes or has_negatives.any()):
        return list(block)
    for image, name, is_suspect in zip(block, names, has_negatives, strict=True):
        if levels != "kept":
            image = mend_defects(image, is_deep)
        if is_suspect and minds_sign and is_signed(image):
            if preparation.signed == "refuse":
                raise ValueError(f"{name} {_SIGNED}")
            warnings.warn(f"An image {_SIGNED}", stacklevel=1)
        if preparation.resizes:
            image = _resized(image, preparation, name)
        if preparation.thumbnail:
            image = _thumbnail(image, preparation, name)
        elif levels in ("brightened", "stretched"):
            image = stretch_to_bytes(image, keep_black=levels == "brightened")
        images.append(image)
    return images


def _is_flat(block: np.ndarray, preparation: Preparation) -> bool:
    """Whether pixels can do without `_flatten`, as most do."""
    if preparation.pixel_range or block.dtype not in (np.uint8, np.float32, np.float64):
        return False
    if preparation.colour:  # a thumbnail gets its three planes, and its range, at the end
        return bool(preparation.thumbnail) and block.shape[3:] in ((), (3,))
    return block.ndim == 3


def _flatten(pixels: np.ndarray, preparation: Preparation, name: str) -> np.ndarray:
    """Grey levels, or RGB if the model sees colour, with transparent parts on the background."""
    pixels = np.atleast_3d(pixels)
    n_channels, dtype = pixels.shape[2], pixels.dtype
    if (
        n_channels == 1
        and dtype == np.uint8
        and not (preparation.pixel_range or preparation.colour)
    ):
        return pixels[..., 0]
    # Python's own whole numbers become 64 bits wide, which says nothing about their white.
    opaque = np.iinfo(dtype).max if dtype.kind in "iu" and dtype.itemsize < 8 else 1
    black, white = preparation.pixel_range or (0, opaque)
    background = DEFAULT_BACKGROUND if preparation.background is None else preparation.background
    exact = np.float32 if np.can_cast(dtype, np.float32) else np.float64
    n_colours = 3 if n_channels >= 3 else 1
    flat = np.empty((*pixels.shape[:2], 3 if preparation.colour else 1), exact)
    for rows in strips(pixels):
        strip = pixels[rows]
        if n_colours == 3 and not preparation.colour:
            level = sum(strip[..., c, None] * LUMA[c].astype(exact) for c in range(3))
        else:
            level = strip[..., :n_colours].astype(exact)
        level = (level - black) / (white - black)
        if n_channels > n_colours:
            alpha = strip[..., -1:] / np.float64(opaque)
            if alpha.min() < 0 or alpha.max() > 1:
                raise ValueError(f"{name}: its alpha channel leaves the range 0 to 1; rescale it")
            level = np.where(alpha == 0, 0, level) * alpha + background * (1 - alpha)
        flat[rows] = level
    return flat if preparation.colour else flat[..., 0]


def _check_finite(block: np.ndarray, names: Sequence[str]) -> np.ndarray:
    """Refuse NaN and infinity. Returns which images have negative pixels."""
    if block.dtype == np.uint8:
        return np.zeros(len(block), bool)
    axes = tuple(range(1, block.ndim))
    lows, highs = block.min(axis=axes), block.max(axis=axes)
    if not (finite := np.isfinite(lows) & np.isfinite(highs)).all():
        raise ValueError(
            f"{names[finite.argmin()]} holds NaN or infinity; replace those pixels, for example "
            "with numpy.nan_to_num"
        )
    return lows < 0


def _resized(image: np.ndarray, preparation: Preparation, name: str) -> np.ndarray:
    shape = image.shape[0], image.shape[1]
    box, wanted = preparation.kept_box(shape), preparation.resized_shape(shape)
    if wanted == shape:
        return image
    if image.dtype == np.float64 and not 1e-30 < (np.abs(image).max() or 1) < 1e30:
        raise ValueError(f"{name} has pixels too large or too small to resize; scale them to 0..1")
    # In floating point, so that every bit depth of a picture shrinks to the same numbers.
    planes = np.moveaxis(np.atleast_3d(unit_scale(image)), 2, 0)
    resized = [resize(plane, wanted, box, Image.Resampling.BILINEAR) for plane in planes]
    return resized[0] if image.ndim == 2 else np.dstack(resized)


def _thumbnail(image: np.ndarray, preparation: Preparation, name: str) -> np.ndarray:
    rows, cols = image.shape[:2]
    if min(rows, cols) < MIN_THUMBNAIL_SOURCE:
        raise ValueError(
            f"{name} is {rows} x {cols} pixels, too small to classify; the minimum is "
            f"{MIN_THUMBNAIL_SOURCE} x {MIN_THUMBNAIL_SOURCE}"
        )
    shape = preparation.final_shape((rows, cols))
    if not preparation.colour:
        return to_bytes(resize(to_unit_range(image), shape))
    small = resize(
        stretch_to_bytes(image, keep_black=False), shape, None, Image.Resampling.BILINEAR
    )
    return small if small.ndim == 3 else np.dstack([small] * 3)
