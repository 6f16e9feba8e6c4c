"""A whole formula: the response, the terms, and any absorbed effects and instruments."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from fitline.base.errors import FitlineError, quote
from fitline.formula import expressions, tree
from fitline.formula.functions import inputs, is_date_part, learners
from fitline.formula.terms import Expansion, Term, Variable, label
from fitline.formula.tree import Node


@dataclass(frozen=True)
class Formula:
    """A model's response and terms. `text` expands to the same again."""

    text: str
    responses: tuple[Node, ...]
    terms: tuple[Term, ...]
    intercept: bool
    offsets: tuple[Node, ...] = ()  # calls of `offset`
    absorbed: tuple[Term, ...] = ()  # their effects take the place of the intercept
    endogenous: tuple[Term, ...] = ()  # the last of the terms
    instruments: tuple[Term, ...] = ()

    @staticmethod
    def expand(left: Node, right: Node, others: Sequence[str] = ()) -> Formula:
        """Expand two sides, with `others` as the columns that a dot stands for.

        >>> from fitline.formula.parser import parse
        >>> [label(term) for term in Formula.expand(*parse("y ~ (a + b)^2 + c^2")).terms]
        ['a', 'b', 'I(c^2)', 'a:b']
        """
        expressions.check(left)
        marks, (first, *rest) = ("", [right])
        if right.kind == "parts":
            marks, (first, *rest) = right.text, list(right.children)
        if marks not in ("", "|", "|~", "||~") or any(tree.DOT in part.walk() for part in rest):
            raise FitlineError(
                "Write absorbed effects as in y ~ x | firm + year, instruments as in "
                "y ~ x | d ~ z, and both as in y ~ x | firm | d ~ z. Name each column after |."
            )
        formula = Formula._of_terms(left, first, others)
        if marks in ("|", "||~") and (absorbed := _absorbed(rest[0])):
            formula = replace(formula, intercept=False, absorbed=absorbed)
        if marks.endswith("~"):
            formula = _instrumented(formula, *rest[-2:])
        if any(label(term) == str(left) for term in formula.joint.terms + formula.absorbed):
            raise FitlineError(f"{quote(left)} is on both sides of the formula.")
        if not formula.terms and not formula.intercept:
            raise FitlineError("The formula leaves nothing to fit: give it a term.")
        tail = "".join(f" {mark} {part}" for mark, part in zip(marks, rest, strict=True))
        return replace(formula, text=formula.text + tail)

    @staticmethod
    def _of_terms(left: Node, right: Node, others: Sequence[str]) -> Formula:
        expansion = Expansion(others)
        terms = expansion.expand(right)
        offsets = tuple(v.expressions[0] for term in terms for v in term if v.is_offset)
        if any(len(term) > 1 and any(v.is_offset for v in term) for term in terms):
            raise FitlineError("offset() must be a term of its own, not part of an interaction.")
        spelled, terms = map(label, terms), tuple(term for term in terms if not term[0].is_offset)
        text = str(right)
        if expansion.used_dot and any(len(term) > 1 for term in terms):
            group = Node("group", "", (tree.total([tree.name(other) for other in others]),))
            text = str(right.rewrite(lambda leaf: group if leaf.kind == "dot" else leaf))
        elif expansion.used_dot:
            text = (" + ".join(spelled) or "1") + ("" if expansion.intercept else " - 1")
        return Formula(f"{left} ~ {text}", (left,), terms, expansion.intercept, offsets)

    @property
    def is_ordinary(self) -> bool:
        return not (self.absorbed or self.instruments)

    @property
    def exogenous(self) -> tuple[Term, ...]:
        return self.terms[: len(self.terms) - len(self.endogenous)]

    @property
    def joint(self) -> Formula:
        """The formula that has the instruments as further terms."""
        if not self.instruments:
            return self
        return replace(self, terms=self.terms + self.instruments, endogenous=(), instruments=())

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
        others = self.absorbed_columns + self.instrument_columns
        return list(dict.fromkeys(self.predictors + self.outcomes + others))

    @property
    def absorbed_columns(self) -> list[str]:
        return _names(self.absorbed)

    @property
    def instrument_columns(self) -> list[str]:
        return _names(self.instruments)

    @cached_property
    def every_variable(self) -> list[Variable]:
        """Of the terms, the instruments and the absorbed effects."""
        return self.joint.variables + [variable for term in self.absorbed for variable in term]

    @cached_property
    def nodes(self) -> list[Node]:
        """Every expression that is evaluated."""
        right = [variable.expressions[-1] for variable in self.every_variable]
        return [*self.responses, *right, *self.offsets]

    @cached_property
    def learners(self) -> dict[str, Node]:
        """The calls that must learn from the data before they can be evaluated."""
        return learners(*self.nodes)

    @cached_property
    def calculated(self) -> set[str]:
        """The columns that must hold numbers: the response's, and those within expressions."""
        inside = [v.expressions[-1] for v in self.every_variable if v.column is None]
        return expressions.calculated(*self.responses, *self.offsets, *inside)


def _absorbed(node: Node) -> tuple[Term, ...]:
    """Every variable counts as a factor. A lone 0 stands for none, as in R's lfe."""
    effects = Expansion(()).expand(node)
    for variable in (variable for effect in effects for variable in effect):
        if variable.as_factor or variable.column or is_date_part(variable.expressions[0]):
            continue
        raise FitlineError(
            f"{quote(variable.label)} cannot be absorbed. After | come columns of labels, and a:b "
            "gives an effect for each combination. Instruments go as in y ~ x | d ~ z."
        )
    return tuple(tuple(replace(v, as_factor=True) for v in effect) for effect in effects)


def _instrumented(formula: Formula, left: Node, right: Node) -> Formula:
    endogenous, instruments = Expansion(()).expand(left), Expansion(()).expand(right)
    if not (endogenous and instruments) or any(
        variable.is_offset for term in endogenous + instruments for variable in term
    ):
        raise FitlineError(f"Each side of {quote(f'{left} ~ {right}')} needs terms, and no offset.")
    exogenous = set(map(frozenset, formula.terms))
    for term in endogenous:
        if frozenset(term) in exogenous | set(map(frozenset, instruments)):
            raise FitlineError(
                f"{quote(label(term))} is to be instrumented, so name it only between | and ~."
            )
    for term in instruments:
        if frozenset(term) in exogenous:
            raise FitlineError(
                f"{quote(label(term))} is a predictor, and so is its own instrument already. "
                "After the second ~, name only those that are left out of the model."
            )
    terms = formula.terms + endogenous
    return replace(formula, terms=terms, endogenous=endogenous, instruments=instruments)


def _names(terms: Sequence[Term]) -> list[str]:
    return list(dict.fromkeys(name for term in terms for v in term for name in v.inputs))
