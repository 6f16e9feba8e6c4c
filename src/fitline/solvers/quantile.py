"""Quantile regression, with the answers of R's `quantreg::rq`.

    loss     ρ(r) = q r if r ≥ 0, and (q − 1) r if not
    errors   Powell's sandwich q (1 − q) H⁻¹ XᵀX H⁻¹, where H = Σ f x xᵀ for a kernel's density f

The loss is least where the fit passes through p rows. Tied rows would leave that choice open
without end, so each response is nudged by a random amount as small as its rounding, and the
nudge is taken back once the rows are chosen.
"""

from dataclasses import dataclass
from functools import partial
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from fitline.base.arrays import Floats, add_up
from fitline.base.errors import require_within
from fitline.solvers.contract import Loss, Problem, Solution, Solver, option
lazy from fitline.solvers.algebra.simplex import Vertex, descend
lazy from fitline.solvers.sieve import MOST_PASSES, NUMBER, Sieve, Sifted, U, Y, gram, not_converged

MANY_TIES = 0.05  # of the rows
FEW_BEYOND = 5  # rows for each coefficient
KERNEL_REACH = 8.5  # bandwidths, past which a row's density is lost in rounding


@dataclass(frozen=True)
class Quantile(Solver):
    """Minimise Σ w ρ(y − Xβ) exactly, so that a share `q` of the rows lies below the fit.

    >>> import fitline
    >>> model = fitline.fit_arrays([1, 2, 3, 4, 5], [3, 5, 70, 9, 11], solver=Quantile(0.5))
    >>> round(model.coefficients["x"], 9)
    2.0
    """

    q: float = option(0.5, "Q", "Fit this quantile; 0.5 is the median.", flag="quantile")

    name = "quantile"
    title = "quantile regression"
    chosen_by = "loss"
    needs_rows = True
    own_errors = "kernel"

    def __post_init__(self) -> None:
        require_within("--quantile", self.q or 0, 1e-6, 1 - 1e-6, "[]")

    @property
    def method(self) -> str:
        return "median regression" if self.q == 0.5 else f"quantile regression at {self.q:g}"

    @property
    def centre(self) -> str:
        return "median" if self.q == 0.5 else f"{self.q:g} quantile"

    def pull(self, residuals: Floats, loss: Loss) -> Floats:
        return _slope(residuals, self.q)

    def solve(self, problem: Problem) -> Solution:
        with Sieve.of(problem, linear=True) as sieve:
            (coarse, fine, rounding), rows, vertex = _minimise(sieve, self.q)
            on = vertex.distances <= 4 * rounding * rows.counts
            theta = sieve.through(coarse + fine, rows.table[on, U], rows.table[on, Y])
            total, meat, ties = _kernel_errors(sieve, theta, self.q)
            loss = Loss(total / (sieve.n * sieve.mean_weight**0.5), sieve.in_full(meat))
            notes = self._notes(sieve, ties, is_unique=vertex.leeway <= 100 * rounding)
            return Solution(sieve.coefficients(theta), False, notes=notes, loss=loss)

    def _notes(self, sieve: Sieve, ties: int, is_unique: bool) -> tuple[str, ...]:
        said = []
        if not is_unique:
            said.append(
                "Other coefficients reach the same least loss, just as any value between two "
                "neighbouring ones can serve as a quantile."
            )
        if 2 * sieve.size + MANY_TIES * sieve.n < ties < sieve.n:
            said.append(
                f"The fit passes exactly through {ties:,} rows. The standard errors assume a "
                "response without ties, so they are only a rough guide."
            )
        if self.q != 0.5 and min(self.q, 1 - self.q) * sieve.n < FEW_BEYOND * sieve.size:
            said.append(
                f"Few rows lie beyond the {self.centre}, so the fit rests on the most extreme "
                "ones, and its standard errors may be far too small."
            )
        return tuple(said)


def _slope(residuals: Floats, q: float) -> Floats:
    return np.asarray(q - (residuals < 0))


class Trial(NamedTuple):
    """Among ties θ is finer than its last digit, so it is kept as a coarse part and a fine one."""

    coarse: Floats
    fine: Floats
    nudge: float

    @staticmethod
    def at(theta: Floats, sieve: Sieve) -> Trial:
        return Trial(theta, np.zeros_like(theta), sieve.rounding(theta))

    def moved(self, step: Floats, sieve: Sieve) -> Trial:
        fine = self.fine + step
        if np.linalg.norm(fine) > 1e6 * self.nudge * sieve.n**0.5:
            return Trial.at(self.coarse + fine, sieve)
        return self._replace(fine=fine)

    def residuals(self, rows: Floats) -> Floats:
        finer: Floats = rows[:, :NUMBER] @ np.append(-self.fine, [0.0, self.nudge]) - self.nudge / 2
        return Sieve.residuals(self.coarse, rows) + finer

    def inspect(self, q: float, rows: Floats) -> tuple[Floats, Floats, Floats]:
        """The sums are minus the gradient of the loss, and then the loss."""
        residuals = self.residuals(rows)
        slopes = _slope(residuals, q)
        # The few rows on the far side of an extreme quantile pull hardest, so they count as nearer.
        distances = min(q, 1 - q) * (residuals / slopes)
        return residuals, distances, np.append(slopes.dot(rows)[U], slopes.dot(residuals))


