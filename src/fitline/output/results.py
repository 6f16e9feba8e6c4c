"""A fit as the dictionary that `--json` prints, with its notes."""

from collections.abc import Iterator, Sequence
from itertools import compress
from typing import Any, NotRequired, TypedDict, cast

import numpy as np

from fitline.base.arrays import plain
from fitline.base.errors import listing, quote
from fitline.design.coding import Design
from fitline.design.recipe import Role
from fitline.estimate.anova import TermTest
from fitline.estimate.fit import Fit
from fitline.estimate.inference import coefficient_table, goodness
from fitline.questions.comparison import NestedTest, nested_tests, obstacle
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
    baselines: dict[str, str]
    notes: list[str]
    # With a condition, offsets, clusters, descent, a penalty, cross-validation, and diagnostics:
    where: NotRequired[str]
    offsets: NotRequired[list[str]]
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


class ComparisonResult(TypedDict):
    models: list[FitResult]
    tests: list[NestedTest | None]
    notes: list[str]


def figures(fit: Fit) -> dict[str, Any]:
    """The table and the measures, as arrays with the fit's leading axes."""
    table = coefficient_table(fit.estimate, fit.covariance, fit.level)
    return table._asdict() | goodness(fit.estimate, fit.covariance)._asdict()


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
            notes += _estimate_notes(fit, group, own)
        yield cast(FitResult, heading | counts | own | settings | {"notes": notes})


def comparison(fits: Sequence[Fit], together: bool) -> ComparisonResult:
    """`together` says that they came from one reading."""
    models, (tests, untested) = [as_dict(fit) for fit in fits], nested_tests(fits)
    notes = [note for note in models[0]["notes"] if all(note in m["notes"] for m in models)]
    for k, model in enumerate(models, 1):
        notes += [f"Model {k}: {note}" for note in model["notes"] if note not in notes]
    if together and any(Role.SHARED in fit.recipe.roles for fit in fits):
        notes.append("Every model is fitted to just the rows that all of them can use.")
    if (reason := obstacle(fits)) is not None:
        advice = " Fit the formulas together, and they will share them." if "rows" in reason else ""
        notes.append(f"The models cannot be ranked, since {reason}.{advice}")
        untested = [note for note in untested if reason not in note]
    elif len(fits) > 1:
        for key, name in (("aic", "AIC"), ("cv_rmse", "cross-validated error")):
            values: list[Any] = [model.get(key) for model in models]
            if None not in values and not np.allclose(values, values[0], 1e-10, 0):
                notes.append(f"Model {1 + values.index(min(values))} has the lowest {name}.")
    return {"models": models, "tests": tests, "notes": notes + untested}


def _settings(fit: Fit) -> dict[str, object]:
    """How the fit was made, and what only some fits have."""
    solution, covariance = fit.solution, fit.covariance
    keys: dict[str, object] = {"method": fit.solver.title, **covariance.details}
    keys |= {"level": fit.level, "weights": fit.recipe.weights, "baselines": fit.design.baselines}
    if fit.recipe.where is not None:
        keys["where"] = str(fit.recipe.where)
    if offsets := fit.recipe.formula.offsets:
        keys["offsets"] = list(map(str, offsets))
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


def _estimate_notes(fit: Fit, group: Any, figures: dict[str, Any]) -> list[str]:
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
    if figures["df_residual"] == 0:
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
    robust = undefined is not None and estimate.rank > int(estimate.intercept)
    if robust and figures["f_statistic"] is None and figures["residual_sd"]:
        said.append("Too few rows or clusters bear on the terms for a robust F test of them all.")
    return said
