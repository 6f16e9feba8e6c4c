"""Several responses that were summarised in one pass."""

from dataclasses import replace

from fitline.base.arrays import Floats
from fitline.fitted import Evidence
from fitline.fitting import require_scale
from fitline.solvers.least_squares import shortest


def shortest_coefficients(evidence: Evidence) -> Floats:
    """A row for each response, all from one factorisation. Collinear columns share their effect."""
    summary, problem = evidence.summary, evidence.problem
    require_scale(evidence.recipe, summary.low, summary.high, summary.gram.weight)
    return shortest(problem.moments, problem.exact, free_intercept=True)


def split(evidence: Evidence) -> list[Evidence]:
    """The evidence on each response alone. The columns must be plain numbers."""
    recipe, formula = evidence.recipe, evidence.recipe.formula
    if len(formula.responses) == 1:
        return [evidence]
    size, right, parts = len(formula.predictors), formula.text.partition(" ~ ")[2], []
    for k, response in enumerate(formula.responses, size):
        own = replace(formula, text=f"{response} ~ {right}", responses=(response,))
        meanings = {name: recipe.meanings[name] for name in (*own.columns, recipe.weights) if name}
        kept = [*range(size), k]
        summary, *folds = (
            each.select(kept, kept, []) for each in (evidence.summary, *evidence.folds)
        )
        parts.append(Evidence(replace(recipe, formula=own, meanings=meanings), summary, folds))
    return parts
