"""Which pictures a fit gets."""

import base64
from collections.abc import Iterator

from matplotlib.figure import Figure

from fitline.estimate.fit import Fit
from fitline.output.plots import descent, residuals
from fitline.output.plots.canvas import as_png
from fitline.output.plots.fit import coefficient_figure, fit_figure, path_figure, validation_figure
from fitline.questions.diagnostics.examine import ResidualSums


class Figures(dict[str, Figure]):
    """Matplotlib figures by name. A notebook shows them all."""

    def _repr_html_(self) -> str:
        images = []
        for name, figure in self.items():
            png = base64.b64encode(as_png(figure, 100)).decode()
            images.append(f'<img src="data:image/png;base64,{png}" alt="{name}" width="480">')
        return "\n".join(images)


def draw(fit: Fit, sums: ResidualSums | None) -> Iterator[tuple[str, Figure]]:
    """Each picture with its name. Without a pass over the residuals, those that need no rows."""
    points, estimate = sums.points if sums else None, fit.estimate
    history = fit.solution.descent
    if history and history.diverged:  # there is no fit to draw or to check
        yield from descent.divergence(fit, history, points)
        return
    if figure := fit_figure(fit, points):
        yield "fit", figure
    if history:
        yield from descent.course(fit, history)
    if fit.solution.alpha and (path := fit.solution.path or fit.solver.path(fit.problem)):
        yield "path", path_figure(fit, path)
        if path.cv_rmse is not None:
            yield "validation", validation_figure(fit, path)
    if figure := coefficient_figure(fit):
        yield "coefficients", figure
    if sums is None or points is None:
        return
    yield "residuals", residuals.against_fitted(points)
    if sums.influential and sums.are_of(estimate) and estimate.variance > 0:
        yield "qq", residuals.quantiles(points, estimate.n)
        yield "scale_location", residuals.scale_location(points)
        yield "leverage", residuals.leverage(points, sums.influential, int(estimate.rank))
