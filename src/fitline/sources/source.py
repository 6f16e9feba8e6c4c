"""Open whatever a user calls data as a sequence of tables, and read them with settled meanings."""

from __future__ import annotations

import io
import os
import shutil
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import polars as pl

from fitline.base.errors import FitlineError, printable
from fitline.sources import memory
from fitline.sources.batch import Batch, Meaning, Partition, Reach
from fitline.sources.cells.reading import read_table
from fitline.sources.cells.settle import Verdict, settle
from fitline.sources.lazy import LazyTable, ParquetTable
from fitline.sources.options import ReadOptions
from fitline.sources.streams import PACKED, ZIP, reading, zipped_table
from fitline.sources.table import Table
from fitline.sources.text.table import TextTable

PARQUET, WORKBOOKS = (b"PAR1\x15", b"PAR1\x00"), (ZIP, b"\xd0\xcf\x11\xe0")
SUFFIXES = {
    ".csv",
    ".tsv",
    ".tab",
    ".txt",
    ".dat",
    ".parquet",
    ".pq",
    ".xlsx",
    ".xlsm",
    ".xls",
    ".ods",
}
WHOLE_FILE_BYTES = 2 * 2**20  # a cluster gives a file smaller than this to one worker, unopened


class TableSource:
    """One or more tables, whose columns are matched by name."""

    def __init__(
        self, data: Any, options: ReadOptions, hints: Collection[str] = (), spool: bool = False
    ) -> None:
        """With `spool`, a pipe is copied to a temporary file, so that it can be read again."""
        self.options, self._hints, self._spool = options, tuple(hints), spool
        self._once: Iterator[Any] | None = None
        self._opened: dict[int, Table] = {}
        self._spools: list[Any] = []
        if isinstance(data, list | tuple):
            self._items = [part for item in data for part in _expand(item)]
        elif isinstance(data, Iterator) and not isinstance(data, io.IOBase):
            self._items, self._once = [], data
        else:
            self._items = _expand(data)
        if self._table(0) is None:
            raise FitlineError("There is no data: no file or table was given.")
        paths = [item.resolve() for item in self._items if isinstance(item, Path)]
        if len(set(paths)) < len(paths):
            twice = next(path for path in paths if paths.count(path) > 1)
            raise FitlineError(
                f"{printable(twice.name)} is given twice, so its rows would count twice."
            )
        for name in options.given() - self.first.applicable if len(self._items) == 1 else ():
            raise FitlineError(
                f"The option --{name} has no effect on {printable(self.first.label)}."
            )

    @cached_property
    def first(self) -> Table:
        return self._opened[0]

    @property
    def rereadable(self) -> bool:
        pipes = any(_is_pipe(item) for item in self._items)
        return self._once is None and (self._spool or not pipes)

    @property
    def expected_rows(self) -> int | None:
        rows = self.first.expected_rows
        return rows * len(self._items) if rows and self._once is None else None

    def _table(self, index: int) -> Table | None:
        """Open a table and keep it, as one that was looked into before the pass."""
        if index >= len(self._items) and self._once is not None:
            for item in self._once:
                self._items += _expand(item)
                break
        if index < len(self._items) and index not in self._opened:
            self._opened[index] = self._open(self._items[index], index)
        return self._opened.get(index)

    def _open(self, item: Any, index: int) -> Table:
        label = "the data" if self._once is None and len(self._items) == 1 else f"table {index + 1}"
        if _is_pipe(item):
            label = str(item) if isinstance(item, Path) else "standard input"
            with reading(label):
                stream = item.open("rb") if isinstance(item, Path) else _buffered(item)
                if not (self._spool or stream.peek(8).startswith((*PARQUET, *WORKBOOKS))):
                    return TextTable(stream, label, self.options, self._hints)
                self._spools.append(tempfile.TemporaryDirectory(prefix="fitline-"))
                item = Path(self._spools[-1].name, "input")
                with item.open("wb") as copy:
                    shutil.copyfileobj(stream, copy, 2**20)
        elif isinstance(item, Path):
            label = str(item)
        return open_table(item, label, self.options, self._hints, self._opened.get(0))

    def settle(self, names: Sequence[str], known: Mapping[str, Meaning]) -> dict[str, Verdict]:
        """Judge columns by the first table, and by the next while it has shown too little."""
        verdicts: dict[str, Verdict] = {}
        for index in range(100):
            if not names or (table := self._table(index)) is None:
                break
            for name, verdict in settle(table, names, known).items():
                verdicts[name] = verdicts[name].joined(verdict) if name in verdicts else verdict
            names = [name for name in names if verdicts[name].wants_more]
        return verdicts

    def partitions(self, meanings: Mapping[str, Meaning], reach: Reach) -> Iterator[Partition]:
        items: Iterable[Any] = self._items
        if self._once is not None:
            items = (
                part
                for rest in (self._items, self._once)
                for item in rest
                for part in _expand(item)
            )
        for index, item in enumerate(items):
            if index in self._opened:
                table = self._opened[index]
            elif reach.remote and _is_for_worker(item):
                label = str(item) if isinstance(item, Path) else f"table {index + 1}"
                where = item.absolute() if isinstance(item, Path) else item
                yield partial(_read_whole, label, self.options, self._hints, meanings, where)
                continue
            else:
                table = self._open(item, index)
                if _is_pipe(item):
                    self._opened[index] = table
            yield from read_table(table, meanings, Reach.THREADS if _is_pipe(item) else reach)


