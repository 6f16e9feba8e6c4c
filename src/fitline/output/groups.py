"""Fits by group as a table, and as the dictionary that `--json` prints."""

import re
from collections.abc import Sequence
from typing import Any, TypedDict, cast

import numpy as np
lazy import polars as pl

from fitline.base.errors import count, listing
from fitline.design.recipe import Role
from fitline.estimate.groups import GroupedFit
from fitline.output import text
from fitline.output.results import FitResult, as_dicts, figures
from fitline.summary.block import Dropped
lazy from fitline.design.ordering import FILE_ORDER
lazy from fitline.sources.forks import require_polars

Key = str | int | float | bool
COLUMNS = {name: key for name, key in text.COLUMNS.items() if name != "term"} | {
    name: name for name in ("n", "r_squared", "residual_sd")
}


class GroupResult(FitResult):
    group: dict[str, Key]


class GroupsResult(TypedDict):
    groups: list[GroupResult]
    notes: list[str]


def typed_keys(keys: Sequence[str]) -> list[Key]:
    """The groups' names as numbers or booleans, if all of them are."""
    lines = "\n".join(keys) + "\n"
    if re.fullmatch(r"(?:(?:0|-?[1-9][0-9]{0,17})\n)*+", lines):
        return [int(key) for key in keys]
    if re.fullmatch(r"(?:-?(?:0|[1-9][0-9]{0,7})(?:\.[0-9]{0,7}[1-9])?\n)*+", lines):
        return [float(key) for key in keys]
    return [key == "TRUE" for key in keys] if {*keys} <= {"TRUE", "FALSE"} else list(keys)


def tidy_table(fit: GroupedFit) -> pl.DataFrame:
    """A Polars frame with a row for each group and term."""
    require_polars()
    rank = np.zeros(len(fit.sample.summary.keys), int)
    rank[list(fit.index.values())] = np.arange(len(fit.index))
    terms, order = [], []
    columns: dict[str, list[Any]] = {name: [] for name in COLUMNS}
    for places, part in fit.parts:
        names, found = part.design.names, figures(part) | {"n": part.estimate.n}
        terms.append(pl.Series("term", names).gather(np.tile(np.arange(len(names)), len(places))))
        order.append(rank[places].repeat(len(names)))
        for name, key in COLUMNS.items():
            values = np.reshape(found[key], (len(places), -1))
            columns[name].append(np.broadcast_to(values, (len(places), len(names))).ravel())
    ranks = np.concatenate(order)
    table = pl.DataFrame({name: np.concatenate(v) for name, v in columns.items()}, nan_to_null=True)
    table.insert_column(0, pl.concat(terms))
    name = f"{fit.by} (group)" if fit.by in table.columns else fit.by
    table.insert_column(0, pl.Series(name, typed_keys(list(fit.index))).gather(ranks))
    return table[np.argsort(ranks, kind="stable")]


def as_dict(fit: GroupedFit) -> GroupsResult:
    each: dict[int, FitResult] = {}
    for places, part in fit.parts:
        each.update(zip(places.tolist(), as_dicts(part), strict=True))
    keys = zip(typed_keys(list(fit.index)), fit.index.values(), strict=True)
    groups = [cast(GroupResult, {"group": {fit.by: key}, **each[place]}) for key, place in keys]
    return {"groups": groups, "notes": _notes(fit, dict(zip(fit.index, groups, strict=True)))}


def _notes(fit: GroupedFit, groups: dict[str, GroupResult]) -> list[str]:
    stack = fit.sample.summary
    notes = [*fit.sample.notes, *stack.dropped.notes()]
    if fit.recipe.learned:
        notes.append(f"All the groups share {listing(fit.recipe.learned)}, learned from all rows.")
    unfitted = np.flatnonzero(stack.n == 0).tolist()
    if empty := [stack.keys[k] for k in unfitted if stack.dropped_by_group[k] != Dropped()]:
        notes.append(f"No usable rows, and so no fit, for {listing(empty)}.")
    if weak := [key for key, group in groups.items() if _has_undefined(group)]:
        notes.append(
            "Too few rows or clusters, or collinear terms, leave values undefined in "
            f"{count(len(weak), 'group')}: {listing(weak)}."
        )
    if slow := [key for key, group in groups.items() if group.get("converged") is False]:
        notes.append(f"Descent has not converged in {count(len(slow), 'group')}: {listing(slow)}.")
    for note in dict.fromkeys(note for each in fit.covariances.values() for note in each.notes):
        keys = [key for key, each in fit.covariances.items() if note in each.notes]
        notes.append(f"In {count(len(keys), 'group')} ({listing(keys)}): {note}")
    serial = any(each.name == "newey-west" for each in fit.covariances.values())
    if serial and Role.TIME not in fit.recipe.roles:
        notes.append(FILE_ORDER)
    return notes


def _has_undefined(group: GroupResult) -> bool:
    has_errors = group["df_residual"] is not None
    return None in (group["standard_errors"] if has_errors else group["coefficients"])
