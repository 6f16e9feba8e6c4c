"""Tables in memory: pandas, Polars and Arrow tables, and mappings of columns."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from fitline.base.errors import FitlineError, quote
from fitline.sources.arrays import as_floats
from fitline.sources.batch import Batch, Locator, Meaning, Reach, memory_slices
from fitline.sources.forks import readable
from fitline.sources.options import ReadOptions
from fitline.sources.streams import reading
from fitline.sources.table import Piece, Table, pandas_index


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

    def pieces(self, meanings: Mapping[str, Meaning], reach: Reach) -> Iterator[Piece]:
        longest = (
            2**23 if reach is Reach.THREADS_IN_PLACE else None
        )  # nulls and integers are copied
        slices, large = memory_slices(len(self._locator.numbers), len(meanings), longest)
        for rows in slices:
            yield partial(iter, [self._batch(list(meanings), rows, large)])


def is_table(data: Any) -> bool:
    return isinstance(data, Mapping) or hasattr(data, "__arrow_c_stream__") or _is_pandas(data)


def _is_pandas(data: Any) -> bool:
    return hasattr(data, "iloc") and hasattr(data, "columns")


def open_frame(data: Any, label: str, options: ReadOptions) -> MemoryTable:
    pick: Callable[[int], Any]
    index = []
    if isinstance(data, Mapping):
        names, values = list(data), _aligned_columns(data)
        height, pick = max(map(len, values), default=0), values.__getitem__
    elif _is_pandas(data):
        names, height, pick = list(data.columns), len(data), lambda k: data.iloc[:, k]
    elif hasattr(data, "column_names"):  # Arrow, whose unused columns need no converting
        names, height, pick = data.column_names, len(data), data.column
        index = pandas_index((data.schema.metadata or {}).get(b"pandas"))
    else:
        with reading(label):
            frame = data if isinstance(data, pl.DataFrame) else pl.DataFrame(data)
        names, height, pick = frame.columns, frame.height, frame.to_series
    names, locator = [str(name) for name in names], Locator(label, "index", range(height))
    table = MemoryTable(names, lambda k: _convert(readable(pick(k)), names[k]), locator, options)
    table.index = index
    return table


def _aligned_columns(data: Mapping[Any, Any]) -> list[Any]:
    """The columns of a mapping, each with a length, and all with the same rows."""
    columns: dict[Any, Any] = {}
    for name, value in data.items():
        single = (
            isinstance(value, str)
            or not isinstance(value, Iterable)
            or getattr(value, "ndim", 1) == 0
        )
        columns[name] = [value] if single else value if isinstance(value, Sized) else list(value)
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


def _convert(column: Any, name: str) -> Any:
    if isinstance(column, pl.Series):
        return column
    if hasattr(column, "iloc"):
        return _convert_pandas(column, name)
    if hasattr(column, "__arrow_c_stream__") or hasattr(column, "__arrow_c_array__"):
        return pl.Series(name, column)
    if not isinstance(column, np.ndarray):
        return from_objects(list(column), name)
    if column.ndim != 1:
        raise FitlineError(f"Column {quote(name)} must be a vector, but has shape {column.shape}.")
    if column.dtype.kind in "mM":
        return pl.Series(name, column.astype(f"{column.dtype.kind}8[us]"))
    if column.dtype.kind in "OUST":
        return from_objects(column.tolist(), name)
    if column.dtype.kind in "iub" and type(column) is np.ndarray:
        return column
    return as_floats(column, f"Column {quote(name)}")


def _convert_pandas(column: Any, name: str) -> Any:
    """Without Arrow, which pandas does not require."""
    if str(column.dtype) == "category":
        levels = pl.Series([str(level) for level in column.cat.categories], dtype=pl.String)
        codes = pl.Series(column.cat.codes.to_numpy()).replace(-1, None)
        return levels.cast(pl.Enum(levels)).gather(codes).alias(name)
    if hasattr(column, "sparse"):
        column = column.sparse.to_dense()
    if getattr(column.dtype, "tz", None):
        column = column.dt.tz_convert(None)
    if getattr(column.dtype, "storage", None) == "pyarrow":
        return pl.Series(name, column.array.__arrow_array__())
    if isinstance(column.dtype, np.dtype) and column.dtype.kind != "O":
        return _convert(column.to_numpy(), name)
    if column.dtype.kind == "f" or (column.dtype.kind in "iu" and not column.hasnans):
        return column.to_numpy(column.dtype.numpy_dtype, na_value=np.nan if column.hasnans else 0)
    return from_objects(column.to_numpy(object, na_value=None).tolist(), name)


def from_objects(values: list[Any], name: str) -> pl.Series:
    """Python values as a series: of their own type if they share one, and else as text."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds <= {int, float, np.float64, np.int64} and kinds & {float, np.float64}:
        return pl.Series(name, values, pl.Float64, strict=False)
    if len(kinds) <= 1:
        try:
            series = pl.Series(name, values)
            if series.dtype != pl.Object:
                return series
        except (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError):
            pass
    return pl.Series(
        name, [None if value is None else as_text(value) for value in values], pl.String
    )


def as_text(value: Any) -> str:
    """A typed value among text cells, spelled so that it is no sign of their decimal mark."""
    if isinstance(value, float):
        text = repr(float(value)).removesuffix(".0")
        return text + "e0" if "." in text and "e" not in text else text
    if hasattr(value, "total_seconds"):
        minutes, seconds = divmod(abs(value.total_seconds()), 60)
        sign = "-" * (value.total_seconds() < 0)
        return f"{sign}{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    return str(value)
