"""Ordinary use that is easy to get wrong, each case with its right result."""

import io
import os
import shutil
import struct
import subprocess
import sys
import zlib

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
import skimage.data
import sklearn
import tifffile
from PIL import Image, ImageDraw, ImageFont

import hmax

pytestmark = pytest.mark.slow

GREY = skimage.data.camera()[::4, ::4]
COLOUR = skimage.data.astronaut()


def pictures(n, side=128):
    return np.asarray(hmax.stimuli.scene_crops(n, side, random_state=0))


def save_all(folder, images):
    folder.mkdir(parents=True, exist_ok=True)
    for i, image in enumerate(images):
        Image.fromarray(image).save(folder / f"{i}.png")
    return folder


def share_nearest_own(originals, altered):
    n = len(originals)
    return np.mean(hmax.rdm([*originals, *altered]).values[n:, :n].argmin(1) == np.arange(n))


def command(*args):
    return subprocess.run(
        [sys.executable, "-m", "hmax", *map(str, args)], capture_output=True, text=True
    )


# Default results


def test_half_contrast_is_the_same_object():
    x = np.asarray(hmax.stimuli.faces(40, random_state=0)) / 255
    mean = x.mean((1, 2), keepdims=True)
    assert share_nearest_own(x, mean + (x - mean) / 2) >= 0.95


def test_invisible_noise_on_black_is_not_signal():
    clean, packed = [], []
    for letter in "ABCDEFGHIJKLMNOPQRSTUVWXYZ":
        image, file = Image.new("L", (128, 128)), io.BytesIO()
        ImageDraw.Draw(image).text((64, 64), letter, 255, ImageFont.load_default(90), anchor="mm")
        image.save(file, "JPEG", quality=95)
        clean.append(np.asarray(image))
        packed.append(np.asarray(Image.open(file)))
    assert share_nearest_own(clean, packed) == 1
    for model in hmax.HMAX(), hmax.StandardHMAX():
        assert np.abs(model.c1(clean[0])[0] - model.c1(packed[0])[0]).max() < 0.05


def test_resolution_of_the_file_does_not_matter():
    large = pictures(20, 384)
    small = [np.asarray(Image.fromarray(x).resize((160, 160), Image.LANCZOS)) for x in large]
    assert share_nearest_own(large, small) == 1


def test_small_stimuli_need_no_option():
    assert len(hmax.features([GREY[::4, ::4], GREY[1::4, 1::4]]).names) == 2


def test_signed_stimuli_need_their_range():
    x = pictures(3) / 255
    with pytest.raises(ValueError, match="pixel_range"):
        hmax.features(2 * x - 1)
    signed = hmax.features(2 * x - 1, pixel_range=(-1, 1))
    assert np.allclose(signed.values, hmax.features(x).values, atol=1e-3)


def test_standard_units_do_not_measure_the_frame():
    model = hmax.StandardHMAX()
    faces = model.transform(hmax.stimuli.faces(20, random_state=0))
    assert np.isclose(faces, model.transform([np.ones((128, 128))]), atol=1e-5).mean() < 0.01


def test_one_hot_pixel_hides_no_face():
    image = COLOUR.mean(2).astype("u2") * 4
    image[0, 0] = 65535
    assert len(hmax.detect_faces(image)) == 1


# One model, one answer


def test_estimator_and_workflow_agree(tmp_path):
    folder = save_all(tmp_path, pictures(4, 200))
    model = hmax.learn(folder, hmax.HMAX(n_prototypes=10, random_state=0), size=96)
    direct = model.transform(sorted(folder.glob("*.png")))
    assert np.allclose(direct, hmax.features(folder, model=model).values, atol=1e-6)


def test_patch_file_from_learn_gives_the_same_features(tmp_path):
    folder = save_all(tmp_path / "in", pictures(6))
    for name in "d.mat", "d.hmax":
        command(
            "learn", folder, "--preset", "serre2002", "--n-prototypes", 10, "-o", tmp_path / name
        )
    command("features", folder, "--prototypes", tmp_path / "d.mat", "-o", tmp_path / "a.npz")
    expected = hmax.features(folder, model=tmp_path / "d.hmax").values
    assert np.allclose(np.load(tmp_path / "a.npz")["features"], expected, atol=1e-5)


