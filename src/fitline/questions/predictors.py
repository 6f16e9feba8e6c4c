"""The fit along each predictor, with the others held, and what a typical change in it does.

A typical change runs between the lowest and the highest point of the fit among the middle 80% of
the rows. For a straight line that is from the 10th percentile to the 90th.
"""

import math
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fitline.base.arrays import Floats, Mask
from fitline.base.errors import FitlineError
from fitline.estimate.fit import Fit
from fitline.formula.functions import inputs
from fitline.formula.terms import Term
from fitline.formula.tree import Node
from fitline.questions.diagnostics.points import InputSample
from fitline.questions.effects import measure
from fitline.questions.grid import Combinations, Grid

MOST_PREDICTORS = 12
MOST_LINES = 6  # levels of a partner
TYPICAL = (0.1, 0.9)


class Change(NamedTuple):
    """An estimate with its interval. NaN stands for undefined."""

    estimate: float
    low: float
    high: float

    def times(self, factor: float) -> Change:
        return Change(*(factor * value for value in self))


class Line(NamedTuple):
    """The fit at each of a predictor's values, with any partner held at one of its own."""

    given: float  # the partner's value, or the number of its level
    combinations: Combinations
    heights: Floats
    points: tuple[Floats, Floats]  # partial residuals: a sampled row's residual, added to the line


@dataclass(frozen=True)
class Predictor:
    grid: Grid
    node: Node
    values: Floats  # in rising order; for a category, the numbers of its levels
    lines: list[Line]
    partner: Node | None  # which has a line for each of some values
    others: list[Node]  # what else it interacts with
    ends: tuple[int, int]  # of the typical change, as places among the values

    @property
    def levels(self) -> list[str]:
        return self.grid.axes[self.node].levels

    def change(self, line: Line, start: int, end: int) -> Change:
        difference = line.combinations.take([end]) - line.combinations.take([start])
        found = measure(self.grid.fit, difference)
        return Change(*(float(found[key][0]) for key in ("estimate", "conf_low", "conf_high")))

    @property
    def changes(self) -> list[Change]:
        return [self.change(line, *self.ends) for line in self.lines]

    @property
    def strength(self) -> float:
        """NaN if the fit does not determine it."""
        sizes = [abs(change.estimate) for change in self.changes if not math.isnan(change.estimate)]
        return float(np.mean(sizes)) if sizes else math.nan


class Ranking(NamedTuple):
    strongest: list[Predictor]  # by falling strength
    undetermined: list[Node]
    total: int  # with those two, and any that were too weak to look at

    def leading(self, most: int, most_lines: int) -> list[Predictor]:
        """The strongest few; fewer, if they have many lines between them."""
        totals = np.cumsum([len(predictor.lines) for predictor in self.strongest[:most]])
        return self.strongest[: np.count_nonzero(totals <= most_lines)]


def rank_predictors(fit: Fit, sample: InputSample | None) -> Ranking:
    try:
        grid = Grid.of(fit, {})
    except FitlineError:  # the summary has no typical value of some input
        nodes = inputs(*(variable.expressions[-1] for variable in fit.recipe.formula.variables))
        return Ranking([], nodes, len(nodes))
    nodes, meetings, found = _by_variance(grid), _meetings(grid), {}
    for node in nodes[:MOST_PREDICTORS]:
        with suppress(FitlineError):  # the formula is undefined on the way, as 1/x is at 0
            found[node] = _predictor(grid, node, meetings, sample)
    strengths = {node: predictor.strength for node, predictor in found.items()}
    known = sorted((n for n in found if not math.isnan(strengths[n])), key=lambda n: -strengths[n])
    unknown = [node for node in nodes[:MOST_PREDICTORS] if node not in known]
    return Ranking([found[node] for node in known], unknown, len(nodes))


def axes_of(grid: Grid, term: Term) -> list[Node]:
    """The predictors that a term is made of."""
    nodes = []
    for variable in term:
        node = variable.expressions[-1]
        nodes += [node] if node in grid.axes else inputs(node)
    return list(dict.fromkeys(nodes))


def _by_variance(grid: Grid) -> list[Node]:
    """The predictors, by how much their terms vary: a ranking that is cheap for a wide model."""
    fit, columns = grid.fit, defaultdict(list)
    first, terms = int(fit.estimate.intercept), fit.recipe.formula.terms
    for column, term in enumerate(fit.design.term_of[first:]):
        for node in axes_of(grid, terms[term]):
            columns[node].append(column)
    slopes, covariance = fit.estimate.coefficients[first:], fit.estimate.moments.covariance
    variances = {n: slopes[k] @ covariance[np.ix_(k, k)] @ slopes[k] for n, k in columns.items()}
    return sorted(variances, key=lambda node: -variances[node])


def _meetings(grid: Grid) -> list[list[Node]]:
    """The predictors that are multiplied together, in each term that the fit makes use of."""
    fit = grid.fit
    meetings: list[list[Node]] = []
    used = np.unique(np.array(fit.design.term_of, int)[fit.estimate.line.slopes != 0])
    for term in (fit.recipe.formula.terms[k] for k in used):
        node = term[0].expressions[-1].bare
        is_sum = node.kind == "chain" and node.text[0] in "+-"
        if is_sum and len(term) == 1 and not term[0].as_factor:
            meetings += map(inputs, node.children)  # those of I(a + b) do not meet
        else:
            meetings.append(axes_of(grid, term))
    return meetings


