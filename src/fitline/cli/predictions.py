"""Write predictions as CSV, batch by batch, or as one JSON object."""

import contextlib
import io
import json
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl
from polars.io.plugins import register_io_source

from fitline.base.errors import FitlineError, count, listing, quote
from fitline.base.files import PARQUET_MARK, PARQUET_PREDICTIONS, PREDICTIONS, FileKind, replacing
from fitline.cli.terminal import end_progress
from fitline.design.recipe import Role
from fitline.estimate.fit import Fit
from fitline.estimate.groups import GroupedFit
from fitline.output.formats import RUNS_IN_SPREADSHEET, paragraph
from fitline.passes.loop import Outcome
from fitline.questions.prediction import (
    INPUTS,
    UNSEEN,
    Columns,
    Request,
    open_inputs,
    predict,
    scale_notes,
    unseen_notes,
)
from fitline.sources.batch import Labels, match_columns
from fitline.sources.cells.spelling import ANY_NUMBER

UNWRITTEN = (".xlsx", ".xls", ".ods", ".gz", ".bz2", ".xz", ".zst", ".zip")


def kind_of(path: Path) -> FileKind:
    return PARQUET_PREDICTIONS if path.suffix.lower() == ".parquet" else PREDICTIONS


def write_predictions(
    fit: Fit | GroupedFit, data: list[Any], reading: dict[str, Any], options: dict[str, Any]
) -> None:
    asked = {
        n: options[n] for n in ("interval", "level", "original_units", "unseen") if n in options
    }
    request = Request(**asked, marked=True)
    path, keep = options.get("output"), list(dict.fromkeys(options.get("keep", ())))
    suffix = path.suffix.lower() if path else ""
    recipe = fit.recipe.only(*INPUTS)
    inputs = list(recipe.meanings)
    if bool(data) == ("at" in options) and (data or inputs):
        raise FitlineError(f"Give either a file of data, or --at NAME=VALUE for {listing(inputs)}.")
    if suffix in UNWRITTEN or (suffix == ".parquet" and options["json"]):
        raise FitlineError(
            f"Predictions are written as one of CSV, JSON and Parquet, not as {suffix}."
        )
    if clash := {*keep} & {"prediction", "low", "high", "extrapolated", "notes", UNSEEN}:
        raise FitlineError(f"--keep cannot copy {listing(clash)}: the output has such a column.")
    known = list(fit.recipe.only(*INPUTS, Role.WEIGHT).meanings)
    table = data or _point(options.get("at", ()), inputs, known)
    source = open_inputs(fit, table, request, reading, keep)
    hint = "" if request.original_units else " See --original-units."
    notes = dict.fromkeys(note + hint for note in scale_notes(recipe, request))
    frames = _frames(predict(fit, source, request, keep), notes)

    if not path and sys.stdout.isatty():
        end_progress()
    opened = replacing(path, kind_of(path)) if path else contextlib.nullcontext(sys.stdout.buffer)
    with opened as file:
        if options["json"] or suffix == ".json":
            names = [name for name in (*keep, *request.empty(0)) if name != UNSEEN]
            _write_json(frames, names, notes, file)
            return
        if suffix == ".parquet":
            _write_parquet(frames, file)
        else:
            _write_csv(frames, "\t" if suffix == ".tsv" else ",", file)
    end_progress()
    for note in notes:
        print(paragraph(note), file=sys.stderr)


def _frames(parts: Iterator[Outcome[Columns]], notes: dict[str, None]) -> Iterator[pl.DataFrame]:
    """Each batch as a table. `notes` is complete once the last has gone by."""
    outside = gaps = unseen = unbounded = 0
    for part in parts:
        columns, empty = part.result, np.isnan(part.result["prediction"])
        notes.update(dict.fromkeys(part.remarks.notes))
        outside += int(columns["extrapolated"].sum())
        gaps += int(empty.sum())
        unseen += int(columns.pop(UNSEEN).sum())
        if "low" in columns:
            unbounded += int((np.isnan(columns["low"]) & ~empty).sum())
        yield pl.DataFrame({n: _series(c) for n, c in columns.items()}, nan_to_null=True)
    said = unseen_notes(unseen)
    if outside:
        said.append(f"Extrapolated for {count(outside, 'row')}, outside the range that was fitted.")
    if gaps > unseen:
        said.append(f"No prediction for {count(gaps - unseen, 'row')} with a gap.")
    if unbounded:
        said.append(
            f"No interval for {count(unbounded, 'row')}, for want of a weight above zero or of "
            "degrees of freedom."
        )
    notes.update(dict.fromkeys(said))


