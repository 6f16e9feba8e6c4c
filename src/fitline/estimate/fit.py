"""A fit as a plain value: what was read, how it was solved, and what came out."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from fitline.base.errors import FitlineError
from fitline.design.coding import Design
from fitline.design.recipe import Recipe
from fitline.design.sample import Sample
from fitline.estimate.covariance import Covariance
from fitline.estimate.estimate import Estimate
from fitline.solvers.contract import Problem, RowReader, Solution, Solver, Splits
from fitline.solvers.validation import cross_validate
from fitline.summary.folds import splits
from fitline.summary.moments import Moments
from fitline.summary.summary import Summary


@dataclass(frozen=True)
class Fit:
    """Of one sample; or, with a leading axis, of a stack of groups that have the same design."""

    sample: Sample[Any]
    problem: Problem
    solver: Solver
    solution: Solution
    estimate: Estimate
    covariance: Covariance
    level: float
    diagnostics: Mapping[str, object] | None = None

    @staticmethod
    def solve(
        sample: Sample[Any], solver: Solver, level: float, rows: RowReader | None = None
    ) -> Fit:
        problem = pose(sample)
        if sample.folds and problem.splits is None:
            raise FitlineError("Cross-validation needs rows in two folds or more.")
        solution = solver.solve(problem if rows is None else replace(problem, rows=rows))
        if problem.splits and solution.cv_rmse is None:
            solution = replace(solution, cv_rmse=cross_validate(solver, problem.splits))
        return Fit.of(sample, problem, solver, solution, level)

    @staticmethod
    def of(
        sample: Sample[Any], problem: Problem, solver: Solver, solution: Solution, level: float
    ) -> Fit:
        estimate = Estimate.of(problem, solution, sample.summary.n, sample.summary.log_weights)
        covariance = Covariance.classical(estimate)
        return Fit(sample, problem, solver, solution, estimate, covariance, float(level))

    @property
    def recipe(self) -> Recipe:
        return self.sample.recipe

    @property
    def design(self) -> Design:
        return self.sample.design


def pose(sample: Sample[Any]) -> Problem:
    folds = [fold for fold in sample.folds if fold.n]
    validation = Splits(len(folds), partial(_splits, sample, folds)) if len(folds) > 1 else None
    return Problem(sample.moments(sample.summary), validation)


def _splits(sample: Sample[Any], folds: Sequence[Summary]) -> Iterator[tuple[Moments, Moments]]:
    for training, held_out in splits(folds):
        yield sample.moments(training), sample.moments(held_out)
