"""What a fit's figures cannot say for themselves."""

import math
from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any

from fitline.base.errors import count, listing, quote
from fitline.design.recipe import Role
from fitline.estimate.fit import Fit
from fitline.estimate.identification import doubtful_exogeneity, first_stage_f, weak_instruments
from fitline.sources.batch import fold_name
lazy from fitline.design.ordering import FILE_ORDER
lazy from fitline.questions.diagnostics.findings import misstated_errors

TYPED_LEVELS = 10_000  # more than these are identifiers, which nobody has typed
SLOW_LEVELS = 500  # of a category, from which its dummies take most of a fit's time


def model_notes(fit: Fit) -> list[str]:
    """Those that hold for every group of a stack."""
    said = _level_notes(fit.design.levels) + _dummy_notes(fit)
    absorption = fit.estimate.absorption
    if absorption is not None:
        effects = zip(absorption.names, absorption.linkage.sums.effects, strict=True)
        typed = (
            (name, each.labels) for name, each in effects if 1 < len(each.labels) <= TYPED_LEVELS
        )
        said += _level_notes({name: labels.names for name, labels in typed})
    if absorption is not None and (singletons := fit.sample.summary.n - absorption.n):
        said.append(
            f"Dropped {count(singletons, 'singleton')}: a row that is alone in its level of an "
            "absorbed effect says nothing of the coefficients."
        )
    if fit.recipe.sigma is not None and (response := fit.recipe.formula.response).kind != "name":
        said.append(
            f"The errors in {quote(fit.recipe.sigma)} are taken as those of {quote(response)}, "
            "not of the original units."
        )
    said += doubtful_exogeneity(fit.recipe.formula)
    if fit.diagnostics is None:  # or else they are among the findings
        said += weak_instruments(fit)
    if fit.covariance.name == "newey-west" and Role.TIME not in fit.recipe.roles:
        said.append(FILE_ORDER)
    return [*said, *fit.covariance.notes]


def _dummy_notes(fit: Fit) -> list[str]:
    if Role.GROUP in fit.recipe.roles or not fit.solver.vectorised:
        return []
    alone = (term[0] for term in fit.recipe.formula.terms if len(term) == 1)
    return [
        f"{quote(factor.title)} has {levels:,} levels, and dummies for them are slow. Unless you "
        f"need their coefficients, absorb them, as in y ~ x | {factor.expressions[0]}."
        for factor in alone
        if (levels := len(fit.design.levels.get(factor.label, ()))) >= SLOW_LEVELS
    ]


def _level_notes(factors: Mapping[str, Sequence[str]]) -> list[str]:
    said = []
    for factor, levels in factors.items():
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


def estimate_notes(fit: Fit, group: Any, figures: dict[str, Any]) -> list[str]:
    """What was aliased, and why anything is undefined."""
    estimate, names, undefined, said = fit.estimate, fit.design.names, fit.covariance.undefined, []
    left_out, others = estimate.left_out[group], "the earlier terms"
    if estimate.absorption is not None:
        explained = estimate.explained_by_effects
        left_out, others = left_out & ~explained, "the earlier terms and the absorbed effects"
        if explained.any():
            said.append(
                f"No coefficient for {listing(compress(names, explained))}: explained by the "
                "absorbed effects, as is any column that never varies within a level."
            )
    if left_out.any():
        said.append(
            f"No coefficient for {listing(compress(names, left_out))}: aliased, which means "
            f"constant or determined by {others} on these rows."
        )
    elif (estimate.aliased[group] & ~estimate.left_out[group]).any():
        shared = listing(compress(names, estimate.aliased[group]))
        said.append(f"Earlier columns determine {shared}, so they share one effect.")
    if estimate.errors_are_known and estimate.is_least_squares:
        return said  # the errors do not rest on the residuals
    if figures["df_residual"] == 0:
        said.append(
            "There are no more rows than coefficients, so the fit is exact and errors, tests "
            "and intervals are undefined."
        )
    elif estimate.has_own_errors and not fit.covariance.df:
        said.append(
            "Over half the rows lie exactly on the fit, so the scale of the errors is zero, and "
            "there are no standard errors or tests."
        )
    elif estimate.tss[group] == 0 and estimate.absorption is not None:
        said.append("The absorbed effects explain all of the response, so the tests are undefined.")
    elif estimate.tss[group] == 0:
        said.append("The response is constant, so R-squared and the tests are undefined.")
    elif estimate.is_least_squares and estimate.rss[group] == 0:
        said.append("The fit is perfect to rounding, so t, p, F, AIC and BIC are undefined.")
    if not estimate.has_errors:
        said.append(
            "Standard errors and p-values hold only at the least-squares solution, so there are "
            "none."
        )
    elif undefined is not None and undefined.any():
        said.append(
            f"Robust errors are undefined for {listing(compress(names, undefined))}: a single row "
            "or cluster decides each."
        )
    if unknown := [name for name, f in first_stage_f(fit).items() if math.isnan(f)]:
        said.append(
            f"There is no first-stage F for {listing(unknown)}: the rows or clusters are too few "
            "for the instruments, or they predict it exactly."
        )
    robust = undefined is not None and estimate.rank > int(estimate.intercept)
    if robust and figures["f_statistic"] is None and figures["residual_sd"]:
        said.append("Too few rows or clusters bear on the terms for a robust F test of them all.")
    return said


def scatter_notes(fit: Fit, figures: Mapping[str, Any]) -> list[str]:
    """Whether known errors can be believed, unless the findings say so."""
    if not fit.estimate.is_least_squares:
        return []
    note = misstated_errors(figures["chi_squared"], figures["df_residual"])
    return [note] if note and note not in figures.get("findings", ()) else []
