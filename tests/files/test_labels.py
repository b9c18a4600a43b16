import numpy as np
import pandas as pd
import pytest

from hmax._files.label_tables import read_labels
from hmax._images.labels import Finder, one_for_each, one_spelling
from hmax._images.parts import StillFile
from hmax._images.source import ImageSource

EXPECTED = [("a.png", "cat"), ("sub/é.png", "007")]


def read(tmp_path, content, column=None):
    path = tmp_path / "labels.csv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_labels(path, lambda cell: cell.lower().endswith(".png"), column)


def source_of(*names):
    return ImageSource(list(names), [(StillFile(f"/data/set/{name}"), [0]) for name in names])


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
        "Bild;Art\na.png;cat\nsub/é.png;007\n",
        "My stimuli\nanimal,img\ncat,a.png\n007,sub/é.png\n",
        "a.png,cat\nsub/é.png,007\n",
        ",0\na.png,cat\nsub/é.png,007\n",
        "name,photo,class\nTom,a.png,cat\nRex,sub/é.png,007\n",
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    assert [row[1:] for row in read(tmp_path, text)] == EXPECTED


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no header"),
        ("one,two\nthree,four\n", "no header"),
        (b"PK\3\4 a workbook", "spreadsheet.*CSV UTF-8"),
        ("file,label\n", "no rows"),
        ("file,label\na.png,cat\nb.png\n", "line 3 has no label"),
        ("file,label\n,cat\n", "line 2 has no file name"),
        ("file,label\na.png,cat, large\n", "line 2 has more cells"),
        ('file,label\na.png,"cat\nb.png,dog\n', "line 3 .*several lines"),
        ("file,age,sex\na.png,3,f\n", "label_column"),
        ("file,label,class\na.png,3,f\n", "label_column"),
        ("file,label\né.png,cat\n".encode("cp1252"), "CSV UTF-8"),
        ("file,label\na.png,cat\n".encode("utf-16"), "CSV UTF-8"),
    ],
)
def test_unclear_tables_are_refused(tmp_path, content, cause):
    with pytest.raises(ValueError, match=f"labels.csv: .*{cause}"):
        read(tmp_path, content)


def test_choosing_the_label_column(tmp_path):
    assert read(tmp_path, "file,age,Sex\na.png,3,f\n", "sex")[0].label == "f"


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        (["cat", "cat", "Cat", " cat\xa0", "cat."], ["cat"] * 5),
        (["caf\xe9", "cafe\u0301", "sea  lion", "sea lion"], ["caf\xe9"] * 2 + ["sea lion"] * 2),
        (["1", "1", "1.0", 1, "2"], ["1"] * 4 + ["2"]),
        (["a", "A", "1.1", "1.10"], ["a", "A", "1.1", "1.10"]),
    ],
)
def test_two_spellings_make_one_class(typed, meant):
    assert one_spelling(typed).tolist() == meant


@pytest.mark.parametrize("missing", [np.nan, None, pd.NA, "NA", "#N/A", "nan", " ", "#REF!"])
def test_a_missing_label_names_its_image(missing):
    for labels in ["cat", missing], {"a.png": "cat", "b.png": missing}:
        with pytest.raises(ValueError, match=r"b\.png.* missing label"):
            one_for_each(labels, source_of("a.png", "b.png"))


def test_labels_are_matched_by_name_only_where_they_name_images():
    source = source_of("2.png", "10.png")
    for index, expected in [(["10.png", "2.png"], "ba"), (["10", "2"], "ba"), (["x", "y"], "ab")]:
        assert "".join(one_for_each(pd.Series(["a", "b"], index), source)) == expected
    assert "".join(one_for_each(pd.Series(["a", "b"], [1, 0]), source)) == "ab"
    with pytest.raises(ValueError, match=r"'3\.png' matches no image"):
        one_for_each(pd.Series(["a", "b"], ["10.png", "3.png"]), source)


def test_rows_find_their_images(tmp_path):
    def match(*rows):
        table = read(
            tmp_path, "file,label\n" + "".join(f"{row},{i}\n" for i, row in enumerate(rows))
        )
        found = Finder(source_of(*names)).match(table)
        return sorted(found, key=found.get)

    names = ["a/1.png", "b/1.png", "b/2.PNG", "e\u0301.png", "-45.png"]
    assert match("2", "./a/1.png", "é.png", "b\\1", "'-45.png") == [2, 0, 3, 1, 4]
    assert match("set/a/1.png", "/data/set/b/2.png") == [0, 2]
    for rows, cause in [(["1.png"], "could be"), (["3.png"], "no image"), (["2", "b/2"], "line 2")]:
        with pytest.raises(ValueError, match=cause):
            match(*rows)
