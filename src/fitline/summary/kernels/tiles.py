"""Multiply a block's numeric columns with NumPy, a cache-sized tile at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from fitline.base import limits
from fitline.base.arrays import Floats
from fitline.summary.block import Block, Dropped, is_moderate
from fitline.summary.double import Double, inner
from fitline.summary.gram import choose_origin

SAMPLE_ROWS = 256  # enough to place the origin


@dataclass(frozen=True)
class Census:
    """What one reading of a block finds besides its products."""

    n: int
    log_weights: float
    low: Floats
    high: Floats
    totals: Floats | None  # unweighted; None without weights, since the products then hold them
    dropped: Dropped

    @staticmethod
    def undefined(block: Block) -> Census:
        """Of a block that holds something which cannot be multiplied. NaN survives any sum."""
        nothing = np.full(len(block.numbers), np.nan)
        return Census(block.height, np.nan, nothing, nothing, nothing, block.dropped)


class Multiplier(Protocol):
    """The arithmetic over rows that a summary needs. With z = √w (row − origin):"""

    origin: Floats

    def survey(self, slices: int) -> tuple[Double, Census]:
        """Σ z zᵀ, with each number cut into so many slices, and the census."""

    def with_residual(self, direction: Floats) -> Floats:
        """The last row of Σ z zᵀ, once the last column has been replaced by z · direction."""


class Tiles:
    """The `Multiplier` for any block. A gap, a wild value or a weight of zero makes it give up."""

    def __init__(self, block: Block, origin: Floats | None = None) -> None:
        self.block = block = block.gathered()
        rows, weights = slice(None, None, 1 + block.height // SAMPLE_ROWS), block.weights
        sample = block.stack(rows)
        self._hopeful = is_moderate(sample)
        if weights is not None:
            self._hopeful &= is_moderate(weights, 0.0, limits.LARGEST_WEIGHT)
            weights = weights[rows]
        self.origin = choose_origin(sample, weights) if origin is None else origin

    def survey(self, slices: int) -> tuple[Double, Census]:
        total, lows, highs, sums, weights = None, [], [], [], self.block.weights
        for rows, tile in self._tiles():
            if weights is not None:
                sums.append(tile[1:].sum(1))
            lows.append(tile[1:].min(1))
            highs.append(tile[1:].max(1))
            if not (self._hopeful and is_moderate(np.append(lows[-1], highs[-1]))):
                return Double.zeros(len(tile), len(tile)), Census.undefined(self.block)
            if slices == 1:
                z = self._shift(tile, rows)
                products = Double.of(z @ z.T)
            else:
                precise = self._shift_precisely(tile, rows)
                products = inner(precise, precise, slices)
            total = products if total is None else total + products
        assert total is not None
        totals = np.sum(sums, axis=0) if sums else None
        log_weights = 0.0 if weights is None else float(np.log(weights, dtype=float).sum())
        low, high = np.minimum.reduce(lows), np.maximum.reduce(highs)
        return total, Census(self.block.height, log_weights, low, high, totals, self.block.dropped)

    def with_residual(self, direction: Floats) -> Floats:
        total = Double.zeros(len(direction))
        for rows, tile in self._tiles():
            z = self._shift(tile, rows)
            z[-1] = direction @ z
            total = total + z @ z[-1]
        return total.hi

    def _tiles(self) -> Iterator[tuple[slice, Floats]]:
        # Longer tiles would let rounding errors pile up within BLAS's sums.
        for start in range(0, self.block.height, 8192):
            rows = slice(start, start + 8192)
            yield rows, self.block.stack(rows)

    def _shift(self, tile: Floats, rows: slice) -> Floats:
        tile -= self.origin[:, None]
        for j, low in self.block.lows.items():
            tile[1 + j] += low[rows]
        if self.block.weights is not None:
            tile *= np.sqrt(self.block.weights[rows], dtype=float)
        return tile

    def _shift_precisely(self, tile: Floats, rows: slice) -> Double:
        z = Double.difference(tile, self.origin[:, None])
        for j, low in self.block.lows.items():
            z[1 + j] = z[1 + j] + low[rows]
        weights = self.block.weights
        return z if weights is None else z * Double.of(weights[rows]).sqrt()
