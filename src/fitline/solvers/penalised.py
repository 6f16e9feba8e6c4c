"""Ridge, lasso and elastic net. Each minimises

    1/(2 Σw) Σ w (y − Xβ)²  +  α (ρ ‖β‖₁ + (1 − ρ)/2 ‖β‖²)

where β leaves out the intercept and, unless turned off, is measured on standardised columns.
"""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from fitline.base.arrays import Floats
from fitline.base.errors import require_within
from fitline.solvers.algebra.least_squares import least_squares
from fitline.solvers.contract import Path, Problem, Solution, Solver, option
from fitline.summary.gram import Gram
from fitline.summary.moments import Moments
lazy from fitline.solvers.algebra.active_set import minimise

PATH_LENGTH = 100


@dataclass(frozen=True)
class ElasticNet(Solver):
    """Both penalties, with ρ = `l1_ratio`. Without `alpha`, cross-validation picks it.

    >>> import fitline
    >>> solver = ElasticNet(alpha=2.0, l1_ratio=0.5, standardize=False)
    >>> fitline.fit_arrays([-1, 1], [-3, 3], solver=solver).coefficients["x"]
    1.0
    """

    alpha: float | None = option(None, "A", "The penalty's strength; cross-validated by default.")
    l1_ratio: float = option(0.5, "R", "The lasso's share of an elastic net.")
    standardize: bool = option(True, "", "Penalise in the data's units.")

    name = "elastic-net"
    title = "elastic net"
    chosen_by = "penalty"

    def __post_init__(self) -> None:
        require_within("--alpha", self.alpha, 0, math.inf, "[)")
        require_within("--l1-ratio", self.l1_ratio, 0, 1, "[]")

    @property
    def needs_folds(self) -> bool:
        return self.alpha is None

    def solve(self, problem: Problem) -> Solution:
        moments, alpha = problem.moments, self.alpha
        path, cv_rmse, notes = None, None, []
        if alpha is None:
            path = self.path(problem)
            assert path.cv_rmse is not None and problem.splits, "needs_folds has asked for them"
            best = int(path.cv_rmse.argmin())
            alpha, cv_rmse = float(path.alphas[best]), float(path.cv_rmse[best])
            notes.append(f"Alpha was chosen by {problem.splits.folds}-fold cross-validation.")
        if alpha == 0:
            return Solution(problem.exact.coefficients[0], is_least_squares=True, alpha=0.0)
        if self.l1_ratio == 0:
            coefficients = self._ridge(moments, alpha)
        else:
            # The second solve starts from the first, and polishes its last digits.
            coefficients = moments.with_intercept(self._slopes(moments, np.full(2, alpha))[1])
        return Solution(
            coefficients,
            is_least_squares=False,
            keeps_aliased=True,
            alpha=float(alpha),
            path=path,
            cv_rmse=cv_rmse,
            notes=tuple(notes),
        )

    def path(self, problem: Problem) -> Path:
        """The slopes along falling penalties and, if there are folds, the error of each."""
        alphas, cv_rmse = self._alphas(problem.moments), None
        if problem.splits:
            errors = sum(
                held_out.squared_error(training.with_intercept(self._slopes(training, alphas)))
                for training, held_out in problem.splits.read()
            )
            cv_rmse = np.sqrt(errors / problem.moments.weight)
        return Path(alphas, self._slopes(problem.moments, alphas), cv_rmse)

    def _scales(self, moments: Moments) -> Floats:
        return moments.spreads if self.standardize else np.ones(len(moments.spreads))

    def _alphas(self, moments: Moments) -> Floats:
        """From a penalty that leaves next to nothing down to one that changes next to nothing."""
        scales, covariance = self._scales(moments), moments.covariance
        variances = (covariance.diagonal()[:-1] / scales**2)[covariance.diagonal()[:-1] > 0]
        if not variances.size:
            return np.geomspace(1.0, 1e-4, PATH_LENGTH)
        top, bottom = 1e3 * float(variances.max()), 1e-6 * float(variances.min())
        if self.l1_ratio > 0:
            top = (np.abs(covariance[:-1, -1] / scales).max() or 1.0) / self.l1_ratio
            ridge_part = max(1 - self.l1_ratio, 1e-300)
            bottom = min(1e-4 * top * self.l1_ratio, 1e2 * bottom / ridge_part)
        return np.geomspace(top, bottom, PATH_LENGTH)

    def _slopes(self, moments: Moments, alphas: Floats) -> Floats:
        # The work is done on a unit diagonal, whatever scale the penalty is measured on.
        spreads, (curvature, pull) = moments.spreads, moments.standardised()
        tax = self._scales(moments) / spreads
        if self.l1_ratio == 0 and self.standardize:  # one decomposition serves every alpha
            values, vectors = np.linalg.eigh(curvature)
            shrunk = (pull @ vectors) / (np.maximum(values, 0.0) + alphas[:, None])
            return np.asarray(shrunk @ vectors.T / spreads)
        slopes, current = np.empty((len(alphas), len(pull))), np.zeros(len(pull))
        for k, alpha in enumerate(alphas):
            ridge, lasso = alpha * (1 - self.l1_ratio) * tax**2, alpha * self.l1_ratio * tax
            current = slopes[k] = minimise(curvature, pull, ridge, lasso, current)
        return slopes / spreads

    def _ridge(self, moments: Moments, alpha: float) -> Floats:
        """Ridge is least squares with a heavier diagonal, so it gets the same precision."""
        products = moments.gram.products.copy()
        slopes = np.arange(1, len(moments.gram.origin) - 1)
        penalty = alpha * moments.weight * self._scales(moments) ** 2
        products[slopes, slopes] = products[slopes, slopes] + penalty
        heavier = replace(moments, gram=Gram(moments.gram.origin, products))
        return np.asarray(least_squares(heavier).coefficients[0])


@dataclass(frozen=True)
class Ridge(ElasticNet):
    """The penalty α/2 ‖β‖², which shrinks every slope.

    >>> import fitline
    >>> fitline.fit_arrays([-1, 1], [-3, 3], solver=Ridge(alpha=2.0)).coefficients["x"]
    1.0
    """

    l1_ratio: float = field(default=0.0, init=False, repr=False)

    name = title = "ridge"


@dataclass(frozen=True)
class Lasso(ElasticNet):
    """The penalty α ‖β‖₁, which sets weak slopes to zero.

    >>> import fitline
    >>> fitline.fit_arrays([-1, 1], [-3, 3], solver=Lasso(alpha=4.0)).coefficients["x"]
    0.0
    """

    l1_ratio: float = field(default=1.0, init=False, repr=False)

    name = title = "lasso"
