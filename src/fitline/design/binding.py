"""Bind a formula to data: find its columns, expand its dot, and settle what each column means."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from fitline.base.errors import FitlineError, listing, printable, quote
from fitline.design.recipe import Recipe, Role
from fitline.formula import expressions, tree
from fitline.formula.dates import days_of
from fitline.formula.formula import Formula
from fitline.formula.functions import learners
from fitline.formula.tree import Node, Sides
from fitline.sources.batch import BOOLEAN_LEVELS, Meaning, Source, fold_name
from fitline.sources.options import ReadOptions
lazy from fitline.formula.parser import parse_expression
lazy from fitline.sources.cells.settle import Verdict
lazy from fitline.sources.cells.spelling import PERIOD
lazy from fitline.sources.source import TableSource
lazy from fitline.sources.table import Table

LABEL = Meaning("category")


@dataclass(frozen=True)
class Binding:
    """A recipe, the rows to apply it to, and what was assumed on the way."""

    recipe: Recipe
    source: Source
    notes: tuple[str, ...] = ()


class Extras(NamedTuple):
    """What is read beside the formulas."""

    keys: Mapping[Role, Sequence[str]]  # columns of labels, such as the clusters
    weights: str | None  # a column, or arithmetic
    where: Node | None
    time: str | None = None  # a column of numbers or dates
    sigma: str | None = None  # a column of known errors, in place of weights


def bind(
    data: Any,
    formulas: Sequence[Sides],
    extras: Extras,
    options: ReadOptions,
    spool: bool = False,
    client: Any = None,
) -> list[Binding]:
    """One for each formula, or for the default if there is none. They share their source."""
    nodes = [side for sides in formulas for side in sides]
    keys = [name for names in extras.keys.values() for name in names]
    hints = [name for node in nodes for name in node.names() if name != "pi"] + keys
    hints += filter(None, [extras.weights, extras.sigma, extras.time])
    source = TableSource(data, options, hints, spool, client)
    table, roles = source.first, dict(extras.keys)
    computed = {} if extras.where is None else {Role.FILTER: extras.where}
    if extras.weights is not None:
        computed = {Role.WEIGHT: _weighting(extras.weights, table)} | computed
    if extras.sigma is not None:
        computed = {Role.WEIGHT: tree.name(extras.sigma)} | computed
    if extras.time is not None:
        computed[Role.TIME] = tree.name(extras.time)
    spelling = _spelling([*nodes, *computed.values()], table)
    computed = {role: _respelled(node, spelling) for role, node in computed.items()}
    roles = {role: node.names() for role, node in computed.items()} | roles
    taken = [*roles.get(Role.WEIGHT, ()), *roles.get(Role.TIME, ()), *keys]

    sides = [(_respelled(left, spelling), _respelled(right, spelling)) for left, right in formulas]
    notes = []
    if not sides:
        sides = [_default_sides(table, taken)]
        last = quote(sides[0][0].text)
        notes.append(f"No formula was given, so the last column, {last}, is the response.")
    dots = [_dot_columns(table, *each, taken, spelling) for each in sides]
    expanded = [Formula.expand(*each, others) for each, others in zip(sides, dots, strict=True)]
    dated = _periods(table, roles.get(Role.TIME, ()))
    verdicts = _settle(source, expanded, list(computed.values()), keys, dated)
    for k, (each, others) in enumerate(zip(sides, dots, strict=True)):
        optional = {n: verdicts[n] for n in others if n in verdicts and n not in each[1].names()}
        unfit = {name for name, verdict in optional.items() if verdict.identifier or verdict.empty}
        if unfit and not all(verdict.empty for verdict in verdicts.values()):
            expanded[k] = Formula.expand(*each, [name for name in others if name not in unfit])
            notes += _left_out(optional)

    if Role.TIME in computed:
        _require_times(verdicts[computed[Role.TIME].text], extras.time)
    meanings = _meanings(expanded, list(computed.values()), keys, verdicts, table)
    computed.pop(Role.TIME, None)
    if Role.WEIGHT in computed and computed[Role.WEIGHT].kind == "name":
        del computed[Role.WEIGHT]
    recipes = (Recipe.of(formula, roles, meanings, options.missing) for formula in expanded)
    said, known = tuple(dict.fromkeys(notes)), extras.sigma is not None
    return [
        Binding(replace(recipe, expressions=computed, errors_are_known=known), source, said)
        for recipe in recipes
    ]


def parse_extra(text: str, option: str) -> Node:
    """The condition of --where, or the arithmetic of --weights."""
    node = parse_expression(text, f"value of {option}")
    expressions.check(node)
    if calls := learners(node):
        raise FitlineError(f"{option} cannot hold {quote(min(calls))}, which learns from the rows.")
    return node


def _weighting(text: str, table: Table) -> Node:
    """A column's name wins over any reading of it as arithmetic."""
    named = fold_name(text) in map(fold_name, table.names)
    if named or not any(symbol in text for symbol in "+-*/^(`"):
        return tree.name(text)
    return parse_extra(text, "--weights")


