"""The fitted models that users hold. They are thin: each method calls a function elsewhere."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self, overload

import numpy as np
lazy import polars as pl

from fitline.base.arrays import Floats, join_columns, plain
from fitline.base.errors import FitlineError, for_python
from fitline.design.arrays import predictor_matrix, reopen
from fitline.design.binding import Binding
from fitline.estimate.fit import Fit
from fitline.estimate.groups import GroupedFit
from fitline.output import groups, results, text
from fitline.output.answers import Answer, Diagnosis, Effects, Key, Notes, WaldTest, frame
from fitline.questions import scoring
from fitline.questions.comparison import NestedTest, obstacle
from fitline.questions.diagnostics.diagnosis import diagnose
from fitline.questions.diagnostics.examine import ResidualPass, ResidualSums, row_table
from fitline.questions.effects import effects
from fitline.questions.hypotheses import wald_test
from fitline.questions.prediction import (
    UNSEEN,
    Interval,
    Request,
    Unseen,
    open_inputs,
    predict,
    predict_matrix,
)
lazy from fitline.base.files import PathLike
lazy from fitline.design.ordering import in_time_order
lazy from fitline.estimate.inference import coefficient_table, covariance_matrix
lazy from fitline.fitting import merging
lazy from fitline.output import documents, sql
lazy from fitline.output.formats import Document
lazy from fitline.output.plots import comparison as comparison_plots
lazy from fitline.output.plots.gallery import Figures, draw
lazy from fitline.output.report.page import write_report
lazy from fitline.questions.calibration import MARKS, Calibration
lazy from fitline.solvers.descent.history import coefficient_history
lazy from fitline.sources.levels import level_name
lazy from fitline.storage.file import save


class BaseModel[F: (Fit, GroupedFit)]:
    """What single and grouped models share.

    Wherever a method takes `data`, that is anything `fit` accepts, and `reading` takes the
    same options (`separator=`, `decimal=` and so on). A model of numeric columns also takes
    an array X, or a tuple (X, y) where the response is needed.
    """

    def __init__(self, fit: F) -> None:
        self._fit: F = fit

    @property
    def formula(self) -> str:
        return self._fit.recipe.formula.text

    @overload
    def predict(
        self,
        data: Any,
        interval: None = None,
        *,
        original_units: bool = False,
        unseen: Unseen = "error",
        solve_for: str | None = None,
        **reading: Any,
    ) -> Floats: ...

    @overload
    def predict(
        self,
        data: Any,
        interval: Interval,
        level: float | None = None,
        *,
        original_units: bool = False,
        unseen: Unseen = "error",
        solve_for: str | None = None,
        **reading: Any,
    ) -> pl.DataFrame: ...

    def predict(
        self,
        data: Any,
        interval: Interval | None = None,
        level: float | None = None,
        *,
        original_units: bool = False,
        unseen: Unseen = "error",
        solve_for: str | None = None,
        **reading: Any,
    ) -> Floats | pl.DataFrame:
        """An array with one prediction a row, NaN where a predictor is missing.

        With an `interval` ("confidence" or "prediction"), a Polars table of `prediction`,
        `low`, `high` and `extrapolated`. `original_units` undoes a transformed response.
        `unseen="gap"` gives NaN for a level that was not fitted, in place of an error.
        With `solve_for`, the data hold the response, and the result is of that predictor: NaN
        unless just one value in its fitted range fits. The table's `solutions` says which.

        >>> import fitline
        >>> fitline.fit({"x": [1, 2, 3], "y": [3, 5, 7]}).predict({"x": [10]})
        array([21.])
        >>> fitline.fit({"x": [1, 2, 3], "y": [3, 5, 7]}).predict({"y": [6, 21]}, solve_for="x")
        array([2.5, nan])
        """
        fit = self._fit
        direct = solve_for is None and not (interval or level or original_units or reading)
        if direct and isinstance(fit, Fit) and fit.recipe.is_plain and isinstance(data, np.ndarray):
            values = predict_matrix(fit.estimate, predictor_matrix(fit.recipe, data))
            if np.isfinite(values).all():  # or else the long way will tell gaps from faults
                return values
        request = Request(interval, level, original_units, interval is not None, unseen)
        if solve_for is None:
            source = open_inputs(fit, data, request, reading)
            parts = predict(fit, source, request)
        else:
            calibration = Calibration.of(fit, request, solve_for)
            parts = calibration.solve(calibration.open(data, reading))
        columns = join_columns([part.result for part in parts])
        columns = {name: columns[name] for name in columns if name not in (UNSEEN, *MARKS)}
        return frame(columns) if interval else columns["prediction"]

    def score(
        self, data: Any, *, original_units: bool = False, unseen: Unseen = "error", **reading: Any
    ) -> scoring.Score:
        """`rmse`, `mae` and `r_squared` on other data.

        >>> import fitline
        >>> fitline.fit({"x": [1, 2], "y": [3, 5]}).score({"x": [3, 4], "y": [8, 9]})["mae"]
        0.5
        """
        request = Request(original_units=original_units, unseen=unseen)
        source = reopen(self._fit.recipe.only(*scoring.SCORED), data, reading)
        return scoring.score(self._fit, source, request)

    def to_sql(self, dialect: sql.DialectName = "postgres", *, original_units: bool = False) -> str:
        """One SQL expression that equals `predict`, over columns of the same names.

        >>> import fitline
        >>> print(fitline.fit({"x": [1, 2], "y": [3, 5]}).to_sql())
        CASE WHEN "x" IS NULL THEN NULL ELSE
        (CAST(1e0 AS DOUBLE PRECISION)
         + 2e0 * CAST("x" AS DOUBLE PRECISION))
        END
        """
        return sql.to_sql(self._fit, dialect, original_units)

    def update(self, data: Any, *, client: Any = None, **reading: Any) -> Self:
        """A new model of the old rows and these, without the old rows. New groups are added.

        >>> import fitline
        >>> fitline.fit({"x": [1], "y": [3]}).update({"x": [2], "y": [5]}).coefficients["x"]
        2.0
        """
        return type(self)(merging.update(self._fit, data, reading, client))

    def save(self, path: PathLike) -> None:
        """Write the model as JSON, atomically. It holds the summary and no rows."""
        save(self._fit, path)


class Model(BaseModel[Fit], Answer[results.FitResult]):
    """A fitted linear model. It never changes, and it holds no rows.

    A figure that is undefined, or that this kind of fit lacks, is None.
    """

    n = Key[int]()
    n_missing = Key[int]()
    df_residual = Key[int | None]()
    r_squared = Key[float | None]()
    adj_r_squared = Key[float | None]()
    within_r_squared = Key[float | None]()
    residual_sd = Key[float | None]()
    mse = Key[float]()
    f_statistic = Key[float | None]()
    f_p = Key[float | None]()
    aic = Key[float | None]()
    bic = Key[float | None]()
    cv_rmse = Key[float | None]()
    alpha = Key[float | None]()
    loss = Key[float | None]()
    chi_squared = Key[float | None]()
    chi_squared_p = Key[float | None]()
    converged = Key[bool | None]()
    terms = Key[list[str]]()
    baselines = Key[dict[str, str]]()
    absorbed = Key[dict[str, int] | None]()
    n_singletons = Key[int | None]()
    first_stage_f = Key[dict[str, float | None] | None]()
    overidentification_p = Key[float | None]()
    notes = Notes()

    @property
    def coefficients(self) -> dict[str, float | None]:
        """By term, in order. An aliased term has None."""
        return dict(zip(self._fit.design.names, plain(self._fit.estimate.reported), strict=True))

    @property
    def cost_history(self) -> Floats | None:
        """For descent, the cost after 0, 1, 2 … epochs."""
        descent = self._fit.solution.descent
        return None if descent is None else descent.cost_history.copy()

    @property
    def coefficient_history(self) -> Floats | None:
        """For descent, a row of coefficients for each entry of `cost_history`.

        >>> import fitline
        >>> solver = fitline.GradientDescent(learning_rate=0.25, epochs=1)
        >>> fitline.fit_arrays([0, 2], [2, 6], solver=solver).coefficient_history.tolist()
        [[0.0, 0.0], [1.0, 1.5]]
        """
        fit, descent = self._fit, self._fit.solution.descent
        return None if descent is None else coefficient_history(fit.solver, fit.problem, descent)

    @property
    def standard_errors(self) -> dict[str, float | None]:
        return dict(zip(self.terms, self._result["standard_errors"], strict=True))

    @property
    def p_values(self) -> dict[str, float | None]:
        return dict(zip(self.terms, self._result["p"], strict=True))

    @property
    def table(self) -> pl.DataFrame:
        """The coefficients, with their errors, tests and intervals: a row a term."""
        fit = self._fit
        figures = coefficient_table(fit.estimate, fit.covariance, fit.level)
        return frame(dict(zip(text.COLUMNS, (fit.design.names, *figures), strict=True)))

    @property
    def covariance(self) -> Floats:
        """Of the coefficients, in the order of `terms`. NaN where a term has no standard error."""
        return covariance_matrix(self._fit.estimate, self._fit.covariance)

    def to_dict(self) -> results.FitResult:
        """What `fitline fit --json` prints."""
        return results.as_dict(self._fit)

    def _document(self) -> Document:
        return documents.of_fit(self._result, documents.folded_terms(self._fit.design))

    def effects(self, at: Mapping[str, Any] | None = None) -> Effects:
        """What each predictor is worth, with numbers held at their means or else `at` a value.

        >>> import fitline
        >>> model = fitline.fit({"x": [0, 1, 2, 3], "y": [0, 1, 4, 9]}, "y ~ x + I(x^2)")
        >>> model.effects(at={"x": 5}).table["estimate"].to_list()
        [10.0]
        """
        if not isinstance(at, Mapping | None):
            raise FitlineError("at= takes a dict, from a column's name to a value.")
        return Effects(effects(self._fit, at or {}))

    def test(self, *hypotheses: str | Sequence[str]) -> WaldTest:
        """Test linear equations in the coefficients, singly and together.

        >>> import fitline
        >>> fitline.fit({"x": [1, 2, 3, 4], "y": [3, 5, 6, 9]}).test("x = 2").df
        1
        """
        lists: Any = (each if isinstance(each, list | tuple) else [each] for each in hypotheses)
        return WaldTest(wald_test(self._fit, [one for each in lists for one in each]))

    def _examine(
        self, data: Any, wanted: ResidualPass, reading: Mapping[str, Any], client: Any = None
    ) -> ResidualSums:
        recipe = self._fit.recipe
        source = in_time_order(Binding(recipe, reopen(recipe, data, reading, client)))
        return wanted.run([self._fit], source, client)[0]

    def diagnose(self, data: Any, *, client: Any = None, **reading: Any) -> Diagnosis:
        """Residual tests, VIF, the most influential rows, and findings, on the fitted rows."""
        sums = self._examine(data, ResidualPass(checks=True), reading, client)
        found = diagnose(self._fit, sums)
        return Diagnosis(found, findings=list(map(for_python, found["findings"])))

    def residuals(self, data: Any, **reading: Any) -> pl.DataFrame:
        """Each fitted row's residual, leverage, studentized residual and Cook's distance."""
        return frame(row_table(self._fit, reopen(self._fit.recipe, data, reading)))

    def plot(self, data: Any = None, **reading: Any) -> Figures:
        """Matplotlib figures by name. Without `data`, only those that need no rows."""
        sums = None if data is None else self._examine(data, ResidualPass(points=True), reading)
        return Figures(draw(self._fit, sums))

    def report(self, data: Any, path: PathLike, **reading: Any) -> None:
        """Write one self-contained HTML page on the fit, given the rows that it was fitted to."""
        sums = self._examine(data, ResidualPass(checks=True, points=True), reading)
        write_report(self._fit, sums, path)


class GroupedModel(BaseModel[GroupedFit], Answer[groups.GroupsResult], Mapping[groups.Key, Model]):
    """A model for each group, by the group's name."""

    @functools.cached_property
    def table(self) -> pl.DataFrame:
        """Every group's coefficients, with errors, tests and intervals: a row a term."""
        return groups.tidy_table(self._fit)

    def __getitem__(self, key: object) -> Model:
        name = key if isinstance(key, str) and key in self._fit.index else level_name(key)
        return Model(self._fit.member(self._fit.index[name]))

    def __iter__(self) -> Iterator[groups.Key]:
        return iter(groups.typed_keys(list(self._fit.index)))

    def __len__(self) -> int:
        return len(self._fit.index)

    def to_dict(self) -> groups.GroupsResult:
        """What `fitline fit --by ... --json` prints."""
        return groups.as_dict(self._fit)

    def _document(self) -> Document:
        designs = (part.fit.design for part in self._fit.parts)
        return documents.of_groups(self.to_dict(), documents.folded_terms(*designs))

    def _repr_html_(self) -> str:
        return self.table._repr_html_()


class Comparison(Answer[results.ComparisonResult], Sequence[Model]):
    """Models side by side. It is also the list of them."""

    tests = Key[list[NestedTest | None]]()
    notes = Notes()

    def __init__(self, models: Sequence[Model], together: bool = False) -> None:
        self.models, self._together = list(models), together
        self._fits = [model._fit for model in models]

    def __getitem__(self, index: Any) -> Any:
        return self.models[index]

    def __len__(self) -> int:
        return len(self.models)

    def to_dict(self) -> results.ComparisonResult:
        return results.comparison(self._fits, self._together)

    def _document(self) -> Document:
        folded = documents.folded_terms(*(fit.design for fit in self._fits))
        return documents.of_comparison(self._result, folded, obstacle(self._fits) is None)

    def plot(self) -> Figures:
        """The cost curves of the models that were fitted by descent, one over another."""
        return Figures(comparison_plots.draw(self._fits))


def wrap(fit: Fit | GroupedFit) -> Model | GroupedModel:
    return Model(fit) if isinstance(fit, Fit) else GroupedModel(fit)
