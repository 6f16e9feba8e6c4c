"""Notice a number such as -999 that may stand for a gap: it repeats, far from all the others."""

import math
import re
from dataclasses import dataclass, field

import numpy as np

from fitline.base.arrays import Floats
from fitline.base.errors import FitlineError
from fitline.sources.batch import Locator

# Runs of nines and the like, the ends of integer types, and the fill values of floats.
CONVENTIONAL = re.compile(
    r"-?(9{2,}(\.9+)?|9{3,}[0-8]|999\.25|8{3,}|7{3,}|32767|65535|2147483647"
    r"|[0-9.]+e\+[23][0-9])|-9(\.9+)?|-9[78]|-99[78]|-32768|-2147483648"
)
ROUND = re.compile(r"-[1-9]0{2,}")  # these are measurements more often, so need more evidence
MOST_CODES = 6  # that are set aside in one batch
FEW_ROWS, MANY_ROWS = 10, 30
SAMPLED = 256  # values beside a code, which show how the column's numbers end
FILL_VALUES = 1e20  # and up. Measurements so large span many powers of ten.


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
    sample: tuple[float, ...] = ()  # of the rest, if there are codes

    @staticmethod
    def of(values: Floats, locator: Locator) -> Extremes:
        codes: dict[float, tuple[int, Locator]] = {}
        rest = values
        while True:
            low = float(np.fmin.reduce(rest, initial=np.inf))
            high = float(np.fmax.reduce(rest, initial=-np.inf))
            code = next(filter(is_code, (low, high)), None)
            if code is None or len(codes) == MOST_CODES:
                sample = tuple(rest[:SAMPLED].tolist()) if codes else ()
                return Extremes(low, high, len(rest), codes, sample)
            found = values == code
            codes[float(spell(code))] = int(found.sum()), locator.only(int(found.argmax()))
            rest = rest[rest != code]

    def __add__(self, later: Extremes) -> Extremes:
        codes = dict(self.codes)
        for code, (count, place) in later.codes.items():
            earlier, first = codes.get(code, (0, place))
            codes[code] = earlier + count, first
        low, high = min(self.low, later.low), max(self.high, later.high)
        sample = (self.sample + later.sample)[:SAMPLED]
        return Extremes(low, high, self.rows + later.rows, codes, sample)

    def vetted_span(self, name: str, span: tuple[float, ...]) -> tuple[float, ...]:
        """An earlier `span` widened to hold these values, unless one is likely to be a code."""
        low, high = min((self.low, *span)), max((self.high, *span))
        for code in sorted(self.codes, key=abs):
            count, place = self.codes[code]
            if not _is_far(code, low, high, self.rows) or _is_alike(code, low, high, self.sample):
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
        return ranges_away > (3 if code < FILL_VALUES else 1e6)
    if rows >= MANY_ROWS and low >= 0 and code <= -99:  # nothing else is negative
        return True
    return ranges_away > (3 if ROUND.fullmatch(spell(code)) or code > -99 else 0.5)


def _is_alike(code: float, low: float, high: float, sample: tuple[float, ...]) -> bool:
    """Whether the others end as the code does: prices such as 199, or steps of a hundred."""
    others = [spell(value) for value in {low, high, *sample} if value and math.isfinite(value)]
    if ROUND.fullmatch(spell(code)):
        return low <= -code <= high and all(other.endswith("00") for other in others)
    prices = len(others) > 1 and all(other.endswith("9") for other in others)
    return prices and spell(code).endswith("9") and 0 < code < 20 * high
