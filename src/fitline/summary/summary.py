"""All that least squares needs to know of any number of rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fitline.base.arrays import Floats
from fitline.summary.absorbed import AbsorbedSums
from fitline.summary.block import Block, Cell, Dropped
from fitline.summary.double import Double
from fitline.summary.gram import Gram
from fitline.summary.kernels.loops import Loops
from fitline.summary.kernels.precision import multiply
from fitline.summary.kernels.tiles import Census, Multiplier, Tiles, sampled_origin
from fitline.summary.levels import LevelSums
from fitline.summary.moments import FLOAT64_ROUNDING
lazy from fitline.summary.kernels.compiled import CompiledTiles

LEAST_COMPILED = 50_000  # numbers; fewer gain nothing, and so keep their bits whatever came before


@dataclass(frozen=True)
class Summary:
    """Counts, ranges and cross-products. The sum of two is the summary of all their rows."""

    n: int
    log_weights: float  # Σ log w, for the likelihood
    gram: Gram  # of the constant, the numeric predictors and the responses
    levels: LevelSums
    low: Floats  # of a block's numbers, then of what it watches
    high: Floats
    totals: Floats  # of the same, unweighted
    rounding: Floats
    dropped: Dropped
    absorbed: AbsorbedSums | None = None

    @staticmethod
    def of(block: Block) -> Summary:
        levels = LevelSums.of(block)
        gram, census = _products(block, levels)
        low = np.append(census.low, [column.min(initial=np.inf) for column in block.watched])
        high = np.append(census.high, [column.max(initial=-np.inf) for column in block.watched])
        totals = gram.totals[1:] if census.totals is None else census.totals
        totals = np.append(totals, [column.sum() for column in block.watched])
        return Summary(
            census.n,
            census.log_weights,
            gram,
            levels,
            low,
            high,
            totals,
            block.rounding,
            census.dropped,
            AbsorbedSums.of(block) if block.effects else None,
        )

    @property
    def is_defined(self) -> bool:
        """Whether every row could be multiplied, or else skipped and counted."""
        return not math.isnan(self.log_weights)

    @property
    def cells(self) -> list[Cell]:
        return self.levels.cells

    @property
    def cell_ranges(self) -> Floats:
        return self.levels.ranges

    @property
    def cell_counts(self) -> Floats:
        return self.levels.counts

    def __add__(self, other: Summary) -> Summary:
        if not (self.n and other.n):
            return replace(self if self.n else other, dropped=self.dropped + other.dropped)
        return Summary(
            self.n + other.n,
            self.log_weights + other.log_weights,
            self.gram + other.gram,
            self.levels + other.levels,
            np.minimum(self.low, other.low),
            np.maximum(self.high, other.high),
            self.totals + other.totals,
            np.maximum(self.rounding, other.rounding),
            self.dropped + other.dropped,
            self.absorbed + other.absorbed if self.absorbed and other.absorbed else None,
        )

    def select(
        self,
        numbers: Sequence[int],
        ranges: Sequence[int],
        slots: Sequence[int],
        effects: Sequence[int] = (),
    ) -> Summary:
        """Choose and order the numeric columns, the ranges, the slots and the absorbed effects."""
        columns = np.array([0, *(1 + k for k in numbers)])
        absorbed = self.absorbed if effects else None
        return replace(
            self,
            absorbed=absorbed and absorbed.select(columns, slots, effects),
            gram=self.gram.columns(columns),
            levels=self.levels.select(columns, slots),
            low=self.low[list(ranges)],
            high=self.high[list(ranges)],
            totals=self.totals[list(ranges)],
            rounding=self.rounding[list(numbers)],
        )

    def products_of(self, columns: Sequence[int | Cell]) -> tuple[Gram, Floats]:
        """The dense products of some columns, and their rounding.

        Numeric columns go by position, with the constant at 0. A cell without rows is all zero.
        """
        levels, size, given = self.levels, len(columns), np.append(0.0, self.rounding)
        if not levels.cells and list(columns) == list(range(levels.offset)):
            return self.gram, given
        place = {column: k for k, column in enumerate(columns)}
        position = np.array([place.get(key, -1) for key in (*range(levels.offset), *levels.cells)])
        chosen = np.flatnonzero(position[: levels.offset] >= 0)
        numeric = position[chosen]
        cells = np.setdiff1d(np.arange(size), numeric)
        origin, rounding = np.zeros(size), np.full(size, FLOAT64_ROUNDING)
        origin[numeric], rounding[numeric] = self.gram.origin[chosen], given[chosen]

        products = levels.scatter(position, size)
        products[numeric[:, None], numeric] = self.gram.columns(chosen).products
        across = products[cells[:, None], numeric] - products[cells, :1] * origin[numeric]
        products[cells[:, None], numeric] = across
        products[numeric[:, None], cells] = across.mT
        return Gram(origin, products), rounding


def _products(block: Block, levels: LevelSums) -> tuple[Gram, Census]:
    width = 1 + len(block.numbers)
    if not block.height:
        nothing = np.full(len(block.numbers), np.inf)
        census = Census(0, 0.0, nothing, -nothing, None, block.dropped)
        return Gram(np.zeros(width), Double.zeros(width, width)), census
    with np.errstate(all="ignore"):  # what overflows leaves the summary undefined
        if (origin := sampled_origin(block)) is None:
            return Gram(np.zeros(width), Double.zeros(width, width)), Census.undefined(block)
        large = block.height * width >= LEAST_COMPILED
        compiled = large and Loops.PRODUCTS in block.loops and not block.lows
        rows: Multiplier = CompiledTiles(block, origin) if compiled else Tiles(block, origin)
        return multiply(rows, block.height, levels, absorbing=bool(block.effects))
