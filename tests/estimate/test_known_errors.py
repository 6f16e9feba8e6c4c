"""`sigma`: errors that are given, and so are not estimated from the residuals."""

import numpy as np
import polars as pl
import pytest
from matplotlib.collections import LineCollection
from numpy.testing import assert_allclose
from scipy import stats
from truth import assert_same_fit, coefficients

import fitline
from fitline import FitlineError


def readings(n=40, scatter=1.0):
    random = np.random.default_rng(0)
    x, sd, z = random.uniform(1, 9, n), random.uniform(0.1, 0.5, n), random.normal(size=n)
    noise = scatter * sd * z / z.std()
    return pl.DataFrame({"x": x, "z": random.normal(size=n), "y": 2 + x / 2 + noise, "sd": sd})


def textbook(table, *names):
    """The coefficients, their covariance and χ²."""
    sd = table["sd"].to_numpy()
    X = np.column_stack([np.ones(len(sd)), table[list(names)]]) / sd[:, None]
    beta, (chi_squared,), *_ = np.linalg.lstsq(X, table["y"].to_numpy() / sd)
    return beta, np.linalg.inv(X.T @ X), chi_squared


@pytest.mark.parametrize("scatter", [0.2, 1, 3])
def test_the_errors_are_not_rescaled_and_the_tests_are_normal(kernel, scatter):
    table = readings(scatter=scatter)
    model = fitline.fit(table, "y ~ x + z", sigma="sd")
    beta, covariance, chi_squared = textbook(table, "x", "z")
    errors, result = np.sqrt(covariance.diagonal()), model.to_dict()
    assert_allclose(coefficients(model), beta)
    assert_allclose(model.covariance, covariance)
    assert_allclose(result["p"], 2 * stats.norm.sf(np.abs(beta / errors)), rtol=1e-6)
    assert_allclose(result["conf_high"], beta + stats.norm.ppf(0.975) * errors)
    assert model.chi_squared == pytest.approx(chi_squared)
    assert model.chi_squared_p == pytest.approx(stats.chi2.sf(chi_squared, 37))


def test_hypotheses_and_comparisons_use_chi_squared():
    table = readings(scatter=2)
    both = fitline.fit_each(table, ["y ~ x", "y ~ x + z"], sigma="sd")
    gain = textbook(table, "x")[2] - textbook(table, "x", "z")[2]
    test = both[1].test("z")
    assert_allclose([test.p, both.tests[1]["p"]], stats.chi2.sf(gain, 1))
    assert test.df_residual is None
    assert "Chi-squared" in str(test)
    mixed = fitline.compare([both[0], fitline.fit(table, "y ~ x + z", weights="1 / sd^2")])
    assert "only some take their errors as known" in " ".join(mixed.notes)


def test_a_prediction_interval_adds_the_new_rows_error():
    beta, covariance, _ = textbook(table := readings(scatter=3), "x")
    model, row = fitline.fit(table, "y ~ x", sigma="sd"), np.array([1, 4])
    ends = stats.norm.interval(0.95, row @ beta, np.sqrt(row @ covariance @ row + 0.3**2))
    assert_allclose(model.predict({"x": 4, "sd": 0.3}, "prediction")["low", "high"].row(0), ends)
    with pytest.raises(FitlineError, match="Give 'sd'"):
        model.predict({"x": 4}, "prediction")


def test_two_points_have_errors_but_no_test_of_them():
    model = fitline.fit({"x": [0, 1], "y": [1, 3], "sd": [3, 4]}, "y ~ x", sigma="sd")
    assert_allclose(list(model.standard_errors.values()), [3, 5])
    assert (model.chi_squared_p, model.notes) == (None, [])


def test_every_route_gives_the_same_fit(cli, tmp_path):
    (table := readings().drop("z")).write_csv(path := tmp_path / "d.csv")
    whole = fitline.fit(table, "y ~ x", sigma="sd")
    first, second = (fitline.fit(part, "y ~ x", sigma="sd") for part in (table[:9], table[9:]))
    groups = fitline.fit_groups(table.with_columns(g=1), "y ~ x", by="g", sigma="sd")
    first.save(saved := tmp_path / "m.json")
    for found in (
        cli("fit", path, "--sigma", "sd", "--json").json,
        fitline.load(saved).update(table[9:]).to_dict(),
        fitline.merge([first, second]).to_dict(),
        groups.to_dict()["groups"][0],
    ):
        assert_same_fit(found, whole, 1e-10)
        assert found["chi_squared"] == pytest.approx(whole.chi_squared)
    with pytest.raises(FitlineError, match="cannot be joined"):
        fitline.merge([first, fitline.fit(table[9:], "y ~ x", weights="sd")])


@pytest.mark.parametrize(("scatter", "words"), [(3, "too small"), (0.2, "too large")])
def test_errors_that_chi_squared_rejects_are_a_note_or_else_a_finding(scatter, words):
    table = readings(scatter=scatter)
    (note,) = fitline.fit(table, "y ~ x", sigma="sd").notes
    assert words in note
    model = fitline.fit(table, "y ~ x", sigma="sd", diagnostics=True)
    assert (model.to_dict()["findings"][0], model.notes) == (note, [])
    assert any(words in note for note in model.update(table[1:]).notes)


def test_too_few_rows_for_findings_still_get_the_note():
    model = fitline.fit(readings(4, 50), "y ~ x", sigma="sd", diagnostics=True)
    assert "too small" in model.notes[0]


@pytest.mark.parametrize(("n", "scatter"), [(40, 1), (50_000, 1.02)])
def test_errors_that_are_right_or_nearly_so_pass(n, scatter):
    model = fitline.fit(readings(n, scatter), "y ~ x", sigma="sd", diagnostics=True)
    assert (model.chi_squared_p < 0.01) == (scatter > 1)
    assert model.to_dict()["findings"][0].startswith("No problem found")
    assert model.notes == []


def test_a_transformed_response_says_whose_errors_they_are():
    assert "those of 'log(y)'" in fitline.fit(readings(), "log(y) ~ x", sigma="sd").notes[0]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"weights": "x"}, "sets the weights"),
        ({"se": "hc3"}, "errors are known"),
        ({"cluster": "z"}, "errors are known"),
        ({"solver": fitline.Ridge(1)}, "gives no standard errors"),
        ({"sigma": "error"}, "no column 'error'"),
    ],
)
def test_refusals(options, words):
    with pytest.raises(FitlineError, match=words):
        fitline.fit(readings(), "y ~ x", **{"sigma": "sd"} | options)


@pytest.mark.parametrize("sd", ["0", "-1", "1e-200"])
def test_an_impossible_error_is_refused_with_its_line(sd, cli, write):
    run = cli("fit", write(f"x,y,sd\n1,2,1\n2,3,{sd}\n3,5,1\n"), "--sigma", "sd")
    assert "line 3, column 'sd': a standard deviation must be" in run.err


@pytest.mark.parametrize(("formula", "axis"), [("y ~ x", 1), ("y ~ x + z", 0)])
def test_the_picture_has_error_bars(formula, axis):
    table = readings()
    axes = fitline.fit(table, formula, sigma="sd").plot(table)["fit"].axes[0]
    (bars,) = (each for each in axes.collections if isinstance(each, LineCollection))
    ends = sorted(tuple(segment[:, axis]) for segment in bars.get_segments())
    assert_allclose(ends, sorted((y - sd, y + sd) for y, sd in table["y", "sd"].rows()))
