"""The sums of absorbed effects, to and from the file's schema."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
lazy from scipy.sparse import csr_array

from fitline.storage import schema
from fitline.storage.arrays import pack, pack_precise, require, unpack, unpack_precise
from fitline.summary.absorbed import AbsorbedSums, EffectSums
from fitline.summary.block import Cell
from fitline.summary.index import Index
from fitline.summary.pairs import Pairs, as_sparse
from fitline.summary.summary import Summary


def to_record(sums: AbsorbedSums, names: Sequence[str]) -> schema.Absorbed:
    effects = [
        schema.Effect(
            name,
            pack(each.labels.keys) if each.labels.is_numbered else each.labels.names,
            pack(each.counts),
            pack_precise(each.sums),
        )
        for name, each in zip(names, sums.effects, strict=True)
    ]
    pairs = []
    for key in sums.pairs:
        down, across = sorted(key, key=lambda k: -len(sums.effects[k].labels))
        own = sums.pair(down, across)
        tables = (as_sparse(each).tocsr() for each in (own.counts, *own.parts))
        packed = [schema.Table(pack(t.indptr), pack(t.indices), pack(t.data)) for t in tables]
        pairs.append(schema.Pairs(down, across, packed))
    return schema.Absorbed([schema.Cell(*cell) for cell in sums.cells], effects, pairs)


def from_record(record: schema.Absorbed, summary: Summary) -> AbsorbedSums:
    cells = [Cell(cell.slot, cell.levels) for cell in record.cells]
    require(sorted(cells) == sorted(summary.cells), "levels")
    effects = [_effect(each, summary.levels.offset + len(cells)) for each in record.effects]
    require(all(each.counts.sum() == summary.n for each in effects), "counts")
    keys = [tuple(sorted((each.down, each.across))) for each in record.pairs]
    require(keys == list(combinations(range(len(effects)), 2)), "pairs of levels")
    pairs = {}
    for each in record.pairs:
        down, across = effects[each.down].counts, effects[each.across].counts
        require(len(each.tables) in (1, 3), "pairs of levels")
        counts, *parts = (_table(table, (len(down), len(across))) for table in each.tables)
        require((counts.sum(1) == down).all() and (counts.sum(0) == across).all(), "counts")
        own = Pairs(counts, tuple(parts))
        if each.down < each.across:
            pairs[each.down, each.across] = own
        else:
            pairs[each.across, each.down] = own.transposed()
    return AbsorbedSums(cells, effects, pairs)


def _effect(record: schema.Effect, width: int) -> EffectSums:
    counts = unpack(record.counts, (-1,), "<i8")
    sums = unpack_precise(record.sums, (len(counts), width))
    if isinstance(record.levels, list):
        labels, distinct = Index.of(record.levels), len(set(record.levels))
    else:
        labels = Index(unpack(record.levels, counts.shape, "<i8"))
        distinct = len(np.unique(labels.keys, sorted=False))
    require(distinct == len(labels) == len(counts), "levels")
    require((counts > 0).all() and (sums.hi[:, 0] > 0).all(), "counts")
    return EffectSums(labels, counts, sums)


def _table(record: schema.Table, shape: tuple[int, int]) -> Any:
    starts = unpack(record.starts, (shape[0] + 1,), "<i8")
    entries = (int(starts[-1]),)
    values, columns = unpack(record.values, entries), unpack(record.columns, entries, "<i8")
    table = csr_array((values, columns, starts), shape)
    table.check_format()
    return table
