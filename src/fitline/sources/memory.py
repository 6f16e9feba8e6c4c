"""Tables in memory: pandas, Polars and Arrow tables, and mappings of columns."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from fitline.base.errors import FitlineError, quote
from fitline.sources.batch import (
    IN_PLACE,
    Batch,
    Locator,
    Meaning,
    Readers,
    fold_name,
    memory_slices,
)
from fitline.sources.forks import readable
from fitline.sources.options import ReadOptions
from fitline.sources.streams import reading
from fitline.sources.table import Piece, Table
lazy from fitline.sources.conversion import (
    from_arrow,
    from_column,
    pandas_categoricals,
    pandas_index,
)


class MemoryTable(Table):
    """Columns that are converted when first asked for, to NumPy arrays or Polars series."""

    def __init__(
        self, names: list[str], fetch: Callable[[int], Any], locator: Locator, options: ReadOptions
    ) -> None:
        self.names, self.label, self.options = names, locator.source, options
        self._fetch, self._locator, self.expected_rows = fetch, locator, len(locator.numbers)
        self._columns: dict[int, Any] = {}

    def _batch(self, names: Sequence[str], rows: slice, large: bool = False) -> Batch:
        columns, letters = {}, {}
        for name, position in self.positions(names).items():
            if position not in self._columns:
                with reading(f"column {quote(name)} of {self.label}"):
                    self._columns[position] = self._fetch(position)
            columns[name] = self._columns[position][rows]
            if self._locator.letters:
                letters[name] = self._locator.letters[self.names[position]]
        numbers = self._locator.numbers[rows]
        locator = replace(self._locator, numbers=numbers, letters=letters)
        return Batch(columns, len(numbers), locator, large=large)

    def head(self, names: Sequence[str], rows: int) -> tuple[Batch, bool]:
        return self._batch(names, slice(rows)), rows >= len(self._locator.numbers)

    def pieces(self, meanings: Mapping[str, Meaning], readers: Readers) -> Iterator[Piece]:
        longest = None
        if readers is Readers.THREADS_IN_PLACE:
            numeric = [name for name, meaning in meanings.items() if meaning.kind != "category"]
            columns = self._batch(numeric, slice(None)).columns.values()
            longest = IN_PLACE if all(map(_is_read_in_place, columns)) else IN_PLACE // 4
        slices, large = memory_slices(len(self._locator.numbers), len(meanings), longest)
        for rows in slices:
            yield partial(iter, [self._batch(list(meanings), rows, large)])


def _is_read_in_place(column: Any) -> bool:
    """Integers, nulls and chunks are copied, a partition at a time."""
    if isinstance(column, np.ndarray):
        return column.dtype in (np.float64, np.float32)
    whole = column.n_chunks() == 1 and not column.null_count()
    return whole and column.dtype in (pl.Float64, pl.Float32)


def is_table(data: Any) -> bool:
    return isinstance(data, Mapping) or hasattr(data, "__arrow_c_stream__") or _is_pandas(data)


def _is_pandas(data: Any) -> bool:
    return hasattr(data, "iloc") and hasattr(data, "index")


def open_frame(data: Any, label: str, options: ReadOptions, hints: Collection[str]) -> MemoryTable:
    """A pandas Series is one row, unless `hints` ask for a column of its name."""
    pick: Callable[[int], Any]
    index, categorical = list[str](), set[str]()
    if _is_pandas(data) and data.ndim == 1:
        data = data.to_frame() if data.name in hints else data.to_frame().T
    if isinstance(data, Mapping):
        names, values = list(data), _aligned_columns(data)
        height, pick = max(map(len, values), default=0), values.__getitem__
    elif _is_pandas(data):
        index = _named_levels(data)  # they come first, so that the last column stays last
        names, height, pick = [*index, *data.columns], len(data), partial(_column, data, index)
    elif hasattr(data, "column_names"):  # Arrow, whose unused columns need no converting
        names, height, pick = data.column_names, len(data), data.column
        metadata = (data.schema.metadata or {}).get(b"pandas")
        index, categorical = pandas_index(metadata), pandas_categoricals(metadata)
    else:
        with reading(label):
            frame = data if isinstance(data, pl.DataFrame) else pl.DataFrame(data)
        names, height, pick = frame.columns, frame.height, frame.to_series
    names, locator = [str(name) for name in names], Locator(label, "index", range(height))

    def fetch(position: int) -> Any:
        column, name = readable(pick(position)), names[position]
        return from_arrow(column, name, True) if name in categorical else from_column(column, name)

    table = MemoryTable(names, fetch, locator, options)
    table.index = index
    return table


def _named_levels(frame: Any) -> list[str]:
    """Of a pandas index, such as a panel's firm and year. A column of the same name wins."""
    names = [name for name in frame.index.names if isinstance(name, str)]
    uses = Counter(fold_name(str(name)) for name in [*names, *frame.columns])
    return [name for name in names if uses[fold_name(name)] == 1]


def _column(frame: Any, levels: list[str], position: int) -> Any:
    if position < len(levels):
        return frame.index.get_level_values(levels[position]).to_series()
    return frame.iloc[:, position - len(levels)]


def _aligned_columns(data: Mapping[Any, Any]) -> list[Any]:
    """The columns of a mapping, each with a length, and all with the same rows."""
    columns: dict[Any, Any] = {}
    for name, value in data.items():
        single = (
            isinstance(value, str)
            or not isinstance(value, Iterable)
            or getattr(value, "ndim", 1) == 0
        )
        if single:
            columns[name] = [value]
        else:
            columns[name] = value if isinstance(value, Sized) else list(value)
    indexes = [column.index for column in columns.values() if hasattr(column, "iloc")]
    heights = sorted(columns, key=lambda name: len(columns[name]))
    if heights and len(short := columns[heights[0]]) != len(long := columns[heights[-1]]):
        raise FitlineError(
            f"Column {quote(heights[0])} has {len(short):,} values, but {quote(heights[-1])} has "
            f"{len(long):,}."
        )
    if not all(index.equals(indexes[0]) for index in indexes):
        raise FitlineError("The pandas series have different indexes. Join them in a DataFrame.")
    return list(columns.values())
