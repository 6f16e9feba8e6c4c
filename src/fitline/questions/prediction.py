"""Predict for new rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from fitline.base.arrays import Floats, Integers, positive
from fitline.base.errors import FitlineError, count, listing, quote, require_choice, require_within
from fitline.design.arrays import is_array, reopen
from fitline.design.recipe import Recipe, Role
from fitline.estimate.estimate import Estimate
from fitline.estimate.fit import Fit
from fitline.estimate.groups import GroupedFit, split
from fitline.formula.functions import FUNCTIONS, Inverse, function_of
from fitline.passes import loop
from fitline.sources.batch import Batch, Meaning, Source
from fitline.summary.block import Block
lazy from fitline.design.rows import Rows
lazy from fitline.estimate.inference import critical_t
lazy from fitline.questions.extrapolation import is_outside, is_undetermined

Interval = Literal["confidence", "prediction"]
Unseen = Literal["error", "gap"]
Columns = dict[str, Any]
INPUTS = (Role.PREDICTOR, Role.ABSORBED, Role.GROUP)
UNSEEN = "(unseen)"  # the column that marks rows with a level or a group that was not fitted


@dataclass(frozen=True)
class Request:
    """What to predict."""

    interval: Interval | None = None
    level: float | None = None  # the model's own if None
    original_units: bool = False
    marked: bool = False  # with the column `extrapolated`
    unseen: Unseen = "error"

    def __post_init__(self) -> None:
        require_choice("--unseen", self.unseen, ["error", "gap"])
        require_within("--level", self.level, 0, 1)
        if self.interval is not None:
            require_choice("--interval", self.interval, ["confidence", "prediction"])
        elif self.level is not None:
            raise FitlineError("--level has no effect without --interval.")

    @property
    def roles(self) -> tuple[Role, ...]:
        """Of the columns that this reads."""
        return (*INPUTS, Role.WEIGHT) if self.interval == "prediction" else INPUTS

    @property
    def advice(self) -> str | None:
        """With which to refuse a level that was not fitted; None if it is let through."""
        return " To leave such rows empty, give --unseen gap." if self.unseen == "error" else None

    def empty(self, height: int) -> Columns:
        """The columns that this gives, for rows that have no prediction."""
        names = ["prediction", "low", "high"] if self.interval else ["prediction"]
        columns: Columns = {name: np.full(height, np.nan) for name in names}
        if self.marked:
            columns["extrapolated"] = np.zeros(height, bool)
        return columns | {UNSEEN: np.zeros(height, bool)}

    def units(self, recipe: Recipe) -> Inverse:
        """The map from the scale of the formula's left side to the one asked for."""
        response = recipe.formula.response
        if not self.original_units or response.kind == "name":
            return Inverse(lambda values: values, "{0}")
        inverse = function_of(response).inverse
        if inverse is None or response.children[0].kind != "name":
            known = ", ".join(name for name, function in FUNCTIONS.items() if function.inverse)
            raise FitlineError(
                f"Predictions of {quote(response)} cannot be turned back. That works for "
                f"{known} of a column."
            )
        return inverse


def scale_notes(fit: Fit | GroupedFit, request: Request, hint: str = "") -> list[str]:
    """Say what is predicted, unless it is the mean of a column."""
    response, centre = fit.recipe.formula.response, fit.solver.centre
    said = [] if centre == "mean" else [f"Each prediction is a {centre}."]
    if response.kind == "name":
        return said
    if not request.original_units:
        return [*said, f"Predictions are of {quote(response)}, not in the original units.{hint}"]
    return said or [
        f"Predictions are turned back from {quote(response)}, so they are medians, not means."
    ]


def unseen_notes(rows: int) -> list[str]:
    if not rows:
        return []
    return [f"No prediction for {count(rows, 'row')} with a level that was not fitted."]


def open_inputs(
    fit: Fit | GroupedFit,
    data: Any,
    request: Request,
    reading: Mapping[str, Any],
    keep: Sequence[str] = (),
) -> Source:
    """New data, which must have the weights too if the interval depends on them."""
    recipe, inputs = fit.recipe.only(*request.roles), fit.recipe.only(*INPUTS).meanings
    needed = [name for name in recipe.meanings if name not in inputs]
    if needed and is_array(data) and not isinstance(data, tuple):
        raise lacks_weights(needed)
    source = reopen(recipe, data, reading, also=keep)
    require_weight_columns(source, recipe, inputs)
    return source


def require_weight_columns(source: Source, recipe: Recipe, inputs: Mapping[str, Meaning]) -> None:
    """Say why they are needed, if a table has the inputs but not the recipe's other columns."""
    needed = [name for name in recipe.meanings if name not in inputs]
    if needed and (table := getattr(source, "first", None)):
        table.positions(list(inputs))
        try:
            table.positions(needed)
        except FitlineError:
            raise lacks_weights(needed) from None


def lacks_weights(columns: Sequence[str]) -> FitlineError:
    return FitlineError(
        "A prediction interval of a weighted model depends on the new row's weight. Give "
        f"{listing(columns)} with the predictors, or ask for a confidence interval."
    )


