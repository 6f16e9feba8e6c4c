"""Turn the bytes of a text into UTF-8."""

import codecs
import re
from collections.abc import Iterable, Iterator

lazy import chardet

from fitline.base.errors import FitlineError, printable
from fitline.sources.text.records import BadRecordError, is_ascii

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]


def detect_encoding(data: bytes) -> str | None:
    """The encoding that the first unusual bytes show; None if all are ASCII, which shows none."""
    if data.isascii() and b"\0" not in data[:2]:
        return None
    unusual = re.search(rb"[\0\x80-\xff]", data)
    start = unusual.start() // 256 * 256 if unusual else 0
    found = chardet.detect(data[start:], max_bytes=8192, include_encodings=ENCODINGS)
    return codecs.lookup(found["encoding"] or "utf-8").name


def _is_wide(encoding: str) -> bool:
    """Whether separators and line ends take more than a byte, so the text cannot be cut raw."""
    return codecs.lookup(encoding).name.startswith(("utf-16", "utf-32"))


def narrow(chunks: Iterable[bytes], encoding: str | None, label: str) -> Iterator[bytes]:
    """Text that can be cut into records: in UTF-8 if it was wide, or else as it is."""
    if encoding is None or not _is_wide(encoding):
        yield from chunks
        return
    try:
        for text in codecs.iterdecode(chunks, encoding):
            yield text.encode()
    except UnicodeError:
        raise FitlineError(f"{printable(label)} {_not_in(encoding)}") from None


def _not_in(encoding: str) -> str:
    return f"is not {encoding} text. If the file is a table, name its encoding with --encoding."


def to_utf8(data: bytes, encoding: str | None, line: int) -> bytes:
    """Whole lines of narrowed text, in UTF-8."""
    if is_ascii(data) or (encoding and _is_wide(encoding)):
        return data
    encoding = encoding or detect_encoding(data) or "utf-8"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line += data.count(b"\n", 0, error.start)
        raise BadRecordError(line, f"this {_not_in(encoding)}") from None
    return data if encoding == "utf-8" else text.encode()
