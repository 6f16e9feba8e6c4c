"""Choose the usable rows of a batch: complete, of some weight, and meeting any condition."""

import functools
import operator
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from fitline.base import limits
from fitline.base.arrays import Floats, Integers, Mask
from fitline.base.errors import FitlineError
from fitline.design.conditions import Truth
from fitline.sources.batch import Batch, Labels, Locator
from fitline.summary.block import Dropped, is_moderate
from fitline.summary.stack import DroppedByGroup

EXACT_WHOLE = 2.0**53  # from which float64 skips whole numbers


class Reasons(NamedTuple):
    """Why rows of a batch were left out. A blank row is not data, and needs no reason."""

    missing: Mask
    zero_weight: Mask
    gaps: dict[str, Mask]
    excluded: int


class Weights(NamedTuple):
    name: str
    values: Floats
    sigmas: Floats | None = None  # if the weights come from known errors

    @staticmethod
    def of_sigmas(name: str, sigmas: Floats) -> Weights:
        """One that is out of range gets a negative weight, and so is refused if its row is used."""
        sigmas = sigmas.astype(float, copy=False)
        wrong = (sigmas < limits.LEAST_SIGMA) | (sigmas > 1 / limits.LEAST_SIGMA)
        return Weights(name, np.where(wrong, -1.0, np.where(wrong, 1.0, sigmas) ** -2), sigmas)


class Filter(NamedTuple):
    truth: Truth
    own_columns: Collection[str]  # in which a gap matters only if it leaves the truth undecided


@dataclass(frozen=True)
class Rows:
    """The usable rows of a batch."""

    columns: dict[str, Any]
    height: int
    locator: Locator
    weights: Floats | None = None
    kept: Integers | None = None  # their places in the batch; None if they are all of it
    reasons: Reasons | None = None

    @staticmethod
    def of(batch: Batch, weights: Weights | None = None) -> Rows:
        return Rows(batch.columns, batch.height, batch.locator, weights.values if weights else None)

    @staticmethod
    def screen(batch: Batch, weights: Weights | None, where: Filter | None) -> Rows:
        everything, gaps = Rows.of(batch, weights), _gaps(batch)
        sound = weights is None or is_moderate(weights.values, 0.0, limits.LARGEST_WEIGHT)
        if sound and not gaps and where is None:
            return everything

        nothing = np.zeros(batch.height, bool)
        ignored = nothing if batch.blank is None else batch.blank
        excluded, checked = 0, list(gaps)
        if where is not None:
            excluded, ignored = int(where.truth.fails.sum()), ignored | where.truth.fails
            for name in gaps.keys() & where.own_columns:
                gaps[name] &= where.truth.undecided
                checked.remove(name)
        if ignored is not nothing:
            gaps = {name: gap & ~ignored for name, gap in gaps.items()}
        missing = functools.reduce(operator.or_, gaps.values(), nothing)
        usable, zero_weight = ~(missing | ignored), nothing
        if where is not None:
            problem = "the condition is neither true nor false for this row."
            everything.refuse(usable & where.truth.undecided, None, lambda _: problem)
        if weights is not None:
            everything.require_weights(weights, usable)
            zero_weight = usable & (weights.values == 0)
        kept = np.flatnonzero(usable & ~zero_weight)
        rows = replace(everything.take(kept), reasons=Reasons(missing, zero_weight, gaps, excluded))
        for name in checked:
            if not isinstance(rows.columns[name], Labels):
                rows.require_moderate(rows.columns[name], name, "the value")
        return rows

    def require_weights(self, weights: Weights, among: Mask) -> None:
        name, values, sigmas = weights

        def problem(row: int) -> str:
            if sigmas is None:
                return f"a weight must be from 0 to {limits.LARGEST_WEIGHT:g}, not {values[row]:g}."
            return (
                f"a standard deviation must be from {limits.LEAST_SIGMA:g} to "
                f"{1 / limits.LEAST_SIGMA:g}, not {sigmas[row]:g}."
            )

        sound = (values >= 0) & (values <= np.float64(limits.LARGEST_WEIGHT))
        self.refuse(among & ~sound, name, problem)

    def take(self, chosen: Integers) -> Rows:
        columns = {name: column[chosen] for name, column in self.columns.items()}
        weights = None if self.weights is None else self.weights[chosen]
        kept = chosen if self.kept is None else self.kept[chosen]
        return Rows(columns, len(chosen), self.locator, weights, kept)

    def labels(self, name: str) -> Labels:
        column = self.columns[name]
        if isinstance(column, Labels):
            return column
        if column.dtype.kind == "f":
            problem = (
                "this label is too long to be held exactly as a number, so levels could run "
                "together. Use the column only as a label: in --where, compare it with quoted text."
            )
            self.refuse(np.abs(column) >= EXACT_WHOLE, name, lambda _: problem)
        return Labels.of_numbers(column)

    def dropped(self) -> Dropped:
        if self.reasons is None:
            return Dropped()
        missing, zero_weight, gaps, excluded = self.reasons
        counts = {name: int(gap.sum()) for name, gap in gaps.items() if gap.any()}
        return Dropped(int(missing.sum()), int(zero_weight.sum()), counts, excluded)

    def dropped_by(self, groups: Labels) -> DroppedByGroup:
        """`groups` labels every row of the batch."""
        if self.reasons is None:
            nothing = np.zeros(len(groups.levels), int)
            return DroppedByGroup(nothing, nothing, {})

        def counts(mask: Mask) -> Integers:
            return np.bincount(1 + groups.codes[mask], minlength=1 + len(groups.levels))[1:]

        missing, zero_weight, gaps, _ = self.reasons
        by_column = {name: counts(gap) for name, gap in gaps.items()}
        return DroppedByGroup(counts(missing), counts(zero_weight), by_column)

    def locate(self, row: int) -> int:
        return row if self.kept is None else int(self.kept[row])

    def refuse(self, wrong: Mask, column: str | None, problem: Callable[[int], str]) -> None:
        if wrong.any():
            row = int(wrong.argmax())
            raise FitlineError(f"{self.locator.place(self.locate(row), column)}: {problem(row)}")

    def require_moderate(self, values: Floats, column: str | None, what: str) -> None:
        def problem(row: int) -> str:
            if np.isfinite(values[row]):
                return (
                    f"{what} is {values[row]:g}, beyond the limit of {limits.LARGEST_VALUE:g}. "
                    "Rescale it."
                )
            state = "undefined" if np.isnan(values[row]) else "infinite"
            return f"{what} is {state}. Correct or remove the row."

        self.refuse(~(np.abs(values) <= np.float64(limits.LARGEST_VALUE)), column, problem)


def _gaps(batch: Batch) -> dict[str, Mask]:
    """For each column that has a gap or a wild value."""
    gaps = {}
    for name, column in batch.columns.items():
        if isinstance(column, Labels):
            if column.codes.min(initial=0) < 0:
                gaps[name] = column.codes < 0
        elif not is_moderate(column):
            gaps[name] = np.isnan(column)
    return gaps
