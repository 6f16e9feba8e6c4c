"""A fit for each group of rows. Groups that have the same design are solved as one stack."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fitline.base.arrays import Integers
from fitline.base.errors import FitlineError, quote
from fitline.design.coding import sort_levels
from fitline.design.recipe import Recipe, Role
from fitline.design.sample import Sample
from fitline.estimate.covariance import Covariance
from fitline.estimate.fit import Fit
from fitline.solvers.contract import Solver
from fitline.summary.index import renumber
from fitline.summary.stack import Stack
lazy from fitline.design.rows import Rows


class Part(NamedTuple):
    """Some groups, by their places in the stack, and their fit."""

    places: Integers
    fit: Fit


@dataclass(frozen=True)
class GroupedFit:
    sample: Sample[Stack]
    solver: Solver
    level: float
    covariances: Mapping[str, Covariance] = field(default_factory=dict)  # by group, if robust
    _members: dict[int, Fit] = field(default_factory=dict, repr=False)  # solved so far

    @property
    def recipe(self) -> Recipe:
        return self.sample.recipe

    @property
    def by(self) -> str:
        return self.recipe.roles[Role.GROUP][0]

    @cached_property
    def index(self) -> dict[str, int]:
        """The place in the stack of each group that has rows, in sorted order."""
        n, keys = self.sample.summary.n.tolist(), self.sample.summary.keys
        places = {key: k for k, key in enumerate(keys) if n[k]}
        order = sort_levels(list(places), self.recipe.meanings[self.by].levels)
        return {key: places[key] for key in order}

    def member(self, place: int) -> Fit:
        """One group's fit, as if it had been made alone."""
        stack = self.sample.summary
        key = stack.keys[place]
        if place not in self._members:
            sample = Sample(self.recipe.without(Role.GROUP), stack.summary(place))
            try:
                self._members[place] = Fit.solve(sample, self.solver, self.level)
            except FitlineError as error:
                raise FitlineError(f"In the group {quote(key)}: {error.for_command}") from None
        fit = self._members[place]
        return replace(fit, covariance=self.covariances[key]) if self.covariances else fit

    @cached_property
    def parts(self) -> list[Part]:
        """Every group, in as few fits as the solver and the errors allow."""
        stack = self.sample.summary
        places = np.flatnonzero(stack.n)
        if self.covariances or not self.solver.vectorised:
            return [Part(np.array([place]), self.member(place)) for place in places.tolist()]
        alike = [places]
        if stack.cells:
            seen = np.packbits(stack.seen[places], axis=1)
            designs = np.unique(seen, axis=0, return_inverse=True)[1]
            alike = [places[members] for _, members in split(designs)]
        samples = (Sample(self.recipe, stack.take(members)) for members in alike)
        fits = (Fit.solve(sample, self.solver, self.level) for sample in samples)
        return list(map(Part, alike, fits, strict=True))

    def places(self, rows: Rows, advice: str | None = "") -> Integers:
        """Each row's group. One that was not fitted is refused with the `advice`, or else is -1."""
        labels = rows.labels(self.by)
        places = np.array([self.index.get(level, -1) for level in labels.levels], int)[labels.codes]

        def problem(row: int) -> str:
            group = quote(labels.levels[labels.codes[row]])
            return f"there is no model for the group {group}.{advice}"

        if advice is not None:
            rows.refuse(places < 0, self.by, problem)
        return places


def split(codes: Integers) -> Iterator[tuple[int, Integers]]:
    """Each code in use, and where it occurs."""
    used, local = renumber(codes, int(codes.max(initial=0)) + 1)
    parts = np.split(np.argsort(local, kind="stable"), np.cumsum(np.bincount(local))[:-1])
    return zip(used.tolist(), parts, strict=False)
