"""Worked examples, known traps and awkward files, each run through the command."""

import json
from pathlib import Path

import pytest
from truth import EXAMPLES

CASES = Path(__file__).parent / "cases"


def cases():
    for folder in sorted(CASES.iterdir()):
        home = EXAMPLES if folder.name == "walkthrough" else folder
        for case in json.loads((folder / "cases.json").read_text()):
            yield pytest.param(home, case, id=f"{folder.name}/{case['name']}")


def assert_matches(found, expected, tolerance):
    if isinstance(expected, dict):
        for position, value in expected.items():
            assert_matches(found[int(position)], value, tolerance)
    elif isinstance(expected, list):
        for one, other in zip(found, expected, strict=True):
            assert_matches(one, other, tolerance)
    elif isinstance(expected, str):
        assert found == expected
    elif expected is None or isinstance(expected, bool):
        assert found is expected
    else:
        assert found == pytest.approx(expected, rel=tolerance, abs=0 if expected else tolerance)


@pytest.mark.parametrize(("home", "case"), list(cases()))
def test_case(cli, write, home, case):
    path = home / case["file"] if "file" in case else write(case["text"])
    run = cli("fit", path, *case["args"], "--json")
    if "refuse" in case or ("or_refuse" in case and not run.ok):
        assert not run.ok
        assert all(words in run.err for words in case.get("refuse", case.get("or_refuse"))), run.err
        return
    for key, expected in case["expect"].items():
        assert_matches(run.json[key], expected, case.get("tolerance", 1e-9))
    assert run.json["notes"] or not case.get("note")
    assert max(map(len, cli("fit", path, *case["args"]).out.splitlines())) <= 80
