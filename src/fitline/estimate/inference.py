"""Tests, intervals and measures of fit, from an estimate and its covariance alone.

NaN stands for undefined. Leading axes are groups, so one call serves a fit or a stack of them.
"""

from typing import Any, NamedTuple

import numpy as np
lazy from scipy.special import chdtrc, fdtrc, stdtr, stdtrit

from fitline.base.arrays import Floats, positive
from fitline.estimate.covariance import Covariance
from fitline.estimate.estimate import Estimate


class CoefficientTable(NamedTuple):
    coefficients: Floats
    standard_errors: Floats
    t: Floats
    p: Floats
    conf_low: Floats
    conf_high: Floats


class Goodness(NamedTuple):
    """The figures of R's `summary.lm`, `AIC` and `BIC`."""

    df_residual: Any
    residual_sd: Floats
    r_squared: Floats
    adj_r_squared: Floats
    f_statistic: Floats
    f_p: Floats
    aic: Floats
    bic: Floats
    mse: Floats


def critical_t(df: Any, level: float) -> Any:
    return -stdtrit(df, (1 - level) / 2)


def two_sided_p(t: Any, df: Any) -> Any:
    return 2 * stdtr(df, -np.abs(t))


def f_test_p(f: Any, df_effect: Any, df_error: Any) -> Any:
    if np.isinf(df_error).any():  # the errors are known
        return chi_squared_p(f * df_effect, df_effect)
    return fdtrc(df_effect, df_error, f)


def chi_squared_p(statistic: Any, df: Any) -> Any:
    return chdtrc(df, statistic)


def coefficient_table(estimate: Estimate, covariance: Covariance, level: float) -> CoefficientTable:
    values, df = estimate.reported, positive(covariance.df)[..., None]
    errors = np.full_like(values, np.nan)
    if estimate.has_errors:
        errors = np.where(np.isnan(values + df), np.nan, covariance.deviation(estimate.root))
    if covariance.undefined is not None:
        errors[covariance.undefined] = np.nan
    t, margins = values / positive(errors), critical_t(df, level) * errors
    return CoefficientTable(
        values, errors, t, two_sided_p(t, df), values - margins, values + margins
    )


def covariance_matrix(estimate: Estimate, covariance: Covariance) -> Floats:
    known = np.isfinite(coefficient_table(estimate, covariance, 0.5).standard_errors)
    return np.where(np.outer(known, known), covariance.matrix(estimate), np.nan)


def goodness(estimate: Estimate, covariance: Covariance) -> Goodness:
    n, rss, rank, first = estimate.n, estimate.rss, estimate.rank, int(estimate.intercept)
    mse = rss / estimate.moments.gram.weight
    if not estimate.is_least_squares:
        undefined = Goodness._make(np.array(np.nan) for _ in Goodness._fields)._replace(mse=mse)
        if not estimate.has_errors:
            return undefined._replace(r_squared=1 - rss / positive(estimate.tss))
        f: Any = np.array(_wald_f(estimate, covariance))
        p = f_test_p(f, rank - first, positive(covariance.df))
        return undefined._replace(df_residual=estimate.df_residual, f_statistic=f, f_p=p)
    explained = np.square(estimate.effects[..., first:]).sum(-1)
    total = positive(np.where(estimate.tss > 0, explained + rss, 0.0))
    r_squared, means = explained / total, first
    if estimate.absorption is not None or estimate.is_instrumented:
        total = positive(estimate.tss if estimate.absorption is None else estimate.absorption.tss)
        r_squared, means = 1 - rss / total, first or estimate.absorption is not None
    df, df_model = positive(estimate.df_residual), positive(rank - first)
    f = explained / df_model / positive(estimate.error_variance)
    if not covariance.is_classical:
        f = _wald_f(estimate, covariance)
    deviance = n * (np.log(2 * np.pi * positive(rss) / n) + 1) - estimate.log_weights
    parameters = estimate.parameters + 1  # with the variance
    if estimate.errors_are_known:
        deviance = rss + n * np.log(2 * np.pi) - estimate.log_weights
        parameters = estimate.parameters
    if estimate.is_instrumented:  # which maximises no likelihood
        deviance = deviance * np.nan
    return Goodness(
        df_residual=estimate.df_residual,
        residual_sd=np.sqrt(estimate.variance),
        r_squared=r_squared,
        adj_r_squared=1 - rss / total * (n - means) / df,
        f_statistic=f,
        f_p=f_test_p(f, df_model, positive(covariance.df)),
        aic=deviance + 2 * parameters,
        bic=deviance + np.log(n) * parameters,
        mse=mse,
    )


def _wald_f(estimate: Estimate, covariance: Covariance) -> float:
    """For all the slopes."""
    first = int(estimate.intercept)
    slopes = first + np.flatnonzero(~estimate.aliased[first:])
    if not len(slopes):
        return np.nan
    directions = np.eye(len(estimate.aliased))[:, slopes]
    return covariance.wald(estimate, directions, estimate.effects[slopes]) / len(slopes)
