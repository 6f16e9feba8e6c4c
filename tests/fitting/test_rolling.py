"""Each window equals its own fit, by exact arithmetic or by fitting its rows alone."""

import subprocess
import sys
from fractions import Fraction

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from truth import coefficients, digits, exact_fit, mixed_table, sample

import fitline
from fitline import FitlineError
from fitline.base import limits
from fitline.estimate.windows import WindowSolver


@pytest.fixture(params=["numpy", "compiled"])
def route(request, monkeypatch):
    """Run a test as a small job and as a large one, with few windows in each chunk."""
    monkeypatch.setattr("fitline.estimate.windows.CHUNK", 1)
    monkeypatch.setattr("fitline.estimate.windows.NUMPY_CHUNK", 1)
    if request.param == "compiled":
        monkeypatch.setattr("fitline.estimate.windows.SECONDS_IN_NUMPY", 1e9)


def table_of(X, y, **more):
    return pl.DataFrame({f"x{k}": column for k, column in enumerate(X.T)} | {"y": y, **more})


def assert_exact(X, y, window, weights=None, intercept=True):
    weights = np.ones(len(y)) if weights is None else weights
    formula = "y ~ ." if intercept else "y ~ . - 1"
    fit = fitline.fit_rolling(table_of(X, y, w=weights), formula, window=window, weights="w")
    least = X.shape[1] + intercept + 1 if window == "all" else window
    assert fit["row"].to_list() == list(range(least, len(y) + 1))
    for found in fit.to_dict()["windows"]:
        assert found["n"] == (found["time"] if window == "all" else window)
        rows = slice(found["time"] - found["n"], found["time"])
        columns = [np.ones(found["n"])] * intercept + list(X[rows].T)
        beta, errors = exact_fit(columns, y[rows], weights[rows])
        assert digits(found["coefficients"] + found["standard_errors"], beta + errors) > 10


def assert_own_fits(table, formula, window, by=None, **options):
    """`table` has its order in `t`, and no gaps."""
    fit = fitline.fit_rolling(table, formula, window=window, time="t", by=by, **options)
    for found in fit.to_dict()["windows"]:
        rows = table.filter(pl.col("t") <= found["time"], **found.get("group", {})).sort("t")
        rows = rows if window == "all" else rows.tail(window)
        own = fitline.fit(rows, formula, **options)
        assert found["n"] == own.n
        if own.terms != fit.terms or None in coefficients(own):
            assert {*found["coefficients"], *found["standard_errors"], found["r_squared"]} == {None}
            continue
        expected = [*coefficients(own), *own.standard_errors.values(), own.r_squared]
        figures = [*found["coefficients"], *found["standard_errors"], found["r_squared"]]
        assert figures == pytest.approx(expected, rel=1e-10, abs=1e-13)
    return fit


@pytest.mark.parametrize("window", [12, "all"])
@pytest.mark.parametrize("row", [0, 11, 12, 22])  # at a joint of two blocks, and beside one
@pytest.mark.parametrize("column", [0, 2])
def test_an_outlier_leaves_no_trace(route, window, row, column):
    numbers = np.column_stack(sample(row, n=40, p=2))
    numbers[row, column] = 1e8
    assert_exact(numbers[:, :2], numbers[:, 2], window)


HARD = {
    "offset x": lambda X, y: (X + 1e9, y),
    "offset y": lambda X, y: (X, y + 1e9),
    "both offset": lambda X, y: (X + 1e9, y + 1e9),
    "correlated": lambda X, y: (X[:, :1] + 1e-6 * X, y),
    "close fit": lambda X, y: (X, 1 + X.sum(1) + 1e-7 * y),
    "random walks": lambda X, y: (X.cumsum(0), y.cumsum()),
    "a jump": lambda X, y: (X + 1e7 * (np.arange(len(y)) > 20)[:, None], y),
    "float32": lambda X, y: (X.astype(np.float32), y.astype(np.float32)),
}


@pytest.mark.parametrize("window", [12, "all"])
@pytest.mark.parametrize("case", HARD)
def test_hard_data_keeps_ten_digits(route, case, window):
    assert_exact(*HARD[case](*sample(1, n=40, p=2)), window)


