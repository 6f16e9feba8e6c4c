"""One further pass that serves robust errors, diagnostics and pictures together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from functools import partial
from typing import Any

import numpy as np

from fitline.base.arrays import Floats, join_columns
from fitline.estimate.covariance import Sandwich
from fitline.estimate.estimate import Estimate
from fitline.estimate.fit import Fit
from fitline.estimate.groups import GroupedFit, split
from fitline.passes import loop
from fitline.questions.diagnostics.checks import CheckSums
from fitline.questions.diagnostics.points import Influential, Points
from fitline.sources.batch import Batch, Readers, Source
from fitline.summary.block import Block
lazy from fitline.design.rows import Rows
lazy from fitline.estimate.clustered import Cluster
lazy from fitline.estimate.residuals import Residuals, studentize


@dataclass(frozen=True)
class ResidualSums:
    """What a pass over the residuals found. Whatever was not asked for is None."""

    n: int = 0
    squares: float = 0.0
    scores: Any = None  # the sums of a kind of robust error
    checks: CheckSums | None = None
    influential: Influential | None = None
    points: Points | None = None
    stage_scores: ByFit | None = None  # as `scores`, for each first stage

    def __add__(self, other: ResidualSums) -> ResidualSums:
        sums = []
        for part in fields(self):
            mine, theirs = getattr(self, part.name), getattr(other, part.name)
            if mine is None or theirs is None:
                sums.append(theirs if mine is None else mine)
            else:
                sums.append(mine + theirs)
        return ResidualSums(*sums)

    def are_of(self, estimate: Estimate) -> bool:
        """Whether these were the very rows that the estimate was made from."""
        rss, moments = float(estimate.rss), estimate.moments
        lengths = moments.gram.norms[moments.terms] * estimate.optimum.slopes
        rounding = 1e-26 * float(lengths @ lengths + moments.gram.norms[-1] ** 2)
        floor = np.broadcast_to(moments.floor, moments.rounding.shape)
        rounding += float(
            np.square(floor[moments.terms] * estimate.optimum.slopes).sum() + floor[-1] ** 2
        )
        close = abs(self.squares - rss) <= 1e-6 * rss + np.sqrt(rss * rounding)
        return bool(self.n == estimate.n and close)


class ByFit(dict[int, Any]):
    def __add__(self, other: ByFit) -> ByFit:
        both = {place: self[place] + other[place] for place in self.keys() & other}
        return ByFit(self | other | both)


@dataclass(frozen=True)
class ResidualPass:
    """What to gather."""

    sandwich: Sandwich | None = None
    checks: bool = False
    points: bool = False

    def __bool__(self) -> bool:
        return self != ResidualPass()

    def run(
        self, fits: Sequence[Fit], source: Source, client: Any = None, complete: bool = False
    ) -> list[ResidualSums]:
        """For each of some fits to the same rows."""
        meanings = {name: meaning for fit in fits for name, meaning in fit.recipe.meanings.items()}
        # Sums by cluster are costly to add, so fewer partitions are better.
        few = isinstance(self.sandwich, Cluster) and not (self.checks or self.points)
        readers = Readers.THREADS_IN_PLACE if few else Readers.THREADS
        task = partial(self._of_batch, fits, complete)
        found = loop.run(task, source, meanings, client, readers).result
        return [found[k] for k in range(len(fits))]

    def run_by_group(self, fit: GroupedFit, source: Source, client: Any) -> ByFit:
        return loop.run(partial(self._of_groups, fit), source, fit.recipe.meanings, client).result

    def _of_batch(self, fits: Sequence[Fit], complete: bool, batch: Batch) -> ByFit:
        return ByFit(enumerate(self._of_rows(f, *f.read(batch, complete)) for f in fits))

    def _of_groups(self, fit: GroupedFit, batch: Batch) -> ByFit:
        block, rows = fit.recipe.read(batch)
        return ByFit(
            (place, self._of_rows(fit.member(place), block.take(own), rows.take(own)))
            for place, own in split(fit.places(rows))
        )

    def _of_rows(self, fit: Fit, block: Block, rows: Rows) -> ResidualSums:
        if not block.height:
            return ResidualSums()
        fit.design.check_levels(block, rows)
        squares, checks, tables = [], [], []

        def inspected() -> Iterator[Residuals]:
            """Each chunk is put to every use while it is in the cache."""
            for chunk in fit.residuals(block):
                squares.append(chunk.errors @ chunk.errors)
                if self.checks:
                    checks.append(CheckSums.of(fit, chunk))
                if self.checks or self.points:
                    tables.append(chunk.table())
                yield chunk

        chunks = inspected()
        scores = None if self.sandwich is None else self.sandwich.sums(chunks, rows)
        for _ in chunks:
            pass
        table = join_columns(tables)
        return ResidualSums(
            block.height,
            float(sum(squares)),
            scores,
            sum(checks[1:], checks[0]) if checks else None,
            Influential.of(fit, table, block, rows) if table else None,
            Points.of(fit, table, rows) if self.points else None,
            self._of_first_stages(fit, block, rows),
        )

    def _of_first_stages(self, fit: Fit, block: Block, rows: Rows) -> ByFit | None:
        if self.sandwich is None:
            return None
        stages = (fit.first_stage_residuals(block, k) for k in range(len(fit.first_stages)))
        return ByFit(enumerate(self.sandwich.sums(each, rows) for each in stages))


def row_table(fit: Fit, source: Source) -> dict[str, Floats]:
    """The measures of every row that is used, with its line or index in the source."""

    def task(batch: Batch) -> tuple[str, dict[str, Floats]]:
        block, rows = fit.read(batch)
        fit.design.check_levels(block, rows)
        place: dict[str, Any] = {"place": batch.locator.take(rows.kept).numbers}
        chunks = fit.residuals(block)
        found = join_columns([chunk.table() for chunk in chunks])
        return batch.locator.unit, found and place | found

    parts = [part.result for part in loop.each(task, source, fit.recipe.meanings)]
    table, units = join_columns([found for _, found in parts if found]), {unit for unit, _ in parts}
    if not table:
        return table
    if len(units) == 1:  # or else lines and indexes share the column
        table = {units.pop(): table.pop("place"), **table}
    return table | {"studentized_residual": studentize(fit.estimate, table)}
