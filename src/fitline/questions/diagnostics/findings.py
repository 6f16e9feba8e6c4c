"""Findings in plain words, each with its evidence and a next step.

A finding needs both a small p and an effect large enough to matter, since with ten million
rows every test rejects.
"""

import math
from collections import Counter
from typing import Literal

import numpy as np

from fitline.base.errors import count, shorten
from fitline.estimate.fit import Fit
from fitline.estimate.inference import critical_t, goodness
from fitline.estimate.residuals import FULL_LEVERAGE
from fitline.formula.terms import label
from fitline.questions.diagnostics.checks import FITTED
from fitline.questions.diagnostics.statistics import InfluentialRow, Tests
from fitline.solvers.exact import Exact

Check = Literal["shape", "signal", "tails", "influence", "spread", "order", "overlap"]

SURE = 0.01  # the p below which a test counts
SHARE = 0.02  # of a variance, that a pattern must explain


def findings(fit: Fit, tests: Tests) -> list[str]:
    if reason := obstacle(fit):
        return [reason]
    return [finding for check in run_checks(fit, tests).values() for finding in check] or [
        "No problem found: the residuals show no curve, no uneven spread and no row that "
        "decides the fit alone."
    ]


def obstacle(fit: Fit) -> str | None:
    """Why nothing can be checked, if that is so."""
    if fit.estimate.df_residual < 3:
        return (
            "There are too few rows beyond the number of coefficients to check the fit. Get more."
        )
    if not fit.estimate.rss:
        return (
            "The fit is perfect, so there are no residuals to check. Make sure that the response "
            "was not computed from the predictors."
        )
    return None


def run_checks(fit: Fit, tests: Tests) -> dict[Check, list[str]]:
    """What each check found. One that cannot be made is left out."""
    if obstacle(fit):
        return {}
    curved = _curved(fit, tests)
    found: dict[Check, list[str | None]] = {
        "shape": [_unexplained(fit, tests), curved],
        "signal": [_unrelated(fit), _crowded(fit)],
        "tails": [_tails(fit, tests)],
        "influence": [_pinned(tests), _leaning(fit, tests)],
        "spread": [_uneven(fit, tests)],
        "order": [_serial(fit, tests, curved is not None)],
        "overlap": [_collinear(fit, tests)],
    }
    if tests.n_full_leverage > fit.estimate.n / 10:  # their residuals are zero by force
        del found["tails"], found["spread"]
    if tests.vif is None and not fit.estimate.aliased.any():
        del found["overlap"]
    if fit.estimate.rank == fit.estimate.intercept:
        del found["signal"]
    return {check: [each for each in said if each] for check, said in found.items()}


def _or_logarithm(fit: Fit) -> str:
    """The advice to take one, unless the response is transformed already or is not positive."""
    response = fit.recipe.formula.response
    if response.kind != "name" or fit.recipe.meanings[response.text].kind != "number":
        return ""
    positive = fit.sample.range(response.text)[0] > 0
    return ", or the logarithm of the response" if positive else ""


def _p(p: float) -> str:
    return "p < 0.0001" if p < 1e-4 else f"p = {p:.2g}"


def _unexplained(fit: Fit, tests: Tests) -> str | None:
    """Least squares removes a share of about rank/n even from noise, so more must be left."""
    if not tests.unexplained > max(5 * SHARE, 3 * fit.estimate.rank / fit.estimate.n):
        return None
    step = "Give descent more epochs." if fit.solution.descent else "Compare the exact fit."
    return (
        f"The residuals still follow the predictors: least squares would remove "
        f"{tests.unexplained:.0%} of this fit's squared error. {step}"
    )


def _curved(fit: Fit, tests: Tests) -> str | None:
    curves = tests.curvature
    real = [test for test in curves if test.p * len(curves) < SURE and test.share >= SHARE]
    if not real:
        return None
    # A named predictor is the more useful answer, unless the fitted value explains clearly more.
    test = max(real, key=lambda test: test.share * (0.8 if test.term == FITTED else 1))
    term = shorten(test.term)
    step = f"try adding I({term}^2)"
    if test.term == FITTED:
        several = len(fit.recipe.formula.inputs) > 1
        step = f"try {'an interaction' if several else 'a more flexible curve'}{_or_logarithm(fit)}"
    elif test.term.startswith("ns("):
        step = "give the spline more degrees of freedom"
    elif test.term.startswith("poly(") or "^" in test.term:
        step = "try a higher power, or a spline"
    return (
        f"The residuals curve with {term}: {step}. Its square would explain "
        f"{test.share:.0%} of what is left ({_p(test.p)})."
    )


