"""Counts of points on a grid that coarsens as their range grows, so that two can be added."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from fitline.arrays import Floats, Integers
from fitline.summary.double import power_above

CELLS = 200  # the most along an axis; there are at least half as many


@dataclass(frozen=True)
class Density:
    """`counts[i, j]` points lie in the cell that starts at `(corner + (i, j)) * steps`."""

    steps: Floats  # powers of two, so that a finer grid nests in a coarser one
    corner: Integers
    counts: Integers

    @staticmethod
    def of(x: Floats, y: Floats) -> Density:
        points = np.array([x, y], float)
        return Density._counted(points[:, ~np.isnan(points).any(0)], None, np.zeros(2))

    @staticmethod
    def _counted(points: Floats, counts: Integers | None, least_steps: Floats) -> Density:
        if not points.size:
            return Density(least_steps, np.zeros(2, int), np.zeros((0, 0), int))
        low, high = points.min(1), points.max(1)
        finest = np.maximum((high - low) / CELLS, np.maximum(np.abs(high) * 2.0**-50, 1e-300))
        steps = np.maximum(power_above(finest), least_steps)
        cells = np.floor(points / steps[:, None]).astype(int)
        corner = cells.min(1)
        cells -= corner[:, None]
        width, height = cells.max(1) + 1
        totals = np.bincount(cells[0] * height + cells[1], counts, width * height)
        return Density(steps, corner, totals.astype(int).reshape(width, height))

    def centres(self, cells: Integers) -> Floats:
        return np.asarray((cells + self.corner[:, None] + 0.5) * self.steps[:, None])

    def edges(self) -> list[Floats]:
        sides = zip(self.corner, self.counts.shape, self.steps, strict=True)
        return [(start + np.arange(size + 1)) * step for start, size, step in sides]

    def __add__(self, other: Density) -> Density:
        points = np.hstack([d.centres(np.array(d.counts.nonzero())) for d in (self, other)])
        counts = np.concatenate([d.counts[d.counts > 0] for d in (self, other)])
        return Density._counted(points, counts, np.maximum(self.steps, other.steps))
