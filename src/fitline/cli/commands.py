"""What each command does. `options` holds just those that were given, and the flags."""

import contextlib
import json
import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from fitline import api
from fitline.base import files
from fitline.base.errors import FitlineError, require_choice
from fitline.cli.options import mapping
from fitline.cli.outputs import require_folder, require_safe
from fitline.cli.solvers import choose_solver
from fitline.cli.terminal import end_progress
from fitline.estimate.fit import Fit
from fitline.fitting.run import run
from fitline.fitting.second_pass import DivergedRunError
from fitline.fitting.spec import OPTIONS, READING, Spec
from fitline.model import Comparison, GroupedModel, Model, wrap
from fitline.output.answers import Answer, Scored
from fitline.output.formats import FORMATS, paragraph
lazy from fitline.cli.pictures import write_figures, write_pictures
lazy from fitline.cli.predictions import kind_of, write_predictions
lazy from fitline.cli.rolling import run_rolling
lazy from fitline.fitting import merging
lazy from fitline.passes.dask import connect
lazy from fitline.storage.file import encode

Options = dict[str, Any]


def require_one_format(options: Options) -> None:
    if "format" in options:
        require_choice("--format", options["format"], FORMATS)
        if options["json"]:
            raise FitlineError("Give either --json or --format.")


def fit(options: Options) -> None:
    asked = {name: options[name] for name in (*OPTIONS, *READING) if name in options}
    asked["baseline"] = mapping(options.get("baseline", ()), "--baseline")
    several = len(options.get("formulas", ())) > 1
    if several and (alone := options.keys() & {"save", "report"}):
        raise FitlineError(
            f"--{min(alone)} is for one model. Give just the formula that you choose."
        )
    spec = Spec.of(
        **asked,
        solver=choose_solver(options),
        pictures=not several and ("plots" in options or "report" in options),
        client=options.get("scheduler"),  # so that it is refused before connecting
    )
    kinds = {"save": files.MODEL, "report": files.PAGE}
    require_safe([(options[n], kind) for n, kind in kinds.items() if n in options], options["data"])
    require_folder(options.get("plots"))

    with _client(options) as client:
        try:
            runs = run(_data(options), replace(spec, client=client))
        except DivergedRunError as error:
            write_pictures(error.fit, error.residuals, options.get("plots"), options.get("report"))
            raise
    if several:
        _show_comparison(Comparison([Model(cast(Fit, r.fit)) for r in runs], True), options)
        return
    result, residuals = runs[0]
    if isinstance(result, Fit) and residuals is not None and spec.pictures:
        write_pictures(result, residuals, options.get("plots"), options.get("report"))
    _finish(wrap(result), options, options.get("save"))  # type: ignore[arg-type]


def compare(options: Options) -> None:
    models: list[Any] = [api.load(path) for path in options.get("models", ())]
    _show_comparison(api.compare(models), options)


def _show_comparison(comparison: Comparison, options: Options) -> None:
    if "plots" in options:
        write_figures(comparison.plot().items(), options["plots"])
    _show(comparison, options)


def effects(options: Options) -> None:
    _show(_single(options).effects(mapping(options.get("at", ()), "--at")), options)


def test(options: Options) -> None:
    _show(_single(options).test(options.get("hypotheses", ())), options)


def _single(options: Options) -> Model:
    model = api.load(options["model"])
    if not isinstance(model, Model):
        raise FitlineError(
            "This holds a model for each group. Fit one group with --where, or let the group "
            "interact with the terms, as in y ~ x * group."
        )
    return model


def export(options: Options) -> None:
    model, dialect = api.load(options["model"]), options.get("dialect", "postgres")
    _print(model.to_sql(dialect, original_units=options["original_units"]))


def predict(options: Options) -> None:
    outputs = [(options["output"], kind_of(options["output"]))] if "output" in options else []
    require_safe(outputs, [options["model"], *options.get("data", ())])
    write_predictions(api.load(options["model"])._fit, _data(options), _reading(options), options)


def rolling(options: Options) -> None:
    if (summary := run_rolling(_data(options), options)) is not None:
        _print(summary)


def score(options: Options) -> None:
    asked = {name: options[name] for name in ("original_units", "unseen") if name in options}
    result = api.load(options["model"]).score(_data(options), **asked, **_reading(options))
    _show(Scored(result), options)


def show(options: Options) -> None:
    _finish(api.load(options["model"]), options)


def update(options: Options) -> None:
    output = options["output"]
    require_safe([(output, files.MODEL)], options["data"])
    with files.locked(output), _client(options) as client:
        old = api.load(options["model"])._fit
        new = merging.update(old, _data(options), _reading(options), client, options["again"])
        _finish(wrap(new), options, output)


def merge(options: Options) -> None:
    paths, output = options.get("models", ()), options["output"]
    if len(paths) < 2:
        raise FitlineError("merge needs two models or more.")
    if len(set(map(os.path.realpath, paths))) < len(paths):
        raise FitlineError("A model is given twice, so its rows would count twice.")
    require_safe([(output, files.MODEL)], [])
    with files.locked(output):
        models: list[Any] = [api.load(path) for path in paths]
        _finish(api.merge(models), options, output)


def _finish(model: Model | GroupedModel, options: Options, path: Path | None = None) -> None:
    """Print, and only then put the file in its place: a command that fails has not saved."""
    if path is None:
        _show(model, options)
        return
    with files.replacing(path, files.MODEL) as file:
        file.write(encode(model._fit))
        file.flush()
        _show(model, options)


def _show(answer: Answer[Any], options: Options) -> None:
    if options["json"]:
        _print(json.dumps(answer.to_dict(), allow_nan=False))
        return
    _print(answer.to_text(options.get("format", "text")))
    if options.get("format") == "csv":  # which has no room for them
        for note in answer.to_dict().get("notes", ()):
            print(paragraph(note), file=sys.stderr)


def _print(shown: str) -> None:
    end_progress()
    with files.writing("standard output"):
        try:
            print(shown, flush=True)
        except BrokenPipeError:  # the reader, such as head, has all that it wanted
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _data(options: Options) -> list[Any]:
    names = options.get("data", [])
    if names.count("-") > 1:
        raise FitlineError("Standard input can be read only once.")
    if "-" in names and sys.stdin is None:
        raise FitlineError("Standard input is closed.")
    return [sys.stdin.buffer if name == "-" else name for name in names]


def _reading(options: Options) -> Options:
    return {name: options[name] for name in READING if name in options}


def _client(options: Options) -> contextlib.AbstractContextManager[Any]:
    if "scheduler" not in options:
        return contextlib.nullcontext()
    return connect(options["scheduler"])
