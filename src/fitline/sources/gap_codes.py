"""Notice a number such as -999 that may stand for a gap: it repeats, far from all the others."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, field

import numpy as np

from fitline.base.arrays import Floats
from fitline.base.errors import FitlineError
from fitline.sources.batch import Locator

# Runs of nines and the like, the ends of integer types, and the fill values of floats.
CONVENTIONAL = re.compile(
    r"-?(9{2,}(\.9+)?|9{3,}[0-8]|999\.25|8{3,}|7{3,}|3276[78]|65535|214748364[78]"
    r"|[0-9.]+e\+[23][0-9])|-9(\.9+)?|-9[78]|-99[78]"
)
ROUND = re.compile(r"-[1-9]0{2,}")  # these are measurements more often, so need more evidence
MOST_CODES = 6  # that are set aside in one batch
FEW_ROWS, MANY_ROWS = 10, 30


def spell(value: float) -> str:
    """A number as its author wrote it, even if it has been through float32 since."""
    if abs(value) < 1e38 and value % 1 and float(np.float32(value)) == value:
        return str(np.float32(value))
    return str(value).removesuffix(".0")


def is_code(value: float) -> bool:
    if not (value <= -9 or 99 <= value < math.inf):
        return False
    text = spell(value)
    return bool(CONVENTIONAL.fullmatch(text) or ROUND.fullmatch(text))


@dataclass(frozen=True)
class Extremes:
    """The outermost values of a column that look like codes, and the range of the rest."""

    low: float = math.inf
    high: float = -math.inf
    rows: int = 0  # of the rest
    codes: dict[float, tuple[int, Locator]] = field(default_factory=dict)  # how often, first where

    @staticmethod
    def of(values: Floats, locator: Locator) -> Extremes:
        codes: dict[float, tuple[int, Locator]] = {}
        rest = values
        while True:
            low = float(np.fmin.reduce(rest, initial=np.inf))
            high = float(np.fmax.reduce(rest, initial=-np.inf))
            code = next(filter(is_code, (low, high)), None)
            if code is None or len(codes) == MOST_CODES:
                return Extremes(low, high, len(rest), codes)
            found = values == code
            codes[float(spell(code))] = int(found.sum()), locator.only(int(found.argmax()))
            rest = rest[rest != code]

    def __add__(self, later: Extremes) -> Extremes:
        codes = dict(self.codes)
        for code, (count, place) in later.codes.items():
            earlier, first = codes.get(code, (0, place))
            codes[code] = earlier + count, first
        low, high = min(self.low, later.low), max(self.high, later.high)
        return Extremes(low, high, self.rows + later.rows, codes)

    def vetted_span(self, name: str, span: tuple[float, ...]) -> tuple[float, ...]:
        """An earlier `span` widened to hold these values, unless one is likely to be a code."""
        low, high = min((self.low, *span)), max((self.high, *span))
        for code in sorted(self.codes, key=abs):
            count, place = self.codes[code]
            if not _is_far(code, low, high, self.rows):
                low, high = min(low, code), max(high, code)
            # A few rows to predict may all have the same value, however far out.
            elif count > (1 if self.low < self.high else FEW_ROWS):
                raise FitlineError(
                    f"{place.place(0, name)}: {spell(code)} occurs {count:,} times, far from the "
                    f"other values ({low:g} to {high:g}), so it may be a code for a gap. If it is, "
                    f"give --missing {spell(code)}. If it is a measurement, give --missing NA."
                )
        ends = [end for end in (low, high, *self.codes) if math.isfinite(end)]
        return (min(ends), max(ends)) if ends else ()


def _is_far(code: float, low: float, high: float, rows: int) -> bool:
    if not low < high:
        return False
    ranges_away = max(low - code, code - high) / (high - low)
    if code > 0:
        prices = spell(low).endswith("9") and spell(high).endswith("9") and code < 20 * high
        return ranges_away > 3 and not prices
    if rows >= MANY_ROWS and low >= 0 and code <= -99:  # nothing else is negative
        return True
    return ranges_away > (3 if ROUND.fullmatch(spell(code)) or code > -99 else 0.5)
