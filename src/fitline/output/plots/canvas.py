"""What all pictures share: the frame, the colours, and the cloud of points.

A picture is as narrow as a phone, so that its text can be read on one. Its margins are set in
inches, since a layout engine would draw everything twice.
"""

import functools
import io
import math
import warnings
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import LinearSegmentedColormap, LogNorm
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.ticker import Formatter, LogLocator, MaxNLocator
from numpy.lib.stride_tricks import sliding_window_view
lazy from matplotlib import dates

from fitline.base.arrays import Floats
from fitline.output.plots.labels import cells, distinct, fitted, lines, ticks
from fitline.questions.diagnostics.points import Points

# After Okabe and Ito: distinct for the colour-blind, and visible on white and on black.
COLOURS = ["#1f83c3", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#8c6bd1", "#999999"]
POINT, LINE, GUIDE = COLOURS[0], COLOURS[1], "#777777"
INK, MUTED, RULE = "#1c1c1c", "#595959", "#e6e6e6"
WIDTH, HEIGHT, LEFT, RIGHT, TEXT_LINE = 4.4, 2.2, 0.64, 0.2, 0.2  # inches
FONT_SIZE, CELLS = 10, 48  # and about how many letters of that size span the picture
MOST_SHAPES = 200  # more points than these are saved as pixels, even in a vector file
EAST_ASIAN_FONTS = (
    "Noto Sans CJK JP",
    "Hiragino Sans",
    "PingFang SC",
    "Microsoft YaHei",
    "Yu Gothic",
    "Malgun Gothic",
    "Droid Sans Fallback",
)


Colours = str | Floats  # one for all, or a row of red, green, blue and alpha for each


class Picture(Figure):
    """A figure that a notebook shows even before pyplot has been imported."""

    def _repr_png_(self) -> bytes:
        return as_png(self, 120)


class Numbers(Formatter):
    """Ticks that are short enough for the margin. What they share is written once."""

    shared = ""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return f"{x:g}"

    def format_ticks(self, values: Any) -> list[str]:
        labels, self.shared = ticks(values)
        return labels

    def get_offset(self) -> str:
        return self.shared


@functools.cache
def lettering() -> dict[str, Any]:
    """For users' text, in which `$` means nothing and any script may occur."""
    installed = {font.name for font in fontManager.ttflist}
    family = ["DejaVu Sans", *(name for name in EAST_ASIAN_FONTS if name in installed)]
    return {"parse_math": False, "family": family, "fontsize": FONT_SIZE}


def frame(
    title: str, x: str, y: str, height: float = HEIGHT, left: float = LEFT
) -> tuple[Figure, Axes]:
    figure = Picture(figsize=(WIDTH, height), dpi=120)
    figure.set_layout_engine("none")  # whatever the user's settings ask for
    axes = figure.add_axes((left / WIDTH, 0, 1 - (left + RIGHT) / WIDTH, 1))
    axes.set_title("", y=1)  # which saves looking for a place for it
    axes.set_xlabel(fitted(x, CELLS - 6), color=MUTED, **lettering())
    axes.set_ylabel(fitted(y, CELLS), color=MUTED, rotation=0, ha="left", **lettering())
    axes.xaxis.set_label_coords(0.5, -0.26 / height)
    axes.yaxis.set_label_coords((0.04 - left) / (WIDTH - left - RIGHT), 1 + 0.1 / height)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.spines["bottom"].set_color(GUIDE)
    axes.tick_params(which="both", length=0, labelsize=FONT_SIZE, labelcolor=MUTED, pad=4)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set(major_locator=MaxNLocator(5, steps=[1, 2, 5, 10]), major_formatter=Numbers())
    axes.yaxis.get_offset_text().set(x=1, ha="right")
    axes.grid(color=RULE, linewidth=0.8)
    axes.set_axisbelow(True)
    _grow(axes, above=0.3 if y else 0.04, below=0.48)
    entitle(figure, title)
    return figure, axes


def entitle(figure: Figure, title: str, colour: str = INK) -> None:
    """Add a heading above all else. The figure's label keeps it whole."""
    wrapped = lines(title, CELLS - 6)
    _grow(figure.axes[0], above=0.08 + TEXT_LINE * len(wrapped))
    top = figure.get_figheight() - 0.06
    style: dict[str, Any] = lettering() | {
        "fontsize": FONT_SIZE + 1.5,
        "color": colour,
        "va": "top",
    }
    figure.text(0.04, top, "\n".join(wrapped), transform=figure.dpi_scale_trans, **style)
    figure.set_label(title)


def _grow(axes: Axes, above: float = 0.0, below: float = 0.0) -> None:
    """Make the figure taller by some inches, with all that it holds kept to its size."""
    figure, box = axes.get_figure(root=True), axes.get_position()
    assert figure is not None, "frame made it"
    old = figure.get_figheight()
    new = old + above + below
    figure.set_figheight(new)
    axes.set_position((box.x0, (box.y0 * old + below) / new, box.width, box.height * old / new))
    for heading in figure.texts:
        heading.set_y(heading.get_position()[1] + below)


def legend(axes: Axes, entries: dict[str, Any]) -> None:
    """Below the plot, where it hides nothing. Labels are set afterwards, as `_` would hide one."""
    labels = distinct(list(entries), CELLS - 4)
    columns = min(len(labels), max(1, CELLS // (5 + max(map(cells, labels)))))
    _grow(axes, below=0.04 + TEXT_LINE * math.ceil(len(labels) / columns))
    box = axes.legend(
        list(entries.values()),
        ["-"] * len(labels),
        loc="lower left",
        bbox_to_anchor=(0.01, 0),
        bbox_transform=axes.figure.transFigure,
        ncols=columns,
        frameon=False,
        fontsize=FONT_SIZE,
        borderpad=0,
        borderaxespad=0.3,
        columnspacing=1.2,
        handlelength=1.4,
        handletextpad=0.5,
        labelspacing=0.35,
    )
    for text, label in zip(box.get_texts(), labels, strict=True):
        text.set(text=label, color=INK, **lettering())


def log_scale(axes: Axes, side: str) -> None:
    """With plain ticks, since raised exponents would be too small to read."""
    axes.set(**{f"{side}scale": "log"})
    axis: Axis = getattr(axes, f"{side}axis")
    axis.set_major_formatter("{x:g}")
    axis.set_major_locator(LogLocator(numticks=6))
    axes.minorticks_off()


def date_scale(axis: Axis) -> None:
    """Ticks on the calendar. Matplotlib also counts days from 1970."""
    locator = dates.AutoDateLocator(minticks=2, maxticks=6)  # from 3, some spans have no step
    axis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator))


def dots(axes: Axes, x: Floats, y: Floats, colour: Colours = POINT, alpha: float = 0.7) -> None:
    many = len(x) > MOST_SHAPES
    size, alpha = (6, 0.65 * alpha) if many else (16, alpha)
    axes.scatter(x, y, s=size, color=colour, alpha=alpha, linewidths=0, rasterized=many)


def cloud(axes: Axes, points: Points, view: str, colour: str = POINT) -> None:
    """Points; or, if they are many, their density with the lonely and the outermost on top."""
    x, y = points.view(view)
    density = points.densities.get(view)
    if density is None or not density.counts.size:
        dots(axes, x, y, colour)
        return
    counts = density.counts
    shades = LinearSegmentedColormap.from_list("", [(colour, 0.2), (colour, 1.0)])
    axes.use_sticky_edges = False
    crowded, scale = np.ma.masked_less(counts, 1).T, LogNorm(1, int(counts.max(initial=2)))
    axes.pcolormesh(*density.edges(), crowded, cmap=shades, norm=scale, rasterized=True)
    around = sliding_window_view(np.pad(counts > 0, 3), (7, 7)).sum((2, 3))
    lonely = (counts > 0) & (around <= 3)
    picks = [pick(values) for values in (x, y) for pick in (np.nanargmin, np.nanargmax) if len(x)]
    outermost = np.array([x[picks], y[picks]])
    drawn_exactly = density.cells(outermost[:, ~np.isnan(outermost).any(0)])
    lonely[drawn_exactly] = False
    spots = np.hstack([density.centres(np.array(lonely.nonzero())), outermost])
    axes.scatter(spots[0], spots[1], s=6, color=colour, alpha=0.7, linewidths=0, rasterized=True)


def saved(figure: Figure, **options: Any) -> bytes:
    file = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure.savefig(file, **options)
    return file.getvalue()


def as_png(figure: Figure, dpi: int = 180) -> bytes:
    return saved(figure, format="png", dpi=dpi, metadata={"Software": None})
