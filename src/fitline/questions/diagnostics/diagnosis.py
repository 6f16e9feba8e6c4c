"""The keys that `--diagnostics` adds to the JSON."""

from collections.abc import Callable
from typing import NotRequired, TypedDict

from fitline.base.arrays import plain
from fitline.base.errors import FitlineError
from fitline.estimate.anova import TermTest
from fitline.estimate.fit import Fit
from fitline.questions.diagnostics.examine import ResidualSums
from fitline.questions.diagnostics.points import NAMED
lazy from fitline.questions.diagnostics.findings import findings
lazy from fitline.questions.diagnostics.statistics import Tests


class NormalityTest(TypedDict):
    statistic: float | None
    p: float | None
    skewness: float | None
    excess_kurtosis: float | None


class CurveTest(TypedDict):
    term: str
    t: float | None
    p: float | None
    share: float | None


class Influence(TypedDict):
    place: str
    line: NotRequired[int]  # or else one of the next two
    row: NotRequired[int]
    index: NotRequired[int]
    leverage: float | None
    studentized_residual: float | None
    cooks_distance: float | None


class Diagnostics(TypedDict):
    durbin_watson: float | None
    breusch_pagan: float | None
    breusch_pagan_p: float | None
    normality: NormalityTest
    curvature: list[CurveTest]
    vif: list[float | None] | None
    gvif: dict[str, float | None] | None
    term_tests: list[TermTest]
    influential: list[Influence]
    findings: list[str]


def diagnose(fit: Fit, sums: ResidualSums) -> Diagnostics:
    return as_keys(fit, run_tests(fit, sums))


def run_tests(fit: Fit, sums: ResidualSums, rename: Callable[[str], str] = str) -> Tests:
    """`rename` gives the name by which to call each file."""
    if not sums.are_of(fit.estimate):
        raise FitlineError(
            f"These are not the {fit.estimate.n:,} rows that the model was fitted to, which "
            "residual checks need. To judge it on other data, use score."
        )
    assert sums.checks is not None and sums.influential is not None, "the pass had checks"
    return Tests.of(fit, sums.checks, sums.influential, rename)


def as_keys(fit: Fit, tests: Tests) -> Diagnostics:
    rows = [
        {
            "place": row.locator.place(),
            row.locator.unit: row.locator.number(),
            "leverage": row.leverage,
            "studentized_residual": row.studentized_residual,
            "cooks_distance": row.cooks_distance,
        }
        for row in tests.rows[:NAMED]
    ]
    diagnostics: Diagnostics = plain(
        {
            "durbin_watson": tests.durbin_watson if fit.recipe.weights is None else None,
            "breusch_pagan": tests.breusch_pagan,
            "breusch_pagan_p": tests.breusch_pagan_p,
            "normality": tests.normality._asdict(),
            "curvature": [curve._asdict() for curve in tests.curvature],
            "vif": tests.vif,
            "gvif": tests.gvif,
            "term_tests": tests.term_tests,
            "influential": rows if fit.estimate.rss else [],
            "findings": findings(fit, tests),
        }
    )
    return diagnostics
