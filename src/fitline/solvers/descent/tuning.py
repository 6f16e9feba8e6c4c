"""Choose the features, the rate and the momentum of a descent, from the curvature of its cost."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import ROUND_DOWN, ROUND_UP, Context

import numpy as np

from fitline.base.arrays import Floats
from fitline.base.errors import count
from fitline.solvers.algebra.least_squares import shortest
from fitline.solvers.contract import Problem
from fitline.solvers.descent.trace import CLOSE_ENOUGH, COST_FACTORS, Trace


@dataclass(frozen=True)
class Features:
    """The mean products that descent works on. For a cost without the half, they are doubled."""

    xx: Floats
    xy: Floats
    yy: float
    steepest: float  # the extreme curvatures of the cost
    flattest: float
    optimum: Floats  # the coefficients that descent tends to
    to_coefficients: Floats | None = None  # from θ; None if the features are raw

    @staticmethod
    def raw(problem: Problem, cost: str) -> Features:
        moments, exact, terms = problem.moments, problem.exact, problem.moments.terms
        scale = 2 * COST_FACTORS[cost] / moments.weight
        means = scale * moments.gram.about(np.zeros_like(moments.gram.origin)).products.hi
        steepest, flattest = _curvatures(means[terms, terms], int(exact.rank))
        if flattest < 1e-12 * steepest:  # lost in rounding; the inverse has it
            flattest = scale / float(np.linalg.norm(exact.root, 2)) ** 2
        # From zero, descent never leaves the span of the rows.
        optimum = shortest(moments, exact, free_intercept=False)[0]
        xx, xy, yy = means[terms, terms], means[terms, -1], float(means[-1, -1])
        return Features(xx, xy, yy, steepest, flattest, optimum)

    @staticmethod
    def scaled(problem: Problem, cost: str) -> Features:
        """Features of mean 0 and variance 1, without the aliased ones."""
        moments, exact, first = problem.moments, problem.exact, int(problem.moments.intercept)
        used = np.flatnonzero(~exact.aliased[first:])
        spreads, (correlations, with_y) = moments.spreads[used], moments.standardised()
        xx, xy = np.eye(first + len(used)), np.full(first + len(used), moments.means[-1])
        xx[first:, first:], xy[first:] = correlations[used[:, None], used], with_y[used]
        yy = float(moments.covariance[-1, -1] + moments.means[-1] ** 2)
        to_coefficients = np.zeros((len(xy), len(exact.aliased)))
        to_coefficients[np.arange(first, len(xy)), first + used] = 1 / spreads
        if moments.intercept:
            to_coefficients[:, 0] = np.append(1.0, -moments.means[used] / spreads)
        scale = 2 * COST_FACTORS[cost]
        steepest, flattest = _curvatures(scale * xx, int(exact.rank))
        means = scale * xx, scale * xy, scale * yy
        return Features(*means, steepest, flattest, exact.coefficients[0], to_coefficients)

    @property
    def are_raw(self) -> bool:
        return self.to_coefficients is None

    def coefficients(self, thetas: Floats) -> Floats:
        return thetas if self.to_coefficients is None else thetas @ self.to_coefficients

    def thetas(self, coefficients: Floats) -> Floats:
        """The way back, for coefficients in which any aliased column has none."""
        if self.to_coefficients is None:
            return coefficients
        used = self.to_coefficients.any(0)
        return np.asarray(np.linalg.solve(self.to_coefficients[:, used].T, coefficients.T[used]).T)

    def stable_below(self, momentum: float) -> float:
        """From this rate, each step overshoots the steepest valley by more than the last."""
        return 2 * (1 + momentum) / self.steepest

    def best_steps(self, momentum: float | None) -> tuple[float, float]:
        """The rate that serves both extremes alike, and the momentum that damps the flattest."""
        rate = 2 / (self.steepest + max(self.flattest, 1e-12 * self.steepest))
        critical = round((1 - math.sqrt(max(rate * self.flattest, 1e-12))) ** 2, 15)
        return rate, critical if momentum is None else float(momentum)


def _curvatures(xx: Floats, rank: int) -> tuple[float, float]:
    curvatures = np.linalg.eigvalsh(xx)[::-1][:rank]
    steepest = float(curvatures.max(initial=0.0)) or 1.0
    return steepest, max(float(curvatures.min(initial=steepest)), 0.0)


def rate_too_large(features: Features, rate: float, momentum: float, costs: Sequence[float]) -> str:
    limit = features.stable_below(momentum)
    stable = float(Context(5, ROUND_DOWN).create_decimal(limit * (1 - 1e-12)))
    shown = [f"{cost:.6g}" for cost in costs if math.isfinite(cost)]
    growth = f" The cost would go {', '.join(shown)}." if costs[-1] > costs[0] else ""
    return (
        f"A learning rate of {rate:g} would diverge: each step would overshoot the minimum by "
        f"more than the last.{growth} The largest stable rate for these data is {stable:g}. Use a "
        "smaller --learning-rate or give none, and the features will be scaled and a rate chosen."
    )


def shortfall(trace: Trace, features: Features, rate: float, momentum: float) -> str:
    """How far a run is from the answer, and how many more epochs it needs."""
    distance = float(trace.distance(trace.last))
    decay = min(_decay(rate * each, momentum) for each in (features.steepest, features.flattest))
    # Rounded up, with a margin for the swings that momentum makes.
    more = math.log(2 * distance / CLOSE_ENOUGH) / max(decay, 1e-300)
    rounded = math.ceil(Context(2, ROUND_UP).create_decimal(min(more, 1e13)))
    needed = "more than a trillion" if more > 1e12 else f"about {rounded:,}"
    percent = f"{100 * distance:,.0f}" if distance >= 1 else f"{100 * distance:.3g}"
    advice = "Give no learning rate, and the features will be scaled." if features.are_raw else ""
    return (
        f"Descent has not converged after {count(trace.epochs, 'epoch')}: a coefficient is "
        f"still {percent}% from the exact answer, and the cost is "
        f"{trace.cost:.9g} against a minimum of {trace.least_cost:.9g}. "
        f"It needs {needed} more epochs. {advice}"
    ).strip()


def _decay(step: float, momentum: float) -> float:
    """By how many factors of e the error falls in an epoch, where rate × curvature is `step`."""
    if step < 1e-8 * (1 - momentum) ** 2:
        return step / (1 - momentum)
    factor = np.abs(np.roots([1.0, step - 1 - momentum, momentum])).max(initial=0.0)
    return -math.log(max(float(factor), 1e-300))
