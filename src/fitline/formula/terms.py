"""Expand a formula into R's terms, in R's order."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from fitline.base import limits
from fitline.base.errors import FitlineError, quote
from fitline.formula import expressions, tree
from fitline.formula.functions import function_of, inputs, learners, only_argument
from fitline.formula.tree import Node


@dataclass(frozen=True)
class Variable:
    """One factor of a term: a column, an expression, or the several powers of a `poly`."""

    label: str
    expressions: tuple[Node, ...]
    as_factor: bool = False

    @property
    def inputs(self) -> list[str]:
        """The columns that this is made from."""
        return self.expressions[0].names()

    @property
    def is_offset(self) -> bool:
        return (self.expressions[0].kind, self.expressions[0].text) == ("call", "offset")

    @property
    def title(self) -> str:
        """Its name in a sentence or a key: for factor(k), just k."""
        return self.expressions[0].title if len(self.expressions) == 1 else self.label

    @property
    def column(self) -> str | None:
        """The column that this is, if it is nothing more."""
        only, *others = self.expressions
        return only.text if only.kind == "name" and not others else None


Term = tuple[Variable, ...]


def label(term: Term) -> str:
    return ":".join(variable.label for variable in term)


@dataclass(frozen=True)
class Formula:
    """A model's response and terms. `text` expands to the same again."""

    text: str
    responses: tuple[Node, ...]
    terms: tuple[Term, ...]
    intercept: bool
    offsets: tuple[Node, ...] = ()  # calls of `offset`

    @staticmethod
    def expand(left: Node, right: Node, others: Sequence[str] = ()) -> Formula:
        """Expand two sides, with `others` as the columns that a dot stands for.

        >>> from fitline.formula.parser import parse
        >>> [label(term) for term in Formula.expand(*parse("y ~ (a + b)^2 + c^2")).terms]
        ['a', 'b', 'I(c^2)', 'a:b']
        """
        expressions.check(left)
        expansion = _Expansion(others)
        found = sorted(expansion.terms(right), key=len)
        variables = list(expansion.variables.values())
        terms = tuple(tuple(variables[k] for k in sorted(term)) for term in found)
        offsets = tuple(v.expressions[0] for term in terms for v in term if v.is_offset)
        if any(len(term) > 1 and any(v.is_offset for v in term) for term in terms):
            raise FitlineError("offset() must be a term of its own, not part of an interaction.")
        spelled, terms = map(label, terms), tuple(term for term in terms if not term[0].is_offset)
        if any(label(term) == str(left) for term in terms):
            raise FitlineError(f"{quote(left)} is on both sides of the formula.")
        if not terms and not expansion.intercept:
            raise FitlineError("The formula leaves nothing to fit.")
        text = str(right)
        if expansion.used_dot and any(len(term) > 1 for term in terms):
            group = Node("group", "", (tree.total([tree.name(other) for other in others]),))
            text = str(right.rewrite(lambda leaf: group if leaf.kind == "dot" else leaf))
        elif expansion.used_dot:
            text = (" + ".join(spelled) or "1") + ("" if expansion.intercept else " - 1")
        return Formula(f"{left} ~ {text}", (left,), terms, expansion.intercept, offsets)

    @cached_property
    def variables(self) -> list[Variable]:
        return list({v.label: v for term in self.terms for v in term}.values())

    @cached_property
    def predictors(self) -> list[str]:
        """The columns that the right side uses."""
        return list(dict.fromkeys(name for node in self.right_side for name in node.names()))

    @cached_property
    def right_side(self) -> list[Node]:
        """An expression for each variable, and the offsets."""
        return [*(variable.expressions[-1] for variable in self.variables), *self.offsets]

    @cached_property
    def inputs(self) -> list[Node]:
        """What a prediction varies with."""
        return inputs(*self.right_side)

    @cached_property
    def targets(self) -> tuple[Node, ...]:
        """What the terms are fitted to: the responses, less any offsets."""
        if not self.offsets:
            return self.responses
        return (Node("chain", "-" * len(self.offsets), (self.response, *self.offsets)),)

    @cached_property
    def stands_alone(self) -> list[bool]:
        """For each term, whether it shares no column with another, as x does with its square."""
        inputs = [{name for v in term for name in v.inputs} for term in self.terms]
        uses = Counter(name for names in inputs for name in names)
        return [all(uses[name] == 1 for name in names) for names in inputs]

    @property
    def response(self) -> Node:
        """Of a model that has one."""
        return self.responses[0]

    @cached_property
    def outcomes(self) -> list[str]:
        """The columns that the left side uses."""
        return list(dict.fromkeys(name for node in self.responses for name in node.names()))

    @cached_property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(self.predictors + self.outcomes))

    @cached_property
    def learners(self) -> dict[str, Node]:
        """The calls that must learn from the data before they can be evaluated."""
        return learners(*self.responses, *self.right_side)

    @cached_property
    def calculated(self) -> set[str]:
        """The columns that must hold numbers: the response's, and those within expressions."""
        inside = [v.expressions[-1] for v in self.variables if v.column is None]
        return expressions.calculated(*self.responses, *self.offsets, *inside)


