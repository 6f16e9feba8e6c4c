"""How rows link the levels of absorbed effects: the singletons, and the degrees of freedom.

Both follow from the counts by level and by pair of levels, so they hold for merged fits too.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, permutations
from typing import Any

import numpy as np
lazy from scipy.sparse import csr_array
lazy from scipy.sparse.csgraph import connected_components

from fitline.base.arrays import Integers, Mask
from fitline.summary.absorbed import AbsorbedSums
from fitline.summary.double import Double
from fitline.summary.index import renumber
from fitline.summary.pairs import as_sparse, table
lazy from fitline.summary.kernels.by_code import sums_by


@dataclass(frozen=True)
class Linkage:
    """A singleton is the only row of a level, or comes to be once other singletons are dropped.

    Its own effect fits it exactly, so it has no bearing on the coefficients.
    """

    sums: AbsorbedSums
    kept: list[Mask]  # for each effect, the levels that still have rows
    singletons: Integers  # a row of their levels for each effect
    singleton_sums: Double  # w and w y for each

    @staticmethod
    def of(sums: AbsorbedSums, response: int) -> Linkage:
        if all(effect.counts.min() > 1 for effect in sums.effects):
            kept = [np.ones(len(effect.counts), bool) for effect in sums.effects]
            return Linkage(sums, kept, np.empty((len(kept), 0), int), Double.zeros(0, 2))
        return _peel(sums, response)

    @property
    def levels(self) -> list[int]:
        return [int(np.count_nonzero(kept)) for kept in self.kept]

    def rank(self, effects: Sequence[int]) -> int:
        """Of the dummies of some effects, with the constant.

        Each connected set of two effects makes one level redundant. That is exact for two effects.
        A further one is held against the larger one that it repeats most, which may miss some.
        """
        order, levels = sorted(effects, key=self.levels.__getitem__, reverse=True), self.levels
        rank = levels[order[0]] if order else 1
        for place, k in enumerate(order[1:], 1):
            rank += levels[k] - max(self._components[min(j, k), max(j, k)] for j in order[:place])
        return rank

    @cached_property
    def _components(self) -> dict[tuple[int, int], int]:
        found = {}
        for (i, j), pairs in self.sums.pairs.items():
            counts, (down, across) = pairs.counts, self.singletons[[i, j]]
            if len(down):
                counts = as_sparse(counts) - table(np.ones(len(down)), down, across, counts.shape)
            if _has_hub(counts, self.levels[i], self.levels[j]):
                found[i, j] = 1
            else:
                found[i, j] = len(np.unique(_connected_sets(counts)[0][self.kept[i]]))
        return found

    @cached_property
    def _sets(self) -> dict[tuple[int, int], tuple[Integers, Integers]]:
        return {key: _connected_sets(pairs.counts) for key, pairs in self.sums.pairs.items()}

    def are_apart(self, codes: Sequence[Integers]) -> Mask:
        """Which rows have levels that no chain of fitted rows links, whose sum is unknown."""
        apart = np.zeros(len(codes[0]), bool)
        for i, j in combinations(range(len(codes)), 2):
            down, across = self._sets[i, j]
            apart |= down[codes[i]] != across[codes[j]]
        return apart


def _has_hub(counts: Any, down: int, across: int) -> bool:
    """Whether some level meets all of the other effect, as a person who is seen every year does."""
    if down < across:
        return _has_hub(counts.T, across, down)
    return bool(((counts[:1000] > 0).sum(1) == across).any())


def _connected_sets(counts: Any) -> tuple[Integers, Integers]:
    """The number of the set of each level down the table, and of each across it."""
    counts = as_sparse(counts)
    if counts.format == "csc":
        return _connected_sets(counts.T)[::-1]
    # Levels across are linked if they follow each other in a row.
    size, starts, filled = counts.shape[1], counts.indptr[:-1], np.diff(counts.indptr) > 0
    follows = np.ones(counts.nnz, bool)
    follows[starts[filled]] = False
    ends = np.flatnonzero(follows)
    links = (np.ones(len(ends), bool), (counts.indices[ends - 1], counts.indices[ends]))
    across = connected_components(csr_array(links, (size, size)), directed=False)[1]
    down = np.full(len(starts), -1)
    down[filled] = across[counts.indices[starts[filled]]]
    return down, across


def _peel(sums: AbsorbedSums, response: int) -> Linkage:
    """Drop singletons until none is left, at a cost that follows their number.

    Each level keeps the sum of its rows' codes in every other effect. With one row left, those
    sums are that row's other levels.
    """
    effects = range(len(sums.effects))
    counts = [effect.counts.copy() for effect in sums.effects]
    totals = [effect.sums.take(np.array([0, response]), 1) for effect in sums.effects]
    partners = {
        (i, j): (sums.pair(i, j).counts @ np.arange(float(len(counts[j])))).astype(np.int64)
        for i, j in permutations(effects, 2)
    }
    waiting = [np.flatnonzero(each == 1) for each in counts]
    dropped, dropped_sums = [], []
    while any(map(len, waiting)):
        i = int(np.argmax([len(each) for each in waiting]))
        lone, waiting[i] = waiting[i][counts[i][waiting[i]] == 1], np.empty(0, int)
        codes = np.array([lone if j == i else partners[i, j][lone] for j in effects])
        own, counts[i][lone] = totals[i].take(lone), 0
        for j in (j for j in effects if j != i):
            np.subtract.at(counts[j], codes[j], 1)
            for k in (k for k in effects if k != j):
                np.subtract.at(partners[j, k], codes[j], codes[k])
            used, places = renumber(codes[j], len(counts[j]))
            taken = sums_by([*own.hi.T, *own.lo.T], None, places, len(used))
            totals[j][used] = totals[j].take(used) - taken[:, :2] - taken[:, 2:]
            waiting[j] = np.append(waiting[j], used[counts[j][used] == 1])
        dropped.append(codes)
        dropped_sums.append(own)
    kept = [each > 0 for each in counts]
    return Linkage(sums, kept, np.hstack(dropped), Double.join(dropped_sums))
