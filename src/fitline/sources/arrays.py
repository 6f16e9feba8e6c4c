"""NumPy arrays as a source. Their columns are used where they lie."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fitline.base.arrays import Floats
from fitline.base.errors import FitlineError, printable, quote
from fitline.sources.batch import (
    IN_PLACE,
    Batch,
    Locator,
    Meaning,
    Partition,
    Readers,
    memory_slices,
    widened,
)

FLOATS = {2: np.float16, 4: np.float32}  # by size; anything else becomes float64


def is_gap(value: Any) -> bool:
    """Whether a Python value is one of the many that stand for nothing."""
    if value is None or type(value).__name__ in ("NAType", "NaTType", "MaskedConstant"):
        return True
    return isinstance(value, float | np.generic) and bool(value != value)


def as_floats(values: Any, name: str) -> Floats:
    """An array of floats that keep their precision, copied only if need be. Gaps are NaN."""
    if type(values) is np.ndarray and values.dtype in (np.float64, np.float32):
        return values if values.flags.aligned else values.copy()
    try:
        array = np.asanyarray(values)
        if array.dtype.kind in "cmM":
            raise TypeError(f"it holds {array.dtype}")
        if array.dtype == object:
            gaps = np.vectorize(is_gap, [bool])(np.ma.getdata(array)) | np.ma.getmaskarray(array)
            array = np.where(gaps, np.nan, array)
        kind = FLOATS.get(array.itemsize, float) if array.dtype.kind == "f" else float
        return np.asarray(np.ma.filled(array.astype(kind, copy=False), np.nan))
    except (TypeError, ValueError, OverflowError) as error:
        problem = printable(str(error))
        raise FitlineError(f"{name} must be an array of real numbers: {problem}.") from None


def as_matrix(values: Any, name: str) -> Floats:
    """One row a case. A vector is a single column."""
    columns = _table_columns(values, name)
    array = np.column_stack(columns) if columns else as_floats(values, name)
    if array.ndim not in (1, 2):
        raise FitlineError(f"{name} must have one or two dimensions, but has shape {array.shape}.")
    return array[:, None] if array.ndim == 1 else array


def names_of(x: Any) -> list[str] | None:
    """The names of the columns of a pandas, Polars or Arrow table."""
    names = x.column_names if hasattr(x, "column_names") else getattr(x, "columns", None)
    return None if names is None else [str(name) for name in names]


def _table_columns(x: Any, name: str) -> list[Floats] | None:
    """Each in its own precision. None for an array, and for a pandas table that is as good."""
    names = names_of(x)
    if names is None:
        return None
    if hasattr(x, "iloc"):
        kinds = set(x.dtypes)
        if len(kinds) == 1 and isinstance(kinds.pop(), np.dtype):
            return None
        columns = [column for _, column in x.items()]
    else:
        columns = x.columns if hasattr(x, "column_names") else [x[each] for each in x.columns]
    return [
        as_floats(column, f"Column {quote(each)} of {name}")
        for each, column in zip(names, columns, strict=True)
    ]


def aligned(x: Any, vectors: dict[str, Any]) -> dict[str, Any]:
    """The vectors, with those from pandas in the order of X, or else of the first such vector."""
    indexes = [each.index for each in (x, *vectors.values()) if hasattr(each, "iloc")]
    result = dict(vectors)
    for name, vector in vectors.items():
        if not hasattr(vector, "iloc") or vector.index.equals(indexes[0]):
            continue
        alike = len(vector) == len(indexes[0]) and vector.index.isin(indexes[0]).all()
        if not (alike and vector.index.is_unique):
            raise FitlineError(
                f"The index of {name} differs from that of the other data, so their rows cannot "
                "be matched. To pair them by position, give NumPy arrays (.to_numpy())."
            )
        result[name] = vector.reindex(indexes[0])
    return result


def default_names(width: int) -> list[str]:
    """The names of so many unnamed predictors."""
    return ["x"] if width == 1 else [f"x{k}" for k in range(1, width + 1)]


@dataclass(frozen=True)
class SparseColumn:
    """A column of a CSR matrix."""

    matrix: Any
    position: int

    def __len__(self) -> int:
        return int(self.matrix.shape[0])


@dataclass(frozen=True)
class ArraySource:
    """Named vectors of one length. Sparse ones are made dense a few rows at a time."""

    columns: dict[str, Any]
    rereadable: bool = True

    @staticmethod
    def of(predictors: dict[str, Any], vectors: dict[str, Any]) -> ArraySource:
        """Check the other vectors (response, weights) against the columns of X."""
        columns = dict(predictors)
        for name, vector in vectors.items():
            matrix = as_matrix(vector, name)
            height = len(next(iter(columns.values()), matrix))
            if matrix.shape != (height, 1):
                raise FitlineError(
                    f"{name} must hold one number for each of the {height:,} rows of X, but has "
                    f"shape {np.shape(vector)}."
                )
            columns[name] = matrix[:, 0]
        return ArraySource(columns)

    @property
    def expected_rows(self) -> int:
        return len(next(iter(self.columns.values())))

    def partitions(self, meanings: Mapping[str, Meaning], readers: Readers) -> Iterator[Partition]:
        first = next(iter(self.columns.values()))
        matrix = first.matrix if isinstance(first, SparseColumn) else None
        longest = IN_PLACE if readers is Readers.THREADS_IN_PLACE else None
        slices, large = memory_slices(self.expected_rows, len(meanings), longest)
        if matrix is not None:  # these are copied, so they must be short
            step, height = 1 + 2**19 // len(meanings) + 6 * len(meanings), self.expected_rows
            slices = [slice(start, min(start + step, height)) for start in range(0, height, step)]
        for rows in slices:
            yield partial(self._read, list(meanings), matrix, rows, large)

    def _read(self, names: list[str], matrix: Any, rows: slice, large: bool) -> Iterator[Batch]:
        dense: Any = None if matrix is None else matrix[rows].toarray(order="F")
        columns = {}
        for name in names:
            column = self.columns[name]
            sparse = isinstance(column, SparseColumn)
            columns[name] = dense[:, column.position] if sparse else column[rows]
        locator = Locator("the arrays", "index", range(rows.start, rows.stop))
        yield widened(Batch(columns, rows.stop - rows.start, locator, large=large))


def columns_of(x: Any) -> list[Any]:
    """The columns of an array, a table or a SciPy sparse matrix."""
    if not hasattr(x, "tocsr"):
        return _table_columns(x, "X") or list(as_matrix(x, "X").T)
    matrix = x.tocsr() if x.dtype in (np.float64, np.float32) else x.tocsr().astype(float)
    return [SparseColumn(matrix, k) for k in range(matrix.shape[1])]
