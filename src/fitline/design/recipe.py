"""Turn batches into blocks: drop incomplete rows, and compute each term's numbers."""

from __future__ import annotations

import functools
import operator
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fitline.base import limits
from fitline.base.arrays import Floats, Integers, Mask
from fitline.base.errors import FitlineError, quote
from fitline.formula.arithmetic import evaluate
from fitline.formula.terms import Formula, Term, Variable, label
from fitline.formula.tree import Node
from fitline.sources.batch import Batch, Labels, Locator, Meaning
from fitline.summary.block import (
    Block,
    Cell,
    Dropped,
    Indicators,
    NeedsScreeningError,
    is_moderate,
    renumber,
)
from fitline.summary.double import Double
from fitline.summary.levels import require_room
from fitline.summary.moments import FLOAT16_ROUNDING, FLOAT32_ROUNDING, FLOAT64_ROUNDING

Product = tuple[Node, ...]  # numeric expressions, multiplied together
T = TypeVar("T")


class Slot(NamedTuple):
    """A product that gets a column for each combination of some factors' levels."""

    factors: tuple[Variable, ...]
    product: Product


@dataclass(frozen=True)
class Rows:
    """The usable rows of a batch."""

    columns: dict[str, Any]
    height: int
    kept: Integers | None  # their places in the batch; None if they are all of it
    locator: Locator

    @staticmethod
    def of(batch: Batch) -> Rows:
        return Rows(batch.columns, batch.height, None, batch.locator)

    def locate(self, row: int) -> int:
        return row if self.kept is None else int(self.kept[row])

    def refuse(self, wrong: Mask, column: str | None, problem: Callable[[int], str]) -> None:
        if wrong.any():
            row = int(wrong.argmax())
            raise FitlineError(f"{self.locator.place(self.locate(row), column)}: {problem(row)}")

    def labels(self, name: str) -> Labels:
        column = self.columns[name]
        return column if isinstance(column, Labels) else Labels.of_numbers(column)


@dataclass(frozen=True)
class Recipe:
    """A formula, bound to what its columns mean. It knows no levels: rows bring those."""

    formula: Formula
    meanings: dict[str, Meaning]  # of every column that is read
    weights: str | None = None
    missing: Sequence[str] | None = None  # the tokens for a gap, if not the usual ones

    def is_factor(self, variable: Variable) -> bool:
        column = variable.column
        return variable.as_factor or (
            column is not None and self.meanings[column].kind == "category"
        )

    def slots_of(self, term: Term) -> list[Slot]:
        factors = tuple(variable for variable in term if self.is_factor(variable))
        numeric = [variable.expressions for variable in term if variable not in factors]
        require_room(functools.reduce(operator.mul, map(len, numeric), 1))
        return [Slot(factors, each) for each in product(*numeric)]

    @cached_property
    def _all_slots(self) -> list[Slot]:
        slots: dict[Slot, None] = {}
        for term in self.formula.terms:
            slots |= dict.fromkeys(self.slots_of(term))
            require_room(len(slots) + 2)
        return list(slots)

    @cached_property
    def slots(self) -> list[Slot]:
        return [slot for slot in self._all_slots if slot.factors]

    @cached_property
    def products(self) -> list[Product]:
        """A block's numeric columns: the predictors, then the responses."""
        predictors = [slot.product for slot in self._all_slots if not slot.factors]
        return predictors + [(response,) for response in self.formula.responses]

    @cached_property
    def _bare(self) -> list[str | None]:
        """For each numeric column, its name if it is a column of the data and nothing more."""
        return [p[0].text if len(p) == 1 and p[0].kind == "name" else None for p in self.products]

    @cached_property
    def _polynomial(self) -> set[int]:
        """The columns x, x², x³ …, which the rounding of x moves alike and so cannot alias."""
        bases = [
            _base(p[0]) if len(p) == 1 else None
            for p in self.products[: -len(self.formula.responses)]
        ]
        powers = Counter(bases)
        return {k for k, base in enumerate(bases) if base is not None and powers[base] > 1}

    @cached_property
    def is_plain(self) -> bool:
        return not self.slots and None not in self._bare

    @cached_property
    def _watched(self) -> list[str]:
        bare = set(self._bare)
        numeric = (n for n in self.formula.columns if self.meanings[n].kind != "category")
        return [name for name in numeric if name not in bare]

    @cached_property
    def range_index(self) -> dict[str, int]:
        """Where a summary keeps the range of each numeric column of the data."""
        return {name: k for k, name in enumerate(self._bare + self._watched) if name is not None}

    def layout(self) -> tuple[list[str], list[str], list[str]]:
        """A name for each of a summary's numeric columns, ranges and slots."""
        numbers = [":".join(map(str, each)) for each in self.products]
        slots = [f"{label(slot.factors)} {':'.join(map(str, slot.product))}" for slot in self.slots]
        return numbers, numbers + self._watched, slots

    def apply(self, task: Callable[[Block], T], batch: Batch) -> T:
        """Run a task that can take an unscreened block, where that saves reading the data twice."""
        names = (*filter(None, self._bare), *filter(None, [self.weights]))
        if self.is_plain and self.meanings.keys() == set(names):
            numbers = [batch.columns[name] for name in names[: len(self.products)]]
            weights = batch.columns[self.weights] if self.weights else None
            rounding = np.array([_rounding(batch, name) for name in names[: len(numbers)]])
            try:
                return task(
                    Block(numbers, rounding, weights=weights, large=batch.large, unscreened=names)
                )
            except NeedsScreeningError:
                pass
        return task(self.read(batch)[0])

    def read(self, batch: Batch, complete: bool = False) -> tuple[Block, Rows]:
        """A block of the rows that have a value in every column and a weight above zero.

        A batch without the response, as for a prediction, gets one of zeros. `complete`
        says that an earlier pass found nothing to drop, so there is no need to look again.
        """
        rows, dropped = Rows.of(batch), Dropped()
        if not complete or batch.blank is not None:
            rows, dropped = self._screen(batch)
        values = _Evaluator(rows)
        numbers, lows, rounding = [], {}, []
        for k, (name, each) in enumerate(zip(self._bare, self.products, strict=True)):
            inputs = [name] if name else [name for node in each for name in node.names()]
            if not all(name in rows.columns for name in inputs):
                numbers.append(np.zeros(rows.height))
            elif name:
                numbers.append(rows.columns[name])
            else:
                value = values.product(each)
                numbers.append(value.hi)
                if value.lo.any():
                    lows[k] = value.lo
            given = max(_rounding(batch, name) for name in inputs)
            rounding.append(0.0 if k in self._polynomial else given)
        block = Block(
            numbers,
            np.array(rounding),
            lows,
            [values.indicators(k, slot) for k, slot in enumerate(self.slots)],
            [rows.columns[name] for name in self._watched if name in rows.columns],
            rows.columns.get(self.weights or ""),
            dropped,
            batch.large,
        )
        return block, rows

    def _screen(self, batch: Batch) -> tuple[Rows, Dropped]:
        gaps, extreme = {}, []
        for name, column in batch.columns.items():
            if isinstance(column, Labels):
                if column.codes.min(initial=0) < 0:
                    gaps[name] = column.codes < 0
            elif not is_moderate(column):
                gaps[name] = np.isnan(column)
                extreme.append(name)
        everything = Rows.of(batch)
        weights = batch.columns.get(self.weights or "")
        if not gaps and (weights is None or is_moderate(weights, 0.0, limits.LARGEST_WEIGHT)):
            return everything, Dropped()

        missing = functools.reduce(operator.or_, gaps.values(), np.zeros(batch.height, bool))
        usable = ~missing
        if weights is not None:
            everything.refuse(
                usable & ((weights < 0) | (weights > np.float64(limits.LARGEST_WEIGHT))),
                self.weights,
                lambda row: (
                    f"a weight must be from 0 to {limits.LARGEST_WEIGHT:g}, not {weights[row]:g}."
                ),
            )
            usable &= weights != 0
        kept = np.flatnonzero(usable)
        columns = {name: column[kept] for name, column in batch.columns.items()}
        rows = Rows(columns, len(kept), kept, batch.locator)
        for name in extreme:
            _require_moderate(rows, columns[name], name, "the value")
        blank = 0 if batch.blank is None else int(batch.blank.sum())
        counts = {name: int(gap.sum()) - blank for name, gap in gaps.items()}
        lost = int(missing.sum())
        counts = {name: count for name, count in counts.items() if count > 0}
        return rows, Dropped(max(lost - blank, 0), batch.height - lost - len(kept), counts)


