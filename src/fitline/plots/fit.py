"""The fit itself: its curve through the data, its coefficients, and its path of penalties."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fitline import prediction
from fitline.base.arrays import Floats
from fitline.base.errors import FitlineError, shorten
from fitline.fitted import Fitted
from fitline.inference import statistics
from fitline.plots.canvas import COLOURS, GUIDE, LINE, POINT, cloud, frame, legend
from fitline.residuals.points import Points, plotted_columns
from fitline.solvers.solution import Path
from fitline.sources.batch import Batch, Labels, Locator

MOST_COEFFICIENTS = 30
CURVE_POINTS = 200


def response_label(fitted: Fitted) -> str:
    response = fitted.recipe.formula.responses[0]
    return response.text if response.kind == "name" else str(response)


def curve_inputs(fitted: Fitted, x: str, level: tuple[str, str] | None = None) -> Batch:
    """Evenly spaced values across the fitted range of one predictor."""
    columns: dict[str, Any] = {x: np.linspace(*fitted.evidence.range(x), CURVE_POINTS)}
    if level is not None:
        columns[level[0]] = Labels(np.zeros(CURVE_POINTS, int), [level[1]])
    return Batch(columns, CURVE_POINTS, Locator("the curve", "index", range(CURVE_POINTS)))


def data_frame(fitted: Fitted, x: str, title: str) -> tuple[Figure, Axes]:
    figure, axes = frame(title, x, response_label(fitted))
    if fitted.recipe.meanings[x].kind == "date":  # Matplotlib also counts days from 1970
        from matplotlib import dates

        locator = dates.AutoDateLocator()
        axes.xaxis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator))
    return figure, axes


def fit_figure(fitted: Fitted, points: Points | None) -> Figure | None:
    """The curve and its bands for one numeric predictor; else predicted against actual."""
    x, factor = plotted_columns(fitted)
    if x is not None:
        try:
            return _curves(fitted, points, x, factor)
        except FitlineError:  # the formula is undefined somewhere between the data, as 1/x is
            pass
    if points is None:
        return None
    name, columns = response_label(fitted), points.columns
    figure, axes = frame("Predicted against actual", f"actual {name}", f"predicted {name}")
    cloud(axes, points, "predicted")
    middle = float(np.median(columns["actual"]))
    legend(axes, {"a perfect prediction": axes.axline((middle, middle), slope=1, color=LINE)})
    return figure


def _curves(
    fitted: Fitted, points: Points | None, x: str, factor: tuple[str, list[str]] | None
) -> Figure:
    figure, axes = data_frame(fitted, x, fitted.recipe.formula.text)
    banded = fitted.solution.is_least_squares and fitted.variance > 0
    entries: dict[str, Any] = {}
    for k, level in enumerate(factor[1] if factor else [""]):
        batch = curve_inputs(fitted, x, (factor[0], level) if factor else None)
        grid, colour = batch.columns[x], COLOURS[k] if factor else LINE
        if points is not None:
            xs = points.view(f"level {k}")[0]
            cloud(axes, points, f"level {k}", COLOURS[k])
            if factor and len(xs) and np.ptp(xs) > 0:  # each level's curve spans its own data
                grid[:] = np.linspace(xs.min(), xs.max(), len(grid))
        rows = fitted.recipe.read(batch)
        curve = prediction.predict_rows(fitted, prediction.Request(), *rows)["prediction"]
        (entries[level or "fit"],) = axes.plot(grid, curve, color=colour, linewidth=2, zorder=3)
        for interval, alpha in (("confidence", 0.25), ("prediction", 0.09)) if banded else ():
            band = prediction.predict_rows(fitted, prediction.Request(interval), *rows)
            patch = axes.fill_between(
                grid,
                band["low"],
                band["high"],
                color=colour,
                alpha=alpha,
                linewidth=0,
                zorder=1.5 if points and points.densities else 0.8,
            )
            if not factor or k == len(factor[1]) - 1:
                entries[f"{100 * fitted.level:g}% {interval} band"] = patch
    legend(axes, entries)
    return figure


def coefficient_figure(fitted: Fitted) -> Figure | None:
    table = statistics(fitted)
    values, names = table["coefficients"], fitted.design.names
    places = [k for k in range(fitted.moments.intercept, len(names)) if np.isfinite(values[k])]
    if not places:
        return None
    banded = bool(np.isfinite(table["conf_low"]).any())
    title = f"Coefficients, with {100 * fitted.level:g}% intervals" if banded else "Coefficients"
    if len(places) > MOST_COEFFICIENTS:
        effects = np.abs(values[fitted.moments.intercept :] * fitted.moments.spreads)
        places = sorted(
            sorted(places, key=lambda k: -effects[k - fitted.moments.intercept])[:MOST_COEFFICIENTS]
        )
        title += f" (the {MOST_COEFFICIENTS} strongest)"
    size = (6.4, 1.4 + 0.27 * len(places))
    figure, axes = frame(title, f"change in {response_label(fitted)} for one unit", "", size)
    rows = np.arange(len(places))
    axes.axvline(0, color=GUIDE, linewidth=1)
    axes.hlines(
        rows, table["conf_low"][places], table["conf_high"][places], color=POINT, linewidth=2
    )
    axes.scatter(values[places], rows, color=POINT, zorder=3)
    axes.set_yticks(rows, [shorten(names[k], 36) for k in places], parse_math=False)
    axes.set_ylim(len(places) - 0.4, -0.6)
    return figure


def path_figure(fitted: Fitted, path: Path) -> Figure:
    slopes: Floats = path.slopes * fitted.moments.spreads
    figure, axes = frame(
        "Coefficients as the penalty grows", "alpha", "effect of one standard deviation"
    )
    names = fitted.design.names[fitted.moments.intercept :]
    entries: dict[str, Any] = {}
    for rank, k in enumerate(np.argsort(-np.abs(slopes).max(0))[:200]):
        named = rank < len(COLOURS) - 1
        (line,) = axes.plot(
            path.alphas, slopes[:, k], color=COLOURS[rank] if named else "#cccccc", zorder=2 + named
        )
        entries |= {names[k]: line} if named else {}
    _mark_alpha(fitted, axes, entries)
    return figure


def validation_figure(fitted: Fitted, path: Path) -> Figure:
    figure, axes = frame("Error on held-out rows", "alpha", "cross-validated RMSE")
    axes.plot(path.alphas, np.asarray(path.cv_rmse), color=POINT, linewidth=2)
    _mark_alpha(fitted, axes, {})
    return figure


def _mark_alpha(fitted: Fitted, axes: Axes, entries: dict[str, Any]) -> None:
    alpha = fitted.solution.alpha or 0.0
    axes.set_xscale("log")
    legend(
        axes, entries | {f"alpha = {alpha:.3g}": axes.axvline(alpha, color=GUIDE, linestyle="--")}
    )
