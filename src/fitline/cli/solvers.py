"""Choose the solver that the options describe, refusing any option that it would ignore."""

import dataclasses
from typing import Any

from fitline.base.errors import FitlineError, require_choice
from fitline.solvers.exact import Exact
from fitline.solvers.gradient_descent import GradientDescent
from fitline.solvers.penalised import ElasticNet, Lasso, Ridge
from fitline.solvers.sgd import SGD
from fitline.solvers.solution import Solver

METHODS: dict[str, Any] = {"exact": Exact, "gd": GradientDescent, "sgd": SGD}
PENALTIES: dict[str, Any] = {"ridge": Ridge, "lasso": Lasso, "elastic-net": ElasticNet}
DESCENT = ("learning_rate", "epochs", "momentum", "cost")
SETTINGS = (*DESCENT, "batch_size", "alpha", "l1_ratio", "standardize")


def choose_solver(options: dict[str, Any]) -> Solver:
    """Takes the seed out of `options` if the solver uses it."""
    if options["no_standardize"]:
        options["standardize"] = False
    given = {name: options[name] for name in SETTINGS if name in options}
    implied = "sgd" if "batch_size" in given else "gd" if given.keys() & DESCENT else "exact"
    method = options.get("method", implied)
    require_choice("--method", method, list(METHODS))
    kind = METHODS[method]
    if "penalty" in options:
        require_choice("--penalty", options["penalty"], list(PENALTIES))
        if method != "exact":
            raise FitlineError(
                "A penalised fit is solved exactly, so --penalty takes no descent options."
            )
        kind = PENALTIES[options["penalty"]]
    if kind is SGD and "seed" in options:
        given["seed"] = options.pop("seed")
    for name in given.keys() - {field.name for field in dataclasses.fields(kind) if field.init}:
        flag = "--no-standardize" if name == "standardize" else "--" + name.replace("_", "-")
        needs = " It needs --penalty." if name in SETTINGS[-3:] and "penalty" not in options else ""
        raise FitlineError(f"{flag} has no effect on {kind.title}.{needs}")
    solver: Solver = kind(**given)
    return solver
