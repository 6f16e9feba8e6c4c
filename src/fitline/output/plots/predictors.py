"""What each predictor does: the fit along it, and its typical change beside the others'."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from fitline.base.arrays import Floats, Integers
from fitline.estimate.fit import Fit
from fitline.output.plots.canvas import (
    CELLS,
    COLOURS,
    GUIDE,
    HEIGHT,
    INK,
    LINE,
    RULE,
    WIDTH,
    Colours,
    dots,
    frame,
    legend,
    lettering,
    log_scale,
)
from fitline.output.plots.fit import data_frame, response_label, unlog, wants_log_scale
from fitline.output.plots.labels import Response, cells, distinct, fitted, name_of, value_of
from fitline.questions.effects import measure
from fitline.questions.predictors import Line, Predictor, Ranking

PALETTE = to_rgba_array(COLOURS)
BESIDE = 16  # letters of a name that can stand beside its row, and not over it
MOST_BESIDE, MOST_UNDER = 32, 12  # levels that are drawn, with their names so placed


def importance_figure(fit: Fit, ranking: Ranking) -> Figure:
    predictors, response = ranking.strongest, Response.of(fit)
    spans = [_span(predictor) for predictor in predictors]
    names = distinct(
        [name_of(each.node) for each in predictors], CELLS - 2 - max(map(cells, spans))
    )
    title = "What a typical change does"
    if ranking.total > len(predictors):
        title += f" ({len(predictors)} of {ranking.total:,})"
    labels = [f"{name}: {span}" for name, span in zip(names, spans, strict=True)]
    figure, axes = _rows(title, f"change in {fitted(response.name, 30)}", labels)
    sizes = [len(predictor.lines) for predictor in predictors]
    changes = np.array([change for predictor in predictors for change in predictor.changes]).T
    heights = np.concatenate([row + _offsets(size) for row, size in enumerate(sizes)])
    colours = PALETTE[np.concatenate([np.arange(size) for size in sizes])]
    thickness = 11 / np.repeat(sizes, sizes)  # points
    axes.hlines(heights, 0, changes[0], colors=colours, linewidths=thickness, alpha=0.3)
    _marks(axes, changes, heights, colours, small=max(sizes) > 1)
    axes.use_sticky_edges = False
    rows = np.arange(len(predictors))
    axes.vlines(0 * rows, rows - 0.26, rows + 0.26, color=GUIDE, linewidth=1)
    unlog(axes.xaxis, response, as_change=True)
    return figure


def _span(predictor: Predictor) -> str:
    ends = (value_of(predictor.grid, predictor.node, predictor.values[k]) for k in predictor.ends)
    span = fitted(" → ".join(ends), CELLS)
    return span if cells(span) <= 0.6 * CELLS else "low → high"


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
        keys = [Line2D([], [], color=ink, linewidth=2) for ink in _inks(predictor)]
        legend(axes, dict(zip(distinct(labels, CELLS - 4), keys, strict=True)))
    return figure


def _curves(fit: Fit, predictor: Predictor, title: str) -> tuple[Figure, Axes]:
    figure, axes = data_frame(fit, predictor.node.title, title)
    if wants_log_scale(fit, predictor.node.title):
        log_scale(axes, "x")
    x, partial, owners = _points(predictor)
    dots(axes, x, partial, PALETTE[owners], alpha=0.6)
    for line, ink in zip(predictor.lines, _inks(predictor), strict=True):
        shown = _within_data(predictor.values, line)
        x, (middle, low, high) = predictor.values[shown], _heights(fit, line, shown)
        axes.fill_between(x, low, high, color=ink, alpha=0.2, linewidth=0)
        axes.plot(x, middle, color=ink, linewidth=2)
    unlog(axes.yaxis, Response.of(fit))
    return figure, axes


def _inks(predictor: Predictor) -> list[str]:
    return [LINE] if predictor.partner is None else COLOURS[: len(predictor.lines)]


def _points(predictor: Predictor) -> tuple[Floats, Floats, Integers]:
    """Of all the lines together: the value, the partial residual, and the line's number."""
    x, partial = np.hstack([line.points for line in predictor.lines])
    counts = [len(line.points[0]) for line in predictor.lines]
    return x, partial, np.repeat(np.arange(len(counts)), counts)


