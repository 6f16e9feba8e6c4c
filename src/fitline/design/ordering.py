"""Put rows in the order of their times, within each group if there are groups."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from fitline.base import limits
from fitline.base.arrays import Integers
from fitline.base.errors import FitlineError, quote
from fitline.design.binding import Binding
from fitline.design.recipe import Recipe, Role
from fitline.sources.batch import (
    Batch,
    Labels,
    Locator,
    Meaning,
    Partition,
    Readers,
    Source,
    memory_slices,
)
from fitline.sources.remarks import Remarks

FILE_ORDER = "The rows are taken to be in order of time. If they are not, give --time."


def in_time_order(binding: Binding) -> Source:
    """The same rows, with times that rise within each group. Groups may be interleaved.

    Rows that are in order already are streamed. Any others are sorted in memory.
    """
    recipe, source = binding.recipe, binding.source
    if Role.TIME not in recipe.roles:
        return source
    obstacle = "An iterator cannot be read twice, to check its order"
    if source.rereadable:
        place = _first_out_of_order(recipe.only(Role.TIME, Role.GROUP, Role.FILTER), source)
        if place is None:
            return source
        obstacle = f"{place}: this time is repeated or out of order"
    ordered = _sorted(recipe, source, obstacle)
    if place := _first_out_of_order(recipe, ordered):
        raise FitlineError(f"{place}: an earlier row has the same time. {_on_repeats(recipe)}")
    return ordered


def _on_repeats(recipe: Recipe) -> str:
    if Role.CLUSTER in recipe.roles:
        return "Leave out --time, which orders a single series. Clustered errors need no order."
    if group := recipe.column(Role.GROUP):
        return f"Each group of {quote(group)} may have a time only once."
    return (
        "To fit each series of a panel apart, give --by. For one fit to them all, give --cluster "
        "in place of --time."
    )


class Groups:
    """Numbers the groups in the order in which batches show them."""

    def __init__(self) -> None:
        self.index: dict[str, int] = {}

    def codes(self, labels: Labels) -> Integers:
        known = [self.index.setdefault(level, len(self.index)) for level in labels.levels]
        return np.array([*known, -1])[labels.codes]


def _batches(recipe: Recipe, source: Source) -> Iterator[Batch]:
    for partition in source.partitions(recipe.meanings, Readers.THREADS):
        yield from partition()


def _first_out_of_order(recipe: Recipe, source: Source) -> str | None:
    """The place of a usable row whose time is not past the one before it in its group."""
    time, group = recipe.roles[Role.TIME][0], recipe.column(Role.GROUP)
    groups, latest = Groups(), np.full(1, -np.inf)
    for rows in map(recipe.usable, _batches(recipe, source)):
        if not rows.height:
            continue
        times, order = rows.columns[time], None
        starts = present = np.zeros(1, int)
        if group is not None:
            codes = groups.codes(rows.labels(group))
            latest = np.pad(latest, (0, len(groups.index) - len(latest)), constant_values=-np.inf)
            order = np.argsort(codes, kind="stable")
            starts = np.flatnonzero(np.diff(codes[order], prepend=-1))
            times, present = times[order], codes[order[starts]]
        late = np.append(False, times[1:] <= times[:-1])
        late[starts] = times[starts] <= latest[present]
        if late.any():
            row = late.argmax() if order is None else order[late].min()
            return rows.locator.place(rows.locate(int(row)), time)
        latest[present] = times[np.append(starts[1:], rows.height) - 1]
    return None


@dataclass(frozen=True)
class _Places(Locator):
    """Of rows that came from several batches, and perhaps from several files."""

    origins: Sequence[Locator] = ()
    origin_of: Integers = field(default_factory=lambda: np.zeros(0, int))

    def only(self, row: int) -> Locator:
        return replace(self.origins[int(self.origin_of[row])], numbers=[int(self.numbers[row])])

    def place(self, row: int = 0, column: str | None = None) -> str:
        return self.only(row).place(0, column)


@dataclass(frozen=True)
class _Sorted:
    """A source that holds its rows, and gives them in another order."""

    whole: Batch
    places: _Places
    order: Integers
    rereadable = True

    @property
    def expected_rows(self) -> int:
        return self.whole.height

    def partitions(self, meanings: Mapping[str, Meaning], readers: Readers) -> Iterator[Partition]:
        whole, places = self.whole, self.places
        for part in memory_slices(whole.height, len(meanings), None)[0]:
            rows = self.order[part]
            numbers, origin_of = np.asarray(places.numbers)[rows], places.origin_of[rows]
            batch = replace(
                whole,
                columns={name: whole.columns[name][rows] for name in meanings},
                height=len(rows),
                locator=replace(places, numbers=numbers, origin_of=origin_of),
                blank=None if whole.blank is None else whole.blank[rows],
                units={name: unit for name, unit in whole.units.items() if name in meanings},
                unvetted=[name for name in whole.unvetted if name in meanings],
            )
            yield partial(iter, [batch])


def _sorted(recipe: Recipe, source: Source, obstacle: str) -> _Sorted:
    batches, height, most = [], 0, limits.SORTED_CELLS // len(recipe.meanings)
    for batch in _batches(recipe, source):
        batches.append(batch)
        height += batch.height
        if height > most:
            raise FitlineError(
                f"{obstacle}, and at most {most:,} such rows can be sorted. Give files that are "
                f"sorted by time, with no time repeated in a series. {_on_repeats(recipe)}"
            )
    remarks = sum(map(Remarks.of, batches), Remarks())
    remarks.settled(recipe.meanings)  # mixed units show only while the files are apart
    locators, heights = [b.locator.counted() for b in batches], [b.height for b in batches]
    places = _Places(
        locators[0].source,
        locators[0].unit,
        np.concatenate([np.asarray(locator.numbers, int) for locator in locators]),
        origins=[replace(locator, numbers=()) for locator in locators],
        origin_of=np.repeat(np.arange(len(batches), dtype=np.int32), heights),
    )
    blanks = [np.zeros(b.height, bool) if b.blank is None else b.blank for b in batches]
    whole = replace(
        batches[0],
        columns={name: _joined([b.columns[name] for b in batches]) for name in recipe.meanings},
        height=height,
        blank=np.concatenate(blanks) if any(map(np.any, blanks)) else None,
        notes=remarks.notes,
        units=dict(remarks.units.keys()),
    )
    times = whole.columns[recipe.roles[Role.TIME][0]]
    return _Sorted(whole, places, np.argsort(times, kind="stable"))


def _joined(parts: Sequence[Any]) -> Any:
    if not isinstance(parts[0], Labels):
        return np.concatenate(parts)
    levels = Groups()
    return Labels(np.concatenate([levels.codes(part) for part in parts]), list(levels.index))
