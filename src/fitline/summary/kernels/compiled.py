"""The products of `tiles` and the keys of `hashing`, compiled by Numba."""

import math
import sys

import numpy as np

from fitline.base.arrays import Floats, Integers
from fitline.summary import double
from fitline.summary.block import Block
from fitline.summary.double import Double
from fitline.summary.kernels import hashing
from fitline.summary.kernels.jit import helper, jit, reordered
from fitline.summary.kernels.loading import TILE, Reader, buffer, dot, load, prefetch
from fitline.summary.kernels.tiles import Census, Tiles

BLAS_TILE = 1024
BLAS_FROM = 150  # columns from which BLAS beats `_multiply`
MOST_SLICED = 1024  # columns times slices

two_sum, two_product, round_to = map(helper, (double.two_sum, double.two_product, double.round_to))
mix = helper(hashing.mix)


class CompiledTiles:
    """The `Multiplier` for a block without low parts."""

    def __init__(self, block: Block, origin: Floats) -> None:
        self.block, self.origin, self.width = block, origin, len(origin)

    def survey(self, slices: int) -> tuple[Double, Census]:
        size, reader, height = slices * self.width, Reader.of(self.block), self.block.height
        if slices > 1 and size > MOST_SLICED:
            return Tiles(self.block, self.origin).survey(slices)
        rounded = (size + 2) // 3 * 3
        step = TILE if size < BLAS_FROM else max(BLAS_TILE, 4 * size // TILE * TILE)
        total, products = Double.zeros(rounded, rounded), np.zeros((rounded, rounded))
        # After the slices come three rows to work in, and one of zeros to serve as an origin.
        tile, bits = buffer(rounded + 4, step), double.slice_bits(step)
        if size < BLAS_FROM:
            _survey(reader, height, self.origin, slices, bits, tile, products, total.hi, total.lo)
        else:
            for start in range(0, height, step):
                length = min(step, height - start)
                _prepare(reader, start, length, self.origin, slices, bits, tile)
                np.matmul(tile[:rounded, :length], tile[:rounded, :length].T, out=products)
                _add(products, total.hi, total.lo)
        if reader.weighted and 0 < reader.low[-1] < sys.float_info.min:
            # The loops take a weight's logarithm from its exponent, which a subnormal lacks.
            return Tiles(self.block, self.origin).survey(slices)
        folded = Double.zeros(self.width, self.width)
        _fold(total.hi, total.lo, slices, folded.hi, folded.lo)
        low, high, log_weights = reader.low, reader.high, float(reader.log_weights[0])
        return folded, Census.of(self.block, low, high, reader.skipped, log_weights, reader.sums)

    def with_residual(self, direction: Floats) -> Floats:
        reader, tile = Reader.of(self.block), buffer(self.width, TILE)
        totals = np.zeros((2, self.width))
        _with_residual(reader, self.block.height, self.origin, direction, tile, totals)
        return np.asarray(totals.sum(0))


def row_keys(block: Block, seed: np.uint64) -> Integers:
    """Mix each row's numbers and weight into `seed`."""
    keys = np.full(block.height, seed)
    width = 1 + len(block.numbers)
    _hash(Reader.of(block), np.zeros(width), keys, buffer(width, TILE))
    return keys


@jit
def _prepare(
    reader: Reader, start: int, length: int, origin: Floats, slices: int, bits: int, tile: Floats
) -> None:
    """Fill the tile with z = √w (row − origin), as `slices` sets of rows that add up to it."""
    shift = origin if slices == 1 else tile[-1, : len(origin)]
    for begin in range(0, length, TILE):
        load(reader, start + begin, shift, slices == 1, tile, begin, min(begin + TILE, length))
    if slices > 1:
        _cut(tile, length, origin, slices, bits, reader.weighted)


@helper
def _cut(tile: Floats, length: int, origin: Floats, slices: int, bits: int, weighted: bool) -> None:
    width, roots, root_lows, lows = len(origin), tile[-2], tile[-3], tile[-4]
    for k in range(length):
        roots[k] = math.sqrt(tile[0, k])
        square, error = two_product(roots[k], roots[k])
        root_lows[k] = ((tile[0, k] - square) - error) / (2 * roots[k]) if roots[k] else 0.0
        tile[0, k] = 1.0
    for j in range(width):
        values, shift = tile[j], origin[j]
        for k in range(length):
            values[k], lows[k] = two_sum(values[k] if roots[k] != 0 else shift, -shift)
        if weighted:
            for k in range(length):
                product, error = two_product(values[k], roots[k])
                lows[k] = error + (values[k] * root_lows[k] + lows[k] * roots[k])
                values[k] = product
        # Magnitudes order as their bit patterns do, and integer maxima vectorise.
        patterns, largest = values.view(np.int64), 0
        for k in range(length):
            largest = max(largest, patterns[k] & 0x7FF0_0000_0000_0000)
        grid = math.ldexp(1.0, (largest >> 52) - 1022)
        for s in range(1, slices):
            grid *= 1.0 / (1 << bits)
            rest = tile[s * width + j]
            for k in range(length):
                head = round_to(values[k], grid)
                values[k], rest[k] = head, values[k] - head
            values = rest
        for k in range(length):
            values[k] += lows[k]


@reordered
def _multiply(tile: Floats, length: int, out: Floats, lines: Integers, ahead: int) -> None:
    """The lower triangle of tile @ tile.T, in squares of 3 × 3 that stay in registers.

    Meanwhile the tile that starts at row `ahead` is fetched, a share after each square.
    """
    fetched, share = 0, 1 + len(lines) * 18 // (len(out) * (len(out) + 3))
    for i in range(0, len(out), 3):
        a, b, c = tile[i], tile[i + 1], tile[i + 2]
        for j in range(0, i + 1, 3):
            u, v, w = tile[j], tile[j + 1], tile[j + 2]
            for line in range(fetched, min(fetched + share, len(lines))):
                prefetch(lines[line, 0] + ahead * lines[line, 1])
            fetched += share
            au = av = aw = bu = bv = bw = cu = cv = cw = 0.0
            for k in range(length):
                au, av, aw = au + a[k] * u[k], av + a[k] * v[k], aw + a[k] * w[k]
                bu, bv, bw = bu + b[k] * u[k], bv + b[k] * v[k], bw + b[k] * w[k]
                cu, cv, cw = cu + c[k] * u[k], cv + c[k] * v[k], cw + c[k] * w[k]
            out[i, j], out[i, j + 1], out[i, j + 2] = au, av, aw
            out[i + 1, j], out[i + 1, j + 1], out[i + 1, j + 2] = bu, bv, bw
            out[i + 2, j], out[i + 2, j + 1], out[i + 2, j + 2] = cu, cv, cw


@jit
def _add(products: Floats, hi: Floats, lo: Floats) -> None:
    for i in range(len(products)):
        new, total, errors = products[i], hi[i], lo[i]
        for j in range(i + 1):
            partial, error = two_sum(total[j], new[j])
            total[j], errors[j] = two_sum(partial, error + errors[j])


@jit
def _fold(hi: Floats, lo: Floats, slices: int, out_hi: Floats, out_lo: Floats) -> None:
    """Add the products of all pairs of slices, from a lower triangle to a symmetric matrix."""
    width = len(out_hi)
    for i in range(width):
        for j in range(i + 1):
            total = errors = 0.0
            for s in range(slices - 1, -1, -1):
                for t in range(slices - 1, -1, -1):
                    a, b = s * width + i, t * width + j
                    total, error = two_sum(total, hi[max(a, b), min(a, b)])
                    errors += error + lo[max(a, b), min(a, b)]
            total, errors = two_sum(total, errors)
            out_hi[i, j] = out_hi[j, i] = total
            out_lo[i, j] = out_lo[j, i] = errors


@jit
def _survey(
    reader: Reader,
    height: int,
    origin: Floats,
    slices: int,
    bits: int,
    tile: Floats,
    products: Floats,
    hi: Floats,
    lo: Floats,
) -> None:
    for start in range(0, height, TILE):
        length = min(TILE, height - start)
        _prepare(reader, start, length, origin, slices, bits, tile)
        _multiply(tile, length, products, reader.lines, start + TILE)
        _add(products, hi, lo)


@jit
def _with_residual(
    reader: Reader, height: int, origin: Floats, direction: Floats, tile: Floats, totals: Floats
) -> None:
    last = len(origin) - 1
    for start in range(0, height, TILE):
        length = min(TILE, height - start)
        load(reader, start, origin, np.bool_(True), tile, np.intp(0), length)
        residuals = tile[last, :length]
        for j in range(last):
            values, factor = tile[j], direction[j]
            for k in range(length):
                residuals[k] += factor * values[k]
        for j in range(last + 1):
            totals[0, j], error = two_sum(totals[0, j], dot(residuals, tile[j]))
            totals[1, j] += error


@jit
def _hash(reader: Reader, zeros: Floats, keys: Integers, tile: Floats) -> None:
    for start in range(0, len(keys), TILE):
        part = keys[start : start + TILE]
        load(reader, start, zeros, np.bool_(False), tile, np.intp(0), len(part))
        for j in range(0 if reader.weighted else 1, len(zeros)):
            patterns = tile[j].view(np.uint64)
            for k in range(len(part)):
                part[k] = mix(part[k], patterns[k])
