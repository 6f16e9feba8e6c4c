"""A formula bound to its columns, which turns batches into blocks."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from fitline.design.evaluation import Evaluator, Product, Slot, inputs_of, name_of
from fitline.design.rows import Rows
from fitline.formula.functions import State
from fitline.formula.terms import Formula, Term, Variable, label
from fitline.formula.tree import Node
from fitline.sources.batch import Batch, Meaning, fold_name
from fitline.sources.units import join_meanings
from fitline.summary.block import Block
from fitline.summary.levels import require_room
from fitline.summary.moments import FLOAT16_ROUNDING, FLOAT32_ROUNDING, FLOAT64_ROUNDING


class Role(StrEnum):
    """What a column is read for. One column may have several."""

    PREDICTOR = "predictor"
    RESPONSE = "response"
    WEIGHT = "weight"
    GROUP = "group"
    CLUSTER = "cluster"


class Layout(NamedTuple):
    """A name for each of a summary's numeric columns, ranges and slots."""

    numbers: list[str]
    ranges: list[str]
    slots: list[str]

    def places_in(self, *others: Sequence[str]) -> list[list[int]]:
        """Where each of these lies among the same names in another order, or in another case."""
        places = []
        for mine, theirs in zip(self, others, strict=True):
            key = str if sorted(mine) == sorted(theirs) else fold_name
            place = {key(name): k for k, name in enumerate(theirs)}
            places.append([place[key(name)] for name in mine])
        return places


