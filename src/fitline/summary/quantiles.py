"""Quantiles of any number of values, from a tally that merges.

The tally is exact while the distinct values are few. Past that, their last bits are dropped
until few enough are left. So it comes out the same however the rows are ordered and shared out.
"""

from dataclasses import dataclass

import numpy as np

from fitline.base.arrays import Floats, Integers

MOST_EXACT = 250_000  # distinct values
MOST_BINS = 25_000  # once there are more


@dataclass(frozen=True)
class Tally:
    """`counts[k]` values have the ordered bits `keys[k]`, once their last `shift` are dropped."""

    keys: Integers
    counts: Integers
    shift: int
    low: float
    high: float

    @staticmethod
    def of(values: Floats) -> Tally:
        keys = np.sort(_flip((values + 0.0).view(np.int64)))  # the sum makes -0 into 0
        low, high = values.min(initial=np.inf), values.max(initial=-np.inf)
        return Tally._pooled(keys, np.ones(len(keys), int), 0, float(low), float(high))

    def __add__(self, other: Tally) -> Tally:
        shift = max(self.shift, other.shift)
        keys = np.concatenate([one.keys >> (shift - one.shift) for one in (self, other)])
        order, counts = np.argsort(keys, kind="stable"), np.append(self.counts, other.counts)
        low, high = min(self.low, other.low), max(self.high, other.high)
        return Tally._pooled(keys[order], counts[order], shift, low, high)

    @staticmethod
    def _pooled(keys: Integers, counts: Integers, shift: int, low: float, high: float) -> Tally:
        if not len(keys):
            return Tally(keys, counts, shift, low, high)
        # Two neighbours stay apart for as long as a bit in which they differ is kept.
        differences, more = (keys[1:] ^ keys[:-1]).view(np.uint64), 0
        if np.count_nonzero(differences) >= (MOST_BINS if shift else MOST_EXACT):
            more = int(np.partition(differences, -MOST_BINS)[-MOST_BINS]).bit_length()
        starts = np.append(0, np.flatnonzero(differences >> np.uint64(more)) + 1)
        return Tally(keys[starts] >> more, np.add.reduceat(counts, starts), shift + more, low, high)

    def quantiles(self, shares: Floats) -> Floats:
        """As R's default, type 7. Within a bin the values are taken to be evenly spread."""
        ends = np.cumsum(self.counts)
        places = shares * (ends[-1] - 1)
        ranks = np.array([np.floor(places), np.ceil(places)])
        bins = ends.searchsorted(ranks, "right")
        keys = self.keys[bins] << self.shift
        first, last = (_flip(k).view(float) for k in (keys, keys + ((1 << self.shift) - 1)))
        below, above = last - (last - first) * (ends[bins] - ranks - 0.5) / self.counts[bins]
        return np.asarray(below + (above - below) * (places - ranks[0])).clip(self.low, self.high)


def _flip(bits: Integers) -> Integers:
    """Between the bits of floats and integers that sort as the floats do, either way."""
    return bits ^ ((bits >> 63) & np.int64(2**63 - 1))
