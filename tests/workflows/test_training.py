import shutil
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.datasets import load_digits
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import hmax
from hmax._workflows.features import features
from hmax._workflows.predictions import predict
from hmax._workflows.training import learn, train

SMALL = hmax.HMAXClassifier(n_prototypes=8, patch_size=3, n_parts=8, image_size=64, random_state=0)
LABELS = ["across"] * 6 + ["down"] * 6


def test_class_folders_give_a_classifier_and_a_score(folder):
    result = train(folder, model=SMALL, folds=3)
    assert (result.score, result.folds, result.labels.tolist()) == (1, 3, LABELS)
    assert predict(result.model, folder).labels.tolist() == LABELS
    assert not hasattr(SMALL, "classes_")


def test_the_score_comes_from_images_that_were_not_trained_on(gratings, monkeypatch):
    class Memoriser(hmax.HMAXClassifier):
        def fit(self, images, y):
            self.seen_ = {image.tobytes(): label for image, label in zip(images, y, strict=True)}
            return self

        def predict(self, images):
            return [self.seen_.get(image.tobytes(), "common") for image in images]

    result = train(gratings, ["common"] * 9 + ["rare"] * 3, model=Memoriser())
    assert (result.score, result.folds) == (0.5, 3)


def test_folds_that_share_their_features_score_as_separate_fits_do():
    class FittedAnew(hmax.HMAXClassifier):
        pass

    images, labels = (digits := load_digits()).images[:150], digits.target[:150]
    settings = SMALL.get_params() | {"augment": "blur", "image_size": 48, "n_parts": 32}
    shared = train(images, labels, model=hmax.HMAXClassifier(**settings), folds=2)
    apart = train(images, labels, model=FittedAnew(**settings), folds=2)
    assert shared.score == pytest.approx(apart.score, abs=0.06)
    np.testing.assert_allclose(shared.model.coef_, apart.model.coef_, atol=1e-6)
    shuffled = np.random.default_rng(0).permutation(labels)
    assert train(images, shuffled, model=hmax.HMAXClassifier(**settings), folds=2).score < 0.2


def test_the_confusion_matrix_and_each_class_s_scores(tmp_path):
    labels, given = np.array(list("aaab=")), np.array(list("aabba"))
    model = SimpleNamespace(classes_=np.unique(labels))
    result = hmax.Training(model, 0.0, list("12345"), labels, given, 2, 5)
    assert result.confusion.tolist() == [[0, 1, 0], [0, 2, 1], [0, 0, 1]]
    np.testing.assert_allclose(result.by_class["recall"], [0, 2 / 3, 1])
    np.testing.assert_allclose(result.by_class["precision"], [np.nan, 2 / 3, 1 / 2])
    result.save_confusion(tmp_path / "c.csv")
    table = pd.read_csv(tmp_path / "c.csv", index_col="class")
    assert table.index.tolist() == ["'=", "a", "b"]
    assert table.loc["a", ["images", "given_a", "given_b"]].tolist() == [3, 2, 1]


def test_every_way_of_giving_labels(folder, gratings, tmp_path, caplog):
    def labels_of(*arguments, **options):
        result = train(*arguments, model=SMALL, folds=0, **options)
        return result.labels.tolist()

    assert labels_of([folder / "across", folder / "down"]) == LABELS
    assert labels_of(sorted(folder.glob("*/*.png"))) == LABELS
    np.save(tmp_path / "across.npy", gratings[:6])
    np.save(tmp_path / "down.npy", gratings[6:])
    assert labels_of([tmp_path / "across.npy", tmp_path / "down.npy"]) == LABELS

    table = tmp_path / "labels.csv"
    table.write_text("File;Way;N\nclasses/down/9.png;d;1\nclasses/across/10.png;a;2\n")
    assert labels_of(table, label_column="way") == ["d", "a"]
    assert labels_of(folder, table, label_column="way") == ["a", "d"]
    assert "Left out 10 image(s)" in caplog.text


def test_unusable_labels_are_explained(folder, gratings, tmp_path):
    (tmp_path / "gone.csv").write_text("file,label\n8.png,a\n")
    (tmp_path / "twice.csv").write_text("file,label\nclasses/down/8.png,a\n./classes/down/8.png,b")
    for arguments, cause in [
        ([folder / "down"], "8.png has no class"),
        ([gratings], "one label for each"),
        ([gratings, [0, 1]], "one label for each"),
        ([gratings, [0] * 12], "two or more"),
        ([gratings, [0] * 11 + [1]], "class 1 has one image"),
        ([tmp_path / "gone.csv"], "line 2: there is no image file"),
        ([tmp_path / "twice.csv"], "also at .*line 2"),
    ]:
        with pytest.raises(ValueError, match=cause):
            train(*arguments, model=SMALL)


def test_an_image_that_is_too_small_is_named(folder):
    Image.new("L", (3, 3)).save(folder / "down/tiny.png")
    with pytest.raises(ValueError, match=r"down/tiny.png .*too small"):
        learn(folder)


