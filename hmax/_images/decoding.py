"""From an image or movie file to upright pixels at their full depth, with one library a format.

Pixels are (rows, cols), or have grey and alpha, RGB or RGBA on a last axis.
"""

import logging
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from typing import Any, BinaryIO

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from hmax._files.reading import RefusalError, StrPath, needs_extra, reading, suffix_of

MAX_PIXELS = 100_000_000
KINDS = "PNG, JPEG, TIFF, BMP, PGM, PPM, GIF, WebP, AVIF or HEIC"
VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm")
HEIF_SUFFIXES = (".heic", ".heif")

# Pillow's other formats stay closed: some of them start outside programs.
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "PPM", "WEBP", "AVIF")
_TOO_LARGE = f"an image may hold at most {MAX_PIXELS:,} pixels; scale it down"
_CUT_SHORT = "it stops early, as a half-copied file does"

# The number of frames, and a function that decodes the frame of an index.
Frames = tuple[int, Callable[[int], np.ndarray]]

# libpng remarks on each sound file that is interlaced, or has a colour profile that it dislikes.
_HARMLESS = re.compile("PNG warning: (Interlace|iCCP|cHRM|sRGB)")
logging.getLogger("imagecodecs").addFilter(lambda record: not _HARMLESS.match(record.getMessage()))


def count_frames(path: StrPath) -> int:
    with reading(path, "an image") as stream, ExitStack() as resources:
        return _open(path, stream, resources)[0]


def decode_frames(path: StrPath, indices: Iterable[int]) -> Iterator[np.ndarray]:
    with reading(path, "an image") as stream, ExitStack() as resources:
        yield from map(_open(path, stream, resources)[1], indices)


def decode_still(path: StrPath) -> np.ndarray:
    with reading(path, "an image") as stream, ExitStack() as resources:
        count, decode = _open(path, stream, resources)
        if count != 1:
            raise RefusalError(
                "holds several frames or pages, where one image is wanted; save them apart, or "
                "give the file to hmax.features, which takes each frame"
            )
        return decode(0)


def pixels_of(image: Image.Image) -> np.ndarray:
    """A Pillow image of any mode."""
    check_pixel_count(image.height, image.width)
    image.load()  # which turns a TIFF upright, and drops its tag
    orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    if image.mode.startswith(("I", "F")):
        return upright(np.asarray(image), orientation)
    if image.mode == "La":  # which converts to nothing else
        image = image.convert("LA")
    is_grey = image.mode in ("1", "L")
    mode = "RGBA" if image.has_transparency_data else "L" if is_grey else "RGB"
    return upright(np.asarray(image if image.mode == mode else image.convert(mode)), orientation)


def upright(pixels: np.ndarray, orientation: Any) -> np.ndarray:
    """Undo an EXIF or TIFF orientation, from 1 to 8."""
    if orientation not in range(2, 9):
        return pixels
    if orientation > 4:
        pixels = pixels.swapaxes(0, 1)
    down, across = {1: (1, 1), 2: (1, -1), 3: (-1, -1), 0: (-1, 1)}[orientation % 4]
    return pixels[::down, ::across]


def check_pixel_count(rows: int, cols: int) -> None:
    if rows * cols > MAX_PIXELS:
        raise RefusalError(_TOO_LARGE)
    if rows * cols == 0:
        raise RefusalError("has no pixels; save it again or remove it")


def _open(path: StrPath, stream: BinaryIO, resources: ExitStack) -> Frames:
    if suffix_of(path) in VIDEO_SUFFIXES:
        return _open_video(stream, resources)
    is_tiff = stream.read(2) in (b"II", b"MM")
    stream.seek(0)
    if is_tiff:
        return _open_tiff(stream, resources)
    formats = (*_FORMATS, _heif_format()) if suffix_of(path) in HEIF_SUFFIXES else _FORMATS
    try:
        image = Image.open(stream, formats=formats)
    except Image.DecompressionBombError:
        raise RefusalError(_TOO_LARGE) from None
    except UnidentifiedImageError:
        raise RefusalError(
            f"is not a {KINDS} image, or is cut short; convert it, copy it again or remove it"
        ) from None
    check_pixel_count(image.height, image.width)
    if image.format in ("WEBP", "AVIF", "HEIF"):  # their decoders would take zeros for a picture
        _refuse_blank_end(stream)
    # A camera's MPO or HEIF file is one photograph with its previews.
    count = 1 if image.format in ("MPO", "HEIF") else getattr(image, "n_frames", 1)
    # Pillow would round 16-bit colour to 8 bits, and faint stimuli live in the rest.
    if image.format == "PNG" and count == 1:
        return 1, lambda _: _decode_png(image, stream)
    if image.format == "PPM" and image.mode == "RGB":
        return 1, lambda _: _decode_ppm(stream)
    if image.format == "GIF" and count > 1:  # cut between frames, it would pass for a shorter one
        stream.seek(0)
        if not stream.read().rstrip(b"\0\r\n").endswith(b";"):
            raise ValueError(_CUT_SHORT)

    def decode(index: int) -> np.ndarray:
        if count > 1:
            image.seek(index)
        pixels = pixels_of(image)
        return pixels.astype(np.uint16) if image.mode == "I" else pixels  # a 16-bit PGM

    return count, decode


