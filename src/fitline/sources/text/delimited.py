"""Parse one block of a text table: by Polars if it is regular, and cell by cell if not."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from fitline.base.arrays import Integers
from fitline.base.errors import count
from fitline.sources.batch import Batch, Locator, Meaning
from fitline.sources.cells.spelling import GAPS_IN_TEXT, PLAIN_NUMBER
from fitline.sources.layout import header
from fitline.sources.layout.footer import Body
from fitline.sources.text import records
from fitline.sources.text.records import NEWLINE, BadRecordError, Text, UnclosedQuoteError

HIDDEN_POINT = "\x01"


@dataclass(frozen=True)
class Dialect:
    """The shape of a text table's records."""

    separator: str
    named: int  # columns
    width: int  # cells in a usual record, counting empty ones after trailing separators
    body: Body


@dataclass(frozen=True)
class Request:
    """The columns to parse. Those in `floats` are tried as plain numbers first."""

    positions: Mapping[str, int]
    floats: frozenset[int] = frozenset()
    decimal: str | None = "."
    gaps: tuple[str, ...] = ()  # tokens to expect among those numbers
    meanings: Mapping[str, Meaning] | None = None  # from which all this was worked out

    @staticmethod
    def of(
        meanings: Mapping[str, Meaning],
        positions: Mapping[str, int],
        dialect: Dialect,
        missing: Sequence[str] | None,
    ) -> "Request":
        """Ask for floats wherever the first rows suggest that Polars can give them."""
        marks = Counter(m.decimal for m in meanings.values() if m.kind == "number")
        decimal = marks.most_common(1)[0][0] if marks else "."
        sample = dialect.body.rows[: 2 + 20_000 // dialect.named][:-1]  # the last may be a total
        rows = [row for row in sample if len(row) >= dialect.named]
        floats, gaps = set(), set()
        for name, meaning in meanings.items():
            if (meaning.kind, meaning.unit, meaning.decimal) == ("number", "", decimal):
                cells = {row[positions[name]] for row in rows} - {""}
                numbers = cells.difference(GAPS_IN_TEXT if missing is None else missing)
                if all(PLAIN_NUMBER.match(cell.replace(decimal or ".", ".")) for cell in numbers):
                    floats.add(positions[name])
                    gaps |= cells - numbers
        floats -= {positions[name] for name, m in meanings.items() if m.kind != "number"}
        # Polars would blank these tokens in every column, and among labels they may be levels.
        if any(m.doubtful or m.levels or m.kind == "text" for m in meanings.values()):
            gaps = set()
        return Request(positions, frozenset(floats), decimal, tuple(sorted(gaps)), meanings)


def parse_block(text: Text, dialect: Dialect, request: Request, locator: Locator) -> Batch:
    """Raw columns: Float64 where every cell was a plain number, and String otherwise."""
    data, lines = text.data, text.lines
    notes: tuple[str, ...] = ()
    if text.last:
        data, notes = _without_footer(data, dialect)
        lines = records.count_lines(data)
    if dialect.separator in records.ALIGNED:
        data, dialect = records.unalign(data, dialect.separator), replace(dialect, separator="\t")
    quotes, regular = records.find_quotes(data, dialect.separator)
    if len(quotes) % 2:
        raise UnclosedQuoteError(text.line + data.count(b"\n", 0, quotes[-1]))

    frame = _by_polars(data, quotes, dialect, request) if regular and data else None
    if frame is None:
        frame, starts, blank = _by_cells(data, dialect, request, text.line)
        numbers: range | Integers = text.line + starts
    else:
        numbers, blank = range(text.line, text.line + lines), None
        if frame.height != lines:  # some records span lines
            ends = np.flatnonzero(records.as_bytes(data) == NEWLINE)
            closing = np.flatnonzero(np.searchsorted(quotes, ends) % 2 == 0)
            numbers = text.line + np.append(0, closing[:-1] + 1)
        blank = _blank_rows(frame, data, numbers, text.line)
    columns = {name: frame[str(position)] for name, position in request.positions.items()}
    return Batch(columns, len(numbers), replace(locator, numbers=numbers), blank, notes)


def _without_footer(data: bytes, dialect: Dialect) -> tuple[bytes, tuple[str, ...]]:
    def up_to_last(filler: bytes) -> bytes:
        return data[: data.find(b"\n", len(data.rstrip(filler))) + 1]

    data = data.rstrip(b"\x1a\n") + b"\n"  # DOS marked the end of a file
    content = up_to_last(records.FILLER)
    start = records.last_record_end(
        content, dialect.separator, len(content) - records.HELD_BACK // 2
    )
    rows, lines = records.split_cells(content[start:], dialect.separator)
    end, notes = dialect.body.find_end(rows, dialect.named)
    if end == len(rows):
        return up_to_last(b" \r\n") if data.strip() else b"", ()
    data = data[: start + sum(len(line) + 1 for line in content[start:].split(b"\n")[: lines[end]])]
    return up_to_last(records.FILLER), notes


def _by_polars(
    data: bytes, quotes: Integers, dialect: Dialect, request: Request
) -> pl.DataFrame | None:
    """None if any record is not of the usual width, which Polars would not always notice."""
    spare = range(dialect.named, dialect.width)
    wanted = sorted({*request.positions.values(), *spare}) or [0]
    everything = len(wanted) == dialect.width
    if not everything and not _all_of_width(data, quotes, dialect):
        return None
    frame = _read(data, dialect, wanted, request) if request.floats else None
    if frame is None:
        frame = _read(data, dialect, wanted, Request(request.positions))
    if frame is None or any(frame[str(k)].null_count() < frame.height for k in spare):
        return None
    padded = everything and frame[str(wanted[-1])].null_count()
    return None if padded and not _all_of_width(data, quotes, dialect) else frame


def _read(
    data: bytes, dialect: Dialect, wanted: list[int], request: Request
) -> pl.DataFrame | None:
    # Polars takes a point as a decimal mark even beside decimal commas, so 1.234 must be hidden.
    hide = request.decimal != "." and b"." in data
    if hide and HIDDEN_POINT.encode() in data:
        return None
    schema = {
        str(k): pl.Float64 if k in request.floats else pl.String for k in range(dialect.width)
    }
    try:
        frame = pl.read_csv(
            data.replace(b".", HIDDEN_POINT.encode()) if hide else data,
            has_header=False,
            separator=dialect.separator,
            schema=schema,
            columns=None if len(wanted) == dialect.width else wanted,
            decimal_comma=request.decimal == ",",
            null_values=list(request.gaps) or None,
        )
    except pl.exceptions.PolarsError:
        return None
    if hide:
        frame = frame.with_columns(pl.col(pl.String).str.replace_all(HIDDEN_POINT, "."))
    return frame


def _all_of_width(data: bytes, quotes: Integers, dialect: Dialect) -> bool:
    return bool((records.cells_per_record(data, dialect.separator, quotes) == dialect.width).all())


def _blank_rows(
    frame: pl.DataFrame, data: bytes, numbers: range | Integers, line: int
) -> Integers | None:
    """Which rows hold nothing but separators."""
    if not all(column.null_count() for column in frame):
        return None
    empty = frame.select(pl.all_horizontal(pl.all().is_null())).to_series().arg_true()
    if not len(empty):
        return None
    ends = np.append(-1, np.flatnonzero(records.as_bytes(data) == NEWLINE))
    blank = np.zeros(frame.height, bool)
    for row in empty:
        k = numbers[row] - line
        blank[row] = not data[ends[k] + 1 : ends[k + 1]].strip(records.FILLER)
    return blank


def _by_cells(
    data: bytes, dialect: Dialect, request: Request, line: int
) -> tuple[pl.DataFrame, Integers, Integers]:
    rows, starts = [], []
    for row, start in zip(*records.split_cells(data, dialect.separator), strict=True):
        if len(row) < dialect.named and row and header.is_comment(row):
            continue
        if len(row) < dialect.named and not any(row):
            if dialect.named > 1:
                continue
            row = [""]  # noqa: PLW2901
        if len(row) < dialect.named or any(row[dialect.named :]):
            found = len(row) if len(row) < dialect.named else header.extent(row)
            raise BadRecordError(
                line + start,
                f"there {'is' if found == 1 else 'are'} {count(found, 'cell')} where the table "
                f"has {dialect.named}. Correct the line, or give the layout with --separator "
                "or --skip.",
            )
        rows.append(row)
        starts.append(start)
    columns = {str(k): [row[k] or None for row in rows] for k in set(request.positions.values())}
    frame = pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String))
    return frame, np.array(starts, int), np.array([not any(row) for row in rows], bool)
