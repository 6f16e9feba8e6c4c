"""Minimise ½ βᵀ(C + diag ridge)β − pullᵀβ + Σ lasso·|β| by an active-set method.

Once the signs of β are fixed the problem is a linear system. So guess the signs, solve, and
amend the guess until the optimality conditions hold. Unlike coordinate descent this is not
slowed by correlated columns, and it ends on the solution rather than near it.
"""

import numpy as np

from fitline.base.arrays import Floats
from fitline.base.errors import FitlineError

# Keeps the system solvable when active columns are collinear. C has a unit diagonal.
JITTER = 1e-13


def minimise(
    curvature: Floats,
    pull: Floats,
    ridge: Floats,
    lasso: Floats,
    start: Floats,
    *,
    positive: bool = False,
) -> Floats:
    """The minimiser, from a warm `start`. With `positive`, no entry may be negative."""
    beta, signs = start.copy(), np.sign(start)
    for _ in range(100 + 20 * len(pull)):
        _settle(curvature, pull, ridge, lasso, beta, signs)
        force = pull - curvature @ beta
        tolerance = 10 * JITTER * (np.abs(pull).max(initial=0.0) + np.abs(beta).sum())
        excess = (force if positive else np.abs(force)) - lasso - tolerance
        entering = np.flatnonzero((signs == 0) & (excess > 0))
        if not entering.size:
            return beta
        # Let the active set double at most, strongest first.
        entering = entering[np.argsort(-excess[entering])[: 1 + np.count_nonzero(signs)]]
        signs[entering] = np.sign(force[entering])
    raise FitlineError("The penalised fit did not reach its optimum. Try a larger alpha.")


def _settle(
    curvature: Floats, pull: Floats, ridge: Floats, lasso: Floats, beta: Floats, signs: Floats
) -> None:
    """Move to the optimum for these signs, dropping each entry that reaches zero on the way."""
    while (active := np.flatnonzero(signs)).size:
        system = curvature[active[:, None], active]
        system.flat[:: len(active) + 1] += ridge[active] + JITTER
        now, side = beta[active], signs[active]
        # The jitter pulls towards the present point, so it leaves no bias at the optimum.
        goal = np.linalg.solve(system, pull[active] - lasso[active] * side + JITTER * now)
        crossing = np.flatnonzero(goal * side < 0)
        if not crossing.size:
            beta[active] = goal
            return
        reach = now[crossing] / (now[crossing] - goal[crossing])
        beta[active] = now + reach.min() * (goal - now)
        leaving = active[crossing[reach == reach.min()]]
        beta[leaving] = signs[leaving] = 0.0
