"""The covariance of the coefficients, and the contract of a kind of standard error."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fitline.base.arrays import Floats, Mask
from fitline.estimate.estimate import Estimate
lazy from fitline.design.rows import Rows
lazy from fitline.estimate.residuals import Residuals


class Sandwich(ABC):
    """A kind of robust error: a value that says what to sum over the residuals."""

    @property
    @abstractmethod
    def name(self) -> str:
        """As the JSON's `se` gives it."""

    @abstractmethod
    def sums(self, residuals: Iterable[Residuals], rows: Rows) -> Any:
        """Go through a block's residuals. What this gives for two blocks must add."""

    @abstractmethod
    def covariance(self, estimate: Estimate, sums: Any) -> Covariance:
        """From the sums over all the rows."""

    def details(self, covariance: Covariance) -> dict[str, object]:
        """Any further keys of the JSON."""
        return {}


@dataclass(frozen=True)
class Covariance:
    """`root @ meat @ root.T`, where the root of the bread is the estimate's."""

    meat: Floats  # for classical errors just the variance, as a multiple of the identity
    df: Any  # of tests and intervals
    sandwich: Sandwich | None = None  # of errors that took a pass over the residuals
    undefined: Mask | None = None  # coefficients that one row or one cluster decides
    notes: tuple[str, ...] = ()
    kind: str = "classical"  # of any others

    @staticmethod
    def classical(estimate: Estimate) -> Covariance:
        if estimate.errors_are_known:
            unbounded = np.full_like(estimate.variance, np.inf)
            return Covariance(estimate.error_variance, unbounded, kind="known")
        return Covariance(estimate.variance, estimate.df_residual)

    @staticmethod
    def robust(
        sandwich: Sandwich, estimate: Estimate, meat: Floats, df: int, undefined: Mask
    ) -> Covariance:
        """`meat` is Σ s sᵀ for the scores s, in the estimate's orthonormal basis."""
        found = Covariance((meat + meat.T) / 2, int(df), sandwich)
        return replace(found, undefined=undefined | found._is_blind(estimate, estimate.root))

    @property
    def name(self) -> str:
        return self.kind if self.sandwich is None else self.sandwich.name

    @property
    def is_classical(self) -> bool:
        """Whether the meat is just a variance."""
        return np.ndim(self.meat) < 2

    @property
    def details(self) -> dict[str, object]:
        """The keys of the JSON that say what kind this is."""
        return {"se": self.name} | (self.sandwich.details(self) if self.sandwich else {})

    def deviation(self, loadings: Floats) -> Floats:
        """The standard error of each row of `loadings` times the estimate's effects."""
        lengths = np.sqrt(np.einsum("...ij,...ij->...i", loadings, loadings))
        if self.is_classical:
            return np.asarray(np.sqrt(self.meat)[..., None] * lengths)
        unit = loadings / np.where(lengths > 0, lengths, 1.0)[:, None]  # lest the product overflow
        return np.asarray(np.sqrt(((unit @ self.meat) * unit).sum(-1).clip(0.0)) * lengths)

    def errors(self, estimate: Estimate, loadings: Floats) -> Floats:
        """As `deviation`, but NaN where there is no standard error."""
        if not estimate.has_errors or self.df <= 0:
            return np.full(len(loadings), np.nan)
        if self.sandwich is None:
            return self.deviation(loadings)
        return np.where(self._is_blind(estimate, loadings), np.nan, self.deviation(loadings))

    def _is_blind(self, estimate: Estimate, loadings: Floats) -> Mask:
        """The residuals of a level that is one cluster or one row sum to zero, and show nothing."""
        return self.deviation(loadings) < 1e-7 * Covariance.classical(estimate).deviation(loadings)

    def matrix(self, estimate: Estimate) -> Floats:
        root = estimate.root
        return np.asarray((root * self.meat if self.is_classical else root @ self.meat) @ root.T)

    def wald(self, estimate: Estimate, directions: Floats, effects: Floats) -> float:
        """The statistic for `effects` along some orthonormal columns, were there none."""
        if self.is_classical:
            return float(effects @ effects / self.meat) if self.meat > 0 else np.nan
        values, vectors = np.linalg.eigh(directions.T @ self.meat @ directions)
        rounding = 0.0 if self.sandwich is None else 1e-12 * estimate.variance
        if not values[0] > rounding:  # as with fewer clusters than coefficients
            return np.nan
        return float((np.square(effects @ vectors) / values).sum())
