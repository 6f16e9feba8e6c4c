"""The cost curves of several descents, in one picture."""

from collections.abc import Iterator, Sequence
from itertools import cycle

import numpy as np
from matplotlib.figure import Figure

from fitline.base.errors import FitlineError
from fitline.estimate.fit import Fit
from fitline.output.plots.canvas import COLOURS, frame, legend


def draw(fits: Sequence[Fit]) -> Iterator[tuple[str, Figure]]:
    if not any(fit.solution.descent for fit in fits):
        raise FitlineError("A comparison draws the cost curves of descents, and there is none.")
    figure, axes = frame("The cost, epoch by epoch", "epoch", "cost")
    entries, longest = {}, 0
    for k, (fit, colour) in enumerate(zip(fits, cycle(COLOURS), strict=False), 1):
        if descent := fit.solution.descent:
            costs = descent.cost_history
            epochs = np.unique(np.geomspace(1, len(costs), 2_000).round().astype(int)) - 1
            label = f"({k}) {fit.solver.name}, rate {descent.learning_rate:.3g}"
            (entries[label],) = axes.plot(epochs, costs[epochs], color=colour, linewidth=2)
            longest = max(longest, len(costs))
    low, high = axes.dataLim.intervaly
    if 0 < 20 * low < high:
        axes.set(yscale="log", ylabel="cost (log scale)")
    if longest >= 200:
        axes.set_xscale("symlog", linthresh=1, linscale=0.3)
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.set(xlabel="epoch (log scale)", xlim=(-0.15, 1.2 * longest))
    legend(axes, entries)
    yield "cost", figure
