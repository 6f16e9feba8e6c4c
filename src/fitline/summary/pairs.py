"""The rows, and their weight, for each pair of levels of two absorbed effects."""

from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from scipy import sparse

from fitline.base.arrays import Floats, Integers
from fitline.summary.double import two_sum
from fitline.summary.index import Keyed, renumber
lazy from fitline.summary.kernels.by_code import sums_by

Shape = tuple[int, int]
DENSE = 12  # cells for each pair that occurs: a count mostly takes one byte, and a sparse entry 12


@dataclass(frozen=True)
class Pairs:
    """Tables with the levels of one effect down, and those of another across."""

    counts: Any  # sparse; or an array of small integers if well filled, as people by years are
    parts: tuple[Any, ...] = ()  # if there are weights, the high and the low part of their sums

    @staticmethod
    def of(down: Keyed, across: Keyed, weights: Floats | None) -> Pairs:
        shape, rows = (len(down.labels), len(across.labels)), len(down.codes)
        cells, size = down.codes * shape[1] + across.codes, shape[0] * shape[1]
        if size <= DENSE * rows:
            tally = np.bincount(cells, minlength=size).reshape(shape)
            counts = tally.astype(np.min_scalar_type(tally.max(initial=0)))
        else:
            counts = table(np.ones(rows), down.codes, across.codes, shape)
        if weights is None:
            return Pairs(counts)
        used, codes = renumber(cells, size)
        sums, places = sums_by([weights], None, codes, len(used)), np.divmod(used, shape[1] or 1)
        return Pairs(counts, tuple(table(p[:, 0], *places, shape) for p in (sums.hi, sums.lo)))

    @property
    def weights(self) -> tuple[Any, ...]:
        """Tables that add up to the weight of each pair."""
        return self.parts or (self.counts,)

    def transposed(self) -> Pairs:
        return Pairs(self.counts.T, tuple(part.T for part in self.parts))

    def joined(self, other: Pairs, down: Integers, across: Integers, shape: Shape) -> Pairs:
        """The sum, in which the other's levels lie at these places."""

        def aligned(ours: Any, theirs: Any) -> tuple[Any, Any]:
            ours, theirs = as_sparse(ours), as_sparse(theirs).tocoo(copy=False)
            ours.resize(shape)
            return ours, table(theirs.data, down.take(theirs.row), across.take(theirs.col), shape)

        both = self.counts, other.counts
        dense = all(isinstance(each, np.ndarray) for each in both)
        if dense and shape[0] * shape[1] <= DENSE * sum(map(np.count_nonzero, both)):
            counts = _dense_sum(*both, down, across, shape)
        else:
            ours, theirs = aligned(*both)
            counts = ours + theirs
        if not (self.parts or other.parts):
            return Pairs(counts)
        total, error = two_sum(*aligned(self.weights[0], other.weights[0]))
        lows = aligned(
            *(each.parts[1] if each.parts else 0 * each.counts for each in (self, other))
        )
        return Pairs(counts, (total, error + lows[0] + lows[1]))


def _dense_sum(ours: Any, theirs: Any, down: Integers, across: Integers, shape: Shape) -> Any:
    counts = np.zeros(shape, np.min_scalar_type(int(ours.max()) + int(theirs.max())))
    counts[: ours.shape[0], : ours.shape[1]] = ours
    rows = counts.take(down, 0)
    in_order = np.array_equal(across, np.arange(shape[1]))
    rows[:, slice(None) if in_order else across] += theirs.astype(counts.dtype)
    counts[down] = rows
    return counts


def table(values: Floats, down: Integers, across: Integers, shape: Shape) -> Any:
    """Values summed by their two codes. It is sparse, and compressed along its longer side."""
    kind = sparse.csr_array if shape[0] >= shape[1] else sparse.csc_array
    return kind((values, (down.astype(np.int32), across.astype(np.int32))), shape=shape)


def as_sparse(given: Any) -> Any:
    """A table that can be resized without changing the one given."""
    if not isinstance(given, np.ndarray):
        return type(given)(given)
    down, across = given.nonzero()
    return table(given[down, across].astype(float), down, across, given.shape)
