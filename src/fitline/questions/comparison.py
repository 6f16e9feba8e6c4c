"""Whether fits can be compared, and the F test of one against a smaller one within it."""

from collections.abc import Sequence
from itertools import pairwise
from typing import TypedDict

import numpy as np

from fitline.base.errors import quote
from fitline.design.recipe import Recipe
from fitline.estimate.anova import leave_out
from fitline.estimate.fit import Fit
from fitline.formula.functions import function_of
from fitline.formula.tree import Node
from fitline.sources.batch import fold_name
from fitline.summary.block import Cell
lazy from fitline.estimate.inference import f_test_p

Span = tuple[frozenset[str], tuple[str, ...]]  # factors, and the numbers that they multiply


class NestedTest(TypedDict):
    f: float
    df: int
    p: float


def obstacle(fits: Sequence[Fit]) -> str | None:
    """Why the fits' measures cannot be ranked, if they cannot."""
    first = fits[0]
    for fit in fits[1:]:
        one, two = (each.recipe.formula.response for each in (first, fit))
        if fold_name(str(one)) != fold_name(str(two)):
            return f"their responses differ, as {quote(one)} and {quote(two)} do"
        if first.recipe.errors_are_known != fit.recipe.errors_are_known:
            return "only some take their errors as known"
        if fold_name(str(first.recipe.weights)) != fold_name(str(fit.recipe.weights)):
            return "their weights differ"
        if not _same_rows(first, fit):
            return "they were fitted to different rows"
        if not _same_singletons(first, fit):
            return "they drop different singletons"
    return None


def _same_rows(one: Fit, two: Fit) -> bool:
    """Whether all that both summaries keep is the same: ranges, sums and products."""
    a, b = one.sample.summary, two.sample.summary
    ours, theirs = (_places(fit.recipe) for fit in (one, two))
    mine, yours = np.array([(ours[name], theirs[name]) for name in ours.keys() & theirs]).T
    sizes = np.maximum(np.abs(a.low), np.abs(a.high))[mine]
    ranges = np.abs([a.low[mine] - b.low[yours], a.high[mine] - b.high[yours]])
    if a.n != b.n or (ranges > 1e-12 * sizes).any():
        return False
    both = (mine < len(a.rounding)) & (yours < len(b.rounding))
    if (np.abs(a.totals[mine] - b.totals[yours]) > 1e-9 * a.n * sizes)[~both].any():
        return False
    first = a.gram.columns(np.append(0, 1 + mine[both]))
    second = b.gram.columns(np.append(0, 1 + yours[both])).about(first.origin)
    lengths = np.sqrt(first.products.hi.diagonal())
    apart = np.abs((first.products - second.products).hi)
    return bool((apart <= 1e-10 * np.outer(lengths, lengths)).all())


def _same_singletons(one: Fit, two: Fit) -> bool:
    """Of two fits to the same rows."""
    a, b = ({*map(fold_name, fit.recipe.layout.effects)} for fit in (one, two))
    none = one.estimate.n == one.sample.summary.n
    return bool(one.estimate.n == two.estimate.n and (none or a <= b or b <= a))


def _places(recipe: Recipe) -> dict[str, int]:
    places = {name: k for k, name in enumerate(recipe.layout.numbers)} | recipe.range_index
    return {fold_name(name): k for name, k in places.items()}


def nested_tests(fits: Sequence[Fit]) -> tuple[list[NestedTest | None], list[str]]:
    """Of each fit against the one before, and a note on each pair that has none."""
    tests: list[NestedTest | None] = [None]
    notes = []
    for k, pair in enumerate(pairwise(fits), 1):
        small, large = sorted(pair, key=lambda fit: -fit.estimate.df_residual)
        found = obstacle(pair) or _nested_test(small, large)
        if isinstance(found, str):
            tests.append(None)
            notes.append(f"There is no test between models {k} and {k + 1}: {found}.")
        else:
            tests.append(found)
    return tests, notes


def _nested_test(small: Fit, large: Fit) -> NestedTest | str:
    """Under the larger fit's errors. Or else the reason that there is none."""
    estimate, covariance = large.estimate, large.covariance
    df = int(small.estimate.df_residual - estimate.df_residual)
    if estimate.has_own_errors or small.estimate.has_own_errors:
        if small.solver != large.solver:
            return "they minimise different losses"
    elif not (small.estimate.is_least_squares and estimate.is_least_squares):
        return "that needs least-squares fits"
    if small.estimate.is_instrumented or estimate.is_instrumented:
        return "with instruments, use the test command on the terms that the larger adds"
    if not _is_within(small.recipe, large.recipe):
        return "neither has all the terms of the other"
    if not df:
        return "they give the same fit"
    if covariance.is_classical:
        gain = max(float(small.estimate.rss - estimate.rss), 0.0)
        statistic = gain / float(covariance.meat) if covariance.meat > 0 else np.nan
    elif {*small.recipe.formula.absorbed} != {*large.recipe.formula.absorbed}:
        return "absorbed effects have no robust errors to test them by"
    else:
        kept, columns = set(_columns(small)), _columns(large)
        statistic, left_out = leave_out(
            estimate, covariance, np.array([c not in kept for c in columns])
        )
        if not kept <= set(columns) or left_out != df:
            return "with robust errors, the larger must have every coefficient of the smaller"
    if np.isnan(statistic):
        return "too few rows or clusters are left to judge by"
    return {"f": statistic / df, "df": df, "p": float(f_test_p(statistic / df, df, covariance.df))}


def _is_within(small: Recipe, large: Recipe) -> bool:
    """Whether each term of one lies in the span of the other's terms."""
    offsets = [sorted(map(_key, recipe.formula.offsets)) for recipe in (small, large)]
    unlike = any(large.learned.get(text, state) != state for text, state in small.learned.items())
    spans = [_span(*each) for each in _parts(large)]

    def is_spanned(span: Span) -> bool:
        return any(span[0] <= factors and span[1] == numbers for factors, numbers in spans)

    for factors, product in _parts(large):  # ns(x, 4), for one, also spans x
        for k, node in enumerate(product):
            call = node.children[0] if node.kind == "basis" else node
            others = product[:k] + product[k + 1 :]
            if function_of(call).spans_argument and is_spanned(_span(factors, others)):
                spans.append(_span(factors, (*others, call.children[0])))
    within = all(is_spanned(_span(*each)) for each in _parts(small))
    return within and offsets[0] == offsets[1] and not unlike


def _parts(recipe: Recipe) -> list[tuple[list[Node], tuple[Node, ...]]]:
    slots = [*recipe.slots, *((effect, ()) for effect in recipe.formula.absorbed)]
    parts = [([f.expressions[0] for f in factors], product) for factors, product in slots]
    constant = [()] if recipe.formula.intercept else []
    return parts + [([], product) for product in (*constant, *recipe.products[:-1])]


def _key(node: Node) -> str:
    return fold_name(str(node.bare))


def _span(factors: Sequence[Node], product: Sequence[Node]) -> Span:
    return frozenset(map(_key, factors)), tuple(sorted(map(_key, product)))


def _columns(fit: Fit) -> list[Span]:
    """What each coefficient multiplies, however its term is spelled."""
    recipe, columns = fit.recipe, []
    for column in fit.design.position:
        if isinstance(column, Cell):
            factors, product = recipe.slots[column.slot]
            pairs = zip(factors, column.levels, strict=True)
            levels = frozenset(f"{_key(f.expressions[0])}[{level}]" for f, level in pairs)
            columns.append((levels, _span([], product)[1]))
        else:
            columns.append(_span([], recipe.products[column - 1] if column else ()))
    return columns
