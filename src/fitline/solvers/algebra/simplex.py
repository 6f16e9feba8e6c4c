"""The exact minimum of Σ ρ(r − U·step), where ρ(r) = r (q − [r < 0]), for rows in memory.

This is the simplex method, as Barrodale and Roberts fitted it to the problem. At a vertex the
fit passes through p rows. Letting go of one of them opens an edge, along which the loss is
convex and turns up a little at each row that the fit crosses. So the best point on the edge is
a weighted quantile of the crossings, and the row that lies there takes the free place.
"""

from typing import NamedTuple

import numpy as np

from fitline.base.arrays import Floats, Integers

LEVEL = 1e-9  # a slope that is rounding; that of one row's loss is at most 1
FREE = -1  # a place in the basis that no row holds yet
REFRESH = 50  # pivots between fresh inverses of the basis


class Vertex(NamedTuple):
    step: Floats
    gain: float  # by how much the loss has fallen
    distances: Floats  # of the rows from the fit
    is_least: bool  # or else the loss fell without end, for want of the rows that are not given
    leeway: float  # how far the fit could move at some row, at no cost


def descend(rows: Floats, residuals: Floats, q: float, pull: Floats) -> Vertex:
    """From a step of zero, where the loss has the gradient −`pull`.

    That may count rows that are not given, which so are taken to stay on their side of the fit.
    Residuals must not be tied, lest the method cycle.
    """
    simplex, gain = _Simplex(rows, residuals, q, pull), 0.0
    for pivots in range(1, 1_000 + 200 * len(pull)):
        place, sign, slope = simplex.steepest_edge()
        if slope > -LEVEL and simplex.basis[place] != FREE:
            return Vertex(simplex.step, gain, simplex.distances(), True, simplex.leeway())
        fall, turned = simplex.pivot(place, sign, slope)
        gain += fall
        if not turned:
            break
        if pivots % REFRESH == 0:
            simplex.refresh()
    return Vertex(simplex.step, gain, simplex.distances(), False, 0.0)


class _Simplex:
    def __init__(self, rows: Floats, residuals: Floats, q: float, pull: Floats) -> None:
        self.rows, self.q, size = np.asfortranarray(rows), q, len(pull)
        self.pull = pull.copy()  # of the rows outside the basis
        self.sides = np.where(residuals < 0, -1.0, 1.0)
        self.gaps = np.abs(residuals)  # infinite for the basis, which nothing can cross
        self.basis = np.full(size, FREE)
        self.inverse, self.step = np.eye(size), np.zeros(size)

    def distances(self) -> Floats:
        return np.where(np.isinf(self.gaps), 0.0, self.gaps)

    def refresh(self) -> None:
        held = self.basis[:, None] != FREE
        self.inverse = np.linalg.inv(np.where(held, self.rows[self.basis], np.eye(len(held))))

    def _slopes(self) -> Floats:
        """Of the loss as the fit rises at each row of the basis, and then as it falls there."""
        along, own = self.pull @ self.inverse, self.basis != FREE
        return np.array([(1 - self.q) * own - along, self.q * own + along])

    def steepest_edge(self) -> tuple[int, float, float]:
        """Its place in the basis, its sign, and its slope. Free places come first."""
        slopes, free = self._slopes(), self.basis == FREE
        steepness = slopes / np.linalg.norm(self.inverse, axis=0)
        eligible = free if free.any() else slopes < -LEVEL
        way, place = divmod(int(np.where(eligible, steepness, np.inf).argmin()), len(free))
        return place, -1.0 if way else 1.0, float(slopes[way, place])

    def _closing(self, direction: Floats) -> tuple[Floats, Floats]:
        """How fast the fit nears each row, and the inverse of the time that it takes."""
        rates = (self.rows @ direction) * self.sides
        return rates, rates / np.maximum(self.gaps, 1e-250)

    def pivot(self, place: int, sign: float, slope: float) -> tuple[float, bool]:
        """Go along an edge. Gives the fall of the loss, and whether it turned up again."""
        direction = sign * self.inverse[:, place]
        rates, speeds = self._closing(direction)
        met, turned = _crossings(rates, speeds, slope)
        if not len(met):
            return 0.0, False
        times, crossed, entering, leaving = 1 / speeds[met], met[:-1], met[-1], self.basis[place]
        time = times[-1]
        fall = -slope * time - rates[met] @ (time - times)

        self.step += time * direction
        self.gaps = np.abs(self.gaps - time * rates)
        self.pull -= self.sides[crossed] @ self.rows[crossed] + self._pull_of(entering)
        self.sides[crossed] *= -1
        self.gaps[entering], self.basis[place] = np.inf, entering
        if leaving != FREE:
            self.gaps[leaving], self.sides[leaving] = time, -sign
            self.pull += self._pull_of(leaving)
        shares = self.rows[entering] @ self.inverse
        column = self.inverse[:, place] / shares[place]
        self.inverse -= np.outer(column, shares)
        self.inverse[:, place] = column
        return float(fall), turned

    def _pull_of(self, row: int) -> Floats:
        return np.asarray((self.q - (self.sides[row] < 0)) * self.rows[row])

    def leeway(self) -> float:
        """The length of the longest level edge."""
        longest = 0.0
        for way, place in np.argwhere(self._slopes() < 100 * LEVEL):
            rates, speeds = self._closing((-1) ** way * self.inverse[:, place])
            longest = max(longest, 1 / speeds[rates > LEVEL].max(initial=1e-250))
        return longest


def _crossings(rates: Floats, speeds: Floats, slope: float) -> tuple[Integers, bool]:
    """The rows that an edge meets, in order, until the loss turns; or half, if it never does."""
    count = 64
    while True:
        first = np.argpartition(speeds, -min(count, len(speeds)))[-count:]
        first = first[np.argsort(-speeds[first])]
        met = first[(speeds[first] > 0) & (rates[first] > LEVEL)]
        turn = np.cumsum(rates[met]).searchsorted(-slope - LEVEL / 2)
        if turn < len(met):
            return met[: turn + 1], True
        if count >= len(speeds) or speeds[first[-1]] <= 0:
            return met[: 1 + len(met) // 2], False
        count *= 8
