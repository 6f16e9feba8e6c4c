"""Least squares on a window in float64, with a bound that says whether ten digits are left.

`solve` has two uses. Compiled, it takes one window. As it stands it takes many, along a further
last axis of each array, and every statement is then one operation of NumPy's.
"""

import functools
from typing import Any

import numpy as np

from fitline.base.arrays import Floats, Integers, Mask
from fitline.summary.double import two_sum
from fitline.summary.windows import Series

TOLERANCE = 1e-10
ERROR = 2e-15  # of float64 products and their elimination, relative to the columns' lengths
RANGE = 1e100  # sums of squares within this factor of 1 have ratios that float64 can hold


def solve(
    a: Floats, origin: Floats, rounding: Floats, n: Any, intercept: bool, work: Floats, out: Floats
) -> Any:
    """Put the coefficients, their errors and R² in `out`, and say whether they can be trusted.

    `a` has the products of [X y] about the origin in its upper triangle, and is overwritten.
    `work` is room for three of its rows.
    """
    p, weight = len(a) - 1, a[0, 0] * intercept
    squares, left, inverse = work[0], work[1], work[2]
    for k in range(p + 1):
        squares[k] = a[k, k]
    _eliminate(a, left)
    rss, explained = left[p], 0.0
    for k in range(p):
        out[k], inverse[k] = -a[p, k], 0.0
        for j in range(k + 1):
            inverse[j] += a[k, j] ** 2 / left[k]  # the diagonal of (XᵀWX)⁻¹
        if k > 0 or not intercept:
            explained += a[k, p] ** 2 / left[k]
    out[2 * p] = explained / (explained + rss)

    # To first order, rss is off by ERROR·reach, the inverse by ERROR·inflation of itself,
    # and a coefficient by ERROR·√(reach·inflation) times the root of its inverse.
    reach, inflation, rss_noise, column_noise = 0.0, 0.0, 0.0, 0.0
    sound, has_constant = True, False
    for k in range(p + 1):
        noise = rounding[k] ** 2 * (squares[k] + weight * origin[k] ** 2)
        reach += a[p, k] ** 2 * squares[k]
        rss_noise += a[p, k] ** 2 * noise
        sound &= (left[k] > 1 / RANGE) & (squares[k] < RANGE)
        if k < p:
            inflation += inverse[k] * squares[k]
            column_noise += inverse[k] * noise
            has_constant |= squares[k] == 0
    sound &= (ERROR * reach < TOLERANCE * rss) & (ERROR * inflation < TOLERANCE)
    # Whether a column or a scatter is only the rounding of the data is for `least_squares` to say.
    sound &= (rss_noise < rss / 100) & (column_noise < 1 / 100)

    if intercept:  # move it from the origin to zero
        out[0], inverse[0] = -_at_zero(a, p, origin), 0.0
        for k in range(p):
            inverse[0] += _at_zero(a, k, origin) ** 2 / left[k]
    variance = rss / (n - p)
    least_t = ERROR / TOLERANCE * np.sqrt(reach * inflation / variance)
    for k in range(p):
        out[p + k] = np.sqrt(variance * inverse[k])
        # A coefficient that passes through zero is held only to a tenth of its standard error.
        sound &= (least_t < 0.1) | (least_t * out[p + k] < np.abs(out[k]))
    return sound | has_constant  # which is collinear beyond doubt, and has made every figure NaN


def _eliminate(a: Floats, left: Floats) -> None:
    """Gaussian elimination in place. `left` gets the squares that earlier columns leave of each.

    Row i, up to the diagonal, then holds the weights on the columns that make that remainder.
    """
    for k in range(len(a)):
        left[k], a[k, k] = a[k, k], 1.0
        for i in range(k + 1, len(a)):
            slope = a[k, i] / left[k]
            for j in range(i, len(a)):
                a[i, j] -= slope * a[k, j]
            for j in range(k):
                a[i, j] -= slope * a[k, j]
            a[i, k] = -slope


def _at_zero(a: Floats, i: int, origin: Floats) -> Any:
    """The remainder of column i, for a row in which all but the constant is zero."""
    value = a[i, 0] * 1.0
    for j in range(1, i + 1):
        value -= a[i, j] * origin[j]
    return value


def _slide(
    series: Series,
    size: int,
    rounding: Floats,
    intercept: bool,
    triangle: Integers,
    doubtful: Mask,
    figures: Floats,
) -> None:
    """Sum each window as `summary.windows.sliding` does, but in float64, and solve it at once.

    `doubtful` marks the last rows of those that are wanted. It is cleared where they are sound.
    `triangle` has the row and the column of each entry of an upper triangle.
    """
    numbers, lows, weights = series.numbers, series.lows, series.weights
    width, first, entries = len(rounding), int(intercept), len(triangle)
    origin, z = np.zeros(width), np.ones(width)
    sums, errors, suffixes = np.zeros(entries), np.zeros(entries), np.zeros((size, entries))
    a, work, out = np.zeros((width, width)), np.zeros((3, width)), np.zeros(len(figures))

    def add(row: int) -> None:
        for k in range(len(numbers)):
            z[first + k] = numbers[k, row] - origin[first + k]
        for k in range(len(lows)):
            z[first + k] += lows[k, row]
        for k in range(entries):
            sums[k], error = two_sum(sums[k], weights[row] * z[triangle[k, 0]] * z[triangle[k, 1]])
            errors[k] += error

    for joint in range(size - 1, len(weights), size):
        if intercept:
            for k in range(len(numbers)):
                origin[1 + k] = numbers[k, joint]
        sums[:], errors[:] = 0.0, 0.0
        for back in range(1, size):
            add(joint - back)
            for k in range(entries):
                suffixes[back, k] = sums[k] + errors[k]
        sums[:], errors[:] = 0.0, 0.0
        for last in range(joint, min(joint + size, len(weights))):
            add(last)
            if not doubtful[last]:
                continue
            back = size - 1 - (last - joint)
            for k in range(entries):
                a[triangle[k, 0], triangle[k, 1]] = sums[k] + errors[k] + suffixes[back, k]
            doubtful[last] = not solve(a, origin, rounding, size, intercept, work, out)
            for k in range(len(out)):
                figures[k, last] = out[k]


@functools.cache
def compiled_slide() -> Any:
    from numba.extending import register_jitable

    from fitline.summary.kernels.jit import jit

    for function in (solve, _eliminate, _at_zero, two_sum):  # they need no counting of references
        register_jitable(error_model="numpy", forceinline=True, _nrt=False)(function)
    return jit(_slide)
