"""Read the rows again, for a fit's robust errors, diagnostics and pictures."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, cast

from fitline.base.errors import FitlineError, quote
from fitline.design.sample import Sample
from fitline.estimate.fit import Fit
from fitline.estimate.groups import GroupedFit
from fitline.estimate.posing import pose
from fitline.estimate.targets import MultipleFit
from fitline.fitting.spec import Spec
from fitline.questions.diagnostics.diagnosis import diagnose
from fitline.questions.diagnostics.examine import ResidualPass, ResidualSums
from fitline.solvers.contract import DivergenceError
from fitline.solvers.exact import Exact
from fitline.sources.batch import Source
from fitline.summary.block import Dropped

AnyFit = Fit | GroupedFit | MultipleFit


class Run(NamedTuple):
    fit: AnyFit
    residuals: ResidualSums | None = None  # from a single fit's second pass


class DivergedRunError(FitlineError):
    """A rate was refused after pictures were asked for. They can show why."""

    def __init__(self, message: str, fit: Fit, residuals: ResidualSums) -> None:
        super().__init__(message)
        self.fit, self.residuals = fit, residuals


def examine(fits: Sequence[AnyFit], spec: Spec, source: Source) -> list[Run]:
    if isinstance(fits[0], GroupedFit):
        return [Run(_examine_groups(fits[0], spec, source))]
    singles, complete = cast(list[Fit], fits), fits[0].sample.summary.dropped == Dropped()
    found = spec.second_pass.run(singles, source, spec.client, complete)
    return [_examined(fit, spec, sums) for fit, sums in zip(singles, found, strict=True)]


def _examined(fit: Fit, spec: Spec, sums: ResidualSums) -> Run:
    fit = _with_errors(fit, spec, sums)
    for k, column in enumerate(spec.clusters):
        if len(sums.scores.clusters[k]) < 2:
            raise FitlineError(
                f"--cluster needs two clusters or more, but {quote(column)} has one."
            )
    if spec.diagnostics:
        fit = replace(fit, diagnostics=diagnose(fit, sums))
    return Run(fit, sums)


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
    scores: dict[int, Any] = sums.stage_scores or {}
    stages = [sandwich.covariance(stage, scores[k]) for k, stage in enumerate(fit.first_stages)]
    covariance = sandwich.covariance(fit.estimate, sums.scores)
    return replace(fit, covariance=covariance, stage_covariances=stages)


def diverged_run(
    error: DivergenceError, sample: Sample[Any], spec: Spec, source: Source
) -> DivergedRunError:
    """The points are gathered about the exact fit: beside an exploded one they would round away."""
    fit = Fit.of(sample, pose(sample), spec.solver, error.solution, spec.level)
    exact = Fit.of(sample, fit.problem, Exact(), Exact().solve(fit.problem), spec.level)
    (residuals,) = ResidualPass(points=True).run([exact], source, spec.client)
    return DivergedRunError(error.for_command, fit, residuals)
