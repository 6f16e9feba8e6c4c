"""Join fits that were made apart. Summaries add, so the result is the fit to all their rows."""

import functools
import operator
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

from fitline.base.errors import FitlineError, listing, quote
from fitline.design.arrays import reopen
from fitline.design.binding import Binding
from fitline.design.recipe import Recipe, Role
from fitline.design.sample import Sample
from fitline.estimate.fit import Fit
from fitline.estimate.groups import GroupedFit
from fitline.fitting.run import solve
from fitline.fitting.summarise import summarise
from fitline.formula.terms import label
from fitline.solvers.contract import Solver
from fitline.sources.batch import fold_name
from fitline.summary.folds import LEAST_SAVED

FOR_ERRORS = (Role.CLUSTER, Role.TIME)  # which only the old errors needed
STALE = (
    "Robust errors and diagnostics need all the rows, so they were dropped: the errors are "
    "classical."
)
REPEATED = "The same data was added more than once, so its rows count more than once."


def update[F: Fit | GroupedFit](
    fit: F, data: Any, reading: Mapping[str, Any], client: Any, again: bool = True
) -> F:
    """The fit to the old rows and these. Only with `again` may they be rows that it holds."""
    fit.solver.without_rows()  # refuse before reading
    old, recipe = fit.sample, fit.recipe.without(*FOR_ERRORS)
    binding = Binding(recipe, reopen(recipe, data, reading, client))
    new = summarise(binding, len(old.folds), old.seed, client)
    if not again and not {*old.fingerprints}.isdisjoint(new.fingerprints):
        raise FitlineError(
            "The model already holds this data, or a file of it, so those rows would count twice. "
            "Give just the new files, or --again if that is meant."
        )
    return merge([fit], new)


def merge[F: Fit | GroupedFit](fits: Sequence[F], *more: Sample[Any]) -> F:
    """One fit to the rows of them all, and to any `more` that have been summarised."""
    if len(set(map(type, fits))) > 1:
        raise FitlineError("The models cannot be joined: some are grouped, and some are not.")
    samples = [replace(fit.sample, recipe=fit.recipe.without(*FOR_ERRORS)) for fit in fits]
    samples = [_aligned(sample, samples[0].recipe) for sample in [*samples, *more]]
    solver, notes = _common_solver([fit.solver for fit in fits])
    if any(map(_needed_rows, fits)):
        notes.append(STALE)
    tables = [table for sample in samples for table in set(sample.fingerprints)]
    if len(set(tables)) < len(tables):
        notes.append(REPEATED)
    if len({len(sample.folds) for sample in samples}) > 1:
        if solver.needs_folds:
            raise FitlineError(
                "The models cannot be joined: they chose alpha with different numbers of folds."
            )
        notes.append("The models were not all cross-validated alike, so that error was dropped.")
        samples = [replace(sample, folds=()) for sample in samples]
    whole = functools.reduce(operator.add, samples)
    if (filled := sum(fold.n > 0 for fold in whole.folds)) < len(whole.folds):
        notes.append(
            f"Cross-validation now has {filled} folds, not {len(whole.folds)}: a saved model pools "
            f"folds of fewer than {LEAST_SAVED} rows."
        )
    whole = replace(whole, notes=tuple(dict.fromkeys([*notes, *whole.notes])))
    merged = solve(whole, solver, fits[0].level)
    return cast(F, merged)


def _needed_rows(fit: Fit | GroupedFit) -> bool:
    if isinstance(fit, GroupedFit):
        return bool(fit.covariances)
    return fit.covariance.sandwich is not None or fit.diagnostics is not None


def _common_solver(solvers: Sequence[Solver]) -> tuple[Solver, list[str]]:
    usable = [solver.without_rows() for solver in solvers]
    if len(set(usable)) > 1:
        raise FitlineError(
            "The models cannot be joined: their solvers differ "
            f"({listing(dict.fromkeys(solvers))})."
        )
    notes = [
        f"A fit by {solver.title} needs all the rows, so the joined model was solved by "
        f"{usable[0].title}."
        for solver in solvers
        if solver != usable[0]
    ]
    return usable[0], notes


def _mismatch(what: str, one: object, two: object) -> FitlineError:
    return FitlineError(
        f"The models cannot be joined: {what} is {quote(one)} in one and {quote(two)} in another."
    )


def _aligned(sample: Sample[Any], recipe: Recipe) -> Sample[Any]:
    """The same sample, with its columns in the order of a like recipe."""
    _require_alike(recipe, sample.recipe)
    if sample.recipe.layout == recipe.layout:
        return sample
    order = recipe.layout.places_in(*sample.recipe.layout)
    summary, *folds = (each.select(*order) for each in (sample.summary, *sample.folds))
    return replace(sample, summary=summary, folds=folds)


def _require_alike(first: Recipe, other: Recipe) -> None:
    """Refuse recipes that differ by more than the letter case of names and the order of terms."""

    def shape(recipe: Recipe) -> list[str]:
        formula = recipe.formula
        parts = formula.terms, formula.absorbed, formula.endogenous, formula.instruments
        terms = [str(sorted(fold_name(label(term)) for term in part)) for part in parts]
        terms += sorted(fold_name(str(offset)) for offset in formula.offsets)
        return [fold_name(str(formula.response)), str(formula.intercept), *terms]

    if shape(first) != shape(other):
        raise _mismatch("the formula", first.formula.text, other.formula.text)
    for what, one, two in (
        ("the column of known errors", first.sigma, other.sigma),
        ("the column of weights", first.weights, other.weights),
        ("the column of groups", first.column(Role.GROUP), other.column(Role.GROUP)),
        ("the condition", first.where, other.where),
    ):
        if fold_name(str(one)) != fold_name(str(two)):
            raise _mismatch(what, one or "none", two or "none")
    first.joined(other)  # refuses columns that mean different things
    learned = {fold_name(text): state for text, state in other.learned.items()}
    for text, state in first.learned.items():
        if learned[fold_name(text)] != state:
            raise FitlineError(
                f"The models cannot be joined: each learned {quote(text)} from its own rows. "
                "Fit one, and update it with the rest of the data."
            )
