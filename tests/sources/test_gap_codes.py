"""A repeated code far from the rest of its column is refused, until --missing settles it."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import fitline
from fitline import FitlineError


def table(values):
    return {"x": values, "y": np.arange(len(values)) % 7}


@pytest.mark.parametrize("kind", ["f8", "f4"])
@pytest.mark.parametrize(
    ("rest", "code"),
    [
        (np.linspace(369, 387, 8), "-99.99"),
        (np.linspace(-2, 44, 50), "-200"),
        (np.linspace(2, 1479, 50), "-200"),
        (np.linspace(-20, 100, 50), "-99"),
        (np.linspace(0, 50_000, 50), "-999"),
        (np.arange(18, 90), "999"),
        (np.arange(1, 6), "99"),
        (np.arange(1990, 2020), "9999"),
        (np.linspace(0, 30, 20), "999.9"),
        (np.arange(19, 90), "999"),
        (np.arange(1979, 2020), "9999"),
        (np.arange(0, 101), "-100"),
        (np.arange(20_000, 90_000, 1000), "-100"),
        (np.arange(50), "32767"),
    ],
)
def test_a_code_is_refused_until_it_is_settled(rest, code, kind):
    data = table(np.append(rest, [float(code)] * 2).astype(kind))
    with pytest.raises(FitlineError, match=f"column 'x': {code} .*missing={code}"):
        fitline.fit(data)
    assert fitline.fit(data, missing=code).to_dict()["n"] == len(rest)
    kept = fitline.fit(data, missing="NA")
    assert kept.score(data)["n"] == len(rest) + 2


@pytest.mark.parametrize(
    "values",
    [
        [-150, -200, -180, -200, -260, -310, -200, -420],
        [0] * 50 + [400, 410, 405],
        [199, 299, 399, 999, 999],
        [9.99, 19.99, 29.99, 99.99, 99.99],
        [*range(20, 90), 99, 99, 99],
        [1, 2, 5, 10, 1000, 1000],
        [1, 2, 3, 4, 999],
        [0, 0, 999, 999],
        [0, 4.99, 9.99, 14.99, 99.99] * 2,
        [-1000, -500, 0, 500, 1000] * 20,
        [-100, 0, 100] * 20,
        [1024, 2048, 4096, 32768] * 2,
        [7.3e22, 3.3e23, 6.4e23, 5.97e24] * 2,
        np.minimum(np.random.default_rng(0).lognormal(6, 1.5, 500), 9999),
    ],
)
def test_measurements_are_fitted(values):
    assert fitline.fit(table(values)).to_dict()["n"] == len(values)


@pytest.mark.parametrize("code", [1e20, 9.96921e36, -3.4028235e38])
def test_the_fill_values_of_floats(code):
    with pytest.raises(FitlineError, match="occurs 2 times"):
        fitline.fit(table([1.5, 2e6, 3.5, code, code]))


def test_one_code_does_not_hide_another():
    with pytest.raises(FitlineError, match="-998 occurs 2 times"):
        fitline.fit(table([1, 2, 3, -998, -998, -999, 9999]))


def test_a_code_that_shows_late_and_far_apart(tmp_path, small_blocks):
    values = np.arange(3000.0) % 50
    values[[1500, 2999]] = -999
    frame = pd.DataFrame(table(values))
    frame.to_csv(tmp_path / "a.csv", index=False)
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_excel(tmp_path / "a.xlsx", index=False)
    small_blocks(2000)
    for data in (*tmp_path.iterdir(), [frame[:2000], frame[2000:]], pl.from_pandas(frame).lazy()):
        with pytest.raises(FitlineError, match="-999 occurs 2 times"):
            fitline.fit(data)


def test_a_large_frame_is_scanned_if_its_range_calls_for_it(monkeypatch):
    monkeypatch.setattr("fitline.sources.batch.LARGE", 1)
    values = np.arange(50_000.0) % 50
    values[[40_001, 40_002]] = -999
    with pytest.raises(FitlineError, match=r"index 40001.*-999 occurs 2 times"):
        fitline.fit(table(values))
    assert fitline.fit_arrays(values, values % 7).to_dict()["n"] == 50_000
    values[[40_001, 40_002]] = 900, 2000
    assert len(fitline.fit(table(values)).predict({"x": [1, 2, 999, 999]})) == 4


@pytest.mark.parametrize("column", ["x", "w"])
def test_a_large_frame_that_cannot_be_read_again_is_scanned_at_once(monkeypatch, column):
    monkeypatch.setattr("fitline.sources.batch.LARGE", 1)
    data = table(np.arange(50_000.0) % 50) | {"w": np.arange(50_000.0) % 3}
    data[column][[40_001, 40_002]] = 9999
    with pytest.raises(FitlineError, match=r"index 40001.*9999 occurs 2 times"):
        fitline.fit(iter([data]), "y ~ x", weights="w")


def test_later_rows_are_judged_with_the_fitted_ones(tmp_path):
    fitline.fit(table([0, 500, 2000])).save(tmp_path / "m.json")
    model = fitline.load(tmp_path / "m.json")
    assert len(model.predict({"x": [1, 2, 3, 999, 999]})) == 5
    assert len(model.predict({"x": [-9999, -9999]})) == 2
    with pytest.raises(FitlineError, match="-9999"):
        model.update(table([-9999, 5, -9999, 7]))


def test_the_option_matches_any_spelling(write):
    path = write("x;y\n1,5;1\n-99,990;2\n2,5;3\n-99,99;4\n")
    for token in ("-99.99", "-99,99", "-9.999e1"):
        assert fitline.fit(path, missing=token).to_dict()["n"] == 2
    widened = np.array([1, 2, -99.99, -99.99], "f4").astype(float)
    assert fitline.fit(table(widened), missing=-99.99).to_dict()["n"] == 2
