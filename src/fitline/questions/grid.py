"""The typical case of a fit: numbers held at their means, and each category spread by its shares.

It is the reference grid of R's emmeans, with outer weights. The grid is never built whole, since
each term needs only the categories that it uses.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from fitline.base.arrays import Floats, Integers
from fitline.base.errors import FitlineError, listing, quote, suggest
from fitline.design.arrays import reopen
from fitline.design.baselines import find_level, is_named
from fitline.design.evaluation import Evaluator, Slot
from fitline.design.recipe import Role
from fitline.design.rows import Rows
from fitline.estimate.fit import Fit
from fitline.formula import tree
from fitline.formula.dates import part_of
from fitline.formula.functions import inputs, is_date_part
from fitline.formula.terms import Variable
from fitline.formula.tree import Node
from fitline.questions import derivatives
from fitline.sources.batch import BOOLEAN_LEVELS, Labels, Locator, Meaning, Readers
from fitline.summary.levels import require_room


class Axis(NamedTuple):
    """The values that an input takes, and the share of the rows that each stands for."""

    values: Any  # numbers, or Labels
    shares: Floats
    levels: list[str]  # their names, for a category


class Combinations(NamedTuple):
    """Rows of weights on the design's columns, less their origin, and any offset to add."""

    x: Floats
    offset: Floats

    def __sub__(self, other: Combinations) -> Combinations:
        return Combinations(self.x - other.x, self.offset - other.offset)

    def take(self, rows: Any) -> Combinations:
        return Combinations(self.x[rows], self.offset[rows])


