"""A formula bound to its columns, which turns batches into blocks."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from fitline.design.evaluation import Evaluator, Product, Slot, columns_of, name_of
from fitline.formula import tree
from fitline.formula.formula import Formula
from fitline.formula.functions import State, inputs, is_date_part
from fitline.formula.terms import Term, Variable, label, title
from fitline.formula.tree import Node
from fitline.sources.batch import Batch, Meaning, fold_name
from fitline.summary.block import Block, Dropped
from fitline.summary.levels import require_room
from fitline.summary.moments import FLOAT16_ROUNDING, FLOAT32_ROUNDING, FLOAT64_ROUNDING
lazy from fitline.design.rows import Filter, Rows, Weights
lazy from fitline.sources.units import join_meanings


class Role(StrEnum):
    """What a column is read for. One column may have several."""

    PREDICTOR = "predictor"
    RESPONSE = "response"
    ABSORBED = "absorbed"
    INSTRUMENT = "instrument"
    WEIGHT = "weight"
    GROUP = "group"
    CLUSTER = "cluster"
    FILTER = "filter"
    TIME = "time"
    SHARED = "shared"  # in a formula fitted alongside, so that a gap in it drops the row here too


def roles_in(formula: Formula) -> dict[Role, list[str]]:
    others = {Role.ABSORBED: formula.absorbed_columns, Role.INSTRUMENT: formula.instrument_columns}
    roles = {Role.PREDICTOR: formula.predictors, Role.RESPONSE: formula.outcomes}
    return roles | {role: names for role, names in others.items() if names}


class Layout(NamedTuple):
    """A name for each of a summary's numeric columns, ranges, slots and absorbed effects."""

    numbers: list[str]
    ranges: list[str]
    slots: list[str]
    effects: list[str]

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
    expressions: Mapping[Role, Node] = field(default_factory=dict)  # a filter; computed weights
    baselines: Mapping[str, str] = field(default_factory=dict)  # as chosen, by the factor's title
    errors_are_known: bool = False  # the weights are 1/σ², and their one column is σ

    @staticmethod
    def of(
        formula: Formula,
        extras: Mapping[Role, Sequence[str]],
        meanings: Mapping[str, Meaning],
        missing: Sequence[str] | None = None,
    ) -> Recipe:
        """`extras` are the roles that the formula does not fill."""
        roles = {**roles_in(formula), **extras}
        used = {name: meanings[name] for names in roles.values() for name in names}
        return Recipe(formula, roles, used, missing)

    def column(self, role: Role) -> str | None:
        """The column in a role that takes one."""
        return next(iter(self.roles.get(role, ())), None)

    @cached_property
    def weights(self) -> str | None:
        """Their column, or their arithmetic."""
        if self.sigma is not None:
            return f"1 / {tree.name(self.sigma)}^2"
        computed = self.expressions.get(Role.WEIGHT)
        return self.column(Role.WEIGHT) if computed is None else str(computed)

    @property
    def sigma(self) -> str | None:
        return self.column(Role.WEIGHT) if self.errors_are_known else None

    @property
    def where(self) -> Node | None:
        return self.expressions.get(Role.FILTER)

    def only(self, *roles: Role) -> Recipe:
        """The recipe that reads no columns but those in these roles."""
        kept = {role: names for role, names in self.roles.items() if role in roles}
        meanings = {name: self.meanings[name] for names in kept.values() for name in names}
        expressions = {role: node for role, node in self.expressions.items() if role in roles}
        return replace(self, roles=kept, meanings=meanings, expressions=expressions)

    def without(self, *roles: Role) -> Recipe:
        return (
            self if self.roles.keys().isdisjoint(roles) else self.only(*self.roles.keys() - roles)
        )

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

    def _slots_in(self, terms: Sequence[Term]) -> list[Slot]:
        slots: dict[Slot, None] = {}
        for term in terms:
            slots |= dict.fromkeys(self.slots_of(term))
            require_room(len(slots) + 2)
        return list(slots)

    @cached_property
    def _all_slots(self) -> list[Slot]:
        formula = self.formula.joint if Role.INSTRUMENT in self.roles else self.formula
        return self._slots_in(formula.terms)

    @cached_property
    def term_slots(self) -> list[Slot]:
        """The `slots` without those of instruments, which come last."""
        return [slot for slot in self._slots_in(self.formula.terms) if slot.factors]

    @cached_property
    def term_products(self) -> list[Product]:
        """The `products` without the instruments and the responses."""
        return [slot.product for slot in self._slots_in(self.formula.terms) if not slot.factors]

    @cached_property
    def slots(self) -> list[Slot]:
        return [slot for slot in self._all_slots if slot.factors]

    @cached_property
    def products(self) -> list[Product]:
        """A block's numeric columns: the predictors, any instruments, then the responses."""
        predictors = [slot.product for slot in self._all_slots if not slot.factors]
        return predictors + [(response,) for response in self.formula.targets]

    @cached_property
    def _bare(self) -> list[str | None]:
        """For each numeric column, its name if it is a column of the data and nothing more."""
        return [p[0].text if len(p) == 1 and p[0].kind == "name" else None for p in self.products]

    @cached_property
    def polynomial(self) -> set[int]:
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
        return not self.slots and None not in self._bare and self.formula.is_ordinary

    @cached_property
    def watched(self) -> list[Node]:
        """The numeric inputs that are not among the products, but whose ranges are kept."""
        formula, products = self.formula, set(self.products)
        parts = list(filter(is_date_part, inputs(*formula.right_side, *formula.responses)))
        read = dict.fromkeys(n for n in formula.predictors + formula.outcomes if n in self.meanings)
        columns = [tree.name(name) for name in read if self.meanings[name].kind != "category"]
        return [node for node in columns + parts if (node,) not in products]

    @cached_property
    def range_index(self) -> dict[str, int]:
        """Where a summary keeps the range and the total of each numeric input, by its title."""
        ranged = enumerate([*self.products, *((node,) for node in self.watched)])
        alone = ((k, each[0]) for k, each in ranged if len(each) == 1)
        return {node.title: k for k, node in alone if node.kind == "name" or is_date_part(node)}

    @cached_property
    def layout(self) -> Layout:
        numbers = [name_of(each) for each in self.products]
        slots = [f"{label(slot.factors)} {name_of(slot.product)}".strip() for slot in self.slots]
        ranges = numbers + [node.title for node in self.watched]
        return Layout(numbers, ranges, slots, list(map(title, self.formula.absorbed)))

    def weights_of(self, batch: Batch) -> Weights | None:
        if self.weights is None:
            return None
        if self.sigma is not None:
            return Weights.of_sigmas(self.sigma, batch.columns[self.sigma])
        if (computed := self.expressions.get(Role.WEIGHT)) is None:
            return Weights(self.weights, batch.columns[self.weights])
        return Weights(self.weights, Evaluator(Rows.of(batch), {}).value(computed).hi)

    def _filter(self, batch: Batch) -> Filter | None:
        if self.where is None:
            return None
        others = {name for role in self.roles.keys() - {Role.FILTER} for name in self.roles[role]}
        return Filter(
            Evaluator(Rows.of(batch), {}).truth(self.where), self.meanings.keys() - others
        )

    def usable(self, batch: Batch, complete: bool = False) -> Rows:
        """`complete` says that an earlier pass found nothing to drop, so nothing is checked."""
        if len(batch.columns) > len(self.meanings):
            batch = replace(batch, columns={name: batch.columns[name] for name in self.meanings})
        if complete and batch.blank is None:
            return Rows.of(batch, self.weights_of(batch))
        return Rows.screen(batch, self.weights_of(batch), self._filter(batch))

    def as_it_is(self, batch: Batch) -> Block | None:
        """A block of unchecked rows; None unless the columns need nothing done to them."""
        names = [name for name in (*self._bare, self.weights) if name is not None]
        needed = {*names, *self.roles.get(Role.FILTER, ())}
        if not self.is_plain or self.meanings.keys() != needed or batch.blank is not None:
            return None
        numbers = [batch.columns[name] for name in names[: len(self.products)]]
        rounding = np.array([_rounding(batch, name) for name in names[: len(numbers)]])
        weights = None if self.weights is None else batch.columns[self.weights]
        block = Block(numbers, rounding, weights=weights, loops=batch.loops, names=tuple(names))
        if (where := self._filter(batch)) is None:
            return block
        subset, excluded = np.flatnonzero(where.truth.holds), np.count_nonzero(where.truth.fails)
        if len(subset) + excluded < batch.height:
            return None
        return replace(block, subset=subset, dropped=Dropped(excluded=int(excluded)))

    def read(self, batch: Batch, complete: bool = False) -> tuple[Block, Rows]:
        rows = self.usable(batch, complete)
        return self.block(rows, batch), rows

    def block(self, rows: Rows, batch: Batch) -> Block:
        """Of some rows of a batch. If the response is not read, as for a prediction, it is zero."""
        values = Evaluator(rows, self.learned)
        numbers, lows, rounding = [], {}, []
        has, zeros = set(self.meanings).issuperset, np.zeros(rows.height)
        for k, (name, each) in enumerate(zip(self._bare, self.products, strict=True)):
            columns = columns_of(each) if name is None else [name]
            if not has(columns):
                numbers.append(zeros)
            elif name is not None:
                numbers.append(rows.columns[name])
            else:
                value = values.product(each)
                numbers.append(value.hi)
                if value.lo.any():
                    lows[k] = value.lo
            rounding.append(max(_rounding(batch, name) for name in columns))
        offsets = [values.product((offset,)).hi for offset in self.formula.offsets]
        return Block(
            numbers,
            np.array(rounding),
            lows,
            [values.indicators(k, slot) for k, slot in enumerate(self.slots)],
            [values.value(node).hi for node in self.watched if has(node.names())],
            rows.weights,
            rows.dropped(),
            batch.loops,
            offset=np.sum(offsets, axis=0) if offsets else None,
            effects=[values.keyed(effect) for effect in self.formula.absorbed],
        )


def _base(node: Node) -> str | None:
    """The column of which an expression is a whole power, if it is one."""
    if node.kind == "name":
        return node.text
    whole = node.kind == "power" and node.children[1].text.isdecimal()
    return _base(node.children[0]) if whole or (node.kind, node.text) == ("call", "I") else None


def _rounding(batch: Batch, name: str) -> float:
    if name in batch.halves:
        return FLOAT16_ROUNDING
    single = getattr(batch.columns.get(name), "dtype", None) == np.float32
    return FLOAT32_ROUNDING if single else FLOAT64_ROUNDING
