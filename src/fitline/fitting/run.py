"""The one path from data and a spec to a fit: bind, learn, summarise, solve, and examine."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fitline.base import limits
from fitline.base.errors import FitlineError, quote
from fitline.design.baselines import require_factors, with_baselines
from fitline.design.binding import Binding, bind
from fitline.design.recipe import Role
from fitline.design.sample import Sample
from fitline.estimate.fit import Fit
from fitline.estimate.groups import GroupedFit
from fitline.estimate.targets import MultipleFit
from fitline.fitting.learning import learn
from fitline.fitting.second_pass import AnyFit, Run, diverged_run, examine
from fitline.fitting.spec import Spec
from fitline.fitting.summarise import summarise
from fitline.passes import loop
from fitline.solvers.contract import DivergenceError, RowChunk, RowReader, Solver
from fitline.sources.batch import Batch, Locator, Source
from fitline.summary.block import Dropped
from fitline.summary.summary import Summary
lazy from fitline.design.ordering import in_time_order
lazy from fitline.fitting.joint import part_of, union


def run(data: Any, spec: Spec, earlier: Sample[Any] | None = None) -> list[Run]:
    """One for each formula, all on the same rows, which join any `earlier` ones.

    `data` holds tables, or is arrays that have been bound.
    """
    bindings = [data]
    if not isinstance(data, Binding):
        bindings = bind(data, spec.sides, spec.extras, spec.reading, spec.rereads, spec.client)
    if spec.time is not None and not (spec.se == "newey-west" or spec.second_pass.checks):
        raise FitlineError(
            "--time has no effect without --se newey-west, --diagnostics or a report."
        )
    recipes, source = [binding.recipe for binding in bindings], bindings[0].source
    if spec.sigma is not None and any(recipe.formula.instruments for recipe in recipes):
        raise FitlineError("--sigma does not go with instruments. Give --weights '1 / sd^2'.")
    require_factors(recipes, spec.baseline)
    if spec.rereads and not source.rereadable:
        raise FitlineError(
            "Robust errors, diagnostics, solvers that need the rows and functions such as scale() "
            "read the rows twice, which an iterator cannot do. Give a list of tables, or files."
        )
    joint = bindings[0] if len(recipes) == 1 else replace(bindings[0], recipe=union(recipes))
    whole = summarise(learn(joint, spec.client), spec.folds, spec.seed or 0, spec.client)
    if earlier is not None:
        # The sum keeps the first recipe, which must be one with weights if either has them.
        whole = earlier + whole if whole.recipe.weights is None else whole + earlier
    if spec.cv and 0 < whole.summary.n < spec.cv:
        raise FitlineError(f"--cv {spec.cv} needs as many rows, but there are {whole.summary.n}.")
    require_usable(whole)
    samples = [whole] if len(recipes) == 1 else [part_of(whole, recipe) for recipe in recipes]
    fits = []
    for sample in (with_baselines(sample, spec.baseline) for sample in samples):
        try:
            fits.append(solve(sample, spec.solver, spec.level, source))
        except DivergenceError as error:
            if spec.pictures:
                raise diverged_run(error, sample, spec, source) from None
            raise
    if not spec.second_pass:
        return [Run(fit) for fit in fits]
    return examine(fits, spec, in_time_order(replace(joint, recipe=whole.recipe)))


def solve(
    sample: Sample[Any], solver: Solver, level: float, source: Source | None = None
) -> AnyFit:
    """A solver that needs the rows needs their `source`."""

    def rows(one: Sample[Summary]) -> RowReader | None:
        if source is None or not solver.needs_rows:
            return None
        return _Rows(one, source)

    if Role.GROUP in sample.recipe.roles:
        grouped = GroupedFit(sample, solver, float(level))
        grouped.parts  # noqa: B018 - a group that cannot be solved is refused now
        return grouped
    if len(sample.recipe.formula.responses) > 1:
        return MultipleFit.solve(sample, solver, level, rows)
    return Fit.solve(sample, solver, level, rows(sample))


def require_usable(sample: Sample[Any]) -> None:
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


@dataclass(frozen=True)
class _Rows:
    """The `RowReader` of a sample that came from a source."""

    sample: Sample[Summary]
    source: Source

    @property
    def n(self) -> int:
        return self.sample.summary.n

    def each[R](self, task: Callable[[RowChunk], R]) -> Iterator[R]:
        sample = self.sample
        origin = sample.moments(sample.summary).origin
        complete = sample.summary.dropped == Dropped()

        def of_batch(batch: Batch) -> list[R]:
            block, usable = sample.recipe.read(batch, complete)
            places, results = batch.locator.take(usable.kept), []
            for rows, x in sample.design.chunks(block, origin):
                weights = None if block.weights is None else block.weights[rows]
                own = Locator(places.source, places.unit, places.numbers[rows])
                results.append(task(RowChunk(x, block.response[rows], weights, own)))
            return results

        for outcome in loop.each(of_batch, self.source, sample.recipe.meanings):
            yield from outcome.result