Terms = dict[frozenset[int], None]  # an ordered set of sets of variables


class _Expansion:
    """The algebra of Wilkinson and Rogers, on variables numbered as they first appear."""

    def __init__(self, others: Sequence[str]) -> None:
        self.others = others
        self.variables: dict[str, Variable] = {}
        self.numbers: dict[str, int] = {}
        self.intercept, self.used_dot = True, False

    def terms(self, node: Node, adding: bool = True) -> Terms:
        match node.kind:
            case "number" if node.text in ("0", "1"):
                self.intercept = (node.text == "1") == adding
                return {}
            case "number" | "option":
                raise FitlineError(
                    f"{quote(node)} is not a term. Put arithmetic inside I(), and a column whose "
                    f"name is a number in back-quotes."
                )
            case "dot":
                self.used_dot = True
                return _limited({self._number(tree.name(other)): None for other in self.others})
            case "text":
                raise FitlineError(f"{quote(node)} is not a term. Put a name in back-quotes.")
            case "group" if node.is_condition:
                return {self._number(Node("call", "I", (node.bare,))): None}
            case "group":
                return self.terms(node.children[0], adding)
            case "sign":
                return self._sum(node.text, node.children, adding)
            case "chain" if node.text[0] in "+-":
                return self._sum("+" + node.text, node.children, adding)
            case "chain":
                return self._product(node)
            case "power":
                return self._power(node)
        return {self._number(node): None}

    def _sum(self, signs: str, children: Sequence[Node], adding: bool) -> Terms:
        terms: Terms = {}
        for sign, child in zip(signs, children, strict=True):
            if sign == "+":
                terms |= self.terms(child, adding)
                _limited(terms)
            else:
                for term in self.terms(child, not adding):
                    terms.pop(term, None)
        return terms

    def _product(self, node: Node) -> Terms:
        terms = self._operand(node.children[0])
        for symbol, child in zip(node.text, node.children[1:], strict=True):
            right = self._operand(child)
            if symbol == ":":
                terms = _interact(terms, right)
            elif symbol == "*":
                terms = terms | right | _interact(terms, right)
            else:
                terms = terms | _interact({frozenset().union(*terms): None}, right)
        return _limited(terms)

    def _operand(self, node: Node) -> Terms:
        if node.kind in ("number", "sign") or not (terms := self.terms(node)):
            raise FitlineError(
                f"{quote(node)} cannot be crossed with a term. Put arithmetic inside I(), as "
                "in I(2 * x)."
            )
        return terms

    def _power(self, node: Node) -> Terms:
        base, exponent = node.children
        inner = base
        while inner.kind == "group":
            inner = inner.children[0]
        if inner.kind == "name" or (inner.kind == "call" and not function_of(inner).makes_levels):
            # R would silently drop this power, which nobody who writes it intends.
            return {self._number(Node("call", "I", (node,))): None}
        if not exponent.text.isdigit() or exponent.kind != "number" or exponent.text == "0":
            raise FitlineError(f"The power in {quote(node)} must be a whole number from 1.")
        terms = first = self._operand(base)
        for _ in range(min(int(exponent.text), len(first)) - 1):
            terms = _interact(first, terms)
        return terms

    def _number(self, node: Node) -> frozenset[int]:
        text = str(node)
        if text not in self.numbers:
            self.numbers[text] = len(self.numbers)
            self.variables[text] = _variable(text, node)
        return frozenset([self.numbers[text]])


def _variable(text: str, node: Node) -> Variable:
    if node.kind == "name":
        return Variable(text, (node,))
    function = function_of(node)
    if function.expand is None:
        expressions.check(only_argument(node) if node.text == "offset" else node)
        return Variable(text, (node,), as_factor=node.is_condition)
    expressions.check(Node("call", "I", node.children[:1]))
    return Variable(text, function.expand(node), function.makes_levels)


def _interact(left: Terms, right: Terms) -> Terms:
    terms: Terms = {}
    for a in left:
        terms |= dict.fromkeys(a | b for b in right)
        _limited(terms)
    return terms


def _limited(terms: Terms) -> Terms:
    if len(terms) > limits.DESIGN_COLUMNS:
        raise FitlineError(
            f"The formula has more than the limit of {limits.DESIGN_COLUMNS:,} terms."
        )
    return terms
