import pytest

from hmax._images.folders import list_folder


def list_images(folder):
    return list_folder(folder).images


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
    touch(tmp_path, "a.png", "b.cr2")
    assert list_images(tmp_path) == ["a.png"]
    assert "b.cr2" in caplog.text


def test_links_are_followed_but_not_in_circles(tmp_path):
    touch(tmp_path, "real/a.png", "top/b.png")
    (tmp_path / "top/linked").symlink_to(tmp_path / "real")
    (tmp_path / "top/loop").symlink_to(tmp_path / "top")
    (tmp_path / "top/broken.png").symlink_to(tmp_path / "gone.png")
    assert list_images(tmp_path / "top") == ["b.png", "broken.png", "linked/a.png"]


def test_a_folder_without_images_is_an_error(tmp_path):
    with pytest.raises(ValueError, match="holds no PNG"):
        list_images(tmp_path)


@pytest.mark.parametrize(
    "stems",
    [
        ["c_0.05", "c_0.1", "c_0.25", "c_1", "c_1.5", "c_10"],
        ["yaw_-90", "yaw_-7.5", "yaw_0", "yaw_7.5", "yaw_90"],
        ["-30", "-5", "0", "5"],
        ["a-1", "a-2", "a-10"],
        ["2020.2.10", "2020.10.2"],
    ],
)
def test_numbers_sort_by_their_value(tmp_path, stems):
    names = [f"{stem}.png" for stem in stems]
    touch(tmp_path, *names)
    assert list_images(tmp_path) == names


def test_thumbnails_and_recycle_bins_are_no_stimuli(tmp_path):
    kept = ["a.png", "thumbs/b.png"]
    folders = ["@eaDir/a.png", "$RECYCLE.BIN/S-1", "thumbs/#recycle", "__MACOSX", ".Trash-1000"]
    touch(tmp_path, *kept, *(f"{folder}/x.png" for folder in folders))
    assert list_images(tmp_path) == kept


def test_arrays_are_the_images_only_where_there_are_no_pictures(tmp_path, caplog):
    touch(tmp_path, "1.npy", "2.npy")
    assert list_images(tmp_path) == ["1.npy", "2.npy"]
    touch(tmp_path, "a.png")
    assert list_images(tmp_path) == ["a.png"]
    assert "1.npy" in caplog.text
