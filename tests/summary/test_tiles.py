"""Tiles read any layout, and skip any pattern of unusable rows."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from truth import assert_same_fit, coefficients, exact_fit, sample

import fitline
from fitline.summary.block import Block
from fitline.summary.kernels.loops import Loops, paid_for
from fitline.summary.kernels.product import product
from fitline.summary.summary import Summary

MATRIX = np.arange(600.0).reshape(100, 6) ** 2


@given(st.integers(1, 40), st.integers(1, 40), st.integers(0, 9_000), st.booleans())
def test_a_product_in_pieces_is_the_product(rows, others, length, symmetric):
    random = np.random.default_rng(length)
    a = random.integers(-99, 99, (rows, length))
    b = a if symmetric else random.integers(-99, 99, (others, length))
    floats = a.astype(float)
    assert_array_equal(product(floats, floats if symmetric else b.astype(float)), a @ b.T)


@given(
    st.sampled_from([MATRIX, np.asfortranarray(MATRIX), MATRIX[::-1], MATRIX.astype("f4")]),
    st.lists(st.tuples(st.integers(0, 5), st.booleans()), min_size=1, max_size=7),
)
def test_columns_are_stacked_however_they_lie(matrix, picks):
    columns = [matrix[:, k].copy() if copied else matrix[:, k] for k, copied in picks]
    block, expected = Block(columns, np.zeros(len(columns))), np.array([np.ones(100), *columns])
    for rows in slice(None), slice(3, 90, 7), slice(0), np.array([5, 2, 2]):
        assert_array_equal(block.stack(rows), expected[:, rows])


@pytest.mark.usefixtures("kernel")
@pytest.mark.parametrize("noise", [1.0, 1e-4, 1e-9])
@pytest.mark.parametrize("weighted", [False, True])
def test_whole_tiles_may_be_unusable(monkeypatch, noise, weighted):
    monkeypatch.setattr("fitline.summary.kernels.tiles.TILE_NUMBERS", 1)
    monkeypatch.setattr("fitline.summary.kernels.tiles.SLICED_TILE_NUMBERS", 1)
    X, y = sample(0, 30_000, 2, noise)
    weights = np.random.default_rng(1).uniform(1, 2, len(y))
    X[:9_000, 0], y[8_990:9_010], y[5] = np.nan, np.nan, np.inf
    usable = np.arange(len(y)) >= 9_010
    if weighted:
        weights[20_000:], X[25_000], usable[20_000:] = 0.0, 1e300, False
    names = ("a", "b", "y", "w")[: 3 + weighted]
    given, clean = (weights, weights[usable]) if weighted else (None, None)
    loops = paid_for(Loops.PRODUCTS)
    found = Summary.of(Block([*X.T, y], np.zeros(3), weights=given, loops=loops, names=names))
    kept = np.column_stack([X, y])[usable]
    assert (found.n, found.dropped.missing) == (len(kept), 9_010)
    assert found.dropped.gaps == {"a": 9_000, "y": 20}
    assert_array_equal([found.low, found.high], [kept.min(0), kept.max(0)])
    assert_allclose(found.totals, kept.sum(0), rtol=1e-12)
    assert found.log_weights == pytest.approx(weighted * np.log(weights[usable]).sum())

    model = fitline.fit_arrays(X, y, weights=given).to_dict()
    expected = fitline.fit_arrays(X[usable], y[usable], weights=clean).to_dict()
    assert_same_fit(
        model, expected | {key: model[key] for key in ("n_missing", "n_zero_weight")}, 1e-9
    )


@pytest.mark.usefixtures("kernel")
def test_rows_with_gaps_do_not_change_the_folds_of_the_others():
    X, y = sample(0, 4_200)
    y[4_000:] = np.nan
    found, clean = (fitline.fit_arrays(X[:n], y[:n], cv=5).to_dict() for n in (4_200, 4_000))
    assert found["cv_rmse"] == pytest.approx(clean["cv_rmse"], rel=1e-12)


@pytest.mark.usefixtures("kernel")
def test_weights_that_decay_to_nothing_keep_their_logarithms():
    X, y = sample(0, 800)
    weights = np.exp(-np.arange(800.0))  # the last are subnormal, and then zero
    block = Block([*X.T, y], np.zeros(4), weights=weights, names=("a", "b", "c", "y", "w"))
    found = Summary.of(replace(block, loops=paid_for(Loops.PRODUCTS)))
    assert found.log_weights == pytest.approx(np.log(weights[weights > 0]).sum(), rel=1e-13)


@pytest.mark.usefixtures("kernel")
def test_the_origin_is_not_left_to_rows_that_hardly_count():
    X, y = sample(0, 1_000, 1)
    weights = np.ones(len(y))
    X[::2], weights[::2] = 1e20, 1e-60
    found = fitline.fit_arrays(X, y, weights=weights)
    expected, _ = exact_fit([np.ones(len(y)), X[:, 0]], y, weights)
    assert_allclose(coefficients(found), expected, rtol=1e-12)
