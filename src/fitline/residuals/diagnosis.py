"""Gather the tests and the notable rows of an examination, and say what they amount to."""

from typing import Any

import numpy as np

from fitline.base.errors import FitlineError
from fitline.fitted import Fitted
from fitline.inference import inflation, term_tests
from fitline.residuals import checks
from fitline.residuals.examine import Examination
from fitline.residuals.findings import findings
from fitline.residuals.points import NAMED, Notable
from fitline.residuals.rows import FULL_LEVERAGE, studentize


def require_same_rows(fitted: Fitted, examination: Examination) -> None:
    if not examination.is_of(fitted):
        raise FitlineError(
            f"These are not the {fitted.evidence.summary.n:,} rows that the model was fitted to, "
            "which residual checks need. To judge it on other data, use score."
        )


def diagnose(fitted: Fitted, examination: Examination) -> dict[str, Any]:
    """The keys that `--diagnostics` adds, with NaN for what is undefined."""
    require_same_rows(fitted, examination)
    assert examination.notable is not None
    sums, rows = examination.sums, _notable_rows(fitted, examination.notable)
    vif, gvif = inflation(fitted)
    statistic, p = checks.breusch_pagan(fitted, sums)
    results = {
        "durbin_watson": checks.durbin_watson(fitted, sums),
        "breusch_pagan": statistic,
        "breusch_pagan_p": p,
        "normality": checks.normality(sums),
        "curvature": checks.curvature(fitted, sums),
        "vif": vif,
        "gvif": gvif,
        "term_tests": term_tests(fitted),
        "influential": rows[:NAMED] if fitted.exact.rss[0] else [],
    }
    return results | {"findings": findings(fitted, results, rows)}


def _notable_rows(fitted: Fitted, notable: Notable) -> list[dict[str, Any]]:
    """By falling influence. A row of full leverage has no Cook's distance, and comes first."""
    columns = notable.columns
    studentized = studentize(columns["standardized_residual"], fitted.df_residual)
    influence = np.where(columns["leverage"] >= FULL_LEVERAGE, np.inf, columns["cooks_distance"])
    rows = []
    for k in np.argsort(-influence, kind="stable"):
        place = notable.places[k].counted()
        rows.append(
            {
                "place": place.place(),
                place.unit: place.number(),
                "leverage": columns["leverage"][k],
                "studentized_residual": studentized[k],
                "cooks_distance": columns["cooks_distance"][k],
            }
        )
    return rows
