"""What a row of cells looks like, by itself."""

import re
from collections import Counter
from collections.abc import Sequence

from fitline.base.errors import quote
from fitline.sources.cells.spelling import is_text, is_value

Row = list[str]  # stripped cells

COMMENT_MARKS = ("#", "```", "%", "//")
YEAR = re.compile(r"(19|20)[0-9]{2}(-[0-9]{2}){0,2}")
RULE = re.compile(r"[-=+:|_ ]*?[-=_]{3}[-=+:|_ ]*+")  # as drawn under a header or over footnotes


def extent(row: Row) -> int:
    """The number of cells up to the last that holds anything."""
    size = len(row)
    while size and not row[size - 1]:
        size -= 1
    return size


def is_comment(row: Row) -> bool:
    return row[0].startswith(COMMENT_MARKS) and is_text(row[0])


def is_word(cell: str) -> bool:
    """Whether a cell could be a name, unlike 12, NA, <0.5 or 3rd."""
    return is_text(cell) and not re.match(r"\W*\d", cell)


def numeric_columns(rows: Sequence[Row]) -> list[int]:
    votes: Counter[int] = Counter()
    for row in rows:
        for k, cell in enumerate(row):
            if is_value(cell):
                votes[k] += 2
            elif is_text(cell):
                votes[k] -= 1
    return sorted(k for k in votes if votes[k] > 0)


def shown(row: Row) -> str:
    return quote(", ".join(filter(None, row)))
