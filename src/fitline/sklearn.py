"""A scikit-learn estimator with inference. It needs the extra `sklearn`."""

import dataclasses
import warnings
from typing import Any, Self, cast

import numpy as np
from scipy import sparse
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import assert_all_finite, check_array
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from fitline.base import limits
from fitline.base.errors import FitlineError
from fitline.design.arrays import bind_arrays
from fitline.estimate.fit import Fit
from fitline.estimate.targets import MultipleFit, members, shared_coefficients
from fitline.fitting.run import run
from fitline.fitting.spec import Spec
from fitline.model import Model
from fitline.solvers.contract import Solver
from fitline.solvers.exact import Exact
from fitline.solvers.nonnegative import NonNegative
lazy from fitline.solvers.algebra.wide import solve_wide

FLOATS = [np.float64, np.float32]
WIDE_FROM = 1_000  # columns from which sparse data, or data with fewer rows, skips the summary


class LinearRegression(linear_model.LinearRegression):
    """Ordinary least squares, in place of `sklearn.linear_model.LinearRegression`.

    `solver` takes any fitline solver. `model_` is the `fitline.Model` (a list of them for a
    two-dimensional y), with p-values, intervals and saving. Of collinear columns, `coef_` is
    the shortest solution, as in scikit-learn, while `model_` leaves the later ones out, as in R.
    `copy_X`, `tol` and `n_jobs` are accepted for compatibility: X is never changed, no
    threshold drops a small column, and all cores are used.

    >>> estimator = LinearRegression().fit([[1], [2], [3], [4]], [3, 5, 6, 9])
    >>> estimator.coef_, round(estimator.model_.p_values["x"], 4)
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

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params: dict[str, Any] = super().get_params(deep)
        if deep and isinstance(self.solver, Solver):
            params |= {f"solver__{name}": value for name, value in self.solver.options().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """A solver never changes, so `solver__alpha` and the like give the estimator a new one."""
        nested = [name for name in params if name.startswith("solver__")]
        options = {name.removeprefix("solver__"): params.pop(name) for name in nested}
        super().set_params(**params)
        if options:
            solver = self.solver or Exact()
            if unknown := options.keys() - solver.options():
                raise FitlineError(f"The solver {solver} has no parameter {min(unknown)}.")
            self.solver = dataclasses.replace(solver, **options)
        return self

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        return self._fit(X, y, sample_weight, earlier=None, partial=False)

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add rows. The result is that of one `fit` on all the rows so far, but for drawn folds."""
        if (solver := self._spec().solver).needs_rows:
            raise FitlineError(f"partial_fit keeps a summary, and {solver.title} needs the rows.")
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
        X = validate_data(self, _unmasked(X), accept_sparse=["csr", "csc", "coo"], reset=False)
        return X @ self.coef_.T + self.intercept_

    @property
    def model_(self) -> Model | list[Model]:
        models = [Model(fit) for fit in members(self._summarised())]
        return models if self.coef_.ndim == 2 else models[0]

    @property
    def rank_(self) -> int:
        """Of X, once it has been centred for any intercept."""
        problem = self._summarised().problem
        return int(problem.exact.rank) - int(problem.moments.intercept)

    def _summarised(self) -> Fit | MultipleFit:
        check_is_fitted(self, "coef_")
        if self._result is None:
            raise AttributeError(
                "This fit had too many columns to be summarised, so it has no model_ or rank_, "
                "and partial_fit cannot add to it."
            )
        return self._result

    def _spec(self) -> Spec:
        if not all(isinstance(f, bool | np.bool_) for f in (self.fit_intercept, self.positive)):
            raise FitlineError("fit_intercept and positive must each be True or False.")
        if self.positive and self.solver not in (None, Exact(), NonNegative()):
            raise FitlineError("positive=True works with the exact solver only.")
        return Spec.of(solver=NonNegative() if self.positive else self.solver)

    def _fit(
        self, X: Any, y: Any, weights: Any, earlier: Fit | MultipleFit | None, partial: bool
    ) -> Self:
        spec = self._spec()
        _require_paired(X, y, weights)
        X, y = self._validated(_unmasked(X), _unmasked(y), reset=earlier is None)
        if earlier is not None and weights is not None and not np.any(weights):
            return self
        if weights is not None:
            weights = _check_sample_weight(
                _unmasked(weights), X, dtype=np.float64, ensure_non_negative=True
            )
        (n, p), Y = X.shape, y.reshape(len(y), -1)
        wide = p > limits.DESIGN_COLUMNS or (p > WIDE_FROM and (n < p or sparse.issparse(X)))
        result: Fit | MultipleFit | None = None
        if wide and not partial and self.solver in (None, Exact()):
            _require_finite(X, Y)
            slopes, intercepts = solve_wide(
                X, Y, weights, intercept=self.fit_intercept, positive=self.positive
            )
        elif p > limits.DESIGN_COLUMNS:
            raise FitlineError(
                f"partial_fit and other solvers take up to {limits.DESIGN_COLUMNS:,} columns, not "
                f"{p:,}."
            )
        else:
            result = self._run(X, Y, weights, spec, earlier)
            coefficients = shared_coefficients(result)
            slopes, intercepts = coefficients[:, int(self.fit_intercept) :], coefficients[:, 0]
        self._result = result
        self.coef_, self.intercept_ = slopes.astype(X.dtype), intercepts.astype(X.dtype)
        if y.ndim == 1:
            self.coef_, self.intercept_ = self.coef_[0], self.intercept_[0]
        if not self.fit_intercept:
            self.intercept_ = 0.0
        return self

    def _validated(self, X: Any, y: Any, reset: bool) -> tuple[Any, Any]:
        """X is not searched for NaN here: the pass counts gaps as it reads."""
        if y is None:
            raise ValueError("LinearRegression requires y to be passed, but the target y is None.")
        plain = all(type(each) is np.ndarray and each.dtype == np.float64 for each in (X, y))
        if plain and X.ndim == 2 and X.size and y.shape == X.shape[:1]:
            return validate_data(self, X, reset=reset, skip_check_array=True), y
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

    def _run(
        self, X: Any, Y: Any, weights: Any, spec: Spec, earlier: Fit | MultipleFit | None
    ) -> Fit | MultipleFit:
        responses = {"y": Y} if Y.shape[1] == 1 else {f"y{k}": y for k, y in enumerate(Y.T, 1)}
        names = getattr(self, "feature_names_in_", None)
        binding = bind_arrays(X, responses, names, self.fit_intercept, weights)
        if earlier is not None:
            before = earlier.sample.recipe.formula, len(earlier.sample.folds)
            if before != (binding.recipe.formula, spec.folds):
                raise FitlineError("The targets or the parameters differ from the earlier call's.")
        try:
            rows_so_far = None if earlier is None else earlier.sample
            result = cast(Fit | MultipleFit, run(binding, spec, rows_so_far)[0].fit)
            if result.sample.summary.dropped.missing:
                raise FitlineError("The input contains NaN.")
        except FitlineError:
            _require_finite(X, Y)
            raise
        if not (spec.solver.vectorised or spec.solver.needs_rows):  # SGD is not meant to converge
            for solution in (fit.solution for fit in members(result)):
                if solution.descent and not solution.descent.converged:
                    warnings.warn(solution.notes[0], ConvergenceWarning, stacklevel=4)
        return result


def _require_paired(*arguments: Any) -> None:
    """scikit-learn pairs rows by position, which is in doubt if pandas has them in two orders."""
    indexes = [each.index for each in arguments if hasattr(each, "iloc")]
    for index in indexes[1:]:
        first = indexes[0]
        if len(index) == len(first) and not index.equals(first) and index.isin(first).all():
            raise FitlineError(
                "X, y and the weights have the same pandas index in different orders. Reindex "
                "them alike or, to pair them by position, give NumPy arrays (.to_numpy())."
            )


def _unmasked(values: Any) -> Any:
    """A masked value is a gap, which scikit-learn's validation would pass as a number."""
    return values.astype(float).filled(np.nan) if np.ma.is_masked(values) else values


def _require_finite(X: Any, Y: Any) -> None:
    assert_all_finite(X, input_name="X")
    assert_all_finite(Y, input_name="y")
