"""Find where a table starts among the first rows of a file or a sheet, and name its columns."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from fitline.base.errors import FitlineError, count, printable, quote
from fitline.sources.arrays import default_names
from fitline.sources.batch import fold_name
from fitline.sources.cells.spelling import is_text, is_value

Row = list[str]  # stripped cells
ROW_NAMES = "(row names)"
SAMPLE_ROWS = 200

YEAR = re.compile(r"(19|20)[0-9]{2}(-[0-9]{2}){0,2}")
RULE = re.compile(r"[-=+:| ]*[-=]{3}[-=+:| ]*")  # as databases and Markdown draw under a header
UNIT = re.compile(
    r"[(\[].*[)\]]|.*[/%°²³$€£].*|[kcmµnGM]?(m|g|s|l|L|N|W|Wh|V|A|Hz|Pa|J|mol)|h|hr|min|sec|K|ft|in"
    r"|lbs?|mph|ppm|units?|years?|days?|hours?|USD|EUR|GBP|-"
)


@dataclass(frozen=True)
class Layout:
    """The names of the columns, and the index of the first row of data."""

    names: list[str]
    start: int
    notes: tuple[str, ...]
    headed: bool = True


def extent(row: Row) -> int:
    """The number of cells up to the last that holds anything."""
    size = len(row)
    while size and not row[size - 1]:
        size -= 1
    return size


def is_comment(row: Row) -> bool:
    return row[0].startswith(("#", "```", "%", "//")) and is_text(row[0])


def find_layout(
    rows: Sequence[Row],
    header: bool | None,
    hints: Collection[str],
    label: str,
    r_style: bool = False,
) -> Layout:
    """`hints` are names that the model expects. `r_style` rows may be from R's `write.table`."""
    top = _Top(rows, label)
    wanted, place = {fold_name(hint) for hint in hints}, None
    if header is not False:
        found = (top.row_with(wanted), top.row_of_labels(), top.below_titles() if header else None)
        place = next((k for k in found if k is not None), None)
    if place is None:
        start = top.below_titles()
        if header is None:
            _refuse_numeric_header(rows[start], [rows[k] for k in top.used if k > start], label)
        size = max(extent(row) for row in rows[start:] if len(row) <= top.width)
        names = _positional_names(size, wanted)
        shown = ", ".join(names if size < 5 else [names[0], "...", *names[-2:]])
        note = f"There is no header, so the columns are named {shown}."
        return Layout(names, start, (*_skipped(rows[:start]), note), headed=False)

    start, notes = place + 1, _skipped(rows[:place])
    for k in range(start, min(top.first, place + 5)):
        if k in top.used and not top.is_units(rows[k]):
            break
        if k in top.used:
            shown = quote(", ".join(filter(None, rows[k])))
            notes += (f"The row {shown} under the header holds no numbers, and was skipped.",)
        start = k + 1 if any(rows[k]) else start
    data = [row for row in rows[start:] if any(row)]
    names = _names(rows[place], data, r_style)
    if (
        fold_name(names[0]) not in wanted and names[0] != "#"
    ):  # NumPy writes its header as a comment
        names[0] = names[0].removeprefix("#").lstrip()
    if names[0] == ROW_NAMES:
        notes += ("The first column has no name, so it was taken for row names.",)
    return Layout(names, start, notes)