def _outlier(fit: Fit, rows: list[InfluentialRow]) -> str | None:
    n = fit.estimate.n
    row = max(rows, key=lambda row: np.nan_to_num(abs(row.studentized_residual)))
    size = abs(row.studentized_residual)
    # Bonferroni's bound, and well past the largest of n normal errors.
    if not size > max(
        critical_t(fit.estimate.df_residual - 1, 1 - SURE / n), 1.3 * math.sqrt(2 * math.log(n))
    ):
        return None
    side = "above" if row.studentized_residual > 0 else "below"
    far = f"{size:,.1f} standard deviations" if size < 1e4 else "far"
    return (
        f"An outlier at {row.locator.place()} lies {far} {side} what the "
        "other rows predict. Check it for a mistake, and compare the fit without it."
    )


def _pinned(tests: Tests) -> str | None:
    if not tests.n_full_leverage:
        return None
    place = tests.rows[0].locator.place()
    if tests.n_full_leverage == 1:
        return (
            f"One row alone, at {place}, decides a coefficient: its leverage is 1, so least "
            "squares passes through it whatever its value. Get more data like that row."
        )
    return (
        f"{tests.n_full_leverage:,} rows, such as the one at {place}, each decide a coefficient "
        "alone: their leverage is 1, so least squares passes through them whatever their values. "
        "Join rare levels, or get more data like those rows."
    )


def _leaning(fit: Fit, tests: Tests) -> str | None:
    rows = [row for row in tests.rows if row.leverage < FULL_LEVERAGE]
    for shift in tests.shifts:
        if shift.standard_errors > 2 and abs(shift.after - shift.before) > abs(shift.before) / 10:
            places = "; ".join(row.locator.place() for row in rows[: shift.n_rows])
            them = "it" if shift.n_rows == 1 else "them"
            return (
                f"The fit leans on {count(shift.n_rows, 'row')} ({places}). Without {them}, the "
                f"coefficient of {shorten(shift.term)} goes from {shift.before:.3g} to "
                f"{shift.after:.3g}. Check {them}, and report the fit both ways."
            )
    usual = fit.estimate.rank / fit.estimate.n
    if not (rows and rows[0].cooks_distance > 1 and rows[0].leverage > 2 * usual):
        return None
    return (
        f"The fit leans on the row at {rows[0].locator.place()}, which is far from the others "
        f"(leverage {rows[0].leverage:.2f}, Cook's distance {rows[0].cooks_distance:.2g}). Compare "
        "the fit without it."
    )


def _uneven(fit: Fit, tests: Tests) -> str | None:
    share = tests.spread / fit.estimate.n
    if not (tests.spread_p < SURE and share >= SHARE):
        return None
    weighted = fit.recipe.weights is not None
    step = f"Try {'other ' if weighted else ''}weights{_or_logarithm(fit)}."
    if fit.covariance.sandwich is not None:
        step = "The robust standard errors allow for that, but prediction intervals do not."
    elif fit.estimate.is_least_squares:
        step = f"Use --se hc3{_or_logarithm(fit)}."
    return (
        f"The spread of the {'weighted ' if weighted else ''}residuals is uneven: the predictors "
        f"explain {share:.0%} of the variation in their squares (Breusch-Pagan "
        f"{_p(tests.spread_p)}). {step}"
    )


def _serial(fit: Fit, tests: Tests, curved: bool) -> str | None:
    correlation = 1 - tests.durbin_watson / 2
    if not abs(correlation) > max(0.2, 3 / math.sqrt(fit.estimate.n)):
        return None
    step = "If the rows are in order of time or place, add the missing trend or group."
    if fit.covariance.name == "cluster":
        step = "The standard errors allow for that within a cluster, but not between clusters."
    elif fit.estimate.is_least_squares:
        step = (
            "If the rows are in order of time or place, the standard errors are off: add the "
            "missing trend or group, or use --cluster."
        )
    if curved:
        step += " In sorted rows a missed curve does this too, so mend that first."
    return (
        f"Each residual is correlated with the one before it ({correlation:+.2f}; Durbin-Watson "
        f"{tests.durbin_watson:.3g}). {step}"
    )


