"""The first pass: rows into a summary, into one for each fold, or into one for each group."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from fitline.base.errors import quote
from fitline.design.binding import Binding
from fitline.design.recipe import Recipe, Role
from fitline.design.sample import Sample
from fitline.formula.expressions import matched_texts
from fitline.passes import loop
from fitline.sources.batch import Batch, Labels, Readers
from fitline.sources.remarks import dates_note
from fitline.summary.block import Block
from fitline.summary.fingerprint import Fingerprints
from fitline.summary.folds import Folds
from fitline.summary.kernels.loops import SECONDS_BY_LEVEL, SECONDS_IN_TILES, Loops, charge
from fitline.summary.stack import Stack
from fitline.summary.summary import Summary
lazy from fitline.design.conditions import match_key
lazy from fitline.design.rows import Rows


@dataclass(frozen=True)
class Share:
    """What some of the rows gave."""

    sums: Any  # a Summary, Folds or a Stack
    tables: Fingerprints | str  # just the name, while the rows are all of one table
    unmatched: frozenset[tuple[str, str]]  # texts in the condition that their columns lack

    def __add__(self, later: Share) -> Share:
        tables = self.tables
        if not (isinstance(tables, str) and tables == later.tables):
            tables = self._fingerprints() + later._fingerprints()
        return Share(self.sums + later.sums, tables, self.unmatched & later.unmatched)

    @property
    def whole(self) -> Any:
        return self.sums.total if isinstance(self.sums, Folds) else self.sums

    def _fingerprints(self) -> Fingerprints:
        if isinstance(self.tables, str):
            return Fingerprints.of(self.tables, self.whole)
        return self.tables


def summarise(binding: Binding, folds: int, seed: int, client: Any) -> Sample[Any]:
    recipe, source, readers = binding.recipe, binding.source, Readers.THREADS
    task: Callable[[Batch], Any]
    if Role.GROUP in recipe.roles:
        task = partial(_by_group, recipe)
    elif folds:
        task = partial(_hopefully, recipe, partial(Folds.of, count=folds, seed=seed))
    elif recipe.formula.absorbed:
        task, readers = partial(_screened, recipe), Readers.THREADS_IN_PLACE
    else:
        task = partial(_hopefully, recipe, Summary.of)
        readers = Readers.THREADS_IN_PLACE if recipe.is_plain else readers
    task = partial(_share, recipe, task, _loops(recipe, source.expected_rows or 0, folds))
    outcome = loop.run(task, source, recipe.meanings, client, readers)
    share, whole, remarks = outcome.result, outcome.result.whole, outcome.remarks
    if remarks.sampled:
        low, high = np.atleast_2d(whole.low, whole.high)
        low, high = low.min(0, initial=np.inf), high.max(0, initial=-np.inf)
        ranges = {name: [low[k], high[k]] for name, k in recipe.range_index.items()}
        remarks = remarks.completed(source, recipe.meanings, ranges)
    if (meanings := remarks.settled(recipe.meanings)) != recipe.meanings:
        recipe = replace(recipe, meanings=meanings)
    notes = binding.notes + remarks.notes
    if (time := recipe.column(Role.TIME)) and time not in recipe.formula.columns:
        notes = tuple(note for note in notes if note != dates_note(time))  # only their order counts
    for name, text in sorted(share.unmatched):
        notes += (f"The condition names {quote(text)}, but no row has that in {quote(name)}.",)
    tables = None if isinstance(share.tables, str) else share.tables.digests()
    return Sample(recipe, whole, notes, share.sums.final() if folds else (), seed, tables)


def _loops(recipe: Recipe, rows: int, folds: int) -> Loops:
    """Charge the pass to the account, at about the seconds that NumPy would take."""
    width = 1 + len(recipe.products)
    if Role.GROUP in recipe.roles:
        return charge(Loops.BY_LEVEL, SECONDS_BY_LEVEL * rows * width * (width + 1) / 2)
    # Each number costs more in a wide row, but beyond 100 columns the loops gain little.
    seconds = SECONDS_IN_TILES * rows * width * (1 + min(width, 100) / 50)
    if recipe.formula.absorbed:
        by_level = charge(Loops.BY_LEVEL, SECONDS_BY_LEVEL * rows * len(recipe.meanings))
        return by_level | charge(Loops.PRODUCTS, 6 * seconds)  # in three slices
    return charge(Loops.PRODUCTS, 4 * seconds if folds else seconds)


def _share(recipe: Recipe, task: Callable[[Batch], Any], loops: Loops, batch: Batch) -> Share:
    unmatched = set()
    for name, text in matched_texts(recipe.where) if recipe.where else ():
        column = batch.columns[name]
        if isinstance(column, Labels) and match_key(text) not in map(match_key, column.levels):
            unmatched.add((name, text))
    return Share(task(replace(batch, loops=loops)), batch.locator.source, frozenset(unmatched))


def _hopefully[S: (Summary, Folds)](
    recipe: Recipe, multiply: Callable[[Block], S], batch: Batch
) -> S:
    """Multiply plain columns unscreened, so that clean data is read just once.

    A wild value leaves the sums undefined. Only then are the rows screened, which says
    where the fault lies.
    """
    if (block := recipe.as_it_is(batch)) is not None:
        with np.errstate(all="ignore"):
            sums = multiply(block)
        if sums.is_defined:
            return sums
    return multiply(recipe.read(batch)[0])


def _screened(recipe: Recipe, batch: Batch) -> Summary:
    return Summary.of(recipe.read(batch)[0])


def _by_group(recipe: Recipe, batch: Batch) -> Stack:
    block, rows = recipe.read(batch)
    groups = Rows.of(batch).labels(recipe.roles[Role.GROUP][0])
    codes = groups.codes if rows.kept is None else groups.codes[rows.kept]
    return Stack.of(block, groups.levels, codes, rows.dropped_by(groups))
