"""Penalised fits against scikit-learn, and cross-validation against refitting."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model
from truth import coefficients, mixed_table, sample

import fitline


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
