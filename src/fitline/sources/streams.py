"""Bytes from a file or a pipe, decompressed."""

import bz2
import contextlib
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Literal

from polars.exceptions import PanicException
lazy from xopen import xopen

from fitline.base.errors import FitlineError, listing, printable

PACKED = (".gz", ".bz2", ".xz", ".zst", ".zip")
ZIP = b"PK\x03\x04"
COMPRESSED: dict[Literal["gz", "bz2", "xz", "zst"], bytes] = {
    "gz": rb"\x1f\x8b",
    "bz2": rb"BZh[1-9](1AY&|\x17rE8)",
    "xz": rb"\xfd7zXZ",
    "zst": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",  # a frame, or one that is to be skipped
}
NOT_TEXT = {
    "a PDF document": rb"%PDF-",
    "a tar archive": rb"(?s).{257}ustar[ \0]",
    "an Arrow or Feather file": rb"ARROW1\0",
    "an SQLite database": rb"SQLite format 3\0",
    "packed twice": rb"PK\x03\x04|PAR1[\x15\0]|\xd0\xcf\x11\xe0|" + b"|".join(COMPRESSED.values()),
}


@contextlib.contextmanager
def reading(label: str) -> Iterator[None]:
    """Report a failure of the disk, of a decompressor or of a library's reader as the data's."""
    try:
        yield
    except FitlineError, MemoryError:
        raise
    except (Exception, PanicException) as error:  # each format has errors of its own
        raise FitlineError(f"Cannot read {printable(label)}: {printable(_cause(error))}.") from None


def _cause(error: BaseException) -> str:
    reason = str(error).split("\n")[0].rstrip(".") or type(error).__name__
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    if isinstance(error, EOFError):
        return "it is cut short"
    if isinstance(error, zipfile.BadZipFile | zlib.error) or reason.startswith("parquet: "):
        return f"it is cut short or damaged ({reason})"
    return reason


def read_chunks(file: Path | IO[bytes], label: str, size: int) -> Iterator[bytes]:
    """The decompressed bytes. A file is closed at the end; a stream is left to its owner."""
    with reading(label), contextlib.ExitStack() as stack:
        stream = stack.enter_context(file.open("rb")) if isinstance(file, Path) else file
        magic = stream.peek(8)  # type: ignore[attr-defined]
        for kind, signature in COMPRESSED.items():
            if re.match(signature, magic):
                yield from _decompress(stream, kind, label, size)
                return
        if isinstance(file, Path) and (member := zipped_table(file)):
            stream = stack.enter_context(stack.enter_context(zipfile.ZipFile(file)).open(member))
        while chunk := stream.read(size):
            yield chunk


def _decompress(
    stream: IO[bytes], kind: Literal["gz", "bz2", "xz", "zst"], label: str, size: int
) -> Iterator[bytes]:
    try:
        if kind == "bz2":
            yield from _each_stream(stream, bz2.BZ2Decompressor, size)
        elif kind == "xz":
            yield from _each_stream(stream, lzma.LZMADecompressor, size)
        else:
            with xopen(stream, "rb", threads=0, format=kind) as plain:
                while chunk := plain.read(size):
                    yield chunk
    except EOFError, MemoryError:
        raise
    except Exception as error:
        reason = printable(_cause(error))
        raise FitlineError(f"Cannot read {printable(label)}: it is damaged ({reason}).") from None


def _each_stream(
    file: IO[bytes], begin: Callable[[], bz2.BZ2Decompressor | lzma.LZMADecompressor], size: int
) -> Iterator[bytes]:
    """Python's own readers stop in silence at padding, or at damage early in a later stream."""
    packed, chunk = b"", b""
    while packed := packed or file.read(size):
        if not (packed := packed.lstrip(b"\0")):
            continue
        decompressor = begin()
        while not decompressor.eof:
            if decompressor.needs_input and not (packed := packed or file.read(size)):
                raise EOFError
            chunk += decompressor.decompress(packed, size - len(chunk))
            packed = b""
            if len(chunk) == size:
                yield chunk
                chunk = b""
        packed = decompressor.unused_data
    if chunk:
        yield chunk


def zipped_table(path: Path) -> str | None:
    """The name of the one file in a zip archive. None for a workbook, which is one too."""
    with path.open("rb") as file:
        if file.read(4) != ZIP:
            return None
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not re.search("^__MACOSX|/$", name)]
    if len(names) == 1:
        return names[0]
    if any(name.lower().startswith(("xl/", "xl\\", "content.xml")) for name in names):
        return None
    raise FitlineError(
        f"{printable(str(path))} is a zip archive of {listing(names, 3) or 'nothing'}, not of one "
        "table. Unpack it, and give the files that hold the data."
    )


def require_text(start: bytes, label: str) -> None:
    """Refuse a file whose first bytes, unpacked and narrowed, are of another kind."""
    kind = next((kind for kind, magic in NOT_TEXT.items() if re.match(magic, start)), None)
    if kind:
        raise FitlineError(f"{printable(label)} is {kind}. Give a text table, workbook or Parquet.")
    head = start[:1024].rstrip(b"\0")
    if b"\0" in head and len(re.findall(rb"[\0-\x08]", head)) > 4 + len(head) // 16:
        raise FitlineError(
            f"{printable(label)} is not a text table, a workbook or Parquet. If it is text, name "
            "its encoding with --encoding."
        )


def read_range(path: Path, label: str, start: int, stop: int, size: int) -> Iterator[bytes]:
    with reading(label), path.open("rb") as file:
        file.seek(start)
        for offset in range(start, stop, size):
            yield file.read(min(size, stop - offset))
