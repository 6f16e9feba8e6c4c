"""Fill the templates. Jinja escapes every value, so users' text stays text."""

import functools
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import PurePath
from typing import NamedTuple

import jinja2
from markupsafe import Markup

from fitline.base.errors import printable
from fitline.base.files import PAGE, PathLike, replacing
from fitline.estimate.fit import Fit
from fitline.output import text
from fitline.output.plots.gallery import draw
from fitline.output.plots.labels import Response, fitted, shared_start
from fitline.output.report import captions, svg
from fitline.output.report.answer import statements
from fitline.output.report.playground import playground
from fitline.output.results import as_dict
from fitline.questions.diagnostics.diagnosis import as_keys, run_tests
from fitline.questions.diagnostics.examine import ResidualSums
from fitline.questions.diagnostics.findings import obstacle, run_checks
from fitline.questions.diagnostics.points import Points, plotted_columns
from fitline.questions.predictors import Ranking, rank_predictors
from fitline.solvers.contract import Downweighted

MOST_ROWS = 300  # of a table, to keep the page small
MOST_FILES = 3  # that are named
IN_PLAYGROUND = ("cost", "contours")


class Panel(NamedTuple):
    title: str
    svg: Markup


@functools.cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("fitline.output.report"),
        autoescape=True,
        finalize=_printable,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["fitted"] = fitted
    environment.globals |= {"text": text, "most_rows": MOST_ROWS}
    return environment


def _printable(value: object) -> object:
    """Markup is the templates' own. Any other text may be a user's."""
    return printable(value) if type(value) is str else value


def write_report(fit: Fit, sums: ResidualSums, path: PathLike) -> None:
    points = sums.points
    rename = _short_names(points.sources if points else ())
    tests = run_tests(fit, sums, rename)
    assert points is not None, "the pass had points, and has found the fitted rows"
    fit = _with_short_names(fit, rename)
    result = as_dict(replace(fit, diagnostics=as_keys(fit, tests)))
    ranking = rank_predictors(fit, points.inputs)
    panels = {
        name: Panel(str(figure.get_label()), svg.inline(figure, name))
        for name, figure in draw(fit, sums, ranking, skip=_left_out(ranking))
    }
    effects = _effects(fit, ranking, points, panels.keys())
    template = _templates().get_template("report.html")
    page = template.render(
        result=result,
        response=Response.of(fit).name,
        files=sorted({rename(source) for source in points.sources} - {"the data"}),
        most_files=MOST_FILES,
        statements=statements(fit, ranking, tests),
        n_predictors=ranking.total,
        accuracy=captions.accuracy(fit, result),
        cautions=captions.cautions(fit, result),
        obstacle=obstacle(fit),
        checks=run_checks(fit, tests),
        topics=captions.TOPICS,
        panels=panels,
        importance=captions.of_importance(fit, ranking),
        effects=effects,
        method=captions.of_method(fit),
        playground=playground(fit, points),
    )
    _write(page, path)


def _with_short_names(fit: Fit, rename: Callable[[str], str]) -> Fit:
    if (loss := fit.solution.loss) is None:
        return fit
    rows = (
        Downweighted(replace(place, source=rename(place.source)), weight)
        for place, weight in loss.downweighted
    )
    loss = replace(loss, downweighted=tuple(rows))
    return replace(fit, solution=replace(fit.solution, loss=loss))


def _left_out(ranking: Ranking) -> list[str]:
    """A lone predictor has nothing to be ranked against."""
    return [*IN_PLAYGROUND, "coefficients"] if ranking.total < 2 else [*IN_PLAYGROUND]


def _effects(fit: Fit, ranking: Ranking, points: Points, drawn: Collection[str]) -> dict[str, str]:
    """The caption of each predictor's picture, by the picture's name."""
    effects, x = {}, plotted_columns(fit)[0]
    for place, predictor in enumerate(ranking.strongest, 1):
        if f"effect_{place}" in drawn:
            effects[f"effect_{place}"] = captions.of_effect(fit, predictor, points)
        elif predictor.node.title == x:
            effects["fit"] = captions.of_curve(fit, x)
    return effects


def write_divergence(fit: Fit, sums: ResidualSums, path: PathLike) -> None:
    """The page of a run that was refused. It has no fit to report on."""
    page = (
        _templates()
        .get_template("divergence.html")
        .render(
            formula=fit.recipe.formula.text,
            refusal=fit.solution.notes[0],
            playground=playground(fit, sums.points),
        )
    )
    _write(page, path)


def _write(page: str, path: PathLike) -> None:
    with replacing(path, PAGE) as file:
        file.write(page.encode(errors="backslashreplace"))


def _short_names(sources: Collection[str]) -> Callable[[str], str]:
    """A page gets sent on, so it names a file without the folders that all its files lie in."""
    shared = shared_start([PurePath(source).parent.parts for source in sources])
    kept = slice(shared if shared > 1 else -1, None)  # a shared root says nothing
    return lambda source: str(PurePath(*PurePath(source).parts[kept]))
