"""Compiled loops that bring rows into a cache-sized tile, checking them on the way.

Columns are read where they lie, through their addresses, so one compiled version serves
C and Fortran arrays, data frames and float32 alike, and nothing is copied but a tile.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from fitline.base.arrays import CACHE_LINE, Floats, Integers, aligned_rows
from fitline.summary.block import Block
from fitline.summary.kernels.jit import helper, reordered

TILE = 256  # rows


class Reader(NamedTuple):
    """Where the columns lie (the weights last), and what has been seen in them so far."""

    addresses: Integers
    steps: Integers
    single: Integers  # 1 for float32
    subset: Integers  # empty for all rows
    weighted: bool
    lines: Integers  # each cache line of the first tile, and how far it moves for each row
    scratch: Floats
    flagged: Integers  # room to list the columns in which a tile has new extremes
    low: Floats
    high: Floats
    skipped: Integers  # rows with a gap, rows of weight zero, and then each column's gaps
    log_weights: Floats  # their sum alone
    sums: Floats  # of each column, unweighted; kept only if there are weights

    @staticmethod
    def of(block: Block) -> Reader:
        columns = block.numbers if block.weights is None else [*block.numbers, block.weights]
        # The loops read raw memory, and trust these facts.
        assert all(c.dtype.char in "fd" and c.dtype.isnative and c.flags.aligned for c in columns)
        assert all(c.shape == columns[0].shape for c in columns)
        facts = [(c.__array_interface__["data"][0], c.strides[0], c.itemsize) for c in columns]
        addresses, strides, sizes = np.array(facts, np.intp).T.copy()
        return Reader(
            addresses,
            strides // sizes,
            (sizes == 4).astype(np.intp),
            np.empty(0, np.intp) if block.subset is None else np.ascontiguousarray(block.subset),
            block.weights is not None,
            _cache_lines(addresses, strides) if block.subset is None else np.empty((0, 2), np.intp),
            buffer(3, TILE),
            np.empty(len(columns), np.intp),
            np.full(len(columns), np.inf),
            np.full(len(columns), -np.inf),
            np.zeros(2 + len(columns), np.intp),
            np.zeros(1),
            np.zeros(len(block.numbers)),
        )


def _cache_lines(addresses: Integers, strides: Integers) -> Integers:
    runs = [np.empty((0, 2), np.intp)]
    end = 0
    for address, stride in sorted(zip(addresses.tolist(), strides.tolist(), strict=True)):
        if address >= end and 0 < stride <= 8 * len(addresses):  # not already covered, nor sparse
            end = address + TILE * stride
            starts = np.arange(address, end, CACHE_LINE)
            runs.append(np.column_stack([starts, np.full(len(starts), stride)]))
    return np.concatenate(runs)


def buffer(rows: int, length: int) -> Floats:
    tile = aligned_rows(rows, length)
    tile[:] = 0.0
    return tile


@intrinsic
def _pointer(_context: Any, address: Any, like: Any) -> Any:
    """An address as a pointer to numbers of the same type as `like`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(signature.return_type))

    return types.CPointer(like)(address, like), generate


