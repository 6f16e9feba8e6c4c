import pickle
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from truth import EXAMPLES, ROOT, coefficients, mixed_table, sample

import fitline
from fitline import SGD, FitlineError, GradientDescent


def textbook(X, y, w, rate, epochs, momentum):
    rows, velocity, costs = np.column_stack([np.ones(len(y)), X]), 0, []
    theta = np.zeros(rows.shape[1])
    for epoch in range(epochs + 1):
        errors = rows @ theta - y
        costs.append(w @ errors**2 / (2 * w.sum()))
        if epoch < epochs:
            velocity = momentum * velocity - rate * rows.T @ (w * errors) / w.sum()
            theta = theta + velocity
    return theta, costs


@given(st.integers(0, 2**32), st.integers(0, 300), st.sampled_from([0, 0.5, 0.9]), st.booleans())
def test_descent_on_the_summary_is_descent_on_the_rows(seed, epochs, momentum, collinear):
    X, y = sample(seed)
    X[:, 2] = X[:, 0] - X[:, 1] if collinear else X[:, 2]
    w = np.random.default_rng(seed).uniform(0.5, 2, len(y))
    model = fitline.fit_arrays(X, y, weights=w, solver=GradientDescent(0.01, epochs, momentum))
    theta, costs = textbook(X, y, w, 0.01, epochs, momentum)
    assert_allclose(coefficients(model), theta, rtol=1e-10, atol=1e-12)
    assert_allclose(model.cost_history, costs, rtol=1e-11)


@pytest.mark.parametrize("momentum", [0.0, 0.6])
def test_the_largest_stable_rate_is_the_true_edge(momentum):
    X, y = sample(1)
    with pytest.raises(FitlineError, match="diverge") as caught:
        fitline.fit_arrays(X, y, solver=GradientDescent(100, 10, momentum))
    rate, w = float(re.search(r"data is (\S+)\. ", str(caught.value))[1]), np.ones(len(y))
    stable, unstable = (textbook(X, y, w, r, 3000, momentum)[1] for r in (rate, 1.002 * rate))
    assert stable[-1] < stable[1500]
    assert unstable[-1] > 100 * unstable[1500]
    assert np.isfinite(
        fitline.fit_arrays(X, y, solver=GradientDescent(rate, 10, momentum)).cost_history
    ).all()


def test_a_short_run_says_how_many_more_epochs_it_needs():
    def run(epochs):
        return fitline.fit(
            EXAMPLES / "ex1data1.txt", solver=GradientDescent(0.01, epochs)
        ).to_dict()

    short = run(2000)
    more = int(re.search(r"about ([\d,]+) more", " ".join(short["notes"]))[1].replace(",", ""))
    assert short["standard_errors"] == short["p"] == [None, None]
    assert not run(2000 + int(0.8 * more))["converged"]
    assert run(2000 + more)["converged"]


@pytest.mark.parametrize("formula", ["y ~ a * g + poly(b, 3)", "y ~ 0 + g + I(b * 1e6)", "y ~ 1"])
def test_automatic_descent_reaches_the_exact_answer(formula):
    data = mixed_table(2)
    found = fitline.fit(data, formula, solver=GradientDescent()).to_dict()
    assert found["converged"]
    assert_allclose(found["t"], fitline.fit(data, formula).to_dict()["t"], rtol=1e-8)


@pytest.mark.parametrize(
    "settings",
    [
        {"learning_rate": 0},
        {"learning_rate": np.nan},
        {"epochs": 1.5},
        {"momentum": 1},
        {"cost": "mae"},
    ],
)
def test_bad_settings(settings):
    with pytest.raises(FitlineError, match="must be"):
        GradientDescent(**settings)


def test_one_batch_of_all_rows_is_batch_descent():
    X, y = sample(3)
    w = np.linspace(1, 3, len(y))
    model = fitline.fit_arrays(X, y, weights=w, solver=SGD(0.05, 20, batch_size=len(y)))
    theta, costs = textbook(X, y, w, 0.05, 20, 0)
    assert_allclose(coefficients(model), theta)
    assert_allclose(model.cost_history, costs)


@pytest.mark.parametrize("batch_size", [1, 64])
@pytest.mark.parametrize("order", ["x", "y"])
@pytest.mark.parametrize("on_disk", [False, True])
def test_stochastic_descent_on_sorted_heavy_tailed_rows(monkeypatch, order, batch_size, on_disk):
    monkeypatch.setattr("fitline.solvers.spool.BUFFER_BYTES", 2**17)
    monkeypatch.setattr("fitline.solvers.spool.MEMORY_BYTES", 0 if on_disk else 2**30)
    random = np.random.default_rng(4)
    X = random.standard_t(2, (100_003, 2)) * [1, 1e4] + [1e3, 0]
    y = X @ [3, 1e-4] + random.standard_t(3, len(X))
    rows = np.argsort(X[:, 0] if order == "x" else y)
    model = fitline.fit_arrays(X[rows], y[rows], solver=SGD(batch_size=batch_size))
    cost = np.mean((model.predict(X) - y) ** 2) / 2
    assert cost == pytest.approx(model.cost_history[-1], rel=1e-9)
    assert cost < 1.01 * fitline.fit_arrays(X, y).to_dict()["mse"] / 2


