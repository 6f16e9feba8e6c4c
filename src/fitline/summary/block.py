"""A block of the design: the numbers of some rows, ready to be multiplied."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from fitline.base import limits
from fitline.base.arrays import Floats, Integers
from fitline.base.errors import count, quote
from fitline.summary.double import Double
from fitline.summary.index import Keyed, renumber
from fitline.summary.kernels.loops import Loops

TURNED_NUMBERS = 2**16  # of an array in C order that are copied at a time, to stay in the cache


class Cell(NamedTuple):
    """The name of a column that is zero outside one combination of levels."""

    slot: int
    levels: tuple[str, ...]


@dataclass(frozen=True)
class Indicators:
    """A set of columns of which each row fills one: column `codes[i]` holds `values[i]`."""

    cells: list[Cell]
    codes: Integers
    values: Double | None  # None stands for ones
    spanned: Floats | None  # the numbers of which each cell keeps its own range

    def take(self, rows: Integers | slice) -> Indicators:
        used, codes = renumber(self.codes[rows], len(self.cells))
        values = None if self.values is None else self.values[rows]
        spanned = None if self.spanned is None else self.spanned[rows]
        return Indicators([self.cells[code] for code in used], codes, values, spanned)


@dataclass(frozen=True)
class Dropped:
    """The rows that were left out, and the gaps in each column."""

    missing: int = 0
    zero_weight: int = 0
    gaps: dict[str, int] = field(default_factory=dict)
    excluded: int = 0  # by a condition

    def __add__(self, other: Dropped) -> Dropped:
        gaps = dict(Counter(self.gaps) + Counter(other.gaps))
        missing, zero_weight = self.missing + other.missing, self.zero_weight + other.zero_weight
        return Dropped(missing, zero_weight, gaps, self.excluded + other.excluded)

    def notes(self) -> list[str]:
        said = []
        if self.excluded:
            said.append(f"Left out {count(self.excluded, 'row')} for which the condition is false.")
        if self.missing:
            worst = sorted(self.gaps.items(), key=lambda item: (-item[1], item[0]))[:20]
            gaps = ", ".join(f"{number:,} in {quote(name)}" for name, number in worst)
            where = f": {gaps}" if gaps else ""
            said.append(f"Dropped {count(self.missing, 'row')} with gaps{where}.")
        if self.zero_weight:
            said.append(f"Dropped {count(self.zero_weight, 'row')} of weight zero.")
        return said


@dataclass(frozen=True)
class Block:
    """Rows of the numeric predictors, then the responses, with indicator columns beside them."""

    numbers: list[Floats]
    rounding: Floats  # the relative precision of each numeric column as it came
    lows: dict[int, Floats] = field(default_factory=dict)  # low parts of computed columns
    indicators: list[Indicators] = field(default_factory=list)
    watched: list[Floats] = field(default_factory=list)  # inputs that are not multiplied
    weights: Floats | None = None
    dropped: Dropped = field(default_factory=Dropped)
    loops: Loops = Loops.NONE  # the compiled ones that its job has paid for
    names: tuple[str, ...] = ()  # of the numbers and the weights, if gaps may be skipped
    subset: Integers | None = None  # the rows that count, if they have not been gathered
    offset: Floats | None = None  # what has been taken from the response
    effects: list[Keyed] = field(default_factory=list)  # the levels of absorbed effects

    @property
    def height(self) -> int:
        return len(self.numbers[0] if self.subset is None else self.subset)

    @property
    def response(self) -> Floats:
        """Of a model that has one."""
        return self.numbers[-1]

    def view(self, rows: Integers) -> Block:
        """Some rows to summarise. Where the compiled loops can gather them, nothing is copied."""
        if Loops.PRODUCTS in self.loops and not (self.lows or self.indicators or self.watched):
            return replace(self, subset=rows, dropped=Dropped())
        return self.take(rows)

    def take(self, rows: Integers) -> Block:
        return replace(
            self,
            numbers=[column[rows] for column in self.numbers],
            lows={j: low[rows] for j, low in self.lows.items()},
            indicators=[indicators.take(rows) for indicators in self.indicators],
            watched=[column[rows] for column in self.watched],
            weights=None if self.weights is None else self.weights[rows],
            dropped=Dropped(),
            subset=None,
            offset=None if self.offset is None else self.offset[rows],
            effects=[effect.take(rows) for effect in self.effects],
        )

    def gathered(self) -> Block:
        """The same rows, without a subset."""
        if self.subset is None:
            return self
        return replace(self.take(self.subset), dropped=self.dropped)

    def effect_codes(self, rows: slice = slice(None)) -> list[Integers]:
        return [effect.codes[rows] for effect in self.effects]

    def column(self, j: int) -> Double:
        """Numeric column `j`, with its low part."""
        column = Double.of(self.numbers[j])
        return Double(column.hi, self.lows[j]) if j in self.lows else column

    @cached_property
    def runs(self) -> list[Floats]:
        """The numeric columns, one a row. Neighbours in one array make one view of it."""
        return list(_runs(self.numbers))

    def stack(self, rows: Integers | slice = slice(None), out: Floats | None = None) -> Floats:
        """The constant and the numeric columns, one a row."""
        chosen = [run[:, rows] for run in self.runs]
        if out is None:
            out = np.empty((1 + len(self.numbers), chosen[0].shape[1]))
        out[0], first = 1.0, 1
        for run in chosen:
            size, length = run.shape
            step = length
            if size > 1 and run.strides[0] < run.strides[1]:
                step = max(256, TURNED_NUMBERS // size)
            for start in range(0, length, step or 1):
                out[first : first + size, start : start + step] = run[:, start : start + step]
            first += size
        return out


def _runs(columns: list[Floats]) -> Iterator[Floats]:
    for _, alike in groupby(columns, lambda each: (id(each.base), each.strides, each.dtype)):
        first, *others = alike
        if others and first.base is not None:
            addresses = [column.__array_interface__["data"][0] for column in (first, *others)]
            if len(steps := {later - earlier for earlier, later in pairwise(addresses)}) == 1:
                shape = len(addresses), len(first)
                yield as_strided(first, shape, (*steps, *first.strides), writeable=False)
                continue
        yield from (column[None] for column in (first, *others))


def is_moderate(
    values: Floats, low: float = -limits.LARGEST_VALUE, high: float = limits.LARGEST_VALUE
) -> bool:
    """Whether there is no gap, and every value is above `low` and at most `high`."""
    return low < float(values.min(initial=1.0)) and float(values.max(initial=1.0)) <= high


def ranges_by(values: Floats, codes: Integers, size: int) -> tuple[Floats, Floats]:
    """The least and the greatest value for each code."""
    low, high = np.full(size, np.inf), np.full(size, -np.inf)
    values = values.astype(float, copy=False)  # `at` is slow unless the types agree
    np.minimum.at(low, codes, values)
    np.maximum.at(high, codes, values)
    return low, high
