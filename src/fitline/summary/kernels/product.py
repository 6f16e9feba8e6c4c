"""`a @ b.T` for a few long rows, in the way that BLAS does fastest."""

import functools

import numpy as np

from fitline.base.arrays import Floats, Mask

# OpenBLAS multiplies without first copying its operands, up to so many results and multiplications.
FEW_RESULTS, FEW_MULTIPLICATIONS = 1_200, 10**6
FEW_SYMMETRIC = 24**2  # results, beyond which the routine that skips half of them wins
LOCK_HELD = 500  # NumPy keeps the interpreter's lock while it works out so few results
SHORTEST = 256  # numbers in a piece of a row


def product(a: Floats, b: Floats) -> Floats:
    """The rows are cut into pieces, whose products are added. Short sums also round less."""
    length, results = a.shape[-1], a.shape[-2] * b.shape[-2]
    most = FEW_SYMMETRIC if b is a else FEW_RESULTS
    if a.ndim > 2 or b.ndim > 2 or not 1 < results <= most or length < 4 * SHORTEST:
        return np.asarray(a @ b.mT)
    if b is a:  # or NumPy would call the routine for symmetric products, which is slow for these
        found = np.empty((len(a), len(a)))
        found[1:], found[0, 0] = product(a[1:], a), a[0].dot(a[0])
        above = _above(len(a))
        found[above] = found.T[above]
        return found
    unlocked = max(length // (1 + LOCK_HELD // results), SHORTEST)
    piece = power_below(min(unlocked, FEW_MULTIPLICATIONS // results))
    whole = length - length % piece
    left, right = (each[:, :whole].reshape(len(each), -1, piece).swapaxes(0, 1) for each in (a, b))
    found = (left @ right.mT).sum(0)
    return found + a[:, whole:] @ b[:, whole:].T if whole < length else found


def power_below(number: int) -> int:
    """The greatest power of two that is not above a number, and at least 1."""
    return 1 << max(number.bit_length() - 1, 0)


@functools.cache
def _above(size: int) -> Mask:
    return ~np.tri(size, dtype=bool)
