import pytest

from hmax.files.folders import list_images


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def test_natural_order_through_nested_folders(tmp_path):
    names = [
        *("1.png", "02.JPG", "10.tiff", "face.png", "face 2.png", "Face9.png", "face10.png"),
        *("set2/b.bmp", "set2/deep/a.gif", "set10/a.webp", "été.png", "顔.PNG"),
    ]
    touch(tmp_path, *names)
    assert list_images(tmp_path) == names


def test_hidden_files_and_notes_are_skipped_quietly(tmp_path, caplog):
    touch(tmp_path, "a.png", "._a.png", ".cache/b.png", "Thumbs.db", "labels.csv", "README")
    assert list_images(tmp_path) == ["a.png"]
    assert not caplog.text


def test_a_file_that_might_be_a_picture_is_not_dropped_silently(tmp_path, caplog):
    touch(tmp_path, "a.png", "b.heic")
    assert list_images(tmp_path) == ["a.png"]
    assert "b.heic" in caplog.text


def test_links_are_followed_but_not_in_circles(tmp_path):
    touch(tmp_path, "real/a.png", "top/b.png")
    (tmp_path / "top/linked").symlink_to(tmp_path / "real")
    (tmp_path / "top/loop").symlink_to(tmp_path / "top")
    (tmp_path / "top/broken.png").symlink_to(tmp_path / "gone.png")
    assert list_images(tmp_path / "top") == ["b.png", "broken.png", "linked/a.png"]


def test_a_folder_without_images_is_an_error(tmp_path):
    with pytest.raises(ValueError, match="holds no PNG"):
        list_images(tmp_path)
