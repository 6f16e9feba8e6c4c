"""Least squares on many windows in float64, with a bound that says where ten digits are left.

Windows lie along the last axis of each array. The same code serves NumPy, which takes them all
at once, and Numba, which makes vector instructions of each loop over `_windows`.
"""

import functools
from typing import Any

import numpy as np
lazy from numba.extending import overload, register_jitable

from fitline.base.arrays import Floats, Mask
lazy from fitline.summary.kernels.jit import jit

TOLERANCE = 1e-10
ERROR = 2e-15  # of float64 products and their elimination, relative to the columns' lengths
RANGE = 1e100  # sums of squares within this factor of 1 have ratios that float64 can hold


def solve(
    a: Floats, origin: Floats, rounding: Floats, df: Floats, intercept: bool
) -> tuple[Floats, Mask]:
    """The coefficients, their standard errors and R², and whether they can be trusted.

    `a` has the products of [X y] about the origin in its upper triangle, and is overwritten.
    """
    p = len(a) - 1
    squares, noise = np.empty(origin.shape), np.empty(origin.shape)
    for k in range(p + 1):
        for w in _windows(a):  # without an intercept the origin is zero
            squares[k, w] = a[k, k, w]
            noise[k, w] = rounding[k] ** 2 * (a[k, k, w] + a[0, 0, w] * origin[k, w] ** 2)
    left = _eliminate(a)
    rss, inverse = left[p], np.zeros(origin.shape)  # the diagonal of (XᵀWX)⁻¹
    for j in range(p):
        _inverse_diagonal(a, left, j, inverse[j])
    doubt = _doubt(a, left, inverse, squares, noise)
    if intercept:  # move it from the origin to zero
        for k in range(p + 1):
            for j in range(1, k + 1):
                for w in _windows(a):
                    a[k, 0, w] -= a[k, j, w] * origin[j, w]
        _inverse_diagonal(a, left, 0, inverse[0])

    figures, sound = np.zeros((2 * p + 1, len(df))), np.ones(len(df), np.bool_)
    coefficients, errors, r_squared = figures[:p], figures[p:], figures[2 * p]
    for k in range(p):
        for w in _windows(a):
            coefficients[k, w] = -a[p, k, w]
            errors[k, w] = np.sqrt(rss[w] / df[w] * inverse[k, w])
        for w in _windows(a):
            # A coefficient that passes through zero is held only to a tenth of its standard error.
            size = np.maximum(np.abs(coefficients[k, w]), errors[k, w] / 10)
            sound[w] &= doubt[w] * np.sqrt(inverse[k, w]) < TOLERANCE * size
    for k in range(int(intercept), p):
        for w in _windows(a):
            r_squared[w] += a[k, p, w] ** 2 / left[k, w]
    for w in _windows(a):
        r_squared[w] /= r_squared[w] + rss[w]
    for k in range(p):
        for w in _windows(a):  # a constant column is collinear for sure, and made every figure NaN
            sound[w] |= squares[k, w] == 0
    return figures, sound


def _eliminate(a: Floats) -> Floats:
    """Gaussian elimination in place. Gives the squares that earlier columns leave of each.

    Row i, up to the diagonal, then holds the weights on the columns that make that remainder.
    """
    left = np.empty(a.shape[1:])
    for k in range(len(a)):
        for w in _windows(a):
            left[k, w], a[k, k, w] = a[k, k, w], 1.0
        for i in range(k + 1, len(a)):
            for w in _windows(a):
                a[i, k, w] = -a[k, i, w] / left[k, w]
            for j in range(len(a)):
                if j < k or j >= i:
                    for w in _windows(a):
                        a[i, j, w] += a[i, k, w] * a[k, j, w]
    return left


def _inverse_diagonal(a: Floats, left: Floats, j: int, entry: Floats) -> None:
    entry[:] = 0.0
    for k in range(j, len(a) - 1):
        for w in _windows(a):
            entry[w] += a[k, j, w] ** 2 / left[k, w]


def _doubt(a: Floats, left: Floats, inverse: Floats, squares: Floats, noise: Floats) -> Floats:
    """A coefficient's error over the root of its inverse; infinite where other figures are poor.

    To first order, rss is off by ERROR·reach, the inverse by ERROR·inflation of itself, and a
    coefficient by ERROR·√(reach·inflation) times the root of its inverse.
    """
    p, count = len(a) - 1, a.shape[-1]
    reach, inflation, rounded = np.zeros(count), np.zeros(count), np.zeros(count)
    rss, sound, doubt = left[p], np.ones(count, np.bool_), np.empty(count)
    for k in range(p + 1):
        for w in _windows(a):
            reach[w] += a[p, k, w] ** 2 * squares[k, w]
            inflation[w] += inverse[k, w] * squares[k, w]
        for w in _windows(a):
            rounded[w] += (a[p, k, w] ** 2 / rss[w] + inverse[k, w]) * noise[k, w]
            sound[w] &= (left[k, w] > 1 / RANGE) & (squares[k, w] < RANGE)
    for w in _windows(a):
        sound[w] &= ERROR * np.maximum(reach[w] / rss[w], inflation[w]) < TOLERANCE
        # Whether a column or a scatter is only the rounding of the data is for the precise solve.
        sound[w] &= rounded[w] < 0.01
    for w in _windows(a):
        doubt[w] = ERROR * np.sqrt(reach[w] * inflation[w]) / sound[w]
    return doubt


def _windows(a: Floats) -> Any:
    return [...]


@functools.cache
def compiled_solve() -> Any:
    overload(_windows, inline="always", strict=False)(lambda a: lambda a: range(a.shape[-1]))
    for function in (_eliminate, _inverse_diagonal, _doubt):
        register_jitable(error_model="numpy")(function)
    return jit(solve, allocates=True)
