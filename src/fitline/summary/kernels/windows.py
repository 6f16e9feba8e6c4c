"""`summary.windows.sliding_in_float64`, by a compiled loop."""

import functools

import numpy as np

from fitline.base.arrays import Floats, Integers
from fitline.summary.kernels.jit import helper, jit
from fitline.summary.windows import Series


@functools.partial(jit, allocates=True)
def sliding_in_float64(
    series: Series, size: int, joints: Integers, intercept: bool
) -> tuple[Floats, Floats]:
    numbers, lows, first = series.numbers, series.lows, int(intercept)
    width, count = first + len(numbers), len(joints) * size
    origin, products = np.zeros((width, count)), np.empty((width, width, count))
    z = np.ones((width, 2 * size - 1))
    for block, joint in enumerate(joints):
        windows = slice(block * size, (block + 1) * size)
        rows = slice(joint + 1 - size, joint + size)
        for k in range(len(numbers)):
            shift = numbers[k, joint] if intercept else 0.0
            origin[first + k, windows] = shift
            column, shifted = numbers[k, rows], z[first + k]
            for row in range(len(column)):
                shifted[row] = column[row] - shift
            if len(lows):
                low = lows[k, rows]
                for row in range(len(low)):
                    shifted[row] += low[row]
        for i in range(width):
            for j in range(i, width):
                _running_sums(series.weights[rows], z[i], z[j], products[i, j, windows])
    return origin, products


@helper
def _running_sums(weights: Floats, u: Floats, v: Floats, sums: Floats) -> None:
    """Σ w u v back from the joint, plus that on from it. Unsigned indexes need no wrapping."""
    joint = len(sums) - 1
    sums[joint], total, lost = 0.0, 0.0, 0.0
    for back in range(1, joint + 1):
        row = np.uintp(joint - back)
        total, lost = _add(total, lost, weights[row] * u[row] * v[row])
        sums[row] = total + lost
    total, lost = 0.0, 0.0
    for window in range(len(weights) - joint):
        row = np.uintp(joint + window)
        total, lost = _add(total, lost, weights[row] * u[row] * v[row])
        sums[window] += total + lost


@helper
def _add(total: float, lost: float, term: float) -> tuple[float, float]:
    """Dekker's sum. What it misses is no more than the rounding of the term itself."""
    new = total + term
    return new, lost + (term - (new - total))