@pytest.mark.parametrize("window", [12, "all"])
def test_uneven_weights_and_no_intercept(route, window):
    X, y = sample(2, n=40, p=2)
    assert_exact(X, y, window, 10 ** np.random.default_rng(2).uniform(-8, 8, 40))
    assert_exact(X, y, window, intercept=False)
    assert_exact(X + 1e6, y + 1e6, window, intercept=False)


def test_scales_at_the_limits(route):
    (X, y), scale = sample(3, n=30, p=1), 2.0**300
    plain = fitline.fit_rolling(table_of(X, y), window=8)
    for factor in (scale, 1 / scale):
        scaled = fitline.fit_rolling(table_of(X * factor, y / factor), window=8)
        for name in ("x0", "se(x0)"):
            assert digits(scaled[name] * factor**2, plain[name]) > 10


def test_powers_keep_their_low_parts(route):
    x, y = 1000 + np.random.default_rng(4).random((2, 30))
    fit = fitline.fit_rolling({"x": x, "y": y}, "y ~ x + I(x^2)", window=20)
    powers = [[Fraction(value) ** k for value in x[-20:]] for k in range(3)]
    beta, errors = exact_fit(powers, y[-20:])
    assert digits(fit.row(-1)[2:-1], beta + errors) > 10


def test_a_long_window_gathers_no_rounding(route):
    X, y = sample(5, n=100_003, p=1)
    table = table_of(np.round(X) / 10, y, w=np.full(len(y), 0.1))  # the same terms, many times
    own = fitline.fit(table.tail(100_000), weights="w")
    fit = fitline.fit_rolling(table, window=100_000, weights="w")
    assert digits(fit.row(-1)[2:-1], [*coefficients(own), *own.standard_errors.values()]) > 13


def test_ordinary_windows_need_no_precise_solve(route, monkeypatch):
    monkeypatch.delattr(WindowSolver, "_solve_precisely")
    X, y = sample(6, n=500)
    assert len(fitline.fit_rolling(table_of(X + 1e6, y), window=50)) == 451


@given(st.integers(0, 2**32), st.integers(1, 3), st.integers(3, 12), st.booleans(), st.booleans())
def test_any_scales_offsets_and_outliers(route, seed, p, spare, intercept, grows):
    random = np.random.default_rng(seed)
    numbers = np.column_stack(sample(seed, n=25, p=p, noise=10 ** random.uniform(-4, 1)))
    numbers[random.integers(25), random.integers(p + 1)] *= 10 ** random.uniform(0, 8)
    numbers += 10 ** random.uniform(-3, 7, p + 1)
    numbers *= 10 ** random.uniform(-20, 20, p + 1)
    window, weights = "all" if grows else p + spare, random.lognormal(0, 2, 25)
    assert_exact(numbers[:, :-1], numbers[:, -1], window, weights, intercept)


@settings(max_examples=20)
@given(st.integers(0, 2**32), st.sampled_from([3, 4, 9, "all"]), st.integers(2, 40), st.booleans())
def test_any_split_and_order_gives_each_group_its_own_windows(route, seed, window, step, shuffle):
    random = np.random.default_rng(seed)
    groups = random.choice(["a", "b", "c"], 60, p=[0.6, 0.3, 0.1])
    table = table_of(*sample(seed, p=1), t=np.arange(60), g=groups)
    rows = table.sample(fraction=1.0, shuffle=shuffle, seed=seed)
    options = {"formula": "y ~ x0", "window": window, "time": "t"}
    together = fitline.fit_rolling(list(rows.iter_slices(step)), by="g", **options)
    assert together["t"].is_sorted()
    for (name,), own in table.group_by("g"):
        found = together.filter(g=name).drop("g")
        if own.height < (3 if window == "all" else window):
            assert found.is_empty()
            assert f"'{name}'" in together.notes[-1]
        else:
            alone = fitline.fit_rolling(own, **options)
            np.testing.assert_allclose(found, alone, rtol=1e-10, atol=1e-13)


@pytest.mark.parametrize("window", [14, "all"])
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ a * g + log(b)", {"weights": "1 / w^2"}),
        ("y ~ 0 + g + a:h", {}),
        ("y ~ a + h + offset(2 * b)", {"baseline": {"h": "yes"}}),
        ("y ~ a + poly(b, 2)", {"by": "h"}),
        ("y ~ 1", {"weights": "w"}),
    ],
)
def test_each_window_is_its_own_fit(route, formula, options, window):
    table = pl.DataFrame(mixed_table(7, 50) | {"t": np.random.default_rng(7).permutation(50)})
    assert assert_own_fits(table, formula, window, **options)["r_squared"].count() > 20


