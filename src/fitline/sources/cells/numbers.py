"""Turn a column of cells into numbers or days, whole columns at a time."""

import re
from typing import Any

import numpy as np
import polars as pl

from fitline.base.arrays import Floats
from fitline.base.errors import quote
from fitline.sources import units
from fitline.sources.batch import Meaning
from fitline.sources.cells import spelling
from fitline.sources.cells.columns import TYPED, BadCellError, Missing, first, tidy
lazy from fitline.sources.cells.dates import read_dates, read_hours


def read_numbers(raw: Any, meaning: Meaning, missing: Missing) -> Floats:
    """A NumPy array or a Polars series as floats of its own precision, with NaN for a gap."""
    values = raw if isinstance(raw, np.ndarray) else _numbers(raw, meaning, missing)
    if values.dtype.kind != "f":
        values = values.astype(np.float64)
    if not missing:
        return values
    tokens = (token.replace(meaning.decimal or ",", ".") for token in missing)
    codes = np.array([float(token) for token in tokens if spelling.PLAIN_NUMBER.match(token)])
    if not len(codes):
        return values
    with np.errstate(over="ignore"):  # a column may have been float32 on its way here
        codes = np.append(codes, codes[codes != codes.round()].astype(np.float32))
        return np.where(np.isin(values, codes.astype(values.dtype)), np.nan, values)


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
    kind = raw.dtype
    if kind.is_numeric() or kind in (pl.Boolean, pl.Null):
        floats = raw if kind.is_float() else raw.cast(pl.Float64)
        return (floats.fill_null(np.nan) if floats.null_count() else floats).to_numpy()
    if kind == pl.Date:
        return raw.to_physical().cast(pl.Float64).to_numpy()
    if kind == pl.Datetime:
        return (raw.dt.epoch("us") / 86_400e6).to_numpy()
    if kind in (pl.Duration, pl.Time):
        return _hours(raw).to_numpy()

    raw = raw.cast(pl.String)
    values = _plain_numbers(raw, meaning)
    unread = (values.is_null() & raw.is_not_null()).arg_true()
    if len(unread):
        cells = tidy(raw.gather(unread), missing)
        try:
            if meaning.kind == "date":
                read = read_dates(cells, meaning.dates)
            else:
                read = _spelled(cells, meaning)
            if (bad := first(read.is_null() & cells.is_not_null())) is not None:
                raise BadCellError(bad, _complaint(cells[bad], meaning))
        except BadCellError as error:
            raise BadCellError(unread[error.row], error.problem) from None
        values = values.scatter(unread, read)
    return values.to_numpy()


def _hours(raw: pl.Series) -> pl.Series:
    durations = raw.cast(pl.Duration("ns")) if raw.dtype == pl.Time else raw
    return durations.dt.total_microseconds(fractional=True) / 3_600e6


def _plain_numbers(raw: pl.Series, meaning: Meaning) -> pl.Series:
    """The cells that need no more than a cast; null for the rest."""
    if meaning.kind == "date" or not units.may_be_omitted(meaning.unit):
        return raw.clear(len(raw)).cast(pl.Float64)
    if meaning.decimal == ".":
        return raw.cast(pl.Float64, strict=False)
    cells = raw.str.replace(".", "?", literal=True)
    if meaning.decimal == ",":
        cells = cells.str.replace(",", ".", literal=True)
    return cells.cast(pl.Float64, strict=False)


