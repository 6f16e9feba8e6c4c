"""Batch gradient descent.

For m rows, with features X (a column of ones first) and responses y:

    hypothesis   h = Xθ
    cost         J = 1/(2m) Σ (h − y)²
    gradient     ∇J = 1/m Xᵀ(h − y)
    step         θ ← θ − rate · ∇J

Multiply out the brackets, and the rows appear only in three means:

    xx = XᵀX/m      xy = Xᵀy/m      yy = yᵀy/m

The summary holds those. So an epoch visits no rows, and yet takes the very same step as the
loop over them. For the two rows (0, 2) and (2, 6):

>>> X, y, m = np.array([[1, 0], [1, 2]]), np.array([2, 6]), 2
>>> xx, xy, yy = X.T @ X / m, X.T @ y / m, y @ y / m
>>> theta = np.zeros(2)
>>> cost(theta, xx, xy, yy)
10.0
>>> theta = step(theta, gradient(theta, xx, xy), rate=0.25)
>>> hypothesis(theta, X), cost(theta, xx, xy, yy)
(array([1., 4.]), 1.25)
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fitline.base import limits
from fitline.base.arrays import Floats
from fitline.base.errors import require_choice, require_whole, require_within
from fitline.solvers.contract import DivergenceError, Problem, Solution, Solver, option
lazy from fitline.solvers.descent.trace import COST_FACTORS, Trace
lazy from fitline.solvers.descent.tuning import Features, rate_too_large, shortfall


def hypothesis(theta: Floats, x: Floats) -> Floats:
    """The prediction for each row of x."""
    return x @ theta


def cost(theta: Floats, xx: Floats, xy: Floats, yy: float) -> float:
    """Half the mean of (h − y)², which is h² − 2hy + y²."""
    return float(theta @ xx @ theta - 2 * theta @ xy + yy) / 2


def gradient(theta: Floats, xx: Floats, xy: Floats) -> Floats:
    """The mean of (h − y) x. Since h is linear, the mean of h x is the hypothesis of xx."""
    return hypothesis(theta, xx) - xy


def step(theta: Floats, slope: Floats, rate: float) -> Floats:
    """Move every coefficient downhill at once."""
    return theta - rate * slope


def descend(xx: Floats, xy: Floats, rate: float, momentum: float = 0.0) -> Iterator[Floats]:
    """θ after each epoch, from zero. With momentum, a share of the last slope carries on."""
    theta = slope = np.zeros(len(xy))
    while True:
        slope = gradient(theta, xx, xy) + momentum * slope
        theta = step(theta, slope, rate)
        yield theta


@dataclass(frozen=True)
class GradientDescent(Solver):
    """Descend from zero, with Polyak's momentum if asked.

    With a `learning_rate` this is the textbook's algorithm on the raw features. Without
    one it scales the features and picks its own rate and momentum. It runs for `epochs`,
    or else until the coefficients have converged.

    >>> import fitline
    >>> solver = GradientDescent(learning_rate=0.25, epochs=1)
    >>> fitline.fit_arrays([0, 2], [2, 6], solver=solver).coefficients
    {'(Intercept)': 1.0, 'x': 1.5}
    """

    learning_rate: float | None = option(
        None, "RATE", "Descend on raw features, as in the textbook."
    )
    epochs: int | None = option(None, "N", "Run exactly so many, not until converged.")
    momentum: float | None = option(None, "M", "For gd: from 0, and below 1.")
    cost: str = option("half-mse", "half-mse|mse", "The cost that descent follows.")

    name = "gd"
    title = "gradient descent"
    gives_errors = True

    def __post_init__(self) -> None:
        require_within("--learning-rate", self.learning_rate, 0, math.inf)
        require_whole("--epochs", self.epochs, 0, limits.EPOCHS)
        require_within("--momentum", self.momentum, 0, 1, "[)")
        require_choice("--cost", self.cost, list(COST_FACTORS))

    def features(self, problem: Problem) -> Features:
        if self.learning_rate is None:
            return Features.scaled(problem, self.cost)
        return Features.raw(problem, self.cost)

    def solve(self, problem: Problem) -> Solution:
        features = self.features(problem)
        if self.learning_rate is None:
            rate, momentum = features.best_steps(self.momentum)
        else:
            rate, momentum = float(self.learning_rate), float(self.momentum or 0.0)
        if rate >= features.stable_below(momentum):
            raise self._refusal(problem, features, rate, momentum)

        trace = Trace(problem, features.optimum, self.cost, self.epochs, keep_all=False)
        trace.follow(descend(features.xx, features.xy, rate, momentum), features.coefficients)
        notes = [] if trace.converged else [shortfall(trace, features, rate, momentum)]
        return trace.solution(rate, momentum, features.are_raw, notes)

    def _refusal(
        self, problem: Problem, features: Features, rate: float, momentum: float
    ) -> DivergenceError:
        xx, xy, yy = features.xx, features.xy, features.yy
        trace = Trace(problem, features.optimum, self.cost, self.epochs, keep_all=True)
        with np.errstate(all="ignore"):
            trace.follow_divergence(descend(xx, xy, rate, momentum))
            costs = [cost(trace.kept[epoch], xx, xy, yy) for epoch in range(4)]
        return trace.refusal(rate_too_large(features, rate, momentum, costs), rate, momentum)
