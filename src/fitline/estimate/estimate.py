"""What a solver found, in the form that inference, residuals and predictions read."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fitline.base.arrays import Floats, Integers, Mask, positive
from fitline.estimate.absorption import Absorption
from fitline.solvers.algebra.least_squares import null_space
from fitline.solvers.contract import Problem, Solution
from fitline.summary.moments import Moments


@dataclass(frozen=True)
class Line:
    """Fitted values as `height + slopes · (x − origin)`, in which no offset cancels."""

    height: Floats
    slopes: Floats  # zero in the intercept's place

    @staticmethod
    def of(height: Floats, coefficients: Floats, intercept: bool) -> Line:
        slopes = coefficients.copy()
        if intercept:
            slopes[..., 0] = 0.0
        return Line(height, slopes)

    def __getitem__(self, groups: Integers) -> Line:
        return Line(self.height[groups], self.slopes[groups])

    def rise(self, x: Any) -> Floats:
        """Above the height, for each column of x. A stack of lines has one for each column."""
        if self.slopes.ndim > 1:
            return np.asarray(np.einsum("ij,ji->i", self.slopes, x))
        return np.asarray(self.slopes @ x)


@dataclass(frozen=True)
class Estimate:
    """Coefficients, with the bread of their covariance. Leading axes, if any, are groups."""

    moments: Moments
    n: Any
    log_weights: Any
    coefficients: Floats  # zero where a term is left out
    left_out: Mask
    line: Line
    is_least_squares: bool
    optimum: Line  # the line, but without the last millionth that a converged descent has left
    rss: Floats  # about the optimum
    tss: Floats
    aliased: Mask
    root: Floats  # root @ root.T is the bread, the inverse of XᵀWX
    basis: Floats  # √w (X − origin) @ basis is orthonormal
    effects: Floats  # the fit's components along that basis
    absorption: Absorption | None = None  # if so, X and y stand for what the effects leave of them
    is_instrumented: bool = False  # if so, X stands for its projection in the last three arrays
    has_own_errors: bool = False  # from its solver, if it is not least squares
    errors_are_known: bool = False  # the weights are 1/σ², and not just in proportion to that

    @staticmethod
    def of(
        problem: Problem,
        solution: Solution,
        n: Any,
        log_weights: Any,
        absorption: Absorption | None = None,
    ) -> Estimate:
        moments, exact, coefficients = problem.moments, problem.exact, solution.coefficients
        best, rss = exact.coefficients[..., 0, :], exact.rss[..., 0]
        line = optimum = Line.of(exact.height[..., 0], best, moments.intercept)
        if not np.array_equal(coefficients, best):
            line = Line.of(moments.height_at_origin(coefficients), coefficients, moments.intercept)
        effects = exact.effects[..., 0, :]
        if not solution.is_least_squares:
            optimum, rss = line, moments.squared_error(coefficients[None])[0]
        if solution.loss is not None:
            effects = moments.fitted_products(coefficients) @ exact.basis
        return Estimate(
            moments,
            n,
            log_weights,
            coefficients,
            left_out=np.zeros_like(exact.aliased) if solution.keeps_aliased else exact.aliased,
            line=line,
            is_least_squares=solution.is_least_squares,
            optimum=optimum,
            rss=rss,
            tss=exact.tss[..., 0],
            aliased=exact.aliased,
            root=exact.root,
            basis=exact.basis,
            effects=effects,
            absorption=absorption,
            has_own_errors=solution.loss is not None,
        )

    @property
    def intercept(self) -> bool:
        return self.moments.intercept

    @property
    def has_errors(self) -> bool:
        """Whether standard errors and tests apply."""
        return self.is_least_squares or self.has_own_errors

    @cached_property
    def rank(self) -> Any:
        return (~self.aliased).sum(-1)

    @cached_property
    def parameters(self) -> Any:
        """The rank, with that of any absorbed effects, which may be overstated."""
        if self.absorption is None:
            return self.rank
        return np.minimum(self.rank + self.absorption.rank, self.n)

    @cached_property
    def df_residual(self) -> Any:
        return self.n - self.parameters

    @property
    def explained_by_effects(self) -> Mask:
        """The columns of which absorbed effects leave nothing."""
        squares = self.moments.gram.products.hi.diagonal(0, -2, -1)[..., self.moments.terms]
        return np.asarray((squares == 0) & (self.absorption is not None))

    @cached_property
    def variance(self) -> Floats:
        """Of an error of weight 1; NaN with no degrees of freedom."""
        return np.asarray(self.rss / positive(self.df_residual))

    @property
    def error_variance(self) -> Floats:
        """The same, as inference takes it: it is 1 if the errors are known."""
        return np.ones_like(self.variance) if self.errors_are_known else self.variance

    @property
    def reported(self) -> Floats:
        """The coefficients, with NaN for a term that is left out."""
        return np.where(self.left_out, np.nan, self.coefficients)

    @cached_property
    def undetermined(self) -> Floats:
        """A row for each change of the coefficients that would change no fitted value."""
        return null_space(self.moments, self.aliased)

    def determines(self, x: Floats) -> Mask:
        """For each row of weights on `X − origin`, whether all equally good fits agree on it."""
        if not self.left_out.any():
            return np.ones(len(x), bool)
        moments, relations = self.moments, self.undetermined.copy()
        if self.intercept:
            relations[:, 0] = moments.height_at_origin(self.undetermined)
        squares = moments.gram.products.hi.diagonal()[moments.terms] / moments.weight
        sizes = np.sqrt(np.where(squares > 0, squares, 1.0))
        largest = np.outer(np.abs(x / sizes).max(1), np.abs(relations * sizes).max(1))
        return np.asarray((np.abs(x @ relations.T) <= 1e-7 * largest).all(1))
