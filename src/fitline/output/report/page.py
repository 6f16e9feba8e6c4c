"""Fill the templates. Jinja escapes every value, so users' text stays text."""

import base64
import functools
from collections.abc import Callable
from dataclasses import replace
from itertools import takewhile
from pathlib import PurePath

import jinja2

from fitline.base.errors import printable
from fitline.base.files import PAGE, PathLike, replacing
from fitline.estimate.fit import Fit
from fitline.output import text
from fitline.output.report.meaning import explain
from fitline.output.results import as_dict
from fitline.questions.diagnostics.diagnosis import diagnose
from fitline.questions.diagnostics.examine import ResidualSums

MOST_ROWS = 500  # of a table, to keep the page small
CAPTIONS = {
    "fit": "The data and the fit.",
    "gap": "A straight fall means that each epoch removes the same share of what is left.",
    "path": "Each coefficient shrinks as the penalty grows.",
    "validation": "The best penalty is where this curve is lowest.",
    "coefficients": "Each slope in its own units. Where an interval crosses zero, the sign is "
    "open.",
    "residuals": "Hope for a level band. A curve means that a term is missing.",
    "qq": "Normal errors follow the line. Ends that bend away mean heavy tails.",
    "scale_location": "Hope for a level band. A slope means that the spread is uneven.",
    "leverage": "Points far to the right and far from zero pull the fit most.",
}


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
    environment.filters["png"] = lambda data: (
        "data:image/png;base64," + base64.b64encode(data).decode()
    )
    environment.globals |= {"text": text, "most_rows": MOST_ROWS}
    return environment


def _printable(value: object) -> object:
    """Markup is the templates' own. Any other text may be a user's."""
    return printable(value) if type(value) is str else value


def write_report(fit: Fit, sums: ResidualSums, path: PathLike) -> None:
    from fitline.output.plots.canvas import as_png
    from fitline.output.plots.gallery import draw
    from fitline.output.report.playground import playground

    result = as_dict(replace(fit, diagnostics=diagnose(fit, sums, _short_names(sums))))
    figures = draw(fit, sums)
    template = _templates().get_template("report.html")
    page = template.render(
        result=result,
        meanings=explain(fit, result),
        cautions=[] if fit.estimate.is_least_squares else list(fit.solution.notes),
        pictures={name: as_png(figure, 100) for name, figure in figures if name in CAPTIONS},
        captions=CAPTIONS,
        playground=playground(fit, sums.points),
    )
    _write(page, path)


def write_divergence(fit: Fit, sums: ResidualSums, path: PathLike) -> None:
    """The page of a run that was refused. It has no fit to report on."""
    from fitline.output.report.playground import playground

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


def _short_names(sums: ResidualSums) -> Callable[[str], str]:
    """A page gets sent on, so it names a file without the folders that all its files lie in."""
    places = sums.influential.places if sums.influential else []
    folders = zip(*(PurePath(place.source).parent.parts for place in places), strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, folders)))
    kept = slice(shared if shared > 1 else -1, None)  # a shared root says nothing
    return lambda source: str(PurePath(*PurePath(source).parts[kept]))
