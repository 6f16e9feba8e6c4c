"""Bind a formula to data: find its columns, expand its dot, and settle what each column means."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from fitline.base.errors import FitlineError, listing, printable, quote
from fitline.design.recipe import Recipe
from fitline.formula import tree
from fitline.formula.terms import Formula
from fitline.formula.tree import Node
from fitline.sources.arrays import ArraySource, aligned, as_matrix, names_of
from fitline.sources.batch import BOOLEAN_LEVELS, Meaning, Source
from fitline.sources.options import ReadOptions

if TYPE_CHECKING:
    from fitline.sources.cells.settle import Verdict
    from fitline.sources.table import Table

LABEL = Meaning("category")


@dataclass(frozen=True)
class Binding:
    """A recipe, the rows to apply it to, and what was assumed on the way."""

    recipe: Recipe
    source: Source
    notes: tuple[str, ...] = ()


def bind(
    data: Any,
    formula: str | None,
    options: ReadOptions,
    weights: str | None = None,
    keys: Sequence[str] = (),
    spool: bool = False,
) -> Binding:
    """`keys` are columns of labels that are read beside the formula's: clusters and groups."""
    from fitline.sources.source import TableSource

    extras = [name for name in (weights, *keys) if name is not None]
    if not all(isinstance(name, str) for name in extras):
        raise FitlineError("Weights, clusters and groups are given by the name of their column.")
    sides = None if formula is None else _parse(formula)
    mentioned = [name for side in sides or () for name in side.names()]
    source = TableSource(data, options, [n for n in mentioned + extras if n != "pi"], spool)
    table, notes = source.first, []
    if sides is None:
        sides = tree.name(_free_columns(table, extras)[-1]), tree.DOT
    left, right, explicit = _respell(*sides, table)
    dotted = any(node.kind == "dot" for node in right.walk())
    others = _dot_columns(table, left, explicit, extras) if dotted else []

    expanded = Formula.expand(left, right, others)
    wanted = list(dict.fromkeys(expanded.columns + extras))
    labels = expanded.labels | {*keys}.difference(expanded.columns)
    verdicts = source.settle(wanted, dict.fromkeys(labels, LABEL))
    optional = {
        name: verdicts[name] for name in others if name in verdicts and name not in explicit
    }
    unfit = {name for name, verdict in optional.items() if verdict.identifier or verdict.empty}
    if unfit and not all(verdict.empty for verdict in verdicts.values()):
        expanded = Formula.expand(left, right, [name for name in others if name not in unfit])
        notes += _left_out(optional)
    if formula is None:
        if len(wanted) == len(extras) + 1:
            raise FitlineError(
                f"{printable(table.label)} has just one column to fit, {quote(wanted[0])}. Check "
                "the separator (--separator), or give a formula."
            )
        notes.insert(
            0, f"No formula was given, so the last column, {quote(left.text)}, is the response."
        )
    meanings = {name: verdicts[name].meaning for name in (*expanded.columns, *extras)}
    if options.dates and all(meaning.kind != "date" for meaning in meanings.values()):
        raise FitlineError("The option --dates has no effect: the model uses no column of dates.")
    for name in meanings:
        if verdicts[name].boolean and name not in {*expanded.calculated, weights}:
            meanings[name] = replace(meanings[name], kind="category", levels=BOOLEAN_LEVELS)
        if meanings[name].kind == "category" and name in {*expanded.calculated, weights}:
            _refuse_text(name, name in left.names(), table)
    return Binding(Recipe(expanded, meanings, weights, options.missing), source, tuple(notes))


def _parse(formula: str) -> tuple[Node, Node]:
    from fitline.formula.parser import parse

    return parse(formula)


def _respell(left: Node, right: Node, table: Table) -> tuple[Node, Node, dict[str, int]]:
    """Give each column one spelling, the formula's first, and read `pi` as the number."""
    names = list(dict.fromkeys(left.names() + right.names()))
    change = {}
    if "pi" in names and "pi" not in map(str.lower, table.names):
        names.remove("pi")
        change["pi"] = tree.number(np.pi)
    first: dict[int, str] = {}
    for name, position in table.positions(names).items():
        change[name] = tree.name(first.setdefault(position, name))
    left, right = (
        side.rewrite(lambda n: change[n.text] if n.kind == "name" else n) for side in (left, right)
    )
    return left, right, {name: position for position, name in first.items()}


