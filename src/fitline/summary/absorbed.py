"""What absorbed effects need of the rows: sums by level, and counts by pair of levels.

With the products of the columns, these are the normal equations of the fit with a dummy for
every level. They are about zero and at full precision, so they add as they are.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from fitline.base import limits
from fitline.base.arrays import Floats, Integers
from fitline.base.errors import FitlineError
from fitline.summary.block import Block, Cell
from fitline.summary.double import Double
from fitline.summary.index import Index, Keyed
from fitline.summary.kernels.loops import Loops
from fitline.summary.pairs import Pairs
lazy from fitline.summary.kernels.by_code import sums_by

TILE_ROWS = 8192


@dataclass(frozen=True)
class EffectSums:
    """Of one effect. `sums` is Σ w z, with a row for each level and the constant first."""

    labels: Index
    counts: Integers
    sums: Double

    def widened(self, places: Integers, width: int) -> EffectSums:
        """With its columns at these places among more."""
        if np.array_equal(places, np.arange(width)):
            return self
        _require_room(len(self.labels), width)
        sums = Double.zeros(len(self.labels), width)
        sums[:, places] = self.sums
        return EffectSums(self.labels, self.counts, sums)

    def joined(self, other: EffectSums) -> tuple[EffectSums, Integers]:
        """The sum, and where the other's levels lie in it."""
        labels, places = self.labels.union(other.labels)
        _require_room(len(labels), self.sums.shape[1])
        is_new = places >= len(self.labels)
        new, old = np.flatnonzero(is_new), np.flatnonzero(~is_new)
        counts = np.append(self.counts, other.counts[new])
        at_end = is_new[len(old) :].all()  # as in sorted rows, which saves a copy
        sums = Double.join([self.sums, other.sums[len(old) :] if at_end else other.sums.take(new)])
        for start in range(0, len(old), TILE_ROWS):
            theirs = old[start : start + TILE_ROWS]
            ours = places[theirs]
            counts[ours] += other.counts[theirs]
            sums[ours] = sums.take(ours) + other.sums.take(theirs)
        return EffectSums(labels, counts, sums), places


@dataclass(frozen=True)
class AbsorbedSums:
    """The columns of the sums are the constant, the numeric columns, and then the `cells`."""

    cells: list[Cell]
    effects: list[EffectSums]
    pairs: dict[tuple[int, int], Pairs]  # by the numbers of two effects, the lower first

    @staticmethod
    def of(block: Block) -> AbsorbedSums:
        keyed = [effect.compact() for effect in block.effects]
        pairs = {
            (i, j): Pairs.of(keyed[i], keyed[j], block.weights)
            for i, j in combinations(range(len(keyed)), 2)
        }
        cells = [cell for indicators in block.indicators for cell in indicators.cells]
        return AbsorbedSums(cells, [_effect_sums(block, each, len(cells)) for each in keyed], pairs)

    @property
    def offset(self) -> int:
        """The column of the first cell."""
        return self.effects[0].sums.shape[1] - len(self.cells)

    def pair(self, down: int, across: int) -> Pairs:
        return self.pairs[down, across] if down < across else self.pairs[across, down].transposed()

    def places(self, columns: Sequence[int | Cell]) -> Integers:
        position = {cell: k for k, cell in enumerate(self.cells, self.offset)}
        return np.array([c if isinstance(c, int) else position.get(c, -1) for c in columns], int)

    def __add__(self, other: AbsorbedSums) -> AbsorbedSums:
        cells = list(dict.fromkeys(self.cells + other.cells))
        position = {cell: k for k, cell in enumerate(cells, self.offset)}

        def widened(part: AbsorbedSums) -> list[EffectSums]:
            places = np.array([*range(self.offset), *(position[cell] for cell in part.cells)])
            return [each.widened(places, self.offset + len(cells)) for each in part.effects]

        effects, places = zip(
            *map(EffectSums.joined, widened(self), widened(other), strict=True), strict=True
        )
        pairs = {}
        for (i, j), ours in self.pairs.items():
            shape = len(effects[i].labels), len(effects[j].labels)
            pairs[i, j] = ours.joined(other.pairs[i, j], places[i], places[j], shape)
        return AbsorbedSums(cells, list(effects), pairs)

    def select(
        self, numeric: Integers, slots: Sequence[int], effects: Sequence[int]
    ) -> AbsorbedSums:
        kept = [cell for cell in self.cells if cell.slot in slots]
        columns = np.append(numeric, self.places(kept))
        chosen = (self.effects[k] for k in effects)
        return AbsorbedSums(
            [Cell(slots.index(cell.slot), cell.levels) for cell in kept],
            [EffectSums(each.labels, each.counts, each.sums.take(columns, 1)) for each in chosen],
            {
                (i, j): self.pair(effects[i], effects[j])
                for i, j in combinations(range(len(effects)), 2)
            },
        )


def _effect_sums(block: Block, effect: Keyed, cells: int) -> EffectSums:
    codes, size, weights = effect.codes, len(effect.labels), block.weights
    _require_room(size, 1 + len(block.numbers) + cells)
    ones = np.broadcast_to(1.0, block.height)

    def total(columns: Sequence[Floats], codes: Integers, size: int) -> Double:
        return sums_by(columns, weights, codes, size, Loops.BY_LEVEL in block.loops)

    parts = [total([ones, *block.numbers], codes, size)]
    for j, low in block.lows.items():
        parts[0][:, 1 + j] = parts[0][:, 1 + j] + total([low], codes, size)[:, 0]
    for each in block.indicators:
        values, width = each.values, len(each.cells)
        columns = [ones] if values is None else [values.hi, values.lo]
        sums = total(columns, codes * width + each.codes, size * width).sum()
        parts.append(sums.reshape(size, width))
    counts = parts[0].hi[:, 0] if weights is None else np.bincount(codes, minlength=size)
    sums = Double.join(parts, 1) if block.indicators else parts[0]
    return EffectSums(effect.labels, counts.astype(np.int64), sums)


def _require_room(levels: int, columns: int) -> None:
    if levels * columns > limits.ABSORBED_SUMS:
        raise FitlineError(
            f"An absorbed effect has {levels:,} levels or more and the model {columns:,} columns, "
            f"and the limit on their product is {limits.ABSORBED_SUMS:,}. Absorb any other large "
            "category too."
        )
