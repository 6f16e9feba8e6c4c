"""The fit itself: its curve through the data, and its path of penalties."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator

from fitline.base.arrays import Floats
from fitline.base.errors import FitlineError
from fitline.design.recipe import Role
from fitline.estimate.fit import Fit
from fitline.formula.functions import function_of
from fitline.output.plots.canvas import (
    COLOURS,
    GUIDE,
    LINE,
    POINT,
    cloud,
    date_scale,
    frame,
    legend,
    log_scale,
)
from fitline.output.plots.labels import Response, fitted, is_date, short
from fitline.questions import prediction
from fitline.questions.diagnostics.points import Points, plotted_columns
from fitline.solvers.contract import Path
from fitline.sources.batch import Batch, Labels, Locator

MOST_NAMED, MOST_PATHS = 6, 60  # coefficients, along the penalties
CURVE_POINTS = 200
BAR: dict[str, Any] = {"linewidth": 1, "alpha": 0.7, "rasterized": True}  # of a known error
BANDS: dict[prediction.Interval, float] = {"confidence": 0.25, "prediction": 0.09}  # their opacity


def response_label(fit: Fit) -> str:
    return fit.recipe.formula.response.title


def curve_inputs(fit: Fit, x: str, level: tuple[str, str] | None) -> Batch:
    """Evenly spaced values across the fitted range of one predictor."""
    columns: dict[str, Any] = {x: np.linspace(*fit.sample.range(x), CURVE_POINTS)}
    if level is not None:
        columns[level[0]] = Labels(np.zeros(CURVE_POINTS, int), [level[1]])
    return Batch(columns, CURVE_POINTS, Locator("the curve", "index", range(CURVE_POINTS)))


def data_frame(fit: Fit, x: str, title: str) -> tuple[Figure, Axes]:
    figure, axes = frame(title, x, response_label(fit))
    for axis, name in ((axes.xaxis, x), (axes.yaxis, response_label(fit))):
        if is_date(fit, name):
            date_scale(axis)
    return figure, axes


def wants_log_scale(fit: Fit, x: str) -> bool:
    """Whether the formula takes the logarithm of a predictor that spans powers of ten."""
    nodes = (node for side in fit.recipe.formula.right_side for node in side.walk())
    logged = any(function_of(node).log_base and node.children[0].title == x for node in nodes)
    low, high = fit.sample.range(x)
    return logged and bool(0 < 100 * low < high)


def unlog(axis: Axis, response: Response, as_change: bool = False) -> None:
    """Mark a finished axis of logarithms with round values of the column, or with percentages."""
    limits = np.array(axis.get_view_interval())
    if response.base is None or np.abs(limits).max() * math.log10(response.base) > 100:
        return
    low, high = response.base**limits
    values = np.asarray(MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(low, high))
    if high > 8 * low:
        steps = [1.0] if high > 100 * low else [1.0, 2.0, 5.0]
        values = np.asarray(LogLocator(subs=steps, numticks=6).tick_values(low, high))
    values = values[(values >= low) & (values <= high)]
    labels = [short(value) for value in values]
    if as_change:
        labels = [f"{short(round(100 * (value - 1), 8))}%" for value in values]
    else:
        axis.set_label_text(f"{fitted(response.name, 28)} (log scale)")
    axis.set_ticks(np.log(values) / math.log(response.base), labels)


def curve_figure(fit: Fit, points: Points | None) -> Figure | None:
    """The curve and its bands over the data, if there is just one numeric predictor."""
    x, factor = plotted_columns(fit)
    try:
        return None if x is None else _curves(fit, points, x, factor)
    except FitlineError:  # the formula is undefined somewhere between the data, as 1/x is
        return None


def predicted_figure(fit: Fit, points: Points) -> Figure:
    name, columns = response_label(fit), points.columns
    figure, axes = frame("Predicted against actual", f"actual {name}", f"predicted {name}")
    cloud(axes, points, "predicted")
    middle = float(np.median(columns["actual"]))
    entries: dict[str, Any] = {
        "a perfect prediction": axes.axline((middle, middle), slope=1, color=LINE)
    }
    if bars := _error_bars(points):
        entries["±1 sd"] = axes.hlines(columns["fitted"], *bars, color=POINT, **BAR)
    legend(axes, entries)
    return figure


def _error_bars(points: Points, level: int | None = None) -> tuple[Floats, Floats] | None:
    """Their two ends, if the errors are known and the rows are drawn one by one."""
    columns = points.columns
    if "sigma" not in columns or points.densities:
        return None
    own = columns["level"] == level if level is not None and "level" in columns else slice(None)
    actual, sigma = columns["actual"][own], columns["sigma"][own]
    return actual - sigma, actual + sigma


def bands(fit: Fit, x: str) -> list[prediction.Interval]:
    estimate = fit.estimate
    if not (estimate.has_errors and fit.covariance.df > 0 and estimate.error_variance > 0):
        return []
    if estimate.has_own_errors or not {*fit.recipe.roles.get(Role.WEIGHT, ())} <= {x}:
        return ["confidence"]  # the other needs the scatter of a new row, which x does not give
    return ["confidence", "prediction"]


def _curves(
    fit: Fit, points: Points | None, x: str, factor: tuple[str, list[str]] | None
) -> Figure:
    figure, axes = data_frame(fit, x, f"{Response.of(fit).name} by {x}")
    logged = wants_log_scale(fit, x) and not (points and points.densities)  # whose cells are even
    if logged:
        log_scale(axes, "x")
    entries: dict[str, Any] = {}
    name = fit.solver.centre if fit.estimate.has_own_errors else "fit"
    for k, level in enumerate(factor[1] if factor else [""]):
        batch = curve_inputs(fit, x, (factor[0], level) if factor else None)
        grid, colour = batch.columns[x], COLOURS[k] if factor else LINE
        if points is not None:
            xs = points.view(f"level {k}")[0]
            cloud(axes, points, f"level {k}", COLOURS[k])
            if bars := _error_bars(points, k):
                entries |= {"±1 sd": axes.vlines(xs, *bars, color=COLOURS[k], **BAR)}
            if factor and len(xs) and np.ptp(xs) > 0:  # each level's curve spans its own data
                grid[:] = np.linspace(xs.min(), xs.max(), len(grid))
        if logged:
            grid[:] = np.geomspace(grid[0], grid[-1], len(grid))
        block, rows = fit.recipe.only(*prediction.INPUTS).read(batch)
        curve = prediction.predict_rows(fit, prediction.Request(), block, rows)["prediction"]
        (entries[level or name],) = axes.plot(grid, curve, color=colour, linewidth=2, zorder=3)
        drawn = bands(fit, x)
        if "prediction" in drawn and (weights := fit.recipe.weights_of(batch)):
            block = replace(block, weights=weights.values)
        for interval in drawn:
            band = prediction.predict_rows(fit, prediction.Request(interval), block, rows)
            patch = axes.fill_between(
                grid,
                band["low"],
                band["high"],
                color=colour,
                alpha=BANDS[interval],
                linewidth=0,
                zorder=1.5 if points and points.densities else 0.8,
            )
            if not factor or k == len(factor[1]) - 1:
                entries[f"{100 * fit.level:g}% {interval}"] = patch
    unlog(axes.yaxis, Response.of(fit))
    legend(axes, entries)
    return figure


def path_figure(fit: Fit, path: Path) -> Figure:
    slopes: Floats = path.slopes * fit.estimate.moments.spreads
    figure, axes = frame(
        "Coefficients as the penalty grows", "alpha", "effect of one standard deviation"
    )
    names = fit.design.names[fit.estimate.intercept :]
    entries: dict[str, Any] = {}
    for rank, k in enumerate(np.argsort(-np.abs(slopes).max(0))[:MOST_PATHS]):
        named = rank < MOST_NAMED
        (line,) = axes.plot(
            path.alphas,
            slopes[:, k],
            color=COLOURS[rank] if named else GUIDE,
            alpha=1 if named else 0.3,
            zorder=2 + named,
        )
        entries |= {names[k]: line} if named else {}
    _mark_alpha(fit, axes, entries)
    return figure


def validation_figure(fit: Fit, path: Path) -> Figure:
    figure, axes = frame("Error on held-out rows", "alpha", "cross-validated RMSE")
    axes.plot(path.alphas, np.asarray(path.cv_rmse), color=POINT, linewidth=2)
    _mark_alpha(fit, axes, {})
    return figure


def _mark_alpha(fit: Fit, axes: Axes, entries: dict[str, Any]) -> None:
    alpha = fit.solution.alpha or 0.0
    log_scale(axes, "x")
    legend(
        axes, entries | {f"alpha = {alpha:.3g}": axes.axvline(alpha, color=GUIDE, linestyle="--")}
    )
