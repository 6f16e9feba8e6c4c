"""Spend on a block just the precision that it needs for about 12 digits to survive.

An error ε in the products, relative to the columns' lengths, becomes ε/λ in the answers,
where λ is the least eigenvalue of the products of [X y] scaled to a unit diagonal. That holds
for a sum of blocks if it holds for each, so every block can decide while it is in hand.
"""

import numpy as np

from fitline.base.arrays import Floats
from fitline.summary.double import ALL_SLICES
from fitline.summary.gram import Gram
from fitline.summary.kernels.loops import SECONDS_IN_TILES, Loops, charge
from fitline.summary.kernels.tiles import Census, Multiplier
from fitline.summary.levels import LevelSums

PLAIN_PREDICTORS, PLAIN_FIT = 1e-3, 1e-4  # the least λ of X, and of [X y], for plain products
SLICED = {2: 1e-9, 3: 1e-13}  # the least λ that so many slices can bear
SMALL_BLOCK = 200_000  # multiplications; below this, full precision costs less than the test
MOST_LEVELS_TESTED = 1_000


def multiply(
    rows: Multiplier, height: int, levels: LevelSums, absorbing: bool
) -> tuple[Gram, Census]:
    """The products of a block's numeric columns, redone precisely if the plain ones won't do."""
    slices = ALL_SLICES
    large = height * len(rows.origin) ** 2 > SMALL_BLOCK
    if large and absorbing:  # no block can tell how much of a column the effects will explain
        slices = 3
    elif large:
        products, census = rows.survey(slices=1)
        gram = Gram(rows.origin, products)
        if np.isnan(census.log_weights):
            return gram, census
        scaled = _scaled_products(gram, levels)
        if _exceeds(scaled, np.append(np.full(len(scaled) - 1, PLAIN_PREDICTORS), PLAIN_FIT)):
            return gram, census  # as a rule this one test shows both
        sound = _exceeds(scaled[:-1, :-1], PLAIN_PREDICTORS)
        if sound and _exceeds(scaled, PLAIN_FIT):
            return gram, census
        slices = next((k for k, least in SLICED.items() if _exceeds(scaled, least)), ALL_SLICES)
        if sound and slices == 2 and not levels.cells:
            return _with_true_residuals(gram, scaled, rows), census
        # The job could not foresee this work, but later ones should count it.
        charge(Loops.PRODUCTS, SECONDS_IN_TILES * slices**2 * height * len(rows.origin))
    products, census = rows.survey(slices)
    return Gram(rows.origin, products), census


def _exceeds(matrix: Floats, eigenvalue: float | Floats) -> bool:
    """Whether every eigenvalue is above the given one, at the cost of one factorisation."""
    shifted = matrix.copy()
    shifted.flat[:: len(matrix) + 1] -= eigenvalue
    try:
        np.linalg.cholesky(shifted.T)  # the same matrix, in the order that LAPACK wants
    except np.linalg.LinAlgError:
        return False
    return True


def _lengths(products: Floats) -> Floats:
    squares = products.diagonal()
    return np.sqrt(np.where(squares > 0, squares, 1.0))


def _scaled_products(gram: Gram, levels: LevelSums) -> Floats:
    """The products on a unit diagonal, less what the indicator columns explain.

    The indicators' own sums are always precise, so their collinearity does not count.
    Nor does a column that is zero throughout, whose products are exact.
    """
    products = gram.products.hi
    lengths, exact = _lengths(products), products.diagonal() == 0
    if levels.cells:
        products = products - _explained(gram, levels)
        exact[0] = True
    scaled = products / lengths / lengths[:, None]
    scaled[exact] = scaled[:, exact] = 0.0
    scaled[exact, exact] = 1.0
    return scaled


def _explained(gram: Gram, levels: LevelSums) -> Floats:
    width, size = levels.offset, len(levels.cells)
    rows, columns, values = levels.rows - width, levels.columns - width, levels.values.hi
    across, among = columns < 0, columns >= 0
    sums = np.zeros((size, width))
    sums[rows[across], levels.columns[across]] = values[across]
    sums -= sums[:, :1] * gram.origin
    squares = np.zeros(size)
    squares[rows[rows == columns]] = values[rows == columns]
    squares[squares == 0] = 1.0
    if np.count_nonzero(among) == size:  # a single category: its columns are orthogonal
        return sums.T @ (sums / squares[:, None])
    if size > MOST_LEVELS_TESTED:
        return gram.products.hi  # assume the worst, which is cheaper than finding out
    overlaps = np.diag(squares * (1 + 1e-10))  # the ridge deals with their collinearity
    apart = among & (rows != columns)
    overlaps[rows[apart], columns[apart]] = overlaps[columns[apart], rows[apart]] = values[apart]
    return sums.T @ np.linalg.solve(overlaps, sums)


def _with_true_residuals(gram: Gram, scaled: Floats, rows: Multiplier) -> Gram:
    """Mend the products of a close fit to well-conditioned predictors.

    Only y cancels there. So multiply the residual r = y − Xb in its place, at a cost of n·p
    and not n·p², and then add Xb back in double-double, where nothing is lost.
    """
    lengths = _lengths(gram.products.hi)
    b = np.linalg.solve(scaled[:-1, :-1], scaled[:-1, -1]) * lengths[-1] / lengths[:-1]
    found, products = rows.with_residual(np.append(-b, 1.0)), gram.products
    xy = gram.times(np.append(b, 0.0)[None])[0, :-1] + found[:-1]
    products[-1, :-1] = products[:-1, -1] = xy
    products[-1, -1] = ((xy + found[:-1]) * b).sum() + found[-1]
    return gram
