"""One summary for each fold of a cross-validation, all from a single pass.

A row's fold comes from a seeded hash of its values, so neither the order of the rows nor
the size of the blocks matters. A hash alone would give small data uneven folds, and keep all
copies of a common row together. So while the distinct rows are few they are also kept, to be
dealt out evenly, copies included, in the order of their hashes.
"""

from __future__ import annotations

import zlib
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np

from fitline.base.arrays import Integers
from fitline.summary.block import Block, Dropped, NeedsScreeningError
from fitline.summary.summary import Summary

MOST_DEALT = 4096  # distinct rows


def mix(keys: Any, bits: Any) -> Any:
    """Stir 64 bits into each key, by the multiply and shift of SplitMix64."""
    keys = (keys ^ bits ^ (bits >> np.uint64(32))) * np.uint64(0xBF58476D1CE4E5B9)
    return keys ^ (keys >> np.uint64(31))


def row_keys(block: Block, seed: int) -> Integers:
    start = np.random.SeedSequence(seed).generate_state(1, np.uint64)[0]
    if block.large:
        from fitline.summary.kernels import compiled

        keys = compiled.row_keys(block, start)
    else:
        keys = np.full(block.height, start)
        for column in block.numbers if block.weights is None else [block.weights, *block.numbers]:
            keys = mix(keys, column.astype(np.float64, copy=False).view(np.uint64))
    for indicators in block.indicators:
        names = [zlib.crc32("\0".join(cell.levels).encode()) for cell in indicators.cells]
        keys = mix(keys, np.array(names, np.uint64)[indicators.codes])
        if indicators.values is not None:
            keys = mix(keys, indicators.values.hi.view(np.uint64))
    return np.asarray(mix(keys, start))


class Distinct(NamedTuple):
    """Distinct rows: how often each occurs, by key, and blocks that hold one copy of each."""

    counts: dict[int, int]
    parts: list[tuple[Integers, Block]]


@dataclass(frozen=True)
class Folds:
    summaries: list[Summary]
    distinct: Distinct | None  # None once there are too many

    @staticmethod
    def of(block: Block, count: int, seed: int) -> Folds:
        if block.unscreened and not block.large:  # only the compiled loops can skip rows
            raise NeedsScreeningError
        keys = row_keys(block, seed)
        distinct = None
        if len(np.unique(keys[: 2 * MOST_DEALT])) <= MOST_DEALT:
            if block.unscreened:
                raise NeedsScreeningError
            found, first, counts = np.unique(keys, return_index=True, return_counts=True)
            if len(found) <= MOST_DEALT:
                tally = dict(zip(found.tolist(), counts.tolist(), strict=True))
                distinct = Distinct(tally, [(found, replace(block.take(first), large=False))])
        folds = (((keys >> np.uint64(32)) * np.uint64(count)) >> np.uint64(32)).astype(np.uint16)
        order = np.argsort(folds, kind="stable")
        shares = np.split(order, np.cumsum(np.bincount(folds, minlength=count))[:-1])
        summaries = [Summary.of(block.take(rows)) for rows in shares]
        summaries[0] = replace(summaries[0], dropped=summaries[0].dropped + block.dropped)
        return Folds(summaries, distinct)

    def __add__(self, other: Folds) -> Folds:
        summaries = list(map(add, self.summaries, other.summaries))
        if self.distinct is None or other.distinct is None:
            return Folds(summaries, None)
        counts, parts = dict(self.distinct.counts), list(self.distinct.parts)
        for keys, block in other.distinct.parts:
            if (new := np.flatnonzero([key not in counts for key in keys.tolist()])).size:
                parts.append((keys[new], block.take(new)))
        for key, count in other.distinct.counts.items():
            counts[key] = counts.get(key, 0) + count
        return Folds(summaries, Distinct(counts, parts) if len(counts) <= MOST_DEALT else None)

    def total(self) -> Summary:
        return reduce(add, self.summaries)

    def final(self) -> list[Summary]:
        """The summary of each fold. Of a dealt one, only the products have a meaning."""
        if self.distinct is None:
            return [replace(summary, dropped=Dropped()) for summary in self.summaries]
        size, counts = len(self.summaries), self.distinct.counts
        keys = np.array(sorted(counts), np.uint64)
        ends = np.cumsum([counts[key] for key in keys.tolist()])
        folds = []
        for fold in range(size):
            copies = np.diff((ends + fold) // size, prepend=0)
            blocks = (
                _repeated(block, copies[keys.searchsorted(own)])
                for own, block in self.distinct.parts
            )
            folds.append(reduce(add, map(Summary.of, blocks)))
        return folds


def _repeated(block: Block, copies: Integers) -> Block:
    block, copies = block.take(np.flatnonzero(copies)), copies[copies > 0].astype(float)
    return replace(block, weights=copies if block.weights is None else copies * block.weights)
