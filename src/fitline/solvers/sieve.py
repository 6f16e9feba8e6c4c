"""The rows of a fit whose loss has kinks, kept so that a few passes find its exact minimum.

A row far from every kink stays on its piece of the loss when the fit moves a little, so a sum
can stand for it. Each pass adds up all the rows, and sifts out those near a kink, with a
thinning sample of the further ones. These pose a problem that fits in memory, that is exact
within some radius of the present fit, and that is a fair guide beyond it. An answer within the
radius is the answer for all the rows. Any other is the start of the next pass.
"""

import bisect
import contextlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from fitline.base import limits
from fitline.base.arrays import Floats, add_up
from fitline.base.errors import FitlineError
from fitline.solvers.contract import Problem, RowChunk
from fitline.solvers.spool import Spool
from fitline.sources.batch import Locator
from fitline.summary.double import Double
from fitline.summary.quantiles import Tally
lazy from fitline.base.threads import in_order, one_blas_thread

LEAST_SAMPLE, SAMPLE_PER_COLUMN = 6_000, 60  # rows, in the pilot and again in what is sifted out
MOST_PASSES, MOST_GROWTH = 40, 16
TILE_NUMBERS = 2**18
# A row is U, y, a uniform draw to break ties, its number in its source, and a key. A row is sifted
# out if its key times its distance from a kink is small. In the pilot, the key is minus its chance.
Y, NUDGE, NUMBER, KEY = -4, -3, -2, -1
U = slice(Y)


class Sifted(NamedTuple):
    table: Floats
    residuals: Floats
    counts: Floats  # how many rows each stands for
    sums: Any  # over all the rows
    radius: float  # a row that is not here is further from a kink than this times its length


