"""Delimited and space-aligned text, from a file or a pipe, as blocks for threads or workers."""

import contextlib
import copy
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, pairwise
from pathlib import Path
from typing import IO

from fitline.base.errors import FitlineError
from fitline.sources import streams
from fitline.sources.batch import Batch, CutInQuotesError, Locator, Meaning, Readers
from fitline.sources.options import ReadOptions
from fitline.sources.table import Piece, Table, join
from fitline.sources.text import blocks, encodings, records, sifting
from fitline.sources.text.delimited import Request, parse_block
from fitline.sources.text.opening import Opening, Shape, find_shape
from fitline.sources.text.records import BadRecordError, Text, UnclosedQuoteError

BLOCK_BYTES = 4 * 2**20
HEAD_BYTES = 2**18
RANGES = 64  # into which a cluster cuts a file, unless they would be very small or very large


class TextTable(Table):
    """A text whose opening lines have been laid out."""

    applicable = Table.applicable | {"separator", "encoding", "header", "skip", "rows"}
    _shape: Shape

    def __init__(
        self,
        file: Path | IO[bytes],
        label: str,
        options: ReadOptions,
        hints: Collection[str],
        like: Table | None = None,
    ) -> None:
        """If the file starts just as the table `like` does, it takes over that one's shape."""
        self.label, self.options = label, options
        self.path = file if isinstance(file, Path) else None
        self._locator, self.rereadable = Locator(label, "line", ()), self.path is not None
        self._guess: Request | None = None  # the last request, which a like file tries first
        self._parsed: dict[tuple[str, ...], Batch] = {}  # a small file, whole, by its columns

        chunks = streams.read_chunks(file, label, HEAD_BYTES)
        first = next(chunks, b"")
        self._encoding = options.encoding or encodings.detect_encoding(first)
        chunks = encodings.narrow(chain([first], chunks), self._encoding, label)
        with self._located(self._locator):
            self._opening = Opening.read(chunks, options.skip or 0)
            streams.require_text(self._opening.data, label)
            if isinstance(like, TextTable) and like._shape.suits(self._opening):
                self._shape, self._guess = like._shape, like._guess
            else:
                self._shape = find_shape(self._opening, self._encoding, options, hints, label)
        self._pipe = None if self.path else chunks

        layout, self.decimal = self._shape.layout, self._shape.decimal
        self.names, self.notes, self.headed = layout.names, layout.notes, layout.headed
        self.separator = self._shape.dialect.separator
        if self.path and self.path.suffix.lower() not in streams.PACKED:
            self.expected_rows = self.path.stat().st_size // self._shape.row_bytes
            self.expected_rows = min(self.expected_rows, options.rows or self.expected_rows)

    def head(self, names: Sequence[str], rows: int) -> tuple[Batch, bool]:
        request, whole = Request(self.positions(names)), self._opening.whole
        if not whole and not (self.path and rows > 1_000):  # the opening must do
            data, separator = self._first_rows(), self._shape.dialect.separator
            data = data[: records.last_record_end(data, separator, len(data) - records.HELD_BACK)]
            lines = range(self._shape.line, self._shape.line + records.count_lines(data))
            text = next(self._limited([Text(data, lines, first=True, last=False)]))
            return next(self._read_block(text, request)), text.last
        if whole and self._guess and self._guess.positions == request.positions:
            request = self._guess
        batches: list[Batch] = []
        for text in self._blocks(request):
            batches += self._read_block(text, request)
            if text.last or sum(batch.height for batch in batches) >= rows:
                break
        if whole and text.last and len(batches) == 1:
            self._parsed = {tuple(names): batches[0]}
        return join(batches), text.last

    def pieces(self, meanings: Mapping[str, Meaning], readers: Readers) -> Iterator[Piece]:
        request = self._guess
        if request is None or request.meanings != meanings:
            positions, missing = self.positions(list(meanings)), self.options.missing
            request = self._guess = Request.of(meanings, positions, self._shape.dialect, missing)
        if parsed := self._parsed.get(tuple(meanings)):
            yield partial(iter, [parsed])
        elif readers.remote and self.path and not self._opening.whole:
            divide = readers is Readers.WORKERS and not self.options.rows
            yield from self._for_workers(self.path, request, divide)
        else:
            yield from (partial(self._read_block, text, request) for text in self._blocks(request))

    @contextlib.contextmanager
    def _located(self, locator: Locator) -> Iterator[None]:
        try:
            yield
        except BadRecordError as error:
            place = replace(locator, numbers=[error.line]).place()
            raise FitlineError(f"{place}: {error.problem}") from None

    def _first_rows(self) -> bytes:
        return self._opening.data[len(self._shape.preamble) :]

    def _blocks(self, request: Request) -> Iterator[Text]:
        """All the data rows."""
        if self._opening.whole:
            chunks = iter([self._first_rows()])
        elif self.path:
            chunks = streams.read_chunks(self.path, self.label, BLOCK_BYTES)
            chunks = encodings.narrow(chunks, self._encoding, self.label)
            chunks = _without_first(chunks, len(self._shape.preamble))
        else:
            assert self._pipe is not None, "a pipe is read only once"
            chunks, self._pipe = chain([self._first_rows()], self._pipe), None
        with self._located(self._locator):
            yield from self._limited(self._cut(chunks, request, self._shape.line, first=True))

    def _limited(self, texts: Iterable[Text]) -> Iterator[Text]:
        """The blocks, up to the number of rows that was asked for."""
        left = self.options.rows
        for text in texts:
            if left:
                ends = sifting.ends_of_rows(self._decoded(text), self._shape.dialect)
                if len(ends) >= left:
                    yield text.up_to(int(ends[left - 1]))
                    return
                left -= len(ends)
            yield text

    def _cut(
        self, chunks: Iterable[bytes], request: Request, line: int, first: bool
    ) -> Iterator[Text]:
        # A block should have several rows for each column, or its products say little.
        wanted = 4 * len(request.positions) * self._shape.row_bytes
        size = min(max(BLOCK_BYTES, wanted), 16 * BLOCK_BYTES)
        return blocks.cut_blocks(chunks, self._shape.dialect.separator, size, line, first)

    def _decoded(self, text: Text) -> Text:
        if not text.data:
            return text
        return replace(text, data=encodings.to_utf8(text.data, self._encoding, text.lines[0]))

    def _parse(self, text: Text, request: Request, locator: Locator) -> Batch:
        return parse_block(self._decoded(text), self._shape.dialect, request, locator)

    def _read_block(self, text: Text, request: Request) -> Iterator[Batch]:
        with self._located(self._locator):
            batch = self._parse(text, request, self._locator)
        yield batch

    def _for_workers(self, path: Path, request: Request, divide: bool) -> Iterator[Piece]:
        """Byte ranges that start after line ends or, if there can be none, the whole file."""
        size, cuts = path.stat().st_size, [len(self._shape.preamble)]
        step = min(max(size // RANGES, BLOCK_BYTES // 4), 64 * BLOCK_BYTES)
        with streams.reading(self.label), path.open("rb") as file:
            # Compressed, wide and old Mac files differ on disk from the text that is parsed.
            divide = divide and file.read(len(self._opening.data)) == self._opening.data
            for start in range(cuts[0] + step, size - step, step) if divide else ():
                file.seek(start)
                if file.readline(step // 2).endswith(b"\n"):
                    cuts.append(file.tell())
        light = copy.copy(self)
        light._opening = Opening(b"", whole=False)  # not worth sending to each worker
        if len(cuts) == 1:
            yield partial(light._read_all, request)
            return
        for start, stop in pairwise([*cuts, size]):
            yield partial(light._read_range, path, range(start, stop), stop == size, request)

    def _read_all(self, request: Request) -> Iterator[Batch]:
        for text in self._blocks(request):
            yield from self._read_block(text, request)

    def _read_range(self, path: Path, part: range, last: bool, request: Request) -> Iterator[Batch]:
        locator = replace(self._locator, uncounted=(str(path), part.start))
        chunks = streams.read_range(path, self.label, part.start, part.stop, BLOCK_BYTES)
        with self._located(locator):
            try:
                for text in self._cut(chunks, request, 1, part.start == len(self._shape.preamble)):
                    yield self._parse(replace(text, last=text.last and last), request, locator)
            except UnclosedQuoteError:
                raise CutInQuotesError from None


def _without_first(chunks: Iterator[bytes], size: int) -> Iterator[bytes]:
    for chunk in chunks:
        yield chunk[size:]
        size = max(0, size - len(chunk))
