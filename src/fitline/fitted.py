"""A fit as a plain value: what was read, how it was solved, and what came out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from fitline.base.arrays import Floats, Mask
from fitline.design.coding import Design
from fitline.design.recipe import Recipe
from fitline.solvers.exact import Exact
from fitline.solvers.least_squares import LeastSquares
from fitline.solvers.solution import Problem, Solution, Solver
from fitline.summary.block import Dropped
from fitline.summary.moments import Moments
from fitline.summary.summary import Summary


@dataclass(frozen=True)
class Sandwich:
    """Robust errors: the coefficients' covariance is `root @ meat @ root.T`."""

    kind: str  # hc0 to hc3, or cluster
    meat: Floats
    df: int
    undefined: Mask  # coefficients that rest on a row of leverage 1
    cluster: str | None = None


@dataclass(frozen=True)
class Evidence:
    """All that the rows had to say, before any solver has been chosen."""

    recipe: Recipe
    summary: Summary
    folds: Sequence[Summary] = ()
    notes: tuple[str, ...] = ()  # from the reading
    seed: int = 0  # of the folds

    @cached_property
    def design(self) -> Design:
        return Design.of(self.recipe, self.summary.levels.cells)

    @cached_property
    def problem(self) -> Problem:
        formula = self.recipe.formula
        posed = (self.design.columns, formula.intercept, len(formula.responses))
        folds = [Moments.of(fold, *posed) for fold in self.folds if fold.n]
        return Problem(Moments.of(self.summary, *posed), folds)

    @property
    def complete(self) -> bool:
        return self.summary.dropped == Dropped()

    def range(self, name: str) -> tuple[float, float]:
        """The least and the greatest fitted value of a numeric column."""
        index = self.recipe.range_index[name]
        return float(self.summary.low[index]), float(self.summary.high[index])


@dataclass(frozen=True)
class Line:
    """Fitted values as `height + slopes · (x − origin)`, in which no offset cancels."""

    height: float
    slopes: Floats  # zero in the intercept's place

    @staticmethod
    def of(height: float, coefficients: Floats, intercept: bool) -> Line:
        return Line(float(height), np.append(np.zeros(int(intercept)), coefficients[intercept:]))


@dataclass(frozen=True)
class Fitted:
    evidence: Evidence
    solution: Solution
    solver: Solver = field(default_factory=Exact)
    level: float = 0.95
    sandwich: Sandwich | None = None
    diagnostics: dict[str, Any] | None = None

    @property
    def recipe(self) -> Recipe:
        return self.evidence.recipe

    @property
    def design(self) -> Design:
        return self.evidence.design

    @property
    def moments(self) -> Moments:
        return self.evidence.problem.moments

    @property
    def exact(self) -> LeastSquares:
        return self.evidence.problem.exact

    @property
    def df_residual(self) -> int:
        return self.evidence.summary.n - int(self.exact.rank)

    @cached_property
    def left_out(self) -> Mask:
        """The terms without a coefficient."""
        if self.solution.keeps_aliased:
            return np.zeros(len(self.design.names), bool)
        return self.exact.aliased

    @cached_property
    def exact_line(self) -> Line:
        return Line.of(self.exact.height[0], self.exact.coefficients[0], self.moments.intercept)

    @cached_property
    def line(self) -> Line:
        if isinstance(self.solver, Exact):
            return self.exact_line
        coefficients = self.solution.coefficients
        height = float(self.moments.height_at_origin(coefficients))
        return Line.of(height, coefficients, self.moments.intercept)

    @cached_property
    def variance(self) -> float:
        """The estimated variance of an error of weight 1; NaN with no degrees of freedom."""
        return float(self.exact.rss[0]) / self.df_residual if self.df_residual > 0 else np.nan

    def deviation(self, loadings: Floats) -> Floats:
        """The standard error of each row of `loadings` times the orthonormal effects."""
        lengths = np.sqrt(np.einsum("ij,ij->i", loadings, loadings))
        if self.sandwich is None:
            return np.asarray(np.sqrt(self.variance) * lengths)
        unit = loadings / np.where(lengths > 0, lengths, 1.0)[:, None]  # lest the product overflow
        return np.asarray(np.sqrt(((unit @ self.sandwich.meat) * unit).sum(-1).clip(0.0)) * lengths)

    @property
    def df_tests(self) -> int:
        return self.df_residual if self.sandwich is None else self.sandwich.df
