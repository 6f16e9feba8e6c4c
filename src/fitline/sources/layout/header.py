"""Find where a table starts among the first rows of a file or a sheet."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from fitline.base.errors import FitlineError, count, printable, quote
from fitline.sources.batch import fold_name
from fitline.sources.cells.spelling import is_text, is_value
from fitline.sources.layout.names import ROW_NAMES, column_names, join_levels, positional_names
from fitline.sources.layout.rows import (
    RULE,
    YEAR,
    Row,
    extent,
    is_comment,
    is_word,
    numeric_columns,
    shown,
)
from fitline.sources.options import ReadOptions

SAMPLE_ROWS = 200
PICK_ONE = "Pick one table with --skip and --rows."

UNIT = re.compile(
    r"[(\[{].*[)\]}]|.*[/%°²³$€£].*|[kcmµnGM]?(m|g|s|l|L|N|W|Wh|V|A|Hz|Pa|J|mol)|h|hr|min|sec|K|ft"
    r"|in|lbs?|mph|ppm|units?|years?|days?|hours?|[Dd]eg ?[CF]?|USD|EUR|GBP|-"
)


@dataclass(frozen=True)
class Layout:
    """The names of the columns, and the index of the first row of data."""

    names: list[str]
    start: int
    notes: tuple[str, ...]
    header: int | None  # the index of the row of names

    @property
    def headed(self) -> bool:
        return self.header is not None


def find_layout(
    rows: Sequence[Row],
    options: ReadOptions,
    hints: Collection[str],
    label: str,
    r_style: bool = False,
) -> Layout:
    """`hints` are names that the model expects. `r_style` rows may be from R's `write.table`."""
    if options.rows:
        rows = _first_table(rows, options.rows)
    top, wanted = _Top(rows, label), {fold_name(hint) for hint in hints}
    if options.header is False:
        return _without_header(top, wanted)
    place = top.row_with(wanted)
    if place is None:
        place = top.row_of_names()
        _refuse_table_above(rows[: top.below_titles if place is None else place], label)
    if place is None and options.header:
        place = top.below_titles
    if place is not None:
        return _with_header(top, place, wanted, r_style)
    first, *rest = (rows[k] for k in top.used if k >= top.below_titles)
    _refuse_numeric_header(first, rest, label)
    return _without_header(top, wanted)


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
        self.numeric = numeric_columns(body)
        self.first = next((k for k in self.used if self._is_data(rows[k])), len(rows))
        self.below_titles = next(
            (k for k in self.used if not self._is_title(rows[k])), self.used[0]
        )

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
        prose = extent(row) > self.width and not self._is_data(row)
        comment = is_comment(row) and not self._is_data(row)
        return is_text(first) and (narrow or prose or comment or first.endswith(":"))

    def _all_units(self, row: Row) -> bool:
        return all(map(UNIT.fullmatch, filter(None, self._under_numbers(row))))

    def _describes(self, row: Row) -> bool:
        """Whether a row has units, or words where only numbers belong."""
        cells = self._under_numbers(row)
        return (self._all_units(row) and any(map(is_text, cells))) or sum(map(is_word, cells)) > 1

    def end_of_header(self, place: int) -> int:
        """The index after the names and any rules, units and descriptions under them."""
        end = place + 1
        for k in range(end, min(self.first, place + 6)):
            row = self.rows[k]
            if any(map(is_value, row)):
                break
            # Under two levels of names, pandas gives the name of the index a row of its own.
            second = k == end > place + 1 or (place > 0 and 0 in self.numeric)
            alone = extent(row) == 1 < len(row) and is_word(row[0])
            index = second and alone and all(map(is_word, self.rows[k - 1]))
            if any(row) and (k not in self.used or self._describes(row) or index):
                end = k + 1
        return end

    def row_with(self, wanted: set[str]) -> int | None:
        """The first row with all these names. Below any data, it must follow a blank row."""
        for k in self.used if wanted else ():
            row = self.rows[k]
            fresh = len(wanted) > 1 and k <= self.first + 10 and not any(self.rows[k - 1])
            eligible = (k <= self.first or fresh) and not is_comment(row)
            if eligible and wanted <= {*map(fold_name, row)}:
                return k
        return None

    def row_of_names(self) -> int | None:
        """Of the rows above the data, the last that names the most columns and is not of units."""
        above = [k for k in self.used if k < self.first]
        if self._starts_with_years(self.rows[above[-1]] if above else []):
            return self.first
        scores: dict[int, tuple[bool, int, tuple[int, ...], int]] = {}
        for k in above:
            row = self.rows[k]
            if is_comment(row):  # NumPy writes its header as one
                if row[0] == "#" and len(row) > self.width:
                    row = row[1:]
                if k != above[-1] or not sum(map(is_text, row)) == len(row) == self.filled:
                    continue
            elif extent(row) > self.width and k + 1 not in self.used:  # a title, cut into words
                continue
            if named := self._columns_named(row):
                units = self._all_units(row) and bool(scores)
                plain = self._plainness(row, explained=self._all_units(self.rows[above[-1]]))
                scores[k] = (not units, named, plain, k if self.numeric else -k)
        return max(scores, key=scores.__getitem__, default=None)

    def _columns_named(self, row: Row) -> int:
        words = [cell for cell in row if is_text(cell) and cell[0] not in "<>"]
        cells = self._under_numbers(row)
        values = [*filter(is_value, cells)]
        title = sum(map(bool, row)) < min(2, self.filled) and bool(row[0])
        # A row of values with one bad cell is data, unless the values are years.
        spoilt = len(values) >= len(words) and not all(map(YEAR.fullmatch, values))
        over_numbers = any(map(is_text, cells)) or len(row) < self.filled or not self.numeric
        return min(len({*words}), self.filled) if over_numbers and not (title or spoilt) else 0

    def _plainness(self, row: Row, explained: bool) -> tuple[int, ...]:
        """Names fit the table and are no units. Over units or codes, they are not the prose."""
        if self.filled < 3:  # the rival may be a detail, such as "Site, North"
            return ()
        units = sum(bool(UNIT.fullmatch(cell)) and 1 < len(cell) < 7 for cell in row)
        prose = sum(" " in cell for cell in row) if explained and self.numeric else 0
        return extent(row) <= self.width, -units, -prose

    def _starts_with_years(self, above: Row) -> bool:
        """Whether what looks like the first row of data is a header such as Country, 2020, 2021."""
        row, *rest = [self.rows[k] for k in self.used if k >= self.first] or [[]]
        years = [*filter(is_value, row)]
        if len(years) < 2 or not all(map(YEAR.fullmatch, years)) or not any(map(is_word, row)):
            return False
        named = sum(map(is_text, self._under_numbers(above))) == len(self.numeric)
        below = [cell for other in rest[:20] for cell in self._under_numbers(other) if cell]
        return not named and 4 * sum(bool(YEAR.fullmatch(cell)) for cell in below) < len(below)


