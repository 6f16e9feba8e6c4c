"""Arrays and frames, through fit_arrays, fit and the estimator. Imports are not timed."""

import tracemalloc

import numpy as np
import polars as pl
import polars_ds as pds
import statsmodels.api as sm
import statsmodels.formula.api as smf
from harness import Timing, arrays, benchmark, call, compare, frame, within
from sklearn import linear_model

import fitline
from fitline.sklearn import LinearRegression

try:
    from sklearnex.linear_model import LinearRegression as Intelex
except ImportError:  # it is built for x86 only
    Intelex = None


def ours(X, y, **options):
    return call(lambda: fitline.fit_arrays(X, y, **options).to_dict()["coefficients"])


def estimator(model, X, y):
    return call(lambda: np.append(model.fit(X, y).intercept_, model.coef_))


def fastest_peer(X, y):
    table = pl.DataFrame(X).with_columns(y=y)  # its own layout, made outside the timing
    query = pds.lin_reg(*table.columns[:-1], target="y", add_bias=True, singular_x_tol=0.0)
    peers = {"polars-ds": call(lambda: np.roll(table.select(query).item().to_numpy(), 1))}
    if Intelex:
        peers["intelex"] = estimator(Intelex(), X, y)
    return min(peers.items(), key=lambda peer: peer[1].seconds)


@benchmark
def tall_arrays():
    for n, p in [(10_000_000, 1), (5_000_000, 10), (1_000_000, 50)]:
        X, y = arrays(n, p)
        for order in "CF" if p > 1 else "C":
            X, work = np.asarray(X, order=order), f"{n:,} × {p}, {order} order"
            timing = ours(X, y)
            compare(work, timing, *fastest_peer(X, y), 2)
            compare(
                work, timing, "scikit-learn", estimator(linear_model.LinearRegression(), X, y), 10
            )
        compare(f"{work}, estimator", estimator(LinearRegression(), X, y), *fastest_peer(X, y), 2)
        tracemalloc.start()
        fitline.fit_arrays(X, y)
        timing.megabytes = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        within(f"{work}, memory beside X", timing, X.nbytes / 1e7)


@benchmark
def wide_arrays():
    X, y = arrays(200_000, 300)
    compare("200,000 × 300", ours(X, y), *fastest_peer(X, y), 1.5)
    X, y = arrays(30_000, 2_000)
    ridge = estimator(linear_model.Ridge(1e-9, solver="cholesky"), X, y)
    compare("30,000 × 2,000", ours(X, y), "Cholesky ridge", ridge, 1)


@benchmark
def hard_arrays():
    X, y = arrays(1_000_000, 20)
    for work, data in {
        "correlated to 1 − 1e-6": (X[:, :1] + 1e-3 * X, y),
        "offset by 1e9": (X + 1e9, y),
        "noise 1e-3": arrays(1_000_000, 20, 1e-3),
        "noise 1e-9": arrays(1_000_000, 20, 1e-9),
    }.items():
        theirs = estimator(linear_model.LinearRegression(), *data)
        compare(f"1,000,000 × 20, {work}", ours(*data), "scikit-learn", theirs, 3)


@benchmark
def frames():
    X, y = arrays(5_000_000, 10)
    table, plain, random = frame(5_000_000, 10), ours(X, y), np.random.default_rng(0)
    gaps = np.where(random.random(X.shape) < 0.001, np.nan, X)
    nulls = pl.DataFrame(gaps, nan_to_null=True).with_columns(y=y).fill_nan(None)
    for work, data in {
        "Polars": table,
        "pandas": table.to_pandas(),
        "Polars with nulls": nulls,
    }.items():
        timing = call(lambda data=data: fitline.fit(data).to_dict()["coefficients"])
        compare(f"5,000,000 × 10, {work}", timing, "plain array", plain, 1 / 1.5, 1e-2)
    for work, timing in {
        "weights": ours(X, y, weights=random.uniform(0.5, 2, len(y))),
        "float32": ours(X.astype(np.float32), y.astype(np.float32)),
        "0.1% gaps": ours(gaps, y),
    }.items():
        compare(f"5,000,000 × 10, {work}", timing, "plain array", plain, 1 / 1.5, 1e-2)


