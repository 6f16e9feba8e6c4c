"""Give the raw rows of one table their meanings."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from fitline.base.errors import FitlineError, quote
from fitline.sources.batch import Batch, Labels, Meaning, Partition, Readers, widened
from fitline.sources.cells import spelling
from fitline.sources.cells.columns import BadCellError, Missing, is_opaque, tidy
from fitline.sources.cells.numbers import read_numbers
from fitline.sources.cells.settle import settle
from fitline.sources.remarks import dates_note
from fitline.sources.table import Piece, Table
from fitline.sources.units import CONVERSIONS, DURATIONS, FRACTION, PERCENT
lazy from fitline.sources.cells.labels import read_labels, written
lazy from fitline.sources.cells.quantities import duration_unit


def read_table(table: Table, known: Mapping[str, Meaning], readers: Readers) -> Iterator[Partition]:
    """Each table has its own spelling of the columns whose kinds the model has fixed."""
    meanings = {
        name: verdict.meaning for name, verdict in settle(table, list(known), known).items()
    }
    notes = [_note(name, meaning, known[name]) for name, meaning in meanings.items()]
    reader = _Reader(meanings, known, table.options.missing, (*table.notes, *filter(None, notes)))
    for piece in table.pieces(meanings, readers):
        yield partial(reader.read, piece)


@dataclass(frozen=True)
class _Reader:
    meanings: Mapping[str, Meaning]  # the table's own
    known: Mapping[str, Meaning]  # the model's
    missing: Missing
    notes: tuple[str, ...]

    def read(self, piece: Piece) -> Iterator[Batch]:
        return map(self._interpret, piece())

    def _interpret(self, batch: Batch) -> Batch:
        columns, units, faults = {}, {}, []
        for name, meaning in self.meanings.items():
            try:
                columns[name], unit = _read_column(batch.columns[name], meaning, self.missing)
            except BadCellError as error:
                faults.append((error.row, name, error.problem))
                continue
            if factor := CONVERSIONS.get((unit, self.known[name].unit)):
                columns[name] = columns[name] * factor
            elif unit:
                units[name] = unit
        if faults:
            row, name, problem = min(faults)
            raise FitlineError(f"{batch.locator.place(row, name)}: {problem}")
        respelled = tuple(
            f"In {quote(name)}, {quote(cell)} was read as {quote(level)}. Use factor() to keep "
            "them apart."
            for name, column in columns.items()
            for cell, level in (column.respelled[:3] if isinstance(column, Labels) else ())
        )
        notes = self.notes + batch.notes + respelled
        unvetted = [name for name in columns if self._may_hold_codes(self.known[name])]
        return widened(replace(batch, columns=columns, notes=notes, units=units, unvetted=unvetted))

    def _may_hold_codes(self, meaning: Meaning) -> bool:
        return self.missing is None and meaning.kind == "number" and meaning.span is not None


def _read_column(raw: Any, meaning: Meaning, missing: Missing) -> tuple[Any, str]:
    """A NumPy array or a Polars series as its meaning has it, and the unit that it showed."""
    if not isinstance(raw, np.ndarray) and is_opaque(raw.dtype):
        raise BadCellError(0, f"values of type {raw.dtype} cannot be fitted.")
    if meaning.kind == "text":
        return written(pl.Series(raw)), ""
    if meaning.kind == "category":
        return read_labels(raw, meaning, missing), ""
    try:
        return read_numbers(raw, meaning, missing), meaning.unit
    except BadCellError as error:
        unit = _late_unit(tidy(raw.slice(error.row, 1), missing))
        if meaning.kind != "number" or meaning.unit or not unit:
            raise
    return read_numbers(raw, replace(meaning, unit=unit), missing), unit


def _late_unit(cell: pl.Series) -> str:
    """The currency or the form of duration of a cell that follows many plain numbers."""
    currency = re.search(spelling.CURRENCY, cell[0])
    if currency and re.match(spelling.ANY_NUMBER, cell[0]):
        return currency[0]
    return duration_unit(cell)


def _note(name: str, meaning: Meaning, known: Meaning) -> str | None:
    """On a reading that the user might not expect."""
    unit = known.unit if (meaning.unit, known.unit) in CONVERSIONS else meaning.unit
    if meaning.kind == "date":
        return dates_note(name)
    if unit in (PERCENT, FRACTION):
        return f"{quote(name)} holds percentages: 12% is read as {12 if unit == PERCENT else 0.12}."
    if unit in DURATIONS:
        return f"{quote(name)} holds durations: 1:45 is read as 1.75."
    if unit and not re.fullmatch(spelling.CURRENCY, unit):
        return f"{quote(name)} holds numbers in {quote(unit)}. Use factor() if they are labels."
    return None
