"""One summary for each fold of a cross-validation, all from a single pass.

A row's fold comes from a seeded hash of its values, so the order of the rows does not matter.
Copies of a row go to the next folds in turn, or else a common row would fill one fold. A hash
would also give small data uneven folds. So while the distinct rows are few they wait, to be
dealt out evenly at the end, in the order of their hashes.
"""

import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import chain
from operator import add
from typing import NamedTuple

import numpy as np

from fitline.base import limits
from fitline.base.arrays import Integers
from fitline.base.errors import FitlineError
from fitline.summary.block import Block, Dropped
from fitline.summary.kernels.loops import Loops
from fitline.summary.summary import Summary
lazy from fitline.summary.kernels import compiled, hashing

MOST_WAITING = 4096  # distinct rows
LEAST_SAVED = 5  # rows in a fold; the sums of fewer would give those rows away


def row_keys(block: Block, seed: int) -> Integers:
    start = np.random.SeedSequence(seed).generate_state(1, np.uint64)[0]
    keys = (compiled if Loops.PRODUCTS in block.loops else hashing).row_keys(block, start)
    for indicators in block.indicators:
        names = [zlib.crc32("\0".join(cell.levels).encode()) for cell in indicators.cells]
        keys = hashing.mix(keys, np.array(names, np.uint64)[indicators.codes])
        if indicators.values is not None:
            keys = hashing.mix(keys, indicators.values.hi.view(np.uint64))
    return np.asarray(hashing.mix(keys, start))


class Distinct(NamedTuple):
    """Distinct rows: how often each occurs, by key, and blocks that hold one copy of each."""

    counts: Counter[int]
    parts: list[tuple[Integers, Block]]

    def joined(self, other: Distinct) -> Distinct:
        parts = list(self.parts)
        for keys, block in other.parts:
            new = np.flatnonzero([key not in self.counts for key in keys.tolist()])
            if new.size:
                parts.append((keys[new], block.take(new)))
        return Distinct(self.counts + other.counts, parts)

    def deal(self, count: int, evenly: bool) -> list[Summary]:
        """Give the copies of each row to successive folds."""
        keys = np.array(sorted(self.counts), np.uint64)
        copies = np.array([self.counts[key] for key in keys.tolist()])
        first = _hashed_fold(keys, count).astype(int)
        if evenly:  # too few rows to go round must not always go to the same folds
            first = (0 if copies.sum() >= count else first[0]) - np.cumsum(copies)
        folds = []
        for fold in range(count):
            shares = copies // count + ((fold - first) % count < copies % count)
            parts = (_repeated(block, shares[keys.searchsorted(own)]) for own, block in self.parts)
            folds.append(reduce(add, parts))
        return folds


@dataclass(frozen=True)
class Folds:
    count: int
    total: Summary
    dealt: list[Summary]  # empty while all the rows are waiting
    waiting: Distinct

    @staticmethod
    def of(block: Block, count: int, seed: int) -> Folds:
        _require_room(count, len(block.numbers) + sum(len(s.cells) for s in block.indicators))
        block = block.gathered()
        keys = row_keys(block, seed)
        distinct = 1 + np.count_nonzero(np.diff(np.sort(keys)))
        if distinct <= MOST_WAITING:
            block = replace(block, names=())  # rows that wait must have no gaps
            found, first, counts = np.unique(keys, return_index=True, return_counts=True)
            tally = Counter(dict(zip(found.tolist(), counts.tolist(), strict=True)))
            waiting = Distinct(tally, [(found, block.take(first))])
            return Folds(count, Summary.of(block), [], waiting)
        folds = _hashed_fold(keys, count)
        if distinct < len(keys):
            folds = (folds + _earlier_copies(keys)) % count
        order = np.argsort(folds.astype(np.uint16), kind="stable")
        shares = np.split(order, np.cumsum(np.bincount(folds, minlength=count))[:-1])
        dealt = [Summary.of(block.view(rows)) for rows in shares]
        total = reduce(add, dealt)
        if distinct - (block.height - total.n) <= MOST_WAITING:
            # The usable rows may be few enough to wait, which only screening them can tell.
            total = replace(total, log_weights=np.nan)
        total = replace(total, dropped=total.dropped + block.dropped)
        return Folds(count, total, dealt, Distinct(Counter(), []))

    @property
    def is_defined(self) -> bool:
        return self.total.is_defined

    def __add__(self, other: Folds) -> Folds:
        total, dealt = self.total + other.total, add_folds(self.dealt, other.dealt)
        _require_room(self.count, len(total.rounding) + len(total.cells))
        waiting = self.waiting.joined(other.waiting)
        if len(waiting.counts) <= MOST_WAITING:
            return Folds(self.count, total, dealt, waiting)
        dealt = add_folds(dealt, waiting.deal(self.count, evenly=False))
        return Folds(self.count, total, dealt, Distinct(Counter(), []))

    def final(self) -> list[Summary]:
        """The summary of each fold. Only its count and its products have a meaning."""
        folds = self.dealt
        if self.waiting.counts:
            folds = add_folds(folds, self.waiting.deal(self.count, evenly=not folds))
        folds = folds or [self.total] * self.count  # there are no rows
        return [replace(fold, dropped=Dropped()) for fold in folds]


