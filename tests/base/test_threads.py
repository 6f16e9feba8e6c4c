"""A pass shares its process: with other passes, with forks, and with Ctrl-C."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import fitline
from fitline import FitlineError
from fitline.questions.prediction import Request, predict
from fitline.sources.options import ReadOptions
from fitline.sources.source import TableSource

TABLE = {"x": np.arange(50.0), "y": np.arange(50.0) % 7}
posix = pytest.mark.skipif(os.name != "posix", reason="needs forks and signals")


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.fixture
def three_blas_threads():
    """Set by a thread that ends, so that threadpoolctl lets any other change the limit."""
    fitline.fit([TABLE] * 2).to_dict()
    with ThreadPoolExecutor(1) as pool:
        limit = pool.submit(threadpool_limits, 3, "blas").result()
    yield
    with ThreadPoolExecutor(1) as pool:
        pool.submit(limit.restore_original_limits)


@pytest.mark.usefixtures("three_blas_threads")
def test_overlapping_fits_share_one_limit():
    first_in, second_in, first_out = (threading.Event() for _ in range(3))
    during = []

    def tables(arrived, go_on):
        yield from [TABLE] * 4
        arrived.set()
        assert go_on.wait(60)
        during.append(min(blas_threads()))
        yield TABLE

    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(fitline.fit, tables(first_in, second_in), "y ~ x")
        first.add_done_callback(lambda _: first_out.set())
        assert first_in.wait(60)
        fitline.fit(tables(second_in, first_out), "y ~ x")
    assert first.result().coefficients
    assert during == [1, 1] and blas_threads() == {3}


@pytest.mark.usefixtures("three_blas_threads")
def test_a_pass_that_fails_or_is_left_lifts_its_limit():
    with pytest.raises(FitlineError):
        fitline.fit([TABLE] * 5 + [{"x": ["a"], "y": [1]}], "y ~ x")
    assert blas_threads() == {3}

    unfinished = predict(
        fitline.fit(TABLE)._fit, TableSource([TABLE] * 2, ReadOptions()), Request()
    )
    next(unfinished), next(unfinished)
    assert blas_threads() == {3}


FORK = """
import os, signal, sys, numpy, polars
path, x = sys.argv[1], numpy.arange(9.0)
{parent}
if not os.fork():
    signal.alarm(60)
    import fitline
    for fit in (
        lambda: fitline.fit_arrays(x, x * x),
        lambda: fitline.fit({{"x": x, "y": x * x}}),
        lambda: fitline.fit(path),
        lambda: fitline.fit({{"g": list("aabbaabba"), "y": x}}),
        lambda: fitline.fit_groups({{"g": x // 5, "y": x}}, "y ~ 1", by="g").table,
    ):
        try:
            fit()
            print("fitted", flush=True)
        except fitline.FitlineError as error:
            print("spawn" if "spawn" in str(error) else error, flush=True)
    os._exit(0)
os.wait()
"""


@posix
@pytest.mark.parametrize(
    ("parent", "outcome"),
    [
        ("import fitline; fitline.fit(path)", "spawn"),
        ("polars.read_csv(path)", "spawn"),
        ("import fitline; fitline.fit([{'x': x, 'y': x}] * 3)", "fitted"),
    ],
)
def test_a_forked_child_works_or_says_why_not(write, parent, outcome):
    command = [sys.executable, "-c", FORK.format(parent=parent), write("x,y\n1,2\n2,4\n3,7\n")]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert said.split() == ["fitted"] * 2 + [outcome] * 3


@posix
@pytest.mark.parametrize("arguments", ["fit -", "fit - --se hc3", "predict model.json -"])
def test_an_interrupt_ends_the_wait_for_input(tmp_path, arguments):
    fitline.fit(TABLE).save(tmp_path / "model.json")
    with subprocess.Popen(
        [sys.executable, "-m", "fitline", *arguments.split()],
        cwd=tmp_path,
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # noqa: PLW1509
    ) as command:
        command.stdin.write(b"x,y\n" + b"1,2\n3,5\n" * 100_000)  # more than a pipe holds
        command.stdin.flush()
        with pytest.raises(subprocess.TimeoutExpired):
            command.wait(0.3)
        command.send_signal(signal.SIGINT)
        assert command.wait(60) == 130
        assert b"Traceback" not in command.stderr.read()
