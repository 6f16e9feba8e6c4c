"""The residual, the leverage and the influence of each row, under the least-squares fit."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fitline.base.arrays import Floats
from fitline.fitted import Fitted
from fitline.summary.block import Block

FULL_LEVERAGE = 1 - 1e-10  # the fit passes through such a row whatever its response


@dataclass
class Chunk:
    """A few thousand rows of a block. Each quantity is computed only if it is asked for."""

    fitted: Fitted
    block: Block
    rows: slice
    x: Any  # (X − origin).T, dense or sparse

    @cached_property
    def roots(self) -> Floats | float:
        weights = self.block.weights
        return 1.0 if weights is None else np.sqrt(weights[self.rows], dtype=float)

    @cached_property
    def response(self) -> Floats:
        return self.block.numbers[-1][self.rows].astype(float, copy=False)

    @cached_property
    def rise(self) -> Floats:
        """The fitted value, less the line's height at the origin."""
        return np.asarray(self.fitted.exact_line.slopes @ self.x)

    @cached_property
    def errors(self) -> Floats:
        """√w (y − ŷ); zeros for a perfect fit, where the rest is rounding."""
        errors = (self.response - self.fitted.exact_line.height - self.rise) * self.roots
        return errors if self.fitted.exact.rss[0] else np.zeros_like(errors)

    @cached_property
    def unit(self) -> Floats:
        """The rows, unweighted, in the orthonormal basis."""
        return np.asarray(self.fitted.exact.basis.T @ self.x)

    @cached_property
    def leverage(self) -> Floats:
        return np.asarray(np.einsum("ij,ij->j", self.unit, self.unit) * self.roots**2).clip(0, 1)

    @cached_property
    def slack(self) -> Floats:
        """1 − leverage, or NaN where there is none."""
        return np.where(self.leverage < FULL_LEVERAGE, 1 - self.leverage, np.nan)

    @cached_property
    def standardized(self) -> Floats:
        return np.asarray(self.errors / np.sqrt((self.fitted.variance or np.nan) * self.slack))

    @property
    def cooks_distance(self) -> Floats:
        rank = max(int(self.fitted.exact.rank), 1)
        return np.asarray(self.standardized**2 * self.leverage / (self.slack * rank))

    def project(self, values: Floats) -> Floats:
        """The components of (weighted) columns along the orthonormal basis, one column a row."""
        return np.asarray((self.x @ (values * self.roots).T).T @ self.fitted.exact.basis)


def chunks(fitted: Fitted, block: Block) -> Iterator[Chunk]:
    for rows, x in fitted.design.chunks(block, fitted.moments.origin):
        yield Chunk(fitted, block, rows, x)


def studentize(standardized: Floats, df: int) -> Floats:
    """Residuals in units of the error that is estimated without their own row."""
    if df < 2:
        return np.full_like(standardized, np.nan)
    left = df - standardized**2  # nothing is left if the other rows fit perfectly
    with np.errstate(divide="ignore"):
        return np.asarray(standardized * np.sqrt((df - 1) / np.where(left < 1e-12 * df, 0.0, left)))


def measures(chunk: Chunk) -> dict[str, Floats]:
    """The per-row quantities that users see. The first two are of the model's own line."""
    line = chunk.fitted.line
    own = line is not chunk.fitted.exact_line
    rise = line.slopes @ chunk.x if own else chunk.rise
    return {
        "fitted": rise + line.height,
        "residual": chunk.response - line.height - rise,
        "leverage": chunk.leverage,
        "standardized_residual": chunk.standardized,
        "cooks_distance": chunk.cooks_distance,
    }
