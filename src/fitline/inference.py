"""Tests, intervals and measures of fit, from the summary alone. NaN stands for undefined.

The first two functions take leading axes, so that one call serves a fit or a stack of them.
"""

from typing import Any

import numpy as np

from fitline.base.arrays import Floats, Mask
from fitline.fitted import Fitted
from fitline.formula.terms import label
from fitline.solvers.least_squares import LeastSquares, null_space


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
    estimates: Floats, errors: Floats, df: Any, level: float
) -> dict[str, Floats]:
    df = _positive(df)[..., None]
    errors = np.where(np.isnan(estimates + df), np.nan, errors)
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
    errors = fitted.deviation(exact.root)
    if fitted.sandwich is not None:
        errors[fitted.sandwich.undefined] = np.nan
    measures: dict[str, Any] = goodness(
        exact, summary.n, moments.weight, summary.log_weights, moments.intercept
    )
    if not fitted.solution.is_least_squares:
        errors[:] = np.nan
        rss = moments.squared_error(fitted.solution.coefficients[None])[0]
        measures = dict.fromkeys(measures, np.nan)
        measures |= {"r_squared": 1 - rss / _positive(exact.tss[0]), "mse": rss / moments.weight}
    return coefficient_table(estimates, errors, fitted.df_tests, fitted.level) | measures


def term_tests(fitted: Fitted) -> list[dict[str, Any]]:
    """An F test of each term after all that do not contain it: type II, as in car's `Anova`."""
    if not fitted.solution.is_least_squares:
        return []
    terms, term_of = fitted.recipe.formula.terms, np.array(fitted.design.term_of)
    null = null_space(fitted.moments, fitted.exact)
    labels = [{variable.label for variable in term} for term in terms]
    interactions = [k for k, term in enumerate(terms) if len(term) > 1]
    tests = []
    for k, term in enumerate(terms):
        relatives = np.isin(term_of, [j for j in interactions if labels[k] < labels[j]])
        both, df_both = _wald(fitted, relatives | (term_of == k), null)
        rest, df_rest = _wald(fitted, relatives, null)
        df = df_both - df_rest
        f = np.maximum(both - rest, 0.0) / _positive(df)
        tests.append({"term": label(term), "df": df, "f": f, "p": _f_p(f, df, fitted.df_tests)})
    return tests


def _wald(fitted: Fitted, columns: Mask, null: Floats) -> tuple[float, int]:
    """The statistic, and its degrees of freedom, for leaving some columns out of the model."""
    lengths = np.append(np.ones(int(fitted.moments.intercept)), fitted.moments.spreads)
    loadings = fitted.exact.root[columns] * lengths[columns, None]
    if len(null) and len(loadings):  # what other columns can stand in for is not being tested
        scaled = null * lengths / np.abs(null * lengths).max(1, keepdims=True)
        _, sizes, vectors = np.linalg.svd(scaled[:, columns])
        loadings = vectors[np.count_nonzero(sizes > 1e-8) :] @ loadings
    if not len(loadings):
        return 0.0, 0
    directions = np.linalg.qr(loadings.T)[0]
    effects = fitted.exact.effects[0] @ directions
    if fitted.sandwich is None:
        return float(effects @ effects / _positive(fitted.variance)), len(effects)
    values, vectors = np.linalg.eigh(directions.T @ fitted.sandwich.meat @ directions)
    if not values[0] > 1e-12 * fitted.variance:  # as with fewer clusters than coefficients
        return np.nan, len(effects)
    return float((np.square(effects @ vectors) / values).sum()), len(effects)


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