def _require_moderate(rows: Rows, values: Floats, column: str | None, what: str) -> None:
    def problem(row: int) -> str:
        if np.isfinite(values[row]):
            return (
                f"{what} is {values[row]:g}, beyond the limit of {limits.LARGEST_VALUE:g}. "
                "Rescale it."
            )
        state = "undefined" if np.isnan(values[row]) else "infinite"
        return f"{what} is {state}. Correct or remove the row."

    rows.refuse(~(np.abs(values) <= np.float64(limits.LARGEST_VALUE)), column, problem)


def _base(node: Node) -> str | None:
    """The column of which an expression is a whole power, if it is one."""
    if node.kind == "name":
        return node.text
    whole = node.kind == "power" and node.children[1].text.isdecimal()
    return _base(node.children[0]) if whole or (node.kind, node.text) == ("call", "I") else None


def _rounding(batch: Batch, name: str) -> float:
    if name in batch.halves:
        return FLOAT16_ROUNDING
    column = batch.columns.get(name)
    return (
        FLOAT32_ROUNDING if column is not None and column.dtype == np.float32 else FLOAT64_ROUNDING
    )


class _Evaluator:
    """The values of expressions and factors on some rows, each computed once."""

    def __init__(self, rows: Rows) -> None:
        self.rows = rows
        self._values: dict[Node, Double] = {}

    def product(self, nodes: Product) -> Double:
        with np.errstate(all="ignore"):
            for node in nodes:
                if node not in self._values:
                    self._values[node] = evaluate(node, self.rows.columns)
            value = functools.reduce(operator.mul, (self._values[node] for node in nodes))
        if not is_moderate(value.hi):
            row = int((~(np.abs(value.hi) <= limits.LARGEST_VALUE)).argmax())
            names = dict.fromkeys(name for node in nodes for name in node.names())
            inputs = ", ".join(
                f"{quote(name)} = {self.rows.columns[name][row]:g}" for name in names
            )
            _require_moderate(
                self.rows, value.hi, None, f"with {inputs}, {quote(':'.join(map(str, nodes)))}"
            )
        return value

    def indicators(self, index: int, slot: Slot) -> Indicators:
        codes = np.zeros(self.rows.height, np.intp)
        combinations: list[tuple[str, ...]] = [()]
        for factor in slot.factors:
            if factor.column:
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
        values = self.product(slot.product) if slot.product else None
        return Indicators([Cell(index, levels) for levels in combinations], codes, values)
