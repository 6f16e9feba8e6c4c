"""A fit for each window of rows. One pass finds the levels and any faults; a second streams."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from fitline.base import limits, threads
from fitline.base.arrays import Floats, Integers
from fitline.base.errors import FitlineError, count, listing, quote, require_whole
from fitline.design.baselines import require_factors, with_baselines
from fitline.design.binding import bind
from fitline.design.ordering import FILE_ORDER, in_time_order
from fitline.design.recipe import Recipe, Role
from fitline.design.rows import Rows
from fitline.design.sample import Sample
from fitline.design.series import Piece, Pieces, read_part
from fitline.estimate.windows import WindowSolver
from fitline.fitting.learning import learn
from fitline.fitting.run import require_usable
from fitline.fitting.spec import Spec
from fitline.fitting.summarise import summarise
from fitline.passes import loop
from fitline.sources.batch import Batch, Source
from fitline.summary.stack import require_room_for_groups
from fitline.summary.summary import Summary
from fitline.summary.windows import Growing

Window = int | Literal["all"]
REFUSED = {
    **dict.fromkeys(
        ["se", "cluster", "lags", "sigma"],
        "its errors are classical, as sums over a window give them",
    ),
    **dict.fromkeys(["cv", "diagnostics", "report", "save"], "there is no single model"),
    "pictures": "its result draws them",
    **dict.fromkeys(
        ["solver", "method", "loss", "quantile", "seed"],
        "each window is fitted by exact least squares",
    ),
    **dict.fromkeys(["client", "scheduler"], "the rows are visited in turn, on one machine"),
    "level": "it gives standard errors, and no intervals",
}


class Fits(NamedTuple):
    """Some windows, which lie along the last axis of each field."""

    groups: Integers
    times: Floats  # of the last row
    n: Integers
    figures: Floats


class Keys(NamedTuple):
    """What settles the types of a file's columns, before its first window is written."""

    groups: list[str]
    whole_times: bool  # so that they can be written as integers, or as dates without an hour


def prepare(data: Any, formulas: list[str], window: Window, options: dict[str, Any]) -> Rolling:
    """Refuse whatever can be refused before any window is fitted."""
    for name, reason in REFUSED.items():
        if options.get(name) not in (None, "classical"):
            raise FitlineError(f"A rolling fit takes no --{name} because {reason}.")
    if len(formulas) > 1:
        raise FitlineError("A rolling fit takes one formula.")
    if window is None or (isinstance(window, str) and window != "all"):
        raise FitlineError(f"--window takes a number of rows, or 'all', not {quote(window)}.")
    size = None if window == "all" else window
    require_whole("--window", size, 2, 2**31)
    spec = Spec.of(formulas=formulas, **options)
    if not spec.is_ordinary:
        raise FitlineError("A rolling fit takes no absorbed effects or instruments. Try --by.")
    (binding,) = bind(data, spec.sides, spec.extras, spec.reading, spool=True)
    require_factors([binding.recipe], spec.baseline)
    if not binding.source.rereadable:
        raise FitlineError(
            "A rolling fit reads the rows twice, which an iterator cannot do. Give a list of "
            "tables, or files."
        )
    binding = learn(replace(binding, source=in_time_order(binding)), None)
    roles = dict(binding.recipe.roles)
    roles[Role.SHARED] = roles.pop(Role.GROUP, ())  # the groups are summarised as one
    pooled = replace(binding, recipe=replace(binding.recipe, roles=roles))
    sample = summarise(pooled, 0, 0, None)
    require_usable(sample)
    sample = with_baselines(sample, spec.baseline)
    return Rolling(binding.recipe, binding.source, sample, None if size is None else int(size))


