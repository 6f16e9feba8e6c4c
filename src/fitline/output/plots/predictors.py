"""What each predictor does: the fit along it, and its typical change beside the others'."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fitline.base.arrays import Floats, Integers
from fitline.estimate.fit import Fit
from fitline.output.plots.canvas import (
    CELLS,
    COLOURS,
    GUIDE,
    INK,
    LINE,
    POINT,
    dots,
    frame,
    legend,
    lettering,
)
from fitline.output.plots.fit import data_frame, response_label, unlog
from fitline.output.plots.labels import Response, cells, distinct, fitted, name_of, value_of
from fitline.questions.effects import measure
from fitline.questions.predictors import Line, Predictor, Ranking

MOST_LEVELS = 12
ROW = 0.4  # inches, for a name and the marks under it


def importance_figure(fit: Fit, ranking: Ranking) -> Figure:
    predictors, response = ranking.strongest, Response.of(fit)
    spans = [_span(predictor) for predictor in predictors]
    room = CELLS - 4 - min(max(map(cells, spans)), CELLS / 2)
    names = distinct([name_of(predictor.node) for predictor in predictors], room)
    title = "What a typical change does"
    if ranking.total > len(predictors):
        title += f" ({len(predictors)} of {ranking.total:,})"
    labels = [f"{name}: {span}" for name, span in zip(names, spans, strict=True)]
    figure, axes = _rows(title, f"change in {fitted(response.name, 30)}", labels)
    for row, predictor in enumerate(predictors):
        changes = np.array(predictor.changes).T
        heights = row + _offsets(len(predictor.lines))
        axes.barh(heights, changes[0], 0.36 / len(heights), color=POINT, alpha=0.25)
        _marks(axes, *changes, heights, POINT, small=len(heights) > 1)
    axes.use_sticky_edges = False
    rows = np.arange(len(predictors))
    axes.vlines(0 * rows, rows - 0.26, rows + 0.26, color=GUIDE, linewidth=1)
    unlog(axes.xaxis, response, as_change=True)
    return figure


def _span(predictor: Predictor) -> str:
    ends = [value_of(predictor.grid, predictor.node, predictor.values[k]) for k in predictor.ends]
    return " → ".join(distinct(ends, 11))


def effect_figure(fit: Fit, predictor: Predictor) -> Figure | None:
    """None if the fit determines differences along the predictor, but no heights."""
    if np.isnan([line.heights for line in predictor.lines]).all():
        return None
    title = f"{Response.of(fit).name} by {name_of(predictor.node)}"
    figure, axes = (_levels if predictor.levels else _curves)(fit, predictor, title)
    if predictor.partner is not None:
        name, grid = fitted(name_of(predictor.partner), 16), predictor.grid
        labels = [value_of(grid, predictor.partner, line.given) for line in predictor.lines]
        if not grid.axes[predictor.partner].levels or max(map(len, labels)) < 6:
            labels = [f"{name}: {label}" for label in labels]
        legend(axes, dict(zip(labels, axes.lines, strict=True)))
    return figure


def _curves(fit: Fit, predictor: Predictor, title: str) -> tuple[Figure, Axes]:
    figure, axes = data_frame(fit, predictor.node.title, title)
    alone = predictor.partner is None
    for line, colour in zip(predictor.lines, COLOURS, strict=False):
        dots(axes, *line.points, colour, alpha=0.55)
        shown = _within_data(predictor.values, line)
        x, found = predictor.values[shown], measure(fit, line.combinations.take(shown), height=True)
        colour = LINE if alone else colour
        axes.fill_between(
            x, found["conf_low"], found["conf_high"], color=colour, alpha=0.2, linewidth=0
        )
        axes.plot(x, found["estimate"], color=colour, linewidth=2)
    unlog(axes.yaxis, Response.of(fit))
    return figure, axes


def _within_data(values: Floats, line: Line) -> Integers:
    """The line of one level spans the rows of that level."""
    x = line.points[0]
    if np.isnan(line.given) or len(x) < 2 or x.min() == x.max():
        return np.arange(len(values))
    first, last = values.searchsorted(x.min(), "right") - 1, values.searchsorted(x.max())
    return np.arange(len(values))[max(first, 0) : last + 1]


def shown_levels(predictor: Predictor) -> Integers:
    """All in their own order; or, if they are many, the commonest from the highest down."""
    if len(predictor.levels) <= MOST_LEVELS:
        return np.arange(len(predictor.levels))
    commonest = np.argsort(-predictor.grid.axes[predictor.node].shares, kind="stable")[:MOST_LEVELS]
    return commonest[np.argsort(-predictor.lines[0].heights[commonest], kind="stable")]


def _levels(fit: Fit, predictor: Predictor, title: str) -> tuple[Figure, Axes]:
    shown, lines = shown_levels(predictor), predictor.lines
    if len(shown) < len(predictor.levels):
        title += f" (the {len(shown)} commonest of {len(predictor.levels):,})"
    names = [value_of(predictor.grid, predictor.node, level) for level in shown]
    figure, axes = _rows(title, response_label(fit), distinct(names, CELLS - 4))
    row_of = np.full(len(predictor.levels), np.nan)
    row_of[shown] = np.arange(len(shown))
    for line, offset, colour in zip(lines, _offsets(len(lines)), COLOURS, strict=False):
        levels, partial = line.points
        jitter = np.random.default_rng(0).uniform(-0.16, 0.16, len(levels)) / len(lines)
        dots(axes, partial, row_of[levels.astype(int)] + offset + jitter, colour, alpha=0.4)
        found = measure(fit, line.combinations.take(shown), height=True)
        marks = (found[key] for key in ("estimate", "conf_low", "conf_high"))
        colour = LINE if predictor.partner is None else colour
        _marks(axes, *marks, row_of[shown] + offset, colour, small=len(lines) > 2)
    unlog(axes.xaxis, Response.of(fit))
    return figure, axes


def _rows(title: str, x: str, names: list[str]) -> tuple[Figure, Axes]:
    """Each name stands over its row, where it has the whole width."""
    row = max(ROW, min(0.8, 2.4 / len(names)))
    figure, axes = frame(title, x, "", row * len(names), left=0.2)
    axes.set(yticks=[], ylim=(len(names) - 0.65, -0.65))
    for k, name in enumerate(names):
        place = axes.get_yaxis_transform()
        axes.text(-0.04, k - 0.32, name, transform=place, color=INK, **lettering())
    return figure, axes


def _offsets(count: int) -> Floats:
    return 0.48 * ((np.arange(count, dtype=float) + 0.5) / count - 0.5)


def _marks(
    axes: Axes, x: Floats, low: Floats, high: Floats, y: Floats, colour: str, small: bool
) -> None:
    axes.hlines(y, low, high, color=colour, linewidth=1.2 if small else 2)
    axes.plot(x, y, "o", color=colour, markersize=3.5 if small else 6)
