import base64
import io
import json
import re

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

from hmax.experiments._report import Claim, Picture, Section, Table, write_report


def write(out, text="text", results=None):
    blocks = [text, Table([text], [[text, np.float32(0.25), np.nan, 3]], text)]
    blocks.append(Picture(Figure(figsize=(2, 1)), text))
    claims = [Claim(text, text, held) for held in (np.True_, np.False_, None)]
    sections = [Section(text, blocks)]
    path = write_report(
        out, results or {}, title=text, summary=text, claims=claims, sections=lambda: sections
    )
    return path.read_text(encoding="utf-8")


def test_results_are_strict_json(tmp_path):
    write(tmp_path / "new", results={"auc": {np.int64(5): np.array([0.5, np.nan, np.inf])}})
    results = json.loads((tmp_path / "new/results.json").read_text())
    assert results["auc"] == {"5": [0.5, None, None]}
    assert [claim["held"] for claim in results["claims"]] == [True, False, None]


def test_the_page_holds_its_verdicts_numbers_and_pictures(tmp_path):
    page = write(tmp_path)
    assert "1 of 3 held" in page
    assert re.findall(r'verdict \w+">([^<]+)', page) == ["held", "did not hold", "not tested"]
    assert "<td>0.250</td><td>\N{EN DASH}</td><td>3</td>" in page
    (source,) = re.findall(r'src="([^"]+)"', page)
    png = base64.b64decode(source.removeprefix("data:image/png;base64,"))
    assert Image.open(io.BytesIO(png)).size == (260, 130)


def test_text_stays_text(tmp_path):
    page = write(tmp_path, '"><script>{{ 7 * 7 }}')
    assert "<script" not in page
    assert "&lt;script&gt;{{ 7 * 7 }}" in page


def test_results_survive_a_picture_that_cannot_be_drawn(tmp_path, monkeypatch):
    monkeypatch.setattr(Figure, "savefig", lambda *arguments, **options: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        write(tmp_path, results={"auc": 0.5})
    assert json.loads((tmp_path / "results.json").read_text())["auc"] == 0.5
