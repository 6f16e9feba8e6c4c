"""The fit itself: its curve through the data, its coefficients, and its path of penalties."""

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fitline.base.arrays import Floats
from fitline.base.errors import FitlineError, shorten
from fitline.design.recipe import Role
from fitline.estimate.fit import Fit
from fitline.estimate.inference import coefficient_table
from fitline.output.plots.canvas import COLOURS, GUIDE, LINE, POINT, cloud, frame, legend
from fitline.questions import prediction
from fitline.questions.diagnostics.points import Points, plotted_columns
from fitline.solvers.contract import Path
from fitline.sources.batch import Batch, Labels, Locator

MOST_COEFFICIENTS = 30
CURVE_POINTS = 200
BANDS: dict[prediction.Interval, float] = {"confidence": 0.25, "prediction": 0.09}  # their opacity


def response_label(fit: Fit) -> str:
    return fit.recipe.formula.response.title


def curve_inputs(fit: Fit, x: str, level: tuple[str, str] | None = None) -> Batch:
    """Evenly spaced values across the fitted range of one predictor."""
    columns: dict[str, Any] = {x: np.linspace(*fit.sample.range(x), CURVE_POINTS)}
    if level is not None:
        columns[level[0]] = Labels(np.zeros(CURVE_POINTS, int), [level[1]])
    return Batch(columns, CURVE_POINTS, Locator("the curve", "index", range(CURVE_POINTS)))


def data_frame(fit: Fit, x: str, title: str) -> tuple[Figure, Axes]:
    figure, axes = frame(title, x, response_label(fit))
    if fit.recipe.meanings[x].kind == "date":  # Matplotlib also counts days from 1970
        from matplotlib import dates

        locator = dates.AutoDateLocator()
        axes.xaxis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator))
    return figure, axes


def fit_figure(fit: Fit, points: Points | None) -> Figure | None:
    """The curve and its bands for one numeric predictor; else predicted against actual."""
    x, factor = plotted_columns(fit)
    if x is not None:
        try:
            return _curves(fit, points, x, factor)
        except FitlineError:  # the formula is undefined somewhere between the data, as 1/x is
            pass
    if points is None:
        return None
    name, columns = response_label(fit), points.columns
    figure, axes = frame("Predicted against actual", f"actual {name}", f"predicted {name}")
    cloud(axes, points, "predicted")
    middle = float(np.median(columns["actual"]))
    legend(axes, {"a perfect prediction": axes.axline((middle, middle), slope=1, color=LINE)})
    return figure


def _curves(
    fit: Fit, points: Points | None, x: str, factor: tuple[str, list[str]] | None
) -> Figure:
    figure, axes = data_frame(fit, x, fit.recipe.formula.text)
    banded = fit.estimate.is_least_squares and fit.estimate.variance > 0
    entries: dict[str, Any] = {}
    for k, level in enumerate(factor[1] if factor else [""]):
        batch = curve_inputs(fit, x, (factor[0], level) if factor else None)
        grid, colour = batch.columns[x], COLOURS[k] if factor else LINE
        if points is not None:
            xs = points.view(f"level {k}")[0]
            cloud(axes, points, f"level {k}", COLOURS[k])
            if factor and len(xs) and np.ptp(xs) > 0:  # each level's curve spans its own data
                grid[:] = np.linspace(xs.min(), xs.max(), len(grid))
        block, rows = fit.recipe.only(*prediction.INPUTS).read(batch)
        curve = prediction.predict_rows(fit, prediction.Request(), block, rows)["prediction"]
        (entries[level or "fit"],) = axes.plot(grid, curve, color=colour, linewidth=2, zorder=3)
        bands = dict(BANDS) if banded else {}
        if not {*fit.recipe.roles.get(Role.WEIGHT, ())} <= {x}:
            bands.pop("prediction", None)  # its width depends on a weight that x does not give
        elif weights := fit.recipe.weights_of(batch):
            block = replace(block, weights=weights.values)
        for interval, alpha in bands.items():
            band = prediction.predict_rows(fit, prediction.Request(interval), block, rows)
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
                entries[f"{100 * fit.level:g}% {interval} band"] = patch
    legend(axes, entries)
    return figure


def coefficient_figure(fit: Fit) -> Figure | None:
    table = coefficient_table(fit.estimate, fit.covariance, fit.level)
    values, names = table.coefficients, fit.design.names
    places = [k for k in range(fit.estimate.intercept, len(names)) if np.isfinite(values[k])]
    if not places:
        return None
    banded = bool(np.isfinite(table.conf_low).any())
    title = f"Coefficients, with {100 * fit.level:g}% intervals" if banded else "Coefficients"
    if len(places) > MOST_COEFFICIENTS:
        effects = np.abs(values[fit.estimate.intercept :] * fit.estimate.moments.spreads)
        places = sorted(
            sorted(places, key=lambda k: -effects[k - fit.estimate.intercept])[:MOST_COEFFICIENTS]
        )
        title += f" (the {MOST_COEFFICIENTS} strongest)"
    size = (6.4, 1.4 + 0.27 * len(places))
    figure, axes = frame(title, f"change in {response_label(fit)} for one unit", "", size)
    rows = np.arange(len(places))
    axes.axvline(0, color=GUIDE, linewidth=1)
    axes.hlines(rows, table.conf_low[places], table.conf_high[places], color=POINT, linewidth=2)
    axes.scatter(values[places], rows, color=POINT, zorder=3)
    axes.set_yticks(rows, [shorten(names[k], 36) for k in places], parse_math=False)
    axes.set_ylim(len(places) - 0.4, -0.6)
    return figure


def path_figure(fit: Fit, path: Path) -> Figure:
    slopes: Floats = path.slopes * fit.estimate.moments.spreads
    figure, axes = frame(
        "Coefficients as the penalty grows", "alpha", "effect of one standard deviation"
    )
    names = fit.design.names[fit.estimate.intercept :]
    entries: dict[str, Any] = {}
    for rank, k in enumerate(np.argsort(-np.abs(slopes).max(0))[:200]):
        named = rank < len(COLOURS) - 1
        (line,) = axes.plot(
            path.alphas, slopes[:, k], color=COLOURS[rank] if named else "#cccccc", zorder=2 + named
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
    axes.set_xscale("log")
    legend(
        axes, entries | {f"alpha = {alpha:.3g}": axes.axvline(alpha, color=GUIDE, linestyle="--")}
    )
