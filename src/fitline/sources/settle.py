"""Decide what each column means from its first rows, looking further while they leave doubt."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from fitline import limits
from fitline.errors import FitlineError, printable, quote
from fitline.sources import cells as cell_readers
from fitline.sources import spelling
from fitline.sources.batch import Meaning, fold_level
from fitline.sources.cells import BadCellError
from fitline.sources.dates import read_dates
from fitline.sources.table import Table

SAMPLE_ROWS = (1_000, 50_000, 2_000_000)
NUMBER = Meaning("number", decimal=".")


@dataclass(frozen=True)
class Verdict:
    """What a sample says of a column."""

    meaning: Meaning
    empty: bool = False
    identifier: bool = False  # text that hardly ever repeats
    doubt: BadCellError | None = None  # a cell with two readings

    @property
    def firm(self) -> bool:
        return not (self.empty or self.identifier or self.doubt)


def settle(table: Table, names: Sequence[str], known: Mapping[str, Meaning]) -> dict[str, Verdict]:
    """Judge the named columns. A `known` meaning fixes the kind, and settles any doubt."""
    verdicts: dict[str, Verdict] = {}
    for rows in SAMPLE_ROWS:
        sample, whole = table.head(names, rows)
        for name in names:
            try:
                verdicts[name] = _judge(sample.columns[name], table, known.get(name))
            except BadCellError as error:
                verdicts[name] = Verdict(NUMBER, doubt=error)
        plenty = rows > SAMPLE_ROWS[0]
        names = [n for n in names if not (verdicts[n].firm or (plenty and verdicts[n].identifier))]
        if whole or not names:
            break
    for name in names:
        if doubt := verdicts[name].doubt:
            raise FitlineError(f"{sample.locator.place(doubt.row, name)}: {doubt.problem}")
    for name in verdicts.keys() & known.keys():
        if not verdicts[name].empty:
            _require_same(name, verdicts[name].meaning, known[name], table)
    return verdicts


def describe(name: str, meaning: Meaning) -> tuple[str, ...]:
    """A note on a reading that the user might not expect."""
    if meaning.kind == "date":
        return (f"{quote(name)} holds dates, which count as days since 1970-01-01.",)
    if meaning.unit == "%":
        return (f"{quote(name)} holds percentages: 12% is read as 12.",)
    if meaning.unit == "h:mm":
        return (f"{quote(name)} holds durations: 1:45 is read as 1.75.",)
    return ()


def _require_same(name: str, found: Meaning, known: Meaning, table: Table) -> None:
    if found.kind != known.kind:
        here, there = f"{found.kind}s", f"{known.kind}s"
    elif found.unit != known.unit and found.unit and (known.unit or found.unit == "%"):
        here, there = quote(found.unit), quote(known.unit) if known.unit else "plain numbers"
    else:
        return
    raise FitlineError(
        f"Column {quote(name)} of {printable(table.label)} is in {here}, but the model has it "
        f"in {there}."
    )


def _judge(raw: Any, table: Table, known: Meaning | None) -> Verdict:
    if known and known.kind in ("category", "text") and not _is_declared(raw):
        return Verdict(known)
    if isinstance(raw, np.ndarray):
        return Verdict(NUMBER, empty=bool(np.isnan(raw).all()) and not known)
    if raw.dtype.is_nested() or raw.dtype in (pl.Object, pl.Binary):
        raise FitlineError(f"Column {quote(raw.name)} holds {raw.dtype}, which cannot be fitted.")
    if _is_declared(raw) and (not known or known.kind in ("category", "text")):
        levels = cell_readers.level_names(raw.dtype.categories) if raw.dtype == pl.Enum else []
        known = known or Meaning("category")
        return Verdict(replace(known, levels=known.levels or tuple(levels)))
    if raw.null_count() == len(raw):
        return Verdict(known or NUMBER, empty=not known or known.kind == "date")
    if raw.dtype in (pl.Date, pl.Datetime):
        return Verdict(Meaning("date"))
    if raw.dtype in (pl.Duration, pl.Time):
        return Verdict(replace(NUMBER, unit="h:mm"))
    if raw.dtype.is_numeric() or raw.dtype == pl.Boolean:
        return Verdict(NUMBER)
    return _judge_text(raw.cast(pl.String), table, known)


def _is_declared(raw: Any) -> bool:
    return isinstance(raw, pl.Series) and raw.dtype in (pl.Enum, pl.Categorical)


def _judge_text(raw: pl.Series, table: Table, known: Meaning | None) -> Verdict:
    pointed = table.separator == "," and _usual_decimal(table) == "."
    if pointed and raw.cast(pl.Float64, strict=False).null_count() == raw.null_count():
        return Verdict(NUMBER)  # the common case, and quick to see
    cells = cell_readers.tidy(raw, table.options.missing)
    filled = len(cells) - cells.null_count()
    if not filled:
        return Verdict(known or replace(NUMBER, decimal=_usual_decimal(table)), empty=True)
    numbers = cells.str.contains(f"{spelling.ANY_NUMBER}|{spelling.DURATION}|^(?i:true|false)$")
    if 2 * numbers.sum() >= filled and not (known and known.kind == "date"):
        return Verdict(_number(cells.set(~numbers, None), table, known))
    if 2 * cells.str.contains(spelling.DATE).sum() >= filled or (known and known.kind == "date"):
        return Verdict(_date(cells, table, known))
    if known:
        return Verdict(known)  # reading it will name the first bad cell
    tally = raw.drop_nulls().alias("cell").value_counts().sort("count", "cell")
    levels = cell_readers.level_names(tally["cell"])
    levels = [level for level in levels if level not in spelling.GAPS_IN_TEXT]
    if len(levels) > 2 * limits.DESIGN_COLUMNS:
        return Verdict(Meaning("category"), identifier=True)
    commonest = tuple({fold_level(level): level for level in levels}.values())
    meaning = Meaning("category", doubtful=doubtful_tokens(levels), spellings=commonest)
    return Verdict(meaning, identifier=len(commonest) > min(0.9 * filled, limits.DESIGN_COLUMNS))


def doubtful_tokens(levels: Sequence[str]) -> tuple[str, ...]:
    """NA among codes such as EU may be North America, and - beside + may be a sign."""
    codes = all(level.isupper() and level.isalpha() and len(level) <= 5 for level in levels)
    return ("NA",) * (codes and 2 in map(len, levels)) + ("-",) * ("+" in levels)


def _usual_decimal(table: Table) -> str | None:
    """The mark to assume of a column that shows none. Semicolons are no guide either way."""
    return table.options.decimal or table.decimal or (None if table.separator == ";" else ".")


def _number(cells: pl.Series, table: Table, known: Meaning | None) -> Meaning:
    units = cells.str.extract(spelling.UNIT, 0).drop_nulls()
    unit = units[0] if len(units) else "h:mm" if cells.str.contains(":").any() else ""
    return Meaning("number", unit, _decimal(cells, table, known))


def _decimal(cells: pl.Series, table: Table, known: Meaning | None) -> str | None:
    if table.options.decimal:
        return table.options.decimal
    shown = cell_readers.decimals_shown(cells)
    if any(shown.values()):
        return max(shown, key=shown.__getitem__)
    marked = cells.str.contains("[0-9][.,][0-9]{3}")
    if table.decimal or table.separator == "," or not marked.any():
        return _usual_decimal(table)
    first = marked.arg_true()[0]
    # Outside semicolon files a point is a decimal point, unless whole numbers stand beside
    # padded ones (987 and 12.500), as no program writes decimals.
    padded = cells.str.contains(r"\.[0-9]{2}0\b").any() and not marked.all()
    if "." in cells[first] and table.separator != ";" and not padded:
        return known.decimal if known and known.decimal and table.separator else "."
    if known and known.decimal:
        return known.decimal
    raise BadCellError(first, cell_readers.ambiguity(cells[first]))


def _date(cells: pl.Series, table: Table, known: Meaning | None) -> Meaning:
    order = table.options.dates
    if order or not cells.str.contains(f"^(?:{spelling.YEAR_LAST})").any():
        return Meaning("date", dates=order or (known.dates if known else None))
    dmy, mdy = read_dates(cells, "dmy"), read_dates(cells, "mdy")
    if dmy.null_count() != mdy.null_count():
        return Meaning("date", dates="dmy" if dmy.null_count() < mdy.null_count() else "mdy")
    if known and known.dates:
        return known
    if len(differing := (dmy != mdy).arg_true()):
        raise BadCellError(
            differing[0],
            f"{quote(cells[differing[0]])} could have the day or the month first. "
            "Say which with --dates dmy or --dates mdy.",
        )
    return Meaning("date")
