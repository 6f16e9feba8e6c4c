"""The name of a level: its text, or one spelling of a typed value, the same from every source."""

import datetime as dt
import re
from decimal import Decimal

import numpy as np

# Each library writes these values in its own way. The patterns suit Python and Polars alike.
_WHOLE = r"-?[0-9]+\.0+"
_EXPONENT = r"-?[0-9](?:\.[0-9]+)?[eE][+-][0-9]{1,3}"
_FRACTION = r"(\.[0-9]+)?"
_MOMENT = (
    r"([0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:[0-9]{2}(?::[0-9]{2})?)"
    rf"{_FRACTION}(Z|[+-][0-9]{{2}}(?::?[0-9]{{2}})?)?"
)
_TIME = r"[0-9]{2}:[0-9]{2}:[0-9]{2}\.[0-9]+"
_DURATION = rf"(-?[0-9]+) days?,? \+?([0-9]{{1,2}}:[0-9]{{2}}:[0-9]{{2}}){_FRACTION}"
NUMERAL = rf"^(?:{_WHOLE}|{_EXPONENT})$"
TIMED = rf"^(?:{_MOMENT}|{_TIME}|{_DURATION})$"
_RESPELLED = re.compile(f"{NUMERAL}|{TIMED}")


def level_name(value: object) -> str:
    """One name for a value, whether it is typed or was written out by some library.

    >>> [level_name(value) for value in (6.0, "6.00", "3.10", 1e-05, "2020-01-31T00:00:00.000")]
    ['6', '6', '3.10', '0.00001', '2020-01-31']
    """
    if isinstance(value, float) and value.is_integer() and abs(value) <= 2**53:
        return str(int(value))
    if isinstance(value, bool | np.bool_):
        return str(value).upper()
    if isinstance(value, dt.timedelta):
        clock = dt.timedelta(seconds=value.seconds, microseconds=value.microseconds)
        value = f"{value.days} days {clock}"
    text = str(value)
    if not _RESPELLED.fullmatch(text):
        return text
    if re.fullmatch(_WHOLE, text):
        whole = text.partition(".")[0]
        return "0" if whole == "-0" else whole
    if re.fullmatch(_EXPONENT, text):
        return f"{Decimal(text).normalize():f}"
    if moment := re.fullmatch(_MOMENT, text):
        return _moment_name(*moment.groups("")) or text
    if duration := re.fullmatch(_DURATION, text):
        days, time, fraction = duration.groups("")
        return f"{days} days {time:0>8}{_trimmed(fraction)}".removesuffix(" 00:00:00")
    return _trimmed(text)


def _moment_name(time: str, fraction: str, zone: str) -> str | None:
    """In UTC, and at midnight the date alone. None if there is no such moment."""
    try:
        moment = dt.datetime.fromisoformat(time + zone)
        if zone:
            moment = moment.astimezone(dt.UTC).replace(tzinfo=None)
    except ValueError, OverflowError:
        return None
    return f"{moment}{_trimmed(fraction)}".removesuffix(" 00:00:00")


def _trimmed(fraction: str) -> str:
    return fraction.rstrip("0").removesuffix(".")
