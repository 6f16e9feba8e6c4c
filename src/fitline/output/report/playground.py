"""What the playground needs in order to run descent in the page: a few means, and some points.

The keys are those that the scripts in templates/playground read.
"""

from typing import Any

import numpy as np

from fitline.base.arrays import Floats, Integers, plain
from fitline.base.errors import shorten
from fitline.design.coding import INTERCEPT
from fitline.estimate.fit import Fit
from fitline.output.plots.descent import curve
from fitline.output.plots.fit import response_label
from fitline.questions.diagnostics.points import Points, plotted_columns
from fitline.solvers.contract import Descent
from fitline.solvers.descent import trace
from fitline.solvers.descent.tuning import Features
from fitline.solvers.gradient_descent import GradientDescent
from fitline.solvers.sgd import SGD

# These keep the page small, and quick to answer.
NARROW = 40  # coefficients; a wider model is sent as its curvatures, not as a square matrix
WIDEST = 500
LISTED = 8  # coefficients of a model that is not narrow
MOST_POINTS = 1_500
MOST_LEVELS = 4  # as many as there are colours
MOST_RECORDED = 1_000  # epochs of a stochastic run
CURVE_POINTS = 60

RULES = {
    "closeEnough": trace.CLOSE_ENOUGH,
    "stopWithin": trace.STOP_WITHIN,
    "mostEpochs": trace.MOST_EPOCHS,
    "exploded": trace.EXPLODED,
    "largestCost": trace.LARGEST_COST,
}

Json = dict[str, Any]


def playground(fit: Fit, points: Points | None) -> Json | None:
    """None if there was no descent. The `data` is None if descent cannot be run in a page."""
    descent, solver = fit.solution.descent, fit.solver
    if descent is None or not isinstance(solver, GradientDescent | SGD):
        return None
    size, rank = len(fit.design.names), int(fit.estimate.rank)
    return {
        "size": size,
        "widest": WIDEST,
        "weighted": fit.recipe.weights is not None,
        "intercept": fit.estimate.intercept,
        "halved": solver.cost == "half-mse",
        "stochastic": isinstance(solver, SGD),
        "diverged": descent.diverged,
        "data": plain(_data(fit, solver, descent, points)) if rank and size <= WIDEST else None,
    }


def _data(fit: Fit, solver: GradientDescent | SGD, descent: Descent, points: Points | None) -> Json:
    raw, scaled = Features.raw(fit.problem, solver.cost), Features.scaled(fit.problem, solver.cost)
    strongest = _strongest(fit)
    narrow = len(strongest) <= NARROW
    listed = np.sort(strongest if narrow else strongest[:LISTED])
    recorded = None
    if isinstance(solver, SGD):
        unbroken = descent.epochs_shown == np.arange(len(descent.epochs_shown))
        recorded = descent.iterates[unbroken][: MOST_RECORDED + 1]
    return _opening(solver, descent, scaled) | {
        "terms": [shorten(fit.design.names[k], 200) for k in listed],
        "allListed": narrow,
        "strongest": np.searchsorted(listed, strongest[: len(listed)]),
        "leastCost": descent.least_cost,
        "rules": RULES,
        "raw": _features(fit, raw, listed, recorded),
        "scaled": _features(fit, scaled, listed, recorded),
        "scatter": _scatter(fit, points) if narrow and points else None,
    }


def _opening(solver: GradientDescent | SGD, descent: Descent, scaled: Features) -> Json:
    """The run that the page opens on. Beside a stochastic one, that is batch descent."""
    epochs = len(descent.cost_history) - 1
    settings = {
        "scaled": solver.learning_rate is None,
        "rate": descent.learning_rate,
        "momentum": descent.momentum,
        "epochs": solver.epochs,
    }
    if isinstance(solver, SGD):
        settings["rate"] = solver.learning_rate or scaled.best_steps(0.0)[0]
        settings["epochs"] = max(epochs, 20)
        return {"settings": settings, "recordedCosts": descent.cost_history[: MOST_RECORDED + 1]}
    if descent.diverged:  # epochs that overflowed were dropped, and the page should meet them
        epochs = max(epochs, 3)
    return {"settings": settings, "fittedEpochs": epochs}


