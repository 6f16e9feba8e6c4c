"""A fit as the dictionary that `--json` prints, with its notes."""

from collections.abc import Iterator
from itertools import compress
from typing import Any, NotRequired, TypedDict, cast

from fitline.base.arrays import plain
from fitline.base.errors import listing, quote
from fitline.design.coding import Design
from fitline.estimate.anova import TermTest
from fitline.estimate.fit import Fit
from fitline.estimate.inference import coefficient_table, goodness
from fitline.questions.diagnostics.diagnosis import CurveTest, Influence, NormalityTest
from fitline.sources.batch import fold_name
from fitline.summary.stack import Stack

Numbers = list[float | None]  # one for each term; None is undefined


class FitResult(TypedDict):
    formula: str
    response: str
    terms: list[str]
    n: int
    n_missing: int
    n_zero_weight: int
    coefficients: Numbers
    standard_errors: Numbers
    t: Numbers
    p: Numbers
    conf_low: Numbers
    conf_high: Numbers
    df_residual: int | None
    residual_sd: float | None
    r_squared: float | None
    adj_r_squared: float | None
    f_statistic: float | None
    f_p: float | None
    aic: float | None
    bic: float | None
    mse: float
    method: str
    se: str
    level: float
    weights: str | None
    notes: list[str]
    # With clusters, descent, a penalty, cross-validation, and diagnostics:
    cluster: NotRequired[str]
    n_clusters: NotRequired[int]
    converged: NotRequired[bool]
    epochs: NotRequired[int]
    learning_rate: NotRequired[float]
    momentum: NotRequired[float]
    cost_history: NotRequired[list[float]]
    alpha: NotRequired[float]
    cv_rmse: NotRequired[float]
    durbin_watson: NotRequired[float | None]
    breusch_pagan: NotRequired[float | None]
    breusch_pagan_p: NotRequired[float | None]
    normality: NotRequired[NormalityTest]
    curvature: NotRequired[list[CurveTest]]
    vif: NotRequired[Numbers | None]
    gvif: NotRequired[dict[str, float | None] | None]
    term_tests: NotRequired[list[TermTest]]
    influential: NotRequired[list[Influence]]
    findings: NotRequired[list[str]]


def figures(fit: Fit) -> dict[str, Any]:
    """The table and the measures, as arrays with the fit's leading axes."""
    table = coefficient_table(fit.estimate, fit.covariance, fit.level)
    return table._asdict() | goodness(fit.estimate)._asdict()


def as_dict(fit: Fit) -> FitResult:
    return next(as_dicts(fit))


def as_dicts(fit: Fit) -> Iterator[FitResult]:
    """The one result of a fit, or that of each group in a stack."""
    formula, summary, found = fit.recipe.formula, fit.sample.summary, plain(figures(fit))
    heading = {
        "formula": formula.text,
        "response": str(formula.response),
        "terms": fit.design.names,
    }
    settings, on_levels = _settings(fit), _level_notes(fit.design)
    members: list[Any] = [((), summary.dropped, found)]
    if isinstance(summary, Stack):
        rows = (dict(zip(found, row, strict=True)) for row in zip(*found.values(), strict=True))
        members = [(k, summary.dropped_by_group[k], own) for k, own in enumerate(rows)]
    estimate = fit.estimate
    ordinary = ~estimate.aliased.any(-1) & (estimate.rss > 0) & (estimate.df_residual > 0)
    for group, dropped, own in members:
        n = summary.n if group == () else int(summary.n[group])
        counts = {"n": n, "n_missing": dropped.missing, "n_zero_weight": dropped.zero_weight}
        notes = [*fit.sample.notes, *dropped.notes(), *on_levels, *fit.solution.notes]
        if group == () or not ordinary[group]:  # which saves much time with many groups
            notes += _estimate_notes(fit, group, own["df_residual"])
        yield cast(FitResult, heading | counts | own | settings | {"notes": notes})


def _settings(fit: Fit) -> dict[str, object]:
    """How the fit was made, and what only some fits have."""
    solution, covariance = fit.solution, fit.covariance
    keys: dict[str, object] = {"method": fit.solver.title, "se": covariance.name}
    keys |= {"level": fit.level, "weights": fit.recipe.weights}
    if covariance.sandwich is not None:
        keys |= covariance.sandwich.details(covariance)
    if descent := solution.descent:
        keys |= {"converged": descent.converged, "epochs": len(descent.cost_history) - 1}
        keys |= {"learning_rate": descent.learning_rate, "momentum": descent.momentum}
        keys |= {"cost_history": descent.cost_history}
    if solution.alpha is not None:
        keys["alpha"] = solution.alpha
    if solution.cv_rmse is not None:
        keys["cv_rmse"] = solution.cv_rmse
    return dict(plain({**keys, **(fit.diagnostics or {})}))


def _level_notes(design: Design) -> list[str]:
    said = []
    for factor, levels in design.levels.items():
        if len(levels) == 1:
            said.append(
                f"{quote(factor)} has the single level {quote(levels[0])}, so there is nothing to "
                "compare."
            )
        first: dict[str, str] = {}
        for level in levels:
            if (twin := first.setdefault(fold_name(level), level)) != level:
                said.append(
                    f"{quote(factor)} has levels that differ only in case or spacing, such as "
                    f"{listing([twin, level])}. They are kept apart."
                )
                break
    return said


def _estimate_notes(fit: Fit, group: Any, df: int | None) -> list[str]:
    """What was aliased, and why anything is undefined."""
    estimate, names, undefined, said = fit.estimate, fit.design.names, fit.covariance.undefined, []
    if estimate.left_out[group].any():
        said.append(
            f"No coefficient for {listing(compress(names, estimate.left_out[group]))}: aliased, "
            "which means constant or determined by the earlier terms on these rows."
        )
    elif estimate.aliased[group].any():
        shared = listing(compress(names, estimate.aliased[group]))
        said.append(f"Earlier columns determine {shared}, so they share one effect.")
    if df == 0:
        said.append(
            "There are no more rows than coefficients, so the fit is exact and errors, tests "
            "and intervals are undefined."
        )
    elif estimate.tss[group] == 0:
        said.append("The response is constant, so R-squared and the tests are undefined.")
    elif estimate.is_least_squares and estimate.rss[group] == 0:
        said.append("The fit is perfect to rounding, so t, p, F, AIC and BIC are undefined.")
    if not estimate.is_least_squares:
        said.append(
            "Standard errors and p-values hold only at the least-squares solution, so there are "
            "none."
        )
    elif undefined is not None and undefined.any():
        said.append(
            f"Robust errors are undefined for {listing(compress(names, undefined))}: a single row "
            "or cluster decides each."
        )
    return said
