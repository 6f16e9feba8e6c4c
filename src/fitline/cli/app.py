"""The commands and their options. Nothing heavy is imported until a command runs."""

import atexit
import gc
import io
import signal
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import fitline
from fitline.base.errors import FitlineError

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Data = Annotated[
    list[str], Argument(metavar="DATA...", help="Files, a folder, or - for standard input.")
]
Saved = Annotated[Path, Argument(metavar="MODEL", help="A file from `fitline fit --save`.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Output = Annotated[
    Path, Option("-o", "--output", metavar="MODEL", help="Where to save; may be an input.")
]
Level = Annotated[
    float | None, Option(metavar="P", help="The level of intervals; 0.95 by default.")
]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")]

Separator = Annotated[
    str | None, Option(metavar="MARK", help="Between cells: a mark, tab or space.")
]
Decimal = Annotated[str | None, Option(metavar=".|,", help="The decimal mark.")]
Encoding = Annotated[str | None, Option(metavar="NAME", help="Such as utf-8 or cp1250.")]
Header = Annotated[
    bool | None, Option("--header/--no-header", help="Whether a row names the columns.")
]
Skip = Annotated[int | None, Option(metavar="N", help="Lines to skip above the table.")]
Rows = Annotated[int | None, Option(metavar="N", help="Rows of data to read; the rest is left.")]
Sheet = Annotated[str | None, Option(metavar="NAME", help="A workbook's sheet, by name or number.")]
Missing = Annotated[
    list[str] | None,
    Option(metavar="TOKEN", help="Marks a gap. Repeats, and replaces the usual tokens."),
]
Dates = Annotated[
    str | None, Option(metavar="dmy|mdy", help="The order in dates such as 01/02/2024.")
]


def _run(command: str, given: dict[str, Any]) -> None:
    """Call the command of that name with the options that were given."""
    from fitline.cli import commands, terminal

    options = {name: value for name, value in given.items() if value is not None and value != []}
    with terminal.progress_bar():
        getattr(commands, command)(options)


def _version(asked: bool) -> None:
    if asked:
        print(f"fitline {fitline.__version__}")
        raise typer.Exit


@app.callback()
def overview(
    version: Annotated[
        bool, Option("--version", callback=_version, help="Print the version.")
    ] = False,
) -> None:
    """Linear regression: fit a table, see the fit, and predict from it."""


@app.command()
def fit(
    data: Data,
    formula: Annotated[
        str | None,
        Option(
            "-f",
            "--formula",
            metavar="TEXT",
            help="As in 'price ~ area + log(age)'. By default, the last column on the others.",
        ),
    ] = None,
    weights: Annotated[str | None, Option(metavar="COL", help="Precision weights.")] = None,
    method: Annotated[
        str | None, Option(metavar="exact|gd|sgd", help="Exact by default; gd is gradient descent.")
    ] = None,
    learning_rate: Annotated[
        float | None, Option(metavar="RATE", help="Descend on raw features, as in the textbook.")
    ] = None,
    epochs: Annotated[
        int | None, Option(metavar="N", help="Run exactly so many, not until converged.")
    ] = None,
    momentum: Annotated[
        float | None, Option(metavar="M", help="For gd: from 0, and below 1.")
    ] = None,
    cost: Annotated[
        str | None, Option(metavar="half-mse|mse", help="The cost that descent follows.")
    ] = None,
    batch_size: Annotated[
        int | None, Option(metavar="N", help="For sgd: the rows in a step.")
    ] = None,
    seed: Annotated[int | None, Option(metavar="N", help="For sgd and cross-validation.")] = None,
    penalty: Annotated[
        str | None, Option(metavar="KIND", help="ridge, lasso or elastic-net.")
    ] = None,
    alpha: Annotated[
        float | None,
        Option(metavar="A", help="The penalty's strength; cross-validated by default."),
    ] = None,
    l1_ratio: Annotated[
        float | None, Option(metavar="R", help="The lasso's share of an elastic net.")
    ] = None,
    no_standardize: Annotated[
        bool, Option("--no-standardize", help="Penalise in the data's units.")
    ] = False,
    cv: Annotated[
        int | None, Option(metavar="K", help="Give the K-fold cross-validated error.")
    ] = None,
    se: Annotated[
        str | None, Option(metavar="KIND", help="classical, hc0, hc1, hc2 or hc3.")
    ] = None,
    cluster: Annotated[
        str | None, Option(metavar="COL", help="Cluster the standard errors.")
    ] = None,
    level: Level = None,
    diagnostics: Annotated[
        bool, Option("--diagnostics", help="Check the residuals, and say what they show.")
    ] = False,
    by: Annotated[str | None, Option(metavar="COL", help="One fit for each group.")] = None,
    json: Json = False,
    save: Annotated[Path | None, Option(metavar="FILE", help="Save the model.")] = None,
    plots: Annotated[
        Path | None, Option(metavar="DIR", help="Draw pictures into this folder.")
    ] = None,
    report: Annotated[
        Path | None, Option(metavar="FILE.html", help="Write a self-contained page.")
    ] = None,
    scheduler: Scheduler = None,
    separator: Separator = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    header: Header = None,
    skip: Skip = None,
    rows: Rows = None,
    sheet: Sheet = None,
    missing: Missing = None,
    dates: Dates = None,
) -> None:
    """Fit a model to a table."""
    _run("fit", locals())


@app.command()
def predict(
    model: Saved,
    data: Annotated[
        list[str] | None, Argument(metavar="[DATA]", help="The rows to predict for.")
    ] = None,
    at: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="A predictor's value. Repeats.")
    ] = None,
    interval: Annotated[
        str | None, Option(metavar="KIND", help="confidence or prediction.")
    ] = None,
    level: Level = None,
    original_units: Annotated[
        bool, Option("--original-units", help="Undo a transformed response.")
    ] = False,
    keep: Annotated[
        list[str] | None, Option(metavar="COL", help="Copy this column to the output. Repeats.")
    ] = None,
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="FILE", help="Write here.")
    ] = None,
    json: Json = False,
    separator: Separator = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    header: Header = None,
    skip: Skip = None,
    rows: Rows = None,
    sheet: Sheet = None,
    missing: Missing = None,
    dates: Dates = None,
) -> None:
    """Predict from a saved model, as CSV with a row for each row of data."""
    _run("predict", locals())


