"""The values of a formula's expressions and factors on some rows.

Sums, products and whole powers are carried in double-double: rounding x¹⁰ to float64 would
cost a polynomial fit half its digits.
"""

import functools
import operator
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from fitline.base import limits
from fitline.base.arrays import Floats, Integers
from fitline.base.errors import FitlineError, quote
from fitline.formula.dates import days_of
from fitline.formula.functions import FUNCTIONS, State, inputs
from fitline.formula.splines import Spline
from fitline.formula.terms import Term, Variable
from fitline.formula.tree import Node
from fitline.sources.batch import BOOLEAN_LEVELS, Labels
from fitline.summary.block import Cell, Indicators, is_moderate
from fitline.summary.double import Double
from fitline.summary.index import Keyed, renumber
from fitline.summary.levels import TOO_MANY_LEVELS
lazy from fitline.design.conditions import Truth, compare
lazy from fitline.design.rows import Rows

Product = tuple[Node, ...]  # numeric expressions, multiplied together

OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "&": operator.and_,
    "|": operator.or_,
}


def columns_of(product: Product) -> list[str]:
    return list(dict.fromkeys(name for node in product for name in node.names()))


def name_of(product: Product) -> str:
    return ":".join(map(str, product))


class Slot(NamedTuple):
    """A product that gets a column for each combination of some factors' levels."""

    factors: tuple[Variable, ...]
    product: Product


class Evaluator:
    """Computes each call once. Any that are `given` are taken as they are."""

    def __init__(
        self, rows: Rows, learned: Mapping[str, State], given: Mapping[Node, Floats] | None = None
    ) -> None:
        self.rows, self.learned = rows, learned
        self._known = {node: Double.of(values) for node, values in (given or {}).items()}

    def value(self, node: Node) -> Double:
        """For each row. What is undefined comes out as NaN or infinite."""
        if node in self._known:
            return self._known[node]
        with np.errstate(all="ignore"):
            value = self._compute(node)
        if node.kind == "call":
            self._known[node] = value
        return value

    def _compute(self, node: Node) -> Double:
        operands = map(self.value, node.children)
        match node.kind:
            case "name":
                return Double.of(self.rows.columns[node.text])
            case "number":
                return Double.of(node.value)
            case "truth":
                return Double.of(BOOLEAN_LEVELS.index(node.text))
            case "compare" | "logic" | "not":
                return Double.of(self.truth(node).as_numbers())
            case "sign" if node.text == "-":
                return -next(operands)
            case "call":
                apply = FUNCTIONS[node.text].apply
                assert apply is not None, "check has refused the others"
                return apply(next(operands), *self.learned.get(str(node), ()))
            case "basis":
                (call,) = node.children
                columns = Spline.of(self.learned[str(call)])(self.value(call.children[0]).hi)
                for k, column in enumerate(columns, 1):
                    self._known[Node("basis", str(k), node.children)] = Double.of(column)
                return self._known[node]
            case "power":
                return _power(next(operands), next(operands).hi)
            case "chain":
                value = next(operands)
                for symbol, operand in zip(node.text, operands, strict=True):
                    value = OPERATORS[symbol](value, operand)
                return value
        return next(operands)

    def truth(self, node: Node) -> Truth:
        node = node.bare
        match node.kind:
            case "logic":
                return functools.reduce(OPERATORS[node.text], map(self.truth, node.children))
            case "not":
                return ~self.truth(node.children[0])
            case "compare":
                left, right = node.children
                return compare(self._side(left, right), node.text, self._side(right, left))
        values = self.value(node).hi
        return Truth(values == 1, values == 0)

    def _side(self, node: Node, other: Node) -> Any:
        """A constant is a Python float, which NumPy rounds to the precision of the column."""
        if node.kind == "name":
            return self.rows.columns[node.text]
        if node.kind != "text":
            values = self.value(node).hi
            return values if values.ndim else float(values)
        return node.text if isinstance(self._side(other, node), Labels) else days_of(node.text)

    def product(self, nodes: Product) -> Double:
        """Refusing a row for which it is undefined or too large."""
        with np.errstate(all="ignore"):
            value = functools.reduce(operator.mul, map(self.value, nodes))
        if not is_moderate(value.hi):
            row = int((~(np.abs(value.hi) <= limits.LARGEST_VALUE)).argmax())
            columns = ((name, self.rows.columns.get(name)) for name in columns_of(nodes))
            given = (f"{quote(n)} = {c[row]:g}" for n, c in columns if isinstance(c, np.ndarray))
            what = f"with {', '.join(given)}, {quote(name_of(nodes))}"
            self.rows.require_moderate(value.hi, None, what)
        return value

    def labels(self, factor: Variable) -> Labels:
        if factor.column is not None:
            return self.rows.labels(factor.column)
        values = self.product(factor.expressions).hi
        if factor.expressions[0].is_condition:
            return Labels(values.astype(np.intp), list(BOOLEAN_LEVELS))
        return Labels.of_numbers(values)

    def keyed(self, effect: Term) -> Keyed:
        """The rows' levels of an absorbed effect."""
        first, *others = (self.labels(factor).keyed for factor in effect)
        return functools.reduce(Keyed.crossed, others, first)

    def indicators(self, index: int, slot: Slot) -> Indicators:
        codes: Integers = np.zeros(self.rows.height, np.intp)
        combinations: list[tuple[str, ...]] = [()]
        for factor in slot.factors:
            labels = self.labels(factor)
            size = len(labels.levels)
            used, codes = renumber(codes * size + labels.codes, len(combinations) * size)
            if len(used) > limits.DESIGN_COLUMNS:
                raise FitlineError(
                    f"{quote(':'.join(f.label for f in slot.factors))} has more than the limit of "
                    f"{limits.DESIGN_COLUMNS:,} levels. {TOO_MANY_LEVELS}"
                )
            combinations = [
                (*combinations[k // size], labels.levels[k % size]) for k in used.tolist()
            ]
        cells = [Cell(index, levels) for levels in combinations]
        if not slot.product:
            return Indicators(cells, codes, None, None)
        # The range is of the column itself: an x within its range may give an x² outside theirs.
        values, (first, *others) = self.product(slot.product), inputs(*slot.product)
        if others or isinstance(self.rows.columns.get(first.title), Labels):
            return Indicators(cells, codes, values, values.hi)
        return Indicators(cells, codes, values, self.value(first).hi)


def _power(base: Double, exponent: Floats) -> Double:
    if exponent.ndim or not (1 <= abs(exponent) <= 1024 and exponent % 1 == 0):
        return Double.of(np.power(base.hi, exponent))
    value = base
    for bit in f"{abs(int(exponent)):b}"[1:]:
        value = value * value * base if bit == "1" else value * value
    return value if exponent > 0 else Double.of(1.0) / value
