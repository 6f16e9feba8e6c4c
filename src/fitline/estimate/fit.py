"""A fit as a plain value: what was read, how it was solved, and what came out."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fitline.base.arrays import Floats
from fitline.base.errors import FitlineError
from fitline.design.coding import Design
from fitline.design.recipe import Recipe
from fitline.design.sample import Sample
from fitline.estimate.covariance import Covariance
from fitline.estimate.estimate import Estimate
from fitline.estimate.posing import Posed, estimate_of, first_stages, pose
from fitline.solvers.contract import RowReader, Solution, Solver
from fitline.sources.batch import Batch
from fitline.summary.block import Block
from fitline.summary.kernels.loops import SECONDS_BY_LEVEL, Loops, paid_for
lazy from fitline.design.rows import Rows
lazy from fitline.estimate.residuals import Residuals
lazy from fitline.solvers.validation import cross_validate


@dataclass(frozen=True)
class Fit:
    """Of one sample; or, with a leading axis, of a stack of groups that have the same design."""

    sample: Sample[Any]
    problem: Posed
    solver: Solver
    solution: Solution
    estimate: Estimate
    covariance: Covariance
    level: float
    diagnostics: Mapping[str, object] | None = None
    stage_covariances: Sequence[Covariance] = ()  # of the first stages, if the errors are robust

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
        sample: Sample[Any], problem: Posed, solver: Solver, solution: Solution, level: float
    ) -> Fit:
        estimate = estimate_of(sample, problem, solution)
        covariance = Covariance.classical(estimate)
        if solution.loss is not None and solver.own_errors is not None:
            meat = solution.loss.meat  # which is zero if the fit leaves nothing to judge by
            df = estimate.df_residual if meat.any() else 0
            covariance = Covariance(meat, df, kind=solver.own_errors)
        return Fit(sample, problem, solver, solution, estimate, covariance, float(level))

    @property
    def recipe(self) -> Recipe:
        return self.sample.recipe

    @property
    def design(self) -> Design:
        return self.sample.design

    @cached_property
    def first_stages(self) -> list[Estimate]:
        return first_stages(self.problem, self.estimate)

    def read(self, batch: Batch, complete: bool = False) -> tuple[Block, Rows]:
        """The rows that count towards this fit, with their levels as it knows them."""
        block, rows = self.recipe.read(batch, complete)
        if (absorption := self.estimate.absorption) is None:
            return block, rows
        seconds = SECONDS_BY_LEVEL * absorption.n * len(self.recipe.meanings)
        block = replace(block, loops=paid_for(Loops.BY_LEVEL, seconds))
        return absorption.without_singletons(absorption.placed(block, rows), rows)

    def residuals(self, block: Block) -> Iterator[Residuals]:
        """Of a block that `read` gave, a few thousand rows at a time."""
        instruments, size = self.problem.instruments, len(self.design.names)
        for rows, x, y in self._chunks(block):
            if instruments is None:
                yield Residuals(self.estimate, block, rows, x, y, x)
            else:
                yield Residuals(self.estimate, block, rows, instruments.projection @ x, y, x[:size])

    def first_stage_residuals(self, block: Block, stage: int) -> Iterator[Residuals]:
        instruments = self.problem.instruments
        assert instruments is not None, "there are first stages"
        place = instruments.endogenous[stage]
        for rows, x, _ in self._chunks(block):
            y = np.ones(1) @ x[[place]] + instruments.joint.origin[place]  # dense, whatever x is
            z = x[instruments.exogenous]
            yield Residuals(self.first_stages[stage], block, rows, z, y, z)

    def _chunks(self, block: Block) -> Iterator[tuple[slice, Any, Floats]]:
        """Of the joint design, less its origin, and of the response; less any absorbed effects."""
        absorption, instruments = self.problem.absorption, self.problem.instruments
        origin = (self.estimate.moments if instruments is None else instruments.joint).origin
        for rows, x in self.sample.joint_design.chunks(block, origin):
            y = block.response[rows].astype(float, copy=False)
            if absorption is None:
                yield rows, x, y
            else:
                yield rows, *absorption.within(x, y, block, rows)