def _spelled(cells: pl.Series, meaning: Meaning) -> pl.Series:
    """Numbers with units, signs and thousands marks; durations; booleans. Null if unreadable."""
    unit = meaning.unit
    symbol = unit if re.fullmatch(spelling.UNIT, unit) else ""
    bare = cells if symbol else _without_word(cells, unit)
    values = _amounts(bare, meaning.decimal or _late_decimal(cells), symbol)
    if not units.may_be_omitted(unit):
        marked = cells.str.contains("%") if symbol else bare != cells
        return values.set(~marked & (cells != "0"), None)
    if values.null_count() == cells.null_count():
        return values
    words = cells.str.to_lowercase()
    typed = cells.set(~words.str.contains(r"\.[0-9]+e|inf"), None)
    dashes = cells.str.contains(spelling.ACCOUNTING_ZERO)
    return (
        values.fill_null(_durations(cells, unit))
        .fill_null(dashes.replace_strict({True: 0.0}, default=None))
        .fill_null(words.replace_strict(spelling.BOOLEANS, default=None))
        .fill_null(typed.cast(pl.Float64, strict=False))
    )


def _without_word(cells: pl.Series, unit: str) -> pl.Series:
    """Cells without their unit, in any of its spellings. Other words stay."""
    if not unit or unit in units.DURATIONS:
        return cells
    words, folded = cells.str.extract(spelling.WORD_AT_END, 1), units.fold_unit(unit)
    others = [word for word in words.drop_nulls().unique() if units.fold_unit(word) != folded]
    words = words.set(words.is_in(others), None).fill_null("")
    return cells.str.strip_suffix(words).str.strip_chars_end(" ")


def _amounts(cells: pl.Series, decimal: str, symbol: str) -> pl.Series:
    valid = cells.str.contains(spelling.number(spelling.digits(decimal), re.escape(symbol)))
    valid &= ~cells.str.contains(TYPED)
    core = cells.str.replace(symbol, "", literal=True) if symbol else cells
    marks = {" ": "", "'": "", ",": ""} if decimal == "." else {" ": "", "'": "", ".": "", ",": "."}
    size = core.str.strip_chars(" ()+-").str.replace_many(marks).cast(pl.Float64, strict=False)
    negative = cells.str.contains(r"^[^0-9]*[-(]|-$")
    return (-size).zip_with(negative, size).set(~valid, None)


def _durations(cells: pl.Series, unit: str) -> pl.Series:
    """Those of the column's own form: 58:10 beside 1:01:05 may be minutes or hours."""
    if unit not in units.DURATIONS:
        return cells.clear(len(cells)).cast(pl.Float64)
    if unit != units.HOURS:
        long = cells.str.contains(spelling.THREE_PARTS)
        cells = cells.set(long != (unit == units.THREE_PARTS), None)
    return read_hours(cells)


def _late_decimal(cells: pl.Series) -> str:
    """The mark of a column whose first rows held whole numbers only."""
    shown = decimals_shown(cells)
    marked = first(cells.str.contains(spelling.MARKED))
    if marked is not None and not any(shown.values()):
        raise BadCellError(marked, ambiguity(cells[marked]))
    return max(shown, key=shown.__getitem__)


def _complaint(cell: str, meaning: Meaning) -> str:
    if meaning.kind == "date":
        order = {
            "dmy": " with the day first (see --dates)",
            "mdy": " with the month first (see --dates)",
        }
        return f"{quote(cell)} is not a date{order.get(meaning.dates or '', '')}, unlike the rest."
    labels = "use factor() in the formula if these are labels"
    mark, worded = meaning.decimal or ".", bool(meaning.unit and re.match(spelling.WORDED, cell))
    if worded or re.match(f"{spelling.DURATION}|{spelling.number(spelling.digits(mark))}", cell):
        return (
            f"{quote(cell)} does not match the other cells, which are in "
            f"{units.describe_unit(meaning.unit)}. Write them all in one unit, or {labels}."
        )
    if re.match(spelling.ANY_NUMBER, cell):
        return (
            f"{quote(cell)} does not fit the decimal mark {quote(mark)} of the other cells. "
            f"Correct it, give the mark with --decimal, or {labels}."
        )
    return (
        f"{quote(cell)} is not a number, but the column looks numeric. Write plain numbers in "
        f"one unit, name it as a gap with --missing, or {labels}."
    )
