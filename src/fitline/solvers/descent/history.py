"""The coefficients after every epoch of a descent that has been run."""

from itertools import islice

import numpy as np

from fitline.base.arrays import Floats
from fitline.solvers.contract import Descent, Problem, Solver
from fitline.solvers.gradient_descent import GradientDescent, descend


def coefficient_history(
    solver: Solver, problem: Problem, descent: Descent, most_epochs: int | None = None
) -> Floats:
    """Row k has the coefficients after k epochs.

    Batch descent keeps few of them, and is run again from the summary. Stochastic descent
    keeps all; but older files hold only some, and their other rows are NaN.
    """
    epochs = len(descent.cost_history) - 1
    if most_epochs is not None:
        epochs = min(epochs, most_epochs)
    history = np.full((epochs + 1, descent.iterates.shape[1]), np.nan)
    kept = descent.epochs_shown <= epochs
    if isinstance(solver, GradientDescent) and kept.sum() <= epochs:
        features = solver.features(problem)
        thetas = descend(features.xx, features.xy, descent.learning_rate, descent.momentum)
        for epoch, theta in enumerate(islice(thetas, epochs), 1):
            history[epoch] = features.coefficients(theta)
    history[descent.epochs_shown[kept]] = descent.iterates[kept]
    return history
