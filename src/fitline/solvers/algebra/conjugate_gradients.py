"""Solve a large sparse system that is symmetric, and positive but for a null space."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee
from scipy.sparse.linalg import splu

from fitline.base.arrays import Floats
from fitline.base.errors import FitlineError

Operator = Callable[[Floats], Floats]

MOST_ITERATIONS = 50_000
CONVERGED = 1e-26  # of the squared residual, as a share of the scale that is given
# Rounding leaves a little of the right side in the null space, where no step can remove it. So
# once the residual is this small, a sharp rise shows that there is nothing more to gain.
NEAR_ROUNDING = 1e-18
TRUSTED = 1e-17
RIDGE = 1e-8  # lets a singular matrix be factorised; the iteration then undoes it
MOST_WORK = 3e9  # multiplications in a factorisation
MOST_FILL = 1e8


def conjugate_gradients(
    multiply: Operator, precondition: Operator, diagonal: Floats, right: Floats, scale: Floats
) -> Floats:
    """For each column of `right`. They go in step, and each stops when it has converged."""
    solution, best = np.zeros_like(right), np.zeros_like(right)
    residual, direction = right.copy(), precondition(right)
    size = least = _dots(residual, direction)
    going = size > CONVERGED * scale
    for _ in range(MOST_ITERATIONS):
        if not going.any():
            break
        image = multiply(direction)
        step = _ratio(size, _dots(direction, image)) * going
        solution += step * direction
        residual -= step * image
        smoothed, before = precondition(residual), size
        size = _dots(residual, smoothed)
        better = going & (size < least)
        best[:, better], least = solution[:, better], np.where(better, size, least)
        stalled = (least <= NEAR_ROUNDING * scale) & ((size > 100 * least) | (step <= 0))
        going &= (least > CONVERGED * scale) & ~stalled
        direction = (smoothed + _ratio(size, before) * direction) * going
    residual = right - multiply(best)  # the running one drifts from this
    if going.any() or not (_dots(residual, residual / diagonal[:, None]) <= TRUSTED * scale).all():
        raise FitlineError(
            "The absorbed effects did not converge. Their levels are too weakly linked, or the "
            "weights too uneven. Absorb fewer or coarser effects."
        )
    return best


def _dots(a: Floats, b: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->j", a, b))


def _ratio(a: Floats, b: Floats) -> Floats:
    return np.divide(a, b, out=np.zeros_like(a), where=b > 0)


def jacobi(diagonal: Floats) -> Operator:
    return lambda residual: residual / diagonal[:, None]


def preconditioner(matrix: Any, diagonal: Floats) -> Operator:
    """A factorisation if it is cheap, and else the diagonal.

    Weakly linked levels converge slowly without one, but fill it little. Well-mixed levels are
    the other way about. The fill lies within the band of a row, so its cost is known beforehand.
    """
    matrix = (matrix + sparse.diags_array(RIDGE * diagonal)).tocsr()
    fallback = jacobi(matrix.diagonal())
    crowded = np.diff(matrix.indptr) > 10 * np.sqrt(len(diagonal))  # as years are; they go last
    order = np.flatnonzero(~crowded)
    if order.size:
        order = order[reverse_cuthill_mckee(matrix[order][:, order], symmetric_mode=True)]
    order = np.append(order, np.flatnonzero(crowded))
    matrix = matrix[order][:, order]
    firsts = np.minimum.reduceat(matrix.indices, matrix.indptr[:-1])
    heights = np.cumsum(np.bincount(firsts, minlength=len(order)) - 1.0)  # below each pivot
    if heights @ heights > MOST_WORK or heights.sum() > MOST_FILL:
        return fallback
    factors, back = splu(matrix.tocsc(), "NATURAL", diag_pivot_thresh=0.0), np.argsort(order)
    return lambda residual: factors.solve(residual[order])[back]
