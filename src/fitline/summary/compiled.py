"""The loops of `tiles` and `stack`, compiled by Numba for large data in memory.

Columns are read where they lie, through their addresses, so one compiled version serves
C and Fortran arrays, data frames and float32 alike, and nothing is copied but a tile.
Tile row 0 holds √w, which is the weighted constant; it is zero where a row is left out.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import njit, types
from numba.extending import intrinsic

from fitline import limits
from fitline.arrays import Floats, Integers
from fitline.summary import double, folds
from fitline.summary.block import Block, Dropped, NeedsScreeningError
from fitline.summary.double import Double
from fitline.summary.gram import choose_origin
from fitline.summary.tiles import SAMPLE_ROWS, Census

TILE = 256  # rows
BLAS_TILE = 4096
BLAS_FROM = 150  # columns from which BLAS beats `_multiply`
MOST_SLICED = 1024  # columns times slices

jit = njit(nogil=True, cache=True, fastmath=False, error_model="numpy")
jit_reordered = njit(nogil=True, cache=True, fastmath={"reassoc", "contract"})
two_sum, two_product, round_to = map(jit, (double.two_sum, double.two_product, double.round_to))
mix = jit(folds.mix)


class Reader(NamedTuple):
    """Where the columns lie (the weights last), and what has been seen in them."""

    addresses: Integers
    steps: Integers
    single: Integers  # 1 for float32
    subset: Integers  # empty for all rows
    weighted: bool
    low: Floats
    high: Floats
    gaps: Integers
    totals: Floats  # rows with a gap, rows of weight zero, Σ log w


class CompiledTiles:
    """The `Multiplier` for a block without low parts. It may be unscreened."""

    def __init__(self, block: Block) -> None:
        self.block = block
        self.width = 1 + len(block.numbers)
        sample = np.arange(0, block.height, 1 + block.height // SAMPLE_ROWS)
        rows = sample if block.subset is None else block.subset[sample]
        self.origin = choose_origin(block.stack(rows))
        self.origin[0] = 0.0

    def survey(self, slices: int) -> tuple[Double, Census]:
        size, reader = slices * self.width, _reader(self.block)
        if slices > 1 and size > MOST_SLICED:
            raise NeedsScreeningError
        total = Double.zeros(size + 2, size + 2)
        if size < BLAS_FROM:
            tile, bits = _buffer(size + 2, TILE), double.slice_bits(TILE)
            _survey(reader, self.block.height, self.origin, slices, bits, tile, total.hi, total.lo)
        else:
            tile, bits = _buffer(size + 2, BLAS_TILE), double.slice_bits(BLAS_TILE)
            for start in range(0, self.block.height, BLAS_TILE):
                length = min(BLAS_TILE, self.block.height - start)
                _prepare(reader, start, length, self.origin, slices, bits, tile)
                _add(tile[:size, :length] @ tile[:size, :length].T, total.hi, total.lo)
        products = Double.zeros(self.width, self.width)
        _fold(total.hi, total.lo, slices, products.hi, products.lo)
        return Double(*double.two_sum(products.hi, products.lo)), self._census(reader)

    def with_residual(self, direction: Floats) -> Floats:
        reader, tile = _reader(self.block), _buffer(self.width + 1, TILE)
        return np.asarray(_with_residual(reader, self.block.height, self.origin, direction, tile))

    def _census(self, reader: Reader) -> Census:
        if max(reader.high.max(), -reader.low.min()) > limits.LARGEST_VALUE or (
            reader.weighted and (reader.low[-1] < 0 or reader.high[-1] > limits.LARGEST_WEIGHT)
        ):
            raise NeedsScreeningError
        missing, zero_weight = int(reader.totals[0]), int(reader.totals[1])
        gaps = dict(zip(self.block.unscreened, reader.gaps.tolist(), strict=False))
        return Census(
            self.block.height - missing - zero_weight,
            float(reader.totals[2]),
            reader.low[: self.width - 1],
            reader.high[: self.width - 1],
            self.block.dropped + Dropped(missing, zero_weight, gaps),
        )


def row_keys(block: Block, seed: np.uint64) -> Integers:
    """Mix each row's numbers and weight into `seed`."""
    keys = np.full(block.height, seed)
    _hash(_reader(block), keys, _buffer(len(block.numbers) + 2, TILE))
    return keys