@intrinsic
def prefetch(_context: Any, address: Any) -> Any:
    """Ask for a cache line that will soon be read. Any address is safe."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        pointer, flag = context.get_value_type(types.voidptr), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, flag, flag, flag])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        builder.call(function, [builder.inttoptr(arguments[0], pointer), flag(0), flag(2), flag(1)])

    return types.void(address), generate


@intrinsic
def fma(_context: Any, a: Any, b: Any, c: Any) -> Any:
    """a × b + c, rounded once."""
    return a(a, b, c), lambda _context, builder, _signature, arguments: builder.fma(*arguments)


@helper
def _shift(
    values: Any, first: int, shift: float, scales: Floats, low: float, high: float, out: Floats
) -> bool:
    """Fill `out`, and say whether all was within bounds, which a gap or a new extreme is not."""
    inside = 0
    for k in range(len(out)):
        value = np.float64(values[first + k])
        out[k] = (value - shift) * scales[k]
        inside += int((value >= low) & (value <= high))
    return inside == len(out)


@helper
def _copy(column: Any, step: int, subset: Integers, start: int, out: Floats) -> None:
    if len(subset):
        rows = subset[start:]
        for k in range(len(out)):
            out[k] = column[rows[k] * step]
    else:
        for k in range(len(out)):
            out[k] = column[(start + k) * step]


@helper
def _fetch(reader: Reader, j: int, start: int, out: Floats) -> None:
    address, step = reader.addresses[j], reader.steps[j]
    if reader.single[j]:
        _copy(_pointer(address, np.float32(0)), step, reader.subset, start, out)
    else:
        _copy(_pointer(address, np.float64(0)), step, reader.subset, start, out)


@helper
def load(
    reader: Reader, start: int, origin: Floats, rooted: bool, tile: Floats, begin: int, end: int
) -> None:
    """Fill tile[:, begin:end] with rows less `origin`, and with zeros where a row is unusable.

    If `rooted` they are multiplied by √w, which so is tile row 0. If not, that row holds w.
    """
    length, width = end - begin, len(origin) - 1
    raw = reader.scratch[0, :length]
    weights = reader.scratch[1, :length]
    scales = reader.scratch[2, :length]
    if reader.weighted:
        _fetch(reader, width, start, weights)
    else:
        weights[:] = 1.0
    for k in range(length):
        scales[k] = 1.0
    if rooted and reader.weighted:
        for k in range(length):
            scales[k] = math.sqrt(weights[k])
    unusable = reader.weighted and _any_unusable(weights)
    if unusable:
        reader.skipped[2 + width] += _mark_gaps(weights, weights)

    extremes = 0
    for j in range(width):
        out, shift, low, high = tile[1 + j, begin:end], origin[1 + j], reader.low[j], reader.high[j]
        if reader.steps[j] == 1 and not reader.single[j] and not len(reader.subset):
            usual = _shift(
                _pointer(reader.addresses[j], np.float64(0)), start, shift, scales, low, high, out
            )
        else:
            _fetch(reader, j, start, raw)
            usual = _shift(
                _pointer(raw.ctypes.data, np.float64(0)), 0, shift, scales, low, high, out
            )
        if not usual:
            _fetch(reader, j, start, raw)
            gaps = _mark_gaps(raw, weights)
            reader.skipped[2 + j] += gaps
            unusable |= gaps > 0
            if _has_extreme(raw, low, high):
                reader.flagged[extremes] = j
                extremes += 1

    first = tile[0, begin:end]
    for k in range(length):
        first[k] = scales[k] if rooted else weights[k]
    if unusable:
        _blank(weights, tile[: 1 + width, begin:end], reader.skipped)
    for j in reader.flagged[:extremes]:
        _fetch(reader, j, start, raw)
        _widen(raw, weights, reader, j)
    if reader.weighted:
        _note_weights(weights, reader, width)
        _note_sums(weights, scales, origin, tile, begin, reader)


@helper
def _any_unusable(weights: Floats) -> bool:
    usable = 0
    for k in range(len(weights)):
        usable += weights[k] > 0
    return usable < len(weights)


@helper
def _mark_gaps(values: Floats, weights: Floats) -> int:
    """Give each row with a gap the weight NaN, and count them."""
    found = 0
    for k in range(len(values)):
        found += math.isnan(values[k])
        weights[k] = math.nan if math.isnan(values[k]) else weights[k]
    return found


@helper
def _has_extreme(values: Floats, low: float, high: float) -> bool:
    outside = 0
    for k in range(len(values)):
        outside += (values[k] < low) | (values[k] > high)
    return outside > 0


@helper
def _blank(weights: Floats, rows: Floats, skipped: Integers) -> None:
    for k in range(len(weights)):
        if math.isnan(weights[k]) or weights[k] == 0:
            skipped[0 if math.isnan(weights[k]) else 1] += 1
            weights[k] = 0.0
            rows[:, k] = 0.0


@helper
def _widen(values: Floats, weights: Floats, reader: Reader, j: int) -> None:
    low, high = reader.low[j], reader.high[j]
    for k in range(len(values)):
        if weights[k] != 0:
            low, high = min(low, values[k]), max(high, values[k])
    reader.low[j], reader.high[j] = low, high


@helper
def _note_weights(weights: Floats, reader: Reader, j: int) -> None:
    if _has_extreme(weights, reader.low[j], reader.high[j]):
        _widen(weights, weights, reader, j)
    # Logarithms are slow, so add the weights' exponents and multiply their fractions.
    patterns, exponents, fractions = weights.view(np.int64), 0, reader.scratch[0, : len(weights)]
    bits = fractions.view(np.int64)
    for k in range(len(weights)):
        exponents += (patterns[k] >> 52) - 1023 if weights[k] > 0 else 0
        bits[k] = patterns[k] & (2**52 - 1) | 1023 << 52
    reader.log_weights[0] += exponents * math.log(2) + math.log(_product(fractions))


@helper
def _note_sums(
    weights: Floats, scales: Floats, origin: Floats, tile: Floats, begin: int, reader: Reader
) -> None:
    inverses, usable = reader.scratch[0, : len(weights)], 0
    for k in range(len(weights)):
        inverses[k] = 1 / scales[k] if weights[k] > 0 else 0.0
        usable += weights[k] > 0
    for j in range(len(reader.sums)):
        reader.sums[j] += dot(inverses, tile[1 + j, begin:]) + usable * origin[1 + j]


@reordered
def dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for k in range(len(a)):
        total += a[k] * b[k]
    return total


@reordered
def _product(values: Floats) -> float:
    product = 1.0
    for k in range(len(values)):
        product *= values[k]
    return product