@dataclass(frozen=True)
class Recipe:
    """A formula, with the role and the meaning of each column. Levels come with the rows."""

    formula: Formula
    roles: Mapping[Role, Sequence[str]]
    meanings: dict[str, Meaning]  # of every column that has a role
    missing: Sequence[str] | None = None  # the tokens for a gap, if not the usual ones
    learned: Mapping[str, State] = field(default_factory=dict)  # by the text of the call

    @staticmethod
    def of(
        formula: Formula,
        extras: Mapping[Role, Sequence[str]],
        meanings: Mapping[str, Meaning],
        missing: Sequence[str] | None = None,
    ) -> Recipe:
        """`extras` are the roles that the formula does not fill."""
        roles = {Role.PREDICTOR: formula.predictors, Role.RESPONSE: formula.outcomes, **extras}
        used = {name: meanings[name] for names in roles.values() for name in names}
        return Recipe(formula, roles, used, missing)

    def column(self, role: Role) -> str | None:
        """The column in a role that takes one."""
        return next(iter(self.roles.get(role, ())), None)

    @cached_property
    def weights(self) -> str | None:
        return self.column(Role.WEIGHT)

    def only(self, *roles: Role) -> Recipe:
        """The recipe that reads no columns but those in these roles."""
        kept = {role: names for role, names in self.roles.items() if role in roles}
        meanings = {name: self.meanings[name] for names in kept.values() for name in names}
        return replace(self, roles=kept, meanings=meanings)

    def without(self, role: Role) -> Recipe:
        return self.only(*self.roles.keys() - {role}) if role in self.roles else self

    def joined(self, other: Recipe) -> Recipe:
        """The recipe for the rows of both, whose columns must mean the same."""
        if other is self:
            return self
        theirs = {fold_name(name): meaning for name, meaning in other.meanings.items()}
        meanings = {}
        for name, one in self.meanings.items():
            two = other.meanings.get(name) or theirs.get(fold_name(name), one)
            meanings[name] = join_meanings(name, one, two, ("one model", "another"))
        return self if meanings == self.meanings else replace(self, meanings=meanings)

    def is_factor(self, variable: Variable) -> bool:
        column = variable.column
        return variable.as_factor or (
            column is not None and self.meanings[column].kind == "category"
        )

    def slots_of(self, term: Term) -> list[Slot]:
        factors = tuple(variable for variable in term if self.is_factor(variable))
        numeric = [variable.expressions for variable in term if variable not in factors]
        require_room(math.prod(map(len, numeric)))
        return [Slot(factors, each) for each in product(*numeric)]

    @cached_property
    def _all_slots(self) -> list[Slot]:
        slots: dict[Slot, None] = {}
        for term in self.formula.terms:
            slots |= dict.fromkeys(self.slots_of(term))
            require_room(len(slots) + 2)
        return list(slots)

    @cached_property
    def slots(self) -> list[Slot]:
        return [slot for slot in self._all_slots if slot.factors]

    @cached_property
    def products(self) -> list[Product]:
        """A block's numeric columns: the predictors, then the responses."""
        predictors = [slot.product for slot in self._all_slots if not slot.factors]
        return predictors + [(response,) for response in self.formula.responses]

    @cached_property
    def _bare(self) -> list[str | None]:
        """For each numeric column, its name if it is a column of the data and nothing more."""
        return [p[0].text if len(p) == 1 and p[0].kind == "name" else None for p in self.products]

    @cached_property
    def _polynomial(self) -> set[int]:
        """The columns x, x², x³ …, which the rounding of x moves alike and so cannot alias."""
        bases = [
            _base(p[0]) if len(p) == 1 else None
            for p in self.products[: -len(self.formula.responses)]
        ]
        powers = Counter(bases)
        return {k for k, base in enumerate(bases) if base is not None and powers[base] > 1}

    @cached_property
    def is_plain(self) -> bool:
        """Whether every term is a column of numbers, as it is."""
        return not self.slots and None not in self._bare

    @cached_property
    def _watched(self) -> list[str]:
        bare = set(self._bare)
        read = (name for name in self.formula.columns if name in self.meanings)
        numeric = (name for name in read if self.meanings[name].kind != "category")
        return [name for name in numeric if name not in bare]

    @cached_property
    def range_index(self) -> dict[str, int]:
        """Where a summary keeps the range of each numeric column of the data."""
        return {name: k for k, name in enumerate(self._bare + self._watched) if name is not None}

    @cached_property
    def layout(self) -> Layout:
        numbers = [name_of(each) for each in self.products]
        slots = [f"{label(slot.factors)} {name_of(slot.product)}".strip() for slot in self.slots]
        return Layout(numbers, numbers + self._watched, slots)

    def as_it_is(self, batch: Batch) -> Block | None:
        """A block of every row, unchecked; None unless the columns need nothing done to them."""
        names = [name for name in (*self._bare, self.weights) if name is not None]
        if not self.is_plain or self.meanings.keys() != set(names):
            return None
        numbers = [batch.columns[name] for name in names[: len(self.products)]]
        rounding = np.array([_rounding(batch, name) for name in names[: len(numbers)]])
        weights = None if self.weights is None else batch.columns[self.weights]
        return Block(numbers, rounding, weights=weights, large=batch.large, names=tuple(names))

    def read(self, batch: Batch, complete: bool = False) -> tuple[Block, Rows]:
        """A block of the usable rows. Without the response, as for a prediction, that is zero.

        `complete` says that an earlier pass found nothing to drop, so there is no need to look.
        """
        trusted = complete and batch.blank is None
        rows = Rows.of(batch) if trusted else Rows.screen(batch, self.weights)
        values = Evaluator(rows, self.learned)
        numbers, lows, rounding = [], {}, []
        for k, (name, each) in enumerate(zip(self._bare, self.products, strict=True)):
            inputs = inputs_of(each) if name is None else [name]
            if not all(name in rows.columns for name in inputs):
                numbers.append(np.zeros(rows.height))
            elif name is not None:
                numbers.append(rows.columns[name])
            else:
                value = values.product(each)
                numbers.append(value.hi)
                if value.lo.any():
                    lows[k] = value.lo
            given = max(_rounding(batch, name) for name in inputs)
            rounding.append(0.0 if k in self._polynomial else given)
        block = Block(
            numbers,
            np.array(rounding),
            lows,
            [values.indicators(k, slot) for k, slot in enumerate(self.slots)],
            [rows.columns[name] for name in self._watched if name in rows.columns],
            rows.optional(self.weights),
            rows.dropped(),
            batch.large,
        )
        return block, rows


def _base(node: Node) -> str | None:
    """The column of which an expression is a whole power, if it is one."""
    if node.kind == "name":
        return node.text
    whole = node.kind == "power" and node.children[1].text.isdecimal()
    return _base(node.children[0]) if whole or (node.kind, node.text) == ("call", "I") else None


def _rounding(batch: Batch, name: str) -> float:
    if name in batch.halves:
        return FLOAT16_ROUNDING
    single = name in batch.columns and batch.columns[name].dtype == np.float32
    return FLOAT32_ROUNDING if single else FLOAT64_ROUNDING
