"""Refuse, before the work, an output that would be lost or would destroy something."""

import os
import stat
from collections.abc import Iterable, Sequence
from pathlib import Path

from fitline.base.errors import FitlineError, printable
from fitline.base.files import FileKind, writing
lazy from fitline.sources.folders import files_of

STDIN, STDOUT = 0, 1


def require_safe(outputs: Iterable[tuple[Path, FileKind]], inputs: Sequence[str | Path]) -> None:
    files = (file for name in inputs if name not in ("-", "") for file in files_of(Path(name)))
    read = {_identity(file) for file in files}
    if "-" in inputs:
        read.add(_identity(STDIN))
    read.discard(None)
    if _identity(STDOUT) in read:
        raise FitlineError("Standard output goes to a file that is also an input.")
    written = set()
    for path, kind in outputs:
        name, place = printable(str(path)), os.path.realpath(path)
        with writing(path):
            if _identity(path) in read or (place in written and not path.is_char_device()):
                raise FitlineError(
                    f"{name} is also an input or another output, and would be overwritten."
                )
            if not path.parent.is_dir() or path.is_dir():
                raise FitlineError(
                    f"Cannot write {name}: it must be a file in a folder that exists."
                )
            kind.require_replaceable(path)
        written.add(place)


def require_folder(plots: Path | None) -> None:
    if plots is not None and plots.exists() and not plots.is_dir():
        raise FitlineError(f"--plots needs a folder, but {printable(str(plots))} is a file.")


def _identity(file: Path | int) -> tuple[int, int] | None:
    """What a regular file is known by, under any of its names."""
    try:
        status = os.stat(file)  # noqa: PTH116 - it may be a descriptor
    except OSError, ValueError:
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
