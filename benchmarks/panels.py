"""Absorbed effects, instruments, serial errors and rolling fits."""

import json
from functools import partial

import numpy as np
import polars as pl
from data import alone, data_file, frame
from harness import FITLINE, benchmark, call, command, compare, script, uses, within

PEOPLE = "y ~ x1 + x2 + x3 | person + year"
WORKERS = "y ~ x1 + x2 + x3 | person + firm + year"
FEREG = """
import sys, fereg, polars as pl
m = fereg.feols(sys.argv[2], pl.read_parquet(sys.argv[1]), {"CRV1": "person"}, lean=True)
print([*m.coef().tolist(), *m.se().tolist()])
"""


def with_numbers(**keys):
    """Three predictors and a response, all of which depend on every effect."""
    n = len(keys["person"])
    random = np.random.default_rng(n)
    effects = sum(random.normal(size=codes.max() + 1)[codes] for codes in keys.values())
    x = {f"x{k}": random.normal(size=n) + effects / k for k in (1, 2, 3)}
    y = x["x1"] - x["x2"] / 2 + x["x3"] / 5 + effects + random.normal(size=n)
    return pl.DataFrame(keys | x | {"y": y})


def people(n):
    """Ten years, of which each person is seen in a random nine tenths."""
    places = np.flatnonzero(np.random.default_rng(0).random(int(n * 1.12)) < 0.9)[:n]
    return with_numbers(person=places // 10, year=places % 10)


def workers(n, firms):
    """Each year one worker in fifty moves, and only to a neighbouring firm."""
    random, count = np.random.default_rng(1), n // 10
    moves = (random.random((count, 10)) < 0.02) * random.choice([-2, -1, 1, 2], (count, 10))
    firm = (random.integers(0, firms, (count, 1)) + moves.cumsum(1)).clip(0, firms - 1)
    return with_numbers(person=np.arange(n) // 10, firm=firm.ravel(), year=np.arange(n) % 10)


def rearranged(kind):
    data = people(5_000_000)
    if kind == "shuffled":
        return data.sample(fraction=1, shuffle=True, seed=0)
    return data.with_columns(person=pl.format("P{}", "person")) if kind == "text keys" else data


@uses("fitline.api")
def ours(api, data, formula, **options):
    def fit():
        result = api.fit(data, formula, **options).to_dict()
        return result["coefficients"] + result["standard_errors"]

    return fit


def _feols(library, data, formula, **options):
    model = library.feols(formula, data, {"CRV1": "person"}, lean=True, **options)
    return [*model.coef(), *model.se()]


@uses("fereg")
def fereg(library, data, formula):
    return partial(_feols, library, data, formula)


@uses("pyfixest")
def pyfixest(library, data, formula):
    return partial(_feols, library, data.to_pandas(), formula, demeaner=library.LsmrDemeaner())


@benchmark
def absorbed_people():
    for kind in "sorted", "shuffled", "text keys":
        data = partial(alone, rearranged, kind)
        timing = call(ours, data, 12, formula=PEOPLE, cluster="person")
        theirs = call(fereg, data, formula=PEOPLE)
        compare(f"5M rows, people + years, {kind}", timing, "fereg", theirs, repeated=2)


@benchmark
def absorbed_weak_links():
    data = partial(alone, workers, 2_000_000, 10_000)
    work = "2M rows, workers + weakly linked firms + years"
    timing = call(ours, data, 12, formula=WORKERS, cluster="person")
    compare(work, timing, "fereg", call(fereg, data, formula=WORKERS), None, 1, 1e-5)
    compare(work, timing, "pyfixest (LSMR)", call(pyfixest, data, formula=WORKERS), None, 5, 1e-5)


@benchmark
def absorbed_parquet():
    path = data_file("people.parquet", lambda path: people(10_000_000).write_parquet(path))
    timing = command(FITLINE, "fit", path, "-f", PEOPLE, "--cluster", "person", "--json")
    result, peer = json.loads(timing.value), script(FEREG, path, PEOPLE)
    timing.value = result["coefficients"] + result["standard_errors"]
    compare("10M rows of Parquet, people + years", timing, "fereg", peer, repeated=1.5)
    within("10M rows of Parquet, people + years", timing.megabytes, peer.megabytes / 4)


def instrumented():
    noise = np.random.default_rng(2).normal(size=1_000_000)
    d, y = pl.col("x10") + pl.col("x11") + noise, pl.col("y") + noise
    return (frame(1_000_000, 11).with_columns(d=d, y=y),)


@uses("linearmodels")
def linearmodels(library, data, names, kind):
    rows = data.to_pandas().assign(one=1.0)

    def fit():
        model = library.IV2SLS(rows["y"], rows[["one", *names]], rows["d"], rows[["x10", "x11"]])
        found = model.fit(cov_type=kind, debiased=True)
        return [*found.params, *found.std_errors]

    return fit


@benchmark
def instruments():
    names = [f"x{k}" for k in range(1, 10)]
    for se, kind in {"classical": "unadjusted", "hc1": "robust"}.items():
        timing = call(ours, instrumented, formula=f"y ~ {' + '.join(names)} | d ~ x10 + x11", se=se)
        theirs = call(linearmodels, instrumented, names=names, kind=kind)
        compare(f"instruments, 1M × 10, {se}", timing, "linearmodels", theirs, repeated=10)


def series(p):
    return (frame(1_000_000, p).with_row_index("t"),)


@uses("statsmodels.api")
def their_newey_west(sm, data):
    X, y = sm.add_constant(data.drop("t", "y").to_numpy()), data["y"].to_numpy()

    def fit():
        found = sm.OLS(y, X).fit(cov_type="HAC", cov_kwds={"maxlags": 30, "use_correction": True})
        return [*found.params, *found.bse]

    return fit


@benchmark
def newey_west():
    data = partial(series, 10)
    timing = call(ours, data, formula="y ~ .", se="newey-west", time="t")
    theirs = call(their_newey_west, data)
    compare("Newey–West, 1M × 10, 30 lags", timing, "statsmodels", theirs, repeated=5)


@uses("fitline.api")
def windows(api, data):
    def fit():
        found = api.fit_rolling(data, "y ~ x1 + x2 + x3", window=250).table
        return found[::997].select("x1", "x2", "x3", "(Intercept)").to_numpy()

    return fit


@uses("polars_ols")
def their_windows(_, data):
    query = pl.col("y").least_squares.rolling_ols(
        "x1", "x2", "x3", window_size=250, min_periods=250, add_intercept=True, mode="coefficients"
    )
    return lambda: data.select(query)[249::997].unnest("coefficients").to_numpy()


@benchmark
def rolling():
    timing, theirs = call(windows, partial(series, 3)), call(their_windows, partial(series, 3))
    compare("rolling, 1M × 3, window 250", timing, "polars-ols", theirs, repeated=4)
