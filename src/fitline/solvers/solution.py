"""What every solver is given, and what every solver returns."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple, Protocol

from fitline.base.arrays import Floats
from fitline.solvers.least_squares import LeastSquares, least_squares
from fitline.summary.moments import Moments


class RowReader(NamedTuple):
    """Given T, whose last row is (0 … 0 1), `read` yields √w [X − origin, y − origin] @ T."""

    n: int
    read: Callable[[Floats], Iterator[Floats]]


@dataclass(frozen=True)
class Problem:
    """A least-squares problem. Solvers that need more than its moments find it here."""

    moments: Moments
    folds: Sequence[Moments] = ()
    rows: RowReader | None = None

    @cached_property
    def exact(self) -> LeastSquares:
        return least_squares(self.moments)

    @property
    def least_mse(self) -> float:
        return float(self.exact.rss[0]) / self.moments.weight

    def splits(self) -> Iterator[tuple[Moments, Moments]]:
        """Each fold's training set and held-out set. Only sums are taken, so nothing cancels."""
        after = [self.folds[-1].gram]
        for fold in self.folds[-2:0:-1]:
            after.append(fold.gram + after[-1])
        before = None
        for fold in self.folds:
            rest = after.pop() if after else None
            gram = before + rest if before and rest else before or rest
            assert gram is not None
            yield Moments(gram, fold.rounding, fold.intercept), fold
            before = before + fold.gram if before else fold.gram


@dataclass(frozen=True)
class Descent:
    """The course of a descent."""

    cost_history: Floats  # entry k is the cost after k epochs
    least_cost: float
    converged: bool
    learning_rate: float
    momentum: float
    epochs_shown: Floats  # the epochs whose iterates are kept, dense at first and then sparse
    iterates: Floats


@dataclass(frozen=True)
class Path:
    """Penalised coefficients, and any cross-validated error, along falling penalties."""

    alphas: Floats
    slopes: Floats
    cv_rmse: Floats | None


@dataclass(frozen=True)
class Solution:
    """Coefficients, zero where a column is left out, and how they were reached."""

    coefficients: Floats
    is_least_squares: bool  # so that standard errors and tests apply
    keeps_aliased: bool = False  # collinear columns share their effect; none is left out
    descent: Descent | None = None
    alpha: float | None = None
    path: Path | None = None
    cv_rmse: float | None = None
    notes: tuple[str, ...] = ()


class Solver(Protocol):
    """A way of choosing coefficients."""

    title: ClassVar[str]

    def solve(self, problem: Problem) -> Solution: ...