def _reader(block: Block) -> Reader:
    columns = block.numbers if block.weights is None else [*block.numbers, block.weights]
    # The loops trust these facts, since they read raw memory.
    assert all(c.dtype in (np.float32, np.float64) and c.flags.aligned for c in columns)
    assert all(c.shape == columns[0].shape for c in columns)
    return Reader(
        np.array([column.__array_interface__["data"][0] for column in columns], np.intp),
        np.array([column.strides[0] // column.itemsize for column in columns]),
        np.array([column.itemsize == 4 for column in columns], np.intp),
        np.empty(0, np.intp) if block.subset is None else block.subset,
        block.weights is not None,
        np.full(len(columns), np.inf),
        np.full(len(columns), -np.inf),
        np.zeros(len(columns), np.intp),
        np.zeros(3),
    )


def _buffer(rows: int, length: int) -> Floats:
    """A tile whose rows start on cache lines, padded so that they fall in different sets."""
    memory = np.zeros(rows * (length + 8) + 8)
    start = -memory.ctypes.data % 64 // 8
    return memory[start : start + rows * (length + 8)].reshape(rows, -1)


@intrinsic
def _pointer(_context: Any, address: Any, like: Any) -> Any:
    """An address as a pointer to numbers of the same type as `like`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(signature.return_type))

    return types.CPointer(like)(address, like), generate


@jit
def _copy(column: Any, step: int, subset: Integers, start: int, out: Floats) -> None:
    if len(subset):
        rows = subset[start:]
        for k in range(len(out)):
            out[k] = column[rows[k] * step]
    elif step == 1:
        for k in range(len(out)):
            out[k] = column[start + k]
    else:
        for k in range(len(out)):
            out[k] = column[(start + k) * step]


@jit
def _load(reader: Reader, start: int, tile: Floats, begin: int, end: int) -> None:
    """Fill tile[:, begin:end] with raw values, and row 0 with the weights of usable rows."""
    addresses, steps, single, subset, weighted, low, high, gaps, totals = reader
    weights, unusual = tile[0, begin:end], False
    weights[:] = 1.0
    for j in range(len(addresses)):
        values = tile[1 + j, begin:end]
        if single[j]:
            _copy(_pointer(addresses[j], np.float32(0)), steps[j], subset, start, values)
        else:
            _copy(_pointer(addresses[j], np.float64(0)), steps[j], subset, start, values)
        # One vector comparison finds both gaps and new extremes, which soon become rare.
        least, most, inside = low[j], high[j], 0
        for k in range(len(values)):
            inside += (values[k] >= least) & (values[k] <= most)
        if inside < len(values):
            unusual, found = True, 0
            for k in range(len(values)):
                found += math.isnan(values[k])
                weights[k] = 0.0 if math.isnan(values[k]) else weights[k]
            gaps[j] += found
    complete = np.count_nonzero(weights) if unusual else len(weights)
    totals[0] += len(weights) - complete
    if weighted:
        _weigh(tile[len(addresses), begin:end], weights, totals)
        totals[1] += complete - np.count_nonzero(weights)
    if unusual:
        for j in range(len(addresses)):
            _widen(tile[1 + j, begin:end], weights, low, high, j)


@jit
def _weigh(given: Floats, weights: Floats, totals: Floats) -> None:
    product = 1.0  # one logarithm serves many rows
    for k in range(len(weights)):
        weights[k] = given[k] if weights[k] != 0 else 0.0
        product *= weights[k] if weights[k] > 0 else 1.0
        if not 1e-100 < product < 1e100:
            totals[2] += math.log(product)
            product = 1.0
    totals[2] += math.log(product)


@jit
def _widen(values: Floats, weights: Floats, low: Floats, high: Floats, j: int) -> None:
    least, most, outside = low[j], high[j], 0
    for k in range(len(values)):
        outside += (values[k] < least) | (values[k] > most)
    if outside:
        for k in range(len(values)):
            if weights[k] != 0:
                least, most = min(least, values[k]), max(most, values[k])
        low[j], high[j] = least, most


@jit
def _prepare(
    reader: Reader, start: int, length: int, origin: Floats, slices: int, bits: int, tile: Floats
) -> None:
    """Fill the tile with z = √w (row − origin), as `slices` sets of rows that add up to it."""
    for begin in range(0, length, TILE):
        _load(reader, start + begin, tile, begin, min(begin + TILE, length))
    if slices > 1:
        _cut(tile, length, origin, slices, bits, reader.weighted)
        return
    roots = tile[0, :length]
    if reader.weighted:
        for k in range(length):
            roots[k] = math.sqrt(roots[k])
    for j in range(1, len(origin)):
        values, shift = tile[j], origin[j]
        for k in range(length):
            values[k] = (values[k] - shift) * roots[k] if roots[k] != 0 else 0.0


@jit
def _cut(tile: Floats, length: int, origin: Floats, slices: int, bits: int, weighted: bool) -> None:
    width = len(origin)
    roots, root_lows, lows = np.sqrt(tile[0, :length]), np.zeros(length), np.empty(length)
    if weighted:
        for k in range(length):
            square, error = two_product(roots[k], roots[k])
            root_lows[k] = ((tile[0, k] - square) - error) / (2 * roots[k]) if roots[k] else 0.0
    tile[0, :length] = 1.0
    for j in range(width):
        values, shift = tile[j], origin[j]
        for k in range(length):
            values[k], lows[k] = two_sum(values[k] if roots[k] != 0 else shift, -shift)
        if weighted:
            for k in range(length):
                product, error = two_product(values[k], roots[k])
                values[k], lows[k] = (
                    product,
                    error + (values[k] * root_lows[k] + lows[k] * roots[k]),
                )
        # Magnitudes order as their bit patterns do, and integer maxima vectorise.
        patterns, largest = values.view(np.int64), 0
        for k in range(length):
            largest = max(largest, patterns[k] & 0x7FF0_0000_0000_0000)
        grid = math.ldexp(1.0, (largest >> 52) - 1022)
        for s in range(1, slices):
            grid *= 0.5**bits
            rest = tile[s * width + j]
            for k in range(length):
                head = round_to(values[k], grid)
                values[k], rest[k] = head, values[k] - head
            values = rest
        for k in range(length):
            values[k] += lows[k]


@jit_reordered
def _multiply(tile: Floats, length: int, out: Floats) -> None:
    """The lower triangle of tile @ tile.T, in squares of 3 × 3 that stay in registers."""
    for i in range(0, len(out), 3):
        a, b, c = tile[i], tile[i + 1], tile[i + 2]
        for j in range(0, i + 1, 3):
            u, v, w = tile[j], tile[j + 1], tile[j + 2]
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
            for a in range((slices - 1) * width + i, -1, -width):
                for b in range((slices - 1) * width + j, -1, -width):
                    total, error = two_sum(total, hi[max(a, b), min(a, b)])
                    errors += error + lo[max(a, b), min(a, b)]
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
    hi: Floats,
    lo: Floats,
) -> None:
    size = len(tile) // 3 * 3
    products = np.zeros((size, size))
    for start in range(0, height, TILE):
        length = min(TILE, height - start)
        _prepare(reader, start, length, origin, slices, bits, tile)
        _multiply(tile, length, products)
        _add(products, hi, lo)


@jit_reordered
def _dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for k in range(len(a)):
        total += a[k] * b[k]
    return total


@jit
def _with_residual(
    reader: Reader, height: int, origin: Floats, direction: Floats, tile: Floats
) -> Floats:
    last, totals = len(origin) - 1, np.zeros(len(origin))
    errors = np.zeros(len(origin))
    for start in range(0, height, TILE):
        length = min(TILE, height - start)
        _prepare(reader, start, length, origin, np.intp(1), np.intp(0), tile)
        residuals = tile[last, :length]
        for j in range(last):
            values, factor = tile[j], direction[j]
            for k in range(length):
                residuals[k] += factor * values[k]
        for j in range(last + 1):
            totals[j], error = two_sum(totals[j], _dot(residuals, tile[j]))
            errors[j] += error
    return totals + errors


@jit
def _hash(reader: Reader, keys: Integers, tile: Floats) -> None:
    for start in range(0, len(keys), TILE):
        part = keys[start : start + TILE]
        _load(reader, start, tile, np.intp(0), len(part))
        for j in range(len(reader.addresses)):
            patterns = tile[1 + j].view(np.uint64)
            for k in range(len(part)):
                part[k] = mix(part[k], patterns[k])


@jit
def products_by(
    codes: Integers, left_hi: Floats, left_lo: Floats, hi: Floats, lo: Floats, out: Floats
) -> None:
    """Add each row's products to the lower triangle `out[code]`, with last axis (hi, lo)."""
    for k in range(len(codes)):
        sums = out[codes[k]]
        for i in range(len(hi)):
            for j in range(i + 1):
                product, small = two_product(left_hi[i, k], hi[j, k])
                total, error = two_sum(sums[i, j, 0], product)
                small += left_hi[i, k] * lo[j, k] + left_lo[i, k] * hi[j, k]
                sums[i, j, 0], sums[i, j, 1] = two_sum(total, error + (small + sums[i, j, 1]))
