"""Findings in plain words, each with its evidence and a next step.

A finding needs both a small p and an effect large enough to matter, since with ten million
rows every test rejects.
"""

import math
import re
from collections import Counter
from typing import Literal

import numpy as np

from fitline.base.errors import count, listing, shorten
from fitline.estimate.fit import Fit
from fitline.estimate.identification import first_stage_f, weak_instruments
from fitline.estimate.inference import chi_squared_p, critical_t
from fitline.formula.terms import label
from fitline.questions.diagnostics.checks import FITTED
from fitline.questions.diagnostics.influence import leaning, pinned
from fitline.questions.diagnostics.statistics import InfluentialRow, Tests

Check = Literal[
    "instruments", "scatter", "signal", "shape", "tails", "influence", "spread", "order", "overlap"
]

SURE = 0.01  # the p below which a test counts
SHARE = 0.02  # of a variance, that a pattern must explain
MISSTATED = 1.05  # the least ratio, either way, of scatter to stated errors that matters
LOGGED = re.compile(r"(log|ln)\d*[_. (]", re.IGNORECASE)  # the name of a column of logarithms


def findings(fit: Fit, tests: Tests) -> list[str]:
    if reason := obstacle(fit):
        return [reason]
    checks = run_checks(fit, tests)
    absent = {"shape": "no curve", "spread": "no uneven spread"}
    shown = ", ".join(words for check, words in absent.items() if check in checks)
    if not shown and "tails" in checks:
        shown = "no outlier"
    verdict = "no row decides the fit alone"
    if shown:
        verdict = f"the residuals show {shown} and no row that decides the fit alone"
    found = [finding for check in checks.values() for finding in check]
    return found or [f"No problem found: {verdict}."]


def obstacle(fit: Fit) -> str | None:
    """Why nothing can be checked, if that is so."""
    if fit.estimate.df_residual < 3:
        return (
            "There are too few rows beyond the number of coefficients to check the fit. Get more."
        )
    if fit.estimate.has_own_errors and fit.estimate.rss and not fit.covariance.df:
        return "Most rows lie exactly on the fit, which ignores the others. Check those rows."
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
    curved, inflations = _curved(fit, tests), _inflations(fit, tests)
    found: dict[Check, list[str | None]] = {
        "instruments": [*weak_instruments(fit)],
        "scatter": [misstated_errors(float(fit.estimate.rss), int(fit.estimate.df_residual))],
        "signal": [_unrelated(fit, tests), _crowded(fit)],
        "shape": [_unexplained(fit, tests), curved],
        "tails": [_tails(fit, tests)],
        "influence": [pinned(fit, tests), leaning(fit, tests)],
        "spread": [_uneven(fit, tests)],
        "order": [_serial(fit, tests, curved is not None)],
        "overlap": [_collinear(fit, inflations)],
    }
    formula = fit.recipe.formula
    if not (fit.estimate.errors_are_known and fit.estimate.is_least_squares):
        del found["scatter"]
    if not formula.is_ordinary or (fit.estimate.has_own_errors and not tests.curvature):
        del found["shape"]
    if math.isnan(tests.durbin_watson):
        del found["order"]
    if not formula.instruments or math.isnan(sum(first_stage_f(fit).values())):
        del found["instruments"]
    forced = tests.n_full_leverage > fit.estimate.n / 10  # so many residuals are zero by force
    if forced or fit.estimate.has_own_errors:
        del found["tails"]
    if forced or math.isnan(tests.spread_p):
        del found["spread"]
    if not (inflations or any(found["overlap"])):
        del found["overlap"]
    tested = (formula.intercept or formula.absorbed) and not math.isnan(tests.overall_p)
    if not (tested or any(found["signal"])):
        del found["signal"]
    return {check: [each for each in said if each] for check, said in found.items()}


def misstated_errors(chi_squared: float, df: int) -> str | None:
    """Whether χ² speaks against errors that were given as known."""
    if df < 1:
        return None
    ratio, p = math.sqrt(chi_squared / df), chi_squared_p(chi_squared, df)
    if p < SURE and ratio > MISSTATED:
        verdict = "too small, or the formula is wrong. Do not trust the standard errors"
    elif p > 1 - SURE and ratio < 1 / MISSTATED:
        verdict = "too large, or the fit has too many terms"
    else:
        return None
    return (
        f"The rows scatter {ratio:.3g} times as much as their stated errors, so those are "
        f"{verdict}."
    )


def _or_logarithm(fit: Fit) -> str:
    """The advice to take one, unless the response is transformed already or is not positive."""
    response = fit.recipe.formula.response
    if response.kind != "name" or fit.recipe.meanings[response.text].kind != "number":
        return ""
    if LOGGED.match(response.text) or not fit.sample.range(response.text)[0] > 0:
        return ""
    return ", or the logarithm of the response"


def _takes_robust_errors(fit: Fit) -> bool:
    estimate = fit.estimate
    return fit.solver.gives_errors and estimate.is_least_squares and not estimate.errors_are_known


def _robust_advice(fit: Fit) -> str:
    """Where a robust line can be had."""
    if not (fit.recipe.formula.is_ordinary and _takes_robust_errors(fit)):
        return ""
    return " For a line that outliers cannot pull, use --loss huber."


def _p(p: float) -> str:
    return "p < 0.0001" if p < 1e-4 else f"p = {p:.2g}"


def _unexplained(fit: Fit, tests: Tests) -> str | None:
    """Least squares removes a share of about rank/n even from noise, so more must be left."""
    if fit.estimate.has_own_errors:
        return None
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
    term, step = _straightening(fit, test.term)
    return (
        f"The residuals curve with {shorten(term)}: {step}. A squared term would explain "
        f"{test.share:.0%} of what is left ({_p(test.p)})."
    )


