"""Give the raw rows of one table their meanings."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

from fitline.base.errors import FitlineError, quote
from fitline.sources.batch import Batch, Labels, Meaning, Partition, Reach
from fitline.sources.cells.columns import BadCellError, Missing, read_column
from fitline.sources.cells.settle import describe, settle
from fitline.sources.table import Piece, Table


def read_table(table: Table, known: Mapping[str, Meaning], reach: Reach) -> Iterator[Partition]:
    """Each table has its own spelling of the columns whose kinds the model has fixed."""
    meanings = {
        name: verdict.meaning for name, verdict in settle(table, list(known), known).items()
    }
    notes = (*table.notes, *(note for item in meanings.items() for note in describe(*item)))
    for piece in table.pieces(meanings, reach):
        yield partial(_interpret, piece, meanings, table.options.missing, notes)


def _interpret(
    piece: Piece, meanings: Mapping[str, Meaning], missing: Missing, notes: tuple[str, ...]
) -> Iterator[Batch]:
    for batch in piece():
        columns, faults = {}, []
        for name, meaning in meanings.items():
            try:
                columns[name] = read_column(batch.columns[name], meaning, missing)
            except BadCellError as error:
                faults.append((error.row, name, error.problem))
        if faults:
            row, name, problem = min(faults)
            raise FitlineError(f"{batch.locator.place(row, name)}: {problem}")
        respelled = tuple(
            f"In {quote(name)}, {quote(cell)} was read as {quote(level)}. Use factor() to keep "
            "them apart."
            for name, column in columns.items()
            for cell, level in (column.respelled[:3] if isinstance(column, Labels) else ())
        )
        yield replace(batch, columns=columns, notes=notes + batch.notes + respelled)
