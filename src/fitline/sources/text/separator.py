"""Choose the separator under which a text reads best as a table of values."""

import re
from collections import Counter
from collections.abc import Collection

from fitline.sources.batch import fold_name
from fitline.sources.cells.spelling import DATE, is_value
from fitline.sources.layout.rows import Row
from fitline.sources.text.records import ALIGNED, split_cells

SINGLE_COLUMN = "\x1f"  # a separator that no file holds
LONGEST_LINE = 2**15  # bytes of each that are judged
STRAY_ROWS = 2  # titles and notes that may have as many words as the table has columns


def choose_separator(head: bytes, hints: Collection[str]) -> str:
    """Judge each candidate on the first lines of a file, in UTF-8.

    >>> choose_separator(b"1,5;10,5\\n2,5;20,25\\n", hints=())
    ';'
    """
    head = b"\n".join(line[:LONGEST_LINE] for line in head.split(b"\n"))
    wanted = {fold_name(hint) for hint in hints}
    lines = head.decode(errors="replace").split("\n", 10)[:10] if len(wanted) == 1 else []
    if any(fold_name(line.strip().strip('"')) in wanted for line in lines):
        return SINGLE_COLUMN
    scores = {SINGLE_COLUMN: 0.0}
    for separator in (",", ";", "\t", "|", *reversed(ALIGNED)):
        if separator.encode() not in head:
            continue
        rows = _rows(head, separator)
        best = max(scores, key=scores.__getitem__)
        # Text is full of spaces. They win only if the rival mark is seen in numbers alone.
        rival = separator in ALIGNED and scores[best] and best not in (*ALIGNED, "\t")
        if rival and any(best in cell and not is_value(cell) for row in rows[-20:] for cell in row):
            continue
        scores[separator] = _score(rows) * (0.3 if separator in ALIGNED and best == "\t" else 1)
    best = max(scores, key=scores.__getitem__)
    return " " if best == "  " and _joins_columns(_rows(head, "  "), _rows(head, " ")) else best


def _rows(head: bytes, separator: str) -> list[Row]:
    rows = [row for row in split_cells(head, separator)[0] if any(row)]
    return [row for row in rows if row[0][:1] != "#"] or rows


def _joins_columns(wide: list[Row], narrow: list[Row]) -> bool:
    """Whether single spaces part columns too, given the rows as cut by several spaces and by one.

    They do if more rows then fit the header. Or else they do where a value stands beside one and
    the parts line up, unless the header says no.
    """
    wide_width, wide_share = _usual_width(wide)
    narrow_width, narrow_share = _usual_width(narrow)
    if narrow_share < min(wide_share, 0.9):
        return False
    names = _above(narrow, narrow_width)
    numbered = names == narrow_width - 1 and narrow[-1][0].isdecimal()  # as R prints its rows
    gained = _rows_of_width(narrow, narrow_width) - _rows_of_width(wide, wide_width)
    if gained > STRAY_ROWS and (names == narrow_width or numbered):
        return True
    widest = max(map(len, wide[len(wide) // 2 :]))
    headed = any(_above(wide, width) == width for width in (wide_width, widest))
    if headed and names != narrow_width:
        return False
    cells = (cell for row in wide[len(wide) // 2 :] if len(row) > 1 for cell in row if " " in cell)
    return any(map(_could_be_several, cells))


def _could_be_several(cell: str) -> bool:
    """Such as 1 210 or 3 north, but not 12 €, New York or a date with its time."""
    values = [*map(is_value, cell.split())]
    if is_value(cell):
        return all(values) and not re.match(DATE, cell)
    return any(values)


def _usual_width(rows: list[Row]) -> tuple[int, float]:
    """The commonest number of cells in the rows with values, and the share of them that have it."""
    widths = [len(row) for row in rows[len(rows) // 2 :] if any(map(is_value, row))] or [0]
    width, agreeing = Counter(widths).most_common(1)[0]
    return width, agreeing / len(widths)


def _rows_of_width(rows: list[Row], width: int) -> int:
    return sum(len(row) == width for row in rows)


def _above(rows: list[Row], width: int) -> int:
    """The number of cells in the row above the first that could be data."""
    data = (k for k, row in enumerate(rows) if len(row) == width and any(map(is_value, row)))
    first = next(data, 0)
    return len(rows[first - 1]) if first else 0


def _score(rows: list[Row]) -> float:
    """The characters within values on rows of the usual width; more if a header fits that."""
    body = [row for row in rows[len(rows) // 2 :][:20] if len(row) > 1 or len(rows[0]) < 2]
    if not body:
        return 0.0
    width, agreeing = Counter(map(len, body)).most_common(1)[0]
    later = rows[len(rows) // 2 :]
    if width < 2 or 2 * sum(len(row) > 1 for row in later) < len(later) - 2:
        return 0.0
    values = sum(len(cell) for row in body if len(row) > 1 for cell in row if is_value(cell))
    score, above = values + 0.1 * agreeing, _above(rows, width)
    if above == width:
        return 4 * score
    return 3 * score if 1 < above == width - 1 else score  # R gives its row names no heading
