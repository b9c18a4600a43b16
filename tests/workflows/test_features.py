import tracemalloc

import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy.spatial.distance import cdist

import hmax
from hmax._estimators import base
from hmax._files import arrays, spill
from hmax._images import prepared
from hmax._workflows.features import features, write_features
from hmax._workflows.rdms import METRICS, rdm, read_rdm


def test_default_features_are_the_stock_dictionary_s_in_natural_order(folder, gratings):
    found = features(folder)
    stock = hmax.get_model("stock")
    np.testing.assert_array_equal(found, stock.transform(gratings), strict=True)
    assert found.names[:3] == ["across/8.png", "across/9.png", "across/10.png"]
    assert found.columns == stock.get_feature_names_out().tolist()
    assert found.parameters["model"]["prototypes"] == "stock"


def line_drawing(side, seed):
    image = Image.new("L", (side, side), 255)
    corners = np.random.default_rng(seed).integers(side // 8, side * 7 // 8, 12).tolist()
    ImageDraw.Draw(image).line(corners, width=side // 40)
    return np.asarray(image)


@pytest.mark.parametrize("side", [64, 128, pytest.param(256, marks=pytest.mark.slow)])
@pytest.mark.parametrize("kind", ["photographs", "drawings"])
def test_default_features_are_informative_at_every_patch_size(kind, side):
    if kind == "photographs":
        images = hmax.stimuli.scene_crops(6, side, split="test", random_state=0)
    else:
        images = [line_drawing(side, seed) for seed in range(6)]
    for of_one_size in np.split(features(images).values, [300, 600, 900], axis=1):
        assert ((of_one_size > 0.01) & (of_one_size < 0.99)).mean() > 0.8
        assert np.median(of_one_size.std(axis=0)) > 0.02


def test_c1_columns_say_which_cell_they_hold(gratings, model):
    images = [gratings[0, :, :50], gratings[1, :, :50] / 255, gratings[2, :, :50]]
    found = features(images, model=model, layer="c1")
    for row, image in zip(found.values, images, strict=True):
        bands = model.c1(image)
        assert len(row) == sum(band.size for band in bands)
        assert row[found.columns.index("c1_b2_o1_r7_c3")] == pytest.approx(bands[2][1, 7, 3], 1e-4)


def test_mixed_sizes_suit_c2_but_not_c1(folder, model):
    Image.new("L", (90, 70), 9).save(folder / "down" / "wide.png")
    assert len(features(folder, model=model).values) == 13
    with pytest.raises(ValueError, match=r"wide.png as 70 x 90 .*8.png as 64 x 64.*`size`"):
        features(folder, model=model, layer="c1")
    assert len(features(folder, layer="c1", size=(40, 30)).values) == 13


@pytest.mark.parametrize("n_threads", [1, 3])
def test_batching_changes_nothing(gratings, model, monkeypatch, n_threads):
    monkeypatch.setattr(prepared, "_CHUNK_IMAGES", 2)
    found = features(gratings, model=model, n_threads=n_threads)
    np.testing.assert_array_equal(found, model.transform(gratings))


def test_a_bad_file_is_named_and_nothing_is_written(folder, model, tmp_path):
    for content, cause in [(b"junk", "not a PNG"), (b"P5 4 4 255 " + bytes(16), "too small")]:
        (folder / "down" / "9.png").write_bytes(content)
        with pytest.raises(ValueError, match=f"down/9.png.*{cause}"):
            write_features(folder, tmp_path / "f.npz", model=model)
        assert list(tmp_path.iterdir()) == [folder]


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"layer": "s3"}, ValueError, "layer"),
        ({"sise": 3}, TypeError, "sise"),
        ({"size": 0}, ValueError, "size"),
        ({"size": (1, 2, 3)}, ValueError, "size"),
        ({"crop": True}, ValueError, "needs a shape"),
        ({"background": 128}, ValueError, "background"),
        ({"model": hmax.HMAX()}, ValueError, "not fitted"),
        ({"model": 3}, TypeError, "model"),
    ],
)
def test_bad_arguments_are_named(gratings, options, error, cause):
    with pytest.raises(error, match=cause):
        features(gratings, **options)


def test_too_much_for_memory_is_refused(gratings, monkeypatch):
    monkeypatch.setattr(base, "MAX_BYTES_IN_MEMORY", 10_000)
    with pytest.raises(ValueError, match="write_features"):
        features(gratings, layer="c1")


@pytest.mark.slow
@pytest.mark.parametrize("suffix", [".h5", ".npz", ".mat"])
def test_writing_holds_only_a_few_rows_at_a_time(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(arrays, "BLOCK_NUMBERS", 2**16)
    monkeypatch.setattr(prepared, "_CHUNK_IMAGES", 16)
    np.save(tmp_path / "s.npy", np.ones((2000, 48, 48), np.uint8))
    write_features([np.ones((48, 48))], tmp_path / f"imports{suffix}", layer="c1")
    tracemalloc.start()
    write_features(tmp_path / "s.npy", tmp_path / f"f{suffix}", layer="c1", size=48, n_threads=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < (tmp_path / f"f{suffix}").stat().st_size / 4


@pytest.mark.parametrize("in_memory", [2**28, 0])
@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("layer", ["pixels", "s1", "c1", "s2", "c2"])
def test_rdms_agree_with_scipy(gratings, model, monkeypatch, layer, metric, in_memory):
    monkeypatch.setattr(spill, "MAX_BYTES_IN_MEMORY", in_memory)
    monkeypatch.setattr(arrays, "BLOCK_NUMBERS", 5000)
    images = gratings[[0, 1, 6, 7, 0]]
    respond = {
        "pixels": lambda image: [image / 255],
        "s2": lambda image: model.s2(image)[0],
        "c2": lambda image: model.transform([image]),
    }.get(layer) or getattr(model, layer)
    patterns = [np.concatenate(respond(image), axis=None, dtype=float) for image in images]
    found = rdm(images, model=model, layer=layer, metric=metric).values
    np.testing.assert_allclose(found, cdist(patterns, patterns, metric), atol=1e-5)
    assert (found == found.T).all()
    assert not found.diagonal().any()


@pytest.mark.parametrize("layer", ["c1", "pixels"])
def test_a_blank_image_has_no_correlation(gratings, layer):
    images = [gratings[0], np.full((64, 64), 77, np.uint8)]
    with pytest.raises(ValueError, match=r"images\[1\].*euclidean"):
        rdm(images, layer=layer)
    assert rdm(images, layer=layer, metric="euclidean").values[0, 1] > 0


def test_a_saved_rdm_reads_back(folder, model, tmp_path):
    original = rdm(folder, model=model)
    original.save(tmp_path / "r.npz")
    again = read_rdm(tmp_path / "r.npz")
    np.testing.assert_array_equal(again, original)
    assert (again.names, again.parameters) == (original.names, original.parameters)
