"""Batch gradient descent.

    hypothesis   h = Xθ
    cost         J = 1/(2m) Σ (h − y)²
    gradient     ∇J = 1/m Xᵀ(h − y) = (XᵀX/m) θ − Xᵀy/m
    update       θ ← θ − rate · ∇J, for all coefficients at once

XᵀX/m and Xᵀy/m come from the summary, so an epoch visits no rows and yet takes the very
same step as the loop over them.
"""

import math
from dataclasses import dataclass
from decimal import ROUND_DOWN, ROUND_UP, Context
from typing import ClassVar

import numpy as np

from fitline.base import limits
from fitline.base.arrays import Floats
from fitline.base.errors import FitlineError, count, require_choice, require_whole, require_within
from fitline.solvers.course import CLOSE_ENOUGH, COST_FACTORS, Course
from fitline.solvers.least_squares import shortest
from fitline.solvers.solution import Problem, Solution

STOP_WITHIN = 1e-10  # distance from the exact answer at which an open-ended run stops
MOST_EPOCHS = 200_000  # for an open-ended run
STRIDE = 500  # epochs between looks at the distance


@dataclass(frozen=True)
class Bowl:
    """The cost as a function of θ, whose gradient is `curvature @ θ − pull`."""

    curvature: Floats
    pull: Floats
    to_coefficients: Floats | None = None  # None if θ is the coefficients themselves

    def coefficients(self, thetas: Floats) -> Floats:
        return thetas if self.to_coefficients is None else thetas @ self.to_coefficients


def descend(
    bowl: Bowl, theta: Floats, velocity: Floats, rate: float, momentum: float, epochs: int
) -> tuple[Floats, Floats]:
    """Take so many steps. Return θ after each, and the last velocity."""
    thetas = np.empty((epochs, len(theta)))
    for epoch in range(epochs):
        gradient = bowl.curvature @ theta - bowl.pull
        velocity = momentum * velocity - rate * gradient
        theta = thetas[epoch] = theta + velocity
    return thetas, velocity


@dataclass(frozen=True)
class GradientDescent:
    """Descend from zero, with Polyak's momentum if asked.

    With a `learning_rate` this is the textbook's algorithm on the raw features. Without
    one it scales the features and picks its own rate and momentum. It runs for `epochs`,
    or else until the coefficients have converged.

    >>> import fitline
    >>> solver = GradientDescent(learning_rate=0.25, epochs=1)
    >>> fitline.fit_arrays([0, 2], [2, 6], solver=solver).coefficients
    {'(Intercept)': 1.0, 'x': 1.5}
    """

    learning_rate: float | None = None
    epochs: int | None = None
    momentum: float | None = None
    cost: str = "half-mse"

    title: ClassVar[str] = "gradient descent"

    def __post_init__(self) -> None:
        require_within("The learning rate", self.learning_rate, 0, math.inf)
        require_whole("The number of epochs", self.epochs, 0, limits.EPOCHS)
        require_within("The momentum", self.momentum, 0, 1, "[)")
        require_choice("The cost", self.cost, list(COST_FACTORS))

    def solve(self, problem: Problem) -> Solution:
        textbook, slope = self.learning_rate is not None, 2 * COST_FACTORS[self.cost]
        bowl = _raw_bowl(problem, slope) if textbook else _scaled_bowl(problem, slope)
        optimum = problem.exact.coefficients[0]
        if textbook:  # from zero, descent never leaves the span of the rows
            optimum = shortest(problem.moments, problem.exact, free_intercept=False)[0]
        curvatures = np.linalg.eigvalsh(bowl.curvature)[::-1][: int(problem.exact.rank)]
        steepest = float(curvatures.max(initial=0.0)) or 1.0
        flattest = float(curvatures.min(initial=steepest))
        if textbook and flattest < 1e-12 * steepest:  # lost in rounding; the inverse has it
            flattest = 1 / float(np.linalg.norm(problem.exact.root, 2)) ** 2
            flattest *= slope / problem.moments.weight
        flattest = max(flattest, 0.0)
        rate, momentum = self._steps(steepest, flattest)

        course = Course(problem, optimum, self.cost, self.epochs)
        self._run(bowl, course, rate, momentum)
        distance = float(course.distance(course.last))
        converged = distance <= CLOSE_ENOUGH
        shares = textbook and bool(problem.exact.aliased.any())
        decay = min(_decay(rate * steepest, momentum), _decay(rate * flattest, momentum))
        return Solution(
            course.last,
            is_least_squares=converged and not shares,
            keeps_aliased=shares,
            descent=course.descent(converged, rate, momentum),
            notes=() if converged else (_shortfall(course, distance, decay, textbook),),
        )

    def _steps(self, steepest: float, flattest: float) -> tuple[float, float]:
        """The rate and the momentum, from the extreme curvatures of the cost."""
        if self.learning_rate is None:
            rate = 2 / (steepest + max(flattest, 1e-12 * steepest))
            # This momentum damps the flattest direction critically.
            damping = round((1 - math.sqrt(max(rate * flattest, 1e-12))) ** 2, 15)
            return rate, damping if self.momentum is None else float(self.momentum)
        momentum = float(self.momentum or 0.0)
        limit = 2 * (1 + momentum) / steepest
        if self.learning_rate >= limit:
            stable = float(Context(5, ROUND_DOWN).create_decimal(limit * (1 - 1e-12)))
            raise FitlineError(
                f"A learning rate of {self.learning_rate:g} would diverge: each step would "
                "overshoot the minimum by more than the last. The largest stable rate for "
                f"these data is {stable:g}. Use a smaller one, or give none, and the features "
                "will be scaled and a rate chosen."
            )
        return float(self.learning_rate), momentum

    def _run(self, bowl: Bowl, course: Course, rate: float, momentum: float) -> None:
        theta = velocity = np.zeros(len(bowl.pull))
        budget = MOST_EPOCHS if self.epochs is None else self.epochs
        while course.epochs < budget:
            stride = min(STRIDE, budget - course.epochs, 20 + course.epochs)
            thetas, velocity = descend(bowl, theta, velocity, rate, momentum, stride)
            stuck, theta = (thetas == theta).all(), thetas[-1]
            iterates = bowl.coefficients(thetas)
            arrived = np.flatnonzero(course.distance(iterates) <= STOP_WITHIN)
            if self.epochs is None and (arrived.size or stuck):
                course.record(iterates[: arrived[0] + 1 if arrived.size else 1])
                return
            course.record(iterates)


