"""Bind a formula to data: find its columns, expand its dot, and settle what each column means."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from fitline.base.errors import FitlineError, listing, printable, quote
from fitline.design.recipe import Recipe, Role
from fitline.formula import tree
from fitline.formula.terms import Formula
from fitline.formula.tree import Node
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
    sides: tuple[Node, Node] | None,
    roles: Mapping[Role, Sequence[str]],
    options: ReadOptions,
    spool: bool = False,
    client: Any = None,
) -> Binding:
    """`roles` names the columns that are read beside the formula's, such as the weights."""
    from fitline.sources.source import TableSource

    extras = [name for names in roles.values() for name in names]
    mentioned = [name for side in sides or () for name in side.names() if name != "pi"]
    source = TableSource(data, options, mentioned + extras, spool, client)
    table, notes = source.first, []
    left, right, explicit = _respell(*(sides or _default_sides(table, extras)), table)
    dotted = any(node.kind == "dot" for node in right.walk())
    others = _dot_columns(table, left, explicit, extras) if dotted else []
    if sides is None:
        if not others:
            raise FitlineError(
                f"{printable(table.label)} has just one column to fit, {quote(left.text)}. Check "
                "the separator (--separator), or give a formula."
            )
        notes.append(
            f"No formula was given, so the last column, {quote(left.text)}, is the response."
        )

    formula, weights = Formula.expand(left, right, others), roles.get(Role.WEIGHT, ())
    labels = formula.labels | {*extras}.difference(formula.columns, weights)
    wanted = list(dict.fromkeys(formula.columns + extras))
    verdicts = source.settle(wanted, dict.fromkeys(labels, LABEL))
    optional = {
        name: verdicts[name] for name in others if name in verdicts and name not in explicit
    }
    unfit = {name for name, verdict in optional.items() if verdict.identifier or verdict.empty}
    if unfit and not all(verdict.empty for verdict in verdicts.values()):
        formula = Formula.expand(left, right, [name for name in others if name not in unfit])
        notes += _left_out(optional)
    meanings = _meanings(formula, extras, {*formula.calculated, *weights}, verdicts, table)
    return Binding(Recipe.of(formula, roles, meanings, options.missing), source, tuple(notes))


def _default_sides(table: Table, extras: Sequence[str]) -> tuple[Node, Node]:
    return tree.name(_free_columns(table, extras)[-1]), tree.DOT


def _meanings(
    formula: Formula,
    extras: Sequence[str],
    numeric: set[str],
    verdicts: Mapping[str, Verdict],
    table: Table,
) -> dict[str, Meaning]:
    """What each column holds, given those that must be numbers. Other booleans are categories."""
    meanings = {name: verdicts[name].meaning for name in (*formula.columns, *extras)}
    if table.options.dates and all(meaning.kind != "date" for meaning in meanings.values()):
        raise FitlineError("The option --dates has no effect: the model uses no column of dates.")
    for name, meaning in meanings.items():
        if name in numeric and meaning.kind == "category":
            _refuse_text(name, name in formula.outcomes, table)
        if name not in numeric and verdicts[name].boolean:
            meanings[name] = replace(meaning, kind="category", levels=BOOLEAN_LEVELS)
    return meanings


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
