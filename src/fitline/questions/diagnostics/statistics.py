"""The tests on a fit's residuals and its most influential rows, as numbers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fitline.base.arrays import Floats
from fitline.estimate.anova import TermTest, inflation, term_tests
from fitline.estimate.covariance import Covariance
from fitline.estimate.fit import Fit
from fitline.estimate.inference import goodness
from fitline.estimate.residuals import FULL_LEVERAGE, studentize
from fitline.questions.diagnostics import checks
from fitline.questions.diagnostics.points import Influential, largest
from fitline.solvers.exact import Exact
from fitline.sources.batch import Locator

MOST_LEFT_OUT = 3  # rows, and no more than one in twenty


class InfluentialRow(NamedTuple):
    locator: Locator
    leverage: float
    studentized_residual: float
    cooks_distance: float


class Shift(NamedTuple):
    """Where a least-squares slope would go without the `n_rows` most influential rows."""

    n_rows: int
    term: str
    before: float
    after: float
    standard_errors: float  # how far that is


@dataclass(frozen=True)
class Tests:
    """NaN stands for undefined."""

    overall_p: float  # if the fit has no test, then of least squares, which finds all there is
    durbin_watson: float  # of the weighted residuals
    breusch_pagan: float
    breusch_pagan_p: float
    spread: float
    spread_p: float
    normality: checks.Normality
    curvature: list[checks.Curve]
    unexplained: float  # the share of the squared error that least squares would remove
    vif: Floats | None
    gvif: dict[str, float] | None
    term_tests: list[TermTest]
    rows: list[InfluentialRow]  # by falling influence
    n_full_leverage: int
    shifts: list[Shift]

    @staticmethod
    def of(
        fit: Fit, sums: checks.CheckSums, influential: Influential, rename: Callable[[str], str]
    ) -> Tests:
        estimate, exact = fit.estimate, fit if fit.estimate.has_errors else _least_squares(fit)
        return Tests(
            float(goodness(exact.estimate, exact.covariance).f_p),
            checks.durbin_watson(fit, sums),
            *checks.breusch_pagan(fit, sums),
            *checks.uneven_spread(fit, sums),
            checks.normality(fit, sums),
            checks.curvature(fit, sums),
            float(sums.explained @ sums.explained / (sums.powers[1] or 1.0)),
            *inflation(estimate, fit.design),
            term_tests(estimate, fit.covariance, fit.design),
            _rows(fit, influential, rename),
            influential.n_full_leverage,
            _shifts(exact, influential, sums.explained * np.sqrt(estimate.rss / estimate.n)),
        )


def _rows(fit: Fit, influential: Influential, rename: Callable[[str], str]) -> list[InfluentialRow]:
    """A row of full leverage has no Cook's distance, and comes first."""
    leverage, cooks = influential.columns["leverage"], influential.columns["cooks_distance"]
    studentized = studentize(fit.estimate, influential.columns)
    rows = []
    for k in np.argsort(-np.where(leverage >= FULL_LEVERAGE, np.inf, cooks), kind="stable"):
        locator = influential.places[k].counted()
        locator = replace(locator, source=rename(locator.source))
        rows.append(InfluentialRow(locator, leverage[k], studentized[k], cooks[k]))
    return rows


def _least_squares(fit: Fit) -> Fit:
    return Fit.of(fit.sample, fit.problem, Exact(), Exact().solve(fit.problem), fit.level)


def _shifts(fit: Fit, influential: Influential, explained: Floats) -> list[Shift]:
    """The slope that moves most without one row, two, and so on, since rows can mask each other.

    With those rows as U in the orthonormal basis, the effects lose Uᵀ (I − U Uᵀ)⁻¹ e exactly.
    `fit` is least squares, and `explained` is what it removes from the errors that were kept.
    """
    estimate, columns = fit.estimate, influential.columns
    if estimate.is_instrumented or estimate.has_own_errors:  # which have no such formula
        return []
    errors = Covariance.classical(estimate).errors(estimate, estimate.root)
    numeric = (k for column, k in fit.design.position.items() if isinstance(column, int) and column)
    slopes = [k for k in numeric if errors[k] > 0]
    order = largest(columns["cooks_distance"], min(max(estimate.n // 20, 1), MOST_LEFT_OUT))
    shifts = []
    for size in range(1, len(order) + 1):
        unit = columns["unit"][order[:size]]
        residuals = columns["error"][order[:size]] - unit @ explained
        slack = np.eye(size) - unit @ unit.T
        if estimate.absorption is not None:
            levels = list(columns["levels"][order[:size]].T.astype(int))
            roots = np.sqrt(columns["weight"][order[:size]])
            slack -= estimate.absorption.dummies.hat(levels) * np.outer(roots, roots)
        if not slopes or np.linalg.eigvalsh(slack)[0] < 1e-8:  # the other rows cannot be fitted
            break
        moves = estimate.root @ (unit.T @ np.linalg.solve(slack, residuals))
        k = slopes[np.abs(moves[slopes] / errors[slopes]).argmax()]
        slope, distance = estimate.coefficients[k], abs(moves[k]) / errors[k]
        shifts.append(Shift(size, fit.design.names[k], slope, slope - moves[k], distance))
    return shifts
