"""Fit many windows at once: in float64 where that leaves ten digits, and else as any fit is.

A window's figures are its coefficients, then their standard errors, then R². NaN is undefined.
"""

from dataclasses import dataclass

import numpy as np

from fitline.base.arrays import Floats, Integers, Mask
from fitline.estimate.covariance import Covariance
from fitline.estimate.elimination import compiled_solve, solve
from fitline.estimate.estimate import Estimate
from fitline.estimate.inference import goodness
from fitline.solvers.contract import Problem
from fitline.solvers.exact import Exact
from fitline.summary.moments import Moments
from fitline.summary.windows import Growing, Series, Sums, sliding
lazy from fitline.summary.kernels import windows

COMPILE_FROM = 2.5e7  # rows times columns cubed; NumPy is done with less before Numba has loaded
CHUNK = 2**17  # products at a time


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
    def _is_large(self) -> bool:
        return self.rows * len(self.rounding) ** 3 >= COMPILE_FROM

    @property
    def _columns(self) -> slice:
        """Those of [1 X y] that are in the model."""
        return slice(0 if self.intercept else 1, None)

    def sliding(self, series: Series, size: int, last_rows: Integers) -> Floats:
        """The figures of the `size` rows up to each row. Only those at `last_rows` count."""
        figures = np.empty((2 * self.terms + 1, series.height))
        pending = np.zeros(series.height, bool)
        pending[last_rows] = True
        if self._is_large:
            self._slide_in_float64(series, size, figures, pending)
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

    def _slide_in_float64(self, series: Series, size: int, figures: Floats, pending: Mask) -> None:
        """Fill in the figures. Only the doubtful ones stay pending."""
        step = size * max(1, self.chunk // size)
        df, rounding = np.full(step, float(size - self.terms)), self.rounding[self._columns]
        for start in range(size - 1, series.height, step):
            stop = min(start + step, series.height)
            origin, a = windows.sliding(series, size, np.arange(start, stop, size), self.intercept)
            found, sound = compiled_solve()(a, origin, rounding, df[: a.shape[-1]], self.intercept)
            figures[:, start:stop] = found[:, : stop - start]
            pending[start:stop] &= ~sound[: stop - start]

    def growing(self, series: Series, so_far: Growing, n: Integers) -> Floats:
        """The figures of all the `n` rows up to each row. They count where `n` is enough."""
        figures = np.empty((2 * self.terms + 1, series.height))
        for start in range(0, series.height, self.chunk):
            ends = np.arange(start, min(start + self.chunk, series.height))
            figures[:, ends] = self._solve(so_far.add(series, ends), n[ends])
        return figures

    def _solve(self, sums: Sums, n: Integers) -> Floats:
        used, df = self._columns, (n - self.terms).astype(float)
        a, origin = sums.products.hi[used, used].copy(), np.ascontiguousarray(sums.origin[used])
        quickly = compiled_solve() if self._is_large else solve
        with np.errstate(all="ignore"):
            figures, sound = quickly(a, origin, self.rounding[used], df, self.intercept)
        doubtful = np.flatnonzero(~sound & (df > 0))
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
