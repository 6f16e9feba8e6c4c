"""Find the quotes, records and cells among the bytes of a text table."""

import csv
import io
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain, pairwise

import numpy as np

from fitline.base import limits
from fitline.base.arrays import Integers, Mask

NEWLINE, RETURN, QUOTE, SPACE, TAB = b'\n\r" \t'
ALIGNED = (" ", "  ")  # separators that stand for a run of at least so many spaces
FILLER = b",;| \t\r\n"  # all that a blank row holds
HELD_BACK = 4096  # bytes kept for the last block, so that it has any totals and footnotes


class BadRecordError(Exception):
    """A fault in the record that starts on a given line."""

    def __init__(self, line: int, problem: str) -> None:
        self.line, self.problem = line, problem


class UnclosedQuoteError(BadRecordError):
    def __init__(self, line: int) -> None:
        super().__init__(line, "a quote opens here and is not closed. Close it or remove it.")


def too_long(line: int) -> BadRecordError:
    return BadRecordError(
        line, f"the line is longer than the limit of {limits.LINE_BYTES:,} bytes."
    )


@dataclass(frozen=True)
class Text:
    """Whole records."""

    data: bytes
    lines: range | Integers  # the number of each in its file
    first: bool  # of its table
    last: bool
    notes: tuple[str, ...] = ()

    def line_at(self, position: int) -> int:
        return int(self.lines[self.data.count(b"\n", 0, position)])

    def up_to(self, line: int) -> Text:
        """The first lines, as the last of their table."""
        end = line_ends(self.data)[line - 1] + 1
        return replace(self, data=self.data[:end], lines=self.lines[:line], last=True)

    def without(self, spans: Iterable[tuple[int, int]]) -> Text:
        """Leave out spans of whole lines. The others keep their numbers."""
        edges = [0, *chain.from_iterable(spans), len(self.data)]
        if len(edges) == 2:
            return self
        parts, lines, line = [], [], 0
        for k, (start, stop) in enumerate(pairwise(edges)):
            size = self.data.count(b"\n", start, stop)
            if k % 2 == 0:
                parts.append(self.data[start:stop])
                lines.append(np.asarray(self.lines[line : line + size], int))
            line += size
        return replace(self, data=b"".join(parts), lines=np.concatenate(lines))


def as_bytes(data: bytes) -> Integers:
    return np.frombuffer(data, np.uint8)


def is_ascii(data: bytes) -> bool:
    """Several times as fast as `bytes.isascii`, and other threads can run meanwhile."""
    return bool(as_bytes(data).max(initial=0) < 128)


def unify_newlines(data: bytes) -> bytes:
    """Turn each lone carriage return into a line feed. One at the very end may yet get its own."""
    if b"\r" not in data:
        return data
    array = as_bytes(data)
    lone = (array[:-1] == RETURN) & (array[1:] != NEWLINE)
    if not lone.any():
        return data
    array = array.copy()
    array[:-1][lone] = NEWLINE
    return array.tobytes()


def find_quotes(data: bytes, separator: str) -> tuple[Integers, bool]:
    """Where quoting opens and closes, by turns, and whether every quote does one or the other.

    A quote within a cell, as in 5" nail, is an ordinary character.
    """
    if b'"' not in data:
        return np.empty(0, int), True
    if separator in ALIGNED:
        data = data.replace(b"\t", b" ")
    array, mark = as_bytes(data), separator[0].encode()
    quotes = np.flatnonzero(array == QUOTE)
    bounds = np.zeros(256, bool)
    bounds[[NEWLINE, RETURN, QUOTE, mark[0]]] = True
    before = array[np.maximum(quotes[::2] - 1, 0)]
    after = array[np.minimum(quotes[1::2] + 1, len(array) - 1)]
    if bounds[before].all() and bounds[after].all():
        return quotes, True
    escaped = re.escape(mark)
    # Quoting may span lines only if it ends where its cell does.
    cell = rb'(?:^|(?<=%s)) *(")(?:(?:[^"]|"")*+(")(?= *(?:%s|\r|$))|(?:[^"\n]|"")*+(")|)'
    edges = []
    for match in re.finditer(cell % (escaped, escaped), data, re.MULTILINE):
        edges.append(match.start(1))
        if match.lastindex == 1:
            break
        edges.append(match.end() - 1)
    return np.array(edges, int), False


