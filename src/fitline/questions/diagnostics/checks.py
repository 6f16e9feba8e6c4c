"""Tests on the residuals, from sums that are gathered as the rows go by. NaN is undefined."""

from dataclasses import dataclass, fields
from itertools import islice
from typing import NamedTuple

import numpy as np
lazy from scipy.special import chdtrc

from fitline.base.arrays import Floats
from fitline.design.coding import Design
from fitline.estimate.fit import Fit
lazy from fitline.estimate.inference import two_sided_p
lazy from fitline.estimate.residuals import Residuals

FITTED = "the fitted value"
MOST_CURVES = 100  # predictors whose squares are tried
FEW_SIGNS = 10  # rows on one side of a quantile


@dataclass(frozen=True)
class Steps:
    """The squared steps between successive residuals, and the two ends, to join runs by."""

    squares: float
    first: float
    last: float

    def __add__(self, other: Steps) -> Steps:
        joint = (other.first - self.last) ** 2
        return Steps(self.squares + joint + other.squares, self.first, other.last)


@dataclass(frozen=True)
class CheckSums:
    """Of the residuals e, in units of their size, and of the squared predictors c."""

    powers: Floats  # Σ e, Σ e², Σ e³, Σ e⁴
    steps: Steps
    explained: Floats  # e along the orthonormal basis, which least squares leaves at zero
    spread: Floats  # e² along it
    trend: Floats  # Σ f, Σ f², Σ f e², for the fitted value f
    curve_inside: Floats  # c along it
    curve_squares: Floats
    curve_errors: Floats

    @staticmethod
    def of(fit: Fit, chunk: Residuals) -> CheckSums:
        design, estimate, moments = fit.design, chunk.estimate, chunk.estimate.moments
        # Everything is brought near 1 first, so that fourth powers stay in range.
        errors = chunk.errors / (np.sqrt(estimate.rss / estimate.n) or 1.0)
        if fit.solution.loss is not None:  # so that outliers sway the checks no more than the fit
            errors = fit.solver.pull(chunk.errors, fit.solution.loss)
        lengths = np.sqrt(moments.gram.products.hi.diagonal() / moments.weight)
        lengths = np.where(lengths > 0, lengths, 1.0)
        columns = _curve_columns(design)
        chosen = chunk.x[columns]
        chosen = chosen if isinstance(chosen, np.ndarray) else chosen.toarray()
        fitted = chunk.rise / lengths[-1]
        if (absorption := estimate.absorption) is not None:
            spread = np.sqrt(absorption.tss / moments.weight) or 1.0
            fitted = (chunk.rise + chunk.absorbed - absorption.means[-1]) / spread
        curves = np.vstack([chosen / lengths[moments.terms][columns, None], fitted])
        curves, squares = curves * curves * chunk.roots, errors * errors
        explained, spread = chunk.project(np.array([errors, squares]))
        return CheckSums(
            np.array([errors.sum(), squares.sum(), squares @ errors, squares @ squares]),
            Steps(float(np.square(np.diff(errors)).sum()), errors[0], errors[-1]),
            explained,
            spread,
            np.array([fitted.sum(), fitted @ fitted, fitted @ squares]),
            chunk.project(curves),
            np.einsum("ij,ij->i", curves, curves),
            curves @ errors,
        )

    def __add__(self, other: CheckSums) -> CheckSums:
        return CheckSums(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))


class Normality(NamedTuple):
    statistic: float
    p: float
    skewness: float
    excess_kurtosis: float


class Curve(NamedTuple):
    term: str
    t: float
    p: float
    share: float  # of the residual variance, that the square would explain


def _curve_columns(design: Design) -> list[int]:
    """The columns that are a numeric term on their own."""
    formula = design.recipe.formula
    alone = (
        k
        for k, column in enumerate(design.columns, int(formula.intercept))
        if isinstance(column, int) and len(formula.terms[design.term_of[k]]) == 1
    )
    return list(islice(alone, MOST_CURVES))


def durbin_watson(fit: Fit, sums: CheckSums) -> float:
    if not sums.powers[1] or _is_one_sided(fit, sums):
        return np.nan
    if _has_sizes(fit):
        return float(sums.steps.squares / sums.powers[1])
    # Ties leave the signs with a mean, which may differ by level. That is no serial correlation,
    # so they are measured about their mean or about the terms, whichever shows less of one.
    known = np.array([sums.powers[0] ** 2 / fit.estimate.n, sums.explained @ sums.explained])
    left = np.maximum(sums.powers[1] - known, 1e-12)
    return float(np.median([2, *(sums.steps.squares / left)]))


