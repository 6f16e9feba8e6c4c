"""Least squares on arrays and frames, through fit_arrays, fit and the estimator."""

import platform
import sys
import tracemalloc
from functools import partial

import numpy as np
import polars as pl
from data import alone, arrays, frame, table, with_category
from harness import Timing, benchmark, call, compare, fastest, uses, within

HAS_INTELEX = (sys.platform, platform.machine()) == ("linux", "x86_64")


@uses("fitline.api")
def by_arrays(api, X, y, weights=None, solver=None, **settings):
    """`solver` is a name, and `settings` are its own."""

    def fit():
        chosen = solver and getattr(sys.modules["fitline"], solver)(**settings)
        return list(api.fit_arrays(X, y, weights=weights, solver=chosen).coefficients.values())

    return fit


@uses("fitline.api")
def by_table(api, data, formula=None):
    return lambda: list(api.fit(data, formula).coefficients.values())


@uses("fitline.api")
def in_full(api, X, y, key="coefficients", **options):
    """With errors, tests and intervals."""
    return lambda: api.fit_arrays(X, y, **options).to_dict()[key]


def _estimator(library, X, y, kind="LinearRegression", **settings):
    model = getattr(library, kind)(**settings)
    return lambda: np.append(model.fit(X, y).intercept_, model.coef_)


@uses("fitline.sklearn")
def by_estimator(*arguments):
    return _estimator(*arguments)


@uses("sklearn.linear_model")
def sklearn(*arguments, **settings):
    return _estimator(*arguments, **settings)


@uses("sklearnex.linear_model")
def intelex(*arguments):
    return _estimator(*arguments)


@uses("polars_ds")
def polars_ds(pds, X, y):
    data = table(X, y)  # its own layout, made outside the timing
    query = pds.lin_reg(*data.columns[:-1], target="y", add_bias=True, singular_x_tol=0.0)
    return lambda: np.roll(data.select(query).item().to_numpy(), 1)


def fastest_peer(data):
    peers = {"polars-ds": polars_ds} | ({"intelex": intelex} if HAS_INTELEX else {})
    return fastest({name: call(job, data) for name, job in peers.items()})


def without_imports(timing):
    return Timing(timing.first - timing.imports, timing.repeated, timing.value)


@benchmark
def plain_arrays():
    targets = {(1_000, 3): None, (300_000, 10): 1.5, (50_000, 100): 1.5, (1_000_000, 10): 1.5}
    targets |= {(10_000_000, 1): 2.5, (5_000_000, 10): 2.5, (1_000_000, 50): 2.5}
    for (n, p), target in targets.items():
        data, work = partial(arrays, n, p), f"{n:,} × {p}"
        timing, peer = call(by_arrays, data), fastest_peer(data)
        compare(work, timing, *peer, 1.5, target)
        theirs = without_imports(call(sklearn, data))
        compare(f"{work}, imports aside", without_imports(timing), "scikit-learn", theirs, 1)


@benchmark
def interfaces():
    for n, p in (300_000, 10), (5_000_000, 10):
        data, work = partial(arrays, n, p), f"{n:,} × {p}"
        peer = fastest_peer(data)
        compare(f"{work}, with p-values", call(in_full, data), *peer)
        compare(f"{work}, Fortran order", call(by_arrays, partial(data, order="F")), *peer)
        compare(f"{work}, Polars frame", call(by_table, partial(alone, frame, n, p)), *peer)
        compare(f"{work}, estimator", call(by_estimator, data), *peer)


@benchmark
def memory_beside_arrays():
    from fitline import fit_arrays

    X, y = arrays(5_000_000, 10)
    tracemalloc.start()
    fit_arrays(X, y)
    within("5,000,000 × 10, beside X", tracemalloc.get_traced_memory()[1] / 1e6, X.nbytes / 1e7)
    tracemalloc.stop()


@uses("fitline.api")
def one_row(api, X, y):
    return partial(api.fit_arrays(X, y).predict, X[:1])


@uses("sklearn.linear_model")
def their_one_row(library, X, y):
    return partial(library.LinearRegression().fit(X, y).predict, X[:1])


@benchmark
def small_arrays():
    data = partial(arrays, 100, 1)
    theirs = call(sklearn, data)
    compare("100 × 1", call(by_arrays, data, 1.5), "scikit-learn", theirs, repeated=1)
    compare("100 × 1, estimator", call(by_estimator, data, 1.5), "scikit-learn", theirs, repeated=1)
    timing, theirs = call(one_row, data, 1.5), call(their_one_row, data)
    compare("predict one row", timing, "scikit-learn", theirs, repeated=1)
    if HAS_INTELEX:
        data = partial(arrays, 30_000, 5)
        compare("30,000 × 5", call(by_arrays, data), "intelex", call(intelex, data), repeated=1)


