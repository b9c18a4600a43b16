"""The table of units, tested as a physiologist would: with small stimuli."""

import json
import tracemalloc

import h5py
import numpy as np
import pytest
import scipy.io
from numpy.testing import assert_allclose

import hmax

SHAPE = (150, 210)
MODELS = {
    "stock": hmax.get_model("stock"),
    "pnas2007": hmax.get_model("pnas2007"),
    "standard": hmax.StandardHMAX(),
    "cropped": hmax.StandardHMAX(preparation=hmax.Preparation(size=100, crop=True)),
}


def grating(degrees, wavelength):
    y, x = np.indices(SHAPE)
    across = x * np.sin(np.radians(degrees)) + y * np.cos(np.radians(degrees))
    return 0.5 + 0.1 * np.cos(2 * np.pi * across / wavelength + 1)


@pytest.mark.parametrize("layer", ["s1", "c1", "s2"])
@pytest.mark.parametrize("name", MODELS)
def test_a_spot_moves_only_the_units_that_look_at_it(name, layer):
    model, (row, col) = MODELS[name], (60, 130)
    if (name, layer) == ("pnas2007", "s2"):
        layer = "c2"  # which pools it, and is a tenth of its size
    blank, spot = np.full((2, *SHAPE), 0.5)
    spot[row - 1 : row + 2, col - 1 : col + 2] = 0
    before, after = model.responses([blank, spot], [layer])[layer]
    units, moved = model.units(layer, SHAPE), abs(after - before) > 1e-2 * abs(after - before).max()
    reach = np.maximum(abs(units["x"] - col), abs(units["y"] - row))
    # The spot has a radius of its own, and resizing blurs it by as much again.
    assert (reach[moved] <= units["size"][moved] / 2 + 3).all()
    finest = moved & (units["scale"] == 0)
    assert (reach / units["size"])[finest].max() > 0.25  # so the fields are not too large either
    assert_allclose([units["x"][finest].mean(), units["y"][finest].mean()], [col, row], atol=2.5)


@pytest.mark.parametrize(
    "preset",
    [
        hmax.Preset.from_wavelengths([4, 4.2, 9, 20], angles=(0, 30, 100)),
        hmax.Preset(hmax.GaborFilters(), [hmax.Band([11], 8)], n_scales=3, scale_step=1.7),
        hmax.Preset(hmax.CustomFilters([hmax.GaborFilters((20, 125))(21)]), [hmax.Band([21], 8)]),
    ],
    ids=["by wavelength", "pyramid", "custom"],
)
def test_a_unit_prefers_the_grating_that_its_row_names(preset):
    model = hmax.HMAX(preset)
    units = model.units("c1", SHAPE)
    from_middle = np.hypot(units["x"] - SHAPE[1] / 2, units["y"] - SHAPE[0] / 2)
    for scale, channel in set(zip(units["scale"], units["channel"], strict=True)):
        own = np.flatnonzero((units["scale"] == scale) & (units["channel"] == channel))
        unit = own[from_middle[own].argmin()]
        angle, length = units["orientation"][unit], units["wavelength"][unit]
        others = [
            (angle - 25, length),
            (angle + 25, length),
            (angle, length / 1.3),
            (angle, length * 1.3),
        ]
        probes = [grating(*each) for each in [(angle, length), *others]]
        assert model.responses(probes, ["c1"])["c1"][:, unit].argmax() == 0


def test_frequencies_in_cycles_per_degree():
    preset = hmax.Preset.from_frequencies([1, 4], pixels_per_degree=32)
    assert set(hmax.HMAX(preset).units("c1", SHAPE)["wavelength"]) == {8, 32}
    with pytest.raises(ValueError, match=r"at 32 pixels per degree.*to 16"):
        hmax.Preset.from_frequencies([20], pixels_per_degree=32)


def test_c2_units_are_the_prototypes_and_see_the_whole_image():
    units = MODELS["stock"].units("c2", (200, 200))
    assert units["prototype"].tolist() == list(range(1000))
    assert_allclose([units["x"], units["y"], units["size"] / 2 - 0.5], 99.5)


@pytest.mark.parametrize("suffix", ["npz", "mat", "h5", "csv"])
@pytest.mark.parametrize("is_rdm", [False, True])
def test_the_table_travels_in_every_file(tmp_path, suffix, is_rdm):
    path, images = tmp_path / f"f.{suffix}", [grating(0, 9)[:40, :50]] * 2
    if is_rdm:
        hmax.rdm(hmax.features(images, model="standard", layer=["c1", "c2"])).save(path)
    else:
        hmax.write_features(images, path, model="standard", layer=["c1", "c2"])
    stored = {
        "npz": np.load,
        "mat": lambda path: scipy.io.loadmat(path, squeeze_me=True),
        "h5": lambda path: h5py.File(path)["descriptors" if is_rdm else "/"],
        "csv": lambda path: json.loads(path.with_suffix(".csv.json").read_text()),
    }[suffix](path)
    tables = [MODELS["standard"].units(layer, (40, 50)) for layer in ("c1", "c2")]
    for field in tables[0]:
        expected = np.concatenate([table[field] for table in tables])
        assert_allclose(np.array(stored[f"unit_{field}"], float), expected, rtol=1e-6)


def test_each_layer_s_rdm_has_its_own_units():
    found = hmax.rdm([grating(0, 9), grating(45, 9)], model="standard", layer=["c1", "c2"])
    assert len(found["c2"].units["x"]) == 256
    assert_allclose(found["c1"].units["x"], MODELS["standard"].units("c1", SHAPE)["x"])


def test_the_names_of_many_units_take_no_room(tmp_path):
    image = hmax.stimuli.scene_crops(1, 800, random_state=0)
    tracemalloc.start()
    found = hmax.features(image, model="natural", layer="c1")
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < found.values.nbytes + 3 * 2**22  # and the dictionary
    assert (found.columns[201], found.columns[-1]) == ("c1_b0_o0_r1_c1", "c1_b7_o3_r72_c72")
    for name in "f.npz", "f.h5", "f.mat":
        found.save(tmp_path / name)
        assert (tmp_path / name).stat().st_size < 3 * found.values.nbytes
    assert found.columns == np.load(tmp_path / "f.npz")["columns"].tolist()
