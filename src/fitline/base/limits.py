"""Every stated limit. Input past one is refused before memory is spent on it."""

import os

DESIGN_COLUMNS = 6_000  # the solve holds a few square matrices of this order; levels count too
FORMULA_LENGTH = 500_000  # characters
FORMULA_NESTING = 50
POLYNOMIAL_DEGREE = 30
SPLINE_COLUMNS = 100
LINE_BYTES = 16 * 2**20
GROUP_PRODUCTS = 50_000_000  # groups times the square of the number of columns
ABSORBED_SUMS = 200_000_000  # the levels of an absorbed effect times the number of columns
LEVERAGE_LEVELS = 1_000  # of the absorbed effects but the largest, for exact leverage
LAGS = 10_000
WINDOW_PRODUCTS = 25_000_000  # the rows of a window times the square of the number of columns
EPOCHS = 10_000_000
SGD_COLUMNS = 1_000
ROBUST_COLUMNS = 500  # under Huber's loss or for a quantile
FOLDS = 1_000
FOLD_PRODUCTS = 200_000_000  # folds times the square of the number of columns
SORTED_CELLS = 50_000_000  # rows times columns, of rows that are not in order of time
EMPTY_CELLS = 5_000_000  # in a sheet that holds little else; each takes 40 bytes

# Weighted squares of such numbers, and their rounding errors, stay within float64's range.
LARGEST_VALUE = 1e100
LARGEST_WEIGHT = 1e50
LEAST_SIGMA = 1e-24  # and its inverse the greatest


def cores() -> int:
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return count or 1
