"""Bytes from a file or a pipe, decompressed, and turned into UTF-8."""

import codecs
import contextlib
import re
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

from polars.exceptions import PanicException

from fitline.base.errors import FitlineError, printable
from fitline.sources.text.records import BadRecordError

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
PACKED = (".gz", ".bz2", ".xz", ".zst", ".zip")
ZIP = b"PK\x03\x04"
COMPRESSED = (b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd")


@contextlib.contextmanager
def reading(label: str) -> Iterator[None]:
    """Report a failure of the disk or of a decompressor as the file's."""
    try:
        yield
    except FitlineError:
        raise
    except OSError as error:
        reason = error.strerror or f"it is damaged ({error})"
        raise FitlineError(f"Cannot read {printable(label)}: {printable(reason)}.") from None
    except MemoryError:
        raise
    except (Exception, PanicException) as error:  # each format has errors of its own
        reason = printable(str(error).split("\n")[0])
        raise FitlineError(
            f"Cannot read {printable(label)}, which is cut short, damaged or of an unsupported "
            f"kind: {reason}"
        ) from None


def read_chunks(file: Path | IO[bytes], label: str, size: int) -> Iterator[bytes]:
    """The decompressed bytes. A file is closed at the end; a stream is left to its owner."""
    with reading(label), contextlib.ExitStack() as stack:
        stream = stack.enter_context(file.open("rb")) if isinstance(file, Path) else file
        if stream.peek(8).startswith(COMPRESSED):  # type: ignore[attr-defined]
            from xopen import xopen

            stream = stack.enter_context(xopen(stream, "rb", threads=0))
        elif isinstance(file, Path) and (member := zipped_table(file)):
            stream = stack.enter_context(stack.enter_context(zipfile.ZipFile(file)).open(member))
        while chunk := stream.read(size):
            yield chunk


def zipped_table(path: Path) -> str | None:
    """The name of the one file in a zip archive. A workbook, which is one too, holds several."""
    with path.open("rb") as file:
        if file.read(4) != ZIP:
            return None
    with zipfile.ZipFile(path) as archive:
        names = [
            name
            for name in archive.namelist()
            if not name.startswith("__MACOSX") and name[-1] != "/"
        ]
    return names[0] if len(names) == 1 else None


def read_range(path: Path, label: str, start: int, stop: int, size: int) -> Iterator[bytes]:
    with reading(label), path.open("rb") as file:
        file.seek(start)
        for offset in range(start, stop, size):
            yield file.read(min(size, stop - offset))


def detect_encoding(data: bytes) -> str | None:
    """The encoding that the first unusual bytes show; None if all are ASCII, which shows none."""
    if data.isascii() and b"\0" not in data[:2]:
        return None
    import chardet

    unusual = re.search(rb"[\0\x80-\xff]", data)
    start = unusual.start() // 256 * 256 if unusual else 0
    found = chardet.detect(data[start:], max_bytes=8192, include_encodings=ENCODINGS)
    return codecs.lookup(found["encoding"] or "utf-8").name


def is_wide(encoding: str | None) -> bool:
    """Whether separators and line ends take more than a byte, so the text cannot be cut raw."""
    return encoding is not None and codecs.lookup(encoding).name.startswith(("utf-16", "utf-32"))


def narrow(chunks: Iterable[bytes], encoding: str, label: str) -> Iterator[bytes]:
    with reading(label):
        for text in codecs.iterdecode(chunks, encoding):
            yield text.encode()


def to_utf8(data: bytes, encoding: str | None, line: int) -> bytes:
    """Whole lines in UTF-8."""
    if data.isascii():
        return data
    encoding = encoding or detect_encoding(data) or "utf-8"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        raise BadRecordError(
            line + data.count(b"\n", 0, error.start),
            f"this is not {encoding} text. If the file is a table, name its encoding with "
            "--encoding.",
        ) from None
    return data if encoding == "utf-8" else text.encode()
