import h5py
import numpy as np
import pytest
import scipy.io

import hmax
from hmax._images.stacks import open_stack

RNG = np.random.default_rng(0)


def save(path, **arrays):
    if path.suffix == ".npy":
        np.save(path, *arrays.values())
    elif path.suffix == ".npz":
        np.savez_compressed(path, **arrays)
    elif path.suffix == ".h5":
        with h5py.File(path, "w") as file:
            file.update(arrays)
    elif path.stem == "v73":
        save_v73(path, arrays)
    else:
        scipy.io.savemat(path, arrays, do_compression=True)
    return path


def save_v73(path, variables):
    """As MATLAB does it: axes reversed, cells as references, a struct as a group."""

    def put(group, name, value):
        if isinstance(value, dict):
            node, kind = group.create_group(name), "struct"
            for field, item in value.items():
                put(node, field, item)
        elif isinstance(value, list):
            heap = group.file.require_group("#refs#")
            references = [[put(heap, str(len(heap)), item).ref] for item in value]
            node, kind = group.create_dataset(name, data=references, dtype=h5py.ref_dtype), "cell"
        elif isinstance(value, str):
            codes = np.frombuffer(value.encode("utf-16-le"), "u2")[:, None]
            node, kind = group.create_dataset(name, data=codes), "char"
        else:
            node, kind = group.create_dataset(name, data=value.T), value.dtype.name
        node.attrs["MATLAB_class"] = np.bytes_(kind)
        return node

    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            put(file, name, value)
    with path.open("r+b") as stream:
        stream.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


def images_in(path, **options):
    stack = open_stack(str(path), **options)
    return (image for block in stack.blocks(range(stack.n_images)) for image in block)


def read(path, **options):
    return list(images_in(path, **options))


@pytest.mark.parametrize("name", ["s.npy", "s.npz", "s.h5", "s.mat", "v73.mat"])
@pytest.mark.parametrize(
    ("dtype", "layout"),
    [("u1", "nhw"), ("i2", "hwn"), ("f4", "nhwc"), ("f8", "nchw"), ("?", "hwcn")],
)
def test_a_shape_with_one_sensible_reading(tmp_path, name, dtype, layout):
    axes = "nhwc"[: len(layout)]
    images = RNG.integers(0, 200, (7, 20, 30, 3)[: len(layout)]).astype(dtype)
    path = save(tmp_path / name, x=np.einsum(f"{axes}->{layout}", images))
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
        with pytest.raises(ValueError, match=f"{name}: .*`layout`"):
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
        with pytest.raises(ValueError, match=r"`key`.*a \(5, 20, 20\)"):
            read(path, key=key)


def test_a_matlab_cell_array_of_mixed_images(tmp_path):
    cell = np.empty(3, object)
    cell[:] = [RNG.random((20, 30)), RNG.random((25, 20, 3)), "text"]
    images = images_in(save(tmp_path / "s.mat", images=cell))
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


@pytest.mark.parametrize("name", ["s.mat", "v73.mat"])
def test_images_within_a_matlab_struct(tmp_path, name):
    images = [RNG.random((20, 30)), RNG.random((25, 20, 3))]
    cells, names = images, ["one", "two"]
    if name == "s.mat":
        cells, names = np.fromiter(images, object), np.array(names, object)
    path = save(tmp_path / name, stimuli={"names": names, "pixels": cells}, rdm=np.eye(20))
    for key in "stimuli", "stimuli.pixels":
        for found, expected in zip(read(path, key=key), images, strict=True):
            np.testing.assert_array_equal(found, expected)
    with pytest.raises(ValueError, match=r"unclear.*stimuli\.pixels"):
        read(path)


def test_a_big_endian_matlab_file(tmp_path):
    def element(kind, data):
        return np.array([kind, len(data)], ">u4").tobytes() + data + bytes(-len(data) % 8)

    image = RNG.random((20, 30))
    parts = [(6, np.array([6, 0], ">u4")), (5, np.array(image.shape, ">i4")), (1, np.bytes_("x"))]
    body = b"".join(
        element(kind, data.tobytes()) for kind, data in [*parts, (9, image.T.astype(">f8"))]
    )
    (tmp_path / "s.mat").write_bytes(b"MATLAB 5.0".ljust(124) + b"\1\0MI" + element(14, body))
    np.testing.assert_array_equal(read(tmp_path / "s.mat"), [image])


def test_no_array_is_taken_because_the_right_one_cannot_be_read(tmp_path):
    ragged = np.fromiter([np.zeros((20, 20)), np.zeros((30, 30))], object)
    for other in np.eye(20), np.zeros((2, 20, 20)):
        with pytest.raises(ValueError, match=r"unclear.*images \(unreadable\)"):
            read(save(tmp_path / "s.npz", images=ragged, other=other))
    with pytest.raises(ValueError, match="pickled"):
        read(tmp_path / "s.npz", key="images")


def test_a_stack_named_as_images_is_taken_among_matrices_and_names(tmp_path):
    images, names = RNG.random((20, 16, 16, 3)), np.array(["a", "b"], object)
    path = save(tmp_path / "s.npz", images=images, rdm=np.eye(20), names=names)
    np.testing.assert_array_equal(read(path), images)


def test_a_large_hdf5_stack_is_read_piece_by_piece(tmp_path):
    with h5py.File(tmp_path / "nsd.hdf5", "w") as file:  # 40 GB, of which none is stored
        file.create_dataset("imgBrick", (73_000, 425, 425, 3), "u1", chunks=(1, 425, 425, 3))
        file["imgBrick"][50_000] = 255
    found = hmax.features(tmp_path / "nsd.hdf5", layer="pixels", size=2, step=25_000)
    assert [name[-9:] for name in found.names] == ["d.hdf5[0]", "f5[25000]", "f5[50000]"]
    np.testing.assert_allclose(found.values.mean(axis=1), [0, 0, 1], atol=1e-6)


def test_rows_keep_their_names_from_any_starting_point(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pixels = RNG.random((72, 20, 20), np.float32)
    save(tmp_path / "a.npy", x=pixels[:70])
    save(tmp_path / "b.mat", x=pixels[71])
    images = hmax.open_images(["a.npy", pixels[70], "b.mat"])
    assert images.names[68:] == ["a.npy[68]", "a.npy[69]", "images[70]", "b.mat"]
    for rows in range(72), range(3, 72), [71], [70, 2, 2, 1]:
        found = images.select(rows).read(hmax.Preparation())
        assert found.names == [images.names[row] for row in rows]
        np.testing.assert_array_equal(found.images, pixels[list(rows)])


def test_resizing_does_not_depend_on_bit_depth_and_cropping_keeps_the_centre():
    def prepared(image, *fields):
        return hmax.open_images([image]).read(hmax.Preparation(*fields))[0]

    grey = RNG.integers(0, 256, (40, 80), np.uint8)
    assert prepared(grey, (20, 30)).shape == (20, 30)
    deep = grey * np.uint16(257)
    np.testing.assert_allclose(prepared(grey, (20, 30)), prepared(deep, (20, 30)), atol=1e-6)
    np.testing.assert_allclose(prepared(grey, 40, True), grey[:, 20:60] / 255, atol=1e-6)