def _raw_bowl(problem: Problem, slope: float) -> Bowl:
    moments = problem.moments
    products = moments.gram.about(np.zeros_like(moments.gram.origin)).products.hi
    products = products * (slope / moments.weight)
    return Bowl(products[moments.terms, moments.terms], products[moments.terms, -1])


def _scaled_bowl(problem: Problem, slope: float) -> Bowl:
    """The cost over features of mean 0 and variance 1, without the aliased ones."""
    moments, first = problem.moments, int(problem.moments.intercept)
    used = np.flatnonzero(~problem.exact.aliased[first:])
    spreads, (correlations, pulls) = moments.spreads[used], moments.standardised()
    curvature, pull = np.eye(first + len(used)), np.full(first + len(used), moments.means[-1])
    curvature[first:, first:], pull[first:] = correlations[used[:, None], used], pulls[used]
    to_coefficients = np.zeros((len(pull), len(problem.exact.aliased)))
    to_coefficients[np.arange(first, len(pull)), first + used] = 1 / spreads
    if moments.intercept:
        to_coefficients[:, 0] = np.append(1.0, -moments.means[used] / spreads)
    return Bowl(slope * curvature, slope * pull, to_coefficients)


def _decay(step: float, momentum: float) -> float:
    """By how many factors of e the error falls in an epoch, where rate × curvature is `step`."""
    if step < 1e-8 * (1 - momentum) ** 2:
        return step / (1 - momentum)
    factor = np.abs(np.roots([1.0, step - 1 - momentum, momentum])).max(initial=0.0)
    return -math.log(max(float(factor), 1e-300))


def _shortfall(course: Course, distance: float, decay: float, textbook: bool) -> str:
    # Rounded up, with a margin for the swings that momentum makes.
    more = math.log(2 * distance / CLOSE_ENOUGH) / max(decay, 1e-300)
    rounded = math.ceil(Context(2, ROUND_UP).create_decimal(min(more, 1e13)))
    needed = "more than a trillion" if more > 1e12 else f"about {rounded:,}"
    percent = f"{100 * distance:,.0f}" if distance >= 1 else f"{100 * distance:.3g}"
    advice = "Give no learning rate, and the features will be scaled." if textbook else ""
    return (
        f"Descent has not converged after {count(course.epochs, 'epoch')}: a coefficient is "
        f"still {percent}% from the exact answer, and the cost is "
        f"{course.costs[-1][-1]:.9g} against a minimum of {course.least_cost:.9g}. "
        f"It needs {needed} more epochs. {advice}"
    ).strip()
