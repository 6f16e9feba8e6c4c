"""Turn batches into the rows of a series, and lay those out by group for fitting windows."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from fitline.base.arrays import Integers
from fitline.design.coding import Design
from fitline.design.recipe import Recipe, Role
from fitline.sources.batch import Batch, Labels
from fitline.summary.block import Block, Cell
from fitline.summary.double import Double
from fitline.summary.windows import Series


class Part(NamedTuple):
    """The usable rows of a batch. Its groups, and any row numbers, count within that batch."""

    series: Series
    levels: list[str]
    rows: int  # usable or not


def read_part(recipe: Recipe, design: Design, batch: Batch) -> list[Part]:
    """In a list, since the results of a pass must add."""
    block, rows = recipe.read(batch)
    columns = [_column(block, each) for each in [*design.columns, len(block.numbers)]]
    numbers = np.array([column.hi for column in columns])
    lows = numbers[:0] if recipe.is_plain else np.array([column.lo for column in columns])
    weights = np.ones(rows.height) if rows.weights is None else rows.weights.astype(float)
    group, time = recipe.column(Role.GROUP), recipe.column(Role.TIME)
    labels = Labels(np.zeros(rows.height, int), [""]) if group is None else rows.labels(group)
    is_data = np.ones(batch.height, bool) if batch.blank is None else ~batch.blank
    if time is None:
        times = np.cumsum(is_data)[slice(None) if rows.kept is None else rows.kept]
    else:
        times = rows.columns[time]
    series = Series(numbers, lows, weights, times.astype(float), labels.codes)
    return [Part(series, labels.levels, int(np.count_nonzero(is_data)))]


def _column(block: Block, column: int | Cell) -> Double:
    if not isinstance(column, Cell):
        return block.column(column - 1)
    indicators = block.indicators[column.slot]
    chosen = np.array([cell == column for cell in indicators.cells], bool)[indicators.codes]
    return Double.of(chosen) if indicators.values is None else indicators.values.scaled(chosen)


class Piece(NamedTuple):
    """Rows that lie group by group, each group's led by those carried over from before."""

    series: Series
    n: Integers  # how many rows its group has had, up to each row
    fresh: Integers  # the rows that were not carried over, in the order in which they came


class Pieces:
    """Gathers parts into pieces, and carries the last `overlap` rows of each group to the next."""

    def __init__(self, overlap: int, groups: list[str], timed: bool) -> None:
        self._overlap, self._timed = overlap, timed
        self._codes = {group: code for code, group in enumerate(groups)}
        self.rows_by_group = np.zeros(len(groups), int)
        self._carried: list[Series] = []

    def of(self, parts: Iterable[Part]) -> Iterator[Piece]:
        waiting: list[Series] = []
        before = 0
        for series, levels, rows in parts:
            groups = np.array([self._codes[level] for level in levels], int)[series.groups]
            times = series.times if self._timed else series.times + before
            waiting.append(series._replace(groups=groups, times=times))
            before += rows
            if _height(waiting) > _height(self._carried):  # so the work at most doubles
                yield self._piece(waiting)
                waiting = []
        if _height(waiting):
            yield self._piece(waiting)

    def _piece(self, waiting: list[Series]) -> Piece:
        series, carried = Series.join(self._carried + waiting), _height(self._carried)
        seen = self.rows_by_group
        seen += np.bincount(series.groups[carried:], minlength=len(seen))
        place = np.arange(series.height)
        if len(seen) > 1:
            order = np.argsort(series.groups, kind="stable")
            series, place[order] = series.take(order), place.copy()
        later = np.cumsum(np.bincount(series.groups))[series.groups] - np.arange(series.height) - 1
        self._carried = [series.take(np.flatnonzero(later < self._overlap))]
        return Piece(series, seen[series.groups] - later, place[carried:])


def _height(parts: Iterable[Series]) -> int:
    return sum(part.height for part in parts)
