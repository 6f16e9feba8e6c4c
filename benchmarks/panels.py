"""Absorbed effects, instruments and serial errors. Coefficients and their errors are checked."""

import json
import warnings

import numpy as np
import polars as pl
from harness import FITLINE, benchmark, call, command, compare, data_file, frame, script, within

import fitline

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


def ours(data, formula, **options):
    def run():
        result = fitline.fit(data, formula, **options).to_dict()
        return result["coefficients"] + result["standard_errors"]

    return call(run, budget=3)


def theirs(library, data, formula, **options):
    def run():
        with warnings.catch_warnings(action="ignore"):
            model = library.feols(formula, data, {"CRV1": "person"}, lean=True, **options)
        return [*model.coef(), *model.se()]

    return call(run, budget=3)


@benchmark
def absorbed_people():
    import fereg

    data = people(5_000_000)
    shuffled = data.sample(fraction=1, shuffle=True, seed=0)
    named = data.with_columns(person=pl.format("P{}", "person"))
    for name, table in {"sorted": data, "shuffled": shuffled, "text keys": named}.items():
        timing = ours(table, PEOPLE, cluster="person")
        compare(
            f"5M rows, people + years, {name}", timing, "fereg", theirs(fereg, table, PEOPLE), 2
        )


@benchmark
def absorbed_weak_links():
    import fereg
    import pyfixest

    data, work = workers(2_000_000, 10_000), "2M rows, workers + weakly linked firms + years"
    timing = ours(data, WORKERS, cluster="person")
    compare(work, timing, "fereg", theirs(fereg, data, WORKERS), 1, 1e-5)
    peer = theirs(pyfixest, data.to_pandas(), WORKERS, demeaner=pyfixest.LsmrDemeaner())
    compare(work, timing, "pyfixest (LSMR)", peer, 5, 1e-5)


@benchmark
def absorbed_parquet():
    path = data_file("people.parquet", lambda path: people(10_000_000).write_parquet(path))
    timing = command(FITLINE, "fit", path, "-f", PEOPLE, "--cluster", "person", "--json")
    result, peer = json.loads(timing.value), script(FEREG, path, PEOPLE)
    timing.value = result["coefficients"] + result["standard_errors"]
    compare("10M rows of Parquet, people + years", timing, "fereg", peer, 1.5)
    within("10M rows of Parquet, people + years", timing, peer.megabytes / 4)


@benchmark
def instruments():
    from linearmodels import IV2SLS

    data, names = frame(1_000_000, 11), [f"x{k}" for k in range(1, 10)]
    noise = np.random.default_rng(2).normal(size=data.height)
    data = data.with_columns(d=pl.col("x10") + pl.col("x11") + noise, y=pl.col("y") + noise)
    table = data.to_pandas().assign(one=1.0)

    def peer(kind):
        model = IV2SLS(table["y"], table[["one", *names]], table["d"], table[["x10", "x11"]])
        fit = model.fit(cov_type=kind, debiased=True)
        return [*fit.params, *fit.std_errors]

    for se, kind in {"classical": "unadjusted", "hc1": "robust"}.items():
        timing = ours(data, f"y ~ {' + '.join(names)} | d ~ x10 + x11", se=se)
        other = call(lambda kind=kind: peer(kind))
        compare(f"instruments, 1M × 10, {se}", timing, "linearmodels", other, 10)


@benchmark
def newey_west():
    import statsmodels.api as sm

    data = frame(1_000_000, 10)
    X, y = sm.add_constant(data.drop("y").to_numpy()), data["y"].to_numpy()

    def peer():
        fit = sm.OLS(y, X).fit(cov_type="HAC", cov_kwds={"maxlags": 30, "use_correction": True})
        return [*fit.params, *fit.bse]

    timing = ours(data.with_row_index("t"), "y ~ .", se="newey-west", time="t")
    compare("Newey–West, 1M × 10, 30 lags", timing, "statsmodels", call(peer), 5)
