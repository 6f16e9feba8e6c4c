"""Decide what each column means from its first rows, looking further while they leave doubt."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from fitline.base import limits
from fitline.base.errors import FitlineError, printable, quote
from fitline.sources.batch import Meaning, fold_level
from fitline.sources.cells import columns as cell_readers
from fitline.sources.cells import spelling
from fitline.sources.cells.columns import BadCellError
from fitline.sources.cells.dates import read_dates
from fitline.sources.table import Table
from fitline.sources.text.separator import SINGLE_COLUMN

SAMPLE_ROWS = (1_000, 50_000, 2_000_000)
MOST_SAMPLED = 8_000_000  # cells
NUMBER = Meaning("number", decimal=".")


@dataclass(frozen=True)
class Verdict:
    """What a sample says of a column."""

    meaning: Meaning
    empty: bool = False
    boolean: bool = False
    texts: int = 0  # cells, of a column of text
    distinct: int = 0
    doubt: BadCellError | None = None  # a cell with two readings

    @property
    def identifier(self) -> bool:
        """Whether this is text that hardly ever repeats."""
        return self.distinct > min(0.9 * self.texts, limits.DESIGN_COLUMNS)

    @property
    def firm(self) -> bool:
        return not (self.empty or self.identifier or self.doubt)

    @property
    def wants_more(self) -> bool:
        return self.empty or (self.identifier and self.texts < SAMPLE_ROWS[0])

    def joined(self, later: Verdict) -> Verdict:
        """The verdict once another table has been looked at."""
        if self.empty or later.empty:
            return later if self.empty else self
        levels = {
            fold_level(level): level for level in later.meaning.spellings + self.meaning.spellings
        }
        meaning = replace(self.meaning, spellings=tuple(levels.values()))
        return Verdict(meaning, texts=self.texts + later.texts, distinct=len(levels))


def settle(table: Table, names: Sequence[str], known: Mapping[str, Meaning]) -> dict[str, Verdict]:
    """Judge the named columns. A `known` meaning fixes the kind, and settles any doubt."""
    verdicts: dict[str, Verdict] = {}
    for rows in SAMPLE_ROWS:
        sample, whole = table.head(names, min(rows, MOST_SAMPLED // max(len(names), 1)))
        for name in names:
            try:
                verdicts[name] = _judge(sample.columns[name], table, known.get(name))
            except BadCellError as error:
                verdicts[name] = Verdict(NUMBER, doubt=error)
        plenty = rows > SAMPLE_ROWS[0]
        names = [n for n in names if not (verdicts[n].firm or (plenty and verdicts[n].identifier))]
        if whole or not names or not table.rereadable:
            break
    for name in names:
        if doubt := verdicts[name].doubt:
            raise FitlineError(f"{sample.locator.place(doubt.row, name)}: {doubt.problem}")
    for name, verdict in verdicts.items():
        meaning = replace(verdict.meaning, among=None if table.headed else len(table.names))
        if name in known and not verdict.empty:
            _require_same(name, meaning, known[name], table)
        # Of a pipe only the start has been seen, so values may yet come.
        verdicts[name] = replace(verdict, meaning=meaning, empty=verdict.empty and whole)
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
    unlabelled = "y" not in table.names  # the predictors alone
    if found.among and known.among and found.among + unlabelled != known.among:
        raise FitlineError(
            f"{printable(table.label)} has no header and {found.among} columns, but the model's "
            f"data had {known.among}, so they cannot be matched."
        )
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
        return Verdict(
            NUMBER, empty=bool(np.isnan(raw).all()) and not known, boolean=raw.dtype == bool
        )
    if cell_readers.is_opaque(raw):
        return Verdict(
            Meaning("category"), distinct=1
        )  # no dot stands for it, and reading refuses it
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
        return Verdict(NUMBER, boolean=raw.dtype == pl.Boolean)
    return _judge_text(raw.cast(pl.String), table, known)


def _is_declared(raw: Any) -> bool:
    return isinstance(raw, pl.Series) and raw.dtype in (pl.Enum, pl.Categorical)


def _judge_text(raw: pl.Series, table: Table, known: Meaning | None) -> Verdict:
    usual = table.separator == "," and _usual_decimal(table) == "."
    usual = usual and not (known and (known.decimal == "," or known.unit == "%"))
    if usual and raw.cast(pl.Float64, strict=False).null_count() == raw.null_count() < len(raw):
        return Verdict(NUMBER)  # the common case, and quick to see
    cells = cell_readers.tidy(raw, table.options.missing)
    filled, dated = len(cells) - cells.null_count(), bool(known and known.kind == "date")
    if not filled:
        return Verdict(known or replace(NUMBER, decimal=_usual_decimal(table)), empty=True)
    booleans = cells.str.contains("^(?i:true|false)$")
    numbers = booleans | cells.str.contains(
        f"{spelling.ANY_NUMBER}|{spelling.DURATION}|{spelling.ACCOUNTING_ZERO}"
    )
    bounded = cells.str.contains("^[<>≤≥~]=? ?-?[0-9.,]+$")  # as in <0.5
    if numbers.any() and 2 * (numbers | bounded).sum() >= filled and not dated:
        return Verdict(_number(cells.set(~numbers, None), table, known), boolean=booleans.all())
    if dated or 2 * cells.str.contains(spelling.DATE).sum() >= filled:
        return Verdict(_date(cells, table, known))
    return Verdict(known) if known else _category(raw)  # reading will name the first bad cell


def _category(raw: pl.Series) -> Verdict:
    tally = raw.drop_nulls().alias("cell").value_counts().sort("count", "cell")
    pairs = zip(cell_readers.level_names(tally["cell"]), tally["count"], strict=True)
    counts = [(level, count) for level, count in pairs if level not in spelling.GAPS_IN_TEXT]
    levels, texts = [level for level, _ in counts], sum(count for _, count in counts)
    if len(levels) > 2 * limits.DESIGN_COLUMNS:
        return Verdict(Meaning("category"), texts=texts, distinct=len(levels))
    commonest = tuple({fold_level(level): level for level in levels}.values())
    meaning = Meaning("category", doubtful=doubtful_tokens(levels), spellings=commonest)
    return Verdict(meaning, texts=texts, distinct=len(commonest))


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
    if (
        known
        and known.unit == "%"
        and not unit
        and cells.str.contains(r"^-?0?[.,][0-9]*[1-9]|^[01]$").all()
    ):
        fractions = cells.str.contains("[.,]").arg_true()
        for row in fractions[:1]:
            raise BadCellError(
                row, f"{quote(cells[row])} has no % sign, but the model's values had. Add one."
            )
    return Meaning("number", unit, _decimal(cells, unit, table, known), separator=table.separator)


def _decimal(cells: pl.Series, unit: str, table: Table, known: Meaning | None) -> str | None:
    """The column's own evidence comes first, then the table's, the model's and the separator's."""
    if table.options.decimal:
        return table.options.decimal
    shown, marked = cell_readers.decimals_shown(cells), cells.str.contains(spelling.MARKED)
    if any(shown.values()):
        return max(shown, key=shown.__getitem__)
    if table.decimal or not marked.any():
        return _usual_decimal(table)
    row = marked.arg_true()[0]
    # Whole numbers beside 1.234 suggest a thousands mark, unless commas separate bare numbers.
    mixed = not marked.all() and table.separator and (table.separator != "," or unit)
    pointed = table.separator != ";" and (
        not mixed if "." in cells[row] else table.separator == ","
    )
    learnt = known.decimal if known else None
    alike = known and table.separator and table.separator in (known.separator, SINGLE_COLUMN)
    if learnt and (alike or not (pointed or (table.separator == ";" and learnt == "."))):
        return learnt
    if pointed and learnt != ",":
        return "."
    raise BadCellError(row, cell_readers.ambiguity(cells[row]))


def _date(cells: pl.Series, table: Table, known: Meaning | None) -> Meaning:
    order = table.options.dates
    for row in cells.str.contains(spelling.UNSURE_CENTURY).arg_true()[:1]:
        raise BadCellError(
            row, f"{quote(cells[row])} could be in either century. Write the year in full."
        )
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
