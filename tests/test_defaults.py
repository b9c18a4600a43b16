"""The defaults give right answers on stimuli as researchers make them."""

import io

import numpy as np
import pytest
import skimage.data
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageDraw, ImageFont
from scipy.stats import spearmanr

import hmax
from hmax._images.levels import mend_defects

SCENES = hmax.stimuli.scene_crops(16, 128, split="test", random_state=0)
GRATING = np.cos(np.arange(96) * 2 * np.pi / 12) * np.ones((96, 1))


def nearest_own(originals, altered, **options):
    count = len(originals)
    distances = hmax.rdm([*originals, *altered], **options).values[count:, :count]
    return np.mean(distances.argmin(axis=1) == np.arange(count))


def at_half_size(image):
    frame = Image.new("RGB", image.shape[1::-1], (128, 128, 128))
    small = Image.fromarray(image).reduce(2)
    frame.paste(small, (small.width // 2, small.height // 2))
    return frame


@pytest.fixture(scope="module")
def learned():
    return hmax.learn(
        hmax.stimuli.scene_crops(20, random_state=1), hmax.HMAX(n_prototypes=100, random_state=0)
    )


@pytest.mark.slow
def test_the_92_objects(data_dir):
    data = np.load(data_dir / "objects92.npz")
    objects, pairs = data["images"], np.triu_indices(92, 1)
    assert nearest_own(objects, 128 + (objects - 128.0) / 3) >= 0.95
    assert nearest_own(objects, list(map(at_half_size, objects))) >= 0.9
    rdm = hmax.rdm(data_dir / "objects92.npz").values
    assert spearmanr(rdm[pairs], data["monkey_it"][pairs]).statistic >= 0.22
    standard = hmax.StandardHMAX()
    blank = standard.transform([np.full((175, 175), 128)])
    assert np.isclose(standard.transform(objects), blank, atol=1e-5).mean() < 0.01


def test_c1_grows_with_contrast_and_c2_tolerates_it(learned):
    faint = 128 + (SCENES - 128.0) / 3
    for model in hmax.get_model("stock"), learned:
        assert nearest_own(SCENES, faint, model=model) == 1
        c1 = [model.c1(0.5 + contrast * GRATING / 2)[0].mean() for contrast in (0.01, 0.1, 1)]
        assert c1[2] > 2 * c1[1] > 4 * c1[0]


@pytest.mark.parametrize(("ink", "paper"), [(255, 0), (90, 0), (0, 255)])
def test_jpeg_noise_is_not_signal(ink, paper, learned):
    clean, packed = [], []
    for digit in "0123456789":
        image, file = Image.new("L", (96, 96), paper), io.BytesIO()
        ImageDraw.Draw(image).text((48, 48), digit, ink, ImageFont.load_default(60), anchor="mm")
        image.save(file, "JPEG", quality=95)
        clean.append(image)
        packed.append(Image.open(file))
    for model in "stock", "standard", learned:
        assert nearest_own(clean, packed, model=model) == 1


def test_stock_has_its_own_size_and_keeps_an_image_s_shape():
    model, wide = hmax.get_model("stock"), np.tile(SCENES[0], 4)
    assert model.c1(SCENES[0, :20, :20])[0].shape == (8, 48, 48)
    assert model.c1(wide)[0].shape == (8, 24, 96)
    assert hmax.features([wide], layer="pixels", size="native").values.size == wide.size
    assert np.isfinite(model.transform([np.ones((1, 1)), SCENES[0, :2], wide.T[:, :3]])).all()


@pytest.mark.parametrize(
    "signed",
    [
        GRATING,
        GRATING / 100,
        (SCENES[0] - SCENES[0].mean()) / 255,
        np.where(GRATING > 0.99, -1.0, 1),
    ],
    ids=["full", "faint", "centred", "dark on white"],
)
def test_a_signed_image_needs_its_range(signed):
    for model in hmax.get_model("stock"), hmax.HMAX(), hmax.StandardHMAX():
        with pytest.raises(ValueError, match="pixel_range"):
            model.c1(signed)
        expected = model.c1((signed + 1) / 2)[0]
        model.set_params(preparation=hmax.Preparation(pixel_range=(-1, 1)))
        assert_allclose(model.c1(signed)[0], expected, atol=1e-4)
    with pytest.warns(UserWarning, match="pixel_range"):  # a classic preset keeps its numbers
        hmax.HMAX("gabor").c1(signed)


def test_undershoot_from_resampling_is_not_a_signed_image():
    lines = np.zeros((40, 40), np.float32)
    lines[10:30, 20] = lines[5, 5:35] = lines[25:35, 5:15] = 1
    ringing = np.asarray(Image.fromarray(lines).resize((150, 150), Image.Resampling.LANCZOS))
    assert ringing.min() < -0.1
    assert nearest_own([lines, lines.T], [ringing, ringing.T]) == 1


def as_from_a_camera(images, pedestal=0, hot=0, dead=0):
    frames, rng = images.astype(np.uint16) * 4 + pedestal, np.random.default_rng(0)
    for frame in frames:
        for level, count in (65535, hot), (0, dead):
            frame[tuple(rng.integers(min(frame.shape), size=(2, count)))] = level
    return frames


FAULTS = [{"hot": 1}, {"hot": 7}, {"pedestal": 30_000}, {"pedestal": 5000, "hot": 2, "dead": 2}]


@pytest.mark.parametrize("faults", FAULTS)
def test_a_camera_s_faults_have_no_effect_to_speak_of(faults):
    assert nearest_own(SCENES, as_from_a_camera(SCENES, **faults)) == 1
    photo = skimage.data.astronaut()[:256, 100:356].mean(axis=2).astype(np.uint8)
    [clean], [found] = map(hmax.detect_faces, [photo, *as_from_a_camera(photo[None], **faults)])
    assert_allclose([*found.box, found.score], [*clean.box, clean.score], atol=1)
    small = {"n_prototypes": 8, "n_parts": 8, "augment": (), "C": 10, "random_state": 0}
    classifier = hmax.HMAXClassifier(**small).fit(SCENES, np.arange(16) % 2)
    scores = classifier.decision_function(as_from_a_camera(SCENES, **faults))
    assert_allclose(scores, classifier.decision_function(SCENES), atol=0.05)


def test_a_hot_pixel_beside_a_drawing_of_two_levels():
    drawing = 1000 * (SCENES[0] > np.median(SCENES[0])).astype(np.uint16)
    drawing[60:65, 60:65] = 0
    hot = drawing.copy()
    hot[62, 62] = 65535
    assert_array_equal(*hmax.features([drawing, hot]).values)


def test_what_a_stimulus_means_to_show_is_not_mended():
    dots = np.zeros((200, 200))
    dots[::50, ::50] = 1
    fixation = 0.5 + GRATING / 100 + np.random.default_rng(0).normal(0, 0.001, GRATING.shape)
    fixation[47:50, 47:50] = 1
    halftone = np.random.default_rng(0).random((1000, 1000))
    halftone[1::6, 1::6] = 9
    for image in dots, fixation, halftone, *SCENES, *hmax.stimuli.photographs():
        assert_array_equal(mend_defects(image), image)


@pytest.mark.parametrize("settings", [{}, {"matching": "correlation", "locality": 2.0}])
def test_a_patch_file_holds_all_that_the_model_knows(tmp_path, settings):
    learner = hmax.HMAX("contrast", n_prototypes=5, patch_size=(2, 3), random_state=0, **settings)
    model = hmax.learn(SCENES, learner, size=(40, 60), crop=True)
    hmax.write_patches(model.prototypes_, tmp_path / "p.mat")
    for prototypes in tmp_path / "p.mat", hmax.read_patches(tmp_path / "p.mat"), model.prototypes_:
        assert_array_equal(
            hmax.HMAX(prototypes=prototypes).transform(SCENES), model.transform(SCENES)
        )
        with pytest.raises(ValueError, match="were learned with"):
            hmax.HMAX("serre2002", prototypes).transform(SCENES)


def test_a_dictionary_may_move_to_other_bands_but_not_to_other_filters():
    assert hmax.HMAX("serre2007", "natural").transform(SCENES[:1]).shape == (1, 3200)
    for preset, name in ("serre2002", "natural"), ("gabor", "stock"), ("colour", "stock"):
        with pytest.raises(ValueError, match=r"were learned with .*Leave out `preset`"):
            hmax.HMAX(preset, name).transform(SCENES[:1])


def test_a_failed_fit_leaves_the_model_as_it_was(learned):
    before = learned.transform(SCENES)
    with pytest.raises(ValueError, match="too small"):
        learned.fit([np.ones((4, 4))])
    assert_array_equal(learned.transform(SCENES), before)
