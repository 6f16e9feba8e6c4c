"""Decide on the decimal mark of a column of numbers, and the order of a column of dates."""

import polars as pl

from fitline.base.errors import quote
from fitline.sources.batch import Meaning
from fitline.sources.cells import spelling
from fitline.sources.cells.columns import BadCellError, first
from fitline.sources.cells.numbers import ambiguity, decimals_shown
from fitline.sources.table import Table
from fitline.sources.text.separator import SINGLE_COLUMN
lazy from fitline.sources.cells.dates import read_dates


def usual_decimal(table: Table) -> str | None:
    """The mark to assume of a column that shows none. Semicolons are no guide either way."""
    return table.options.decimal or table.decimal or (None if table.separator == ";" else ".")


def decimal_mark(cells: pl.Series, unit: str, table: Table, known: Meaning | None) -> str | None:
    """The column's own evidence comes first, then the table's, the model's and the separator's."""
    if table.options.decimal:
        return table.options.decimal
    shown, learnt = decimals_shown(cells), known.decimal if known else None
    if shown[","] > shown["."]:
        # Beside decimal points, 1,2 is as likely to be a list of choices.
        if table.separator in (",", "\t", "|") and "," not in (table.decimal, learnt):
            _refuse_lists(cells)
        return ","
    if shown["."]:
        return "."
    marked = cells.str.contains(spelling.MARKED)
    row = first(marked)
    if table.decimal or row is None:
        return usual_decimal(table)
    if "." in cells[row]:
        # Whole numbers beside 1.234 suggest a thousands mark, unless commas separate bare numbers.
        mixed = not marked.all() and table.separator and (table.separator != "," or unit)
        pointed = table.separator != ";" and not mixed
    else:
        pointed = table.separator == ","
    alike = known and table.separator and table.separator in (known.separator, SINGLE_COLUMN)
    contradicted = pointed or (table.separator == ";" and learnt == ".")
    if learnt and (alike or not contradicted):
        return learnt
    if pointed and learnt != ",":
        return "."
    raise BadCellError(row, ambiguity(cells[row]))


def _refuse_lists(cells: pl.Series) -> None:
    row = first(cells.str.contains(","))
    if row is not None and cells.str.contains("^[0-9]+(?:, ?[1-9][0-9]?)*$").all():
        raise BadCellError(
            row,
            f"{quote(cells[row])} could be a number or a list, since the rest of the file shows no "
            "decimal commas. Give --decimal , or use factor() in the formula if these are labels.",
        )


def date_meaning(cells: pl.Series, table: Table, known: Meaning | None) -> Meaning:
    order = table.options.dates
    if (row := first(cells.str.contains(spelling.UNSURE_CENTURY))) is not None:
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
    if (row := first(dmy != mdy)) is not None:
        raise BadCellError(
            row,
            f"{quote(cells[row])} could have the day or the month first. "
            "Say which with --dates dmy or --dates mdy.",
        )
    return Meaning("date")