def test_saved_model_holds_its_patch_file(tmp_path):
    hmax.write_patches([np.full((3, 4, 4, 4), 0.1)], tmp_path / "p.mat")
    model = hmax.HMAX(prototypes=tmp_path / "p.mat")
    expected = model.transform([GREY])
    hmax.save(model, tmp_path / "m.hmax")
    (tmp_path / "p.mat").unlink()
    assert np.array_equal(hmax.load(tmp_path / "m.hmax").transform([GREY]), expected)


def test_set_params_does_not_corrupt_a_fitted_model():
    model = hmax.HMAX(n_prototypes=10, random_state=0).fit(pictures(4))
    before = model.transform([GREY])
    assert np.array_equal(model.set_params(preset="contrast").transform([GREY]), before)


def test_pandas_output_setting():
    with sklearn.config_context(transform_output="pandas"):
        assert hmax.rdm(pictures(3)).values.shape == (3, 3)


# Images in memory


def test_layout_applies_in_memory():
    stack = pictures(70).transpose(1, 2, 0)
    assert len(hmax.features(stack, layout="hwn", model=hmax.StandardHMAX()).names) == 70


def test_colour_array_is_like_its_file(tmp_path):
    Image.fromarray(COLOUR[::4, ::4]).save(tmp_path / "a.png")
    expected = hmax.features(tmp_path).values
    batch = COLOUR[None, ::4, ::4]
    for images in batch, batch.transpose(0, 3, 1, 2), [Image.open(tmp_path / "a.png")]:
        assert np.allclose(hmax.features(images).values, expected, atol=1e-3)


