"""Delimited and space-aligned text, from a file or a pipe."""

import codecs
import contextlib
import copy
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, pairwise
from pathlib import Path
from typing import IO, NamedTuple

from fitline import limits
from fitline.errors import FitlineError, printable
from fitline.sources import layout, records, spelling, streams
from fitline.sources.batch import Batch, CutInQuotesError, Locator, Meaning, Reach
from fitline.sources.delimited import Dialect, Request, parse_block
from fitline.sources.footer import Body, may_have_footer
from fitline.sources.options import ReadOptions
from fitline.sources.records import BadRecordError, Text, UnclosedQuoteError
from fitline.sources.separator import choose_separator
from fitline.sources.table import Piece, Table, join

BLOCK_BYTES = 4 * 2**20
HEAD_BYTES = 2**18
RANGES = 64  # into which a cluster cuts a file, unless they would be very small or very large


class Shape(NamedTuple):
    """What the first lines of a text table show."""

    dialect: Dialect
    line: int  # on which the data starts
    offset: int  # the same in bytes
    row_bytes: int


class TextTable(Table):
    """A text file whose first lines have been laid out."""

    applicable = Table.applicable | {"separator", "encoding", "header", "skip"}
    _shape: Shape

    def __init__(
        self,
        file: Path | IO[bytes],
        label: str,
        options: ReadOptions,
        hints: Collection[str],
        like: Table | None = None,
    ) -> None:
        """If the file starts just as the table `like` does, it takes over that one's layout."""
        self.label, self.options = label, options
        self.path = file if isinstance(file, Path) else None
        self._encoding, self.rereadable = options.encoding, self.path is not None
        self._guess: Request | None = None  # the last request, which a like file tries first
        self._samples: dict[tuple[str, ...], Batch] = {}
        chunks = streams.read_chunks(file, label, HEAD_BYTES)
        first = next(chunks, b"")
        self._encoding = self._encoding or streams.detect_encoding(first)
        self._rest: Iterator[bytes] | None = self._narrow(chain([first], chunks))
        with self._located():
            head = self._read_head()
            if isinstance(like, TextTable) and like._leads(head):
                self.names, self.notes, self.separator = like.names, like.notes, like.separator
                self._shape, self._guess = like._shape, like._guess
            else:
                self._lay_out(head, hints)
        if self.path and self.path.suffix.lower() not in streams.PACKED:
            self.expected_rows = self.path.stat().st_size // self._shape.row_bytes
        if self.path:  # it will be opened afresh
            self._rest = None

    def _leads(self, head: bytes) -> bool:
        """Whether another file has the same header, and no decimal mark of its own to find."""
        header = self._head[: self._shape.offset]
        plain = self.separator == "," and self.decimal != "," and b'"' not in head[len(header) :]
        # Totals can be confirmed only by the file's own rows.
        ordinary = plain and not may_have_footer(head[-500:].decode(errors="replace"))
        return ordinary and self.headed and head.startswith(header)

    def _narrow(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        if self._encoding and streams.is_wide(self._encoding):
            return streams.narrow(chunks, self._encoding, self.label)
        return chunks

    def _utf8(self, data: bytes, line: int) -> bytes:
        return (
            data if streams.is_wide(self._encoding) else streams.to_utf8(data, self._encoding, line)
        )

    def _read_head(self) -> bytes:
        """Read until there are lines enough to judge by, and return the whole ones."""
        assert self._rest is not None
        parts, lines, self._whole = [], 0, False
        while lines < 30 + (self.options.skip or 0):
            if not (chunk := next(self._rest, b"")):
                self._whole = True
                break
            parts.append(chunk)
            lines += max(chunk.count(b"\n"), chunk.count(b"\r"))
            if len(parts) * HEAD_BYTES > (lines + 1) * limits.LINE_BYTES + HEAD_BYTES:
                raise records.too_long(lines + 1)
        if not self._whole:  # look ahead, so that a short file is known to be all here
            parts.append(next(self._rest, b""))
            self._whole = not parts[-1]
        self._head = records.unify_newlines(b"".join(parts))
        return self._head if self._whole else self._head[: self._head.rfind(b"\n") + 1]

    def _lay_out(self, head: bytes, hints: Collection[str]) -> None:
        offset = len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0
        skip, separator = self.options.skip or 0, self.options.separator
        comments = re.match(rb"(?:#.*\n)*+", head[offset:])
        if (leading := comments[0].count(b"\n") if comments else 0) > layout.SAMPLE_ROWS // 2:
            skip = max(skip, leading - 1)
        lines = head[offset:].split(b"\n", skip + layout.SAMPLE_ROWS)
        complete = self._whole and len(lines) <= skip + layout.SAMPLE_ROWS
        del lines[skip + layout.SAMPLE_ROWS :]
        if skip and skip >= len(lines):
            raise FitlineError(f"--skip {skip} leaves no lines of {printable(self.label)}.")
        if declared := re.fullmatch(rb'"?sep=([ -~\t])"?[,;\s]*', lines[0], re.IGNORECASE):
            skip, separator = max(skip, 1), separator or declared[1].decode()
        sample = self._utf8(b"\n".join(lines[skip:]), 1 + skip)
        if sample.count(b"\0") > len(sample) // 4:
            raise FitlineError(
                f"{printable(self.label)} is not a text table, a workbook or Parquet."
            )
        self.separator = separator or choose_separator(sample, hints)
        rows, starts = records.split_cells(sample, self.separator)
        r_style = self.separator not in ",;" or b'\n"' in sample
        found = layout.find_layout(rows, self.options.header, hints, self.label, r_style)
        self.names, self.notes, self.headed = found.names, found.notes, found.headed

        body = rows[found.start :]
        before = skip + (starts[found.start] if body else len(lines))
        offset += sum(len(line) + 1 for line in lines[:before])
        widths = Counter(len(row) for row in body if any(row))
        width = max(len(self.names), widths.most_common(1)[0][0] if widths else 0)
        dialect = Dialect(self.separator, len(self.names), width, Body(body, complete))
        dialect.body.refuse_subtotals(self.label)
        self._shape = Shape(dialect, 1 + before, offset, 1 + len(sample) // len(rows))
        self.decimal = spelling.decimal_shown(chain.from_iterable(body))

    @contextlib.contextmanager
    def _located(self, locator: Locator | None = None) -> Iterator[None]:
        try:
            yield
        except BadRecordError as error:
            locator = replace(locator or Locator(self.label, "line", ()), numbers=[error.line])
            raise FitlineError(f"{locator.place()}: {error.problem}") from None

    def _chunks(self) -> Iterator[bytes]:
        """The bytes of the data rows."""
        if self._whole:
            return iter([self._head[self._shape.offset :]])
        if self.path:
            chunks = self._narrow(streams.read_chunks(self.path, self.label, BLOCK_BYTES))
            return _without_first(chunks, self._shape.offset)
        assert self._rest is not None, "a pipe is read only once"
        rest, self._rest = self._rest, None
        return chain([self._head[self._shape.offset :]], rest)

    def _blocks(self, chunks: Iterable[bytes], request: Request, line: int) -> Iterator[Text]:
        # A block should have several rows for each column, or its products say little.
        size = min(
            max(BLOCK_BYTES, 4 * len(request.positions) * self._shape.row_bytes), 16 * BLOCK_BYTES
        )
        return records.cut_blocks(chunks, self._shape.dialect.separator, size, line)

    def _parse(self, text: Text, request: Request, locator: Locator) -> Batch:
        text = replace(text, data=self._utf8(text.data, text.line))
        return parse_block(text, self._shape.dialect, request, locator)

    def head(self, names: Sequence[str], rows: int) -> tuple[Batch, bool]:
        request, locator = Request(self.positions(names)), Locator(self.label, "line", ())
        if self._whole and self._guess and self._guess.positions == request.positions:
            request = self._guess
        data = self._head[self._shape.offset :]
        with self._located():
            if self._whole or (self.path and rows > 1_000):
                batches = []
                for text in self._blocks(self._chunks(), request, self._shape.line):
                    batches.append(self._parse(text, request, locator))
                    if text.last or sum(batch.height for batch in batches) >= rows:
                        break
                if self._whole and len(batches) == 1:  # the pass need not parse it again
                    self._samples = {tuple(names): join(batches)}
                return join(batches), text.last
            stop = len(data) - records.HELD_BACK
            data = data[: records.last_record_end(data, self._shape.dialect.separator, stop)]
            text = Text(data, self._shape.line, data.count(b"\n"), last=False)
            return self._parse(text, request, locator), False

    def _request(self, meanings: Mapping[str, Meaning]) -> Request:
        """Ask Polars for floats wherever the first rows suggest that it can give them."""
        positions = self.positions(list(meanings))
        if self._guess and self._guess.meanings == meanings:
            return self._guess
        marks = Counter(m.decimal for m in meanings.values() if m.kind == "number")
        decimal = marks.most_common(1)[0][0] if marks else "."
        known = spelling.GAPS_IN_TEXT if self.options.missing is None else self.options.missing
        rows = [
            row
            for row in self._shape.dialect.body.rows[: 2 + 20_000 // len(self.names)]
            if len(row) >= len(self.names)
        ]
        floats, gaps = set(), set()
        for name, meaning in meanings.items():
            if (meaning.kind, meaning.unit, meaning.decimal) == ("number", "", decimal):
                cells = {row[positions[name]] for row in rows[:-1]} - {""}
                numbers = cells.difference(known)
                if all(
                    spelling.PLAIN_NUMBER.match(c.replace(decimal or ".", ".")) for c in numbers
                ):
                    floats.add(positions[name])
                    gaps |= cells - numbers
        others = {positions[name] for name, m in meanings.items() if m.kind != "number"}
        # Polars would blank these tokens in every column, and among labels they may be levels.
        if any(m.doubtful or m.levels or m.kind == "text" for m in meanings.values()):
            gaps = set()
        return Request(
            positions, frozenset(floats - others), decimal, tuple(sorted(gaps)), meanings
        )

    def pieces(self, meanings: Mapping[str, Meaning], reach: Reach) -> Iterator[Piece]:
        request = self._guess = self._request(meanings)
        if sample := self._samples.get(tuple(meanings)):
            yield partial(iter, [sample])
            return
        if reach.remote and self.path and not self._whole:
            yield from self._ranges(request, divide=reach is Reach.WORKERS)
            return
        with self._located():
            for text in self._blocks(self._chunks(), request, self._shape.line):
                yield partial(self._read_block, text, request)

    def _read_block(self, text: Text, request: Request) -> Iterator[Batch]:
        with self._located():
            batch = self._parse(text, request, Locator(self.label, "line", ()))
        yield batch

    def _read_all(self, request: Request) -> Iterator[Batch]:
        with self._located():
            for text in self._blocks(self._chunks(), request, self._shape.line):
                yield from self._read_block(text, request)

    def _ranges(self, request: Request, divide: bool) -> Iterator[Piece]:
        """Byte ranges that start after line ends, for workers to read by themselves."""
        assert self.path
        size, cuts = self.path.stat().st_size, [self._shape.offset]
        step = min(max(size // RANGES, BLOCK_BYTES // 4), 64 * BLOCK_BYTES)
        with streams.reading(self.label), self.path.open("rb") as file:
            # Compressed, wide and old Mac files differ on disk from the text that is parsed.
            raw = file.read(len(self._head)) == self._head
            for start in range(
                self._shape.offset + step, size - step if raw and divide else 0, step
            ):
                file.seek(start)
                if file.readline(step // 2).endswith(b"\n"):
                    cuts.append(file.tell())
        light = copy.copy(self)
        light._head = b""  # not worth sending to each worker
        if len(cuts) == 1:
            yield partial(light._read_all, request)
        else:
            for start, stop in pairwise([*cuts, size]):
                yield partial(light._read_range, start, stop, stop == size, request)

    def _read_range(self, start: int, stop: int, last: bool, request: Request) -> Iterator[Batch]:
        assert self.path
        locator = Locator(self.label, "line", (), uncounted=(str(self.path), start))
        chunks = streams.read_range(self.path, self.label, start, stop, BLOCK_BYTES)
        with self._located(locator):
            try:
                for text in self._blocks(chunks, request, 1):
                    yield self._parse(replace(text, last=text.last and last), request, locator)
            except UnclosedQuoteError:
                raise CutInQuotesError from None


def _without_first(chunks: Iterator[bytes], size: int) -> Iterator[bytes]:
    for chunk in chunks:
        yield chunk[size:]
        size = max(0, size - len(chunk))
