"""Cross-validation of any solver, from one summary a fold."""

import math

from fitline.base.errors import FitlineError
from fitline.solvers.contract import DivergenceError, Problem, Solver, Splits


def cross_validate(solver: Solver, splits: Splits) -> float:
    """The root mean squared error of each row when predicted without its fold."""
    error = weight = 0.0
    for training, held_out in splits.read():
        try:
            coefficients = solver.solve(Problem(training)).coefficients
        except DivergenceError as refusal:
            raise FitlineError(f"In a fold of cross-validation: {refusal.for_command}") from None
        error += float(held_out.squared_error(coefficients[None])[0])
        weight += held_out.weight
    return math.sqrt(error / weight)