def _refuse_blank_end(stream: BinaryIO) -> None:
    """A copy that was broken off often has its full length, and ends in zeros."""
    stream.seek(max(0, stream.seek(0, os.SEEK_END) - 256))
    if not any(stream.read()):
        raise ValueError(_CUT_SHORT)


def _heif_format() -> str:
    with needs_extra("heic", "HEIC images"):
        import pillow_heif
    pillow_heif.register_heif_opener()
    return "HEIF"


def _decode_png(image: Image.Image, stream: BinaryIO) -> np.ndarray:
    from imagecodecs import png_decode

    stream.seek(0)
    data = stream.read()
    # The orientation may follow the pixels, and then Pillow has to decode them to find it.
    is_tagged = b"eXIf" in data or b"Raw profile type exif" in data or "xmp" in image.info
    pixels = png_decode(data)
    return upright(pixels, image.getexif().get(ExifTags.Base.Orientation) if is_tagged else 1)


def _decode_ppm(stream: BinaryIO) -> np.ndarray:
    from netpbmfile import NetpbmFile

    stream.seek(0)
    file = NetpbmFile(stream)
    pixels = file.asarray().reshape(-1, file.height, file.width, 3)[0]
    return pixels if file.maxval in (255, 65535) else pixels / np.float32(file.maxval)


def _open_tiff(stream: BinaryIO, resources: ExitStack) -> Frames:
    import tifffile

    tiff = resources.enter_context(tifffile.TiffFile(stream))
    every: list[Any] = list(tiff.pages)
    # tifffile only logs a chain of pages that breaks off.
    stream.seek(tiff.pages.next_page_offset or 0)
    if any(stream.read(tiff.tiff.offsetsize)) or not all(page.shape for page in every):
        raise ValueError(_CUT_SHORT)
    pages = [page for page in every if not (page.is_reduced or page.is_mask)] or every[:1]
    if pages[0].imagedepth > 1 or (len(every) == 1 and tiff.series[0].is_truncated):
        raise RefusalError("keeps its frames in one page; save them as pages, or as a .npy stack")
    return len(pages), lambda index: _decode_page(pages[index])


def _decode_page(page: Any) -> np.ndarray:
    from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

    check_pixel_count(page.imagelength, page.imagewidth)
    kind = page.photometric
    if kind == PHOTOMETRIC.YCBCR and page.compression == COMPRESSION.JPEG:
        kind = PHOTOMETRIC.RGB  # as its decoder gives it
    greys = PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.PALETTE
    n_colours = {PHOTOMETRIC.RGB: 3, PHOTOMETRIC.SEPARATED: 4}.get(kind, int(kind in greys))
    extras = page.samplesperpixel - n_colours
    if not n_colours or extras not in (0, 1):
        raise RefusalError("has an unusual channel layout; save it as grey, RGB or RGBA")
    samples = page.asarray()
    if not samples.size:
        raise ValueError(_CUT_SHORT)
    samples = np.moveaxis(samples, 0, -1) if page.axes[0] == "S" else np.atleast_3d(samples)
    colours = samples[..., :n_colours]
    has_alpha = extras and EXTRASAMPLE.UNSPECIFIED not in page.extrasamples
    is_premultiplied = EXTRASAMPLE.ASSOCALPHA in page.extrasamples
    white = 1 if samples.dtype.kind == "f" else 2**page.bitspersample - 1
    is_plain = kind in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB) and not is_premultiplied
    if is_plain and page.bitspersample == 8 * samples.dtype.itemsize:
        pixels = samples if has_alpha else colours
    else:
        if kind == PHOTOMETRIC.PALETTE:
            # Writers scale an 8-bit palette by 257, by 256 or not at all.
            palette = page.colormap.T >> (8 if page.colormap.max() > 255 else 0)
            pixels = (palette / np.float32(255))[colours[..., 0].astype(np.intp)]
        else:
            pixels = colours / np.float32(white)
        if kind == PHOTOMETRIC.MINISWHITE:
            pixels = 1 - pixels
        elif kind == PHOTOMETRIC.SEPARATED:
            pixels = (1 - pixels[..., :3]) * (1 - pixels[..., 3:])
        if has_alpha:
            alpha = samples[..., -1:] / np.float32(white)
            shown = np.where(alpha > 0, alpha, 1) if is_premultiplied else 1
            pixels = np.dstack([pixels / shown, alpha])
    return upright(pixels, page.tags.valueof("Orientation", 1))


def _open_video(stream: BinaryIO, resources: ExitStack) -> Frames:
    with needs_extra("video", "movies"):
        import av

    # FFmpeg would otherwise follow a playlist to other files and addresses.
    options = {"format_whitelist": "mov,avi,matroska"}
    movie: Any = resources.enter_context(av.open(stream, "r", container_options=options))
    video = movie.streams.video[0]
    check_pixel_count(video.codec_context.height, video.codec_context.width)
    shown = [not packet.is_discard for packet in movie.demux(video) if packet.size]
    if len(shown) < video.frames:
        raise ValueError(_CUT_SHORT)
    frames: Iterator[tuple[int, Any]] = iter(())
    last = len(shown)

    def decode(index: int) -> np.ndarray:
        nonlocal frames, last
        if index <= last:
            movie.seek(0)
            frames = enumerate(movie.decode(video))
        last, frame = index, next((frame for at, frame in frames if at == index), None)
        if frame is None:
            raise ValueError(_CUT_SHORT)
        return np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90))

    return sum(shown), decode