def test_opened_phone_photo_is_upright(tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(np.rot90(COLOUR)).save(tmp_path / "a.jpg", exif=exif)
    assert len(hmax.detect_faces(Image.open(tmp_path / "a.jpg"))) == 1


def test_palette_indices_are_not_grey_levels():
    heads = [hmax.stimuli.render_head(i, yaw=y, size=64) for i in range(2) for y in (-30, 0, 30)]
    model = hmax.face_patches.FacePatchModel().fit(heads, [0, 0, 0, 1, 1, 1])
    grey = Image.fromarray(heads[0])
    palette = grey.convert("P").remap_palette(list(range(255, -1, -1)))
    assert np.allclose(
        model.responses([palette])["ml_mf"], model.responses([grey])["ml_mf"], atol=1e-4
    )


# Image files


@pytest.mark.parametrize("bits", [2, 4])
def test_shallow_png_with_a_transparent_level(tmp_path, bits):
    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    row = b"\0" + b"\xff" * (4 * bits) + b"\0" * (4 * bits)
    (tmp_path / "a.png").write_bytes(
        b"\x89PNG\r\n\x1a\n"
        + chunk(b"IHDR", struct.pack(">IIBBBBB", 64, 64, bits, 0, 0, 0, 0))
        + chunk(b"tRNS", struct.pack(">H", 2**bits - 1))
        + chunk(b"IDAT", zlib.compress(row * 64))
        + chunk(b"IEND", b"")
    )
    assert hmax.read_image(tmp_path / "a.png")[0, 0] == 0.5


@pytest.mark.parametrize(
    ("pixels", "options"),
    [
        (GREY.astype("i2") * 10, {"byteorder": ">", "compression": "zlib"}),
        ((GREY.astype("i2") - 128).astype("i1"), {}),
        (
            np.dstack([GREY, GREY, GREY, 0 * GREY]).astype("f4") / 255,
            {"photometric": "rgb", "extrasamples": [0]},
        ),
    ],
    ids=["big-endian int16", "int8", "unspecified fourth sample"],
)
def test_scientific_tiff(tmp_path, pixels, options):
    tifffile.imwrite(tmp_path / "a.tif", pixels, **options)
    assert np.corrcoef(hmax.read_image(tmp_path / "a.tif").ravel(), GREY.ravel())[0, 1] > 0.9999


def test_tiff_with_a_thumbnail_page(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        tiff.write(GREY)
        tiff.write(GREY[::4, ::4], subfiletype=1)
    assert hmax.read_image(tmp_path / "a.tif").shape == GREY.shape


def test_half_copied_png_is_refused(tmp_path):
    path = save_all(tmp_path, [GREY]) / "0.png"
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) // 2].ljust(len(whole), b"\0"))
    with pytest.raises(ValueError, match=r"0\.png"):
        hmax.read_image(path)


def test_avif(tmp_path):
    Image.fromarray(COLOUR).save(tmp_path / "a.avif")
    assert len(hmax.features(tmp_path).names) == 1


def test_movie_gives_a_row_for_each_frame(tmp_path):
    first, *others = map(Image.fromarray, pictures(5))
    first.save(tmp_path / "a.gif", save_all=True, append_images=others)
    assert len(hmax.features(tmp_path / "a.gif").names) == 5


# Stacks and folders


def test_matlab_struct_array(tmp_path):
    stimuli = np.zeros((1, 3), [("category", object), ("image", object)])
    for i, picture in enumerate(pictures(3)):
        stimuli[0, i] = "scene", picture
    scipy.io.savemat(tmp_path / "a.mat", {"stimuli": stimuli, "rdm": np.eye(92)})
    assert len(hmax.features(tmp_path / "a.mat", key="stimuli").names) == 3
    with pytest.raises(ValueError, match="stimuli"):
        hmax.features(tmp_path / "a.mat")


def test_hdf5_stack(tmp_path):
    with h5py.File(tmp_path / "a.hdf5", "w") as file:
        file["imgBrick"] = np.stack([pictures(5)] * 3, -1)
    assert len(hmax.features(tmp_path / "a.hdf5").names) == 5


def test_matlab_v73_stack(tmp_path):
    x = pictures(5)
    with h5py.File(tmp_path / "a.mat", "w", userblock_size=512) as file:
        file["frames"] = x.transpose(0, 2, 1)  # MATLAB's (rows, cols, n), reversed
        file["frames"].attrs["MATLAB_class"] = np.bytes_("uint8")
    with (tmp_path / "a.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    assert np.allclose(hmax.features(tmp_path / "a.mat").values, hmax.features(x).values, atol=1e-5)


def test_thumbnails_of_a_file_server_are_skipped(tmp_path):
    save_all(tmp_path, [GREY])
    save_all(tmp_path / "@eaDir/0.png", [GREY[::2, ::2]])
    assert hmax.features(tmp_path).names == ["0.png"]


def test_decimals_sort_by_value(tmp_path):
    names = [f"contrast_{level}.png" for level in (0.05, 0.1, 0.25, 0.5)]
    for name in names:
        Image.fromarray(GREY).save(tmp_path / name)
    assert hmax.features(tmp_path).names == names


# Labels and scores


def test_missing_label_is_not_a_class():
    with pytest.raises(ValueError):
        hmax.train(pictures(8, 64), ["cat"] * 3 + ["dog"] * 3 + [np.nan] * 2, folds=0)


def test_labels_indexed_by_name_are_matched_by_name(tmp_path):
    labels = pd.Series({f"{i}.png": "low" if i < 6 else "high" for i in range(12)}).sort_index()
    training = hmax.train(save_all(tmp_path, pictures(12, 64)), labels, folds=0)
    assert list(training.labels) == [labels[name] for name in training.names]


def test_train_and_test_folders_are_not_classes(tmp_path):
    for i, folder in enumerate(["train/cat", "train/dog", "test/cat", "test/dog"]):
        save_all(tmp_path / folder, pictures(12, 64)[i::4])
    assert list(hmax.train(tmp_path, folds=0).model.classes_) == ["cat", "dog"]


def test_copies_do_not_leak_across_folds(tmp_path):
    for i, label in enumerate("ab"):
        for path in list(save_all(tmp_path / label, pictures(40, 64)[i::2]).iterdir()):
            shutil.copy(path, path.with_stem(path.stem + " copy"))
    assert hmax.train(tmp_path).score < 0.75  # the labels mean nothing


# Nothing lost


def test_an_output_never_replaces_an_input(tmp_path):
    path = tmp_path / "stimuli.npz"
    np.savez(path, images=pictures(3))
    assert command("features", path, "-o", path, "--overwrite").returncode != 0
    assert "images" in np.load(path)


def test_an_output_does_not_become_a_stimulus(tmp_path):
    save_all(tmp_path, pictures(4))
    command("show", "rdm", tmp_path, "-o", tmp_path / "rdm.png")
    assert len(hmax.features(tmp_path).names) == 4


def test_file_system_that_refuses_chmod(tmp_path, monkeypatch):
    def refuse(*args, **options):
        raise PermissionError(1, "Operation not permitted")

    hmax.write_features(pictures(2), tmp_path / "a.npz")
    monkeypatch.setattr(os, "chmod", refuse)
    assert hmax.write_features(pictures(3), tmp_path / "a.npz", overwrite=True)[0] == 3
