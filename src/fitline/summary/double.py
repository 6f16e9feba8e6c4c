"""Arrays with about 32 digits: each number is the unevaluated sum of two float64s.

Sums and products use the error-free transformations of Knuth and Dekker. Matrix products
run on BLAS by Ozaki's splitting: numbers are cut into slices so short that their products,
and the sums of those, need no rounding.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fitline.base.arrays import Floats, Integers, Mask
from fitline.summary.kernels.product import product

ALL_SLICES = 4  # a fifth would add nothing that two float64s can hold
PANEL = 2**15  # numbers of a large matrix that are sliced at a time, so as to stay in the cache


def two_sum(a: Any, b: Any) -> tuple[Any, Any]:
    """The rounded sum, and its exact error."""
    total = a + b
    b_part = total - a
    return total, (a - (total - b_part)) + (b - b_part)


def two_product(a: Any, b: Any) -> tuple[Any, Any]:
    """The rounded product, and its exact error, from halves of 26 bits."""
    rounded = a * b
    a_big, b_big = a * 134217729.0, b * 134217729.0
    a_top, b_top = a_big - (a_big - a), b_big - (b_big - b)
    a_end, b_end = a - a_top, b - b_top
    return rounded, ((a_top * b_top - rounded) + a_top * b_end + a_end * b_top) + a_end * b_end


def round_to(values: Any, grid: Any) -> Any:
    """Round to multiples of `grid`, a power of two above 2⁻⁵¹ times the values."""
    pivot = grid * (1.5 * 2.0**52)
    rounded = values + pivot
    rounded -= pivot
    return rounded


def power_above(values: Floats) -> Floats:
    """The least power of two that exceeds each magnitude; 1 for a zero."""
    return np.ldexp(1.0, np.frexp(values)[1])


def sum_by(values: Floats, codes: Integers, size: int) -> Floats:
    return np.asarray(np.bincount(codes, values, size), float)


def slice_bits(length: int) -> int:
    """The most bits a slice can have if `length` products of slices are to add exactly."""
    return (53 - (length - 1).bit_length()) // 2


class Double:
    """An array of numbers `hi + lo`, where `hi` is the nearest float64.

    >>> third = Double.of(1.0) / 3.0
    >>> bool(abs((third * 3.0 - 1.0).hi) < 1e-31)
    True
    """

    __slots__ = ("hi", "lo")
    __array_ufunc__ = None  # NumPy must not treat one of these as an object scalar

    def __init__(self, hi: Floats, lo: Floats) -> None:
        self.hi = hi
        self.lo = lo

    @staticmethod
    def of(values: Double | Floats | float) -> Double:
        if isinstance(values, Double):
            return values
        hi = np.asarray(values, dtype=np.float64)
        return Double(hi, np.zeros(hi.shape))

    @staticmethod
    def zeros(*shape: int) -> Double:
        return Double(np.zeros(shape), np.zeros(shape))

    @staticmethod
    def join(parts: Sequence[Double], axis: int = 0) -> Double:
        hi = np.concatenate([part.hi for part in parts], axis)
        return Double(hi, np.concatenate([part.lo for part in parts], axis))

    @staticmethod
    def difference(a: Floats, b: Floats) -> Double:
        """`a - b`, exactly."""
        return Double(*two_sum(a, -b))

    @staticmethod
    def _normalised(big: Floats, small: Floats) -> Double:
        hi = big + small
        return Double(hi, small - (hi - big))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.hi.shape

    @property
    def mT(self) -> Double:  # noqa: N802 - NumPy's name for the transpose of stacked matrices
        return Double(self.hi.mT, self.lo.mT)

    def copy(self) -> Double:
        return Double(self.hi.copy(), self.lo.copy())

    def reshape(self, *shape: int) -> Double:
        return Double(self.hi.reshape(shape), self.lo.reshape(shape))

    def scaled(self, power_of_two: Floats | Mask | float) -> Double:
        return Double(self.hi * power_of_two, self.lo * power_of_two)

    def __getitem__(self, index: Any) -> Double:
        return Double(self.hi[index], self.lo[index])

    def take(self, places: Integers, axis: int = 0) -> Double:
        """As indexing by an array, but quicker."""
        return Double(self.hi.take(places, axis), self.lo.take(places, axis))

    def __setitem__(self, index: Any, value: Double) -> None:
        self.hi[index] = value.hi
        self.lo[index] = value.lo

    def __neg__(self) -> Double:
        return Double(-self.hi, -self.lo)

    def __add__(self, other: Double | Floats | float) -> Double:
        if not isinstance(other, Double):
            total, error = two_sum(self.hi, other)
            return self._normalised(total, error + self.lo)
        total, error = two_sum(self.hi, other.hi)
        return self._normalised(total, error + (self.lo + other.lo))

    def __sub__(self, other: Double | Floats | float) -> Double:
        return self + -other

    def __mul__(self, other: Double | Floats | float) -> Double:
        if not isinstance(other, Double):
            rounded, error = two_product(self.hi, other)
            return self._normalised(rounded, error + self.lo * other)
        rounded, error = two_product(self.hi, other.hi)
        return self._normalised(rounded, error + (self.hi * other.lo + self.lo * other.hi))

    def __truediv__(self, other: Double | Floats | float) -> Double:
        other = Double.of(other)
        first = self.hi / other.hi
        return self._normalised(first, (self - other * first).hi / other.hi)

    def __matmul__(self, other: Double) -> Double:
        return inner(self, other.mT)

    def sqrt(self) -> Double:
        """The root of positive numbers, by one Newton step from float64's."""
        root = np.sqrt(self.hi)
        return self._normalised(root, (self - Double(*two_product(root, root))).hi / (2 * root))

    def sum(self) -> Double:
        """Sum along the last axis."""
        heads, rests = self._cut(3, bits=51 - self.shape[-1].bit_length())
        total, error = two_sum(heads[0].sum(-1), heads[1].sum(-1))
        return self._normalised(total, error + rests[2].sum(-1))

    def sum_by(self, codes: Integers, size: int) -> Double:
        """Sum a vector by code. Each sum has a grid of its own, on which it is exact."""
        grid = power_above(sum_by(np.abs(self.hi), codes, size)) * 2.0**-51
        head = round_to(self.hi, grid[codes])
        total = Double.difference(sum_by(head, codes, size), sum_by(head - self.hi, codes, size))
        return total + sum_by(self.lo, codes, size)

    def _cut(self, slices: int, bits: int) -> tuple[list[Floats], list[Floats]]:
        """Heads of `bits` bits on one grid a row, and what is left after 0, 1, … of them."""
        grid = power_above(np.abs(self.hi).max(-1, keepdims=True, initial=0.0))
        heads, rests, rest = [], [self.hi], self.hi
        for _ in range(slices - 1):
            grid = grid * 2.0**-bits
            heads.append(round_to(rest, grid))
            rest = rest - heads[-1]
            rests.append(rest + self.lo)
        return heads, rests


