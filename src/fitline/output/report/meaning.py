"""What each coefficient means, in the data's own words."""

import math
from itertools import islice

from fitline.estimate.fit import Fit
from fitline.formula.functions import function_of
from fitline.formula.terms import Term
from fitline.formula.tree import Node
from fitline.output.results import FitResult
from fitline.output.text import number
from fitline.summary.block import Cell

MOST_SENTENCES = 40


def explain(fit: Fit, result: FitResult) -> list[str]:
    design, terms = fit.design, fit.recipe.formula.terms
    columns = [0, *design.columns] if fit.estimate.intercept else design.columns
    rows = zip(
        design.names, columns, design.term_of, result["coefficients"], result["p"], strict=True
    )
    sentences = []
    for name, column, index, value, p in islice(rows, MOST_SENTENCES):
        if value is None:
            sentences.append(f"{name} adds nothing that the earlier terms do not say.")
        elif index < 0:
            sentences.append(_intercept(fit, value))
        else:
            alone = fit.recipe.formula.stands_alone[index]
            sentence = _slope(fit, name, column, terms[index], value, alone)
            doubt = " The data cannot tell this from no effect." if p and p > 1 - fit.level else ""
            sentences.append(sentence + doubt)
    return sentences


def _words(node: Node) -> str:
    return node.text if node.kind == "name" else str(node)


def _logged(node: Node) -> float | None:
    """The base, if this is the logarithm of a column."""
    base = function_of(node).log_base
    return base if base and node.children[0].kind == "name" else None


def _change(fit: Fit, amount: float) -> str:
    response = fit.recipe.formula.response
    side, base = "lower" if amount < 0 else "higher", _logged(response)
    if base and abs(amount) < 50:
        return f"{response.children[0].text} is {number(abs(100 * (base**amount - 1)), 3)}% {side}"
    return f"{_words(response)} is {number(abs(amount), 4)} {side}"


def _intercept(fit: Fit, value: float) -> str:
    recipe, levels = fit.recipe, fit.design.levels
    numeric = [v for v in recipe.formula.variables if not recipe.is_factor(v)]
    conditions = [f"{name} is {known[0]}" for name, known in islice(levels.items(), 5)]
    if numeric:
        what = _words(numeric[0].expressions[0]) if len(numeric) == 1 else "every numeric term"
        conditions.insert(0, f"{what} is 0")
    where = f"Where {' and '.join(conditions)}, the" if conditions else "The"
    ranges = [fit.sample.range(v.column) for v in numeric if v.column is not None]
    outside = ""
    if any(not low <= 0 <= high for low, high in ranges):
        outside = " That lies outside the data, so it only anchors the fit."
    return f"{where} expected {_words(recipe.formula.response)} is {number(value, 4)}.{outside}"


def _slope(fit: Fit, name: str, column: int | Cell, term: Term, value: float, alone: bool) -> str:
    formula = fit.recipe.formula
    if len(term) > 1:
        parts = " and ".join(variable.label for variable in term)
        return (
            f"{name} adds {number(value, 4)} for each unit of it: the effects of {parts} depend "
            "on each other."
        )
    (variable,) = term
    others = ", other things being equal." if len(formula.terms) > 1 else "."
    if isinstance(column, Cell):
        level, baseline = column.levels[0], fit.design.levels[variable.label][0]
        if Cell(column.slot, (baseline,)) in fit.design.columns:
            return f"Where {variable.label} is {level}, the fit starts from {number(value, 4)}."
        ending = others if alone else ", where the terms that it interacts with are 0."
        return (
            f"Where {variable.label} is {level} rather than {baseline}, "
            f"{_change(fit, value)}{ending}"
        )
    node = variable.expressions[0]
    if not alone or len(variable.expressions) > 1:
        return (
            f"{name} has the coefficient {number(value, 4)}. Other terms move with it, so read "
            "them together, or from the picture."
        )
    if base := _logged(node):
        return (
            f"Each time {node.children[0].text} doubles, "
            f"{_change(fit, value * math.log(2, base))}{others}"
        )
    dated = variable.column and fit.recipe.meanings[variable.column].kind == "date"
    return (
        f"For each extra {'day' if dated else 'unit'} of {_words(node)}, "
        f"{_change(fit, value)}{others}"
    )
