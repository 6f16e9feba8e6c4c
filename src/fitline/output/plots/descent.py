"""The course of a descent: its cost, its gap to the minimum, and its path over the contours."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fitline.base.arrays import Floats, Integers
from fitline.estimate.fit import Fit
from fitline.output.plots.canvas import GUIDE, LINE, POINT, frame, legend
from fitline.solvers.contract import Descent


def _epochs(descent: Descent) -> Integers:
    """Every early epoch, and enough of the rest to draw."""
    size = len(descent.cost_history)
    return np.union1d(np.arange(min(size, 1_000)), np.linspace(0, size - 1, 2_000).astype(int))


def cost(descent: Descent) -> Figure:
    figure, axes = frame("The cost, epoch by epoch", "epoch", "cost")
    epochs = _epochs(descent)
    style = {"marker": "o", "markersize": 4} if len(epochs) < 40 else {}
    (line,) = axes.plot(epochs, descent.cost_history[epochs], color=POINT, linewidth=2, **style)  # type: ignore[arg-type]
    floor = axes.axhline(descent.least_cost, color=GUIDE, linestyle="--", linewidth=1)
    legend(axes, {"cost": line, f"minimum, {descent.least_cost:.6g}": floor})
    if epochs[-1] >= 200:  # or the first few epochs, where most happens, would be invisible
        axes.set_xscale("symlog", linthresh=1, linscale=0.3)
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.set(xlabel="epoch (log scale)", xlim=(-0.15, 1.2 * epochs[-1]))
    else:
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def gap(descent: Descent) -> Figure:
    figure, axes = frame("How far the cost is above its minimum", "epoch", "cost − minimum")
    epochs = _epochs(descent)
    # Below this the difference is lost in the rounding of the cost itself.
    floor = max(1e-16 * descent.least_cost, 1e-32 * descent.cost_history[0]) or 1e-300
    gaps = np.maximum(descent.cost_history[epochs] - descent.least_cost, floor)
    axes.semilogy(epochs, gaps, color=POINT, linewidth=2, marker="o" if len(epochs) < 40 else "")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def has_contours(fit: Fit) -> bool:
    return len(fit.design.names) == 2 and not fit.estimate.aliased.any()


def contours(fit: Fit, descent: Descent) -> Figure:
    first, second = fit.design.names
    figure, axes = frame("The path over the contours of the cost", first, second)
    path, best = descent.iterates, fit.problem.exact.coefficients[0]
    _draw_contours(fit, axes, np.vstack([path, best]))
    (line,) = axes.plot(*path.T, color=LINE, marker="o", markersize=3, linewidth=1.2)
    start = axes.scatter(*path[0], marker="s", color=LINE, zorder=3)
    goal = axes.scatter(best[0], best[1], marker="*", s=130, color="black", zorder=4)
    legend(axes, {"start": start, "descent": line, "minimum": goal})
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
