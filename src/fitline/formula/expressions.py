"""What makes sense in an expression, and what it asks of its columns."""

import re
from collections.abc import Iterator, Mapping

from fitline.base.errors import FitlineError, quote
from fitline.formula.dates import days_of
from fitline.formula.functions import FUNCTIONS, function_of, is_date_part, only_argument
from fitline.formula.tree import Node
lazy from fitline.formula.habits import BY_LEVEL


def check(expression: Node) -> None:
    """Refuse what is neither arithmetic on columns nor a condition on them."""
    compared = 0
    for node in expression.walk():
        if node.kind == "call":
            if FUNCTIONS[node.text].apply is None or node.text == "offset":
                raise FitlineError(
                    f"{node.text}() must be a term of its own, not part of an expression."
                )
            only_argument(node)
        if node.kind == "dot" or (node.kind == "chain" and ":" in node.text):
            raise FitlineError(f"'.' and ':' have no meaning inside {quote(expression)}.")
        if node.kind == "logic" and re.fullmatch(r"1( \+ [\w.]+)* \| [\w.]+", str(node)):
            raise FitlineError(f"{quote(node)} is a random effect, which is not fitted. {BY_LEVEL}")
        if node.kind in ("logic", "not") and not all(part.names() for part in node.children):
            raise FitlineError(
                f"Each part of {quote(node)} must name a column, as in `x == 1 | x == 2`."
            )
        if node.kind == "compare":
            compared += any(side.kind == "text" for side in node.children)
    if sum(node.kind == "text" for node in expression.walk()) > compared:
        raise FitlineError(
            f"Quoted text in {quote(expression)} can only be compared with a column. A column's "
            "name goes in back-quotes, as in `Ad Spend`."
        )
    for node in expression.walk():
        varies = node is expression or node.kind == "compare" or function_of(node).learner
        if varies and not node.names():
            raise FitlineError(f"{quote(node)} uses no column.")


def calculated(*expressions: Node) -> set[str]:
    """The columns that must hold numbers: all but those only matched with text or a column."""
    names = set()
    for node in expressions:
        if node.kind == "name":
            names.add(node.text)
        elif not is_match(node):
            names |= calculated(*node.children)
    return names


def is_match(node: Node) -> bool:
    """Whether this is a comparison that could be one of labels."""
    plain = all(side.kind in ("name", "text") for side in node.children)
    return node.kind == "compare" and node.text in ("==", "!=") and plain


def matched_texts(*expressions: Node) -> Iterator[tuple[str, str]]:
    """Each column that is matched with quoted text, and that text."""
    for node in (node for expression in expressions for node in expression.walk()):
        if is_match(node):
            sides = {side.kind: side.text for side in node.children}
            if len(sides) == 2:
                yield sides["name"], sides["text"]


def require_kinds(expression: Node, kinds: Mapping[str, str]) -> None:
    """Refuse a part of what is no date, and a comparison of unlike things."""

    def kind_of(node: Node) -> str:
        if node.kind == "text":
            return "category" if days_of(node.text) is None else "date"
        return kinds[node.text] if node.kind == "name" else "number"

    for node in expression.walk():
        if is_date_part(node) and kind_of(node.children[0].bare) != "date":
            raise FitlineError(f"{quote(node)} needs a column of dates.")
        if node.kind != "compare":
            continue
        column, other = sorted(
            node.children, key=lambda side: side.kind == "text" or not side.names()
        )
        pair = kind_of(column.bare), kind_of(other)
        if pair[0] == "date" and pair[1] != "date" and not other.names():
            raise FitlineError(
                f"In {quote(node)}, {quote(column.title)} holds dates. Compare it with a quoted "
                'one, as in "2024-01-31", or take its year().'
            )
        dated = "date" in (kinds[name] for name in column.names())
        if (
            other.kind == "text"
            and pair[0] == "number"
            and not (dated and pair[1] == "date" and not is_date_part(column))
        ):
            advice = "Leave out the quotes."
            if not re.fullmatch(r"[\d\s.,+-]+([eE][+-]?\d+)?", other.text):
                advice = "If that text marks a gap among the numbers, name it with --missing."
            raise FitlineError(f"{quote(node)} compares numbers with text. {advice}")
        if other.kind == "name" and pair.count("category") == 1:
            raise FitlineError(f"{quote(node)} compares numbers with text.")
