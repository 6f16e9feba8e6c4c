"""Dates, which are days since 1970-01-01: their parts, and their spelling in a formula."""

import datetime as dt
import re
from collections.abc import Callable

import numpy as np

from fitline.base.arrays import Floats, Integers

EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)


def _months(hours: Integers) -> Integers:
    return np.asarray(hours.astype("M8[h]").astype("M8[M]").astype(int))


PARTS: dict[str, Callable[[Integers], Integers]] = {  # each from the hours since 1970
    "year": lambda hours: _months(hours) // 12 + 1970,
    "quarter": lambda hours: _months(hours) % 12 // 3 + 1,
    "month": lambda hours: _months(hours) % 12 + 1,
    "weekday": lambda hours: (hours // 24 + 3) % 7 + 1,  # the first day was a Thursday
    "hour": lambda hours: hours % 24,
}


def part_of(part: str, days: Floats) -> Floats:
    # A fraction of a day is rounded, so nine o'clock may lie a microsecond before the hour.
    hours = np.floor(np.nan_to_num(days) * 24 + 1e-8).astype(int)
    return np.where(np.isnan(days), np.nan, PARTS[part](hours))


def days_of(text: str) -> float | None:
    """Of a date written as 2024-01-31, with any time. None for other text."""
    if not re.match(r"[0-9]{4}-[0-9]{2}-[0-9]{2}", text):
        return None
    try:
        moment = dt.datetime.fromisoformat(text)
    except ValueError:
        return None
    return (moment.replace(tzinfo=moment.tzinfo or dt.UTC) - EPOCH) / dt.timedelta(days=1)


def spell(days: float) -> str:
    """To the second, and at midnight the date alone."""
    moment = np.datetime64(round(days * 86_400), "s")
    return str(moment).replace("T", " ").removesuffix(" 00:00:00")
