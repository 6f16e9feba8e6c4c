"""A fit as the dictionary that `--json` prints, with its notes."""

from collections.abc import Iterator, Sequence
from typing import Any, NotRequired, TypedDict, cast

import numpy as np

from fitline.base.arrays import plain, positive
from fitline.design.recipe import Role
from fitline.estimate.anova import TermTest
from fitline.estimate.fit import Fit
from fitline.formula.terms import label
from fitline.questions.comparison import NestedTest, nested_tests, obstacle
from fitline.questions.diagnostics.diagnosis import CurveTest, Influence, NormalityTest
from fitline.summary.stack import Stack
lazy from fitline.estimate.identification import first_stage_f, overidentification_p
lazy from fitline.estimate.inference import chi_squared_p, coefficient_table, goodness
lazy from fitline.output.notes import estimate_notes, model_notes, scatter_notes

Numbers = list[float | None]  # one for each term; None is undefined


class DownweightedRow(TypedDict):
    place: str
    line: NotRequired[int]  # or else one of the next two
    row: NotRequired[int]
    index: NotRequired[int]
    weight: float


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
    # The rest come only with the options or the parts of a formula that they are about.
    where: NotRequired[str]
    offsets: NotRequired[list[str]]
    absorbed: NotRequired[dict[str, int]]
    n_singletons: NotRequired[int]
    within_r_squared: NotRequired[float | None]
    instruments: NotRequired[list[str]]
    first_stage_f: NotRequired[dict[str, float | None]]
    overidentification_p: NotRequired[float | None]
    cluster: NotRequired[str | list[str]]
    n_clusters: NotRequired[int]
    lags: NotRequired[int]
    converged: NotRequired[bool]
    epochs: NotRequired[int]
    learning_rate: NotRequired[float]
    momentum: NotRequired[float]
    cost_history: NotRequired[list[float]]
    alpha: NotRequired[float]
    cv_rmse: NotRequired[float]
    loss: NotRequired[float]
    scale: NotRequired[float]
    n_downweighted: NotRequired[int]
    downweighted: NotRequired[list[DownweightedRow]]
    sigma: NotRequired[str]
    chi_squared: NotRequired[float]
    chi_squared_p: NotRequired[float | None]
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
    found = table._asdict() | goodness(fit.estimate, fit.covariance)._asdict()
    if (estimate := fit.estimate).errors_are_known:
        p = chi_squared_p(estimate.rss, positive(estimate.df_residual))
        found |= {"chi_squared": estimate.rss, "chi_squared_p": p}
    return found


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
    settings, on_model = _settings(fit), model_notes(fit)
    members: list[Any] = [((), summary.dropped, found)]
    if isinstance(summary, Stack):
        rows = (dict(zip(found, row, strict=True)) for row in zip(*found.values(), strict=True))
        members = [(k, summary.dropped_by_group[k], own) for k, own in enumerate(rows)]
    estimate = fit.estimate
    ordinary = ~estimate.aliased.any(-1) & (estimate.rss > 0) & (estimate.df_residual > 0)
    for group, dropped, own in members:
        n = estimate.n if group == () else int(summary.n[group])
        counts = {"n": n, "n_missing": dropped.missing, "n_zero_weight": dropped.zero_weight}
        notes = [*fit.sample.notes, *dropped.notes(), *on_model, *fit.solution.notes]
        if group == () or not ordinary[group]:  # which saves much time with many groups
            notes += estimate_notes(fit, group, own)
        if estimate.errors_are_known:
            notes += scatter_notes(fit, own | settings)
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
        measures = {"aic": "AIC", "cv_rmse": "cross-validated error"}
        if len({(len(fit.sample.folds), fit.sample.seed) for fit in fits if fit.sample.folds}) > 1:
            notes.append("The folds differ, so the cross-validated errors cannot be ranked.")
            del measures["cv_rmse"]
        for key, name in measures.items():
            values: list[Any] = [model.get(key) for model in models]
            if None not in values and not np.allclose(values, values[0], 1e-10, 0):
                notes.append(f"Model {1 + values.index(min(values))} has the lowest {name}.")
    return {"models": models, "tests": tests, "notes": notes + untested}


def _settings(fit: Fit) -> dict[str, object]:
    """How the fit was made, and what only some fits have."""
    solution, covariance = fit.solution, fit.covariance
    keys: dict[str, object] = {"method": fit.solver.method, **covariance.details}
    keys |= {"level": fit.level, "weights": fit.recipe.weights, "baselines": fit.design.baselines}
    if fit.recipe.where is not None:
        keys["where"] = str(fit.recipe.where)
    if fit.recipe.sigma is not None:
        keys["sigma"] = fit.recipe.sigma
    if offsets := fit.recipe.formula.offsets:
        keys["offsets"] = list(map(str, offsets))
    if (absorption := fit.estimate.absorption) is not None:
        keys["absorbed"] = dict(zip(absorption.names, absorption.linkage.levels, strict=True))
        keys["n_singletons"] = fit.sample.summary.n - absorption.n
        keys["within_r_squared"] = 1 - fit.estimate.rss / positive(fit.estimate.tss)
    if instruments := fit.recipe.formula.instruments:
        keys |= {"method": "two-stage least squares", "instruments": list(map(label, instruments))}
        keys["first_stage_f"] = first_stage_f(fit)
        keys["overidentification_p"] = overidentification_p(fit)
    if descent := solution.descent:
        keys |= {"converged": descent.converged, "epochs": len(descent.cost_history) - 1}
        keys |= {"learning_rate": descent.learning_rate, "momentum": descent.momentum}
        keys |= {"cost_history": descent.cost_history}
    if solution.alpha is not None:
        keys["alpha"] = solution.alpha
    if solution.cv_rmse is not None:
        keys["cv_rmse"] = solution.cv_rmse
    if (loss := solution.loss) is not None:
        keys["loss"] = loss.mean
        if loss.scale is not None:
            keys |= {"scale": loss.scale, "n_downweighted": loss.n_downweighted}
            keys["downweighted"] = [
                {"place": row.place(), row.unit: row.number(), "weight": weight}
                for row, weight in loss.downweighted
            ]
    return dict(plain({**keys, **(fit.diagnostics or {})}))
