"""What all pictures share: the frame, the colours, and the cloud of points."""

import io
import warnings
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, LogNorm
from matplotlib.figure import Figure
from numpy.lib.stride_tricks import sliding_window_view

from fitline.base.errors import shorten
from fitline.questions.diagnostics.points import Points

# Okabe and Ito's colours, which stay distinct for the colour-blind.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999"]
POINT, LINE, GUIDE = COLOURS[0], COLOURS[1], "#777777"
SIZE = (6.4, 4.2)


class Picture(Figure):
    """A figure that a notebook shows even before pyplot has been imported."""

    def _repr_png_(self) -> bytes:
        return as_png(self, 100)


def frame(title: str, x: str, y: str, size: tuple[float, float] = SIZE) -> tuple[Figure, Axes]:
    figure = Picture(figsize=size, dpi=120, layout="constrained")
    axes = figure.add_subplot()
    axes.set_title(shorten(title, 64), loc="left", fontsize=11, parse_math=False)
    axes.set_xlabel(shorten(x), parse_math=False)
    axes.set_ylabel(shorten(y, 44), parse_math=False)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#ececec", linewidth=0.8)
    axes.set_axisbelow(True)
    return figure, axes


def legend(axes: Axes, entries: dict[str, Any]) -> None:
    """Labels are users' text, in which `$` and a leading `_` mean nothing."""
    beside: dict[str, Any] = (
        {"loc": "upper left", "bbox_to_anchor": (1, 1)} if len(entries) > 5 else {}
    )
    box = axes.legend(
        list(entries.values()), ["-"] * len(entries), frameon=False, fontsize=9, **beside
    )
    for text, label in zip(box.get_texts(), entries, strict=True):
        text.set(text=shorten(label, 30), parse_math=False)


def cloud(axes: Axes, points: Points, view: str, colour: str = POINT) -> None:
    """Points; or, if they are many, their density with the lonely and the outermost on top."""
    x, y = points.view(view)
    density = points.densities.get(view)
    if density is None or not density.counts.size:
        size, alpha = (22, 0.75) if len(x) < 500 else (8, 0.45)
        axes.scatter(x, y, s=size, color=colour, alpha=alpha, linewidths=0)
        return
    counts = density.counts
    shades = LinearSegmentedColormap.from_list("", [(colour, 0.2), (colour, 1.0)])
    axes.use_sticky_edges = False
    crowded, scale = np.ma.masked_less(counts, 1).T, LogNorm(1, max(counts.max(), 2))
    axes.pcolormesh(*density.edges(), crowded, cmap=shades, norm=scale)
    around = sliding_window_view(np.pad(counts > 0, 3), (7, 7)).sum((2, 3))
    lonely = (counts > 0) & (around <= 3)
    picks = [pick(values) for values in (x, y) for pick in (np.nanargmin, np.nanargmax) if len(x)]
    outermost = np.array([x[picks], y[picks]])
    lonely[density.cells(outermost[:, ~np.isnan(outermost).any(0)])] = (
        False  # these are drawn exactly
    )
    spots = np.hstack([density.centres(np.array(lonely.nonzero())), outermost])
    axes.scatter(spots[0], spots[1], s=8, color=colour, alpha=0.7, linewidths=0)


def as_png(figure: Figure, dpi: int = 120) -> bytes:
    file = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure.savefig(file, format="png", dpi=dpi, metadata={"Software": None})
    return file.getvalue()
