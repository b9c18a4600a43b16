import struct
import sys
import zlib

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

import hmax
from hmax import read_image

RNG = np.random.default_rng(0)
GREY = RNG.integers(0, 256, (23, 37), np.uint8)
COLOUR = RNG.integers(0, 256, (23, 37, 3), np.uint8)
DEEP = RNG.integers(0, 65536, (23, 37, 4), np.uint16)
LUMA = [0.299, 0.587, 0.114]


def levels(path, **options):
    image = read_image(path, **options)
    assert image.ndim == 2
    assert image.dtype == np.float32
    return image


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, atol=3e-7, rtol=0)


def png_bytes(pixels, colour_type, shape=None, extra=(), interlaced=False):
    """A 16-bit PNG, which Pillow cannot write in colour."""
    rows, columns = shape or pixels.shape[:2]
    chunks = [
        (b"IHDR", struct.pack(">IIBBBBB", columns, rows, 16, colour_type, 0, 0, interlaced)),
        *extra,
        (b"IDAT", zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in pixels))),
        (b"IEND", b""),
    ]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))
        for name, data in chunks
    )


@pytest.mark.parametrize(
    "case",
    [
        "L.png",
        "L.tif",
        "L.bmp",
        "L.pgm",
        "L.gif",
        "L.webp",
        "LA.png",
        "LA.tif",
        "P.png",
        "P.gif",
        "P.bmp",
        "P.tif",
        "RGB.png",
        "RGB.ppm",
        "RGB.bmp",
        "RGBA.png",
        "RGBA.tif",
        "RGBA.webp",
        "CMYK.tif",
    ],
)
def test_one_grey_picture_in_every_8_bit_form(tmp_path, case):
    Image.fromarray(GREY).convert(case.split(".")[0]).save(tmp_path / case, lossless=True)
    assert_close(levels(tmp_path / case), GREY / 255)


@pytest.mark.parametrize("suffix", ["png", "tif", "pgm"])
def test_16_bit_grey_keeps_its_depth(tmp_path, suffix):
    Image.fromarray(DEEP[..., 0]).save(tmp_path / f"a.{suffix}")
    assert_close(levels(tmp_path / f"a.{suffix}"), DEEP[..., 0] / 65535)


def test_deep_colour_and_float_in_the_netpbm_formats(tmp_path):
    (tmp_path / "a.ppm").write_bytes(b"P6 37 23 65535\n" + DEEP[..., :3].astype(">u2").tobytes())
    assert_close(levels(tmp_path / "a.ppm"), DEEP[..., :3] / 65535 @ LUMA)
    Image.fromarray(GREY / np.float32(255)).save(tmp_path / "a.pgm")
    assert_close(levels(tmp_path / "a.pgm"), GREY / 255)


@pytest.mark.parametrize("byteorder", "<>")
@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("dtype", ["u1", "u2", "u4", "f4", "f8"])
@pytest.mark.parametrize("layout", ["grey", "contig", "separate"])
def test_one_picture_in_every_tiff_form(tmp_path, layout, dtype, compression, byteorder):
    white = 1 if dtype[0] == "f" else np.iinfo(dtype).max
    picture = DEEP[..., :3] / 65535 if dtype != "u1" else COLOUR / 255
    stored = (picture if white == 1 else np.rint(picture * white)).astype(dtype)
    options = {"compression": compression, "byteorder": byteorder}
    if layout == "grey":
        tifffile.imwrite(tmp_path / "a.tif", stored[..., 0], **options)
    else:
        stored = np.moveaxis(stored, 2, 0) if layout == "separate" else stored
        tifffile.imwrite(
            tmp_path / "a.tif", stored, photometric="rgb", planarconfig=layout, **options
        )
    expected = picture[..., 0] if layout == "grey" else picture @ LUMA
    assert_close(levels(tmp_path / "a.tif"), expected)