def last_record_end(data: bytes, separator: str, before: int) -> int:
    """The position after the last line end that lies outside quotes; 0 if there is none."""
    quotes, _ = find_quotes(data, separator)
    end = data.rfind(b"\n", 0, max(before, 0))
    while end >= 0 and (inside := int(np.searchsorted(quotes, end))) % 2:
        end = data.rfind(b"\n", 0, quotes[inside - 1])
    return end + 1


def line_ends(data: bytes) -> Integers:
    return np.flatnonzero(as_bytes(data) == NEWLINE)


def record_starts(data: bytes, quotes: Integers) -> tuple[Integers, Integers]:
    """The byte and the line, from 0, at which each record starts, and at which the next would."""
    ends = line_ends(data)
    closing = np.flatnonzero(np.searchsorted(quotes, ends) % 2 == 0)
    return np.append(0, ends[closing] + 1), np.append(0, closing + 1)


def are_filled(data: bytes, starts: Integers) -> Mask:
    """Which records hold more than separators."""
    content = np.ones(256, bool)
    content[list(FILLER)] = False
    return np.asarray(np.logical_or.reduceat(content[as_bytes(data)[: starts[-1]]], starts[:-1]))


def count_lines(data: bytes) -> int:
    """Several times as fast as `bytes.count`, and other threads can run meanwhile."""
    array = as_bytes(data)
    pieces = (array[start : start + 2**20] for start in range(0, len(array), 2**20))
    return sum(int(np.count_nonzero(piece == NEWLINE)) for piece in pieces)


def cells_per_record(data: bytes, separator: str, quotes: Integers) -> Integers:
    """Count from a bit for each byte, by the running count of set bits at each record's end."""
    array = as_bytes(data)
    marks = np.packbits(array == ord(separator), bitorder="little")
    words = np.append(marks, np.zeros(8 - len(marks) % 8, np.uint8)).view("<u8")
    running = np.cumsum(np.bitwise_count(words), dtype=np.intp)

    def before(places: Integers) -> Integers:
        later = words[places >> 6] >> (places & 63).astype(np.uint64)
        return np.asarray(running[places >> 6] - np.bitwise_count(later))

    ends = line_ends(data)
    passed = np.searchsorted(quotes, ends)
    ends, passed = ends[passed % 2 == 0], passed[passed % 2 == 0]
    quoted = np.append(0, np.cumsum(before(quotes[1::2]) - before(quotes[::2])))
    return np.asarray(np.diff(before(ends) - quoted[passed // 2], prepend=0) + 1)


def unalign(data: bytes, separator: str) -> bytes:
    """Replace the runs of spaces that separate aligned columns by single tabs."""
    array = as_bytes(b"\n" + data + b"\n").copy()
    blank = (array == SPACE) | (array == TAB) | (array == RETURN)
    edges = np.flatnonzero(blank[1:] != blank[:-1]) + 1
    starts, stops = edges[::2], edges[1::2]
    outside = np.searchsorted(find_quotes(data, separator)[0] + 1, starts) % 2 == 0
    margin = outside & ((array[starts - 1] == NEWLINE) | (array[stops] == NEWLINE))
    between = outside & ~margin & ((stops - starts >= len(separator)) | (array[starts] == TAB))
    array[starts[between]] = TAB
    change = np.zeros(len(array) + 1, np.int8)
    change[starts[margin]] += 1
    change[starts[between] + 1] += 1
    change[stops[margin | between]] -= 1
    return bytes(array[np.cumsum(change[:-1], dtype=np.int8) == 0][1:-1])


def split_cells(
    data: bytes, separator: str, longest: int | None = 2000
) -> tuple[list[list[str]], list[int]]:
    """The stripped cells of each record of UTF-8, and the line that each starts on, from 0.

    The start of a very long cell is enough to judge a layout by, and far quicker.
    """
    if separator in ALIGNED:
        data, separator = unalign(data, separator), "\t"
    csv.field_size_limit(max(csv.field_size_limit(), 2 * limits.LINE_BYTES))
    lines = io.StringIO(data.decode(errors="replace"), newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, starts = [], [0]
    for row in reader:
        rows.append([cell.strip()[:longest] for cell in row])
        starts.append(reader.line_num)
    return rows, starts[:-1]