def inner(a: Double, b: Double, slices: int = ALL_SLICES) -> Double:
    """`a @ b.mT`. Each slice after the first adds about 21 bits to float64's 53."""
    length, outputs = a.shape[-1], a.shape[-2] * b.shape[-2]
    if length * outputs <= 4096:
        return (a[..., :, None, :] * b[..., None, :, :]).sum()
    if b is not a and b.hi.ndim == 2 and a.shape[-2] < 16:
        step = 1 + PANEL // length
        panels = (b[start : start + step] for start in range(0, len(b.hi), step))
        return Double.join([_sliced(a, panel, slices) for panel in panels], axis=-1)
    return _sliced(a, b, slices)


def _sliced(a: Double, b: Double, slices: int) -> Double:
    bits = slice_bits(a.shape[-1])
    a_heads, a_rests = a._cut(slices, bits)
    b_heads, b_rests = (a_heads, a_rests) if b is a else b._cut(slices, bits)
    # The small products may round. They go first, and the exact ones follow by rising size.
    small = product(a_rests[-1], b.hi)
    for head, rest in zip(a_heads, reversed(b_rests), strict=False):
        small += product(head, rest)
    total = Double.of(small)
    for order in reversed(range(slices - 1)):
        exact: list[Floats] = []
        for i in range(order + 1):
            j = order - i
            exact.append(exact[j].mT if b is a and j < i else product(a_heads[i], b_heads[j]))
            total = total + exact[i]
    return total
