"""Find the data files in and below a folder, each of them once."""

import os
import re
import stat
from collections import deque
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote_to_bytes

from fitline.base.errors import FitlineError, listing, printable
from fitline.sources.streams import PACKED, reading

PARQUET = (b"PAR1\x15", b"PAR1\x00")
TEXT_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".dat")
SUFFIXES = (*TEXT_SUFFIXES, ".parquet", ".parq", ".pq", ".xlsx", ".xlsm", ".xls", ".ods")
UNSUPPORTED = (".orc", ".avro", ".arrow", ".feather", ".json", ".snappy", ".lz4", ".deflate")
PART = re.compile(r"part-\d|\d+_\d")  # as Spark, Hive and Trino start the name of a part
NUMBERED = re.compile(r"^\d|\d$")
HOUSEKEEPING = re.compile(r"\.|~\$|__\w+$|_[A-Z]+$|_(common_)?metadata$|lost\+found$")
ABOUT = ("readme", "license", "licence")
NULL_KEY = "__HIVE_DEFAULT_PARTITION__"

Keys = dict[str, str | None]


def files_of(path: Path) -> list[Path]:
    """The data files in and below a folder, in order; or else the path itself."""
    return Folder(path).files if is_folder(path) else [path]


def is_folder(path: Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112 - Path.is_dir raises on a very long name


def refuse_repeats(paths: Iterable[Path]) -> None:
    """Refuse two paths that lead to one file."""
    seen: set[object] = set()
    for path in paths:
        with reading(str(path)):
            identity = _identity(path, path.stat())
        if identity in seen:
            raise FitlineError(f"{_name(path)} is given twice, so its rows would count twice.")
        seen.add(identity)


class Folder:
    """What a search of a folder found."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.files: list[Path] = []
        self._passed_over: list[str] = []
        self._seen: dict[object, Path] = {}
        # Links wait until the end, so that a file goes by its own path if it has one here.
        self._waiting = deque([root])
        while self._waiting:
            self._visit(self._waiting.popleft())
        self.files.sort()
        if not self.files:
            raise FitlineError(
                " ".join([f"The folder {_name(root)} holds no data files.", *self.notes])
            )

    @property
    def notes(self) -> tuple[str, ...]:
        if not self._passed_over:
            return ()
        names = listing(sorted(set(self._passed_over)), most=4)
        return (f"Passed over {names}: not named as a table, or a link to one that is read.",)

    def keys(self, path: Path) -> Keys:
        """The values in names such as year=2024, from below the root down to a folder."""
        keys: Keys = {}
        for part in path.relative_to(self.root).parts:
            name, equals, value = part.partition("=")
            if name and equals:
                keys[_decoded(name)] = None if value == NULL_KEY else _decoded(value)
        return keys

    def _visit(self, path: Path) -> None:
        with reading(str(path)):
            if path.is_symlink() and not os.path.exists(path):  # noqa: PTH110
                self._visit_broken_link(path)
                return
            status = path.stat()
            if stat.S_ISDIR(status.st_mode):
                self._visit_folder(path, status)
            elif not (stat.S_ISREG(status.st_mode) and self._is_data(path, status.st_size)):
                self._passed_over.append(path.name)
            elif self._is_new(path, status):
                self.files.append(path)

    def _visit_broken_link(self, path: Path) -> None:
        if _suffix(path) in ("", *SUFFIXES) or "=" in path.name:
            raise FitlineError(
                f"{_name(path)} is a broken link, to {_name(path.readlink())}. Mend or remove it."
            )
        self._passed_over.append(path.name)

    def _visit_folder(self, path: Path, status: os.stat_result) -> None:
        if (path != self.root and self._leads_back(path)) or not self._is_new(path, status):
            return
        for child in sorted(path.iterdir(), reverse=True):
            if HOUSEKEEPING.match(child.name) or (child.stem.lower() in ABOUT and child.is_file()):
                continue
            if child.name.startswith("_") and not ("=" in child.name and is_folder(child)):
                self._passed_over.append(child.name)
            elif child.is_symlink():
                self._waiting.append(child)
            else:
                self._waiting.appendleft(child)

    def _leads_back(self, path: Path) -> bool:
        """Whether this is a link to a folder that holds it."""
        if not path.is_symlink():
            return False
        target = path.resolve()
        return any(folder.resolve().is_relative_to(target) for folder in (path.parent, self.root))

    def _is_data(self, path: Path, size: int) -> bool:
        suffix = _suffix(path)
        if suffix in SUFFIXES:
            return True
        if PART.match(path.name) and suffix in UNSUPPORTED:
            raise FitlineError(
                f"{_name(path)} is a part of the table, but {suffix} files cannot be read. "
                "Write it as Parquet or CSV."
            )
        if suffix or not size:
            return False
        if PART.match(path.name) or NUMBERED.search(path.stem) or self.keys(path.parent):
            return True
        with path.open("rb") as file:
            return file.read(8).startswith(PARQUET)

    def _is_new(self, path: Path, status: os.stat_result) -> bool:
        first = self._seen.setdefault(_identity(path, status), path)
        if first == path:
            return True
        keys, first_keys = (self.keys(p if is_folder(p) else p.parent) for p in (path, first))
        if not keys.items() <= first_keys.items():
            raise FitlineError(
                f"{_name(first)} and {_name(path)} are the same data under different keys. "
                "Remove one, or make it a copy if both should count."
            )
        self._passed_over.append(path.name)
        return False


def _identity(path: Path, status: os.stat_result) -> object:
    """Some network drives give every file the number 0."""
    return (status.st_dev, status.st_ino) if status.st_ino else path.resolve()


def _suffix(path: Path) -> str:
    name = path.name.lower()
    for packed in PACKED:
        name = name.removesuffix(packed)
    return Path(name).suffix


def _decoded(text: str) -> str:
    return unquote_to_bytes(os.fsencode(text)).decode(errors="backslashreplace")


def _name(path: Path) -> str:
    return printable(str(path))
