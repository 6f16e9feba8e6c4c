"""The cross-products of every window of a series, by running sums that only ever add.

Rows are cut into blocks as long as a window. A window is then the end of one block and the
start of the next, so it is a suffix sum plus a prefix sum. Both are taken about the row where
the blocks meet, which lies in the window. So a row that has left a window leaves no trace.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from fitline.base.arrays import Floats, Integers
from fitline.summary.double import Double
from fitline.summary.gram import Gram


class Series(NamedTuple):
    """Rows in order of time. They lie along the last axis of each field."""

    numbers: Floats  # [X y], without the constant
    lows: Floats  # their low parts; it has no columns if none is computed
    weights: Floats
    times: Floats
    groups: Integers

    @staticmethod
    def join(parts: Sequence[Series]) -> Series:
        return Series._make(np.concatenate(each, -1) for each in zip(*parts, strict=True))

    @property
    def height(self) -> int:
        return len(self.times)

    def take(self, rows: Integers) -> Series:
        return Series._make(each.take(rows, -1) for each in self)

    def shifted(self, rows: Integers, origin: Floats) -> Double:
        """[1 X y] less the origin. The last row stands in for any beyond it."""
        z = Double.of(np.ones((1 + len(self.numbers), *rows.shape)))
        z[1:] = Double.difference(self.numbers.take(rows, -1, mode="clip"), origin[1:])
        if len(self.lows):
            z[1:] = z[1:] + self.lows.take(rows, -1, mode="clip")
        return z

    def shifted_in_float64(self, rows: Integers, origin: Floats) -> Floats:
        z = np.ones((1 + len(self.numbers), *rows.shape))
        z[1:] = self.numbers.take(rows, -1, mode="clip") - origin[1:]
        if len(self.lows):
            z[1:] += self.lows.take(rows, -1, mode="clip")
        return z

    def origins(self, rows: Integers, intercept: bool) -> Floats:
        """These rows as origins. Without an intercept nothing could absorb a shift."""
        origin = np.zeros((1 + len(self.numbers), *rows.shape))
        if intercept:
            origin[1:] = self.numbers[:, rows]
        return origin


class Sums(NamedTuple):
    """A `Gram` for each window, but with the windows on the last axis, where NumPy is fast."""

    origin: Floats
    products: Double  # only the upper triangle is filled

    def take(self, windows: Integers) -> Sums:
        return Sums(self.origin.take(windows, -1), self.products.take(windows, -1))

    def gram(self) -> Gram:
        hi, lo = (np.tril(each.T) for each in (self.products.hi, self.products.lo))
        return Gram(self.origin.T, Double(hi + np.tril(hi, -1).mT, lo + np.tril(lo, -1).mT))


def sliding(series: Series, size: int, joints: Integers, intercept: bool) -> Sums:
    """Of the `size` windows that end at each joint and at the rows after it."""
    width = 1 + len(series.numbers)
    products = Double.zeros(width, width, len(joints), size)
    origin = _slide(series, joints, intercept, series.shifted, products)
    return Sums(origin, products.reshape(width, width, -1))


def sliding_in_float64(
    series: Series, size: int, joints: Integers, intercept: bool
) -> tuple[Floats, Floats]:
    """Each window's origin, and the upper triangle of its products, of the model's columns."""
    width, first = 1 + len(series.numbers), 0 if intercept else 1
    products = np.empty((width, width, len(joints), size))
    origin = _slide(series, joints, intercept, series.shifted_in_float64, products)
    return origin[first:], products.reshape(width, width, -1)[first:, first:]


def _slide(
    series: Series, joints: Integers, intercept: bool, shifted: Callable[..., Any], products: Any
) -> Floats:
    """Fill the products, in the precision that they and `shifted` have, and give the origins."""
    size = products.shape[-1]
    steps = np.arange(size)[:, None]
    rows = np.stack([joints + steps, joints - steps])  # blocks lie side by side, to add at once
    weights = series.weights.take(rows, mode="clip")
    weights[1, 0] = 0.0  # the joint counts in the prefix alone
    origin = series.origins(joints, intercept)
    z = shifted(rows, origin[:, None, None])
    for i in range(len(origin)):
        sums = (z[i:] * (z[i] * weights)).mT
        _accumulate(sums)
        prefix, suffix = sums[:, 0], sums[:, 1, :, ::-1]
        products[i, i:] = prefix + suffix
    return origin.repeat(size, -1)


class Growing:
    """The sums of all of each group's rows so far, about its first, in double-double."""

    def __init__(self, groups: int, width: int, intercept: bool) -> None:
        self._intercept, self._origins = intercept, np.zeros((width, groups))
        self._totals = Double.zeros(width, width, groups)

    def add(self, series: Series, rows: Integers) -> Sums:
        """Of the window that ends at each of these rows, among which each group's lie together."""
        groups = series.groups[rows]
        firsts = np.flatnonzero(np.diff(groups, prepend=-1))
        lasts, present = np.append(firsts[1:], len(rows)) - 1, groups[firsts]
        new = firsts[self._totals.hi[0, 0, present] == 0]
        self._origins[:, groups[new]] = series.origins(rows[new], self._intercept)
        origin = self._origins[:, groups]
        z, weights = series.shifted(rows, origin), series.weights[rows]
        products = Double.zeros(len(origin), *origin.shape)
        for i in range(len(origin)):
            sums = z[i:] * (z[i] * weights)
            sums[:, firsts] += self._totals[i, i:][:, present]
            _accumulate(sums, groups if len(present) > 1 else None)
            products[i, i:] = sums
        self._totals[..., present] = products[..., lasts]
        return Sums(origin, products)


def _accumulate(terms: Any, groups: Integers | None = None) -> None:
    """Running sums along the last axis, in place, that start afresh with each group.

    They are added by pairs, as in Brent and Kung's adder, which takes 2 log n operations on arrays.
    """

    def add(later: slice, earlier: slice) -> None:
        if groups is None:
            terms[..., later] += terms[..., earlier]
        else:
            terms[..., later] += terms[..., earlier].scaled(groups[later] == groups[earlier])

    if terms.shape[-1] > 1:
        odd, even = slice(1, None, 2), slice(2, None, 2)
        add(odd, slice(0, -1, 2))
        _accumulate(terms[..., odd], None if groups is None else groups[odd])
        add(even, slice(1, -1, 2))
