"""Tables in memory: pandas, Polars and Arrow tables, and mappings of columns."""

import contextlib
import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import replace
from decimal import Decimal
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from fitline.base.errors import FitlineError, quote
from fitline.sources.arrays import as_floats, is_gap
from fitline.sources.batch import IN_PLACE, Batch, Locator, Meaning, Readers, memory_slices
from fitline.sources.cells.labels import written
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

    def pieces(self, meanings: Mapping[str, Meaning], readers: Readers) -> Iterator[Piece]:
        longest = None
        if readers is Readers.THREADS_IN_PLACE:
            columns = self._batch(list(meanings), slice(None)).columns.values()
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


def open_frame(
    data: Any, label: str, options: ReadOptions, hints: Collection[str] = ()
) -> MemoryTable:
    """A pandas Series is one row, unless `hints` ask for a column of its name."""
    pick: Callable[[int], Any]
    index, categorical = [], set()
    if _is_pandas(data) and data.ndim == 1:
        data = data.to_frame() if data.name in hints else data.to_frame().T
    if isinstance(data, Mapping):
        names, values = list(data), _aligned_columns(data)
        height, pick = max(map(len, values), default=0), values.__getitem__
    elif _is_pandas(data):
        names, height, pick = list(data.columns), len(data), lambda k: data.iloc[:, k]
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
        return from_arrow(column, name, True) if name in categorical else _convert(column, name)

    table = MemoryTable(names, fetch, locator, options)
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


def _convert(column: Any, name: str) -> Any:
    if isinstance(column, pl.Series):
        return column
    if hasattr(column, "iloc"):
        return _convert_pandas(column, name)
    if hasattr(column, "__arrow_c_stream__") or hasattr(column, "__arrow_c_array__"):
        return from_arrow(column, name)
    if not isinstance(column, np.ndarray):
        return from_objects(list(column), name)
    if column.ndim != 1:
        raise FitlineError(f"Column {quote(name)} must be a vector, but has shape {column.shape}.")
    if column.dtype.kind in "OUST":
        return from_objects(column.tolist(), name)
    if column.dtype.kind not in "iubmM":
        return as_floats(column, f"Column {quote(name)}")
    if np.ma.is_masked(column):
        values = pl.Series(name, _convert(np.ma.getdata(column), name))
        return values.set(pl.Series(np.ma.getmaskarray(column)), None)
    if column.dtype.kind in "mM":
        unit = "ns" if np.datetime_data(column.dtype)[0] == "ns" else "us"
        return pl.Series(name, np.asarray(column, f"{column.dtype.kind}8[{unit}]"))
    return np.asarray(column, column.dtype.newbyteorder("="))


def pandas_categoricals(metadata: str | bytes | None) -> set[str]:
    """The columns that pandas calls categorical in the metadata of Arrow and Parquet."""
    columns = json.loads(metadata or "{}").get("columns", [])
    return {each.get("field_name") for each in columns if each.get("pandas_type") == "categorical"}


def from_arrow(column: Any, name: str, declared: bool = False) -> pl.Series:
    """A dictionary stays a category. Its order counts if it says so, or is `declared`."""
    values, kind = pl.Series(name, column), getattr(column, "type", None)
    ordered = getattr(kind, "ordered", None)  # only a dictionary has this
    if ordered is None:
        return values
    if not (ordered or declared):
        return written(values).cast(pl.Categorical)
    levels = [written(pl.Series(chunk.dictionary)) for chunk in getattr(column, "chunks", [column])]
    return in_order(values, levels)


def in_order(values: pl.Series, levels: Sequence[pl.Series]) -> pl.Series:
    """A category with these levels first."""
    cells = written(values)
    order = pl.concat([*levels, cells.unique().sort()]).drop_nulls().unique(maintain_order=True)
    return cells.cast(pl.Enum(order))


def _convert_pandas(column: Any, name: str) -> Any:
    """Without Arrow, which pandas does not require."""
    if str(column.dtype) == "category":
        levels = written(pl.Series(_convert_pandas(column.cat.categories.to_series(), name)))
        codes = pl.Series(column.cat.codes.to_numpy()).replace(-1, None)
        return in_order(levels, [levels]).gather(codes).alias(name)
    if hasattr(column, "sparse"):
        column = column.sparse.to_dense()
    if getattr(column.dtype, "tz", None):
        column = column.dt.tz_convert(None)
    if getattr(column.dtype, "storage", None) == "pyarrow":
        return from_arrow(column.array.__arrow_array__(), name)
    if isinstance(column.dtype, np.dtype) and column.dtype.kind != "O":
        return _convert(column.to_numpy(), name)
    if column.dtype.kind == "f" or (column.dtype.kind in "iu" and not column.hasnans):
        return column.to_numpy(column.dtype.numpy_dtype, na_value=np.nan if column.hasnans else 0)
    return from_objects(column.to_numpy(object, na_value=None).tolist(), name)


def from_objects(values: list[Any], name: str) -> pl.Series:
    """Python values as a series: of their own type if they share one, and else as text."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {float}:
        return pl.Series(name, values, pl.Float64)
    if kinds - {str, int, bool}:
        values = [None if is_gap(value) else value for value in values]
        kinds = set(map(type, values)) - {type(None)}
    numeric = bool not in kinds and all(issubclass(kind, Real) for kind in kinds)
    # Polars makes nulls of the decimals that do not fit one scale, so those go as text.
    if len(kinds) <= 1 and Decimal not in kinds:
        with contextlib.suppress(TypeError, ValueError, OverflowError, pl.exceptions.PolarsError):
            series = pl.Series(name, values)
            if series.dtype != pl.Object and series.null_count() == sum(v is None for v in values):
                return series
    if numeric and all(value is None or abs(value) <= 2**53 for value in values):
        return pl.Series(name, np.array(values, float))
    return pl.Series(name, [None if each is None else as_text(each) for each in values], pl.String)


def as_text(value: Any) -> str:
    """A typed value among text cells, spelled so that it is no sign of their decimal mark."""
    if isinstance(value, float | np.floating | Decimal):
        text = str(value).lower().removesuffix(".0")
        return text + "e0" if "." in text and "e" not in text else text
    if hasattr(value, "total_seconds"):
        minutes, seconds = divmod(abs(value.total_seconds()), 60)
        sign = "-" if value.total_seconds() < 0 else ""
        return f"{sign}{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    return str(value)
