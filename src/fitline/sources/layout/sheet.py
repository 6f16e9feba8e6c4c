"""Pick the rows of data from a sheet, which is all in memory."""

from collections.abc import Callable, Sequence
from itertools import islice, pairwise
from typing import Any

import polars as pl

from fitline.base.errors import FitlineError, printable
from fitline.sources.layout import interior
from fitline.sources.layout.footer import Body
from fitline.sources.layout.header import SAMPLE_ROWS, Layout
from fitline.sources.layout.rows import Row, is_word
from fitline.sources.options import ReadOptions

LABEL_COLUMNS = 4  # among which the label of a subtotal is looked for


def find_data(
    rows: Sequence[list[Any]],
    as_cells: Callable[[list[list[Any]]], list[Row]],
    layout: Layout,
    options: ReadOptions,
    label: str,
    numbers: Sequence[int],
) -> tuple[list[int], tuple[str, ...]]:
    """The indexes of the rows of data, and notes on the rest. `numbers` name the rows."""

    def cells(places: Sequence[int]) -> list[Row]:
        return as_cells([rows[k] for k in places])

    def refusal(place: int, problem: str) -> FitlineError:
        return FitlineError(f"{printable(label)}, row {numbers[place]}: {problem}")

    kept = [k for k in range(layout.start, len(rows)) if rows[k].count("") < len(rows[k])]
    names = [] if layout.header is None else cells([layout.header])[0]
    heading = rows[: layout.start] if len(names) > 1 and any(map(is_word, names)) else []
    repeats = {k for k in kept if rows[k] in heading}
    kept = [k for k in kept if k not in repeats][: options.rows]
    if not kept:
        return [], ()
    stop = kept[-1] + 1
    body = Body.of(cells(kept[:SAMPLE_ROWS]), len(kept) <= SAMPLE_ROWS, options)
    tail = range(max(layout.start, stop - SAMPLE_ROWS), stop)
    end, notes = body.find_end(cells(tail), len(layout.names))
    kept = [k for k in kept if k < tail.start + end]

    gaps = ((above, below) for above, below in pairwise(kept) if below > above + 1)
    for above, below in islice(gaps, interior.MOST_GAPS):
        following = cells(range(below, min(below + interior.TITLE_ROWS, stop)))
        if repeats.intersection(range(above, below)):
            if interior.is_title(title := cells([above])[0], len(layout.names)):
                raise refusal(above, interior.second_table(title))
        elif interior.starts_table(following, body):
            raise refusal(below, interior.second_table(following[0]))

    labels = [" ".join(c for c in rows[k][:LABEL_COLUMNS] if isinstance(c, str)) for k in kept]
    stretch = interior.Stretch(
        lambda part: cells(kept[part.start : part.stop]), len(kept), True, True
    )
    place = stretch.find_subtotal(*interior.find_labels(pl.Series(labels, dtype=pl.String)), body)
    if place is not None:
        raise refusal(kept[place], interior.subtotal(cells([kept[place]])[0]))
    if min(repeats, default=stop) < stop:
        notes += (interior.REPEATED,)
    return kept, notes
