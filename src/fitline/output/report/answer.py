"""What the fit says, in rounded sentences and in the data's own words."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from fitline.base.arrays import Floats
from fitline.base.errors import count
from fitline.estimate.fit import Fit
from fitline.formula.functions import is_date_part
from fitline.formula.terms import label
from fitline.formula.tree import Node
from fitline.output.plots.labels import (
    Response,
    decimals,
    distinct,
    fitted,
    is_date,
    name_of,
    rounded,
    value_of,
)
from fitline.questions.diagnostics.statistics import Tests
from fitline.questions.grid import Grid
from fitline.questions.predictors import Change, Predictor, Ranking, axes_of

MOST_STATEMENTS, MOST_AMOUNTS = 5, 14
MOST_COMPARED = 5  # levels, each with the baseline
NAME, SHORT_NAME = 100, 20  # letters
PERIODS = {"year": 365.25, "month": 365.25 / 12, "day": 1, "hour": 1 / 24, "minute": 1 / 1_440}


class Amount(NamedTuple):
    words: str  # "3.07 higher"
    range: str = ""  # "2.80 to 3.34"
    where: str = ""


class Statement(NamedTuple):
    """A sentence, which ends in any one amount or else leads to a list of them."""

    lead: str
    amounts: tuple[Amount, ...] = ()
    remark: str = ""


def statements(fit: Fit, ranking: Ranking, tests: Tests) -> list[Statement]:
    """For the strongest predictors, the strongest first."""
    unused = [each.node for each in ranking.strongest if _is_flat(each)]
    said = [
        _of_category(each, tests) if each.levels else _of_number(each)
        for each in ranking.leading(MOST_STATEMENTS, MOST_AMOUNTS)
        if each.node not in unused
    ]
    rest = ranking.total - len(said) - len(unused) - len(ranking.undetermined)
    if unused:
        said.append(Statement(f"The fit does not change with {_names(unused, 'or')}."))
    if ranking.undetermined:
        held = "the other predictors held at typical values"
        if fit.estimate.absorption is not None:
            held = "the absorbed effects and the other predictors held equal"
        names = _names(ranking.undetermined, "or")
        said.append(
            Statement(
                f"No effect can be given for {names}: the fit does not determine one with {held}."
            )
        )
    if rest:
        said.append(Statement(f"This list leaves out {count(rest, 'more predictor')}."))
    return said or [Statement("The model fits no predictor, only a constant.")]


def _name(node: Node) -> str:
    return fitted(name_of(node), NAME)


def _names(nodes: list[Node], joint: str = "and") -> str:
    names = distinct([name_of(node) for node in nodes[:8]], NAME)
    if len(nodes) > 8:
        names.append(f"{len(nodes) - 8:,} more")
    return f" {joint} ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _subject(fit: Fit) -> str:
    name = fitted(Response.of(fit).name, NAME)
    return f"the {fit.solver.centre} of {name}" if fit.estimate.has_own_errors else name


def _noise(fit: Fit) -> float:
    """A change in the response that is no more than rounding."""
    return 1e-10 * math.sqrt(fit.estimate.moments.covariance[-1, -1])


def _is_flat(predictor: Predictor) -> bool:
    return all(np.ptp(line.heights) <= _noise(predictor.grid.fit) for line in predictor.lines)


def _of_number(predictor: Predictor) -> Statement:
    fit, name, x = predictor.grid.fit, _name(predictor.node), predictor.values
    start, end = (float(x[k]) for k in predictor.ends)
    first, last = (value_of(predictor.grid, predictor.node, value) for value in (start, end))
    opening, share, remark = f"As {name} goes from {first} to {last}", 1.0, ""
    if _is_straight(predictor, x):
        if (x[0], x[-1]) != (start, end) or end - start != 1:  # or else it is a yes or a no
            words, step = _step(fit, predictor.node, end - start)
            opening, share = f"For each {words}", step / (end - start)
    elif x[0] > 0 and _is_straight(predictor, np.log(x)):
        ratio, verb = (2.0, "doubles") if end >= 2 * start else (1.1, "rises by 10%")
        opening, share = f"Each time {name} {verb}", math.log(ratio, end / start)
    else:
        remark = _bend(predictor)
    changes = [change.times(share) for change in predictor.changes]
    return _statement(predictor, opening, changes, remark)


def _is_straight(predictor: Predictor, x: Floats) -> bool:
    """Whether every line is straight in x. The height at which one lies may be undetermined."""
    slopes, along = predictor.grid.fit.estimate.line.slopes, (x - x[0]) / (x[-1] - x[0])
    for line in predictor.lines:
        rows, offset = line.combinations - line.combinations.take([0])
        rises = rows @ slopes + offset
        if np.abs(rises - along * rises[-1]).max() > 1e-6 * np.ptp(rises):
            return False
    return True


def _step(fit: Fit, node: Node, span: float) -> tuple[str, float]:
    """A round amount of a predictor that suits its span, in words and as a number."""
    if is_date(fit, node.title):
        period = next((name for name, days in PERIODS.items() if span >= 2 * days), "minute")
        several = sum(is_date(fit, name) for name in fit.recipe.formula.predictors) > 1
        return f"{period} that passes" + (f" in {_name(node)}" if several else ""), PERIODS[period]
    if is_date_part(node) or 1 <= span < 500:
        return f"extra unit of {_name(node)}", 1.0
    places = decimals(span / 2, 1)
    return f"extra {rounded(10.0**-places, places)} of {_name(node)}", 10.0**-places


def _bend(predictor: Predictor) -> str:
    heights, turns = predictor.lines[0].heights, []
    if len(predictor.lines) == 1 and not np.isnan(heights).any():
        for word, signed in (("lowest", -heights), ("highest", heights)):
            if signed.max() > max(signed[0], signed[-1]) + 0.05 * np.ptp(heights):
                turn = value_of(predictor.grid, predictor.node, predictor.values[signed.argmax()])
                turns.append(f"{word} near {turn}")
    if turns:
        return f"The fit is not a straight line: it is {' and '.join(turns)}."
    return "The fit is not a straight line, so other stretches differ."


def _of_category(predictor: Predictor, tests: Tests) -> Statement:
    grid, node, size = predictor.grid, predictor.node, len(predictor.levels)
    fit, name = grid.fit, _name(node)
    if size > 2 and _is_chance(predictor, tests):  # the widest of many gaps would look real
        return Statement(
            f"Between the {size:,} levels of {name}, {_subject(fit)} differs no more than chance "
            "would make it."
        )
    if predictor.partner is None and 2 < size <= MOST_COMPARED:
        places, (line,) = _places(grid, node, range(size)), predictor.lines
        amounts = (_amount(fit, predictor.change(line, 0, k), places[k]) for k in range(1, size))
        baseline = fitted(value_of(grid, node, 0), NAME)
        lead = f"Compared with where {name} is {baseline}, {_subject(fit)} is"
        return Statement(lead, tuple(amounts), _held(predictor))
    first, last = distinct([value_of(grid, node, k) for k in predictor.ends], NAME)
    opening = f"Where {name} is {last} rather than {first}"
    which = "a high and a low one" if predictor.partner is None else "two"
    remark = f"These are {which} of its {size:,} levels." if size > 2 else ""
    return _statement(predictor, opening, predictor.changes, remark)


def _is_chance(predictor: Predictor, tests: Tests) -> bool:
    """Whether every term that the predictor is in fails its F test."""
    grid, p = predictor.grid, {test["term"]: test["p"] for test in tests.term_tests}
    terms = (t for t in grid.fit.recipe.formula.terms if predictor.node in axes_of(grid, t))
    return all((p.get(label(term)) or 0.0) > 1 - grid.fit.level for term in terms)


def _statement(predictor: Predictor, opening: str, changes: list[Change], remark: str) -> Statement:
    """With an amount for each line."""
    grid, partner, places, remarks = predictor.grid, predictor.partner, [""], [remark]
    if partner is not None:
        places = _places(grid, partner, [line.given for line in predictor.lines])
        if len(places) < (size := len(grid.axes[partner].levels)):
            remarks.append(
                f"Those are the {len(places)} commonest of the {size:,} levels of {_name(partner)}."
            )
    amounts = tuple(_amount(grid.fit, *each) for each in zip(changes, places, strict=True))
    remark = " ".join(filter(None, [*remarks, _held(predictor)]))
    return Statement(f"{opening}, {_subject(grid.fit)} is", amounts, remark)


def _places(grid: Grid, node: Node, values: Iterable[float]) -> list[str]:
    """A long name is not repeated before each level that has words of its own."""
    name, shown = _name(node), distinct([value_of(grid, node, value) for value in values], NAME)
    if len(name) > SHORT_NAME and grid.axes[node].levels and min(map(len, shown)) > 5:
        return [f"for {level}" for level in shown]
    return [f"where {name} is {value}" for value in shown]


def _held(predictor: Predictor) -> str:
    """Where the predictors that this one interacts with were put."""
    grid, others = predictor.grid, predictor.others
    if not others:
        return ""
    if len(others) > 1:
        return f"That depends on {_names(others)}, and is for their averages."
    if grid.axes[others[0]].levels:
        return f"That depends on {_names(others)}, and is an average over its levels."
    mean = value_of(grid, others[0], float(grid.axes[others[0]].values[0]))
    return f"That is at the mean {_names(others)} of {mean}, and changes with it."


def _amount(fit: Fit, change: Change, where: str) -> Amount:
    if math.isnan(change.estimate):
        return Amount("undetermined", "", where)
    if abs(change.estimate) <= _noise(fit):
        return Amount("the same", "", where)
    base, unit = Response.of(fit).base, ""
    down, up = "lower", "higher"
    if base is not None:
        change, unit = Change(*(100 * _excess(base, value) for value in change)), "%"
    elif is_date(fit, Response.of(fit).name):
        unit, down, up = " days", "earlier", "later"
    estimate, low, high = change
    places = decimals(abs(estimate), 3)
    if high - low > 1e-5 * abs(estimate):  # no digit that the range makes idle, but some of its own
        places = max(min(places, decimals((high - low) / 2, 2)), decimals((high - low) / 2, 1))

    def size(value: float) -> str:
        least = decimals(abs(value), 1)  # so that nothing is rounded to zero
        return rounded(abs(value), max(places, least), zeros=high - low > 0) + unit

    if low <= 0 <= high:
        return Amount("not clearly different", f"{size(low)} {down} to {size(high)} {up}", where)
    words = f"{size(estimate)} {down if estimate < 0 else up}"
    near, far = (size(end) for end in sorted((low, high), key=abs))
    return Amount(words, f"{near} to {far}" if low < high and near != far else "", where)


def _excess(base: float, exponent: float) -> float:
    return math.expm1(min(exponent * math.log(base), 700.0))
