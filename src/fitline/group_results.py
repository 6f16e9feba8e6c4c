"""Fits by group as a table, as the dictionary that `--json` prints, and as predictions."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from fitline import prediction, results
from fitline.base.errors import count, listing
from fitline.design.recipe import Rows
from fitline.grouping import GroupFit
from fitline.summary.block import Block, Dropped

if TYPE_CHECKING:
    import polars as pl

COLUMNS = {
    "estimate": "coefficients",
    "standard_error": "standard_errors",
    **{name: name for name in ("t", "p", "conf_low", "conf_high", "n", "r_squared", "residual_sd")},
}


def typed_keys(keys: Sequence[str]) -> list[Any]:
    """The groups' names as numbers or booleans, if all of them are."""
    text = "\n".join(keys) + "\n"
    if re.fullmatch(r"(?:(?:0|-?[1-9][0-9]{0,17})\n)*+", text):
        return [int(key) for key in keys]
    if re.fullmatch(r"(?:-?(?:0|[1-9][0-9]{0,7})(?:\.[0-9]{0,7}[1-9])?\n)*+", text):
        return [float(key) for key in keys]
    return [key == "TRUE" for key in keys] if {*keys} <= {"TRUE", "FALSE"} else list(keys)


def tidy_table(fit: GroupFit) -> pl.DataFrame:
    """A Polars frame with a row for each group and term."""
    import polars as pl

    from fitline.sources.forks import require_polars

    require_polars()
    rank = np.zeros(len(fit.groups.keys), int)
    rank[list(fit.index.values())] = np.arange(len(fit.index))
    parts, order = [], []
    for family in fit.families:
        size, members = len(family.design.names), family.members
        found = fit.statistics(family) | {"n": fit.groups.stack.n[members]}
        columns: dict[str, Any] = {
            "term": pl.Series(family.design.names).gather(np.tile(np.arange(size), len(members)))
        }
        columns |= {
            name: found[key].ravel() if found[key].ndim > 1 else found[key].repeat(size)
            for name, key in COLUMNS.items()
        }
        parts.append(pl.DataFrame(columns, nan_to_null=True))
        order.append(rank[members].repeat(size))
    ranks, table = np.concatenate(order), pl.concat(parts)
    name = f"{fit.by} (group)" if fit.by in table.columns else fit.by
    table.insert_column(0, pl.Series(name, typed_keys(list(fit.index))).gather(ranks))
    return table[np.argsort(ranks, kind="stable")]


def as_dict(fit: GroupFit) -> dict[str, Any]:
    each = (
        _plain_results(fit)
        if fit.is_plain
        else {k: results.as_dict(fit.member(k)) for k in fit.index.values()}
    )
    keys = typed_keys(list(fit.index))
    groups = [
        {"group": {fit.by: key}} | each[k] for key, k in zip(keys, fit.index.values(), strict=True)
    ]
    notes = [*fit.notes, *results.dropped_notes(fit.groups.dropped)]
    if empty := [
        key
        for k, key in enumerate(fit.groups.keys)
        if key not in fit.index and fit.groups.lost[k].any()
    ]:
        notes.append(f"No usable rows, and so no fit, for {listing(empty)}.")
    if weak := [
        key
        for key, g in zip(keys, groups, strict=True)
        if None in g["standard_errors" if g["df_residual"] is not None else "coefficients"]
    ]:
        notes.append(
            "Too few rows or clusters, or collinear terms, leave values undefined in "
            f"{count(len(weak), 'group')}: {listing(weak)}."
        )
    if slow := [
        key for key, group in zip(keys, groups, strict=True) if group.get("converged") is False
    ]:
        notes.append(f"Descent has not converged in {count(len(slow), 'group')}: {listing(slow)}.")
    return {"groups": groups, "notes": notes}


def _plain_results(fit: GroupFit) -> dict[int, dict[str, Any]]:
    each, stack = {}, fit.groups.stack
    settings = results.settings(fit.solver, None, fit.level, fit.recipe)
    for family in fit.families:
        found, exact, design = results.strict(fit.statistics(family)), family.exact, family.design
        heading, level_notes = results.heading(design), results.level_notes(design)
        for row, place in enumerate(family.members.tolist()):
            dropped = Dropped(*fit.groups.lost[place].tolist())
            own = {key: values[row] for key, values in found.items()}
            notes = results.fit_notes(
                design.names,
                exact.aliased[row],
                own["df_residual"],
                exact.rss[row, 0],
                exact.tss[row, 0],
            )
            notes = [*results.dropped_notes(dropped), *level_notes, *notes]
            each[place] = (
                heading
                | results.counts(int(stack.n[place]), dropped)
                | own
                | settings
                | {"notes": notes}
            )
    return each


def predict_rows(
    fit: GroupFit, request: prediction.Request, block: Block, rows: Rows
) -> dict[str, Any]:
    """The `Predictor` of a grouped model."""
    if fit.is_plain and not (request.interval or block.indicators):
        return _predict_at_once(fit, block, rows)
    columns = {
        name: np.zeros(rows.height, bool if name == "extrapolated" else float)
        for name in request.columns
    }
    for place, own, own_block, own_rows in fit.shares(block, rows):
        if request.interval:
            prediction.require_intervals(fit.member(place))
        for name, values in prediction.predict_rows(
            fit.member(place), request, own_block, own_rows
        ).items():
            columns[name][own] = values
    return columns


def _predict_at_once(fit: GroupFit, block: Block, rows: Rows) -> dict[str, Any]:
    (family,), places, stack = fit.families, fit.places(rows), fit.groups.stack
    member, first = np.searchsorted(family.members, places), family.moments.intercept
    values, outside = family.exact.height[member, 0], np.zeros(rows.height, bool)
    for k, column in enumerate(family.design.columns, first):
        assert isinstance(column, int)
        shifted = block.column(column - 1) - family.moments.origin[member, k]
        values += family.exact.coefficients[member, 0, k] * shifted.hi
    for name in fit.recipe.formula.predictors:
        k = fit.recipe.range_index[name]
        outside |= (rows.columns[name] < stack.low[places, k]) | (
            rows.columns[name] > stack.high[places, k]
        )
    return {"prediction": values, "extrapolated": outside}
