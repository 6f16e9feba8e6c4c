"""Once the levels are known, choose the model's columns as R's treatment contrasts do."""

import math
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
lazy from scipy.sparse import csc_array

from fitline.base.arrays import Floats, Integers, Mask
from fitline.base.errors import FitlineError, quote, suggest
from fitline.design.evaluation import Slot
from fitline.design.recipe import Recipe
from fitline.formula.terms import Term, Variable
from fitline.sources.batch import fold_level
from fitline.summary.block import Block, Cell
from fitline.summary.levels import require_room
lazy from fitline.design.rows import Rows
lazy from fitline.sources.cells.spelling import PLAIN_NUMBER

INTERCEPT = "(Intercept)"
SPARSE_FROM = 32  # indicator columns
CHUNK_NUMBERS = 2**17


@dataclass(frozen=True)
class Design:
    """The columns that get coefficients. `names` and `term_of` count the intercept too."""

    recipe: Recipe
    levels: dict[str, list[str]]  # by the factor's label, the baseline first
    seen: frozenset[Cell]
    columns: list[int | Cell]
    names: list[str]
    term_of: list[int]  # the formula's term behind each column; -1 for the intercept

    @staticmethod
    def of(recipe: Recipe, cells: Sequence[Cell], instruments: bool = False) -> Design:
        """With `instruments`, their columns follow those of the terms."""
        codings = list(_codings(recipe, recipe.formula.terms))
        if instruments:  # which are coded beside the exogenous terms alone
            own = recipe.formula.exogenous
            codings += list(_codings(recipe, own + recipe.formula.instruments))[len(own) :]
        levels, intercept = _levels(recipe, cells), recipe.formula.intercept
        numeric = {
            each: 1 + k for k, each in enumerate(recipe.products[: -len(recipe.formula.responses)])
        }
        slots = {slot: k for k, slot in enumerate(recipe.slots)}
        columns: list[int | Cell] = []
        names, term_of = ([INTERCEPT], [-1]) if intercept else ([], [])
        for index, (term, in_full) in enumerate(codings):
            choices = [_choices(v, levels.get(v.label), v in in_full) for v in term]
            require_room(2 + len(columns) + math.prod(map(len, choices)))
            factors = tuple(v for v in term if v.label in levels)
            for backwards in product(*reversed(choices)):  # the first variable varies fastest
                parts = backwards[::-1]
                each = tuple(part for _, part in parts if not isinstance(part, str))
                chosen = tuple(part for _, part in parts if isinstance(part, str))
                columns.append(
                    Cell(slots[Slot(factors, each)], chosen) if factors else numeric[each]
                )
                names.append(":".join(name for name, _ in parts))
                term_of.append(index)
        return Design(recipe, levels, frozenset(cells), columns, names, term_of)

    @cached_property
    def baselines(self) -> dict[str, str]:
        """By the title of each factor that has a level without a column."""
        return {
            factor.title: self.levels[factor.label][0]
            for term, in_full in _codings(self.recipe, self.recipe.formula.terms)
            for factor in term
            if factor.label in self.levels and factor not in in_full
        }

    @cached_property
    def position(self) -> dict[int | Cell, int]:
        constant = [0] if self.recipe.formula.intercept else []
        return {column: k for k, column in enumerate([*constant, *self.columns])}

    def chunks(
        self, block: Block, origin: Floats, group: Integers | None = None
    ) -> Iterator[tuple[slice, Any]]:
        """A few rows at a time, as `(X − origin).T`: an array, or sparse if mostly zero.

        With a stack of origins, `group` says which is each row's.
        """
        position, size = self.position, len(self.names)
        numeric = [column for column in position if isinstance(column, int)]
        places = np.array([position[column] for column in numeric], int)
        lookups = [np.array([position.get(c, -1) for c in s.cells], int) for s in block.indicators]
        lows = {k: block.lows[j - 1] for k, j in enumerate(numeric) if j - 1 in block.lows}
        first = numeric[0] if numeric else 0
        in_order = numeric == list(range(first, first + len(numeric)))
        chosen = slice(first, first + len(numeric)) if in_order else numeric  # a slice is no copy
        step = max(size, CHUNK_NUMBERS // size)  # rows enough to outweigh any work on size² numbers
        for start in range(0, block.height, step):
            rows = slice(start, min(start + step, block.height))
            stack = block.stack(rows)
            dense = stack[chosen]
            dense -= origin[places, None] if group is None else origin[group[rows]].T[places]
            for k, low in lows.items():
                dense[k] += low[rows]
            targets, values = [np.broadcast_to(places[:, None], dense.shape)], [dense]
            for lookup, each in zip(lookups, block.indicators, strict=True):
                targets.append(lookup[each.codes[rows]])
                values.append(stack[0] if each.values is None else each.values.hi[rows])
            if block.indicators:
                dense = _assemble(np.vstack(targets), np.vstack(values), size, size - len(numeric))
            yield rows, dense

    def check_levels(self, block: Block, rows: Rows, advice: str | None = "") -> tuple[Mask, Mask]:
        """The rows with a level that was not fitted, and those with such a combination of levels.

        The first are refused with the `advice`, unless that is None.
        """
        unseen, novel = np.zeros((2, block.height), bool)
        for slot, indicators in zip(self.recipe.slots, block.indicators, strict=False):
            new = [k for k, cell in enumerate(indicators.cells) if cell not in self.seen]
            if not new:
                continue
            novel |= np.isin(indicators.codes, new)
            for j, factor in enumerate(slot.factors):
                known, names = self.levels[factor.label], [c.levels[j] for c in indicators.cells]
                strange = ~np.isin(names, known)[indicators.codes]
                unseen |= strange
                if advice is not None and strange.any():
                    level = names[indicators.codes[strange.argmax()]]
                    problem = f"the model has no level {quote(level)}. {suggest(level, known)}"
                    rows.refuse(strange, factor.title, lambda _: problem + advice)  # noqa: B023
        return unseen, novel


def _assemble(targets: Integers, values: Floats, size: int, indicator_columns: int) -> Any:
    """A matrix whose column i has `values[:, i]` in the rows `targets[:, i]`; -1 is nowhere."""
    count, height = targets.shape
    if indicator_columns < SPARSE_FROM:
        matrix = np.zeros((size + 1, height))
        matrix[targets, np.arange(height)] = values
        return matrix[:size]
    entries = (values * (targets >= 0)).ravel("F"), np.maximum(targets, 0).ravel("F")
    return csc_array((*entries, np.arange(height + 1) * count), shape=(size, height))


def sort_levels(levels: Sequence[str], declared: Sequence[str] = ()) -> list[str]:
    """Declared levels in their order; then numbers by value, or words as in a dictionary."""
    rank = {level: k for k, level in enumerate(declared)}
    others = [level for level in levels if level not in rank]
    if all(map(PLAIN_NUMBER.match, others)):
        others = sorted(sorted(others), key=float)
    else:
        others.sort(
            key=lambda level: (unicodedata.normalize("NFD", level).casefold(), level.swapcase())
        )
    return sorted((level for level in levels if level in rank), key=rank.__getitem__) + others


def _levels(recipe: Recipe, cells: Sequence[Cell]) -> dict[str, list[str]]:
    found: dict[Variable, set[str]] = {}
    by_slot: dict[int, list[tuple[str, ...]]] = {}
    for cell in cells:
        by_slot.setdefault(cell.slot, []).append(cell.levels)
    for index, slot in enumerate(recipe.slots):
        for k, factor in enumerate(slot.factors):
            found.setdefault(factor, set()).update(levels[k] for levels in by_slot.get(index, ()))
    for factor, levels in found.items():
        if factor.column is not None and recipe.meanings[factor.column].spellings:
            _require_one_spelling(factor.column, sorted(levels))
    ordered = {}
    for factor, levels in found.items():
        declared = () if factor.column is None else recipe.meanings[factor.column].levels
        first = [level for level in levels if level == recipe.baselines.get(factor.title)]
        ordered[factor.label] = list(dict.fromkeys(first + sort_levels(list(levels), declared)))
    return ordered


def _require_one_spelling(column: str, levels: Sequence[str]) -> None:
    """Refuse variants that the reader left apart: short codes, and those that it met too late."""
    first: dict[str, str] = {}
    for level in levels:
        if (twin := first.setdefault(fold_level(level).casefold(), level)) != level:
            raise FitlineError(
                f"Column {quote(column)} has both {quote(twin)} and {quote(level)}. Spell them "
                "alike, or use factor() in the formula if they are different levels."
            )


def _codings(recipe: Recipe, terms: Sequence[Term]) -> Iterator[tuple[Term, set[Variable]]]:
    """Each term, and the factors in it that keep their baseline level.

    By R's rule a factor drops it if an earlier term covers the rest of this one. Without
    an intercept or absorbed effects, the first factor of all keeps it.
    """
    earlier: list[set[str]] = []
    first = not (recipe.formula.intercept or recipe.formula.absorbed)
    for term in terms:
        labels, in_full = {variable.label for variable in term}, set()
        for factor in filter(recipe.is_factor, term):
            rest = labels - {factor.label}
            if first or (rest and not any(rest <= other for other in earlier)):
                in_full.add(factor)
            first = False
        earlier.append(labels)
        yield term, in_full


def _choices(variable: Variable, levels: list[str] | None, in_full: bool) -> list[tuple[str, Any]]:
    """The name of each of a variable's columns, with its level or its expression."""
    if levels is not None:
        coded = levels if in_full else levels[1:]
        return [(f"{variable.label}[{level}]", level) for level in coded]
    if len(variable.expressions) == 1:
        return [(variable.label, variable.expressions[0])]
    return [(f"{variable.label}{k}", each) for k, each in enumerate(variable.expressions, 1)]