def _predictor(
    grid: Grid, node: Node, meetings: list[list[Node]], sample: InputSample | None
) -> Predictor:
    met = dict.fromkeys(other for nodes in meetings if node in nodes for other in nodes)
    others = [other for other in met if other != node]
    axis, partners = grid.axes[node], [other for other in others if grid.axes[other].levels]
    if axis.levels:
        values = np.arange(float(len(axis.levels)))
    else:
        span = _typical_span(grid.fit, node, sample)
        values, partners = _values(grid.fit, node, span), partners or others
    partner = next(iter(partners), None)
    lines = [_line(*each, node, values, sample) for each in _split(grid, partner, sample)]
    heights = max((line.heights for line in lines), key=_swing)
    if axis.levels:
        ends = _typical_levels(heights, axis.shares)
    else:
        ends = _typical_values(heights, (values >= span[0]) & (values <= span[1]))
    others = [other for other in others if other != partner]
    return Predictor(grid, node, values, lines, partner, others, ends)


def _typical_span(fit: Fit, node: Node, sample: InputSample | None) -> tuple[float, float]:
    """Round numbers near the percentiles. Without rows, halfway from the mean to each end."""
    least, most = map(float, fit.sample.range(node.title))
    mean = fit.sample.mean(node.title)
    low, high = (least + mean) / 2, (mean + most) / 2
    if sample is not None and len(sample.residuals):
        low, high = map(float, np.quantile(sample.columns[node.title], TYPICAL, method="nearest"))
    if low < high:
        low, high = (_rounded(end, min(high - low, abs(end))) for end in (low, high))
        low, high = max(low, least), min(high, most)
    return (low, high) if low < high else (least, most)


def _rounded(value: float, size: float) -> float:
    return round(value, 1 - math.floor(math.log10(size))) if size else value


def _values(fit: Fit, node: Node, span: tuple[float, float]) -> Floats:
    least, most = map(float, fit.sample.range(node.title))
    values = [np.linspace(least, most, 60), np.linspace(*span, 41)]
    if 0 < 20 * least < most:  # a logarithm bends most near zero
        values.append(np.geomspace(least, most, 20))
    return np.unique(np.concatenate(values))


def _split(
    grid: Grid, partner: Node | None, sample: InputSample | None
) -> list[tuple[Grid, float, Mask | slice]]:
    """For each line: its grid, its partner's value, and the sampled rows that go with it."""
    if partner is None:
        return [(grid, math.nan, slice(None))]
    column = sample.columns[partner.title] if sample else np.empty(0)
    if grid.axes[partner].levels:
        commonest = np.sort(np.argsort(-grid.axes[partner].shares, kind="stable")[:MOST_LINES])
        return [(grid.at_level(partner, k), k, column == k) for k in commonest.tolist()]
    low, high = _typical_span(grid.fit, partner, sample)
    lower = column < (low + high) / 2
    return [
        (grid.along(partner, np.array([value])), value, own)
        for value, own in ((low, lower), (high, ~lower))
    ]


def _line(
    grid: Grid,
    given: float,
    own: Mask | slice,
    node: Node,
    values: Floats,
    sample: InputSample | None,
) -> Line:
    x, residuals = np.empty((2, 0))
    if sample is not None:
        x, residuals = sample.columns[node.title][own], sample.residuals[own]
    places = x.astype(int) if grid.axes[node].levels else len(values) + np.arange(len(x))
    if not grid.axes[node].levels:
        grid = grid.along(node, np.append(values, x))
    each, estimate = grid.average(by=node), grid.fit.estimate
    heights = estimate.line.rise(each.x.T) + each.offset + estimate.line.height
    heights = np.where(estimate.determines(each.x), heights, np.nan)
    drawn = np.arange(len(values))
    return Line(given, each.take(drawn), heights[drawn], (x, heights[places] + residuals))


def _swing(heights: Floats) -> float:
    return float(np.nan_to_num(np.fmax.reduce(heights) - np.fmin.reduce(heights), nan=-1.0))


def _typical_values(heights: Floats, typical: Mask) -> tuple[int, int]:
    """The ends of the typical values, unless the fit turns between them."""
    places = np.flatnonzero(typical)
    heights = heights[places]
    if not np.ptp(heights) > 1.1 * abs(heights[-1] - heights[0]):
        return int(places[0]), int(places[-1])
    start, end = sorted(places[[heights.argmin(), heights.argmax()]].tolist())
    return start, end


def _typical_levels(heights: Floats, shares: Floats) -> tuple[int, int]:
    """A low level and a high one: where the percentiles fall, with rows ranked by their level."""
    order = np.argsort(heights, kind="stable")[: np.count_nonzero(~np.isnan(heights))]
    if len(heights) == 2 or len(order) < 2:
        return 0, len(heights) - 1
    start, end = np.searchsorted(np.cumsum(shares[order]) / shares[order].sum(), TYPICAL)
    if start == end:
        start, end = 0, -1
    return int(order[start]), int(order[end])
