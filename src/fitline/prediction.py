"""Predict for new rows, and score predictions against what happened."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fitline.base.arrays import Floats
from fitline.base.errors import FitlineError, quote, require_choice, require_within
from fitline.design.recipe import Recipe, Rows
from fitline.fitted import Fitted
from fitline.formula.arithmetic import INVERSES
from fitline.inference import critical_t
from fitline.passes import loop
from fitline.results import dropped_notes
from fitline.sources.batch import Batch, Source
from fitline.summary.block import Block
from fitline.summary.summary import Summary

Columns = dict[str, Any]
Predictor = Callable[[Block, Rows], Columns]  # the columns of `Request.columns`, for usable rows


@dataclass(frozen=True)
class Request:
    """What to predict."""

    interval: str | None = None
    level: float | None = None  # the model's own if None
    original_units: bool = False

    def __post_init__(self) -> None:
        require_within("The level", self.level, 0, 1)
        if self.interval is not None:
            require_choice("The interval", self.interval, ["confidence", "prediction"])
        elif self.level is not None:
            raise FitlineError("A level has no effect without an interval.")

    @property
    def columns(self) -> list[str]:
        return ["prediction", *(["low", "high"] if self.interval else []), "extrapolated"]

    def units(self, recipe: Recipe) -> Callable[[Floats], Floats]:
        """The map from the scale of the formula's left side to the one asked for."""
        response = recipe.formula.responses[0]
        if not self.original_units or response.kind == "name":
            return lambda values: values
        if response.text not in INVERSES or response.children[0].kind != "name":
            raise FitlineError(
                f"Predictions of {quote(response)} cannot be turned back. That works for "
                f"{', '.join(INVERSES)} of a column."
            )
        return INVERSES[response.text]


def scale_notes(recipe: Recipe, request: Request) -> list[str]:
    """Say what scale predictions are on, if the response was transformed."""
    response = recipe.formula.responses[0]
    if response.kind == "name":
        return []
    if request.original_units:
        return [
            f"Predictions are turned back from {quote(response)}, so they are medians, not means."
        ]
    return [f"Predictions are of {quote(response)}, not in the original units."]


def predict_rows(fitted: Fitted, request: Request, block: Block, rows: Rows) -> Columns:
    """The `Predictor` of a single model."""
    outside = fitted.design.check_levels(block, rows)
    for name in fitted.recipe.formula.predictors:
        if name in fitted.recipe.range_index:
            low, high = map(np.float64, fitted.evidence.range(name))
            outside |= (rows.columns[name] < low) | (rows.columns[name] > high)
    values, errors = np.empty(block.height), np.empty(block.height)
    for chunk, x in fitted.design.chunks(block, fitted.moments.origin):
        values[chunk] = fitted.line.slopes @ x + fitted.line.height
        if request.interval:
            errors[chunk] = fitted.deviation(x.T @ fitted.exact.basis)
    if not request.interval:
        return {"prediction": values, "extrapolated": outside}
    if request.interval == "prediction":
        errors = np.hypot(errors, np.sqrt(fitted.variance))
    margins = critical_t(fitted.df_tests, request.level or fitted.level) * errors
    return {
        "prediction": values,
        "low": values - margins,
        "high": values + margins,
        "extrapolated": outside,
    }


def predict_matrix(fitted: Fitted, matrix: Floats) -> Floats:
    """Predictions from an array whose columns are the terms themselves."""
    first, line = fitted.moments.intercept, fitted.line
    origin, slopes = fitted.moments.origin[first:], line.slopes[first:]
    step, values = 1 + 2**15 // (1 + len(slopes)), np.empty(len(matrix))
    for start in range(0, len(matrix), step):
        values[start : start + step] = (matrix[start : start + step] - origin) @ slopes
    return values + line.height


def require_intervals(fitted: Fitted) -> None:
    if not fitted.solution.is_least_squares:
        raise FitlineError(
            "Intervals hold only for least-squares coefficients, and these are penalised or "
            "have not converged. Fit with the exact method."
        )


def predict_batch(
    recipe: Recipe, predictor: Predictor, request: Request, names: Sequence[str], batch: Batch
) -> Columns:
    """One entry for each row of the batch: NaN where a predictor is missing."""
    block, rows = recipe.read(replace(batch, columns={name: batch.columns[name] for name in names}))
    found, units = predictor(block, rows), request.units(recipe)
    columns: Columns = {}
    for name in request.columns:
        flag = name == "extrapolated"
        columns[name] = found[name] if flag else units(found[name])
        if rows.kept is not None:
            usable, columns[name] = columns[name], np.full(batch.height, False if flag else np.nan)
            columns[name][rows.kept] = usable
    return columns


@dataclass(frozen=True)
class Errors:
    """Sums of prediction errors, and a summary of the response for its variance."""

    absolute: float
    squared: float
    response: Summary

    def __add__(self, other: Errors) -> Errors:
        return Errors(
            self.absolute + other.absolute,
            self.squared + other.squared,
            self.response + other.response,
        )


def score(
    recipe: Recipe, predictor: Predictor, source: Source, meanings: Mapping[str, Any]
) -> Columns:
    """Unweighted errors, on the scale of the formula's left side."""

    def task(batch: Batch) -> Errors:
        block, rows = recipe.read(batch)
        errors = block.numbers[-1] - predictor(block, rows)["prediction"]
        response = Block(block.numbers[-1:], block.rounding[-1:], dropped=block.dropped)
        return Errors(float(np.abs(errors).sum()), float(errors @ errors), Summary.of(response))

    outcome = loop.run(task, source, meanings)
    errors, n = outcome.result, outcome.result.response.n
    if not n:
        raise FitlineError("There is no complete row to score.")
    varies = errors.response.low[0] < errors.response.high[0]
    return {
        "n": n,
        "n_missing": errors.response.dropped.missing,
        "rmse": float(np.sqrt(errors.squared / n)),
        "mae": errors.absolute / n,
        "r_squared": 1 - errors.squared / float(errors.response.gram.centred()[0, 0])
        if varies
        else None,
        "notes": [
            *outcome.remarks.notes,
            *dropped_notes(errors.response.dropped),
            *scale_notes(recipe, Request()),
        ],
    }