@dataclass(frozen=True)
class Grid:
    fit: Fit
    axes: dict[Node, Axis]  # for each input, and each computed factor that they leave open
    anchor: Combinations | None = None  # what is taken from every prediction

    @staticmethod
    def of(fit: Fit, at: Mapping[str, Any]) -> Grid:
        """`at` holds some columns where the user puts them."""
        recipe, chosen = fit.recipe, _read_choices(fit, at)
        factors = list(filter(recipe.is_factor, recipe.formula.variables))
        numeric = [v.expressions[-1] for v in recipe.formula.variables if v not in factors]
        axes = {f.expressions[0]: _category(fit, f) for f in factors if _is_input(f.expressions[0])}
        for node in inputs(*numeric, *recipe.formula.offsets):
            if node not in axes:
                known = node.title in recipe.range_index
                axes[node] = _held(fit.sample.mean(node.title) if known else np.nan)
        for node, value in chosen.items():
            axes[node] = _pinned(axes.get(node), value, node.title)
        for factor in factors:
            if not axes.keys() >= {*inputs(*factor.expressions)}:
                axes[factor.expressions[0]] = _category(fit, factor)
        if lacking := [node.title for node, axis in axes.items() if _is_unknown(axis)]:
            raise FitlineError(
                f"The model does not keep a typical value of {listing(lacking)}. Choose one with "
                "--at NAME=VALUE, or fit the model again if it was saved by an earlier fitline."
            )
        return Grid(fit, axes)._anchored()

    def _anchored(self) -> Grid:
        """Absorbed effects have no errors, so heights are then measured from the typical case."""
        estimate = self.fit.estimate
        if estimate.absorption is None:
            return self
        typical, means = self.average().x, estimate.absorption.means
        height = means[-1] + (typical - means[: typical.shape[1]]) @ estimate.coefficients
        return replace(self, anchor=Combinations(typical, -height))

    @property
    def categories(self) -> list[Node]:
        return [node for node, axis in self.axes.items() if axis.levels]

    @property
    def numbers(self) -> list[Node]:
        """The inputs that have a slope."""
        parts = (node for slot, _ in self._slots() for node in slot.product)
        sloped = inputs(*(node for node in parts if not node.is_condition))
        held = {node: axis for node, axis in self.axes.items() if not axis.levels}
        return [n for n in held if n in sloped and not isinstance(held[n].values, Labels)]

    def along(self, node: Node, values: Floats) -> Grid:
        """With a numeric input at each of some values, which `by` can then tell apart."""
        axis = Axis(values, np.full(len(values), 1 / len(values)), [])
        return replace(self, axes=self.axes | {node: axis})

    def at_level(self, node: Node, level: int) -> Grid:
        axis = self.axes[node]
        axis = axis._replace(shares=(np.arange(len(axis.shares)) == level).astype(float))
        return replace(self, axes=self.axes | {node: axis})

    def partners(self, node: Node) -> list[Node]:
        """The categories on which the effect of an input depends."""
        together = (self._axes_of(slot) for slot, _ in self._slots())
        met = {other for nodes in together if node in nodes for other in nodes}
        return [other for other in self.categories if other in met and other != node]

    def average(self, by: Node | None = None, slope_of: Node | None = None) -> Combinations:
        """The mean prediction, or its slope: in all, or else for each value along an axis."""
        design, origin = self.fit.design, self.fit.estimate.moments.origin
        size, count = len(design.names), 1 if by is None else len(self.axes[by].shares)
        # Beyond the design's columns lie one for the offset, and one for levels that have none.
        common, own = np.zeros(size + 2), np.zeros((count, size + 2))
        if slope_of is None and design.recipe.formula.intercept:
            common[0] = 1.0
        for slot, place in self._slots():
            nodes = self._axes_of(slot)
            if slope_of is not None and slope_of not in nodes:
                continue
            codes, shares = self._cross(nodes, by)
            values = self._evaluator(codes, len(shares))
            columns = np.full(len(shares), place)
            if slot.factors:
                cells = values.indicators(place, slot._replace(product=()))
                columns = np.array([design.position.get(c, -1) for c in cells.cells])[cells.codes]
            if slope_of is not None:
                terms = derivatives.of_product(values, slot.product, slope_of)
            elif slot.product:
                terms = (values.product(slot.product) - np.append(origin, [0, 0])[columns]).hi
            else:
                terms = 1.0
            if by in codes:
                np.add.at(own, (codes[by], columns), shares * terms)
            else:
                np.add.at(common, columns, shares * terms)
        own += common
        found = Combinations(own[:, :size], own[:, size])
        return found - self.anchor if self.anchor and slope_of is None else found

    def _slots(self) -> Iterator[tuple[Slot, int]]:
        """Each with its number among the slots or, if it has no factors, its column."""
        design = self.fit.design
        for k, product in enumerate(design.recipe.term_products):
            yield Slot((), product), design.position[1 + k]
        for offset in design.recipe.formula.offsets:
            yield Slot((), (offset,)), len(design.names)
        for k, slot in enumerate(design.recipe.term_slots):
            yield slot, k

    def _axes_of(self, slot: Slot) -> list[Node]:
        nodes = [factor.expressions[0] for factor in slot.factors]
        own = [node for node in nodes if node in self.axes]
        others = inputs(*(node for node in nodes if node not in own), *slot.product)
        return list(dict.fromkeys(own + others))

    def _cross(self, nodes: list[Node], by: Node | None) -> tuple[dict[Node, Integers], Floats]:
        """Every combination of some axes, and its share within its place along `by`."""
        shape = [len(self.axes[node].shares) for node in nodes]
        require_room(math.prod(n for node, n in zip(nodes, shape, strict=True) if node != by))
        places = np.indices(shape).reshape(len(shape), -1)
        codes: dict[Node, Integers] = dict(zip(nodes, places, strict=True))
        shares = np.ones(math.prod(shape))
        for node in nodes:
            if node != by:
                shares *= self.axes[node].shares[codes[node]]
        return codes, shares

    def _evaluator(self, codes: Mapping[Node, Integers], height: int) -> Evaluator:
        values = {node: self.axes[node].values[chosen] for node, chosen in codes.items()}
        columns = {node.text: value for node, value in values.items() if node.kind == "name"}
        given = {node: value for node, value in values.items() if node.kind != "name"}
        rows = Rows(columns, height, Locator("the held values", "point", range(1, height + 1)))
        return Evaluator(rows, self.fit.recipe.learned, given)


