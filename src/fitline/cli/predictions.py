"""Write predictions as a table, batch by batch, or as one JSON object."""

import contextlib
import json
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl

from fitline.base.errors import FitlineError, count, listing, quote
from fitline.base.files import PARQUET_PREDICTIONS, PREDICTIONS, FileKind
from fitline.cli.tables import format_of, opened, print_notes, write_table
from fitline.design.recipe import Role
from fitline.estimate.fit import Fit
from fitline.estimate.groups import GroupedFit
from fitline.passes.loop import Outcome
from fitline.questions.calibration import BEYOND, ELSEWHERE, MARKS, UNBOUNDED, Calibration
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


def kind_of(path: Path | None) -> FileKind:
    return PARQUET_PREDICTIONS if path and path.suffix.lower() == ".parquet" else PREDICTIONS


def write_predictions(
    fit: Fit | GroupedFit, data: list[Any], reading: dict[str, Any], options: dict[str, Any]
) -> None:
    asked = {
        n: options[n] for n in ("interval", "level", "original_units", "unseen") if n in options
    }
    request = Request(**asked, marked=True)
    path, keep = options.get("output"), list(dict.fromkeys(options.get("keep", ())))
    unknown = options.get("solve_for")
    calibration = None if unknown is None else Calibration.of(fit, request, unknown)
    recipe = calibration.given(*INPUTS) if calibration else fit.recipe.only(*INPUTS)
    inputs, made = list(recipe.meanings), (calibration or request).empty(0)
    if bool(data) == ("at" in options) and (data or inputs):
        raise FitlineError(f"Give either a file of data, or --at NAME=VALUE for {listing(inputs)}.")
    format = format_of(path, options["json"], "Predictions")
    if clash := {*keep} & {"prediction", "low", "high", "extrapolated", "notes", *made}:
        raise FitlineError(f"--keep cannot copy {listing(clash)}: the output has such a column.")
    known = list(fit.recipe.only(*INPUTS, Role.WEIGHT).meanings | recipe.meanings)
    table = data or _point(options.get("at", ()), inputs, known)
    if calibration is None:
        parts = predict(fit, open_inputs(fit, table, request, reading, keep), request, keep)
        notes = dict.fromkeys(scale_notes(fit, request, hint=" See --original-units."))
    else:
        if not data and calibration.column in table:
            raise FitlineError(
                f"--solve-for finds {quote(calibration.column)}, so leave it out of --at."
            )
        parts, notes = calibration.solve(calibration.open(table, reading, keep), keep), {}
    frames = _frames(parts, notes, calibration)

    with opened(path, kind_of(path)) as file:
        if format == "json":
            names = [name for name in (*keep, *made) if name not in (UNSEEN, *MARKS)]
            _write_json(frames, names, notes, file)
            return
        write_table(frames, format, kind_of(path), file)
    print_notes(notes)


def _frames(
    parts: Iterator[Outcome[Columns]], notes: dict[str, None], calibration: Calibration | None
) -> Iterator[pl.DataFrame]:
    """Each batch as a table. `notes` is complete once the last has gone by."""
    outside = gaps = unseen = unbounded = 0
    tally: Counter[str] = Counter()
    for part in parts:
        columns, empty = part.result, np.isnan(part.result["prediction"])
        notes.update(dict.fromkeys(part.remarks.notes))
        outside += int(columns["extrapolated"].sum())
        unseen += int(columns.pop(UNSEEN).sum())
        explained = np.zeros(len(empty), bool)  # rows on which the calibration has its own note
        if calibration:
            marks = {name: columns.pop(name) for name in MARKS}
            marks |= {word: columns["solutions"] == word for word in ("none", "several")}
            tally.update({name: int(mark.sum()) for name, mark in marks.items()})
            explained = marks["none"] | marks["several"] | marks[UNBOUNDED]
        gaps += int((empty & ~explained).sum())
        if "low" in columns:
            unbounded += int((np.isnan(columns["low"]) & ~empty & ~explained).sum())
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
    if calibration:
        said += _calibration_notes(calibration, tally)
    notes.update(dict.fromkeys(said))


def _calibration_notes(calibration: Calibration, tally: Counter[str]) -> list[str]:
    fit, name = calibration.fit, quote(calibration.column)
    span = f"the fitted range of {name}"
    if isinstance(fit, Fit):
        low, high = fit.sample.range(calibration.column)
        span += f" ({low:.10g} to {high:.10g})"
    findings = {
        "none": f"there is no solution within {span}",
        "several": f"there is more than one solution within {span}",
        UNBOUNDED: "an end of the interval is empty, because the data cannot bound it",
        BEYOND: f"the interval reaches beyond {span}, where the band is extrapolated",
        ELSEWHERE: f"the band also holds the response outside the interval, elsewhere in {span}",
    }
    said = [f"For {count(tally[k], 'row')}, {words}." for k, words in findings.items() if tally[k]]
    if fit.recipe.meanings[calibration.column].kind == "date":
        said.append(f"Values of {name} are in days since 1970-01-01.")
    return said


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
