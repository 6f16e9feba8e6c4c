"""The commands. Nothing heavy is imported until one of them is chosen."""

import atexit
import gc
import io
import signal
import sys
from collections.abc import Sequence
from typing import Any

import click

import fitline
from fitline.base import habits
from fitline.base.errors import FitlineError
from fitline.cli import options
from fitline.cli.options import DATA, JSON, MODEL, MODELS, OUTPUT, PRINTING, READING, SCHEDULER
lazy from fitline.cli import commands, terminal
lazy from fitline.cli.solvers import solver_options

DATA_IS = "DATA is files, a folder, or - for standard input."


class Command(click.Command):
    """Calls the function of its name in `commands`, with just the options that were given."""

    def __init__(self, name: str, summary: str, params: Sequence[click.Parameter]) -> None:
        super().__init__(name, params=list(params), help=summary)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            if advice := habits.OPTIONS.get(error.option_name.lstrip("-").replace("-", "_")):
                raise FitlineError(f"There is no option {error.option_name}. {advice}") from None
            raise

    def invoke(self, ctx: click.Context) -> None:
        given: dict[str, Any] = {k: v for k, v in ctx.params.items() if v is not None and v != ()}
        commands.require_one_format(given)
        with terminal.progress_bar():
            getattr(commands, str(self.name))(given)


class FitCommand(Command):
    """The solvers bring their own options."""

    def make_context(self, *args: Any, **kwargs: Any) -> click.Context:
        self.params = [DATA, *options.MODELLING, *solver_options(), *options.RESULTS, SCHEDULER]
        self.params += READING
        return super().make_context(*args, **kwargs)


app = click.Group(
    "fitline",
    [
        FitCommand("fit", f"Fit a model to a table. {DATA_IS}", []),
        Command(
            "predict",
            f"Predict from a saved model, as CSV. There is a row for each row of data. {DATA_IS}",
            [MODEL, click.Argument(["data"], nargs=-1), *options.PREDICTING, JSON, *READING],
        ),
        Command(
            "score",
            f"Give RMSE, MAE and R-squared on other data. {DATA_IS}",
            [MODEL, DATA, options.ORIGINAL_UNITS, options.UNSEEN, *PRINTING, *READING],
        ),
        Command(
            "rolling",
            f"Fit each window of rows in a series. {DATA_IS}",
            [DATA, *options.ROLLING, *PRINTING, *READING],
        ),
        Command("show", "Print a saved model.", [MODEL, *PRINTING]),
        Command(
            "effects",
            "Say what each predictor is worth. Gives slopes, adjusted means and differences.",
            [MODEL, options.AT, *PRINTING],
        ),
        Command(
            "test",
            'Test linear hypotheses, singly and together. Write each as in "a + 2 * b = 1".',
            [MODEL, click.Argument(["hypotheses"], nargs=-1, metavar="HYPOTHESIS..."), *PRINTING],
        ),
        Command("compare", "Set saved models side by side.", [MODELS, options.PLOTS, *PRINTING]),
        Command(
            "export",
            "Print a saved model as one SQL expression.",
            [MODEL, options.DIALECT, options.ORIGINAL_UNITS],
        ),
        Command(
            "update",
            f"Add rows to a saved model, without the old data. {DATA_IS}",
            [
                *(MODEL, DATA, OUTPUT),
                options.flag("--again", "Add data that the model already holds."),
                *(*PRINTING, SCHEDULER, *READING),
            ],
        ),
        Command("merge", "Join models that were fitted apart.", [MODELS, OUTPUT, *PRINTING]),
    ],
    help="Linear regression: fit a table, see the fit, and predict from it.",
    context_settings={"help_option_names": ["-h", "--help"]},
)
click.version_option(fitline.__version__, message="fitline %(version)s")(app)


def main() -> None:
    """Run the command, turning a user's error into one message."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that drafts are cleared away
    # Looking for garbage while the libraries load, and again at exit, would slow a small job.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    try:
        app(prog_name="fitline", standalone_mode=False)
    except click.Abort:  # Ctrl-C
        sys.exit(130)
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except FitlineError as error:
        sys.exit(f"Error: {error.for_command}")
    except OSError as error:
        sys.exit(f"Error: {error.strerror}.")
    except MemoryError:
        sys.exit("Error: This model needs more memory than the machine has.")
