"""Each coefficient of a rolling fit over time, with its band."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from fitline.estimate.inference import critical_t
from fitline.fitting.spec import DEFAULT_LEVEL
from fitline.output.plots.canvas import COLOURS, date_scale, frame, legend
from fitline.output.windows import Layout

MOST_POINTS = 10_000  # on a line
WIDEST = 4  # times its median width, past which a band may run out of the picture


class Courses:
    """The windows to draw: of as many groups as there are colours, and thinned if many."""

    def __init__(self, layout: Layout) -> None:
        self._layout, self._stride, self._has_others = layout, 1, False
        self._lines: dict[Any, pl.DataFrame] = {}

    def add(self, table: pl.DataFrame) -> None:
        parts = {"": table}
        if group := self._layout.group:
            labels = table[group].alias("")  # Polars reads a name such as ^a$ as a pattern
            keys = list(dict.fromkeys([*self._lines, *labels.unique(maintain_order=True)]))
            self._has_others |= len(keys) > len(COLOURS)
            parts = {key: table.filter(labels == key) for key in keys[: len(COLOURS)]}
        for key, part in parts.items():
            earlier = self._lines.get(key, part.clear())
            self._lines[key] = pl.concat([earlier, part.gather_every(self._stride)], rechunk=True)
        while max(map(len, self._lines.values()), default=0) > MOST_POINTS:
            self._stride *= 2
            self._lines = {key: line.gather_every(2) for key, line in self._lines.items()}

    def draw(self) -> Iterator[tuple[str, Figure]]:
        for k, term in enumerate(self._layout.terms):
            words = re.findall(r"[A-Za-z0-9]+", term[:40])
            yield "_".join([f"rolling_{k + 1}", *words]).lower(), self._figure(k)

    def _figure(self, k: int) -> Figure:
        layout, entries, heights = self._layout, {}, []
        span = "All rows so far" if layout.size is None else f"Last {layout.size:,} rows"
        title = f"{span}, with a {DEFAULT_LEVEL:.0%} band"
        if self._has_others:
            title += f" (first {len(COLOURS)} groups)"
        figure, axes = frame(title, layout.time, f"coefficient of {layout.terms[k]}")
        for (key, line), colour in zip(self._lines.items(), COLOURS, strict=False):
            names = layout.time, "n", layout.coefficients[k], layout.errors[k]
            times, n, values, errors = (line[name].to_numpy() for name in names)
            margins = critical_t(n - len(layout.terms), DEFAULT_LEVEL) * errors
            axes.fill_between(
                times, values - margins, values + margins, color=colour, alpha=0.2, lw=0
            )
            if (known := np.isfinite(margins)).any():
                shown = np.minimum(margins[known], WIDEST * np.median(margins[known]))
                heights += [np.min(values[known] - shown), np.max(values[known] + shown)]
            marker = "." if len(times) < 30 else None
            (entries[str(key)],) = axes.plot(times, values, color=colour, lw=1.2, marker=marker)
        if heights and (room := np.ptp(heights) / 20) > 0:
            axes.set_ylim(min(heights) - room, max(heights) + room)
        if layout.is_dated:
            date_scale(axes.xaxis)
        if layout.group:
            legend(axes, entries)
        return figure
