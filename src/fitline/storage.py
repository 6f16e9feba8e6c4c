"""The model file: versioned JSON that holds summaries and no rows. Loading runs no code."""

import base64
import dataclasses
import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np

from fitline.base.errors import FitlineError, printable, quote
from fitline.base.files import PathLike, replacing
from fitline.design.recipe import Recipe
from fitline.fitted import Evidence, Fitted, Sandwich
from fitline.formula.terms import Formula
from fitline.grouping import GroupFit, Groups
from fitline.results import strict
from fitline.solvers import solution
from fitline.solvers.exact import Exact
from fitline.solvers.gradient_descent import GradientDescent
from fitline.solvers.nonnegative import NonNegative
from fitline.solvers.penalised import ElasticNet, Lasso, Ridge
from fitline.solvers.sgd import SGD
from fitline.sources.batch import Meaning
from fitline.summary.block import Cell, Dropped
from fitline.summary.double import Double
from fitline.summary.gram import Gram
from fitline.summary.levels import LevelSums
from fitline.summary.stack import Stack
from fitline.summary.summary import Summary

FORMAT, VERSION = "fitline-model", 1
ARRAY_TYPES = {"f": "<f8", "i": "<i8", "b": "|b1"}
# The only things that a file can build. These names, and the fields of these classes, are
# the format: a change to either needs a new version and a migration.
RECORDS: dict[str, Any] = {
    "fit": Fitted,
    "evidence": Evidence,
    "group-fit": GroupFit,
    "groups": Groups,
    "recipe": Recipe,
    "meaning": Meaning,
    "summary": Summary,
    "stack": Stack,
    "gram": Gram,
    "level-sums": LevelSums,
    "dropped": Dropped,
    "sandwich": Sandwich,
    "solution": solution.Solution,
    "descent": solution.Descent,
    "path": solution.Path,
    "exact": Exact,
    "gradient-descent": GradientDescent,
    "sgd": SGD,
    "ridge": Ridge,
    "lasso": Lasso,
    "elastic-net": ElasticNet,
    "non-negative": NonNegative,
}
_NAMES = {record: name for name, record in RECORDS.items()}


def save(fit: Fitted | GroupFit, path: PathLike) -> None:
    document: dict[str, Any] = {
        "format": FORMAT,
        "version": VERSION,
        "formula": fit.recipe.formula.text,
    }
    if isinstance(fit, Fitted):  # for people and other programs; loading does not use these
        estimates = np.where(fit.left_out, np.nan, fit.solution.coefficients)
        document["coefficients"] = dict(zip(fit.design.names, strict(estimates), strict=True))
    document["model"] = _encode(fit)
    document["sha256"] = _digest(document)
    with replacing(path) as file:
        file.write(json.dumps(document, allow_nan=False).encode() + b"\n")


def load(path: PathLike) -> Fitted | GroupFit:
    document, name = _read(path), printable(str(path))
    version = document.get("version")
    if isinstance(version, int) and version > VERSION:
        raise FitlineError(
            f"{name} is in format {version}, from a newer fitline. This one reads format "
            f"{VERSION}, so upgrade it."
        )
    try:
        if document.pop("sha256") != _digest(document) or version != VERSION:
            raise ValueError("its checksum does not match")
        fit = _decode(document["model"])
        if isinstance(fit, GroupFit) and fit.index:
            return fit
        if isinstance(fit, Fitted) and fit.solution.coefficients.shape == fit.moments.origin.shape:
            return fit
        raise ValueError("its parts do not fit together")
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise FitlineError(
            f"{name} has been damaged or edited ({printable(str(error))})."
        ) from None


def _read(path: PathLike) -> dict[str, Any]:
    name = printable(str(path))
    try:
        with Path(path).open("rb") as file:
            start = file.read(4096)  # a data file given by mistake may be huge
            text = start + file.read() if b"{" in start[:64] else b""
        document = json.loads(text)
    except OSError as error:
        raise FitlineError(f"Cannot read {name}: {error.strerror}.") from None
    except (ValueError, RecursionError):
        if FORMAT.encode() in start:
            raise FitlineError(f"{name} is cut short or damaged.") from None
        document = None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise FitlineError(f"{name} is not a fitline model. Make one with `fitline fit --save`.")
    return document


def _digest(document: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(document, sort_keys=True).encode()).hexdigest()


def _encode(value: Any) -> Any:
    """JSON in which every object has a "type". Arrays keep their exact bits, in base64."""
    match value:
        case np.ndarray():
            kind = ARRAY_TYPES[value.dtype.kind]
            data = base64.b64encode(value.astype(kind, copy=False).tobytes()).decode()
            return {"type": "array", "dtype": kind, "shape": list(value.shape), "data": data}
        case np.generic():
            return value.item()
        case Double():
            return {"type": "double", "hi": _encode(value.hi), "lo": _encode(value.lo)}
        case Formula():
            return {"type": "formula", "text": value.text}
        case Cell():
            return {"type": "cell", "slot": value.slot, "levels": list(value.levels)}
        case tuple():
            return {"type": "tuple", "items": [_encode(item) for item in value]}
        case list():
            return [_encode(item) for item in value]
        case dict():
            return {
                "type": "mapping",
                "items": [[key, _encode(item)] for key, item in value.items()],
            }
        case None | bool() | int() | float() | str():
            return value
    if type(value) not in _NAMES:
        raise FitlineError(f"A model with {quote(value)} cannot be saved.")
    names = [field.name for field in dataclasses.fields(value) if field.init]
    return {"type": _NAMES[type(value)], **{name: _encode(getattr(value, name)) for name in names}}


def _decode(value: Any) -> Any:
    if isinstance(value, list):
        return [_decode(item) for item in value]
    if not isinstance(value, dict):
        return value
    fields = {name: _decode(item) for name, item in value.items() if name != "type"}
    match value["type"]:
        case "array" if value["dtype"] in ARRAY_TYPES.values():
            data = base64.b64decode(value["data"], validate=True)
            return np.frombuffer(data, value["dtype"]).reshape(value["shape"]).copy()
        case "double":
            return Double(**fields)
        case "formula":
            from fitline.formula.parser import parse

            return Formula.expand(*parse(value["text"]))
        case "cell":
            return Cell(value["slot"], tuple(value["levels"]))
        case "tuple":
            return tuple(fields["items"])
        case "mapping":
            return dict(fields["items"])
    return RECORDS[value["type"]](**fields)
