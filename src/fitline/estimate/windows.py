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
from fitline.summary.kernels.loops import Loops, charge
from fitline.summary.moments import Moments
from fitline.summary.windows import Growing, Series, Sums, sliding, sliding_in_float64
lazy from fitline.summary.kernels import windows

SECONDS_IN_NUMPY = 1.5e-8  # for each product of a window
CHUNK, NUMPY_CHUNK = 2**17, 2**20  # products at a time; NumPy needs long arrays


@dataclass(frozen=True)
class WindowSolver:
    rounding: Floats  # of each column of [1 X y]
    intercept: bool
    compiled: bool

    @staticmethod
    def of(rounding: Floats, intercept: bool, rows: int) -> WindowSolver:
        loops = charge(Loops.WINDOWS, SECONDS_IN_NUMPY * rows * len(rounding) ** 2)
        return WindowSolver(rounding, intercept, compiled=bool(loops))

    @property
    def terms(self) -> int:
        return len(self.rounding) - 2 + self.intercept

    @property
    def chunk(self) -> int:
        """How many windows to work on at a time."""
        return max(32, (CHUNK if self.compiled else NUMPY_CHUNK) // len(self.rounding) ** 2)

    @property
    def _columns(self) -> slice:
        """Those of [1 X y] that are in the model."""
        return slice(0 if self.intercept else 1, None)

    def sliding(self, series: Series, size: int, last_rows: Integers) -> Floats:
        """The figures of the `size` rows up to each row. Only those at `last_rows` count."""
        figures = np.empty((2 * self.terms + 1, series.height))
        pending = np.zeros(series.height, bool)
        pending[last_rows] = True
        with np.errstate(all="ignore"):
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
        slide = windows.sliding_in_float64 if self.compiled else sliding_in_float64
        for start in range(size - 1, series.height, step):
            stop = min(start + step, series.height)
            origin, a = slide(series, size, np.arange(start, stop, size), self.intercept)
            found, sound = self._solve_quickly(a, origin, np.full(a.shape[-1], size))
            figures[:, start:stop] = found[:, : stop - start]
            pending[start:stop] &= ~sound[: stop - start]

    def growing(self, series: Series, so_far: Growing, n: Integers) -> Floats:
        """The figures of all the `n` rows up to each row. They count where `n` is enough."""
        figures = np.empty((2 * self.terms + 1, series.height))
        for start in range(0, series.height, self.chunk):
            ends = np.arange(start, min(start + self.chunk, series.height))
            figures[:, ends] = self._solve(so_far.add(series, ends), n[ends])
        return figures

    def _solve_quickly(self, a: Floats, origin: Floats, n: Integers) -> tuple[Floats, Mask]:
        quickly, df = compiled_solve() if self.compiled else solve, (n - self.terms).astype(float)
        return quickly(a, origin, self.rounding[self._columns], df, self.intercept)

    def _solve(self, sums: Sums, n: Integers) -> Floats:
        used = self._columns
        a, origin = sums.products.hi[used, used].copy(), np.ascontiguousarray(sums.origin[used])
        with np.errstate(all="ignore"):
            figures, sound = self._solve_quickly(a, origin, n)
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
