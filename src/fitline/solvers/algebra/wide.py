"""Least squares for very many columns, where a summary would be larger than the rows."""

from typing import Any

import numpy as np
from scipy import linalg, optimize, sparse
from scipy.sparse.linalg import LinearOperator, lsqr

from fitline.base.arrays import Floats
from fitline.base.errors import FitlineError


def solve_wide(
    x: Any, y: Floats, weights: Floats | None, *, intercept: bool, positive: bool
) -> tuple[Floats, Floats]:
    """The shortest best slopes and the intercept for each column of `y`. `x` may be sparse."""
    weights = np.ones(len(y)) if weights is None else weights
    roots, shares = np.sqrt(weights), weights / weights.sum() * intercept
    x_mean, y_mean = x.T @ shares, shares @ y
    targets = (y - y_mean) * roots[:, None]
    if sparse.issparse(x):
        slopes = np.array([_iterate(x, x_mean, roots, target) for target in targets.T])
        return slopes, y_mean - slopes @ x_mean
    centred = x - x_mean
    centred -= shares @ centred  # the mean's own rounding would pass for one more dimension
    centred *= roots[:, None]
    if positive:
        slopes = np.array([optimize.nnls(centred, target)[0] for target in targets.T])
    else:
        slopes = linalg.lstsq(centred, targets, cond=max(x.shape) * np.finfo(float).eps)[0].T
    return slopes, y_mean - slopes @ x_mean


def _iterate(x: Any, mean: Floats, roots: Floats, target: Floats) -> Floats:
    """Paige and Saunders' LSQR, centring as it multiplies so that `x` stays sparse."""
    centred = LinearOperator(
        x.shape,
        matvec=lambda v: (x @ v - mean @ v) * roots,
        rmatvec=lambda u: x.T @ (u * roots) - mean * (u @ roots),
        dtype=float,
    )
    most = 1_000 + 20 * min(x.shape)
    slopes, reason = lsqr(centred, target, atol=1e-14, btol=1e-14, conlim=0, iter_lim=most)[:2]
    if reason == 7:  # the limit was reached
        raise FitlineError(
            f"The sparse solver did not converge in {most:,} steps. Scale the columns alike."
        )
    return np.asarray(slopes)
