"""The steps of a fit, in order: summarise the rows, solve, and examine the residuals if asked."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fitline.base import limits
from fitline.base.arrays import Floats
from fitline.base.errors import FitlineError, quote, require_choice, require_whole, require_within
from fitline.design.binding import Binding
from fitline.design.recipe import Recipe
from fitline.fitted import Evidence, Fitted
from fitline.passes import loop
from fitline.residuals.diagnosis import diagnose, require_same_rows
from fitline.residuals.examine import Examination, Wanted, examine
from fitline.residuals.robust import KINDS
from fitline.results import dropped_notes, strict
from fitline.solvers.exact import Exact
from fitline.solvers.penalised import ElasticNet
from fitline.solvers.sgd import SGD
from fitline.solvers.solution import RowReader, Solver
from fitline.solvers.validation import cross_validate
from fitline.sources.batch import Batch, Reach, Source
from fitline.summary.block import Dropped
from fitline.summary.folds import Folds
from fitline.summary.summary import Summary

DEFAULT_FOLDS = 5


@dataclass(frozen=True)
class Plan:
    """All that was asked of a fit, checked before any row is read."""

    solver: Solver = field(default_factory=Exact)
    wanted: Wanted = field(default_factory=Wanted)
    level: float = 0.95
    cv: int | None = None
    seed: int | None = None  # of the folds
    client: Any = None

    def __post_init__(self) -> None:
        if isinstance(self.solver, type) or not hasattr(self.solver, "solve"):
            raise FitlineError(
                f"solver must be a value such as fitline.Ridge(), not {quote(self.solver)}."
            )
        require_choice("The kind of standard error", self.wanted.se, KINDS)
        require_within("The level", self.level or 0, 0, 1)
        require_whole("The number of folds", self.cv, 2, limits.FOLDS)
        require_whole("The seed", self.seed, 0, 2**63 - 1)
        stochastic = isinstance(self.solver, SGD)
        robust = self.wanted.se != "classical" or self.wanted.cluster is not None
        if self.wanted.se not in ("classical", "hc1") and self.wanted.cluster:
            raise FitlineError("Clustered errors are of type HC1. Give either --se or --cluster.")
        if robust and (stochastic or isinstance(self.solver, ElasticNet)):
            raise FitlineError(
                f"A fit by {self.solver.title} has no standard errors to make robust."
            )
        if stochastic and self.client is not None:
            raise FitlineError(
                "Stochastic descent visits the rows in turn, so it cannot run on a cluster."
            )
        if stochastic and self.cv:
            raise FitlineError(
                "Cross-validation works from summaries, which stochastic descent cannot."
            )
        if self.seed is not None and not self.folds:
            raise FitlineError(
                "A seed has no effect without cross-validation or stochastic descent."
            )

    @property
    def folds(self) -> int:
        tuned = isinstance(self.solver, ElasticNet) and self.solver.alpha is None
        return self.cv or (DEFAULT_FOLDS if tuned else 0)

    @property
    def rereads(self) -> bool:
        return bool(self.wanted) or isinstance(self.solver, SGD)


def fit(binding: Binding, plan: Plan) -> tuple[Fitted, Examination | None]:
    source, wanted = binding.source, plan.wanted
    require_rereadable(source, plan)
    evidence = gather(binding, plan.folds, plan.seed or 0, plan.client)
    require_rows(evidence.summary.n, evidence.summary.dropped, binding.recipe)
    if plan.cv and plan.cv > evidence.summary.n:
        raise FitlineError(
            f"{plan.cv} folds need as many rows, but there are {evidence.summary.n}."
        )
    fitted = solve(evidence, plan.solver, plan.level, source)
    if not wanted:
        return fitted, None
    examination = examine(fitted, wanted, source, plan.client, evidence.complete)
    require_same_rows(fitted, examination)
    if examination.scores and len(examination.scores.clusters) < 2:
        raise FitlineError(
            f"Clustered errors need two clusters or more, but {quote(wanted.cluster)} has one."
        )
    fitted = replace(fitted, sandwich=examination.sandwich(fitted, wanted))
    if wanted.checks:
        fitted = replace(fitted, diagnostics=strict(diagnose(fitted, examination)))
    return fitted, examination


def require_rereadable(source: Source, plan: Plan) -> None:
    if plan.rereads and not source.rereadable:
        raise FitlineError(
            "Robust errors, diagnostics and stochastic descent read the rows twice, which an "
            "iterator cannot do. Give a list of tables, or files."
        )


def require_rows(n: int, dropped: Dropped, recipe: Recipe) -> None:
    if not n:
        said = " ".join(dropped_notes(dropped)) or "The table has no rows of data."
        raise FitlineError(f"No rows are left to fit {quote(recipe.formula.text)}. {said}")


def gather(binding: Binding, folds: int = 0, seed: int = 0, client: Any = None) -> Evidence:
    """The first pass."""
    recipe = binding.recipe
    if folds * len(recipe.products) ** 2 > limits.GROUP_PRODUCTS * 4:
        raise FitlineError(
            f"{folds} folds of {len(recipe.products):,} columns are too many. Use fewer."
        )
    task: Any = functools.partial(Folds.of, count=folds, seed=seed) if folds else Summary.of
    reach = Reach.THREADS_IN_PLACE if recipe.is_plain and not folds else Reach.THREADS
    outcome = loop.run(
        functools.partial(recipe.apply, task), binding.source, recipe.meanings, client, reach
    )
    found, notes = outcome.result, binding.notes + outcome.remarks.notes
    summary = found.total() if isinstance(found, Folds) else found
    ranges = {name: [summary.low[k], summary.high[k]] for name, k in recipe.range_index.items()}
    remarks = outcome.remarks.completed(binding.source, recipe.meanings, ranges)
    recipe = replace(recipe, meanings=remarks.settled(recipe.meanings))
    if isinstance(found, Folds):
        return Evidence(recipe, summary, found.final(), notes, seed)
    return Evidence(recipe, found, notes=notes)


def solve(evidence: Evidence, solver: Solver, level: float, source: Source | None = None) -> Fitted:
    require_scale(
        evidence.recipe, evidence.summary.low, evidence.summary.high, evidence.summary.gram.weight
    )
    problem = evidence.problem
    if evidence.folds and len(problem.folds) < 2:
        raise FitlineError("Cross-validation needs two rows or more.")
    if isinstance(solver, SGD) and source is not None:
        read = functools.partial(_weighted_rows, evidence, source)
        problem = replace(problem, rows=RowReader(evidence.summary.n, read))
    solution = solver.solve(problem)
    if problem.folds and solution.cv_rmse is None:
        solution = replace(solution, cv_rmse=cross_validate(solver, problem))
    return Fitted(evidence, solution, solver, float(level))


def require_scale(recipe: Recipe, low: Floats, high: Floats, weight: Floats) -> None:
    """Refuse numbers so small that their squares have underflowed."""
    sizes = np.maximum(np.abs(low), np.abs(high))[..., : len(recipe.products)]
    tiny = (sizes > 0) & (sizes < 1 / limits.LARGEST_VALUE)
    if tiny.any():
        name = ":".join(map(str, recipe.products[np.argwhere(tiny)[0][-1]]))
        raise FitlineError(
            f"All of {quote(name)} is below the limit of {1 / limits.LARGEST_VALUE:g}. Rescale it."
        )
    if (weight < 1 / limits.LARGEST_WEIGHT).any():
        raise FitlineError(
            f"The weights add up to less than {1 / limits.LARGEST_WEIGHT:g}. Rescale them."
        )


def _weighted_rows(evidence: Evidence, source: Source, transform: Floats) -> Iterator[Floats]:
    """√w [X − origin, y − origin] @ transform, a few thousand rows at a time."""
    recipe, moments = evidence.recipe, evidence.problem.moments

    def task(batch: Batch) -> list[Floats]:
        block, parts = recipe.read(batch, evidence.complete)[0], []
        for rows, x in evidence.design.chunks(block, moments.origin):
            part = x.T @ transform[:-1]
            part[:, -1] += block.numbers[-1][rows] - moments.gram.origin[-1]
            parts.append(
                part if block.weights is None else part * np.sqrt(block.weights[rows, None])
            )
        return parts

    for outcome in loop.each(task, source, recipe.meanings):
        yield from outcome.result
