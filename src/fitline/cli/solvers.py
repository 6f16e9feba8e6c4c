"""The options that the solvers declare, and the solver that some of them describe."""

import dataclasses
import typing
from typing import Any

import click

from fitline.base.errors import FitlineError, require_choice
from fitline.cli.options import MODELLING, option
from fitline.solvers.contract import Solver
from fitline.solvers.registry import SOLVERS

Settings = dict[str, tuple[type[Solver], dataclasses.Field[Any]]]


def _choices() -> dict[str, dict[str, type[Solver]]]:
    """The solvers by name, under the option that takes the name."""
    choices: dict[str, dict[str, type[Solver]]] = {}
    for kind in SOLVERS:
        choices.setdefault(kind.chosen_by, {})[kind.name] = kind
    return choices


def _settings(*kinds: type[Solver]) -> Settings:
    """Each field, as the first solver to have it declares it. The spec hands on the seed."""
    common = {parameter.name for parameter in MODELLING}
    settings: Settings = {}
    for kind in reversed(kinds):
        fields = (field for field in dataclasses.fields(kind) if field.init)
        settings |= {field.name: (kind, field) for field in fields if field.name not in common}
    return settings


def _flag(field: dataclasses.Field[Any]) -> str:
    name = field.metadata.get("flag") or field.name.replace("_", "-")
    return f"--no-{name}" if field.default is True else f"--{name}"


def solver_options() -> list[click.Option]:
    options = [
        option(
            f"--{name}",
            "|".join(kinds),
            ", ".join(k.title for k in kinds.values()).capitalize() + ".",
        )
        for name, kinds in _choices().items()
    ]
    settings = _settings(*SOLVERS).values()
    for kind, field in sorted(settings, key=lambda pair: SOLVERS.index(pair[0])):
        meaning = field.metadata.get("help", f"For {kind.name}.")
        hint = typing.get_type_hints(kind)[field.name]
        names = [_flag(field), field.name]
        if hint is bool:
            options.append(
                click.Option(names, flag_value=not field.default, default=None, help=meaning)
            )
        else:
            type_ = next((t for t in (float, int) if t in (hint, *typing.get_args(hint))), str)
            options.append(
                option(" ".join(names), field.metadata.get("metavar", "X"), meaning, type_)
            )
    return options


def choose_solver(options: dict[str, Any]) -> Solver:
    """Refuses any option that the solver would ignore."""
    settings = _settings(*SOLVERS)
    given = {name: options[name] for name in settings if name in options}
    implied = [kind for kind in SOLVERS if kind.chosen_by != "penalty"]
    # The first that has the most of the options; if it lacks some, they are named below.
    named = _named_solver(options)
    kind = named or max(implied, key=lambda k: len(given.keys() & _settings(k)))
    if unused := given.keys() - _settings(kind):
        owner, field = settings[min(unused)]
        if not named and (rivals := given.keys() - unused - _settings(owner).keys()):
            raise FitlineError(
                f"{_flag(field)} is for {owner.title}, and {_flag(settings[min(rivals)][1])} is "
                f"for {kind.title}. Give one of them."
            )
        needs = "" if owner in implied or "penalty" in options else " It needs --penalty."
        raise FitlineError(f"{_flag(field)} has no effect on {kind.title}.{needs}")
    return kind(**given)


def _named_solver(options: dict[str, Any]) -> type[Solver] | None:
    named = {}
    for name, kinds in _choices().items():
        if name in options:
            require_choice(f"--{name}", options[name], list(kinds))
            named[f"--{name} {options[name]}"] = kinds[options[name]]
    if len(named) > 1:  # a penalised fit is solved exactly, so that goes without saying
        named.pop("--method exact", None)
    if len(named) > 1:
        raise FitlineError(f"{' and '.join(named)} each choose a solver. Give one of them.")
    return next(iter(named.values()), None)
