"""Questions after the fit: several formulas, effects and tests, conditions and splines."""

import json
from functools import partial

import numpy as np
import polars as pl
from data import alone, csv_file, with_category
from harness import FITLINE, benchmark, call, command, compare, script, uses, within

ROWS = 5_000_000
NAMES = [f"x{k}" for k in range(1, 11)]
INTERACTION = "y ~ x1 * g + x2 + x3"
STATSMODELS = """
import sys, pandas as pd, statsmodels.api as sm
d, found = sm.add_constant(pd.read_csv(sys.argv[1])), []
for formula in sys.argv[2:]:
    m = sm.OLS(d["y"], d[["const", *formula.removeprefix("y ~ ").split(" + ")]]).fit()
    found += [*m.params.tolist(), *m.bse.tolist()]
print(found)
"""


def formula_of(terms):
    return "y ~ " + " + ".join(terms)


def fit_file(*arguments):
    timing = command(FITLINE, "fit", csv_file(ROWS), *arguments, "--json")
    timing.value = json.loads(timing.value)
    return timing


@benchmark
def many_formulas():
    nested = [NAMES[: k + 1] for k in range(10)]
    all_but_one = [NAMES[:k] + NAMES[k + 1 :] for k in range(9)]
    formulas = [formula_of(terms) for terms in [*nested, *all_but_one, NAMES[::2]]]
    timing = fit_file(*(f"--formula={formula}" for formula in formulas))
    models, work = timing.value["models"], f"{len(formulas)} formulas on {ROWS:,} × 10 of CSV"
    timing.value = [x for each in models for x in each["coefficients"] + each["standard_errors"]]
    compare(work, timing, "one formula", fit_file("-f", formula_of(NAMES)), 1 / 1.3, tolerance=None)
    theirs = script(STATSMODELS, csv_file(ROWS), *formulas)
    compare(work, timing, "pandas + statsmodels", theirs, 20, tolerance=1e-9)


def figures(entries):
    return [[entry["estimate"], entry["standard_error"]] for entry in entries]


def is_in(series, values, original=pl.Series.is_in):
    """As in Polars 1, which marginaleffects 0.6 needs: it looks for integers among floats."""
    return original(series, pl.Series(values, dtype=series.dtype, strict=False).implode())


@uses("fitline.api")
def ask(api, table, question):
    model = api.fit(table, INTERACTION)

    def effects():
        found = model.effects().to_dict()
        return figures([slope for slope in found["slopes"] if slope["given"]] + found["means"])

    def test():
        found = model.test("x1 = x2")
        return found.estimates + found.standard_errors

    return effects if question == "effects" else test


@uses("marginaleffects")
def ask_theirs(me, table, question):
    import statsmodels.formula.api as smf

    pl.Series.is_in = is_in
    model = smf.ols(INTERACTION, table.to_pandas().astype({"g": "category"})).fit()

    def effects():  # only a part of what ours gives: x1's slope and the mean, by level
        grid = me.datagrid(model=model, g=table["g"].unique().sort().to_list())
        # With its default step, its differences leave standard errors with a single digit.
        slopes = me.slopes(model, newdata=grid, variables="x1", eps=1.0)
        parts = slopes, me.predictions(model, newdata=grid)
        return np.vstack([part["estimate", "std_error"].to_numpy() for part in parts])

    def test():
        found = me.hypotheses(model, "x1 = x2")
        return [found["estimate"][0], found["std_error"][0]]

    return effects if question == "effects" else test


@benchmark
def effects_and_tests():
    large, small = (partial(alone, with_category, n, 4, 3) for n in (1_000_000, 1_000))
    for question in "effects", "test":
        work, timing = f"{question}, fitted to 1M rows", call(ask, large, 1, question=question)
        theirs = call(ask_theirs, large, question=question)
        compare(work, timing, "marginaleffects", theirs, repeated=100)
        # The work is the same, so a tenth is allowed for the noise of the clock.
        compare(work, timing, "1,000 rows", call(ask, small, 1, question=question), None, 0.9, None)


def mean_squared_error(columns, y):
    """By NumPy, to check against."""
    X = np.column_stack(columns)
    return np.mean((y - X @ np.linalg.solve(X.T @ X, X.T @ y)) ** 2)


@benchmark
def conditions_and_splines():
    from scipy.interpolate import CubicSpline

    table, plain = pl.read_csv(csv_file(ROWS)), fit_file("-f", formula_of(NAMES))
    X, y = table[NAMES].to_numpy(), table["y"].to_numpy()
    middle = float(np.median(X[:, 0]))
    kept = X[:, 0] < middle
    knots = np.quantile(X[:, 0], np.linspace(0, 1, 6))
    spline = CubicSpline(knots, np.eye(6), bc_type="natural")(X[:, 0])  # it spans the constant
    cases = [
        (
            "--where keeping half",
            ["-f", formula_of(NAMES), "--where", f"x1 < {middle}"],
            mean_squared_error([np.ones(kept.sum()), X[kept]], y[kept]),
            1.2,
        ),
        (
            "one ns(x, 5)",
            ["-f", formula_of(["ns(x1, 5)", *NAMES[1:]])],
            mean_squared_error([spline, X[:, 1:]], y),
            2.2,
        ),
    ]
    for what, arguments, mse, allowed in cases:
        work, timing = f"{what}, {ROWS:,} × 10 of CSV", fit_file(*arguments)
        np.testing.assert_allclose(timing.value["mse"], mse, rtol=1e-8, err_msg=work)
        compare(work, timing, "the plain fit", plain, 1 / allowed, tolerance=None)
        within(work, timing.megabytes, 300)
