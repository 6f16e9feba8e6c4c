"""Digits against exact arithmetic, and the invariants of least squares."""

import subprocess
import sys
from fractions import Fraction
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from truth import assert_same_fit, coefficients, digits, exact_fit, mixed_table, sample

import fitline
from fitline.summary.kernels.tiles import Tiles

seeds = st.integers(0, 2**32)


def hard(kind):
    X, y = sample(3, n=80, p=4, noise={"close": 1e-3, "near-perfect": 1e-9}.get(kind, 1.0))
    return {
        "offset": X + [1e9, -1e12, 1e6, 0],
        "correlated": X[:, :1] + 1e-3 * X,
        "nearly collinear": X[:, :1] + 1e-8 * X,
        "scales": X * [1e-40, 1, 1e30, 1e-5],
    }.get(kind, X), y


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("copies", [1, 600])
@pytest.mark.parametrize(
    "kind", ["easy", "offset", "correlated", "nearly collinear", "scales", "close", "near-perfect"]
)
def test_twelve_digits_at_any_size(kernel, kind, copies, weighted):
    X, y = hard(kind)
    random = np.random.default_rng(0)
    w, rows = random.uniform(0.1, 9, 80) if weighted else None, random.permutation(80 * copies) % 80
    result = fitline.fit_arrays(X[rows], y[rows], weights=w[rows] if weighted else None).to_dict()
    beta, errors = exact_fit([np.ones(80), *X.T], y, w, copies)
    assert digits(result["coefficients"], beta) >= 12
    assert digits(result["standard_errors"], errors) >= (11 if kind == "near-perfect" else 12)


def test_powers_are_not_rounded():
    x = np.random.default_rng(1).uniform(-9, -3, 60)
    result = fitline.fit({"x": x, "y": np.sin(x)}, "y ~ poly(x, 9)").to_dict()

    beta, _ = exact_fit([[Fraction(v) ** k for v in x] for k in range(10)], np.sin(x))
    assert digits(result["coefficients"], beta) >= 13


def test_a_response_that_categories_explain_keeps_its_digits():
    random = np.random.default_rng(2)
    g, h, x = np.arange(60) % 4, np.arange(60) % 3, random.normal(size=60)
    y, rows = 7.3 * g - 2.1 * h + 1e-6 * (x + random.normal(size=60)), np.arange(90_000) % 60
    data = {"x": x[rows], "g": g[rows], "h": h[rows], "y": y[rows]}
    result = fitline.fit(data, "y ~ x + factor(g) + factor(h)").to_dict()
    dummies = [(g == 1), (g == 2), (g == 3), (h == 1), (h == 2)]
    beta, errors = exact_fit([np.ones(60), x, *np.array(dummies, float)], y, copies=1500)
    assert digits(result["coefficients"] + result["standard_errors"], beta + errors) >= 12


def test_indicators_do_not_force_the_slow_path(monkeypatch):
    asked, survey = [], Tiles.survey
    monkeypatch.setattr(
        Tiles, "survey", lambda s, slices: asked.append(slices) or survey(s, slices)
    )
    fitline.fit(mixed_table(0, n=30_000), "y ~ a + b + g + h")
    assert set(asked) == {1}


@given(seeds, st.lists(st.integers(0, 120), max_size=6), st.booleans())
def test_any_split_and_merge_is_one_pass(seed, cuts, by_level):
    table, formula = pl.DataFrame(mixed_table(seed, n=120)), "y ~ a * g + log(b) + h"
    table = table.sort("g", descending=True) if by_level else table  # so that levels come late
    edges = sorted({0, 120, *cuts})
    parts = [table[start:stop] for start, stop in pairwise(edges)]
    whole = fitline.fit(table, formula, weights="w")
    assert_same_fit(fitline.merge([fitline.fit(p, formula, weights="w") for p in parts]), whole)
    assert_same_fit(fitline.fit(iter(parts), formula, weights="w"), whole)


@given(seeds, st.integers(-(2**40), 2**40), st.integers(-100, 100))
def test_shifting_and_rescaling_change_only_what_they_should(seed, shift, power):
    X, y = sample(seed)
    X = np.round(X * 64) / 64  # so that the shift itself is exact
    before = fitline.fit_arrays(X, y).to_dict()
    after = fitline.fit_arrays((X + [shift, 0, 0]) * [1, 2.0**power, 1], y).to_dict()
    b = before["coefficients"]
    assert_allclose(
        after["coefficients"], [b[0] - shift * b[1], b[1], b[2] / 2**power, b[3]], 1e-12
    )
    assert_allclose(after["t"][1:] + [after["aic"]], before["t"][1:] + [before["aic"]], 1e-12)


def test_a_weight_of_two_is_a_repeated_row(kernel):
    X, y = sample(4)
    copies = np.arange(len(y)) % 3
    repeated = fitline.fit_arrays(X.repeat(copies, 0), y.repeat(copies))
    assert_allclose(coefficients(fitline.fit_arrays(X, y, weights=copies)), coefficients(repeated))


@pytest.mark.parametrize("precision", [np.float64, np.float32])
def test_a_column_that_differs_only_by_rounding_is_aliased(kernel, precision):
    X, y = sample(5, n=30_000)
    X = np.column_stack([X, 1.8 * X[:, 0] + 32, X[:, 1] + 1e-4 * np.sin(y)]).astype(precision)
    aliased = [value is None for value in coefficients(fitline.fit_arrays(X, y))]
    assert aliased == [False, False, False, False, True, False]


