import numpy as np
import pytest
import scipy.io

from hmax.files.image_set import ImageSet, Preparation
from hmax.files.stacks import open_stack

RNG = np.random.default_rng(0)


def save(path, **arrays):
    if path.suffix == ".npy":
        np.save(path, *arrays.values())
    elif path.suffix == ".npz":
        np.savez_compressed(path, **arrays)
    else:
        scipy.io.savemat(path, arrays, do_compression=True)
    return path


def read(path, **options):
    return list(open_stack(path, **options).images())


@pytest.mark.parametrize("suffix", [".npy", ".npz", ".mat"])
@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "f8", "?"])
@pytest.mark.parametrize("layout", ["nhw", "hwn", "nhwc", "nchw", "hwcn"])
def test_a_shape_with_one_sensible_reading(tmp_path, suffix, dtype, layout):
    axes = "nhwc"[: len(layout)]
    images = RNG.integers(0, 200, (7, 20, 30, 3)[: len(layout)]).astype(dtype)
    path = save(tmp_path / f"s{suffix}", x=np.einsum(f"{axes}->{layout}", images))
    np.testing.assert_array_equal(read(path), images, strict=True)


@pytest.mark.parametrize(
    ("name", "shape", "n_images"),
    [
        ("s.npy", (70, 32, 32), 70),
        ("s.mat", (32, 32, 70), 70),
        ("s.npy", (32, 40), 1),
        ("s.npy", (32, 32, 70), None),
        ("s.mat", (70, 32, 32), None),
        ("s.npy", (32, 32, 32), None),
        ("s.npz", (20, 30, 40), None),
        ("s.npy", (32, 32, 3), None),
        ("s.mat", (32, 32, 3), None),
        ("s.npy", (5, 5, 5), None),
    ],
)
def test_an_ambiguous_axis_is_not_guessed(tmp_path, name, shape, n_images):
    path = save(tmp_path / name, x=np.zeros(shape, np.uint8))
    if n_images:
        assert len(read(path)) == n_images
    else:
        with pytest.raises(ValueError, match=f"{name}: .*--layout"):
            read(path)
        assert len(read(path, layout="nhw")) == shape[0]
        assert len(read(path, layout="hwn")) == shape[2]


@pytest.mark.parametrize("layout", ["nh", "nhh", "abc", "nhwc", "nwc"])
def test_a_layout_must_fit(tmp_path, layout):
    with pytest.raises(ValueError, match="does not describe"):
        read(save(tmp_path / "s.npy", x=np.zeros((3, 20, 20))), layout=layout)


@pytest.mark.parametrize("suffix", [".npz", ".mat"])
def test_choosing_among_arrays(tmp_path, suffix):
    a, b = RNG.random((2, 5, 20, 20))
    path = save(tmp_path / f"s{suffix}", a=a, labels=np.arange(5), note="text")
    np.testing.assert_array_equal(read(path), a)
    save(path, a=a, b=b)
    np.testing.assert_array_equal(read(path, key="b"), b)
    for key in (None, "c"):
        with pytest.raises(ValueError, match=r"--key.*a \(5, 20, 20\)"):
            read(path, key=key)


def test_a_matlab_cell_array_of_mixed_images(tmp_path):
    cell = np.empty(3, object)
    cell[:] = [RNG.random((20, 30)), RNG.random((25, 20, 3)), "text"]
    images = open_stack(save(tmp_path / "s.mat", images=cell)).images()
    np.testing.assert_array_equal(next(images), cell[0])
    np.testing.assert_array_equal(next(images), cell[1])
    with pytest.raises(ValueError, match=r"s\.mat: cell 3"):
        next(images)


def test_files_that_octave_wrote(tmp_path, octave):
    octave(
        "x = reshape(1:1800, 20, 30, 3)(:, :, 1:2); s.a = 1; t = 'text'; z = 1i * x;"
        "save -v7 v7.mat s t z x; save -v6 v6.mat s t z x; save text.mat x"
    )
    expected = np.arange(1.0, 1201).reshape(2, 30, 20).transpose(0, 2, 1)
    np.testing.assert_array_equal(read(tmp_path / "v7.mat"), expected)
    np.testing.assert_array_equal(read(tmp_path / "v6.mat"), expected)
    with pytest.raises(ValueError, match="-v7 option"):
        read(tmp_path / "text.mat")


def test_rows_keep_their_names_from_any_starting_point(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pixels = RNG.random((72, 20, 20), np.float32)
    save(tmp_path / "a.npy", x=pixels[:70])
    save(tmp_path / "b.mat", x=pixels[71])
    images = ImageSet(["a.npy", pixels[70], "b.mat"])
    assert images.names[68:] == ["a.npy[68]", "a.npy[69]", "images[70]", "b.mat"]
    for start in (0, 3, 70, 71):
        names, found = zip(*images.items(start), strict=True)
        assert list(names) == images.names[start:]
        np.testing.assert_array_equal(found, pixels[start:])


def test_resizing_does_not_depend_on_bit_depth_and_cropping_keeps_the_centre():
    grey = RNG.integers(0, 256, (40, 80), np.uint8)
    shrink = Preparation(size=(20, 30))
    assert shrink("a", grey).shape == (20, 30)
    np.testing.assert_allclose(shrink("a", grey), shrink("a", grey * np.uint16(257)), atol=1e-6)
    np.testing.assert_allclose(
        Preparation(40, crop=True)("a", grey), grey[:, 20:60] / 255, atol=1e-6
    )
