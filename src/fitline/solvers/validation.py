"""Cross-validation of any solver, from one summary a fold."""

import math

from fitline.solvers.solution import Problem, Solver


def cross_validate(solver: Solver, problem: Problem) -> float:
    """The root mean squared error of each row when predicted without its fold."""
    error = 0.0
    for training, held_out in problem.splits():
        coefficients = solver.solve(Problem(training)).coefficients
        error += float(held_out.squared_error(coefficients[None])[0])
    return math.sqrt(error / problem.moments.weight)
