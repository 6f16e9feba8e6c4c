import json
import os
from pathlib import Path

import pytest
from truth import mixed_table, sample

import fitline
from fitline import FitlineError

MODELS = Path(__file__).parent / "models"
FIXTURES = sorted(MODELS.glob("format-*/*.model.json"))


def assert_holds(found, expected):
    """All that was known when the file was saved. Later releases may add keys and reword notes."""
    if isinstance(expected, dict):
        for key in expected.keys() - {"notes"}:
            assert_holds(found[key], expected[key])
    elif isinstance(expected, list):
        for one, other in zip(found, expected, strict=True):
            assert_holds(one, other)
    else:
        assert found == (
            pytest.approx(expected, rel=1e-9) if isinstance(expected, float) else expected
        )


@pytest.mark.parametrize("path", FIXTURES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_released_formats_open_whole(path):
    model, rows = fitline.load(path), path.parent / "rows.csv"
    expected = json.loads(path.with_name(path.name.replace("model", "expected")).read_text())
    assert_holds(model.to_dict(), expected["result"])
    assert_holds(model.predict(rows).tolist(), expected["predictions"])
    assert model.update(rows).score(rows)["n"] == len(expected["predictions"])


@pytest.mark.parametrize(
    "options",
    [
        {"se": "hc3", "diagnostics": True, "level": 0.9},
        {"solver": fitline.SGD(epochs=3)},
        {"solver": fitline.Lasso()},
    ],
)
def test_a_saved_model_prints_the_same(options, tmp_path):
    model = fitline.fit(mixed_table(0), "y ~ a * g + log(b)", **options)
    model.save(tmp_path / "m.json")
    assert fitline.load(tmp_path / "m.json").to_dict() == model.to_dict()


def test_the_file_does_not_grow_with_the_rows(tmp_path):
    for n in (50, 50_000):
        fitline.fit_arrays(*sample(1, n)).save(tmp_path / str(n))
    assert (tmp_path / "50000").stat().st_size < (tmp_path / "50").stat().st_size + 50


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda text: text[: len(text) // 2], "cut short"),
        (lambda text: "x,y\n1,2\n", "not a fitline model"),
        (lambda text: '{"weights": [1]}', "not a fitline model"),
        (lambda text: '{"a":' * 100_000, "not a fitline model"),
        (lambda text: text.replace('"version": 2', '"version": 3'), "newer fitline"),
        (lambda text: text.replace('"level": 0.95', '"level": 0.9'), "damaged or edited"),
    ],
)
def test_bad_files(spoil, words, tmp_path):
    fitline.fit_arrays(*sample(2)).save(path := tmp_path / "m.json")
    path.write_text(spoil(path.read_text()))
    with pytest.raises(FitlineError, match=words):
        fitline.load(path)


def test_an_interrupted_save_leaves_the_old_file(tmp_path, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    (path := tmp_path / "m.json").write_text("old")
    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        fitline.fit_arrays(*sample(3)).save(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
