"""What every solver must do, and a new one that gets it all from one line of the registry."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from truth import assert_same_fit, coefficients, mixed_table

import fitline
from fitline import FitlineError
from fitline.sklearn import LinearRegression
from fitline.solvers.contract import Solution, Solver
from fitline.solvers.registry import SOLVERS

TABLE = pl.DataFrame(mixed_table(0, 300))
FORMULA = "y ~ a + b + g"


@dataclass(frozen=True)
class Shrunk(Solver):
    """Every slope of least squares, times a share."""

    share: float = 0.5

    name = "shrunk"
    title = "shrunken least squares"

    def solve(self, problem):
        slopes = self.share * problem.exact.coefficients[0, problem.moments.intercept :]
        return Solution(problem.moments.with_intercept(slopes), is_least_squares=False)


@pytest.fixture(autouse=True)
def _registered():
    SOLVERS.append(Shrunk)
    yield
    SOLVERS.remove(Shrunk)


@pytest.fixture(params=[*SOLVERS, Shrunk], ids=lambda kind: kind.name)
def solver(request):
    """With its defaults, but for any that would ask for folds."""
    solver = request.param()
    return replace(solver, alpha=0.1) if solver.needs_folds else solver


def arguments(solver):
    options = [f"--{solver.chosen_by}", solver.name]
    return options + (["--alpha", solver.alpha] if "alpha" in solver.options() else [])


def test_a_new_solvers_options_reach_the_command(cli, write):
    path = write("x,y\n0,0\n2,8\n")
    assert cli("fit", path, "--share", 0.25, "--json").json["coefficients"] == [3, 1]
    assert "--share has no effect" in cli("fit", path, "--method", "gd", "--share", 1).err
    assert "--share" in cli("fit", "--help").out


def test_every_interface_gives_the_same_fit(solver, cli, tmp_path):
    TABLE.write_parquet(path := tmp_path / "d.parquet")
    model = fitline.fit(TABLE, "y ~ a + b", solver=solver)
    assert_same_fit(cli("fit", path, "-f", "y ~ a + b", *arguments(solver), "--json").json, model)
    assert_same_fit(fitline.fit_arrays(TABLE["a", "b"], TABLE["y"], solver=solver), model)
    assert_same_fit(LinearRegression(solver=solver).fit(TABLE["a", "b"], TABLE["y"]).model_, model)


def test_what_is_reported_is_what_predicts(solver):
    model = fitline.fit(TABLE, FORMULA, weights="w", solver=solver)
    X = np.column_stack(
        [np.ones(300), TABLE["a", "b"], TABLE["g"] == "south", TABLE["g"] == "west"]
    )
    errors, result = TABLE["y"].to_numpy() - X @ coefficients(model), model.to_dict()
    assert_allclose(model.predict(TABLE), X @ coefficients(model), atol=1e-12)
    assert result["mse"] == pytest.approx(np.average(errors**2, weights=TABLE["w"]))
    assert result["mse"] >= fitline.fit(TABLE, FORMULA, weights="w").to_dict()["mse"] * (1 - 1e-12)
    table = model.residuals(TABLE)
    assert_allclose(table["residual"], errors, atol=1e-12)
    off = np.abs(errors) > 1e-12  # a quantile passes through some rows
    assert (np.sign(table["standardized_residual"].to_numpy()) == np.sign(errors))[off].all()
    assert (None not in result["standard_errors"]) == bool(solver.gives_errors or solver.own_errors)


def test_it_is_saved_whole(solver, tmp_path):
    model = fitline.fit(TABLE, FORMULA, solver=solver, diagnostics=True)
    model.save(tmp_path / "m.json")
    assert fitline.load(tmp_path / "m.json").to_dict() == model.to_dict()


def test_an_update_is_the_fit_to_all_the_rows(solver):
    model = fitline.fit(TABLE[:100], FORMULA, solver=solver)
    if solver.own_errors:
        for join in (lambda: model.update(TABLE[100:]), lambda: fitline.merge([model, model])):
            with pytest.raises(FitlineError, match="needs all its rows"):
                join()
        return
    updated = model.update(TABLE[100:])
    assert_same_fit(updated, fitline.fit(TABLE, FORMULA, solver=solver.without_rows()), 1e-8)


def test_a_group_gets_the_fit_that_it_would_get_alone(solver, tmp_path):
    if solver.needs_rows:
        with pytest.raises(FitlineError, match="needs the rows"):
            fitline.fit_groups(TABLE, FORMULA, by="h", solver=solver)
        return
    fitline.fit_groups(TABLE, FORMULA, by="h", solver=solver).save(tmp_path / "m.json")
    for group in fitline.load(tmp_path / "m.json").to_dict()["groups"]:
        alone = fitline.fit(TABLE.filter(**group["group"]), FORMULA, solver=solver)
        assert_same_fit(group, alone, 1e-8)


def test_robust_errors_are_given_or_refused(solver):
    if not solver.gives_errors:
        reason = "errors of its own" if solver.own_errors else "no standard errors"
        with pytest.raises(FitlineError, match=f"se= has no effect.*{reason}"):
            fitline.fit(TABLE, FORMULA, solver=solver, se="hc3")
        return
    found, exact = (fitline.fit(TABLE, FORMULA, solver=s, se="hc3") for s in (solver, None))
    assert_allclose(found.to_dict()["standard_errors"], exact.to_dict()["standard_errors"])


@pytest.mark.parametrize(
    "data",
    [
        {"x": [1.0], "y": [2.0]},
        {"x": [3.0, 3, 3], "y": [1.0, 2, 6]},
        {"x": [1.0, 2, 3], "y": [5.0, 5, 5]},
        {"x": 1e9 + np.arange(5), "y": [1e-9, 3e-9, 2e-9, 5e-9, 4e-9]},
    ],
)
def test_awkward_data_does_no_worse_than_its_mean(solver, data):
    model = fitline.fit(data, solver=solver)
    y, power = np.array(data["y"]), 1 if solver.own_errors else 2  # outliers are not squared
    error, flat = (np.mean(np.abs(y - fit) ** power) for fit in (model.predict(data), y.mean()))
    assert error <= 1.001 * flat + (1e-9 * y.mean()) ** power
