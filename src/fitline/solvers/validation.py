"""Cross-validation of any solver, from one summary a fold."""

import math

from fitline.solvers.contract import Problem, Solver, Splits


def cross_validate(solver: Solver, splits: Splits) -> float:
    """The root mean squared error of each row when predicted without its fold."""
    error = weight = 0.0
    for training, held_out in splits.read():
        coefficients = solver.solve(Problem(training)).coefficients
        error += float(held_out.squared_error(coefficients[None])[0])
        weight += held_out.weight
    return math.sqrt(error / weight)
