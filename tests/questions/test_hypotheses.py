import numpy as np
import polars as pl
import pytest
from truth import mixed_table

import fitline
from fitline import FitlineError

TABLE = pl.DataFrame(mixed_table(4))
MODEL = fitline.fit(TABLE, "y ~ a + b + g")


@pytest.mark.parametrize(
    ("hypotheses", "restricted", "df"),
    [
        (["a = b"], "y ~ I(a + b) + g", 1),
        (["a + 2 * b = 1"], "y ~ I(b - 2 * a) + offset(a) + g", 1),
        (["(a - 1) / 2 = -b"], "y ~ I(b - 2 * a) + offset(a) + g", 1),
        (["g[south] = g[west] = 0"], "y ~ a + b", 2),
        (["g"], "y ~ a + b", 2),
        (["a", "b = 0", "a = b"], "y ~ g", 2),
        (["(Intercept) = 0", "g = 0"], "y ~ 0 + a + b", 3),
    ],
)
def test_f_is_that_of_the_restricted_fit(hypotheses, restricted, df):
    gain = 200 * (fitline.fit(TABLE, restricted).mse - MODEL.mse)
    found = MODEL.test(*hypotheses)
    assert (found.f, found.df) == (pytest.approx(gain / df / MODEL.residual_sd**2), df)


def test_terms_are_spelled_as_they_are_printed():
    levels = np.array(["a = b", "x] + [y", "1"])[np.arange(200) % 3]
    data = TABLE.with_columns(pl.col("a").alias("Ad Spend"), e=pl.col("w"), k=levels)
    model = fitline.fit(data, "y ~ `Ad Spend` * k + e + I(b > 2) + poly(b, 2)", cluster="g")
    for term, error in model.standard_errors.items():
        found = model.test(f"1e0 * {term} = 0")
        assert found.estimates + found.standard_errors == pytest.approx(
            [model.coefficients[term], error]
        )
        assert (found.p, found.df_residual) == (pytest.approx(model.p_values[term]), 2)
    assert model.test("Ad Spend").f == model.test("`Ad Spend`").f


def test_a_whole_term_is_found_however_it_is_typed():
    data = TABLE.with_columns(k=np.arange(200) % 4)
    model = fitline.fit(data, "y ~ ns(a, 3) * h + factor(k) + I(b^2)")
    for typed, printed in [
        ("ns(a,3)", "ns(a, 3)"),
        ("h : ns(a,3) = 0", "ns(a, 3):h"),
        ("k", "factor(k)"),
        ("I(b ^ 2)", "I(b^2)"),
    ]:
        assert model.test(typed).to_dict() == model.test(printed).to_dict()
    with pytest.raises(FitlineError, match=r"Did you mean 'a:g\[west\]'"):
        fitline.fit(TABLE, "y ~ a * g").test("g[west]:a = 1")


def test_aliased_terms_can_be_tested_only_together():
    model = fitline.fit(TABLE.with_columns(c=2 * pl.col("a") + 5), "y ~ a + c + b")
    assert model.test("a + 2 * c = 1").f == pytest.approx(
        fitline.fit(TABLE, "y ~ a + b").test("a = 1").f
    )
    for hypothesis in ("a = 0", "c = 0", "(Intercept) = 0"):
        with pytest.raises(FitlineError, match="cannot determine"):
            model.test(hypothesis)


@pytest.mark.parametrize(
    ("hypotheses", "words"),
    [
        (["a * b = 0"], "linear"),
        (["a / 0 = 1"], "linear"),
        (["a = "], "linear"),
        (["a > 0"], "an equation"),
        (["a = a"], "says nothing"),
        (["a = 0", "2 * a = 1"], "contradicts"),
        (["g[sout] = 0"], r"Did you mean 'g\[south\]'"),
        (["g[north] = g[west]"], "baseline"),
        (["a = 0, b = 0"], "argument of its own"),
        (["g = 1"], r"tested alone.*'g\[south\]'"),
        (["ns(a, 4)1 = I(b^2)"], r"no term 'ns\(a, 4\)1'"),
        ([".. = a"], "linear"),
        (["\x0099\x00"], "linear"),
        (["a = 1e308"], "too large"),
        (["1e-320 * a = 1"], "too small"),
        ([], "one hypothesis"),
    ],
)
def test_refusals(hypotheses, words):
    with pytest.raises(FitlineError, match=words):
        MODEL.test(*hypotheses)


def test_too_few_clusters_and_penalties_are_refused():
    with pytest.raises(FitlineError, match="too few rows or clusters"):
        fitline.fit(TABLE, "y ~ a + b", cluster="h").test("a = b = 0")
    with pytest.raises(FitlineError, match="least-squares"):
        fitline.fit(TABLE, "y ~ a", solver=fitline.Ridge(1.0)).test("a")


@pytest.mark.parametrize("options", [{"se": "hc3"}, {"cluster": "g"}])
def test_the_overall_f_of_one_slope_is_its_t_test(options):
    model = fitline.fit(TABLE, "y ~ w", **options)
    assert model.f_p == pytest.approx(model.p_values["w"])