def test_collinear_windows_are_null_and_counted(route):
    X, y = sample(8, p=2)
    X[10:20, 0] = 0.1
    X[30:42, 1] = 3 * X[30:42, 0] + 0.7
    fit = assert_own_fits(table_of(X, y, t=np.arange(60)), "y ~ x0 + x1", 8)
    assert fit.filter(fit["x0"].is_null())["t"].to_list() == [*range(17, 20), *range(37, 42)]
    assert fit.notes[-1].startswith("No fit for 8 windows")


def test_a_perfect_fit_and_a_constant_response(route):
    x = [0.1, 0.7, 0.3, 0.9, 0.4, 0.8]
    fit = fitline.fit_rolling({"x": x, "y": [0.2, 1.4, 0.6, 5, 5, 5]}, window=3)
    assert fit.row(0)[2:] == (0, 2, 0, 0, 1)
    assert fit.row(-1)[2:] == (5, 0, 0, 0, None)


def test_a_window_reaches_over_rows_that_are_left_out(route):
    X, y = sample(9, n=20, p=1)
    rows = np.arange(1, 21)
    table = table_of(X, np.where(rows == 8, np.nan, y), w=1.0 * (rows != 10), k=rows)
    options = {"formula": "y ~ x0", "window": 5}
    fit = fitline.fit_rolling(list(table.iter_slices(7)), weights="w", where="k != 15", **options)
    kept = fitline.fit_rolling(table.filter(~pl.col("k").is_in([8, 10, 15])), time="k", **options)
    np.testing.assert_allclose(fit, kept, rtol=1e-12)
    for words in ("1 row with gaps", "1 row of weight zero", "is false", "further back", "time="):
        assert words in " ".join(fit.notes)


def test_what_is_learned_from_later_rows_is_noted():
    fit = fitline.fit_rolling(mixed_table(10, 30), "y ~ scale(a)", window=10)
    assert "'scale(a)', learned from all rows" in fit.notes[-1]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"window": 2}, "above the number of coefficients, here 2"),
        ({"window": 31}, "needs 31 rows, but only 30"),
        ({"window": 25, "by": "g"}, "needs 25 rows, but no group"),
        ({"window": 4.0}, "whole number"),
        ({"window": "30d"}, "a number of rows, or 'all'"),
        ({"se": "hc1"}, "no se= because"),
        ({"solver": fitline.Ridge()}, "exact least squares"),
        ({"time": "t"}, "index 1, column 't': an earlier row has the same time"),
        ({"time": "t", "by": "g"}, "Each group of 'g' may have a time only once"),
        ({"where": "a > 99"}, "No rows are left"),
        ({"wieghts": "w"}, "Did you mean 'weights'"),
    ],
)
def test_refusals(options, words):
    table = mixed_table(11, 30) | {"t": np.zeros(30)}
    with pytest.raises(FitlineError, match=words):
        fitline.fit_rolling(table, **{"formula": "y ~ a", "window": 5} | options)


def test_an_iterator_and_sizes_past_the_limits_are_refused(monkeypatch):
    table = pl.DataFrame(mixed_table(12, 30))
    with pytest.raises(FitlineError, match="an iterator"):
        fitline.fit_rolling(iter([table]), "y ~ a", window=5)
    monkeypatch.setattr(limits, "WINDOW_PRODUCTS", 50)
    monkeypatch.setattr(limits, "GROUP_PRODUCTS", 20)
    with pytest.raises(FitlineError, match="6 rows and 3 columns is too large"):
        fitline.fit_rolling(table, "y ~ a", window=6)
    with pytest.raises(FitlineError, match="3 groups of 3 columns are too many"):
        fitline.fit_rolling(table, "y ~ a", window="all", by="g")


def test_a_small_job_does_not_load_numba():
    code = """
import sys, numpy as np, fitline
x, y = np.random.default_rng(0).random((2, 50_000))
for window in (250, "all"):
    fitline.fit_rolling({"x": x, "y": y}, window=window)
print("numba" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
