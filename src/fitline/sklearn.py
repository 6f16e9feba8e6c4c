"""A scikit-learn estimator with inference. It needs the extra `sklearn`."""

from __future__ import annotations

import warnings
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import assert_all_finite, check_array
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from fitline import fitting, merging, targets
from fitline.api import bind_arrays
from fitline.base import limits
from fitline.base.errors import FitlineError
from fitline.fitted import Evidence, Fitted
from fitline.model import Model
from fitline.solvers.exact import Exact
from fitline.solvers.nonnegative import NonNegative
from fitline.solvers.sgd import SGD
from fitline.solvers.solution import Solver

FLOATS = [np.float64, np.float32]
WIDE_FROM = 1_000  # columns from which sparse data, or data with fewer rows, skips the summary


class LinearRegression(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """Ordinary least squares, in place of `sklearn.linear_model.LinearRegression`.

    `solver` takes any fitline solver. `model_` is the `fitline.Model` (a list of them for a
    two-dimensional y), with p-values, intervals and saving. Of collinear columns, `coef_` is
    the shortest solution, as in scikit-learn, while `model_` leaves the later ones out, as in R.
    `copy_X`, `tol` and `n_jobs` are accepted for compatibility: X is never changed, no
    threshold drops a small column, and all cores are used.

    >>> estimator = LinearRegression().fit([[1], [2], [3], [4]], [3, 5, 6, 9])
    >>> estimator.coef_, round(estimator.model_.to_dict()["p"][1], 4)
    (array([1.9]), 0.0188)
    """

    coef_: Any
    intercept_: Any

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        tol: float = 1e-6,
        n_jobs: int | None = None,
        positive: bool = False,
        solver: Solver | None = None,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.tol = tol
        self.n_jobs = n_jobs
        self.positive = positive
        self.solver = solver

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        return self._fit(X, y, sample_weight, earlier=None, partial=False)

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add rows. The result is that of one `fit` on all the rows so far, but for drawn folds."""
        if isinstance(self.solver, SGD):
            raise FitlineError("partial_fit keeps a summary, and stochastic descent needs rows.")
        earlier = self._summarised() if hasattr(self, "coef_") else None
        return self._fit(X, y, sample_weight, earlier, partial=True)

    def predict(self, X: Any) -> Any:
        plain = type(X) is np.ndarray and X.dtype == np.float64 and X.ndim == 2 and len(X)
        unnamed = hasattr(self, "coef_") and not hasattr(self, "feature_names_in_")
        if plain and unnamed and X.shape[1] == self.coef_.shape[-1]:
            with np.errstate(invalid="ignore"):
                values = X @ self.coef_.T + self.intercept_
            if np.isfinite(values).all():  # or else validation will say what is wrong
                return values
        check_is_fitted(self, "coef_")
        X = validate_data(self, X, accept_sparse=["csr", "csc", "coo"], reset=False)
        return X @ self.coef_.T + self.intercept_

    @property
    def model_(self) -> Any:
        check_is_fitted(self, "coef_")
        evidence = self._summarised()
        fits = self._fits or [fitting.solve(one, Exact(), 0.95) for one in targets.split(evidence)]
        return [Model(fit) for fit in fits] if self.coef_.ndim == 2 else Model(fits[0])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = not self.positive
        return tags

    def _summarised(self) -> Evidence:
        if self._evidence is None:
            raise AttributeError(
                "This fit had too many columns to be summarised, so it has no model_, and "
                "partial_fit cannot add to it."
            )
        return self._evidence

    def _plan(self) -> fitting.Plan:
        if not all(
            isinstance(flag, bool | np.bool_) for flag in (self.fit_intercept, self.positive)
        ):
            raise FitlineError("fit_intercept and positive must each be True or False.")
        if self.positive and self.solver not in (None, Exact()):
            raise FitlineError("positive=True works with the exact solver only.")
        return fitting.Plan(NonNegative() if self.positive else self.solver or Exact())

    def _fit(self, X: Any, y: Any, weights: Any, earlier: Evidence | None, partial: bool) -> Self:
        plan = self._plan()
        X, y = self._validated(X, y, reset=earlier is None)
        if earlier is not None and weights is not None and not np.any(weights):
            return self
        if weights is not None:
            weights = _check_sample_weight(weights, X, dtype=np.float64, ensure_non_negative=True)
        (n, p), Y = X.shape, y.reshape(len(y), -1)
        wide = p > limits.DESIGN_COLUMNS or (p > WIDE_FROM and (n < p or sparse.issparse(X)))
        self._fits: list[Fitted] = []
        if wide and not partial and self.solver in (None, Exact()):
            from fitline.solvers.wide import solve_wide

            assert_all_finite(X, input_name="X")
            assert_all_finite(y, input_name="y")
            self._evidence: Evidence | None = None
            slopes, intercepts = solve_wide(
                X, Y, weights, intercept=self.fit_intercept, positive=self.positive
            )
        elif p > limits.DESIGN_COLUMNS:
            raise FitlineError(
                f"partial_fit and other solvers take up to {limits.DESIGN_COLUMNS:,} columns, not "
                f"{p:,}."
            )
        else:
            slopes, intercepts = self._fit_summary(X, Y, weights, earlier, plan)
        slopes, intercepts = slopes.astype(X.dtype), intercepts.astype(X.dtype)
        self.coef_, self.intercept_ = (
            (slopes, intercepts) if y.ndim == 2 else (slopes[0], intercepts[0])
        )
        if not self.fit_intercept:
            self.intercept_ = 0.0
        return self

    def _validated(self, X: Any, y: Any, reset: bool) -> tuple[Any, Any]:
        """X is not searched for NaN here: the pass counts gaps as it reads."""
        if y is None:
            raise ValueError("LinearRegression requires y to be passed, but the target y is None.")
        formats = False if self.positive else "csr"
        X = validate_data(
            self, X, accept_sparse=formats, dtype=FLOATS, ensure_all_finite=False, reset=reset
        )
        y = check_array(y, ensure_2d=False, dtype=FLOATS, ensure_all_finite=False, input_name="y")
        if len(y) != X.shape[0]:
            raise ValueError(
                "Found input variables with inconsistent numbers of samples: "
                f"{[X.shape[0], len(y)]}"
            )
        return X, y

    def _fit_summary(
        self, X: Any, Y: Any, weights: Any, earlier: Evidence | None, plan: fitting.Plan
    ) -> tuple[Any, Any]:
        responses = {"y": Y} if Y.shape[1] == 1 else {f"y{k}": y for k, y in enumerate(Y.T, 1)}
        names = getattr(self, "feature_names_in_", None)
        binding = bind_arrays(X, responses, weights, names, self.fit_intercept)
        try:
            evidence = fitting.gather(binding, plan.folds)
            if evidence.summary.dropped.missing:
                raise FitlineError("The input contains NaN.")
        except FitlineError:
            assert_all_finite(X, input_name="X")
            assert_all_finite(Y, input_name="y")
            raise
        if earlier is not None:
            if (
                earlier.recipe.formula != evidence.recipe.formula
                or len(earlier.folds) != plan.folds
            ):
                raise FitlineError("The targets or the parameters differ from the earlier call's.")
            evidence = merging.join([earlier, evidence] if weights is None else [evidence, earlier])
        fitting.require_rows(evidence.summary.n, evidence.summary.dropped, binding.recipe)

        if isinstance(plan.solver, Exact):
            coefficients = targets.shortest_coefficients(evidence)
        else:
            self._fits = [
                fitting.solve(one, plan.solver, 0.95, binding.source)
                for one in targets.split(evidence)
            ]
            coefficients = np.array([fit.solution.coefficients for fit in self._fits])
            for fit in self._fits:
                if fit.solution.descent and fit.solution.notes and not isinstance(plan.solver, SGD):
                    warnings.warn(fit.solution.notes[0], ConvergenceWarning, stacklevel=4)
        self._evidence = replace(evidence)  # without the solve that it has cached
        first = int(self.fit_intercept)
        self.rank_ = int(evidence.problem.exact.rank) - first
        return coefficients[:, first:], coefficients[:, 0] * first
