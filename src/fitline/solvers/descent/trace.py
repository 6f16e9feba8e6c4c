"""Follow a descent: its true cost at each epoch, and its distance from the exact answer."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice

import numpy as np

from fitline.base import progress
from fitline.base.arrays import Floats
from fitline.solvers.contract import Descent, DivergenceError, Problem, Solution
from fitline.summary.moments import Moments

COST_FACTORS = {"half-mse": 0.5, "mse": 1.0}  # J is this multiple of the mean squared error
CLOSE_ENOUGH = 1e-6  # the distance within which coefficients count as converged
STOP_WITHIN = 1e-10  # the distance at which an open-ended batch descent stops
MOST_EPOCHS = 200_000  # for such a one
STRIDE = 500  # epochs between looks at the distance
ITERATES_KEPT = 120
EXPLODED = 1e6  # times the first cost
DIVERGING_EPOCHS = 2_000  # a run that is bound to explode is followed no further
LARGEST_COST = 1e250  # beyond this, sums over the rows would overflow


def yardstick(moments: Moments, optimum: Floats) -> Floats:
    """What the error of each coefficient is measured against.

    A coefficient of zero has no relative error, so each has a floor: a small part of the
    size at which its column would explain the whole response.
    """
    response = np.sqrt(moments.covariance[-1, -1]) or abs(moments.means[-1]) or 1.0
    floors = response / moments.spreads
    if moments.intercept:
        floors = np.append(response, floors)
    return np.asarray(np.abs(optimum) + 1e-4 * floors)


class Trace:
    """The record of a descent from zero towards `optimum`."""

    def __init__(
        self, problem: Problem, optimum: Floats, cost: str, planned: int | None, keep_all: bool
    ) -> None:
        self.moments, self.optimum, self.planned = problem.moments, optimum, planned
        self.factor = COST_FACTORS[cost]
        self.least_cost = self.factor * float(problem.exact.rss[0]) / problem.moments.weight
        self.collinear = bool(problem.exact.aliased.any())
        self.costs: list[Floats] = []
        self.kept: dict[int, Floats] = {}
        self.keep_all = keep_all
        self.epochs = -1
        self.yardstick = yardstick(problem.moments, optimum)
        self.record(np.zeros((1, len(optimum))))

    @property
    def cost(self) -> float:
        return float(self.costs[-1][-1])

    @property
    def converged(self) -> bool:
        return bool(self.distance(self.last) <= CLOSE_ENOUGH)

    @property
    def exploded(self) -> bool:
        return not self.cost <= EXPLODED * float(self.costs[0][0])  # NaN has, too

    def excess(self, iterates: Floats) -> Floats:
        """Cost above the minimum, from the error in the coefficients.

        Near the minimum the three terms of the multiplied-out cost cancel. These do not.
        """
        moments, errors = self.moments, iterates - self.optimum
        slopes = errors[:, moments.intercept :]
        spread = ((slopes @ moments.covariance[:-1, :-1]) * slopes).sum(1)
        level = errors[:, 0] + slopes @ moments.means[:-1] if moments.intercept else 0.0
        excess = spread + level**2
        # Along a narrow valley of the cost even this cancels, and needs double-double.
        if (narrow := excess < 1e-6 * np.square(slopes * moments.spreads).sum(1)).any():
            excess[narrow] = moments.squared_error(errors[narrow], response=0.0) / moments.weight
        return np.asarray(self.factor * excess)

    def distance(self, iterates: Floats) -> Floats:
        """The largest relative error among the coefficients."""
        return np.asarray((np.abs(iterates - self.optimum) / self.yardstick).max(-1))

    def record(self, iterates: Floats) -> None:
        """Add the coefficients after each of some further epochs."""
        self.costs.append(self.least_cost + self.excess(iterates))
        epochs = self.epochs + 1 + np.arange(len(iterates))
        # Unless all are wanted, keep an iterate whenever the epoch has grown by about 5%.
        steps = np.floor(20 * np.log(np.append(self.epochs, epochs) + 1.5))
        for k in np.flatnonzero((np.diff(steps) > 0) | self.keep_all):
            self.kept[int(epochs[k])] = iterates[k].copy()
        self.epochs, self.last = int(epochs[-1]), iterates[-1].copy()
        progress.report("epochs", self.epochs, self.planned)

    def follow(self, thetas: Iterator[Floats], convert: Callable[[Floats], Floats]) -> None:
        """Record the planned epochs of a batch descent or, with no plan, until it arrives."""
        budget, last = MOST_EPOCHS if self.planned is None else self.planned, np.zeros(1)
        while self.epochs < budget:
            size = min(STRIDE, budget - self.epochs, 20 + self.epochs)
            stride = np.array(list(islice(thetas, size)))
            stuck, last, iterates = (stride == last).all(), stride[-1], convert(stride)
            arrived = np.flatnonzero(self.distance(iterates) <= STOP_WITHIN)
            if self.planned is None and (arrived.size or stuck):
                self.record(iterates[: arrived[0] + 1 if arrived.size else 1])
                return
            self.record(iterates)

    def follow_divergence(self, thetas: Iterator[Floats]) -> None:
        """Record a batch descent on raw features until it explodes, and for 3 epochs at least."""
        budget = min(self.planned or DIVERGING_EPOCHS, DIVERGING_EPOCHS)
        while self.epochs < 3 or (self.epochs < budget and not self.exploded):
            self.record(next(thetas)[None])

    def refusal(self, message: str, rate: float, momentum: float) -> DivergenceError:
        """The error for a run that diverged, with those of its epochs that did not overflow."""
        history = np.concatenate(self.costs)
        epochs = np.flatnonzero(np.logical_and.accumulate(history <= max(LARGEST_COST, history[0])))
        iterates = np.array([self.kept[epoch] for epoch in epochs.tolist()])
        descent = Descent(
            history[epochs], self.least_cost, False, rate, momentum, epochs, iterates, diverged=True
        )
        solution = Solution(iterates[-1], is_least_squares=False, descent=descent, notes=(message,))
        return DivergenceError(message, solution)

    def solution(self, rate: float, momentum: float, raw: bool, notes: Sequence[str]) -> Solution:
        """Where the descent ended. On `raw` features, collinear columns share their effect."""
        kept = self.kept | {self.epochs: self.last}
        size = len(kept) if self.keep_all else ITERATES_KEPT
        shown = np.unique(np.linspace(0, len(kept) - 1, size).round().astype(int))
        epochs, iterates = np.array(list(kept))[shown], np.array(list(kept.values()))[shown]
        history, converged = np.concatenate(self.costs), self.converged
        shares = raw and self.collinear
        return Solution(
            self.last,
            is_least_squares=converged and not shares,
            keeps_aliased=shares,
            descent=Descent(history, self.least_cost, converged, rate, momentum, epochs, iterates),
            notes=tuple(notes),
        )
