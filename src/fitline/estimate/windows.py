"""Fit many windows at once: in float64 where that leaves ten digits, and else as any fit is.

A window's figures are its coefficients, then their standard errors, then R². NaN is undefined.
"""

from dataclasses import dataclass

import numpy as np

from fitline.base.arrays import Floats, Integers
from fitline.estimate.covariance import Covariance
from fitline.estimate.elimination import compiled_slide, solve
from fitline.estimate.estimate import Estimate
from fitline.estimate.inference import goodness
from fitline.solvers.contract import Problem
from fitline.solvers.exact import Exact
from fitline.summary.moments import Moments
from fitline.summary.windows import Growing, Series, Sums, sliding

COMPILE_FROM = 5e6  # products; NumPy is done with fewer before Numba has loaded
CHUNK = 2**19  # products at a time


@dataclass(frozen=True)
class WindowSolver:
    rounding: Floats  # of each column of [1 X y]
    intercept: bool
    rows: int  # in the whole job

    @property
    def terms(self) -> int:
        return len(self.rounding) - 2 + self.intercept

    @property
    def chunk(self) -> int:
        """How many windows to work on at a time."""
        return max(32, CHUNK // len(self.rounding) ** 2)

    @property
    def _columns(self) -> slice:
        """Those of [1 X y] that are in the model."""
        return slice(0 if self.intercept else 1, None)

    def sliding(self, series: Series, size: int, last_rows: Integers) -> Floats:
        """The figures of the `size` rows up to each row. Only those at `last_rows` count."""
        figures = np.empty((2 * self.terms + 1, series.height))
        pending = np.zeros(series.height, bool)
        pending[last_rows] = True
        if self.rows * len(self.rounding) ** 2 >= COMPILE_FROM:
            rounding = self.rounding[self._columns]
            triangle = np.column_stack(np.triu_indices(len(rounding))).astype(np.uintp)
            compiled_slide()(series, size, rounding, self.intercept, triangle, pending, figures)
        ends = np.flatnonzero(pending)
        steps = (ends + 1) % size  # from the joint of each window to its end
        joints, places = np.unique(ends - steps, return_inverse=True)
        at_once = max(1, self.chunk // size)
        for start in range(0, len(joints), at_once):
            sums = sliding(series, size, joints[start : start + at_once], self.intercept)
            some = slice(*np.searchsorted(places, [start, start + at_once]))
            windows = (places[some] - start) * size + steps[some]
            figures[:, ends[some]] = self._solve(sums.take(windows), np.full(len(windows), size))
        return figures

    def growing(self, series: Series, so_far: Growing, n: Integers) -> Floats:
        """The figures of all the `n` rows up to each row. They count where `n` is enough."""
        figures = np.empty((2 * self.terms + 1, series.height))
        for start in range(0, series.height, self.chunk):
            ends = np.arange(start, min(start + self.chunk, series.height))
            figures[:, ends] = self._solve(so_far.add(series, ends), n[ends])
        return figures

    def _solve(self, sums: Sums, n: Integers) -> Floats:
        figures, used = np.empty((2 * self.terms + 1, len(n))), self._columns
        a, origin = sums.products.hi[used, used].copy(), sums.origin[used]
        work = np.empty((3, *origin.shape))
        with np.errstate(all="ignore"):
            sound = solve(a, origin, self.rounding[used], n, self.intercept, work, figures)
        doubtful = np.flatnonzero(~sound & (n > self.terms))
        for start in range(0, len(doubtful), self.chunk):
            some = doubtful[start : start + self.chunk]
            figures[:, some] = self._solve_precisely(sums.take(some), n[some])
        return figures

    def _solve_precisely(self, sums: Sums, n: Integers) -> Floats:
        problem = Problem(Moments.of(sums.gram(), self.rounding, self.intercept))
        estimate = Estimate.of(problem, Exact().solve(problem), n, 0.0)
        covariance = Covariance.classical(estimate)
        errors, fit = covariance.deviation(estimate.root), goodness(estimate, covariance)
        figures = np.column_stack([estimate.coefficients, errors, fit.r_squared])
        figures[estimate.aliased.any(-1)] = np.nan
        return figures.T
