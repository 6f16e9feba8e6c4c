"""The fitted models that users hold. They are thin: each method calls a function elsewhere."""

from __future__ import annotations

import functools
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from fitline import display, fitting, group_results, grouping, merging, prediction, results, storage
from fitline.base.arrays import Floats, join_columns
from fitline.base.files import PathLike
from fitline.design import binding
from fitline.design.recipe import Recipe
from fitline.fitted import Fitted
from fitline.grouping import GroupFit
from fitline.passes import loop
from fitline.prediction import Request
from fitline.residuals.diagnosis import diagnose
from fitline.residuals.examine import Examination, Wanted, examine, row_table
from fitline.sources.batch import Batch, Meaning, Source, level_name

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.figure import Figure


class BaseModel(ABC):
    """What single and grouped models share.

    Wherever a method takes `data`, that is anything `fit` accepts, and `reading` takes the
    same options (`separator=`, `decimal=` and so on). A model of numeric columns also takes
    an array X, or a tuple (X, y) where the response is needed.
    """

    fitted: Fitted | GroupFit

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """What `fitline fit --json` prints."""

    @abstractmethod
    def _predictor(self, request: Request) -> prediction.Predictor: ...

    @property
    def formula(self) -> str:
        return self._recipe.formula.text

    @property
    def inputs(self) -> list[str]:
        """The columns that a prediction needs."""
        return self._recipe.formula.predictors

    @property
    def _recipe(self) -> Recipe:
        return self.fitted.recipe

    def _open(
        self, data: Any, names: Sequence[str], reading: dict[str, Any], client: Any = None
    ) -> Source:
        return binding.reopen(self._recipe, data, names, reading, client)

    def predict(
        self,
        data: Any,
        interval: str | None = None,
        level: float | None = None,
        *,
        original_units: bool = False,
        **reading: Any,
    ) -> Any:
        """An array with one prediction a row, NaN where a predictor is missing.

        With an `interval` ("confidence" or "prediction"), a Polars table of `prediction`,
        `low`, `high` and `extrapolated`. `original_units` undoes a transformed response.

        >>> import fitline
        >>> fitline.fit({"x": [1, 2, 3], "y": [3, 5, 7]}).predict({"x": [10]})
        array([21.])
        """
        parts = self.stream(data, Request(interval, level, original_units), reading)
        columns = join_columns([part.result for part in parts])
        return _frame(columns) if interval else columns["prediction"]

    def stream(
        self, data: Any, request: Request, reading: dict[str, Any], keep: Sequence[str] = ()
    ) -> Iterator[loop.Outcome[dict[str, Any]]]:
        """Predictions a batch at a time, after the columns named in `keep`."""
        recipe, predictor, inputs = self._recipe, self._predictor(request), self.inputs
        request.units(recipe)
        meanings = dict.fromkeys(keep, Meaning("text")) | {n: recipe.meanings[n] for n in inputs}

        def task(batch: Batch) -> dict[str, Any]:
            kept = {name: batch.columns[name] for name in keep}
            return kept | prediction.predict_batch(recipe, predictor, request, inputs, batch)

        return loop.each(task, self._open(data, list(meanings), reading), meanings)

    def score(self, data: Any, **reading: Any) -> dict[str, Any]:
        """`rmse`, `mae` and `r_squared` on other data.

        >>> import fitline
        >>> fitline.fit({"x": [1, 2], "y": [3, 5]}).score({"x": [3, 4], "y": [8, 9]})["mae"]
        0.5
        """
        recipe = replace(self._recipe, weights=None)
        meanings = {name: recipe.meanings[name] for name in (*self.inputs, *recipe.formula.columns)}
        source = self._open(data, list(meanings), reading)
        return prediction.score(recipe, self._predictor(Request()), source, meanings)

    def save(self, path: PathLike) -> None:
        """Write the model as JSON, atomically. It holds the summary and no rows."""
        storage.save(self.fitted, path)

    def _more(
        self, data: Any, reading: dict[str, Any], client: Any, by: str | None = None
    ) -> binding.Binding:
        recipe = merging.without_keys(self._recipe, by)
        return binding.Binding(recipe, self._open(data, list(recipe.meanings), reading, client))


