"""Findings, and whose residuals they are about."""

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
