"""Join fits that were made apart. Summaries add, so the result is the fit to all their rows."""

import functools
import operator
from collections.abc import Sequence
from dataclasses import replace

from fitline.base.errors import FitlineError, listing, quote
from fitline.design.recipe import Recipe
from fitline.fitted import Evidence, Fitted
from fitline.fitting import solve
from fitline.formula.terms import label
from fitline.grouping import GroupFit
from fitline.solvers.exact import Exact
from fitline.solvers.sgd import SGD
from fitline.solvers.solution import Solver
from fitline.sources.batch import fold_name
from fitline.sources.remarks import MOST_NOTES
from fitline.sources.units import join_meanings

STALE = (
    "Robust errors and diagnostics need all the rows, so they were dropped: the errors are "
    "classical."
)
REFITTED = "Stochastic descent needs all the rows, so the joined model was solved exactly."


def without_keys(recipe: Recipe, keep: str | None = None) -> Recipe:
    """The recipe without a cluster column, which only the old standard errors needed."""
    names = {*recipe.formula.columns, recipe.weights, keep}
    return replace(recipe, meanings={n: m for n, m in recipe.meanings.items() if n in names})


def require_alike(first: Recipe, other: Recipe, in_order: bool = False) -> None:
    """Refuse recipes that differ by more than the letter case of names and the order of terms."""

    def differ(what: str, one: object, two: object) -> FitlineError:
        return FitlineError(
            f"The models cannot be joined: {what} is {quote(one)} in one and {quote(two)} in "
            "another."
        )

    def shape(recipe: Recipe) -> list[str]:
        formula = recipe.formula
        terms = [fold_name(label(term)) for term in formula.terms]
        return [
            fold_name(str(formula.responses[0])),
            str(formula.intercept),
            *(terms if in_order else sorted(terms)),
        ]

    if shape(first) != shape(other):
        raise differ("the formula", first.formula.text, other.formula.text)
    if fold_name(first.weights or "") != fold_name(other.weights or ""):
        raise differ("the column of weights", first.weights or "none", other.weights or "none")
    joined_recipe(first, other)


def joined_recipe(first: Recipe, other: Recipe) -> Recipe:
    """The first recipe, with what the other's rows showed of the same columns."""
    meanings, places = dict(first.meanings), ("one model", "another")
    columns = (sorted(recipe.formula.columns, key=fold_name) for recipe in (first, other))
    for name, twin in zip(*columns, strict=True):
        meanings[name] = join_meanings(name, meanings[name], other.meanings[twin], places)
    return replace(first, meanings=meanings)


def common_solver(solvers: Sequence[Solver]) -> tuple[Solver, tuple[str, ...]]:
    usable = [Exact() if isinstance(solver, SGD) else solver for solver in solvers]
    if len(set(usable)) > 1:
        raise FitlineError(
            "The models cannot be joined: their solvers differ "
            f"({listing(dict.fromkeys(solvers))})."
        )
    return usable[0], (REFITTED,) * (usable != list(solvers))


def joined_notes(*notes: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(note for part in notes for note in part))[: 2 * MOST_NOTES]


def merge(fits: Sequence[Fitted], more: Sequence[Evidence] = ()) -> Fitted:
    """One fit to the rows of them all, and to any `more` rows that have been summarised."""
    first = fits[0]
    parts = [*(_aligned(fit.evidence, first.recipe) for fit in fits), *more]
    solver, said = common_solver([fit.solver for fit in fits])
    said += (STALE,) * any(fit.sandwich or fit.diagnostics for fit in fits)
    if len({len(part.folds) for part in parts}) > 1:
        if getattr(solver, "alpha", 0) is None:
            raise FitlineError(
                "The models cannot be joined: they chose alpha with different numbers of folds."
            )
        said += ("The models were not all cross-validated alike, so that error was dropped.",)
        parts = [replace(part, folds=()) for part in parts]
    evidence = join(parts)
    return solve(replace(evidence, notes=joined_notes(said, evidence.notes)), solver, first.level)


def _aligned(evidence: Evidence, recipe: Recipe) -> Evidence:
    """The same evidence, with its columns in the order of a like recipe."""
    require_alike(recipe, evidence.recipe)
    layouts = zip(recipe.layout(), evidence.recipe.layout(), strict=True)
    numbers, ranges, slots = (_places(wanted, given) for wanted, given in layouts)
    summary, *folds = (
        each.select(numbers, ranges, slots) for each in (evidence.summary, *evidence.folds)
    )
    return replace(
        evidence, recipe=joined_recipe(recipe, evidence.recipe), summary=summary, folds=folds
    )


def _places(wanted: list[str], given: list[str]) -> list[int]:
    if wanted == given:
        return list(range(len(given)))
    place = {fold_name(name): k for k, name in enumerate(given)}
    return [place[fold_name(name)] for name in wanted]


def join(parts: Sequence[Evidence]) -> Evidence:
    """The evidence of all the rows, under the first part's recipe."""
    summary = functools.reduce(operator.add, (part.summary for part in parts))
    folds = [
        functools.reduce(operator.add, same) for same in zip(*(p.folds for p in parts), strict=True)
    ]
    notes = joined_notes(*(part.notes for part in parts))
    recipe = functools.reduce(joined_recipe, (part.recipe for part in parts))
    return Evidence(without_keys(recipe), summary, folds, notes, parts[0].seed)


def merge_groups(fits: Sequence[GroupFit]) -> GroupFit:
    first = fits[0]
    for fit in fits[1:]:
        require_alike(first.recipe, fit.recipe, in_order=True)
        if fold_name(fit.by) != fold_name(first.by):
            raise FitlineError(
                f"The models cannot be joined: they are grouped by {listing([first.by, fit.by])}."
            )
    solver, _ = common_solver([fit.solver for fit in fits])
    groups = functools.reduce(operator.add, (fit.groups for fit in fits))
    notes = joined_notes(
        (STALE,) * any(fit.sandwiches for fit in fits), *(fit.notes for fit in fits)
    )
    return GroupFit(
        without_keys(first.recipe, first.by), first.by, groups, solver, first.level, notes
    )
