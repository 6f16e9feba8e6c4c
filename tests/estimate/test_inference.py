"""Robust errors, diagnostics and intervals, against their textbook formulas on dense matrices."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from truth import mixed_table

import fitline


class Dense:
    def __init__(self, weighted=False, levels=3, n=400):
        self.data = data = mixed_table(0, n)
        data["g"] = np.array([f"g{k % levels:02}" for k in range(n)])
        data["c"] = np.arange(n) // 7 % 23
        self.options = {"weights": "w"} if weighted else {}
        self.w = data["w"] if weighted else np.ones(n)
        dummies = [data["g"] == level for level in np.unique(data["g"])[1:]]
        self.raw = np.column_stack([np.ones(n), data["a"], data["b"], *dummies])
        self.X, self.y = self.raw * self.w[:, None] ** 0.5, data["y"] * self.w**0.5
        self.bread = np.linalg.inv(self.X.T @ self.X)
        self.beta = self.bread @ self.X.T @ self.y
        self.e, self.h = self.y - self.X @ self.beta, (self.X @ self.bread * self.X).sum(1)
        self.n, self.df = n, n - len(self.beta)
        self.variance = self.e @ self.e / self.df
        self.parts = list(pl.DataFrame(data).iter_slices(90))

    def fit(self, **options):
        return fitline.fit(self.parts, "y ~ a + b + g", **self.options, **options)

    def errors(self, scores):
        return np.sqrt(np.diag(self.bread @ scores.T @ scores @ self.bread))


@pytest.fixture(params=[(False, 3), (True, 3), (True, 40)], ids=["plain", "weighted", "sparse"])
def dense(request):
    return Dense(*request.param)


def rss(X, y):
    return np.sum((y - X @ np.linalg.lstsq(X, y)[0]) ** 2)


def test_robust_and_clustered_errors(dense):
    d = dense
    factors = {"hc0": 1, "hc1": d.n / d.df, "hc2": 1 / (1 - d.h), "hc3": (1 - d.h) ** -2}
    for kind, factor in factors.items():
        expected = d.errors(d.X * (d.e * factor**0.5)[:, None])
        assert_allclose(d.fit(se=kind).to_dict()["standard_errors"], expected, rtol=1e-10)
    sums = np.array([d.e[d.data["c"] == c] @ d.X[d.data["c"] == c] for c in range(23)])
    expected, found = (
        d.errors(sums) * np.sqrt(23 / 22 * (d.n - 1) / d.df),
        d.fit(cluster="c").to_dict(),
    )
    assert_allclose(found["standard_errors"], expected, rtol=1e-10)
    assert_allclose(found["p"], 2 * stats.t.sf(abs(d.beta / expected), 22), rtol=1e-8)


def test_rows_and_intervals(dense):
    d, model = dense, dense.fit()
    table = model.residuals(d.data)
    without = (d.df * d.variance - d.e**2 / (1 - d.h)) / (d.df - 1)
    assert_allclose(table["leverage"], d.h)
    assert_allclose(table["studentized_residual"], d.e / np.sqrt(without * (1 - d.h)))
    cook = d.e**2 * d.h / (len(d.beta) * d.variance * (1 - d.h) ** 2)
    assert_allclose(table["cooks_distance"], cook)
    assert [row["index"] for row in model.diagnose(d.data)["influential"]] == list(
        np.argsort(-cook)[:5]
    )
    for interval, extra in (("confidence", 0), ("prediction", 1)):
        margin = stats.t.ppf(0.95, d.df) * np.sqrt(d.variance * (d.h + extra) / d.w)
        assert_allclose(model.predict(d.data, interval, 0.9)["high"], d.raw @ d.beta + margin)


def test_each_term_is_judged_as_a_whole(dense):
    d = dense
    for test, columns in zip(
        d.fit().diagnose(d.parts)["term_tests"], ([1], [2], range(3, len(d.beta))), strict=True
    ):
        f = (rss(np.delete(d.X, columns, 1), d.y) - d.e @ d.e) / len(columns) / d.variance
        assert (test["f"], test["p"]) == pytest.approx(
            (f, stats.f.sf(f, len(columns), d.df)), rel=1e-7
        )


def test_a_main_effect_is_tested_without_its_interaction():
    data = mixed_table(1)
    one, a, b, y = np.ones(200), data["a"], data["b"], data["y"]
    gain = rss(np.column_stack([one, b]), y) - rss(np.column_stack([one, a, b]), y)
    expected = gain / (rss(np.column_stack([one, a, b, a * b]), y) / 196)
    assert fitline.fit(data, "y ~ a * b").diagnose(data)["term_tests"][0]["f"] == pytest.approx(
        expected
    )


def test_checks_on_the_residuals():
    d = Dense()
    found = d.fit(diagnostics=True).to_dict()
    assert found["durbin_watson"] == pytest.approx(np.sum(np.diff(d.e) ** 2) / (d.e @ d.e))
    assert found["breusch_pagan"] == pytest.approx(d.n - rss(d.X, d.e**2) / np.var(d.e**2))
    assert found["normality"]["statistic"] == pytest.approx(stats.jarque_bera(d.e).statistic)
    assert found["vif"][2] == pytest.approx(
        d.n * np.var(d.X[:, 2]) / rss(np.delete(d.X, 2, 1), d.X[:, 2])
    )
    for test, column in zip(found["curvature"], (d.X[:, 1], d.X[:, 2], d.X @ d.beta), strict=True):
        left = rss(np.column_stack([d.X, column**2]), d.y)
        assert test["t"] ** 2 == pytest.approx((d.e @ d.e - left) / left * (d.df - 1))


def test_a_lone_row_leaves_only_its_own_hc3_error_undefined():
    data = mixed_table(2, 30)
    data["g"] = np.array(["common"] * 29 + ["lone"])
    found = fitline.fit(data, "y ~ a + g", se="hc3").to_dict()
    rest = fitline.fit(pl.DataFrame(data)[:29], "y ~ a", se="hc3").to_dict()
    assert found["standard_errors"] == [*map(pytest.approx, rest["standard_errors"]), None]
    assert "single row" in found["notes"][-1]


@pytest.mark.parametrize(
    ("y", "undefined", "reason"),
    [
        ([1, 5], "residual_sd", "no more rows"),
        ([0.1] * 4, "r_squared", "constant"),
        ([0.1, 0.2, 0.3, 0.4], "f_p", "perfect"),
    ],
)
def test_what_is_undefined_says_why(y, undefined, reason):
    found = fitline.fit({"x": range(len(y)), "y": y}, "y ~ x", diagnostics=True).to_dict()
    assert found[undefined] is found["p"][1] is found["durbin_watson"] is None
    assert reason in " ".join(found["notes"])


def test_a_term_that_others_can_stand_in_for_is_not_tested():
    data = mixed_table(5)
    data["nest"] = np.char.add(data["g"], data["h"])
    for formula in ("y ~ g + nest", "y ~ nest + g"):
        tests = {
            test["term"]: test for test in fitline.fit(data, formula).diagnose(data)["term_tests"]
        }
        inner, outer = (fitline.fit(data, f"y ~ {term}").to_dict()["mse"] for term in ("nest", "g"))
        assert (tests["g"]["df"], tests["g"]["f"], tests["nest"]["df"]) == (0, None, 3)
        assert tests["nest"]["f"] == pytest.approx((outer - inner) / 3 / (inner / 194))


def test_errors_that_the_clusters_cannot_show_are_undefined():
    found = fitline.fit(mixed_table(6), "y ~ g", cluster="g").to_dict()
    assert found["p"] == [None] * 3
    assert "single row or cluster" in " ".join(found["notes"])
    data = {
        "s": list("aaaabbbb"),
        "c": list("ppqqrrrr"),
        "x": [1, 2, 3, 5] * 2,
        "y": [1, 3, 2, 5, 2, 3, 5, 4],
    }
    table = fitline.fit_groups(data, "y ~ x", by="s", cluster="c").table
    assert table["standard_error"].is_null().to_list() == [False, False, True, True]
