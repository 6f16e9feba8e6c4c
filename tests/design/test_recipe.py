"""Columns in their roles."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from truth import coefficients, exact_fit, mixed_table

import fitline

TABLE = pl.DataFrame(mixed_table(0, 60))


@pytest.mark.parametrize("name", ["b", "g", "w", "y"])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_column_without_a_name_keeps_its_role(name, weighted, tmp_path):
    table = TABLE.drop("h").with_columns(a=pl.when(pl.col("b") > 1.5).then("a"))
    weights = "w" if weighted else None
    expected = fitline.fit(table, weights=weights, diagnostics=True)
    table = table.rename({name: ""})
    weights = "" if weights == name else weights
    fitline.fit(table, weights=weights, diagnostics=True).save(tmp_path / "m.json")
    found = fitline.load(tmp_path / "m.json")
    assert coefficients(found) == pytest.approx(coefficients(expected))
    assert found.to_dict()["durbin_watson"] == pytest.approx(expected.to_dict()["durbin_watson"])
    assert_allclose(found.predict(table), expected.predict(table.rename({"": name})))


@pytest.mark.parametrize("coarse", ["x", "y"])
def test_float32_does_not_make_a_noisy_fit_perfect(coarse):
    random = np.random.default_rng(0)
    x = (1.7e9 + random.uniform(0, 3600, 200)).astype("f4")
    y = x.astype(float) - 1.7e9 + 20 * random.normal(size=200)
    x, y = (x, y) if coarse == "x" else (y, x)
    errors = exact_fit([np.ones(200), x], y)[1]
    assert_allclose(fitline.fit_arrays(x, y).to_dict()["standard_errors"], errors, rtol=1e-9)


def test_a_function_learns_from_the_usable_rows_and_from_another():
    table = TABLE.with_columns(y=pl.when(pl.col("a") < 1).then("y"))
    rows = table.drop_nulls()

    def scaled(values):
        return (values - values.mean()) / values.std()

    expected = fitline.fit_arrays(scaled(scaled(rows["a"]).exp()), scaled(rows["y"]))
    found = fitline.fit(table, "scale(y) ~ scale(exp(scale(a)))")
    assert_allclose(coefficients(found), coefficients(expected), atol=1e-14)
    with pytest.raises(fitline.FitlineError, match=r"'scale\(a\)'.*does not vary"):
        fitline.fit(table.with_columns(a=1), "y ~ scale(a)")
