"""What all pictures share: the frame, the colours, and how many points are drawn."""

import io
import warnings
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, LogNorm
from matplotlib.figure import Figure

from fitline.arrays import Floats, Mask
from fitline.errors import shorten

# Okabe and Ito's colours, which stay distinct for the colour-blind.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999"]
POINT, LINE, GUIDE = COLOURS[0], COLOURS[1], "#777777"
DENSITY_FROM = 4_000  # points
SIZE = (6.4, 4.2)


def frame(title: str, x: str, y: str, size: tuple[float, float] = SIZE) -> tuple[Figure, Axes]:
    figure = Figure(figsize=size, dpi=120, layout="constrained")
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


def cloud(axes: Axes, x: Floats, y: Floats, sampled: Mask, colour: str | None = None) -> Any:
    """Points; or, if they are many, their density with the lonely and extreme ones on top."""
    known = np.isfinite(x) & np.isfinite(y)
    x, y, sampled = x[known], y[known], sampled[known]
    if len(x) < DENSITY_FROM:
        size, alpha = (22, 0.75) if len(x) < 500 else (8, 0.45)
        return axes.scatter(x, y, s=size, color=colour or POINT, alpha=alpha, linewidths=0)
    # The grid covers the bulk, so that one wild point cannot coarsen it.
    edges = [np.histogram_bin_edges(np.quantile(v[sampled], [0.0002, 0.9998]), 70) for v in (x, y)]
    counts = np.histogram2d(x[sampled], y[sampled], edges)[0]
    shades = LinearSegmentedColormap.from_list("", [(colour or POINT, 0.2), (colour or POINT, 1.0)])
    crowded = np.ma.masked_less(counts, 3)
    axes.use_sticky_edges = False
    axes.pcolormesh(*edges, crowded.T, cmap=shades, norm=LogNorm(2, max(counts.max(), 4)))
    lonely = np.pad(counts, 1)[np.digitize(x, edges[0]), np.digitize(y, edges[1])] < 3
    return axes.scatter(x[lonely], y[lonely], s=5, color=colour or POINT, alpha=0.6, linewidths=0)


def as_png(figure: Figure, dpi: int = 120) -> bytes:
    file = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure.savefig(file, format="png", dpi=dpi, metadata={"Software": None})
    return file.getvalue()
