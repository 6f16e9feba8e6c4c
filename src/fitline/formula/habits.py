"""What people type out of habit from R, statsmodels, pandas or SQL, and how to say it here."""

import re

_BASELINE = "To choose the baseline, give --baseline COLUMN=LEVEL."
_SPLINE = "For a smooth curve, use the natural spline, as in ns(x, 4)."
_EARLIER = (
    "A term sees one row at a time, so add the earlier row's value to the data as a column, as "
    "with shift(1) in Polars or pandas."
)
BY_LEVEL = "To give each level of a column its own intercept, absorb it, as in y ~ x | firm."
_STEP = "A comparison makes a step, as in I(age > 30), and counts as 0 or 1 in arithmetic."
_NO_GAPS = "A row that a gap leaves undecided is dropped anyway, so no test is needed."

FUNCTIONS = {
    **dict.fromkeys(["relevel", "Treatment", "fct_relevel", "i"], _BASELINE),
    **dict.fromkeys(["bs", "cr", "s", "rcs", "spline", "lo"], _SPLINE),
    **dict.fromkeys(["lag", "lead", "shift", "diff", "L", "l", "d"], _EARLIER),
    **dict.fromkeys(["ifelse", "cut", "where", "pmax", "pmin", "max", "min"], _STEP),
    **dict.fromkeys(["is.na", "isna", "notna", "isnan", "complete.cases"], _NO_GAPS),
    **dict.fromkeys(["as.factor", "as.character", "ordered"], "Write factor(x)."),
    **dict.fromkeys(["as.numeric", "as.integer"], "Numbers need no converting: leave it out."),
    **dict.fromkeys(["center", "standardize", "zscore"], "Write scale(x), or I(x - 10)."),
    **dict.fromkeys(
        ["mean", "median", "sd", "std", "sum", "quantile"],
        "An expression sees one row at a time, so write the number itself. To centre a term, "
        "write scale(x).",
    ),
    **dict.fromkeys(["pow", "power", "square"], "Write a power as I(x^2)."),
    **dict.fromkeys(["wday", "dayofweek"], "Write weekday(d), where Monday is 1."),
    "as.Date": 'Dates are read as dates. In a comparison, quote one: `day >= "2024-01-31"`.',
    "Q": "Put a name that has spaces or symbols in back-quotes, as in `Ad Spend`.",
    "ln": "Write log(x), which is the natural logarithm.",
    "cbind": "A formula has one response. Give several formulas, one for each.",
}

# By what stands where the parser stopped.
_SYMBOLS = {
    r"%in%|in\b|\.isin": 'Join comparisons with |, as in `g == "a" | g == "b"`.',
    r"(?i:and|or|not)\b": "Write & for and, | for or, and ! for not.",
    r"(?i:between)\b": "Write a range as `1 <= x & x <= 5`.",
    r"(?i:is)\b": _NO_GAPS,
    r"%": "There is no remainder or integer division, so add the result to the data as a column.",
    r",[0-9]": "Write a number with a decimal point and no commas, as in 1234.5.",
    r"[$\[]": "Name the column alone, without its table. " + FUNCTIONS["Q"],
    r"=(?!=)": "Write == to compare.",
    r"~": "Write ! for not.",
    r"[<>=!]": 'Compare two things at a time, as in `1 < x & x < 5`. "Not equal" is !=.',
    r"[\"']": "Close the quotation mark.",
}


def advice_on(text: str, place: int, is_formula: bool) -> str:
    """For text that could not be parsed beyond a place."""
    rest = text[place:]
    if is_formula and "~" not in text:
        return "Write the response, then ~, then the predictors, as in y ~ x."
    if not rest:
        return "Look for a missing term or an open bracket."
    if rest[0] == ":" and text[:place].endswith(":"):
        return "Leave out the package's name, as in ns(x, 4)."
    if is_formula and rest[0] == "~" and re.search(r"\|\s*\([^()]*$", text[:place]):
        return "Instruments need no brackets, as in y ~ x | firm | d + e ~ z1 + z2."
    if is_formula and text.count("(", 0, place) == text.count(")", 0, place):
        if rest[0] in "<>=!&":
            return "Put a comparison inside I(), as in I(age > 30)."
        if rest[0] == "[" and "|" in text[:place]:
            return "Slopes cannot be absorbed. For one in each level, add a term such as x:firm."
    else:
        for pattern, advice in _SYMBOLS.items():
            if re.match(pattern, rest):
                return advice
    return FUNCTIONS["Q"]
