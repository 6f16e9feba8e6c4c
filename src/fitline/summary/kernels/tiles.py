"""Multiply a block's numeric columns with NumPy, a cache-sized tile at a time.

Each step is one call on a whole tile, since threads that make many short calls only wait for
the interpreter's lock.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from fitline.base import limits
from fitline.base.arrays import Floats, Integers, add_up, aligned_rows
from fitline.summary.block import Block, Dropped
from fitline.summary.double import Double, inner
from fitline.summary.gram import choose_origin
from fitline.summary.kernels.product import power_below, product

SAMPLE_ROWS = 256  # enough to place the origin
TILE_NUMBERS, SLICED_TILE_NUMBERS = 2**19, 2**17
SHORTEST = 4096  # rows; NumPy would broadcast along fewer through a buffer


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

    @staticmethod
    def of(
        block: Block, low: Floats, high: Floats, skipped: Integers, log_weights: float, sums: Floats
    ) -> Census:
        """The extremes are those of the numbers and then of any weights.

        `skipped` counts the rows with a gap, those of weight zero, and then each column's gaps.
        """
        size, weighted = len(block.numbers), block.weights is not None
        missing, zero_weight, *gaps = skipped.tolist()
        moderate = max(high.max(), -low.min()) <= limits.LARGEST_VALUE
        if not moderate or (weighted and not 0 < low[-1] <= high[-1] <= limits.LARGEST_WEIGHT):
            return Census.undefined(block)
        dropped, n = block.dropped, block.height - missing - zero_weight
        if missing or zero_weight:
            if not block.names:
                return Census.undefined(block)
            dropped += Dropped(missing, zero_weight, dict(zip(block.names, gaps, strict=True)))
        return Census(n, log_weights, low[:size], high[:size], sums if weighted else None, dropped)


class Multiplier(Protocol):
    """The arithmetic over rows that a summary needs. With z = √w (row − origin):"""

    origin: Floats

    def survey(self, slices: int) -> tuple[Double, Census]:
        """Σ z zᵀ, with each number cut into so many slices, and the census.

        Rows with a gap or a weight of zero are skipped and counted.
        """

    def with_residual(self, direction: Floats) -> Floats:
        """The last row of Σ z zᵀ, once the last column has been replaced by z · direction."""


def sampled_origin(block: Block) -> Floats | None:
    """From evenly spaced rows and the heaviest. It is None if none of those can be used."""
    step = 1 + block.height // SAMPLE_ROWS
    rows: Integers | slice = slice(None, None, step)
    if block.weights is not None:  # lest the sample hold only rows that hardly count
        every = block.weights if block.subset is None else block.weights[block.subset]
        heaviest = (every == np.fmax.reduce(every)).argmax()
        rows = np.append(np.arange(0, block.height, step), heaviest)
    if block.subset is not None:
        rows = block.subset[rows]
    sample, weights = block.stack(rows), None if block.weights is None else block.weights[rows]
    usable = np.isfinite(sample).all(0)
    if weights is not None:
        usable &= np.isfinite(weights) & (weights > 0)
        weights = weights[usable]
    return choose_origin(sample[:, usable], weights) if usable.any() else None


class Tile(NamedTuple):
    """Some rows, with zeros in those that are unusable. The extremes are of the others."""

    rows: slice
    values: Floats  # the constant, the numbers and then any weights, one column a row
    low: Floats
    high: Floats
    unusable: Integers
    skipped: Integers  # as in `Census.of`


class Tiles:
    """The `Multiplier` for any block."""

    def __init__(self, block: Block, origin: Floats) -> None:
        self.block, self.origin = block.gathered(), origin
        self._width, self._weighted = len(origin), block.weights is not None

    def survey(self, slices: int) -> tuple[Double, Census]:
        width, log_weights, sums = self._width, 0.0, np.zeros(self._width - 1)
        total, lows, highs, skipped = None, [], [], []
        for tile in self._tiles(TILE_NUMBERS if slices == 1 else SLICED_TILE_NUMBERS):
            lows.append(tile.low)
            highs.append(tile.high)
            skipped.append(tile.skipped)
            if self._weighted:
                sums += tile.values[1:width].sum(1)
                log_weights += float(np.log(np.delete(tile.values[-1], tile.unusable)).sum())
            products = self._products(tile, slices)
            total = Double.of(products) if total is None else total + products
        assert total is not None, "a block has rows"
        low, high = np.minimum.reduce(lows), np.maximum.reduce(highs)
        return total, Census.of(self.block, low, high, add_up(skipped), log_weights, sums)

    def _products(self, tile: Tile, slices: int) -> Floats | Double:
        if slices == 1:
            z = self._shift(tile)
            return product(z, z)
        precise = self._shift_precisely(tile)
        return inner(precise, precise, slices)

    def with_residual(self, direction: Floats) -> Floats:
        total = Double.zeros(len(direction))
        for tile in self._tiles(TILE_NUMBERS):
            z = self._shift(tile)
            z[-1] = direction @ z
            total = total + product(z, z[-1:])[:, 0]
        return total.hi

    def _tiles(self, numbers: int) -> Iterator[Tile]:
        """Each is overwritten by the next."""
        block, width = self.block, self._width
        length = min(block.height, max(SHORTEST, 4 * width, power_below(numbers // width)))
        buffer = aligned_rows(width + self._weighted, length)
        for start in range(0, block.height, length):
            rows = slice(start, min(start + length, block.height))
            values = buffer[:, : rows.stop - start]
            block.stack(rows, out=values[:width])
            if block.weights is not None:
                values[-1] = block.weights[rows]
            yield self._screen(rows, values)

    def _screen(self, rows: slice, values: Floats) -> Tile:
        read = values[1:]
        low, skipped = read.min(1), np.zeros(2 + len(read), int)
        if not (np.isnan(low).any() or (self._weighted and low[-1] <= 0)):
            return Tile(rows, values, low, read.max(1), np.empty(0, int), skipped)
        bad = np.isnan(read).any(0)
        missing = np.count_nonzero(bad)
        if self._weighted:
            bad |= read[-1] == 0
        unusable = np.flatnonzero(bad)
        skipped[:2] = missing, len(unusable) - missing
        skipped[2:] = np.isnan(read[:, unusable]).sum(1)
        read[:, unusable] = np.inf
        low = read.min(1)
        read[:, unusable] = -np.inf
        high = read.max(1)
        read[:, unusable] = 0.0
        return Tile(rows, values, low, high, unusable, skipped)

    def _shift(self, tile: Tile) -> Floats:
        z = tile.values[: self._width]
        z[1:] -= self.origin[1:, None]
        for j, low in self.block.lows.items():
            z[1 + j] += low[tile.rows]
        if self._weighted:
            z *= np.sqrt(tile.values[-1])
        z[:, tile.unusable] = 0.0
        return z

    def _shift_precisely(self, tile: Tile) -> Double:
        z = Double.difference(tile.values[: self._width], self.origin[:, None])
        for j, low in self.block.lows.items():
            z[1 + j] = z[1 + j] + low[tile.rows]
        if self._weighted:
            z = z * Double.of(tile.values[-1]).sqrt()
        z.hi[:, tile.unusable] = z.lo[:, tile.unusable] = 0.0
        return z
