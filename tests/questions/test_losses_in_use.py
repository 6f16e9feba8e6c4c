"""What is asked of a Huber or a quantile fit, and the words in which it answers."""

import duckdb
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from truth import coefficients, mixed_table

import fitline
from fitline import FitlineError, Huber, Quantile

TABLE = pl.DataFrame(mixed_table(0, 300))
CENTRES = {Huber(): "robust mean", Quantile(): "median", Quantile(0.9): "0.9 quantile"}


@pytest.fixture(params=CENTRES, ids=CENTRES.values())
def solver(request):
    return request.param


def findings(x, y, solver):
    return fitline.fit({"x": x, "y": y}, solver=solver, diagnostics=True).to_dict()["findings"]


def test_effects_tests_and_intervals_follow_its_own_errors(solver):
    model = fitline.fit(TABLE, "y ~ a + b + h", solver=solver, level=0.9)
    beta, covariance = np.array(coefficients(model)), model.covariance
    assert_allclose(np.sqrt(covariance.diagonal()), list(model.standard_errors.values()))
    slope = model.effects().to_dict()["slopes"][0]
    assert_allclose([slope["estimate"], slope["standard_error"] ** 2], [beta[1], covariance[1, 1]])
    assert f"the {CENTRES[solver]} of y" in str(model.effects())
    assert "Adjusted means" not in str(model.effects())

    row = np.array([0, 1, 2, 0])
    f, test = (row @ beta) ** 2 / (row @ covariance @ row), model.test("a + 2 * b = 0")
    assert_allclose([test.f, test.p], [f, stats.f.sf(f, 1, 296)])

    row, new = np.array([1, 0.5, 2, 1]), {"a": 0.5, "b": 2, "h": "yes"}
    ends = stats.t.interval(0.9, 296, row @ beta, np.sqrt(row @ covariance @ row))
    assert_allclose(model.predict(new, "confidence")["low", "high"].row(0), ends)
    with pytest.raises(FitlineError, match="how new rows will scatter"):
        model.predict(new, "prediction")


def test_sql_equals_predict(solver):
    model = fitline.fit(TABLE, "y ~ a * g + offset(log(b))", weights="w", solver=solver)
    with duckdb.connect() as engine:
        engine.register("t", TABLE.to_pandas())
        found = engine.sql(f"SELECT {model.to_sql('duckdb')} FROM t").fetchall()
    assert_allclose(np.ravel(found), model.predict(TABLE), atol=1e-12)


def test_nothing_is_said_of_squares(solver, cli, tmp_path):
    model = fitline.fit(TABLE, "y ~ a + b", solver=solver, diagnostics=True)
    assert (model.r_squared, model.adj_r_squared, model.aic, model.bic) == (None,) * 4
    assert not any(word in str(model) for word in ("R-squared", "RMSE", "Cook", "Jarque"))
    assert not {"qq", "scale_location", "leverage"} & set(model.plot(TABLE))
    model.save(path := tmp_path / "m.json")
    assert f"is a {CENTRES[solver]}." in cli("predict", path, "--at", "a=0", "--at", "b=2").err


def test_only_fits_of_one_loss_are_tested_against_each_other(solver):
    both = fitline.fit_each(TABLE, ["y ~ a", "y ~ a + g"], solver=solver)
    assert both.tests[1]["f"] == pytest.approx(both[1].test("g").f)
    mixed = fitline.compare([fitline.fit(TABLE, "y ~ a"), both[1]])
    assert mixed.tests[1] is None
    assert "different losses" in " ".join(mixed.notes)


def test_an_outlier_points_to_huber_which_then_finds_no_fault():
    x, noise = np.random.default_rng(1).normal(size=(2, 200))
    y = x + noise + 40 * (np.arange(200) == 7)
    assert "Huber" not in findings(x, x + noise, None)[0]
    assert "huber" in findings(x, y, None)[0].lower()
    assert findings(x, y, Huber())[0].startswith("No problem found")


def test_a_curve_a_drift_and_a_wild_predictor_are_found(solver):
    x, noise = np.random.default_rng(2).normal(size=(2, 400))
    assert "curve with x" in findings(x, 3 * x + x**2 + noise, solver)[0]
    drift = 10 * np.sin(np.arange(400) / 20)
    assert "one before it" in findings(x, 3 * x + drift + noise, solver)[-1]
    wild = findings(np.append(x, 1000), np.append(x + noise, -1000), solver)
    assert any("index 400 are far from the others" in finding for finding in wild)


@pytest.mark.parametrize("order", [np.sort, np.asarray])
def test_ties_are_not_taken_for_serial_correlation(order):
    random = np.random.default_rng(3)
    level = order(random.integers(0, 2, 600))
    below = random.random(600) < np.where(level, 0.45, 0.02)
    (found,) = findings(level, 5 * level - below, Quantile())
    assert found.startswith("No problem found")


@pytest.mark.parametrize("q", [0.001, 0.99])
def test_a_few_signs_are_not_searched_for_a_pattern(q):
    x, noise = np.random.default_rng(4).normal(size=(2, 300))
    result = fitline.fit_arrays(x, 3 * x + noise, solver=Quantile(q), diagnostics=True).to_dict()
    assert (result["durbin_watson"], result["curvature"]) == (None, [])
    assert result["findings"] == ["No problem found: no row decides the fit alone."]
