"""The syntax tree of a formula. Each node prints as R would print it."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

PLAIN_NAME = r"(?:[^\W\d]|\.(?!\d))[\w.]*"


@dataclass(frozen=True)
class Node:
    """`kind` says what `text` and `children` hold.

    name, number, dot   text: the name, or the digits or pi
    group               the child, in brackets
    sign                text: + or -
    chain               children joined by the operators in text, all of one precedence
    power               the base and the exponent
    call                text: the function
    option              text: name = value
    basis               text: a number from 1, of one of the columns that the child gives
    text, truth         text: what was quoted; TRUE or FALSE
    compare             two children, and the operator between them
    logic               children joined by the one operator in text, & or |
    not                 the child, negated
    parts               a right side with effects or instruments; text has its marks, | and ~
    """

    kind: str
    text: str = ""
    children: tuple[Node, ...] = ()

    @cached_property
    def depth(self) -> int:
        own = self.kind in ("group", "call", "sign", "power", "not")
        return own + max((child.depth for child in self.children), default=0)

    @property
    def title(self) -> str:
        """As a sentence or a key has it: a lone column needs no back-quotes there."""
        return self.text if self.kind == "name" else str(self)

    @property
    def value(self) -> float:
        """Of a number."""
        return math.pi if self == PI else float(self.text)

    @property
    def bare(self) -> Node:
        """Without the brackets, or the I(), around it."""
        wrapped = self.kind == "group" or (self.kind, self.text) == ("call", "I")
        return self.children[0].bare if wrapped else self

    @property
    def is_condition(self) -> bool:
        return self.bare.kind in ("compare", "logic", "not")

    def walk(self) -> Iterator[Node]:
        yield self
        for child in self.children:
            yield from child.walk()

    def names(self) -> list[str]:
        return list(dict.fromkeys(node.text for node in self.walk() if node.kind == "name"))

    def rewrite(self, change: Callable[[Node], Node]) -> Node:
        """The tree with `change` applied to each leaf."""
        if not self.children:
            return change(self)
        return replace(self, children=tuple(child.rewrite(change) for child in self.children))

    def __str__(self) -> str:
        parts = [str(child) for child in self.children]
        match self.kind:
            case "name" if self.text == "." or not re.fullmatch(PLAIN_NAME, self.text):
                return "`" + re.sub(r"([`\\])", r"\\\1", self.text) + "`"
            case "text":
                return '"' + re.sub(r'(["\\])', r"\\\1", self.text) + '"'
            case "compare" | "logic":
                return f" {self.text} ".join(parts)
            case "not":
                return "!" + parts[0]
            case "basis":
                return parts[0] + self.text
            case "group":
                return f"({parts[0]})"
            case "sign":
                return self.text + parts[0]
            case "power":
                return "^".join(parts)
            case "call":
                return f"{self.text}({', '.join(parts)})"
            case "chain" | "parts":
                joints = ["", *(op if op in "/:" else f" {op} " for op in self.text)]
                return "".join(joint + part for joint, part in zip(joints, parts, strict=True))
        return self.text


def name(text: str) -> Node:
    return Node("name", text)


def number(value: float) -> Node:
    return Node("number", repr(float(value)).removesuffix(".0"))


def total(nodes: list[Node]) -> Node:
    """The sum of the nodes; 1 if there are none."""
    if len(nodes) < 2:
        return nodes[0] if nodes else number(1)
    return Node("chain", "+" * (len(nodes) - 1), tuple(nodes))


DOT = Node("dot", ".")
PI = Node("number", "pi")  # what the name stands for, unless a column has it
Sides = tuple[Node, Node]
