"""Know a table again by its sums, whatever its name, its format and the order of its rows.

The sums come from the summaries of its blocks, so no row is looked at for this.
"""

import hashlib
import zlib
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from fitline.base.arrays import Floats
from fitline.summary.stack import Stack
from fitline.summary.summary import Summary

BITS = 32  # of each sum; the rest would depend on where the blocks were cut
MOST_KEPT = 10_000  # tables, the latest


@dataclass(frozen=True)
class Sums:
    """For each numeric column z: its range, Σ w z² and Σ w z y. The levels add one more pair."""

    n: int
    low: Floats
    high: Floats
    products: Floats
    levels: Floats

    @staticmethod
    def of(summary: Summary | Stack) -> Sums:
        origin, hi = summary.gram.origin, summary.gram.products.hi
        y = len(summary.rounding)
        totals = summary.gram.totals  # about zero, as are the next two
        squares = hi.diagonal(0, -2, -1) + origin * (hi[..., 0, :] + totals)
        with_y = hi[..., y, :] + origin * hi[..., :1, y] + origin[..., y, None] * totals
        products = np.stack([squares, with_y], -1)
        cells = _marks("\0".join(cell.levels) for cell in summary.cells)
        if isinstance(summary, Stack):
            products = np.tensordot(_marks(summary.keys), products, 1)
            low, high = summary.low.min(0, initial=np.inf), summary.high.max(0, initial=-np.inf)
            levels = cells @ products[y + 1 :]
            return Sums(int(summary.n.sum()), low[:y], high[:y], products[1 : y + 1], levels)
        sums = summary.levels
        marked = cells[sums.rows - sums.offset] * sums.values.hi
        levels = np.array([marked @ (sums.columns == sums.rows), marked @ (sums.columns == y)])
        return Sums(summary.n, summary.low[:y], summary.high[:y], products[1:], levels)

    def __add__(self, other: Sums) -> Sums:
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        products, levels = self.products + other.products, self.levels + other.levels
        return Sums(self.n + other.n, low, high, products, levels)

    def digest(self) -> str:
        squares, with_y = np.vstack([self.levels, self.products]).T
        fractions, exponents = np.frexp(squares * 1.1)  # sums often lie on a power of two
        lengths = np.sqrt(np.abs(squares)) * np.sqrt(abs(squares[-1]))
        cosines = with_y / np.where(lengths > 0, lengths, 1.0)
        rounded = np.rint(np.array([fractions, cosines]) * 2.0**BITS)
        columns = np.vstack([rounded, exponents, np.append(0, self.low), np.append(0, self.high)])
        text = repr((self.n, sorted((columns.T + 0.0).tolist())))  # in any order of the columns
        return hashlib.blake2b(text.encode(), digest_size=8).hexdigest()


@dataclass(frozen=True)
class Fingerprints:
    """Of the tables in a run of blocks. The first and the last may go on in other runs."""

    ends: list[tuple[str, Sums]]
    inner: tuple[str, ...]
    total: Sums

    @staticmethod
    def of(table: str, summary: Summary | Stack) -> Fingerprints:
        sums = Sums.of(summary)
        return Fingerprints([(table, sums)], (), sums)

    def __add__(self, later: Fingerprints) -> Fingerprints:
        tables = self.ends + later.ends
        (name, sums), (next_name, more) = self.ends[-1], later.ends[0]
        if name == next_name:
            tables = [*self.ends[:-1], (name, sums + more), *later.ends[1:]]
        closed = tuple(sums.digest() for _, sums in tables[1:-1] if sums.n)
        del tables[1:-1]
        inner = (self.inner + closed + later.inner)[-MOST_KEPT:]
        return Fingerprints(tables, inner, self.total + later.total)

    def digests(self) -> tuple[str, ...]:
        """One for each table, and one for them all as a single table."""
        open_ended = [sums for _, sums in self.ends]
        if len(open_ended) > 1:
            open_ended.append(self.total)
        return self.inner + tuple(sums.digest() for sums in open_ended if sums.n)


def _marks(names: Iterable[str]) -> Floats:
    """An arbitrary number from 1 to 2 for each name."""
    return np.array([1 + zlib.crc32(name.encode()) / 2**32 for name in names])
