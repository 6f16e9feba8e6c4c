"""A fit as one SQL expression that gives what `predict` does, and NULL where that gives a gap."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from fitline.base import limits
from fitline.base.errors import FitlineError, printable, quote, require_choice
from fitline.design.evaluation import Product, Slot
from fitline.design.recipe import Recipe
from fitline.estimate.fit import Fit
from fitline.estimate.groups import GroupedFit
from fitline.formula import tree
from fitline.formula.dates import days_of
from fitline.formula.functions import FUNCTIONS, is_date_part
from fitline.formula.splines import Spline
from fitline.formula.tree import Node
from fitline.questions.prediction import INPUTS, Request
from fitline.sources.batch import BOOLEAN_LEVELS, fold_level
from fitline.sources.cells.spelling import PLAIN_NUMBER
from fitline.sources.levels import level_name
from fitline.summary.block import Cell

DialectName = Literal["postgres", "duckdb", "sqlite"]
MOST_OPERANDS = 100  # within one pair of brackets, since engines limit the depth of an expression


@dataclass(frozen=True)
class Dialect:
    quote: str
    character: str  # the function from a code point to text
    days: str  # since 1970, of a column of dates
    parts: Mapping[str, str]  # of a date


_POSTGRES = Dialect(
    '"',
    "CHR",
    "EXTRACT(EPOCH FROM CAST({0} AS TIMESTAMP)) / 86400",
    {
        part: f"EXTRACT({field} FROM CAST({{0}} AS TIMESTAMP))"
        for part, field in {
            "year": "YEAR",
            "quarter": "QUARTER",
            "month": "MONTH",
            "weekday": "ISODOW",
            "hour": "HOUR",
        }.items()
    },
)
DIALECTS = {
    "postgres": _POSTGRES,
    "duckdb": _POSTGRES,
    "sqlite": Dialect(
        "`",  # in double quotes, a name that the table lacks would pass as text
        "CHAR",
        "(STRFTIME('%s', {0}) + STRFTIME('%f', {0}) - STRFTIME('%S', {0})) / 86400e0",
        {
            "year": "STRFTIME('%Y', {0})",
            "quarter": "(STRFTIME('%m', {0}) + 2) / 3",
            "month": "STRFTIME('%m', {0})",
            "weekday": "(STRFTIME('%w', {0}) + 6) % 7 + 1",
            "hour": "STRFTIME('%H', {0})",
        },
    ),
}


def to_sql(fit: Fit | GroupedFit, dialect: str, original_units: bool) -> str:
    name = str(dialect).lower().replace("postgresql", "postgres")
    require_choice("--dialect", name, list(DIALECTS))
    recipe = fit.recipe.only(*INPUTS)
    writer = _Writer(DIALECTS[name], recipe)
    if isinstance(fit, Fit):
        value = writer.prediction(fit)
    else:
        keys = list(fit.index)
        value = writer.case(
            tree.name(fit.by), keys, lambda k: writer.prediction(fit.member(fit.index[keys[k]]))
        )
    value = Request(original_units=original_units).units(recipe).sql.format(value)
    if not recipe.meanings:
        return value
    gaps = _joined(" OR ", [f"{writer.name(column)} IS NULL" for column in recipe.meanings])
    return f"CASE WHEN {gaps} THEN NULL ELSE\n{value}\nEND"


def _number(value: float) -> str:
    """With an exponent, since DuckDB takes a plain 0.1 for a decimal of fixed width."""
    text = repr(float(value))
    text = text if "e" in text else text.removesuffix(".0") + "e0"
    return f"({text})" if text.startswith("-") else text


def _double(value: str) -> str:
    """Or else integers would divide as integers."""
    return f"CAST({value} AS DOUBLE PRECISION)"


def _joined(operator: str, operands: Sequence[str]) -> str:
    if len(operands) > MOST_OPERANDS:
        starts = range(0, len(operands), MOST_OPERANDS)
        return _joined(
            operator, [_joined(operator, operands[k : k + MOST_OPERANDS]) for k in starts]
        )
    return operands[0] if len(operands) == 1 else f"({operator.join(operands)})"


@dataclass(frozen=True)
class _Writer:
    dialect: Dialect
    recipe: Recipe

    def name(self, column: str) -> str:
        if printable(bare := re.sub(r"[\t\r\n]", "", column)) != bare:
            raise FitlineError(
                f"The name {quote(column)} has control characters, which SQL cannot."
            )
        mark = self.dialect.quote
        return mark + column.replace(mark, 2 * mark) + mark

    def text(self, value: str) -> str:
        """Control characters and backslashes go by number, whatever a server makes of them."""

        def by_number(match: re.Match[str]) -> str:
            plain = printable(match[0]) == match[0] and match[0] != "\\"
            return match[0] if plain else f"' || {self.dialect.character}({ord(match[0])}) || '"

        escaped = value.replace("'", "''")
        spelled = re.sub(r"[^ -\[\]-~]", by_number, escaped)
        return f"'{spelled}'" if spelled == escaped else f"('{spelled}')"

    def prediction(self, fit: Fit) -> str:
        design, estimate, summary = fit.design, fit.estimate, fit.sample.summary
        constant, terms = float(estimate.line.height), []
        for k, product in enumerate(fit.recipe.term_products):
            place = design.position[1 + k]
            slope, origin = estimate.line.slopes[place], estimate.moments.origin[place]
            value = self.product(product)
            if abs(origin) > 100 * (
                summary.high[k] - summary.low[k]
            ):  # a large offset would cost digits
                value = f"({value} - {_number(origin)})"
            else:
                constant -= slope * origin
            if slope:
                terms.append(f"{_number(slope)} * {value}")
        for index, slot in enumerate(fit.recipe.term_slots):
            slopes = self._slopes(fit, index, slot, ())
            terms.append(f"{slopes} * {self.product(slot.product)}" if slot.product else slopes)
        offsets = map(self.value, fit.recipe.formula.offsets)
        return _joined(
            "\n + ", [_double(_number(constant)), *terms, *self._absorbed(fit), *offsets]
        )

    def _absorbed(self, fit: Fit) -> Iterator[str]:
        if (absorption := fit.estimate.absorption) is None:
            return
        effects, weights = fit.recipe.formula.absorbed, np.append(-fit.estimate.coefficients, 1.0)
        for k, (effect, sums) in enumerate(
            zip(effects, absorption.linkage.sums.effects, strict=True)
        ):
            if len(effect) > 1 or len(sums.labels) > limits.DESIGN_COLUMNS:
                raise FitlineError(
                    f"An expression can list an absorbed column of up to {limits.DESIGN_COLUMNS:,} "
                    f"levels, which {quote(absorption.names[k])} is not. Use predict."
                )
            own = absorption.coefficients[k][:, [*range(len(weights) - 1), -1]] @ weights
            yield self.case(
                effect[0].expressions[0], sums.labels.names, [*map(_number, own)].__getitem__
            )

    def _slopes(self, fit: Fit, index: int, slot: Slot, chosen: tuple[str, ...]) -> str:
        """The coefficient for the levels of a slot's factors, the first of which are chosen."""
        if len(chosen) == len(slot.factors):
            place = fit.design.position.get(Cell(index, chosen))
            return _number(0.0 if place is None else fit.estimate.coefficients[place])
        factor = slot.factors[len(chosen)]
        levels = fit.design.levels[factor.label]
        return self.case(
            factor.expressions[0],
            levels,
            lambda k: self._slopes(fit, index, slot, (*chosen, levels[k])),
        )

    def case(self, node: Node, levels: Sequence[str], result: Callable[[int], str]) -> str:
        subject, labels = self._labelled(node, levels)
        branches = (f"WHEN {label} THEN {result(k)}" for k, label in enumerate(labels))
        return f"CASE {subject} " + ("\n   " if len(levels) > 4 else " ").join(branches) + " END"

    def _labelled(
        self, node: Node, levels: Sequence[str], folding: bool = False
    ) -> tuple[str, list[str]]:
        """An expression, and what it equals at each level. `folding` overlooks case in words."""
        meaning = self.recipe.meanings[node.text] if node.kind == "name" else None
        if {*levels} <= {*BOOLEAN_LEVELS}:
            subject = self.value(node) if meaning is None else self._boolean(node.text)
            return subject, [str(BOOLEAN_LEVELS.index(level)) for level in levels]
        if meaning is None or meaning.kind != "category":
            return self.value(node), [_number(float(level)) for level in levels]
        if all(PLAIN_NUMBER.match(level) and _is_shortest(level) for level in levels):
            return _double(self.name(node.text)), [_number(float(level)) for level in levels]
        if all(days_of(level) is not None for level in levels):
            days = _double(self.dialect.days.format(self.name(node.text)))
            return days, [_number(days_of(level) or 0.0) for level in levels]
        subject = f"TRIM(CAST({self.name(node.text)} AS TEXT))"
        labels = list(map(self.text, levels))
        caseless = any(fold_level(level.upper()) == fold_level(level.lower()) for level in levels)
        distinct = len({*map(str.lower, levels)}) == len(levels)
        if (folding or meaning.spellings) and caseless and distinct:
            return f"LOWER({subject})", [f"LOWER({label})" for label in labels]
        return subject, labels

    def _boolean(self, column: str) -> str:
        branches = "WHEN 'TRUE' THEN 1 WHEN '1' THEN 1 WHEN 'FALSE' THEN 0 WHEN '0' THEN 0"
        return f"CASE UPPER(CAST({self.name(column)} AS TEXT)) {branches} END"

    def product(self, nodes: Product) -> str:
        return _joined(" * ", list(map(self.value, nodes)))

    def value(self, node: Node) -> str:
        if node.is_condition:
            return _double(f"CASE WHEN {self._condition(node)} THEN 1 ELSE 0 END")
        if is_date_part(node):
            return _double(
                self.dialect.parts[node.text].format(self.name(node.children[0].bare.text))
            )
        if node.kind == "basis":
            return self._spline(node.children[0], int(node.text) - 1)
        parts = list(map(self.value, node.children))
        match node.kind:
            case "name":
                return self._column(node.text)
            case "number":
                return _number(node.value)
            case "truth":
                return str(BOOLEAN_LEVELS.index(node.text))
            case "text":
                return _number(days_of(node.text) or 0.0)
            case "sign":
                return f"({node.text}{parts[0]})"
            case "power":
                return f"POWER({parts[0]}, {parts[1]})"
            case "call":
                state = map(_number, self.recipe.learned.get(str(node), ()))
                return FUNCTIONS[node.text].sql.format(*parts, *state)
            case "chain":
                rest = (
                    f" {symbol} {part}" for symbol, part in zip(node.text, parts[1:], strict=True)
                )
                return f"({parts[0]}{''.join(rest)})"
        return parts[0]

    def _column(self, column: str) -> str:
        meaning = self.recipe.meanings[column]
        if meaning.levels == BOOLEAN_LEVELS:
            return _double(self._boolean(column))
        name = self.name(column)
        return _double(self.dialect.days.format(name) if meaning.kind == "date" else name)

    def _condition(self, node: Node) -> str:
        node = node.bare
        if node.kind == "logic":
            return _joined(
                " AND " if node.text == "&" else " OR ", [*map(self._condition, node.children)]
            )
        if node.kind == "not":
            return f"(NOT {self._condition(node.children[0])})"
        if node.kind != "compare":
            return f"({self.value(node)} = 1)"
        symbol = {"==": "=", "!=": "<>"}.get(node.text, node.text)
        column, other = sorted(node.children, key=lambda side: side.kind != "name")
        if column.kind != "name" or self.recipe.meanings[column.text].kind != "category":
            return f"({self.value(node.children[0])} {symbol} {self.value(node.children[1])})"
        if other.kind == "name":
            left, right = (
                f"LOWER(TRIM(CAST({self.name(n.text)} AS TEXT)))" for n in (column, other)
            )
        else:
            left, (right,) = self._labelled(column, [level_name(other.text.strip())], True)
        return f"({left} {symbol} {right})"

    def _spline(self, call: Node, column: int) -> str:
        spline, x = Spline.of(self.recipe.learned[str(call)]), self.value(call.children[0])
        pieces = []
        for start, cubic in zip(spline.starts, spline.cubics[column].T, strict=True):
            *rest, horner = map(_number, np.trim_zeros(cubic, "b") if cubic.any() else [0.0])
            for coefficient in reversed(rest):
                horner = f"({coefficient} + ({x} - {_number(start)}) * {horner})"
            pieces.append(horner)
        inside = zip(spline.knots, pieces, strict=False)
        branches = "".join(
            f"\n   WHEN {x} < {_number(knot)} THEN {piece}" for knot, piece in inside
        )
        return f"CASE{branches}\n   ELSE {pieces[-1]} END"


def _is_shortest(numeral: str) -> bool:
    """Whether a label is just what its number would be called, unlike 007 and 3.10."""
    return level_name(float(numeral)) == numeral
