"""Time one job in this new process: its imports, its first call, and then repeated calls."""

import importlib
import pickle
import sys
import time
from pathlib import Path


def timed(function):
    start = time.perf_counter()
    value = function()
    return time.perf_counter() - start, value


module, budget, result = sys.argv[1], float(sys.argv[2]), Path(sys.argv[3])
# Every job's data needs NumPy, so every side pays for it.
imports, (_, library) = timed(lambda: [importlib.import_module(name) for name in ("numpy", module)])
job, data, options = pickle.load(sys.stdin.buffer)
call = job(library, *data(), **options)
first, value = timed(call)
times = []
while budget and first < 15 and (sum(times) < budget or len(times) < 2):
    times.append(timed(call)[0])
result.write_bytes(pickle.dumps((imports, first, min(times, default=first), value)))
