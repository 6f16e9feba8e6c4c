"""The examples in the manual run, and print what it says. Its reference is complete."""

import doctest
import inspect
import re
import shlex
from collections.abc import Mapping, Sequence
from typing import Never

import pandas as pd
import pytest
from truth import EXAMPLES, ROOT

import fitline
import fitline.sklearn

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
    assert all(block.startswith("$ fitline ") for block in blocks)
    for example in re.split(r"^\$ fitline ", "".join(blocks), flags=re.MULTILINE)[1:]:
        command, _, expected = example.partition("\n")
        run = cli(*shlex.split(command))
        shown = run.both if run.ok else f"Error: {run.err}\n"
        assert doctest.OutputChecker().check_output(expected, shown, doctest.ELLIPSIS), shown


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pages("](")
def test_links(page):
    links = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8"))
    for path, anchor in links:
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def listed(heading):
    """The names in the first column under a heading of the reference, with any signatures."""
    text = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    section = text.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    cells = re.findall(r"^\| (.*?) \|", section, re.MULTILINE)
    return dict(re.findall(r"`(\w+)(\(.*?\))?`", " ".join(cells)))


def signature(function):
    """As the reference writes it: without types, or a catch-all that only refuses keywords."""
    parameters = [
        each.replace(annotation=each.empty)
        for each in inspect.signature(function).parameters.values()
        if each.annotation is not Never
    ]
    return str(inspect.Signature(parameters)).replace("'", '"')


def check_reference(entries, owner, public):
    assert set(public) - set(entries) == set(), "missing from docs/reference.md"
    for name, written in entries.items():
        member = getattr(owner, name)
        assert not written or written == signature(member), name


def public_names(thing):
    return {name for name in dir(thing) if not name.startswith("_")}


def test_reference_of_modules():
    check_reference(listed("fitline"), fitline, fitline.__all__)
    module = fitline.sklearn
    homes = {name: getattr(value, "__module__", "") for name, value in vars(module).items()}
    own = [name for name, home in homes.items() if home == module.__name__ and name[0] != "_"]
    check_reference(listed("fitline.sklearn"), module, own)


def test_reference_of_results():
    data = {"x": [1, 2, 3, 4], "y": [3, 5, 6, 9], "g": list("aabb")}
    model = fitline.fit(data, "y ~ x")
    inherited = public_names(Mapping) | public_names(Sequence)
    for result in (
        model,
        model.effects(),
        model.test("x"),
        fitline.compare([model, model]),
        fitline.fit_groups(data, "y ~ x", by="g"),
        fitline.fit_rolling(data, "y ~ x", window=3),
    ):
        entries = listed("Every result") | listed(type(result).__name__)
        check_reference(entries, result, public_names(result) - inherited)


def test_reference_of_the_estimator():
    estimator = fitline.sklearn.LinearRegression().fit(pd.DataFrame({"x": [1, 2, 3]}), [3, 5, 6])
    # scikit-learn adds the arguments, and a `set_…_request` for each method that takes weights.
    own = {*vars(estimator), *vars(type(estimator))} - set(estimator.get_params())
    public = {name for name in own & public_names(estimator) if not name.endswith("_request")}
    check_reference(listed("LinearRegression"), estimator, public)
