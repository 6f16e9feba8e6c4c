"""What every solver is given, what it declares, and what it returns."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from fitline.base.arrays import Floats, Integers
from fitline.base.errors import FitlineError
from fitline.solvers.algebra.least_squares import LeastSquares, least_squares
from fitline.sources.batch import Locator
from fitline.summary.moments import Moments


class RowChunk(NamedTuple):
    """A few thousand rows."""

    x: Any  # (X − origin).T, dense or sparse
    y: Floats
    weights: Floats | None
    places: Locator

    def weighed(self, table: Floats) -> Floats:
        """Multiply a table's rows by √w, in place."""
        if self.weights is not None:
            table *= np.sqrt(self.weights[:, None], dtype=float)
        return table


class RowReader(Protocol):
    @property
    def n(self) -> int: ...

    def each[R](self, task: Callable[[RowChunk], R]) -> Iterator[R]:
        """Read the rows again, and give a task's result on each chunk, in order."""


class Splits(NamedTuple):
    """`read` yields each fold's training set and held-out set."""

    folds: int
    read: Callable[[], Iterator[tuple[Moments, Moments]]]


@dataclass(frozen=True)
class Problem:
    """A least-squares problem. A solver that needs more than its moments finds it here."""

    moments: Moments
    splits: Splits | None = None
    rows: RowReader | None = None

    @cached_property
    def exact(self) -> LeastSquares:
        return least_squares(self.moments)


@dataclass(frozen=True)
class Descent:
    """The course of a descent."""

    cost_history: Floats  # entry k is the cost after k epochs
    least_cost: float
    converged: bool
    learning_rate: float
    momentum: float
    epochs_shown: Integers  # those whose iterates are kept: few, if the rest can be replayed
    iterates: Floats
    diverged: bool = False


@dataclass(frozen=True)
class Path:
    """Penalised coefficients, and any cross-validated error, along falling penalties."""

    alphas: Floats
    slopes: Floats
    cv_rmse: Floats | None


class Downweighted(NamedTuple):
    place: Locator
    weight: float


@dataclass(frozen=True)
class Loss:
    """Of a fit that minimises something other than squares, and so finds its own errors."""

    mean: float
    meat: Floats  # the covariance of the coefficients, in the orthonormal basis
    scale: float | None = None  # of the residuals, for Huber's loss
    n_downweighted: int = 0
    downweighted: tuple[Downweighted, ...] = ()  # those that count least


@dataclass(frozen=True)
class Solution:
    """Coefficients, zero where a column is left out, and how they were reached."""

    coefficients: Floats
    is_least_squares: bool
    keeps_aliased: bool = False  # collinear columns share their effect; none is left out
    descent: Descent | None = None
    alpha: float | None = None
    path: Path | None = None
    cv_rmse: float | None = None
    notes: tuple[str, ...] = ()
    loss: Loss | None = None


class DivergenceError(FitlineError):
    """A rate is refused. `solution` is the run up to its explosion, which is only for drawing."""

    def __init__(self, message: str, solution: Solution) -> None:
        super().__init__(message)
        self.solution = solution

    def __reduce__(self) -> tuple[type[FitlineError], tuple[str]]:
        return FitlineError, (self.for_command,)


def option(default: Any, metavar: str, meaning: str, flag: str | None = None) -> Any:
    """A field of a solver, with its help. Every field is also an option of the command."""
    return field(default=default, metadata={"metavar": metavar, "help": meaning, "flag": flag})


@dataclass(frozen=True)
class Solver(ABC):
    """A way of choosing coefficients: a frozen value whose fields are its options."""

    name: ClassVar[str]  # in the command and in a model file
    title: ClassVar[str]  # in a sentence
    chosen_by: ClassVar[str] = "method"  # the command's option that takes the name
    needs_rows: ClassVar[bool] = False  # and so cannot work from a summary alone
    gives_errors: ClassVar[bool] = False  # it reaches least squares, where every kind of them holds
    own_errors: ClassVar[str | None] = None  # or else their name, if its solution has a `Loss`
    vectorised: ClassVar[bool] = False  # `solve` takes a stack of problems, and is least squares

    @abstractmethod
    def solve(self, problem: Problem) -> Solution: ...

    def options(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self) if each.init}

    @property
    def needs_folds(self) -> bool:
        return False

    def without_rows(self) -> Solver:
        """The solver for an updated or a merged model, of which there is only the summary."""
        if self.needs_rows:
            raise FitlineError(
                f"A fit by {self.title} needs all its rows, so it cannot be updated or merged. "
                "Fit all the data at once."
            )
        return self

    @property
    def method(self) -> str:
        """The title, with any option that changes what is being estimated."""
        return self.title

    @property
    def centre(self) -> str:
        """What the fitted value is, of the responses of like rows."""
        return "mean"

    def pull(self, residuals: Floats, loss: Loss) -> Floats:
        """For a solver with a `Loss`, its derivative at each residual, in units that are near 1."""
        raise NotImplementedError

    def path(self, problem: Problem) -> Path | None:
        """The coefficients along falling penalties, if there is a penalty."""
        return None
