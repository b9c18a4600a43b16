"""Image files as grey arrays, the same whichever way the picture was stored."""

import sys
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps, UnidentifiedImageError

from hmax._checks import check_number
from hmax.files.reading import RefusalError, StrPath, reading

MAX_PIXELS = 100_000_000

# Pillow's other formats stay closed: some of them start outside programs.
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "PPM", "TIFF", "WEBP")
_LUMA = np.array([0.299, 0.587, 0.114])  # ITU-R BT.601, as in Pillow and MATLAB's rgb2gray
_OTHER_BYTE = {"16B": "16L", "16L": "16B", "16N": "16B" if sys.byteorder == "little" else "16L"}
_TOO_LARGE = f"an image may hold at most {MAX_PIXELS:,} pixels; scale it down"
_MANY_FRAMES = "holds several frames or pages; save each as its own file, or all as a .npy stack"


def read_image(path: StrPath, *, background: float = 0.5) -> np.ndarray:
    """Read an image file as grey levels, upright.

    Parameters
    ----------
    path : path
        A PNG, JPEG, TIFF, BMP, PGM, PPM, GIF or WebP file of at most `MAX_PIXELS` pixels.
    background : float
        The grey that shows through transparent parts, from 0 (black) to 1 (white).

    Returns
    -------
    ndarray of shape (rows, columns)
        uint8 for opaque 8-bit grey. Otherwise float32, with white at 1; floating-point files
        keep their own scale.
    """
    background = check_number("background", background, 0, 1)
    with reading(path, "an image") as stream:
        try:
            pixels = _decode(stream)
        except Image.DecompressionBombError:
            raise RefusalError(_TOO_LARGE) from None
        except UnidentifiedImageError:
            pixels = _decode_scientific_tiff(stream)
        return to_grey(pixels, background)


def to_grey(pixels: np.ndarray, background: float = 0.5) -> np.ndarray:
    """Flatten a grey, grey and alpha, RGB or RGBA array (channels last) as `read_image` does."""
    if pixels.ndim == 2 and pixels.dtype == np.uint8:
        return pixels
    grey = pixels if pixels.ndim == 2 and pixels.dtype == np.float32 else _blend(pixels, background)
    if not np.isfinite(grey).all():
        raise RefusalError("holds NaN or infinite pixels; replace them with a grey level")
    return grey


