"""Expand a formula into R's terms, in R's order."""

from collections.abc import Sequence
from dataclasses import dataclass

from fitline.base import limits
from fitline.base.errors import FitlineError, quote
from fitline.formula import expressions, tree
from fitline.formula.functions import function_of, only_argument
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


def title(term: Term) -> str:
    return ":".join(variable.title for variable in term)


Terms = dict[frozenset[int], None]  # an ordered set of sets of variables


class Expansion:
    """The algebra of Wilkinson and Rogers, on variables numbered as they first appear."""

    def __init__(self, others: Sequence[str]) -> None:
        self.others = others
        self.variables: dict[str, Variable] = {}
        self.numbers: dict[str, int] = {}
        self.intercept, self.used_dot = True, False

    def expand(self, node: Node) -> tuple[Term, ...]:
        """The terms of one sum, the simplest first."""
        found = sorted(self.terms(node), key=len)
        variables = list(self.variables.values())
        return tuple(tuple(variables[k] for k in sorted(term)) for term in found)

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