def _free_columns(table: Table, taken: Sequence[str]) -> list[str]:
    positions = set(table.positions(taken).values())
    free = [
        name
        for k, name in enumerate(table.names)
        if k not in positions and not table.is_row_names(name)
    ]
    if not free and not table.names:
        raise FitlineError(f"There are no columns in {printable(table.label)}.")
    return free or table.names[-1:]


def _dot_columns(
    table: Table, left: Node, explicit: Mapping[str, int], extras: list[str]
) -> list[str]:
    spelled = {table.names[position]: name for name, position in explicit.items()}
    free = (spelled.get(name, name) for name in _free_columns(table, left.names() + extras))
    return [name for name in free if name not in left.names()]


def _left_out(verdicts: Mapping[str, Verdict]) -> list[str]:
    notes = []
    if names := [name for name, verdict in verdicts.items() if verdict.identifier]:
        notes.append(f"Left out {listing(names)}: text that hardly repeats, as in an identifier.")
    if names := [name for name, verdict in verdicts.items() if verdict.empty]:
        notes.append(f"Left out {listing(names)}: there are no values.")
    return notes


def _refuse_text(name: str, response: bool, table: Table) -> None:
    sample = table.head([name], 1)[0]
    example = (
        f", such as {quote(sample.columns[name][0])} ({sample.locator.place()})"
        if sample.height
        else ""
    )
    advice = " Name the response in a formula, as in -f 'y ~ x'." if response else ""
    raise FitlineError(f"Column {quote(name)} must hold numbers, but holds text{example}.{advice}")


@functools.lru_cache(maxsize=16)
def plain_recipe(
    predictors: tuple[str, ...], responses: tuple[str, ...], intercept: bool, weights: str | None
) -> Recipe:
    """The recipe for columns of numbers, used as they are."""
    right = Node("chain", "+", (tree.number(intercept), tree.DOT))
    formula = Formula.expand(tree.name(responses[0]), right, predictors)
    formula = replace(formula, responses=tuple(map(tree.name, responses)))
    names = [*predictors, *responses, *filter(None, [weights])]
    return Recipe(formula, dict.fromkeys(names, Meaning("number", decimal=".")), weights)


def is_array(data: Any) -> bool:
    if isinstance(data, tuple) and len(data) > 1 and getattr(data[1], "ndim", None) == 1:
        return True  # (X, y), where X may be a table
    if isinstance(data, list | tuple):
        return bool(data) and isinstance(
            data[0], int | float | list | tuple | np.ndarray | np.number
        )
    return isinstance(data, np.ndarray | np.number | int | float)


def predictor_matrix(recipe: Recipe, values: Any) -> Any:
    """An array with a column for each predictor, in the formula's order."""
    names, given = recipe.formula.predictors, names_of(values)
    matrix = as_matrix(np.atleast_1d(values) if given is None else values, "X")
    if given and set(names) <= set(given):
        return matrix[:, [given.index(name) for name in names]]
    if np.ndim(values) == 1 and len(matrix) == len(names):
        matrix = matrix.T  # one row, not one column
    if matrix.shape[1] != len(names):
        raise FitlineError(
            f"The model has {len(names)} predictors ({listing(names)}), but the array has shape "
            f"{np.shape(values)}."
        )
    return matrix


def reopen(recipe: Recipe, data: Any, names: Sequence[str], reading: dict[str, Any]) -> Source:
    """New data for a fitted recipe: a table, an array X, or a tuple of arrays (X, y[, weights])."""
    others = [name for name in names if name not in recipe.formula.predictors]
    if not is_array(data):
        from fitline.sources.source import TableSource

        return TableSource(data, ReadOptions.of({"missing": recipe.missing} | reading), names)
    if reading or any(
        recipe.meanings[name].kind == "category" for name in recipe.formula.predictors
    ):
        raise FitlineError("Categories and reading options need a table, not an array.")
    given = data if others and isinstance(data, tuple) else (data,)
    if len(given) != 1 + len(others):
        raise FitlineError(f"Give a table, or a tuple of arrays: X, then {listing(others)}.")
    columns = dict(
        zip(recipe.formula.predictors, predictor_matrix(recipe, given[0]).T, strict=True)
    )
    return ArraySource.of(columns, aligned(given[0], dict(zip(others, given[1:], strict=True))))
