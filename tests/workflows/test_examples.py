import re
import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.slow
@pytest.mark.skipif(not EXAMPLES.is_dir(), reason="needs the source tree")
def test_the_examples_make_the_pictures_that_their_page_shows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for script in EXAMPLES.glob("*.py"):
        runpy.run_path(str(script))
    shown = re.findall(r"images/(\w+\.png)", (EXAMPLES / "README.md").read_text())
    assert sorted(path.name for path in tmp_path.glob("*.png")) == sorted(shown)
