"""Parquet files and Polars lazy frames."""

import base64
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import polars as pl

from fitline.sources.batch import Batch, Locator, Meaning, Readers
from fitline.sources.cells.labels import written
from fitline.sources.conversion import from_arrow, in_order, pandas_categoricals, pandas_index
from fitline.sources.options import ReadOptions
from fitline.sources.streams import reading
from fitline.sources.table import Piece, Table

BATCH_NUMBERS = 2**21


class LazyTable(Table):
    """A query, run once a pass by Polars' streaming engine."""

    def __init__(self, frame: pl.LazyFrame, label: str, options: ReadOptions) -> None:
        self.label, self.options, self._frame = label, options, frame
        with reading(label):
            self.names = frame.collect_schema().names()

    def _select(self, names: Sequence[str]) -> pl.LazyFrame:
        positions = self.positions(names).values()
        return self._frame.select(
            [pl.nth(p).alias(str(k)) for k, p in enumerate(positions)] or pl.nth(0)
        )

    def _batch(self, frame: pl.DataFrame, names: Sequence[str], start: int) -> Batch:
        locator = Locator(self.label, "index", range(start, start + frame.height))
        return Batch(dict(zip(names, frame, strict=False)), frame.height, locator)

    def _read(self, names: Sequence[str], start: int, rows: int) -> Iterator[Batch]:
        with reading(self.label):
            frame = self._select(names).slice(start, rows).collect()
        yield self._batch(frame, names, start)

    def head(self, names: Sequence[str], rows: int) -> tuple[Batch, bool]:
        batch = next(self._read(names, 0, rows))
        return batch, batch.height < rows

    def pieces(self, meanings: Mapping[str, Meaning], readers: Readers) -> Iterator[Piece]:
        names, start = list(meanings), 0
        with reading(self.label):
            for frame in self._select(names).collect_batches(chunk_size=_batch_rows(len(names))):
                yield partial(iter, [self._batch(frame, names, start)])
                start += frame.height
        if not start:
            yield partial(self._read, names, 0, 0)


class ParquetTable(LazyTable):
    """A file, of which any slice of rows can be read without the rest."""

    def __init__(self, path: Path, label: str, options: ReadOptions) -> None:
        super().__init__(pl.scan_parquet(path, glob=False, hive_partitioning=False), label, options)
        with reading(label):
            self.expected_rows = self._frame.select(pl.len()).collect().item()
            with path.open("rb") as file:
                metadata = pl.read_parquet_metadata(file)
            self.index = pandas_index(metadata.get("pandas"))
            self._categorical = pandas_categoricals(metadata.get("pandas"))
            self._by_polars = b"_PL_" in base64.b64decode(metadata.get("ARROW:schema", ""))
        self._path = path

    def head(self, names: Sequence[str], rows: int) -> tuple[Batch, bool]:
        """With the categories that the file declares, which Polars drops unless it wrote them."""
        batch, whole = super().head(names, rows)
        columns = dict(batch.columns)
        for name, position in self.positions(names).items():
            column, field = columns[name], self.names[position]
            if column.dtype == pl.Categorical and not self._by_polars:
                with reading(self.label):
                    columns[name] = self._in_declared_order(column, field)
            elif field in self._categorical:
                columns[name] = written(column).cast(pl.Categorical)
        return replace(batch, columns=columns), whole

    def _in_declared_order(self, column: pl.Series, field: str) -> pl.Series:
        try:
            from pyarrow import parquet
        except ImportError:
            return column
        with parquet.ParquetFile(self._path) as file:
            first = next(file.iter_batches(1, columns=[field]), None)
        declared = field in self._categorical
        kind = from_arrow(first[0], field, declared).dtype if first else None
        return in_order(column, [kind.categories]) if isinstance(kind, pl.Enum) else column

    def pieces(self, meanings: Mapping[str, Meaning], readers: Readers) -> Iterator[Piece]:
        # A slice decodes parts of its neighbours, so it is longer where no copies will be made.
        rows = _batch_rows(len(meanings)) * (2 if readers is Readers.THREADS_IN_PLACE else 1)
        for start in range(0, self.expected_rows or 1, rows):
            yield partial(self._read, list(meanings), start, rows)


def _batch_rows(width: int) -> int:
    """A power of two, as row groups usually are, so that few are decoded twice."""
    return 1 << min(max(BATCH_NUMBERS // (width + 1), 4 * width), 2**17).bit_length()
