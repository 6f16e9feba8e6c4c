"""Descent, penalties and other losses."""

import sys
from functools import partial

import numpy as np
from data import arrays, data_file, heavy_tailed, table
from harness import benchmark, call, compare, fit_command, uses, within
from in_memory import by_arrays, sklearn


def with_constant(X):
    return np.column_stack([np.ones(len(X)), X])


@uses("numpy")
def textbook_descent(_, X, y):
    rows = with_constant(X)

    def descend():
        theta = np.zeros(rows.shape[1])
        for _ in range(2000):
            theta -= 0.01 * (rows.T @ (rows @ theta - y)) / len(y)
        return theta

    return descend


@benchmark
def descent():
    data = partial(arrays, 1_000_000, 10)
    timing = call(by_arrays, data, solver="GradientDescent", learning_rate=0.01, epochs=2000)
    theirs = call(textbook_descent, data)
    compare("2,000 epochs on 1,000,000 × 10", timing, "NumPy loop", theirs, None, 500, 1e-9)


@benchmark
def stochastic():
    X, y = (data := partial(arrays, 1_000_000, 10))()
    timing = call(by_arrays, data, solver="SGD", epochs=5)
    settings = {"penalty": None, "max_iter": 5, "tol": None, "random_state": 0}
    theirs = call(sklearn, data, kind="SGDRegressor", **settings)
    costs = [np.mean((b[0] + X @ b[1:] - y) ** 2) for b in (timing.value, theirs.value)]
    assert costs[0] <= costs[1], costs
    compare("5 stochastic epochs on 1,000,000 × 10", timing, "SGDRegressor", theirs, None, 3, 0.1)


@benchmark
def lasso():
    data = partial(arrays, 500_000, 50)
    timing = call(by_arrays, data, solver="Lasso", standardize=False)
    theirs = call(sklearn, data, kind="LassoCV", cv=5, alphas=100, eps=1e-4)
    compare("lasso, 5 folds × 100 alphas, 500,000 × 50", timing, "LassoCV", theirs, None, 10, 1e-2)


@uses("fitline.api")
def with_errors(api, X, y, solver):
    kind = getattr(sys.modules["fitline"], solver)
    return lambda: api.fit_arrays(X, y, solver=kind()).to_dict()["coefficients"]


@uses("polars_statistics")
def their_huber(library, X, y):
    def fit():
        model = library.Huber(epsilon=1.345, alpha=0, compute_inference=True).fit(X, y)
        return [model.intercept, *model.coefficients]

    return fit


@uses("pyqreg")
def their_median(library, X, y):
    rows = with_constant(X)
    return lambda: np.array(library.QuantReg(y, rows).fit(0.5).params)


@benchmark
def losses():
    X, y = (data := partial(heavy_tailed, 1_000_000, 10))()
    timing, work = call(with_errors, data, solver="Huber"), "Huber, 1,000,000 × 10"
    # Each has a rule of its own for the scale.
    compare(work, timing, "polars-statistics", call(their_huber, data), None, 4, 1e-2)
    theirs = call(sklearn, data, kind="HuberRegressor", epsilon=1.345, alpha=0)
    compare(work, timing, "scikit-learn", theirs, None, 8, 1e-2)

    timing, theirs = call(with_errors, data, solver="Quantile"), call(their_median, data)
    for each in timing, theirs:
        each.value = np.abs(y - with_constant(X) @ each.value).mean()
    compare("median, 1,000,000 × 10", timing, "pyqreg2", theirs, None, 4, 1e-10)


@benchmark
def losses_on_files():
    def write(path):
        table(*heavy_tailed(10_000_000, 10)).write_csv(path, float_precision=5)

    plain = fit_command(path := data_file("heavy.csv", write))
    for options in "--loss huber", "--quantile 0.5":
        work, timing = f"{options}, 10,000,000 × 10 of CSV", fit_command(path, *options.split())
        compare(work, timing, "the plain fit", plain, 1 / 4, tolerance=None)
        within(work, timing.megabytes, 400)
