"""How people write numbers, dates and gaps. The patterns suit both Python's and Polars' engine."""

import re
from collections.abc import Iterable
from itertools import islice

SPREADSHEET_ERRORS = ("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#NV")
# In a column of text, "None" and "Na" are levels. Among numbers they are gaps.
GAPS_IN_TEXT = (
    *("", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", "-", "?", ".", "\\N"),
    *SPREADSHEET_ERRORS,
)
GAPS_IN_NUMBERS = frozenset(
    {token.lower() for token in GAPS_IN_TEXT}
    | {"none", "nat", "missing", "n.a.", "n.a", "-nan", "--", "..", "\u2013", "\u2014", "\u2212"}
)
ANY_ERROR = r"^#[A-ZÄÖÜ/0¡¿]{3,}[!?]$"  # in any language of the spreadsheet
STARS = r"^\*+$"  # a gap among numbers, but a rating among text
BOOLEANS = {"true": 1.0, "false": 0.0}

# Typographic minus signs, unusual spaces and apostrophes, and full-width digits.
LOOKALIKES = {
    **dict.fromkeys("\u2212\u2013\u2012\uff0d", "-"),
    **dict.fromkeys("\u00a0\u202f\u2009\u2007", " "),
    "\u2019": "'",
    "\uff0e": ".",
    "\uff0c": ",",
    **{chr(0xFF10 + digit): str(digit) for digit in range(10)},
}
_PLAIN = str.maketrans(LOOKALIKES)

CURRENCY = (
    r"(?:(?:US|CA|AU|NZ|HK|[RACS])?\$|[€£¥₹₩₽₺₪₫₱฿¢]|USD|EUR|GBP|CHF|JPY|CAD|AUD|SEK|NOK|DKK|PLN"
    r"|INR|CNY|Rs\.?|kr\.?|zł|Kč)"
)
UNIT = rf"(?:{CURRENCY}|%)"
ACCOUNTING_ZERO = rf"^(?:{CURRENCY} *-|- *{CURRENCY})$"
MARKED = r"[0-9][.,][0-9]{3}(?:[^0-9e]|$)"  # by a decimal mark, or else a thousands mark


def digits(decimal: str) -> str:
    """The digits of a number, with any thousands marks: 1,234.5, 1 234.5 or 1,23,456."""
    point, group = (r"\.", ",") if decimal == "." else (",", r"\.")
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{group} '][0-9]{{3}})+"
    if decimal == ".":
        grouped += "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"
    return rf"(?:(?:{grouped}|[0-9]+)(?:{point}[0-9]*)?|{point}[0-9]+)(?:[eE][+-]?[0-9]+)?"


def number(core: str, unit: str = UNIT) -> str:
    """A whole cell: digits, perhaps a unit, and a sign in front, behind or as brackets."""
    before, after = (rf"(?:{unit} *)?", rf"(?: *{unit})?") if unit else ("", "")
    amount = f"{before}{core}{after}"
    return rf"^(?:[+-]? *{amount}|{before}[+-]{core}|{before}\( *{amount} *\){after}|{amount}-)$"


CLOCK = (
    r"([0-9]+):([0-5][0-9](?:\.[0-9]+)?)(?::([0-5][0-9](?:[.,][0-9]+)?))?(?: ?([AaPp])\.?[Mm]\.?)?"
)
DURATION = rf"^(-)?(?:([0-9]+) days?,? )?{CLOCK}$"
THREE_PARTS = ":.*:|day"

MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]{0,6}\\.?"
_YEAR = "(?:[0-9]{4}|[0-9]{2})"
YEAR_FIRST = (
    r"[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}|[12][0-9]{3}[-/](?:0[1-9]|1[0-2])"
    r"|(?:0?[1-9]|1[0-2])/(?:19|20)[0-9]{2}"
)
YEAR_LAST = (
    rf"[0-9]{{1,2}}[-/][0-9]{{1,2}}[-/]{_YEAR}|[0-9]{{1,2}}\. ?[0-9]{{1,2}}\. ?[0-9]{{4}}"
    r"|[0-9]{2}\.[0-9]{2}\.[0-9]{2}"
)
MONTH_NAMED = (
    rf"[0-9]{{1,2}}\.?[- ]?{MONTH}[-, ]*{_YEAR}|{MONTH} [0-9]{{1,2}},? [0-9]{{4}}"
    rf"|{MONTH}(?: [0-9]{{4}}|-{_YEAR})|[0-9]{{4}}[- ]{MONTH}[- ][0-9]{{1,2}}"
)
WEEKDAY = "(?i:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},? )?"
ZONE = r" ?(?:Z|UTC|GMT)?(?:([+-])([0-9]{2}):?([0-9]{2})?)?(?: UTC)?"
DATE = rf"^{WEEKDAY}({YEAR_FIRST}|{YEAR_LAST}|{MONTH_NAMED})(?:(?:T|,? +){CLOCK}{ZONE})?$"
PERIOD = "^([12][0-9]{3})[- ]?(?:[Qq]([1-4])|[Mm](0?[1-9]|1[0-2]))$"  # 1990Q1 or 1990M01
UNSURE_CENTURY = r"^[^ ]*[A-Za-z0-9][-/.][4-6][0-9](?: |$)"  # 1/2/55 may be a birth or a maturity

