"""Which pictures a fit gets."""

from collections.abc import Iterator

from matplotlib.figure import Figure

from fitline.fitted import Fitted
from fitline.plots import descent, fit, residuals
from fitline.residuals.examine import Examination
from fitline.solvers.penalised import ElasticNet


def draw(fitted: Fitted, examination: Examination | None) -> Iterator[tuple[str, Figure]]:
    """Each picture with its name. Without an examination, those that need no rows."""
    points = examination.points if examination else None
    if figure := fit.fit_figure(fitted, points):
        yield "fit", figure
    if course := fitted.solution.descent:
        yield "cost", descent.cost(course)
        yield "gap", descent.gap(course)
        if descent.has_contours(fitted):
            yield "contours", descent.contours(fitted, course)
    if isinstance(fitted.solver, ElasticNet) and fitted.solution.alpha:
        path = fitted.solution.path or fitted.solver.path(fitted.evidence.problem)
        yield "path", fit.path_figure(fitted, path)
        if path.cv_rmse is not None:
            yield "validation", fit.validation_figure(fitted, path)
    if figure := fit.coefficient_figure(fitted):
        yield "coefficients", figure
    if examination is None or points is None:
        return
    yield "residuals", residuals.against_fitted(points)
    if examination.notable and examination.is_of(fitted) and fitted.variance > 0:
        yield "qq", residuals.quantiles(points, fitted.evidence.summary.n)
        yield "scale_location", residuals.scale_location(points)
        yield "leverage", residuals.leverage(points, examination.notable, int(fitted.exact.rank))
