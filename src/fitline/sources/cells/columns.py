"""What the readers of numbers and of labels share."""

from collections.abc import Sequence

import polars as pl

from fitline.sources.cells import spelling

Missing = Sequence[str] | None
TYPED = r"^(-?[0-9]+\.[0-9]+)e0$"  # a number among text, as `conversion.as_text` spells it
PADDING = " \t\r\n\x00\u00a0\u202f\u3000\u200b\ufeff"


class BadCellError(Exception):
    """A cell that does not fit its column. The caller knows where the row lies."""

    def __init__(self, row: int, problem: str) -> None:
        self.row, self.problem = row, problem


def is_opaque(kind: pl.DataType) -> bool:
    return kind.is_nested() or kind.is_extension() or isinstance(kind, pl.Object | pl.Binary)


def first(found: pl.Series) -> int | None:
    """The first row that is true, if any is."""
    rows = found.arg_true()
    return int(rows[0]) if len(rows) else None


def tidy(cells: pl.Series, missing: Missing) -> pl.Series:
    """Cells that should hold values, without padding or lookalike signs, and null for a gap."""
    cells = cells.cast(pl.String).str.strip_chars(PADDING)
    if missing is None:
        gap = cells.str.to_lowercase().is_in(list(spelling.GAPS_IN_NUMBERS))
        gap |= cells.str.contains(f"{spelling.ANY_ERROR}|{spelling.STARS}")
    else:
        gap = cells.is_in(["", *missing])
    cells = cells.set(gap, None)
    return cells.str.replace_many(spelling.LOOKALIKES)
