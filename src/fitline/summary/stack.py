"""One summary for each of many groups, computed and stored as arrays over the groups."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fitline.base import limits
from fitline.base.arrays import Floats, Integers, Mask
from fitline.base.errors import FitlineError
from fitline.summary.block import Block, Cell, Dropped, ranges_by
from fitline.summary.double import Double, sum_by
from fitline.summary.gram import Gram
from fitline.summary.kernels.loops import Loops
from fitline.summary.levels import EMPTY_RANGE, LevelSums, cell_ranges, join_ranges
from fitline.summary.moments import FLOAT64_ROUNDING
from fitline.summary.summary import Summary
lazy from fitline.summary.kernels.by_code_compiled import products_by

CHUNK = 2**17  # numbers shifted at a time


@dataclass(frozen=True)
class DroppedByGroup:
    """The counts of `Dropped`, for each group."""

    missing: Integers
    zero_weight: Integers
    gaps: dict[str, Integers]

    def __getitem__(self, group: int) -> Dropped:
        gaps = {name: int(counts[group]) for name, counts in self.gaps.items() if counts[group]}
        return Dropped(int(self.missing[group]), int(self.zero_weight[group]), gaps)

    def __add__(self, other: DroppedByGroup) -> DroppedByGroup:
        both = {name: self.gaps[name] + other.gaps[name] for name in self.gaps.keys() & other.gaps}
        missing, zero_weight = self.missing + other.missing, self.zero_weight + other.zero_weight
        return DroppedByGroup(missing, zero_weight, self.gaps | other.gaps | both)

    def map(self, change: Callable[[Integers], Integers]) -> DroppedByGroup:
        gaps = {name: change(counts) for name, counts in self.gaps.items()}
        return DroppedByGroup(change(self.missing), change(self.zero_weight), gaps)


@dataclass(frozen=True)
class Stack:
    """A `Summary` with a leading axis of groups, and with the cells as dense columns.

    A block may hold only a few rows of a group, too few to judge its conditioning by, so
    these products are always taken at full precision.
    """

    keys: list[str]  # the groups' names
    n: Integers
    log_weights: Floats
    gram: Gram  # of the numeric columns, then the cells
    cells: list[Cell]
    cell_ranges: Floats  # empty where a group has no row in the cell
    cell_counts: Floats
    low: Floats
    high: Floats
    totals: Floats
    rounding: Floats
    dropped: Dropped  # in all, counting rows that name no group
    dropped_by_group: DroppedByGroup

    @staticmethod
    def of(block: Block, keys: list[str], codes: Integers, dropped: DroppedByGroup) -> Stack:
        groups, weights = len(keys), block.weights
        cells = [cell for indicators in block.indicators for cell in indicators.cells]
        width = 1 + len(block.numbers)
        require_room_for_groups(groups, width + len(cells))
        columns = [*block.numbers, *block.watched]
        low, high = np.stack([ranges_by(column, codes, groups) for column in columns], -1)
        origin = np.zeros((groups, width + len(cells)))
        if weights is None:  # only a column that is far from zero for its range needs an origin
            far = np.where(np.abs(low) > 2 * np.abs(high - low), low, 0.0)
            origin[:, 1:width] = far[:, : width - 1]
        else:
            origin[:, 1:width] = _weighted_means(block.numbers, weights, codes, groups)
        ranges, counts = [np.empty((groups, 0, 2))], [np.empty((groups, 0))]
        for indicators in block.indicators:
            size = len(indicators.cells)
            pairs = codes * size + indicators.codes
            rows = np.bincount(pairs, minlength=groups * size).reshape(groups, size)
            counts.append(rows.astype(float))
            ranges.append(cell_ranges(indicators, pairs, groups * size).reshape(groups, size, 2))
            ranges[-1][rows == 0] = EMPTY_RANGE
        gram, summed = Gram(origin, _products(block, codes, origin)), 0
        if weights is None:  # the products hold those totals already
            summed = len(block.numbers)
        totals = [sum_by(column, codes, groups) for column in columns[summed:]]
        return Stack(
            keys,
            np.bincount(codes, minlength=groups),
            np.zeros(groups) if weights is None else sum_by(np.log(weights), codes, groups),
            gram,
            cells,
            np.hstack(ranges),
            np.hstack(counts),
            low,
            high,
            np.column_stack([gram.totals[:, 1 : 1 + summed], *totals]),
            block.rounding,
            block.dropped,
            dropped,
        )

    @property
    def width(self) -> int:
        return 1 + len(self.rounding)

    @property
    def seen(self) -> Mask:
        """Which cells each group has rows in."""
        return np.asarray(self.cell_ranges[..., 0] <= self.cell_ranges[..., 1])

    def __add__(self, other: Stack) -> Stack:
        keys = list(dict.fromkeys(self.keys + other.keys))
        cells = list(dict.fromkeys(self.cells + other.cells))
        a, b = self._spread(keys, cells), other._spread(keys, cells)
        return Stack(
            keys,
            a.n + b.n,
            a.log_weights + b.log_weights,
            a.gram + b.gram,
            cells,
            join_ranges(a.cell_ranges, b.cell_ranges),
            a.cell_counts + b.cell_counts,
            np.minimum(a.low, b.low),
            np.maximum(a.high, b.high),
            a.totals + b.totals,
            np.maximum(a.rounding, b.rounding),
            a.dropped + b.dropped,
            a.dropped_by_group + b.dropped_by_group,
        )

    def _spread(self, keys: list[str], cells: list[Cell]) -> Stack:
        """The same summaries among more groups, and with more cells."""
        if (keys, cells) == (self.keys, self.cells):
            return self
        size = self.width + len(cells)
        require_room_for_groups(len(keys), size)
        places, moved = _places(self.keys, keys), _places(self.cells, cells)
        columns = np.append(np.arange(self.width), self.width + moved)

        def placed(values: Any, empty: Floats | float = 0, *axes: tuple[Integers, int]) -> Any:
            shape = [length for _, length in axes] + [*values.shape[1 + len(axes) :]]
            out = np.full((len(keys), *shape), empty, values.dtype)
            out[np.ix_(places, *(at for at, _ in axes))] = values
            return out

        square = [(columns, size)] * 2
        hi, lo = self.gram.products.hi, self.gram.products.lo
        products = Double(placed(hi, 0, *square), placed(lo, 0, *square))
        return Stack(
            keys,
            placed(self.n),
            placed(self.log_weights),
            Gram(placed(self.gram.origin, 0, (columns, size)), products),
            cells,
            placed(self.cell_ranges, EMPTY_RANGE, (moved, len(cells))),
            placed(self.cell_counts, 0, (moved, len(cells))),
            placed(self.low, np.inf),
            placed(self.high, -np.inf),
            placed(self.totals),
            self.rounding,
            self.dropped,
            self.dropped_by_group.map(placed),
        )

    def select(
        self, numbers: Sequence[int], ranges: Sequence[int], slots: Sequence[int], *_: object
    ) -> Stack:
        """Rearrange the numeric columns, the ranges and the slots. Groups absorb no effects."""
        cells = range(self.width, self.width + len(self.cells))
        return replace(
            self,
            gram=self.gram.columns(np.array([0, *(1 + k for k in numbers), *cells])),
            cells=[Cell(slots.index(cell.slot), cell.levels) for cell in self.cells],
            low=self.low[:, list(ranges)],
            high=self.high[:, list(ranges)],
            totals=self.totals[:, list(ranges)],
            rounding=self.rounding[list(numbers)],
        )

    def products_of(self, columns: Sequence[int | Cell]) -> tuple[Gram, Floats]:
        """As a `Summary` gives them, for each group."""
        position = {cell: self.width + k for k, cell in enumerate(self.cells)}
        chosen = np.array([c if isinstance(c, int) else position.get(c, -1) for c in columns])
        gram, present = self.gram.columns(chosen), chosen >= 0
        gram = Gram(gram.origin * present, gram.products.scaled(present * present[:, None]))
        rounding = np.array([0.0, *self.rounding, *(FLOAT64_ROUNDING for _ in self.cells)])
        return gram, rounding[chosen]

    def take(self, groups: Integers) -> Stack:
        """Some of the groups, with just the cells that they have rows in."""
        ranges, gram = self.cell_ranges[groups], self.gram[groups]
        seen = np.flatnonzero((ranges[..., 0] <= ranges[..., 1]).any(0))
        if len(seen) < len(self.cells):
            gram = gram.columns(np.append(np.arange(self.width), self.width + seen))
        return Stack(
            [self.keys[k] for k in groups.tolist()],
            self.n[groups],
            self.log_weights[groups],
            gram,
            [self.cells[k] for k in seen],
            ranges[:, seen],
            self.cell_counts[groups][:, seen],
            self.low[groups],
            self.high[groups],
            self.totals[groups],
            self.rounding,
            self.dropped,
            self.dropped_by_group.map(lambda counts: counts[groups]),
        )

    def summary(self, group: int) -> Summary:
        one = self.take(np.array([group]))
        gram = one.gram[0]
        raw = gram.about(np.zeros_like(gram.origin)).products if one.cells else gram.products
        rows, columns = np.nonzero(np.tril(raw.hi)[self.width :])
        rows += self.width
        entries = rows, columns, raw[rows, columns]
        return Summary(
            int(one.n[0]),
            float(one.log_weights[0]),
            gram.columns(np.arange(self.width)),
            LevelSums(self.width, one.cells, *entries, one.cell_ranges[0], one.cell_counts[0]),
            one.low[0],
            one.high[0],
            one.totals[0],
            self.rounding,
            one.dropped_by_group[0],
        )


def _places(some: Sequence[object], everything: Sequence[object]) -> Integers:
    index = {each: k for k, each in enumerate(everything)}
    return np.array([index[each] for each in some], int)


def _weighted_means(columns: list[Floats], weights: Floats, codes: Integers, groups: int) -> Floats:
    """Measured from each group's heaviest row, so that a row which outweighs the rest is hit."""
    means = np.zeros((groups, len(columns)))
    if not len(codes):
        return means
    heavy = np.flatnonzero(weights == ranges_by(weights, codes, groups)[1][codes])
    shares = weights / np.bincount(codes, weights, groups)[codes]
    for mean, column in zip(means.T, columns, strict=True):
        mean[codes[heavy]] = column[heavy]
        mean[:] += np.bincount(codes, shares * (column - mean[codes]), groups)
    return means


