"""A sample's summary and folds, to and from the file's schema."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from fitline.base import limits
from fitline.base.arrays import Floats
from fitline.design.evaluation import Slot
from fitline.design.recipe import Recipe, Role
from fitline.design.sample import Sample
from fitline.storage import absorbed, schema
from fitline.storage.arrays import pack, pack_precise, require, unpack, unpack_precise
from fitline.summary.block import Block, Cell, Dropped
from fitline.summary.double import sum_by
from fitline.summary.folds import pool_small
from fitline.summary.gram import Gram
from fitline.summary.levels import ANY_RANGE, LevelSums
from fitline.summary.stack import DroppedByGroup, Stack
from fitline.summary.summary import Summary


def to_record(sample: Sample[Any]) -> schema.Summary:
    summary, layout, groups, folds = sample.summary, sample.recipe.layout, None, None
    if isinstance(summary, Stack):
        lost = summary.dropped_by_group
        gaps = {name: pack(counts) for name, counts in lost.gaps.items()}
        groups = schema.Groups(summary.keys, pack(lost.missing), pack(lost.zero_weight), gaps)
    if sample.folds:
        # A fold keeps no ranges, and not its own origin, which may be one of its rows.
        pools = [
            (number, _sums(replace(fold, gram=fold.gram.about(summary.gram.origin))))
            for number, fold in pool_small(sample.folds).items()
        ]
        folds = schema.Folds(len(sample.folds), pools)
    ranges = summary.low, summary.high, summary.cell_ranges, summary.totals, summary.cell_counts
    return schema.Summary(
        layout.numbers,
        layout.slots,
        pack(summary.rounding),
        _sums(summary),
        schema.Ranges(layout.ranges, *map(pack, ranges)),
        schema.Dropped(**asdict(summary.dropped)),
        groups,
        folds,
        absorbed.to_record(summary.absorbed, layout.effects) if layout.effects else None,
    )


def _sums(summary: Summary | Stack) -> schema.Sums:
    cell_sums = None
    if isinstance(summary, Summary) and summary.cells:
        sums = summary.levels
        cell_sums = schema.CellSums(pack(sums.rows), pack(sums.columns), pack_precise(sums.values))
    return schema.Sums(
        pack(summary.n),
        pack(np.asarray(summary.log_weights, float)),
        pack(summary.gram.origin),
        pack_precise(summary.gram.products),
        [schema.Cell(cell.slot, cell.levels) for cell in summary.cells],
        cell_sums,
    )


def from_record(record: schema.Summary, recipe: Recipe) -> tuple[Summary | Stack, list[Summary]]:
    """The summary and its folds, with their columns put by name in the recipe's order."""
    effects = [effect.name for effect in record.absorbed.effects] if record.absorbed else []
    stored = record.columns, record.ranges.names, record.slots, effects
    require(list(map(sorted, stored)) == list(map(sorted, recipe.layout)), "columns")
    require((record.groups is None) == (Role.GROUP not in recipe.roles), "groups")
    order = recipe.layout.places_in(*stored)
    whole = _stack(record, record.groups) if record.groups else _summary(record)
    whole = _with_totals(whole, record.ranges, [recipe.slots[k] for k in np.argsort(order[2])])
    summary, folds = whole.select(*order), [fold.select(*order) for fold in _folds(record)]
    for part in (summary, *folds):
        widths = (len(recipe.slots[cell.slot].factors) for cell in part.cells)
        require([len(cell.levels) for cell in part.cells] == list(widths), "levels")
    return summary, folds


def _with_totals(
    whole: Summary | Stack, ranges: schema.Ranges, slots: list[Slot]
) -> Summary | Stack:
    if ranges.totals is None or ranges.counts is None:
        totals, counts = _implied_totals(whole, slots)
    else:
        totals = unpack(ranges.totals, whole.low.shape, finite=False)
        counts = unpack(ranges.counts, whole.cell_counts.shape, finite=False)
    if isinstance(whole, Stack):
        return replace(whole, totals=totals, cell_counts=counts)
    return replace(whole, totals=totals, levels=replace(whole.levels, counts=counts))


def _implied_totals(whole: Summary | Stack, slots: list[Slot]) -> tuple[Floats, Floats]:
    """Format 1 had none. The products stand in where they can, though with any weights."""
    width, sums = len(whole.rounding), whole.gram.totals[..., 1:]
    if isinstance(whole, Summary):
        levels = whole.levels
        ones = levels.columns == 0
        cells = levels.rows[ones] - levels.offset
        sums = np.append(sums, sum_by(levels.values.hi[ones], cells, len(levels.cells)))
    sums = sums * np.nan_to_num(whole.n / whole.gram.weight)[..., None]
    totals = np.full(whole.low.shape, np.nan)
    totals[..., :width] = sums[..., :width]
    has_slope = [bool(slots[cell.slot].product) for cell in whole.cells]
    return totals, np.where(has_slope, np.nan, sums[..., width:])


