"""Cross-products of indicator columns, summed by level and stored sparsely.

They are sums about zero at full precision, so adding two sets needs no change of origin.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from fitline.base import limits
from fitline.base.arrays import Floats, Integers
from fitline.base.errors import FitlineError
from fitline.summary.block import Block, Cell, Indicators, ranges_by
from fitline.summary.double import Double
from fitline.summary.index import renumber

EMPTY_RANGE, ANY_RANGE = np.array([np.inf, -np.inf]), np.array([-np.inf, np.inf])
TOO_MANY_LEVELS = (
    "Absorb a large category, as in y ~ x | firm, which takes millions of levels. Or leave it "
    "out, or fit its levels apart with --by."
)


@dataclass(frozen=True)
class LevelSums:
    """Entries (rows[k], columns[k]) of the Gram matrix that involve an indicator column.

    The `offset` numeric columns come first, then `cells`. Only the lower triangle is kept.
    """

    offset: int
    cells: list[Cell]
    rows: Integers
    columns: Integers
    values: Double
    ranges: Floats  # for each cell, the least and the greatest of what it spans
    counts: Floats  # of each cell's rows; NaN if a model of format 1 does not show them

    @staticmethod
    def of(block: Block) -> LevelSums:
        offset = 1 + len(block.numbers)
        cells = [cell for indicators in block.indicators for cell in indicators.cells]
        require_room(offset + len(cells))
        if not cells:
            none = np.empty(0, int)
            return LevelSums(offset, [], none, none, Double.zeros(0), np.empty((0, 2)), np.empty(0))
        starts = list(accumulate((len(s.cells) for s in block.indicators), initial=offset))
        rows, columns, values = list[Integers](), list[Integers](), list[Double]()
        weights = None if block.weights is None else Double.of(block.weights)
        for i, left in enumerate(block.indicators):
            weighted = _times(left.values, weights)
            size = len(left.cells)
            for j in range(offset):
                product = _times(weighted, block.column(j - 1) if j else None)
                rows.append(starts[i] + np.arange(size))
                columns.append(np.full(size, j))
                values.append(_sum_by(product, left.codes, size))
            for j, right in enumerate(block.indicators[: i + 1]):
                width = len(right.cells)
                pairs, codes = renumber(left.codes * width + right.codes, size * width)
                rows.append(starts[i] + pairs // width)
                columns.append(starts[j] + pairs % width)
                values.append(_sum_by(_times(weighted, right.values), codes, len(pairs)))
        ranges = [cell_ranges(each, each.codes, len(each.cells)) for each in block.indicators]
        entries = np.concatenate(rows), np.concatenate(columns), Double.join(values)
        counts = [np.bincount(each.codes, minlength=len(each.cells)) for each in block.indicators]
        return LevelSums(offset, cells, *entries, np.concatenate(ranges), np.hstack([[], *counts]))

    def __add__(self, other: LevelSums) -> LevelSums:
        if not other.cells:
            return self
        cells = list(dict.fromkeys(self.cells + other.cells))
        size = self.offset + len(cells)
        require_room(size)
        index = {cell: self.offset + i for i, cell in enumerate(cells)}
        moved = np.array([*range(self.offset), *(index[cell] for cell in other.cells)])
        i, j = moved[other.rows], moved[other.columns]
        keys = [self.rows * size + self.columns, np.maximum(i, j) * size + np.minimum(i, j)]
        entries, places = np.unique(np.concatenate(keys), return_inverse=True)
        mine, theirs = np.split(places, [len(self.rows)])
        values = Double.zeros(len(entries))
        values[mine] = self.values
        values[theirs] = values[theirs] + other.values
        ranges = np.tile(EMPTY_RANGE, (len(cells), 1))
        ranges[: len(self.cells)] = self.ranges
        theirs = moved[self.offset :] - self.offset
        ranges[theirs] = join_ranges(ranges[theirs], other.ranges)
        counts = np.pad(self.counts, (0, len(cells) - len(self.cells)))
        counts[theirs] += other.counts
        rows, columns = np.divmod(entries, size)
        return LevelSums(self.offset, cells, rows, columns, values, ranges, counts)

    def select(self, numeric: Integers, slots: Sequence[int]) -> LevelSums:
        kept = np.flatnonzero([cell.slot in slots for cell in self.cells])
        cells = [Cell(slots.index(self.cells[k].slot), self.cells[k].levels) for k in kept]
        moved = np.full(self.offset + len(self.cells), -1)
        moved[np.append(numeric, self.offset + kept)] = np.arange(len(numeric) + len(kept))
        rows, columns = moved[self.rows], moved[self.columns]
        left = (rows >= 0) & (columns >= 0)
        entries = rows[left], columns[left], self.values[left]
        return LevelSums(len(numeric), cells, *entries, self.ranges[kept], self.counts[kept])

    def scatter(self, position: Integers, size: int) -> Double:
        """A dense symmetric matrix with column k at `position[k]`, or left out if that is -1."""
        i, j = position[self.rows], position[self.columns]
        kept = (i >= 0) & (j >= 0)
        dense = Double.zeros(size, size)
        dense[i[kept], j[kept]] = dense[j[kept], i[kept]] = self.values[kept]
        return dense


def cell_ranges(indicators: Indicators, codes: Integers, size: int) -> Floats:
    """The range of what some indicators span, for each code. With no slope, any value will do."""
    if indicators.spanned is None:
        return np.tile(ANY_RANGE, (size, 1))
    return np.column_stack(ranges_by(indicators.spanned, codes, size))


def join_ranges(a: Floats, b: Floats) -> Floats:
    return np.stack([np.minimum(a[..., 0], b[..., 0]), np.maximum(a[..., 1], b[..., 1])], -1)


def require_room(columns: int) -> None:
    """Refuse a design past the limit, allowing for the constant and the response."""
    if columns - 2 > limits.DESIGN_COLUMNS:
        raise FitlineError(
            f"The model needs {columns - 2:,} columns or more, counting one for each level of a "
            f"category, and the limit is {limits.DESIGN_COLUMNS:,}. {TOO_MANY_LEVELS}"
        )


def _times(a: Double | None, b: Double | None) -> Double | None:
    if a is None:
        return b
    return a if b is None else a * b


def _sum_by(values: Double | None, codes: Integers, size: int) -> Double:
    if values is None:
        return Double.of(np.bincount(codes, minlength=size).astype(float))
    return values.sum_by(codes, size)
