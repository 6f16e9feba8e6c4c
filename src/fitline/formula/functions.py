"""Every function that a formula can call. A new one is one more entry of `FUNCTIONS`."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fitline.base import limits
from fitline.base.arrays import Floats
from fitline.base.errors import FitlineError, quote, suggest
from fitline.formula import dates, splines, tree
from fitline.formula.tree import Node
from fitline.summary.block import Block
from fitline.summary.double import Double
from fitline.summary.quantiles import Tally
from fitline.summary.summary import Summary
lazy from fitline.formula import habits

State = tuple[float, ...]  # what a call has learned from the data


class Learner(NamedTuple):
    """How a function learns in one pass: sketches of some values add, and give a call's state."""

    sketch: Callable[[Floats], Any]
    state: Callable[[Node, Any], State]
    size: Callable[[Node], int]  # of the state


class Inverse(NamedTuple):
    apply: Callable[[Floats], Floats]
    sql: str


@dataclass(frozen=True)
class Function:
    """Arithmetic, which has `apply`; or else a term of its own, which has `expand`.

    `apply`, `slope` and the fields of `sql` take the argument, and then any state.
    """

    apply: Callable[..., Double] | None = None
    slope: Callable[..., Any] | None = None
    sql: str = ""
    learner: Learner | None = None
    inverse: Inverse | None = None
    log_base: float | None = None
    expand: Callable[[Node], tuple[Node, ...]] | None = None  # a call, into its columns
    makes_levels: bool = False
    spans_argument: bool = False  # with a constant, its columns can make up the argument


def only_argument(call: Node) -> Node:
    if len(call.children) > 1 or call.children[0].kind == "option":
        advice = habits.FUNCTIONS["relevel"] if function_of(call).makes_levels else ""
        raise FitlineError(f"{call.text}() takes one argument, in {quote(call)}. {advice}".strip())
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


def _mean_and_deviation(_call: Node, summary: Summary) -> State:
    if not summary.low[0] < summary.high[0]:
        raise FitlineError("its argument does not vary, so there is no spread to divide by.")
    return float(summary.gram.means[1]), math.sqrt(summary.gram.centred()[0, 0] / (summary.n - 1))


def _logarithm(apply: Callable[..., Any], base: float, sql: str, inverse: Inverse) -> Function:
    return Function(
        _rounded(apply), lambda x: 1 / (x * math.log(base)), sql, inverse=inverse, log_base=base
    )


_FACTOR = Function(expand=lambda call: (only_argument(call),), makes_levels=True)
_SAME = Function(lambda x: x, lambda x: 1.0, "{0}")

FUNCTIONS = {
    "log": _logarithm(np.log, math.e, "LN({0})", Inverse(np.exp, "EXP({0})")),
    "log2": _logarithm(np.log2, 2.0, "(LN({0}) / LN(2e0))", Inverse(np.exp2, "POWER(2e0, {0})")),
    "log10": _logarithm(
        np.log10, 10.0, "LOG10({0})", Inverse(lambda x: 10.0**x, "POWER(10e0, {0})")
    ),
    "log1p": Function(
        _rounded(np.log1p),
        lambda x: 1 / (1 + x),
        "LN(1 + {0})",
        inverse=Inverse(np.expm1, "(EXP({0}) - 1)"),
    ),
    "exp": Function(_rounded(np.exp), np.exp, "EXP({0})"),
    "sqrt": Function(
        _rounded(np.sqrt),
        lambda x: 0.5 / np.sqrt(x),
        "SQRT({0})",
        inverse=Inverse(lambda x: np.maximum(x, 0.0) ** 2, "POWER(({0} + ABS({0})) / 2, 2)"),
    ),
    "abs": Function(_rounded(np.abs), np.sign, "ABS({0})"),
    "sin": Function(_rounded(np.sin), np.cos, "SIN({0})"),
    "cos": Function(_rounded(np.cos), lambda x: -np.sin(x), "COS({0})"),
    "I": _SAME,
    "offset": _SAME,
    "scale": Function(
        lambda x, mean, deviation: (x - mean) / deviation,
        lambda x, mean, deviation: 1 / deviation,
        "(({0} - {1}) / {2})",
        Learner(_summary, _mean_and_deviation, lambda call: 2),
        spans_argument=True,
    ),
    **{part: Function(_rounded(partial(dates.part_of, part))) for part in dates.PARTS},
    "factor": _FACTOR,
    "C": _FACTOR,
    "poly": Function(expand=_powers),
    "ns": Function(
        expand=splines.columns,
        learner=Learner(Tally.of, splines.choose_knots, lambda c: len(splines.columns(c)) + 1),
        spans_argument=True,
    ),
}


def require_known(*expressions: Node) -> None:
    for node in (node for expression in expressions for node in expression.walk()):
        if node.kind != "call" or node.text in FUNCTIONS:
            continue
        plain = node.text.removeprefix("np.").removeprefix("numpy.").removeprefix("math.")
        advice = habits.FUNCTIONS.get(plain) or (
            f"{suggest(plain, [*FUNCTIONS])} Put a column name that has brackets in back-quotes."
        )
        raise FitlineError(f"There is no function {quote(node.text)}. {advice}")


def function_of(node: Node) -> Function:
    """The function that a node calls. Any other node has none of the properties."""
    return FUNCTIONS.get(node.text, _NONE) if node.kind == "call" else _NONE


def is_date_part(node: Node) -> bool:
    return node.kind == "call" and node.text in dates.PARTS


def inputs(*nodes: Node) -> list[Node]:
    """What some expressions vary with: columns, and the parts of a date, each as a whole."""

    def within(node: Node) -> Iterator[Node]:
        if node.kind == "name" or is_date_part(node):
            yield node
        else:
            for child in node.children:
                yield from within(child)

    return list(dict.fromkeys(found for node in nodes for found in within(node)))


def learners(*nodes: Node) -> dict[str, Node]:
    """The calls within some expressions that learn from the data, by their text."""
    return {str(call): call for node in nodes for call in node.walk() if function_of(call).learner}


_NONE = Function()
