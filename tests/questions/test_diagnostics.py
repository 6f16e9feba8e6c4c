"""Findings, and whose residuals they are about."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose
from truth import sample

import fitline


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (
            lambda x, e: e + 0.02 * x**2 + 0.02 * x * e,
            "No problem found",
        ),  # significant, but slight
        (lambda x, e: e + 0.3 * x**2, "try adding I(x^2)"),
        (lambda x, e: e * np.exp(x / 3), "spread of the residuals is uneven"),
        (lambda x, e: e + np.roll(e, 1), "correlated with the one before"),
        (lambda x, e: e**2, "skewed"),
        (lambda x, e: e + 30 * (np.arange(len(e)) == 777), "outlier at the data, index 777"),
        (lambda x, e: e - 2 * x - x * (x @ e) / (x @ x), "no more than chance"),
    ],
)
def test_findings(spoil, words):
    x, e = np.random.default_rng(3).normal(size=(2, 300_000))
    data = {"x": x, "y": 2 * x + spoil(x, e)}
    assert words in " ".join(fitline.fit(data).diagnose(data)["findings"])


def test_diagnostics_refuse_other_rows():
    with pytest.raises(fitline.FitlineError, match="not the 60 rows"):
        fitline.fit_arrays(*sample(4)).diagnose(sample(5))


@pytest.mark.parametrize("solver", [fitline.Lasso(1.5), fitline.GradientDescent(0.01, 20)])
def test_residuals_and_checks_are_of_the_fit_that_is_reported(solver):
    X, y = sample(6, n=200)
    model = fitline.fit_arrays(X, y, solver=solver)
    e, rows = y - model.predict(X), np.column_stack([np.ones(200), X])
    h = np.diag(rows @ np.linalg.pinv(rows))
    table, found = model.residuals((X, y)), model.diagnose((X, y))
    assert_allclose(table["residual"], e)
    assert_allclose(table["standardized_residual"], e / np.sqrt(e @ e / 196 * (1 - h)))
    assert_allclose(table["studentized_residual"], e / np.sqrt((e @ e - e**2) / 195 * (1 - h)))
    assert found["durbin_watson"] == pytest.approx(np.sum(np.diff(e) ** 2) / (e @ e))
    exact = fitline.fit_arrays(X, y)
    removable = 1 - exact.to_dict()["mse"] / np.mean(e**2)
    assert f"least squares would remove {removable:.0%}" in found["findings"][0]
    assert found["curvature"][0] == pytest.approx(exact.diagnose((X, y))["curvature"][0])


def said(data, formula=None, **options):
    return " ".join(fitline.fit(data, formula, **options).diagnose(data)["findings"])


@pytest.mark.parametrize("options", [{}, {"weights": "w"}, {"solver": fitline.Ridge(0.1)}])
def test_rows_that_mask_each_other(options):
    random = np.random.default_rng(0)
    x, e = random.normal(size=(2, 60))
    x[:2], w = [3.0, 3.1], random.uniform(0.9, 1.1, 60)
    y = np.append([-1, -1], (x + e)[2:])
    roots = np.sqrt(w) if "weights" in options else np.ones(60)
    before, after = (np.polyfit(x[k:], y[k:], 1, w=roots[k:])[0] for k in (0, 2))
    found = said({"x": x, "w": w, "y": y}, "y ~ x", **options)
    assert "leans on 2 rows" in found
    assert f"coefficient of x goes from {before:.3g} to {after:.3g}" in found


def test_sound_data_seldom_gets_a_finding():
    tables = (sample(seed, n=45) for seed in range(100))
    found = [fitline.fit_arrays(*table).diagnose(table)["findings"][0] for table in tables]
    assert sum(first.startswith("No problem") for first in found) >= 90


def series():
    random = np.random.default_rng(0)
    x = np.linspace(1, 9, 400)
    y = 50 + x**2 + np.cumsum(random.normal(size=400)) / 5
    return {"x": x, "y": y, "run": np.arange(400) // 10}


def test_a_curve_does_not_hide_serial_correlation():
    data = series()
    e = data["y"] - np.polyval(np.polyfit(data["x"], data["y"], 1), data["x"])
    found = said(data, "y ~ x")
    assert "try adding I(x^2)" in found
    assert f"Durbin-Watson {np.sum(np.diff(e) ** 2) / (e @ e):.3g})" in found
    assert "se='newey-west'" in found


@pytest.mark.parametrize("options", [{"cluster": "run"}, {"solver": fitline.Ridge(0.1)}])
def test_no_errors_are_advised_that_are_in_use_or_refused(options):
    found = said(series(), "y ~ x", **options)
    assert "Durbin-Watson" in found
    assert "--" not in found


def test_small_levels_in_order_are_not_serial_correlation():
    data = {"pair": np.arange(400) // 2, "y": np.random.default_rng(0).normal(size=400)}
    assert "Durbin-Watson" not in said(data, "y ~ factor(pair)")


@pytest.mark.parametrize(
    ("response", "advised"), [("y", True), ("log(y2)", False), ("log_y", False), ("signed", False)]
)
def test_a_logarithm_is_advised_only_where_one_can_be_taken(response, advised):
    x, e = np.random.default_rng(0).normal(size=(2, 500))
    y = np.exp(x / 2 + e / 3)
    found = said({"x": x, "y": y, "y2": np.exp(y), "log_y": y, "signed": y - 1}, f"{response} ~ x")
    assert "uneven" in found
    assert ("logarithm" in found) == advised


@pytest.mark.parametrize("term", ["`a b`", "log(`a b`)", "I(1 / `a b`)", "scale(`a b`)"])
def test_the_advice_on_a_curve_can_be_pasted(term):
    random = np.random.default_rng(0)
    x = random.uniform(1, 3, 300)
    data = {"a b": x, "y": (x - 2) ** 2 + random.normal(size=300) / 4}
    added = re.search(r"try adding (.*?)\. ", said(data, f"y ~ {term}"))[1]
    before, after = (fitline.fit(data, f"y ~ {term}{more}") for more in ("", f" + {added}"))
    removed = 1 - after.to_dict()["mse"] / before.to_dict()["mse"]
    assert f"explain {removed:.0%} of what is left" in said(data, f"y ~ {term}")


def test_many_levels_on_few_rows():
    random = np.random.default_rng(0)
    shop, x = np.append(np.arange(297), random.integers(0, 60, 103)), random.normal(size=400)
    found = said(
        {"shop": shop, "x": x, "y": 5 * x + random.normal(size=400)}, "y ~ x + factor(shop)"
    )
    assert f"{np.sum(np.bincount(shop) == 1)} rows, such as" in found
    assert (
        f"298 coefficients for 400 rows, least squares would explain about {297 / 399:.0%}" in found
    )


def test_a_list_of_near_duplicates_counts_the_rest():
    X, y = sample(0, n=500, p=8)
    X = X[:, :1] + X / 100
    assert "and 3 more" in said({f"x{k}": x for k, x in enumerate(X.T)} | {"y": y})
