import numpy as np
import pytest
from PIL import Image

import hmax
from hmax.workflows.features import features
from hmax.workflows.predictions import predict
from hmax.workflows.training import learn, train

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
    assert "left out 10 image(s)" in caplog.text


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
        ([tmp_path / "twice.csv"], "also on line 2"),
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
    with pytest.raises(ValueError, match="give an HMAX"):
        features(gratings, model=classifier)
