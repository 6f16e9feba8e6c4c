"""Newey–West errors against the sum of weighted autocovariances."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from panels import assert_agrees, dense_fit, dummies, in_pieces, panel
from truth import assert_same_fit

import fitline
from fitline import FitlineError

NEWEY_WEST = {"se": "newey-west", "time": "day"}


def series(seed, n=120):
    data = panel(seed, n).with_row_index("day")
    return data.with_columns(pl.col("x", "y").ewm_mean(alpha=0.3))


def errors(true, lags):
    scores = true.scores
    meat = scores.T @ scores
    for lag in range(1, lags + 1):
        products = scores[lag:].T @ scores[:-lag]
        meat += (1 - lag / (lags + 1)) * (products + products.T)
    return true.errors(meat * len(scores) / true.df)


def line(data, weights=None):
    X = np.column_stack([np.ones(data.height), data["x"]])
    return dense_fit(X, data["y"], weights=weights and data[weights])


@given(st.integers(0, 10**6), st.integers(0, 40), st.integers(1, 60), st.sampled_from([None, "w"]))
def test_any_lags_over_any_pieces(seed, lags, pieces, weights):
    data = series(seed)
    model = fitline.fit(in_pieces(data, pieces), "y ~ x", weights=weights, lags=lags, **NEWEY_WEST)
    true = line(data, weights)
    assert_agrees(model, true.coefficients, errors(true, lags), 1e-9)


@pytest.mark.parametrize(("n", "lags"), [(100, 4), (99, 3), (51_200, 16)])
def test_the_default_lag_and_any_order_of_rows(n, lags):
    data = series(1, n)
    model = fitline.fit(data.sample(fraction=1, shuffle=True, seed=1), "y ~ x", **NEWEY_WEST)
    assert_agrees(model, line(data).coefficients, errors(line(data), lags))
    assert (model.to_dict()["lags"], model.notes) == (lags, [])


def test_without_times_the_order_is_the_files_and_a_note_says_so():
    data = series(2)
    model = fitline.fit_arrays(data["x"], data["y"], se="newey-west", lags=5)
    assert_agrees(model, line(data).coefficients, errors(line(data), 5))
    assert "in order of time" in model.notes[0]


def test_with_effects_and_instruments():
    data = series(3)
    model = fitline.fit(data.reverse(), "y ~ x | site | d ~ z1", lags=3, **NEWEY_WEST)
    true = dense_fit(data["x", "d"], data["y"], dummies(data, "site"), None, data["x", "z1"])
    assert_agrees(model, true.coefficients, errors(true, 3))
    stage = dense_fit(data["x", "z1"], data["d"], dummies(data, "site"))
    t = stage.coefficients[1] / errors(stage, 3)[1]
    assert model.first_stage_f["d"] == pytest.approx(t**2)


def test_each_group_is_a_series_of_its_own(tmp_path):
    parts = {"long": series(4, 400), "short": series(5, 60)}
    data = pl.concat(part.with_columns(name=pl.lit(name)) for name, part in parts.items())
    fitline.fit_groups(data.sort("x"), "y ~ x", by="name", **NEWEY_WEST).save(tmp_path / "m.json")
    for name, model in fitline.load(tmp_path / "m.json").items():
        alone = fitline.fit(parts[name], "y ~ x", **NEWEY_WEST)
        assert_same_fit(model, alone)
        assert model.to_dict()["lags"] == alone.to_dict()["lags"]


def test_a_saved_model_is_diagnosed_in_order_and_updated_without_times(tmp_path):
    data = series(6)
    model = fitline.fit(data, "y ~ x", diagnostics=True, **NEWEY_WEST)
    model.save(tmp_path / "m.json")
    loaded = fitline.load(tmp_path / "m.json")
    assert loaded.to_dict() == model.to_dict()
    found = loaded.diagnose(data.sort("x"))["durbin_watson"]
    assert found == pytest.approx(model.to_dict()["durbin_watson"])
    assert loaded.update(series(7).drop("day")).to_dict()["se"] == "classical"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"se": "newey-west", "time": "year"}, "same time.*by.*cluster"),
        ({"se": "newey-west", "time": "g"}, "numbers or dates"),
        ({"se": "newey-west", "lags": 120}, "less than the number of rows"),
        ({"se": "newey-west", "lags": -1}, "lags"),
        ({"se": "newey-west", "cluster": "firm"}, "either"),
        ({"lags": 2}, "no effect"),
        ({"time": "day"}, "no effect"),
    ],
)
def test_refusals(options, words):
    with pytest.raises(FitlineError, match=words):
        fitline.fit(series(8), "y ~ x", **options)


@pytest.mark.parametrize("time", [None, "day"])
def test_groups_name_their_errors_and_say_what_order_was_assumed(time):
    printed = str(fitline.fit_groups(series(11), "y ~ x", by="g", se="newey-west", time=time))
    assert "Newey-West" in printed
    assert ("order of time" in printed) == (time is None)


def test_a_report_takes_the_order_of_its_rows_from_their_times(cli, tmp_path):
    data, page = series(9), tmp_path / "page.html"
    data.sort("z1").write_csv(tmp_path / "rows.csv")
    assert cli("fit", tmp_path / "rows.csv", "-f", "y ~ x", "--time", "day", "--report", page).ok
    residuals = line(data).residuals
    statistic = np.square(np.diff(residuals)).sum() / (residuals @ residuals)
    assert f"Durbin-Watson {statistic:.3g})" in page.read_text(encoding="utf-8")