class _Top:
    """The first rows of a table, judged by the shape of the later ones among them."""

    def __init__(self, rows: Sequence[Row], label: str) -> None:
        self.rows = rows
        self.used = [
            k for k, row in enumerate(rows) if any(row) and not RULE.fullmatch("".join(row))
        ]
        if not self.used:
            raise FitlineError(f"{printable(label)} is empty.")
        plain = [k for k in self.used if not is_comment(rows[k])] or self.used
        body = [rows[k] for k in plain[len(plain) // 2 :][:20]]
        self.width = Counter(map(len, body)).most_common(1)[0][0]
        self.filled = max(sum(map(bool, row)) for row in body)
        votes: Counter[int] = Counter()
        for row in body:
            for k, cell in enumerate(row):
                votes[k] += 2 if is_value(cell) else -is_text(cell)
        self.numeric = [k for k in votes if votes[k] > 0]
        self.first = next((k for k in self.used if self._is_data(rows[k])), len(rows))

    def _under_numbers(self, row: Row) -> list[str]:
        return [row[k] for k in self.numeric if k < len(row)]

    def _is_data(self, row: Row) -> bool:
        detail = is_text(row[0]) and extent(row) <= 2  # such as "Exported, 2024-01-31"
        if (len(row) < self.width or detail) and extent(row) <= max(self.numeric, default=0):
            return False
        if row[0].endswith(":") or (is_comment(row) and len(row) != self.width):
            return False
        cells = self._under_numbers(row)
        return any(map(is_value, cells)) and not any(map(is_text, cells))

    def _is_title(self, row: Row) -> bool:
        first, *others = filter(None, row)
        narrow = len(row) < self.width or (not others and self.width > 1)
        return is_text(first) and (
            narrow or first.endswith(":") or (is_comment(row) and not self._is_data(row))
        )

    def is_units(self, row: Row) -> bool:
        cells = [cell for cell in self._under_numbers(row) if cell]
        words = sum(is_text(cell) and not re.search("[0-9]", cell) for cell in cells)
        known = all(map(UNIT.fullmatch, cells)) or words > 1
        return known and any(map(is_text, cells)) and not any(map(is_value, row))

    def below_titles(self) -> int:
        return next((k for k in self.used if not self._is_title(self.rows[k])), self.used[0])

    def row_with(self, wanted: set[str]) -> int | None:
        """The first row with all these names. Below any data, it must follow a blank row."""
        for k in self.used if wanted else ():
            row = self.rows[k]
            fresh = len(wanted) > 1 and k <= self.first + 10 and not any(self.rows[k - 1])
            if (
                (k <= self.first or fresh)
                and not is_comment(row)
                and wanted <= {*map(fold_name, row)}
            ):
                return k
        return None

    def row_of_labels(self) -> int | None:
        """Of the rows above the data, the last that names the most columns and is not of units."""
        above = [k for k in self.used if k < self.first]
        scores: dict[int, tuple[bool, int, int]] = {}
        for k in above:
            row = self.rows[k]
            if is_comment(row):  # NumPy writes its header as one
                row = row[row[0] == "#" and len(row) > self.width :]
                if k != above[-1] or not sum(map(is_text, row)) == len(row) == self.filled:
                    continue
            words = [cell for cell in row if is_text(cell) and cell[0] not in "<>"]
            cells = self._under_numbers(row)
            values = [*filter(is_value, cells)]
            title = sum(map(bool, row)) < min(2, self.filled) and bool(row[0])
            # A row of values with one bad cell is data, unless the values are years.
            spoilt = len(values) >= len(words) and not all(map(YEAR.fullmatch, values))
            over_numbers = any(map(is_text, cells)) or len(row) < self.filled or not self.numeric
            if words and over_numbers and not title and not spoilt:
                units = all(map(UNIT.fullmatch, filter(None, cells))) and bool(scores)
                scores[k] = (not units, min(len({*words}), self.filled), k if self.numeric else -k)
        return max(scores, key=scores.__getitem__, default=None)


def _refuse_numeric_header(row: Row, rest: Sequence[Row], label: str) -> None:
    """Refuse a first row such as 2019, 2020 or 0, 1, 2 that is unlike all the rows below it."""
    columns = [k for k, cell in enumerate(row) if is_value(cell)]
    cells, below = [row[k] for k in columns], [r[k] for r in rest for k in columns if k < len(r)]
    if len(cells) < 2 or not below:
        return
    years = all(map(YEAR.fullmatch, cells)) and not any(map(YEAR.fullmatch, below))
    fractions = len(rest) > 4 and not any(map(str.isdecimal, below))
    counting = cells == [*map(str, range(len(cells)))] and (
        fractions or len(cells) > 3 or not row[0]
    )
    if years or counting or row[0].lower() in ("id", "name", "sample", "label"):
        raise FitlineError(
            f"The first row of {printable(label)}, {quote(', '.join(row))}, could be column names "
            "or data. Say which with --header or --no-header."
        )


def _positional_names(size: int, wanted: set[str]) -> list[str]:
    """x1 … xk, y; or the predictors alone, where that is all a model asks for and they fit."""
    predictors = default_names(size)
    if "y" not in wanted and (predictors[-1] in wanted or (size == 2 and "x1" in wanted)):
        return predictors
    return [*default_names(size - 1), "y"]


def _names(header: Row, data: Sequence[Row], r_style: bool) -> list[str]:
    names = [" ".join(unicodedata.normalize("NFC", cell).split()) for cell in header]
    if names[0] == "#" and data and len(names) > len(data[0]):
        del names[0]
    if 2 * sum(extent(row) == len(names) + 1 for row in data) > len(data):
        firsts = [row[0] for row in data]
        counted = r_style and all(map(str.isdecimal, firsts))
        if len({*firsts}) == len(firsts) and (counted or not any(map(is_value, firsts))):
            return [ROW_NAMES, *names]
    size = max([extent(names), *(extent(row) for row in data if len(row) <= len(names))])
    if not names[0] and any(row[0] for row in data):
        names[0] = ROW_NAMES
    return [name or f"(column {k + 1})" for k, name in enumerate(names[:size])]


def _skipped(rows: Sequence[Row]) -> tuple[str, ...]:
    lines = [" ".join(filter(None, row)) for row in rows if any(row)]
    if not lines:
        return ()
    return (f"Skipped {count(len(lines), 'line')} above the table, from {quote(lines[0])}.",)
