"""Findings in plain words, each with its evidence and a next step.

A finding needs both a small p and an effect large enough to matter, since with ten million
rows every test rejects.
"""

import math
from collections import Counter

import numpy as np

from fitline.base.errors import shorten
from fitline.estimate.fit import Fit
from fitline.estimate.inference import critical_t, goodness
from fitline.estimate.residuals import FULL_LEVERAGE
from fitline.formula.terms import label
from fitline.questions.diagnostics.checks import FITTED
from fitline.questions.diagnostics.statistics import InfluentialRow, Tests

SURE = 0.01  # the p below which a test counts
SHARE = 0.02  # of a variance, that a pattern must explain


def findings(fit: Fit, tests: Tests) -> list[str]:
    if fit.estimate.df_residual < 3:
        return [
            "There are too few rows beyond the number of coefficients to check the fit. Get more."
        ]
    if not fit.estimate.rss:
        return [
            "The fit is perfect, so there are no residuals to check. Make sure that the response "
            "was not computed from the predictors."
        ]
    rows = tests.rows
    curved, outlier, lopsided = _curved(fit, tests), _outlier(fit, rows), _lopsided(tests)
    if outlier and lopsided:  # either one row makes the tail heavy, or it is one of many
        fourth = max(min(np.nan_to_num(abs(row.studentized_residual)), 1e9) for row in rows) ** 4
        alone = fourth / fit.estimate.n > tests.normality.excess_kurtosis / 3
        outlier, lopsided = (outlier, None) if alone else (None, lopsided)
    found = [
        _unexplained(fit, tests),
        curved,
        outlier,
        _leaning(rows, fit),
        _uneven(fit, tests),
        _serial(fit, tests) if not curved else None,  # a curve in sorted rows looks serial
        lopsided if not curved else None,
        _collinear(fit, tests),
        _unrelated(fit),
    ]
    return [finding for finding in found if finding] or [
        "No problem found: the residuals show no curve, no uneven spread and no row that "
        "decides the fit alone."
    ]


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
        step = "try an interaction, or the logarithm of the response"
    elif any(term == name for name in fit.design.names if name.startswith("poly(")) or "^" in term:
        step = "try a higher power, or a logarithm"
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


def _leaning(rows: list[InfluentialRow], fit: Fit) -> str | None:
    row = rows[0]
    if row.leverage >= FULL_LEVERAGE:
        return (
            f"One row alone, at {row.locator.place()}, decides a coefficient: its leverage is 1, "
            "so least squares passes through it whatever its value. Get more data like that row."
        )
    if not (row.cooks_distance > 1 and row.leverage > 2 * fit.estimate.rank / fit.estimate.n):
        return None
    return (
        f"The fit leans on the row at {row.locator.place()}, which is far from the others "
        f"(leverage {row.leverage:.2f}, Cook's distance {row.cooks_distance:.2g}). Compare the "
        "fit without it."
    )


def _uneven(fit: Fit, tests: Tests) -> str | None:
    share = tests.breusch_pagan / fit.estimate.n
    if not (tests.breusch_pagan_p < SURE and share >= SHARE):
        return None
    step = "Use --se hc3, or try the logarithm of the response."
    if fit.covariance.sandwich is not None:
        step = "The robust standard errors allow for that, but prediction intervals do not."
    return (
        f"The spread of the residuals is uneven: the predictors explain {share:.0%} of the "
        f"variation in their squares (Breusch-Pagan {_p(tests.breusch_pagan_p)}). {step}"
    )


def _serial(fit: Fit, tests: Tests) -> str | None:
    correlation = 1 - tests.durbin_watson / 2
    if not abs(correlation) > max(0.2, 3 / math.sqrt(fit.estimate.n)):
        return None
    return (
        f"Each residual is correlated with the one before it ({correlation:+.2f}; Durbin-Watson "
        f"{tests.durbin_watson:.2f}). If the rows are in order of time or place, the standard "
        "errors are off: add the missing trend or group, or use --cluster."
    )


def _lopsided(tests: Tests) -> str | None:
    test = tests.normality
    skewed = abs(test.skewness) > 1
    if not (test.p < SURE / 10 and (skewed or test.excess_kurtosis > 2)):
        return None
    shape = (
        f"are skewed ({test.skewness:+.1f})"
        if skewed
        else (f"have heavy tails (excess kurtosis {test.excess_kurtosis:.1f})")
    )
    return (
        f"The residuals {shape}, so prediction intervals may mislead (Jarque-Bera "
        f"{_p(test.p)}). Look at the Q-Q plot, and try transforming the response."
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
    return (
        f"Other predictors nearly duplicate {', '.join(map(shorten, worst[:5]))} (variance "
        f"inflation up to {factors[worst[0]]:,.0f}), so their separate effects are poorly known. "
        "Drop or combine some, or use --penalty ridge."
    )


def _unrelated(fit: Fit) -> str | None:
    p = float(goodness(fit.estimate, fit.covariance).f_p)
    if not p > 0.05:
        return None
    return (
        f"The predictors explain no more than chance would (F test, {_p(p)}). Do not rely on "
        "the slopes; get more rows or other predictors."
    )
