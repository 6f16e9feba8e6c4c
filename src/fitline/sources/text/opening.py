"""Read the opening lines of a text table, and work out its shape from them."""

import codecs
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from fitline.base import limits
from fitline.base.errors import FitlineError, printable
from fitline.sources.cells import spelling
from fitline.sources.layout import header
from fitline.sources.layout.footer import Body, may_have_footer
from fitline.sources.layout.rows import Row, is_comment, is_word
from fitline.sources.options import ReadOptions
from fitline.sources.text import quoting, records
from fitline.sources.text.dialect import Dialect
from fitline.sources.text.encodings import to_utf8
from fitline.sources.text.separator import choose_separator

LEAST_LINES = 30
DECLARED_SEPARATOR = re.compile(rb'(?i)"?sep=([ -~\t])"?[,;\s]*')  # as Excel reads it


class Opening(NamedTuple):
    """The first bytes of a text."""

    data: bytes
    whole: bool  # there are no more

    @staticmethod
    def read(chunks: Iterator[bytes], skip: int) -> Opening:
        """Read lines enough to judge by, and one more chunk, to know a short file for whole."""
        parts: list[bytes] = []
        lines = 0
        for chunk in chunks:
            parts.append(chunk)
            if lines >= LEAST_LINES + skip:
                return Opening(records.unify_newlines(b"".join(parts)), whole=False)
            lines += max(chunk.count(b"\n"), chunk.count(b"\r"))
            if sum(map(len, parts[:-1])) > (lines + 1) * limits.LINE_BYTES:
                raise records.too_long(lines + 1)
        return Opening(records.unify_newlines(b"".join(parts)), whole=True)


class Shape(NamedTuple):
    """What the opening lines show."""

    layout: header.Layout
    dialect: Dialect
    decimal: str | None
    preamble: bytes  # all that comes before the data
    row_bytes: int

    @property
    def line(self) -> int:
        """The line on which the data starts."""
        return 1 + self.preamble.count(b"\n")

    def suits(self, other: Opening) -> bool:
        """Whether another file has this header, and no marks or totals of its own to find."""
        plain = self.dialect.separator == "," and self.decimal != ","
        if not (plain and self.layout.headed and other.data.startswith(self.preamble)):
            return False
        quoted = b'"' in other.data[len(self.preamble) :]
        return not quoted and not may_have_footer(other.data[-500:].decode(errors="replace"))


def find_shape(
    opening: Opening,
    encoding: str | None,
    options: ReadOptions,
    hints: Collection[str],
    label: str,
) -> Shape:
    data = opening.data if opening.whole else opening.data[: opening.data.rfind(b"\n") + 1]
    text = data.removeprefix(codecs.BOM_UTF8)
    skip, separator = _skip(text, options)
    lines = text.split(b"\n", skip + header.SAMPLE_ROWS)
    complete = opening.whole and len(lines) <= skip + header.SAMPLE_ROWS
    del lines[skip + header.SAMPLE_ROWS :]
    if skip >= len(lines):
        raise FitlineError(f"Nothing is left of {printable(label)} after line {skip}.")
    sample = to_utf8(b"\n".join(lines[skip:]), encoding, 1 + skip)
    if not complete and not sample.strip():
        raise FitlineError(f"{printable(label)} starts with blank lines. Remove or --skip them.")
    sample = quoting.without_opening_strays(sample)

    separator = separator or choose_separator(sample, hints)
    rows, starts = records.split_cells(sample, separator)
    r_style = separator not in ",;" or b'\n"' in sample
    found = header.find_layout(rows, options, hints, label, r_style)
    body = Body.of(rows[found.start :], complete, options)
    _refuse_wrapped(body.rows, label)

    widths = Counter(len(row) for row in body.rows if any(row))
    width = max(len(found.names), widths.most_common(1)[0][0] if widths else 0)
    above = lines[: skip + starts[found.start]] if body.rows else lines
    dialect = Dialect(separator, len(found.names), width, body)
    quoting.refuse_rows_within(rows[: found.start], 1 + skip, dialect)
    distinct = len(found.names) > 1 or body.numeric  # or else the name could be a level too
    if distinct and found.header is not None and any(map(is_word, rows[found.header])):
        heading = [line.rstrip(b"\r") for line in sample.split(b"\n")[: len(above) - skip]]
        names = heading[starts[found.header]]
        dialect = replace(dialect, names=names, heading=frozenset(filter(bytes.strip, heading)))
    return Shape(
        found,
        dialect,
        spelling.decimal_shown(chain.from_iterable(body.rows)),
        data[: len(data) - len(text) + sum(len(line) + 1 for line in above)],
        1 + len(sample) // len(rows),
    )


def _refuse_wrapped(rows: Sequence[Row], label: str) -> None:
    """Refuse rows whose widths take turns, as 11, 3, 11, 3."""
    widths = [len(row) for row in rows[-40:-4] if any(row) and not is_comment(row)]
    for period in (2, 3, 4):
        if (
            len(widths) > 2 * period
            and max(widths) >= 2 * min(widths)
            and widths[period:] == widths[:-period]
        ):
            raise FitlineError(
                f"Each record of {printable(label)} seems to be wrapped over {period} lines, with "
                f"{sum(widths[:period])} cells in all. Join them, so that each record is one line."
            )


def _skip(text: bytes, options: ReadOptions) -> tuple[int, str | None]:
    """The lines to pass over unread, and the separator if it has been given."""
    skip = options.skip or 0
    if declared := DECLARED_SEPARATOR.fullmatch(text.partition(b"\n")[0]):
        return max(skip, 1), options.separator or declared[1].decode()
    comments = re.match(rb"(?:#.*\n|\r?\n)*+", text)
    leading = comments[0].count(b"\n") if comments else 0
    # So many would crowd the data out of the sample. The last of them may be a header.
    if leading > header.SAMPLE_ROWS // 2:
        skip = max(skip, leading - 1)
    return skip, options.separator
