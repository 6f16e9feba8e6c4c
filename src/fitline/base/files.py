"""Write a file whole or not at all, and only over one of its own kind."""

import contextlib
import os
import re
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO
lazy import fcntl

from fitline.base.errors import FitlineError, printable

PathLike = str | os.PathLike[str]
MOST_LINKS = 40


@dataclass(frozen=True)
class FileKind:
    """A kind of output, and the pattern that such a file starts with."""

    noun: str
    start: bytes
    reach: int = 2**16  # how many bytes the pattern may need; -1 for all
    footer: bytes = b""  # what must also lie near its end

    def require_replaceable(self, path: Path) -> None:
        if _descriptor(path) is not None or not path.is_file():
            return
        with path.open("rb") as file:
            content = file.read(1)
            # Only what may be JSON is read to its end, since a table may be huge.
            content += file.read(self.reach if content == b"{" else 2**16)
            file.seek(max(0, path.stat().st_size - 2**16))
            marked = self.footer in file.read()
        if content and not (marked and re.match(self.start, content, re.DOTALL)):
            raise FitlineError(
                f"{printable(str(path))} exists and is not {self.noun}, so it would be lost. "
                "Choose another name, or remove it first."
            )


MODEL = FileKind("a fitline model", rb'\s*\{.*?"format"\s*:\s*"fitline-model"', reach=-1)
PAGE = FileKind("an HTML page", rb"(?i)\s*<(!doctype )?html")
PICTURE = FileKind("a PNG picture", rb"\x89PNG")
PREDICTIONS = FileKind(
    "a file of predictions",
    rb'\{.*?"prediction": ?\[.*"extrapolated": ?\['
    rb"|([^\n]*[,\t])?prediction[,\t](low[,\t]high[,\t])?extrapolated\r?\n",
    reach=-1,
)
PARQUET_PREDICTIONS = FileKind(PREDICTIONS.noun, b"PAR1", footer=b"fitline predict")
WINDOWS = FileKind(
    "a file of rolling fits",
    rb'\{"terms": \[[^\n]*?\], "windows": \[|[^\n]*[,\t]n[,\t][^\n]*\)"?[,\t]r_squared\r?\n',
)
PARQUET_WINDOWS = FileKind(WINDOWS.noun, b"PAR1", footer=b"fitline rolling")


@contextlib.contextmanager
def writing(path: PathLike) -> Iterator[None]:
    """Report a failure of the disk as this file's."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise FitlineError(f"Cannot write {printable(str(path))}: {error.strerror}.") from None


@contextlib.contextmanager
def replacing(path: PathLike, kind: FileKind) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` once the block has ended without an error."""
    path = Path(path)
    with writing(path):
        if (descriptor := _descriptor(path)) is not None:
            opened: contextlib.AbstractContextManager[IO[bytes]]
            opened = os.fdopen(os.dup(descriptor), "wb")
        elif path.exists() and not path.is_file():  # a device or a pipe
            opened = path.open("wb")
        else:
            opened = _draft(path, kind)
        with opened as file:
            yield file


@contextlib.contextmanager
def _draft(path: Path, kind: FileKind) -> Iterator[IO[bytes]]:
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".fitline-{os.urandom(6).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        kind.require_replaceable(path)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _descriptor(path: Path) -> int | None:
    """The open file that a path such as /dev/stdout stands for. Opening it anew would empty it."""
    for _ in range(MOST_LINKS):
        if path.name.isdecimal() and os.path.realpath(path.parent) == os.path.realpath("/dev/fd"):
            return int(path.name)
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Wait for any other process that is rewriting this file, and make later ones wait."""
    while sys.platform != "win32" and path.is_file():
        with writing(path):
            file = path.open("rb")
        with file:
            fcntl.flock(file, fcntl.LOCK_EX)
            if os.path.samestat(os.fstat(file.fileno()), path.stat()):  # not replaced meanwhile
                yield
                return
    yield
