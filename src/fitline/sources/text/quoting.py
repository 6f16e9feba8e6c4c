"""Keep a stray quotation mark from swallowing rows, while quoted cells may still span lines."""

import re
from collections.abc import Iterable

import numpy as np

from fitline.base.arrays import Integers
from fitline.sources.layout.rows import Row
from fitline.sources.text import records
from fitline.sources.text.dialect import Dialect
from fitline.sources.text.records import BadRecordError, Text

ADVICE = "Remove the stray quotation marks, or quote the cells that hold them."


def without_opening_strays(sample: bytes) -> bytes:
    """Disarm the unpaired quotes of opening comments, and one in a title that is never closed."""
    lines = sample.split(b"\n")
    for k, line in enumerate(lines):
        comment = line.startswith((b"#", b"%", b"//"))
        if line.count(b'"') % 2 and (comment or sample.count(b'"') == 1):
            lines[k] = re.sub(rb'(?<![\w.])"(?=[^"]*$)', b"'", line)
        if line.strip() and not comment:
            break
    return b"\n".join(lines)


def refuse_stray_quotes(text: Text, quotes: Integers, dialect: Dialect) -> None:
    """Refuse a pair of quotes that joins lines which are whole rows without them."""
    data = text.data
    doubled = np.zeros(len(quotes), bool)  # "" stands for one quote within a cell
    doubled[1:-1:2] = doubled[2::2] = quotes[1:-1:2] + 1 == quotes[2::2]
    pairs = quotes[~doubled].reshape(-1, 2)
    ends = records.line_ends(data)
    lines = np.searchsorted(ends, pairs)
    spanning = lines[:, 0] < lines[:, 1]
    if not spanning.any():
        return
    cells = records.cells_per_record(data, dialect.separator, pairs[~spanning].ravel())
    suspect = (
        spanning & (cells[lines] >= dialect.named).all(1) & (cells[lines] <= dialect.width).all(1)
    )
    starts = np.append(0, ends + 1)
    for (opening, closing), (top, end) in zip(pairs[suspect], lines[suspect], strict=True):
        first = data[starts[top] : opening] + b"'" + data[opening + 1 : ends[top]]
        last = data[starts[end] : closing] + b"'" + data[closing + 1 : ends[end]]
        if dialect.is_row(first) and dialect.is_row(last):
            line = int(text.lines[top])
            raise BadRecordError(
                line,
                f"a quote opens here and would join lines {line:,} to {text.lines[end]:,} into "
                f"one row, though they look like rows of their own. {ADVICE}",
            )


def refuse_rows_within(passed_over: Iterable[Row], line: int, dialect: Dialect) -> None:
    """Refuse titles, comments or notes, from this line on, that have rows within their quotes."""
    for row in passed_over:
        within = [text for cell in row for text in cell.split("\n")[1:]]
        if any(dialect.is_row(text.encode()) for text in within):
            raise BadRecordError(line, f"a quote opens here and takes in rows of data. {ADVICE}")
        line += 1 + len(within)
