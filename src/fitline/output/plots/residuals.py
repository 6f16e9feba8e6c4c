"""The four residual plots of R's `plot.lm`."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import ndtri

from fitline.base.arrays import Floats
from fitline.output.plots.canvas import FONT_SIZE, GUIDE, INK, LINE, cloud, dots, frame, legend
from fitline.questions.diagnostics.points import EXTREMES, Influential, Points, largest

STANDARDIZED = "standardized residual"
RUNS = 200


def _cloud_with_trend(axes: Axes, points: Points, view: str) -> None:
    """The trend is a running mean, by a Gaussian kernel over the ranks of x."""
    cloud(axes, points, view)
    x, y = points.view(view)
    used = points.columns["sampled"] & np.isfinite(y)
    order = np.argsort(x[used])
    x, y = x[used][order], y[used][order]
    if len(x) < 20 or x[0] == x[-1]:
        return
    ranks = (x.searchsorted(x, "left") + x.searchsorted(x, "right")) / (2 * len(x))
    width = 0.12 if len(x) < 1_000 else 0.03
    if len(x) > 10 * RUNS:  # the means of short runs stand for the rows
        runs = (values[len(x) % RUNS :].reshape(RUNS, -1) for values in (x, y, ranks))
        x, y, ranks = (values.mean(1) for values in runs)
    kernel = np.exp(-0.5 * ((np.linspace(0, 1, 40)[:, None] - ranks) / width) ** 2) + 1e-300
    kernel /= kernel.sum(1, keepdims=True)
    legend(axes, {"running mean": axes.plot(kernel @ x, kernel @ y, color=LINE, linewidth=1.8)[0]})


def against_fitted(points: Points, trend: bool) -> Figure:
    figure, axes = frame("Residuals against fitted values", "fitted value", "residual")
    axes.axhline(0, color=GUIDE, linewidth=1)
    (_cloud_with_trend if trend else cloud)(axes, points, "residuals")
    return figure


def scale_location(points: Points) -> Figure:
    figure, axes = frame("Scale and location", "fitted value", f"√|{STANDARDIZED}|")
    _cloud_with_trend(axes, points, "scale")
    return figure


def quantiles(points: Points, n: int) -> Figure:
    """The tails are the true extremes of all n rows; the middle comes from the sample."""
    figure, axes = frame("Normal Q-Q", "normal quantile", STANDARDIZED)
    values = points.columns["standardized_residual"]
    known = np.isfinite(values)
    ordered = np.sort(values[known])
    n -= int((~known).sum())
    shares = (np.arange(len(ordered)) + 0.5) / n
    if len(ordered) > 4 * EXTREMES:
        tail = shares[:EXTREMES]
        sample = values[known & points.columns["sampled"]]
        edge = max(tail[-1], 2 / len(sample))
        middle = 1 / (1 + np.exp(np.linspace(1, -1, 300) * np.log(1 / edge - 1)))
        shares = np.concatenate([tail, middle, 1 - tail[::-1]])
        between = np.quantile(sample, middle).clip(ordered[EXTREMES], ordered[-EXTREMES])
        ordered = np.concatenate([ordered[:EXTREMES], between, ordered[-EXTREMES:]])
    dots(axes, ndtri(shares), ordered)
    legend(axes, {"normal errors": axes.axline((0, 0), slope=1, color=LINE, linewidth=1.5)})
    return figure


def leverage(points: Points, influential: Influential, rank: int) -> Figure:
    figure, axes = frame("Leverage and influence", "leverage", STANDARDIZED)
    x, y = points.view("leverage")
    axes.axhline(0, color=GUIDE, linewidth=1)
    cloud(axes, points, "leverage")
    entries: dict[str, Artist] = {}
    if np.isnan(y).any():
        entries["leverage 1: no residual"] = axes.scatter([1], [0], marker="x", color=LINE)
    axes.set_xlim(0, 1.12 * x.max() or 1.0)
    axes.set_ylim(*(1.1 * np.array(axes.get_ylim())))
    grid = np.linspace(1e-3, 1, 200) * min(1.12 * x.max() or 1.0, 1.0)
    bound = np.sqrt(0.5 * rank * (1 - grid) / grid)
    if bound[-1] < np.abs(axes.get_ylim()).max():
        lines = axes.plot(grid, bound, grid, -bound, color=LINE, linestyle="--", linewidth=1)
        entries["Cook's distance 0.5"] = lines[0]
    rows = influential.columns
    named: list[Floats] = []
    for k in largest(rows["cooks_distance"], 3):
        place, spot = influential.places[k], (rows["leverage"][k], rows["standardized_residual"][k])
        at = axes.transLimits.transform(spot)
        if any((np.abs(at - other) < [0.25, 0.08]).all() for other in named):
            continue  # its name would overlap another
        named.append(at)
        axes.annotate(
            f"{place.unit} {place.number()}",
            spot,
            (0, 5),
            textcoords="offset points",
            fontsize=FONT_SIZE,
            color=INK,
            ha="right" if at[0] > 0.8 else "left" if at[0] < 0.1 else "center",
        )
    if entries:
        legend(axes, entries)
    return figure
