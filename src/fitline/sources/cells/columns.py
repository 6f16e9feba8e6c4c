"""Turn a column of cells into numbers, days or labels, whole columns at a time."""

import functools
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from fitline.base.arrays import Floats
from fitline.base.errors import quote
from fitline.sources.batch import BOOLEAN_LEVELS, Labels, Meaning, fold_level, level_name
from fitline.sources.cells import spelling
from fitline.sources.cells.dates import read_dates, read_hours

Missing = Sequence[str] | None
TYPED = r"^(-?[0-9]+\.[0-9]+)e0$"  # a number among text, as `memory.as_text` spells it
PADDING = " \t\r\n\x00\u00a0\u202f\u3000\u200b\ufeff"


class BadCellError(Exception):
    """A cell that does not fit its column. The caller knows where the row lies."""

    def __init__(self, row: int, problem: str) -> None:
        self.row, self.problem = row, problem


def read_column(raw: Any, meaning: Meaning, missing: Missing) -> Floats | Labels | pl.Series:
    """A raw column (a NumPy array or a Polars series) as its meaning has it."""
    if isinstance(raw, pl.Series) and is_opaque(raw):
        raise BadCellError(0, f"values of type {raw.dtype} cannot be fitted.")
    if meaning.kind == "text":
        return pl.Series(raw).cast(pl.String)
    if meaning.kind == "category":
        return _labels(raw, meaning, missing)
    values = raw if isinstance(raw, np.ndarray) else _numbers(raw, meaning, missing)
    if values.dtype not in (np.float64, np.float32):
        values = values.astype(np.float64)
    codes = [float(token) for token in missing or () if spelling.PLAIN_NUMBER.match(token)]
    return np.where(np.isin(values, codes), np.nan, values) if codes else values


def is_opaque(raw: pl.Series) -> bool:
    return raw.dtype.is_nested() or raw.dtype.is_extension() or raw.dtype in (pl.Object, pl.Binary)


def tidy(cells: pl.Series, missing: Missing) -> pl.Series:
    """Cells that should hold values, without padding or lookalike signs, and null for a gap."""
    cells = cells.cast(pl.String).str.strip_chars(PADDING)
    if missing is None:
        gap = cells.str.to_lowercase().is_in(list(spelling.GAPS_IN_NUMBERS))
        gap |= cells.str.contains(spelling.ANY_ERROR)
    else:
        gap = cells.is_in(["", *missing])
    cells = cells.set(gap, None)
    return cells.str.replace_many(spelling.LOOKALIKES)


def decimals_shown(cells: pl.Series) -> dict[str, int]:
    """How many of these cells can be read with each decimal mark alone."""
    return {m: int(cells.str.contains(p).sum()) for m, p in spelling.SHOWS_DECIMAL.items()}


def ambiguity(cell: str) -> str:
    mark = "." if "." in cell else ","
    return (
        f"{quote(cell)} could be a decimal number, or have {quote(mark)} as a thousands mark. "
        "Give the decimal mark with --decimal . or --decimal ,"
    )


def _numbers(raw: pl.Series, meaning: Meaning, missing: Missing) -> Floats:
    if raw.dtype == pl.Date:
        return raw.to_physical().cast(pl.Float64).to_numpy()
    if raw.dtype == pl.Datetime:
        return (raw.dt.epoch("us") / 86_400e6).to_numpy()
    if raw.dtype in (pl.Duration, pl.Time):
        return (raw.cast(pl.Duration("us")).to_physical() / 3_600e6).to_numpy()
    if raw.dtype.is_numeric() or raw.dtype in (pl.Boolean, pl.Null):
        floats = raw if raw.dtype in (pl.Float32, pl.Float64) else raw.cast(pl.Float64)
        return (floats.fill_null(np.nan) if floats.null_count() else floats).to_numpy()

    raw = raw.cast(pl.String)
    values = _plain_numbers(raw, meaning)
    unread = (values.is_null() & raw.is_not_null()).arg_true()
    if len(unread):
        cells = tidy(raw.gather(unread), missing)
        try:
            read = (
                read_dates(cells, meaning.dates)
                if meaning.kind == "date"
                else _spelled(cells, meaning)
            )
            if len(bad := (read.is_null() & cells.is_not_null()).arg_true()):
                raise BadCellError(bad[0], _complaint(cells[bad[0]], meaning))
        except BadCellError as error:
            raise BadCellError(unread[error.row], error.problem) from None
        values = values.scatter(unread, read)
    return values.to_numpy()


def _plain_numbers(raw: pl.Series, meaning: Meaning) -> pl.Series:
    """The cells that need no more than a cast; null for the rest."""
    if meaning.kind == "date" or meaning.unit == "%":
        return raw.clear(len(raw)).cast(pl.Float64)
    if meaning.decimal == ".":
        return raw.cast(pl.Float64, strict=False)
    cells = raw.str.replace(".", "?", literal=True)
    if meaning.decimal == ",":
        cells = cells.str.replace(",", ".", literal=True)
    return cells.cast(pl.Float64, strict=False)


