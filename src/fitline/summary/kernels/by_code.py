"""Sums and look-ups by a code for each row: with NumPy, or by `by_code_compiled`."""

from collections.abc import Sequence

from fitline.base.arrays import Floats, Integers
from fitline.summary.double import Double
lazy from fitline.summary.kernels import by_code_compiled


def sums_by(
    columns: Sequence[Floats],
    weights: Floats | None,
    codes: Integers,
    size: int,
    compiled: bool = False,
) -> Double:
    """Σ w z for each column z, with a row for each code."""
    if compiled:
        return by_code_compiled.sums_by(columns, weights, codes, size)
    sums = Double.zeros(size, len(columns))
    for j, column in enumerate(map(Double.of, columns)):
        weighted = column if weights is None else column * Double.of(weights).hi
        sums[:, j] = weighted.sum_by(codes, size)
    return sums


def subtract_by(tile: Floats, table: Floats, codes: Integers, compiled: bool) -> None:
    """From each column of the tile, take the row of the table that its code names."""
    if compiled:
        by_code_compiled.subtract_by(tile, table, codes)
    else:
        tile -= table.take(codes, 0).T
