"""Time the product beside its peers, check that they agree, and print one line a comparison."""

import json
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

FOLDER = Path(tempfile.gettempdir()) / "fitline-benchmarks"
FITLINE = str(Path(sys.executable).with_name("fitline"))
BENCHMARKS = []

# A small process starts the command, because a child inherits its parent's peak memory.
LAUNCHER = """
import json, resource, subprocess, sys, time
start = time.perf_counter()
out = subprocess.run(sys.argv[1:], stdout=subprocess.PIPE, text=True, check=True).stdout
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
unit = 1e6 if sys.platform == "darwin" else 1e3 / 1.024
print(json.dumps([time.perf_counter() - start, out, peak / unit]))
"""


def benchmark(function):
    BENCHMARKS.append(function)
    return function


@dataclass
class Timing:
    seconds: float
    value: object
    megabytes: float | None = None

    def __str__(self):
        time = f"{self.seconds:.2f} s" if self.seconds >= 1 else f"{1e3 * self.seconds:.3g} ms"
        return time + (f", {self.megabytes:,.0f} MB" if self.megabytes else "")


def best(run, budget):
    """The fastest run within the budget in seconds: of three or more, unless they are very slow."""
    start, fastest, runs = time.perf_counter(), run(), 1
    while time.perf_counter() - start < budget * (1 if runs >= 3 else 8):
        fastest, runs = min(fastest, run(), key=lambda timing: timing.seconds), runs + 1
    return fastest


def call(function, budget=1.5):
    def run():
        start = time.perf_counter()
        value = function()
        return Timing(time.perf_counter() - start, value)

    time.sleep(0.3)  # let the threads of the previous library stop spinning
    return best(run, budget)


def command(*arguments, budget=4):
    def run():
        launch = [sys.executable, "-S", "-c", LAUNCHER, *map(str, arguments)]
        return Timing(*json.loads(subprocess.run(launch, capture_output=True, check=True).stdout))

    return best(run, budget)


def fit_command(*arguments):
    timing = command(FITLINE, "fit", *arguments, "--json")
    timing.value = json.loads(timing.value).get("coefficients")
    return timing


def script(code, *arguments):
    """Time a peer's script, which prints its coefficients."""
    timing = command(sys.executable, "-c", code, *arguments)
    timing.value = json.loads(timing.value)
    return timing


def compare(work, ours, peer, theirs, target=None, tolerance=1e-6):
    """`target` is the least ratio wanted. A `tolerance` of None means that the answers differ."""
    if tolerance is not None:
        np.testing.assert_allclose(ours.value, theirs.value, tolerance, tolerance, err_msg=work)
    ratio = theirs.seconds / ours.seconds
    verdict = "" if target is None else f"{target:.3g}× {'met' if ratio >= target else 'MISSED'}"
    print(f"| {work} | {ours} | {peer} | {theirs} | {ratio:,.2f}× | {verdict} |", flush=True)


def within(work, timing, megabytes):
    verdict = "met" if timing.megabytes <= megabytes else "MISSED"
    print(f"| {work} | {timing} | | | | {megabytes:,.0f} MB {verdict} |", flush=True)


def arrays(n, p, noise=1.0, seed=0):
    random = np.random.default_rng([n, p, seed])
    X = random.normal(size=(n, p))
    X += random.normal(size=p)
    return X, 3 + X @ np.random.default_rng(p).normal(size=p) + noise * random.normal(size=n)


def frame(n, p, seed=0):
    X, y = arrays(n, p, seed=seed)
    return pl.DataFrame(X, schema=[f"x{k}" for k in range(1, p + 1)]).with_columns(y=y)


def data_file(name, write):
    """A file that is made once, and kept in the temporary folder for later runs."""
    path = FOLDER / name
    if not path.exists():
        FOLDER.mkdir(exist_ok=True)
        write(draft := FOLDER / f"draft-{name}")
        draft.rename(path)
    return path


def csv_file(n, p=10):
    return data_file(f"{n}x{p}.csv", lambda path: frame(n, p).write_csv(path, float_precision=5))


def parquet_file(n, p=10):
    def write(path):
        import pyarrow.parquet as pq

        parts = (frame(min(n, 5_000_000), p, k).to_arrow() for k in range(-(-n // 5_000_000)))
        with pq.ParquetWriter(path, frame(1, p).to_arrow().schema) as writer:
            for part in parts:
                writer.write_table(part)

    return data_file(f"{n}x{p}.parquet", write)