def add_folds(first: list[Summary], second: list[Summary]) -> list[Summary]:
    if first and second:
        return list(map(add, first, second, strict=True))
    return first or second


def join_folds(first: list[Summary], second: list[Summary]) -> list[Summary]:
    """The folds of two models. If saving has pooled each into one, those two are kept apart."""
    folds = add_folds(first, second)
    if sum(fold.n > 0 for fold in folds) == 1:
        return add_folds(first, second[-1:] + second[:-1])
    return folds


def splits(folds: Sequence[Summary]) -> Iterator[tuple[Summary, Summary]]:
    """Each fold's training set, and the fold. Only sums are taken, so nothing cancels."""
    tree = [list(folds)]
    while len(level := tree[-1]) > 2:
        tree.append([reduce(add, level[k : k + 2]) for k in range(0, len(level), 2)])

    def below(depth: int, node: int, outside: list[Summary]) -> Iterator[tuple[Summary, Summary]]:
        pair = tree[depth][2 * node : 2 * node + 2]
        for k, own in enumerate(pair):
            others = reduce(add, chain(outside, pair[:k], pair[k + 1 :]))
            if depth:
                yield from below(depth - 1, 2 * node + k, [others])
            else:
                yield others, own

    return below(len(tree) - 1, 0, [])


def pool_small(folds: Sequence[Summary]) -> dict[int, Summary]:
    """The folds by number, with each that is too small to be saved joined to a neighbour."""
    pools: dict[int, Summary] = {}
    for number, fold in enumerate(folds):
        last = max(pools, default=None)
        if last is not None and pools[last].n < LEAST_SAVED:
            pools[last] += fold
        elif fold.n:
            pools[number] = fold
    if len(pools) > 1 and pools[max(pools)].n < LEAST_SAVED:
        _, rest = pools.popitem()
        pools[max(pools)] += rest
    return pools


def _hashed_fold(keys: Integers, count: int) -> Integers:
    return (((keys >> np.uint64(32)) * np.uint64(count)) >> np.uint64(32)).view(np.int64)


def _earlier_copies(keys: Integers) -> Integers:
    """For each row, a count from 0 among the rows that have its key."""
    order, places = np.argsort(keys), np.arange(len(keys))
    ordered = keys[order]
    starts = np.where(np.append(True, ordered[1:] != ordered[:-1]), places, 0)
    counts = np.empty_like(places)
    counts[order] = places - np.maximum.accumulate(starts)
    return counts


def _repeated(block: Block, copies: Integers) -> Summary:
    block, weights = block.take(np.flatnonzero(copies)), copies[copies > 0].astype(float)
    if block.weights is not None:
        weights *= block.weights
    return replace(Summary.of(replace(block, weights=weights)), n=int(copies.sum()))


def _require_room(count: int, columns: int) -> None:
    if count * columns**2 > limits.FOLD_PRODUCTS:
        raise FitlineError(
            f"{count:,} folds of {columns:,} columns or more, counting one for each level, are too "
            f"many: folds times columns squared may be {limits.FOLD_PRODUCTS:,} at most. Give a "
            "smaller --cv."
        )