def _is_input(node: Node) -> bool:
    return inputs(node) == [node]


def _held(value: Any) -> Axis:
    values = Labels(np.zeros(1, int), [value]) if isinstance(value, str) else np.array([value])
    return Axis(values, np.ones(1), [])


def _is_unknown(axis: Axis) -> bool:
    numeric = not isinstance(axis.values, Labels)
    return bool(np.isnan(axis.shares).any() or (numeric and np.isnan(axis.values).any()))


def _category(fit: Fit, factor: Variable) -> Axis:
    summary, levels = fit.sample.summary, fit.design.levels[factor.label]
    shares, number = np.full(len(levels), np.nan), {level: k for k, level in enumerate(levels)}
    for index, slot in enumerate(fit.recipe.slots):
        if factor in slot.factors and np.isnan(shares).any():
            own = [k for k, cell in enumerate(summary.cells) if cell.slot == index]
            codes = [number[summary.cells[k].levels[slot.factors.index(factor)]] for k in own]
            shares = np.bincount(codes, summary.cell_counts[own], len(levels)) / summary.n
    if factor.column is not None and fit.recipe.meanings[factor.column].kind == "category":
        return Axis(Labels(np.arange(len(levels)), levels), shares, levels)
    as_number = BOOLEAN_LEVELS.index if factor.expressions[0].is_condition else float
    return Axis(np.array([as_number(level) for level in levels], float), shares, levels)


def _pinned(axis: Axis | None, value: Any, name: str) -> Axis:
    if axis is None or not axis.levels:
        return _held(value)
    level = find_level(value, axis.levels, name)
    return axis._replace(shares=np.array([float(each == level) for each in axis.levels]))


def _read_choices(fit: Fit, at: Mapping[str, Any]) -> dict[Node, Any]:
    """Each value as the data would give it. A date settles its parts too."""
    formula, chosen = fit.recipe.formula, {}
    known = {node.title: node for node in (*map(tree.name, formula.predictors), *formula.inputs)}
    for name, value in at.items():
        found = [name] if name in known else [title for title in known if is_named(name, title)]
        if not found:
            advice = suggest(name, list(known))
            raise FitlineError(f"--at names {quote(name)}, which is no predictor. {advice}")
        node = known[found[0]]
        if node in chosen:
            raise FitlineError(f"--at is given twice for {quote(node.title)}.")
        chosen[node] = _read_value(fit, node, value)
    for node in filter(is_date_part, formula.inputs):
        if node not in chosen and node.children[0] in chosen:
            chosen[node] = float(part_of(node.text, np.array(chosen[node.children[0]])))
    return chosen


def _read_value(fit: Fit, node: Node, value: Any) -> float | str:
    recipe, name = fit.recipe, node.title
    meaning = recipe.meanings[name] if node.kind == "name" else Meaning("number", decimal=".")
    if isinstance(value, Real) and meaning.kind == "number" and math.isfinite(value):
        return float(value)
    recipe = replace(recipe, roles={Role.PREDICTOR: [name]}, meanings={name: meaning})
    source = reopen(recipe, {name: value}, {})
    batches = [b for each in source.partitions(recipe.meanings, Readers.THREADS) for b in each()]
    column = batches[0].columns[name]
    if batches[0].height == 1 and isinstance(column, Labels) and column.codes[0] >= 0:
        return column.levels[int(column.codes[0])]
    if batches[0].height == 1 and not isinstance(column, Labels) and np.isfinite(column[0]):
        return float(column[0])
    raise FitlineError(f"--at needs one value for {quote(name)}, not {quote(value)}.")
