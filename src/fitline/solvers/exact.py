"""Exact least squares."""

from dataclasses import dataclass

from fitline.solvers.contract import Problem, Solution, Solver


@dataclass(frozen=True)
class Exact(Solver):
    """Minimise Σ w (y − Xβ)² in closed form, as R's `lm` does. This is the default solver.

    >>> import fitline
    >>> fitline.fit_arrays([1, 2, 3], [3, 5, 7], solver=Exact()).coefficients
    {'(Intercept)': 1.0, 'x': 2.0}
    """

    name = "exact"
    title = "exact least squares"
    gives_errors = True
    vectorised = True

    def solve(self, problem: Problem) -> Solution:
        return Solution(problem.exact.coefficients[..., 0, :], is_least_squares=True)
