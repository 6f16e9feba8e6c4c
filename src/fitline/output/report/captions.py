"""How far the fit can be trusted, and the words under each picture. Each is of this very model."""

import math
from typing import NamedTuple

from fitline.design.recipe import Role
from fitline.estimate.fit import Fit
from fitline.output.notes import scatter_notes
from fitline.output.plots.fit import MOST_PATHS, bands
from fitline.output.plots.labels import Response, decimals, fitted, is_date, name_of, rounded
from fitline.output.results import FitResult
from fitline.questions.diagnostics.findings import Check
from fitline.questions.diagnostics.points import DENSITY_FROM, Points
from fitline.questions.predictors import Predictor, Ranking
from fitline.solvers.quantile import Quantile

FEW_CLUSTERS = 20
MANY_GAPS = 0.1  # of the rows


class Topic(NamedTuple):
    question: str
    picture: str | None
    if_fine: str


TOPICS: dict[Check, Topic] = {
    "shape": Topic("Is the shape right?", "residuals", "The residuals show no clear curve."),
    "spread": Topic(
        "Is the spread even?", "scale_location", "The residuals show no clear trend in their size."
    ),
    "tails": Topic(
        "Are there outliers?", "qq", "No residual stands far out, nor is a tail clearly heavy."
    ),
    "influence": Topic(
        "Do a few rows decide?", "leverage", "No row was found to decide the fit alone."
    ),
    "signal": Topic(
        "Is it more than chance?", "fit", "The predictors explain more than noise would."
    ),
    "instruments": Topic("Are the instruments strong?", None, "Each first-stage F is 10 or more."),
    "scatter": Topic(
        "Can the stated errors be believed?", None, "The rows scatter about as much as they say."
    ),
    "order": Topic("Are the rows independent?", None, "A residual says little of the next one."),
    "overlap": Topic(
        "Are the predictors distinct?", None, "None was found to nearly duplicate others."
    ),
}


class Figure(NamedTuple):
    value: str
    meaning: str


def accuracy(fit: Fit, result: FitResult) -> list[Figure]:
    """The typical error, and the share that is explained."""
    estimate, response = fit.estimate, Response.of(fit)
    error, rows = math.sqrt(result["mse"]), "on the rows that were fitted"
    if isinstance(fit.solver, Quantile) and fit.solver.q != 0.5:
        what = "of rows like these should lie at or below the fit, which is not their middle."
        return [Figure(f"{100 * fit.solver.q:g}%", what)]
    if "scale" in result:
        error = result["scale"] / math.sqrt(estimate.moments.weight / estimate.n)
        rows = "outliers aside"
    elif "loss" in result:
        error = 2 * result["loss"]  # the mean absolute error
    elif fit.solution.cv_rmse is not None:
        error, rows = fit.solution.cv_rmse, "on rows that were held out"
    elif estimate.is_least_squares and estimate.df_residual > 0:
        error, rows = error * math.sqrt(estimate.n / estimate.df_residual), "for rows like these"
    if fit.recipe.weights is not None:
        rows += ", counting each by its weight"
    value = f"± {_two_digits(error)}" + (" days" if is_date(fit, response.name) else "")
    if response.base is not None:
        ratio = math.exp(min(error * math.log(response.base), 700.0))
        value = f"A factor of {_two_digits(ratio)}"
        if ratio < 1.3:
            value = f"± {_two_digits(100 * (ratio - 1))}%"
    name = fitted(response.name, 60)
    figures = [Figure(value, f"is how far off a prediction of {name} typically is, {rows}.")]
    if not error:
        share = "most rows that were" if estimate.rss else "every row that was"
        figures = [Figure("0", f"is the error on {share} fitted.")]
    if estimate.is_instrumented:  # which does not try to explain the most
        return figures
    if result["r_squared"] is not None and estimate.rank > estimate.intercept:
        figures.append(_explained(fit, result["r_squared"], result["adj_r_squared"]))
    if (within := result.get("within_r_squared")) is not None and within >= 0:
        what = "of what the absorbed effects leave is explained by the predictors."
        figures.append(Figure("Over 99%" if within > 0.99 else f"{within:.0%}", what))
    return figures


def _two_digits(value: float) -> str:
    return rounded(value, decimals(value, 2), zeros=True)


def _explained(fit: Fit, share: float, adjusted: float | None) -> Figure:
    formula = fit.recipe.formula
    what = f"of the variation in {fitted(formula.response.title, 60)}"
    if formula.offsets:
        what += ", less the offset,"
    if not (formula.intercept or formula.absorbed):
        what += " about zero"
    if share < -1e-9:
        return Figure("None", f"{what} is explained: the fit does worse than a flat line.")
    allowing = ""
    if adjusted is not None and share - adjusted > 0.03:
        allowing = f", or {max(adjusted, 0):.0%} allowing for the number of coefficients"
    value = "Over 99%" if share > 0.99 and fit.estimate.rss else f"{abs(share):.0%}"
    return Figure(value, f"{what} is explained{allowing}.")


