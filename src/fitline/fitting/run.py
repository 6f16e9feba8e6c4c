"""The one path from data and a spec to a fit: bind, learn, summarise, solve, and examine."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np

from fitline.base import limits
from fitline.base.arrays import Floats
from fitline.base.errors import FitlineError, quote
from fitline.design.baselines import require_factors, with_baselines
from fitline.design.binding import Binding, bind
from fitline.design.recipe import Role
from fitline.design.sample import Sample
from fitline.estimate.fit import Fit
from fitline.estimate.groups import GroupedFit
from fitline.estimate.targets import MultipleFit
from fitline.fitting.joint import part_of, union
from fitline.fitting.learning import learn
from fitline.fitting.spec import Spec
from fitline.fitting.summarise import summarise
from fitline.passes import loop
from fitline.questions.diagnostics.diagnosis import diagnose
from fitline.questions.diagnostics.examine import ResidualSums
from fitline.solvers.contract import RowReader, Solver
from fitline.sources.batch import Batch, Source
from fitline.summary.block import Dropped
from fitline.summary.summary import Summary

AnyFit = Fit | GroupedFit | MultipleFit


class Run(NamedTuple):
    fit: AnyFit
    residuals: ResidualSums | None = None  # from a single fit's second pass


def run(data: Any, spec: Spec, earlier: Sample[Any] | None = None) -> list[Run]:
    """One for each formula, all on the same rows, which join any `earlier` ones.

    `data` holds tables, or is arrays that have been bound.
    """
    bindings = [data]
    if not isinstance(data, Binding):
        bindings = bind(data, spec.sides, spec.extras, spec.reading, spec.rereads, spec.client)
    recipes, source = [binding.recipe for binding in bindings], bindings[0].source
    require_factors(recipes, spec.baseline)
    if spec.rereads and not source.rereadable:
        raise FitlineError(
            "Robust errors, diagnostics, stochastic descent and functions such as scale() read the "
            "rows twice, which an iterator cannot do. Give a list of tables, or files."
        )
    joint = bindings[0] if len(recipes) == 1 else replace(bindings[0], recipe=union(recipes))
    whole = summarise(learn(joint, spec.client), spec.folds, spec.seed or 0, spec.client)
    if earlier is not None:
        # The sum keeps the first recipe, which must be one with weights if either has them.
        whole = earlier + whole if whole.recipe.weights is None else whole + earlier
    if spec.cv and 0 < whole.summary.n < spec.cv:
        raise FitlineError(f"--cv {spec.cv} needs as many rows, but there are {whole.summary.n}.")
    _require_usable(whole)
    samples = [whole] if len(recipes) == 1 else [part_of(whole, recipe) for recipe in recipes]
    fits = [
        solve(with_baselines(sample, spec.baseline), spec.solver, spec.level, source)
        for sample in samples
    ]
    if not spec.second_pass:
        return [Run(fit) for fit in fits]
    if isinstance(fits[0], GroupedFit):
        return [Run(_examine_groups(fits[0], spec, source))]
    return _examine(cast(list[Fit], fits), spec, source)


def solve(
    sample: Sample[Any], solver: Solver, level: float, source: Source | None = None
) -> AnyFit:
    """A solver that needs the rows needs their `source`."""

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
        if summary.dropped.excluded:
            said = " ".join([said, *sample.notes])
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


def _examine(fits: list[Fit], spec: Spec, source: Source) -> list[Run]:
    complete, runs = fits[0].sample.summary.dropped == Dropped(), []
    for fit, sums in zip(
        fits, spec.second_pass.run(fits, source, spec.client, complete), strict=True
    ):
        examined = _with_errors(fit, spec, sums)
        if spec.cluster is not None and len(sums.scores.clusters) < 2:
            raise FitlineError(
                f"--cluster needs two clusters or more, but {quote(spec.cluster)} has one."
            )
        if spec.diagnostics:
            examined = replace(examined, diagnostics=diagnose(examined, sums))
        runs.append(Run(examined, sums))
    return runs


def _examine_groups(fit: GroupedFit, spec: Spec, source: Source) -> GroupedFit:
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