def _spelled(cells: pl.Series, meaning: Meaning) -> pl.Series:
    """Numbers with units, signs and thousands marks; durations; booleans. Null if unreadable."""
    decimal, unit = meaning.decimal or _late_decimal(cells), meaning.unit.removesuffix("h:mm")
    valid = cells.str.contains(spelling.number(spelling.digits(decimal), re.escape(unit)))
    valid &= ~cells.str.contains(TYPED)
    if unit == "%":  # beside 12%, a bare 0.5 could be either a half or a half percent
        valid &= cells.str.contains("%|^0$")
    core = cells.str.replace(unit, "", literal=True) if unit else cells
    marks = {" ": "", "'": "", ",": ""} if decimal == "." else {" ": "", "'": "", ".": "", ",": "."}
    size = core.str.strip_chars(" ()+-").str.replace_many(marks).cast(pl.Float64, strict=False)
    values = (size * (1.0 - 2.0 * cells.str.contains(r"^[^0-9]*[-(]|-$"))).set(~valid, None)
    if unit != "%" and values.null_count() > cells.null_count():
        words = cells.str.to_lowercase()
        exponent = cells.set(~words.str.contains(r"\.[0-9]+e|inf"), None)
        values = (
            values.fill_null(read_hours(cells))
            .fill_null(
                cells.str.contains(spelling.ACCOUNTING_ZERO).replace_strict(
                    {True: 0.0}, default=None
                )
            )
            .fill_null(words.replace_strict(spelling.BOOLEANS, default=None))
            .fill_null(exponent.cast(pl.Float64, strict=False))
        )
    return values


def _late_decimal(cells: pl.Series) -> str:
    """The mark of a column whose first rows held whole numbers only."""
    shown = decimals_shown(cells)
    if not any(shown.values()) and len(marked := cells.str.contains(spelling.MARKED).arg_true()):
        raise BadCellError(marked[0], ambiguity(cells[marked[0]]))
    return max(shown, key=shown.__getitem__)


def _complaint(cell: str, meaning: Meaning) -> str:
    if meaning.kind == "date":
        order = {
            "dmy": " with the day first (see --dates)",
            "mdy": " with the month first (see --dates)",
        }
        return f"{quote(cell)} is not a date{order.get(meaning.dates or '', '')}, unlike the rest."
    if not re.match(spelling.ANY_NUMBER, cell):
        return (
            f"{quote(cell)} is not a number, unlike the rest of the column. Correct it, name it "
            "as a gap with --missing, or use factor() in the formula if these are labels."
        )
    if re.match(spelling.number(spelling.digits(meaning.decimal or ".")), cell):
        unit = f"are in {quote(meaning.unit)}" if meaning.unit else "have no unit"
        return f"{quote(cell)} does not match the other cells, which {unit}. Use one unit."
    return (
        f"{quote(cell)} does not fit the decimal mark {quote(meaning.decimal)} of the other "
        "cells. Correct it, or give the mark with --decimal."
    )


def _labels(raw: Any, meaning: Meaning, missing: Missing) -> Labels:
    if not isinstance(raw, np.ndarray) and (raw.dtype.is_float() or raw.dtype.is_integer()):
        raw = raw.to_numpy() if raw.dtype.is_float() or not raw.null_count() else raw
    boolean = meaning.levels == BOOLEAN_LEVELS
    if isinstance(raw, np.ndarray) and raw.dtype.kind != "b" and not (missing or boolean):
        return Labels.of_numbers(raw)
    cells = pl.Series(raw, nan_to_null=True).cast(pl.String)
    found = cells.drop_nulls().unique(maintain_order=True)
    codes = cells.cast(pl.Enum(found)).to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
    names = level_names(found)
    if boolean:
        names = [BOOLEAN_LEVELS[int(name)] if name in ("0", "1") else name for name in names]
    for token in set(meaning.doubtful if missing is None else ()).intersection(names):
        raise BadCellError(
            int((codes == names.index(token)).argmax()),
            f"{quote(token)} could be a gap, or a level like the others. To keep it as a level, "
            f"give --missing ''. To drop its rows, give --missing {quote(token)}.",
        )
    gaps = {"", *(spelling.GAPS_IN_TEXT if missing is None else missing)}
    if missing is None:  # a declared level is never a gap
        gaps.difference_update(meaning.levels)
    respelled = _respell([name for name in names if name not in gaps], meaning.spellings)
    names = [respelled.get(name, name) for name in names]
    index = {name: k for k, name in enumerate(dict.fromkeys(n for n in names if n not in gaps))}
    if len(index) < len(names):
        codes = np.array([*(index.get(name, -1) for name in names), -1])[codes]
    return Labels(codes, list(index), tuple(respelled.items()))


def _respell(names: Sequence[str], spellings: Sequence[str]) -> dict[str, str]:
    strange = set(names).difference(spellings) if spellings else ()
    usual = _by_folded(tuple(spellings)) if strange else {}
    return {name: usual[fold_level(name)] for name in sorted(strange) if fold_level(name) in usual}


@functools.lru_cache(maxsize=32)
def _by_folded(spellings: tuple[str, ...]) -> dict[str, str]:
    return {fold_level(spelling): spelling for spelling in spellings}


def level_names(found: pl.Series) -> list[str]:
    """Distinct cells as levels: without padding, and with one spelling for each number."""
    found = found.str.strip_chars(PADDING).str.normalize("NFC")
    found = found.str.replace("^(?i)true$", "TRUE").str.replace("^(?i)false$", "FALSE")
    found = found.str.replace(TYPED, "${1}")
    names: list[str] = found.to_list()
    for k in found.str.contains(r"^-?[0-9]{1,15}\.[0-9]*0$").arg_true():
        names[k] = level_name(float(names[k]))
    return names
