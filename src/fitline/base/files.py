"""Write a file so that a failure or a kill leaves the old one or the new one, whole."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from fitline.base.errors import FitlineError, printable

PathLike = str | os.PathLike[str]


@contextlib.contextmanager
def replacing(path: PathLike) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` once the block has ended without an error."""
    try:
        if Path(path).exists() and not Path(path).is_file():  # a device or a pipe
            with Path(path).open("wb") as file:
                yield file
            return
        target = Path(path).resolve()
        draft = target.with_name(f".fitline-{os.urandom(6).hex()}.tmp")
        try:
            with draft.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise FitlineError(f"Cannot write {printable(str(path))}: {error.strerror}.") from None
