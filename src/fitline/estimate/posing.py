"""From a sample to the problem that a solver gets, and from its solution to an estimate."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from fitline.design.sample import Sample
from fitline.estimate.absorption import Absorption
from fitline.estimate.estimate import Estimate
from fitline.estimate.instruments import Instruments
from fitline.solvers.contract import Problem, Solution, Splits
from fitline.summary.folds import splits
from fitline.summary.moments import Moments
from fitline.summary.summary import Summary


@dataclass(frozen=True)
class Posed(Problem):
    """Any effects have been absorbed, and the columns projected on any instruments."""

    absorption: Absorption | None = None
    instruments: Instruments | None = None


def pose(sample: Sample[Any]) -> Posed:
    formula, folds = sample.recipe.formula, [fold for fold in sample.folds if fold.n]
    validation = Splits(len(folds), partial(_splits, sample, folds)) if len(folds) > 1 else None
    absorption = Absorption.of(sample) if formula.absorbed else None
    moments = sample.moments(sample.summary) if absorption is None else absorption.moments
    if not formula.instruments:
        return Posed(moments, validation, absorption=absorption)
    instruments = Instruments.of(moments, sample.design, sample.joint_design.names)
    return Posed(instruments.projected, absorption=absorption, instruments=instruments)


def _splits(sample: Sample[Any], folds: Sequence[Summary]) -> Iterator[tuple[Moments, Moments]]:
    for training, held_out in splits(folds):
        yield sample.moments(training), sample.moments(held_out)


def estimate_of(sample: Sample[Any], problem: Posed, solution: Solution) -> Estimate:
    rows = problem.absorption or sample.summary
    estimate = Estimate.of(problem, solution, rows.n, rows.log_weights, problem.absorption)
    if sample.recipe.errors_are_known:
        estimate = replace(estimate, errors_are_known=True)
    if problem.instruments is None:
        return estimate
    # The residuals are of the terms themselves, and not of their projections.
    structural = problem.instruments.structural
    moments, exact = structural.moments, structural.exact
    rss = moments.squared_error(solution.coefficients[None])[0] * (exact.rss[0] > 0)
    return replace(estimate, moments=moments, rss=rss, tss=exact.tss[0], is_instrumented=True)


def first_stages(problem: Posed, estimate: Estimate) -> list[Estimate]:
    """The fit of each endogenous column to all the instruments."""
    if problem.instruments is None:
        return []
    stages = []
    for stage in map(problem.instruments.first_stage, problem.instruments.endogenous):
        solution = Solution(stage.exact.coefficients[0], is_least_squares=True)
        rows = estimate.n, estimate.log_weights
        stages.append(Estimate.of(stage, solution, *rows, problem.absorption))
    return stages
