"""Fit many windows at once: in float64 where that leaves ten digits, and else as any fit is.

A window's figures are its coefficients, then their standard errors, then R². NaN is undefined.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fitline.base.arrays import Floats, Integers, Mask
from fitline.estimate.covariance import Covariance
from fitline.estimate.estimate import Estimate
from fitline.estimate.inference import goodness
from fitline.solvers.contract import Problem
from fitline.solvers.exact import Exact
from fitline.summary.moments import Moments
from fitline.summary.windows import Growing, Series, Sums, sliding

TOLERANCE = 1e-10
ERROR = 2e-15  # of float64 products and their elimination, relative to the columns' lengths
CHUNK = 2**19  # products at a time


@dataclass(frozen=True)
class WindowSolver:
    rounding: Floats  # of each column of [1 X y]
    intercept: bool

    @property
    def terms(self) -> int:
        return len(self.rounding) - 2 + self.intercept

    @property
    def chunk(self) -> int:
        """How many windows to work on at a time."""
        return max(32, CHUNK // len(self.rounding) ** 2)

    def sliding(self, series: Series, size: int, last_rows: Integers) -> Floats:
        """The figures of the `size` rows up to each row. Only those at `last_rows` count."""
        figures = np.empty((2 * self.terms + 1, series.height + size))
        wanted = np.zeros(series.height + size, bool)
        wanted[last_rows] = True
        step = size * max(1, self.chunk // size)
        for start in range(size - 1, series.height, step):
            joints = np.arange(start, min(start + step, series.height), size)
            ends = slice(start, joints[-1] + size)
            sums = sliding(series, size, joints, self.intercept, precise=False)
            doubtful = self._quickly(sums, size, figures[:, ends]) & wanted[ends]
            if doubtful.any():
                by_joint = doubtful.reshape(-1, size)
                again = by_joint.any(1)
                sums = sliding(series, size, joints[again], self.intercept, precise=True)
                redone = self._precisely(sums, np.flatnonzero(by_joint[again]), size)
                figures[:, start + np.flatnonzero(doubtful)] = redone
        return figures

    def growing(self, series: Series, so_far: Growing, n: Integers) -> Floats:
        """The figures of all the `n` rows up to each row."""
        figures = np.empty((2 * self.terms + 1, series.height))
        for start in range(0, series.height, self.chunk):
            ends = slice(start, start + self.chunk)
            sums = so_far.add(series, np.arange(*ends.indices(series.height)))
            rounded = Sums(sums.origin, sums.products.hi.copy())
            doubtful = self._quickly(rounded, n[ends], figures[:, ends])
            again = np.flatnonzero(doubtful & (n[ends] > self.terms))
            figures[:, start + again] = self._precisely(sums, again, n[ends])
        return figures

    @np.errstate(all="ignore")
    def _quickly(self, sums: Sums, n: Any, figures: Floats) -> Mask:
        """Fill in the figures, and say which of them are in doubt."""
        p, weight, first = self.terms, sums.products[0, 0], int(self.intercept)
        used = slice(1 - first, None)
        a, origin = sums.products[used, used], sums.origin[used]
        squares = a.diagonal().T.copy()
        noise = self.rounding[used, None] ** 2 * (squares + weight * origin**2)
        left = _eliminate(a)
        rss, explained = left[p], _dot(a[first:p, p], a[first:p, p] / left[first:p])
        inverse = np.zeros_like(left[:p])  # the diagonal of (XᵀWX)⁻¹
        for k in range(p):
            inverse[: k + 1] += a[k, : k + 1] ** 2 / left[k]

        # To first order, rss is off by ERROR·reach, the inverse by ERROR·inflation of
        # itself, and a coefficient by ERROR·√(reach·inflation) times the root of its inverse.
        shares = a[p] ** 2
        reach, inflation = _dot(shares, squares), _dot(inverse, squares[:p])
        sound = (left > 0).all(0) & (ERROR * np.maximum(reach / rss, inflation) < TOLERANCE)
        # Whether a column or a scatter is only the rounding of the data is for `least_squares`.
        sound &= (_dot(shares, noise) < rss / 100) & (_dot(inverse, noise[:p]) < 1 / 100)

        coefficients, errors, variance = figures[:p], figures[p:-1], rss / (n - p)
        np.negative(a[p, :p], out=coefficients)
        if self.intercept:  # move it from the origin to zero
            at_zero = np.array(
                [a[k, 0] - _dot(a[k, 1 : k + 1], origin[1 : k + 1]) for k in range(p + 1)]
            )
            coefficients[0], inverse[0] = -at_zero[p], _dot(at_zero[:p], at_zero[:p] / left[:p])
        np.sqrt(variance * inverse, out=errors)
        figures[-1] = explained / (explained + rss)
        # A coefficient that passes through zero is held only to a tenth of its standard error.
        least_t = np.maximum(np.abs(coefficients / errors).min(0), 0.1)
        sound &= ERROR * np.sqrt(reach * inflation / variance) < TOLERANCE * least_t

        constant = (squares[:p] == 0).any(0)  # such a column is collinear beyond doubt
        figures[:, constant] = np.nan
        return np.asarray(~(sound | constant))

    def _precisely(self, sums: Sums, windows: Integers, n: Any) -> Floats:
        figures = np.empty((2 * self.terms + 1, len(windows)))
        for start in range(0, len(windows), self.chunk):
            some = windows[start : start + self.chunk]
            problem = Problem(Moments.of(sums.gram(some), self.rounding, self.intercept))
            counts = np.broadcast_to(n, sums.origin.shape[1:])[some]
            estimate = Estimate.of(problem, Exact().solve(problem), counts, 0.0)
            covariance = Covariance.classical(estimate)
            errors, fit = covariance.deviation(estimate.root), goodness(estimate, covariance)
            found = np.column_stack([estimate.coefficients, errors, fit.r_squared])
            found[estimate.aliased.any(-1)] = np.nan
            figures[:, start : start + self.chunk] = found.T
        return figures


def _eliminate(a: Floats) -> Floats:
    """Gaussian elimination in place. Gives the squares that earlier columns leave of each.

    Row i, up to the diagonal, then holds the weights on the columns that make that remainder.
    """
    left = np.empty_like(a[0])
    for k in range(len(a)):
        left[k], a[k, k] = a[k, k], 1.0
        for i, slope in enumerate(a[k, k + 1 :] / left[k], k + 1):
            a[i, i:] -= slope * a[k, i:]
            a[i, :k] -= slope * a[k, :k]
            a[i, k] = -slope
    return np.asarray(left)


def _dot(a: Floats, b: Floats) -> Floats:
    return np.asarray(np.einsum("jw,jw->w", a, b))
