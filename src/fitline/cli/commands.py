"""What each command does. `options` holds just those that were given, and the flags."""

import contextlib
import dataclasses
import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fitline import api, display, fitting, grouping
from fitline.base.errors import FitlineError, printable
from fitline.cli.solvers import choose_solver
from fitline.cli.terminal import end_progress
from fitline.design.binding import bind
from fitline.model import BaseModel, GroupedModel, Model
from fitline.residuals.examine import Wanted
from fitline.solvers.penalised import ElasticNet
from fitline.solvers.sgd import SGD
from fitline.sources.options import ReadOptions

Options = dict[str, Any]


def fit(options: Options) -> None:
    solver, by = choose_solver(options), options.get("by")
    if "level" in options and isinstance(solver, SGD | ElasticNet):
        raise FitlineError(f"--level has no effect on {solver.title}, which gives no intervals.")
    wanted = Wanted(
        options.get("se", "classical"),
        options.get("cluster"),
        checks=options["diagnostics"] or "report" in options,
        points="plots" in options or "report" in options,
    )
    plan = fitting.Plan(
        solver, wanted, options.get("level", 0.95), options.get("cv"), options.get("seed")
    )
    if by is not None:
        grouping.require_groupable(plan)
    _check_outputs(
        [options[name] for name in ("save", "report") if name in options], options["data"]
    )
    if "plots" in options and options["plots"].exists() and not options["plots"].is_dir():
        raise FitlineError(
            f"--plots needs a folder, but {printable(str(options['plots']))} is a file."
        )
    if "scheduler" in options:
        dataclasses.replace(plan, client=options["scheduler"])  # refuse before connecting

    with _client(options) as client:
        plan, keys = dataclasses.replace(plan, client=client), [by, wanted.cluster]
        binding = bind(
            _data(options),
            options.get("formula"),
            ReadOptions.of(_reading(options)),
            options.get("weights"),
            [key for key in keys if key is not None],
            spool=plan.rereads,
        )
        if by is not None:
            _finish(GroupedModel(grouping.fit_groups(binding, by, plan)), options, "save")
            return
        fitted, examination = fitting.fit(binding, plan)
    if examination is not None and wanted.points:
        from fitline.cli.pictures import write_pictures

        write_pictures(fitted, examination, options.get("plots"), options.get("report"))
    if not options["diagnostics"]:
        fitted = dataclasses.replace(fitted, diagnostics=None)
    _finish(Model(fitted), options, "save")


def predict(options: Options) -> None:
    from fitline.cli.predictions import write_predictions

    if "output" in options:
        _check_outputs([options["output"]], [options["model"], *options.get("data", ())])
    write_predictions(api.load(options["model"]), _data(options), _reading(options), options)


def score(options: Options) -> None:
    result = api.load(options["model"]).score(_data(options), **_reading(options))
    _print(
        json.dumps(result, allow_nan=False) if options["json"] else display.describe_score(result)
    )


def show(options: Options) -> None:
    _finish(api.load(options["model"]), options)


def update(options: Options) -> None:
    _check_outputs([options["output"]], options["data"])
    model = api.load(options["model"])
    with _client(options) as client:
        _finish(model.update(_data(options), client=client, **_reading(options)), options, "output")


def merge(options: Options) -> None:
    paths = options["models"]
    if len(paths) < 2:
        raise FitlineError("merge needs two models or more.")
    if len({path.resolve() for path in paths}) < len(paths):
        raise FitlineError("A model is given twice, so its rows would count twice.")
    _finish(api.merge(map(api.load, paths)), options, "output")


def _finish(model: BaseModel, options: Options, destination: str = "") -> None:
    text = json.dumps(model.to_dict(), allow_nan=False) if options["json"] else repr(model)
    if destination in options:
        model.save(options[destination])
    _print(text)


def _print(text: str) -> None:
    end_progress()
    print(text, flush=True)


def _data(options: Options) -> list[Any]:
    names = options.get("data", [])
    if names.count("-") > 1:
        raise FitlineError("Standard input can be read only once.")
    if "-" in names and sys.stdin is None:
        raise FitlineError("Standard input is closed.")
    return [sys.stdin.buffer if name == "-" else name for name in names]


def _reading(options: Options) -> Options:
    return {f.name: options[f.name] for f in dataclasses.fields(ReadOptions) if f.name in options}


def _client(options: Options) -> contextlib.AbstractContextManager[Any]:
    if "scheduler" not in options:
        return contextlib.nullcontext()
    from fitline.passes.dask import connect

    return connect(options["scheduler"])


def _check_outputs(outputs: Sequence[Path], inputs: Sequence[str | Path]) -> None:
    """Refuse, before the work, an output that would be lost or would destroy an input."""
    from fitline.sources.folders import files_of

    taken = {
        os.path.realpath(file)
        for name in inputs
        if name not in ("-", "")
        for file in files_of(Path(name))
    }
    for output in outputs:
        name = printable(str(output))
        if os.path.realpath(output) in taken and not output.is_char_device():
            raise FitlineError(
                f"{name} is also an input or another output, and would be overwritten."
            )
        if not os.path.isdir(output.parent) or os.path.isdir(output):  # noqa: PTH112
            raise FitlineError(f"Cannot write {name}: it must be a file in a folder that exists.")
        taken.add(os.path.realpath(output))
