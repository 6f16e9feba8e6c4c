"""Newey and West's errors, for rows in order of time whose errors may be correlated.

With Bartlett's weights and L lags, the meat is Σ m mᵀ / (L + 1), where m runs over the moving sums
of L + 1 scores. So its cost does not grow with L, and it is never negative.
"""

import functools
import operator
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from fitline.base.arrays import Floats
from fitline.base.errors import FitlineError
from fitline.estimate.covariance import Covariance, Sandwich
from fitline.estimate.estimate import Estimate
lazy from fitline.design.rows import Rows
lazy from fitline.estimate.residuals import Residuals


@dataclass(frozen=True)
class Stretch:
    """The meat of a run of rows, and the scores at its ends, which its neighbours will meet."""

    lags: int
    meat: Floats
    head: Floats
    tail: Floats

    @staticmethod
    def of(scores: Floats, lags: int) -> Stretch:
        ends = scores[:, :lags].copy(), _last(scores, lags).copy()
        return Stretch(lags, _meat(scores, lags), *ends)

    def __add__(self, later: Stretch) -> Stretch:
        lags, seam = self.lags, np.hstack([self.tail, later.head])
        across = _meat(seam, lags) - _meat(self.tail, lags) - _meat(later.head, lags)
        head = np.hstack([self.head, later.head])[:, :lags]
        tail = _last(np.hstack([self.tail, later.tail]), lags)
        return Stretch(lags, self.meat + later.meat + across, head, tail)


def _last(scores: Floats, count: int) -> Floats:
    return scores[:, max(scores.shape[1] - count, 0) :]


def _meat(scores: Floats, lags: int) -> Floats:
    """Of scores that have a column for each row, as if zeros lay before and after them."""
    totals = np.pad(scores, ((0, 0), (lags + 1, lags))).cumsum(1)
    moving = totals[:, lags + 1 :] - totals[:, : -lags - 1]
    return np.asarray(moving @ moving.T / (lags + 1))


@dataclass(frozen=True)
class NeweyWest(Sandwich):
    lags: int | None = None  # None leaves them to the number of rows

    @property
    def name(self) -> str:
        return "newey-west"

    def sums(self, residuals: Iterable[Residuals], rows: Rows) -> Stretch:
        parts = (Stretch.of(c.unit * c.scores, self._lags(c.estimate.n)) for c in residuals)
        return functools.reduce(operator.add, parts)

    def _lags(self, n: int) -> int:
        if self.lags is None:
            return int(4 * (n / 100) ** (2 / 9) + 1e-12)  # at 51,200 rows it is just 16
        if self.lags >= n:
            raise FitlineError(
                f"--lags must be less than the number of rows, and a series has {n:,}."
            )
        return self.lags

    def covariance(self, estimate: Estimate, sums: Stretch) -> Covariance:
        df, undefined = estimate.df_residual, np.zeros(len(sums.meat), bool)
        meat = sums.meat * estimate.n / max(df, 1)
        return Covariance.robust(NeweyWest(sums.lags), estimate, meat, df, undefined)

    def details(self, covariance: Covariance) -> dict[str, object]:
        return {"lags": self.lags}
