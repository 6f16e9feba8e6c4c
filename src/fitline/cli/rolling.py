"""The rolling command. The windows go by once, to a file, to a picture or to a short table."""

import json
from collections.abc import Callable, Iterator
from typing import IO, Any

import polars as pl

from fitline.base.errors import FitlineError
from fitline.base.files import PARQUET_WINDOWS, WINDOWS
from fitline.cli.options import mapping
from fitline.cli.outputs import require_folder, require_safe
from fitline.cli.tables import format_of, opened, print_notes, write_table
from fitline.fitting.rolling import REFUSED, Rolling, prepare
from fitline.fitting.spec import READING
from fitline.output.windows import Layout, ends_of
lazy from fitline.cli.pictures import write_figures
lazy from fitline.output.plots.rolling import Courses


def run_rolling(data: list[Any], options: dict[str, Any]) -> str | None:
    """Gives the text to print, unless every window has been written."""
    path, folder, style = options.get("output"), options.get("plots"), options.get("format", "text")
    if path and "format" in options:
        raise FitlineError("Give either --output or --format.")
    format = format_of(path, options["json"], "Rolling fits")
    kind = PARQUET_WINDOWS if format == "parquet" else WINDOWS
    require_safe([(path, kind)] if path else [], options["data"])
    require_folder(folder)
    rolling = _prepare(data, options)
    layout = Layout(rolling)
    frames = layout.frames(rolling)
    if folder:
        courses = Courses(layout)
        frames = _watched(frames, courses.add)

    summary = None
    if format == "json":
        with opened(path, kind) as file:
            _write_json(map(layout.records, frames), rolling, file)
    elif path or style == "csv":
        with opened(path, kind) as file:
            write_table(frames, format, kind, file)
        print_notes(rolling.notes())
    else:
        shown, windows = pl.DataFrame(), 0
        for frame in frames:
            shown, windows = ends_of(pl.concat([shown, frame])), windows + frame.height
        summary = layout.document(shown, windows, rolling.notes()).render(style)
    if folder:
        write_figures(courses.draw(), folder)
    return summary


def _prepare(data: list[Any], options: dict[str, Any]) -> Rolling:
    names = ("time", "by", "where", "weights", *READING, *REFUSED)
    asked = {name: options[name] for name in names if name in options}
    asked["baseline"] = mapping(options.get("baseline", ()), "--baseline")
    window = int(options["window"]) if options["window"].isdecimal() else options["window"]
    return prepare(data, options.get("formulas", ()), window, asked)


def _watched(
    frames: Iterator[pl.DataFrame], watch: Callable[[pl.DataFrame], None]
) -> Iterator[pl.DataFrame]:
    for frame in frames:
        watch(frame)
        yield frame


def _write_json(records: Iterator[pl.DataFrame], rolling: Rolling, file: IO[bytes]) -> None:
    first = next(records)  # if that fails, nothing has been written
    file.write(f'{{"terms": {json.dumps(rolling.terms)}, "windows": ['.encode())
    file.write(first.write_json()[1:-1].encode())
    for frame in records:
        file.write(b"," + frame.write_json()[1:-1].encode())
    file.write(f'], "notes": {json.dumps(rolling.notes())}}}\n'.encode())
    file.flush()
