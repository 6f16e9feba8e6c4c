"""Turn other libraries' columns, and lists of values, into NumPy arrays or Polars series."""

import contextlib
import json
from collections.abc import Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from fitline.base.errors import FitlineError, quote
from fitline.sources.arrays import as_floats, is_gap
from fitline.sources.cells.labels import written


def from_column(column: Any, name: str) -> Any:
    if isinstance(column, pl.Series):
        return column
    if hasattr(column, "iloc"):
        return _from_pandas(column, name)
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
        values = pl.Series(name, from_column(np.ma.getdata(column), name))
        return values.set(pl.Series(np.ma.getmaskarray(column)), None)
    if column.dtype.kind in "mM":
        unit = "ns" if np.datetime_data(column.dtype)[0] == "ns" else "us"
        return pl.Series(name, np.asarray(column, f"{column.dtype.kind}8[{unit}]"))
    return np.asarray(column, column.dtype.newbyteorder("="))


def _from_pandas(column: Any, name: str) -> Any:
    """Without Arrow, which pandas does not require."""
    if str(column.dtype) == "category":
        levels = written(pl.Series(_from_pandas(column.cat.categories.to_series(), name)))
        codes = pl.Series(column.cat.codes.to_numpy()).replace(-1, None)
        return in_order(levels, [levels]).gather(codes).alias(name)
    if hasattr(column, "sparse"):
        column = column.sparse.to_dense()
    if getattr(column.dtype, "tz", None):
        column = column.dt.tz_convert(None)
    if getattr(column.dtype, "storage", None) == "pyarrow":
        return from_arrow(column.array.__arrow_array__(), name)
    if isinstance(column.dtype, np.dtype) and column.dtype.kind != "O":
        return from_column(column.to_numpy(), name)
    if column.dtype.kind == "f" or (column.dtype.kind in "iu" and not column.hasnans):
        return column.to_numpy(column.dtype.numpy_dtype, na_value=np.nan if column.hasnans else 0)
    return from_objects(column.to_numpy(object, na_value=None).tolist(), name)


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


def pandas_categoricals(metadata: str | bytes | None) -> set[str]:
    """The columns that pandas calls categorical in the metadata of Arrow and Parquet."""
    columns = json.loads(metadata or "{}").get("columns", [])
    return {each.get("field_name") for each in columns if each.get("pandas_type") == "categorical"}


def pandas_index(metadata: str | bytes | None) -> list[str]:
    """The index columns that pandas names in the metadata of Arrow and Parquet."""
    columns = json.loads(metadata or "{}").get("index_columns", [])
    return [name for name in columns if isinstance(name, str)]
