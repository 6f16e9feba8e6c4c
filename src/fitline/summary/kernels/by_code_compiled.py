"""The loops of `by_code`, of `stack` and of clustered errors, compiled by Numba."""

from collections.abc import Sequence

import numpy as np

from fitline.base.arrays import Floats, Integers
from fitline.summary.double import Double
from fitline.summary.kernels.compiled import two_sum
from fitline.summary.kernels.jit import jit
from fitline.summary.kernels.loading import fma, prefetch

TILE_NUMBERS = 2**16
AHEAD = 32  # rows; a level's sums are fetched this long before they are wanted


def sums_by(
    columns: Sequence[Floats], weights: Floats | None, codes: Integers, size: int
) -> Double:
    """Σ w z for each column z, with a row for each code."""
    hi, lo = np.zeros((size, len(columns))), np.zeros((size, len(columns)))
    step = 1 + TILE_NUMBERS // len(columns)
    tile, factors = np.empty((len(columns), step)), np.ones(step)
    for start in range(0, len(codes), step):
        rows = slice(start, start + step)
        own = codes[rows].astype(np.intp, copy=False)
        for row, column in zip(tile, columns, strict=True):
            row[: len(own)] = column[rows]
        if weights is not None:
            factors[: len(own)] = weights[rows]
        _add_precisely(own, tile, factors, hi, lo)
    _normalise(hi.ravel(), lo.ravel())
    return Double(hi, lo)


@jit
def _add_precisely(codes: Integers, tile: Floats, weights: Floats, hi: Floats, lo: Floats) -> None:
    for k in range(len(codes)):
        soon = codes[min(k + AHEAD, len(codes) - 1)] * hi.strides[0]
        for end in (soon, soon + hi.strides[0] - 1):  # the row may span two cache lines
            prefetch(hi.ctypes.data + end)
            prefetch(lo.ctypes.data + end)
        code, weight = np.uintp(codes[k]), weights[k]
        for j in range(len(tile)):
            product = weight * tile[j, k]
            hi[code, j], error = two_sum(hi[code, j], product)
            lo[code, j] += error + fma(weight, tile[j, k], -product)


@jit
def _normalise(hi: Floats, lo: Floats) -> None:
    for k in range(len(hi)):
        hi[k], lo[k] = two_sum(hi[k], lo[k])


@jit
def subtract_by(tile: Floats, table: Floats, codes: Integers) -> None:
    for k in range(len(codes)):
        prefetch(table.ctypes.data + codes[min(k + AHEAD, len(codes) - 1)] * table.strides[0])
        code = codes[k]
        for j in range(len(tile)):
            tile[j, k] -= table[code, j]


@jit
def add_by(sums: Floats, codes: Integers, tile: Floats, weights: Floats) -> None:
    """As `sums_by`, but in plain float64, and onto sums that have been begun."""
    for k in range(len(codes)):
        prefetch(sums.ctypes.data + codes[min(k + AHEAD, len(codes) - 1)] * sums.strides[0])
        code, weight = np.uintp(codes[k]), weights[k]
        for j in range(len(tile)):
            sums[code, j] += weight * tile[j, k]


@jit
def products_by(
    codes: Integers, left_hi: Floats, left_lo: Floats, hi: Floats, lo: Floats, out: Floats
) -> None:
    """Add each row's products to the lower triangle `out[code]`, with last axis (hi, lo)."""
    for k in range(len(codes)):
        soon = out[codes[min(k + 4, len(codes) - 1)]]
        for i in range(len(hi)):
            prefetch(soon[i].ctypes.data)
            sums, a_hi, a_lo = out[np.uintp(codes[k]), i], left_hi[i, k], left_lo[i, k]
            for j in range(i + 1):
                product = a_hi * hi[j, k]
                small = fma(a_hi, hi[j, k], -product) + (a_hi * lo[j, k] + a_lo * hi[j, k])
                total, error = two_sum(sums[j, 0], product)
                small += error + sums[j, 1]
                sums[j, 0] = total + small
                sums[j, 1] = small - ((total + small) - total)
