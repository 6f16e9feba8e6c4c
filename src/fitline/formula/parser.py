"""Parse a formula into two trees. Nothing in a formula is ever run as code."""

import functools
import math
import re
import unicodedata
from typing import Any

import lark

from fitline.base import limits
from fitline.base.errors import FitlineError, printable, quote
from fitline.formula import tree
from fitline.formula.functions import require_known
from fitline.formula.habits import advice_on
from fitline.formula.tree import Node, Sides

# Repetitions are flat, so a sum of thousands of terms makes one node and no recursion.
GRAMMAR = rf"""
formula: sum "~" sum ((bar | tilde) sum)*
bar: _OR
tilde: "~"
expression: either
?either: both (_OR both)*
?both: negated (_AND negated)*
?negated: "!" negated -> negate | comparison
?comparison: sum (COMPARE sum)?
?sum: product (ADD product)*
?product: joint (MULTIPLY joint)*
?joint: signed (COLON signed)*
?signed: ADD signed -> sign | power
?power: atom (_POWER signed)?
?atom: NUMBER -> number | NAME -> name | QUOTED -> quoted | TEXT -> text
     | "(" either ")" -> group | NAME "(" argument ("," argument)* ")" -> call
?argument: either | NAME "=" sum -> option

_OR: "||" | "|"
_AND: "&&" | "&"
COMPARE.2: /[<>=!]=|[<>]/
ADD: "+" | "-"
MULTIPLY: "*" | "/"
COLON: ":"
_POWER.2: "^" | "**"
NUMBER: /([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?/
NAME: /{tree.PLAIN_NAME}/
QUOTED: /`([^`\\]|\\.)*`/s
TEXT: /"([^"\\]|\\.)*"|'([^'\\]|\\.)*'/s
%ignore /\s+/
"""


class _Builder(lark.Transformer[Any, Any]):
    def formula(self, items: list[Any]) -> Sides:
        left, *right = items
        if len(right) == 1:
            return left, right[0]
        return left, Node("parts", "".join(right[1::2]), tuple(right[::2]))

    def bar(self, _: list[Any]) -> str:
        return "|"

    def tilde(self, _: list[Any]) -> str:
        return "~"

    def expression(self, items: list[Node]) -> Node:
        return items[0]

    def either(self, items: list[Node]) -> Node:
        return _node("logic", "|", items)

    def both(self, items: list[Node]) -> Node:
        return _node("logic", "&", items)

    def negate(self, items: list[Node]) -> Node:
        return _node("not", "", items)

    def comparison(self, items: list[Any]) -> Node:
        return _node("compare", str(items[1]), [_operand(items[0]), _operand(items[2])])

    def sum(self, items: list[Any]) -> Node:
        return _node("chain", "".join(items[1::2]), items[::2])

    product = joint = sum

    def sign(self, items: list[Any]) -> Node:
        return _node("sign", str(items[0]), items[1:])

    def power(self, items: list[Node]) -> Node:
        return _node("power", "", items)

    def group(self, items: list[Node]) -> Node:
        return _node("group", "", items)

    def call(self, items: list[Any]) -> Node:
        return _node("call", str(items[0]), items[1:])

    def option(self, items: list[Any]) -> Node:
        return Node("option", f"{items[0]} = {items[1]}")

    def number(self, items: list[str]) -> Node:
        if math.isinf(float(items[0])):
            raise FitlineError(f"The number {quote(items[0])} in the formula is too large.")
        return tree.number(float(items[0]))

    def name(self, items: list[str]) -> Node:
        return tree.DOT if items[0] == "." else tree.name(str(items[0]))

    def quoted(self, items: list[str]) -> Node:
        return tree.name(re.sub(r"\\([`\\])", r"\1", items[0][1:-1]))

    def text(self, items: list[str]) -> Node:
        return Node("text", re.sub(r"""\\(["'\\])""", r"\1", items[0][1:-1]))


def _operand(node: Node) -> Node:
    if node.kind == "name" and node.text.upper() in ("TRUE", "FALSE"):
        return Node("truth", node.text.upper())
    return node


def _node(kind: str, text: str, children: list[Node]) -> Node:
    node = Node(kind, text, tuple(children))
    if node.depth > limits.FORMULA_NESTING:
        raise FitlineError(f"The formula is nested more than {limits.FORMULA_NESTING} deep.")
    return node


@functools.cache
def _parser() -> lark.Lark:
    starts = ["formula", "expression"]
    return lark.Lark(GRAMMAR, parser="lalr", lexer="basic", transformer=_Builder(), start=starts)


def parse(text: str) -> Sides:
    """The left and the right side.

    >>> print(*parse("log(y)~a*b+I(x**2)"), sep=" ~ ")
    log(y) ~ a * b + I(x^2)
    """
    if not isinstance(text, str):
        raise FitlineError(
            f"A formula is text, such as 'y ~ x', not a {type(text).__name__}. "
            "The data comes first."
        )
    left, right = _parse(text, "formula", "formula")
    require_known(left, right)
    return left, right


def parse_expression(text: str, noun: str) -> Node:
    """Arithmetic or a condition, which an error calls by the `noun`.

    >>> print(parse_expression("age<50&&town!='Ely'", "condition"))
    age < 50 & town != "Ely"
    """
    node: Node = _parse(text, "expression", noun)
    require_known(node)
    return node


def _parse(text: str, start: str, noun: str) -> Any:
    if len(text) > limits.FORMULA_LENGTH:
        raise FitlineError(f"The {noun} is longer than {limits.FORMULA_LENGTH:,} characters.")
    text = unicodedata.normalize("NFC", text)
    try:
        return _parser().parse(text, start)
    except lark.UnexpectedInput as error:
        ended = isinstance(error, lark.UnexpectedToken) and error.token.type == "$END"
        place = len(text) if ended else error.pos_in_stream or 0
    before, after = printable(text[max(0, place - 50) : place]), printable(text[place : place + 25])
    problem = f"cannot be read at character {place + 1}" if after else "ends too soon"
    advice = advice_on(text, place, start == "formula")
    raise FitlineError(
        f"The {noun} {problem}:\n  {before}{after}\n  {' ' * len(before)}^\n{advice}"
    )
