"""Open whatever a user calls data as a sequence of tables, and read them with settled meanings."""

import io
import os
import shutil
import signal
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from fitline.base.errors import FitlineError, printable
from fitline.sources import dask_frames, memory
from fitline.sources.batch import Batch, Meaning, Partition, Readers
from fitline.sources.cells.settle import Verdict, settle
from fitline.sources.folders import PARQUET, Folder, Keys, is_folder, refuse_repeats
from fitline.sources.forks import require_polars
from fitline.sources.keys import KeyedTable, keys_among, read_with_keys, settle_keys
from fitline.sources.options import ReadOptions
from fitline.sources.streams import ZIP, reading, zipped_table
from fitline.sources.table import Table
from fitline.sources.text.table import TextTable
lazy from fitline.sources.lazy import LazyTable, ParquetTable
lazy from fitline.sources.workbook import open_workbook

WORKBOOKS = (ZIP, b"\xd0\xcf\x11\xe0")
WHOLE_FILE_BYTES = 2 * 2**20  # a cluster gives a file smaller than this to one worker, unopened


class TableSource:
    """One or more tables, whose columns are matched by name."""

    def __init__(
        self,
        data: Any,
        options: ReadOptions,
        hints: Collection[str] = (),
        spool: bool = False,
        client: Any = None,
    ) -> None:
        """With `spool`, a pipe or a Dask frame is kept, so that the same rows can be read again.

        A Dask frame is computed by the `client`, if there is one.
        """
        self.options, self._hints, self._spool, self._client = options, tuple(hints), spool, client
        self._once: Iterator[Any] | None = None
        self._opened: dict[int, Table] = {}
        self._keys: dict[Path, Keys] = {}
        self._notes: tuple[str, ...] = ()
        self._scratch: list[tempfile.TemporaryDirectory[str]] = []
        if isinstance(data, list | tuple):
            self._items = [part for item in data for part in self._expand(item)]
        elif isinstance(data, Iterator) and not isinstance(data, io.IOBase):
            self._items, self._once = [], data
        else:
            self._items = self._expand(data)
        if (first := self._table(0)) is None:
            raise FitlineError("There is no data: no file or table was given.")
        first.notes += self._notes
        if len(self._items) > 1:
            refuse_repeats(item for item in self._items if isinstance(item, Path))
        elif idle := options.given() - first.applicable:
            raise FitlineError(
                f"The option --{min(idle)} has no effect on {printable(first.label)}."
            )

    @cached_property
    def first(self) -> Table:
        """The table whose columns a formula can name."""
        if self._keys_of(self._items[0]):
            return KeyedTable(self._opened[0], list(map(self._keys_of, self._items)))
        return self._opened[0]

    @property
    def rereadable(self) -> bool:
        pipes = any(_is_pipe(item) for item in self._items)
        return self._once is None and (self._spool or not pipes)

    @property
    def expected_rows(self) -> int | None:
        rows = self._opened[0].expected_rows
        return rows * len(self._items) if rows and self._once is None else None

    def settle(self, names: Sequence[str], known: Mapping[str, Meaning]) -> dict[str, Verdict]:
        """Judge columns by the first table, and by the next while it has shown too little."""
        verdicts: dict[str, Verdict] = {}
        first = self._opened[0]
        if keyed := keys_among(names, first, self._keys_of(self._items[0])):
            verdicts = settle_keys(keyed, known, list(map(self._keys_of, self._items)), first)
            names = [name for name in names if name not in keyed]
        for index in range(100):
            if not names or (table := self._table(index)) is None:
                break
            keyed = keys_among(names, table, self._keys_of(self._items[index]))
            own = [name for name in names if name not in keyed]
            for name, verdict in settle(table, own, known).items():
                verdicts[name] = verdicts[name].joined(verdict) if name in verdicts else verdict
            names = [name for name in names if verdicts[name].wants_more]
        return verdicts

    def partitions(self, meanings: Mapping[str, Meaning], readers: Readers) -> Iterator[Partition]:
        later = (part for item in self._once or () for part in self._expand(item))
        for index, item in enumerate(chain(self._items, later)):
            keys = self._keys_of(item)
            if index in self._opened:
                table = self._opened[index]
            elif readers.remote and _is_for_worker(item):
                label = str(item) if isinstance(item, Path) else f"table {index + 1}"
                where = item.absolute() if isinstance(item, Path) else item
                yield partial(_read_whole, label, self.options, self._hints, keys, meanings, where)
                continue
            else:
                table = self._open(item, index)
                if _is_pipe(item):
                    self._opened[index] = table
            yield from read_with_keys(
                table, keys, meanings, Readers.THREADS if _is_pipe(item) else readers
            )

    def _expand(self, item: Any) -> list[Any]:
        """The files of a folder, the partitions of a Dask frame, or the item itself."""
        if isinstance(item, str | os.PathLike):
            if item == "":
                raise FitlineError("The path of the data is empty.")
            if not is_folder(path := Path(item)):
                return [path]
            folder = Folder(path)
            self._keys.update((file, folder.keys(file.parent)) for file in folder.files)
            self._notes += folder.notes
            return folder.files
        if dask_frames.is_frame(item):
            return dask_frames.partitions_of(item, self._client, self._spool, self._new_folder)
        readable = isinstance(item, pl.LazyFrame | io.IOBase) or dask_frames.is_partition(item)
        if readable or memory.is_table(item):
            return [item]
        raise FitlineError(
            f"Cannot read data of type {type(item).__name__}. Give a path, a table, a dict of "
            "columns or an iterator of tables; for arrays there is fit_arrays."
        )

    def _keys_of(self, item: Any) -> Keys:
        return self._keys.get(item, {}) if isinstance(item, Path) else {}

    def _new_folder(self) -> Path:
        """A temporary folder that lasts as long as this source."""
        self._scratch.append(tempfile.TemporaryDirectory(prefix="fitline-"))
        return Path(self._scratch[-1].name)

    def _table(self, index: int) -> Table | None:
        """Open a table and keep it, as one that was looked into before the pass."""
        if index >= len(self._items) and self._once is not None:
            for item in self._once:
                self._items += self._expand(item)
                break
        if index < len(self._items) and index not in self._opened:
            self._opened[index] = self._open(self._items[index], index)
        return self._opened.get(index)

    def _open(self, item: Any, index: int) -> Table:
        label = "the data" if self._once is None and len(self._items) == 1 else f"table {index + 1}"
        if dask_frames.is_partition(item):
            item = dask_frames.compute(item, self._client)
        if self.options.missing or not memory.is_table(item) or isinstance(item, pl.LazyFrame):
            require_polars()
        if _is_pipe(item):
            label = str(item) if isinstance(item, Path) else "standard input"
            _let_interrupts_end_waits()
            with reading(label):
                stream = item.open("rb") if isinstance(item, Path) else _buffered(item)
                if not (self._spool or stream.peek(8).startswith((*PARQUET, *WORKBOOKS))):
                    return TextTable(stream, label, self.options, self._hints)
                item = self._new_folder() / "input"
                with item.open("wb") as copy:
                    shutil.copyfileobj(stream, copy, 2**20)
        elif isinstance(item, Path):
            label = str(item)
        return open_table(item, label, self.options, self._hints, self._opened.get(0))


