"""Predict for new rows."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from fitline.base.arrays import Floats, Integers
from fitline.base.errors import FitlineError, quote, require_choice, require_within
from fitline.design.recipe import Recipe, Role
from fitline.design.rows import Rows
from fitline.estimate.estimate import Estimate
from fitline.estimate.fit import Fit
from fitline.estimate.groups import GroupedFit, split
from fitline.estimate.inference import critical_t
from fitline.formula.functions import FUNCTIONS, function_of
from fitline.passes import loop
from fitline.questions.extrapolation import is_outside, is_undetermined
from fitline.sources.batch import Batch, Meaning, Source
from fitline.summary.block import Block

Interval = Literal["confidence", "prediction"]
Columns = dict[str, Any]
INPUTS = (Role.PREDICTOR, Role.GROUP)


@dataclass(frozen=True)
class Request:
    """What to predict."""

    interval: Interval | None = None
    level: float | None = None  # the model's own if None
    original_units: bool = False
    marked: bool = False  # with the column `extrapolated`

    def __post_init__(self) -> None:
        require_within("--level", self.level, 0, 1)
        if self.interval is not None:
            require_choice("--interval", self.interval, ["confidence", "prediction"])
        elif self.level is not None:
            raise FitlineError("--level has no effect without --interval.")

    def empty(self, height: int) -> Columns:
        """The columns that this gives, for rows that have no prediction."""
        names = ["prediction", "low", "high"] if self.interval else ["prediction"]
        columns: Columns = {name: np.full(height, np.nan) for name in names}
        if self.marked:
            columns["extrapolated"] = np.zeros(height, bool)
        return columns

    def units(self, recipe: Recipe) -> Callable[[Floats], Floats]:
        """The map from the scale of the formula's left side to the one asked for."""
        response = recipe.formula.response
        if not self.original_units or response.kind == "name":
            return lambda values: values
        inverse = function_of(response).inverse
        if inverse is None or response.children[0].kind != "name":
            known = ", ".join(name for name, function in FUNCTIONS.items() if function.inverse)
            raise FitlineError(
                f"Predictions of {quote(response)} cannot be turned back. That works for "
                f"{known} of a column."
            )
        return inverse


def scale_notes(recipe: Recipe, request: Request) -> list[str]:
    """Say what scale predictions are on, if the response was transformed."""
    response = recipe.formula.response
    if response.kind == "name":
        return []
    if request.original_units:
        return [
            f"Predictions are turned back from {quote(response)}, so they are medians, not means."
        ]
    return [f"Predictions are of {quote(response)}, not in the original units."]


def predict(
    fit: Fit | GroupedFit, source: Source, request: Request, keep: Sequence[str] = ()
) -> Iterator[loop.Outcome[Columns]]:
    """A batch at a time: the columns in `keep`, then an entry for each row, NaN if it has a gap."""
    recipe = fit.recipe.only(*INPUTS)
    units = request.units(recipe)
    if request.interval and isinstance(fit, Fit):
        _require_intervals(fit.estimate)

    def task(batch: Batch) -> Columns:
        inputs = {name: batch.columns[name] for name in recipe.meanings}
        block, rows = recipe.read(replace(batch, columns=inputs))
        columns = predict_rows(fit, request, block, rows)
        for name in columns.keys() - {"extrapolated"}:
            columns[name] = units(columns[name])
        if rows.kept is not None:
            columns = _fill(request.empty(batch.height), rows.kept, columns)
        return {name: batch.columns[name] for name in keep} | columns

    return loop.each(task, source, dict.fromkeys(keep, Meaning("text")) | recipe.meanings)


def predict_rows(fit: Fit | GroupedFit, request: Request, block: Block, rows: Rows) -> Columns:
    """For usable rows, on the scale of the formula's left side."""
    if isinstance(fit, Fit):
        return _predict(fit, request, block, rows)
    places, columns = fit.places(rows), request.empty(rows.height)
    apart = np.ones(rows.height, bool)
    if fit.solver.vectorised and not (fit.covariances or request.interval or block.indicators):
        ((members, stack),) = fit.parts
        group = np.searchsorted(members, places)
        columns = _predict(stack, request, block, rows, group)
        apart = (stack.estimate.aliased.sum(-1) > 0)[group] & request.marked
    chosen = np.flatnonzero(apart)
    for place, share in split(places[chosen]):
        own = chosen[share]
        _fill(columns, own, _predict(fit.member(place), request, block.take(own), rows.take(own)))
    return columns


def _predict(
    fit: Fit, request: Request, block: Block, rows: Rows, group: Integers | None = None
) -> Columns:
    """For a stack of fits, `group` says which is each row's."""
    estimate, covariance = fit.estimate, fit.covariance
    novel = fit.design.check_levels(block, rows)
    values, errors = np.empty(block.height), np.empty(block.height)
    for chunk, x in fit.design.chunks(block, estimate.moments.origin, group):
        line = estimate.line if group is None else estimate.line[group[chunk]]
        values[chunk] = line.rise(x) + line.height
        if request.interval:
            errors[chunk] = covariance.deviation(x.T @ estimate.basis)
        if request.marked and group is None:
            novel[chunk] |= is_undetermined(estimate, x)
    columns: Columns = {"prediction": values}
    if request.interval:
        _require_intervals(estimate)
        if request.interval == "prediction":
            errors = np.hypot(errors, np.sqrt(estimate.variance))
        margins = critical_t(covariance.df, request.level or fit.level) * errors
        columns |= {"low": values - margins, "high": values + margins}
    if request.marked:
        columns["extrapolated"] = novel | is_outside(fit.sample, block, rows, group)
    return columns


def _fill(columns: Columns, rows: Integers, values: Columns) -> Columns:
    for name, column in values.items():
        columns[name][rows] = column
    return columns


def predict_matrix(estimate: Estimate, matrix: Floats) -> Floats:
    """Predictions from an array whose columns are the terms themselves."""
    first, line = int(estimate.intercept), estimate.line
    origin, slopes = estimate.moments.origin[first:], line.slopes[first:]
    step, values = 1 + 2**15 // (1 + len(slopes)), np.empty(len(matrix))
    for start in range(0, len(matrix), step):
        values[start : start + step] = (matrix[start : start + step] - origin) @ slopes
    return values + line.height


def _require_intervals(estimate: Estimate) -> None:
    if not estimate.is_least_squares:
        raise FitlineError(
            "Intervals hold only for least-squares coefficients, and these are penalised or "
            "have not converged. Fit with the exact method."
        )
