"""A sheet of an xlsx, xls or ods workbook."""

import datetime as dt
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

import python_calamine

from fitline.base.errors import FitlineError, listing, printable, quote, suggest
from fitline.sources.batch import Locator, fold_name
from fitline.sources.cells import spelling
from fitline.sources.conversion import as_text, from_objects
from fitline.sources.layout import header
from fitline.sources.layout.rows import Row
from fitline.sources.layout.sheet import find_data
from fitline.sources.markup import Markup, Place, letters
from fitline.sources.memory import MemoryTable
from fitline.sources.options import ReadOptions
from fitline.sources.streams import reading

Rows = list[list[Any]]
# A sheet counts days from one of these, so a time of 25:00 arrives as one o'clock the day after.
DAY_ZERO = {1900: dt.datetime(1899, 12, 31), 1904: dt.datetime(1904, 1, 1)}


def open_workbook(
    path: Path, label: str, options: ReadOptions, hints: Collection[str]
) -> MemoryTable:
    with reading(label), path.open("rb") as file:
        book = python_calamine.CalamineWorkbook.from_filelike(file)
        markup = Markup(file)
        name, notes = _choose_sheet(book, markup, label, options.sheet, hints)
        markup.refuse_stray_cells(name, label)
        sheet = book.get_sheet_by_name(name, load_merged_cells=not markup.is_xml)
        percentages = markup.percentages(name)
        top, left = sheet.start or (0, 0)
        skip = max(0, (options.skip or 0) - top)
        rows = sheet.to_python(preserve_errors=True)[skip:]
        merges = []
        if any("" in row for row in rows):  # finding them takes another pass over the sheet
            merges = markup.merges(name) if markup.is_xml else sheet.merged_cell_ranges

    label = f"{label}, sheet {quote(name)}" if len(book.sheet_names) > 1 else label
    sample = _as_cells(rows[: header.SAMPLE_ROWS])
    found = header.find_layout(sample, options, hints, label)
    top += skip
    _fill_merged(rows, merges, (top, left), found.start)
    numbers = range(top + 1, top + 1 + len(rows))
    kept, end_notes = find_data(rows, _as_cells, found, options, label, numbers)
    columns = {column: letters(left + k) for k, column in enumerate(found.names)}

    def fetch(position: int) -> Any:
        return _column([rows[k][position] for k in kept], found.names[position])

    locator = Locator(label, "row", [numbers[k] for k in kept], columns)
    table = MemoryTable(found.names, fetch, locator, options)
    table.notes, table.headed = (*notes, *found.notes, *end_notes), found.headed
    table.applicable = table.applicable | {"header", "sheet", "skip", "rows"}
    texts = (cell for row in rows[found.start : header.SAMPLE_ROWS] for cell in row)
    table.decimal = spelling.decimal_shown(cell for cell in texts if isinstance(cell, str))
    shown = {k - left for row, k in percentages if 0 <= row - top - found.start < len(kept)}
    table.percentages = {column for k, column in enumerate(found.names) if k in shown}
    return table


def _fill_merged(
    rows: Rows, merges: Iterable[tuple[Place, Place]], corner: Place, start: int
) -> None:
    """Give a merged cell of the data to each of its rows that holds anything else."""
    for (first, column), (last, _) in merges:
        top, position = first - corner[0], column - corner[1]
        if start <= top < len(rows) and 0 <= position < len(rows[top]):
            for row in rows[top + 1 : last - corner[0] + 1]:
                if row.count("") < len(row):
                    row[position] = rows[top][position]


def _column(cells: list[Any], name: str) -> Any:
    kinds = set(map(type, cells))
    if python_calamine.CellError in kinds:
        cells = [None if isinstance(cell, python_calamine.CellError) else cell for cell in cells]
    if _are_durations(cells, kinds):
        cells = [_as_duration(cell) for cell in cells]
    return from_objects([None if cell == "" else cell for cell in cells], name)


def _are_durations(cells: list[Any], kinds: set[type]) -> bool:
    """Whether some times of day are among durations, or have run past midnight."""
    if not kinds & {dt.date, dt.datetime}:
        return kinds >= {dt.time, dt.timedelta}
    dates = (cell for cell in cells if isinstance(cell, dt.date))
    if kinds & {dt.time, dt.timedelta}:
        return all(date.year in DAY_ZERO for date in dates)
    return all((date.year, date.month) == (1900, 1) for date in dates)


def _as_duration(cell: Any) -> Any:
    if isinstance(cell, dt.time):
        return dt.datetime.combine(dt.date.min, cell) - dt.datetime.min
    if not isinstance(cell, dt.date):
        return cell
    moment = dt.datetime.fromisoformat(cell.isoformat())
    if moment.year == 1900 and moment.month > 2:  # spreadsheets give that year a leap day
        moment += dt.timedelta(days=1)
    return moment - DAY_ZERO[cell.year]


def _as_cells(rows: Rows) -> list[Row]:
    return [[_as_cell(cell) for cell in row] for row in rows]


def _as_cell(cell: Any) -> str:
    return "#N/A" if isinstance(cell, python_calamine.CellError) else as_text(cell).strip()


def _choose_sheet(
    book: Any, markup: Markup, label: str, wanted: str | None, hints: Collection[str]
) -> tuple[str, tuple[str, ...]]:
    """The sheet asked for, or else the first that holds a table, with the model's names if any."""
    names: list[str] = book.sheet_names
    if wanted is not None:
        numbered = {str(k + 1): name for k, name in enumerate(names)}
        choices = numbered | {fold_name(name): name for name in names}
        if found := choices.get(fold_name(str(wanted))):
            return found, ()
        raise FitlineError(
            f"{printable(label)} has no sheet {quote(wanted)}. {suggest(str(wanted), names)}"
        )
    if len(names) == 1:
        return names[0], ()
    scores = {}
    for name, about in zip(names, book.sheets_metadata, strict=True):
        markup.refuse_stray_cells(name, f"{label}, sheet {quote(name)}")
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        rows = _as_cells(sheet.to_python(nrows=header.SAMPLE_ROWS))
        values = [sum(map(spelling.is_value, row)) for row in rows]
        named = any({*map(fold_name, hints)} <= {*map(fold_name, row)} for row in rows)
        visible = about.visible == python_calamine.SheetVisibleEnum.Visible
        tabular, numeric = sum(n > 1 for n in values) > 1, sum(n > 0 for n in values) > 1
        scores[name] = named, visible, tabular, numeric
        if all(scores[name]):
            break
    best = max(scores, key=scores.__getitem__)
    others = listing(name for name in names if name != best)
    return best, (f"Read the sheet {quote(best)}, not {others}. Choose another with --sheet.",)
