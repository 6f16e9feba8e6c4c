"""Tell quantities, such as 1248 cc or 29.65K, from labels that happen to start with a digit."""

import re
from itertools import pairwise

import polars as pl

from fitline.sources import units
from fitline.sources.cells import spelling
from fitline.sources.cells.dates import read_hours

FEW_LEVELS = 12
_NUMBER = r"[0-9][0-9.,]*"
_BOUND = "[<>≤≥~]"
_START = rf"^{_BOUND}?=? ?[-+]?(?:{spelling.CURRENCY} ?)?[.,]?"
LEADING_DIGIT = rf"{_START}[0-9]|^{spelling.MONTH} [0-9]"
ORDINAL = r"^[0-9]+(?i:st|nd|rd|th)\b[^0-9]*$"
# 4WD, 3 Series, 1990s, 9am
NAME = r"^(?:[0-9](?:[A-Z]|WD)|[0-9]+[ -]?(?i:series)|[12][0-9]{2}0s|[01]?[0-9] ?(?i:[ap]\.?m\.?))$"
SCALED = rf"{_START}{_NUMBER}[kKMBT]$"  # thousands or kelvins? A unit stands apart: 300 K
AMOUNTS = rf"{_START}(?:{_NUMBER} ?[A-Za-z°µ/'\"]+\.? ?)+$|{_START}{_NUMBER}$"  # 5 kg, 1h 30m
BAND = rf"^[^0-9]*({_NUMBER})[A-Za-z%]? ?(?:-|to) ?[^0-9]?({_NUMBER})[^0-9]*$"


def unit_word(cells: pl.Series, bare: pl.Series, known: str) -> str:
    """The one word that follows the numbers in these cells, if it is their unit, or else nothing.

    The rest of the column holds `bare` numbers, and the model may have a `known` unit.
    """
    worded = cells.filter(cells.str.contains(spelling.WORDED))
    words = worded.str.extract(spelling.WORD_AT_END, 1).drop_nulls().unique(maintain_order=True)
    if not len(words):
        return ""
    word: str = words[0]
    if known and units.fold_unit(word) == units.fold_unit(known):
        return word
    if len(set(map(units.fold_unit, words))) > 1 or len(worded) < len(bare):
        return ""
    if worded.str.contains(f"{ORDINAL}|{NAME}").all() or worded.str.contains(SCALED).any():
        return ""
    if len(worded) < cells.count() and _are_few(pl.concat([cells, bare])):
        return ""  # as in 5 mg, 10 mg, placebo
    return word


def duration_unit(cells: pl.Series) -> str:
    """The form of the first duration, unless the first part of each is clearly the hour."""
    times = cells.filter(cells.str.contains(spelling.DURATION))
    if not len(times):
        return ""
    long, hours = times.str.contains(spelling.THREE_PARTS), read_hours(times)
    within_a_day = (hours < 24).all() and (hours.filter(long) >= 6).any()
    in_hours = within_a_day or times.str.contains("day").any()
    if times.str.contains("[Mm]").any() or (in_hours and not long.all()):
        return units.HOURS
    return units.THREE_PARTS if long[0] else units.TWO_PARTS


def are_amounts(cells: pl.Series) -> bool:
    """Whether these are mostly numbers in several units or magnitudes: 5 kg, 700 g, 1.1M."""
    found = _numeric_looking(cells)
    amounts = found.filter(found.str.contains(AMOUNTS))
    if 2 * len(amounts) <= cells.drop_nulls().n_unique():
        return False
    exact = cells.str.contains(AMOUNTS) & ~cells.str.contains(f"^{_BOUND}")
    if _are_few(cells) and not exact.all():
        return False  # as in 1Story, 1.5Fin, Split; or <=50K, >50K
    shapes = {units.fold_unit(shape.replace(" ", "").lstrip("0")) for shape in _shapes(amounts)}
    if amounts.str.contains(SCALED).any() and len(shapes) <= 5:
        return True
    return 1 < len(shapes) <= min(5, len(amounts) - 1)


def look_numeric(cells: pl.Series) -> bool:
    """Whether most cells start with a digit and differ in little else, and so are in doubt.

    There is none about bands that do not overlap, or a few levels that recur.
    """
    found = _numeric_looking(cells)
    if not len(found) or _are_few(cells) or _are_bands(found):
        return False
    return 2 * len(_shapes(found)) <= len(found)


def _numeric_looking(cells: pl.Series) -> pl.Series:
    """The distinct cells that start with a digit, if most do and they are not ranks or names."""
    cells = cells.drop_nulls()
    found = cells.filter(cells.str.contains(LEADING_DIGIT) & ~cells.str.contains(ORDINAL))
    lettered = found.str.contains("^[0-9]+[A-Za-z]?$").all() and found.str.contains("[Aa]$").any()
    if 2 * len(found) <= len(cells) or lettered or found.str.contains(NAME).all():
        return found.clear()
    return found.unique()


def _shapes(cells: pl.Series) -> pl.Series:
    return cells.str.replace(_START, "").str.replace_all(_NUMBER, "0").unique()


def _are_few(cells: pl.Series) -> bool:
    return cells.drop_nulls().n_unique() <= min(FEW_LEVELS, cells.count() / 2)


def _are_bands(found: pl.Series) -> bool:
    ends = found.str.extract_groups(BAND).struct.unnest().drop_nulls()
    if 2 * len(ends) < len(found):
        return False
    bands = sorted([_size(end) for end in band] for band in ends.rows())
    return all(
        low < next_low and high <= next_low for (low, high), (next_low, _) in pairwise(bands)
    )


def _size(numeral: str) -> float:
    whole, *fraction = re.split("[.,]", re.sub("[.,](?=[0-9]{3})", "", numeral))
    return float(f"{whole}.{''.join(fraction)}")
