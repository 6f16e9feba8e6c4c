"""A fit for each window of a series. Ours has standard errors and R²; the peer's has neither."""

import json
import subprocess
import sys
from pathlib import Path

import polars as pl
from harness import Timing, benchmark, call, compare, frame

ROWS, WINDOW, PREDICTORS = 1_000_000, 250, ["x1", "x2", "x3"]


def fitline_job(table):
    import fitline

    return lambda: fitline.fit_rolling(table, "y ~ x1 + x2 + x3", window=WINDOW).table


def peer_job(table):
    import polars_ols  # noqa: F401 - it adds `least_squares` to expressions

    query = pl.col("y").least_squares.rolling_ols(
        *PREDICTORS, window_size=WINDOW, min_periods=WINDOW, add_intercept=True, mode="coefficients"
    )
    return lambda: table.select(query)


def first_call(job):
    """The best of three new processes, with imports, and with the compiler's cache filled."""
    code = f"""
import time, rolling
table, start = rolling.frame({ROWS}, 3), time.perf_counter()
rolling.{job.__name__}(table)()
print(time.perf_counter() - start)
"""
    launch, folder = [sys.executable, "-c", code], Path(__file__).parent
    seconds = [json.loads(subprocess.check_output(launch, cwd=folder)) for _ in range(3)]
    return Timing(min(seconds), None)


@benchmark
def rolling():
    table, work = frame(ROWS, 3), f"rolling, {ROWS:,} × 3, window {WINDOW}"
    fitline_job(table)()  # lest compiling use up the time for trials
    timing, theirs = call(fitline_job(table)), call(peer_job(table))
    timing.value = timing.value.select(*PREDICTORS, "(Intercept)").to_numpy()
    theirs.value = theirs.value.unnest("coefficients")[WINDOW - 1 :].to_numpy()
    compare(work, timing, "polars-ols", theirs, 4)
    timing, theirs = first_call(fitline_job), first_call(peer_job)
    compare(f"{work}, first call", timing, "polars-ols", theirs, tolerance=None)
