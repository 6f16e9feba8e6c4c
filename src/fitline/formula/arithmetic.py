"""Evaluate the expressions in a formula, through the table of functions.

Sums, products and whole powers are carried in double-double: rounding x¹⁰ to float64 would
cost a polynomial fit half its digits.
"""

import operator
from collections.abc import Callable, Mapping

import numpy as np

from fitline.base.arrays import Floats
from fitline.base.errors import FitlineError, quote, suggest
from fitline.formula.functions import FUNCTIONS, State, only_argument
from fitline.formula.tree import Node
from fitline.summary.double import Double

OPERATORS: dict[str, Callable[[Double, Double], Double]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
}


def check(expression: Node) -> None:
    """Refuse what is not arithmetic on columns."""
    for node in expression.walk():
        if node.kind == "call":
            _check_call(node)
        if node.kind == "dot" or (node.kind == "chain" and ":" in node.text):
            raise FitlineError(f"'.' and ':' have no meaning inside {quote(expression)}.")
    if not expression.names():
        raise FitlineError(f"{quote(expression)} in the formula uses no column.")


def _check_call(call: Node) -> None:
    if call.text not in FUNCTIONS:
        raise FitlineError(
            f"The formula has no function {quote(call.text)}. {suggest(call.text, [*FUNCTIONS])} "
            "Put a column name that has brackets in back-quotes."
        )
    if FUNCTIONS[call.text].apply is None:
        raise FitlineError(f"{call.text}() must be a term of its own, not part of an expression.")
    only_argument(call)


def evaluate(node: Node, columns: Mapping[str, Floats], learned: Mapping[str, State]) -> Double:
    """The value for each row. What is undefined comes out as NaN or infinite."""
    operands = (evaluate(child, columns, learned) for child in node.children)
    match node.kind:
        case "name":
            return Double.of(columns[node.text])
        case "number":
            return Double.of(float(node.text))
        case "sign" if node.text == "-":
            return -next(operands)
        case "call":
            function = FUNCTIONS[node.text]
            assert function.apply is not None, "check has refused the others"
            return function.apply(next(operands), *(learned[str(node)] if function.learner else ()))
        case "power":
            return _power(next(operands), next(operands).hi)
        case "chain":
            value = next(operands)
            for symbol, operand in zip(node.text, operands, strict=True):
                value = OPERATORS[symbol](value, operand)
            return value
    return next(operands)


def _power(base: Double, exponent: Floats) -> Double:
    if exponent.ndim or not (1 <= abs(exponent) <= 1024 and exponent % 1 == 0):
        return Double.of(np.power(base.hi, exponent))
    value = base
    for bit in f"{abs(int(exponent)):b}"[1:]:
        value = value * value * base if bit == "1" else value * value
    return value if exponent > 0 else Double.of(1.0) / value
