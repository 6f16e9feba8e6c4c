"""Time the product beside its peers, check that they agree, and print one line a comparison.

Everything runs in new processes. A first call includes the imports, and has an empty compiler
cache. Repeated calls follow in the same process; a command is repeated with the cache filled.
"""

import json
import os
import pickle
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

FITLINE = Path(sys.executable).with_name("fitline")
PEERS = Path(sys.prefix) / "peers/bin/python"
ENVIRONMENT = dict(os.environ)  # as it was, since starting Dask changes it for every later child
HEADER = """
| Work | Beside | First: fitline | Peer | Ratio | Repeated: fitline | Peer | Ratio | Below |
| --- | --- | --- | --- | --- | --- | --- | --- | --- |"""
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


def uses(module):
    """Mark a job. Given this module and its data, it returns the call that is to be timed."""

    def mark(job):
        job.module = module
        return job

    return mark


@dataclass
class Timing:
    first: float
    repeated: float | None
    value: object
    imports: float = 0.0  # the part of `first` that they took
    megabytes: float | None = None


def best(run, budget):
    """The fastest of up to five results that start with their seconds; of two unless very slow."""
    start, results = time.perf_counter(), [run()]
    while len(results) < 5 and time.perf_counter() - start < budget * (1 if results[1:] else 3):
        results.append(run())
    return min(results, key=lambda result: result[0])


def call(job, data, seconds=None, **options):
    """`data` makes the job's arguments. The call is repeated for so many seconds."""
    is_ours = job.module.startswith("fitline")
    python = sys.executable if is_ours else PEERS

    def run(budget, empty_cache):
        with tempfile.TemporaryDirectory() as folder:
            worker, result = Path(__file__).with_name("worker.py"), Path(folder, "result")
            subprocess.run(
                [python, "-W", "ignore", worker, job.module, str(budget), result],
                input=pickle.dumps((job, data, options)),
                env=ENVIRONMENT | ({"NUMBA_CACHE_DIR": folder} if empty_cache else {}),
                check=True,
            )
            imports, first, repeated, value = pickle.loads(result.read_bytes())
        return imports + first, imports, repeated, value

    first, imports, repeated, value = best(lambda: run(0, empty_cache=True), 4)
    seconds = (6 if is_ours else 1.5) if seconds is None else seconds
    if first < 15:
        repeated = run(seconds, empty_cache=False)[2]
    return Timing(first, repeated, value, imports)


def command(*arguments):
    with tempfile.TemporaryDirectory() as caches:

        def run(cache):
            launch = [sys.executable, "-S", "-c", LAUNCHER, *map(str, arguments)]
            env = ENVIRONMENT | {"NUMBA_CACHE_DIR": cache}
            return *json.loads(subprocess.check_output(launch, env=env)), cache

        first, out, megabytes, cache = best(lambda: run(tempfile.mkdtemp(dir=caches)), 8)
        compiled = any(Path(cache).rglob("*.nbi"))
        repeated = best(lambda: run(cache), 8)[0] if compiled else first
    return Timing(first, repeated, out, megabytes=megabytes)


def fit_command(*arguments):
    timing = command(FITLINE, "fit", *arguments, "--json")
    timing.value = json.loads(timing.value).get("coefficients")
    return timing


def script(code, *arguments):
    """Time a peer's script, which prints its coefficients."""
    timing = command(PEERS, "-W", "ignore", "-c", code, *arguments)
    timing.value = json.loads(timing.value)
    return timing


def fastest(timings):
    """Of some peers by name: the best first call and the best repeated one, and whose they are."""
    first = min(timings, key=lambda name: timings[name].first)
    repeated = min(timings, key=lambda name: timings[name].repeated)
    timing = Timing(timings[first].first, timings[repeated].repeated, timings[first].value)
    return "; ".join(dict.fromkeys([first, repeated])), timing


def compare(work, ours, peer, theirs, first=None, repeated=None, tolerance=1e-6):
    """`first` and `repeated` are the least ratios wanted. With no `tolerance`, answers differ."""
    if tolerance is not None:
        np.testing.assert_allclose(ours.value, theirs.value, tolerance, tolerance, err_msg=work)
    cells, below = [work, peer], []
    for kind, target in {"first": first, "repeated": repeated}.items():
        mine, other = getattr(ours, kind), getattr(theirs, kind)
        if mine is None or other is None:
            cells += ["", "", ""]
            continue
        cells += [_shown(mine), _shown(other), f"{other / mine:,.2f}×"]
        if target and other / mine < target:
            below.append(f"{target:.3g}× {kind}")
    print("|", " | ".join([*cells, ", ".join(below)]), "|", flush=True)


def within(work, megabytes, limit):
    below = f"{limit:,.0f} MB" if megabytes > limit else ""
    print(f"| {work} | memory | {megabytes:,.0f} MB | | | | | | {below} |", flush=True)


def _shown(seconds):
    return f"{seconds:.2f} s" if seconds >= 1 else f"{1e3 * seconds:.3g} ms"
