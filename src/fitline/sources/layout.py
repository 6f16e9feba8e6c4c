"""Find the table among the rows of a file or a sheet: its header, its start and its end."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from fitline.errors import FitlineError, count, printable, quote
from fitline.sources.arrays import default_names
from fitline.sources.batch import fold_name
from fitline.sources.spelling import is_text, is_value

Row = list[str]  # stripped cells
ROW_NAMES = "(row names)"
SAMPLE_ROWS = 200

TOTAL = re.compile(
    r"(grand |sub-?|overall )?(totals?|totale|totaal|totalt|sum|summe|summa|suma|somme|gesamt"
    r"|gesamtsumme|gesamtergebnis|insgesamt|average|avg|mean|mittelwert|moyenne)"
    r"( (général|general|all|\(.*\)))?\s*:?",
    re.IGNORECASE,
)
YEAR = re.compile("(19|20)[0-9]{2}")
FOOTNOTE = re.compile(r"#|```|\*|©|\(\d+ rows?\b|(source|note|quelle)s?\b", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    """The names of the columns, and the index of the first row of data."""

    names: list[str]
    start: int
    notes: tuple[str, ...]
    headed: bool = True


def extent(row: Row) -> int:
    """The number of cells up to the last that holds anything."""
    return next((k + 1 for k in reversed(range(len(row))) if row[k]), 0)


def find_layout(
    rows: Sequence[Row], header: bool | None, hints: Collection[str], label: str
) -> Layout:
    """Lay out the first rows of a table. `hints` are names that the model expects to find."""
    used = [k for k, row in enumerate(rows) if any(row)]
    if not used:
        raise FitlineError(f"{printable(label)} is empty.")
    body = [rows[k] for k in used[len(used) // 2 :]]
    numeric = _numeric_columns(body)
    width = Counter(len(row) for row in body).most_common(1)[0][0]
    first = next((k for k in used if _is_data(rows[k], numeric, width)), used[-1] + 1)
    wanted = {fold_name(hint) for hint in hints}

    top = None
    if header is not False:
        top = _named_row(rows, used, wanted, first)
        if top is None:
            filled = max(sum(map(bool, row)) for row in body)
            top = _label_row(rows, [k for k in used if k < first], numeric, filled)
        if top is None and header:
            top = next((k for k in used if not _is_title(rows[k], width)), used[0])
        if top is None and first <= used[-1]:
            _refuse_numeric_header(rows[first], [rows[k] for k in used if k > first], label)
    if top is None:
        start = next((k for k in used if not _is_title(rows[k], width)), used[0])
        size = max(extent(row) for row in rows[start:] if len(row) <= width)
        return Layout(_positional_names(size, wanted), start, _skipped(rows[:start]), headed=False)

    start, notes = top + 1, _skipped(rows[:top])
    while start < min(first, top + 3) and _is_units(rows[start], numeric):
        shown = quote(", ".join(filter(None, rows[start])))
        notes += (f"The row {shown} under the header holds no numbers, and was skipped.",)
        start += 1
    return Layout(_names(rows[top], [row for row in rows[start:] if any(row)]), start, notes)


def _numeric_columns(body: Sequence[Row]) -> list[int]:
    balance: Counter[int] = Counter()
    for row in body[:20]:
        for k, cell in enumerate(row):
            balance[k] += 2 if is_value(cell) else -is_text(cell)
    return [k for k, votes in balance.items() if votes > 0]


def _cells(row: Row, columns: Sequence[int]) -> list[str]:
    return [row[k] for k in columns if k < len(row)]


def _is_data(row: Row, numeric: Sequence[int], width: int) -> bool:
    cells = _cells(row, numeric)
    detail = is_text(row[0]) and extent(row) <= 2  # such as "Exported, 2024-01-31"
    if (len(row) < width or detail) and extent(row) <= max(numeric, default=0):
        return False
    if row[0].endswith(":") or _is_comment(row):
        return False
    return any(map(is_value, cells)) and not any(map(is_text, cells))


def _is_comment(row: Row) -> bool:
    return row[0].startswith(("#", "```", "%", "//")) and is_text(row[0])


def _is_title(row: Row, width: int) -> bool:
    filled = [cell for cell in row if cell]
    if _is_comment(row) or not filled:
        return True
    return is_text(filled[0]) and (
        len(filled) == 1 < width or len(row) < width or filled[0][-1] == ":"
    )


def _is_units(row: Row, numeric: Sequence[int]) -> bool:
    cells = _cells(row, numeric)
    words = sum(map(is_text, cells))
    alone = words == sum(map(bool, row)) < len(row) and not row[0]
    bracketed = all(cell[0] in "([" for cell in cells if cell)
    return words > 0 and not any(map(is_value, row)) and (words > 1 or alone or bracketed)


def _named_row(rows: Sequence[Row], used: list[int], wanted: set[str], first: int) -> int | None:
    """The first row that holds every name the model expects, unless data comes before it."""
    for k in used:
        if k > first and (len(wanted) < 2 or any(rows[k - 1]) or k > first + 10):
            continue
        if wanted and wanted <= {fold_name(cell) for cell in rows[k]} and not _is_comment(rows[k]):
            return k
    return None


def _label_row(
    rows: Sequence[Row], above: list[int], numeric: list[int], filled: int
) -> int | None:
    """Of the rows above the data, the one that names the most columns.

    Of equals, one after a blank row beats a title, and otherwise the first beats its units.
    """
    scores, gaps = {}, 0
    for k in above:
        row, gaps = rows[k], gaps + (k > 0 and not any(rows[k - 1]))
        words = [cell for cell in row if cell and not is_value(cell)]
        values = [cell for cell in _cells(row, numeric) if is_value(cell)]
        # NumPy writes its header as a comment. R leaves the first column's name out.
        comment = _is_comment(row) and not (k == above[-1] and len(words) == len(row) == filled)
        title = len(words) + len(values) < min(2, filled) and bool(row[0])
        bad_data = len(values) >= len(words) and not all(map(YEAR.fullmatch, values))
        over_numbers = any(cell in words for cell in _cells(row, numeric)) or len(row) < filled
        if words and (over_numbers or not numeric) and not (comment or title or bad_data):
            scores[k] = (min(len(set(words)), filled), gaps)
    return max(scores, key=scores.__getitem__, default=None)


def _refuse_numeric_header(row: Row, rest: Sequence[Row], label: str) -> None:
    """Refuse a first row such as 2019, 2020 or 0, 1, 2 that is unlike all the rows below it."""
    columns = [k for k, cell in enumerate(row) if is_value(cell)]
    cells, below = _cells(row, columns), [cell for other in rest for cell in _cells(other, columns)]
    if len(cells) < 2 or not below or not all(cell.isdecimal() for cell in cells):
        return
    years = all(map(YEAR.fullmatch, cells)) and not any(map(YEAR.fullmatch, below))
    counting = cells == [str(k) for k in range(len(cells))] and not any(map(str.isdecimal, below))
    if years or (counting and len(rest) > 4):
        raise FitlineError(
            f"The first row of {printable(label)}, {quote(', '.join(row))}, could be column names "
            "or data. Say which with --header or --no-header."
        )


def _positional_names(size: int, wanted: set[str]) -> list[str]:
    """x1 … xk, y; or the predictors alone, where that is all a model asks for and they fit."""
    predictors = default_names(size)
    if (
        wanted
        and "y" not in wanted
        and (predictors[-1] in wanted or (size == 2 and "x1" in wanted))
    ):
        return predictors
    return [*default_names(size - 1), "y"]


def _names(header: Row, data: Sequence[Row]) -> list[str]:
    names = [" ".join(unicodedata.normalize("NFC", cell).split()) for cell in header]
    if names[0].startswith("# "):  # as NumPy writes a header
        names[0] = names[0][2:]
    if data and 2 * sum(extent(row) == len(names) + 1 for row in data) > len(data):
        firsts = [row[0] for row in data]
        counted = all(cell.isdecimal() for cell in firsts) and firsts == sorted(firsts, key=int)
        if len(set(firsts)) == len(firsts) and (counted or not any(map(is_value, firsts))):
            return [ROW_NAMES, *names]  # R's write.table leaves their name out
    size = max([extent(names), *(extent(row) for row in data if len(row) <= len(names))])
    if names[0] in ("", "Unnamed: 0") and any(row[0] for row in data):
        names[0] = ROW_NAMES
    return [name or f"(column {k + 1})" for k, name in enumerate(names[:size])]


def _skipped(rows: Sequence[Row]) -> tuple[str, ...]:
    lines = [" ".join(filter(None, row)) for row in rows if any(row)]
    if not lines:
        return ()
    return (f"Skipped {count(len(lines), 'line')} above the table, from {quote(lines[0])}.",)


def find_end(
    rows: Sequence[Row], width: int, labels: Collection[str]
) -> tuple[int, tuple[str, ...]]:
    """How many of a table's last rows are data, and notes on the totals and footnotes after them.

    `labels` are cells from the body of the table: a firm named Total is not a sum.
    """
    end, notes = len(rows), []
    while end:
        filled = [cell for cell in rows[end - 1] if cell]
        if filled:
            word = next((cell for cell in filled if is_text(cell)), "")
            alone = len(filled) == 1 < width and word and not (end > 1 and any(rows[end - 2]))
            if TOTAL.fullmatch(word) and word not in labels and any(map(is_value, filled)):
                notes.append(f"The last row, labelled {quote(word)}, is not data and was left out.")
            elif alone or (FOOTNOTE.match(word) and word == filled[0] and len(filled) < width):
                notes.append(f"The line {quote(word)} below the table was skipped.")
            else:
                break
        end -= 1
    return end, tuple(reversed(notes))


def body_labels(rows: Sequence[Row]) -> frozenset[str]:
    """Words for a total that ordinary rows hold too: those with a row of data after them."""
    end = len(rows)
    while end and not (
        any(map(is_value, rows[end - 1])) and not any(map(TOTAL.fullmatch, rows[end - 1]))
    ):
        end -= 1
    return frozenset(
        cell for row in rows[:end] for cell in row if cell[:1].isalpha() and TOTAL.fullmatch(cell)
    )
