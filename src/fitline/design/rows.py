"""Choose the usable rows of a batch: those with a value in every column and a weight above zero."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fitline.base import limits
from fitline.base.arrays import Floats, Integers, Mask
from fitline.base.errors import FitlineError
from fitline.sources.batch import Batch, Labels, Locator
from fitline.summary.block import Dropped, is_moderate
from fitline.summary.stack import DroppedByGroup


class Reasons(NamedTuple):
    """Why rows of a batch were left out. A blank row is not data, and needs no reason."""

    missing: Mask
    zero_weight: Mask
    gaps: dict[str, Mask]


@dataclass(frozen=True)
class Rows:
    """The usable rows of a batch."""

    columns: dict[str, Any]
    height: int
    locator: Locator
    kept: Integers | None = None  # their places in the batch; None if they are all of it
    reasons: Reasons | None = None

    @staticmethod
    def of(batch: Batch) -> Rows:
        return Rows(batch.columns, batch.height, batch.locator)

    @staticmethod
    def screen(batch: Batch, weight_column: str | None) -> Rows:
        gaps = {}
        for name, column in batch.columns.items():
            if isinstance(column, Labels):
                if column.codes.min(initial=0) < 0:
                    gaps[name] = column.codes < 0
            elif not is_moderate(column):
                gaps[name] = np.isnan(column)
        everything = Rows.of(batch)
        weights = everything.optional(weight_column)
        if not gaps and (weights is None or is_moderate(weights, 0.0, limits.LARGEST_WEIGHT)):
            return everything

        zero_weight = np.zeros(batch.height, bool)
        missing = functools.reduce(operator.or_, gaps.values(), zero_weight)
        if weights is not None:
            everything.refuse(
                ~missing & ((weights < 0) | (weights > np.float64(limits.LARGEST_WEIGHT))),
                weight_column,
                lambda row: (
                    f"a weight must be from 0 to {limits.LARGEST_WEIGHT:g}, not {weights[row]:g}."
                ),
            )
            zero_weight = ~missing & (weights == 0)
        kept = np.flatnonzero(~(missing | zero_weight))
        if batch.blank is not None:
            missing, gaps = missing & ~batch.blank, {n: g & ~batch.blank for n, g in gaps.items()}
        rows = everything.take(kept, Reasons(missing, zero_weight, gaps))
        for name in gaps:
            if not isinstance(rows.columns[name], Labels):
                rows.require_moderate(rows.columns[name], name, "the value")
        return rows

    def take(self, chosen: Integers, reasons: Reasons | None = None) -> Rows:
        columns = {name: column[chosen] for name, column in self.columns.items()}
        kept = chosen if self.kept is None else self.kept[chosen]
        return Rows(columns, len(chosen), self.locator, kept, reasons)

    def optional(self, name: str | None) -> Floats | None:
        return None if name is None else self.columns.get(name)

    def labels(self, name: str) -> Labels:
        column = self.columns[name]
        return column if isinstance(column, Labels) else Labels.of_numbers(column)

    def dropped(self) -> Dropped:
        if self.reasons is None:
            return Dropped()
        missing, zero_weight, gaps = self.reasons
        counts = {name: int(gap.sum()) for name, gap in gaps.items() if gap.any()}
        return Dropped(int(missing.sum()), int(zero_weight.sum()), counts)

    def dropped_by(self, groups: Labels) -> DroppedByGroup:
        """`groups` labels every row of the batch."""
        if self.reasons is None:
            nothing = np.zeros(len(groups.levels), int)
            return DroppedByGroup(nothing, nothing, {})

        def counts(mask: Mask) -> Integers:
            return np.bincount(1 + groups.codes[mask], minlength=1 + len(groups.levels))[1:]

        missing, zero_weight, gaps = self.reasons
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
