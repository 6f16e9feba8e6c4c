"""The one error that users see, and the helpers that word its messages."""

import difflib
import numbers
import re
from collections.abc import Iterable, Sequence

# Control characters, and the marks that reverse the direction of the text after them.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

# An option with any value after it. Quoted text is matched only so that it is passed over.
_OPTION = re.compile(
    r"`[^`]*`|(?<!\w)'[^']*'|(?<![^\s(])(-f(?= ')|--[a-z][a-z0-9-]*)(?!\S*[/\\]|\.\w)"
    r"(?: ('[^']*'|[A-Z]+=[A-Z]+|-?[0-9]+(?:\.[0-9]+)?"
    r"|(?:dmy|mdy|hc[0-3]|newey-west|huber|ridge|NA|gap)\b|[.,](?=[\s.,]|$)))?"
)
_IN_PYTHON = {
    "-f": "formula=",
    "--baseline": "baseline={column: level}",
    "--at": "at={name: value}",
    "--original-units": "original_units=True",
    "--by": "by=",
    "--diagnostics": "diagnostics=True",
    "--header": "header=True",
    "--no-header": "header=False",
    "--scheduler": "client=",
    "--loss huber": "solver=fitline.Huber()",
    "--penalty ridge": "solver=fitline.Ridge()",
    "--quantile": "q in solver=fitline.Quantile(q)",
}


class FitlineError(ValueError):
    """Bad input, a bad option, or a fit that cannot be made. The message says what to do.

    Messages are written with the command's options. Python's users read them as keywords.

    >>> print(FitlineError("Give --dates dmy, or --no-header."))
    Give dates='dmy', or header=False.
    """

    def __init__(self, message: str) -> None:
        super().__init__(for_python(message))
        self.for_command = message


def for_python(message: str) -> str:
    """A message with the command's options spelled as keywords."""
    return _OPTION.sub(_as_keyword, message)


def _as_keyword(match: re.Match[str]) -> str:
    option, value = match.groups()
    if option is None:
        return match[0]
    if match[0] in _IN_PYTHON:
        return _IN_PYTHON[match[0]]
    keyword = _IN_PYTHON.get(option, option.removeprefix("--").replace("-", "_") + "=")
    if value is None or not keyword.endswith("="):
        return keyword + (f" {value}" if value and "=" not in value else "")
    if value.startswith("'") or (value[-1].isdigit() and not value.startswith("hc")):
        return keyword + value
    return f"{keyword}'{value}'"


def printable(text: str) -> str:
    r"""Spell out control characters, so that a user's text cannot steer a terminal.

    >>> print(printable("a\nb"))
    a\nb
    """
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def shorten(text: str, width: int = 60) -> str:
    """Printable text of at most `width` characters."""
    text = printable(text[: width + 1])
    return text if len(text) <= width else text[: width - 3] + "..."


def quote(value: object) -> str:
    """A user's name or value, as a message shows it."""
    return f"'{shorten(str(value))}'"


def listing(values: Iterable[object], most: int = 8) -> str:
    """Quote the first few values and count the rest.

    >>> listing("abcd", most=2)
    "'a', 'b' and 2 more"
    """
    values = list(values)
    shown = ", ".join(map(quote, values[:most]))
    return shown if len(values) <= most else f"{shown} and {len(values) - most:,} more"


def count(number: int, noun: str) -> str:
    """A number with its noun: '1 row', '2,000 rows'."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def suggest(name: str, known: Sequence[str]) -> str:
    """A sentence that offers the nearest known name, or else lists them."""
    near = difflib.get_close_matches(name, known, n=1)
    return f"Did you mean {quote(near[0])}?" if near else f"The choices are {listing(known)}."


def require_choice(name: str, value: object, choices: Sequence[str]) -> None:
    """Refuse an option that is not one of its choices."""
    if not isinstance(value, str) or value not in choices:
        raise FitlineError(f"{name} must be one of {listing(choices)}, not {quote(value)}.")


def require_whole(name: str, value: object, low: int, high: int) -> None:
    """Refuse an option that is given but is not a whole number from `low` to `high`."""
    if value is None:
        return
    if isinstance(value, bool) or not (
        isinstance(value, numbers.Integral) and low <= int(value) <= high
    ):
        raise FitlineError(
            f"{name} must be a whole number from {low:,} to {high:,}, not {quote(value)}."
        )


def require_within(name: str, value: object, low: float, high: float, ends: str = "()") -> None:
    """Refuse an option that is given but lies outside an interval. `ends` says which are open."""
    if value is None:
        return
    if isinstance(value, numbers.Real) and not isinstance(value, bool):
        number = float(value)
        if (
            low < number < high
            or (number, ends[0]) == (low, "[")
            or (number, ends[1]) == (high, "]")
        ):
            return
    wanted = f"{'at least' if ends[0] == '[' else 'above'} {low:g}"
    if high != float("inf"):
        wanted += f" and {'at most' if ends[1] == ']' else 'below'} {high:g}"
    raise FitlineError(f"{name} must be a number {wanted}, not {quote(value)}.")