def _minimise(sieve: Sieve, q: float) -> tuple[Trial, Sifted, Vertex]:
    """θ, the rows that settled it, and where those lie."""
    trial, rows, vertex = _fit_pilot(sieve, q, Trial.at(np.zeros(sieve.size), sieve))
    if sieve.is_whole:  # again, without the rounding of so long a way
        trial, rows, vertex = _fit_pilot(sieve, q, trial)
        if not vertex.is_least:
            raise not_converged(Quantile.title)
        return trial, rows, vertex
    start, step, is_vertex = trial, vertex.step, False
    for passes in range(MOST_PASSES):
        sifted = sieve.sift(partial(trial.inspect, q), passes)
        if passes and sifted.sums[-1] > (1 + 1e-12) * rows.sums[-1]:  # the sample has misled
            step, is_vertex = _shortened(step, rows.sums, sifted.sums), False
        else:
            found = _descend(sifted, q, sifted.sums[:-1])
            if found.is_least and np.linalg.norm(found.step) <= sifted.radius:
                return trial.moved(found.step, sieve), sifted, found
            if found.is_least and is_vertex and found.gain <= sieve.size * trial.nudge:
                return trial, rows, vertex  # the step would only cross level ground
            start, step, rows, vertex, is_vertex = trial, found.step, sifted, found, found.is_least
        trial = start.moved(step, sieve)
    raise not_converged(Quantile.title)


def _fit_pilot(sieve: Sieve, q: float, start: Trial) -> tuple[Trial, Sifted, Vertex]:
    pilot, counts, residuals = sieve.pilot, sieve.pilot_counts, start.residuals(sieve.pilot)
    rows = Sifted(pilot, residuals, counts, None, np.inf)
    vertex = _descend(rows, q, (counts * _slope(residuals, q)) @ pilot[:, U])
    return start.moved(vertex.step, sieve), rows, vertex


def _shortened(step: Floats, before: Floats, after: Floats) -> Floats:
    """To where the tangents of the loss at its two ends meet."""
    fall, rise = before[:-1] @ step, -after[:-1] @ step
    share = (before[-1] - after[-1] + rise) / (rise + fall)
    return np.asarray(np.clip(share, 0.01, 0.5) * step)


def _descend(rows: Sifted, q: float, pull: Floats) -> Vertex:
    return descend(rows.table[:, U] * rows.counts[:, None], rows.residuals * rows.counts, q, pull)


def _kernel_errors(sieve: Sieve, theta: Floats, q: float) -> tuple[float, Floats, int]:
    """The total loss, the covariance of θ, and the number of rows on the fit."""
    n, rounding, weighted = sieve.n, sieve.rounding(theta), not sieve.is_orthonormal

    def totals(tile: Floats) -> Floats:
        r = sieve.residuals(theta, tile)
        sizes = np.abs(r)
        return np.array([r.sum(), sizes.sum(), r.dot(r), np.count_nonzero(sizes <= 4 * rounding)])

    total, absolute, squares, ties = add_up(sieve.each(totals))
    if ties == n:
        return 0.0, np.zeros((sieve.size, sieve.size)), n
    low, high = sieve.quantiles(partial(sieve.residuals, theta), [0.25, 0.75])
    spread = np.sqrt(max(squares - total**2 / n, 0.0) / max(n - 1, 1))
    if high - low > 8 * rounding:  # or else half the rows are tied, and R has no answer
        spread = min(spread, (high - low) / 1.34)
    bandwidth = _bandwidth(q, n) * spread

    def products(tile: Floats) -> Floats:
        z = sieve.residuals(theta, tile) / bandwidth
        near = np.flatnonzero(np.abs(z) < KERNEL_REACH)
        close = tile.take(near, 0)
        close *= np.exp(-(z[near, None] ** 2) / 4)
        return np.array([gram(close), gram(tile)] if weighted else [gram(close)])

    density, *plain = add_up(sieve.each(products))
    bread = np.linalg.inv(density) * bandwidth * np.sqrt(2 * np.pi)
    meat = q * (1 - q) * bread @ (plain[0] @ bread if weighted else bread)
    return float(absolute / 2 + (q - 0.5) * total), (meat + meat.T) / 2, int(ties)


def _bandwidth(q: float, n: int) -> float:
    """Hall and Sheather's, in standard deviations of a normal response."""
    normal = NormalDist()
    z = normal.inv_cdf(q)
    share = (normal.inv_cdf(0.975) ** 2 * 1.5 * normal.pdf(z) ** 2 / (2 * z**2 + 1) / n) ** (1 / 3)
    while share >= min(q, 1 - q):
        share /= 2
    return normal.inv_cdf(q + share) - normal.inv_cdf(q - share)
