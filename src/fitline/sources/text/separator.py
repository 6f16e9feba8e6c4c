"""Choose the separator under which a text reads best as a table of values."""

from collections import Counter
from collections.abc import Collection

from fitline.sources.batch import fold_name
from fitline.sources.cells.spelling import is_value
from fitline.sources.layout.header import Row
from fitline.sources.text.records import ALIGNED, split_cells

SINGLE_COLUMN = "\x1f"  # a separator that no file holds


def choose_separator(head: bytes, hints: Collection[str]) -> str:
    """Judge each candidate on the first lines of a file, in UTF-8.

    >>> choose_separator(b"1,5;10,5\\n2,5;20,25\\n", hints=())
    ';'
    """
    wanted = {fold_name(hint) for hint in hints}
    lines = head.decode(errors="replace").split("\n", 10)[:10] if len(wanted) == 1 else []
    if any(fold_name(line.strip().strip('"')) in wanted for line in lines):
        return SINGLE_COLUMN
    scores = {SINGLE_COLUMN: 0.0}
    for separator in (",", ";", "\t", "|", *reversed(ALIGNED)):
        if separator.encode() not in head:
            continue
        rows = [row for row in split_cells(head, separator)[0] if any(row)]
        rows = [row for row in rows if row[0][:1] != "#"] or rows
        best = max(scores, key=scores.__getitem__)
        # Text is full of spaces. They win only if the rival mark is seen in numbers alone.
        rival = separator in ALIGNED and scores[best] and best not in (*ALIGNED, "\t")
        if rival and any(best in cell and not is_value(cell) for row in rows[-20:] for cell in row):
            continue
        scores[separator] = _score(rows) * (0.3 if separator in ALIGNED and best == "\t" else 1)
    return max(scores, key=scores.__getitem__)


def _score(rows: list[Row]) -> float:
    """The characters within values on rows of the usual width; more if a header fits that."""
    body = [row for row in rows[len(rows) // 2 :][:20] if len(row) > 1 or len(rows[0]) < 2]
    if not body:
        return 0.0
    width, agreeing = Counter(map(len, body)).most_common(1)[0]
    if (
        width < 2
        or 2 * sum(len(row) > 1 for row in rows[len(rows) // 2 :]) < len(rows) - len(rows) // 2 - 2
    ):
        return 0.0
    values = sum(len(cell) for row in body if len(row) > 1 for cell in row if is_value(cell))
    first = next(
        (k for k, row in enumerate(rows) if len(row) == width and any(map(is_value, row))), 0
    )
    above = len(rows[first - 1]) if first else 0
    return (values + 0.1 * agreeing) * (4 if above == width else 3 if 1 < above == width - 1 else 1)
