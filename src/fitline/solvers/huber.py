"""Huber's robust regression, with the answers of R's `MASS::rlm` run to convergence.

    loss    r²/2 while |r| ≤ K s, and then a straight line
    scale   s = median |r| / 0.6745, of the fit's own residuals

Reweighted least squares is repeated, as in R. But once no row changes sides, the equations are
linear in the coefficients and the scale together, and are solved at a stroke.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from fitline.base.arrays import Floats, Integers, add_up
from fitline.solvers.contract import Downweighted, Loss, Problem, Solution, Solver
lazy from fitline.solvers.sieve import MOST_PASSES, Sieve, U, Y, gram, not_converged

K = 1.345  # which keeps 95% of the efficiency of least squares, if errors are normal
MEDIAN_SIZE = 0.6745  # of a standard normal error
MOST_STEPS = 5_000
LISTED = 5  # rows


@dataclass(frozen=True)
class Huber(Solver):
    """Minimise squared error for small residuals and absolute error for large ones.

    >>> import fitline
    >>> model = fitline.fit_arrays(range(7), [1, 3, 5, 70, 9, 11, 13], solver=Huber())
    >>> round(model.coefficients["x"], 9)
    2.0
    """

    name = "huber"
    title = "Huber's robust regression"
    chosen_by = "loss"
    needs_rows = True
    own_errors = "huber"

    @property
    def centre(self) -> str:
        return "robust mean"

    def pull(self, residuals: Floats, loss: Loss) -> Floats:
        return np.clip(residuals / loss.scale, -K, K) if loss.scale else np.zeros_like(residuals)

    def solve(self, problem: Problem) -> Solution:
        with Sieve.of(problem) as sieve:
            theta, scale = _minimise(sieve)
            loss = _loss(sieve, theta, scale)
            return Solution(sieve.coefficients(theta), is_least_squares=False, loss=loss)


@dataclass(frozen=True)
class Sums:
    """All that matters of some rows, for as long as none crosses a kink or the median."""

    pull: Floats  # Σ ψ(r) u, where ψ clips r to ± K s
    lean: Floats  # Σ sign(r) u, of the clipped rows
    clipped: Floats  # Σ u uᵀ, of the same
    below: float  # how many are smaller than the middle residuals

    @staticmethod
    def of(rows: Floats, residuals: Floats, middle: Floats, counts: Floats | None = None) -> Sums:
        sizes, bend = np.abs(residuals), K * _scale(middle)
        far = np.flatnonzero(sizes > bend)
        clipped, below = rows.take(far, 0), sizes < middle[0]
        return Sums(
            residuals.clip(-bend, bend).dot(rows)[U],
            np.sign(residuals[far]).dot(clipped)[U],
            gram(clipped),
            float(np.count_nonzero(below) if counts is None else counts @ below),
        )

    def __add__(self, other: Sums) -> Sums:
        pull, lean = self.pull + other.pull, self.lean + other.lean
        return Sums(pull, lean, self.clipped + other.clipped, self.below + other.below)


def _scale(middle: Floats) -> float:
    """From the sizes of the two middle residuals, which are the same if n is odd."""
    return float(middle.mean()) / MEDIAN_SIZE


def _minimise(sieve: Sieve) -> tuple[Floats, float]:
    """θ and the scale."""
    u, y, counts = sieve.pilot[:, U], sieve.pilot[:, Y], sieve.pilot_counts
    zeros, start = np.zeros(sieve.size), np.linalg.lstsq(u.T * counts @ u, counts * y @ u)[0]
    others = Others(zeros, zeros, np.diag(zeros))
    pilot = Reduced(u, y, counts, counts, _middle_ranks(round(counts.sum())), others)
    theta, middle = pilot.solve(start, sieve.rounding)
    is_settled = sieve.is_whole
    for passes in range(MOST_PASSES):
        if middle[1] <= (rounding := sieve.rounding(theta)):
            on = np.abs(y - u @ theta) <= 4 * rounding
            theta = sieve.through(theta, u[on], y[on])
            middle = np.repeat(sieve.quantiles(partial(_sizes, theta), [0.5]), 2)
            if middle[1] <= 4 * rounding:
                return theta, 0.0
        if is_settled:
            return theta, _scale(middle)
        theta, middle, is_settled = _improve(sieve, theta, middle, passes)
    raise not_converged(Huber.title)


def _sizes(theta: Floats, rows: Floats) -> Floats:
    return np.abs(Sieve.residuals(theta, rows))


def _middle_ranks(n: int) -> Floats:
    return np.array([(n - 1) // 2 + 0.5, n // 2 + 0.5])


def _improve(
    sieve: Sieve, theta: Floats, middle: Floats, passes: int
) -> tuple[Floats, Floats, bool]:
    """One pass. Gives θ and the middle residuals, and whether they are those of all the rows."""
    rounding, scale = sieve.rounding(theta), _scale(middle)

    def inspect(tile: Floats) -> tuple[Floats, Floats, Sums]:
        residuals = sieve.residuals(theta, tile)
        sizes = np.abs(residuals)
        from_middle = np.abs(sizes - middle.mean()) - np.ptp(middle) / 2
        distances = np.minimum(from_middle, np.abs(sizes - K * scale)).clip(rounding)
        return residuals, distances, Sums.of(tile, residuals, middle)

    rows, residuals, counts, total, radius = sieve.sift(inspect, passes)
    u, own = rows[:, U], Sums.of(rows, residuals, middle, counts)
    lean = K * (total.lean - own.lean)
    curvature = np.eye(sieve.size) - u.T @ u - (total.clipped - own.clipped)
    others = Others(total.pull - own.pull - scale * lean, lean, curvature)
    ranks = _middle_ranks(sieve.n) - (total.below - own.below)
    reduced = Reduced(u, residuals, np.ones(len(u)), counts, ranks, others)
    ceiling = 2 * middle[1] + radius / sieve.n**0.5  # where the others have changed sides
    step, moved = reduced.solve(0 * theta, lambda step: sieve.rounding(theta + step), ceiling)
    shift = np.abs(moved - middle).max() * K / MEDIAN_SIZE
    distance = np.hypot(np.linalg.norm(step) / sieve.n**0.5, shift)
    return theta + step, moved, distance <= max(radius / sieve.n**0.5 - rounding, 4 * rounding)


class Others(NamedTuple):
    """Rows that keep their sides, and so pull with `pull + scale · lean − curvature @ step`."""

    pull: Floats
    lean: Floats
    curvature: Floats


class State(NamedTuple):
    step: Floats
    residuals: Floats
    middle_rows: Integers
    middle: Floats
    pull: Floats  # minus the gradient of the loss

    @property
    def sides(self) -> Floats:
        """The sign of each residual that is clipped, and zero for the others."""
        return np.sign(self.residuals) * (np.abs(self.residuals) > K * _scale(self.middle))


@dataclass(frozen=True)
class Reduced:
    """The problem in memory: some rows, and the pull of the others."""

    u: Floats
    residuals: Floats  # before any step
    weights: Floats  # of each row in the loss
    counts: Floats  # and in the median, which is where their running total passes the `ranks`
    ranks: Floats
    others: Others

    def solve(
        self, start: Floats, rounding: Callable[[Floats], float], ceiling: float = np.inf
    ) -> tuple[Floats, Floats]:
        """The step, and the sizes of the two middle residuals. It stops if they pass `ceiling`."""

        def is_solved(state: State) -> bool:
            noise = rounding(state.step)
            allowed = (noise / 4 + 1e-13 * state.middle[1]) * self.counts.sum() ** 0.5
            return bool(state.middle[1] <= noise or np.linalg.norm(state.pull) <= allowed)

        state = before = self._at(start)
        share = 1.0
        for _ in range(MOST_STEPS):
            if is_solved(state) or state.middle[0] > ceiling:
                return state.step, state.middle
            after = self._leap(state) if np.array_equal(before.sides, state.sides) else None
            if after is None:
                # The scale can overshoot to and fro for ever, unless the steps are shortened.
                share = share / 2 if before.pull @ state.pull < 0 else min(1.5 * share, 1.0)
                after = self._at(state.step + share * self._reweighted_step(state))
            before, state = state, after
        raise not_converged(Huber.title)

    def _at(self, step: Floats) -> State:
        residuals, others = self.residuals - self.u @ step, self.others
        order = np.argsort(sizes := np.abs(residuals))
        rows = order.take(np.cumsum(self.counts[order]).searchsorted(self.ranks), mode="clip")
        scale = _scale(sizes[rows])
        pull = self.weights * residuals.clip(-K * scale, K * scale) @ self.u
        pull += others.pull + scale * others.lean - others.curvature @ step
        return State(step, residuals, rows, sizes[rows], pull)

    def _curvature(self, shares: Floats) -> Floats:
        return np.asarray(self.others.curvature + self.u.T * (self.weights * shares) @ self.u)

    def _reweighted_step(self, state: State) -> Floats:
        bend = K * _scale(state.middle)
        curvature = self._curvature(bend / np.maximum(np.abs(state.residuals), bend))
        curvature += 1e-13 * np.eye(len(curvature))  # above its rounding
        return np.asarray(np.linalg.solve(curvature, state.pull))

    def _leap(self, state: State) -> State | None:
        """To where reweighting would end, unless some row would change sides on the way."""
        sides, scale = state.sides, _scale(state.middle)
        pulls = np.column_stack([state.pull, self.others.lean + K * self.weights * sides @ self.u])
        curvature = self._curvature(1 - np.abs(sides))
        step, per_scale = np.linalg.lstsq(curvature, pulls, 1e-12)[0].T
        if not np.allclose(curvature @ per_scale, pulls[:, 1], atol=1e-6):
            return None  # clipped rows pull where no other row holds
        toward = np.sign(state.residuals[state.middle_rows]) @ self.u[state.middle_rows] / 2
        if (damping := MEDIAN_SIZE + toward @ per_scale) <= 0:  # reweighting leads away from there
            return None
        # A scale of zero is neared by degrees, since there the sides cannot be told.
        change = max(-(toward @ step) / damping, -0.99 * scale)
        leap = self._at(state.step + step + change * per_scale)
        gains = np.linalg.norm(leap.pull) < np.linalg.norm(state.pull) / 2
        return leap if gains and np.array_equal(leap.sides, sides) else None


def _loss(sieve: Sieve, theta: Floats, scale: float) -> Loss:
    """With the errors of `summary.rlm`, which are Huber's own."""
    n, size, bend = sieve.n, sieve.size, max(K * scale, 4 * sieve.rounding(theta))

    def task(tile: Floats) -> tuple[Floats, Integers, Floats]:
        sizes = np.abs(residuals := sieve.residuals(theta, tile))
        pulls = np.minimum(sizes, K * scale)
        worst = np.argpartition(-sizes, min(LISTED, len(sizes)) - 1)[:LISTED]
        sums = np.array([np.count_nonzero(sizes > bend), pulls.dot(pulls), pulls.dot(sizes)])
        return sums, worst, residuals[worst]

    sums, places, residuals = zip(*sieve.each(task), strict=True)
    clipped, squares, products = add_up(sums)
    inside, variance = 1 - clipped / n, 0.0
    if scale:
        correction = 1 + size * (1 - inside) / inside / (n - 1)
        variance = squares / (n - size) * (correction / inside) ** 2
    worst = [
        (k * sieve.tile_length + row, residual)
        for k, each in enumerate(zip(places, residuals, strict=True))
        for row, residual in zip(*each, strict=True)
        if abs(residual) > bend
    ]
    listed = (
        Downweighted(sieve.place(position), K * scale / abs(float(residual)))
        for position, residual in sorted(worst, key=lambda pair: (-abs(pair[1]), pair[0]))[:LISTED]
    )
    mean = float(products - squares / 2) / (n * sieve.mean_weight)
    return Loss(mean, sieve.in_full(variance * np.eye(size)), scale, int(clipped), tuple(listed))
