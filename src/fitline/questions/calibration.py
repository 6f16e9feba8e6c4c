"""Read a fitted curve backwards: given the response, find one predictor.

Ordinary predictions trace the curve on a grid, and the nearest points are moved onto its turns.
Between two points it then only rises or falls, so each solution shows as a change of sign.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
lazy from scipy.optimize.elementwise import find_minimum, find_root

from fitline.base import limits
from fitline.base.arrays import Floats, Integers, Mask
from fitline.base.errors import FitlineError, listing, quote
from fitline.design.arrays import is_array, reopen
from fitline.design.evaluation import Evaluator, columns_of
from fitline.design.recipe import Recipe, Role
from fitline.design.rows import Rows
from fitline.estimate.fit import Fit
from fitline.estimate.groups import GroupedFit, split
from fitline.formula.functions import is_date_part
from fitline.passes import loop
from fitline.questions.prediction import (
    INPUTS,
    UNSEEN,
    Columns,
    Request,
    fill,
    predict_rows,
    require_weight_columns,
)
from fitline.sources.batch import Batch, Labels, Meaning, Source, match_columns

# Like UNSEEN, these columns mark rows for the notes, and are not output.
UNBOUNDED, BEYOND, ELSEWHERE = MARKS = "(unbounded)", "(beyond)", "(elsewhere)"
STEPS = 256  # of the grid, across the fitted range
ROWS_AT_ONCE, POINTS_AT_ONCE = 2**11, 2**15
ROUNDING = 1e-14  # of a prediction, relative to its size


@dataclass(frozen=True)
class Calibration:
    """A request to solve a fit for one of its columns."""

    fit: Fit | GroupedFit
    request: Request
    column: str

    @staticmethod
    def of(fit: Fit | GroupedFit, request: Request, name: str) -> Calibration:
        names = fit.recipe.formula.predictors
        if name in fit.recipe.formula.outcomes:
            raise FitlineError(
                f"--solve-for takes a predictor, and {quote(name)} is in the response."
            )
        if not names:
            raise FitlineError("--solve-for takes a predictor, and this model has none.")
        (place,) = match_columns([str(name).strip("`")], names, "the model's predictors").values()
        _require_curve(fit.recipe, names[place])
        return Calibration(fit, request, names[place])

    def given(self, *roles: Role) -> Recipe:
        """The recipe that reads the response and the columns in these roles, but the unknown."""
        recipe = self.fit.recipe.only(Role.RESPONSE, *roles)
        meanings = {name: each for name, each in recipe.meanings.items() if name != self.column}
        return replace(recipe, meanings=meanings)

    def open(self, data: Any, reading: Mapping[str, Any], keep: Sequence[str] = ()) -> Source:
        recipe = self.given(*self.request.roles)
        if is_array(data):
            if len(recipe.meanings) > 1:
                raise FitlineError(f"Give a table of {listing(recipe.meanings)}, not an array.")
            data = dict.fromkeys(recipe.meanings, np.atleast_1d(data))
        source = reopen(recipe, data, reading, also=keep)
        require_weight_columns(source, recipe, self.given(*INPUTS).meanings)
        return source

    def empty(self, height: int) -> Columns:
        marks = {name: np.zeros(height, bool) for name in MARKS}
        return self.request.empty(height) | {"solutions": np.full(height, "unknown")} | marks

    def solve(self, source: Source, keep: Sequence[str] = ()) -> Iterator[loop.Outcome[Columns]]:
        """A batch at a time, as `predict` gives them, and with the column `solutions`."""
        needed, meanings = self.given(*INPUTS), self.given(*self.request.roles).meanings

        def task(batch: Batch) -> Columns:
            columns, usable = self.empty(batch.height), needed.usable(batch)
            kept = np.arange(batch.height) if usable.kept is None else usable.kept
            rows = Rows(
                {name: batch.columns[name] for name in meanings}, batch.height, batch.locator
            )
            for fit, own in self._members(rows, kept):
                if fit is None:
                    columns[UNSEEN][own] = True
                    continue
                for chunk in np.split(own, range(ROWS_AT_ONCE, len(own), ROWS_AT_ONCE)):
                    curves = Curves(fit, self.request, self.column, rows.take(chunk))
                    fill(columns, chunk, _solve(curves))
            return {name: batch.columns[name] for name in keep} | columns

        return loop.each(task, source, dict.fromkeys(keep, Meaning("text")) | meanings)

    def _members(self, rows: Rows, kept: Integers) -> Iterator[tuple[Fit | None, Integers]]:
        """Each fit with its rows. A group that was not fitted has None."""
        if isinstance(self.fit, GroupedFit):
            places = self.fit.places(rows.take(kept), self.request.advice)
            for code, share in split(places + 1):
                yield self.fit.member(code - 1) if code else None, kept[share]
        elif len(kept):
            yield self.fit, kept


def _require_curve(recipe: Recipe, column: str) -> None:
    formula, refusal = recipe.formula, f"Cannot solve for {quote(column)}"
    factors = [v for v in formula.variables if v.as_factor and not v.expressions[0].is_condition]
    labels = [name for factor in factors for name in factor.expressions[0].names()]
    if recipe.meanings[column].kind == "category" or column in labels + formula.absorbed_columns:
        raise FitlineError(f"{refusal}: the model takes it as a category, not as a number.")
    for node in (node for expression in formula.right_side for node in expression.walk()):
        is_wave = node.kind == "call" and node.text in ("sin", "cos")
        if (is_wave or is_date_part(node)) and column in node.names():
            raise FitlineError(f"{refusal}: {quote(node)} takes the same value again and again.")


@dataclass(frozen=True)
class Curves:
    """For each row, the prediction and its band as functions of one column."""

    fit: Fit
    request: Request
    column: str
    rows: Rows

    @cached_property
    def recipe(self) -> Recipe:
        return self.fit.recipe.only(*INPUTS)

    def at(self, x: Floats, row: Integers) -> Columns:
        """The prediction for each of these rows at its x. NaN where a term is undefined."""
        rows = self.rows.take(row)
        rows = replace(rows, columns=rows.columns | {self.column: x})
        defined = np.flatnonzero(self._is_defined(rows))
        rows = rows.take(defined)
        batch = Batch(rows.columns, rows.height, rows.locator)
        block = self.recipe.block(rows, batch)
        if self.request.interval == "prediction" and (weights := self.fit.recipe.weights_of(batch)):
            if self.column not in self.fit.recipe.roles[Role.WEIGHT]:
                rows.require_weights(weights, ~np.isnan(weights.values))
            block = replace(block, weights=weights.values)
        found = predict_rows(self.fit, self.request, block, rows)
        return fill(self.request.empty(len(x)), defined, found)

    def _is_defined(self, rows: Rows) -> Mask:
        recipe, defined = self.recipe, np.ones(rows.height, bool)
        evaluator = Evaluator(rows, recipe.learned)
        products = [(node,) for node in recipe.formula.right_side] + recipe.term_products
        for product in {*products, *(slot.product for slot in recipe.term_slots)}:
            if self.column in columns_of(product):
                size = np.prod(np.broadcast_arrays(*(evaluator.value(n).hi for n in product)), 0)
                defined &= np.abs(size) < limits.LARGEST_VALUE
        return defined

    def trace(self, name: str, grid: Floats) -> tuple[Floats, Floats]:
        """Points x, and the column `name` at them: a row of each for each row of data."""

        def height(x: Floats, row: Integers) -> Floats:
            return np.asarray(self.at(x, row)[name])

        first, alike = self._distinct()
        x = np.tile(grid, (len(first), 1))
        cuts = range(POINTS_AT_ONCE, x.size, POINTS_AT_ONCE)
        parts = map(
            height, np.split(x.ravel(), cuts), np.split(first.repeat(len(grid)), cuts), strict=True
        )
        y = np.concatenate(list(parts)).reshape(x.shape)

        # Where the curve ends, as sqrt(x) does at 0, the first point beyond moves onto that end.
        curve, k = np.nonzero(np.diff(np.isnan(y)))
        ends = x[curve, k], x[curve, k + 1]
        edge = _root(lambda x, row: np.isnan(height(x, row)) - 0.5, *ends, first[curve])
        k += ~np.isnan(y[curve, k])
        x[curve, k] = np.where(edge.f_bracket[0] < 0, *edge.bracket)
        y[curve, k] = height(x[curve, k], first[curve])

        slopes = np.sign(np.diff(y))
        curve, k = np.nonzero(slopes[:, :-1] * (slopes[:, :-1] - slopes[:, 1:]) > 0)
        turn = find_minimum(
            lambda x, row, sign: sign * height(x, row),
            (x[curve, k], x[curve, k + 1], x[curve, k + 2]),
            args=(first[curve], -slopes[curve, k]),
            tolerances={"xrtol": ROUNDING, "frtol": ROUNDING / 10},
        )
        x[curve, k + 1] = np.where(np.isnan(turn.x), x[curve, k + 1], turn.x)
        y[curve, k + 1] = height(x[curve, k + 1], first[curve])
        order = alike[:, None], np.argsort(x)[alike]
        return x[order], y[order]

    def _distinct(self) -> tuple[Integers, Integers]:
        """A row for each different curve, and which of those each row has."""
        names = self.fit.recipe.only(*self.request.roles).meanings.keys() - {self.column}
        columns = [self.rows.columns[name] for name in names]
        keys = [column.codes if isinstance(column, Labels) else column for column in columns]
        table = np.column_stack([np.zeros(self.rows.height), *keys])
        return np.unique(table, axis=0, return_index=True, return_inverse=True)[1:]


def _root(function: Callable[..., Floats], left: Floats, right: Floats, row: Integers) -> Any:
    return find_root(function, (left, right), args=(row,), maxiter=150)


def _grid(recipe: Recipe, low: float, high: float) -> Floats:
    """Even steps, and more points wherever a curve can bend within one of those."""
    width = high - low
    margins = width * np.geomspace(1e-7, 0.5 / STEPS, 8)
    points = [np.linspace(low, high, STEPS + 1), low + margins, high - margins]
    if high > 10 * low > 0:
        points.append(np.geomspace(low, high, 68))
    nodes = (node for expression in recipe.formula.right_side for node in expression.walk())
    breaks = np.array([node.value for node in nodes if node.kind == "number"])
    points += [sign * breaks + side * 1e-8 * width for sign in (-1, 1) for side in (-1, 1)]
    for knots in recipe.learned.values():
        points.append(np.linspace(knots[:-1], knots[1:], 12)[1:-1].ravel())
    grid = np.unique(np.concatenate(points))
    return grid[(low <= grid) & (grid <= high)]


def _solve(curves: Curves) -> Columns:
    fit, request, rows = curves.fit, curves.request, curves.rows
    low, high = map(float, fit.sample.range(curves.column))
    grid = _grid(fit.recipe, low, high)
    target = Evaluator(rows, fit.recipe.learned).value(fit.recipe.formula.response).hi
    with np.errstate(all="ignore"):
        plain = replace(curves, request=Request(unseen=request.unseen))
        x, count = _solutions(plain, grid, np.where(np.isfinite(target), target, np.nan))
        columns = curves.at(np.where(count == 1, x, low), np.arange(rows.height))
        columns["prediction"] = np.where(count == 1, x, np.nan)
        words = np.array(["none", "one", "several"])[count.clip(max=2)]
        columns["solutions"] = np.where(columns[UNSEEN], "unknown", words)
        if request.marked:
            columns["extrapolated"] &= count == 1
        if request.interval:
            chosen = np.flatnonzero((count == 1) & ~np.isnan(columns["low"]))
            columns |= {name: np.full(rows.height, np.nan) for name in ("low", "high")}
            columns |= {name: np.zeros(rows.height, bool) for name in MARKS}
            if len(chosen):
                bands = Curves(
                    fit, replace(request, marked=False), curves.column, rows.take(chosen)
                )
                fill(columns, chosen, _interval(bands, grid, target[chosen], x[chosen]))
    return columns


def _solutions(curves: Curves, grid: Floats, target: Floats) -> tuple[Floats, Integers]:
    """For each row, an x at which the curve has the target's height, and how many there are."""

    def miss(x: Floats, row: Integers) -> Floats:
        return np.asarray(curves.at(x, row)["prediction"] - target[row])

    x, y = curves.trace("prediction", grid)
    typical = np.median(np.nan_to_num(np.abs(y[:, :: STEPS // 16])), axis=1)
    rounding, misses = ROUNDING * (np.abs(target) + typical), y - target[:, None]

    # Neighbouring points on the target are one solution, unless they make a level stretch.
    hits = np.abs(misses) <= rounding[:, None]
    joined = hits[:, :-1] & hits[:, 1:]
    is_level = np.sum(np.diff(x), axis=1, where=joined) >= (grid[-1] - grid[0]) / STEPS
    count = hits.sum(1) - joined.sum(1) + (is_level & hits.any(1))
    found = x[np.arange(len(x)), np.where(hits, np.abs(misses), np.inf).argmin(1)]

    signs = np.where(hits, 0, np.sign(misses))
    row, k = np.nonzero(signs[:, :-1] * signs[:, 1:] < 0)
    root = _root(miss, x[row, k], x[row, k + 1], row)
    # The sign also changes where the curve jumps over the target, and there the miss stays large.
    precision = 1e-6 + 8 * np.spacing(np.abs(root.x)) / (x[row, k + 1] - x[row, k])
    real = np.abs(root.f_x) <= precision * np.abs(y[row, k + 1] - y[row, k]) + rounding[row]
    found[row[real]] = root.x[real]
    return found, count + np.bincount(row[real], minlength=len(x))


def _interval(curves: Curves, grid: Floats, target: Floats, solution: Floats) -> Columns:
    """The nearest x on each side of the solution at which the target leaves the band."""

    def excess(x: Floats, row: Integers) -> Floats:
        band = curves.at(x, row)
        return np.asarray(np.maximum(band["low"] - target[row], target[row] - band["high"]))

    low, high = grid[0], grid[-1]
    far = (high - low) * np.geomspace(1 / STEPS, 1e12, 96)
    grid = np.concatenate([low - far[::-1], grid, high + far])
    before, after = np.full(len(target), -np.inf), np.full(len(target), np.inf)
    crossings = np.zeros(len(target), int)  # of the band's edges, within the fitted range
    for name, is_past in (("low", np.greater), ("high", np.less)):
        x, y = curves.trace(name, grid)
        outside, is_left = is_past(y, target[:, None]), x < solution[:, None]
        before = np.maximum(before, x.max(1, where=outside & is_left, initial=-np.inf))
        after = np.minimum(after, x.min(1, where=outside & ~is_left, initial=np.inf))
        crossings += (np.diff(outside) & (low <= x[:, :-1]) & (x[:, 1:] <= high)).sum(1)

    ends = {}
    for name, stop in (("low", before), ("high", after)):
        row = np.flatnonzero(np.isfinite(stop))
        root = _root(excess, np.minimum(solution, stop)[row], np.maximum(solution, stop)[row], row)
        ends[name] = np.full(len(target), np.nan)
        is_exact = excess(solution[row], row) >= 0  # the band has no width
        ends[name][row] = np.where(is_exact, solution[row], root.x)
    return ends | {
        UNBOUNDED: np.isnan(ends["low"]) | np.isnan(ends["high"]),
        BEYOND: (ends["low"] < low) | (ends["high"] > high),
        ELSEWHERE: crossings > np.sum([before >= low, after <= high], axis=0),
    }
