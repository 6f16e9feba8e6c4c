"""Write a table to a file or to standard output, a frame at a time."""

import contextlib
import io
import sys
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import IO

import polars as pl
from polars.io.plugins import register_io_source

from fitline.base.errors import FitlineError
from fitline.base.files import FileKind, replacing
from fitline.cli.terminal import end_progress
from fitline.output.formats import RUNS_IN_SPREADSHEET, paragraph
from fitline.sources.cells.spelling import ANY_NUMBER

UNWRITTEN = (".xlsx", ".xls", ".ods", ".gz", ".bz2", ".xz", ".zst", ".zip")


def format_of(path: Path | None, json: bool, what: str) -> str:
    """One of csv, tsv, json and parquet, by the extension."""
    suffix = path.suffix.lower() if path else ""
    if suffix in UNWRITTEN or (suffix == ".parquet" and json):
        raise FitlineError(f"{what} are written as one of CSV, JSON and Parquet, not as {suffix}.")
    if json:
        return "json"
    return suffix[1:] if suffix in (".tsv", ".json", ".parquet") else "csv"


def opened(path: Path | None, kind: FileKind) -> contextlib.AbstractContextManager[IO[bytes]]:
    if path is not None:
        return replacing(path, kind)
    if sys.stdout.isatty():
        end_progress()
    return contextlib.nullcontext(sys.stdout.buffer)


def write_table(
    frames: Iterator[pl.DataFrame], format: str, kind: FileKind, file: IO[bytes]
) -> None:
    if format == "parquet":
        _write_parquet(frames, {"written_by": kind.footer.decode()}, file)
    else:
        _write_csv(frames, "\t" if format == "tsv" else ",", file)


def print_notes(notes: Iterable[str]) -> None:
    """A table has no room for them."""
    end_progress()
    for note in notes:
        print(paragraph(note), file=sys.stderr)


def _inert(cells: pl.Series) -> pl.Series:
    """Text that neither a spreadsheet nor a terminal will act on."""
    name, cells = cells.name, cells.alias("")  # Polars reads a name such as ^a$ as a pattern
    cells = cells.str.replace_all(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\ufffd")
    active = cells.str.contains(RUNS_IN_SPREADSHEET) & ~cells.str.contains(ANY_NUMBER)
    return ("'" + cells).zip_with(active.fill_null(False), cells).alias(name)


def _write_csv(frames: Iterator[pl.DataFrame], separator: str, file: IO[bytes]) -> None:
    for index, frame in enumerate(frames):
        names = _inert(pl.Series(frame.columns)).to_list()
        columns = [_inert(column) if column.dtype == pl.String else column for column in frame]
        table, buffer = pl.DataFrame(dict(zip(names, columns, strict=True))), io.BytesIO()
        table.write_csv(buffer, separator=separator, include_header=not index)
        file.write(buffer.getbuffer())
    file.flush()


def _write_parquet(frames: Iterator[pl.DataFrame], mark: dict[str, str], file: IO[bytes]) -> None:
    first, faults = next(frames), []

    def every_frame(*_: object) -> Iterator[pl.DataFrame]:
        try:
            yield from chain([first], frames)
        except FitlineError as error:  # Polars would wrap it in one of its own
            faults.append(error)

    register_io_source(every_frame, schema=first.schema).sink_parquet(file, metadata=mark)
    if faults:
        raise faults[0]
