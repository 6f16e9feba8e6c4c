"""The units that a column can have, and the one rule for when two meanings agree."""

import re
from dataclasses import replace

from fitline.base.errors import FitlineError, printable, quote
from fitline.sources.batch import Meaning

PERCENT = "%"  # 12% is 12
FRACTION = "%/100"  # a sheet's cell that shows 12% holds 0.12
HOURS = "h:mm"  # times whose first part is known to be the hour, however many parts they have
TWO_PARTS = "n:nn"  # 58:10, in units of the first part, which may be minutes or hours
THREE_PARTS = "h:mm:ss"
DURATIONS = (HOURS, TWO_PARTS, THREE_PARTS)
# What turns numbers in the first unit into the second.
CONVERSIONS = {(FRACTION, PERCENT): 100.0, (PERCENT, FRACTION): 0.01}
MAGNITUDE = "(?i:[kmbt]|mn|mio|mil|bn|mrd|cr|crore|lakh|lac|thousand|[mb]illion|trillion)"

_DESCRIPTIONS = {
    "": "plain numbers",
    FRACTION: "percentages held as fractions",
    HOURS: "hours",
    TWO_PARTS: "times of two parts (58:10)",
    THREE_PARTS: "times of three parts (0:58:10)",
}


def describe_unit(unit: str) -> str:
    return _DESCRIPTIONS.get(unit) or quote(unit)


def fold_unit(word: str) -> str:
    """A unit without its plural and its case, except where that tells milli from mega.

    >>> [fold_unit(word) for word in ("Years", "CC", "MW", "ms")]
    ['year', 'cc', 'MW', 'ms']
    """
    word = re.sub("(?<=[A-Za-z]{2})[sS]$", "", word.replace(".", ""))
    return word if re.fullmatch("[mM].{0,2}", word) else word.lower()


def may_be_omitted(unit: str) -> bool:
    """Beside $12 a bare 5 is $5, but beside 12% or 12 million there is no telling."""
    return unit != PERCENT and not re.fullmatch(MAGNITUDE, fold_unit(unit))


def join_meanings(name: str, one: Meaning, other: Meaning, places: tuple[str, str]) -> Meaning:
    """The meaning of a column that holds the rows of both. `places` say where each comes from."""
    here, there = map(printable, places)
    if one.kind != other.kind:
        raise FitlineError(
            f"The kind of column {quote(name)} is {one.kind} in {here}, "
            f"but {other.kind} in {there}."
        )
    unit = _common_unit(one.unit, other.unit)
    if unit is None:
        raise FitlineError(
            f"The unit of column {quote(name)} differs: it is in {describe_unit(one.unit)} in "
            f"{here}, but it is in {describe_unit(other.unit)} in {there}. Use one unit."
        )
    if one.span is None or not other.span:
        return replace(one, unit=unit)
    ends = one.span + other.span
    return replace(one, unit=unit, span=(min(ends), max(ends)))


def _common_unit(one: str, other: str) -> str | None:
    if fold_unit(one) == fold_unit(other):
        return one
    for vague, exact in ((one, other), (other, one)):
        if (not vague and may_be_omitted(exact)) or (vague == HOURS and exact in DURATIONS):
            return exact
    return None
