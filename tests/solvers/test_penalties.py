"""Penalised fits against scikit-learn, and cross-validation against refitting."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model
from truth import coefficients, mixed_table, sample

import fitline
from fitline.summary.block import Block
from fitline.summary.folds import row_keys


def oracle(X, y, w, alpha, ratio, standardize):
    mean = np.average(X, 0, w)
    scales = np.sqrt(np.average((X - mean) ** 2, 0, w)) if standardize else np.ones(X.shape[1])
    peer = linear_model.ElasticNet(alpha, l1_ratio=ratio, tol=1e-13, max_iter=1_000_000)
    if ratio == 0:
        peer = linear_model.Ridge(alpha * w.sum(), solver="svd")
    peer.fit(X / scales, y, sample_weight=w)
    return np.append(peer.intercept_, peer.coef_ / scales)


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("ratio", [0, 0.3, 1])
@pytest.mark.parametrize("alpha", [0.02, 1.5])
@pytest.mark.parametrize("shape", [(80, 8), (12, 25)])
def test_against_scikit_learn(shape, alpha, ratio, standardize):
    X, y = sample(0, *shape)
    X, w = (X + X[:, :1]) * np.geomspace(0.2, 5, shape[1]), np.linspace(1, 4, len(y))
    model = fitline.fit_arrays(
        X, y, weights=w, solver=fitline.ElasticNet(alpha, ratio, standardize)
    )
    assert_allclose(coefficients(model), oracle(X, y, w, alpha, ratio, standardize), atol=1e-7)
    assert set(model.to_dict()["p"]) == {None}


def test_categories_are_penalised_as_their_indicators():
    data = mixed_table(1)
    X = np.column_stack([data["a"], data["g"] == "south", data["g"] == "west"])
    model = fitline.fit(data, "y ~ a + g", weights="w", solver=fitline.Lasso(0.1))
    assert_allclose(coefficients(model), oracle(X, data["y"], data["w"], 0.1, 1, True), atol=1e-8)


def refit(X, y, w, folds, solver):
    errors = np.empty(len(y))
    for fold in set(folds):
        out = folds == fold
        model = fitline.fit_arrays(X[~out], y[~out], weights=w[~out], solver=solver)
        errors[out] = model.predict(X[out]) - y[out]
    return np.sqrt(w @ errors**2 / w.sum())


@pytest.mark.parametrize("solver", [fitline.Exact(), fitline.Lasso(0.3), fitline.Ridge(0.3)])
def test_cross_validation_equals_refitting(kernel, solver):
    X, y = sample(2, n=20)
    w = np.linspace(1, 2, 20)
    found = fitline.fit_arrays(X, y, weights=w, solver=solver, cv=20).to_dict()["cv_rmse"]
    assert found == pytest.approx(refit(X, y, w, np.arange(20), solver), rel=1e-11)

    X, y = sample(2, n=40_000)
    w = np.linspace(1, 2, len(y))
    keys = row_keys(Block([*X.T, y], np.zeros(4), weights=w), seed=7)
    folds = (keys >> 32) * 4 >> 32
    assert np.ptp(np.bincount(folds.astype(int))) < 400
    found = fitline.fit_arrays(X, y, weights=w, solver=solver, cv=4, seed=7).to_dict()["cv_rmse"]
    assert found == pytest.approx(refit(X, y, w, folds, solver), rel=1e-11)


@pytest.mark.parametrize("n", [300, 9000])
def test_folds_ignore_order_and_blocks_but_not_the_seed(n):
    table = pl.DataFrame(mixed_table(3, n))

    def error(data, seed=0):
        return fitline.fit(data, "y ~ a + g", cv=5, seed=seed).to_dict()["cv_rmse"]

    assert error(table.sort("y").iter_slices(n // 7)) == pytest.approx(error(table), rel=1e-13)
    assert error(table, seed=1) != pytest.approx(error(table), rel=1e-9)


def test_copies_of_a_common_row_are_spread_over_the_folds():
    x, y = np.random.default_rng(4).integers(0, 2, (2, 20_000))
    assert fitline.fit_arrays(x, y, cv=5).to_dict()["cv_rmse"] == pytest.approx(0.5, rel=1e-3)


@pytest.mark.parametrize("kind", [fitline.Ridge, fitline.Lasso, fitline.ElasticNet])
def test_the_chosen_alpha_beats_its_neighbours(kind):
    X, y = sample(5, n=40, p=15, noise=8)
    chosen = fitline.fit_arrays(X, y, solver=kind()).to_dict()
    errors = [
        fitline.fit_arrays(X, y, solver=kind(chosen["alpha"] * k), cv=5).to_dict()["cv_rmse"]
        for k in (1, 0.3, 3)
    ]
    assert errors[0] == pytest.approx(chosen["cv_rmse"], rel=1e-9)
    assert errors[0] < min(errors[1:])
