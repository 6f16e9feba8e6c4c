"""One file, sheet or frame, before its cells have been given a meaning."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from fitline.sources.batch import Batch, Locator, Meaning, Reach, match_columns
from fitline.sources.options import ReadOptions

Piece = Callable[[], Iterator[Batch]]  # raw rows, keyed by the names they were asked for by


class Table(ABC):
    """A table with named columns. Columns are asked for by near name."""

    label: str
    names: list[str]
    options: ReadOptions
    notes: tuple[str, ...] = ()
    separator: str | None = None  # of a text file
    decimal: str | None = None  # the mark that the table's first rows show
    expected_rows: int | None = None
    applicable = frozenset({"decimal", "missing", "dates"})  # the options that can take effect

    @abstractmethod
    def pieces(self, meanings: Mapping[str, Meaning], reach: Reach) -> Iterator[Piece]:
        """All rows, in shares that can be read independently."""

    @abstractmethod
    def head(self, names: Sequence[str], rows: int) -> tuple[Batch, bool]:
        """About so many first rows, or as many as can be had, and whether there are no more."""

    def positions(self, names: Sequence[str]) -> dict[str, int]:
        if all(name in self._unique for name in names):
            return {name: self._unique[name] for name in names}
        return match_columns(names, self.names, self.label)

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