class Rolling:
    """A rolling fit that is ready to run, once."""

    def __init__(
        self, recipe: Recipe, source: Source, sample: Sample[Summary], size: int | None
    ) -> None:
        """The `sample` is of all the rows, whose levels give every window the same columns."""
        self.recipe, self.sample, self.size, self._source = recipe, sample, size, source
        self.terms = sample.design.names
        self._least = size or len(self.terms) + 1
        _require_possible(self._least, len(self.terms), sample.summary.n)
        moments = sample.moments(sample.summary)
        self._solver = WindowSolver.of(moments.rounding, moments.intercept, sample.summary.n)
        self.keys = _survey(recipe.only(Role.TIME, Role.GROUP), source)
        self._pieces = Pieces(size - 1 if size else 0, self.keys.groups, Role.TIME in recipe.roles)
        self._collinear = 0
        if size is None:
            require_room_for_groups(len(self.keys.groups), len(moments.rounding))
            self._so_far = Growing(len(self.keys.groups), len(moments.rounding), moments.intercept)

    def fits(self) -> Iterator[Fits]:
        """Every window, in the order of the rows that end them."""
        task = partial(read_part, self.recipe, self.sample.design)
        outcomes = loop.each(task, self._source, self.recipe.meanings)
        pieces = self._pieces.of(part for outcome in outcomes for part in outcome.result)
        # A growing window needs the sums of the piece before it.
        for fits in threads.in_order(self._fit, pieces) if self.size else map(self._fit, pieces):
            self._collinear += int(np.count_nonzero(np.isnan(fits.figures[0])))
            if len(fits.n):
                yield fits
        if (most := self._pieces.rows_by_group.max()) < self._least:
            raise FitlineError(
                f"A window needs {self._least:,} rows, but no group has more than {most:,}."
            )

    def _fit(self, piece: Piece) -> Fits:
        series, n, fresh = piece
        ends = fresh[n[fresh] >= self._least]
        if self.size is None:
            figures = self._solver.growing(series, self._so_far, n)
        else:
            figures, n = self._solver.sliding(series, self.size, ends), n.clip(0, self.size)
        if len(self.keys.groups) == 1:  # they are the last rows, and need no copying
            last = slice(series.height - len(ends), None)
            return Fits(series.groups[last], series.times[last], n[last], figures[:, last])
        return Fits(series.groups[ends], series.times[ends], n[ends], figures.take(ends, -1))

    def notes(self) -> list[str]:
        """They are complete once the last window has gone by."""
        notes = [*self.sample.notes, *self.sample.summary.dropped.notes()]
        if Role.TIME not in self.recipe.roles:
            notes.append(FILE_ORDER)
        if self.size and self.sample.summary.dropped.missing:
            notes.append("A window counts only usable rows, so it reaches further back over a gap.")
        if self.recipe.learned:
            notes.append(
                f"All the windows share {listing(self.recipe.learned)}, learned from all rows, "
                "later ones included."
            )
        heights = zip(self.keys.groups, self._pieces.rows_by_group, strict=True)
        if short := [group for group, height in heights if 0 < height < self._least]:
            notes.append(f"Too few rows for a window in {listing(short)}.")
        if self._collinear:
            notes.append(
                f"No fit for {count(self._collinear, 'window')} in which the terms are collinear, "
                "as when a predictor does not vary or a level does not occur."
            )
        return notes


def _survey(recipe: Recipe, source: Source) -> Keys:
    time, group = recipe.column(Role.TIME), recipe.column(Role.GROUP)

    def task(batch: Batch) -> list[Keys]:
        times = batch.columns[time] if time else np.zeros(0)
        others = (np.floor(times) < times) | (np.abs(times) > 2**53)
        return [Keys(Rows.of(batch).labels(group).levels if group else [""], not others.any())]

    if not recipe.meanings:
        return Keys([""], True)
    groups, whole = dict[str, None](), True
    for outcome in loop.each(task, source, recipe.meanings):
        for keys in outcome.result:
            groups.update(dict.fromkeys(keys.groups))
            whole &= keys.whole_times
    return Keys(list(groups), whole)


def _require_possible(rows: int, terms: int, usable: int) -> None:
    if rows <= terms:
        raise FitlineError(f"--window must be above the number of coefficients, here {terms:,}.")
    if rows > usable:
        raise FitlineError(f"A window needs {rows:,} rows, but only {usable:,} can be used.")
    if rows * (terms + 1) ** 2 > limits.WINDOW_PRODUCTS:
        raise FitlineError(
            f"A window of {rows:,} rows and {terms + 1:,} columns is too large: rows times "
            f"columns squared may be {limits.WINDOW_PRODUCTS:,} at most."
        )
