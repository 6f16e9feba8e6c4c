"""One fit for each group of rows, from one pass, computed as arrays over the groups."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from fitline import inference
from fitline.base.arrays import Integers
from fitline.base.errors import FitlineError, quote
from fitline.design.binding import Binding
from fitline.design.coding import Design, sort_levels
from fitline.design.recipe import Recipe, Rows
from fitline.fitted import Evidence, Fitted, Sandwich
from fitline.fitting import Plan, require_rereadable, require_rows, require_scale, solve
from fitline.passes import loop
from fitline.residuals.examine import Sums, Wanted, examine_rows
from fitline.solvers.exact import Exact
from fitline.solvers.least_squares import LeastSquares, least_squares
from fitline.solvers.sgd import SGD
from fitline.solvers.solution import Solver
from fitline.sources.batch import Batch, Labels
from fitline.summary.block import Block, Cell, Dropped, renumber
from fitline.summary.gram import Gram
from fitline.summary.moments import FLOAT64_ROUNDING, Moments
from fitline.summary.stack import COMPILE_FROM, Stack


@dataclass(frozen=True)
class Groups:
    """A stack of summaries with the groups' names."""

    keys: list[str]
    stack: Stack
    lost: Integers  # each group's rows with a gap, and of weight zero
    dropped: Dropped

    @staticmethod
    def of(recipe: Recipe, by: str, large: bool, batch: Batch) -> Groups:
        block, rows = recipe.read(replace(batch, large=large or batch.large))
        labels = Rows.of(batch).labels(by)
        size, lost = len(labels.levels), np.zeros((len(labels.levels), 2), int)
        if rows.kept is not None:
            out = np.delete(np.arange(batch.height), rows.kept)
            out = out[labels.codes[out] >= 0]
            columns = [column[out] for column in batch.columns.values()]
            gaps = [c.codes < 0 if isinstance(c, Labels) else np.isnan(c) for c in columns]
            np.add.at(lost, (labels.codes[out], 1 - np.any(gaps, axis=0)), 1)
            labels = labels[rows.kept]
        return Groups(labels.levels, Stack.of(block, labels.codes, size), lost, block.dropped)

    def __add__(self, other: Groups) -> Groups:
        keys = list(dict.fromkeys(self.keys + other.keys))
        cells = list(dict.fromkeys(self.stack.cells + other.stack.cells))
        first, second = self._spread(keys, cells), other._spread(keys, cells)
        return Groups(
            keys, first.stack + second.stack, first.lost + second.lost, self.dropped + other.dropped
        )

    def _spread(self, keys: list[str], cells: list[Cell]) -> Groups:
        if (keys, cells) == (self.keys, self.stack.cells):
            return self
        index = {key: k for k, key in enumerate(keys)}
        places, lost = (
            np.array([index[key] for key in self.keys], int),
            np.zeros((len(keys), 2), int),
        )
        lost[places] = self.lost
        return Groups(keys, self.stack.spread(places, len(keys), cells), lost, self.dropped)


@dataclass(frozen=True)
class Family:
    """Groups that saw the same levels, and so have the same columns and are solved at once."""

    members: Integers
    design: Design
    moments: Moments
    exact: LeastSquares


