"""Regroup the bytes of a text table into blocks of whole records."""

import re
from collections.abc import Iterable, Iterator

from fitline.base import limits
from fitline.sources.text import records
from fitline.sources.text.records import FILLER, Text, UnclosedQuoteError

CONTENT = re.compile(rb"[^%s]" % FILLER)
MOST_BLANK = 2**26  # bytes of blank rows that are held until it is known whether any row follows
MOST_LINES = 2**20  # in a block


def cut_blocks(
    chunks: Iterable[bytes], separator: str, size: int, line: int, first: bool
) -> Iterator[Text]:
    """Regroup chunks into blocks of whole records, of about `size` bytes."""
    parts: list[bytes] = []
    for chunk in _without_blank_end(chunks):
        parts.append(chunk)
        if sum(map(len, parts)) < size:
            continue
        data, rest = _cut(parts, separator)
        parts = [rest]
        if data:
            lines = range(line, line + records.count_lines(data))
            yield from _shortened(Text(data, lines, first, last=False), separator)
            line, first = lines.stop, False
        if len(rest) > limits.LINE_BYTES + records.HELD_BACK:
            opened = (
                len(records.find_quotes(rest, separator)[0]) % 2
                and b"\n" in rest[records.HELD_BACK :]
            )
            if opened:
                raise UnclosedQuoteError(line)
            raise records.too_long(line + records.count_lines(rest))
    data = b"".join(parts)
    data = records.unify_newlines(data if data.endswith(b"\n") else data + b"\n")
    yield Text(data, range(line, line + records.count_lines(data)), first, last=True)


def _shortened(text: Text, separator: str) -> Iterator[Text]:
    """Halve a block of next to empty lines, since a line costs far more memory than its bytes."""
    half = len(text.data) // 2
    end = records.last_record_end(text.data, separator, half) if len(text.lines) > MOST_LINES else 0
    if not end:
        yield text
        return
    top, rest = text.data[:end], text.data[end:]
    size = records.count_lines(top)
    yield from _shortened(Text(top, text.lines[:size], text.first, last=False), separator)
    yield from _shortened(Text(rest, text.lines[size:], first=False, last=False), separator)


def _without_blank_end(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Leave out whole chunks of blank rows at the end, so that the last block has any footer."""
    blank: list[bytes] = []
    for chunk in chunks:
        if CONTENT.search(chunk) or sum(map(len, blank)) > MOST_BLANK:
            yield from (*blank, chunk)
            blank = []
        elif chunk:
            blank.append(chunk)
    if blank:  # the last row may end among them, or a few may follow it
        start = b"".join(blank[:2])
        yield start[: start.find(b"\n", records.HELD_BACK) + 1 or None]


def _cut(parts: list[bytes], separator: str) -> tuple[bytes, bytes]:
    """Whole records, and the rest: at least the last few rows that hold anything."""
    last = parts[-1]
    filled = bool(last[-records.HELD_BACK // 2 :].strip(FILLER))
    simple = filled and not any(b'"' in part or b"\r" in part for part in parts)
    if simple and (end := last.rfind(b"\n", 0, -records.HELD_BACK) + 1):  # one copy serves
        return b"".join([*parts[:-1], memoryview(last)[:end]]), last[end:]
    data = records.unify_newlines(b"".join(parts))
    content = len(data)
    if not filled and (
        len(last) <= 2 * records.HELD_BACK or CONTENT.search(last)
    ):  # the end may be near
        content = len(data.rstrip(FILLER))
    end = records.last_record_end(data, separator, content - records.HELD_BACK)
    if len(data) - end > limits.LINE_BYTES + records.HELD_BACK:
        end = records.last_record_end(data, separator, len(data))
    return data[:end], data[end:]