def _tails(fit: Fit, tests: Tests) -> str | None:
    """Either one row makes a tail heavy, or it is one of many."""
    outlier, lopsided = _outlier(fit, tests.rows), _lopsided(fit, tests)
    if not (outlier and lopsided):
        return outlier or lopsided
    furthest = max(min(np.nan_to_num(abs(row.studentized_residual)), 1e9) for row in tests.rows)
    alone = furthest**4 / fit.estimate.n > tests.normality.excess_kurtosis / 3
    return outlier if alone else lopsided


def _lopsided(fit: Fit, tests: Tests) -> str | None:
    test = tests.normality
    skewed = abs(test.skewness) > 1
    if not (test.p < SURE / 10 and (skewed or test.excess_kurtosis > 2)):
        return None
    shape = f"have heavy tails (excess kurtosis {test.excess_kurtosis:.1f}"
    if skewed:
        shape = f"are skewed ({test.skewness:+.1f}"
    harm = "some errors are far larger than the typical one"
    if fit.estimate.is_least_squares:
        harm = "prediction intervals may mislead"
    logarithm = _or_logarithm(fit) if test.skewness > 1 else ""
    return (
        f"The residuals {shape}; Jarque-Bera {_p(test.p)}), so {harm}. Try a predictor that sets "
        f"the furthest rows apart{logarithm}."
    )


def _collinear(fit: Fit, tests: Tests) -> str | None:
    """Terms that share a column, as x and its square do, are collinear by design and harmless."""
    if fit.estimate.aliased.any():
        return (
            "Some terms are aliased, so the coefficients of the terms that determine them take in "
            "their effect too. Leave them out, and check again for near duplicates."
        )
    if tests.vif is None:
        return None
    formula, widths = fit.recipe.formula, Counter(fit.design.term_of)
    factors = {
        label(term): tests.gvif[label(term)] ** (1 / widths[k]) if tests.gvif else tests.vif[k + 1]
        for k, term in enumerate(formula.terms)
        if widths[k] and formula.stands_alone[k]
    }
    worst = sorted((name for name in factors if factors[name] > 10), key=factors.__getitem__)[::-1]
    if not worst:
        return None
    ridge = "" if fit.solution.alpha else ", or use --penalty ridge"
    return (
        f"Other predictors nearly duplicate {', '.join(map(shorten, worst[:5]))} (variance "
        f"inflation up to {factors[worst[0]]:,.0f}), so their separate effects are poorly known. "
        f"Drop or combine some{ridge}."
    )


def _unrelated(fit: Fit) -> str | None:
    estimate = fit.estimate
    if estimate.rank > estimate.intercept and not estimate.line.slopes.any():
        cause = "The penalty has set every slope to" if fit.solution.alpha else "Every slope is"
        return f"{cause} zero, so the fit makes no use of the predictors and explains nothing."
    if not estimate.is_least_squares:  # if least squares finds nothing, nor can any other fit
        fit = Fit.of(fit.sample, fit.problem, Exact(), Exact().solve(fit.problem), fit.level)
    p = float(goodness(fit.estimate, fit.covariance).f_p)
    if not p > 0.05:
        return None
    return (
        f"The predictors explain no more than chance would (F test, {_p(p)}). Do not rely on "
        "the slopes; get more rows or other predictors."
    )


def _crowded(fit: Fit) -> str | None:
    n, rank, first = fit.estimate.n, int(fit.estimate.rank), fit.estimate.intercept
    by_chance = (rank - first) / (n - first)
    if by_chance < 0.25 or fit.solution.alpha:
        return None
    return (
        f"With {count(rank, 'coefficient')} for {n:,} rows, least squares would explain about "
        f"{by_chance:.0%} even of pure noise, so R-squared flatters the fit. Use fewer terms or "
        "levels, or judge it on other rows."
    )