def _blend(pixels: np.ndarray, background: float) -> np.ndarray:
    white = np.iinfo(pixels.dtype).max if pixels.dtype.kind == "u" else 1
    pixels = pixels[..., None] if pixels.ndim == 2 else pixels
    rows, columns, n_channels = pixels.shape
    grey = np.empty((rows, columns), np.float32)
    step = max(1, 2**16 // max(1, columns))
    for top in range(0, rows, step):  # in strips, so that the float64 copies stay in cache
        strip = pixels[top : top + step] / np.float64(white)
        level = strip[..., :3] @ _LUMA if n_channels >= 3 else strip[..., 0]
        if n_channels in (2, 4):
            alpha = strip[..., -1]
            if alpha.min() < 0 or alpha.max() > 1:
                raise RefusalError("its alpha channel leaves the range 0 to 1; rescale the image")
            level = np.where(alpha == 0, 0, level) * alpha + background * (1 - alpha)
        grey[top : top + step] = level
    return grey


def _decode(stream: BinaryIO) -> np.ndarray:
    """Return upright pixels with up to four channels, at the file's full depth."""
    image = Image.open(stream, formats=_FORMATS)
    if image.width * image.height > MAX_PIXELS:
        raise RefusalError(_TOO_LARGE)
    # A camera's MPO file is a JPEG photograph followed by its previews.
    if image.format != "MPO" and getattr(image, "is_animated", False):
        raise RefusalError(_MANY_FRAMES)
    if image.format == "TIFF" and _pillow_garbles(image):
        return _decode_scientific_tiff(stream)
    if image.format == "PPM" and image.mode == "RGB":
        codec, _, offset, arguments = image.tile[0]
        if codec == "ppm" and isinstance(arguments, tuple) and arguments[-1] > 255:
            stream.seek(offset)  # Pillow would round these to 8 bits
            levels = np.frombuffer(stream.read(6 * image.width * image.height), ">u2")
            return levels.reshape(image.height, image.width, 3) / np.float32(arguments[-1])
    transparent = image.info.get("transparency")
    if image.mode in ("RGB", "RGBA") and _raw_mode(image)[-3:] in _OTHER_BYTE:
        pixels = _decode_deep_colour(image, stream)
    elif image.mode.startswith(("I", "F")):
        pixels = _decode_deep_grey(image)
    else:
        return _decode_8_bit(image)
    if transparent is None:
        return pixels
    opaque = np.atleast_3d(pixels != transparent).any(axis=2)
    return np.dstack([pixels, opaque * np.uint16(65535)])


def _pillow_garbles(tiff: Image.Image) -> bool:
    """True of deep colour stored plane by plane, 32-bit integers and big-endian floats."""
    tags = tiff.getexif()
    bits = np.max(tags.get(ExifTags.Base.BitsPerSample, 1))
    if bits == 32:
        return tiff.mode != "F" or tags.endian == ">"
    planar = tags.get(ExifTags.Base.PlanarConfiguration) == 2 and len(tiff.getbands()) > 1
    return planar and bits > 8


def _upright(image: Image.Image) -> Image.Image:
    image.load()
    ImageOps.exif_transpose(image, in_place=True)
    return image


def _decode_8_bit(image: Image.Image) -> np.ndarray:
    image = _upright(image)
    if image.has_transparency_data:
        return np.asarray(image.convert("RGBA"))
    if image.mode in ("1", "L"):
        return np.asarray(image if image.mode == "L" else image.convert("L"))
    # Converting to "L" would round, and so disagree with a deeper copy of the same picture.
    colour = image if image.mode == "RGB" else image.convert("RGB")
    return np.asarray(colour.convert("F")) / np.float32(255)


def _decode_deep_grey(image: Image.Image) -> np.ndarray:
    pixels = np.asarray(_upright(image))
    if image.mode == "I" and image.format != "TIFF":  # 16 bits, which Pillow has widened
        return pixels.astype(np.uint16, copy=False)
    white_is_zero = image.getexif().get(ExifTags.Base.PhotometricInterpretation) == 0
    return ~pixels if white_is_zero and pixels.dtype.kind == "u" else pixels


def _raw_mode(image: ImageFile.ImageFile) -> str:
    """The layout of the stored pixels, such as "RGB;16B"."""
    arguments = image.tile[0][3] if image.tile else ""
    return str(arguments[0] if isinstance(arguments, tuple) else arguments)


def _decode_deep_colour(image: ImageFile.ImageFile, stream: BinaryIO) -> np.ndarray:
    """Recover all 16 bits, of which Pillow keeps the high 8: faint stimuli live in the rest."""

    def unpack_as(raw_mode: str) -> np.ndarray:
        again = Image.open(stream, formats=_FORMATS)
        again.tile = [
            tile._replace(
                args=(raw_mode, *tile.args[1:]) if isinstance(tile.args, tuple) else raw_mode
            )
            for tile in again.tile
        ]
        return np.asarray(_upright(again))

    stored = _raw_mode(image)
    if stored == "LA;16B":  # four bytes a pixel, like 8-bit RGBA
        return unpack_as("RGBA").view(">u2")
    return unpack_as(stored).astype(np.uint16) << 8 | unpack_as(
        stored[:-3] + _OTHER_BYTE[stored[-3:]]
    )


def _decode_scientific_tiff(stream: BinaryIO) -> np.ndarray:
    """Read what NumPy and MATLAB write but Pillow cannot, such as float64 or float colour."""
    import tifffile

    stream.seek(0)
    if stream.read(2) not in (b"II", b"MM"):
        raise RefusalError(
            "is not a PNG, JPEG, TIFF, BMP, PGM, PPM, GIF or WebP image; convert it or remove it"
        )
    stream.seek(0)
    with tifffile.TiffFile(stream) as tiff:
        page = tiff.pages.first
        if tiff.pages.is_multipage or page.imagedepth > 1:
            raise RefusalError(_MANY_FRAMES)
        if page.imagelength * page.imagewidth > MAX_PIXELS:
            raise RefusalError(_TOO_LARGE)
        kinds: dict[int, tuple[int, int]]
        kinds = {tifffile.PHOTOMETRIC.MINISBLACK: (1, 2), tifffile.PHOTOMETRIC.RGB: (3, 4)}
        premultiplied = tifffile.EXTRASAMPLE.ASSOCALPHA in page.extrasamples
        if page.samplesperpixel not in kinds.get(page.photometric, ()) or premultiplied:
            raise RefusalError("has an unusual channel layout; save it as grey, RGB or RGBA")
        pixels = np.moveaxis(page.asarray(), 0, -1) if page.axes[0] == "S" else page.asarray()
        orientation = int(page.tags.valueof("Orientation", 1))
    if orientation > 4:
        pixels = pixels.swapaxes(0, 1)
    down, across = {2: (1, -1), 3: (-1, -1), 0: (-1, 1)}.get(orientation % 4, (1, 1))
    return pixels[::down, ::across]