def test_stochastic_descent_follows_its_seed():
    runs = [
        coefficients(fitline.fit_arrays(*sample(5), solver=SGD(epochs=3, seed=s)))
        for s in (1, 1, 2)
    ]
    assert runs[0] == runs[1] != runs[2]


def test_stochastic_divergence_is_an_error():
    with pytest.raises(FitlineError, match="diverged in epoch 1"):
        fitline.fit_arrays(*sample(6), solver=SGD(learning_rate=50))


@pytest.mark.parametrize("solver", [GradientDescent(epochs=20_000), SGD()])
def test_the_cost_is_true_in_a_narrow_valley(solver):
    data = {"x": np.arange(2000.0, 2021), "y": np.sin(np.arange(21) / 4)}
    model = fitline.fit(data, "y ~ poly(x, 3)", solver=solver)
    assert model.cost_history[-1] == pytest.approx(model.score(data)["rmse"] ** 2 / 2, rel=1e-6)


def test_nothing_to_descend():
    model = fitline.fit_arrays([0, 0], [1, 3], intercept=False, solver=GradientDescent(0.1, 2))
    assert list(model.cost_history) == [2.5] * 3


@pytest.mark.parametrize(("rate", "batch_size"), [(0.0145, 20), (0.0139, 20), (0.015, 10)])
def test_a_slow_stochastic_divergence_is_an_error_too(rate, batch_size):
    x = np.arange(1.0, 21)
    with pytest.raises(FitlineError, match=r"diverged.*smaller learning_rate="):
        fitline.fit_arrays(x, 2 * x + x % 3, solver=SGD(rate, 20, batch_size, seed=3))


def test_stochastic_noise_is_not_divergence():
    x, y = np.random.default_rng(7).normal(size=(2, 500))
    model = fitline.fit_arrays(x, y, solver=SGD(0.02, 5))
    assert model.cost_history[-1] > model.cost_history[0]
    assert "comes near" in model.to_dict()["notes"][0]


def test_a_stochastic_run_that_is_far_off_says_so():
    notes = fitline.fit_arrays(*sample(8), solver=SGD(1e-4, 2)).to_dict()["notes"]
    assert "still far off" in notes[0]


def test_a_refused_rate_shows_the_costs_growing():
    X, y = sample(9)
    costs = textbook(X, y, np.ones(len(y)), 3.0, 3, 0)[1]
    with pytest.raises(FitlineError, match=re.escape(", ".join(f"{cost:.6g}" for cost in costs))):
        fitline.fit_arrays(X, y, solver=GradientDescent(3.0))


def test_a_refusal_can_be_sent_between_processes():
    with pytest.raises(FitlineError) as caught:
        fitline.fit_arrays(*sample(9), solver=GradientDescent(3.0))
    assert pickle.loads(pickle.dumps(caught.value)).for_command == caught.value.for_command


def test_a_rate_that_only_a_fold_cannot_bear_says_so():
    x = np.append(np.zeros(19), 10.0)  # the limit is 0.395 with every row, and 0.2 with half
    with pytest.raises(FitlineError, match=r"In a fold of cross-validation: .* would diverge"):
        fitline.fit_arrays(x, x, cv=2, solver=GradientDescent(0.39, 5))


def test_the_coefficient_history_is_the_textbooks():
    X, y = sample(10)
    w = np.linspace(1, 3, len(y))
    model = fitline.fit_arrays(X, y, weights=w, solver=GradientDescent(0.001, 300, 0.5))
    expected = [textbook(X, y, w, 0.001, epochs, 0.5)[0] for epochs in range(301)]
    assert_allclose(model.coefficient_history, expected, rtol=1e-10)
    assert fitline.fit_arrays(X, y).coefficient_history is None


@pytest.mark.parametrize("solver", [GradientDescent(epochs=200), SGD(epochs=200), SGD(0.001, 200)])
def test_each_row_of_the_history_has_its_cost_even_after_loading(solver, tmp_path):
    X, y = sample(11)
    X[:, 1] += 5 * X[:, 0]
    fitline.fit_arrays(X, y, solver=solver).save(tmp_path / "m.json")
    model = fitline.load(tmp_path / "m.json")
    history = model.coefficient_history
    errors = history[:, :1] + history[:, 1:] @ X.T - y
    assert_allclose(np.mean(errors**2, axis=1) / 2, model.cost_history, rtol=1e-10)
    assert list(history[-1]) == coefficients(model)


def test_the_history_of_a_format_1_model():
    folder = ROOT / "tests/models/format-1"
    rows = np.genfromtxt(folder / "rows.csv", delimiter=",", names=True)
    expected = [textbook(rows["a"], rows["y"], np.ones(40), 0.01, k, 0.5)[0] for k in range(31)]
    assert_allclose(fitline.load(folder / "descent.model.json").coefficient_history, expected)