def _default_sides(table: Table, taken: Sequence[str]) -> Sides:
    *others, last = _free_columns(table, taken)
    if not others:
        raise FitlineError(
            f"{printable(table.label)} has just one column to fit, {quote(last)}. Check the "
            "separator (--separator), or give a formula."
        )
    return tree.name(last), tree.DOT


def _numeric(formulas: Sequence[Formula], computed: Sequence[Node]) -> set[str]:
    """The columns that must hold numbers."""
    return expressions.calculated(*computed).union(*(formula.calculated for formula in formulas))


def _wanted(formulas: Sequence[Formula], computed: Sequence[Node], keys: list[str]) -> list[str]:
    columns = [name for formula in formulas for name in formula.columns]
    return list(dict.fromkeys(columns + [n for node in computed for n in node.names()] + keys))


def _periods(table: Table, times: Sequence[str]) -> dict[str, Meaning]:
    """Periods such as 1990Q1 are dates in a column of times, though labels in any other."""
    for name in times:
        sample, _ = table.head([name], 100)
        if any(re.match(PERIOD, str(cell).strip()) for cell in sample.columns[name]):
            return {name: Meaning("date")}
    return {}


def _require_times(verdict: Verdict, name: str | None) -> None:
    if verdict.texts or verdict.meaning.kind == "category":
        raise FitlineError(
            f"--time needs numbers or dates, but {quote(name)} holds text. Write a day as "
            "1990-01-31, a month as 1990-01 or 1990M01, and a quarter as 1990Q1."
        )


def _settle(
    source: TableSource,
    formulas: Sequence[Formula],
    computed: Sequence[Node],
    keys: list[str],
    known: dict[str, Meaning],
) -> dict[str, Verdict]:
    """A column that serves only as a key, in factor() or to match text is read as labels."""
    variables = [variable for formula in formulas for variable in formula.every_variable]
    inside = (variable.expressions[0] for variable in variables if variable.column is None)
    matched = expressions.matched_texts(*computed, *inside, *(f.response for f in formulas))
    labels = {name for name, text in matched if days_of(text) is None}
    labels |= {v.column for v in variables if v.as_factor and v.column is not None} | {*keys}
    labels -= _numeric(formulas, computed) | {v.column for v in variables if not v.as_factor}
    return source.settle(_wanted(formulas, computed, keys), dict.fromkeys(labels, LABEL) | known)


def _meanings(
    formulas: Sequence[Formula],
    computed: Sequence[Node],
    keys: list[str],
    verdicts: Mapping[str, Verdict],
    table: Table,
) -> dict[str, Meaning]:
    """What each column holds. A boolean is a category, unless it is calculated with."""
    meanings = {name: verdicts[name].meaning for name in _wanted(formulas, computed, keys)}
    numeric = _numeric(formulas, computed)
    if table.options.dates and all(meaning.kind != "date" for meaning in meanings.values()):
        raise FitlineError("The option --dates has no effect: the model uses no column of dates.")
    for name, meaning in meanings.items():
        if name in numeric and meaning.kind == "category":
            _refuse_text(name, any(name in formula.outcomes for formula in formulas), table)
        if verdicts[name].boolean:
            kind = meaning.kind if name in numeric else "category"
            meanings[name] = replace(meaning, kind=kind, levels=BOOLEAN_LEVELS)
    kinds = {name: meaning.kind for name, meaning in meanings.items()}
    for node in (*computed, *(n for f in formulas for n in f.nodes)):
        expressions.require_kinds(node, kinds)
    return meanings


def _spelling(nodes: Sequence[Node], table: Table) -> dict[str, Node]:
    """One spelling for each column, its first; and for `pi` the number."""
    names = list(dict.fromkeys(name for node in nodes for name in node.names()))
    spelling = {}
    if "pi" in names and "pi" not in map(str.lower, table.names):
        names.remove("pi")
        spelling["pi"] = tree.PI
    try:
        positions = table.positions(names)
    except FitlineError as error:
        if not any(expressions.is_match(part) for node in nodes for part in node.walk()):
            raise
        raise FitlineError(f'{error.for_command} Text goes in quotes, as in "north".') from None
    first: dict[int, str] = {}
    return spelling | {name: tree.name(first.setdefault(k, name)) for name, k in positions.items()}


def _respelled(node: Node, spelling: Mapping[str, Node]) -> Node:
    return node.rewrite(lambda leaf: spelling[leaf.text] if leaf.kind == "name" else leaf)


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
    table: Table, left: Node, right: Node, taken: list[str], spelling: Mapping[str, Node]
) -> list[str]:
    if not any(node.kind == "dot" for node in right.walk()):
        return []
    if right.kind == "parts":
        taken = taken + [name for part in right.children[1:] for name in part.names()]
    named = table.positions([node.text for node in spelling.values() if node.kind == "name"])
    spelled = {table.names[position]: name for name, position in named.items()}
    free = (spelled.get(name, name) for name in _free_columns(table, left.names() + taken))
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
