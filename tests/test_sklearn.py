import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, sparse
from sklearn.linear_model import RANSACRegressor
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from truth import assert_same_fit, exact_fit, sample

import fitline
from fitline.sklearn import LinearRegression


@parametrize_with_checks([LinearRegression(), LinearRegression(positive=True)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def shortest(X, y):
    return np.linalg.pinv(X - X.mean(0), rcond=1e-10) @ (y - y.mean())


def test_inference_and_names(tmp_path):
    X, y = sample(0)
    estimator = LinearRegression().fit(pd.DataFrame(X, columns=["a", "y", "c d"]), y)
    beta, errors = exact_fit([np.ones(len(y)), *X.T], y)
    assert_allclose([estimator.intercept_, *estimator.coef_], beta, rtol=1e-14)
    assert list(estimator.feature_names_in_) == ["a", "y", "c d"]
    pickle.loads(pickle.dumps(estimator)).model_.save(tmp_path / "m.json")
    assert_allclose(fitline.load(tmp_path / "m.json").to_dict()["standard_errors"], errors)


@pytest.mark.parametrize("seed", range(5))
def test_partial_fit_over_any_chunks_is_one_fit(seed):
    X, y = sample(seed, n=200, p=6)
    X[:, 0] += 1e6
    estimator = LinearRegression()
    for rows in np.split(
        np.arange(200), np.unique(np.random.default_rng(seed).integers(1, 200, 30))
    ):
        estimator.partial_fit(X[rows], y[rows])
    whole = LinearRegression().fit(X, y)
    assert_allclose(
        [estimator.intercept_, *estimator.coef_], [whole.intercept_, *whole.coef_], 1e-12
    )


@pytest.mark.parametrize("solver", [None, fitline.Ridge(0.1), fitline.Lasso(), fitline.SGD()])
def test_several_targets_equal_separate_fits(solver):
    X, y = sample(1)
    Y = np.column_stack([y, X[:, 0] ** 2])
    both = LinearRegression(solver=solver).fit(X, Y)
    for k in range(2):
        own = solver
        if solver == fitline.Lasso():  # folds are drawn from whole rows, so give it the same alpha
            own = fitline.Lasso(both.model_[k].to_dict()["alpha"])
        alone = LinearRegression(solver=own).fit(X, Y[:, k])
        assert_allclose(both.coef_[k], alone.coef_, atol=1e-9)
        assert both.intercept_[k] == pytest.approx(alone.intercept_, abs=1e-9)
        assert list(both.model_[k].coefficients.values())[1:] == pytest.approx(both.coef_[k])


def test_collinear_columns_share_their_effect():
    X, y = sample(2)
    X = np.column_stack([X, X[:, 0] - 2 * X[:, 1], np.full(len(y), 3.0)])
    estimator = LinearRegression().fit(X, y)
    assert_allclose(estimator.coef_, shortest(X, y), atol=1e-12)
    assert estimator.model_.coefficients["x4"] is None


@pytest.mark.parametrize("p", [40, 20_000])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_more_columns_than_rows(p, container):
    random = np.random.default_rng(3)
    X, y = random.normal(size=(15, p)) * (random.random((15, p)) < 0.3), random.normal(size=15)
    estimator = LinearRegression().fit(container(X), y)
    assert_allclose(estimator.coef_, shortest(X, y), atol=1e-10)
    assert_allclose(estimator.predict(X), y, atol=1e-9)


def test_sparse_input_is_never_dense_as_a_whole(monkeypatch):
    X = sparse.random_array((60_000, 40), density=0.05, format="csr", rng=4)
    y = X @ np.arange(40.0) + np.random.default_rng(4).normal(size=60_000)
    expected, heights, toarray = shortest(X.toarray(), y), [], sparse.csr_array.toarray

    def spy(self, **options):
        heights.append(self.shape[0])
        return toarray(self, **options)

    monkeypatch.setattr(sparse.csr_array, "toarray", spy)
    assert_allclose(LinearRegression().fit(X, y).coef_, expected, atol=1e-10)
    assert max(heights) <= 15_000


def test_positive_is_non_negative_least_squares():
    X, y = sample(5, p=6)
    y -= 4 * X[:, 1] + 5 * X[:, 4]
    expected = optimize.nnls(X - X.mean(0), y - y.mean())[0]
    assert (expected == 0).any()
    assert_allclose(LinearRegression(positive=True).fit(X, y).coef_, expected, atol=1e-10)


def test_float32_stays_float32():
    X, y = (values.astype(np.float32) for values in sample(6))
    estimator = LinearRegression().fit(X, y)
    assert estimator.coef_.dtype == estimator.predict(X).dtype == np.float32
    assert_allclose(estimator.coef_, shortest(X.astype(float), y.astype(float)), rtol=1e-6)


def test_pipelines_and_searches():
    X, y = sample(7, n=100)
    pipeline = make_pipeline(StandardScaler(), LinearRegression())
    assert cross_val_score(pipeline, X, y).min() > 0.7
    grid = {"linearregression__solver": [fitline.Ridge(100.0), fitline.GradientDescent()]}
    search = GridSearchCV(pipeline, grid).fit(X, y)
    assert search.best_params_["linearregression__solver"] == fitline.GradientDescent()


def test_a_refused_chunk_leaves_the_fit_as_it_was():
    X, y = sample(8)
    estimator = LinearRegression().partial_fit(X[:30], y[:30])
    with pytest.raises(ValueError, match="NaN"):
        estimator.partial_fit(X[30:] * np.nan, y[30:])
    assert_allclose(estimator.partial_fit(X[30:], y[30:]).coef_, shortest(X, y))


def test_each_target_chooses_its_own_alpha():
    X, y = sample(1)
    Y = np.column_stack([y, 1000 * y])
    small, large = (m.to_dict() for m in LinearRegression(solver=fitline.Lasso()).fit(X, Y).model_)
    assert large["alpha"] == pytest.approx(1000 * small["alpha"])


@pytest.mark.parametrize("masked", ["X", "y", "sample_weight"])
def test_a_masked_value_is_a_gap(masked):
    X, y = sample(9)
    given = {"X": X, "y": y, "sample_weight": np.ones(len(y))}
    estimator = LinearRegression().fit(**{name: np.ma.array(v) for name, v in given.items()})
    assert_allclose(estimator.coef_, shortest(X, y))
    given[masked] = np.ma.array(given[masked])
    given[masked][3] = np.ma.masked
    with pytest.raises(ValueError, match="NaN"):
        LinearRegression().fit(**given)
    with pytest.raises(ValueError, match="NaN"):
        estimator.predict(np.ma.masked_greater(X, 1))


def test_under_ransac():
    X, y = sample(10, noise=0.01)
    spoilt = np.where(np.arange(len(y)) < 6, 1000, y)
    robust = RANSACRegressor(LinearRegression(), residual_threshold=1, random_state=0)
    assert_allclose(robust.fit(X, spoilt).estimator_.coef_, shortest(X[6:], y[6:]))


def test_a_grid_reaches_the_solvers_options():
    X, y = sample(11)
    solver = fitline.Ridge(1.0, standardize=False)
    pipeline = make_pipeline(StandardScaler(), LinearRegression(solver=solver))
    search = GridSearchCV(pipeline, {"linearregression__solver__alpha": [9, 1e-6]}).fit(X, y)
    assert search.best_estimator_[-1].solver == fitline.Ridge(1e-6, standardize=False)
    assert pipeline.get_params()["linearregression__solver__alpha"] == solver.alpha == 1
    with pytest.raises(ValueError, match="no parameter epochs"):
        pipeline.set_params(linearregression__solver__epochs=3)


def test_the_rank_is_of_the_last_fit():
    estimator = LinearRegression()
    assert not hasattr(estimator, "rank_")
    assert estimator.fit(*sample(12)).rank_ == 3
    assert not hasattr(estimator.fit(*sample(12, n=5, p=1200)), "rank_")
    assert estimator.fit(*sample(12, n=3, p=5)).rank_ == 2


def test_pandas_rows_in_two_orders_are_not_paired():
    X, y = map(pd.DataFrame, sample(13))
    with pytest.raises(ValueError, match="index in different orders"):
        LinearRegression().fit(X, y[0].sort_values())
    unrelated = y[0].set_axis(range(100, 160))
    assert_allclose(LinearRegression().fit(X, unrelated).coef_, shortest(*sample(13)))


def test_a_later_chunk_may_bring_weights():
    X, y = sample(14)
    w = np.where(np.arange(60) < 30, 1, 3)
    estimator = LinearRegression().partial_fit(X[:30], y[:30]).partial_fit(X[30:], y[30:], w[30:])
    assert_same_fit(estimator.model_, fitline.fit_arrays(X, y, weights=w))