class Sieve:
    """U = √w (X − origin) @ basis has orthonormal columns, so θ = `basis⁻¹` β is well scaled.

    The pilot is a sample that is drawn half by leverage, and so has every row of a rare level.
    """

    def __init__(self, problem: Problem, spool: Spool, linear: bool) -> None:
        assert problem.rows is not None, "needs_rows has asked for them"
        self._problem, self._spool, self._kept = problem, spool, ~problem.exact.aliased
        self.n, self.size = spool.height, spool.width + Y
        self.mean_weight, self.is_orthonormal = problem.moments.weight / self.n, True
        self.tile_length = TILE_NUMBERS // spool.width
        self._sample_size = max(LEAST_SAMPLE, SAMPLE_PER_COLUMN * self.size)
        self._basis = np.pad(problem.exact.basis[:, self._kept], ((0, 0), (0, -Y)))
        self._sources: list[tuple[int, Locator]] = []  # each with the position of its first row
        pilot: list[Floats] = []
        spool.fill(self._drawn(problem.rows.each(partial(self._table, linear)), pilot))
        self.pilot = np.concatenate(pilot)
        self.pilot_counts = -1 / self.pilot[:, KEY]

    @staticmethod
    @contextlib.contextmanager
    def of(problem: Problem, linear: bool = False) -> Iterator[Sieve]:
        """A `linear` loss takes weights whole, so its rows are multiplied by √(w / mean w) too."""
        assert problem.rows is not None, "needs_rows has asked for them"
        if (size := int(problem.exact.rank)) > limits.ROBUST_COLUMNS:
            raise FitlineError(
                f"Huber and quantile fits take up to {limits.ROBUST_COLUMNS:,} columns, and this "
                f"model has {size:,}. Use fewer terms or levels."
            )
        if not size:
            raise FitlineError("There is nothing to fit: every term is zero throughout.")
        with Spool(problem.rows.n, size - Y) as spool:
            yield Sieve(problem, spool, linear)

    @property
    def is_whole(self) -> bool:
        """Whether the pilot is all the rows."""
        return self.n <= 2 * self._sample_size

    def _lengths(self, rows: Floats) -> Floats:
        """With a little to spare, by which a move of the kinks themselves can be measured."""
        squares: Floats = np.einsum("ij,ij->i", rows[:, U], rows[:, U])
        return np.sqrt(squares + 1 / self.n)

    def _table(self, linear: bool, chunk: RowChunk) -> tuple[Floats, Floats, Floats, Locator]:
        """The rows, their lengths, their chances of being in the pilot, and their source."""
        table = chunk.x.T @ self._basis
        table[:, Y] = chunk.y
        lengths = self._lengths(chunk.weighed(table))
        shares = (lengths**2 / self.size + 1 / self.n) / 2
        chances = shares * (np.inf if self.is_whole else self._sample_size)
        if linear and chunk.weights is not None:
            table *= np.sqrt(chunk.weights[:, None].astype(float) / self.mean_weight)
            lengths, self.is_orthonormal = self._lengths(table), False
        table[:, NUMBER] = chunk.places.numbers
        return table, lengths, chances, chunk.places

    def _drawn(
        self, tables: Iterator[tuple[Floats, Floats, Floats, Locator]], pilot: list[Floats]
    ) -> Iterator[Floats]:
        """The draws go by a row's position alone, so every source gives the same fit."""
        random, position = np.random.default_rng(0), 0
        for table, lengths, chances, places in tables:
            draws, table[:, NUDGE] = random.random((len(table), 2)).T
            chosen, keys = np.flatnonzero(draws < chances), draws / lengths
            keys[chosen] = -np.minimum(chances[chosen], 1)
            table[:, KEY] = keys
            pilot.append(table[chosen])
            if not self._sources or self._sources[-1][1].source != places.source:
                self._sources.append((position, replace(places, numbers=())))
            position += len(table)
            yield table

    def place(self, position: int) -> Locator:
        _, source = self._sources[bisect.bisect(self._sources, position, key=lambda s: s[0]) - 1]
        return replace(source, numbers=[int(self._spool.tile(position, 1)[0, NUMBER])])

    @staticmethod
    def residuals(theta: Floats, rows: Floats) -> Floats:
        return np.asarray(rows[:, :NUDGE] @ np.append(-theta, 1.0))

    def each[R](self, task: Callable[[Floats], R]) -> list[R]:
        """One pass: a task's result on each tile of rows."""
        length = self.tile_length
        if self.n <= length:
            return [task(self._spool.tile(0, length))]
        with one_blas_thread():
            starts = range(0, self.n, length)
            return list(in_order(lambda start: task(self._spool.tile(start, length)), starts))

    def sift(self, inspect: Callable[[Floats], tuple[Floats, Floats, Any]], passes: int) -> Sifted:
        """`inspect` gives some rows' residuals, their distances from a kink, and their sums.

        As the `passes` so far mount up, more rows are taken, and some however far they lie.
        """
        count = self._sample_size * min(2 ** max(passes - 3, 0), MOST_GROWTH)
        nearness = self._nearness(self.pilot, inspect(self.pilot)[1]) * self.pilot_counts
        # The very nearest are left out of this estimate, since a fit passes through some rows.
        radius = count / np.sort(nearness)[: -2 * self.size - 2].sum()
        furthest = np.inf
        if extra := count - self._sample_size:
            furthest = radius * float(self._lengths(self.pilot) @ self.pilot_counts) / extra

        def task(tile: Floats) -> tuple[Floats, Floats, Floats, Floats]:
            residuals, distances, sums = inspect(tile)
            if extra:
                distances = np.minimum(distances, furthest)
            near = np.flatnonzero(distances * tile[:, KEY] < radius)
            return tile[near], residuals[near], distances[near], sums

        *parts, sums = zip(*self.each(task), strict=True)
        rows, residuals, distances = map(np.concatenate, parts)
        chances = (radius * self._nearness(rows, distances)).clip(-rows[:, KEY], 1)
        return Sifted(rows, residuals, 1 / chances, add_up(sums), radius)

    def _nearness(self, rows: Floats, distances: Floats) -> Floats:
        return np.asarray(self._lengths(rows) / np.maximum(distances, 1e-250))

    def quantiles(self, measure: Callable[[Floats], Floats], shares: list[float]) -> list[float]:
        """Of some measure of every row. The pilot tells near which values to look."""
        values = measure(self.pilot)
        if self.is_whole:
            return [float(value) for value in np.quantile(values, shares)]
        order = np.argsort(values)
        ends = np.cumsum(self.pilot_counts[order])
        margins = np.add.outer(shares, [-3, 3] / np.sqrt(len(ends)))
        bounds = values[order[ends.searchsorted(margins.clip(0, 1) * ends[-1])]]
        found = self._within(measure, shares, bounds)
        if np.isnan(found).any():  # the pilot has misled
            return self._within(measure, shares, np.full_like(bounds, np.inf) * [-1, 1])
        return found

    def _within(
        self, measure: Callable[[Floats], Floats], shares: list[float], bounds: Floats
    ) -> list[float]:
        def task(tile: Floats) -> list[tuple[int, Tally]]:
            values, parts = measure(tile), []
            for low, high in bounds:
                between = values[(values >= low) & (values <= high)]
                parts.append((int(np.count_nonzero(values < low)), Tally.of(between)))
            return parts

        found = []
        for share, parts in zip(shares, zip(*self.each(task), strict=True), strict=True):
            below, tally = sum(part[0] for part in parts), add_up(part[1] for part in parts)
            place = (share * (self.n - 1) - below) / max(tally.counts.sum() - 1, 1e-9)
            found.append(float(tally.quantiles(np.array(place))) if 0 <= place <= 1 else np.nan)
        return found

    @cached_property
    def _typical(self) -> float:
        sizes = np.abs(self.pilot[:, Y])
        return float(np.median(sizes[sizes > 0])) if sizes.any() else 1.0

    def rounding(self, theta: Floats) -> float:
        """A residual that is smaller than this is no more than rounding."""
        return 2.0**-48 * max(self._typical, float(np.linalg.norm(theta)) / self.n**0.5)

    @staticmethod
    def through(theta: Floats, u: Floats, y: Floats) -> Floats:
        """θ, put through some rows to the last digit."""
        return np.asarray(theta + np.linalg.lstsq(u, y - u @ theta)[0])

    def coefficients(self, theta: Floats) -> Floats:
        """One whose effect is no more than rounding is zero."""
        moments, noise = self._problem.moments, self.rounding(theta) / 4 / self.mean_weight**0.5
        coefficients = self._problem.exact.basis[:, self._kept] @ theta
        slopes = coefficients[int(moments.intercept) :]
        slopes[np.abs(slopes) * moments.spreads <= noise] = 0.0
        if moments.intercept:  # move it from the origin to zero
            intercept = (Double.of(coefficients) * np.append(1.0, -moments.origin[1:])).sum().hi
            coefficients[0] = intercept if abs(intercept) > noise else 0.0
        return np.asarray(coefficients)

    def in_full(self, meat: Floats) -> Floats:
        """With rows and columns of zeros for aliased terms."""
        full = np.zeros((len(self._kept), len(self._kept)))
        full[np.ix_(self._kept, self._kept)] = meat
        return full


def gram(rows: Floats) -> Floats:
    """UᵀU. Here and in other passes, `dot` lets other threads run, where `@` would not."""
    return np.asarray(rows.T.dot(rows)[U, U])


def not_converged(title: str) -> FitlineError:
    return FitlineError(
        f"The fit by {title} did not converge. Look for wild values of the response or the "
        "weights, and for levels with very few rows."
    )
