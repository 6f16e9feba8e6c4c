"""The options of the commands. One that was not given is None, and none may be given twice."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click


def _once(context: click.Context, parameter: click.Parameter, values: Sequence[Any]) -> Any:
    if len(values) > 1:
        name = " or ".join([parameter.opts[-1], *parameter.secondary_opts])
        raise click.UsageError(f"{name} is given more than once, and only one can count.", context)
    return values[0] if values else None


def option(names: str, metavar: str, meaning: str, kind: Any = str, **more: Any) -> click.Option:
    return click.Option(
        names.split(),
        type=kind,
        metavar=metavar,
        help=meaning,
        multiple=True,
        callback=_once,
        **more,
    )


def repeated(name: str, metavar: str, meaning: str) -> click.Option:
    return click.Option([name], metavar=metavar, help=meaning, multiple=True)


def flag(name: str, meaning: str) -> click.Option:
    return click.Option([name], is_flag=True, help=meaning)


DATA = click.Argument(["data"], nargs=-1, required=True, metavar="DATA...")
MODEL = click.Argument(["model"], type=Path, metavar="MODEL")
JSON = flag("--json", "Print one JSON object.")
LEVEL = option("--level", "P", "The level of intervals; 0.95 by default.", float)
OUTPUT = option("-o --output", "MODEL", "Where to save; may be an input.", Path, required=True)
SCHEDULER = option("--scheduler", "ADDRESS", "Run on this Dask cluster.")

READING = [
    option("--separator", "MARK", "Between cells: a mark, tab or space."),
    option("--decimal", ".|,", "The decimal mark."),
    option("--encoding", "NAME", "Such as utf-8 or cp1250."),
    option("--header/--no-header", "", "Whether a row names the columns.", bool, default=()),
    option("--skip", "N", "Lines to skip above the table.", int),
    option("--rows", "N", "Rows of data to read; the rest is left.", int),
    option("--sheet", "NAME", "A workbook's sheet, by name or number."),
    repeated("--missing", "TOKEN", "Marks a gap. Repeats, and replaces the usual tokens."),
    option("--dates", "dmy|mdy", "The order in dates such as 01/02/2024."),
]

MODELLING = [
    option(
        "-f --formula",
        "TEXT",
        "As in 'price ~ area + log(age)'. By default, the last column on the others.",
    ),
    option("--weights", "COL", "Precision weights."),
    option("--by", "COL", "One fit for each group."),
    option("--se", "KIND", "classical, hc0, hc1, hc2 or hc3."),
    option("--cluster", "COL", "Cluster the standard errors."),
    LEVEL,
    option("--cv", "K", "Give the K-fold cross-validated error.", int),
    option("--seed", "N", "For sgd and cross-validation.", int),
    flag("--diagnostics", "Check the residuals, and say what they show."),
]

RESULTS = [
    JSON,
    option("--save", "FILE", "Save the model.", Path),
    option("--plots", "DIR", "Draw pictures into this folder.", Path),
    option("--report", "FILE.html", "Write a self-contained page.", Path),
]

PREDICTING = [
    repeated("--at", "NAME=VALUE", "A predictor's value. Repeats."),
    option("--interval", "KIND", "confidence or prediction."),
    LEVEL,
    flag("--original-units", "Undo a transformed response."),
    repeated("--keep", "COL", "Copy this column to the output. Repeats."),
    option("-o --output", "FILE", "Write here.", Path),
]