def _strongest(fit: Fit) -> Integers:
    """The intercept, and then the others by the effect of one standard deviation."""
    first = int(fit.estimate.intercept)
    effects = fit.problem.exact.coefficients[0, first:] * fit.problem.moments.spreads
    return np.append(np.arange(first), first + np.argsort(-np.abs(effects), kind="stable"))


def _features(fit: Fit, features: Features, listed: Integers, recorded: Floats | None) -> Json:
    """The means that descent works on, and the maps from θ to what is shown."""
    size, rank, names = len(features.xy), int(fit.estimate.rank), fit.design.names
    curvatures, directions = np.linalg.eigh(features.xx)
    to_coefficients = features.coefficients(np.eye(size))
    optimum = features.thetas(features.optimum)

    # Each eigenvector's share of θ descends on its own. So the plane of the flattest and the
    # steepest shows a true descent on true contours, however many others there are.
    extremes = directions[:, [size - rank, -1] if rank > 1 else [-1]].T
    extremes *= np.where(extremes @ optimum < 0, -1, 1)[:, None]
    axes, labels = extremes, None
    if size == rank <= 2:
        axes = np.eye(size)
        labels = [_label(names[k], features) for k in np.flatnonzero(~fit.estimate.aliased)]
    path = None
    if recorded is not None and not fit.estimate.aliased.any():
        path = axes @ features.thetas(recorded).T

    # Along the eigenvectors xx is diagonal. The steps are the same, from p numbers and not p².
    xx, basis = features.xx, np.eye(size)
    if len(names) > NARROW:
        xx, basis = curvatures.clip(0), directions
    return {
        "xx": xx,
        "xy": features.xy @ basis,
        "yy": features.yy,
        "optimum": optimum @ basis,
        "steepest": features.steepest,
        "flattest": features.flattest or np.finfo(float).eps * features.steepest,
        "toCoefficients": to_coefficients[:, listed].T @ basis,
        "exact": features.optimum[listed],
        "yardstick": trace.yardstick(fit.problem.moments, features.optimum)[listed],
        "view": {
            "axes": axes @ basis,
            "labels": labels,
            "extremes": extremes @ axes.T,
            "recorded": path,
        },
    }


def _label(name: str, features: Features) -> str:
    if name == INTERCEPT:
        return "intercept" if features.are_raw else "height at the mean"
    return f"slope of {'' if features.are_raw else 'scaled '}{shorten(name)}"


def _scatter(fit: Fit, points: Points) -> Json | None:
    """For each level, some of its points and the design along its curve."""
    x, factor = plotted_columns(fit)
    levels = [None] if factor is None else [(factor[0], level) for level in factor[1]]
    if x is None or len(levels) > MOST_LEVELS:
        return None
    columns = points.columns
    chosen = np.flatnonzero(columns["sampled"])
    chosen = np.random.default_rng(0).permutation(chosen)[:MOST_POINTS]
    codes = columns["level"][chosen] if factor else np.zeros(len(chosen))
    series = []
    for code, level in enumerate(levels):
        if (line := curve(fit, x, level)) is None:
            return None
        along = np.linspace(0, len(line.x) - 1, CURVE_POINTS).astype(int)
        own = chosen[codes == code]
        series.append(
            {
                "name": shorten(level[1], 30) if level else None,
                "x": columns["x"][own],
                "y": columns["actual"][own],
                "grid": line.x[along],
                "rows": line.rows[along],
            }
        )
    return {
        "x": shorten(x),
        "y": shorten(response_label(fit)),
        "dates": fit.recipe.meanings[x].kind == "date",
        "sample": len(chosen) if len(chosen) < fit.estimate.n else None,
        "series": series,
    }
