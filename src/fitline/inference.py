"""Tests, intervals and measures of fit, from the summary alone. NaN stands for undefined.

The first two functions take leading axes, so that one call serves a fit or a stack of them.
"""

from typing import Any

import numpy as np

from fitline.arrays import Floats
from fitline.fitted import Fitted
from fitline.formula.terms import label
from fitline.solvers.least_squares import LeastSquares


def critical_t(df: Any, level: float) -> Any:
    from scipy.special import stdtrit

    return -stdtrit(df, (1 - level) / 2)


def two_sided_p(t: Any, df: Any) -> Any:
    from scipy.special import stdtr

    return 2 * stdtr(df, -np.abs(t))


def _f_p(f: Any, df_effect: Any, df_error: Any) -> Any:
    from scipy.special import fdtrc

    return fdtrc(df_effect, df_error, f)


def _positive(values: Any) -> Floats:
    return np.where(np.asarray(values) > 0, values, np.nan)


def coefficient_table(
    estimates: Floats, variances: Floats, df: Any, level: float
) -> dict[str, Floats]:
    df = _positive(df)[..., None]
    errors = np.where(np.isnan(estimates + df), np.nan, np.sqrt(variances))
    t = estimates / _positive(errors)
    margins = critical_t(df, level) * errors
    return {
        "coefficients": estimates,
        "standard_errors": errors,
        "t": t,
        "p": two_sided_p(t, df),
        "conf_low": estimates - margins,
        "conf_high": estimates + margins,
    }


def goodness(
    exact: LeastSquares, n: Any, weight: Any, log_weights: Any, intercept: bool
) -> dict[str, Floats]:
    """The figures of R's `summary.lm`, `AIC` and `BIC`."""
    rss, rank = exact.rss[..., 0], exact.rank
    explained = np.square(exact.effects[..., 0, intercept:]).sum(-1)
    total = np.where(exact.tss[..., 0] > 0, explained + rss, np.nan)
    df, df_model = _positive(n - rank), _positive(rank - intercept)
    f = explained / df_model / _positive(rss / df)
    deviance = n * (np.log(2 * np.pi * _positive(rss) / n) + 1) - log_weights
    return {
        "df_residual": n - rank,
        "residual_sd": np.sqrt(rss / df),
        "r_squared": explained / _positive(total),
        "adj_r_squared": 1 - rss / _positive(total) * (n - intercept) / df,
        "f_statistic": f,
        "f_p": _f_p(f, df_model, df),
        "aic": deviance + 2 * (rank + 1),
        "bic": deviance + np.log(n) * (rank + 1),
        "mse": rss / weight,
    }


def statistics(fitted: Fitted) -> dict[str, Any]:
    """The table and the measures of one fit. Only least squares gets errors and tests."""
    exact, moments, summary = fitted.exact, fitted.moments, fitted.evidence.summary
    estimates = np.where(fitted.left_out, np.nan, fitted.solution.coefficients)
    variances = fitted.spread(exact.root)
    if fitted.sandwich is not None:
        variances[fitted.sandwich.undefined] = np.nan
    measures: dict[str, Any] = goodness(
        exact, summary.n, moments.weight, summary.log_weights, moments.intercept
    )
    if not fitted.solution.is_least_squares:
        variances[:] = np.nan
        rss = moments.squared_error(fitted.solution.coefficients[None])[0]
        measures = dict.fromkeys(measures, np.nan)
        measures |= {"r_squared": 1 - rss / _positive(exact.tss[0]), "mse": rss / moments.weight}
    return coefficient_table(estimates, variances, fitted.df_tests, fitted.level) | measures


def term_tests(fitted: Fitted) -> list[dict[str, Any]]:
    """An F test of each term after all that do not contain it: type II, as in car's `Anova`."""
    exact, terms = fitted.exact, fitted.recipe.formula.terms
    if not fitted.solution.is_least_squares:
        return []
    term_of = np.where(exact.aliased, -1, fitted.design.term_of)
    labels = [{variable.label for variable in term} for term in terms]
    interactions = [k for k, term in enumerate(terms) if len(term) > 1]
    tests = []
    for k, term in enumerate(terms):
        above = np.isin(term_of, [j for j in interactions if labels[k] < labels[j]])
        own = term_of == k
        df = int(own.sum())
        # The directions, among the effects, that the term adds to those of its relatives.
        directions = np.linalg.qr(np.vstack([exact.root[above], exact.root[own]]).T)[0]
        f = _wald(fitted, directions[:, above.sum() :]) / df if df else np.nan
        p = _f_p(f, df, fitted.df_tests)
        tests.append({"term": label(term), "df": df, "f": f, "p": p})
    return tests


def _wald(fitted: Fitted, directions: Floats) -> float:
    effects = fitted.exact.effects[0] @ directions
    if fitted.sandwich is None:
        return float(effects @ effects / _positive(fitted.variance))
    values, vectors = np.linalg.eigh(directions.T @ fitted.sandwich.meat @ directions)
    if not values[0] > 1e-10 * values[-1]:  # as with fewer clusters than coefficients
        return np.nan
    return float((np.square(effects @ vectors) / values).sum())


def inflation(fitted: Fitted) -> tuple[Floats | None, dict[str, float] | None]:
    """The variance inflation of each column, and Fox and Monette's generalised one of each term."""
    exact, moments, design = fitted.exact, fitted.moments, fitted.design
    if not moments.intercept or exact.aliased.any() or len(design.names) < 3:
        return None, None
    correlations, term_of = moments.standardised()[0], np.array(design.term_of[1:])
    root = exact.root[1:] * (moments.spreads[:, None] * np.sqrt(moments.weight))
    vif = np.square(root).sum(1)
    general = {}
    for k, term in enumerate(fitted.recipe.formula.terms):
        own = np.flatnonzero(term_of == k)
        inside = np.linalg.slogdet(correlations[own[:, None], own])[1]
        general[label(term)] = float(np.exp(inside + np.linalg.slogdet(root[own] @ root[own].T)[1]))
    return np.append(np.nan, vif), general if len(set(design.term_of)) < len(design.names) else None
