"""Tell rows of totals, and notes below a table, from its data."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from fitline.base.errors import FitlineError, printable, quote
from fitline.sources.cells.spelling import decimal_shown, is_text, is_value
from fitline.sources.layout.header import RULE, Row

# These labels mark a total by themselves. The looser ones need the numbers to agree.
TOTAL = re.compile(
    r"(?i)(grand |overall )?(totals?|totale|totaal|totalt|sum|summe|somme|gesamt|gesamtsumme"
    r"|gesamtergebnis|insgesamt|razem|итого|合計|合计)( (général|general|result|all|\(.*\)))?\s*:?"
)
SUMMARY = re.compile(
    r"(?i)\b(sub-?total|totals?|summ?a?|all|overall|ergebnis|average|avg|mean|mittelwert|moyenne"
    r"|median|sd|std|stdev|min|max|count)\b"
)
CREDIT = re.compile(r"(?i)(source|note|quelle)s?\s*:")
FOOTNOTE = re.compile(rf"{CREDIT.pattern}|#|```|\*|©|\(?\d+ rows?\b")
MOST_COLUMNS = 30  # that are added up


def _label(row: Row) -> str:
    return next(filter(is_text, row), "")


def _is_summary(label: str) -> bool:
    return bool(SUMMARY.search(label) or TOTAL.fullmatch(label))


def may_have_footer(text: str) -> bool:
    return any(map(_is_summary, re.split("[,\n]", text))) or "\n," in text


@dataclass(frozen=True)
class Body:
    """The first rows of a table's data, and whether they are all of it."""

    rows: Sequence[Row]
    complete: bool

    @cached_property
    def _ordinary(self) -> list[Row]:
        """The rows before any run of summaries and notes at the end."""
        rows = [row for row in self.rows if any(row)]
        while self.complete and rows and self._may_end(rows[-1]):
            rows.pop()
        return rows

    @cached_property
    def _labelled(self) -> bool:
        return all(map(_label, [*filter(any, self.rows)][:2]))

    def _may_end(self, row: Row) -> bool:
        if not any(map(is_value, row)):
            return sum(map(bool, row)) < 2 or bool(FOOTNOTE.match(row[0]))
        label = _label(row)
        if _is_summary(label) or FOOTNOTE.match(label) or (self._labelled and not label):
            return True
        # In any other language, only the sums can tell.
        *others, last = [*filter(any, self.rows)] or [row]
        enough = self.complete and self._labelled and len(others) > 3 and row == last
        return enough and len(self._amounts(row)) > 1 and self._adds_up(row, others)

    @cached_property
    def _decimal(self) -> str:
        return decimal_shown(cell for row in self.rows for cell in row) or "."

    def _amounts(self, row: Row) -> dict[int, float]:
        amounts = {}
        for k, cell in enumerate(row[:MOST_COLUMNS]):
            digits = re.sub(rf"[^-0-9e{self._decimal}]", "", cell).replace(",", ".")
            if is_value(cell) and re.fullmatch(r"-?[0-9]*\.?[0-9]+(e-?[0-9]{1,2})?", digits):
                amounts[k] = float(digits)
        return amounts

    def _columns(self, row: Row, rows: Sequence[Row]) -> Iterator[tuple[float, list[float]]]:
        """Each number of a row, with the numbers of other rows in its column."""
        others = [self._amounts(other) for other in rows]
        for k, value in self._amounts(row).items():
            if value and len(column := [other[k] for other in others if k in other]) > 1:
                yield value, column

    def _adds_up(self, row: Row, rows: Sequence[Row], means: bool = False) -> bool:
        """Whether most of a row's numbers are the sums, or the means, of other rows."""
        agree = [
            math.isclose(value, sum(column) / (len(column) if means else 1), rel_tol=2e-3)
            for value, column in self._columns(row, rows)
        ]
        return 2 * sum(agree) > len(agree)

    def _is_total(self, row: Row, tail: Sequence[Row]) -> bool:
        label, rows = _label(row), self._ordinary
        others = (other for other in (*rows, *tail) if other is not row)
        if not any(map(is_value, row)) or (label and any(label in other for other in others)):
            return False  # a firm named Total is not a sum
        if TOTAL.fullmatch(label):
            return True
        if self.complete:
            mean = bool(label) and len(rows) > 2 and self._adds_up(row, rows, means=True)
            return mean or self._adds_up(row, rows)
        # Without all the rows, a sum shows by its size, and a mean by a label that is no level.
        sizes = (
            abs(value) / (max(map(abs, column)) or 1.0)
            for value, column in self._columns(row, rows)
        )
        named_apart = len({*map(_label, rows)}) in (1, len(rows))
        return max(sizes, default=0) > 50 or (named_apart and bool(SUMMARY.fullmatch(label)))

    def _is_note(self, row: Row, width: int, apart: bool) -> bool:
        """`apart` says that a blank row stands between this one and the data."""
        label, top = _label(row), next(filter(any, self.rows), [""])
        misfit = len(row) < width or (row[0] == label and is_value(top[0]))
        if CREDIT.match(label) or (FOOTNOTE.match(label) and not any(map(is_value, row))):
            return True
        return bool(misfit and label and (apart or FOOTNOTE.match(label) or RULE.fullmatch(label)))

    def find_end(self, tail: Sequence[Row], width: int) -> tuple[int, tuple[str, ...]]:
        """How many of a table's last rows are data, and a note on each of the others."""
        end = len(tail)
        while end and (not any(tail[end - 1]) or self._may_end(tail[end - 1])):
            end -= 1
        apart = False
        for row in tail[end:]:
            apart = apart or not any(row)
            if self._is_note(row, width, apart) or self._is_total(row, tail):
                break
            end += 1
        left_out = [quote(", ".join(filter(None, row))) for row in tail[end:] if any(row)]
        return end, tuple(
            f"The row {row} at the end is not data, and was left out." for row in left_out
        )

    def refuse_subtotals(self, label: str) -> None:
        """Refuse a row among the first that adds up those before it, or all the others."""
        rows, start = self._ordinary if self.complete else [row for row in self.rows if any(row)], 0
        for k, row in enumerate(rows):
            if any("total" in cell.lower() or TOTAL.fullmatch(cell) for cell in row[:2]):
                if self._adds_up(row, rows[start:k] if k else rows[1:]):
                    raise FitlineError(
                        f"The row {quote(', '.join(row))} of {printable(label)} adds up other "
                        "rows, so it is not data. Remove the subtotals."
                    )
                start = k + 1
