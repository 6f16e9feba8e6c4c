"""The options of the commands. One that was not given is None, and none may be given twice."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from fitline.base.errors import FitlineError, quote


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


def repeated(names: str, metavar: str, meaning: str) -> click.Option:
    return click.Option(names.split(), metavar=metavar, help=meaning, multiple=True)


def flag(name: str, meaning: str) -> click.Option:
    return click.Option([name], is_flag=True, help=meaning)


DATA = click.Argument(["data"], nargs=-1, required=True, metavar="DATA...")
MODEL = click.Argument(["model"], type=Path, metavar="MODEL")
MODELS = click.Argument(["models"], type=Path, nargs=-1, metavar="MODEL MODEL...")
JSON = flag("--json", "Print one JSON object.")
PRINTING = [JSON, option("--format", "KIND", "text, markdown, latex or csv.")]
AT = repeated("--at", "NAME=VALUE", "A predictor's value. Repeats.")
ORIGINAL_UNITS = flag("--original-units", "Undo a transformed response.")
UNSEEN = option("--unseen", "error|gap", "For a level that was not fitted; an error by default.")
PLOTS = option("--plots", "DIR", "Draw pictures into this folder.", Path)
DIALECT = option("--dialect", "NAME", "postgres, duckdb or sqlite; postgres by default.")
OUTPUT = option("-o --output", "MODEL", "Where to save; may be an input.", Path, required=True)
TABLE = option("-o --output", "FILE", "Write CSV, or by the extension TSV, JSON or Parquet.", Path)
TIME = option("--time", "COL", "The order of the rows: numbers, dates, or periods such as 1990Q1.")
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
    repeated(
        "-f --formula formulas",
        "TEXT",
        "As in 'price ~ area + log(age)'; by default, the last column on the others. Repeats.",
    ),
    option("--where", "CONDITION", "Use only these rows, as in 'age < 50'."),
    repeated("--baseline", "COL=LEVEL", "The level that the others are compared with. Repeats."),
    option("--weights", "COL", "Precision weights: a column, or arithmetic such as 1/sd^2."),
    option("--sigma", "COL", "Each row's known standard deviation."),
    option("--by", "COL", "One fit for each group."),
    option("--se", "KIND", "classical, hc0, hc1, hc2, hc3 or newey-west."),
    repeated("--cluster", "COL", "Cluster the standard errors. Twice for two ways."),
    option("--lags", "L", "For newey-west; by default, it follows the number of rows.", int),
    TIME,
    option("--level", "P", "The level of intervals; 0.95 by default.", float),
    option("--cv", "K", "Give the K-fold cross-validated error.", int),
    option("--seed", "N", "For sgd and cross-validation.", int),
    flag("--diagnostics", "Check the residuals, and say what they show."),
]

RESULTS = [
    *PRINTING,
    option("--save", "FILE", "Save the model.", Path),
    PLOTS,
    option("--report", "FILE.html", "Write a self-contained page.", Path),
]

PREDICTING = [
    AT,
    option("--interval", "KIND", "confidence or prediction."),
    option("--level", "P", "The level of intervals; the model's by default.", float),
    ORIGINAL_UNITS,
    UNSEEN,
    option("--solve-for", "COL", "Given the response, find this predictor."),
    repeated("--keep", "COL", "Copy this column to the output. Repeats."),
    TABLE,
]

_NOT_FOR_WINDOWS = (
    "--se --cluster --lags --sigma --level --cv --seed --method --loss --quantile --save --report "
    "--scheduler"
)
ROLLING = [
    repeated("-f --formula formulas", "TEXT", "As in 'stock ~ market'."),
    option("--window", "N|all", "The rows in each window, or all so far.", required=True),
    TIME,
    *(each for each in MODELLING if each.name in ("by", "where", "baseline", "weights")),
    TABLE,
    PLOTS,
    # These are taken only so that they can be refused with the reason.
    *(option(name, "", "", hidden=True) for name in _NOT_FOR_WINDOWS.split()),
    click.Option(["--diagnostics"], is_flag=True, default=None, hidden=True),
]


def mapping(pairs: Sequence[str], option: str) -> dict[str, str]:
    """Of each NAME=VALUE, cut at the first = that is not within brackets or back-quotes."""
    found: dict[str, str] = {}
    for pair in pairs:
        signs = (k for k, mark in enumerate(pair) if mark == "=")
        ends = (k for k in signs if pair.count("(", 0, k) <= pair.count(")", 0, k))
        cut = next((k for k in ends if pair.count("`", 0, k) % 2 == 0), len(pair))
        name, value = pair[:cut].strip(), pair[cut + 1 :].strip()
        if not (name and value):
            raise FitlineError(f"{option} takes NAME=VALUE, not {quote(pair)}.")
        if name in found:
            raise FitlineError(
                f"{option} is given twice for {quote(name)}, and only one can count."
            )
        found[name] = value
    return found
