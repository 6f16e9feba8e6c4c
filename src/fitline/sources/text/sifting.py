"""Find the lines of a block that are not data: leave out the harmless, and refuse the rest."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import cast

import numpy as np
import polars as pl

from fitline.base.arrays import Integers
from fitline.sources.layout import interior
from fitline.sources.layout.rows import COMMENT_MARKS, Row, is_comment
from fitline.sources.text import quoting, records
from fitline.sources.text.dialect import Dialect
from fitline.sources.text.records import FILLER, BadRecordError, Text

BLANK_ROWS = re.compile(rb"\n[%s]*\n" % FILLER)
SEARCHED = 2**16  # bytes that stand for a block
LONG_RUN = 32  # blank lines


def _outside_quotes(matches: Iterator[re.Match[bytes]], quotes: Integers) -> list[re.Match[bytes]]:
    return [match for match in matches if np.searchsorted(quotes, match.start()) % 2 == 0]


def without_repeated_headers(text: Text, dialect: Dialect) -> Text:
    """Leave out the opening lines of each later file, where several have been joined."""
    data, names = text.data, dialect.names
    # A search for one byte is many times as fast, and numbers lack the letters of a header.
    if not (names and all(byte in data for byte in set(names))):
        return text
    if not pl.Series([data]).bin.contains(names)[0]:
        return text
    lines = b"|".join(map(re.escape, dialect.heading))
    found = re.finditer(rb"(?m)^(?:(?:\xef\xbb\xbf)?(?:%s)\r?\n)+" % lines, data)
    matches = _outside_quotes(found, records.find_quotes(data, dialect.separator)[0])
    for match in matches:
        above = data[max(0, match.start() - records.HELD_BACK) : match.start()].rstrip(FILLER)
        line = above.rpartition(b"\n")[2].removeprefix(BOM_UTF8)
        rows, _ = records.split_cells(b"" if line in dialect.heading else line, dialect.separator)
        if names in match[0] and rows and interior.is_title(rows[0], dialect.named):
            raise BadRecordError(text.line_at(match.start()), interior.second_table(rows[0]))
    notes = (interior.REPEATED,) if matches else ()
    return replace(text.without(match.span() for match in matches), notes=notes)


def without_blank_runs(text: Text, dialect: Dialect) -> Text:
    """Leave out long runs of blank lines, unless they are rows of gaps with all their cells."""
    if dialect.named == 1:
        return text
    data, mark = b"\n" + text.data, dialect.separator.encode()
    runs = re.finditer(rb"\n[%s]{%d,}\n" % (FILLER, LONG_RUN), data)
    spans = []
    for run in _outside_quotes(runs, records.find_quotes(data, dialect.separator)[0]):
        lines = data.count(b"\n", *run.span()) - 1
        if lines > LONG_RUN and data.count(mark, *run.span()) != lines * (dialect.width - 1):
            spans.append((data.index(b"\n", run.start() + 1), run.end() - 1))  # one stays
    return text.without(spans)


def _up_to_last(data: bytes, filler: bytes) -> bytes:
    """Without the lines at the end that hold only these bytes."""
    if data.isspace():
        return b""
    return data[: data.find(b"\n", len(data.rstrip(filler))) + 1]


def without_footer(text: Text, dialect: Dialect) -> Text:
    data = text.data.rstrip(b"\x1a\n") + b"\n"  # DOS marked the end of a file
    content = _up_to_last(data, FILLER)
    near_end = len(content) - records.HELD_BACK // 2
    start = records.last_record_end(content, dialect.separator, near_end)
    rows, lines = records.split_cells(content[start:], dialect.separator)
    end, notes = dialect.body.find_end(rows, dialect.named)
    if end == len(rows):
        data = _up_to_last(data, b" \r\n")
    else:
        start += sum(len(line) + 1 for line in content[start:].split(b"\n")[: lines[end]])
        quoting.refuse_rows_within(rows[end:], text.line_at(start), dialect)
        data = _up_to_last(data[:start], FILLER)
    lines_left = text.lines[: records.count_lines(data)]
    return replace(text, data=data, lines=lines_left, notes=text.notes + notes)


def refuse_subtotals(
    text: Text, quotes: Integers, dialect: Dialect, frame: pl.DataFrame | None
) -> None:
    """The totals of short sections show in a block's first rows, and the others by their size."""
    data = text.data
    top = data[: records.last_record_end(data[:SEARCHED], dialect.separator, SEARCHED)]
    if not (text.first or text.last or frame is None or _has_outliers(frame, top.count(b"\n"))):
        data = top
    if records.is_ascii(data) and not any(letter in data for letter in interior.TOTAL_LETTERS):
        return
    block = pl.Series([data]).cast(pl.String)
    if not block.str.contains(interior.TOTAL_WORD)[0]:
        return
    labelled, named = interior.find_labels(block.str.split("\n").explode())
    starts, lines = records.record_starts(data, quotes)
    marked = np.unique(np.searchsorted(lines, labelled, side="right") - 1)

    def cells(part: range) -> list[Row]:
        lines = data[starts[part.start] : starts[part.stop]]
        return records.split_cells(lines, dialect.separator)[0]

    stretch = interior.Stretch(cells, len(starts) - 1, text.first, text.last)
    if (k := stretch.find_subtotal(marked.tolist(), named, dialect.body)) is not None:
        raise BadRecordError(text.line_at(starts[k]), interior.subtotal(cells(range(k, k + 1))[0]))


def _has_outliers(frame: pl.DataFrame, first: int) -> bool:
    """Whether any number may be far larger than the first of its column. Two columns tell."""
    columns = [column for column in frame.get_columns()[-2:] if column.dtype == pl.Float64]
    return not columns or any(_reach(column) > 2 * _reach(column[:first]) for column in columns)


def _reach(column: pl.Series) -> float:
    return max(abs(cast(float, end) or 0.0) for end in (column.min(), column.max()))


def refuse_second_table(text: Text, quotes: Integers, dialect: Dialect) -> None:
    gaps = islice(BLANK_ROWS.finditer(b"\n" + text.data), interior.MOST_GAPS)
    for gap in _outside_quotes(gaps, quotes):
        start = gap.end() - 1
        below = text.data[start : start + SEARCHED].split(b"\n")[: interior.TITLE_ROWS]
        rows, _ = records.split_cells(b"\n".join(below), dialect.separator)
        if interior.starts_table(rows, dialect.body):
            raise BadRecordError(text.line_at(start), interior.second_table(rows[0]))


def ends_of_rows(text: Text, dialect: Dialect) -> Integers:
    """For each row of data, how many of the block's lines it takes to hold it."""
    quotes, _ = records.find_quotes(text.data, dialect.separator)
    starts, lines = records.record_starts(text.data, quotes)
    counted = records.are_filled(text.data, starts)
    marks = tuple(mark.encode() for mark in COMMENT_MARKS)
    # Only a line that starts like a comment or like the header needs a closer look.
    initials = [start[0] for start in (*marks, BOM_UTF8, *dialect.heading)]
    for k in np.flatnonzero(np.isin(records.as_bytes(text.data)[starts[:-1]], initials)):
        line = text.data[starts[k] : starts[k + 1]].rstrip(b"\r\n").removeprefix(BOM_UTF8)
        if line in dialect.heading:
            counted[k] = False
        elif line.startswith(marks):
            row = records.split_cells(line, dialect.separator)[0][0]
            counted[k] = len(row) >= dialect.named or not is_comment(row)
    return lines[1:][counted]