def _straightening(fit: Fit, column: str) -> tuple[str, str]:
    """The term that a column of the design belongs to, and what to do about a curve in it."""
    formula = fit.recipe.formula
    if column == FITTED:
        several = len(formula.inputs) > 1
        change = "an interaction" if several else "a more flexible curve"
        return column, f"try {change}{_or_logarithm(fit)}"
    (variable,) = formula.terms[fit.design.term_of[fit.design.names.index(column)]]
    node = variable.expressions[-1].bare
    if node.kind == "basis":
        return variable.label, "give the spline more degrees of freedom"
    if node.kind == "power":
        return variable.label, "try a higher power, or a spline"
    if (node.kind, node.text) == ("call", "sqrt"):
        return column, "try a spline in its place"
    base = node if node.kind in ("name", "call") else f"({node})"
    return column, f"try adding I({shorten(str(base))}^2)"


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
        + _robust_advice(fit)
    )


def _uneven(fit: Fit, tests: Tests) -> str | None:
    share = tests.spread / fit.estimate.n
    if not (tests.spread_p < SURE and share >= SHARE):
        return None
    weighted = fit.recipe.weights is not None
    step = f"Try {'other ' if weighted else ''}weights{_or_logarithm(fit)}."
    if fit.covariance.sandwich is not None:
        step = "The robust standard errors allow for that, but prediction intervals do not."
    elif _takes_robust_errors(fit):
        step = f"Use --se hc3{_or_logarithm(fit)}."
    return (
        f"The spread of the {'weighted ' if weighted else ''}residuals is uneven: the predictors "
        f"explain {share:.0%} of the variation in their squares (Breusch-Pagan "
        f"{_p(tests.spread_p)}). {step}"
    )


def _serial(fit: Fit, tests: Tests, curved: bool) -> str | None:
    correlation, n = 1 - tests.durbin_watson / 2, fit.estimate.n
    bar = max(0.2, 3 / math.sqrt(n))
    if correlation < 0:  # the residuals of a level sum to zero, which sets neighbours apart
        bar += fit.estimate.parameters / n
    if not abs(correlation) > bar:
        return None
    ordered = "If the rows are in order of time or place,"
    step = f"{ordered} add the missing trend or group."
    if fit.covariance.name == "cluster":
        step = "The standard errors allow for that within a cluster, but not between clusters."
    elif fit.covariance.name == "newey-west":
        step = "The standard errors allow for that, as far as their lags reach."
    elif _takes_robust_errors(fit):
        step = (
            f"{ordered} the standard errors are off: add the missing trend or group, or use "
            "--se newey-west for a series and --cluster for groups."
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
        f"the furthest rows apart{logarithm}.{_robust_advice(fit)}"
    )


def _inflations(fit: Fit, tests: Tests) -> dict[str, float]:
    """Terms that share a column, as x and its square do, are collinear by design and left out."""
    if tests.vif is None:
        return {}
    formula, widths = fit.recipe.formula, Counter(fit.design.term_of)
    return {
        label(term): tests.gvif[label(term)] ** (1 / widths[k]) if tests.gvif else tests.vif[k + 1]
        for k, term in enumerate(formula.terms)
        if widths[k] and formula.stands_alone[k]
    }


def _collinear(fit: Fit, inflations: dict[str, float]) -> str | None:
    if (fit.estimate.left_out & ~fit.estimate.explained_by_effects).any():
        return (
            "Some terms are aliased, so the coefficients of the terms that determine them take in "
            "their effect too. Leave them out, and check again for near duplicates."
        )
    if (fit.estimate.aliased & ~fit.estimate.left_out).any():
        return "Some terms are aliased: the data cannot say how to share their effect among them."
    worst = sorted((n for n in inflations if inflations[n] > 10), key=lambda n: -inflations[n])
    if not worst:
        return None
    ridge = "" if fit.solution.alpha or fit.estimate.is_instrumented else ", or use --penalty ridge"
    return (
        f"Other predictors nearly duplicate {listing(worst, 5)} (variance inflation up to "
        f"{inflations[worst[0]]:,.0f}), so their separate effects are poorly known. Drop or "
        f"combine some{ridge}."
    )


def _unrelated(fit: Fit, tests: Tests) -> str | None:
    estimate = fit.estimate
    if estimate.rank > estimate.intercept and not estimate.line.slopes.any():
        cause = "The penalty has set every slope to" if fit.solution.alpha else "Every slope is"
        return f"{cause} zero, so the fit makes no use of the predictors and explains nothing."
    if not tests.overall_p > 0.05:
        return None
    return (
        f"The predictors explain no more than chance would (F test, {_p(tests.overall_p)}). Do "
        "not rely on the slopes; get more rows or other predictors."
    )


def _crowded(fit: Fit) -> str | None:
    n, rank, first = fit.estimate.n, int(fit.estimate.rank), fit.estimate.intercept
    by_chance = (rank - first) / (fit.estimate.df_residual + rank - first)
    if by_chance < 0.25 or fit.solution.alpha or fit.estimate.has_own_errors:
        return None
    fewer = "terms or levels" if fit.design.levels else "terms"
    return (
        f"With {count(rank, 'coefficient')} for {n:,} rows, least squares would explain about "
        f"{by_chance:.0%} even of pure noise, so R-squared flatters the fit. Use fewer "
        f"{fewer}, or judge it on other rows."
    )