def cautions(fit: Fit, result: FitResult) -> list[str]:
    """What comes of the data and the method, whatever the residuals show."""
    said: list[str] = []
    dropped, read = result["n_missing"], result["n_missing"] + result["n"]
    if dropped > MANY_GAPS * read:
        said.append(f"Gaps cost {dropped:,} of the {read:,} rows, which may differ from the rest.")
    if fit.solution.descent and not fit.estimate.is_least_squares:
        said += fit.solution.notes
        said.append("The figures here are of where descent stopped, and so have no ranges.")
    elif fit.solution.alpha:
        said.append("The penalty pulls the fit towards no effect, so its figures have no ranges.")
    elif fit.estimate.has_own_errors:
        said += fit.solution.notes
    elif not fit.estimate.is_least_squares:
        said.append(f"A fit by {fit.solver.title} gives no ranges.")
    if fit.estimate.errors_are_known:
        said += scatter_notes(fit, result)
    if fit.estimate.is_instrumented:
        said.append(
            "The figures hold only if the instruments bear on the response through nothing but the "
            "predictors that they stand in for. The data cannot show that."
        )
    if fit.covariance.name == "cluster" and fit.covariance.df + 1 < FEW_CLUSTERS:
        said.append(
            f"The ranges rest on only {fit.covariance.df + 1} clusters, and may be too narrow."
        )
    for name in fit.recipe.roles.get(Role.CLUSTER, ()):
        if any(v.column == name and fit.recipe.is_factor(v) for v in fit.recipe.formula.variables):
            said.append(f"Each level of {name} is one cluster, so its ranges are too narrow.")
    return said


def has_ranges(predictor: Predictor) -> bool:
    return any(change.low < change.high for change in predictor.changes)


def of_importance(fit: Fit, ranking: Ranking) -> str:
    predictors = ranking.strongest
    said = ["Each bar is what the fit does over a predictor's usual range."]
    if any(predictor.partner for predictor in predictors):
        said.append("Bars of several colours are for the values of a predictor it interacts with.")
    if any(map(has_ranges, predictors)):
        said.append(f"The thin lines are {100 * fit.level:g}% intervals.")
    return " ".join(said)


def of_effect(fit: Fit, predictor: Predictor, points: Points) -> str:
    said, rows, partner = "The fit", "the rows", predictor.partner
    if partner is not None:
        size, shown = len(predictor.grid.axes[partner].levels), len(predictor.lines)
        some = f"the {shown} commonest levels of " if shown < size else ""
        said += f" by {some}{fitted(name_of(partner), 60)}"
    if has_ranges(predictor):
        said += f", with {100 * fit.level:g}% {'intervals' if predictor.levels else 'bands'}"
        if fit.estimate.absorption is not None:
            said += " for the change from a typical row"
    if len(points.inputs.residuals) < fit.estimate.n:
        rows = "a sample of the rows"
    # Levels of a partner have lines of their own, so only what is held calls for an adjustment.
    held = len(predictor.grid.axes) - 1 - bool(partner and predictor.grid.axes[partner].levels)
    adjusted = ", adjusted to typical values of the other predictors" if held else ""
    if fit.estimate.absorption is not None:
        adjusted = f", less their absorbed effects{' and ' + adjusted[2:] if held else ''}"
    return f"{said}. The dots are {rows}{adjusted}."


def of_curve(fit: Fit, x: str) -> str:
    said, drawn = "The rows, and the fit through them.", bands(fit, x)
    if fit.estimate.errors_are_known and fit.estimate.n < DENSITY_FROM:
        said += " Each bar reaches one stated standard deviation either way."
    if "confidence" in drawn:
        band = "dark band" if "prediction" in drawn else "band"
        said += f" The {band} is where the true line lies, with {100 * fit.level:g}% confidence."
    if "prediction" in drawn:
        said += f" The pale one should hold {100 * fit.level:g}% of new rows."
    return said


def of_method(fit: Fit) -> dict[str, str]:
    """By the name of the picture."""
    stochastic = " A stochastic run levels off at its noise." if fit.solver.needs_rows else ""
    many = len(fit.design.names) - fit.estimate.intercept > MOST_PATHS
    which = f"one of the {MOST_PATHS} largest coefficients" if many else "a coefficient"
    return {
        "gap": "Where the fall is straight, each epoch removes the same share of what is left."
        + stochastic,
        "path": f"Each line is {which}. The dashed line is the penalty that was used.",
        "validation": "The dashed line is the penalty that was used. The lower the curve, the "
        "better the fit predicts rows that it did not see.",
    }
