"""One summary for each of many groups, computed and stored as arrays over the groups."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from fitline.base import limits
from fitline.base.arrays import Floats, Integers, Mask
from fitline.base.errors import FitlineError
from fitline.summary.block import Block, Cell, Dropped
from fitline.summary.double import Double
from fitline.summary.gram import Gram
from fitline.summary.levels import LevelSums
from fitline.summary.summary import Summary

CHUNK = 2**17  # numbers shifted at a time
COMPILE_FROM = 5e7  # products; NumPy takes about a second for so many


@dataclass(frozen=True)
class Stack:
    """The fields of `Summary` with a leading axis of groups, and the cells as dense columns.

    A block may hold only a few rows of a group, too few to judge its conditioning by, so
    these products are always taken at full precision.
    """

    n: Integers
    log_weights: Floats
    gram: Gram  # of the numeric columns, then the cells
    cells: list[Cell]
    seen: Mask  # which cells each group has rows in
    low: Floats
    high: Floats
    rounding: Floats

    @staticmethod
    def of(block: Block, codes: Integers, groups: int) -> Stack:
        cells = [cell for indicators in block.indicators for cell in indicators.cells]
        width = 1 + len(block.numbers)
        _require_room(groups, width + len(cells))
        origin = np.zeros((groups, width + len(cells)))
        columns = [*block.numbers, *block.watched]
        low = np.full((len(columns), groups), np.inf)
        high = -low
        for j, column in enumerate(columns):
            np.minimum.at(low[j], codes, column)
            np.maximum.at(high[j], codes, column)
        n = np.bincount(codes, minlength=groups)
        # Only a column that is far from zero for its range needs an origin of its own.
        far = np.abs(low) > 2 * np.abs(high - low)
        origin[:, 1:width] = np.where(far, low, 0.0)[: width - 1].T
        seen = [np.zeros((groups, len(indicators.cells)), bool) for indicators in block.indicators]
        for table, indicators in zip(seen, block.indicators, strict=True):
            table[codes, indicators.codes] = True
        weights = block.weights
        return Stack(
            n,
            np.zeros(groups) if weights is None else np.bincount(codes, np.log(weights), groups),
            Gram(origin, _products(block, codes, origin)),
            cells,
            np.hstack([np.zeros((groups, 0), bool), *seen]),
            low.T,
            high.T,
            block.rounding,
        )

    @property
    def width(self) -> int:
        return 1 + len(self.rounding)

    def spread(self, places: Integers, groups: int, cells: list[Cell]) -> Stack:
        """The same summaries at `places` among more groups, and with more cells."""
        size = self.width + len(cells)
        _require_room(groups, size)
        index = {cell: k for k, cell in enumerate(cells)}
        moved = np.array([index[cell] for cell in self.cells], int)
        columns = np.append(np.arange(self.width), self.width + moved)

        def placed(values: Floats, empty: float, *axes: tuple[Integers, int]) -> Floats:
            shape = [length for _, length in axes] or values.shape[1:]
            out = np.full((groups, *shape), empty, values.dtype)
            out[np.ix_(places, *(at for at, _ in axes))] = values
            return out

        square = [(columns, size)] * 2
        hi, lo = self.gram.products.hi, self.gram.products.lo
        products = Double(placed(hi, 0, *square), placed(lo, 0, *square))
        return Stack(
            placed(self.n, 0),
            placed(self.log_weights, 0),
            Gram(placed(self.gram.origin, 0, (columns, size)), products),
            cells,
            placed(self.seen, False, (moved, len(cells))),
            placed(self.low, np.inf),
            placed(self.high, -np.inf),
            self.rounding,
        )

    def __add__(self, other: Stack) -> Stack:
        """Add stacks that have the same groups and cells."""
        return Stack(
            self.n + other.n,
            self.log_weights + other.log_weights,
            self.gram + other.gram,
            self.cells,
            self.seen | other.seen,
            np.minimum(self.low, other.low),
            np.maximum(self.high, other.high),
            np.maximum(self.rounding, other.rounding),
        )

    def summary(self, group: int, dropped: Dropped) -> Summary:
        numeric, seen = np.arange(self.width), np.flatnonzero(self.seen[group])
        gram = self.gram[group].columns(np.append(numeric, self.width + seen))
        raw = gram.about(np.zeros_like(gram.origin)).products if seen.size else gram.products
        rows, columns = np.nonzero(np.tril(raw.hi)[self.width :])
        rows += self.width
        cells = [self.cells[k] for k in seen]
        return Summary(
            int(self.n[group]),
            float(self.log_weights[group]),
            gram.columns(numeric),
            LevelSums(self.width, cells, rows, columns, raw[rows, columns]),
            self.low[group],
            self.high[group],
            self.rounding,
            dropped,
        )


def _require_room(groups: int, columns: int) -> None:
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
    step = max(CHUNK // size, 1 if block.large else 8 * groups)
    for start in range(0, block.height, step):
        rows = slice(start, start + step)
        z = _columns(block, rows)
        if moved.size:
            z[moved] = z[moved] - origin[:, moved].T[:, codes[rows]]
        left = z if block.weights is None else z * block.weights[rows].astype(float)
        if block.large or block.height * size**2 > COMPILE_FROM:
            from fitline.summary.kernels.compiled import products_by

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
