"""The code in the README and the manual works. A block tagged `python no-run` is left out."""

import re
import shlex
import shutil
import textwrap
from pathlib import Path

import click
import pytest
from PIL import Image

import hmax
from hmax.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    """Each block, after as many blank lines as make a traceback give the page's line numbers."""
    text = page.read_text(encoding="utf-8")
    found = re.finditer(rf"^ *```(?:{language})\n(.*?)^ *```$", text, re.MULTILINE | re.DOTALL)
    return ["\n" * text.count("\n", 0, each.start(1)) + textwrap.dedent(each[1]) for each in found]


def commands(page):
    script = "\n".join(blocks(page, "sh|bash")).replace("\\\n", " ")
    return [shlex.split(line, comments=True) for line in re.findall(r"^hmax (.*)", script, re.M)]


def pages_with(find):
    return pytest.mark.parametrize("page", list(filter(find, PAGES)), ids=lambda page: page.name)


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    """What the pages take a reader to have: stimuli/ and classes/<name>/."""
    root = tmp_path_factory.mktemp("pictures")
    faces = hmax.stimuli.faces(6, random_state=0)
    scenes = hmax.stimuli.scene_crops(6, random_state=0)
    for name, images in {"face": faces, "scene": scenes}.items():
        for folder in (root / "stimuli", root / "classes" / name):
            folder.mkdir(parents=True, exist_ok=True)
            for index, image in enumerate(images):
                Image.fromarray(image).save(folder / f"{name}{index}.png")
    return root


@pytest.mark.slow
@pages_with(lambda page: blocks(page, "python"))
def test_the_python_blocks_of_a_page_run_in_order(page, pictures, tmp_path, monkeypatch):
    if page.stem == "pytorch":
        pytest.importorskip("plenoptic")
    monkeypatch.chdir(shutil.copytree(pictures, tmp_path / "reader"))
    namespace = {"__name__": "__main__"}
    for block in blocks(page, "python"):
        exec(compile(block, page, "exec"), namespace)


@pages_with(commands)
def test_the_commands_and_options_of_a_page_exist(page):
    for words in commands(page):
        command = main
        while isinstance(command, click.Group) and words and not words[0].startswith("-"):
            command = command.commands[words.pop(0)]
        command.make_parser(click.Context(command)).parse_args(words)


@pytest.mark.skipif(not (ROOT / "hmax").is_dir(), reason="pages link into the source")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_of_a_page_lead_to_files(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    links = re.findall(r"\]\((?!\w+:)([^)#]+)[^)]*\)", prose)
    assert [link for link in links if not (page.parent / link).exists()] == []