def open_table(
    item: Any, label: str, options: ReadOptions, hints: Collection[str], like: Table | None = None
) -> Table:
    if isinstance(item, pl.LazyFrame):
        return LazyTable(item, label, options)
    if _is_delayed(item):
        item = item.compute()
    if not isinstance(item, Path):
        return memory.open_frame(item, label, options, hints)
    path = item.absolute()
    with reading(label), path.open("rb") as file:
        magic = file.read(8)
        workbook = magic.startswith(WORKBOOKS) and not zipped_table(path)
    if magic.startswith(PARQUET):
        return ParquetTable(path, label, options)
    if workbook:
        from fitline.sources.workbook import open_workbook

        return open_workbook(path, label, options, hints)
    return TextTable(path, label, options, hints, like)


def _expand(item: Any) -> list[Any]:
    """The files of a folder, the partitions of a Dask frame, or the item itself."""
    if isinstance(item, str | os.PathLike):
        if item == "":
            raise FitlineError("The path of the data is empty.")
        return files_of(Path(item))
    if hasattr(item, "to_delayed") and hasattr(item, "columns"):
        return list(item.to_delayed())
    if isinstance(item, pl.LazyFrame | io.IOBase) or memory.is_table(item) or _is_delayed(item):
        return [item]
    raise FitlineError(
        f"Cannot read data of type {type(item).__name__}. Give a path, a table, a dict of columns "
        "or an iterator of tables; for arrays there is fit_arrays."
    )


def files_of(path: Path) -> list[Path]:
    """The data files in and below a folder, in order; or else the path itself."""
    if not os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises on a very long name
        return [path]
    with reading(str(path)):
        files = sorted(filter(partial(_is_data_file, path), path.rglob("*")))
    if not files:
        raise FitlineError(f"The folder {printable(str(path))} holds no data files.")
    return files


def _is_data_file(folder: Path, path: Path) -> bool:
    hidden = any(part.startswith((".", "_", "~$")) for part in path.relative_to(folder).parts)
    about = path.stem.lower() in ("readme", "license", "licence")
    name = path.name.lower()
    for packed in PACKED:
        name = name.removesuffix(packed)
    return Path(name).suffix in SUFFIXES and not hidden and not about and path.is_file()


def _is_delayed(item: Any) -> bool:
    return type(item).__module__.startswith("dask.delayed")


def _is_pipe(item: Any) -> bool:
    if isinstance(item, Path):
        return os.path.exists(item) and not item.is_file()  # noqa: PTH110
    return isinstance(item, io.IOBase)


def _is_for_worker(item: Any) -> bool:
    if isinstance(item, Path):
        return item.is_file() and item.stat().st_size < WHOLE_FILE_BYTES
    return _is_delayed(item)


def _buffered(stream: Any) -> Any:
    if isinstance(stream, io.TextIOBase):
        stream = io.BytesIO(stream.read().encode())
    return stream if hasattr(stream, "peek") else io.BufferedReader(stream)


def _read_whole(
    label: str,
    options: ReadOptions,
    hints: Collection[str],
    known: Mapping[str, Meaning],
    item: Any,
) -> Iterator[Batch]:
    for partition in read_table(open_table(item, label, options, hints), known, Reach.THREADS):
        yield from partition()
