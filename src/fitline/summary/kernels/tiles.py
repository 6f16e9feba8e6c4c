"""Multiply a block's numeric columns with NumPy, a cache-sized tile at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from fitline.base import limits
from fitline.base.arrays import Floats
from fitline.summary.block import Block, Dropped, NeedsScreeningError, is_moderate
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
    dropped: Dropped


class Multiplier(Protocol):
    """The arithmetic over rows that a summary needs. With z = √w (row − origin):"""

    origin: Floats

    def survey(self, slices: int) -> tuple[Double, Census]:
        """Σ z zᵀ, with each number cut into so many slices, and the census."""

    def with_residual(self, direction: Floats) -> Floats:
        """The last row of Σ z zᵀ, once the last column has been replaced by z · direction."""


class Tiles:
    """The `Multiplier` for any block. An unscreened one must turn out to need no screening."""

    def __init__(self, block: Block) -> None:
        self.block = block
        rows, weights = slice(None, None, 1 + block.height // SAMPLE_ROWS), block.weights
        sample = block.stack(rows)
        self._require(is_moderate(sample))
        if weights is not None:
            self._require(is_moderate(weights, 0.0, limits.LARGEST_WEIGHT))
        self.origin = choose_origin(sample, None if weights is None else weights[rows])

    def _require(self, clean: bool) -> None:
        if self.block.unscreened and not clean:
            raise NeedsScreeningError

    def survey(self, slices: int) -> tuple[Double, Census]:
        total, lows, highs = None, [], []
        for rows, tile in self._tiles():
            lows.append(tile[1:].min(1))
            highs.append(tile[1:].max(1))
            self._require(is_moderate(np.append(lows[-1], highs[-1])))
            if slices == 1:
                z = self._shift(tile, rows)
                products = Double.of(z @ z.T)
            else:
                precise = self._shift_precisely(tile, rows)
                products = inner(precise, precise, slices)
            total = products if total is None else total + products
        assert total is not None
        weights = self.block.weights
        log_weights = 0.0 if weights is None else float(np.log(weights, dtype=float).sum())
        low, high = np.minimum.reduce(lows), np.maximum.reduce(highs)
        return total, Census(self.block.height, log_weights, low, high, self.block.dropped)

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
