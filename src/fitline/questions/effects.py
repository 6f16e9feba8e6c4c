"""What each predictor is worth: slopes, adjusted means and differences, from the summary alone."""

from collections.abc import Mapping
from typing import Any, NotRequired, TypedDict

import numpy as np

from fitline.base.arrays import Floats, plain
from fitline.base.errors import listing, quote
from fitline.estimate.fit import Fit
from fitline.formula import dates
from fitline.formula.functions import inputs
from fitline.sources.batch import Labels
lazy from fitline.estimate.inference import critical_t
lazy from fitline.questions.grid import Combinations, Grid


class Interval(TypedDict):
    estimate: float | None
    standard_error: float | None
    conf_low: float | None
    conf_high: float | None


class Slope(Interval):
    column: str
    given: dict[str, str]


class Mean(Interval):
    column: str
    level: str


class Difference(Mean):
    baseline: str


class EffectsResult(TypedDict):
    response: str
    centre: NotRequired[str]  # of the response, if it is not the mean
    level: float
    slopes: list[Slope]
    means: list[Mean]
    differences: list[Difference]
    held: dict[str, float | str]
    notes: list[str]


def measure(fit: Fit, combinations: Combinations, height: bool = False) -> dict[str, Floats]:
    """The keys of an `Interval`, with NaN for what the fit cannot determine.

    `height` says that these are predictions, and not slopes or differences.
    """
    estimate, (x, offset) = fit.estimate, combinations
    values = estimate.line.rise(x.T) + offset + (estimate.line.height if height else 0.0)
    values = np.where(estimate.determines(x), values, np.nan)
    errors = np.where(np.isnan(values), np.nan, fit.covariance.errors(estimate, x @ estimate.basis))
    margins = critical_t(fit.covariance.df, fit.level) * errors
    return {
        "estimate": values,
        "standard_error": errors,
        "conf_low": values - margins,
        "conf_high": values + margins,
    }


def effects(fit: Fit, at: Mapping[str, Any]) -> EffectsResult:
    grid = Grid.of(fit, at)

    def entries(heads: list[Any], combinations: Combinations, height: bool = False) -> list[Any]:
        found = plain(measure(fit, combinations, height))
        rows = (dict(zip(found, row, strict=True)) for row in zip(*found.values(), strict=True))
        return [head | row for head, row in zip(heads, rows, strict=True)]

    slopes, means, differences = [], [], []
    for node in grid.numbers:
        slopes += entries([{"column": node.title, "given": {}}], grid.average(slope_of=node))
        for other in grid.partners(node):
            givens = [{other.title: level} for level in grid.axes[other].levels]
            heads = [{"column": node.title, "given": given} for given in givens]
            slopes += entries(heads, grid.average(by=other, slope_of=node))
    for node in grid.categories:
        levels, each = grid.axes[node].levels, grid.average(by=node)
        names = [{"column": node.title, "level": level} for level in levels]
        if fit.estimate.absorption is None:
            means += entries(names, each, height=True)
        pairs = [name | {"baseline": levels[0]} for name in names[1:]]
        differences += entries(pairs, each.take(slice(1, None)) - each.take([0]))
    result: EffectsResult = {
        "response": str(fit.recipe.formula.response),
        "level": fit.level,
        "slopes": slopes,
        "means": means,
        "differences": differences,
        "held": held(grid),
        "notes": _notes(grid, [*slopes, *means, *differences]),
    }
    if fit.estimate.has_own_errors:
        result["centre"] = fit.solver.centre
    return result


def held(grid: Grid) -> dict[str, float | str]:
    """The value of each input that is not averaged over."""
    values: dict[str, float | str] = {}
    for node, axis in grid.axes.items():
        if axis.levels:
            if len(axis.levels) > 1 and axis.shares.max() == 1:
                values[node.title] = axis.levels[axis.shares.argmax()]
        elif isinstance(axis.values, Labels):
            values[node.title] = axis.values.levels[0]
        elif node.kind == "name" and grid.fit.recipe.meanings[node.text].kind == "date":
            values[node.title] = dates.spell(axis.values[0])
        else:
            values[node.title] = float(axis.values[0])
    return values


def _notes(grid: Grid, entries: list[Any]) -> list[str]:
    fit, notes = grid.fit, []
    formula, kinds = fit.recipe.formula, {n: m.kind for n, m in fit.recipe.meanings.items()}
    if formula.response.kind != "name":
        notes.append(f"Effects are on the scale of {quote(formula.response)}.")
    if formula.absorbed and grid.categories:
        notes.append("There are no adjusted means, since they rest on the absorbed effects.")
    if dated := [node.title for node in grid.numbers if kinds.get(node.title) == "date"]:
        notes.append(f"The slope of {listing(dated)} is for one day.")
    for node, axis in grid.axes.items():
        if not axis.levels and node.title in fit.recipe.range_index:
            low, high = fit.sample.range(node.title)
            if not low - 1e-12 * abs(low) <= axis.values[0] <= high + 1e-12 * abs(high):
                notes.append(f"{quote(node.title)} is held outside the range that was fitted.")
    conditions = (n for node in formula.right_side for n in node.walk() if n.kind == "compare")
    if steps := [c for c in dict.fromkeys(conditions) if {*inputs(c)} & {*grid.numbers}]:
        notes.append(f"Slopes leave out the step that the fit may take at {listing(steps)}.")
    if unknown := dict.fromkeys(entry["column"] for entry in entries if entry["estimate"] is None):
        notes.append(
            f"Some effects of {listing(unknown)} are undefined: terms are aliased, or levels "
            "never occur together, or the formula has no slope at the held values."
        )
    if not fit.estimate.has_errors:
        notes.append("Intervals hold only at the least-squares solution, so there are none.")
    elif fit.estimate.has_own_errors and not fit.covariance.df:
        notes.append("Most rows lie exactly on the fit, so there are no intervals.")
    elif any(e["standard_error"] is None and e["estimate"] is not None for e in entries):
        notes.append("Where there is no interval, too few rows or clusters bear on the effect.")
    return notes