def require_room_for_groups(groups: int, columns: int) -> None:
    if groups * columns**2 > limits.GROUP_PRODUCTS:
        raise FitlineError(
            f"{groups:,} groups of {columns:,} columns are too many: groups times columns squared "
            f"may be {limits.GROUP_PRODUCTS:,} at most. Use fewer terms, or split the data."
        )


def _products(block: Block, codes: Integers, origin: Floats) -> Double:
    groups, size = origin.shape
    out = np.zeros((groups, size, size, 2))
    total = Double(out[..., 0], out[..., 1])
    moved = np.flatnonzero(origin.any(0))
    compiled = Loops.BY_LEVEL in block.loops
    step = max(CHUNK // size, 1 if compiled else 8 * groups)
    for start in range(0, block.height, step):
        rows = slice(start, start + step)
        z = _columns(block, rows)
        if moved.size:
            z[moved] = z[moved] - origin[:, moved].T[:, codes[rows]]
        left = z if block.weights is None else z * block.weights[rows].astype(float)
        if compiled:
            products_by(codes[rows], left.hi, left.lo, z.hi, z.lo, out)
            continue
        for i, j in zip(*np.tril_indices(size), strict=True):
            product = left[i] if j == 0 else left[i] * z[j]
            total[:, i, j] = total[:, i, j] + product.sum_by(codes[rows], groups)
    return Double(*(np.tril(part) + np.tril(part, -1).mT for part in (total.hi, total.lo)))


def _columns(block: Block, rows: slice) -> Double:
    """The constant, the numbers and the cells of some rows."""
    parts = [Double.of(block.stack(rows))]
    for j, low in block.lows.items():
        parts[0].lo[1 + j] = low[rows]
    for indicators in block.indicators:
        codes, values = indicators.codes[rows], indicators.values
        part = Double.zeros(len(indicators.cells), len(codes))
        part[codes, np.arange(len(codes))] = Double.of(1.0) if values is None else values[rows]
        parts.append(part)
    return Double.join(parts) if block.indicators else parts[0]
