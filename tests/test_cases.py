"""Worked examples, known traps and awkward files, each run through the command."""

import json
from pathlib import Path

import pytest
from truth import EXAMPLES

CASES = Path(__file__).parent / "cases"


def cases():
    for path in sorted(CASES.glob("*/*.json")):
        home = EXAMPLES if path.parent.name == "walkthrough" else path.parent
        for case in json.loads(path.read_text()):
            yield pytest.param(home, case, id=f"{path.parent.name}/{case['name']}")


def matches(found, expected, tolerance):
    """An object stands for some keys of one, or for some places in a list."""
    if found is None or expected is None or isinstance(expected, bool):
        return found is expected
    if isinstance(expected, dict) and isinstance(found, list):
        return all(matches(found[int(k)], value, tolerance) for k, value in expected.items())
    if isinstance(expected, dict):
        same = (key in found and matches(found[key], v, tolerance) for key, v in expected.items())
        return all(same) if expected else not found
    if isinstance(expected, list):
        pairs = zip(found, expected, strict=False)
        return len(found) == len(expected) and all(matches(*pair, tolerance) for pair in pairs)
    if isinstance(expected, str):
        return found == expected
    return found == pytest.approx(expected, rel=tolerance, abs=0 if expected else tolerance)


@pytest.mark.parametrize(("home", "case"), list(cases()))
def test_case(cli, write, tmp_path, home, case):
    path = home / case["file"] if "file" in case else write(case["text"])
    command = [case.get("command", "fit"), path, *case["args"]]
    if "then" in case:
        assert cli(*command, "--save", tmp_path / "model.json").ok
        command = [case["then"][0], tmp_path / "model.json", *case["then"][1:]]
    run, tolerance = cli(*command, "--json"), case.get("tolerance", 1e-9)
    if "refuse" in case or ("or_refuse" in case and not run.ok):
        assert not run.ok
        assert all(words in run.err for words in case.get("refuse", case.get("or_refuse"))), run.err
        return
    for key, expected in case.get("expect", {}).items():
        found = run.json[key]
        if isinstance(expected, dict) and isinstance(found, list) and not min(expected).isdigit():
            found = dict(zip(run.json["terms"], found, strict=True))
        assert matches(found, expected, tolerance), (key, found, expected)
    for key, entries in case.get("includes", {}).items():
        for entry in entries:
            assert any(matches(each, entry, tolerance) for each in run.json[key]), (key, entry)
    assert not case.get("note") or run.json["notes"]
    assert max(map(len, cli(*command).out.splitlines())) <= 80