PLAIN_NUMBER = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?$|-?[Ii]nf$")
ANY_NUMBER = number(f"(?:{digits('.')}|{digits(',')})")
# A unit that is spelled out: cc, km/h, °C, m2, sq. ft., years old, l/100km.
WORD = (
    r"(?:(?i:sq|cu|fl)\.? )?(?:(?:[ck]?m|ft|m/s)\^?[23]|[A-Za-z°µμΩ℃℉][A-Za-zµμΩ°²³·/.]*"
    r"(?:100 ?km)?(?: [a-z]+\.?)?)"
)
WORD_AT_END = rf"[0-9.] ?({WORD})$"
WORDED = rf"^[+-]?(?:{digits('.')}|{digits(',')}) ?{WORD}$"
_LOOSE_VALUE = re.compile(
    rf"[-+( ]*(?:{UNIT} *)?[-+(]?[.,]?[0-9](?:[0-9.,':]| [0-9]{{3}}\b)*(?:[eE][+-]?[0-9]+)?"
    rf"(?: *{UNIT})?[-)]?$"
)
# Digits that only one decimal mark can explain, unlike 1.234 and 1,234.
_SHOWS = (
    r"(?:^|[^0-9.,:])(?:[0-9]*M(?:[0-9]{1,2}|[0-9]{4,})|(?:0|[0-9]{4,})?M[0-9]{3}"
    r"|[0-9]+(?:G[0-9]{2,3})+(?:G[0-9]{3}|M[0-9]+))(?:[^0-9.,e]|$)"
    r"|M[0-9]+[eE](?:[+-]|0?[1-9])|[0-9][ '][0-9]{3}M"
)
SHOWS_DECIMAL = {
    ".": _SHOWS.replace("M", r"\.").replace("G", ","),
    ",": _SHOWS.replace("M", ",").replace("G", r"\."),
}


def is_value(cell: str) -> bool:
    """Whether a stripped cell looks like a number or a date. This guides the layout only."""
    if PLAIN_NUMBER.match(cell):
        return True
    cell = cell.translate(_PLAIN)
    if not any(map(str.isdigit, cell)):
        return cell.lower() in BOOLEANS
    return bool((_LOOSE_VALUE.match(cell) and cell[-1] != ",") or re.match(DATE, cell))


def is_text(cell: str) -> bool:
    return cell.lower().strip("*") not in GAPS_IN_NUMBERS and not is_value(cell)


def decimal_shown(cells: Iterable[str]) -> str | None:
    """The decimal mark that these cells show, if they show just one."""
    marked = islice((cell for cell in cells if "." in cell or "," in cell), 300)
    text = "\n".join(filter(_LOOSE_VALUE.match, marked))
    shown = [mark for mark, pattern in SHOWS_DECIMAL.items() if re.search(pattern, text)]
    return shown[0] if len(shown) == 1 else None
