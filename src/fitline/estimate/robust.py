"""Errors that allow for uneven spread: White's HC0, and MacKinnon and White's HC1 to HC3."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from fitline.base import limits
from fitline.base.arrays import Floats
from fitline.base.errors import FitlineError
from fitline.estimate.covariance import Covariance, Sandwich
from fitline.estimate.estimate import Estimate
lazy from fitline.design.rows import Rows
lazy from fitline.estimate.residuals import Residuals


@dataclass(frozen=True)
class Meat:
    scores: Floats  # Σ s sᵀ @ basis; one side stays in the data's basis, where s may be sparse
    lone: Floats  # how much each coefficient rests on rows of leverage 1

    def __add__(self, other: Meat) -> Meat:
        return Meat(self.scores + other.scores, self.lone + other.lone)


@dataclass(frozen=True)
class HC(Sandwich):
    version: int

    @property
    def name(self) -> str:
        return f"hc{self.version}"

    def sums(self, residuals: Iterable[Residuals], rows: Rows) -> Meat:
        return sum(map(self._meat, residuals), Meat(np.zeros(()), np.zeros(())))

    def _meat(self, chunk: Residuals) -> Meat:
        variances, lone = chunk.errors**2, np.zeros(len(chunk.unit))
        if self.version >= 2:
            _require_leverage(chunk.estimate)
            variances /= chunk.slack if self.version == 2 else chunk.slack**2
            if (alone := np.isnan(variances)).any():
                # Such a row says nothing of its own variance. Intervals use the common one, and
                # the coefficients that depend on the row get no standard error.
                variances[alone] = chunk.estimate.variance
                lone = np.square(chunk.estimate.root @ (chunk.unit * chunk.roots)[:, alone]).sum(1)
        return Meat(chunk.x @ (chunk.unit * (variances * chunk.roots**2)).T, lone)

    def covariance(self, estimate: Estimate, sums: Meat) -> Covariance:
        scores, df = sums.scores, estimate.df_residual
        if self.version == 1 and df > 0:
            scores = scores * (estimate.n / df)
        undefined = sums.lone > 1e-12 * np.square(estimate.root).sum(1)
        return Covariance.robust(self, estimate, estimate.basis.T @ scores, df, undefined)


def _require_leverage(estimate: Estimate) -> None:
    if estimate.absorption is not None and not estimate.absorption.dummies.is_small:
        raise FitlineError(
            "HC2 and HC3 need each row's leverage, which is found only if the absorbed effects "
            f"besides the largest have at most {limits.LEVERAGE_LEVELS:,} levels in all. Give "
            "--se hc1, or --cluster."
        )
