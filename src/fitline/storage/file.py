"""Write and read the model file: versioned JSON that holds no rows. Loading runs no code."""

import hashlib
import json
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from fitline.base.errors import FitlineError, printable, shorten
from fitline.base.files import MODEL, PathLike, replacing
from fitline.estimate.fit import Fit
from fitline.estimate.groups import GroupedFit
from fitline.storage import records, schema
from fitline.storage.migration import MIGRATIONS
from fitline.storage.schema import FORMAT, VERSION


def encode(fit: Fit | GroupedFit) -> bytes:
    document = msgspec.to_builtins(records.to_record(fit))
    return json.dumps(document | {"sha256": _digest(document)}, allow_nan=False).encode() + b"\n"


def save(fit: Fit | GroupedFit, path: PathLike) -> None:
    content = encode(fit)
    with replacing(path, MODEL) as file:
        file.write(content)


def load(path: PathLike) -> Fit | GroupedFit:
    document, name = _read(path), printable(str(path))
    version = document.get("version")
    if isinstance(version, int) and version > VERSION:
        raise FitlineError(
            f"{name} is in format {version}, from a newer fitline. This one reads formats up to "
            f"{VERSION}, so upgrade it."
        )
    try:
        if document.pop("sha256", None) != _digest(document):
            raise FitlineError(f"{name} has been damaged or edited: its checksum does not match.")
    except RecursionError:
        raise FitlineError(f"{name} has been damaged or edited: it is nested too deep.") from None
    try:
        while document["version"] != VERSION:
            document = MIGRATIONS[document["version"]](document)
        with np.errstate(all="ignore"):
            return records.from_record(msgspec.convert(document, schema.Model))
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        ArithmeticError,
        RecursionError,
    ) as error:
        raise FitlineError(
            f"{name} has been edited, or uses something from a newer fitline "
            f"({shorten(str(error), 200)})."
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
    except ValueError, RecursionError:
        if FORMAT.encode() in start:
            raise FitlineError(f"{name} is cut short or damaged.") from None
        document = None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise FitlineError(f"{name} is not a fitline model. Make one with `fitline fit --save`.")
    return document


def _digest(document: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(document, sort_keys=True).encode()).hexdigest()
