import base64
import hashlib
import json
import os
import random

import numpy as np
import polars as pl
import pytest
from truth import ROOT, mixed_table, sample

import fitline
from fitline import FitlineError

MODELS = ROOT / "tests" / "models"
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
def test_released_formats_open_whole(path, tmp_path):
    rows, kind = path.parent / "rows.csv", path.name.removesuffix(".model.json")
    expected = json.loads(path.with_name(f"{kind}.expected.json").read_text())
    joined = json.loads(path.with_name("joined.json").read_text())[kind]
    if path.parent.name == "format-1":  # which printed the classical F beside robust errors
        for result in expected["result"].get("groups", [expected["result"]]):
            if result["se"] != "classical":
                del result["f_statistic"], result["f_p"]
    fitline.load(path).save(tmp_path / "today.json")
    for model in map(fitline.load, (path, tmp_path / "today.json")):
        assert_holds(model.to_dict(), expected["result"])
        assert_holds(model.predict(rows).tolist(), expected["predictions"])
        if joined is None:
            with pytest.raises(FitlineError, match="cannot be updated or merged"):
                model.update(rows)
            with pytest.raises(FitlineError, match="cannot be updated or merged"):
                fitline.merge([model, model])
            continue
        assert_holds(model.update(pl.read_csv(rows)[5:]).to_dict(), joined["updated"])
        assert_holds(fitline.merge([model, model]).to_dict(), joined["merged"])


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


def numbers_in(value):
    """Every float in a file's arrays."""
    if isinstance(value, dict) and value.get("dtype") == "<f8":
        return np.frombuffer(base64.b64decode(value["data"])).tolist()
    if not isinstance(value, dict | list):
        return []
    parts = value.values() if isinstance(value, dict) else value
    return [number for part in parts for number in numbers_in(part)]


@pytest.mark.parametrize(("n", "cv"), [(30, 30), (30, 15), (30, 10), (7, 5)])
def test_no_fold_shows_its_rows(n, cv, tmp_path):
    X, y = sample(4, n)
    fitline.fit_arrays(X, y, cv=cv, solver=fitline.Lasso()).save(path := tmp_path / "m.json")
    document = json.loads(path.read_text())
    inner = np.sort(np.column_stack([X, y]), axis=0)[1:-1]  # the ends of each column are kept
    assert not np.isclose(inner.ravel()[:, None], numbers_in(document), 1e-12, 0).any()
    sizes = [base64.b64decode(s["n"]["data"])[0] for _, s in document["summary"]["folds"]["sums"]]
    assert (min(sizes) >= 5, sum(sizes)) == (True, n)
    updated = fitline.load(path).update(sample(4, 200)).to_dict()
    assert updated["n"] == n + 200
    assert updated["cv_rmse"] > 0


def test_columns_are_found_by_name(tmp_path):
    table = mixed_table(5)
    first, second = (fitline.fit(table, formula) for formula in ("y ~ a + b", "y ~ b + a"))
    first.save(tmp_path / "first.json")
    second.save(tmp_path / "second.json")
    one, other = (json.loads((tmp_path / f"{k}.json").read_text()) for k in ("first", "second"))
    (tmp_path / "m.json").write_text(signed(one | {"summary": other["summary"]}))
    assert_holds(fitline.load(tmp_path / "m.json").to_dict(), first.to_dict())


def signed(document):
    document = {key: value for key, value in document.items() if key != "sha256"}
    digest = hashlib.sha256(json.dumps(document, sort_keys=True).encode()).hexdigest()
    return json.dumps(document | {"sha256": digest})


def spoil(document, draw):
    """Change one value somewhere within."""
    while True:
        key = draw.choice(list(document) if isinstance(document, dict) else range(len(document)))
        value = document[key]
        if not (value and isinstance(value, dict | list)) or draw.random() < 0.15:
            break
        document = value
    odd = [None, -1, 0, 1, 2, 10**30, 0.5, "", "a", "y ~ q", "category", [], [0], {}, True]
    if key == "data":
        data = np.frombuffer(base64.b64decode(value), np.uint8).copy()
        data[draw.randrange(len(data) or 1) :][:8] = draw.choice([0, 63, 127, 255])
        odd = [base64.b64encode(data).decode()]
    document[key] = draw.choice(odd)
    if draw.random() < 0.1:
        del document[key]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # the sums may be nonsense
@pytest.mark.parametrize("path", FIXTURES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_spoilt_file_with_a_true_checksum_gives_a_model_or_a_message(path, tmp_path):
    draw, rows, refused = random.Random(path.name), pl.read_csv(path.with_name("rows.csv")), 0
    for _ in range(trials := int(os.environ.get("FUZZ", "20"))):
        spoil(document := json.loads(path.read_text()), draw)
        (tmp_path / "m.json").write_text(signed(document))
        try:
            model = fitline.load(tmp_path / "m.json")
            assert repr(model)
            assert len(model.predict(rows)) == len(rows)
            assert repr(model.update(rows))
        except FitlineError:
            refused += 1
    assert refused > trials / 4