@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_tiff_in_which_zero_is_white(tmp_path, dtype):
    stored = ~(GREY.astype(dtype) * (np.iinfo(dtype).max // 255))
    tifffile.imwrite(tmp_path / "a.tif", stored, photometric="miniswhite")
    assert_close(levels(tmp_path / "a.tif"), GREY / 255)


@pytest.mark.parametrize(("colour_type", "channels"), [(2, [0, 1, 2]), (4, [0, 3]), (6, range(4))])
def test_16_bit_colour_png_keeps_its_depth(tmp_path, colour_type, channels):
    (tmp_path / "a.png").write_bytes(png_bytes(DEEP[..., list(channels)], colour_type))
    picture = DEEP / 65535
    grey = picture[..., 0] if colour_type == 4 else picture[..., :3] @ LUMA
    alpha = 1 if colour_type == 2 else picture[..., 3]
    assert_close(levels(tmp_path / "a.png"), grey * alpha + 0.5 * (1 - alpha))


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.webp"])
def test_transparency_lies_on_the_background_and_hides_its_colour(tmp_path, name):
    alpha = np.where(GREY < 80, 0, GREY).astype(np.uint8)
    Image.fromarray(np.dstack([COLOUR, alpha])).save(tmp_path / name, lossless=True, exact=True)
    front = (COLOUR @ LUMA) / 255 * alpha / 255
    assert_close(levels(tmp_path / name), front + 0.5 * (1 - alpha / 255))
    assert_close(levels(tmp_path / name, background=0), front)


@pytest.mark.parametrize("case", ["L.png", "P.png", "P.gif", "RGB.png", "16.png"])
def test_a_transparent_key_colour(tmp_path, case):
    mode, key = case.split(".")[0], int(GREY[0, 0])
    if mode == "16":
        extra = [(b"tRNS", struct.pack(">H", key * 257))]
        (tmp_path / case).write_bytes(png_bytes(GREY.astype("u2") * 257, 0, extra=extra))
    else:
        transparency = (key,) * 3 if mode == "RGB" else key
        Image.fromarray(GREY).convert(mode).save(tmp_path / case, transparency=transparency)
    assert_close(levels(tmp_path / case), np.where(key == GREY, 0.5, GREY / 255))


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.webp", "float64.tif"])
def test_exif_orientation(tmp_path, name, orientation):
    image = Image.fromarray(GREY)
    image.getexif()[274] = orientation
    if name == "float64.tif":
        tifffile.imwrite(tmp_path / name, GREY / 255, extratags=[(274, "H", 1, orientation)])
    else:
        image.save(tmp_path / name, exif=image.getexif(), lossless=True)
    assert_close(levels(tmp_path / name), np.asarray(ImageOps.exif_transpose(image)) / 255)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_bad_files_are_named_with_their_cause(tmp_path):
    image = Image.fromarray(GREY)
    image.save(tmp_path / "film.gif", save_all=True, append_images=[ImageOps.invert(image)])
    image.save(tmp_path / "pages.tif", save_all=True, append_images=[image])
    tifffile.imwrite(tmp_path / "pages64.tif", np.zeros((5, 20, 20)))
    tifffile.imwrite(tmp_path / "nan.tif", np.full((20, 20), np.nan, np.float32))
    (tmp_path / "cut.png").write_bytes(png_bytes(DEEP, 6)[:900])
    (tmp_path / "empty.png").touch()
    (tmp_path / "large.png").write_bytes(png_bytes(DEEP, 6, shape=(10_001, 10_000)))
    (tmp_path / "vast.png").write_bytes(png_bytes(DEEP, 6, shape=(10**6, 10**6)))
    (tmp_path / "folder.png").mkdir()
    causes = {
        "film.gif": "several frames",
        "pages.tif": "several frames",
        "pages64.tif": "several frames",
        "nan.tif": "NaN",
        "cut.png": "damaged",
        "empty.png": "not a PNG",
        "large.png": "100,000,000 pixels",
        "vast.png": "100,000,000 pixels",
        "folder.png": "folder",
    }
    for name, cause in causes.items():
        with pytest.raises(ValueError, match=f"{name}.*{cause}"):
            read_image(tmp_path / name)


@pytest.mark.parametrize("bits", [1, 2, 4, 12])
def test_tiff_of_an_odd_depth_has_its_white_at_1(tmp_path, bits):
    stored = DEEP[..., 0] >> (16 - bits)
    pixels = stored.astype({1: "?", 12: "u2"}.get(bits, "u1"))
    tifffile.imwrite(tmp_path / "a.tif", pixels, bitspersample=bits, photometric="minisblack")
    assert_close(levels(tmp_path / "a.tif"), stored / (2**bits - 1))


@pytest.mark.parametrize("compression", ["tiff_lzw", "packbits", "group4", "jpeg"])
def test_tiff_as_other_programs_compress_it(tmp_path, compression):
    mode = {"group4": "1", "jpeg": "YCbCr"}.get(compression, "RGB")
    Image.fromarray(COLOUR).convert(mode).save(tmp_path / "a.tif", compression=compression)
    expected = np.asarray(Image.open(tmp_path / "a.tif").convert("RGB")) @ LUMA / 255
    np.testing.assert_allclose(levels(tmp_path / "a.tif"), expected, atol=0.01)


def test_tiff_with_premultiplied_alpha(tmp_path):
    alpha = GREY / 255
    stored = np.dstack([COLOUR / 255 * alpha[..., None], alpha])
    tifffile.imwrite(tmp_path / "a.tif", stored, photometric="rgb", extrasamples=["assocalpha"])
    assert_close(levels(tmp_path / "a.tif"), COLOUR @ LUMA / 255 * alpha + 0.5 * (1 - alpha))


def test_an_interlaced_png_is_read_without_complaint(tmp_path, caplog):
    passes = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2)]
    rows = [row for y, x, dy, dx in [*passes, (1, 0, 2, 1)] for row in DEEP[y::dy, x::dx, 0]]
    (tmp_path / "a.png").write_bytes(png_bytes(rows, 0, shape=(23, 37), interlaced=True))
    assert_close(levels(tmp_path / "a.png"), DEEP[..., 0] / 65535)
    assert not caplog.text


