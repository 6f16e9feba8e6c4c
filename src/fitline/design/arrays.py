"""Bind arrays in place of a table: to fit them, or as new data for a fitted recipe."""

import functools
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from fitline.base.arrays import Floats
from fitline.base.errors import FitlineError, listing
from fitline.design.binding import LABEL, Binding
from fitline.design.recipe import Recipe, Role
from fitline.formula import tree
from fitline.formula.formula import Formula
from fitline.formula.tree import Node
from fitline.sources.arrays import (
    ArraySource,
    aligned,
    as_matrix,
    columns_of,
    default_names,
    names_of,
)
from fitline.sources.batch import Meaning, Readers, Source
from fitline.sources.options import ReadOptions
lazy from fitline.design.ordering import Groups
lazy from fitline.sources.source import TableSource


def bind_arrays(
    x: Any,
    responses: Mapping[str, Any],
    names: Iterable[Any] | None = None,
    intercept: bool = True,
    weights: Any = None,
    cluster: Any = None,
    sigma: Any = None,
) -> Binding:
    columns, names = columns_of(x), names_of(x) if names is None else names
    predictors = default_names(len(columns)) if names is None else [str(name) for name in names]
    if len({*predictors}) != len(columns) or len(predictors) != len(columns):
        raise FitlineError(f"names= must hold {len(columns)} different names, one a column.")

    def unused(name: str) -> str:
        return unused(name + "_") if name in predictors else name

    vectors = {unused(name): vector for name, vector in responses.items()}
    outcomes, extras = tuple(vectors), []
    ways = [] if cluster is None else [cluster]
    if len(getattr(cluster, "shape", ())) == 2:  # a table or a matrix, with a column for each way
        ways = [getattr(cluster, "iloc", cluster)[:, k] for k in range(cluster.shape[1])]
    for role, name, given in (
        (Role.WEIGHT, "weights", [] if weights is None else [weights]),
        (Role.WEIGHT, "sigma", [] if sigma is None else [sigma]),
        (Role.CLUSTER, "cluster", ways),
    ):
        numbered = [name] if len(given) == 1 else [f"{name}{k + 1}" for k in range(len(given))]
        if given:
            vectors |= zip(map(unused, numbered), given, strict=True)
            extras.append((role, tuple(map(unused, numbered))))
    recipe = _plain_recipe(tuple(predictors), outcomes, bool(intercept), tuple(extras))
    if sigma is not None:
        recipe = replace(recipe, errors_are_known=True)
    return Binding(recipe, _source(recipe, x, columns, vectors))


def _source(recipe: Recipe, x: Any, columns: Iterable[Any], vectors: dict[str, Any]) -> ArraySource:
    vectors = aligned(x, vectors)
    for cluster in vectors.keys() & recipe.roles.get(Role.CLUSTER, ()):
        vectors[cluster] = _codes(vectors[cluster], cluster)
    return ArraySource.of(dict(zip(recipe.formula.predictors, columns, strict=True)), vectors)


def _codes(labels: Any, name: str) -> Floats:
    """A number for each label, and NaN for a gap."""
    partitions = TableSource({name: labels}, ReadOptions()).partitions(
        {name: LABEL}, Readers.THREADS
    )
    parts = (batch.columns[name] for partition in partitions for batch in partition())
    codes = np.concatenate(list(map(Groups().codes, parts)))
    return np.where(codes < 0, np.nan, codes)


@functools.lru_cache(maxsize=16)
def _plain_recipe(
    predictors: tuple[str, ...],
    responses: tuple[str, ...],
    intercept: bool,
    extras: tuple[tuple[Role, tuple[str, ...]], ...],
) -> Recipe:
    """The recipe for columns of numbers, used as they are."""
    right = Node("chain", "+", (tree.number(intercept), tree.DOT))
    formula = Formula.expand(tree.name(responses[0]), right, predictors)
    formula = replace(formula, responses=tuple(map(tree.name, responses)))
    names = [*predictors, *responses, *(name for _, names in extras for name in names)]
    return Recipe.of(formula, dict(extras), dict.fromkeys(names, Meaning("number", decimal=".")))


def is_array(data: Any) -> bool:
    if isinstance(data, tuple) and len(data) > 1 and getattr(data[1], "ndim", None) == 1:
        return True  # (X, y), where X may be a table
    if isinstance(data, list | tuple):
        return bool(data) and isinstance(
            data[0], int | float | list | tuple | np.ndarray | np.number
        )
    return isinstance(data, np.ndarray | np.number | int | float)


def predictor_matrix(recipe: Recipe, values: Any) -> Any:
    """An array with a column for each predictor, in the formula's order."""
    names, given = recipe.formula.predictors, names_of(values)
    matrix = as_matrix(np.atleast_1d(values) if given is None else values, "X")
    if given and set(names) <= set(given):
        return matrix[:, [given.index(name) for name in names]]
    if np.ndim(values) == 1 and len(matrix) == len(names):
        matrix = matrix.T  # one row, not one column
    if matrix.shape[1] != len(names):
        raise FitlineError(
            f"The model has {len(names)} predictors ({listing(names)}), but the array has shape "
            f"{np.shape(values)}."
        )
    return matrix


def reopen(
    recipe: Recipe,
    data: Any,
    reading: Mapping[str, Any],
    client: Any = None,
    also: Iterable[str] = (),
) -> Source:
    """New data for a fitted recipe: a table, an array X, or a tuple of arrays (X, y[, weights])."""
    predictors = recipe.formula.predictors
    if not is_array(data):
        options = ReadOptions.of({"missing": recipe.missing, **reading})
        return TableSource(data, options, [*also, *recipe.meanings], client=client)
    if reading or any(recipe.meanings[name].kind == "category" for name in predictors):
        raise FitlineError("Categories and reading options need a table, not an array.")
    others = [name for name in recipe.meanings if name not in predictors]
    given = data if others and isinstance(data, tuple) else (data,)
    if len(given) != 1 + len(others):
        raise FitlineError(f"Give a table, or a tuple of arrays: X, then {listing(others)}.")
    vectors = dict(zip(others, given[1:], strict=True))
    return _source(recipe, given[0], predictor_matrix(recipe, given[0]).T, vectors)
