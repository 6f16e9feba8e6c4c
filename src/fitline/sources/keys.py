"""Columns whose values are in the names of folders, as in sales/year=2024/part-0.parquet.

They are read apart from a file's own columns, so its header and its way of writing numbers
have no bearing on them. A column of the same name within the file wins.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from fitline.sources.batch import Batch, Locator, Meaning, Partition, Readers, fold_name
from fitline.sources.cells import spelling
from fitline.sources.cells.reading import read_table
from fitline.sources.cells.settle import Verdict, settle
from fitline.sources.folders import Keys
from fitline.sources.options import ReadOptions
from fitline.sources.table import Piece, Table


class KeyedTable(Table):
    """A table as a formula sees it. Its keys come first, so that its last column stays last."""

    def __init__(self, table: Table, every: Sequence[Keys]) -> None:
        """`every` has the keys of each table of the source, starting with this one's."""
        self._table, self._keys = table, _KeyTable(every[:1], table)
        self.label, self.options, self.headed = table.label, table.options, table.headed
        self.applicable, self.expected_rows = table.applicable, table.expected_rows
        keys = keys_among(every[0], table, every[0])
        self.names = [*keys, *table.names]
        # No dot stands for a key that some file lacks, or that never varies.
        self.index = [*table.index, *(name for name in keys if not _varies(name, every))]

    def head(self, names: Sequence[str], rows: int) -> tuple[Batch, bool]:
        keyed = keys_among(names, self._table, self._keys.names)
        return (self._keys if keyed else self._table).head(names, rows)

    def pieces(self, meanings: Mapping[str, Meaning], readers: Readers) -> Iterator[Piece]:
        return self._table.pieces(meanings, readers)


class _KeyTable(Table):
    """A row of cells for each set of keys."""

    separator, decimal = ",", "."

    def __init__(self, rows: Sequence[Keys], file: Table) -> None:
        self._rows = [{fold_name(name): cell for name, cell in row.items()} for row in rows]
        self.names, self.label = list(rows[0]), f"the folder names of {file.label}"
        self.options = ReadOptions(missing=file.options.missing, dates=file.options.dates)

    def head(self, names: Sequence[str], rows: int) -> tuple[Batch, bool]:
        """All rows, however few are asked for."""
        columns = {
            name: pl.Series([row.get(fold_name(name)) for row in self._rows], dtype=pl.String)
            for name in names
        }
        height = len(self._rows)
        return Batch(columns, height, Locator(self.label, "index", range(height))), True

    def pieces(self, meanings: Mapping[str, Meaning], readers: Readers) -> Iterator[Piece]:
        yield partial(iter, [self.head(list(meanings), 1)[0]])


def keys_among(names: Iterable[str], table: Table, keys: Iterable[str]) -> list[str]:
    """Those of the names that stand for one of a file's keys."""
    free = set(map(fold_name, keys))
    if free:
        free.difference_update(map(fold_name, table.names))
    return [name for name in names if free and fold_name(name) in free]


def settle_keys(
    names: Sequence[str], known: Mapping[str, Meaning], every: Sequence[Keys], first: Table
) -> dict[str, Verdict]:
    """Judge keys by all their values. One that is a number only in some folders is a label."""
    # Twice over, since a value stands for many rows and must not look like an identifier.
    table, known = _KeyTable([*every, *every], first), dict(known)
    gaps = {None, *spelling.GAPS_IN_TEXT, *(first.options.missing or ())}
    for name, cells in table.head(names, 0)[0].columns.items():
        if {spelling.is_value(cell) for cell in set(cells) - gaps} == {True, False}:
            known[name] = Meaning("category")
    return settle(table, names, known)


def read_with_keys(
    table: Table, keys: Keys, known: Mapping[str, Meaning], readers: Readers
) -> Iterator[Partition]:
    keyed = {name: known[name] for name in keys_among(known, table, keys)}
    own = {name: meaning for name, meaning in known.items() if name not in keyed}
    partitions = read_table(table, own, readers)
    if not keyed:
        return partitions
    (read_keys,) = read_table(_KeyTable([keys, {}], table), keyed, Readers.THREADS)
    return (partial(_add_keys, read_keys, partition) for partition in partitions)


def _add_keys(read_keys: Partition, partition: Partition) -> Iterator[Batch]:
    """`read_keys` gives a row of values, and a row of gaps for the lines that are blank."""
    (keys,) = read_keys()
    for batch in partition():
        rows = np.zeros(batch.height, np.intp) if batch.blank is None else batch.blank.astype(int)
        columns = batch.columns | {name: column[rows] for name, column in keys.columns.items()}
        units = {**batch.units, **keys.units}
        yield replace(batch, columns=columns, notes=batch.notes + keys.notes, units=units)


def _varies(name: str, every: Sequence[Keys]) -> bool:
    if not all(name in keys for keys in every):
        return False
    return len({keys[name] for keys in every} - {None}) > 1