def predict(
    fit: Fit | GroupedFit, source: Source, request: Request, keep: Sequence[str] = ()
) -> Iterator[loop.Outcome[Columns]]:
    """A batch at a time: the columns in `keep`, then an entry for each row, NaN if it has a gap."""
    recipe, weighted = fit.recipe.only(*INPUTS), fit.recipe.only(*request.roles)
    units = request.units(recipe).apply
    if request.interval and isinstance(fit, Fit):
        _require_intervals(fit, request)

    def task(batch: Batch) -> Columns:
        block, rows = recipe.read(batch)
        if (weights := weighted.weights_of(batch)) is not None:
            Rows.of(batch).require_weights(weights, ~np.isnan(weights.values))
            kept = weights.values if rows.kept is None else weights.values[rows.kept]
            block = replace(block, weights=kept)
        columns = predict_rows(fit, request, block, rows)
        for name in columns.keys() - {"extrapolated", UNSEEN}:
            columns[name] = units(columns[name])
        if rows.kept is not None:
            columns = fill(request.empty(batch.height), rows.kept, columns)
        return {name: batch.columns[name] for name in keep} | columns

    return loop.each(task, source, dict.fromkeys(keep, Meaning("text")) | weighted.meanings)


def predict_rows(fit: Fit | GroupedFit, request: Request, block: Block, rows: Rows) -> Columns:
    """For usable rows, on the scale of the formula's left side."""
    if isinstance(fit, Fit):
        return _predict(fit, request, block, rows)
    places, columns = fit.places(rows, request.advice), request.empty(rows.height)
    apart = places >= 0
    columns[UNSEEN] = ~apart
    stacks = fit.solver.vectorised and not (fit.covariances or request.interval or block.indicators)
    if stacks and apart.all():
        ((members, stack),) = fit.parts
        group = np.searchsorted(members, places)
        columns = _predict(stack, request, block, rows, group)
        apart = (stack.estimate.aliased.sum(-1) > 0)[group] & request.marked
    chosen = np.flatnonzero(apart)
    for place, share in split(places[chosen]):
        own = chosen[share]
        fill(columns, own, _predict(fit.member(place), request, block.take(own), rows.take(own)))
    return columns


def _predict(
    fit: Fit, request: Request, block: Block, rows: Rows, group: Integers | None = None
) -> Columns:
    """For a stack of fits, `group` says which is each row's."""
    estimate, covariance = fit.estimate, fit.covariance
    unseen, novel = fit.design.check_levels(block, rows, request.advice)
    if (absorption := estimate.absorption) is not None:
        block = absorption.placed(block, rows, request.advice)
        unseen |= np.minimum.reduce(block.effect_codes()) < 0
        if request.marked:
            novel |= absorption.linkage.are_apart(block.effect_codes())
    values, errors = np.empty(block.height), np.empty(block.height)
    for chunk, terms in fit.design.chunks(block, estimate.moments.origin, group):
        line, x = estimate.line if group is None else estimate.line[group[chunk]], terms
        if absorption is not None:  # what the effects leave of a response of zero is minus theirs
            x, left = absorption.within(x, np.zeros(x.shape[1]), block, chunk)
            line = replace(line, height=-left)
        values[chunk] = line.rise(x) + line.height
        if request.interval:
            errors[chunk] = covariance.deviation(x.T @ estimate.basis)
        if request.marked and group is None:
            novel[chunk] |= is_undetermined(estimate, x)
    if block.offset is not None:
        values += block.offset
    values[unseen] = np.nan
    columns: Columns = {"prediction": values}
    if request.interval:
        _require_intervals(fit, request)
        if request.interval == "prediction":
            weights = 1.0 if block.weights is None else positive(block.weights)
            errors = np.hypot(errors, np.sqrt(estimate.error_variance / weights))
        margins = critical_t(positive(covariance.df), request.level or fit.level) * errors
        columns |= {"low": values - margins, "high": values + margins}
    if request.marked:
        columns["extrapolated"] = (novel | is_outside(fit.sample, block, rows, group)) & ~unseen
    return columns | {UNSEEN: unseen}


def fill(columns: Columns, rows: Integers, values: Columns) -> Columns:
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


def _require_intervals(fit: Fit, request: Request) -> None:
    estimate = fit.estimate
    if estimate.absorption is not None:
        raise FitlineError(
            "Absorbed effects have no standard errors, so their predictions have no intervals. "
            "For those, fit the levels as terms, with factor()."
        )
    if estimate.has_own_errors and request.interval == "prediction":
        raise FitlineError(
            f"A fit by {fit.solver.title} does not say how new rows will scatter. Ask for a "
            "confidence interval, or fit a low and a high quantile."
        )
    if estimate.has_own_errors and not fit.covariance.df:
        raise FitlineError("Most rows lie exactly on the fit, so it has no intervals.")
    if not estimate.has_errors:
        raise FitlineError(
            "Intervals hold only for least-squares coefficients, and these are penalised or "
            "have not converged. Fit with the exact method."
        )
