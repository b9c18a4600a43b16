"""Every model as a PyTorch module: the same numbers, and gradients."""

import copy
import io
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier

import hmax
from hmax.face_patches import FacePatchModel
from hmax.layers import GlobalPool, Group, Match, Pool, Prototypes

torch = pytest.importorskip("torch")

GREY = hmax.stimuli.scene_crops(6, 64, random_state=0)[:, :56]
RGB = np.stack([GREY, GREY[:, ::-1], 255 - GREY], axis=1) / np.float32(255)
LABELS = np.arange(6) % 3
SMALL = {"n_prototypes": 5, "patch_size": (2, 3), "random_state": 0}
TWO_BANDS = hmax.get_preset("gabor").replace(bands=[hmax.Band((5, 7), 4), hmax.Band((9,), 6)])


def deep():
    rng = np.random.default_rng(0)

    def sparse(name, source, channels, stride):
        mask = rng.integers([channels, 2, 2], size=(6, 4, 3))
        group = Group(rng.random((6, 4)), mask=mask, size=2)
        return Match(name, source, Prototypes([group], 0.5, "cosine", stride=stride))

    front = TWO_BANDS.replace(n_scales=2, floor=0.1).layers
    s2, c2 = sparse("s2", "c1", 4, 1), Pool("c2", "s2", 3, n_scales=2)
    return hmax.Hierarchy([*front, s2, c2, sparse("s3", "c2", 6, 2), GlobalPool("c3", "s3")])


MAKERS = {
    "standard": lambda: hmax.StandardHMAX(TWO_BANDS),
    "learned": lambda: hmax.HMAX(TWO_BANDS.replace(floor=0.1), matching="relative", **SMALL),
    "serre2007": lambda: hmax.HMAX(
        TWO_BANDS.replace(border="blank", grid="closed", overhang=True), output="distance", **SMALL
    ),
    "templates": lambda: hmax.HMAX("contrast", matching="correlation", locality=2, **SMALL),
    "colour": lambda: hmax.HMAX(
        hmax.get_preset("colour").replace(n_scales=2),
        preparation=hmax.Preparation(size=(30, 40), crop=True, pixel_range=(-0.5, 1)),
        **SMALL,
    ),
    "deep": deep,
    "selection": lambda: hmax.SelectPrototypes(hmax.HMAX(TWO_BANDS, **SMALL), 3),
    "view-tuned": lambda: hmax.ViewTunedUnits(hmax.StandardHMAX(TWO_BANDS), 40, sigma=0.3),
    "classifier": lambda: hmax.HMAXClassifier(**SMALL, n_parts=4, augment=(), image_size=64),
    "face patches": lambda: FacePatchModel.tolerant().set_params(n_components=2, n_strips=2),
}
each_model = pytest.mark.parametrize("name", MAKERS)


@cache
def fitted(name):
    return MAKERS[name]().fit(hmax.open_images(RGB), LABELS)


def compiled(model, images):
    images = hmax.open_images(np.asarray(images))
    return model.decision_function(images) if is_classifier(model) else model.transform(images)


def noise(dtype=torch.float32):
    generator = torch.Generator().manual_seed(0)
    return torch.rand(1, 3, 56, 64, generator=generator, dtype=dtype)


@each_model
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_module_gives_the_model_s_numbers(name, dtype):
    module = hmax.to_torch(fitted(name)).to(getattr(torch, dtype))
    hot = RGB[:1, :1] / 20
    hot[0, 0, 20, 30] = 1
    for images in RGB[:2, :, ::-1].astype(dtype), hot.astype(dtype), GREY[:1, None]:
        found = module(torch.tensor(images))
        assert found.dtype == getattr(torch, dtype)
        assert_allclose(found, compiled(fitted(name), images), atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["stock", "colour", "pnas2007", "natural", "riesenhuber1999"])
def test_so_do_the_named_models(name):
    images = np.pad(RGB[:1], ((0, 0), (0, 0), (10, 10), (0, 20)))
    model = hmax.get_model(name)
    assert_allclose(hmax.to_torch(name)(torch.tensor(images)), compiled(model, images), atol=1e-4)


def test_a_faint_blur_on_black_is_not_drowned_in_rounding_error():
    radii = np.hypot(*np.mgrid[-32:32, -32:32])
    image = (np.exp(-(radii**2) / 60) * (1.2 + np.cos(radii)))[None, None].astype(np.float32)
    model = hmax.StandardHMAX("gabor")
    found = hmax.to_torch(model, layer="c1")(torch.tensor(image))
    assert_allclose(found, model.responses(image[:, 0], ["c1"])["c1"], atol=1e-4)


