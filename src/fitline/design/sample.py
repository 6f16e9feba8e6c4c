"""All that the rows had to say, before any solver has been chosen."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fitline.base.arrays import Floats
from fitline.design.coding import Design
from fitline.design.recipe import Recipe
from fitline.sources.remarks import MOST_NOTES
from fitline.summary.block import Cell
from fitline.summary.fingerprint import MOST_KEPT, Fingerprints
from fitline.summary.folds import join_folds
from fitline.summary.gram import Gram
from fitline.summary.moments import Moments
from fitline.summary.stack import Stack
from fitline.summary.summary import Summary


@dataclass(frozen=True)
class Sample[S: Summary | Stack]:
    """The summary of all the rows, or a stack with that of each group, and how they were read."""

    recipe: Recipe
    summary: S
    notes: tuple[str, ...] = ()  # from the reading
    folds: Sequence[Summary] = ()
    seed: int = 0  # of the folds
    tables: tuple[str, ...] | None = None  # their fingerprints; None if the rows were one table

    def __add__(self, other: Sample[Any]) -> Sample[S]:
        """All the rows of two samples that have the same columns, in the same order."""
        return Sample(
            self.recipe.joined(other.recipe),
            self.summary + other.summary,
            tuple(dict.fromkeys(self.notes + other.notes))[: 2 * MOST_NOTES],
            join_folds(list(self.folds), list(other.folds)),
            self.seed,
            tuple(dict.fromkeys(self.fingerprints + other.fingerprints))[-MOST_KEPT:],
        )

    @cached_property
    def fingerprints(self) -> tuple[str, ...]:
        return Fingerprints.of("", self.summary).digests() if self.tables is None else self.tables

    @cached_property
    def design(self) -> Design:
        return Design.of(self.recipe, self.summary.cells)

    @cached_property
    def joint_design(self) -> Design:
        """The design, and then any instruments."""
        if not self.recipe.formula.instruments:
            return self.design
        return Design.of(self.recipe, self.summary.cells, instruments=True)

    @cached_property
    def columns(self) -> list[int | Cell]:
        """Of the moments: the constant, the joint design, and the responses."""
        width = 1 + len(self.recipe.products)
        responses = range(width - len(self.recipe.formula.responses), width)
        return [0, *self.joint_design.columns, *responses]

    def products(self, part: Summary | Stack) -> tuple[Gram, Floats]:
        """Of those columns over some of the rows, and their rounding."""
        gram, rounding = part.products_of(self.columns)
        if powers := {1 + k for k in self.recipe.polynomial}:
            rounding = np.where([column in powers for column in self.columns], 0.0, rounding)
        return gram, rounding

    def moments(self, part: Summary | Stack) -> Moments:
        """The problem that some of the rows pose, for the columns of the whole design."""
        formula = self.recipe.formula
        return Moments.of(*self.products(part), formula.intercept, len(formula.responses))

    def range(self, name: str) -> tuple[Floats, Floats]:
        """The least and the greatest fitted value of a numeric column."""
        index = self.recipe.range_index[name]
        return self.summary.low[..., index], self.summary.high[..., index]

    def mean(self, name: str) -> float:
        """Of a numeric column, unweighted. NaN if a model of format 1 did not keep it."""
        return float(self.summary.totals[self.recipe.range_index[name]] / self.summary.n)
