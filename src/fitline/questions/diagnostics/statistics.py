"""The tests on a fit's residuals and its most influential rows, as numbers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fitline.base.arrays import Floats
from fitline.estimate.anova import TermTest, inflation, term_tests
from fitline.estimate.fit import Fit
from fitline.estimate.residuals import FULL_LEVERAGE, studentize
from fitline.questions.diagnostics import checks
from fitline.questions.diagnostics.points import Influential
from fitline.sources.batch import Locator


class InfluentialRow(NamedTuple):
    locator: Locator
    leverage: float
    studentized_residual: float
    cooks_distance: float


@dataclass(frozen=True)
class Tests:
    """NaN stands for undefined."""

    durbin_watson: float
    breusch_pagan: float
    breusch_pagan_p: float
    normality: checks.Normality
    curvature: list[checks.Curve]
    unexplained: float  # the share of the squared error that least squares would remove
    vif: Floats | None
    gvif: dict[str, float] | None
    term_tests: list[TermTest]
    rows: list[InfluentialRow]  # by falling influence

    @staticmethod
    def of(
        fit: Fit, sums: checks.CheckSums, influential: Influential, rename: Callable[[str], str]
    ) -> Tests:
        estimate = fit.estimate
        return Tests(
            checks.durbin_watson(fit, sums),
            *checks.breusch_pagan(fit, sums),
            checks.normality(estimate.n, sums),
            checks.curvature(fit, sums),
            float(sums.explained @ sums.explained / (sums.powers[1] or 1.0)),
            *inflation(estimate, fit.design),
            term_tests(estimate, fit.covariance, fit.design),
            _rows(fit, influential, rename),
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
