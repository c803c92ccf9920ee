"""The manual's examples run, and the output that it shows is true.

A fence marked `python` is run, in one namespace for each page, and one marked `py` is not. An `output` fence holds
exactly what the `python` fence before it prints.
"""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import matplotlib
import pytest

import linkfit as lk

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").glob("*.md"))]


def fences(page):
    """Each fence's language and text, and the number of lines before that text."""
    text = page.read_text("utf-8")
    for found in re.finditer(r"^```(\w*)[^\n]*\n(.*?)^```$", text, re.DOTALL | re.MULTILINE):
        yield found[1], found[2], text.count("\n", 0, found.start(2))


def lines(text):
    return [line.rstrip() for line in text.splitlines()]


# Some examples are there to show a warning.
@pytest.mark.filterwarnings("ignore::linkfit.LinkfitWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_print_what_is_shown(page, tmp_path, monkeypatch, capsys):
    matplotlib.use("Agg")
    monkeypatch.chdir(tmp_path)
    namespace, printed = {"__name__": "__main__"}, None
    for language, text, start in fences(page):
        if language == "output" and printed is not None:
            assert lines(printed) == lines(text), f"{page.name}, line {start}"
        printed = None
        if language == "python":
            # The padding makes a traceback point at the page's own line.
            exec(compile("\n" * start + text, page, "exec"), namespace)
            printed = capsys.readouterr().out


def test_the_first_command_prints_what_the_readme_shows():
    (_, commands, _), (_, shown, _), *_ = fences(README)
    command = shlex.split(commands.splitlines()[0].partition("&&")[2])
    done = subprocess.run([sys.executable, "-m", *command], capture_output=True, encoding="utf-8", check=True)
    assert lines(done.stdout) == lines(shown)


def test_the_readme_links_to_files_that_exist():
    targets = re.findall(r"\]\(([^)#]+)", README.read_text("utf-8"))
    assert [target for target in targets if not (ROOT / target).exists()] == []


def test_the_api_page_has_every_public_name():
    listed = re.findall(r"^::: linkfit\.(\w+)$", (ROOT / "docs" / "api.md").read_text("utf-8"), re.MULTILINE)
    assert set(listed) == set(lk.__all__)


def test_the_menu_and_the_readme_have_every_page():
    # The site's builder passes over a page that its menu lacks.
    pages = {page.name for page in PAGES[1:]}
    assert set(re.findall(r'"([\w-]+\.md)"', (ROOT / "zensical.toml").read_text("utf-8"))) == pages
    assert set(re.findall(r"\(docs/([\w-]+\.md)", README.read_text("utf-8"))) == pages - {"api.md"}
