"""One file, sheet or frame, before its cells have been given a meaning."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from fitline.sources.batch import Batch, Locator, Meaning, Readers, match_columns
from fitline.sources.options import ReadOptions

Piece = Callable[[], Iterator[Batch]]  # raw rows, keyed by the names they were asked for by
UNNAMED_INDEX = re.compile(r"\(row names\)|Unnamed: 0(\.\d+)?|__index_level_\d+__")


class Table(ABC):
    """A table with named columns. Columns are asked for by near name."""

    label: str
    names: list[str]
    options: ReadOptions
    notes: tuple[str, ...] = ()
    rereadable = True
    headed = True  # or else the names are only positions
    index: Collection[str] = ()  # columns that pandas saved as its index
    separator: str | None = None  # of a text file
    decimal: str | None = None  # the mark that the table's first rows show
    percentages: Collection[str] | None = None  # of a sheet: the columns that it shows as such
    expected_rows: int | None = None
    applicable = frozenset({"decimal", "missing", "dates"})  # the options that can take effect

    @abstractmethod
    def pieces(self, meanings: Mapping[str, Meaning], readers: Readers) -> Iterator[Piece]:
        """All rows, in shares that can be read independently."""

    @abstractmethod
    def head(self, names: Sequence[str], rows: int) -> tuple[Batch, bool]:
        """About so many first rows, or as many as can be had, and whether there are no more."""

    def is_row_names(self, name: str) -> bool:
        """Whether a column only labels the rows, so that no dot in a formula stands for it."""
        return name in self.index or bool(UNNAMED_INDEX.fullmatch(name))

    def positions(self, names: Sequence[str]) -> dict[str, int]:
        if all(name in self._unique for name in names):
            return {name: self._unique[name] for name in names}
        return match_columns(
            names, self.names, self.label + ("" if self.headed else ", which has no header")
        )

    @cached_property
    def _unique(self) -> dict[str, int]:
        positions = {name: k for k, name in enumerate(self.names)}
        return positions if len(positions) == len(self.names) else {}


def join(batches: Sequence[Batch]) -> Batch:
    """Consecutive raw batches of one table as one."""
    first = batches[0]
    if len(batches) == 1:
        return first
    columns: dict[str, Any] = {
        name: pl.concat([batch.columns[name] for batch in batches]) for name in first.columns
    }
    numbers = np.concatenate([np.asarray(batch.locator.numbers, int) for batch in batches])
    return Batch(columns, len(numbers), Locator(first.locator.source, first.locator.unit, numbers))
