"""Tell rows of totals, and notes below a table, from its data."""

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from fitline.sources.cells.spelling import decimal_shown, is_text, is_value
from fitline.sources.layout.rows import RULE, Row, numeric_columns, shown
from fitline.sources.options import ReadOptions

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
FOOTNOTE = re.compile(rf"{CREDIT.pattern}|#|```|\*+[^*]|©|\(?\d+ rows?\b")
MOST_COLUMNS = 30  # that are added up
HUGE = 50  # times the largest of the rows in sight: the size of a sum of very many


def agrees(written: float, computed: float) -> bool:
    return math.isclose(written, computed, rel_tol=2e-3)  # the cells may have been rounded


def _label(row: Row) -> str:
    return next(filter(is_text, row), "")


def _is_summary(label: str) -> bool:
    return bool(SUMMARY.search(label) or TOTAL.fullmatch(label))


def may_have_footer(text: str) -> bool:
    labels = (cell for cell in re.split("[,\n]", text) if cell.strip("0123456789.-"))
    return any(map(_is_summary, labels)) or "\n," in text


@dataclass(frozen=True)
class Body:
    """The first rows of a table's data, and whether they are all of it."""

    rows: Sequence[Row]
    complete: bool
    missing: Collection[str] = ()

    @staticmethod
    def of(rows: Sequence[Row], complete: bool, options: ReadOptions) -> Body:
        filled = [k for k, row in enumerate(rows) if any(row)]
        if options.rows and options.rows < len(filled):
            rows, complete = rows[: filled[options.rows]], True
        return Body(rows, complete, options.missing or ())

    @cached_property
    def numeric(self) -> list[int]:
        return numeric_columns([row for row in self.rows if any(row)][:20])

    def resembles(self, row: Row) -> bool:
        """Whether a row has values in most of the places where the data has."""
        cells = [row[k] for k in self.numeric if k < len(row)]
        return sum(map(is_value, cells)) > sum(map(is_text, cells))

    @cached_property
    def _ordinary(self) -> list[Row]:
        """The rows before any run of summaries and notes, in which even the first rows may end."""
        rows = [row for row in self.rows if any(row)]
        while rows and self._may_end(rows[-1]):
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

    def columns(self, row: Row, rows: Sequence[Row]) -> list[tuple[float, list[float]]]:
        """Each number of a row, with the numbers of other rows in its column."""
        others, pairs = [self._amounts(other) for other in rows], []
        for k, value in self._amounts(row).items():
            if value and len(column := [other[k] for other in others if k in other]) > 1:
                pairs.append((value, column))
        return pairs

    def sizes(self, row: Row, rows: Sequence[Row]) -> list[float]:
        """Each number of a row, as a multiple of the largest in its column of other rows."""
        pairs = self.columns(row, rows)
        return [abs(value) / (max(map(abs, column)) or 1.0) for value, column in pairs] or [0.0]

    def _adds_up(self, row: Row, rows: Sequence[Row], means: bool = False) -> bool:
        """Whether most of a row's numbers are the sums, or the means, of other rows."""
        agree = [
            agrees(value, sum(column) / (len(column) if means else 1))
            for value, column in self.columns(row, rows)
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
        named_apart = len({*map(_label, rows)}) in (1, len(rows))
        return max(self.sizes(row, rows)) > HUGE or (named_apart and bool(SUMMARY.fullmatch(label)))

    def _is_note(self, row: Row, width: int, apart: bool) -> bool:
        """`apart` says that a blank row stands between this one and the data."""
        label, top = _label(row), next(filter(any, self.rows), [""])
        misfit = len(row) < width or (row[0] == label and is_value(top[0]))
        if CREDIT.match(label) or (FOOTNOTE.match(label) and not any(map(is_value, row))):
            return True
        return bool(misfit and label and (apart or FOOTNOTE.match(label)))

    def _last_rule(self, tail: Sequence[Row], width: int) -> int:
        """The index of a ruled line with no data under it; the number of rows if there is none."""
        rules = [k for k, row in enumerate(tail) if RULE.fullmatch("".join(row)) and _label(row)]
        if not rules:
            return len(tail)
        under = tail[rules[-1] + 1 :]
        if self.numeric:
            data = any(self.resembles(row) and not self._may_end(row) for row in under)
        else:
            data = any(len(row) >= width for row in under)
        return len(tail) if data else rules[-1]

    def find_end(self, tail: Sequence[Row], width: int) -> tuple[int, tuple[str, ...]]:
        """How many of a table's last rows are data, and a note on each of the others."""
        end = rule = self._last_rule(tail, width)
        while end and (not any(tail[end - 1]) or self._may_end(tail[end - 1])):
            end -= 1
        apart = False
        for row in tail[end:rule]:
            apart = apart or not any(row)
            if self._is_note(row, width, apart) or self._is_total(row, tail):
                break
            end += 1
        left_out = [shown(row) for row in tail[end:] if any(row)]
        return end, tuple(
            f"The row {row} at the end is not data, and was left out." for row in left_out
        )
