"""The kernels, and the reference, against the outputs of other implementations."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import hmax
from hmax import reference

BANKS = {
    "d1_analytic": hmax.get_preset("serre2002").filters,
    "d2_rot": hmax.get_preset("riesenhuber1999").filters,
    "d1_rot": hmax.GaussianFilters(order=1, resampled=True),
    "d2_analytic": hmax.GaussianFilters(order=2),
    "gabor": hmax.get_preset("serre2007").filters,
}
SIZES = (2, 4, 5, 8, 12, 16)


def standard_preset(bank):
    return hmax.get_preset("serre2002").replace(filters=BANKS[bank])


def test_filters(golden):
    for key, expected in golden["filters"].items():
        bank, size = key.split("/")
        assert_allclose(BANKS[bank](int(size)), expected, atol=1e-12, err_msg=key)


def test_standard_hmax(golden, variant):
    for key, expected in golden["standard"].items():
        bank, layer, name, *band = key.split("/")
        model, image = hmax.StandardHMAX(standard_preset(bank)), golden["images"][name]
        found = model.c1(image)[int(band[0])] if layer == "c1" else model.transform([image])[0]
        assert_allclose(found, expected, atol=1e-5, rtol=0, err_msg=key)


def test_serre2007(golden, variant):
    data = golden["serre2007"]
    model = hmax.HMAX("serre2007", [data[f"patches/{size}"] for size in SIZES])
    for key, expected in data.items():
        kind, name, *band = key.split("/")
        if kind == "c1":
            found = model.c1(golden["images"][name])[int(band[0])]
            assert_allclose(found, expected, atol=1e-5, rtol=0, err_msg=key)
        elif kind != "patches":
            found = model.set_params(output=kind).transform([golden["images"][name]])
            power = 2 if kind == "distance" else 1
            assert_allclose(found[0] ** power, expected.ravel() ** power, atol=1e-4, rtol=0)


@pytest.mark.parametrize("bank", ["d1_analytic", "d2_rot"])
def test_reference_standard_hmax(golden, bank):
    bands = reference.c1(golden["images"]["coins_97x131"], standard_preset(bank))
    expected = golden["standard"][f"{bank}/c2/coins_97x131"]
    assert_allclose(reference.standard_c2(bands), expected, atol=1e-12)


def test_reference_serre2007(golden):
    data = golden["serre2007"]
    bands = reference.c1(golden["images"]["coins_97x131"], hmax.get_preset("serre2007"))
    for size, expected in zip(SIZES, data["distance/coins_97x131"], strict=True):
        maps = [reference.squared_distances(band, data[f"patches/{size}"], True) for band in bands]
        assert_allclose(np.min([m.min(axis=(1, 2)) for m in maps], axis=0), expected**2, atol=1e-9)
