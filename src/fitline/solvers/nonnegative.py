"""Least squares with no negative slope."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from fitline.solvers.active_set import minimise
from fitline.solvers.solution import Problem, Solution


@dataclass(frozen=True)
class NonNegative:
    """Minimise Σ w (y − Xβ)² with every slope at least zero. The intercept is free."""

    title: ClassVar[str] = "non-negative least squares"

    def solve(self, problem: Problem) -> Solution:
        moments = problem.moments
        curvature, pull = moments.standardised()
        zeros = np.zeros(len(pull))
        slopes = minimise(curvature, pull, zeros, zeros, zeros, positive=True) / moments.spreads
        return Solution(moments.with_intercept(slopes), is_least_squares=False, keeps_aliased=True)
