"""Stochastic and mini-batch gradient descent, over the real rows.

    update   θ ← θ − rate · mean of (xᵀθ − y) x over a batch of rows

The rows are read once into a spool, from which each epoch draws them in a fresh order.
The summary gives the true cost after each epoch, at no charge.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fitline.base import limits
from fitline.base.arrays import Floats, Integers
from fitline.base.errors import FitlineError, count, require_choice, require_whole, require_within
from fitline.solvers.contract import DivergenceError, Problem, RowChunk, Solution, Solver, option
from fitline.solvers.exact import Exact
from fitline.summary.kernels.loops import Loops, charge
lazy from fitline.solvers.descent.trace import COST_FACTORS, Trace
lazy from fitline.solvers.descent.tuning import Features
lazy from fitline.solvers.spool import Spool
lazy from fitline.summary.kernels.jit import jit

STOP_WITHIN = 1e-4  # an open-ended run stops this close to the least cost, relatively
NEAR = 0.05  # of the least cost
MOST_EPOCHS = 1_000
UPDATES_PER_RUN = 1e9  # an open-ended run on very many rows gets fewer epochs
SECONDS_IN_PYTHON = 5e-7  # for each number in an epoch


def step_through(
    rows: Floats, order: Integers, theta: Floats, rate: float, batch: int, damping: float
) -> None:
    """Update θ in place from each batch of rows [x, y], taken in the given order.

    With `damping` 1, a row's step is the implicit one, which cannot overshoot that row
    however far out it lies.
    """
    size = len(theta)
    step = np.zeros(size)
    for start in range(0, len(order), batch):
        stop = min(start + batch, len(order))
        share = rate / (stop - start)
        for k in range(start, stop):
            row = rows[order[k]]
            error, length = -row[size], 0.0
            for j in range(size):
                error += row[j] * theta[j]
                length += row[j] * row[j]
            error *= share / (1 + damping * share * length)
            if batch == 1:  # the same update, without waiting on `step`
                for j in range(size):
                    theta[j] -= error * row[j]
            else:
                for j in range(size):
                    step[j] += error * row[j]
        if batch > 1:
            for j in range(size):
                theta[j] -= step[j]
                step[j] = 0.0


@functools.cache
def _compiled() -> Any:
    return jit(step_through, reorder=True, allocates=True)


@dataclass(frozen=True)
class SGD(Solver):
    """Descend from zero, one batch of shuffled rows at a time.

    With a `learning_rate` this is the textbook's algorithm on the raw features. Without
    one it decorrelates the features and lowers its own rate as progress slows. It runs for
    `epochs`, or else until the cost is within 0.01% of the minimum.

    >>> import fitline
    >>> model = fitline.fit_arrays([1, 2, 3, 4], [3, 5, 6, 9], solver=SGD(seed=1))
    >>> round(model.coefficients["x"], 1)
    1.9
    """

    learning_rate: float | None = None
    epochs: int | None = None
    batch_size: int = option(1, "N", "For sgd: the rows in a step.")
    seed: int = 0
    cost: str = "half-mse"

    name = "sgd"
    title = "stochastic gradient descent"
    needs_rows = True

    def __post_init__(self) -> None:
        require_within("--learning-rate", self.learning_rate, 0, math.inf)
        require_whole("--epochs", self.epochs, 0, limits.EPOCHS)
        require_whole("--batch-size", self.batch_size, 1, 2**31)
        require_whole("--seed", self.seed, 0, 2**63 - 1)
        require_choice("--cost", self.cost, list(COST_FACTORS))

    def without_rows(self) -> Solver:
        return Exact()

    def solve(self, problem: Problem) -> Solution:
        assert problem.rows is not None, "needs_rows has asked for them"
        size = len(problem.exact.aliased)
        if size > limits.SGD_COLUMNS:
            raise FitlineError(
                f"Stochastic descent takes up to {limits.SGD_COLUMNS:,} columns, and this model "
                f"has {size:,}. Use the exact method or batch descent."
            )
        to_features, to_coefficients, offset = self._features(problem)
        trace = Trace(problem, problem.exact.coefficients[0], self.cost, self.epochs, keep_all=True)

        def features(chunk: RowChunk) -> Floats:
            table = chunk.x.T @ to_features[:-1]
            table[:, -1] += chunk.y - problem.moments.gram.origin[-1]
            return chunk.weighed(table)

        with Spool(problem.rows.n, size + 1) as spool, np.errstate(all="ignore"):
            spool.fill(problem.rows.each(features))
            rate = self._run(problem, spool, trace, lambda theta: to_coefficients @ theta + offset)
        self._require_settled(problem, trace)
        notes = [] if trace.converged else [_shortfall(trace)]
        return trace.solution(rate, 0.0, self.learning_rate is not None, notes)

    def _require_settled(self, problem: Problem, trace: Trace) -> None:
        """Refuse a run at a given rate that was diverging, if too slowly to have blown up yet."""
        if self.learning_rate is None or not trace.epochs or problem.rows is None:
            return
        costs = np.concatenate(trace.costs)
        overshoots = self.learning_rate >= Features.raw(problem, self.cost).stable_below(0.0)
        # Noise alone can leave the cost above an earlier one, but not at twice its minimum too.
        earlier = costs.min() if overshoots else costs[0]
        risen = trace.cost > max(earlier, 2 * trace.least_cost) and not trace.converged
        if risen or (overshoots and self.batch_size >= problem.rows.n):
            raise self._diverged(trace)

    def _diverged(self, trace: Trace) -> DivergenceError:
        message = (
            f"Stochastic descent diverged in epoch {trace.epochs}: a learning rate of "
            f"{self.learning_rate} is too large for these data. Use a smaller --learning-rate or "
            "give none, and the features will be scaled and a rate chosen."
        )
        return trace.refusal(message, self.learning_rate or 0.0, 0.0)

    def _features(self, problem: Problem) -> tuple[Floats, Floats, Floats]:
        """The map from rows to features and response, and the affine map from θ back."""
        moments, size = problem.moments, len(problem.exact.aliased)
        to_features, offset = np.eye(size + 1), np.zeros(size)
        if self.learning_rate is not None:
            if moments.intercept:  # undo the shift to the origin
                to_features[0, 1:] = moments.gram.origin[1:]
            return to_features, np.eye(size), offset
        # Orthonormal features, and a response about its mean: every direction learns alike.
        to_features[:size, :size] = problem.exact.basis
        if moments.intercept:
            offset[0] = moments.means[-1]
            to_features[0, -1] = moments.gram.origin[-1] - offset[0]
        return to_features, problem.exact.root, offset

    def _run(
        self, problem: Problem, spool: Spool, trace: Trace, convert: Callable[[Floats], Floats]
    ) -> float:
        n, theta, automatic = spool.height, np.zeros(spool.width - 1), self.learning_rate is None
        batch = min(self.batch_size, n)
        if self.learning_rate is None:
            # An epoch then shrinks the error by up to e⁸, and one step never overshoots.
            rate = min(8.0 * batch, n / (1 + len(theta) / batch))
        else:  # the rows carry √w, so this brings the weights to a mean of one
            rate = self.learning_rate * 2 * trace.factor * n / problem.moments.weight
        budget = self.epochs
        if budget is None:
            budget = int(np.clip(UPDATES_PER_RUN / (n * spool.width), 20, MOST_EPOCHS))
        random = np.random.default_rng(self.seed)
        excess, spread = math.inf, trace.factor * problem.moments.covariance[-1, -1]
        while trace.epochs < budget:
            if not trace.epochs or self.epochs is None:
                in_sight = SECONDS_IN_PYTHON * n * spool.width * (self.epochs or 1)
                update = _compiled() if charge(Loops.STEPS, in_sight) else step_through
            for rows, order in spool.shuffled(random, batch):
                update(rows, order, theta, rate, batch, float(automatic))
            trace.record(convert(theta)[None])
            before, excess = excess, float(trace.excess(trace.last[None])[0])
            if trace.exploded:
                raise self._diverged(trace)
            if self.epochs is None and excess <= STOP_WITHIN * trace.least_cost + 1e-24 * spread:
                break
            # Once noise outweighs progress, the cost no longer falls as far as the rate promises.
            if automatic and excess > before * math.exp(-min(rate / batch, 8.0)):
                rate = max(rate / 2, 0.5 * batch / (1 + trace.epochs / 4))
        return self.learning_rate or rate / n


def _shortfall(trace: Trace) -> str:
    excess, start = float(trace.excess(trace.last[None])[0]), float(trace.costs[0][0])
    gap = (
        f"{100 * excess / trace.least_cost:,.2g}%" if excess < trace.least_cost else f"{excess:.2g}"
    )
    verdict = "That is still far off: give more epochs, or no learning rate."
    if excess <= NEAR * trace.least_cost + 1e-9 * start:
        verdict = "Stochastic descent comes near the exact answer but does not settle on it."
    return (
        f"After {count(trace.epochs, 'epoch')} the cost is {gap} above its minimum of "
        f"{trace.least_cost:.9g}. {verdict}"
    )
