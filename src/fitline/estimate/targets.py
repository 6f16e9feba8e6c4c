"""Several responses that were summarised in one pass."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fitline.base.arrays import Floats
from fitline.design.recipe import Recipe, Role
from fitline.design.sample import Sample
from fitline.estimate.fit import Fit
from fitline.estimate.posing import pose
from fitline.solvers.algebra.least_squares import shortest
from fitline.solvers.contract import Problem, RowReader, Solver
from fitline.summary.summary import Summary


@dataclass(frozen=True)
class MultipleFit:
    """The same plain columns, fitted to each response."""

    sample: Sample[Summary]
    solver: Solver
    level: float
    solved: list[Fit] | None  # None while one factorisation serves for all

    @staticmethod
    def solve(
        sample: Sample[Summary],
        solver: Solver,
        level: float,
        rows: Callable[[Sample[Summary]], RowReader | None],
    ) -> MultipleFit:
        if solver.vectorised:
            return MultipleFit(sample, solver, level, None)
        fits = [Fit.solve(one, solver, level, rows(one)) for one in _split(sample)]
        return MultipleFit(sample, solver, level, fits)

    @cached_property
    def problem(self) -> Problem:
        return pose(self.sample)

    @cached_property
    def members(self) -> list[Fit]:
        if self.solved is not None:
            return self.solved
        return [Fit.solve(one, self.solver, self.level) for one in _split(self.sample)]


def shared_coefficients(fit: Fit | MultipleFit) -> Floats:
    """A row for each response, in which collinear columns share their effect."""
    if fit.solver.vectorised:
        return shortest(fit.problem.moments, fit.problem.exact, free_intercept=True)
    return np.array([one.estimate.coefficients for one in members(fit)])


def members(fit: Fit | MultipleFit) -> list[Fit]:
    return [fit] if isinstance(fit, Fit) else fit.members


def _split(sample: Sample[Summary]) -> Iterator[Sample[Summary]]:
    recipe, formula = sample.recipe, sample.recipe.formula
    size, right = len(formula.predictors), formula.text.partition(" ~ ")[2]
    for k, response in enumerate(formula.responses, size):
        own = replace(formula, text=f"{response} ~ {right}", responses=(response,))
        roles = {**recipe.roles, Role.RESPONSE: own.outcomes}
        kept = [*range(size), k]
        summary, *folds = (each.select(kept, kept, []) for each in (sample.summary, *sample.folds))
        yield Sample(Recipe.of(own, roles, recipe.meanings), summary, folds=folds)