def _cells(sums: schema.Sums) -> list[Cell]:
    cells = [Cell(cell.slot, cell.levels) for cell in sums.cells]
    require(len(set(cells)) == len(cells) <= limits.DESIGN_COLUMNS, "levels")
    return cells


def _gram(sums: schema.Sums, leading: tuple[int, ...], size: int) -> Gram:
    origin = unpack(sums.origin, (*leading, size))
    gram = Gram(origin, unpack_precise(sums.products, (*leading, size, size)))
    n = unpack(sums.n, leading, "<i8")
    require((n >= 0).all() and n.any() and ((n > 0) == (gram.weight > 0)).all(), "counts")
    return gram


def _dropped(record: schema.Dropped) -> Dropped:
    return Dropped(record.missing, record.zero_weight, record.gaps, record.excluded)


def _unranged(record: schema.Summary, sums: schema.Sums) -> Summary:
    width, cells = 1 + len(record.columns), _cells(sums)
    empty = _empty(record)
    ranges = np.tile(ANY_RANGE, (len(cells), 1))
    levels = replace(empty.levels, cells=cells, ranges=ranges, counts=np.zeros(len(cells)))
    if cells or sums.cell_sums:
        levels = _with_cell_sums(levels, sums.cell_sums)
    n, log_weights = int(unpack(sums.n, (), "<i8")), float(unpack(sums.log_weights, ()))
    return replace(empty, n=n, log_weights=log_weights, gram=_gram(sums, (), width), levels=levels)


def _with_cell_sums(levels: LevelSums, record: schema.CellSums | None) -> LevelSums:
    if record is None:
        raise ValueError("it lacks the sums of its levels")
    shape, size = tuple(record.rows.shape[:1]), levels.offset + len(levels.cells)
    rows, columns = unpack(record.rows, shape, "<i8"), unpack(record.columns, shape, "<i8")
    inside = (levels.offset <= rows) & (rows < size) & (columns >= 0) & (columns <= rows)
    require(shape and inside.all(), "sums")
    return replace(levels, rows=rows, columns=columns, values=unpack_precise(record.values, shape))


def _empty(record: schema.Summary) -> Summary:
    """The summary of no rows."""
    rounding, nothing = unpack(record.rounding, (len(record.columns),)), np.empty(0)
    watched = [nothing] * (len(record.ranges.names) - len(record.columns))
    return Summary.of(Block([nothing] * len(record.columns), rounding, watched=watched))


def _summary(record: schema.Summary) -> Summary:
    summary, ranges = _unranged(record, record.sums), record.ranges
    cell_ranges = unpack(ranges.cells, (len(summary.cells), 2), finite=False)
    return replace(
        summary,
        absorbed=absorbed.from_record(record.absorbed, summary) if record.absorbed else None,
        levels=replace(summary.levels, ranges=cell_ranges),
        low=unpack(ranges.low, (len(ranges.names),)),
        high=unpack(ranges.high, (len(ranges.names),)),
        dropped=_dropped(record.dropped),
    )


def _folds(record: schema.Summary) -> list[Summary]:
    if record.folds is None:
        return []
    require(record.groups is None and record.folds.count <= limits.FOLDS, "folds")
    folds = [_empty(record)] * record.folds.count
    for number, sums in record.folds.sums:
        folds[number] = _unranged(record, sums)
    return folds


def _stack(record: schema.Summary, groups: schema.Groups) -> Stack:
    sums, ranges, cells, each = record.sums, record.ranges, _cells(record.sums), (len(groups.keys),)
    require(len({*groups.keys}) == len(groups.keys), "groups")
    lost = DroppedByGroup(
        unpack(groups.missing, each, "<i8"),
        unpack(groups.zero_weight, each, "<i8"),
        {name: unpack(counts, each, "<i8") for name, counts in groups.gaps.items()},
    )
    return Stack(
        groups.keys,
        unpack(sums.n, each, "<i8"),
        unpack(sums.log_weights, each),
        _gram(sums, each, 1 + len(record.columns) + len(cells)),
        cells,
        unpack(ranges.cells, (*each, len(cells), 2), finite=False),
        np.zeros((*each, len(cells))),
        unpack(ranges.low, (*each, len(ranges.names)), finite=False),
        unpack(ranges.high, (*each, len(ranges.names)), finite=False),
        np.zeros((*each, len(ranges.names))),
        unpack(record.rounding, (len(record.columns),)),
        _dropped(record.dropped),
        lost,
    )