@pytest.mark.parametrize("kept", [0.3, 0.5, 0.7, 0.9])
@pytest.mark.parametrize("padded", [False, True])
@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.webp", "a.avif", "film.gif", "film.tif"])
def test_a_half_copied_file_is_refused(tmp_path, name, padded, kept):
    first, *others = map(Image.fromarray, hmax.stimuli.scene_crops(4, 256, random_state=0))
    movie = {"save_all": True, "append_images": others} if name.startswith("film") else {}
    path = tmp_path / name
    first.save(path, **movie, compression="tiff_lzw")
    whole = path.read_bytes()
    path.write_bytes(whole[: int(kept * len(whole))].ljust(len(whole) * padded, b"\0"))
    with pytest.raises(ValueError, match=f"{name}.*(damaged|cut short)"):
        hmax.features(path, layer="pixels")


def test_running_out_of_memory_is_not_called_damage(tmp_path, monkeypatch):
    def exhaust(data):
        raise MemoryError

    Image.fromarray(GREY).save(tmp_path / "a.png")
    monkeypatch.setattr("imagecodecs.png_decode", exhaust)
    with pytest.raises(MemoryError, match=r"a\.png: there is not enough memory"):
        read_image(tmp_path / "a.png")


def test_heic_is_upright(tmp_path):
    pillow_heif = pytest.importorskip("pillow_heif")
    picture, exif = hmax.stimuli.scene_crops(1, 128, random_state=0)[0, :96], Image.Exif()
    exif[274] = 6
    file = pillow_heif.from_pillow(Image.fromarray(np.rot90(picture)))
    file.save(tmp_path / "a.heic", quality=95, exif=exif.tobytes())
    assert np.abs(levels(tmp_path / "a.heic") - picture / 255).mean() < 0.02


@pytest.mark.parametrize(
    ("name", "package", "extra"), [("a.heic", "pillow_heif", "heic"), ("a.mp4", "av", "video")]
)
def test_a_format_that_needs_an_extra_says_so(tmp_path, monkeypatch, name, package, extra):
    monkeypatch.setitem(sys.modules, package, None)
    (tmp_path / name).write_bytes(b"\0\0\0\x18ftyp")
    with pytest.raises(ValueError, match=rf'{name}.*pip install "\.\[{extra}\]"'):
        read_image(tmp_path / name)