def _heights(fit: Fit, line: Line, shown: Integers) -> Floats:
    """Three rows: the fit, and the two ends of its interval."""
    found = measure(fit, line.combinations.take(shown), height=True)
    return np.array([found["estimate"], found["conf_low"], found["conf_high"]])


def _within_data(values: Floats, line: Line) -> Integers:
    """The line of one level spans the rows of that level."""
    x = line.points[0]
    if np.isnan(line.given) or len(x) < 2 or x.min() == x.max():
        return np.arange(len(values))
    first, last = values.searchsorted(x.min(), "right") - 1, values.searchsorted(x.max())
    return np.arange(len(values))[max(first, 0) : last + 1]


def _shown_levels(predictor: Predictor, most: int) -> Integers:
    """All in their order; or the two that are compared and the commonest, from the highest down."""
    if len(predictor.levels) <= most:
        return np.arange(len(predictor.levels))
    shares = predictor.grid.axes[predictor.node].shares.copy()
    shares[list(predictor.ends)] = np.inf
    chosen = np.argsort(-shares, kind="stable")[:most]
    return chosen[np.argsort(-predictor.lines[0].heights[chosen], kind="stable")]


def _levels(fit: Fit, predictor: Predictor, title: str) -> tuple[Figure, Axes]:
    names = [value_of(predictor.grid, predictor.node, level) for level in predictor.values]
    lines = predictor.lines
    beside = len(lines) == 1 and max(map(cells, names)) <= BESIDE
    shown = _shown_levels(predictor, MOST_BESIDE if beside else MOST_UNDER)
    if len(shown) < len(names):
        title += f" ({len(shown)} of its {len(names):,} levels)"
    labels = distinct([names[level] for level in shown], CELLS - 4)
    figure, axes = _rows(title, response_label(fit), labels, beside)
    row_of = np.full(len(names), np.nan)
    row_of[shown] = np.arange(len(shown))
    (levels, partial, owners), offsets = _points(predictor), _offsets(len(lines))
    jitter = np.random.default_rng(0).uniform(-0.16, 0.16, len(levels)) / len(lines)
    heights = row_of[levels.astype(int)] + offsets[owners] + jitter
    dots(axes, partial, heights, PALETTE[owners], alpha=0.5 if len(lines) == 1 else 0.3)
    for line, offset, ink in zip(lines, offsets, _inks(predictor), strict=True):
        _marks(axes, _heights(fit, line, shown), row_of[shown] + offset, ink, small=len(lines) > 2)
    unlog(axes.xaxis, Response.of(fit))
    return figure, axes


def _rows(title: str, x: str, names: list[str], beside: bool = False) -> tuple[Figure, Axes]:
    """A name stands beside its row; or else over it, where it has the whole width."""
    size, rows = len(names), np.arange(len(names))
    if beside:
        left = 0.2 + max(map(cells, names)) * WIDTH / CELLS
        figure, axes = frame(title, x, "", max(0.2 * size, min(0.7 * size, HEIGHT)), left)
        axes.set(yticks=[], ylim=(size - 0.5, -0.5))
        rules, across, down, side = rows + 0.0, -0.02, 0.0, "right"
    else:
        figure, axes = frame(title, x, "", max(0.44 * size, min(0.8 * size, HEIGHT)), left=0.2)
        axes.set(yticks=[], ylim=(size - 0.64, -0.64))
        rules, across, down, side = rows[:-1] + 0.36, 0.0, -0.43, "left"
    place = axes.get_yaxis_transform()
    axes.hlines(rules, 0, 1, transform=place, color=RULE, linewidth=0.8, zorder=0)
    for row, name in enumerate(names):
        axes.text(
            across,
            row + down,
            name,
            transform=place,
            color=INK,
            ha=side,
            va="center",
            **lettering(),
        )
    return figure, axes


def _offsets(count: int) -> Floats:
    return 0.48 * ((np.arange(count, dtype=float) + 0.5) / count - 0.5)


def _marks(axes: Axes, values: Floats, y: Floats, colour: Colours, small: bool) -> None:
    middle, low, high = values
    axes.hlines(y, low, high, color=colour, linewidth=1.2 if small else 2, zorder=3)
    axes.scatter(middle, y, 14 if small else 36, color=colour, linewidths=0, zorder=3)
