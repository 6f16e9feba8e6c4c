"""The one path from data and a spec to a fit: bind, learn, summarise, solve, and examine."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fitline.base import limits
from fitline.base.arrays import Floats
from fitline.base.errors import FitlineError, quote
from fitline.design.binding import Binding, bind
from fitline.design.recipe import Role
from fitline.design.sample import Sample
from fitline.estimate.fit import Fit, pose
from fitline.estimate.groups import GroupedFit
from fitline.estimate.targets import MultipleFit
from fitline.fitting.learning import learn
from fitline.fitting.spec import Spec
from fitline.fitting.summarise import summarise
from fitline.passes import loop
from fitline.questions.diagnostics.diagnosis import diagnose
from fitline.questions.diagnostics.examine import ResidualPass, ResidualSums
from fitline.solvers.contract import DivergenceError, RowReader, Solver
from fitline.solvers.exact import Exact
from fitline.sources.batch import Batch, Source
from fitline.summary.block import Dropped
from fitline.summary.summary import Summary

AnyFit = Fit | GroupedFit | MultipleFit


class Run(NamedTuple):
    fit: AnyFit
    residuals: ResidualSums | None = None  # from a single fit's second pass


class DivergedRunError(FitlineError):
    """A rate was refused after pictures were asked for. They can show why."""

    def __init__(self, message: str, fit: Fit, residuals: ResidualSums) -> None:
        super().__init__(message)
        self.fit, self.residuals = fit, residuals


def run(data: Any, spec: Spec, earlier: Sample[Any] | None = None) -> Run:
    """`data` holds tables, or is arrays that have been bound. Its rows join any `earlier` ones."""
    binding = data
    if not isinstance(data, Binding):
        binding = bind(data, spec.sides, spec.roles, spec.reading, spec.rereads, spec.client)
    source = binding.source
    if spec.rereads and not source.rereadable:
        raise FitlineError(
            "Robust errors, diagnostics, stochastic descent and functions such as scale() read the "
            "rows twice, which an iterator cannot do. Give a list of tables, or files."
        )
    sample = summarise(learn(binding, spec.client), spec.folds, spec.seed or 0, spec.client)
    if earlier is not None:
        # The sum keeps the first recipe, which must be one with weights if either has them.
        sample = earlier + sample if sample.recipe.weights is None else sample + earlier
    if spec.cv and 0 < sample.summary.n < spec.cv:
        raise FitlineError(f"--cv {spec.cv} needs as many rows, but there are {sample.summary.n}.")
    try:
        fit = solve(sample, spec.solver, spec.level, source)
    except DivergenceError as error:
        if spec.pictures:
            raise _diverged_run(error, sample, spec, source) from None
        raise
    if isinstance(fit, GroupedFit):
        return Run(_examine_groups(fit, spec, source))
    if isinstance(fit, Fit) and spec.second_pass:
        return _examine(fit, spec, source)
    return Run(fit)


def solve(
    sample: Sample[Any], solver: Solver, level: float, source: Source | None = None
) -> AnyFit:
    """A solver that needs the rows needs their `source`."""
    _require_usable(sample)

    def rows(one: Sample[Summary]) -> RowReader | None:
        if source is None or not solver.needs_rows:
            return None
        return RowReader(one.summary.n, partial(_weighted_rows, one, source))

    if Role.GROUP in sample.recipe.roles:
        grouped = GroupedFit(sample, solver, float(level))
        grouped.parts  # noqa: B018 - a group that cannot be solved is refused now
        return grouped
    if len(sample.recipe.formula.responses) > 1:
        return MultipleFit.solve(sample, solver, level, rows)
    return Fit.solve(sample, solver, level, rows(sample))


def _require_usable(sample: Sample[Any]) -> None:
    """Refuse a lack of rows, and numbers so small that their squares have underflowed."""
    recipe, summary = sample.recipe, sample.summary
    if not np.any(summary.n):
        said = " ".join(summary.dropped.notes()) or "The table has no rows of data."
        raise FitlineError(f"No rows are left to fit {quote(recipe.formula.text)}. {said}")
    sizes = np.maximum(np.abs(summary.low), np.abs(summary.high))[..., : len(recipe.products)]
    tiny = (sizes > 0) & (sizes < 1 / limits.LARGEST_VALUE)
    if tiny.any():
        name = recipe.layout.numbers[np.argwhere(tiny)[0][-1]]
        raise FitlineError(
            f"All of {quote(name)} is below the limit of {1 / limits.LARGEST_VALUE:g}. Rescale it."
        )
    if np.any((summary.n > 0) & (summary.gram.weight < 1 / limits.LARGEST_WEIGHT)):
        raise FitlineError(
            f"The weights add up to less than {1 / limits.LARGEST_WEIGHT:g}. Rescale them."
        )


def _diverged_run(
    error: DivergenceError, sample: Sample[Any], spec: Spec, source: Source
) -> DivergedRunError:
    """The points are gathered about the exact fit: beside an exploded one they would round away."""
    fit = Fit.of(sample, pose(sample), spec.solver, error.solution, spec.level)
    exact = Fit.of(sample, fit.problem, Exact(), Exact().solve(fit.problem), spec.level)
    residuals = ResidualPass(points=True).run(exact, source, spec.client)
    return DivergedRunError(error.for_command, fit, residuals)


def _examine(fit: Fit, spec: Spec, source: Source) -> Run:
    complete = fit.sample.summary.dropped == Dropped()
    sums = spec.second_pass.run(fit, source, spec.client, complete)
    fit = _with_errors(fit, spec, sums)
    if spec.cluster is not None and len(sums.scores.clusters) < 2:
        raise FitlineError(
            f"--cluster needs two clusters or more, but {quote(spec.cluster)} has one."
        )
    if spec.diagnostics:
        fit = replace(fit, diagnostics=diagnose(fit, sums))
    return Run(fit, sums)


def _examine_groups(fit: GroupedFit, spec: Spec, source: Source) -> GroupedFit:
    if not spec.second_pass:
        return fit
    sums = spec.second_pass.run_by_group(fit, source, spec.client)
    covariances = {
        key: _with_errors(fit.member(place), spec, sums.get(place, ResidualSums())).covariance
        for key, place in fit.index.items()
    }
    return replace(fit, covariances=covariances)


def _with_errors(fit: Fit, spec: Spec, sums: ResidualSums) -> Fit:
    if not sums.are_of(fit.estimate):
        raise FitlineError("The data changed while it was being read. Fit it again.")
    if (sandwich := spec.second_pass.sandwich) is None:
        return fit
    return replace(fit, covariance=sandwich.covariance(fit.estimate, sums.scores))


def _weighted_rows(sample: Sample[Summary], source: Source, transform: Floats) -> Iterator[Floats]:
    """√w [X − origin, y − origin] @ transform, a few thousand rows at a time."""
    recipe, moments = sample.recipe, sample.moments(sample.summary)
    complete = sample.summary.dropped == Dropped()

    def task(batch: Batch) -> list[Floats]:
        block, parts = recipe.read(batch, complete)[0], []
        for rows, x in sample.design.chunks(block, moments.origin):
            part = x.T @ transform[:-1]
            part[:, -1] += block.response[rows] - moments.gram.origin[-1]
            parts.append(
                part if block.weights is None else part * np.sqrt(block.weights[rows, None])
            )
        return parts

    for outcome in loop.each(task, source, recipe.meanings):
        yield from outcome.result