@pytest.mark.parametrize("p", [3, 170])
@pytest.mark.parametrize(
    "view", [np.ascontiguousarray, np.asfortranarray, lambda X: X[::-1].copy()[::-1]]
)
def test_gaps_and_zero_weights_in_any_layout(kernel, view, p):
    X, y = sample(6, n=3000, p=p)
    w = np.random.default_rng(6).uniform(0.5, 2, 3000)
    X[::7, 1], y[5], w[8], w[9::50], X[7, 0] = np.nan, np.nan, np.nan, 0, 1e6
    used = ~np.isnan(X[:, 1] + y + w) & (w != 0)
    model = fitline.fit_arrays(view(X), y, weights=w)
    rows = np.column_stack([np.ones(3000), X, y])[used] * np.sqrt(w[used, None])
    beta, (rss,), *_ = np.linalg.lstsq(rows[:, :-1], rows[:, -1])
    n, result = used.sum(), model.to_dict()
    assert_allclose(result["coefficients"], beta, rtol=1e-10)
    aic = n * (np.log(2 * np.pi * rss / n) + 1) - np.log(w[used]).sum() + 2 * (p + 2)
    assert result["aic"] == pytest.approx(aic, rel=1e-11)
    assert (result["n"], result["n_missing"], result["n_zero_weight"]) == (n, 431, 3000 - n - 431)
    assert "429 in 'x2'" in result["notes"][0]
    assert model._fit.sample.range("x1") == (X[used, 0].min(), X[used, 0].max())


@pytest.mark.parametrize(
    ("column", "value", "words"),
    [
        ("x", np.inf, "infinite"),
        ("x", 1e200, "limit"),
        ("w", -1.0, "weight"),
        ("y", -np.inf, "infinite"),
    ],
)
def test_a_bad_number_is_refused_with_its_place(kernel, column, value, words):
    data = {name: np.random.default_rng(7).random(2000) for name in "xyw"}
    data[column][1234] = value
    with pytest.raises(fitline.FitlineError, match=f"index 1234.*{words}"):
        fitline.fit_arrays(data["x"], data["y"], weights=data["w"])


def test_numbers_whose_squares_underflow_are_refused():
    with pytest.raises(fitline.FitlineError, match="Rescale"):
        fitline.fit_arrays([1e-170, 2e-170, 4e-170], [1, 2, 3])


def test_the_timing_of_threads_changes_no_bit(monkeypatch):
    X, y = sample(8, n=600_000)
    first = fitline.fit_arrays(X, y).to_dict()
    monkeypatch.setattr("fitline.base.threads.MOST_THREADS", 1)
    assert fitline.fit_arrays(X, y).to_dict() == first


def test_small_jobs_load_no_compiler():

    code = (
        "import sys, fitline; x = list(range(99)); d = {'x': x, 'y': x, 'g': [k % 3 for k in x]};"
        "fitline.fit(d, solver=fitline.SGD()); fitline.fit(d, solver=fitline.Lasso());"
        "fitline.fit_groups(d, 'y ~ x', by='g'); print('numba' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_crossed_polynomials_keep_their_order():
    x, z = np.random.default_rng(9).normal(size=(2, 50))
    model = fitline.fit({"x": x, "z": z, "y": x * x * z}, "y ~ poly(x, 2) * poly(z, 2)")
    assert model.coefficients["poly(x, 2)2:poly(z, 2)1"] == pytest.approx(1)
    assert model.predict({"x": [2], "z": [3]}) == pytest.approx([12])


@pytest.mark.parametrize("weight", [0, np.nan, 1e-40])
def test_wild_values_in_rows_that_do_not_count(kernel, weight):
    X, y = sample(10, n=30_000)
    out = np.arange(len(y)) % 3 > 0
    X[out, 0] = -2147483648.0
    found = fitline.fit_arrays(X, y, weights=np.where(out, weight, 1.0))
    assert_allclose(coefficients(found), coefficients(fitline.fit_arrays(X[~out], y[~out])), 1e-12)


def test_powers_of_timestamps_are_not_aliased():
    x = 1.7e9 + np.arange(0, 86400.0, 600)
    data = {"x": x, "y": np.sin((x - x[0]) / 17_000)}
    model = fitline.fit(data, "y ~ poly(x, 3)")
    beta, _ = exact_fit([[Fraction(v) ** k for v in x] for k in range(4)], data["y"])
    assert digits(coefficients(model), beta) >= 9
    assert model.score(data)["rmse"] ** 2 == pytest.approx(model.to_dict()["mse"], rel=1e-4)
    assert (
        fitline.fit({"x": [0.1, 0.7] * 3, "y": range(6)}, "y ~ x + x^2").coefficients["I(x^2)"]
        is None
    )


@pytest.mark.parametrize("se", ["classical", "hc3"])
@pytest.mark.parametrize("scale", [1e-90, 1e90])
def test_tests_do_not_depend_on_extreme_units(scale, se):
    X, y = sample(11)
    found, plain = (fitline.fit_arrays(X * s, y / s, se=se).to_dict() for s in (scale, 1))
    assert_allclose(found["t"], plain["t"], rtol=1e-11)