@benchmark
def small_arrays():
    X, y = arrays(100, 1)
    peer = linear_model.LinearRegression()
    theirs = estimator(peer, X, y)
    compare("100 × 1", ours(X, y), "scikit-learn", theirs, 0.5)
    compare("100 × 1, estimator", estimator(LinearRegression(), X, y), "scikit-learn", theirs, 0.5)
    middling = arrays(300_000, 10)  # too small to be compiled for
    compare("300,000 × 10", ours(*middling), *fastest_peer(*middling))
    theirs = call(lambda: peer.predict(X[:1]))
    for work, model in {
        "model": fitline.fit_arrays(X, y),
        "estimator": LinearRegression().fit(X, y),
    }.items():
        timing = call(lambda model=model: model.predict(X[:1]))
        compare(f"predict one row, {work}", timing, "scikit-learn", theirs, 1)


@benchmark
def descent():
    X, y = arrays(1_000_000, 10)

    def loop(rows=np.column_stack([np.ones(len(y)), X])):  # noqa: B008
        theta = np.zeros(11)
        for _ in range(2000):
            theta -= 0.01 * (rows.T @ (rows @ theta - y)) / len(y)
        return theta

    timing = ours(X, y, solver=fitline.GradientDescent(0.01, 2000))
    compare("2,000 epochs on 1,000,000 × 10", timing, "NumPy loop", call(loop), 500, 1e-9)


@benchmark
def stochastic():
    X, y = arrays(1_000_000, 10)
    timing = ours(X, y, solver=fitline.SGD(epochs=5))
    theirs = estimator(
        linear_model.SGDRegressor(penalty=None, max_iter=5, tol=None, random_state=0), X, y
    )
    costs = [np.mean((b[0] + X @ b[1:] - y) ** 2) for b in (timing.value, theirs.value)]
    assert costs[0] <= costs[1], costs
    work = f"5 stochastic epochs on 1,000,000 × 10 (MSE {costs[0]:.5f} against {costs[1]:.5f})"
    compare(work, timing, "SGDRegressor", theirs, 3, 0.1)


@benchmark
def lasso():
    X, y = arrays(500_000, 50)
    theirs = estimator(linear_model.LassoCV(cv=5, alphas=100, eps=1e-4), X, y)
    timing = ours(X, y, solver=fitline.Lasso(standardize=False))
    compare("lasso, 5 folds × 100 alphas, 500,000 × 50", timing, "LassoCV", theirs, 10, 1e-2)


@benchmark
def robust():
    X, y = arrays(2_000_000, 10)
    rows = sm.add_constant(X)
    timing = call(lambda: fitline.fit_arrays(X, y, se="hc3").to_dict()["standard_errors"])
    theirs = call(lambda: sm.OLS(y, rows).fit(cov_type="HC3").bse)
    compare("HC3 errors, 2,000,000 × 10", timing, "statsmodels", theirs, 10, 1e-9)


def with_category(n, levels, p=5):
    codes = np.random.default_rng(levels).integers(0, levels, n)
    names = pl.Series([f"level{k:04}" for k in range(levels)]).gather(codes)
    return frame(n, p).with_columns(g=names, y=pl.col("y") + np.sin(codes))


@benchmark
def categories():
    formula, table = "y ~ g + x1 + x2 + x3 + x4 + x5", with_category(2_000_000, 200).to_pandas()
    whole = call(lambda: fitline.fit(table, formula).to_dict()["coefficients"])
    part = table.iloc[:500_000]  # the dense design of all the rows would take 3.3 GB a copy
    theirs = call(lambda: np.array(smf.ols(formula, part).fit().params))
    timing = call(lambda: fitline.fit(part, formula).to_dict()["coefficients"])
    compare("500,000 × 5 and 200 levels", timing, "statsmodels", theirs, 50)
    scaled = Timing(4 * theirs.seconds, None)
    compare("2,000,000 × 5 and 200 levels", whole, "4 × the above", scaled, 50, None)


@benchmark
def groups():
    table = frame(2_000_000, 3).with_columns(
        g=np.random.default_rng(0).integers(0, 10_000, 2_000_000)
    )
    query, pandas = pds.lin_reg("x1", "x2", "x3", target="y", add_bias=True), table.to_pandas()
    timing = call(lambda: fitline.fit_groups(table, "y ~ x1 + x2 + x3", by="g").table["estimate"])
    theirs = call(lambda: table.group_by("g").agg(query).sort("g"))
    theirs.value = np.roll(theirs.value[:, 1].to_list(), 1, axis=1).ravel()
    compare("2,000,000 × 3 in 10,000 groups", timing, "polars-ds", theirs, 1)

    def one(rows):
        fit = sm.OLS(rows["y"], sm.add_constant(rows[["x1", "x2", "x3"]])).fit()
        return fit.params, fit.bse

    theirs = call(lambda: np.ravel([one(rows)[0] for _, rows in pandas.groupby("g")]))
    compare("2,000,000 × 3 in 10,000 groups", timing, "pandas + statsmodels", theirs, 50)