def _series(column: Any) -> Any:
    if isinstance(column, Labels):
        return pl.Series([*column.levels, None], dtype=pl.String).gather(column.codes)
    return column


def _point(
    pairs: Sequence[str], inputs: Sequence[str], known: Sequence[str]
) -> dict[str, list[str]]:
    """A table from NAME=VALUE pairs. A name that is given again makes a further row."""
    columns: dict[str, list[str]] = {}
    for pair in pairs:
        starts = [name for name in known if pair.startswith(name + "=")]
        name = max(starts, key=len) if starts else pair.partition("=")[0]
        if not (value := pair[len(name) + 1 :].strip()):
            raise FitlineError(f"--at takes NAME=VALUE, not {quote(pair)}.")
        (position,) = match_columns([name.strip("`")], known, "the model's predictors").values()
        columns.setdefault(known[position], []).append(value)
    if lacking := [name for name in inputs if name not in columns]:
        raise FitlineError(f"The model also needs --at for {listing(lacking)}.")
    rows = max(map(len, columns.values()), default=1)
    return {name: v * rows if len(v) == 1 else v for name, v in columns.items()} or {"none": [""]}


def _inert(cells: pl.Series) -> pl.Series:
    """Text that neither a spreadsheet nor a terminal will act on."""
    cells = cells.str.replace_all(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\ufffd")
    active = cells.str.contains(RUNS_IN_SPREADSHEET) & ~cells.str.contains(ANY_NUMBER)
    return ("'" + cells).zip_with(active.fill_null(False), cells).alias(cells.name)


def _write_csv(frames: Iterator[pl.DataFrame], separator: str, file: IO[bytes]) -> None:
    for index, frame in enumerate(frames):
        names = _inert(pl.Series(frame.columns)).to_list()
        columns = [_inert(column) if column.dtype == pl.String else column for column in frame]
        table, buffer = pl.DataFrame(dict(zip(names, columns, strict=True))), io.BytesIO()
        table.write_csv(buffer, separator=separator, include_header=not index)
        file.write(buffer.getbuffer())
    file.flush()


def _write_parquet(frames: Iterator[pl.DataFrame], file: IO[bytes]) -> None:
    first, faults = next(frames), []

    def every_frame(*_: object) -> Iterator[pl.DataFrame]:
        try:
            yield from chain([first], frames)
        except FitlineError as error:  # Polars would wrap it in one of its own
            faults.append(error)

    register_io_source(every_frame, schema=first.schema).sink_parquet(file, metadata=PARQUET_MARK)
    if faults:
        raise faults[0]


def _write_json(
    frames: Iterator[pl.DataFrame], names: list[str], notes: dict[str, None], file: IO[bytes]
) -> None:
    """Each list is spooled apart, so that memory does not grow with the rows."""
    with contextlib.ExitStack() as stack:
        every = dict.fromkeys([*names, "low", "high"])
        spools = {name: stack.enter_context(tempfile.SpooledTemporaryFile(2**22)) for name in every}
        for frame in frames:
            for name, spool in spools.items() if frame.height else ():
                values = frame[name] if name in names else pl.repeat(None, frame.height, eager=True)
                items = values.implode().to_frame("v").write_json()[len('[{"v":[') : -len("]}]")]
                spool.write((f",{items}" if spool.tell() else items).encode())
        file.write(b"{")
        for name, spool in spools.items():
            file.write(json.dumps(name).encode() + b": [")
            spool.seek(0)
            shutil.copyfileobj(spool, file)
            file.write(b"], ")
        file.write(f'"notes": {json.dumps(list(notes))}}}\n'.encode())
        file.flush()
