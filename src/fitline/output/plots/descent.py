"""The course of a descent: its cost, its gap to the minimum, and its path over the contours."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fitline.base.arrays import Floats, Integers
from fitline.base.errors import FitlineError
from fitline.design.recipe import Role
from fitline.estimate.fit import Fit
from fitline.output.plots.canvas import (
    COLOURS,
    GUIDE,
    LINE,
    POINT,
    cloud,
    entitle,
    frame,
    legend,
    log_scale,
)
from fitline.output.plots.fit import curve_inputs, data_frame
from fitline.questions.diagnostics.points import Points, plotted_columns
from fitline.solvers.contract import Descent
from fitline.solvers.descent.history import coefficient_history

MOST_STEPS = 5_000  # that are drawn as lines
FIRST_STEPS = 4  # of a diverging run, that are drawn over the data
VIEW = 4.0  # a diverging path is followed to so many times the start's distance from the minimum


class Curve(NamedTuple):
    """Values across the one numeric predictor, and the row of the design at each."""

    x: Floats
    rows: Floats


def course(fit: Fit, descent: Descent) -> Iterator[tuple[str, Figure]]:
    yield "cost", cost(descent)
    yield "gap", gap(descent)
    if len(fit.design.names) == 2 and not fit.estimate.aliased.any():
        yield "contours", contours(fit, descent)


def divergence(fit: Fit, descent: Descent, points: Points | None) -> Iterator[tuple[str, Figure]]:
    """The pictures of a run that was refused. Each says so, since it may be seen alone."""
    figures = dict(course(fit, descent))
    if points and (figure := first_steps(fit, descent, points)):
        figures["fit"] = figure
    warning = f"Diverged: a learning rate of {descent.learning_rate:g} is too large"
    for name, figure in figures.items():
        entitle(figure, warning, LINE)
        yield name, figure


def curve(fit: Fit, x: str, level: tuple[str, str] | None = None) -> Curve | None:
    """None if the formula is undefined somewhere between the data, as 1/x is; or has an offset."""
    if fit.recipe.formula.offsets:
        return None
    batch = curve_inputs(fit, x, level)
    try:
        block = fit.recipe.only(Role.PREDICTOR).read(batch)[0]
    except FitlineError:
        return None
    size = len(fit.design.names)
    chunks = fit.design.chunks(block, np.zeros(size))
    rows = np.vstack([chunk.T @ np.eye(size) for _, chunk in chunks])  # a chunk may be sparse
    return Curve(batch.columns[x], rows)


def first_steps(fit: Fit, descent: Descent, points: Points) -> Figure | None:
    x, factor = plotted_columns(fit)
    if x is None or factor is not None or (line := curve(fit, x)) is None:
        return None
    figure, axes = data_frame(fit, x, "The first steps, over the data")
    cloud(axes, points, "level 0")
    entries = {}
    for epoch, theta in enumerate(descent.iterates[1 : FIRST_STEPS + 1], 1):
        (entries[f"epoch {epoch}"],) = axes.plot(line.x, line.rows @ theta, color=COLOURS[epoch])
    best = line.rows @ fit.problem.exact.coefficients[0]
    (entries["exact answer"],) = axes.plot(line.x, best, color="black", linestyle="--")
    legend(axes, entries)
    return figure


def _epochs(descent: Descent) -> Integers:
    """Every early epoch, and enough of the rest to draw."""
    size = len(descent.cost_history)
    return np.union1d(np.arange(min(size, 1_000)), np.linspace(0, size - 1, 2_000).astype(int))


def cost(descent: Descent) -> Figure:
    figure, axes = frame("The cost, epoch by epoch", "epoch", "cost")
    epochs = _epochs(descent)
    style: dict[str, Any] = {"marker": "o", "markersize": 4} if len(epochs) < 40 else {}
    (line,) = axes.plot(epochs, descent.cost_history[epochs], color=POINT, linewidth=2, **style)
    floor = axes.axhline(descent.least_cost, color=GUIDE, linestyle="--", linewidth=1)
    legend(axes, {"cost": line, f"minimum, {descent.least_cost:.6g}": floor})
    if epochs[-1] >= 200:  # or the first few epochs, where most happens, would be invisible
        axes.set_xscale("symlog", linthresh=1, linscale=0.3)
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.set(xlabel="epoch (log scale)", xlim=(-0.15, 1.2 * epochs[-1]))
    else:
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    return figure


def gap(descent: Descent) -> Figure:
    figure, axes = frame("How far the cost is above its minimum", "epoch", "cost − minimum")
    epochs = _epochs(descent)
    # Below this the difference is lost in the rounding of the cost itself.
    floor = max(1e-16 * descent.least_cost, 1e-32 * descent.cost_history[0]) or 1e-300
    gaps = np.maximum(descent.cost_history[epochs] - descent.least_cost, floor)
    log_scale(axes, "y")
    axes.plot(epochs, gaps, color=POINT, linewidth=2, marker="o" if len(epochs) < 40 else "")
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    return figure


def contours(fit: Fit, descent: Descent) -> Figure:
    """Only consecutive epochs are joined. Where they are unknown or too many, there are dots."""
    first, second = fit.design.names
    figure, axes = frame("The path over the contours of the cost", first, second)
    path = coefficient_history(fit.solver, fit.problem, descent, MOST_STEPS)
    best = fit.problem.exact.coefficients[0]
    shown = np.vstack([path[~np.isnan(path[:, 0])], descent.iterates])
    if descent.diverged:  # or else the last steps would shrink the first to nothing
        excess = descent.cost_history - descent.least_cost
        shown = descent.iterates[(excess <= VIEW**2 * excess[0]) | (descent.epochs_shown <= 2)]
    _draw_contours(fit, axes, np.vstack([shown, best]))
    width = 1.2 if len(path) < 50 else 0.6
    (line,) = axes.plot(*path.T, color=LINE, linewidth=width)
    axes.plot(*descent.iterates.T, "o", color=LINE, markersize=2.5)
    start = axes.scatter(*path[0], marker="s", color=LINE, zorder=3)
    steps = "epoch to epoch"
    if np.isnan(path).any():
        steps += ", where saved"
    elif len(path) < len(descent.cost_history):
        steps += f", up to {MOST_STEPS:,}"
    goal = axes.scatter(best[0], best[1], marker="*", s=130, color="black", zorder=4)
    legend(axes, {"start": start, steps: line, "minimum": goal})
    return figure


def _draw_contours(fit: Fit, axes: Axes, shown: Floats) -> None:
    """The contours are ellipses about the optimum, which `root` maps a circle to."""
    low, high, best = shown.min(0), shown.max(0), shown[-1]
    root = fit.estimate.root
    reach = np.linalg.norm(np.linalg.solve(root, (shown - best).T), axis=0).max() or 1.0
    margins = np.where(high > low, 0.35 * (high - low), reach * np.linalg.norm(root, axis=1))
    angles = np.linspace(0, 2 * np.pi, 2_000)
    for radius in reach * np.geomspace(0.02, 2.0, 11):
        ellipse = best[:, None] + radius * root @ [np.cos(angles), np.sin(angles)]
        axes.plot(*ellipse, color=POINT, alpha=0.45, linewidth=0.9)
    axes.set(
        xlim=(low[0] - margins[0], high[0] + margins[0]),
        ylim=(low[1] - margins[1], high[1] + margins[1]),
    )
    axes.grid(False)
