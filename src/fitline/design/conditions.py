"""Conditions on rows, in the three-valued logic of R and SQL: a gap may leave one undecided."""

import operator
from typing import Any, NamedTuple

import numpy as np

from fitline.base.arrays import Floats, Mask
from fitline.sources.batch import Labels, fold_level
from fitline.sources.levels import level_name

# Each order, and its opposite. A gap fails both.
ORDERS = {
    "<": (operator.lt, operator.ge),
    "<=": (operator.le, operator.gt),
    ">": (operator.gt, operator.le),
    ">=": (operator.ge, operator.lt),
}


class Truth(NamedTuple):
    """The rows where a condition holds, and those where it fails."""

    holds: Mask
    fails: Mask

    def __and__(self, other: Truth) -> Truth:
        return Truth(self.holds & other.holds, self.fails | other.fails)

    def __or__(self, other: Truth) -> Truth:
        return Truth(self.holds | other.holds, self.fails & other.fails)

    def __invert__(self) -> Truth:
        return Truth(self.fails, self.holds)

    @property
    def undecided(self) -> Mask:
        return ~(self.holds | self.fails)

    def as_numbers(self) -> Floats:
        return np.where(self.undecided, np.nan, self.holds)


def compare(left: Any, symbol: str, right: Any) -> Truth:
    """Numbers with numbers, or labels with labels or with one text."""
    if isinstance(left, Labels | str):
        left, right = _numbered(left, right)
    if symbol in ORDERS:
        return Truth(*(order(left, right) for order in ORDERS[symbol]))
    equal = Truth(left == right, (left < right) | (left > right))
    return equal if symbol == "==" else ~equal


def match_key(level: str) -> str:
    """What two labels that match have in common."""
    return fold_level(level_name(level.strip()))


def _numbered(*sides: Labels | str) -> list[Any]:
    """The same number for labels that match, and NaN for a gap."""
    numbers: dict[str, int] = {}
    found = []
    for side in sides:
        levels = [side] if isinstance(side, str) else side.levels
        own = np.array([*(numbers.setdefault(match_key(k), len(numbers)) for k in levels), np.nan])
        found.append(own[0] if isinstance(side, str) else own[side.codes])
    return found
