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
from fitline.formula.tree import Node

# Repetitions are flat, so a sum of thousands of terms makes one node and no recursion.
GRAMMAR = rf"""
start: sum "~" sum
?sum: product (ADD product)*
?product: joint (MULTIPLY joint)*
?joint: signed (COLON signed)*
?signed: ADD signed -> sign | power
?power: atom (_POWER signed)?
?atom: NUMBER -> number | NAME -> name | QUOTED -> quoted | "(" sum ")" -> group
     | NAME "(" argument ("," argument)* ")" -> call
?argument: sum | NAME "=" (NAME | NUMBER) -> option

ADD: "+" | "-"
MULTIPLY: "*" | "/"
COLON: ":"
_POWER.2: "^" | "**"
NUMBER: /([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?/
NAME: /{tree.PLAIN_NAME}/
QUOTED: /`([^`\\]|\\.)*`/s
%ignore /\s+/
"""


class _Builder(lark.Transformer[Any, Any]):
    def start(self, sides: list[Node]) -> tuple[Node, Node]:
        return sides[0], sides[1]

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

    def option(self, items: list[str]) -> Node:
        return Node("option", " = ".join(items))

    def number(self, items: list[str]) -> Node:
        if math.isinf(float(items[0])):
            raise FitlineError(f"The number {quote(items[0])} in the formula is too large.")
        return tree.number(float(items[0]))

    def name(self, items: list[str]) -> Node:
        return tree.DOT if items[0] == "." else tree.name(str(items[0]))

    def quoted(self, items: list[str]) -> Node:
        return tree.name(re.sub(r"\\([`\\])", r"\1", items[0][1:-1]))


def _node(kind: str, text: str, children: list[Node]) -> Node:
    node = Node(kind, text, tuple(children))
    if node.depth > limits.FORMULA_NESTING:
        raise FitlineError(f"The formula is nested more than {limits.FORMULA_NESTING} deep.")
    return node


@functools.cache
def _parser() -> lark.Lark:
    return lark.Lark(GRAMMAR, parser="lalr", lexer="basic", transformer=_Builder())


def parse(text: str) -> tuple[Node, Node]:
    """The left and the right side.

    >>> print(*parse("log(y)~a*b+I(x**2)"), sep=" ~ ")
    log(y) ~ a * b + I(x^2)
    """
    if not isinstance(text, str):
        raise FitlineError(f"A formula is text, such as 'y ~ x', not a {type(text).__name__}.")
    if len(text) > limits.FORMULA_LENGTH:
        raise FitlineError(f"The formula is longer than {limits.FORMULA_LENGTH:,} characters.")
    text = unicodedata.normalize("NFC", text)
    try:
        return _parser().parse(text)  # type: ignore[return-value]
    except lark.UnexpectedInput as error:
        ended = isinstance(error, lark.UnexpectedToken) and error.token.type == "$END"
        raise FitlineError(
            _point_at(text, len(text) if ended else error.pos_in_stream or 0)
        ) from None


def _point_at(text: str, place: int) -> str:
    before, after = printable(text[max(0, place - 50) : place]), printable(text[place : place + 25])
    problem = f"cannot be read at character {place + 1}" if after else "ends too soon"
    advice = "Put a name that has spaces or symbols in back-quotes, as in `Ad Spend`."
    if "~" not in text:
        advice = "Write the response, then ~, then the predictors, as in y ~ x."
    elif not after:
        advice = "Look for a missing term or an open bracket."
    return f"The formula {problem}:\n  {before}{after}\n  {' ' * len(before)}^\n{advice}"
