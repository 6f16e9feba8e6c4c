"""Decide what each column means from its first rows, looking further while they leave doubt."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from fitline.base import limits
from fitline.base.errors import FitlineError, printable, quote
from fitline.sources import units
from fitline.sources.batch import Meaning, fold_level
from fitline.sources.cells import spelling
from fitline.sources.cells.columns import BadCellError, first, is_opaque, tidy
from fitline.sources.cells.marks import date_meaning, decimal_mark, usual_decimal
from fitline.sources.table import Table
lazy from fitline.sources.cells import quantities
lazy from fitline.sources.cells.labels import level_names, needs_verbatim

SAMPLE_ROWS = (1_000, 50_000, 2_000_000)
MOST_SAMPLED = 8_000_000  # cells
NUMBER = Meaning("number", decimal=".")
BOOLEAN = "^(?i:true|false)$"


@dataclass(frozen=True)
class Verdict:
    """What a sample says of a column."""

    meaning: Meaning
    empty: bool = False
    boolean: bool = False
    texts: int = 0  # cells, of a column of text
    distinct: int = 0
    doubt: BadCellError | None = None  # a cell with two readings
    provisional: bool = False  # later rows may show that these numbers are labels

    @property
    def identifier(self) -> bool:
        """Whether this is text that hardly ever repeats."""
        return self.distinct > min(0.9 * self.texts, limits.DESIGN_COLUMNS)

    @property
    def firm(self) -> bool:
        return not (self.empty or self.identifier or self.doubt or self.provisional)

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
    verdicts, whole = _judge_samples(table, names, known)
    width = None if table.headed else len(table.names)
    for name, verdict in verdicts.items():
        meaning = verdict.meaning
        if width != meaning.headless_width:
            meaning = replace(meaning, headless_width=width)
        if name not in known:
            meaning = replace(meaning, span=())
        elif not verdict.empty:
            _require_same(name, meaning, known[name], table)
        # Of a pipe only the start has been seen, so values may yet come.
        if meaning is not verdict.meaning or verdict.empty:
            verdicts[name] = replace(verdict, meaning=meaning, empty=verdict.empty and whole)
    return verdicts


def _judge_samples(
    table: Table, names: Sequence[str], known: Mapping[str, Meaning]
) -> tuple[dict[str, Verdict], bool]:
    """The verdicts of ever larger samples, and whether the last was the whole table."""
    verdicts: dict[str, Verdict] = {}
    for rows in SAMPLE_ROWS:
        sample, whole = table.head(names, min(rows, MOST_SAMPLED // max(len(names), 1)))
        for name in names:
            try:
                verdicts[name] = _judge(name, sample.columns[name], table, known.get(name))
            except BadCellError as error:
                verdicts[name] = Verdict(NUMBER, doubt=error)
        plenty = rows > SAMPLE_ROWS[0]
        names = [n for n in names if not (verdicts[n].firm or (plenty and verdicts[n].identifier))]
        if whole or not names or not table.rereadable:
            break
    for name in names:
        if doubt := verdicts[name].doubt:
            raise FitlineError(f"{sample.locator.place(doubt.row, name)}: {doubt.problem}")
    return verdicts, whole


def _require_same(name: str, found: Meaning, known: Meaning, table: Table) -> None:
    width, fitted_width = found.headless_width, known.headless_width
    unlabelled = "y" not in table.names  # the predictors alone
    if width and fitted_width and width + unlabelled != fitted_width:
        raise FitlineError(
            f"{printable(table.label)} has no header and {width} columns, but the model's data "
            f"had {fitted_width}, so they cannot be matched."
        )
    # Plain numbers are taken to be in the model's unit.
    agree = found.unit in ("", known.unit) or (found.unit, known.unit) in units.CONVERSIONS
    if found.kind != known.kind or not agree:
        units.join_meanings(name, known, found, ("the model's data", table.label))


def _judge(name: str, raw: Any, table: Table, known: Meaning | None) -> Verdict:
    kind = raw.dtype  # which Polars makes anew whenever it is asked
    if isinstance(raw, pl.Series) and is_opaque(kind):
        # No dot stands for it, and reading refuses it.
        return Verdict(known) if known else Verdict(Meaning("category"), distinct=1)
    if known and known.kind in ("category", "text"):
        return Verdict(_labels(raw, known))
    if isinstance(raw, np.ndarray):
        empty = not known and bool(np.isnan(raw).all())
        return Verdict(NUMBER, empty=empty, boolean=raw.dtype == bool)
    if not known and isinstance(kind, pl.Enum | pl.Categorical):
        return Verdict(_labels(raw, Meaning("category")))
    if raw.null_count() == len(raw):
        return Verdict(known or NUMBER, empty=not known or known.kind == "date")
    if isinstance(kind, pl.Date | pl.Datetime):
        return Verdict(Meaning("date"))
    if isinstance(kind, pl.Duration | pl.Time):
        on_the_minute = kind == pl.Time and not raw.dt.second().sum()
        return Verdict(replace(NUMBER, unit=units.HOURS if on_the_minute else units.THREE_PARTS))
    if kind.is_numeric() or kind == pl.Boolean:
        verdict = Verdict(NUMBER, boolean=kind == pl.Boolean)
    else:
        verdict = _judge_text(raw.cast(pl.String), table, known)
    if verdict.meaning.kind != "number" or verdict.meaning.unit:
        return verdict
    if table.percentages and table.names[table.positions([name])[name]] in table.percentages:
        return replace(verdict, meaning=replace(verdict.meaning, unit=units.FRACTION))
    if known and known.unit == units.PERCENT:
        _refuse_fractions(raw, table)
    return verdict


def _labels(raw: Any, meaning: Meaning) -> Meaning:
    """The meaning of a category, with the order and the spelling that this column shows."""
    if not isinstance(raw, pl.Series) or raw.dtype not in (pl.String, pl.Enum, pl.Categorical):
        return meaning
    declared = raw.dtype.categories if isinstance(raw.dtype, pl.Enum) else None
    cells = raw.cast(pl.String) if declared is None else declared
    if not meaning.numerals and needs_verbatim(cells):
        meaning = replace(meaning, numerals="verbatim")
    if declared is None or meaning.levels:
        return meaning
    return replace(meaning, levels=tuple(level_names(declared, meaning.numerals)))


def _refuse_fractions(raw: pl.Series, table: Table) -> None:
    """Where the model had percentages, 0.15 in a text or a sheet may be 15% or 0.15%."""
    in_sheet = table.percentages is not None
    if raw.dtype != pl.String and not in_sheet:
        return
    cells = tidy(raw, table.options.missing)
    small = cells.str.contains(r"^-?0?[.,][0-9]*[1-9]")
    row, others = first(small), (~small & ~cells.is_in(["0", "1", "0.0", "1.0"])).sum()
    # The formats of some workbooks cannot be read, and there 150% arrives as 1.5.
    if row is not None and (not others or (in_sheet and 2 * others < cells.count())):
        value = quote(cells[row].removesuffix("e0"))
        raise BadCellError(row, f"{value} has no % sign, but the model's values had. Add one.")


def _judge_text(raw: pl.Series, table: Table, known: Meaning | None) -> Verdict:
    usual = table.separator == "," and usual_decimal(table) == "."
    usual = usual and not (known and known.decimal == ",")
    if usual and raw.cast(pl.Float64, strict=False).null_count() == raw.null_count():
        return Verdict(NUMBER)  # the common case, and quick to see
    cells = tidy(raw, table.options.missing)
    if not cells.count():
        if not known and raw.str.contains(spelling.STARS).sum() and raw.drop_nulls().n_unique() > 1:
            return _category(raw)
        return Verdict(known or replace(NUMBER, decimal=usual_decimal(table)), empty=True)
    if known and known.kind == "date":
        return Verdict(date_meaning(cells, table, known))
    digits = not known and table.separator is None and cells.str.contains("^[0-9]+$").all()
    if digits and cells.str.contains("^0[0-9]").any():  # typed as text, to keep the zeros
        return _category(raw)
    if meaning := _number(cells, table, known):
        boolean = cells.str.contains(BOOLEAN).all()
        codes = digits and cells.drop_nulls().str.len_bytes().n_unique() == 1
        return Verdict(meaning, boolean=boolean, provisional=codes)
    if 2 * cells.str.contains(spelling.DATE).sum() >= cells.count():
        return Verdict(date_meaning(cells, table, known))
    # From here on, reading a column as numbers refuses it, and names the first bad cell.
    if known or quantities.are_amounts(cells):
        return Verdict(known or NUMBER)
    verdict = _category(raw)
    if quantities.look_numeric(cells):  # a dot may still pass over it as an identifier
        return replace(verdict, meaning=replace(verdict.meaning, kind="number"))
    return verdict


def _number(cells: pl.Series, table: Table, known: Meaning | None) -> Meaning | None:
    """The meaning of a column of which at least half is numbers."""
    numbers = cells.str.contains(
        f"{spelling.ANY_NUMBER}|{spelling.DURATION}|{spelling.ACCOUNTING_ZERO}|{BOOLEAN}"
    )
    others = cells.set(numbers, None)
    word = quantities.unit_word(others, cells.filter(numbers), known.unit if known else "")
    if word:
        numbers |= cells.str.contains(spelling.WORDED)
    bounded = cells.str.contains("^[<>≤≥~]=? ?-?[0-9.,]+$")  # as in <0.5
    if not numbers.any() or 2 * (numbers | bounded).sum() < cells.count():
        return None
    cells = cells.set(~numbers, None)
    symbols = cells.str.extract(spelling.UNIT, 0).drop_nulls()
    unit = word or (symbols[0] if len(symbols) else quantities.duration_unit(cells))
    if word:
        cells = cells.str.replace(f" ?{spelling.WORD}$", "")
    decimal = decimal_mark(cells, unit, table, known)
    return Meaning("number", unit, decimal, separator=table.separator)


def _category(raw: pl.Series) -> Verdict:
    meaning = _labels(raw, Meaning("category"))
    tally = raw.drop_nulls().alias("cell").value_counts().sort("count", "cell")
    pairs = zip(level_names(tally["cell"], meaning.numerals), tally["count"], strict=True)
    counts = [(level, count) for level, count in pairs if level not in spelling.GAPS_IN_TEXT]
    levels, texts = [level for level, _ in counts], sum(count for _, count in counts)
    if len(levels) > 2 * limits.DESIGN_COLUMNS:
        return Verdict(meaning, texts=texts, distinct=len(levels))
    commonest = tuple({fold_level(level): level for level in levels}.values())
    meaning = replace(meaning, doubtful=_doubtful_tokens(levels), spellings=commonest)
    return Verdict(meaning, texts=texts, distinct=len(commonest))


def _doubtful_tokens(levels: Sequence[str]) -> tuple[str, ...]:
    """NA among codes such as EU may be North America, and - beside + may be a sign."""
    codes = all(level.isupper() and level.isalpha() and len(level) <= 5 for level in levels)
    doubts = {"NA": codes and 2 in map(len, levels), "-": "+" in levels}
    return tuple(token for token, doubtful in doubts.items() if doubtful)
