"""Tests on the residuals, from sums that are gathered as the rows go by. NaN is undefined."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from fitline.fitted import Fitted
from fitline.inference import two_sided_p
from fitline.residuals.rows import Chunk

FITTED = "the fitted value"
MOST_CURVES = 100  # predictors whose squares are tried


@dataclass(frozen=True)
class Steps:
    """The squared steps between successive residuals, and the two ends, to join runs by."""

    squares: float
    first: float
    last: float

    def __add__(self, other: Steps) -> Steps:
        joint = (other.first - self.last) ** 2
        return Steps(self.squares + joint + other.squares, self.first, other.last)


def _curve_columns(fitted: Fitted) -> list[int]:
    """The columns that are a numeric term on their own."""
    design, terms = fitted.design, fitted.recipe.formula.terms
    first = fitted.moments.intercept
    alone = (
        k
        for k, column in enumerate(design.columns, first)
        if isinstance(column, int) and len(terms[design.term_of[k]]) == 1
    )
    return [k for k, _ in zip(alone, range(MOST_CURVES), strict=False)]


def check_sums(chunk: Chunk) -> dict[str, Any]:
    fitted, errors = chunk.fitted, chunk.errors
    # Everything is brought near 1 first, so that fourth powers stay in range.
    scale = np.sqrt(fitted.exact.rss[0] / fitted.evidence.summary.n) or 1.0
    errors, columns = errors / scale, _curve_columns(fitted)
    lengths = np.sqrt(fitted.moments.gram.products.hi.diagonal() / fitted.moments.weight)
    lengths = np.where(lengths > 0, lengths, 1.0)
    chosen = chunk.x[columns]
    chosen = chosen if isinstance(chosen, np.ndarray) else chosen.toarray()
    curves = np.vstack(
        [chosen / lengths[fitted.moments.terms][columns, None], chunk.rise / lengths[-1]]
    )
    curves = curves * curves * chunk.roots
    squares = errors * errors
    return {
        "powers": np.array([errors.sum(), squares.sum(), squares @ errors, squares @ squares]),
        "steps": Steps(float(np.square(np.diff(errors)).sum()), errors[0], errors[-1]),
        "spread": chunk.project(squares[None])[0],
        "curve_inside": chunk.project(curves),
        "curve_squares": np.einsum("ij,ij->i", curves, curves),
        "curve_errors": curves @ errors,
    }


def durbin_watson(fitted: Fitted, sums: dict[str, Any]) -> float:
    if fitted.recipe.weights or not fitted.exact.rss[0]:
        return np.nan
    return float(sums["steps"].squares / sums["powers"][1])


def breusch_pagan(fitted: Fitted, sums: dict[str, Any]) -> tuple[float, float]:
    """Koenker's studentized statistic, n R² of the squared residuals on X, and its p."""
    from scipy.special import chdtrc

    n, df = sums["n"], int(fitted.exact.rank) - 1
    total = sums["powers"][3] - sums["powers"][1] ** 2 / n
    if fitted.recipe.weights or not fitted.moments.intercept or df < 1 or not total > 1e-12 * n:
        return np.nan, np.nan
    statistic = float(n * np.square(sums["spread"][1:]).sum() / total)
    return statistic, float(chdtrc(df, statistic))


def normality(sums: dict[str, Any]) -> dict[str, float]:
    """Jarque and Bera's test, on the skewness and the excess kurtosis."""
    n = sums["n"]
    mean, second, third, fourth = sums["powers"] / n
    variance = second - mean**2 if second - mean**2 > 1e-12 else np.nan
    skewness = (third - 3 * mean * second + 2 * mean**3) / variance**1.5
    kurtosis = (fourth - 4 * mean * third + 6 * mean**2 * second - 3 * mean**4) / variance**2 - 3
    statistic = n * (skewness**2 / 6 + kurtosis**2 / 24)
    return {
        "statistic": statistic,
        "p": np.exp(-statistic / 2),
        "skewness": skewness,
        "excess_kurtosis": kurtosis,
    }


def curvature(fitted: Fitted, sums: dict[str, Any]) -> list[dict[str, Any]]:
    """The t test of adding each predictor's square, and the fitted value's (Tukey's test).

    `share` is the part of the residual variance that the square would explain.
    """
    df = fitted.df_residual - 1
    if df < 1 or not fitted.exact.rss[0]:
        return []
    names = [*(fitted.design.names[k] for k in _curve_columns(fitted)), FITTED]
    new = sums["curve_squares"] - np.square(sums["curve_inside"]).sum(1)
    tests = []
    for k in np.flatnonzero(new > 1e-9 * sums["curve_squares"]):  # else the model has it already
        share = min(sums["curve_errors"][k] ** 2 / new[k] / sums["powers"][1], 1 - 1e-15)
        t = np.copysign(np.sqrt(df * share / (1 - share)), sums["curve_errors"][k])
        tests.append({"term": names[k], "t": t, "p": two_sided_p(t, df), "share": share})
    return tests
