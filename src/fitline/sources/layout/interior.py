"""Tell subtotals, and the start of another table, from the data around them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median_high

import polars as pl

from fitline.sources.cells.spelling import is_text, is_value
from fitline.sources.layout.footer import HUGE, Body, agrees
from fitline.sources.layout.header import PICK_ONE
from fitline.sources.layout.rows import YEAR, Row, extent, is_comment, is_word, shown

TOTAL_WORD = (
    r"(?i)(total[set]?|totaal|sum|summe|somme|gesamt|ergebnis|razem|итого?|[合小][計计])([^a-z]|$)"
)
TOTAL_LETTERS = b"tsmTSM"  # each of those words that is ASCII has one
SUBTOTAL_WORD = r"(?i)(sub|sous)[- ]?total|zwischensumme|小[計计]"
MOST_JUDGED = 5  # labelled rows of a stretch
NEIGHBOURS = 50
MOST_GAPS = 100  # runs of blank rows in a stretch, after which another table is looked for
TITLE_ROWS = 6  # from such a gap to the names of that table, at most
REPEATED = "The header is repeated among the rows, and was skipped there."


def find_labels(texts: pl.Series) -> tuple[list[int], bool]:
    """Which texts speak of a subtotal or, if none does, of a total; and whether any does."""
    places = texts.str.contains(f"{TOTAL_WORD}|{SUBTOTAL_WORD}").arg_true()
    named = places.filter(texts.gather(places).str.contains(SUBTOTAL_WORD))
    return (named.to_list(), True) if len(named) else (places.to_list(), False)


@dataclass(frozen=True)
class Stretch:
    """Consecutive rows of a table, which are cut into cells only when they are needed."""

    cells: Callable[[range], list[Row]]
    size: int
    first: bool  # it starts where the data does
    last: bool

    def find_subtotal(self, marked: Sequence[int], named: bool, body: Body) -> int | None:
        """The first of the rows with a label like a total's that sums up others.

        Half of those judged must do so, as a firm named Total may now and then by chance.
        `named` says that the labels are such as Subtotal.
        """
        bounds, found = [-1, *marked, self.size], []
        on_top = self.first and bounds[1] == 0  # each then heads its section
        judged = marked[:MOST_JUDGED]
        for k, place in enumerate(judged):
            sections = [(range(bounds[k] + 1, place), k > 0 or self.first)]
            if on_top:
                sections += [(range(place + 1, bounds[k + 2]), k + 1 < len(marked) or self.last)]
            (row,) = self.cells(range(place, place + 1))
            if any(self._sums_up(row, *section, named, body) for section in sections):
                found.append(place)
        return found[0] if found and 2 * len(found) >= len(judged) else None

    def _sums_up(self, row: Row, section: range, whole: bool, named: bool, body: Body) -> bool:
        """`whole` says that all of the section is in sight."""
        near = self.cells(section[-NEIGHBOURS:])
        if not whole:
            near += [other for other in body.rows[:NEIGHBOURS] if other != row]
        sizes = body.sizes(row, near)
        if named and len(near) >= 10 and max(sizes) > 2:
            return True
        if not whole:
            return median_high(sizes) > HUGE
        if len(section) > NEIGHBOURS and median_high(sizes) < 1.5:  # spares adding them all
            return False
        # A row of subtotals may give the mean of some columns, or repeat a key such as the year.
        columns = body.columns(row, self.cells(section))
        sums = [agrees(value, sum(column)) for value, column in columns]
        means = [agrees(value, sum(column) / len(column)) for value, column in columns]
        return any(sums) and 2 * (sum(sums) + sum(means)) > len(columns)


def subtotal(row: Row) -> str:
    return f"the row {shown(row)} adds up other rows, so it is not data. Remove the subtotals."


def is_title(row: Row, width: int) -> bool:
    cells = [*filter(None, row)]
    return len(cells) == 1 < width and is_text(cells[0]) and not is_comment(row)


def starts_table(rows: Sequence[Row], body: Body) -> bool:
    """Whether the rows under a blank one have new names for the columns, before any data."""
    for row in rows:
        cells = [row[k] for k in body.numeric if k < len(row) and row[k] not in ("", *body.missing)]
        if _are_years(cells):
            first = next(filter(body.resembles, body.rows), [])
            return not any(map(YEAR.fullmatch, first))
        if any(map(is_value, row)):
            return False
        named = 0 < len({*filter(is_word, cells)}) == len(body.numeric)
        if named and extent(row) > 1 and not is_comment(row):
            return True
    return False


def _are_years(cells: Row) -> bool:
    if len(cells) < 2 or not all(map(YEAR.fullmatch, cells)):
        return False
    return all(int(later[:4]) == int(year[:4]) + 1 for year, later in pairwise(cells))


def second_table(row: Row) -> str:
    return f"another table starts here, with {shown(row)}. {PICK_ONE}"
