"""The fitted models that users hold. They are thin: each method calls a function elsewhere."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar, overload

import numpy as np

from fitline.base.arrays import Floats, join_columns, plain
from fitline.base.files import PathLike
from fitline.design.arrays import predictor_matrix, reopen
from fitline.design.recipe import Role
from fitline.estimate.fit import Fit
from fitline.estimate.groups import GroupedFit
from fitline.fitting import merging
from fitline.output import groups, results, text
from fitline.questions import prediction, scoring
from fitline.questions.diagnostics.diagnosis import diagnose
from fitline.questions.diagnostics.examine import ResidualPass, ResidualSums, row_table
from fitline.questions.prediction import Interval, Request
from fitline.solvers.descent.history import coefficient_history
from fitline.sources.batch import Source
from fitline.sources.levels import level_name

if TYPE_CHECKING:
    import polars as pl

    from fitline.output.plots.gallery import Figures

F = TypeVar("F", Fit, GroupedFit)


class BaseModel(Generic[F]):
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

    def _open(self, data: Any, roles: tuple[Role, ...], reading: Mapping[str, Any]) -> Source:
        return reopen(self._fit.recipe.only(*roles), data, reading)

    @overload
    def predict(
        self, data: Any, interval: None = None, *, original_units: bool = False, **reading: Any
    ) -> Floats: ...

    @overload
    def predict(
        self,
        data: Any,
        interval: Interval,
        level: float | None = None,
        *,
        original_units: bool = False,
        **reading: Any,
    ) -> pl.DataFrame: ...

    def predict(
        self,
        data: Any,
        interval: Interval | None = None,
        level: float | None = None,
        *,
        original_units: bool = False,
        **reading: Any,
    ) -> Floats | pl.DataFrame:
        """An array with one prediction a row, NaN where a predictor is missing.

        With an `interval` ("confidence" or "prediction"), a Polars table of `prediction`,
        `low`, `high` and `extrapolated`. `original_units` undoes a transformed response.

        >>> import fitline
        >>> fitline.fit({"x": [1, 2, 3], "y": [3, 5, 7]}).predict({"x": [10]})
        array([21.])
        """
        fit, direct = self._fit, not (interval or level or original_units or reading)
        if direct and isinstance(fit, Fit) and fit.recipe.is_plain and isinstance(data, np.ndarray):
            values = prediction.predict_matrix(fit.estimate, predictor_matrix(fit.recipe, data))
            if np.isfinite(values).all():  # or else the long way will tell gaps from faults
                return values
        request = Request(interval, level, original_units, marked=interval is not None)
        parts = prediction.predict(fit, self._open(data, prediction.INPUTS, reading), request)
        columns = join_columns([part.result for part in parts])
        return _frame(columns) if interval else columns["prediction"]

    def score(self, data: Any, **reading: Any) -> scoring.Score:
        """`rmse`, `mae` and `r_squared` on other data.

        >>> import fitline
        >>> fitline.fit({"x": [1, 2], "y": [3, 5]}).score({"x": [3, 4], "y": [8, 9]})["mae"]
        0.5
        """
        return scoring.score(self._fit, self._open(data, scoring.SCORED, reading))

    def update(self, data: Any, *, client: Any = None, **reading: Any) -> Self:
        """A new model of the old rows and these, without the old rows. New groups are added.

        >>> import fitline
        >>> fitline.fit({"x": [1], "y": [3]}).update({"x": [2], "y": [5]}).coefficients["x"]
        2.0
        """
        return type(self)(merging.update(self._fit, data, reading, client))

    def save(self, path: PathLike) -> None:
        """Write the model as JSON, atomically. It holds the summary and no rows."""
        from fitline.storage.file import save

        save(self._fit, path)


class Model(BaseModel[Fit]):
    """A fitted linear model. It never changes, and it holds no rows."""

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

    def to_dict(self) -> results.FitResult:
        """What `fitline fit --json` prints."""
        return results.as_dict(self._fit)

    def __repr__(self) -> str:
        return text.describe(self.to_dict())

    def _repr_html_(self) -> str:
        from fitline.output.report.page import notebook_table

        return notebook_table(self.to_dict())

    def _examine(
        self, data: Any, wanted: ResidualPass, reading: Mapping[str, Any], client: Any = None
    ) -> ResidualSums:
        return wanted.run(self._fit, reopen(self._fit.recipe, data, reading, client), client)

    def diagnose(self, data: Any, *, client: Any = None, **reading: Any) -> Diagnosis:
        """Residual tests, VIF, the most influential rows, and findings, on the fitted rows."""
        sums = self._examine(data, ResidualPass(checks=True), reading, client)
        return Diagnosis(diagnose(self._fit, sums))

    def residuals(self, data: Any, **reading: Any) -> pl.DataFrame:
        """Each fitted row's residual, leverage, studentized residual and Cook's distance."""
        return _frame(row_table(self._fit, reopen(self._fit.recipe, data, reading)))

    def plot(self, data: Any = None, **reading: Any) -> Figures:
        """Matplotlib figures by name. Without `data`, only those that need no rows."""
        from fitline.output.plots.gallery import Figures, draw

        sums = None if data is None else self._examine(data, ResidualPass(points=True), reading)
        return Figures(draw(self._fit, sums))

    def report(self, data: Any, path: PathLike, **reading: Any) -> None:
        """Write one self-contained HTML page on the fit, given the rows that it was fitted to."""
        from fitline.output.report.page import write_report

        sums = self._examine(data, ResidualPass(checks=True, points=True), reading)
        write_report(self._fit, sums, path)


class Diagnosis(dict[str, Any]):
    """The keys that `--diagnostics` adds to the JSON. It prints as the command's tables."""

    def __repr__(self) -> str:
        return text.describe_diagnostics(self)


class GroupedModel(BaseModel[GroupedFit], Mapping[groups.Key, Model]):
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

    def __repr__(self) -> str:
        return text.describe_groups(self.to_dict())

    def _repr_html_(self) -> str:
        return self.table._repr_html_()


def wrap(fit: Fit | GroupedFit) -> Model | GroupedModel:
    return Model(fit) if isinstance(fit, Fit) else GroupedModel(fit)


def _frame(columns: dict[str, Any]) -> pl.DataFrame:
    import polars as pl

    return pl.DataFrame(columns, nan_to_null=True)
