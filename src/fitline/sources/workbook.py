"""A sheet of an xlsx, xls or ods workbook."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import python_calamine

from fitline.base.errors import FitlineError, listing, printable, quote, suggest
from fitline.sources.batch import Locator, fold_name
from fitline.sources.cells import spelling
from fitline.sources.layout import header
from fitline.sources.layout.sheet import find_data
from fitline.sources.memory import MemoryTable, as_text, from_objects
from fitline.sources.options import ReadOptions
from fitline.sources.streams import reading


def open_workbook(
    path: Path, label: str, options: ReadOptions, hints: Collection[str]
) -> MemoryTable:
    with reading(label), path.open("rb") as file:
        book = python_calamine.CalamineWorkbook.from_filelike(file)
        name, notes = _choose_sheet(book, label, options.sheet, hints)
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        top, left = sheet.start or (0, 0)
        skip = max(0, (options.skip or 0) - top)
        rows = sheet.to_python()[skip:]

    label = f"{label}, sheet {quote(name)}" if len(book.sheet_names) > 1 else label
    sample = _as_cells(rows[: header.SAMPLE_ROWS])
    found = header.find_layout(sample, options, hints, label)
    numbers = range(top + skip + 1, top + skip + 1 + len(rows))
    kept, end_notes = find_data(rows, _as_cells, found, options, label, numbers)
    letters = {column: _letters(left + k) for k, column in enumerate(found.names)}

    def fetch(position: int) -> Any:
        cells = (rows[k][position] for k in kept)
        return from_objects([None if cell == "" else cell for cell in cells], found.names[position])

    locator = Locator(label, "row", [top + skip + k + 1 for k in kept], letters)
    table = MemoryTable(found.names, fetch, locator, options)
    table.notes, table.headed = (*notes, *found.notes, *end_notes), found.headed
    table.applicable = table.applicable | {"header", "sheet", "skip", "rows"}
    texts = (cell for row in rows[found.start : header.SAMPLE_ROWS] for cell in row)
    table.decimal = spelling.decimal_shown(cell for cell in texts if isinstance(cell, str))
    return table


def _as_cells(rows: list[list[Any]]) -> list[header.Row]:
    return [[as_text(cell).strip() for cell in row] for row in rows]


def _choose_sheet(
    book: Any, label: str, wanted: str | None, hints: Collection[str]
) -> tuple[str, tuple[str, ...]]:
    """The sheet asked for, or else the first that holds a table, with the model's names if any."""
    names: list[str] = book.sheet_names
    if wanted is not None:
        numbered = {str(k + 1): name for k, name in enumerate(names)}
        if found := (numbered | {fold_name(name): name for name in names}).get(
            fold_name(str(wanted))
        ):
            return found, ()
        raise FitlineError(
            f"{printable(label)} has no sheet {quote(wanted)}. {suggest(str(wanted), names)}"
        )
    if len(names) == 1:
        return names[0], ()
    scores = {}
    for name, about in zip(names, book.sheets_metadata, strict=True):
        rows = _as_cells(
            book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                nrows=header.SAMPLE_ROWS
            )
        )
        values = [sum(map(spelling.is_value, row)) for row in rows]
        named = any({*map(fold_name, hints)} <= {*map(fold_name, row)} for row in rows)
        visible = about.visible == python_calamine.SheetVisibleEnum.Visible
        scores[name] = (
            named,
            visible,
            sum(n > 1 for n in values) > 1,
            sum(n > 0 for n in values) > 1,
        )
        if all(scores[name]):
            break
    best = max(scores, key=scores.__getitem__)
    others = listing(name for name in names if name != best)
    return best, (f"Read the sheet {quote(best)}, not {others}. Choose another with --sheet.",)


def _letters(position: int) -> str:
    quotient, remainder = divmod(position, 26)
    return (_letters(quotient - 1) if quotient else "") + chr(ord("A") + remainder)