def test_the_root_of_faint_cells_does_not_magnify_rounding_error():
    ramps = np.linspace(0, 3e-4, 150)[:, None] * np.cos(np.arange(150))
    image = (0.5 + ramps * np.linspace(0, 0.1, 150))[None, None].astype(np.float32)
    expected = hmax.get_model("stock").responses(image[:, 0], ["c1"])["c1"]
    assert 0.05 < np.mean(expected == 0) < 0.95
    assert_allclose(hmax.to_torch("stock", layer="c1")(torch.tensor(image)), expected, atol=1e-4)


def test_so_does_a_classifier_of_the_first_design():
    model = hmax.load(Path(__file__).parent / "files/saved/format-1/trained.hmax")
    assert_allclose(hmax.to_torch(model)(torch.tensor(RGB)), compiled(model, RGB), atol=1e-4)


def test_the_golden_outputs(golden):
    data = golden["serre2007"]
    patches = [data[f"patches/{size}"] for size in (2, 4, 5, 8, 12, 16)]
    learned = hmax.to_torch(hmax.HMAX("serre2007", patches, output="distance"))
    standard = hmax.to_torch("riesenhuber1999")
    for name, image in golden["images"].items():
        pixels = torch.tensor(image[None, None])
        if f"distance/{name}" in data:
            assert_allclose(
                learned(pixels)[0] ** 2, data[f"distance/{name}"].ravel() ** 2, atol=1e-4
            )
        if f"d2_rot/c2/{name}" in golden["standard"]:
            assert_allclose(standard(pixels)[0], golden["standard"][f"d2_rot/c2/{name}"], atol=1e-5)


@each_model
def test_hooks_see_every_layer(name):
    model, seen = fitted(name), {}
    module = hmax.to_torch(model)
    for layer in model.layers:
        module.get_submodule(layer).register_forward_hook(
            lambda _, inputs, output, layer=layer: seen.update({layer: output})
        )
    assert_allclose(module(noise()), compiled(model, noise()), atol=1e-4)
    for layer, expected in model.responses(hmax.open_images(noise())).items():
        assert_allclose(seen[layer], expected, atol=1e-4, err_msg=layer)


def test_a_hook_can_silence_a_layer():
    module = hmax.to_torch(fitted("standard"))
    with module.c1.register_forward_hook(lambda _, inputs, output: 0 * output):
        assert_allclose(module(noise()), np.exp(-2), rtol=1e-6)
    assert module(noise()).min() > np.exp(-2) + 0.01


@each_model
def test_gradients_to_the_image_filters_and_prototypes_pass_gradcheck(name):
    module = hmax.to_torch(fitted(name), trainable=True).double()
    names, parameters = zip(*module.named_parameters(), strict=True)

    def respond(image, *values):
        return torch.func.functional_call(module, dict(zip(names, values, strict=True)), image)

    image = noise(torch.float64).requires_grad_()
    # In fast mode, since the full check would take two passes for every pixel.
    inputs = image, *(each.detach().requires_grad_() for each in parameters)
    assert torch.autograd.gradcheck(respond, inputs, eps=1e-7, atol=1e-6, fast_mode=True)


@each_model
def test_float32_finds_the_gradient_of_float64(name):
    slopes = []
    for image in noise(), noise().double():
        module = hmax.to_torch(fitted(name), trainable=True).to(image.dtype)
        module(image.requires_grad_()).flatten()[::2].sum().backward()
        found = (each.grad for each in (image, *module.parameters()) if each.grad is not None)
        slopes.append([each.flatten().double() for each in found])
    # The classifier rounds the first image and not the second, so other units win.
    for single, double in zip(*slopes, strict=True):
        assert (single - double).norm() <= (
            0.7 if name == "classifier" else 0.01
        ) * double.norm() + 1e-6


def test_a_gradient_has_a_gradient_as_eigendistortions_need():
    module, direction = hmax.to_torch(fitted("learned")), noise().flip(3)
    single, double = (
        torch.autograd.functional.jvp(module, noise().to(dtype), direction.to(dtype))[1]
        for dtype in (torch.float32, torch.float64)
    )
    assert_allclose(single, double, rtol=0.01, atol=1e-3)


