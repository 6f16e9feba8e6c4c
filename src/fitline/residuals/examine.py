"""One further pass that serves robust errors, diagnostics and pictures together."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from functools import partial
from typing import Any

import numpy as np

from fitline.base.arrays import Floats, join_columns
from fitline.design.recipe import Rows
from fitline.fitted import Fitted, Sandwich
from fitline.passes import loop
from fitline.residuals import checks, robust
from fitline.residuals.points import Notable, Points
from fitline.residuals.rows import chunks, measures, studentize
from fitline.sources.batch import Batch, Source
from fitline.summary.block import Block


@dataclass(frozen=True)
class Wanted:
    se: str = "classical"
    cluster: str | None = None
    checks: bool = False
    points: bool = False

    def __bool__(self) -> bool:
        return self != Wanted()


class Sums(dict[str, Any]):
    """Named sums, which add name by name."""

    def __add__(self, other: dict[str, Any]) -> Sums:
        return Sums(
            other
            | {name: self[name] + other[name] if name in other else self[name] for name in self}
        )


@dataclass(frozen=True)
class Examination:
    """What a pass over the residuals found. Whatever was not wanted is None."""

    sums: Sums = field(default_factory=Sums)
    scores: robust.Scores | None = None
    notable: Notable | None = None
    points: Points | None = None

    def __add__(self, other: Examination) -> Examination:
        pairs = [(getattr(self, part.name), getattr(other, part.name)) for part in fields(self)]
        return Examination(*(b if a is None else a if b is None else a + b for a, b in pairs))

    def is_of(self, fitted: Fitted) -> bool:
        """Whether these were the very rows that the model was fitted to."""
        rss, gram = float(fitted.exact.rss[0]), fitted.moments.gram
        rounding = 1e-26 * float(
            np.square(gram.norms[fitted.moments.terms] * fitted.exact_line.slopes).sum()
            + gram.norms[-1] ** 2
        )
        close = abs(self.sums.get("squares", 0.0) - rss) <= 1e-6 * rss + np.sqrt(rss * rounding)
        return bool(self.sums.get("n") == fitted.evidence.summary.n and close)

    def sandwich(self, fitted: Fitted, wanted: Wanted) -> Sandwich | None:
        if self.scores is not None and wanted.cluster is not None:
            return self.scores.sandwich(fitted, wanted.cluster)
        return (
            None
            if wanted.se == "classical"
            else robust.robust_sandwich(fitted, wanted.se, self.sums)
        )


def examine(
    fitted: Fitted, wanted: Wanted, source: Source, client: Any = None, complete: bool = False
) -> Examination:
    task = partial(_examine_batch, fitted, wanted, complete)
    return loop.run(task, source, fitted.recipe.meanings, client).result


def _examine_batch(fitted: Fitted, wanted: Wanted, complete: bool, batch: Batch) -> Examination:
    return examine_rows(fitted, wanted, *fitted.recipe.read(batch, complete))


def examine_rows(fitted: Fitted, wanted: Wanted, block: Block, rows: Rows) -> Examination:
    if not block.height:
        return Examination()
    fitted.design.check_levels(block, rows)
    sums, parts = Sums(n=block.height), []
    for chunk in chunks(fitted, block):
        sums += {"squares": chunk.errors @ chunk.errors}
        if wanted.se != "classical" and wanted.cluster is None:
            sums += robust.meat_sums(chunk, wanted.se)
        if wanted.checks:
            sums += checks.check_sums(chunk)
        if wanted.checks or wanted.points:
            parts.append(measures(chunk))
    columns = join_columns(parts)
    return Examination(
        sums,
        robust.Scores.of(fitted, block, rows.labels(wanted.cluster)) if wanted.cluster else None,
        Notable.of(columns, rows) if columns else None,
        Points.of(fitted, columns, rows) if wanted.points else None,
    )


def row_table(fitted: Fitted, source: Source) -> dict[str, Floats]:
    """The measures of every row that is used, with its line or index in the source."""

    def task(batch: Batch) -> tuple[str, dict[str, Floats]]:
        block, rows = fitted.recipe.read(batch)
        fitted.design.check_levels(block, rows)
        numbers = np.asarray(batch.locator.numbers, int)
        place = {"place": numbers if rows.kept is None else numbers[rows.kept]}
        found = join_columns([measures(chunk) for chunk in chunks(fitted, block)])
        return batch.locator.unit, found and place | found

    parts = [part.result for part in loop.each(task, source, fitted.recipe.meanings)]
    table, units = join_columns([found for _, found in parts if found]), {unit for unit, _ in parts}
    if table and len(units) == 1:  # or else lines and indexes share the column
        table = {units.pop(): table.pop("place"), **table}
    if table:
        table["studentized_residual"] = studentize(
            table["standardized_residual"], fitted.df_residual
        )
    return table
