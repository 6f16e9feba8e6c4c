"""The values of a formula's expressions and factors on some rows."""

import functools
import operator
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from fitline.base import limits
from fitline.base.arrays import Integers
from fitline.base.errors import FitlineError, quote
from fitline.design.rows import Rows
from fitline.formula.arithmetic import evaluate
from fitline.formula.functions import State
from fitline.formula.terms import Variable
from fitline.formula.tree import Node
from fitline.sources.batch import Labels
from fitline.summary.block import Cell, Indicators, is_moderate, renumber
from fitline.summary.double import Double

Product = tuple[Node, ...]  # numeric expressions, multiplied together


def inputs_of(product: Product) -> list[str]:
    return list(dict.fromkeys(name for node in product for name in node.names()))


def name_of(product: Product) -> str:
    return ":".join(map(str, product))


class Slot(NamedTuple):
    """A product that gets a column for each combination of some factors' levels."""

    factors: tuple[Variable, ...]
    product: Product


class Evaluator:
    """Computes each expression once."""

    def __init__(self, rows: Rows, learned: Mapping[str, State]) -> None:
        self.rows, self.learned = rows, learned
        self._values: dict[Node, Double] = {}

    def product(self, nodes: Product) -> Double:
        with np.errstate(all="ignore"):
            for node in nodes:
                if node not in self._values:
                    self._values[node] = evaluate(node, self.rows.columns, self.learned)
            value = functools.reduce(operator.mul, (self._values[node] for node in nodes))
        if not is_moderate(value.hi):
            row = int((~(np.abs(value.hi) <= limits.LARGEST_VALUE)).argmax())
            given = (
                f"{quote(name)} = {self.rows.columns[name][row]:g}" for name in inputs_of(nodes)
            )
            what = f"with {', '.join(given)}, {quote(name_of(nodes))}"
            self.rows.require_moderate(value.hi, None, what)
        return value

    def indicators(self, index: int, slot: Slot) -> Indicators:
        codes: Integers = np.zeros(self.rows.height, np.intp)
        combinations: list[tuple[str, ...]] = [()]
        for factor in slot.factors:
            if factor.column is not None:
                labels = self.rows.labels(factor.column)
            else:
                labels = Labels.of_numbers(self.product(factor.expressions).hi)
            size = len(labels.levels)
            used, codes = renumber(codes * size + labels.codes, len(combinations) * size)
            if len(used) > limits.DESIGN_COLUMNS:
                raise FitlineError(
                    f"{quote(':'.join(f.label for f in slot.factors))} has more than the limit of "
                    f"{limits.DESIGN_COLUMNS:,} levels. Leave it out, or fit the levels apart "
                    "with --by."
                )
            combinations = [
                (*combinations[k // size], labels.levels[k % size]) for k in used.tolist()
            ]
        cells = [Cell(index, levels) for levels in combinations]
        if not slot.product:
            return Indicators(cells, codes, None, None)
        # The range is of the column itself: an x within its range may give an x² outside theirs.
        values, (first, *others) = self.product(slot.product), inputs_of(slot.product)
        return Indicators(cells, codes, values, values.hi if others else self.rows.columns[first])
