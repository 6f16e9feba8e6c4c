"""All that was asked of a fit. Every interface builds one, so they all refuse the same things."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, cast

from fitline.base import limits
from fitline.base.errors import FitlineError, quote, require_whole, require_within
from fitline.base.habits import require_options
from fitline.design.binding import Extras, parse_extra
from fitline.design.recipe import Role
from fitline.estimate.kinds import StandardErrors, sandwich_for
from fitline.formula.functions import learners
from fitline.formula.tree import Sides
from fitline.questions.diagnostics.examine import ResidualPass
from fitline.solvers.contract import Solver
from fitline.solvers.exact import Exact
from fitline.sources.options import ReadOptions
lazy from fitline.formula.parser import parse

DEFAULT_FOLDS = 5
DEFAULT_LEVEL = 0.95


@dataclass(frozen=True)
class Spec:
    """Checked as it is made, before any row is read."""

    formulas: Sequence[str] = ()  # none for the default
    weights: str | None = None
    sigma: str | None = None
    where: str | None = None
    baseline: Mapping[str, object] = field(default_factory=dict)
    by: str | None = None
    time: str | None = None
    solver: Solver = field(default_factory=Exact)
    se: StandardErrors = "classical"
    lags: int | None = None
    cluster: str | Sequence[str] | None = None
    level: float = DEFAULT_LEVEL
    cv: int | None = None
    seed: int | None = None  # of the solver if it takes one, and else of the folds
    diagnostics: bool = False
    pictures: bool = False
    client: Any = None
    reading: ReadOptions = field(default_factory=ReadOptions)

    @staticmethod
    def of(**options: Any) -> Spec:
        """From keywords, with the reading options among them. None stands for the default."""
        given = {name: value for name, value in options.items() if value is not None}
        require_options(options, [*OPTIONS, *READING])
        if isinstance(given.get("se"), str):
            given["se"] = given["se"].lower()
        reading = {name: given.pop(name) for name in READING if name in given}
        return Spec(**given, reading=ReadOptions(**reading))

    def __post_init__(self) -> None:
        if not isinstance(self.solver, Solver):
            raise FitlineError(
                f"solver= must be a value such as fitline.Ridge(), not {quote(self.solver)}."
            )
        for option, name in (
            ("--weights", self.weights),
            ("--sigma", self.sigma),
            ("--by", self.by),
            ("--time", self.time),
            *(("--cluster", name) for name in self.clusters),
        ):
            if not isinstance(name, str | None):
                raise FitlineError(f"{option} takes the name of a column.")
        if not isinstance(self.where, str | None):
            raise FitlineError("--where takes a condition as text, such as 'age < 50'.")
        if not (isinstance(self.baseline, Mapping) and all(type(k) is str for k in self.baseline)):
            raise FitlineError("--baseline takes a dict, from a column's name to a level.")
        require_within("--level", self.level or 0, 0, 1)
        require_whole("--cv", self.cv, 2, limits.FOLDS)
        require_whole("--seed", self.seed, 0, 2**63 - 1)
        self._place_seed()
        self._require_able_solver()
        if self.sigma is not None:
            self._require_known_errors()
        if self.by is not None:
            self._require_groupable()
        if not self.is_ordinary:
            self._require_absorbable()

    def _place_seed(self) -> None:
        own = getattr(self.solver, "seed", None)
        if self.seed is None or (own is None and self.folds):
            return
        if own is None:
            raise FitlineError(
                "--seed has no effect without cross-validation or stochastic descent."
            )
        if own not in (0, self.seed):
            raise FitlineError(f"The seed is given twice: {self.seed}, and {own} in the solver.")
        seeded: dict[str, Any] = {"seed": self.seed}
        object.__setattr__(self, "solver", replace(self.solver, **seeded))

    def _require_able_solver(self) -> None:
        solver = self.solver
        errors = {
            "--cluster": bool(self.clusters),
            "--se": self.second_pass.sandwich is not None,
            "--sigma": self.sigma is not None,
            "--level": self.level != DEFAULT_LEVEL and not solver.own_errors,
        }
        if not solver.gives_errors and (option := _first(errors)):
            gives = "gives no standard errors"
            if solver.own_errors:
                gives = "has standard errors of its own"
            raise FitlineError(f"{option} has no effect on {solver.title}, which {gives}.")
        if solver.needs_rows and self.client is not None:
            raise FitlineError(
                f"A fit by {solver.title} keeps the rows on one machine, so it cannot run on a "
                "cluster. Leave out --scheduler."
            )
        if solver.needs_rows and self.cv:
            raise FitlineError(f"--cv works from summaries, which {solver.title} cannot.")

    def _require_known_errors(self) -> None:
        if self.weights is not None:
            raise FitlineError("--sigma sets the weights, so leave out --weights.")
        if self.second_pass.sandwich is not None:
            raise FitlineError(
                "--sigma says that the errors are known, and robust errors would estimate them. "
                "For those, give --weights '1 / sd^2' in its place."
            )

    def _require_groupable(self) -> None:
        refused = {
            "--cv": self.cv is not None,
            "--diagnostics": self.diagnostics,
            "pictures": self.pictures,
            "second formula": len(self.formulas) > 1,
            f"solver that needs the rows, as {self.solver.title} does": self.solver.needs_rows,
        }
        if what := _first(refused):
            raise FitlineError(
                f"Fits by group take no {what}. Fit the group of interest on its own."
            )
        if self.solver.needs_folds:
            raise FitlineError("Fits by group take no cross-validation, so give --alpha.")

    def _require_absorbable(self) -> None:
        refused = {
            "--by. Fit one group with --where, or let the terms interact with the group": self.by,
            "--cv, as a fold's summary cannot be fitted or scored alone": self.cv,
            f"{self.solver.title}: they are fitted exactly": self.solver != Exact(),
        }
        if what := _first(refused):
            raise FitlineError(f"Absorbed effects and instruments do not go with {what}.")

    @property
    def clusters(self) -> list[str]:
        if isinstance(self.cluster, list | tuple):
            return list(self.cluster)
        return [] if self.cluster is None else [cast(str, self.cluster)]

    @cached_property
    def sides(self) -> list[Sides]:
        return [parse(formula) for formula in self.formulas]

    @property
    def is_ordinary(self) -> bool:
        """Whether no formula has absorbed effects or instruments."""
        return all(right.kind != "parts" for _, right in self.sides)

    @property
    def extras(self) -> Extras:
        given = {Role.GROUP: [] if self.by is None else [self.by], Role.CLUSTER: self.clusters}
        keys = {role: names for role, names in given.items() if names}
        where = None if self.where is None else parse_extra(self.where, "--where")
        return Extras(keys, self.weights, where, self.time, self.sigma)

    @property
    def folds(self) -> int:
        return self.cv or (DEFAULT_FOLDS if self.solver.needs_folds else 0)

    @cached_property
    def second_pass(self) -> ResidualPass:
        checks = self.diagnostics or self.pictures  # the report needs them
        return ResidualPass(sandwich_for(self.se, self.clusters, self.lags), checks, self.pictures)

    @property
    def rereads(self) -> bool:
        learns = any(learners(*sides) for sides in self.sides)
        return learns or bool(self.second_pass) or self.solver.needs_rows or bool(self.time)


READING = [each.name for each in fields(ReadOptions)]
OPTIONS = [each.name for each in fields(Spec) if each.name != "reading"]


def _first(asked: Mapping[str, object]) -> str | None:
    return next((what for what, given in asked.items() if given), None)