@dataclass(frozen=True)
class GroupFit:
    recipe: Recipe
    by: str
    groups: Groups
    solver: Solver = field(default_factory=Exact)
    level: float = 0.95
    notes: tuple[str, ...] = ()
    sandwiches: dict[str, Sandwich] = field(default_factory=dict)
    _members: dict[int, Fitted] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def index(self) -> dict[str, int]:
        """The place in the stack of each group that has rows, in sorted order."""
        n, keys = self.groups.stack.n.tolist(), self.groups.keys
        places = {key: k for k, key in enumerate(keys) if n[k]}
        return {
            key: places[key]
            for key in sort_levels(list(places), self.recipe.meanings[self.by].levels)
        }

    @property
    def is_plain(self) -> bool:
        return isinstance(self.solver, Exact) and not self.sandwiches

    def member(self, place: int) -> Fitted:
        """One group's fit, as if it had been made alone."""
        if place not in self._members:
            key, (missing, zero_weight) = self.groups.keys[place], self.groups.lost[place].tolist()
            summary = self.groups.stack.summary(place, Dropped(missing, zero_weight))
            try:
                fitted = solve(Evidence(self.recipe, summary), self.solver, self.level)
            except FitlineError as error:
                raise FitlineError(f"In the group {quote(key)}: {error}") from None
            self._members[place] = replace(fitted, sandwich=self.sandwiches.get(key))
        return self._members[place]

    @cached_property
    def families(self) -> list[Family]:
        stack, places = self.groups.stack, np.flatnonzero(self.groups.stack.n)
        if not stack.cells:
            return [self._family(places)]
        kinds = np.unique(np.packbits(stack.seen[places], axis=1), axis=0, return_inverse=True)[1]
        return [self._family(places[members]) for _, members in split(kinds)]

    def _family(self, members: Integers) -> Family:
        stack = self.groups.stack
        seen = np.flatnonzero(stack.seen[members[0]])
        design = Design.of(self.recipe, [stack.cells[k] for k in seen])
        position = {stack.cells[k]: stack.width + k for k in seen}
        found = [c if isinstance(c, int) else position.get(c, -1) for c in design.columns]
        columns = np.array([0, *found, stack.width - 1])
        gram = stack.gram[members].columns(columns)
        present = columns >= 0  # a combination of levels without rows is a column of zeros
        gram = Gram(gram.origin * present, gram.products.scaled(present * present[:, None]))
        rounding = np.concatenate(
            [[0.0], stack.rounding, np.full(len(stack.cells), FLOAT64_ROUNDING)]
        )
        moments = Moments.posed(gram, rounding[columns], self.recipe.formula.intercept)
        return Family(members, design, moments, least_squares(moments))

    def statistics(self, family: Family) -> dict[str, Any]:
        """What `inference.statistics` gives for one fit, with a leading axis of groups."""
        if not self.is_plain:
            each = [inference.statistics(self.member(place)) for place in family.members]
            return {key: np.array([one[key] for one in each]) for key in each[0]}
        stack, exact, members = self.groups.stack, family.exact, family.members
        weights, intercept = family.moments.gram.weight, family.moments.intercept
        measures = inference.goodness(
            exact, stack.n[members], weights, stack.log_weights[members], intercept
        )
        estimates = np.where(exact.aliased, np.nan, exact.coefficients[:, 0])
        errors = measures["residual_sd"][:, None] * np.linalg.norm(exact.root, axis=-1)
        return (
            inference.coefficient_table(estimates, errors, measures["df_residual"], self.level)
            | measures
        )

    def places(self, rows: Rows) -> Integers:
        """Each row's group, refusing one that was not fitted."""
        labels = rows.labels(self.by)
        places = np.array([self.index.get(level, -1) for level in labels.levels], int)[labels.codes]
        rows.refuse(
            places < 0,
            self.by,
            lambda row: (
                f"there is no model for the group {quote(labels.levels[labels.codes[row]])}."
            ),
        )
        return places

    def shares(self, block: Block, rows: Rows) -> Iterator[tuple[int, Integers, Block, Rows]]:
        """Each group's place, with the positions, the block and the rows that are its own."""
        for place, own in split(self.places(rows)):
            columns = {name: column[own] for name, column in rows.columns.items()}
            kept = own if rows.kept is None else rows.kept[own]
            yield place, own, block.take(own), Rows(columns, len(own), kept, rows.locator)


def split(codes: Integers) -> Iterator[tuple[int, Integers]]:
    """Each code in use, and where it occurs."""
    used, local = renumber(codes, int(codes.max(initial=0)) + 1)
    parts = np.split(np.argsort(local, kind="stable"), np.cumsum(np.bincount(local))[:-1])
    return zip(used.tolist(), parts, strict=False)


def gather_groups(binding: Binding, by: str, client: Any = None) -> tuple[Groups, tuple[str, ...]]:
    work = (binding.source.expected_rows or 0) * (1 + len(binding.recipe.products)) ** 2
    task = functools.partial(Groups.of, binding.recipe, by, work > COMPILE_FROM)
    outcome = loop.run(task, binding.source, binding.recipe.meanings, client)
    return outcome.result, binding.notes + outcome.remarks.notes


def fit_groups(binding: Binding, by: str, plan: Plan) -> GroupFit:
    require_rereadable(binding.source, plan)
    groups, notes = gather_groups(binding, by, plan.client)
    stack, used = groups.stack, groups.stack.n > 0
    require_rows(int(stack.n.sum()), groups.dropped, binding.recipe)
    require_scale(binding.recipe, stack.low[used], stack.high[used], stack.gram.weight[used])
    fit = GroupFit(binding.recipe, by, groups, plan.solver, float(plan.level), notes)
    if not plan.wanted:
        return fit
    task = functools.partial(_examine_groups, fit, plan.wanted)
    found = loop.run(task, binding.source, binding.recipe.meanings, plan.client).result
    sandwiches = {
        key: found[key].sandwich(fit.member(k), plan.wanted) for key, k in fit.index.items()
    }
    return replace(fit, sandwiches=sandwiches)


def require_groupable(plan: Plan) -> None:
    if plan.folds or plan.wanted.checks or plan.wanted.points or isinstance(plan.solver, SGD):
        raise FitlineError(
            "Fits by group take no cross-validation, diagnostics, pictures or stochastic descent. "
            "Give a penalty its alpha, or fit the group of interest on its own."
        )


def _examine_groups(fit: GroupFit, wanted: Wanted, batch: Batch) -> Sums:
    shares = fit.shares(*fit.recipe.read(batch))
    return Sums(
        {
            fit.groups.keys[k]: examine_rows(fit.member(k), wanted, block, rows)
            for k, _, block, rows in shares
        }
    )
