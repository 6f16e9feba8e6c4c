"""Names and numbers as a reader wants them, and short enough for their place in a picture."""

import calendar
import math
import textwrap
import unicodedata
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from fitline.base.errors import shorten
from fitline.estimate.fit import Fit
from fitline.formula import dates
from fitline.formula.functions import function_of, is_date_part
from fitline.formula.tree import Node
from fitline.questions.grid import Grid

LONGEST = 1_000  # letters of a name that are looked at
TICK_CELLS = 7
CALENDAR: dict[str, list[str]] = {
    "month": list(calendar.month_name),
    "weekday": ["", *calendar.day_name],
}


class Response(NamedTuple):
    """What is spoken of. For the logarithm of a column that is the column, in percent."""

    name: str
    base: float | None

    @staticmethod
    def of(fit: Fit) -> Response:
        node = fit.recipe.formula.response
        if base := function_of(node).log_base:
            return Response(node.children[0].title, base)
        return Response(node.title, None)


def is_date(fit: Fit, name: str) -> bool:
    return name in fit.recipe.meanings and fit.recipe.meanings[name].kind == "date"


def name_of(node: Node) -> str:
    return node.bare.title


def value_of(grid: Grid, node: Node, value: float) -> str:
    """A predictor's level, given by its number; or its value, to the digits its range needs."""
    if levels := grid.axes[node].levels:
        level = levels[int(value)]
        if is_date_part(node) and node.text in CALENDAR:
            return CALENDAR[node.text][int(level)]
        return level.lower() if node.is_condition else level
    low, high = grid.fit.sample.range(node.title)
    if is_date(grid.fit, node.title):
        return dates.spell(round(value) if high - low > 10 else round(value * 1_440) / 1_440)
    if is_date_part(node):
        return f"{round(value, 1):g}"
    text = rounded(value, decimals(min(float(high - low), abs(value)), 3))
    return text.replace(",", "") if high < 1e4 else text  # it may be a year


def decimals(size: float, digits: int) -> int:
    """The places after the point that show so many digits of a number of this size."""
    return digits - 1 - math.floor(math.log10(size)) if 0 < size < math.inf else 0


def rounded(value: float, places: int, zeros: bool = False) -> str:
    """With thousands marked. `zeros` keeps those at the end."""
    value = round(value, places) + 0.0
    if value and not 1e-5 <= abs(value) < 1e15:
        return f"{value:.{max(1, places - decimals(abs(value), 1) + 1)}g}".replace("-", "−")
    text = f"{value:,.{max(places, 0)}f}".replace("-", "−")
    return text.rstrip("0").rstrip(".") if "." in text and not zeros else text


def short(value: float) -> str:
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if max(size, 1e4) <= abs(value) < 1e12:
            return f"{value / size:.12g}{suffix}".replace("-", "−")
    return f"{value + 0.0:.12g}".replace("-", "−")


def ticks(values: Sequence[float]) -> tuple[list[str], str]:
    """Labels for evenly spaced ticks; and, if they would be too long, what to add to each."""
    places = decimals(abs(values[-1] - values[0]), 3) if len(values) else 0
    labels = [short(round(float(value), places)) for value in values]
    if max(map(len, labels), default=0) <= TICK_CELLS:
        return labels, ""
    origin = round(float(values[0]), places) if values[0] * values[-1] > 0 else 0.0
    unit = 10.0 ** (1 - places)
    shared = [f"× {unit:g}"] if unit != 1 else []
    if origin:
        shared.append(f"{origin:+.15g}")
    return [short(round(float(value - origin) / unit, 1)) for value in values], " ".join(shared)


def cells(text: str) -> float:
    """About how wide a text is, in ordinary letters."""
    return sum(map(_cells, text))


def _cells(letter: str) -> float:
    if unicodedata.east_asian_width(letter) in "WF":
        return 1.8
    return 1.25 if letter.isupper() or letter in "mw" else 1.0


def fitted(text: str, room: float) -> str:
    """Printable, and without its middle if it is too long: names tend to differ at their ends."""
    text = shorten(text, LONGEST)
    if cells(text) <= room:
        return text
    keep = int(room) // 2
    while keep > 1 and cells(text[:keep] + text[-keep:]) >= room:
        keep -= 1
    return f"{text[:keep]}…{text[-keep:]}"


def shared_start(sequences: Sequence[Sequence[str]]) -> int:
    """For how many items they all agree."""
    together = zip(*sequences, strict=False)
    return len(list(takewhile(lambda items: len(set(items)) == 1, together)))


def distinct(names: Sequence[str], room: float) -> list[str]:
    """Names that fit, and that can still be told apart."""
    labels = [fitted(name, room) for name in names]
    for label in {label for label in labels if labels.count(label) > 1}:
        alike = [k for k, other in enumerate(labels) if other == label]
        start = shared_start([names[k] for k in alike])
        for k in alike:
            labels[k] = fitted("…" + names[k][max(start - int(room) // 8, 0) :], room)
    if len(set(labels)) < len(labels):
        return [f"{k}. {fitted(name, room - 4)}" for k, name in enumerate(names, 1)]
    return labels


def lines(text: str, room: float, most: int = 3) -> list[str]:
    text = fitted(text, (most - 0.5) * room)
    return textwrap.wrap(text, max(1, int(room * len(text) / max(cells(text), 1))))
