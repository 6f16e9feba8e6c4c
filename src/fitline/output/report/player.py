"""The frames of the descent player. All are computed here; the page only shows them in turn."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from fitline.base.arrays import Floats
from fitline.base.errors import FitlineError, printable
from fitline.estimate.fit import Fit
from fitline.output import text
from fitline.output.plots import descent as descent_plots
from fitline.output.plots.canvas import as_png, cloud
from fitline.output.plots.fit import curve_inputs, data_frame
from fitline.questions.diagnostics.points import Points, plotted_columns
from fitline.solvers.contract import Descent

DPI = 130


@dataclass(frozen=True)
class Panel:
    """A still picture, and what to draw over it in each frame, as SVG coordinates."""

    name: str
    png: bytes
    size: tuple[int, int]
    box: tuple[float, ...]  # of the axes, to clip by
    frames: list[str]


def _panel(name: str, figure: Figure, shapes: list[Floats]) -> Panel:
    figure.set(dpi=DPI, size_inches=(4.2, 3.6))
    png = as_png(figure, DPI)  # this also settles the layout that the coordinates depend on
    axes, (width, height) = figure.axes[0], figure.bbox.size
    frames = []
    for shape in shapes:
        pixels = (axes.transData.transform(shape) * [1, -1] + [0, height]).clip(-1e6, 1e6)
        frames.append(" ".join(f"{x:.1f},{y:.1f}" for x, y in pixels))
    box = (axes.bbox.x0, height - axes.bbox.y1, axes.bbox.width, axes.bbox.height)
    return Panel(
        name, png, (round(width), round(height)), tuple(round(float(v), 1) for v in box), frames
    )


def _line_panel(fit: Fit, descent: Descent, points: Points) -> Panel | None:
    x, factor = plotted_columns(fit)
    if x is None or factor is not None:
        return None
    batch = curve_inputs(fit, x)
    try:
        block = fit.recipe.read(batch)[0]
    except FitlineError:
        return None
    chunks = fit.design.chunks(block, np.zeros(len(fit.design.names)))
    curves = descent.iterates @ np.hstack([matrix for _, matrix in chunks])
    figure, axes = data_frame(fit, x, "The line over the data")
    cloud(axes, points, "level 0")
    axes.update_datalim([(batch.columns[x][0], 0.0)])  # descent starts from the line y = 0
    axes.autoscale_view()
    kept = np.linspace(0, batch.height - 1, 40).astype(int)
    return _panel(
        "line", figure, [np.column_stack([batch.columns[x], curve])[kept] for curve in curves]
    )


def player(fit: Fit, descent: Descent, points: Points) -> dict[str, Any]:
    epochs, costs = descent.epochs_shown, descent.cost_history[descent.epochs_shown]
    # A dot is a line of no length, so that every panel is drawn in the same way.
    dots = [np.array([spot, spot]) for spot in zip(epochs, costs, strict=True)]
    panels = [
        _line_panel(fit, descent, points),
        _panel("cost", descent_plots.cost(descent), dots),
    ]
    if descent_plots.has_contours(fit):
        dots = [np.array([theta, theta]) for theta in descent.iterates]
        panels.append(_panel("contours", descent_plots.contours(fit, descent), dots))
    captions = []
    for epoch, cost, theta in zip(epochs, costs, descent.iterates, strict=True):
        result = {
            "response": str(fit.recipe.formula.response),
            "terms": fit.design.names,
            "coefficients": theta,
        }
        captions.append(
            f"Epoch {epoch:,}, cost {text.number(cost)}: "
            f"{printable(' '.join(text.equation(result, most=5)))}"
        )
    shown = [panel for panel in panels if panel]
    return {
        "panels": shown,
        "script": {"captions": captions, "frames": {p.name: p.frames for p in shown}},
    }
