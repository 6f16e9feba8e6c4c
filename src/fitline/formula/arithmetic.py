"""Evaluate the expressions in a formula, through a fixed list of functions.

Sums, products and whole powers are carried in double-double: rounding x¹⁰ to float64 would
cost a polynomial fit half its digits.
"""

import operator
from collections.abc import Callable, Mapping

import numpy as np

from fitline.base.arrays import Floats
from fitline.base.errors import FitlineError, quote, suggest
from fitline.formula.tree import Node
from fitline.summary.double import Double

FUNCTIONS: dict[str, Callable[[Floats], Floats]] = {
    name: getattr(np, name)
    for name in ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs", "sin", "cos")
}
OPERATORS: dict[str, Callable[[Double, Double], Double]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
}
INVERSES: dict[str, Callable[[Floats], Floats]] = {
    "log": np.exp,
    "log2": np.exp2,
    "log10": lambda values: 10.0**values,
    "log1p": np.expm1,
    "sqrt": lambda values: np.maximum(values, 0.0) ** 2,
}


def check(expression: Node) -> None:
    """Refuse what is not arithmetic on columns."""
    for node in expression.walk():
        if node.kind == "call" and node.text in ("factor", "C", "poly"):
            raise FitlineError(
                f"{node.text}() must be a term of its own, not part of an expression."
            )
        if node.kind == "call" and node.text not in (*FUNCTIONS, "I"):
            known = [*FUNCTIONS, "I", "factor", "poly"]
            raise FitlineError(
                f"The formula has no function {quote(node.text)}. {suggest(node.text, known)} "
                "Put a column name that has brackets in back-quotes."
            )
        if node.kind == "call" and (len(node.children) > 1 or node.children[0].kind == "option"):
            raise FitlineError(f"{node.text}() takes one argument, in {quote(node)}.")
        if node.kind == "dot" or (node.kind == "chain" and ":" in node.text):
            raise FitlineError(f"'.' and ':' have no meaning inside {quote(expression)}.")
    if not expression.names():
        raise FitlineError(f"{quote(expression)} in the formula uses no column.")


def evaluate(node: Node, columns: Mapping[str, Floats]) -> Double:
    """The value for each row. What is undefined comes out as NaN or infinite."""
    operands = (evaluate(child, columns) for child in node.children)
    match node.kind:
        case "name":
            return Double.of(columns[node.text])
        case "number":
            return Double.of(float(node.text))
        case "sign" if node.text == "-":
            return -next(operands)
        case "call" if node.text != "I":
            return Double.of(FUNCTIONS[node.text](next(operands).hi))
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
