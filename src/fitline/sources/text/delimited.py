"""Parse one block of a text table: by Polars if it is regular, and cell by cell if not."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from fitline.base.arrays import Integers, Mask
from fitline.base.errors import count, quote
from fitline.sources.batch import Batch, Locator, Meaning
from fitline.sources.cells.spelling import GAPS_IN_TEXT, PLAIN_NUMBER
from fitline.sources.layout.rows import Row, extent, is_comment
from fitline.sources.text import quoting, records, sifting
from fitline.sources.text.dialect import Dialect
from fitline.sources.text.records import BadRecordError, Text, UnclosedQuoteError

HIDDEN_POINT = "\x01"
COMPRESSED = (b"x^", b"x\x01", b"x\xda")  # Polars would unpack a text that starts so, as zlib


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
    ) -> Request:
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
    text = sifting.without_repeated_headers(text, dialect)
    if len(text.data) < len(text.lines) * (dialect.width + 2):  # Polars would pad every line
        text = sifting.without_blank_runs(text, dialect)
    if text.last:
        text = sifting.without_footer(text, dialect)
    aligned = dialect.separator in records.ALIGNED
    if aligned:
        text = replace(text, data=records.unalign(text.data, dialect.separator))
        dialect = replace(dialect, separator="\t")
    quotes, regular = records.find_quotes(text.data, dialect.separator)
    if len(quotes) % 2:
        raise UnclosedQuoteError(text.line_at(quotes[-1]))

    frame = _by_polars(text.data, quotes, dialect, request) if regular and text.data else None
    if frame is None or frame.height != len(text.lines):
        quoting.refuse_stray_quotes(text, quotes, dialect)
    sifting.refuse_subtotals(text, quotes, dialect, frame)
    if frame is None:
        sifting.refuse_second_table(text, quotes, dialect)
        text = sifting.without_blank_runs(text, dialect)
        frame, numbers, blank = _by_cells(text, dialect, request, aligned)
    else:
        numbers, blank = text.lines, _blank_rows(frame, text.data, quotes)
        if frame.height != len(numbers):  # some records span lines
            numbers = np.asarray(numbers)[records.record_starts(text.data, quotes)[1][:-1]]
        if blank is not None:
            sifting.refuse_second_table(text, quotes, dialect)
    columns = {name: frame[str(position)] for name, position in request.positions.items()}
    return Batch(columns, len(numbers), replace(locator, numbers=numbers), blank, text.notes)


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
    if hide:
        data = data.replace(b".", HIDDEN_POINT.encode())
    lookalike = data.startswith(COMPRESSED)
    try:
        frame = pl.read_csv(
            b"\n" + data if lookalike else data,
            skip_lines=int(lookalike),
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


def _blank_rows(frame: pl.DataFrame, data: bytes, quotes: Integers) -> Mask | None:
    """Which rows hold nothing but separators."""
    if not all(column.null_count() for column in frame):
        return None
    if not frame.select(pl.all_horizontal(pl.all().is_null()).any()).item():
        return None
    return ~records.are_filled(data, records.record_starts(data, quotes)[0])


def _by_cells(
    text: Text, dialect: Dialect, request: Request, aligned: bool
) -> tuple[pl.DataFrame, range | Integers, Mask | None]:
    rows, numbers = [], []
    for cells, start in zip(*records.split_cells(text.data, dialect.separator, None), strict=True):
        row, line = cells, int(text.lines[start])
        if len(row) < dialect.named:
            if row and is_comment(row):
                quoting.refuse_rows_within([row], line, dialect)
                continue
            if not any(row) and dialect.named > 1:
                continue
            if aligned:
                row = _parted(row, dialect)
            row = row or [""]
        if len(row) < dialect.named or any(row[dialect.named :]):
            raise BadRecordError(line, _misfit(cells, dialect.named))
        rows.append(row)
        numbers.append(line)
    columns = {str(k): [row[k] or None for row in rows] for k in set(request.positions.values())}
    frame = pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String))
    return frame, np.array(numbers, int), np.array([not any(row) for row in rows], bool)


def _parted(row: Row, dialect: Dialect) -> Row:
    """Part the cells that fill their fields, and so stand only one space apart."""
    cells: Row = []
    for cell in row:
        cells += [cell] if len(cells) in dialect.spaced else cell.split() or [""]
    return cells if dialect.body.resembles(cells) else row


def _misfit(row: Row, width: int) -> str:
    if any("\n" in cell for cell in row):
        return f"a quote opens here and joins lines into a row that does not fit. {quoting.ADVICE}"
    found = len(row) if len(row) < width else extent(row)
    return (
        f"there {'is' if found == 1 else 'are'} {count(found, 'cell')} where the table has "
        f"{width}, ending with {quote(row[found - 1])}. Correct the line, or give the layout with "
        "--separator, --skip or --rows."
    )
