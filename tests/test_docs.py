"""The examples in the manual run, and print what it says they print."""

import doctest
import re
import shlex

import pytest
from truth import EXAMPLES, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def pages(fence):
    chosen = [page for page in PAGES if fence in page.read_text(encoding="utf-8")]
    return pytest.mark.parametrize("page", chosen, ids=lambda page: page.name)


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(EXAMPLES)
    monkeypatch.chdir(tmp_path)


@pages("```pycon")
def test_python_examples(page):
    result = doctest.testfile(str(page), False, optionflags=doctest.ELLIPSIS, encoding="utf-8")
    assert result.attempted
    assert not result.failed


@pages("```console")
def test_commands(page, cli):
    blocks = re.findall(r"```console\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
    for example in re.split(r"^\$ fitline ", "".join(blocks), flags=re.MULTILINE)[1:]:
        command, _, expected = example.partition("\n")
        run = cli(*shlex.split(command))
        shown = run.both if run.ok else f"Error: {run.err}\n"
        assert doctest.OutputChecker().check_output(expected, shown, doctest.ELLIPSIS), shown


@pages("](")
def test_links(page):
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists()
