"""Fill the templates. Jinja escapes every value, so users' text stays text."""

import base64
import functools
from typing import Any

import jinja2

from fitline import display, results
from fitline.base.files import PathLike, replacing
from fitline.fitted import Fitted
from fitline.report.meaning import explain
from fitline.residuals.diagnosis import diagnose
from fitline.residuals.examine import Examination

MOST_ROWS = 500  # of a table, to keep the page small
OF_THE_EXACT_FIT = "The checks below are of the exact least-squares fit to the same rows."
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
        loader=jinja2.PackageLoader("fitline.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["png"] = lambda data: (
        "data:image/png;base64," + base64.b64encode(data).decode()
    )
    environment.globals |= {"display": display, "most_rows": MOST_ROWS}
    return environment


def notebook_table(result: dict[str, Any]) -> str:
    return _templates().get_template("notebook.html").render(result=result)


def write_report(fitted: Fitted, examination: Examination, path: PathLike) -> None:
    from fitline.plots.canvas import as_png
    from fitline.plots.gallery import draw
    from fitline.report.player import player

    result = results.as_dict(fitted) | (
        fitted.diagnostics or results.strict(diagnose(fitted, examination))
    )
    descent, points = fitted.solution.descent, examination.points
    page = (
        _templates()
        .get_template("report.html")
        .render(
            result=result,
            meanings=explain(fitted, result),
            cautions=[]
            if fitted.solution.is_least_squares
            else [*fitted.solution.notes, OF_THE_EXACT_FIT],
            pictures={
                name: as_png(figure, 100)
                for name, figure in draw(fitted, examination)
                if name in CAPTIONS
            },
            captions=CAPTIONS,
            player=player(fitted, descent, points) if descent and points else None,
        )
    )
    with replacing(path) as file:
        file.write(page.encode(errors="backslashreplace"))
