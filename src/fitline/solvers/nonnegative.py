"""Least squares with no negative slope."""

from dataclasses import dataclass

import numpy as np

from fitline.solvers.contract import Problem, Solution, Solver
lazy from fitline.solvers.algebra.active_set import minimise


@dataclass(frozen=True)
class NonNegative(Solver):
    """Minimise Σ w (y − Xβ)² with every slope at least zero. The intercept is free.

    >>> import fitline
    >>> fitline.fit_arrays([1, 2, 3], [6, 4, 2], solver=NonNegative()).coefficients
    {'(Intercept)': 4.0, 'x': 0.0}
    """

    name = "non-negative"
    title = "non-negative least squares"

    def solve(self, problem: Problem) -> Solution:
        moments = problem.moments
        curvature, pull = moments.standardised()
        zeros = np.zeros(len(pull))
        slopes = minimise(curvature, pull, zeros, zeros, zeros, positive=True) / moments.spreads
        return Solution(moments.with_intercept(slopes), is_least_squares=False, keeps_aliased=True)
