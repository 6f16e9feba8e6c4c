"""Name the columns of a table, from its header or else by their positions."""

import unicodedata
from collections import Counter
from collections.abc import Sequence

from fitline.sources.arrays import default_names
from fitline.sources.batch import fold_name
from fitline.sources.cells.spelling import is_value
from fitline.sources.layout.rows import Row, extent, is_word

ROW_NAMES = "(row names)"


def positional_names(size: int, wanted: set[str]) -> list[str]:
    """x1 … xk, y; or the predictors alone, where that is all a model asks for and they fit."""
    predictors = default_names(size)
    if "y" not in wanted and (predictors[-1] in wanted or (size == 2 and "x1" in wanted)):
        return predictors
    return [*default_names(size - 1), "y"]


def join_levels(above: Row, header: Row, under: Sequence[Row], wanted: set[str]) -> Row:
    """The names, completed from the other level of a header that has two."""
    if len(above) == len(header) and sum(map(is_word, above)) > 1:
        spread = above.copy()
        for k in range(1, len(spread)):  # a merged cell leaves gaps to its right
            spread[k] = spread[k] or spread[k - 1]
        levels = [spread, header]
    elif under and len(under[0]) == len(header):
        levels = [header, under[0]]
    else:
        return header
    times = Counter(filter(None, header))
    pairs = zip(header, *levels, strict=True)
    names = [f"{upper} {lower}" if times[name] > 1 else name for name, upper, lower in pairs]
    index = under and extent(under[-1]) == 1 and all(map(is_word, levels[1]))
    if index and fold_name(names[0]) not in wanted:
        names[0] = under[-1][0]
    return names


def column_names(header: Row, data: Sequence[Row], r_style: bool) -> list[str]:
    names = [" ".join(unicodedata.normalize("NFC", cell).split()) for cell in header]
    if names[0] == "#" and data and len(names) > len(data[0]):
        del names[0]
    if 2 * sum(extent(row) == len(names) + 1 for row in data) > len(data):
        firsts = [row[0] for row in data]
        counted = r_style and all(map(str.isdecimal, firsts))
        if len({*firsts}) == len(firsts) and (counted or not any(map(is_value, firsts))):
            return [ROW_NAMES, *names]
    size = max([extent(names), *(extent(row) for row in data if len(row) <= len(names))])
    if not names[0] and any(row[0] for row in data):
        names[0] = ROW_NAMES
    return [name or f"(column {k + 1})" for k, name in enumerate(names[:size])]
