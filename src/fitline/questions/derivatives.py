"""The exact derivative of a formula's expressions by one of their inputs, by the chain rule."""

import math
from typing import Any

import numpy as np

from fitline.design.evaluation import Evaluator, Product
from fitline.formula.functions import FUNCTIONS, inputs
from fitline.formula.splines import Spline
from fitline.formula.tree import Node


def of_product(values: Evaluator, product: Product, by: Node) -> Any:
    factors = [values.value(node).hi for node in product]
    with np.errstate(all="ignore"):
        return sum(
            _derivative(values, node, by) * math.prod(factors[:k] + factors[k + 1 :])
            for k, node in enumerate(product)
        )


def _derivative(values: Evaluator, node: Node, by: Node) -> Any:
    if node == by:
        return 1.0
    if node.is_condition or by not in inputs(node):
        return 0.0
    if node.kind == "basis":
        (call,) = node.children
        argument, spline = call.children[0], Spline.of(values.learned[str(call)]).derivative()
        outer = spline(values.value(argument).hi)[int(node.text) - 1]
        return outer * _derivative(values, argument, by)
    u = [values.value(child).hi for child in node.children]
    du = [_derivative(values, child, by) for child in node.children]
    match node.kind:
        case "sign" if node.text == "-":
            return -du[0]
        case "call":
            slope = FUNCTIONS[node.text].slope
            assert slope is not None, "the others are inputs, or terms of their own"
            return slope(u[0], *values.learned.get(str(node), ())) * du[0]
        case "power":
            through_base = u[1] * u[0] ** (u[1] - 1) * du[0] if np.any(du[0]) else 0.0
            return through_base + (u[0] ** u[1] * np.log(u[0]) * du[1] if np.any(du[1]) else 0.0)
        case "chain":
            return _of_chain(node.text, u, du)
    return du[0]


def _of_chain(symbols: str, u: list[Any], du: list[Any]) -> Any:
    a, da = u[0], du[0]
    for symbol, b, db in zip(symbols, u[1:], du[1:], strict=True):
        match symbol:
            case "+":
                a, da = a + b, da + db
            case "-":
                a, da = a - b, da - db
            case "*":
                a, da = a * b, da * b + a * db
            case "/":
                a, da = a / b, (da - a / b * db) / b
    return da
