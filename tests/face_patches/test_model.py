import pickle

import numpy as np
import pytest
from PIL import Image
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import hmax
from hmax import face_patches as fp
from hmax.face_patches import FacePatchModel
from hmax.stimuli import render_head


def turning(people, **settings):
    yaws = range(-90, 91, 30)
    settings |= {"size": 64, "eye_distance": 12, "skin": 0.75}
    return np.array([[render_head(i, yaw=yaw, **settings) for yaw in yaws] for i in people])


@pytest.fixture(scope="module")
def heads():
    return turning(range(100, 120))


@pytest.fixture(scope="module")
def symmetric():
    return turning(range(4), asymmetry=0)


@pytest.mark.parametrize("nonlinearity", ["abs", "square"])
@pytest.mark.parametrize("pooling", ["mean", "max", "energy"])
def test_responses_follow_the_definitions(nonlinearity, pooling):
    images = np.random.default_rng(0).random((3, 5, 8, 9))
    x = images.reshape(3, 5, -1) - images.mean(axis=(2, 3))[..., None]
    x /= np.linalg.norm(x, axis=2, keepdims=True)
    al = np.abs(np.einsum("vd,bkd->vbk", x[2], np.linalg.svd(x[:2])[2][:, :3]))
    al **= 1 + (nonlinearity == "square")
    am = {"mean": al.mean(2), "max": al.max(2), "energy": np.sqrt((al**2).mean(2))}[pooling]

    model = FacePatchModel(n_components=3, nonlinearity=nonlinearity, pooling=pooling)
    found = model.fit(images[:2]).responses(images[2])
    expected = {"input": x[2], "ml_mf": x[2] @ x[:2].reshape(10, -1).T, "al": al, "am": am}
    for stage, values in expected.items():
        np.testing.assert_allclose(found[stage], values.reshape(5, -1), atol=1e-5)


@pytest.mark.parametrize("features", ["pixels", "c1"])
@pytest.mark.parametrize("fields", [{}, {"n_strips": 2, "max_shift": 0.1}])
def test_symmetric_heads_give_exact_parity_and_mirror_tuning(symmetric, features, fields):
    model = FacePatchModel(features, n_components=4, **fields).fit(symmetric[:2])
    for templates in model.templates_:
        np.testing.assert_allclose(np.abs(fp.parity(templates)), 1, atol=1e-3)
    responses = model.responses(symmetric[2:])
    np.testing.assert_allclose(responses["al"], responses["al"][:, ::-1], atol=1e-3)
    assert fp.mirror_index(responses["al"]) == pytest.approx(1, abs=1e-4)
    assert fp.mirror_index(responses["ml_mf"]) < 0


@pytest.mark.parametrize(
    "control", [{"templates": "frames"}, {"templates": "random"}, {"nonlinearity": "none"}]
)
def test_controls_give_no_mirror_tuning_even_from_reflected_books(heads, control):
    model = FacePatchModel(reflect=True, random_state=0, **control).fit(heads[:10])
    assert fp.mirror_index(model.responses(heads[10:])["al"]) < 0.1


def test_reflection_makes_good_a_one_sided_book(heads):
    one_sided, reflected = (
        fp.mirror_index(FacePatchModel(reflect=on).fit(heads[:10, 3:]).responses(heads[10:])["al"])
        for on in (False, True)
    )
    assert one_sided < 0.4 < 0.9 < reflected


def test_shifting_fields_find_a_moved_pattern():
    image = np.random.default_rng(0).random((1, 1, 30, 30))
    moved = np.roll(image, (2, -3), (2, 3))
    assert FacePatchModel(max_shift=0.1).fit(image).transform(moved) == pytest.approx(1)
    assert FacePatchModel().fit(image).transform(moved) < 0.2


def test_centring_and_whitening_each_help_on_unseen_faces(heads):
    areas = [
        fp.same_different_auc(
            FacePatchModel("c1", signature=s).fit(heads[:12]).transform(heads[12:])
        )
        for s in ("raw", "centred", "whitened")
    ]
    assert areas == sorted(areas)
    assert areas[-1] > 0.85


def test_ways_of_passing_books_agree(heads, tmp_path):
    books = [heads[0], heads[1, :4], heads[2, 1:]]
    paths = [[tmp_path / f"{i}-{k}.png" for k in range(len(book))] for i, book in enumerate(books)]
    for path, frame in zip(np.concatenate(paths), np.concatenate(books), strict=True):
        Image.fromarray(frame).save(path)
    model = FacePatchModel(signature="whitened")
    expected = model.fit(books).transform(heads[3])
    labels = np.repeat(["a", "b", "c"], [7, 4, 6])
    order = np.random.default_rng(0).permutation(17)
    for images, y in (paths, None), (np.concatenate(books)[order] * 1e30, labels[order]):
        np.testing.assert_allclose(model.fit(images, y).transform(heads[3]), expected, atol=2e-3)


def test_an_image_gets_one_signature_in_any_batch(heads):
    model = FacePatchModel(signature="whitened").fit(heads[:5])
    batch = model.transform(np.stack([heads, heads]))
    assert (batch.shape, batch.dtype) == ((2, 20, 7, 5), np.float32)
    np.testing.assert_allclose(model.transform(heads[19, 6]), batch[1, 19, 6], atol=1e-3)


def test_a_flat_image_drives_nothing(heads):
    responses = FacePatchModel().fit(heads[:2]).responses(np.full((64, 64), 77))
    assert not any(units.any() for units in responses.values())


def test_it_is_an_estimator(heads, tmp_path):
    frames, people = heads[:4].reshape(-1, 64, 64), np.repeat(list("abcd"), 7)
    pipeline = make_pipeline(FacePatchModel.tolerant(n_strips=2), KNeighborsClassifier(1))
    left = np.arange(28) % 7 <= 3
    assert clone(pipeline).fit(frames[left], people[left]).score(frames[~left], people[~left]) == 1
    with pytest.raises(NotFittedError):
        pipeline[0].transform(frames)

    model = pipeline[0].fit(frames, people)
    signatures = model.transform(heads[5])
    assert len(model.get_feature_names_out()) == signatures.shape[1] == 3 * 2 * 4
    hmax.save(model, tmp_path / "model.hmax")
    for copy in pickle.loads(pickle.dumps(model)), hmax.load(tmp_path / "model.hmax"):
        np.testing.assert_array_equal(copy.transform(heads[5]), signatures)


BOOKS = np.random.default_rng(0).random((2, 3, 16, 16))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: FacePatchModel().fit(BOOKS[0]), "without y"),
        (lambda: FacePatchModel().fit([]), "non-empty"),
        (lambda: FacePatchModel().fit(BOOKS[0], [1, 2]), "one label"),
        (lambda: FacePatchModel().fit(BOOKS * np.nan), "NaN"),
        (lambda: FacePatchModel().fit(np.ones((2, 16, 16, 3))), "without y"),
        (lambda: FacePatchModel().fit([BOOKS[0], BOOKS[1, :, :9]]), "of one size"),
        (lambda: FacePatchModel(pooling="sum").fit(BOOKS), "pooling"),
        (lambda: FacePatchModel(reflect="no").fit(BOOKS), "reflect"),
        (lambda: FacePatchModel(signature="centred").fit(BOOKS), "three or more"),
        (lambda: FacePatchModel().fit(BOOKS).transform(BOOKS[..., :9]), "16 x 16"),
        (lambda: FacePatchModel().fit(BOOKS).responses(BOOKS, ["v4"]), "layer must be"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises(ValueError, match=message):
        call()
