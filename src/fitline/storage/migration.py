"""Bring the JSON of an older model file up to the next format, from dict to dict.

Format 1 mirrored the classes of its release, and tagged each object with a "type". Its columns
had no names or roles, and lay in the order that its formula gave them.
"""

from typing import Any

import msgspec
import numpy as np

from fitline.design.coding import sort_levels
from fitline.sources.levels import level_name
from fitline.storage import schema
from fitline.storage.arrays import pack
from fitline.storage.records import recipe_of
from fitline.summary.levels import ANY_RANGE, EMPTY_RANGE

Json = dict[str, Any]


def from_format_1(document: Json) -> Json:
    old = _untagged(document["model"])
    grouped = old["type"] == "group-fit"
    evidence = old if grouped else old["evidence"]
    recipe, solver = evidence["recipe"], dict(old["solver"])
    sandwich = next(iter(old["sandwiches"].values()), None) if grouped else old["sandwich"]
    cluster = sandwich["cluster"] if sandwich else None
    spec = {
        "formula": recipe["formula"]["text"],
        "level": old["level"],
        "se": sandwich["kind"] if sandwich and cluster is None else "classical",
        "missing": recipe["missing"],
        "seed": evidence.get("seed", 0),
    }
    roles = {"weight": recipe["weights"], "group": old.get("by"), "cluster": cluster}
    columns = [_column(name, meaning, roles) for name, meaning in recipe["meanings"].items()]
    bound = recipe_of(
        msgspec.convert(spec, schema.Spec), msgspec.convert(columns, list[schema.Column])
    )
    summary = _groups(old["groups"]) if grouped else _summary(evidence)
    summary |= {"columns": bound.layout.numbers, "slots": bound.layout.slots}
    summary["ranges"]["names"] = bound.layout.ranges
    _respell(summary)
    name = solver.pop("type")
    new = {
        "format": document["format"],
        "version": 2,
        "formula": document["formula"],
        "spec": spec,
        "columns": columns,
        "estimator": {"name": "gd" if name == "gradient-descent" else name, "options": solver},
        "summary": summary,
        "notes": evidence["notes"],
    }
    if not grouped:
        estimate = old["solution"] | {"covariance": _covariance(sandwich) if sandwich else None}
        return new | {"estimate": estimate, "diagnostics": old["diagnostics"]}
    keys = dict(zip(old["groups"]["keys"], summary["groups"]["keys"], strict=True))
    return new | {
        "group_covariances": {keys[k]: _covariance(s) for k, s in old["sandwiches"].items()}
    }


def _untagged(value: Any) -> Any:
    """Plain JSON. Only fits and solvers keep their type."""
    if isinstance(value, list):
        return [_untagged(item) for item in value]
    if not isinstance(value, dict):
        return value
    fields = {name: _untagged(item) for name, item in value.items()}
    match value["type"]:
        case "tuple":
            return fields["items"]
        case "mapping":
            return dict(fields["items"])
        case "array" | "double" | "cell" | "dropped" | "solution" | "descent" | "path":
            del fields["type"]
    return fields


def _array(values: Any) -> Json:
    packed: Json = msgspec.to_builtins(pack(values))
    return packed


def _values(array: Json) -> Any:
    record = msgspec.convert(array, schema.Array)
    return np.frombuffer(record.data, record.dtype).reshape(record.shape)


def _column(name: str, meaning: Json, roles: dict[str, str | None]) -> Json:
    same = ("kind", "unit", "decimal", "dates", "separator")
    return {key: meaning[key] for key in same} | {
        "name": name,
        "roles": [role for role, column in roles.items() if column == name],
        "declared_levels": list(map(level_name, meaning["levels"])),
        "spellings": list(map(level_name, meaning["spellings"])),
        "numerals": "trimmed" if meaning["kind"] == "category" else "",
        "doubtful_gaps": meaning["doubtful"],
        "headless_width": meaning["among"],
    }


def _sums(summary: Json) -> Json:
    levels = summary["levels"]
    return {
        "n": _array(summary["n"]),
        "log_weights": _array(float(summary["log_weights"])),
        "origin": summary["gram"]["origin"],
        "products": summary["gram"]["products"],
        "cells": levels["cells"],
        "cell_sums": {key: levels[key] for key in ("rows", "columns", "values")},
    }


def _summary(evidence: Json) -> Json:
    """No cell kept its own range, so any value counts as within it."""
    summary, folds = evidence["summary"], evidence["folds"]
    cells = _array(np.tile(ANY_RANGE, (len(summary["levels"]["cells"]), 1)))
    filled = [[number, _sums(fold)] for number, fold in enumerate(folds) if fold["n"]]
    return {
        "rounding": summary["rounding"],
        "sums": _sums(summary),
        "ranges": {"low": summary["low"], "high": summary["high"], "cells": cells},
        "dropped": summary["dropped"],
        "folds": {"count": len(folds), "sums": filled} if folds else None,
    }


def _groups(groups: Json) -> Json:
    """No group kept the gaps of each column."""
    stack, (missing, zero_weight) = groups["stack"], _values(groups["lost"]).T
    cells = _array(np.where(_values(stack["seen"])[..., None], ANY_RANGE, EMPTY_RANGE))
    sums = {key: stack[key] for key in ("n", "log_weights", "cells")}
    return {
        "rounding": stack["rounding"],
        "sums": sums | {key: stack["gram"][key] for key in ("origin", "products")},
        "ranges": {"low": stack["low"], "high": stack["high"], "cells": cells},
        "dropped": groups["dropped"],
        "groups": {
            "keys": groups["keys"],
            "missing": _array(missing),
            "zero_weight": _array(zero_weight),
        },
    }


def _covariance(sandwich: Json) -> Json:
    return {key: sandwich[key] for key in ("meat", "df", "undefined")}


def _respell(summary: Json) -> None:
    """Give levels and groups the names that the reader now gives them, whatever their source."""
    folds = [sums for _, sums in (summary.get("folds") or {"sums": []})["sums"]]
    cells = [cell for sums in (summary["sums"], *folds) for cell in sums["cells"]]
    factors: dict[tuple[int, int], set[str]] = {}
    for cell in cells:
        for k, level in enumerate(cell["levels"]):
            factors.setdefault((cell["slot"], k), set()).add(level)
    names = {factor: _new_names(list(levels)) for factor, levels in factors.items()}
    for cell in cells:
        cell["levels"] = [names[cell["slot"], k][level] for k, level in enumerate(cell["levels"])]
    if groups := summary.get("groups"):
        groups["keys"] = list(_new_names(groups["keys"]).values())


def _new_names(levels: list[str]) -> dict[str, str]:
    """The old ones, if the new would join or move levels, and so change the coefficients."""
    names = {level: level_name(level) for level in levels}
    if [names[level] for level in sort_levels(levels)] != sort_levels([*{*names.values()}]):
        return {level: level for level in levels}
    return names


MIGRATIONS = {1: from_format_1}  # by the version that each starts from