def open_table(
    item: Any, label: str, options: ReadOptions, hints: Collection[str], like: Table | None = None
) -> Table:
    if isinstance(item, pl.LazyFrame):
        return LazyTable(item, label, options)
    if not isinstance(item, Path):
        return memory.open_frame(item, label, options, hints)
    path = item.absolute()
    with reading(label), path.open("rb") as file:
        magic = file.read(8)
        workbook = magic.startswith(WORKBOOKS) and not zipped_table(path)
    if magic.startswith(PARQUET):
        return ParquetTable(path, label, options)
    if workbook:
        return open_workbook(path, label, options, hints)
    return TextTable(path, label, options, hints, like)


def _is_pipe(item: Any) -> bool:
    if isinstance(item, Path):
        return os.path.exists(item) and not item.is_file()  # noqa: PTH110
    return isinstance(item, io.IOBase)


def _is_for_worker(item: Any) -> bool:
    if isinstance(item, Path):
        return item.is_file() and item.stat().st_size < WHOLE_FILE_BYTES
    return dask_frames.is_partition(item)


def _let_interrupts_end_waits() -> None:
    """Importing Polars tells the system to resume a read after Ctrl-C, unseen by Python."""
    if hasattr(signal, "siginterrupt"):
        signal.siginterrupt(signal.SIGINT, True)


def _buffered(stream: Any) -> Any:
    if isinstance(stream, io.TextIOBase):
        stream = io.BytesIO(stream.read().encode())
    return stream if hasattr(stream, "peek") else io.BufferedReader(stream)


def _read_whole(
    label: str,
    options: ReadOptions,
    hints: Collection[str],
    keys: Keys,
    known: Mapping[str, Meaning],
    item: Any,
) -> Iterator[Batch]:
    table = open_table(item, label, options, hints)
    for partition in read_with_keys(table, keys, known, Readers.THREADS):
        yield from partition()
