"""Natural cubic splines, in the basis of R's `splines::ns`: `ns(x, 4)`, `ns(x, knots = c(1, 2))`.

Each column is held as a cubic between each two knots, and a straight line beyond the ends.
"""

import functools
import math
import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fitline.base import limits
from fitline.base.arrays import Floats
from fitline.base.errors import FitlineError, quote
from fitline.formula.tree import Node
from fitline.summary.quantiles import Tally

Knots = tuple[float, ...]  # in order, with the two ends


class Arguments(NamedTuple):
    df: int
    knots: list[float] | None
    ends: list[float] | None

    @staticmethod
    def of(call: Node) -> Arguments:
        given: dict[str, list[float]] = {}
        for node in call.children[1:]:
            name, _, value = str(node).rpartition(" = ")
            try:
                given[name or "df"] = [float(v) for v in re.sub(r"^c\(|\)$", "", value).split(",")]
            except ValueError:
                break
        understood = len(given) == len(call.children) - 1
        knots, ends = given.pop("knots", None), given.pop("Boundary.knots", None)
        df = given.pop("df", []) if knots is None else [len(knots) + 1]
        usable = len(df) == 1 and df[0] in range(1, limits.SPLINE_COLUMNS + 1)
        if given or not (understood and usable) or (ends is not None and len(ends) != 2):
            raise FitlineError(
                f"Write {quote(call)} as ns(x, k), for a whole number k from 1 to "
                f"{limits.SPLINE_COLUMNS}, or as ns(x, knots = c(10, 20))."
            )
        return Arguments(int(df[0]), knots, ends)


def columns(call: Node) -> tuple[Node, ...]:
    return tuple(Node("basis", str(k + 1), (call,)) for k in range(Arguments.of(call).df))


def choose_knots(call: Node, tally: Tally) -> Knots:
    df, inner, ends = Arguments.of(call)
    low, high = sorted(ends or (tally.low, tally.high))
    if inner is None and ends is not None and df > 1:
        raise FitlineError("give the knots too, since Boundary.knots is given.")
    chosen = tally.quantiles(np.arange(1, df) / df).tolist() if inner is None else sorted(inner)
    knots = (low, *chosen, high)
    if np.all(np.diff(knots) > 0) and all(map(math.isfinite, knots)):
        return knots
    if inner is None:
        raise FitlineError(
            "so many values are equal that two knots would be too. Ask for fewer columns, or "
            "give the knots, as in ns(x, knots = c(10, 20))."
        )
    raise FitlineError(f"the knots must differ, and lie between {low:g} and {high:g}.")


@dataclass(frozen=True)
class Spline:
    """In piece i, column j is Σ `cubics[j, d, i]` (x − `starts[i]`)ᵈ. Knots end the pieces."""

    knots: Floats
    cubics: Floats

    @staticmethod
    @functools.lru_cache(maxsize=64)
    def of(knots: Knots) -> Spline:
        inside = _b_splines(np.array(knots))[1:]  # the first would make up the constant
        first, (a, b, c, d) = inside[:, :, 0], inside[:, :, -1].T
        h, zeros = knots[-1] - knots[-2], np.zeros(len(inside))
        before = np.column_stack([first[:, 0], first[:, 1], zeros, zeros])
        value, slope = a + h * (b + h * (c + h * d)), b + h * (2 * c + 3 * h * d)
        cubics = np.dstack([before, inside, np.column_stack([value, slope, zeros, zeros])])
        # Keep the combinations that have no curvature at either end.
        curvatures = np.column_stack([first[:, 2], c + 3 * h * d])
        natural = np.linalg.qr(curvatures, "complete")[0][:, 2:]
        return Spline(np.array(knots), np.tensordot(natural.T, cubics, 1))

    @property
    def starts(self) -> Floats:
        return np.append(self.knots[0], self.knots)

    def __call__(self, x: Floats) -> list[Floats]:
        """Each column's values."""
        piece = self.knots.searchsorted(x, "right")
        t, found = x - self.starts[piece], []
        for a, b, c, d in self.cubics:
            found.append(a[piece] + t * (b[piece] + t * (c[piece] + t * d[piece])))
        return found

    def derivative(self) -> Spline:
        return Spline(self.knots, np.roll(self.cubics * np.arange(4)[:, None], -1, axis=1))


def _b_splines(knots: Floats) -> Floats:
    """Cox and de Boor's recursion, on the coefficients: [B-spline, power, interval]."""
    padded, intervals = np.pad(knots, 3, "edge"), len(knots) - 1
    splines = np.zeros((len(padded) - 1, 4, intervals))
    splines[3 + np.arange(intervals), 0, np.arange(intervals)] = 1.0
    for degree in (1, 2, 3):
        left, widths = padded[:-degree, None, None], padded[degree:] - padded[:-degree]
        times_x = np.roll(splines, 1, axis=1) + splines * (knots[:-1] - left)
        rising = times_x / np.where(widths > 0, widths, 1.0)[:, None, None]
        splines = rising[:-1] + (splines - rising)[1:]
    return splines