@each_model
@pytest.mark.parametrize("level", [0.0, 0.5])
def test_gradients_are_finite_on_flat_images(name, level):
    module = hmax.to_torch(fitted(name), trainable=True)
    image = torch.full((1, 1, 56, 64), level, requires_grad=True)
    found = module(image)
    assert_allclose(found.detach(), compiled(fitted(name), image.detach()), atol=1e-4)
    found.sum().backward()
    slopes = [each.grad for each in (image, *module.parameters()) if each.grad is not None]
    assert image.grad is not None
    assert all(each.isfinite().all() for each in slopes)


def test_gradients_are_finite_at_distance_zero():
    image = noise()[:, :1].requires_grad_()
    cells = hmax.to_torch(hmax.HMAX(TWO_BANDS), layer="c1")(image).detach()
    patch = cells[0, : 4 * 28 * 32].reshape(1, 4, 28, 32)[..., 5:8, 5:8].numpy()
    found = hmax.to_torch(hmax.HMAX(TWO_BANDS, [patch], output="distance"))(image)
    found.sum().backward()
    assert found.item() == 0
    assert image.grad.isfinite().all()


@each_model
def test_tuned_numbers_go_back_into_a_compiled_model(name, tmp_path):
    module, before = hmax.to_torch(fitted(name), trainable=True), compiled(fitted(name), noise())
    module(noise()).flatten()[0].backward()
    torch.optim.Adam(module.parameters(), lr=0.01).step()
    hmax.save(module.to_model(), tmp_path / "tuned.hmax")
    after = compiled(hmax.load(tmp_path / "tuned.hmax"), noise())
    assert_allclose(after, module(noise()).detach(), atol=1e-4)
    assert abs(after - before).max() > 1e-3
    assert_array_equal(compiled(fitted(name), noise()), before)


def test_only_what_is_asked_for_is_trained():
    def trained(choice):
        module = hmax.to_torch(fitted("learned"), trainable=choice)
        return [name for name, each in module.named_parameters() if each.requires_grad]

    assert trained(False) == []
    assert trained("prototypes") == ["s2.prototypes_0", "s2.prototypes_1"]
    assert trained(["filters"]) == ["s1.size_5", "s1.size_7", "s1.size_9"]


@pytest.mark.parametrize("name", ["templates", "classifier"])
def test_a_state_dict_carries_all_that_was_learned(name):
    other = hmax.to_torch(MAKERS[name]().set_params(random_state=1).fit(RGB[::-1], LABELS))
    module, stream = hmax.to_torch(fitted(name)), io.BytesIO()
    assert not torch.allclose(other(noise()), module(noise()), atol=1e-3)
    torch.save(module.state_dict(), stream)
    other.load_state_dict(torch.load(io.BytesIO(stream.getvalue())))
    assert_array_equal(other(noise()), module(noise()))
    assert_array_equal(copy.deepcopy(module)(noise()), module(noise()))


@each_model
@pytest.mark.parametrize("device", ["meta", "cuda"])
def test_nothing_assumes_the_cpu(name, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    image, expected = noise().to(device).requires_grad_(), compiled(fitted(name), noise())
    found = hmax.to_torch(fitted(name)).to(device)(image)
    found.sum().backward()
    assert (found.device.type, found.shape, image.grad.shape) == (
        device,
        expected.shape,
        image.shape,
    )
    if device == "cuda":
        assert_allclose(found.detach().cpu(), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("act", "cause"),
    [
        (lambda: hmax.to_torch("standard")(torch.ones(1, 40, 40)), r"\(n, 1 or 3, rows, cols\)"),
        (lambda: hmax.to_torch("standard")(np.ones((1, 1, 40, 40))), "not ndarray"),
        (lambda: hmax.to_torch("standard")(noise() / 0), r"images\[0\] holds NaN"),
        (lambda: hmax.to_torch("standard")(noise() - 0.5), "pixel_range"),
        (lambda: hmax.to_torch("natural")(noise()[..., :20]), "too small"),
        (lambda: hmax.to_torch(hmax.HMAXClassifier()), "not fitted"),
        (lambda: hmax.to_torch("stock", layer="c9"), "layer must be"),
        (lambda: hmax.to_torch("stock", trainable="all"), "trainable must be"),
        (lambda: hmax.to_torch(hmax.baselines.HOGWindowSVM()), "no HMAX model"),
    ],
)
def test_bad_input_is_explained(act, cause):
    with pytest.raises(ValueError, match=cause):
        act()


def test_without_pytorch_it_says_how_to_get_it():
    code = "import sys, hmax; hmax.HMAX; sys.modules['torch'] = None; hmax.to_torch('stock')"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert 'pip install ".[torch]"' in result.stderr