def _with_header(top: _Top, place: int, wanted: set[str], r_style: bool) -> Layout:
    rows, start = top.rows, top.end_of_header(place)
    under = [rows[k] for k in top.used if place < k < start]
    heading = join_levels(rows[place - 1] if place else [], rows[place], under, wanted)
    names = column_names(heading, [row for row in rows[start:] if any(row)], r_style)
    # NumPy writes its header as a comment.
    if fold_name(names[0]) not in wanted and names[0] != "#":
        names[0] = names[0].removeprefix("#").lstrip()
    notes = _skipped(rows[:place])
    for row in under:
        notes += (f"The row {shown(row)} under the header holds no numbers, and was skipped.",)
    if names[0] == ROW_NAMES:
        notes += ("The first column has no name, so it was taken for row names.",)
    return Layout(names, start, notes, place)


def _without_header(top: _Top, wanted: set[str]) -> Layout:
    start = top.below_titles
    size = max([1, *(extent(row) for row in top.rows[start:] if len(row) <= top.width)])
    names = positional_names(size, wanted)
    listed = ", ".join(names if size < 5 else [names[0], "...", *names[-2:]])
    note = f"There is no header, so the columns are named {listed}."
    return Layout(names, start, (*_skipped(top.rows[:start]), note), header=None)


def _first_table(rows: Sequence[Row], size: int) -> Sequence[Row]:
    """The rows up to the end of the first table, which has `size` rows of data."""
    used = [k for k, row in enumerate(rows) if any(row) and not is_comment(row)]
    for k in range(len(used) - size):
        run = [rows[place] for place in used[k : k + min(size, 3)]]
        if all(any(map(is_value, row)) and len(row) == len(run[0]) for row in run):
            return rows[: used[k + size]]
    return rows


def _refuse_table_above(rows: Sequence[Row], label: str) -> None:
    """Refuse to pass over a row of names with rows of numbers under it, as if they were titles."""
    for names, *data in zip(rows, rows[1:], rows[2:], strict=False):
        numbers = all(len(row) == len(names) and sum(map(is_value, row)) > 1 for row in data)
        if numbers and not any(map(is_value, names)) and sum(map(is_word, names)) > 1:
            raise FitlineError(
                f"There is more than one table in {printable(label)}, and the first starts with "
                f"{shown(names)}. {PICK_ONE}"
            )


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


def _skipped(rows: Sequence[Row]) -> tuple[str, ...]:
    lines = [" ".join(filter(None, row)) for row in rows if any(row)]
    if not lines:
        return ()
    return (f"Skipped {count(len(lines), 'line')} above the table, from {quote(lines[0])}.",)