@benchmark
def wide_arrays():
    data = partial(arrays, 200_000, 300)
    compare("200,000 × 300", call(by_arrays, data), *fastest_peer(data), repeated=1.5)
    data = partial(arrays, 30_000, 2_000)
    ridge = call(sklearn, data, kind="Ridge", alpha=1e-9, solver="cholesky")
    compare("30,000 × 2,000", call(by_arrays, data), "Cholesky ridge", ridge, repeated=1)


def hard(noise=1.0, spread=1.0, offset=0.0):
    X, y = arrays(1_000_000, 20, noise)
    return offset + (X if spread == 1 else X[:, :1] + spread * X), y


@benchmark
def hard_arrays():
    for work, data in {
        "correlated to 1 − 1e-6": partial(hard, spread=1e-3),
        "offset by 1e9": partial(hard, offset=1e9),
        "noise 1e-3": partial(hard, noise=1e-3),
        "noise 1e-9": partial(hard, noise=1e-9),
    }.items():
        timing, theirs = call(by_arrays, data), call(sklearn, data)
        compare(f"1,000,000 × 20, {work}", timing, "scikit-learn", theirs, repeated=3)


def varied(kind):
    (X, y), random = arrays(5_000_000, 10), np.random.default_rng(0)
    if kind == "weights":
        return X, y, random.uniform(0.5, 2, len(y))
    if kind == "float32":
        return X.astype(np.float32), y.astype(np.float32)
    if kind == "pandas":
        return (table(X, y).to_pandas(),)
    X[random.random(X.shape) < 0.001] = np.nan
    return (X, y) if kind == "0.1% gaps" else (table(X, y).fill_nan(None),)


@benchmark
def kinds_of_column():
    plain = call(by_arrays, partial(arrays, 5_000_000, 10))
    jobs = dict.fromkeys(["weights", "float32", "0.1% gaps"], by_arrays)
    for kind, job in (jobs | dict.fromkeys(["pandas", "Polars with nulls"], by_table)).items():
        timing = call(job, partial(varied, kind))
        compare(f"5,000,000 × 10, {kind}", timing, "a plain array", plain, None, 1 / 1.5, 1e-2)


@uses("statsmodels.api")
def their_hc3(sm, X, y):
    rows = sm.add_constant(X)
    return lambda: sm.OLS(y, rows).fit(cov_type="HC3").bse


@benchmark
def robust_errors():
    data = partial(arrays, 2_000_000, 10)
    timing, theirs = call(in_full, data, key="standard_errors", se="hc3"), call(their_hc3, data)
    compare("HC3 errors, 2,000,000 × 10", timing, "statsmodels", theirs, None, 10, 1e-9)


@uses("statsmodels.formula.api")
def their_formula(smf, data, formula):
    rows = data.to_pandas()
    return lambda: np.array(smf.ols(formula, rows).fit().params)


@benchmark
def categories():
    data, formula = partial(alone, with_category, 500_000, 200), "y ~ g + x1 + x2 + x3 + x4 + x5"
    timing, theirs = (call(job, data, formula=formula) for job in (by_table, their_formula))
    compare("500,000 × 5 and 200 levels", timing, "statsmodels", theirs, repeated=50)


def grouped():
    keys = np.random.default_rng(0).integers(0, 10_000, 2_000_000)
    return (frame(2_000_000, 3).with_columns(g=keys),)


@uses("fitline.api")
def by_group(api, data):
    return lambda: np.asarray(api.fit_groups(data, "y ~ x1 + x2 + x3", by="g").table["estimate"])


@uses("polars_ds")
def their_groups(pds, data):
    query = pds.lin_reg("x1", "x2", "x3", target="y", add_bias=True).alias("b")

    def fit():
        found = data.group_by("g").agg(query).sort("g").select(pl.col("b").list.to_array(4))
        return np.roll(found["b"].to_numpy(), 1, axis=1).ravel()

    return fit


@benchmark
def groups():
    timing, theirs = call(by_group, grouped), call(their_groups, grouped)
    compare("2,000,000 × 3 in 10,000 groups", timing, "polars-ds", theirs, repeated=1)
