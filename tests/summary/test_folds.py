"""Cross-validation against refitting, and how rows are dealt to folds."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from truth import mixed_table, sample

import fitline
from fitline.summary.block import Block
from fitline.summary.folds import Folds, pool_small, row_keys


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


@pytest.mark.parametrize("rows_a_table", [40_000, 7_000, 50])
def test_copies_are_dealt_out_among_many_distinct_rows(kernel, rows_a_table):
    random, x, y = np.random.default_rng(0), np.zeros((40_000, 2)), np.zeros(40_000)
    x[:4200] = random.uniform(1, 2, (4200, 2))
    y[:4200] = 20 + x[:4200, 0] + random.normal(size=4200)
    table = pl.DataFrame(x).with_columns(y=y).sample(fraction=1, shuffle=True, seed=0)
    found = fitline.fit(list(table.iter_slices(rows_a_table)), cv=5).to_dict()
    assert found["cv_rmse"] == pytest.approx(found["mse"] ** 0.5, rel=0.01)


@given(st.lists(st.integers(1, 60), min_size=1, max_size=6), st.integers(2, 40), st.integers(1, 50))
def test_every_row_is_in_one_fold_and_no_saved_fold_is_small(heights, count, distinct):
    random = np.random.default_rng(heights)
    columns = [random.integers(0, distinct, height).astype(float) for height in heights]
    first, *rest = (Folds.of(Block([column], np.zeros(1)), count, 0) for column in columns)
    folds = sum(rest, first).final()
    assert np.ptp([fold.n for fold in folds]) <= 1
    for parts in (folds, pool_small(folds).values()):
        assert sum(part.n for part in parts) == sum(heights)
        total = sum(part.gram.means[1] * part.n for part in parts if part.n)
        assert total == pytest.approx(np.concatenate(columns).sum())
    assert min(pool.n for pool in pool_small(folds).values()) >= min(5, sum(heights))


def test_too_many_folds_for_the_levels_are_refused():
    data = {"g": [f"level{k % 2000}" for k in range(6000)], "y": np.sin(np.arange(6000))}
    with pytest.raises(fitline.FitlineError, match=r"1,000 folds of 2,001 columns.*smaller cv="):
        fitline.fit(data, "y ~ g", cv=1000)


def test_saved_models_of_very_few_rows_still_merge(tmp_path):
    data = {"x": [1.0, 2, 3, 4, 6, 7], "y": [1.0, 3, 2, 5, 9, 8]}
    fitline.fit(data, cv=3).save(tmp_path / "model.json")
    saved = fitline.load(tmp_path / "model.json")
    result = fitline.merge([saved, saved]).to_dict()
    assert result["cv_rmse"] == pytest.approx(result["mse"] ** 0.5)  # each copy predicts the other
    assert "2 folds, not 3" in " ".join(result["notes"])
