"""Turn a column of cells into levels. A label never passes through a number."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from fitline.base.arrays import Integers
from fitline.base.errors import quote
from fitline.sources.batch import BOOLEAN_LEVELS, Labels, Meaning, fold_level
from fitline.sources.cells import spelling
from fitline.sources.cells.columns import PADDING, TYPED, BadCellError, Missing
from fitline.sources.levels import NUMERAL, TIMED, level_name
from fitline.summary.index import Index

MANY = 1_000  # levels, from which it pays to see whether any needs attention
IDENTIFIER = r"^[!-~](?:[ -~]*[!-~])?$"  # printable ASCII, without padding
RESPELLED = f"{NUMERAL}|{TIMED}|{TYPED}|^(?i:true|false)$|^-?[0-9]+[.][0-9]*0$"


def read_labels(raw: Any, meaning: Meaning, missing: Missing) -> Labels:
    if isinstance(raw, pl.Series) and _fits_numpy(raw):
        raw = raw.to_numpy()
    boolean = meaning.levels == BOOLEAN_LEVELS
    if isinstance(raw, np.ndarray) and raw.dtype.kind != "b" and not (missing or boolean):
        return Labels.of_numbers(raw)
    cells = written(pl.Series(raw, nan_to_null=True))
    found, codes = _distinct(cells)
    if len(found) > MANY and not boolean and _are_clean(found, meaning, missing):
        return Labels(codes, Index(found))
    names = level_names(found, meaning.numerals)
    if boolean:
        names = [BOOLEAN_LEVELS[int(name)] if name in ("0", "1") else name for name in names]
    doubtful = [token for token in meaning.doubtful if token in names]
    if doubtful and missing is None:
        token = quote(doubtful[0])
        raise BadCellError(
            int((codes == names.index(doubtful[0])).argmax()),
            f"{token} could be a gap, or a level like the others. To keep it as a level, "
            f"give --missing ''. To drop its rows, give --missing {token}.",
        )
    if missing is None:  # a declared level is never a gap
        gaps = set(spelling.GAPS_IN_TEXT).difference(meaning.levels)
    else:
        gaps = {"", *missing, *map(level_name, missing)}
    respelled = _respell([name for name in names if name not in gaps], meaning.spellings)
    names = [respelled.get(name, name) for name in names]
    index = {name: k for k, name in enumerate(dict.fromkeys(n for n in names if n not in gaps))}
    if len(index) < len(names):
        codes = np.array([*(index.get(name, -1) for name in names), -1])[codes]
    return Labels(codes, list(index), tuple(respelled.items()))


def _distinct(cells: pl.Series) -> tuple[pl.Series, Integers]:
    """The cells that differ, and each row's place among them; -1 for a null."""
    many = len(cells) > 20 * MANY and cells.gather_every(len(cells) // (2 * MANY)).n_unique() > MANY
    if many and not cells.null_count():
        # Sorting hashes beats a hash table that outgrows the cache. A run needs just one.
        runs = cells.rle_id().to_numpy()
        heads = cells.gather(np.flatnonzero(np.diff(runs, prepend=-1)))
        hashes = heads.hash(0).to_numpy()
        order = np.argsort(hashes)
        is_new = np.append(True, np.diff(hashes[order]) != 0)
        places = np.empty(len(order), np.intp)
        places[order] = np.cumsum(is_new) - 1
        found = heads.gather(order[is_new])
        if found.gather(places).equals(heads):  # or else two cells hash alike
            return found, places.take(runs)
    found = cells.drop_nulls().unique(maintain_order=True)
    return found, cells.cast(pl.Enum(found)).to_physical().cast(pl.Int64).fill_null(-1).to_numpy()


def _are_clean(found: pl.Series, meaning: Meaning, missing: Missing) -> bool:
    """Whether each distinct cell is a level as it stands, as most identifiers are."""
    special = [*spelling.GAPS_IN_TEXT, *(missing or ()), *map(level_name, missing or ())]
    if meaning.spellings or found.is_in(special).any():
        return False
    return bool(found.str.contains(IDENTIFIER).all() and not found.str.contains(RESPELLED).any())


def _fits_numpy(raw: pl.Series) -> bool:
    """Whether NumPy can hold these numbers as they are. It would make floats of long ids."""
    narrow = raw.dtype.is_integer() and raw.dtype not in (pl.Int128, pl.UInt128)
    return raw.dtype.is_float() or (narrow and not raw.null_count())


def written(values: pl.Series) -> pl.Series:
    """Typed values as text that keeps them apart."""
    if values.dtype == pl.Time:
        return values.dt.to_string("%H:%M:%S%.f")
    if values.dtype == pl.Duration:
        days = (values.dt.total_microseconds() // 86_400_000_000).cast(pl.String)
        clock = values.dt.total_nanoseconds() % 86_400_000_000_000
        return days + " days " + written(clock.cast(pl.Time))
    return values.cast(pl.String)


def level_names(found: pl.Series, numerals: str) -> list[str]:
    """Distinct cells as levels: without padding, and with one spelling for each typed value."""
    found = found.str.strip_chars(PADDING).str.normalize("NFC")
    found = found.str.replace("^(?i)true$", "TRUE").str.replace("^(?i)false$", "FALSE")
    found = found.str.replace(TYPED, "${1}")
    if numerals == "trimmed":
        found = found.str.replace(r"^(-?[0-9]{1,15}\.[0-9]*[1-9])0+$", "${1}")
    names: list[str] = found.to_list()
    respelled = TIMED if numerals == "verbatim" else f"{NUMERAL}|{TIMED}"
    for k in found.str.contains(respelled).arg_true():
        names[k] = level_name(names[k])
    return names


def needs_verbatim(cells: pl.Series) -> bool:
    """Whether labels such as 250 and 250.0 both occur among others that are no numbers."""
    if not cells.str.contains(NUMERAL).any():
        return False
    found = cells.drop_nulls().unique()
    names = set(level_names(found, "verbatim")).difference(spelling.GAPS_IN_TEXT)
    joined = len(set(map(level_name, names))) < len(names)
    return joined and not all(map(spelling.PLAIN_NUMBER.match, names))


def _respell(names: Sequence[str], spellings: Sequence[str]) -> dict[str, str]:
    strange = set(names).difference(spellings) if spellings else ()
    usual = _by_folded(tuple(spellings)) if strange else {}
    return {name: usual[fold_level(name)] for name in sorted(strange) if fold_level(name) in usual}


@functools.lru_cache(maxsize=32)
def _by_folded(spellings: tuple[str, ...]) -> dict[str, str]:
    return {fold_level(spelling): spelling for spelling in spellings}
