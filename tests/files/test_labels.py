import pytest

from hmax.files.labels import match_rows, read_labels

EXPECTED = [("a.png", "cat"), ("sub/é.png", "007")]


def read(tmp_path, content, column=None):
    path = tmp_path / "labels.csv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_labels(path, column)


@pytest.mark.parametrize(
    "text",
    [
        "file,label\na.png,cat\nsub/é.png,007",
        "\ufeffFile;LABEL\r\n\r\na.png;cat\r\n;\r\nsub\\é.png;007\r\n",
        "sep=;\nMy stimuli, by name\n\nClass;File name;;\ncat;a.png;;\n007;sub/é.png;;\n",
        'image\tanimal\r"a.png"\t"cat"\rsub/é.png\t007\r',
        ' name, file, size, label \nTom, "a.png", "1,5", cat \nRex, sub/é.png, 2, 007\n',
        "file,label\na.png,cat\n\ufefffile,label\nsub/é.png,007\n",
        '"";"file";"label"\n"1";"a.png";"cat"\n"2";"sub/é.png";"007"\n',
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    assert [row[1:] for row in read(tmp_path, text)] == EXPECTED


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no header"),
        ("a.png,cat\n", "no header"),
        ("file,label\n", "no rows"),
        ("file,label\na.png,cat\nb.png\n", "line 3 has no label"),
        ("file,label\n,cat\n", "line 2 has no file name"),
        ("file,label\na.png,cat, large\n", "line 2 has more cells"),
        ('file,label\na.png,"cat\nb.png,dog\n', "line 3 .*several lines"),
        ("file,age,sex\na.png,3,f\n", "--label-column"),
        ("file,label,class\na.png,3,f\n", "--label-column"),
        ("file,label\né.png,cat\n".encode("cp1252"), "CSV UTF-8"),
        ("file,label\na.png,cat\n".encode("utf-16"), "CSV UTF-8"),
    ],
)
def test_unclear_tables_are_refused(tmp_path, content, cause):
    with pytest.raises(ValueError, match=f"labels.csv: .*{cause}"):
        read(tmp_path, content)


def test_choosing_the_label_column(tmp_path):
    assert read(tmp_path, "file,age,Sex\na.png,3,f\n", "sex")[0].label == "f"


def test_labels_that_differ_only_in_case_are_pointed_out(tmp_path, caplog):
    read(tmp_path, "file,label\na.png,cat\nb.png,Cat\n")
    assert "'Cat' and 'cat'" in caplog.text


def test_rows_find_their_images(tmp_path):
    def match(*rows):
        table = read(tmp_path, "file,label\n" + "".join(f"{row},x\n" for row in rows))
        return match_rows("labels.csv", table, names, [f"/data/set/{name}" for name in names])

    names = ["a/1.png", "b/1.png", "b/2.PNG", "e\u0301.png", "-45.png"]
    assert match("2", "./a/1.png", "é.png", "b\\1", "'-45.png") == [2, 0, 3, 1, 4]
    assert match("set/a/1.png", "/data/set/b/2.png") == [0, 2]
    for rows, cause in [(["1.png"], "could be"), (["3.png"], "no image"), (["2", "b/2"], "line 2")]:
        with pytest.raises(ValueError, match=cause):
            match(*rows)