class Model(BaseModel):
    """A fitted linear model. It never changes, and it holds no rows."""

    fitted: Fitted

    def __init__(self, fitted: Fitted) -> None:
        self.fitted = fitted

    @property
    def coefficients(self) -> dict[str, float | None]:
        """By term, in order. An aliased term has None."""
        fitted = self.fitted
        values = zip(fitted.solution.coefficients.tolist(), fitted.left_out.tolist(), strict=True)
        return dict(
            zip(fitted.design.names, (None if out else v for v, out in values), strict=True)
        )

    @property
    def cost_history(self) -> Floats | None:
        """For descent, the cost after 0, 1, 2 … epochs."""
        descent = self.fitted.solution.descent
        return None if descent is None else descent.cost_history.copy()

    def to_dict(self) -> dict[str, Any]:
        return results.as_dict(self.fitted)

    def __repr__(self) -> str:
        return display.describe(self.to_dict())

    def _repr_html_(self) -> str:
        from fitline.report.page import notebook_table

        return notebook_table(self.to_dict())

    def _predictor(self, request: Request) -> prediction.Predictor:
        if request.interval:
            prediction.require_intervals(self.fitted)
        return functools.partial(prediction.predict_rows, self.fitted, request)

    def predict(
        self, data: Any, interval: str | None = None, level: float | None = None, **options: Any
    ) -> Any:
        if (
            self._recipe.is_plain
            and isinstance(data, np.ndarray)
            and not (interval or level or options)
        ):
            values = prediction.predict_matrix(
                self.fitted, binding.predictor_matrix(self._recipe, data)
            )
            if np.isfinite(values).all():  # or else the long way will tell gaps from faults
                return values
        return super().predict(data, interval, level, **options)

    predict.__doc__ = BaseModel.predict.__doc__

    def update(self, data: Any, *, client: Any = None, **reading: Any) -> Model:
        """A new model of the old rows and these, without the old rows.

        >>> import fitline
        >>> fitline.fit({"x": [1], "y": [3]}).update({"x": [2], "y": [5]}).coefficients["x"]
        2.0
        """
        old = self.fitted.evidence
        more = fitting.gather(self._more(data, reading, client), len(old.folds), old.seed, client)
        return Model(merging.merge([self.fitted], [more]))

    def _examine(
        self, data: Any, wanted: Wanted, reading: dict[str, Any], client: Any = None
    ) -> Examination:
        source = self._open(data, list(self._recipe.meanings), reading, client)
        return examine(self.fitted, wanted, source, client)

    def diagnose(self, data: Any, *, client: Any = None, **reading: Any) -> Diagnosis:
        """Residual tests, VIF, the most influential rows, and findings, on the fitted rows."""
        examination = self._examine(data, Wanted(checks=True), reading, client)
        return Diagnosis(results.strict(diagnose(self.fitted, examination)))

    def residuals(self, data: Any, **reading: Any) -> pl.DataFrame:
        """Each fitted row's residual, leverage, studentized residual and Cook's distance."""
        return _frame(
            row_table(self.fitted, self._open(data, list(self._recipe.meanings), reading))
        )

    def plot(self, data: Any = None, **reading: Any) -> dict[str, Figure]:
        """Matplotlib figures by name. Without `data`, only those that need no rows."""
        from fitline.plots.gallery import draw

        wanted = Wanted(points=True)
        return dict(
            draw(self.fitted, None if data is None else self._examine(data, wanted, reading))
        )

    def report(self, data: Any, path: PathLike, **reading: Any) -> None:
        """Write one self-contained HTML page on the fit, given the rows that it was fitted to."""
        from fitline.report.page import write_report

        write_report(
            self.fitted, self._examine(data, Wanted(checks=True, points=True), reading), path
        )


class Diagnosis(dict[str, Any]):
    """The keys that `--diagnostics` adds to the JSON. It prints as the command's tables."""

    def __repr__(self) -> str:
        return display.describe_diagnostics(self)


class GroupedModel(BaseModel, Mapping[Any, Model]):
    """A model for each group, by the group's name."""

    fitted: GroupFit

    def __init__(self, fitted: GroupFit) -> None:
        self.fitted = fitted

    @property
    def inputs(self) -> list[str]:
        return list(dict.fromkeys([*super().inputs, self.fitted.by]))

    @functools.cached_property
    def table(self) -> pl.DataFrame:
        """Every group's coefficients, with errors, tests and intervals: a row a term."""
        return group_results.tidy_table(self.fitted)

    def __getitem__(self, key: Any) -> Model:
        name = (
            str(key).upper()
            if isinstance(key, bool | np.bool_)
            else key
            if isinstance(key, str)
            else level_name(key)
        )
        return Model(self.fitted.member(self.fitted.index[name]))

    def __iter__(self) -> Iterator[Any]:
        return iter(group_results.typed_keys(list(self.fitted.index)))

    def __len__(self) -> int:
        return len(self.fitted.index)

    def to_dict(self) -> dict[str, Any]:
        return group_results.as_dict(self.fitted)

    def __repr__(self) -> str:
        return display.describe_groups(self.to_dict())

    def _repr_html_(self) -> str:
        return self.table._repr_html_()

    def _predictor(self, request: Request) -> prediction.Predictor:
        return functools.partial(group_results.predict_rows, self.fitted, request)

    def update(self, data: Any, *, client: Any = None, **reading: Any) -> GroupedModel:
        """New models of the old rows and these. New groups are added."""
        by = self.fitted.by
        groups, notes = grouping.gather_groups(self._more(data, reading, client, by), by, client)
        more = replace(self.fitted, groups=groups, notes=notes)
        return GroupedModel(merging.merge_groups([self.fitted, more]))


def wrap(fitted: Fitted | GroupFit) -> Model | GroupedModel:
    return Model(fitted) if isinstance(fitted, Fitted) else GroupedModel(fitted)


def _frame(columns: dict[str, Any]) -> pl.DataFrame:
    import polars as pl

    return pl.DataFrame(columns, nan_to_null=True)
