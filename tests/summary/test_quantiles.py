import functools
import operator

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fitline.summary.quantiles import Tally

SHARES = np.linspace(0, 1, 11)


def tally(values, parts):
    return functools.reduce(operator.add, map(Tally.of, np.array_split(values, parts)))


@given(st.lists(st.floats(-1e100, 1e100), min_size=1), st.integers(1, 5))
def test_few_values_give_the_exact_quantiles(values, parts):
    values = np.array(values)
    error = tally(values, parts).quantiles(SHARES) - np.quantile(values, SHARES)
    assert np.abs(error).max() <= 1e-14 * np.abs(values).max()


@pytest.mark.parametrize("shape", [lambda z: z, lambda z: 1e9 + z, lambda z: np.exp(5 * z)])
def test_many_values_give_one_close_answer_however_they_come(shape):
    values = shape(np.random.default_rng(0).normal(size=600_000))
    found = tally(values, 7)
    assert len(found.keys) <= 25_000
    assert np.array_equal(found.quantiles(SHARES), tally(np.sort(values), 2).quantiles(SHARES))
    ranks = np.sort(values).searchsorted(found.quantiles(SHARES)) / len(values)
    assert ranks == pytest.approx(SHARES, abs=1e-4)
