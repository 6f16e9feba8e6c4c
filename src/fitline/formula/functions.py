"""Every function that a formula can call. A new one is one more entry of `FUNCTIONS`."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fitline.base import limits
from fitline.base.arrays import Floats
from fitline.base.errors import FitlineError, quote
from fitline.formula import tree
from fitline.formula.tree import Node
from fitline.summary.block import Block
from fitline.summary.double import Double
from fitline.summary.summary import Summary

State = tuple[float, ...]  # what a call has learned from the data


class Learner(NamedTuple):
    """How a function learns in one pass: sketches of some values add, and give the state."""

    sketch: Callable[[Floats], Any]
    state: Callable[[Any], State]
    size: int  # of the state


@dataclass(frozen=True)
class Function:
    """Arithmetic, which has `apply`; or else a term of its own, which has `expand`."""

    apply: Callable[..., Double] | None = None  # takes the argument, and then any state
    learner: Learner | None = None
    inverse: Callable[[Floats], Floats] | None = None
    log_base: float | None = None
    expand: Callable[[Node], tuple[Node, ...]] | None = None  # a call, into its columns
    makes_levels: bool = False


def only_argument(call: Node) -> Node:
    if len(call.children) > 1 or call.children[0].kind == "option":
        raise FitlineError(f"{call.text}() takes one argument, in {quote(call)}.")
    return call.children[0]


def _rounded(function: Callable[[Floats], Floats]) -> Callable[[Double], Double]:
    return lambda values: Double.of(function(values.hi))


def _powers(call: Node) -> tuple[Node, ...]:
    base, *rest = call.children
    given = [str(part) for part in rest if str(part) not in ("raw = TRUE", "raw = T")]
    degree = given[0].removeprefix("degree = ") if len(given) == 1 else ""
    if not (degree.isdecimal() and 1 <= int(degree) <= limits.POLYNOMIAL_DEGREE):
        raise FitlineError(
            f"Write {quote(call)} as poly(x, k), which gives the raw powers up to a whole "
            f"number k from 1 to {limits.POLYNOMIAL_DEGREE}."
        )
    if degree == "1":
        return (Node("call", "I", (base,)),)
    return (base, *(Node("power", "", (base, tree.number(k))) for k in range(2, int(degree) + 1)))


def _summary(values: Floats) -> Summary:
    return Summary.of(Block([values], np.zeros(1)))


def _mean_and_deviation(summary: Summary) -> State:
    if not summary.low[0] < summary.high[0]:
        raise FitlineError("its argument does not vary, so there is no spread to divide by.")
    return float(summary.gram.means[1]), math.sqrt(summary.gram.centred()[0, 0] / (summary.n - 1))


_FACTOR = Function(expand=lambda call: (only_argument(call),), makes_levels=True)

FUNCTIONS = {
    "log": Function(_rounded(np.log), inverse=np.exp, log_base=math.e),
    "log2": Function(_rounded(np.log2), inverse=np.exp2, log_base=2.0),
    "log10": Function(_rounded(np.log10), inverse=lambda values: 10.0**values, log_base=10.0),
    "log1p": Function(_rounded(np.log1p), inverse=np.expm1),
    "exp": Function(_rounded(np.exp)),
    "sqrt": Function(_rounded(np.sqrt), inverse=lambda values: np.maximum(values, 0.0) ** 2),
    "abs": Function(_rounded(np.abs)),
    "sin": Function(_rounded(np.sin)),
    "cos": Function(_rounded(np.cos)),
    "I": Function(lambda values: values),
    "scale": Function(
        lambda values, mean, deviation: (values - mean) / deviation,
        Learner(_summary, _mean_and_deviation, size=2),
    ),
    "factor": _FACTOR,
    "C": _FACTOR,
    "poly": Function(expand=_powers),
}


def function_of(node: Node) -> Function:
    """The function that a node calls. Any other node has none of the properties."""
    return FUNCTIONS.get(node.text, _NONE) if node.kind == "call" else _NONE


def learners(*nodes: Node) -> dict[str, Node]:
    """The calls within some expressions that learn from the data, by their text."""
    return {str(call): call for node in nodes for call in node.walk() if function_of(call).learner}


_NONE = Function()
