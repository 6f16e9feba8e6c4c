"""The residual, the leverage and the influence of each row, under the fit that is reported."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fitline.base.arrays import Floats, positive
from fitline.estimate.estimate import Estimate
from fitline.summary.block import Block

FULL_LEVERAGE = 1 - 1e-10  # least squares passes through such a row whatever its response


@dataclass
class Residuals:
    """A few thousand rows of a block. Each quantity is computed only if it is asked for."""

    estimate: Estimate
    block: Block
    rows: slice
    x: Any  # (X − origin).T, dense or sparse; its projection, if there are instruments
    response: Floats
    terms: Any  # what the coefficients multiply, which without instruments is x

    @cached_property
    def roots(self) -> Floats | float:
        weights = self.block.weights
        return 1.0 if weights is None else np.sqrt(weights[self.rows], dtype=float)

    @cached_property
    def rise(self) -> Floats:
        """The fitted value, less the line's height at the origin."""
        return self.estimate.optimum.rise(self.terms)

    @property
    def absorbed(self) -> Floats:
        """What absorbed effects add to the fitted value."""
        return np.asarray(self.block.response[self.rows] - self.response)

    @cached_property
    def errors(self) -> Floats:
        """√w (y − ŷ); zeros for a perfect fit, where the rest is rounding."""
        errors = (self.response - self.estimate.optimum.height - self.rise) * self.roots
        return np.asarray(errors) if self.estimate.rss else np.zeros_like(errors)

    @property
    def scores(self) -> Floats:
        """What to multiply each row of X by, for its pull on the coefficients."""
        return np.asarray(self.errors * self.roots)

    @cached_property
    def unit(self) -> Floats:
        """The rows, unweighted, in the orthonormal basis."""
        return np.asarray(self.estimate.basis.T @ self.x)

    @cached_property
    def leverage(self) -> Floats:
        leverage = np.einsum("ij,ij->j", self.unit, self.unit)
        if (absorption := self.estimate.absorption) is not None:
            leverage += absorption.dummies.leverage(self.block.effect_codes(self.rows))
        return np.asarray(leverage * self.roots**2).clip(0, 1)

    @cached_property
    def slack(self) -> Floats:
        """1 − leverage, or NaN where there is none."""
        return np.where(self.leverage < FULL_LEVERAGE, 1 - self.leverage, np.nan)

    def project(self, values: Floats) -> Floats:
        """The components of (weighted) columns along the orthonormal basis, one column a row."""
        return np.asarray((self.x @ (values * self.roots).T).T @ self.estimate.basis)

    def table(self) -> dict[str, Floats]:
        """The quantities that users see."""
        estimate, line = self.estimate, self.estimate.line
        rise = self.rise if line is estimate.optimum else line.rise(self.terms)
        standardized = self.errors / np.sqrt(positive(estimate.variance) * self.slack)
        offset = 0.0 if self.block.offset is None else self.block.offset[self.rows]
        cooks = standardized**2 * self.leverage / (self.slack * max(estimate.parameters, 1))
        return {
            "fitted": rise + line.height + self.absorbed + offset,
            "residual": self.response - line.height - rise,
            "leverage": self.leverage,
            "standardized_residual": standardized,
            "cooks_distance": cooks,
        }


def studentize(estimate: Estimate, table: dict[str, Floats]) -> Floats:
    """Residuals in units of the error that is estimated without their own row.

    Least squares is refitted without the row. Any other fit is held as it is.
    """
    standardized, df = table["standardized_residual"], estimate.df_residual
    if df < 2:
        return np.full_like(standardized, np.nan)
    own = standardized**2 * (1.0 if estimate.is_least_squares else 1 - table["leverage"])
    left = np.where(df - own < 1e-12 * df, 0.0, df - own)  # none if the others fit perfectly
    with np.errstate(divide="ignore"):
        return np.asarray(standardized * np.sqrt((df - 1) / left))
