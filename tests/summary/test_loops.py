"""Nothing waits for the compiler, or for a library, that its work does not call for."""

import subprocess
import sys

import pytest
from truth import assert_same_fit, sample

import fitline
from fitline.summary import summary
from fitline.summary.kernels import loops
from fitline.summary.kernels.loops import Loops, charge, paid_for

START = """
import sys, numpy as np, fitline
random = np.random.default_rng(0)
X, y = random.normal(size=(1_000_000, 9)), random.normal(size=1_000_000)
table = {"a": X[:, 0], "b": X[:, 1], "g": np.arange(len(y)) % 1_000, "y": y}
"""


def imported_by(code):
    command = [sys.executable, "-c", f"{START}{code}\nprint(*sys.modules)"]
    return set(subprocess.check_output(command, text=True).split())


def test_a_fit_of_arrays_needs_numpy_alone():
    modules = imported_by("fitline.fit_arrays(X, y).coefficients")
    assert not modules & {"numba", "scipy", "polars", "matplotlib", "lark"}


@pytest.mark.parametrize(
    "code",
    [
        "fitline.fit_arrays(X, y, se='hc3', cv=5)",
        "fitline.fit_arrays(X[:1_000], y[:1_000], solver=fitline.SGD(epochs=5))",
        "fitline.fit(table, 'y ~ a + b | g', cluster='g')",
        "fitline.fit_groups(table, 'y ~ a + b', by='g').table",
        "fitline.fit_rolling(table, 'y ~ a + b', window=50).table",
    ],
)
def test_a_first_call_of_under_a_second_never_compiles(code):
    assert "numba" not in imported_by(code)


def test_work_adds_up_and_each_family_has_its_own_account():
    price = loops.PRICES[Loops.WINDOWS]
    assert not charge(Loops.WINDOWS, 0.6 * price) and not paid_for(Loops.WINDOWS, 0.6 * price)
    assert charge(Loops.WINDOWS, 0.6 * price) is Loops.WINDOWS
    assert not paid_for(Loops.PRODUCTS)
    assert paid_for(Loops.PRODUCTS, loops.PRICES[Loops.PRODUCTS]) and not paid_for(Loops.PRODUCTS)


def test_repeated_fits_turn_to_the_loops_and_small_ones_keep_their_bits(monkeypatch):
    made, original = [], summary.CompiledTiles
    monkeypatch.setattr(summary, "CompiledTiles", lambda *given: made.append(1) or original(*given))
    small, large = sample(0), sample(1, 20_000)
    before = fitline.fit_arrays(*small).to_dict(), fitline.fit_arrays(*large)
    assert not made
    monkeypatch.setitem(loops.PRICES, Loops.PRODUCTS, 2.5 * loops._spent[Loops.PRODUCTS])
    fitline.fit_arrays(*large)
    assert not made
    assert_same_fit(fitline.fit_arrays(*large), before[1])
    assert fitline.fit_arrays(*small).to_dict() == before[0]
    assert made == [1]