@app.command()
def score(
    model: Saved,
    data: Data,
    json: Json = False,
    separator: Separator = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    header: Header = None,
    skip: Skip = None,
    rows: Rows = None,
    sheet: Sheet = None,
    missing: Missing = None,
    dates: Dates = None,
) -> None:
    """Give RMSE, MAE and R-squared on other data."""
    _run("score", locals())


@app.command()
def show(model: Saved, json: Json = False) -> None:
    """Print a saved model."""
    _run("show", locals())


@app.command()
def update(
    model: Saved,
    data: Data,
    output: Output,
    json: Json = False,
    scheduler: Scheduler = None,
    separator: Separator = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    header: Header = None,
    skip: Skip = None,
    rows: Rows = None,
    sheet: Sheet = None,
    missing: Missing = None,
    dates: Dates = None,
) -> None:
    """Add rows to a saved model, without the old data."""
    _run("update", locals())


@app.command()
def merge(
    models: Annotated[list[Path], Argument(metavar="MODEL MODEL...", help="Saved models.")],
    output: Output,
    json: Json = False,
) -> None:
    """Join models that were fitted apart."""
    _run("merge", locals())


def main() -> None:
    """Run the command, turning a user's error into one message."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that drafts are cleared away
    # Looking for garbage while the libraries load, and again at exit, would slow a small job.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    try:
        app(prog_name="fitline")
    except FitlineError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {error.strerror}.")
    except MemoryError:
        sys.exit("Error: This model needs more memory than the machine has.")
