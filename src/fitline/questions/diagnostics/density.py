"""Counts of points on a grid that coarsens as their range grows, so that two can be added."""

from dataclasses import dataclass

import numpy as np

from fitline.base.arrays import Floats, Integers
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
        if np.isnan(points.sum()):
            points = points.compress(~np.isnan(x + y), axis=1)
        return Density._counted(points, None, np.zeros(2))

    @staticmethod
    def _counted(points: Floats, counts: Integers | None, least_steps: Floats) -> Density:
        if not points.size:
            return Density(least_steps, np.zeros(2, int), np.zeros((0, 0), int))
        low, high = points.min(1), points.max(1)
        finest = np.maximum((high - low) / CELLS, np.maximum(np.abs(high) * 2.0**-50, 1e-300))
        steps = np.maximum(power_above(finest), least_steps)
        corner = np.floor(low / steps)
        width, height = (np.floor(high / steps) - corner + 1).astype(int)
        across, up = (np.floor(points[k] / steps[k]) - corner[k] for k in (0, 1))
        totals = np.bincount((across * height + up).astype(int), counts, width * height)
        return Density(steps, corner.astype(int), totals.astype(int).reshape(width, height))

    def centres(self, cells: Integers) -> Floats:
        return np.asarray((cells + self.corner[:, None] + 0.5) * self.steps[:, None])

    def cells(self, points: Floats) -> tuple[Integers, ...]:
        return tuple(np.floor(points / self.steps[:, None]).astype(int) - self.corner[:, None])

    def edges(self) -> list[Floats]:
        sides = zip(self.corner, self.counts.shape, self.steps, strict=True)
        return [(start + np.arange(size + 1)) * step for start, size, step in sides]

    def __add__(self, other: Density) -> Density:
        points = np.hstack([d.centres(np.array(d.counts.nonzero())) for d in (self, other)])
        counts = np.concatenate([d.counts[d.counts > 0] for d in (self, other)])
        return Density._counted(points, counts, np.maximum(self.steps, other.steps))