def _is_one_sided(fit: Fit, sums: CheckSums) -> bool:
    """Whether so few rows lie on one side of a quantile that their signs can show no pattern."""
    n = fit.estimate.n
    rarer = sums.powers[1] - sums.powers[0] ** 2 / n  # n p (1 − p), for a share p on that side
    return not _has_sizes(fit) and bool(rarer < min(FEW_SIGNS, n / 8))


def _has_sizes(fit: Fit) -> bool:
    """A quantile feels only the signs of its residuals, and its errors allow for any spread."""
    return fit.covariance.name != "kernel"


def breusch_pagan(fit: Fit, sums: CheckSums) -> tuple[float, float]:
    """Koenker's studentized statistic, n R² of the squared residuals on X, and its p."""
    n, df = fit.estimate.n, fit.estimate.rank - 1
    total = sums.powers[3] - sums.powers[1] ** 2 / n
    applies = (
        fit.recipe.weights is None and fit.estimate.intercept and fit.recipe.formula.is_ordinary
    )
    if not (applies and _has_sizes(fit) and df >= 1 and total > 1e-12 * n):
        return np.nan, np.nan
    statistic = float(n * np.square(sums.spread[1:]).sum() / total)
    return statistic, float(chdtrc(df, statistic))


def uneven_spread(fit: Fit, sums: CheckSums) -> tuple[float, float]:
    """Breusch and Pagan's test; where that does not apply, its like on the fitted value alone."""
    # With instruments, the residuals are meant to go with the fitted values.
    if fit.estimate.is_instrumented or not _has_sizes(fit):
        return np.nan, np.nan
    if fit.recipe.weights is None and fit.estimate.intercept:
        return breusch_pagan(fit, sums)
    n, (total, squares, products) = fit.estimate.n, sums.trend
    of_fitted, of_errors = squares - total**2 / n, sums.powers[3] - sums.powers[1] ** 2 / n
    if not min(of_fitted, of_errors) > 1e-12 * n:
        return np.nan, np.nan
    statistic = float(n * (products - total * sums.powers[1] / n) ** 2 / of_fitted / of_errors)
    return statistic, float(chdtrc(1, statistic))


def normality(fit: Fit, sums: CheckSums) -> Normality:
    """Jarque and Bera's test, on the skewness and the excess kurtosis."""
    if fit.estimate.has_own_errors:  # which do not ask for it
        return Normality(np.nan, np.nan, np.nan, np.nan)
    n = fit.estimate.n
    mean, second, third, fourth = sums.powers / n
    variance = second - mean**2 if second - mean**2 > 1e-12 else np.nan
    skewness = (third - 3 * mean * second + 2 * mean**3) / variance**1.5
    kurtosis = (fourth - 4 * mean * third + 6 * mean**2 * second - 3 * mean**4) / variance**2 - 3
    statistic = n * (skewness**2 / 6 + kurtosis**2 / 24)
    return Normality(statistic, np.exp(-statistic / 2), skewness, kurtosis)


def curvature(fit: Fit, sums: CheckSums) -> list[Curve]:
    """The t test of adding each predictor's square, and the fitted value's (Tukey's test).

    What the terms themselves could still explain of the residuals is taken out first.
    """
    df, left = fit.estimate.df_residual - 1, sums.powers[1] - sums.explained @ sums.explained
    if not fit.recipe.formula.is_ordinary:  # a square would have to be absorbed or instrumented
        return []
    if df < 1 or not left > 1e-12 * sums.powers[1] or _is_one_sided(fit, sums):
        return []
    names = [*(fit.design.names[k] for k in _curve_columns(fit.design)), FITTED]
    new = sums.curve_squares - np.square(sums.curve_inside).sum(1)
    along = sums.curve_errors - sums.curve_inside @ sums.explained
    tests = []
    for k in np.flatnonzero(new > 1e-9 * sums.curve_squares):  # else the model has it already
        share = min(along[k] ** 2 / new[k] / left, 1 - 1e-15)
        t = np.copysign(np.sqrt(df * share / (1 - share)), along[k])
        tests.append(Curve(names[k], t, two_sided_p(t, df), share))
    return tests
