"""Which pictures a fit gets."""

import base64
from collections.abc import Collection, Iterator

from matplotlib.figure import Figure

from fitline.estimate.fit import Fit
from fitline.output.plots import descent, residuals
from fitline.output.plots.canvas import as_png
from fitline.output.plots.fit import curve_figure, path_figure, predicted_figure, validation_figure
from fitline.output.plots.predictors import effect_figure, importance_figure
from fitline.questions.diagnostics.examine import ResidualSums
from fitline.questions.diagnostics.points import plotted_columns
from fitline.questions.predictors import Ranking, rank_predictors

MOST_EFFECTS, MOST_LINES = 8, 15  # each costs time, and room in the report


class Figures(dict[str, Figure]):
    """Matplotlib figures by name. A notebook shows them all."""

    def _repr_html_(self) -> str:
        images = []
        for name, figure in self.items():
            png = base64.b64encode(as_png(figure, 120)).decode()
            images.append(f'<img src="data:image/png;base64,{png}" alt="{name}" width="440">')
        return "\n".join(images)


def draw(
    fit: Fit, sums: ResidualSums | None, ranking: Ranking | None = None, skip: Collection[str] = ()
) -> Iterator[tuple[str, Figure]]:
    """Each picture with its name. Without a pass over the residuals, those that need no rows."""
    points, estimate = sums.points if sums else None, fit.estimate
    history = fit.solution.descent
    if history and history.diverged:  # there is no fit to draw or to check
        yield from descent.divergence(fit, history, points)
        return
    drawn = None  # the predictor whose picture is `fit`
    if figure := curve_figure(fit, points):
        drawn = plotted_columns(fit)[0]
        yield "fit", figure
    elif points:
        yield "fit", predicted_figure(fit, points)
    ranking = ranking or rank_predictors(fit, points.inputs if points else None)
    if ranking.strongest and "coefficients" not in skip:
        yield "coefficients", importance_figure(fit, ranking)
    for place, predictor in enumerate(ranking.leading(MOST_EFFECTS, MOST_LINES), 1):
        if predictor.node.title != drawn and (figure := effect_figure(fit, predictor)):
            yield f"effect_{place}", figure
    if history:
        yield from (each for each in descent.course(fit, history) if each[0] not in skip)
    if fit.solution.alpha and (path := fit.solution.path or fit.solver.path(fit.problem)):
        yield "path", path_figure(fit, path)
        if path.cv_rmse is not None:
            yield "validation", validation_figure(fit, path)
    if sums is None or points is None:
        return
    ordinary = not estimate.is_instrumented  # or else residuals are meant to go with fitted values
    if ordinary:
        yield "residuals", residuals.against_fitted(points, trend=not estimate.has_own_errors)
    if estimate.has_own_errors:  # the other pictures measure residuals by their squares
        return
    if sums.influential and sums.are_of(estimate) and estimate.variance > 0:
        yield "qq", residuals.quantiles(points, estimate.n)
        if ordinary:
            yield "scale_location", residuals.scale_location(points)
        yield "leverage", residuals.leverage(points, sums.influential, int(estimate.parameters))