def test_a_saved_model_remembers_how_its_images_were_resized_but_not_its_threads(folder, tmp_path):
    hmax.save(train(folder, model=SMALL, folds=0, size=48, n_threads=1).model, tmp_path / "m.hmax")
    remembered = predict(tmp_path / "m.hmax", folder).scores
    np.testing.assert_array_equal(remembered, predict(tmp_path / "m.hmax", folder, size=48).scores)
    assert (remembered != predict(tmp_path / "m.hmax", folder, size=64).scores).all()
    assert hmax.load(tmp_path / "m.hmax").n_threads is None


def test_learning_from_a_folder_is_fitting(folder, gratings, model):
    learned = learn(folder, hmax.HMAX(**model.get_params()))
    np.testing.assert_array_equal(features(folder, model=learned), model.transform(gratings))


def test_predictions_are_the_classifier_s_own(gratings, model):
    for labels in (LABELS, ["=a", "b", "-1"] * 4):
        classifier = train(gratings, labels, model=SMALL, folds=0).model
        found = predict(classifier, gratings)
        np.testing.assert_array_equal(found.labels, classifier.predict(gratings))
    assert '"=a"' not in found.to_csv()
    with pytest.raises(ValueError, match="classifier"):
        predict(model, gratings)


@pytest.fixture
def people(tmp_path):
    """Twelve people with three nearly equal photographs each, in two classes that mean nothing."""
    rng, lines = np.random.default_rng(0), ["file,label,person"]
    for person, image in enumerate(hmax.stimuli.scene_crops(12, 64, random_state=0)):
        folder = tmp_path / "people" / "ab"[person % 2] / f"p{person}"
        folder.mkdir(parents=True)
        for shot in range(3):
            noisy = (image + rng.normal(0, 1, image.shape)).clip(0, 255).astype(np.uint8)
            Image.fromarray(noisy).save(folder / f"{shot}.png")
            lines.append(f"{folder.relative_to(tmp_path)}/{shot}.png,{'ab'[person % 2]},p{person}")
    (tmp_path / "table.csv").write_text("\n".join(lines))
    (tmp_path / "groups.csv").write_text("\n".join(",".join(x.split(",")[::2]) for x in lines))
    return tmp_path / "people"


def test_groups_keep_a_person_in_one_fold(people):
    model, table = (
        make_pipeline(hmax.StandardHMAX(), SVC(C=1e6, gamma=10)),
        people.parent / "table.csv",
    )
    assert train(people, model=model).score > 0.9
    by_name = {name: name.split("/")[1] for name in hmax.open_images(people).names}
    for arguments, groups in [
        ([people], "folder"),
        ([people], by_name),
        ([people], list(by_name.values())),
        ([people], people.parent / "groups.csv"),
        ([people, table], "person"),
        ([table], "person"),
    ]:
        assert train(*arguments, model=model, groups=groups).score < 0.8
    with pytest.raises(ValueError, match="all in one group"):
        train(people, model=model, groups=[name[0] for name in by_name])


def test_train_and_test_folders_give_the_score(folder, tmp_path, caplog):
    for path in folder.glob("*/*.png"):
        half = "Test" if path.stem in ("8", "9") else "train"
        (tmp_path / "split" / half / path.parent.name).mkdir(parents=True, exist_ok=True)
        shutil.copy(path, tmp_path / "split" / half / path.parent.name)
    split = tmp_path / "split"
    (split / "Test/down/9.png").rename(split / "Test/across/7.png")  # so one answer is "wrong"
    for images in split, [split / "train", split / "Test"]:
        result = train(images, model=SMALL, folds=0)
        assert (result.n_trained, len(result.names), result.folds) == (8, 4, 0)
        assert result.score == pytest.approx((2 / 3 + 1) / 2)
    assert not caplog.text
    shutil.copy(split / "train/down/10.png", split / "Test/down")
    train(split, model=SMALL)
    assert "down/10.png, have a copy" in caplog.text
    (split / "Test/down").rename(split / "Test/aslant")
    with pytest.raises(ValueError, match="'aslant' has no training images"):
        train(split, model=SMALL)


def test_a_class_is_not_dropped_silently(folder):
    (folder / "aslant").mkdir()
    (folder / "aslant" / "1.cr2").touch()
    with pytest.raises(ValueError, match=r"aslant holds no images.*class would be lost"):
        train(folder, model=SMALL)


def test_images_are_reduced_as_they_are_read(tmp_path):
    large = hmax.stimuli.scene_crops(2, 1500, random_state=0)
    for index in range(40):
        (tmp_path / "ab"[index % 2]).mkdir(exist_ok=True)
        Image.fromarray(large[index % 2]).save(tmp_path / "ab"[index % 2] / f"{index}.jpg")
    tracemalloc.start()
    train(tmp_path, model=SMALL, folds=0, n_threads=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * large[0].nbytes


def test_a_pipeline_remembers_its_size_too(folder):
    model = make_pipeline(hmax.StandardHMAX(), SVC())
    trained = train(folder, model=model, folds=0, size=40).model
    np.testing.assert_array_equal(
        predict(trained, folder).scores, predict(trained, folder, size=40).scores
    )
    assert (predict(trained, folder).scores != predict(trained, folder, size=64).scores).all()
