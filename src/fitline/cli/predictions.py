"""Write predictions as CSV, batch by batch, or as one JSON object."""

import contextlib
import io
import json
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from typing import IO, Any

import numpy as np
import polars as pl

from fitline.base.errors import FitlineError, count, listing, quote
from fitline.base.files import PREDICTIONS, replacing
from fitline.cli.terminal import end_progress
from fitline.design.arrays import reopen
from fitline.estimate.fit import Fit
from fitline.estimate.groups import GroupedFit
from fitline.output import text
from fitline.passes.loop import Outcome
from fitline.questions.prediction import INPUTS, Columns, Request, predict, scale_notes
from fitline.sources.batch import Labels, match_columns
from fitline.sources.cells.spelling import ANY_NUMBER

NOT_TEXT = (".parquet", ".xlsx", ".xls", ".ods", ".gz", ".bz2", ".xz", ".zst", ".zip")


def write_predictions(
    fit: Fit | GroupedFit, data: list[Any], reading: dict[str, Any], options: dict[str, Any]
) -> None:
    request = Request(
        options.get("interval"), options.get("level"), options["original_units"], marked=True
    )
    path, keep = options.get("output"), list(dict.fromkeys(options.get("keep", ())))
    recipe = fit.recipe.only(*INPUTS)
    inputs = list(recipe.meanings)
    if bool(data) == ("at" in options) and (data or inputs):
        raise FitlineError(f"Give either a file of data, or --at NAME=VALUE for {listing(inputs)}.")
    if path and path.suffix.lower() in NOT_TEXT:
        raise FitlineError(f"Predictions are written as CSV or JSON, not as {path.suffix}.")
    if clash := {*keep} & {"prediction", "low", "high", "extrapolated", "notes"}:
        raise FitlineError(f"--keep cannot copy {listing(clash)}: the output has such a column.")
    source = reopen(recipe, data or _point(options.get("at", ()), inputs), reading, also=keep)
    hint = "" if request.original_units else " See --original-units."
    notes = dict.fromkeys(note + hint for note in scale_notes(recipe, request))
    frames = _frames(predict(fit, source, request, keep), notes)

    if not path and sys.stdout.isatty():
        end_progress()
    with (
        replacing(path, PREDICTIONS) if path else contextlib.nullcontext(sys.stdout.buffer) as file
    ):
        if options["json"] or (path and path.suffix.lower() == ".json"):
            _write_json(frames, [*keep, *request.empty(0)], notes, file)
            return
        _write_csv(frames, "\t" if path and path.suffix.lower() == ".tsv" else ",", file)
    end_progress()
    for note in notes:
        print(text.paragraph(note), file=sys.stderr)


def _frames(parts: Iterator[Outcome[Columns]], notes: dict[str, None]) -> Iterator[pl.DataFrame]:
    """Each batch as a table. `notes` is complete once the last has gone by."""
    outside = gaps = 0
    for part in parts:
        notes.update(dict.fromkeys(part.remarks.notes))
        outside += int(part.result["extrapolated"].sum())
        gaps += int(np.isnan(part.result["prediction"]).sum())
        yield pl.DataFrame({n: _series(c) for n, c in part.result.items()}, nan_to_null=True)
    if outside:
        notes[f"Extrapolated for {count(outside, 'row')}, outside the range that was fitted."] = (
            None
        )
    if gaps:
        notes[f"No prediction for {count(gaps, 'row')} with a gap."] = None


def _series(column: Any) -> Any:
    if isinstance(column, Labels):
        return pl.Series([*column.levels, None], dtype=pl.String).gather(column.codes)
    return column


def _point(pairs: Sequence[str], inputs: Sequence[str]) -> dict[str, list[str]]:
    """A table from NAME=VALUE pairs. A name that is given again makes a further row."""
    columns: dict[str, list[str]] = {}
    for pair in pairs:
        known = [name for name in inputs if pair.startswith(name + "=")]
        name = max(known, key=len) if known else pair.partition("=")[0]
        if not (value := pair[len(name) + 1 :].strip()):
            raise FitlineError(f"--at takes NAME=VALUE, not {quote(pair)}.")
        position = match_columns([name.strip("`")], inputs, "the model's predictors")[
            name.strip("`")
        ]
        columns.setdefault(inputs[position], []).append(value)
    if lacking := [name for name in inputs if name not in columns]:
        raise FitlineError(f"The model also needs --at for {listing(lacking)}.")
    rows = max(map(len, columns.values()), default=1)
    return {name: v * rows if len(v) == 1 else v for name, v in columns.items()} or {"none": [""]}


def _inert(cells: pl.Series) -> pl.Series:
    """Text that neither a spreadsheet nor a terminal will act on."""
    cells = cells.str.replace_all(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\ufffd")
    active = cells.str.contains(r"^\s*[=+\-@]|^\t") & ~cells.str.contains(ANY_NUMBER)
    return ("'" + cells).zip_with(active.fill_null(False), cells).alias(cells.name)


def _write_csv(frames: Iterator[pl.DataFrame], separator: str, file: IO[bytes]) -> None:
    for index, frame in enumerate(frames):
        names = _inert(pl.Series(frame.columns)).to_list()
        columns = [_inert(column) if column.dtype == pl.String else column for column in frame]
        table, buffer = pl.DataFrame(dict(zip(names, columns, strict=True))), io.BytesIO()
        table.write_csv(buffer, separator=separator, include_header=not index)
        file.write(buffer.getbuffer())
    file.flush()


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
